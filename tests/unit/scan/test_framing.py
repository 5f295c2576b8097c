"""Splitting input into events gives the same result for any file layout and block size."""

import bz2
import gzip
import io
import json
import lzma

import pandas as pd
import pytest
from xopen import xopen

import vwjson
from tests.support.events import make_cb_event, to_json_lines
from tests.support.file_layouts import BOM, FILE_LAYOUTS, PLAIN_TEXT, PRETTY_TEXT


def read_text(text, **options):
    return vwjson.read(io.BytesIO(text.encode() if isinstance(text, str) else text), **options)


@pytest.mark.parametrize("block_size", [1, 3, 64, 1 << 20])
@pytest.mark.parametrize("name", FILE_LAYOUTS)
def test_file_in_any_layout_equals_plain_json_lines(name, block_size):
    batch = read_text(FILE_LAYOUTS[name], block_size=block_size)
    assert batch == vwjson.parse(PLAIN_TEXT) == vwjson.parse(FILE_LAYOUTS[name])
    assert batch.lines.tolist() == read_text(FILE_LAYOUTS[name]).lines.tolist()


def test_dsjson_saved_by_pandas_with_nulls_and_floats_is_read():
    events = [make_cb_event(1), {"RewardValue": 1}, make_cb_event(2, pdrop=0.5)]
    saved = read_text(pd.DataFrame(events).to_json(orient="records", lines=True), format="dsjson")
    clean = read_text(to_json_lines(*events), format="dsjson", meta=False)
    assert saved.skipped == clean.skipped == {"no_examples": 1}
    assert [str(example) for example in saved[1].examples[1:]] == [
        str(example) for example in clean[1].examples[1:]
    ]


@pytest.mark.parametrize("text", ["", "\n\n", BOM, "[]", "[\n]\n", "\0\0"])
def test_empty_file_gives_empty_batch(text):
    batch = read_text(text)
    assert (len(batch), batch.example_offsets.tolist(), batch.skipped) == (0, [0], {})
    assert list(vwjson.iter_batches(io.BytesIO(text.encode()))) == []


def test_pretty_printed_events_have_correct_line_numbers():
    assert read_text(PRETTY_TEXT).lines.tolist() == list(range(1, 55, 9))
    with pytest.raises(vwjson.ParseError) as raised:
        read_text(PRETTY_TEXT.replace('"x": 1.5', '"_x": 1.5'))
    assert (raised.value.line, raised.value.path) == (16, "$.Wörter._x")


@pytest.mark.parametrize("length", range(1, len(json.dumps(make_cb_event())), 7))
@pytest.mark.parametrize("line_index", [0, 1, 2])
def test_truncated_line_is_skipped_alone(length, line_index):
    lines = [json.dumps(make_cb_event())] * 3
    lines[line_index] = lines[line_index][:length]
    batch = read_text("\n".join(lines), format="dsjson", on_error="skip")
    assert (len(batch), [error.line for error in batch.errors]) == (2, [line_index + 1])


@pytest.mark.parametrize("checkpoint", ['[{"shard":1}]', "[AT 5]", "[]", '[\n {"shard": 1}\n]'])
def test_log_that_starts_with_checkpoint_is_read(checkpoint):
    batch = read_text(to_json_lines(checkpoint, make_cb_event()), format="dsjson")
    assert batch.skipped == {"checkpoint": 1}
    assert batch.lines.tolist() == [2 + checkpoint.count("\n")]


def test_truncated_checkpoint_is_skipped_alone():
    batch = read_text(
        to_json_lines('[{"shard":1,"of', make_cb_event()), format="dsjson", on_error="skip"
    )
    assert (len(batch), batch.skipped) == (1, {"error": 1})


@pytest.mark.parametrize("event_count", [2, 400])
def test_dsjson_array_that_starts_with_late_reward_is_read(event_count):
    batch = read_text(
        json.dumps([{"RewardValue": 1}, *[make_cb_event()] * event_count]), format="dsjson"
    )
    assert (len(batch), batch.skipped) == (event_count, {"no_examples": 1})


