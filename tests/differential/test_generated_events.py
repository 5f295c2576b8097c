"""vwjson reads generated events of every label type as the `vowpalwabbit` wheel does."""

import pytest

import vwjson
from tests.support.event_generator import EVENT_CASES, generate_events
from tests.support.files import write_lines
from tests.support.oracle import (
    LABEL_COLUMNS,
    assert_same_events,
    batch_to_events,
    get_label_type,
    read_vw_events,
)

pytest.importorskip("vowpalwabbit")

# VW's hashing flags, and the equivalent options of vwjson.
HASHING_OPTIONS = {
    "": {},
    "-b 1": {"bits": 1},
    "-b 32": {"bits": 32},
    "--hash_seed 5": {"hash_seed": 5},
    "--hash all": {"hash": "all"},
    "--chain_hash": {"chain_hash": True},
    "-b 32 --hash all --hash_seed 4000000000 --chain_hash": {
        "bits": 32,
        "hash": "all",
        "hash_seed": 4_000_000_000,
        "chain_hash": True,
    },
}


@pytest.mark.parametrize("flags", HASHING_OPTIONS, ids=lambda flags: flags or "defaults")
@pytest.mark.parametrize("name", EVENT_CASES)
def test_generated_events_equal_vw_events(name, flags, tmp_path):
    case = EVENT_CASES[name]
    options = HASHING_OPTIONS[flags]
    if case.label_type == "nolabel":
        # LDA, the one learner without labels, fills a dense table of 2^bits rows.
        flags = flags.replace("-b 32", "-b 20")
        options = options | {"bits": min(options.get("bits", 18), 20)}
    legacy, ujson = zip(*generate_events(name, 40, seed=flags), strict=True)
    expected = read_vw_events(write_lines(tmp_path / "legacy", legacy), f"{case.vw_args} {flags}")
    assert len(expected) == len(legacy)
    assert any(example.features for event in expected for example in event)

    batch = vwjson.read(write_lines(tmp_path / "ujson", ujson), **options)
    assert batch.label_type == case.label_type
    assert_same_events(batch_to_events(batch), expected, ujson)

    if case.format != "text":
        batch = vwjson.read(tmp_path / "legacy", **case.options, **options)
        assert batch.label_type == case.label_type
        assert_same_events(batch_to_events(batch), expected, legacy)


def test_generator_covers_every_label_type():
    assert {get_label_type(case.vw_args) for case in EVENT_CASES.values()} == set(LABEL_COLUMNS)
    assert len(LABEL_COLUMNS) == 11


@pytest.mark.parametrize(
    ("field_name", "line"),
    [
        ("features", '{"_label_simple":1,"_tag":"t","n":{"b":1,"a":2}}'),
        ("label", '{"_label_simple":2,"_tag":"t","n":{"a":2,"b":1}}'),
        ("tag", '{"_label_simple":1,"n":{"a":2,"b":1}}'),
    ],
)
def test_comparison_with_vw_detects_difference(field_name, line, tmp_path):
    path = write_lines(tmp_path / "legacy", ['{"_label":1,"_tag":"t","n":{"a":2,"b":1}}'])
    with pytest.raises(AssertionError, match=f"^{field_name} of example 0"):
        assert_same_events(batch_to_events(vwjson.parse(line)), read_vw_events(path, "--json"))
