"""Prefetching remote files with concurrent requests, in bounded memory.

A store limits the throughput of one connection, so a large file is fetched in ranges, each of
which must come from the version that was listed. A file that is read in full may have changed since
the listing. It is then fetched again, which is an error only if it no longer starts with the bytes
that its reader has already received.
"""

import errno
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, InvalidStateError, wait
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from threading import Lock, Thread
from typing import NamedTuple

from isal.isal_zlib import crc32

from vwjson.concurrency.scheduler import POLL_INTERVAL_SECONDS, raise_if_cancelled
from vwjson.sources.types import RemoteFile, Source
from vwjson.storage.backends.base import ByteChunks, Entry, create_file_changed_error
from vwjson.storage.backends.http import HttpStore
from vwjson.storage.backends.remote import MAX_CONCURRENT_REQUESTS, RemoteLocation
from vwjson.storage.backends.retries import read_with_retries

RANGE_BYTES = 4 << 20
# Each range repeats this many bytes of the previous one, which distinguishes a blob that was
# appended to from one that was replaced.
OVERLAP_BYTES = 4096
# A file of at most this many ranges is fetched with a single request.
_MAX_RANGES_PER_REQUEST = 4
# A reader may always have this many requests in flight, regardless of the total.
_MIN_REQUESTS_PER_READER = 2


@dataclass(frozen=True, kw_only=True)
class _Segment:
    """Consecutive bytes of a file that one request returns.

    Attributes:
        body: The response's chunks. The request is sent when the first one is read.
        size: The expected size as far as it is known, capped at what one thread fetches at a time.
        overlap_size: How many leading bytes repeat the end of the previous segment.
        is_open_ended: Whether the connection may have to stay open until the reader catches up.
    """

    body: ByteChunks
    size: int
    overlap_size: int = 0
    is_open_ended: bool = False

    @property
    def slot_count(self) -> float:
        """Its share of the limit on concurrent requests, which also bounds the memory."""
        return max(1, self.size / RANGE_BYTES)


class _Response(NamedTuple):
    chunks: list[bytes]
    has_more: bool  # Whether the segment's body may continue after `chunks`.


class _Request(NamedTuple):
    segment: _Segment
    future: Future[_Response]


class _Download:
    """The state of one file.

    Attributes:
        segments: The segments that have not been requested yet.
        deferred_segment: An open-ended segment that waits for the file's reader.
        requests: The requests that the reader has not consumed, in file order.
    """

    def __init__(self, segments: Iterator[_Segment]) -> None:
        self.segments = segments
        self.deferred_segment: _Segment | None = None
        self.requests: deque[_Request] = deque()
        self.has_reader = False
        self.is_open_ended = False


