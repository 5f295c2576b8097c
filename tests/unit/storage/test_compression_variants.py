"""Compressed files as other tools write them."""

import bz2
import gzip
import lzma
import struct

import pytest
from xopen import xopen

import vwjson
from tests.support.directory_trees import EVENT_LINE


@pytest.mark.parametrize("compress", [gzip.compress, lzma.compress, bz2.compress])
@pytest.mark.parametrize("padding_size", [4, 200_000])
def test_zero_padding_between_and_after_members_is_skipped(tmp_path, compress, padding_size):
    (tmp_path / "log").write_bytes((compress(EVENT_LINE) + bytes(padding_size)) * 2)
    assert len(vwjson.read(tmp_path / "log")) == 2


def test_zstd_with_leading_skippable_frame_from_pzstd_is_read(tmp_path):
    with xopen(tmp_path / "a.zst", "wb", threads=0) as file:
        file.write(EVENT_LINE * 50)
    frame = (tmp_path / "a.zst").read_bytes()
    (tmp_path / "log").write_bytes((struct.pack("<3I", 0x184D2A50, 4, len(frame)) + frame) * 2)
    assert sum(len(vwjson.read(tmp_path / "log", shard=(i, 3))) for i in range(3)) == 100


def test_decompressed_file_with_gz_suffix_in_directory_is_read(tmp_path):
    (tmp_path / "a.json.gz").write_bytes(EVENT_LINE)
    assert len(vwjson.read(tmp_path)) == 1
