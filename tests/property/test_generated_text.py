"""Generated VW text in blocks and shards, and after conversion."""

from pathlib import Path

import numpy as np
import pytest

import vwjson
from tests.support.oracle import batch_to_events
from tests.support.text_generator import TEXT_CASES, generate_text

pytestmark = pytest.mark.usefixtures("in_tmp_path")


@pytest.mark.parametrize("name", TEXT_CASES)
def test_blocks_and_shards_never_split_an_event(name):
    events = generate_text(name, 300)
    Path("log.vw").write_bytes("".join(events).encode())
    options = {
        "format": "vw",
        "vw_args": TEXT_CASES[name].learner,
        "label_type": TEXT_CASES[name].label_type,
    }
    expected = vwjson.read("log.vw", **options)
    starts = np.cumsum([1, *(event.count("\n") for event in events)])[:-1]
    assert (expected.lines.tolist(), expected.blank_lines) == (starts.tolist(), 0)
    for size in (1, 333, 20_000):
        actual = vwjson.read("log.vw", block_size=size, threads=3, **options)
        assert (actual, actual.lines.tolist()) == (expected, starts.tolist())
    for count in (2, 7, 500):
        shards = (vwjson.read("log.vw", shard=(i, count), **options) for i in range(count))
        assert vwjson.Batch.concat(shards) == expected


@pytest.mark.parametrize("hashing", ["", "--hash_seed 9"])
@pytest.mark.parametrize("name", TEXT_CASES)
def test_written_text_reads_back_equal(name, hashing):
    options = {"format": "vw", "vw_args": f"{TEXT_CASES[name].learner} {hashing} -b 32"}
    Path("log.vw").write_bytes("".join(generate_text(name, 100)).encode())
    vwjson.convert("log.vw", "again.vw", **options)
    expected, actual = (vwjson.read(path, meta=False, **options) for path in ("log.vw", "again.vw"))
    assert batch_to_events(actual) == batch_to_events(expected)
