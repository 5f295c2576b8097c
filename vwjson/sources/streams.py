"""Opening a source as a stream of decompressed bytes."""

import errno
import io
import os
from collections.abc import Buffer, Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import IO, TYPE_CHECKING

from vwjson.sources.types import LocalFile, RemoteFile, Source, Stream
from vwjson.storage.backends.base import ByteChunks, create_file_changed_error
from vwjson.storage.compression import detect_compression_from_prefix, open_decompressed
from vwjson.storage.snapshot import SnapshotReader

if TYPE_CHECKING:
    from vwjson.sources.prefetch import Prefetcher

_SIGNATURE_BYTES = 6
_BUFFER_BYTES = 8192  # Small, so that most bytes are read directly into their block.

# Has the contract of `io.RawIOBase.readinto`.
type _ReadInto = Callable[[memoryview], int | None]


class _CountingReader(io.RawIOBase):
    """Reads a source's stored bytes, counts them, and detects a span that ends early.

    Attributes:
        byte_count: The number of bytes read so far.
        is_reading: Whether a read is in progress. It stays True if the source raises.
    """

    def __init__(self, source: Source, read_into: _ReadInto, span: range | None) -> None:
        self.byte_count = 0
        self.is_reading = False
        self._name = source.name
        self._read_into = read_into
        self._max_size = None if span is None else len(span)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Buffer) -> int:
        view = memoryview(buffer)
        if self._max_size is not None:
            view = view[: self._max_size - self.byte_count]
        filled_size = 0
        self.is_reading = True
        while filled_size < len(view) and (size := self._read_into(view[filled_size:])) != 0:
            if size is None:
                message = "The stream is non-blocking, but a blocking stream is required"
                raise BlockingIOError(errno.EAGAIN, message, self._name)
            filled_size += size
        self.byte_count += filled_size
        if filled_size < len(view) and self.byte_count < (self._max_size or 0):
            raise create_file_changed_error(self._name, "it shrank")
        self.is_reading = False
        return filled_size


class PlainFile:
    """An uncompressed local file, whose byte ranges several threads can read concurrently."""

    def __init__(self, file: SnapshotReader, span: range) -> None:
        self._file = file
        self.position = span.start
        self._end_offset = span.stop

    def readinto(self, view: memoryview) -> int:
        size = self._file.read_at(view[: self._end_offset - self.position], self.position)
        self.position += size
        return size

    def peek(self, start: int, stop: int) -> bytes:
        """Return the bytes between two file offsets, or b"" if the span ends before `stop`.

        They are not verified, since the block that contains them will be.
        """
        if stop > self._end_offset:
            return b""
        return os.pread(self._file.fileno(), stop - start, start)

    def defer_read(self, start: int, stop: int) -> Callable[[memoryview], None]:
        """Seek to `stop`, and return a function that reads the bytes from `start` to `stop`."""
        self.position = stop
        duplicate_file = self._file.duplicate()  # `self._file` may be closed before the call.

        def read_into(view: memoryview) -> None:
            with duplicate_file:
                duplicate_file.read_at(view, start)

        return read_into


def _make_stream_reader(stream: IO[bytes]) -> _ReadInto:
    if type(stream) is io.BufferedReader:
        return stream.readinto1  # `readinto` would not notice Ctrl-C between its reads.
    if type(stream) is io.FileIO or type(stream) is io.BytesIO:
        return stream.readinto

    def read_into(view: memoryview) -> int | None:
        data: bytes | None = stream.read(len(view))
        if data is None:
            return None
        view[: len(data)] = data
        return len(data)

    return read_into


def _make_chunk_reader(chunks: ByteChunks) -> _ReadInto:
    unread = memoryview(b"")

    def read_into(view: memoryview) -> int:
        nonlocal unread
        if not unread:
            unread = memoryview(next(filter(None, chunks), b""))
        size = min(len(view), len(unread))
        view[:size] = unread[:size]
        unread = unread[size:]
        return size

    return read_into


def _read_remote_chunks(source: RemoteFile, span: range | None) -> ByteChunks:
    store, _ = source.remote.connect_store()
    yield from source.remote.guard_chunks(store.read(source.entry, span))


