"""Local files that change after they were listed."""

import gzip
import json
import os
import pickle
import shutil
from pathlib import Path

import pytest

import vwjson
from tests.support.events import make_cb_event, to_json_lines
from vwjson.datasets.base import Batching
from vwjson.datasets.resolve import open_dataset
from vwjson.scan.options import resolve_options
from vwjson.sources.resolve import find_sources

EVENT_COUNT = 4000
CB_TEXT = b"shared | s\n0:1:0.5 | a\n"


def make_log(event_count=EVENT_COUNT, name="a"):
    return b"".join(b'{"%s":%d,"padding":1}\n' % (name.encode(), i) for i in range(event_count))


def append_bytes(path, data):
    with path.open("ab") as file:
        file.write(data)


def start_read(source, **options):
    """Read the first batch, and return a function that returns the whole input."""
    batches = vwjson.iter_batches(source, 100, **{"block_size": 1000, "threads": 1, **options})
    first_batch = next(batches)
    return lambda: vwjson.Batch.concat([first_batch, *batches])


def plan_partitions(path, **options):
    """Return the datasets that Dask's tasks would read."""
    return open_dataset(find_sources(path), resolve_options(**options)).split_by_size(30_000)


def read_partitions(partitions):
    return [batch for partition in partitions for batch in partition.read_batches(Batching())]


def expect_change(path, change=""):
    return pytest.raises(OSError, match=rf"changed while it was read \(.*{change}.*{path.name}")


@pytest.fixture
def log(tmp_path):
    path = tmp_path / "log.json"
    path.write_bytes(make_log())
    return path


@pytest.fixture(autouse=True)
def short_append_timeout(monkeypatch):
    monkeypatch.setattr("vwjson.storage.snapshot._APPEND_TIMEOUT_SECONDS", 0)


@pytest.mark.parametrize("event_count", [20_000, 19_000, 21_000])
@pytest.mark.parametrize("restores_mtime", [False, True])
@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("encode", [bytes, lambda data: gzip.compress(data, 0)])
def test_file_rewritten_during_read_raises(log, event_count, restores_mtime, threads, encode):
    log.write_bytes(encode(make_log(20_000)))
    old_stat = log.stat()
    finish_read = start_read(log, threads=threads, block_size=20_000)
    log.write_bytes(encode(make_log(event_count, "b")))
    if restores_mtime:
        os.utime(log, ns=(old_stat.st_atime_ns, old_stat.st_mtime_ns))
    with expect_change(log):
        finish_read()


def test_edit_outside_of_sample_raises(log):
    os.utime(log, (1, 1))
    finish_read = start_read(log)
    log.write_bytes(make_log().replace(b":3000,", b":9999,"))
    with expect_change(log, "may have been rewritten"):
        finish_read()


def test_file_changed_before_it_is_opened_raises(log, tmp_path):
    later_log = tmp_path / "z.json"
    later_log.write_bytes(make_log(3))
    finish_read = start_read(tmp_path)
    later_log.write_bytes(make_log(5, "b"))
    with expect_change(later_log, "rewritten"):
        finish_read()
    finish_read = start_read(tmp_path)
    os.replace(shutil.copy(later_log, tmp_path / "copy"), later_log)
    with expect_change(later_log, "replaced"):
        finish_read()


def test_metadata_changes_and_rotation_of_open_file_are_accepted(log, tmp_path):
    small_log = tmp_path / "z.json"
    small_log.write_bytes(make_log(3))
    expected = vwjson.read(tmp_path)
    finish_read = start_read(tmp_path)
    os.utime(small_log, (1, 1))
    log.chmod(0o400)
    log.rename(tmp_path / "rotated").unlink()
    log.write_bytes(make_log(name="b"))
    assert finish_read() == expected


def test_copy_on_another_host_is_compared_by_content(log, tmp_path, monkeypatch):
    plans = [plan_partitions(log) for _ in range(2)]
    os.replace(shutil.copy(log, tmp_path / "copy"), log)
    with expect_change(log, "replaced"):
        read_partitions(plans[0])
    monkeypatch.setattr("vwjson.storage.snapshot._get_host_id", lambda: "another host")
    assert sum(map(len, read_partitions(plans[1]))) == EVENT_COUNT
    log.write_bytes(make_log(name="b"))
    with expect_change(log, "rewritten"):
        read_partitions(plans[1])


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(
    ("format", "planned", "appended", "expected"),
    [
        ("ujson", b"", b'{"a":1}\n', b""),
        ("ujson", b'{"a":1}\n', b'{"a":2}\n', b'{"a":1}'),
        ("ujson", b'{"a":1}\n{"a":', b"2}\n", b'{"a":1}'),
        ("ujson", b'{"a":1}\n{"a":2}', b'\n{"a":3}', b'{"a":1}\n{"a":2}'),
        ("ujson", b'{"a":1}{"a":2}{"a', b'":3}', b'{"a":1}\n{"a":2}'),
        ("ujson", b'{\n"a":1}\n{\n"a":', b"2}\n", b'{"a":1}'),
        ("ujson", b'[{"a":1},', b'{"a":2}]', b'{"a":1}'),
        ("vw", b"| a:1\n| a:2", b"5\n", b"| a:1"),
        ("vw", b"| a:1\n| a:2", b"\n| a:3", b"| a:1\n| a:2"),
        ("vw", CB_TEXT + b"\n" + CB_TEXT, b"| b\n\n", CB_TEXT),
        ("vw", CB_TEXT + b"\n" + CB_TEXT, b"\n" + CB_TEXT, CB_TEXT + b"\n" + CB_TEXT),
    ],
)
def test_growing_file_gives_complete_events_of_planned_size(
    log, tmp_path, threads, format, planned, appended, expected
):
    log.write_bytes(b"{}\n" * 1000 if format == "ujson" else b"| a\n" * 1000)
    growing_log = tmp_path / "z.json"
    growing_log.write_bytes(planned)
    finish_read = start_read(tmp_path, format=format, threads=threads, block_size=100)
    append_bytes(growing_log, appended)
    batch = finish_read()[1000:]
    expected_batch = vwjson.parse(expected, format=format)
    assert len(batch) == len(expected_batch)
    assert batch.values.tolist() == expected_batch.values.tolist()


