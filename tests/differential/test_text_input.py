"""VW's text format is read as real VW reads it."""

from pathlib import Path

import pytest

import vwjson
from tests.support.oracle import batch_to_events, build_vw_cache, decode_cache
from tests.support.text_generator import TEXT_CASES, generate_text

pytestmark = pytest.mark.usefixtures("in_tmp_path")

HASHINGS = ["", "--hash_seed 9", "--hash all", "--hash all --hash_seed 3 --chain_hash"]


def to_approximate(value):
    """Add a tolerance to each float, because VW's decimal parser is inexact in the last bits."""
    if isinstance(value, dict):
        return {key: to_approximate(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(to_approximate, value))
    return pytest.approx(value, rel=1e-6, abs=0) if isinstance(value, float) else value


@pytest.mark.parametrize("hashing", HASHINGS)
@pytest.mark.parametrize("name", TEXT_CASES)
def test_generated_text_reads_as_in_vw(name, hashing):
    pytest.importorskip("vowpalwabbit")
    case = TEXT_CASES[name]
    events = generate_text(name, 150, hashing)
    flags = f"{case.learner} {hashing} -b {20 if name in ('nolabel', 'search') else 30}"
    Path("log.vw").write_bytes("".join(events).encode())
    expected = decode_cache(build_vw_cache("log.vw", f"{flags} --strict_parse"), case.label_type)
    batch = vwjson.read("log.vw", format="vw", vw_args=flags)
    for text, actual_event, expected_event in zip(
        events, batch_to_events(batch), expected, strict=True
    ):
        assert [*map(tuple, actual_event)] == to_approximate(expected_event), text
    assert vwjson.read("log.vw", format="vw", vw_args=flags, vector=False, names=True) == batch


def test_class_definition_reads_as_in_vw():
    pytest.importorskip("vowpalwabbit")
    Path("log.vw").write_text("label:1 |l x\nlabel:2 |l y\n\n1:0 |a b\n2:1 |a c\n\n")
    expected = decode_cache(build_vw_cache("log.vw", "--csoaa_ldf m"), "cs")
    batch = vwjson.read("log.vw", format="vw", vw_args="--csoaa_ldf m")
    assert [[*map(tuple, event)] for event in batch_to_events(batch)] == expected
