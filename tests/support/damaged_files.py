"""Stored batches with flipped bits. Files are written to the working directory."""

from pathlib import Path

import pyarrow.parquet as pq

import vwjson
from tests.support.paths import REPOSITORY_ROOT

STORED_SUFFIXES = ["arrow", "parquet", "npz"]
LOG_PATH = REPOSITORY_ROOT / "examples/data/decisions.json"
SAMPLE_BATCH = vwjson.read(LOG_PATH, bits=20)


def write_stored(suffix, source=SAMPLE_BATCH, **options):
    path = Path(f"stored.{suffix}")
    vwjson.convert(source, path, overwrite=True, **options)
    return path


def write_with_flipped_bit(path, offset, bit=0):
    content = bytearray(path.read_bytes())
    content[offset] ^= 1 << bit
    damaged_path = path.with_stem("damaged")
    damaged_path.unlink(missing_ok=True)  # it may still be mapped
    damaged_path.write_bytes(content)
    return damaged_path


def get_last_byte_offset(path, column_path):
    """Return the offset of the last byte of a column in the first row group of a Parquet file."""
    chunks = pq.read_metadata(path).row_group(0).to_dict()["columns"]
    (chunk,) = (chunk for chunk in chunks if chunk["path_in_schema"] == column_path)
    start = chunk["dictionary_page_offset"] or chunk["data_page_offset"]
    return start + chunk["total_compressed_size"] - 1


def write_with_damaged_value(suffix):
    """Flip a bit of the feature values, which no check but a checksum detects."""
    path = write_stored(suffix)
    if suffix == "parquet":
        return write_with_flipped_bit(path, get_last_byte_offset(path, "values.list.element"))
    values = SAMPLE_BATCH.values.tobytes()
    return write_with_flipped_bit(path, path.read_bytes().index(values) + len(values) // 8 * 4)
