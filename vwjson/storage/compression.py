"""Detection, decompression and compression of gzip, zstd, bzip2 and xz.

A compression is identified by its suffix without the dot. A member is one complete compressed
stream; a compressed file is a concatenation of members.
"""

import io
import re
from collections.abc import Buffer, Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import IO, Protocol

_SIGNATURES = {
    "gz": rb"\x1f\x8b",
    # The output of pzstd starts with a skippable frame.
    "zst": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
    # Text may start with "BZh", so the magic number of a block or of the end marker is required.
    "bz2": rb"BZh[1-9](1A|\x17r)",
    "xz": rb"\xfd7zXZ\0",
}
_ANY_SIGNATURE = re.compile(
    b"|".join(b"(?P<%s>%s)" % (name.encode(), pattern) for name, pattern in _SIGNATURES.items())
)
COMPRESSION_SUFFIXES = tuple(f".{compression}" for compression in _SIGNATURES)

# These find matches that are megabytes apart, so they need large members to compress well.
LONG_WINDOW_COMPRESSIONS = ("zst", "xz")

_DECODED_CHUNK_BYTES = 1 << 20
_COMPRESSED_CHUNK_BYTES = 1 << 16
# Enough to decode the first bytes of a stream: zstd has no output until a block of 128 KiB ends.
_PROBE_BYTES = 1 << 18
# The start of JSON, or of a line of VW's text format.
_UNCOMPRESSED_PREFIX = re.compile(rb"(\xef\xbb\xbf)?\s*([{\[]|[^\x00-\x08\x0a-\x1f|]*\|)")

# RFC 1952, 2.3
_GZIP_FIXED_HEADER_BYTES = 10
_GZIP_FHCRC = 2
_GZIP_FEXTRA = 4
_GZIP_FNAME = 8
_GZIP_FCOMMENT = 16
# Bounds the memory if a corrupt file name has no terminator.
_GZIP_MAX_BUFFERED_HEADER_BYTES = 1 << 24


class _Decompressor(Protocol):
    """The interface that the decompressors of ISA-L and the standard library share."""

    @property
    def eof(self) -> bool: ...

    @property
    def needs_input(self) -> bool: ...

    @property
    def unused_data(self) -> bytes: ...

    def decompress(self, data: bytes, max_length: int, /) -> bytes: ...


def detect_compression(name: str) -> str | None:
    """Return the compression that the suffix of `name` indicates, if any."""
    for suffix in COMPRESSION_SUFFIXES:
        if name.endswith(suffix):
            return suffix.removeprefix(".")
    return None


def strip_compression_suffix(name: str) -> str:
    compression = detect_compression(name)
    return name.removesuffix(f".{compression}") if compression else name


def detect_compression_from_prefix(prefix: bytes, name: str = "") -> str | None:
    """Return the compression of the file that starts with `prefix`, if any.

    If `prefix` is not compressed data, JSON or VW text, the suffix of `name` decides, so that the
    decompressor reports the corruption.
    """
    if match := _ANY_SIGNATURE.match(prefix):
        return match.lastgroup
    if not prefix and name.endswith((".gz", ".zst")):  # Some writers store an empty log as 0 bytes.
        return None
    # Browsers and some stores decompress a download without changing its name.
    return None if _UNCOMPRESSED_PREFIX.match(prefix) else detect_compression(name)


def open_decompressed(stream: IO[bytes], compression: str) -> IO[bytes]:
    """Return a stream of the decompressed contents of all members in `stream`."""
    read_chunk = partial(stream.read, _COMPRESSED_CHUNK_BYTES)
    return io.BufferedReader(_MemberReader(read_chunk, compression))