class Prefetcher:
    """Fetches `sources` in order, `interleave` of them at a time, until it is closed."""

    def __init__(self, sources: Sequence[Source], interleave: int = 1) -> None:
        self._sources = sources
        self._max_requests_per_file = max(
            _MIN_REQUESTS_PER_READER, MAX_CONCURRENT_REQUESTS // interleave
        )
        self._lock = Lock()
        self._downloads: dict[int, _Download] = {}  # By the source's index.
        self._next_source_index = 0  # The first source not yet considered for prefetching.
        self._opened_indices: set[int] = set()
        self._used_slot_count = 0.0

    def read(self, source_index: int, span: range | None) -> ByteChunks:
        """Yield the bytes of a source in `span`, or all of them if `span` is None."""
        source = self._sources[source_index]
        assert isinstance(source, RemoteFile)
        delivered = _DeliveredPrefix()
        try:
            chunks = self._read_segments(source_index, _split_into_segments(source, span))
            yield from delivered.read_remainder(chunks, source.remote)
        except OSError as error:
            if span or error.errno != errno.ESTALE:
                raise
            segments = _split_into_segments(source, None, has_changed=True)
            chunks = self._read_segments(source_index, segments)
            yield from delivered.read_remainder(chunks, source.remote)

    def may_hold_connections(self) -> bool:
        """Return whether a file may need a connection that stays open while it is read."""
        max_request_bytes = _MAX_RANGES_PER_REQUEST * RANGE_BYTES
        return any(
            source.size is None or source.size > max_request_bytes
            for source in self._sources
            if isinstance(source, RemoteFile) and source.remote.is_http
        )

    def close(self) -> None:
        """Cancel all requests. This takes no lock, since the garbage collector may call it."""
        for download in list(self._downloads.values()):
            for request in download.requests.copy():
                request.future.cancel()

    def _read_segments(self, source_index: int, segments: Iterator[_Segment]) -> ByteChunks:
        """Yield a file's chunks. `segments` is unused if the file is already being prefetched."""
        with self._lock:
            download = self._downloads.setdefault(source_index, _Download(segments))
            download.has_reader = True
            self._opened_indices.add(source_index)
        tail = b""
        try:
            while request := self._get_next_request(download):
                segment = request.segment
                response = _wait_for_result(request.future)
                with self._lock:
                    download.requests.popleft()
                    self._used_slot_count -= segment.slot_count
                    if response.has_more:
                        continuation = _Segment(body=segment.body, size=RANGE_BYTES)
                        download.requests.appendleft(self._send_request(continuation))
                if segment.overlap_size:
                    overlap = _pop_prefix(response.chunks, segment.overlap_size)
                    if overlap != tail[-segment.overlap_size :]:
                        raise create_file_changed_error(self._sources[source_index].name)
                for chunk in response.chunks:
                    tail = (tail + chunk[-OVERLAP_BYTES:])[-OVERLAP_BYTES:]
                    yield chunk
        finally:
            with self._lock:
                for request in self._downloads.pop(source_index).requests:
                    request.future.cancel()
                    self._used_slot_count -= request.segment.slot_count

    def _get_next_request(self, download: _Download) -> _Request | None:
        """Send as many requests as the limits allow, and return the first one of `download`."""
        with self._lock:
            while len(download.requests) < _MIN_REQUESTS_PER_READER:
                if not self._request_next_segment(download):
                    break
            self._fill_free_slots()
        return download.requests[0] if download.requests else None

    def _fill_free_slots(self) -> None:
        for download in self._iter_downloads():
            while self._has_free_slot() and len(download.requests) < self._max_requests_per_file:
                if not self._request_next_segment(download):
                    break
            if download.is_open_ended or not self._has_free_slot():
                return

    def _has_free_slot(self) -> bool:
        return self._used_slot_count < MAX_CONCURRENT_REQUESTS

    def _iter_downloads(self) -> Iterator[_Download]:
        """Yield the active downloads in source order, and then create those of later sources."""
        for index in sorted(self._downloads):
            yield self._downloads[index]
        while self._next_source_index < len(self._sources):
            index = self._next_source_index
            self._next_source_index += 1
            source = self._sources[index]
            # A shard's byte range is known only once its reader has found the line boundaries.
            can_prefetch = source.is_prefetched and source.span is None
            if (
                isinstance(source, RemoteFile)
                and can_prefetch
                and index not in self._opened_indices
            ):
                self._downloads[index] = _Download(_split_into_segments(source, None))
                yield self._downloads[index]

    def _request_next_segment(self, download: _Download) -> bool:
        """Return whether a request was sent. An error is deferred to the file's own reader."""
        try:
            segment = download.deferred_segment or next(download.segments, None)
        except Exception as error:
            segment = _Segment(body=_raise_on_read(error), size=0)
        if segment is None:
            return False
        # A server may accept only one connection at a time. So an open-ended segment waits for
        # its reader, and later files wait for that segment.
        if segment.is_open_ended:
            download.is_open_ended = True
            if not download.has_reader:
                download.deferred_segment = segment
                return False
        download.deferred_segment = None
        download.requests.append(self._send_request(segment))
        return True

    def _send_request(self, segment: _Segment) -> _Request:
        self._used_slot_count += segment.slot_count
        return _Request(segment, _run_in_background(partial(_fetch_segment, segment)))


def _run_in_background[T](function: Callable[[Future[T]], T]) -> Future[T]:
    """Run `function` on a daemon thread, so that an unresponsive server cannot block an exit.

    `function` receives its own future, with which it can check for cancellation.
    """
    future: Future[T] = Future()

    def complete_future() -> None:
        with suppress(InvalidStateError):  # The future was cancelled.
            try:
                future.set_result(function(future))
            except Exception as error:
                future.set_exception(error)

    try:
        Thread(target=complete_future, name="vwjson-fetch", daemon=True).start()
    except RuntimeError:  # No thread can be started, for example at interpreter shutdown.
        complete_future()
    return future


def _wait_for_result[T](future: Future[T]) -> T:
    while not wait([future], POLL_INTERVAL_SECONDS).done:
        raise_if_cancelled()
    return future.result()


