"""The cache that `convert` writes equals real VW's, and trains the same model."""

import struct
from importlib import metadata
from pathlib import Path

import pytest

import vwjson
from tests.support.cli import run_cli
from tests.support.event_generator import EVENT_CASES, generate_events
from tests.support.events import to_json_lines
from tests.support.files import write_lines
from tests.support.oracle import assert_same_events, build_vw_cache, decode_cache
from tests.support.real_vw import run_vw, train_and_read_outputs

pytest.importorskip("vowpalwabbit")
pytestmark = pytest.mark.usefixtures("in_tmp_path")

VW_VERSION = metadata.version("vowpalwabbit")
CUSTOM_HASHING = "--hash all --hash_seed 7 --chain_hash"


def write_cache(*events, **options):
    Path("in.json").write_text(to_json_lines(*events))
    options = {"vw_version": VW_VERSION, "overwrite": True, **options}
    result = vwjson.convert("in.json", "out.cache", **options)
    return Path("out.cache").read_bytes(), result


@pytest.mark.parametrize("hashing", ["", CUSTOM_HASHING], ids=["defaults", "custom"])
@pytest.mark.parametrize("name", sorted(EVENT_CASES.keys() - {"nolabel"}))
def test_cache_equals_vw_cache_byte_for_byte(name, hashing):
    legacy, ujson = zip(*generate_events(name, 40, seed=hashing), strict=True)
    expected = build_vw_cache(
        write_lines(Path("legacy"), legacy), f"{EVENT_CASES[name].vw_args} -b 32 {hashing}"
    )
    actual, result = write_cache(*ujson, vw_args=hashing)
    assert result.events == 40
    assert_same_events(
        *(decode_cache(data, EVENT_CASES[name].label_type) for data in (actual, expected))
    )
    assert actual == expected


def test_cache_without_labels_has_vw_features():
    """LDA, the only learner without labels, cannot run with 32 bits."""
    legacy, ujson = zip(*generate_events("nolabel", 40), strict=True)
    expected = decode_cache(
        build_vw_cache(write_lines(Path("legacy"), legacy), "--json --lda 2"), "nolabel"
    )
    actual = decode_cache(write_cache(*ujson)[0], "nolabel")
    for [example] in actual:
        for features in example.features.values():
            features[:] = [(index % 2**18, value) for index, value in features]
    assert_same_events(actual, expected)


@pytest.mark.parametrize("flags", ["-b 10", "-b 20 -q :: --passes 3"])
def test_cache_is_valid_for_any_bit_count(flags):
    legacy, ujson = zip(*generate_events("cb_adf_dsjson", 40), strict=True)
    data, _ = write_cache(*ujson)
    flags += " --cb_explore_adf"
    expected = train_and_read_outputs(
        run_vw, flags, "--dsjson", "-c", "-d", write_lines(Path("legacy"), legacy)
    )
    assert train_and_read_outputs(run_vw, flags, "--cache_file", "out.cache") == expected
    assert Path("out.cache").read_bytes() == data


def test_cache_bytes_are_independent_of_threads_and_block_size():
    events = [ujson for _, ujson in generate_events("ccb_dsjson", 50)]
    header_size = len(write_cache()[0])
    records = write_cache(*events)[0]
    repeated_cache, _ = write_cache(*events * 50, threads=3, block_size=5000)
    assert repeated_cache == records[:header_size] + records[header_size:] * 50


def test_cache_version_defaults_to_installed_version():
    Path("in.json").write_text(to_json_lines({"_label_simple": 1, "a": 1}))
    assert run_cli("convert", "in.json", "-o", "default.cache").returncode == 0
    assert run_cli("convert", "in.json", "-o", "old.cache", "--vw-version", "9.9.0").returncode == 0
    default_cache = Path("default.cache").read_bytes()
    old_cache = Path("old.cache").read_bytes()
    assert default_cache[8:].startswith(VW_VERSION.encode() + b"\0")
    assert old_cache.startswith(struct.pack("<Q", 6) + b"9.9.0\0c\x20\0\0\0")