@contextmanager
def open_prefetcher(sources: Sequence[Source], interleave: int = 1) -> Iterator[Prefetcher | None]:
    """Yield a prefetcher for `sources`, or None if none of them needs one."""
    if not any(source.is_prefetched for source in sources):
        yield None
        return
    from vwjson.sources.prefetch import Prefetcher

    with closing(Prefetcher(sources, interleave)) as prefetcher:
        yield prefetcher


class OpenedSource:
    """A source that is open for reading. `open_source` creates it.

    Attributes:
        stream: The decompressed bytes.
        is_compressed: Whether `stream` decompresses.
        plain_file: An alternative to `stream` if the source is an uncompressed local file.
    """

    def __init__(
        self, source: Source, span: range | None, chunks: ByteChunks | None, stack: ExitStack
    ) -> None:
        local_file = None
        caller_file = source.file if isinstance(source, Stream) else None
        if isinstance(source, RemoteFile):
            if chunks is None:
                prefetcher = stack.enter_context(open_prefetcher([source]))
                chunks = (
                    prefetcher.read(0, span) if prefetcher else _read_remote_chunks(source, span)
                )
            read_into = _make_chunk_reader(stack.enter_context(closing(chunks)))
        elif caller_file is not None:
            read_into = _make_stream_reader(caller_file)
        else:
            local_file = stack.enter_context(
                source.open_file() if isinstance(source, LocalFile) else io.FileIO(source.name)
            )
            if span:
                local_file.seek(span.start)
            read_into = local_file.readinto

        planned_span = span
        if span is None and isinstance(local_file, SnapshotReader) and source.size:
            planned_span = range(source.size)
        self._raw_reader = _CountingReader(source, read_into, planned_span)
        buffered_reader = io.BufferedReader(self._raw_reader, _BUFFER_BYTES)
        self.stream: IO[bytes] = buffered_reader
        if span is None:
            # A caller's stream may already be decompressed, regardless of its name.
            name = source.relative_path if caller_file is None else ""
            if compression := detect_compression_from_prefix(
                buffered_reader.peek(_SIGNATURE_BYTES), name
            ):
                self.stream = stack.enter_context(open_decompressed(buffered_reader, compression))
        self.is_compressed = self.stream is not buffered_reader
        self._start_offset = span.start if span else 0
        self.plain_file: PlainFile | None = None
        self._final_reader: SnapshotReader | None = None  # If the span ends at the planned size.
        if isinstance(local_file, SnapshotReader) and planned_span:
            if planned_span.stop == source.size:
                self._final_reader = local_file
            if not self.is_compressed and hasattr(os, "preadv"):
                self.plain_file = PlainFile(local_file, planned_span)

    def read_continuation(self, *, repeats_first_result: bool = False) -> bytes:
        """Return the first stored bytes that were appended to a local file after this span."""
        if self._final_reader is None:
            return b""
        return self._final_reader.read_continuation(repeats_first_result=repeats_first_result)

    @property
    def stored_bytes_read(self) -> int:
        if self.plain_file is None:
            return self._raw_reader.byte_count
        return max(self._raw_reader.byte_count, self.plain_file.position - self._start_offset)

    def is_decompression_error(self, error: Exception) -> bool:
        """Return whether an error from `stream` was raised by the decompressor.

        Each decompressor has its own exception classes, so this rules out the other causes.
        """
        if self._raw_reader.is_reading or isinstance(error, MemoryError):
            return False
        return self.is_compressed


@contextmanager
def open_source(
    source: Source, span: range | None = None, chunks: ByteChunks | None = None
) -> Iterator[OpenedSource]:
    """Open a source for reading.

    Args:
        span: The byte range to read, which is not decompressed. None reads the whole source.
        chunks: Those bytes, if a prefetcher for several sources is already fetching them.
    """
    with ExitStack() as stack:
        yield OpenedSource(source, span, chunks, stack)


def read_span(source: Source, span: range) -> bytes:
    """Return the stored bytes in `span`, without decompressing them."""
    with open_source(source, span) as opened:
        return opened.stream.read(len(span))