def _fetch_segment(segment: _Segment, future: Future[_Response]) -> _Response:
    """Read the segment's body until it ends, exceeds its size limit or is cancelled."""
    max_size = max(segment.size, RANGE_BYTES)
    chunks = []
    size = 0
    for chunk in segment.body:
        chunks.append(chunk)
        size += len(chunk)
        if size > max_size or future.cancelled():
            return _Response(chunks, has_more=True)
    return _Response(chunks, has_more=False)


def _split_into_segments(
    source: RemoteFile, span: range | None, *, has_changed: bool = False
) -> Iterator[_Segment]:
    """Yield the segments that cover `span`. `has_changed` means that the listing is stale."""
    remote = source.remote
    entry = source.entry
    store, _ = remote.connect_store()

    def read_chunks(expected_entry: Entry, byte_range: range | None) -> ByteChunks:
        return remote.guard_chunks(store.read(expected_entry, byte_range))

    def read_range(byte_range: range, received_size: int) -> ByteChunks:
        if received_size < len(byte_range):
            yield from read_chunks(entry, byte_range[received_size:])

    def read_http_file(delivered: _DeliveredPrefix, received_size: int) -> ByteChunks:
        if (
            isinstance(store, HttpStore)
            and (started_entry := store.resumable_entry)
            and not has_changed
        ):
            yield from read_chunks(started_entry, range(received_size, started_entry.size or 0))
        else:
            yield from delivered.read_remainder(read_chunks(entry, None), remote)

    def query_store[T](query: Callable[[], T]) -> T:
        return _wait_for_result(_run_in_background(lambda _: remote.translate_errors()(query)()))

    if has_changed and not remote.is_http:
        entry = query_store(partial(store.get_entry, entry.path))
    requested_range = span or range(entry.size or 0)
    max_request_bytes = _MAX_RANGES_PER_REQUEST * RANGE_BYTES
    is_large = len(requested_range) > max_request_bytes
    # Without a version, ranges could come from different files. An HTTP resource that has changed
    # once may change on every request.
    is_version_pinned = bool(entry.version) and not (has_changed and remote.is_http)
    if is_large and is_version_pinned and query_store(partial(store.supports_ranges, entry)):
        for start in range(0, len(requested_range), RANGE_BYTES):
            overlap_size = min(start, OVERLAP_BYTES)
            segment_range = requested_range[start - overlap_size : start + RANGE_BYTES]
            body = read_with_retries(partial(read_range, segment_range))
            yield _Segment(body=body, size=len(segment_range), overlap_size=overlap_size)
        return
    if span is None and remote.is_http:
        body = read_with_retries(partial(read_http_file, _DeliveredPrefix()))
    elif requested_range:
        body = read_with_retries(partial(read_range, requested_range))
    else:
        return
    yield _Segment(
        body=body,
        size=min(len(requested_range), max_request_bytes),
        is_open_ended=is_large or entry.size is None,
    )


class _DeliveredPrefix:
    """The size and checksum of what a reader has received, so that a new download can resume."""

    def __init__(self) -> None:
        self._size = 0
        self._checksum = 0

    def read_remainder(self, chunks: ByteChunks, remote: RemoteLocation) -> ByteChunks:
        """Yield what follows the prefix in `chunks`. Raise OSError if they start differently."""
        unverified_size = self._size
        checksum = 0
        with closing(chunks):
            for chunk in chunks:
                if unverified_size:
                    repeated_bytes = chunk[:unverified_size]
                    chunk = chunk[unverified_size:]
                    unverified_size -= len(repeated_bytes)
                    checksum = crc32(repeated_bytes, checksum)
                    if unverified_size == 0 and checksum != self._checksum:
                        raise create_file_changed_error(remote.name)
                self._size += len(chunk)
                self._checksum = crc32(chunk, self._checksum)
                yield chunk
        if unverified_size:
            raise create_file_changed_error(remote.name)


def _pop_prefix(chunks: list[bytes], size: int) -> bytes:
    """Remove the first `size` bytes from `chunks`, and return them."""
    prefix = b""
    while chunks and len(prefix) < size:
        prefix += chunks.pop(0)
    chunks.insert(0, prefix[size:])
    return prefix[:size]


def _raise_on_read(error: Exception) -> ByteChunks:
    raise error
    yield  # Makes this a generator, so that nothing is raised until it is read.