def decode_content_encoding(body: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    """Decode a `Content-Encoding` that `open_decompressed` would not decode later.

    That is deflate, or the outer layer of a body that is compressed twice.
    """
    read_chunk = partial(next, filter(None, body), b"")
    prefix = _read_at_least(b"", _PROBE_BYTES, read_chunk)
    chunks = chain([prefix], iter(read_chunk, b""))
    compression = detect_compression_from_prefix(prefix)
    if compression and _is_compressed_twice(prefix, compression):
        reader = _MemberReader(partial(next, chunks, b""), compression)
        try:
            yield from iter(partial(reader.read, _DECODED_CHUNK_BYTES), b"")
        except EOFError:
            raise _create_invalid_body_error(encoding) from None
    elif encoding == "deflate" and compression != "gz":
        yield from _decode_deflate(chunks)
    else:
        yield from chunks


def _create_invalid_body_error(encoding: str) -> OSError:
    return OSError(f"The response body is not exactly one complete {encoding} stream")


def _is_compressed_twice(prefix: bytes, compression: str) -> bool:
    try:
        decoded_prefix = open_decompressed(io.BytesIO(prefix), compression).read(8)
    except Exception:  # The class depends on the library. The caller's read reports the error.
        return False
    return detect_compression_from_prefix(decoded_prefix) is not None


def _decode_deflate(chunks: Iterator[bytes]) -> Iterator[bytes]:
    import zlib

    decoder = zlib.decompressobj()
    for chunk in chunks:
        while data := decoder.decompress(chunk, _DECODED_CHUNK_BYTES):
            yield data
            chunk = decoder.unconsumed_tail
    if not decoder.eof or decoder.unused_data:
        raise _create_invalid_body_error("deflate")


def _read_at_least(data: bytes, size: int, read_chunk: Callable[[], bytes]) -> bytes:
    """Extend `data` to `size` bytes or more, or to the end of the input."""
    buffer = bytearray(data)
    while len(buffer) < size and (chunk := read_chunk()):
        buffer += chunk
    return bytes(buffer)


def _has_complete_gzip_header(data: bytes) -> bool:
    size = _GZIP_FIXED_HEADER_BYTES
    if len(data) < size:
        return False
    flags = data[3]
    if flags & _GZIP_FEXTRA:
        size += 2 + int.from_bytes(data[size : size + 2], "little")
    for string_flag in (_GZIP_FNAME, _GZIP_FCOMMENT):
        if flags & string_flag:
            terminator_index = data.find(b"\0", size)
            if terminator_index < 0:
                return False
            size = terminator_index + 1
    if flags & _GZIP_FHCRC:
        size += 2
    return size <= len(data)


def _read_gzip_header(data: bytes, read_chunk: Callable[[], bytes]) -> bytes:
    """Extend `data`, the start of a member, until it contains the member's whole header.

    ISA-L loses its state between optional header fields if they arrive in separate calls.
    """
    while not _has_complete_gzip_header(data) and len(data) < _GZIP_MAX_BUFFERED_HEADER_BYTES:
        extended = _read_at_least(data, 2 * len(data), read_chunk)
        if len(extended) == len(data):
            break
        data = extended
    return data


def _get_decompressor_factory(compression: str) -> Callable[[], _Decompressor]:
    if compression == "gz":
        from isal.igzip_lib import DECOMP_GZIP, IgzipDecompressor

        return partial(IgzipDecompressor, DECOMP_GZIP)
    if compression == "zst":
        from compression.zstd import DecompressionParameter, ZstdDecompressor

        # The default limit of 128 MiB rejects the output of `zstd --long=28` and above.
        window_log_max = DecompressionParameter.window_log_max
        return partial(ZstdDecompressor, options={window_log_max: window_log_max.bounds()[1]})
    if compression == "bz2":
        from bz2 import BZ2Decompressor

        return BZ2Decompressor
    from lzma import LZMADecompressor

    return LZMADecompressor


class _MemberReader(io.RawIOBase):
    """Decompresses concatenated members, each optionally followed by zero padding, as xz allows.

    Python's own readers treat that padding, or a corrupt later member, as trailing garbage, and
    silently drop all that follows. On a truncated file, isal's reader loses its last output.

    `read_chunk` returns the next compressed bytes, or b"" at the end of the input.
    """

    def __init__(self, read_chunk: Callable[[], bytes], compression: str) -> None:
        self._read_chunk = read_chunk
        self._is_gzip = compression == "gz"
        self._create_decompressor = _get_decompressor_factory(compression)
        self._decompressor = self._create_decompressor()
        self._is_member_start = True

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Buffer) -> int:
        destination = memoryview(buffer)
        data = b""
        while not data:
            chunk = b""
            if self._decompressor.eof:
                chunk = self._decompressor.unused_data.lstrip(b"\0")
                while not chunk:
                    if not (chunk := self._read_chunk()):
                        return 0
                    chunk = chunk.lstrip(b"\0")
                self._decompressor = self._create_decompressor()
                self._is_member_start = True
            elif self._decompressor.needs_input and not (chunk := self._read_chunk()):
                raise EOFError("the compressed data ends before its end marker")
            if self._is_member_start and self._is_gzip:
                chunk = _read_gzip_header(chunk, self._read_chunk)
            self._is_member_start = False
            data = self._decompress_chunk(chunk, len(destination))
        destination[: len(data)] = data
        return len(data)

    def _decompress_chunk(self, chunk: bytes, max_length: int) -> bytes:
        try:
            return self._decompressor.decompress(chunk, max_length)
        except Exception as error:
            # ZstdError has no error code, and is also raised for corrupt data.
            if "Allocation error" in str(error):
                raise MemoryError("cannot allocate the zstd window of the input") from error
            raise


def compress_member(data: Buffer, compression: str | None) -> memoryview:
    """Compress `data` as a separate member, so that threads can compress one file in parallel.

    Return `data` unchanged if it is empty or `compression` is None.
    """
    view = memoryview(data)
    return memoryview(_compress_bytes(view, compression)) if compression and view else view


def write_members(file: IO[bytes], members: Iterable[Buffer], compression: str | None) -> None:
    """Write the results of `compress_member`. A compressed file gets at least one member."""
    is_empty = True
    for member in filter(None, members):
        file.write(member)
        is_empty = False
    if is_empty and compression:
        file.write(_compress_bytes(memoryview(b""), compression))


def _compress_bytes(data: memoryview, compression: str) -> bytes:
    if compression == "gz":
        from isal import igzip

        # ISA-L's output occasionally depends on a memory address. The decompressed data does not.
        member: bytes = igzip.compress(data, compresslevel=2, mtime=0)
        return member
    if compression == "zst":
        from compression import zstd

        return zstd.compress(data)
    if compression == "bz2":
        import bz2

        return bz2.compress(data)
    import lzma

    return lzma.compress(data)
