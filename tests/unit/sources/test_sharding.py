"""`shard=(index, count)` splits the input into disjoint partitions that cover it."""

import gzip
import io
import json
import random

import pytest

import vwjson
from tests.support.events import make_cb_event, to_json_lines
from vwjson.scan.execution.spans import align_span_to_events
from vwjson.scan.sharding import select_shard
from vwjson.sources.resolve import find_sources


def make_events(start, stop):
    return [{"_meta_n": n, "_label_simple": n, "word": "x" * (n % 7)} for n in range(start, stop)]


def read_shards(source, count, **options):
    return [vwjson.read(source, shard=(i, count), **options) for i in range(count)]


def get_event_numbers(batch):
    return [meta["n"] for meta in batch.meta]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\n\n"])
@pytest.mark.parametrize("has_final_newline", [True, False])
def test_any_shard_count_assigns_each_line_to_one_shard(tmp_path, newline, has_final_newline):
    text = (
        "\ufeff"
        + newline.join(map(json.dumps, make_events(0, 4)))
        + (newline if has_final_newline else "")
    )
    path = tmp_path / "log.json"
    path.write_bytes(text.encode())
    expected = vwjson.read(path)
    for count in (1, 2, 3, 5, path.stat().st_size + 1):
        concatenated = vwjson.Batch.concat(read_shards(path, count))
        assert concatenated == expected and concatenated.blank_lines == expected.blank_lines


@pytest.mark.parametrize("seed", range(5))
def test_lines_of_every_kind_and_length_are_counted_once(tmp_path, seed):
    rng = random.Random(seed)
    kinds = [
        make_cb_event(1),
        make_cb_event(2, _skipLearn=True),
        "",
        "[END]",
        '{"c":',
        {"RewardValue": 1},
    ]
    long_events = [make_cb_event(3, note="y" * 70_000), make_cb_event(4, note="z" * 200_000)]
    path = tmp_path / "log.dsjson"
    path.write_text(to_json_lines(make_cb_event(0), *rng.sample(kinds * 20 + long_events, 122)))
    options = {"format": "dsjson", "on_error": "skip", "max_event_bytes": 100_000}
    expected = vwjson.read(path, **options)
    concatenated = vwjson.Batch.concat(
        read_shards(path, rng.randint(2, 12), block_size=999, **options)
    )
    assert concatenated == expected
    assert (concatenated.skipped, concatenated.blank_lines) == (
        expected.skipped,
        expected.blank_lines,
    )
    assert expected.skipped["error"] == 21


def test_byte_ranges_are_balanced_and_contiguous(tmp_path):
    path = tmp_path / "log.json"
    path.write_text(to_json_lines(*make_events(0, 1000)))
    ranges = [
        align_span_to_events(*select_shard(find_sources(path), i, 4), b"\n") for i in range(4)
    ]
    size = path.stat().st_size
    assert [span.start for span in ranges] + [size] == [0] + [span.stop for span in ranges]
    assert all(abs(len(span) - size / 4) < 60 for span in ranges)


def test_unsplittable_files_are_assigned_whole(tmp_path):
    (tmp_path / "a.json.gz").write_bytes(gzip.compress(to_json_lines(*make_events(0, 3)).encode()))
    (tmp_path / "b-gzip-in-disguise").write_bytes(
        gzip.compress(to_json_lines(*make_events(3, 6)).encode())
    )
    (tmp_path / "c.json").write_text(json.dumps(make_events(6, 9), indent=1))
    (tmp_path / "d.json").write_text(
        "\n".join(json.dumps(event, indent=1) for event in make_events(9, 12))
    )
    (tmp_path / "e.json").touch()
    assert [*map(get_event_numbers, read_shards(tmp_path, 2))] == [
        [0, 1, 2, 6, 7, 8],
        [3, 4, 5, 9, 10, 11],
    ]


def test_stream_is_assigned_to_one_shard():
    data = to_json_lines(*make_events(0, 3)).encode()
    assert [len(vwjson.read(io.BytesIO(data), shard=(i, 2))) for i in (0, 1)] == [3, 0]


def test_error_in_later_shard_reports_byte_offset(tmp_path):
    path = tmp_path / "log.json"
    valid_lines = to_json_lines(*make_events(0, 50))
    path.write_text(valid_lines + '{"_label_simple":"x"}\n')
    assert vwjson.read(path, shard=(0, 2)).lines[0] == 1
    with pytest.raises(vwjson.ParseError, match=f"log.json:byte {len(valid_lines)}: ") as exc_info:
        vwjson.read(path, shard=(1, 2))
    assert (exc_info.value.line, exc_info.value.offset) == (None, len(valid_lines))
    assert set(vwjson.read(path, shard=(1, 2), on_error="skip").lines) == {-1}
