"""A damaged stored batch or Parquet file raises `ParseError`, and never gives a different batch."""

import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import vwjson
from tests.support.damaged_files import (
    SAMPLE_BATCH,
    get_last_byte_offset,
    write_stored,
    write_with_damaged_value,
    write_with_flipped_bit,
)
from tests.support.events import make_cb_event, to_json_lines
from vwjson.batch.checksums import TRAILER_MARKER
from vwjson.core._core import compute_page_checksums

pytestmark = pytest.mark.usefixtures("in_tmp_path")
TABLE_SUFFIXES = ["arrow", "parquet"]
RECORDS = vwjson.Records(label="y")


def write_table(table, suffix):
    path = Path(f"rewritten.{suffix}")
    if suffix == "parquet":
        pq.write_table(table, path)
    else:
        with pa.ipc.new_file(path, table.schema) as writer:
            writer.write_table(table)
    return path


def compute_crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return crc ^ 0xFFFFFFFF


@pytest.mark.parametrize("size", [0, 1, 63, 128, 129, 512, 1024, 1800])
def test_page_checksums_of_any_size_equal_crc32c(size):
    data = np.random.default_rng(size).bytes(size)
    expected = [compute_crc32c(data[start : start + 128]) for start in range(0, size, 128)]
    assert compute_page_checksums(data, 128).tolist() == expected
    assert compute_page_checksums(b"123456789", 64).tolist() == [0xE3069283]


@pytest.mark.parametrize("suffix", TABLE_SUFFIXES)
def test_damaged_trailer_marker_raises_parse_error(suffix):
    path = write_stored(suffix)
    with pytest.raises(vwjson.ParseError, match="checksum mismatch in the footer"):
        vwjson.read(write_with_flipped_bit(path, path.read_bytes().rindex(TRAILER_MARKER)))


def test_arrow_read_that_excludes_damaged_page_succeeds():
    path = write_with_damaged_value("arrow")
    assert vwjson.read(path, shard=(0, 5)) == vwjson.read("stored.arrow", shard=(0, 5))
    assert vwjson.read(path, features=False) == vwjson.read(SAMPLE_BATCH, features=False)


def test_arrow_event_that_spans_record_batches_is_verified(monkeypatch):
    monkeypatch.setattr("vwjson.writers.tables.GROUP_BYTES", 10_000)
    examples = [{"a": 1.5, "_tag": f"{index:03}" * 300} for index in range(100)]
    text = to_json_lines({"_meta_k": "x" * 2000, "_examples": examples})
    path = write_stored("arrow", io.BytesIO(text.encode()), meta=["k"])
    assert pa.ipc.open_file(path).num_record_batches > 1
    assert vwjson.read(path) == vwjson.parse(text)
    with pytest.raises(vwjson.ParseError, match="checksum mismatch"):
        vwjson.read(write_with_flipped_bit(path, path.read_bytes().index(b"050" * 300)))


@pytest.mark.parametrize("suffix", TABLE_SUFFIXES)
def test_file_with_checksums_opens_in_other_libraries(suffix):
    path = write_stored(suffix)
    if suffix == "arrow":
        table = pa.ipc.open_file(path).read_all()
        frames = [pd.read_feather(path), pl.read_ipc(path)]
    else:
        table = pq.read_table(path, page_checksum_verification=True)
        frames = [pd.read_parquet(path), pl.read_parquet(path)]
    assert table.to_pydict() == SAMPLE_BATCH.to_arrow().to_pydict()
    for frame in frames:
        assert np.array_equal(np.concatenate(frame["indices"].to_list()), SAMPLE_BATCH.indices)
    filtered = table.filter(pc.field("event").isin(range(0, 200, 3)))
    for output_suffix in TABLE_SUFFIXES:
        assert vwjson.read(write_table(filtered, output_suffix)) == SAMPLE_BATCH[::3]


def test_damaged_parquet_page_is_detected_by_pyarrow():
    with pytest.raises(OSError, match="CRC checksum verification failed"):
        pq.read_table(write_with_damaged_value("parquet"), page_checksum_verification=True)


