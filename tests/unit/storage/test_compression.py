"""Valid compressed files are read wherever a read boundary falls, and damage is detected."""

import bz2
import gzip
import io
import lzma
import struct
from compression import zstd

import pytest

import vwjson
from tests.support.compressed_files import (
    ALL_FLAGS,
    BOTH_LINES,
    FIRST_LINE,
    SECOND_LINE,
    make_gzip_file,
    make_gzip_member,
    make_zstd_frame,
    read_labels,
)
from vwjson.storage.compression import decode_content_encoding, open_decompressed

SKIPPABLE_FRAME = struct.pack("<II", 0x184D2A5E, 3) + b"abc"
COMPRESSORS = {"gz": gzip.compress, "zst": zstd.compress, "bz2": bz2.compress, "xz": lzma.compress}


class ChunkedStream:
    """Returns one chunk for each `read`."""

    def __init__(self, chunks):
        self.chunks = filter(None, chunks)

    def read(self, size):
        return next(self.chunks, b"")


def split_bytes(data, chunk_size):
    return [data[start : start + chunk_size] for start in range(0, len(data), chunk_size)]


def decompress_chunks(chunks, compression="gz"):
    return open_decompressed(ChunkedStream(chunks), compression).read()


@pytest.mark.parametrize("flags", range(ALL_FLAGS + 1))
def test_gzip_with_any_flags_split_at_any_offset_is_read(flags):
    data = make_gzip_member(FIRST_LINE, flags) + make_gzip_member(SECOND_LINE, flags)
    assert gzip.decompress(data) == BOTH_LINES
    for offset in range(len(data)):
        assert decompress_chunks([data[:offset], data[offset:]]) == BOTH_LINES, offset
    for chunk_size in range(1, 12):
        assert decompress_chunks(split_bytes(data, chunk_size)) == BOTH_LINES, chunk_size


@pytest.mark.parametrize("size", [0, 65535])
def test_gzip_with_empty_or_very_long_header_fields_is_read(size):
    fields = {"extra": bytes(size), "name": b"n" * size, "comment": b"c" * 3 * size}
    data = make_gzip_member(FIRST_LINE, **fields) + make_gzip_member(SECOND_LINE, **fields)
    assert read_labels(io.BytesIO(data)) == [1, 2]


def test_gzip_header_across_reads_is_read_in_shards(tmp_path):
    for split in (20, 27):
        (tmp_path / f"{split}.json.gz").write_bytes(make_gzip_file(split))
    assert [read_labels(tmp_path, shard=(index, 2)) for index in range(2)] == [[1, 2], [1, 2]]


def test_gzip_truncated_in_later_member_raises_eof_error():
    first_member, second_member = make_gzip_member(FIRST_LINE), make_gzip_member(SECOND_LINE)
    for size in range(1, len(second_member)):
        with pytest.raises(EOFError):
            decompress_chunks(split_bytes(first_member + second_member[:size], 7))


def test_gzip_with_wrong_header_crc_is_reported_as_damaged():
    data = make_gzip_file(27).replace(b"note", b"nope")
    with pytest.raises(vwjson.ParseError, match="damaged"):
        vwjson.read(io.BytesIO(data))


@pytest.mark.parametrize("compression", COMPRESSORS)
def test_empty_and_padded_members_split_at_any_offset_are_read(compression):
    compress = COMPRESSORS[compression]
    members = [compress(b""), compress(FIRST_LINE), bytes(4), compress(b""), compress(SECOND_LINE)]
    if compression == "zst":
        members = [SKIPPABLE_FRAME, *members[:2], SKIPPABLE_FRAME, *members[2:], SKIPPABLE_FRAME]
    data = b"".join(members)
    assert read_labels(io.BytesIO(data)) == [1, 2]
    assert decompress_chunks(split_bytes(data, 1), compression) == BOTH_LINES
    for offset in range(len(data)):
        assert decompress_chunks([data[:offset], data[offset:]], compression) == BOTH_LINES, offset


@pytest.mark.parametrize("window_log", [27, 28, 29, 30, 31])
def test_zstd_with_long_window_is_read(window_log):
    frame = make_zstd_frame(SECOND_LINE, window_log)
    assert read_labels(io.BytesIO(frame)) == [2]
    assert read_labels(io.BytesIO(zstd.compress(FIRST_LINE) + frame)) == [1, 2]


@pytest.mark.parametrize(
    ("data", "format"),
    [(b"\xef\xbb\xbf" + FIRST_LINE, "ujson"), (b"\r\n " + FIRST_LINE, "ujson"), (b"1 |a x", "vw")],
)
def test_decompressed_file_with_gz_suffix_is_read(tmp_path, data, format):
    (tmp_path / "a.gz").write_bytes(data)
    assert read_labels(tmp_path / "a.gz", format=format) == [1]


def test_text_that_starts_like_bz2_is_read():
    assert list(vwjson.read(io.BytesIO(b"BZh91|a x\n"), format="vw").tags) == ["BZh91"]


@pytest.mark.parametrize("outer", ["gz", "zst"])
@pytest.mark.parametrize("inner", COMPRESSORS)
def test_content_encoding_over_compressed_file_is_decoded_in_any_chunks(outer, inner):
    file = COMPRESSORS[inner](BOTH_LINES)
    compress = make_gzip_member if outer == "gz" else zstd.compress
    body = compress(file[:3]) + compress(file[3:])
    encoding = "gzip" if outer == "gz" else "zstd"
    for chunk_size in (1, 15, len(body)):
        chunks = iter(split_bytes(body, chunk_size))
        assert b"".join(decode_content_encoding(chunks, encoding)) == file
    with pytest.raises(OSError, match="not exactly one complete"):
        list(decode_content_encoding(iter([body[:-1]]), encoding))