@pytest.mark.parametrize(
    ("version", "reason"), [("9.10", "three numbers"), ("9.1.0\n", "three"), ("8.11.0", "too old")]
)
def test_invalid_version_is_rejected(version, reason):
    with pytest.raises(ValueError, match=reason):
        write_cache({"a": 1}, vw_version=version)
    assert not Path("out.cache").exists()


def test_compressed_cache_is_rejected():
    with pytest.raises(ValueError, match="cannot be compressed"):
        vwjson.convert("in.json", "out.cache.gz")


def test_late_first_label_sets_type_of_preceding_events():
    data, _ = write_cache(*[{"a": 1}] * 3000, {"_label_multiclass": 2, "a": 1})
    labels = [example.label["label"] for [example] in decode_cache(data, "multiclass")]
    assert labels == [None] * 3000 + [2]


def test_unlabelled_events_use_explicit_or_default_label_type():
    single_example_event = {"a": 1}
    multi_example_event = {"_examples": [{"a": 1}, {"b": 1}]}
    assert len(decode_cache(write_cache(single_example_event)[0], "simple")) == 1
    assert len(decode_cache(write_cache(single_example_event, label_type="cs")[0], "cs")) == 1
    assert [
        len(event)
        for event in decode_cache(write_cache(multi_example_event, multi_example_event)[0], "cb")
    ] == [2, 2]


def make_cb_examples(*labels):
    return {"_examples": [{"_label_cb": label, "a": 1} for label in labels]}


VALID_EVENT = make_cb_examples(
    {"type": "shared"}, {"type": "action", "cost": 1, "probability": 0.5}
)


@pytest.mark.parametrize(
    ("event", "example_index", "expected_found"),
    [
        (
            make_cb_examples(
                {"type": "shared", "graph": [{"row": 0, "col": 0, "val": 1}]}, {"type": "action"}
            ),
            0,
            "a graph",
        ),
        (
            make_cb_examples({"type": "shared", "cost": 1, "probability": 1}, {"type": "action"}),
            0,
            "an outcome on the shared example",
        ),
        (make_cb_examples({"type": "shared"}, {"type": "action", "cost": 1}), 1, "none"),
        (
            make_cb_examples(*[{"type": "action", "cost": 1, "probability": 1}] * 2),
            1,
            "a second cost",
        ),
        (
            make_cb_examples({"type": "shared"}, {"type": "action", "weight": -1}),
            1,
            "a negative or NaN weight",
        ),
        (
            make_cb_examples({"type": "shared", "weight": "NaN"}, {"type": "action"}),
            0,
            "a negative or NaN weight",
        ),
    ],
)
def test_event_that_vw_would_misread_is_a_bad_line(event, example_index, expected_found):
    with pytest.raises(vwjson.ParseError) as exc_info:
        write_cache(VALID_EVENT, event)
    error = exc_info.value
    assert (error.line, error.path, error.found) == (
        2,
        f"$._examples[{example_index}]",
        expected_found,
    )
    assert not Path("out.cache").exists()

    data, result = write_cache(VALID_EVENT, event, VALID_EVENT, on_error="skip")
    assert (result.events, result.skipped, len(result.errors)) == (2, {"error": 1}, 1)
    assert data == write_cache(VALID_EVENT, VALID_EVENT)[0]


@pytest.mark.parametrize("flags", ["", "--noconstant", "--ignore a"])
def test_save_tag_does_not_make_vw_write_a_file(flags):
    Path("legacy").write_text(to_json_lines({"_tag": "save_control"}))
    run_vw("--json", "-d", "legacy")
    assert Path("control").exists()

    write_cache({"_tag": "save_one"}, {"_tag": "save_two", "a": {"x": 1}})
    actual = train_and_read_outputs(run_vw, flags, "--cache_file", "out.cache")
    assert actual.predictions.split() == [b"0", b"save_one", b"0", b"save_two"]
    assert not Path("one").exists()
    assert not Path("two").exists()