def test_incomplete_text_event_is_in_every_pass_or_in_none(log):
    log.write_bytes(b"| a:1\n| a:2")
    partitions = plan_partitions(log, format="vw")
    first_pass = read_partitions(partitions)
    append_bytes(log, b"5\n")
    assert read_partitions(pickle.loads(pickle.dumps(partitions))) == first_pass


def test_growing_compressed_file_gives_complete_events_of_planned_size(log):
    data = gzip.compress(make_log(20_000), 0)
    log.write_bytes(data[:300_000])
    expected = vwjson.read(log, on_error="skip")
    finish_read = start_read(log)
    append_bytes(log, data[300_000:])
    assert finish_read() == expected


def test_reward_join_omits_events_appended_after_its_scan(log):
    log.write_text(to_json_lines(*map(make_cb_event, range(500))))
    finish_read = start_read(log, format="dsjson", select=vwjson.Select(rewards="sum"))
    append_bytes(log, json.dumps(make_cb_event(500)).encode() + b"\n")
    assert len(finish_read()) == 500


@pytest.mark.skipif(not os.path.exists("/proc/sys/kernel/ostype"), reason="requires /proc")
def test_file_that_reports_size_zero_is_read_to_its_end():
    with pytest.raises(vwjson.ParseError, match="Linux"):
        vwjson.read(Path("/proc/sys/kernel/ostype"))


def test_shard_raises_if_file_grows(log):
    finish_read = start_read(log, shard=(0, 2))
    append_bytes(log, make_log(1))
    with expect_change(log, "grew"):
        finish_read()


def test_shard_raises_if_empty_file_of_another_shard_grows(log, tmp_path):
    empty_log = tmp_path / "z.json"
    empty_log.touch()
    finish_read = start_read(tmp_path, shard=(1, 2))
    append_bytes(empty_log, make_log(1))
    with expect_change(empty_log, "grew"):
        finish_read()


def test_parquet_records_rewritten_during_read_raise(tmp_path):
    parquet = pytest.importorskip("pyarrow.parquet")
    from pyarrow import table

    path = tmp_path / "rows.parquet"
    parquet.write_table(table({"a": range(60_000)}), path, row_group_size=2000)
    finish_read = start_read(path, format="records", block_size=10_000)
    parquet.write_table(table({"a": range(1, 70_000)}), path, row_group_size=2000)
    with expect_change(path):
        finish_read()


@pytest.mark.parametrize("suffix", [".arrow", ".parquet"])
def test_mapped_file_may_be_replaced_but_not_truncated(log, suffix):
    path = log.with_suffix(suffix)
    vwjson.convert(log, path)
    finish_read = start_read(path)
    vwjson.convert(log, path, overwrite=True)
    assert len(finish_read()) == EVENT_COUNT
    finish_read = start_read(path)
    os.truncate(path, 0)
    with expect_change(path, "shrank"):
        finish_read()


@pytest.fixture
def change_after_listing(monkeypatch):
    """Return a function that schedules a callback for just before the first source is read."""
    from vwjson.scan.execution.source_reader import SourceReader

    callbacks = []
    read_blocks = SourceReader.read_blocks

    def read_blocks_after_change(reader):
        while callbacks:
            callbacks.pop()()
        return read_blocks(reader)

    monkeypatch.setattr(SourceReader, "read_blocks", read_blocks_after_change)
    return callbacks.append


@pytest.mark.parametrize("write_output", [vwjson.convert, vwjson.migrate])
def test_rewritten_source_leaves_no_output(log, tmp_path, change_after_listing, write_output):
    log.write_text(to_json_lines(make_cb_event(0)))
    change_after_listing(lambda: log.write_text(to_json_lines(make_cb_event(1), make_cb_event(2))))
    with expect_change(log):
        write_output(log, tmp_path / "output.json", format="dsjson")
    assert os.listdir(tmp_path) == [log.name]


def test_growing_log_is_verified_and_completed_by_resume(log, tmp_path, change_after_listing):
    data = to_json_lines(*map(make_cb_event, range(10))).encode()
    log.write_bytes(data[:-20])
    output = tmp_path / "output.json"
    change_after_listing(lambda: append_bytes(log, data[-20:]))
    for expected_count in (9, 10):
        vwjson.migrate(log, output, verify=True, resume=True)
        assert len(vwjson.read(output)) == expected_count