@pytest.mark.parametrize(
    ("table", "column_path", "options"),
    [
        (SAMPLE_BATCH.to_arrow(), "values.list.element", {}),
        (pa.table({"y": [0, 1], "x": [0.5, 1.5]}), "x", {"format": RECORDS}),
    ],
)
def test_foreign_parquet_with_page_checksums_is_verified(table, column_path, options):
    path = Path("foreign.parquet")
    pq.write_table(table, path, write_page_checksum=True, compression="none", use_dictionary=False)
    assert vwjson.read(path, **options).n_examples == len(table)
    with pytest.raises(vwjson.ParseError, match=r"damaged\.parquet.*checksum"):
        vwjson.read(
            write_with_flipped_bit(path, get_last_byte_offset(path, column_path)), **options
        )


def serialize_description(**changes):
    return json.dumps(json.loads(SAMPLE_BATCH.to_arrow().schema.metadata[b"vwjson"]) | changes)


@pytest.mark.parametrize("suffix", TABLE_SUFFIXES)
@pytest.mark.parametrize(
    "metadata",
    [
        *[b"", b"{", b"\xff", b"[]", b"null", b"{}"],
        *[serialize_description(bits=value) for value in (0, 33, None, "20", 20.5)],
        *[serialize_description(format_version=value) for value in (0, "1", None, 2)],
        *[serialize_description(label_type=value) for value in (1, ["cb"], "cc", "simple")],
        *[serialize_description(left_out=value) for value in (1, "mata")],
        serialize_description(hash="string"),
        serialize_description(chain_hash="false"),
    ],
)
def test_invalid_schema_metadata_raises_parse_error(suffix, metadata):
    path = write_table(
        SAMPLE_BATCH.to_arrow().replace_schema_metadata({"vwjson": metadata}), suffix
    )
    with pytest.raises(vwjson.ParseError, match=rf"rewritten\.{suffix}"):
        vwjson.read(path)


@pytest.mark.parametrize(
    "metadata", [b"{", b"\xff", b"[1]", b'{"columns":[{}]}', b'{"index_columns":1}']
)
def test_records_with_invalid_pandas_metadata_raise_parse_error(metadata):
    path = write_table(pa.table({"y": [1], "x": [2]}, metadata={"pandas": metadata}), "parquet")
    with pytest.raises(vwjson.ParseError, match=r"rewritten\.parquet.*schema metadata"):
        vwjson.read(path, format=RECORDS)


def test_records_with_invalid_utf8_column_name_raise_parse_error():
    path = Path("records.parquet")
    pq.write_table(pa.table({"y": [1], "price": [2]}), path, store_schema=False)
    with pytest.raises(vwjson.ParseError, match=r"damaged\.parquet"):
        vwjson.read(
            write_with_flipped_bit(path, path.read_bytes().index(b"price"), 7), format=RECORDS
        )


def test_npz_with_members_hidden_by_damaged_directory_raises_parse_error():
    text = to_json_lines(make_cb_event(1), make_cb_event(2, _skipLearn=True))
    batch = vwjson.parse(text, format="dsjson", include_skipped=True)
    arrays = dict(np.load(write_stored("npz", batch, include_skipped=True)))
    arrays["event_kinds"] = arrays.pop("event_kinds")  # optional, and now the last member
    path = Path("reordered.npz")
    np.savez(path, **arrays)
    previous_name = zipfile.ZipFile(path).namelist()[-2].encode()
    comment_size_offset = path.read_bytes().rindex(previous_name) - 14
    with pytest.raises(vwjson.ParseError, match="members"):
        vwjson.read(write_with_flipped_bit(path, comment_size_offset, 7))


def test_compressed_npz_opens():
    np.savez_compressed("compressed.npz", **np.load(write_stored("npz")))
    assert vwjson.read("compressed.npz") == SAMPLE_BATCH


@pytest.mark.parametrize(
    ("table", "options"),
    [(SAMPLE_BATCH.to_arrow(), {}), (pa.table({"y": [0, 1]}), {"format": RECORDS})],
)
def test_foreign_parquet_with_damaged_page_type_raises_parse_error(table, options):
    path = Path("foreign.parquet")
    pq.write_table(table, path, use_dictionary=False)
    page_type_offset = pq.read_metadata(path).row_group(0).column(0).data_page_offset + 1
    with pytest.raises(vwjson.ParseError, match=rf"damaged\.parquet.*0 of {len(table)} rows"):
        vwjson.read(write_with_flipped_bit(path, page_type_offset, 4), **options)
