"""gzip members and zstd frames with chosen header fields."""

import gzip
import struct
import zlib
from compression import zstd

import vwjson

READ_BYTES = 1 << 16
FTEXT, FHCRC, FEXTRA, FNAME, FCOMMENT = 1, 2, 4, 8, 16
ALL_FLAGS = FTEXT | FHCRC | FEXTRA | FNAME | FCOMMENT
FIRST_LINE = b'{"_label_simple":1,"a":1}\n'
SECOND_LINE = b'{"_label_simple":2,"b":1}\n'
BOTH_LINES = FIRST_LINE + SECOND_LINE


def make_gzip_member(data, flags=ALL_FLAGS, extra=b"AB\2\0\0x", name=b"a.json", comment=b"note"):
    header = b"\x1f\x8b\x08" + bytes([flags]) + bytes(6)
    if flags & FEXTRA:
        header += struct.pack("<H", len(extra)) + extra
    if flags & FNAME:
        header += name + b"\0"
    if flags & FCOMMENT:
        header += comment + b"\0"
    if flags & FHCRC:
        header += struct.pack("<H", zlib.crc32(header) & 0xFFFF)
    return header + zlib.compress(data, wbits=-15) + struct.pack("<II", zlib.crc32(data), len(data))


def make_gzip_file(header_bytes_in_first_read):
    """Return two members, of which the second starts just before the end of the first read."""
    name_size = READ_BYTES - header_bytes_in_first_read
    name_size -= len(make_gzip_member(FIRST_LINE, FNAME, name=b""))
    data = make_gzip_member(FIRST_LINE, FNAME, name=b"n" * name_size)
    data += make_gzip_member(SECOND_LINE)
    assert gzip.decompress(data) == BOTH_LINES
    return data


def read_labels(source, **options):
    return vwjson.read(source, **options).labels["label"].tolist()


def make_zstd_frame(data, window_log):
    frame = bytearray(zstd.ZstdCompressor().compress(data, zstd.ZstdCompressor.FLUSH_BLOCK))
    assert frame[4] == 0  # no content size, so the next byte is the window descriptor
    frame[5] = (window_log - 10) << 3
    empty_last_block = b"\1\0\0"
    return bytes(frame) + empty_last_block
