"""Reading with several threads gives the results of reading with one."""

import gzip
from itertools import zip_longest

import pytest

import vwjson
from tests.support.events import to_json_lines
from tests.support.mixed_logs import write_mixed_logs
from vwjson.scan import executor


@pytest.fixture
def log_directory(tmp_path):
    return write_mixed_logs(tmp_path / "old")


@pytest.mark.parametrize("read_ahead", [0, 1 << 20, 1 << 30])
def test_compressed_directory_result_is_independent_of_read_ahead(
    log_directory, read_ahead, monkeypatch
):
    def read_results(threads):
        errors = []
        options = {"format": "dsjson", "on_error": errors.append, "block_size": 3000}
        batches = [*vwjson.iter_batches(log_directory, 64, threads=threads, **options)]
        batches.append(vwjson.read(log_directory, threads=threads, **options))
        positions = [(batch.lines.tolist(), batch.source_ids.tolist()) for batch in batches]
        return batches, positions, [*map(str, errors)]

    monkeypatch.setattr(executor, "READ_AHEAD_BYTES", read_ahead)
    assert read_results(5) == read_results(1)


def test_interleaved_files_have_deterministic_order_and_all_events(tmp_path):
    for name in "abc":
        text = "".join(
            f'{{"_tag":"{name}{i:04}","_meta_pad":"{"x" * 990}"}}\n' for i in range(3000)
        )
        (tmp_path / f"{name}.json.gz").write_bytes(gzip.compress(text.encode(), 1))

    def read_interleaved(**options):
        return vwjson.Batch.concat(vwjson.iter_batches(tmp_path, 500, interleave=2, **options))

    batch = read_interleaved(threads=1)
    tags = list(batch.tags)
    assert list(read_interleaved(threads=4, block_size=999).tags) == tags
    assert sorted(tags) == list(vwjson.read(tmp_path).tags)
    assert (
        "".join(
            tag[0]
            for tag, next_tag in zip_longest(tags, tags[1:])
            if tag[0] != (next_tag or " ")[0]
        )
        == "abababc"
    )
    positions = zip(batch.source_ids, batch.lines, strict=True)
    assert tags == [f"{'abc'[source]}{line - 1:04}" for source, line in positions]


@pytest.mark.parametrize("shard", [None, (0, 2), (1, 2)])
def test_uncompressed_file_read_in_parallel_ranges_equals_serial_read(tmp_path, shard):
    """Some lines exceed the search window for a line break, and some exceed a block."""
    sizes = [{50: 30_000, 51: 90_000}.get(i % 300, 300) for i in range(1500)]
    events = [{"_tag": str(i), "_meta_pad": "x" * size} for i, size in enumerate(sizes)]
    (tmp_path / "log").write_text(to_json_lines(*events).rstrip())
    serial, parallel = (
        vwjson.read(tmp_path / "log", threads=threads, block_size=40_000, shard=shard)
        for threads in (1, 3)
    )
    assert (parallel, parallel.lines.tolist()) == (serial, serial.lines.tolist())
    assert len(serial) == 1500 or shard


def test_uncompressed_file_truncated_during_read_raises(tmp_path):
    log = tmp_path / "log"
    log.write_text('{"a":1}\n' * 200_000)
    batches = vwjson.iter_batches(log, 10, threads=2, block_size=40_000)
    next(batches)
    with log.open("r+") as file:
        file.truncate(800_000)
    with pytest.raises(OSError, match="shrank"):
        list(batches)


@pytest.mark.parametrize("bits", [6, 18, 29, 32])
def test_matrix_assembled_in_parallel_equals_serial_matrix(log_directory, bits, monkeypatch):
    monkeypatch.setattr("vwjson.batch.matrices.assembly.PART_ENTRIES", 100)
    serial, parallel = (
        vwjson.read(log_directory, format="dsjson", on_error="skip", bits=bits, threads=threads)[
            5:
        ].to_scipy("actions", ["::"], constant=True)
        for threads in (1, 4)
    )
    for attribute in ("indptr", "indices", "data"):
        assert getattr(parallel, attribute).tolist() == getattr(serial, attribute).tolist()
