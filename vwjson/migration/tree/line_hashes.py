"""Files as sequences of line hashes, and the multiset operations that compare them."""

import json
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from typing import TYPE_CHECKING, NamedTuple

from vwjson.concurrency.scheduler import raise_if_cancelled
from vwjson.core._core import hash_lines
from vwjson.core.config import OutputMode
from vwjson.counters import ReadCounters
from vwjson.lazy import np
from vwjson.scan.options import ReadSettings
from vwjson.scan.rewriting import rewrite_events
from vwjson.sources.streams import open_source
from vwjson.sources.types import Source

if TYPE_CHECKING:
    from numpy.typing import NDArray

type Hashes = NDArray[np.uint64]
type Mask = NDArray[np.bool_]

_READ_BYTES = 1 << 20
# A read that meets damage loses all that it has decompressed, so reads near damage are small.
_RECOVERY_READ_BYTES = 256


class FileHashes(NamedTuple):
    hashes: Hashes
    id_hashes: Hashes  # Of each line's EventId, or 0.
    is_damaged: bool = False


class MigratedHashes(NamedTuple):
    hashes: Hashes
    id_hashes: Hashes
    reject_hashes: Hashes
    reject_count: int  # One reject of VW text may span lines.

    @classmethod
    def create_empty(cls) -> MigratedHashes:
        return cls(concatenate([]), concatenate([]), concatenate([]), 0)


def hash_chunks(chunks: Iterable[bytes | bytearray | memoryview]) -> FileHashes:
    """Hash the lines of a text whose chunks end at line ends."""
    hashes = []
    id_hashes = []
    for chunk in chunks:
        chunk_hashes, chunk_id_hashes, _ = hash_lines(chunk)
        hashes.append(chunk_hashes.to_array(np.uint64))
        id_hashes.append(chunk_id_hashes.to_array(np.uint64))
    return FileHashes(concatenate(hashes), concatenate(id_hashes))


def concatenate(parts: list[Hashes]) -> Hashes:
    return np.concatenate([np.empty(0, np.uint64), *parts])


def read_line_chunks(file: Source) -> Iterator[bytes]:
    """Yield a file's decompressed text in chunks that end at line ends."""
    with open_source(file) as opened:
        while chunk := opened.stream.read(_READ_BYTES):
            raise_if_cancelled()
            yield chunk + opened.stream.readline()


def hash_file(file: Source) -> FileHashes:
    return hash_chunks(read_line_chunks(file))


def hash_output(file: Source) -> FileHashes:
    """Hash the lines of a ujson file. Only the readable part of a damaged file is hashed."""
    reader = _TolerantReader(file, intact_bytes=None)
    result = hash_chunks(reader.read_chunks())
    if reader.has_failed:
        reader = _TolerantReader(file, intact_bytes=reader.offset)
        result = hash_chunks(reader.read_chunks())
    return result._replace(is_damaged=reader.has_failed or reader.lacks_final_newline)


class _TolerantReader:
    """Reads a file up to any damage. Its first `intact_bytes` are known to decompress."""

    def __init__(self, file: Source, intact_bytes: int | None) -> None:
        self._file = file
        self._intact_bytes = intact_bytes
        self.offset = 0
        self.has_failed = False
        self.lacks_final_newline = False

    def read_chunks(self) -> Iterator[bytearray]:
        last_line = bytearray()
        for chunk in self._read_until_damage():
            if end := chunk.rfind(b"\n") + 1:
                last_line += memoryview(chunk)[:end]
                yield last_line
                last_line = bytearray()
            last_line += chunk[end:]
        self.lacks_final_newline = bool(last_line)
        last_line = last_line.rstrip(b"\0")  # A crash can leave zeros where the rest should be.
        if not _is_truncated_event(last_line):
            yield last_line

    def _read_until_damage(self) -> Iterator[bytes]:
        with open_source(self._file) as opened:
            while True:
                raise_if_cancelled()
                size = _READ_BYTES
                if self._intact_bytes is not None and self.offset >= self._intact_bytes:
                    size = _RECOVERY_READ_BYTES
                try:
                    chunk = opened.stream.read1(size)  # type: ignore[attr-defined]
                except Exception as error:
                    if not opened.is_decompression_error(error):
                        raise
                    self.has_failed = True
                    return
                if not chunk:
                    return
                self.offset += len(chunk)
                yield chunk


def _is_truncated_event(line: bytearray) -> bool:
    with suppress(ValueError, RecursionError):
        json.loads(line)
        return False
    return line.startswith(b"{")


def hash_migrated_source(source: Source, read_settings: ReadSettings) -> MigratedHashes:
    """Hash the lines that migrating `source` would write, without writing them."""
    counters = ReadCounters()
    read_settings = read_settings.replace(on_error="skip", progress=False)
    reject_hashes: list[Hashes] = []

    def hash_rejects(lines: memoryview) -> None:
        reject_hashes.append(hash_chunks([lines]).hashes)

    with closing(
        rewrite_events(
            [source], read_settings, OutputMode.UJSON, counters, write_rejects=hash_rejects
        )
    ) as blocks:
        file_hashes = hash_chunks(blocks)
    return MigratedHashes(
        hashes=file_hashes.hashes,
        id_hashes=file_hashes.id_hashes,
        reject_hashes=concatenate(reject_hashes),
        reject_count=counters.dropped["error"],
    )


def match_lines(lines: Hashes, others: Hashes) -> Mask:
    """Mark the `lines` that are among `others`. Each of `others` matches once, earliest first."""
    is_matched = np.zeros(len(lines), bool)
    shorter_length = min(len(lines), len(others))
    if np.array_equal(lines[:shorter_length], others[:shorter_length]):
        is_matched[:shorter_length] = True
        return is_matched
    order = np.argsort(lines, kind="stable")
    sorted_lines = lines[order]
    sorted_others = np.sort(others)
    occurrence = np.arange(len(lines)) - sorted_lines.searchsorted(sorted_lines)
    available = sorted_others.searchsorted(sorted_lines, "right")
    available -= sorted_others.searchsorted(sorted_lines)
    is_matched[order] = occurrence < available
    return is_matched


def subtract_lines(lines: Hashes, others: Hashes) -> Hashes:
    return lines[~match_lines(lines, others)]


def contains_lines(lines: Hashes, others: Hashes) -> bool:
    return len(others) <= len(lines) and bool(match_lines(others, lines).all())


def filter_lines(file: Source, is_kept: Mask) -> Iterator[bytes]:
    """Yield the text of the marked lines of a file, each with the blank lines before it."""
    first_line = 0
    for chunk in read_line_chunks(file):
        _, _, offset_buffer = hash_lines(chunk)
        end_offsets = offset_buffer.to_array(np.int64)
        line_sizes = np.diff(end_offsets, prepend=0)
        byte_mask = np.repeat(is_kept[first_line : first_line + len(line_sizes)], line_sizes)
        yield np.frombuffer(chunk, np.uint8, len(byte_mask))[byte_mask].tobytes()
        first_line += len(line_sizes)


def translate_lines(lines: Hashes, before: Hashes, after: Hashes) -> Hashes:
    """Replace each of `lines` that is in `before` by the line at the same index of `after`.

    `before` and `after` are one source under two settings. Unless both have the same number of
    lines they cannot be aligned, and `lines` is returned unchanged.
    """
    if len(before) != len(after) or len(before) == 0:
        return lines
    order = np.argsort(before)
    indices = order[before.searchsorted(lines, sorter=order).clip(max=len(before) - 1)]
    return np.where(before[indices] == lines, after[indices], lines)