@pytest.mark.parametrize(
    ("text", "line", "expected_message"),
    [
        ('[{"a":1},\n{"a":1},\n]', 3, "trailing comma"),
        ('[{"a":1} {"a":1}]', 1, "a comma"),
        ('[{"a":1},\n5]', 2, "an event"),
        ('[{"a":1},\n{"a":1}', 2, "the end of the input"),
        ('[{"a":1},\n{"a":', 2, "cut off"),
        ('{\n"a":1\n}\n{\n"a":"x\n}\n{\n"a":1}', 5, "cut off"),
        ('{\n"a":1\n}\n{\n"a" 1\n}\n{\n"a":1}', 5, "':'"),
        ('{\n"a":1\n},\n{}', 3, "an event"),
    ],
)
@pytest.mark.parametrize("block_size", [2, 1000])
def test_syntax_error_in_multiline_json_raises_despite_skip_policy(
    text, line, expected_message, block_size
):
    with pytest.raises(vwjson.ParseError) as raised:
        read_text(text, on_error="skip", block_size=block_size)
    assert raised.value.line == line
    assert expected_message in str(raised.value)


def summarize_batch(batch):
    errors = [str(error) for error in batch.errors]
    return batch, batch.lines.tolist(), batch.skipped, errors, batch.blank_lines


DIRTY_LOG = to_json_lines(
    {"c": {"a": 1}},
    "{oops",
    {"RewardValue": 1},
    *(
        line
        for i in range(12)
        for line in (make_cb_event(i), "", {"c": 1}, make_cb_event(i, _skipLearn=i % 3 == 0))
    ),
    "[END]",
)


@pytest.mark.parametrize("batch_size", [1, 5, 21, 1000])
def test_batches_are_independent_of_threads_and_block_size(batch_size):
    def summarize_batches(**options):
        source = io.BytesIO(DIRTY_LOG.encode())
        batches = vwjson.iter_batches(
            source, batch_size, format="dsjson", on_error="skip", **options
        )
        return [summarize_batch(batch) for batch in batches]

    expected = summarize_batches(threads=1)
    assert {len(batch) for batch, *_ in expected[:-1]} <= {batch_size}
    whole_batch = read_text(DIRTY_LOG, format="dsjson", on_error="skip")
    assert whole_batch.skipped == {"error": 13, "no_examples": 1, "skip": 4, "checkpoint": 1}
    assert summarize_batch(vwjson.Batch.concat(batch for batch, *_ in expected)) == summarize_batch(
        whole_batch
    )
    for threads in (1, 2, 7):
        for block_size in (1, 5, 300, 1000):
            assert summarize_batches(threads=threads, block_size=block_size) == expected


@pytest.mark.parametrize("block_size", [1, 1000])
def test_complete_batches_are_yielded_before_error(block_size):
    source = io.BytesIO((PLAIN_TEXT + "oops").encode())
    batches = vwjson.iter_batches(source, 3, block_size=block_size)
    assert [next(batches).skipped, len(next(batches))] == [{}, 3]
    with pytest.raises(vwjson.ParseError, match=":7:"):
        next(batches)


def compress_zstd(data):
    buffer = io.BytesIO()
    with xopen(buffer, "wb", format="zst", threads=0) as file:
        file.write(data)
    return buffer.getvalue()


COMPRESSORS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zst": compress_zstd}


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_concatenated_members_are_read_with_or_without_suffix(suffix, tmp_path):
    data = COMPRESSORS[suffix](PLAIN_TEXT.encode()) * 2
    for name in (f"log.{suffix}", "log"):
        (tmp_path / name).write_bytes(data)
        assert vwjson.read(tmp_path / name) == read_text(data) == vwjson.parse(PLAIN_TEXT * 2)


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_truncated_compressed_file_raises_or_counts_as_invalid_line(suffix, tmp_path):
    member = COMPRESSORS[suffix](PLAIN_TEXT.encode())
    path = tmp_path / f"log.{suffix}"
    for size in (*range(1, len(member), 5), len(member) - 1):
        for preceding_data in (b"", member):
            path.write_bytes(preceding_data + member[:size])
            with pytest.raises(vwjson.ParseError, match="archive"):
                vwjson.read(path)
            batch = vwjson.read(path, on_error="skip")
            assert batch.skipped == {"error": 1} and "cut-off" in batch.errors[0].found
            assert batch == vwjson.parse(PLAIN_TEXT * 2)[: len(batch)] or not len(batch)
            if preceding_data:
                assert len(batch) >= len(vwjson.parse(PLAIN_TEXT))


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_damaged_later_member_raises_parse_error(suffix):
    member = COMPRESSORS[suffix](PLAIN_TEXT.encode())
    with pytest.raises(vwjson.ParseError, match="archive"):
        read_text(member + member[:3] + bytes(20) + member[23:], on_error="skip")


def test_symlinked_directory_is_read_once(tmp_path):
    (tmp_path / "may").mkdir()
    (tmp_path / "may/log").write_text('{"a":1}')
    (tmp_path / "latest").symlink_to("may")
    assert vwjson.read(tmp_path).sources == (str(tmp_path / "may/log"),)
