"""Splitting a stream into blocks of whole events. The input's prefix determines the framing."""

import re
import struct
from collections.abc import Callable, Generator, Iterator
from typing import IO, NamedTuple

from vwjson.core._core import PADDING, EventScanner, allocate_block, is_checkpoint
from vwjson.errors import FramingError
from vwjson.scan.plan import InputFormat
from vwjson.sources.blocks import DeferredBlock, Framing, TextBlock
from vwjson.sources.streams import PlainFile

# The size of the prefix that determines the framing. It is fixed, so that `block_size` cannot
# change a result.
PREFIX_BYTES = 1 << 16
PARQUET_SIGNATURE = b"PAR1"

_LEADING_WHITESPACE = rb"(?:[\s\0]|\xef\xbb\xbf)*"  # Includes NUL bytes and byte order marks.
# Neither of the next two patterns may match a truncated first line. So a lone { must be followed by
# a key, and an array's first line must not end inside a value if the next line starts an object.
_PRETTY_OBJECT_START = re.compile(_LEADING_WHITESPACE + rb'\{[ \t\r]*\n\s*["\'}]')
_ARRAY_START = re.compile(_LEADING_WHITESPACE + rb"(\[)(?![^\n]*[^\s,:\[\]][ \t\r]*\n\{)\s*[{\]]")
_JSON_START = re.compile(_LEADING_WHITESPACE + rb"[{\[]")
_BLANK_LINE_END = re.compile(rb"[ \t\r]*\n")
_ADJACENT_OBJECTS = re.compile(rb"\}\s*\{")

_MAX_CHECKPOINT_BYTES = 1 << 20  # Applies to a checkpoint at the start of the input.
_PROBE_BYTES = 16 << 10  # The suffix of a block that is searched for the end of its last event.
_SIGNATURE_BYTES = 512  # The prefix that is searched for the signature of a binary format.
_EXCERPT_BYTES = 40  # How much of the input an error message quotes.
_SPAN = struct.Struct("=3q")  # An event that `EventScanner` found: its start, stop and line index.


class FramingConfig(NamedTuple):
    """How to split one stream.

    Attributes:
        read_continuation: Returns the first bytes that were appended after the end of the stream.
            If there are any, an incomplete last event was still being written, and is omitted.
    """

    format: InputFormat
    block_size: int
    max_event_bytes: int
    read_continuation: Callable[[], bytes] = bytes


class StreamBuffer:
    """The unconsumed bytes of a stream. Blocks are views that later reads do not overwrite.

    Attributes:
        truncation_error: The error that ended a truncated compressed file, if any.
    """

    def __init__(self, stream: IO[bytes] | PlainFile) -> None:
        self._stream = stream
        self._data = allocate_block(0)
        self._start = 0
        self._stop = 0
        self._is_at_eof = False
        self.truncation_error: EOFError | None = None

    def peek(self, size: int) -> memoryview:
        """Return the next `size` bytes without consuming them; fewer at the end of the stream."""
        if self._stop - self._start < size and not self._is_at_eof:
            self._fill(size)
        return memoryview(self._data)[self._start : min(self._start + size, self._stop)]

    def _fill(self, size: int) -> None:
        """Copy the unconsumed bytes to a new buffer, and read until it has `size` bytes."""
        buffered_size = self._stop - self._start
        data = allocate_block(size)
        view = memoryview(data)
        view[:buffered_size] = memoryview(self._data)[self._start : self._stop]
        while buffered_size < size and not self._is_at_eof:
            read_size = self._read_into(view[buffered_size:size])
            buffered_size += read_size
            self._is_at_eof = read_size == 0
        self._data = data
        self._start = 0
        self._stop = buffered_size

    def _read_into(self, view: memoryview) -> int:
        # `readinto` would discard the bytes that it had decompressed before an error.
        method_name = "readinto1" if hasattr(self._stream, "readinto1") else "readinto"
        try:
            return getattr(self._stream, method_name)(view) or 0
        except EOFError as error:
            self.truncation_error = error
            return 0

    def consume(self, size: int) -> memoryview:
        """Consume `size` buffered bytes. The view also includes the padding that the core needs."""
        start = self._start
        self._start += size
        return memoryview(self._data)[start : self._start + PADDING]

    def consume_deferred(self, max_size: int, event_end_pattern: bytes) -> DeferredBlock | None:
        """Consume the whole events in the next `max_size` bytes, for a worker to read later.

        Returns None unless the stream is a `PlainFile` and an event ends in the last
        `_PROBE_BYTES` of that range, which are the only bytes that are read here.
        """
        file = self._stream
        buffered_size = self._stop - self._start
        if not isinstance(file, PlainFile) or max_size < buffered_size + _PROBE_BYTES:
            return None
        start = file.position - buffered_size
        probe = file.peek(start + max_size - _PROBE_BYTES, start + max_size)
        if len(probe) < _PROBE_BYTES:
            return None
        last_event_end = _find_last_event_end(probe, event_end_pattern)
        if last_event_end == 0:
            return None
        size = max_size - _PROBE_BYTES + last_event_end
        self._start = self._stop
        return DeferredBlock(size, file.defer_read(start, start + size))


def is_line_delimited(data: bytes | memoryview) -> bool:
    """Return whether an input that starts with `data` is split at newlines throughout."""
    prefix = data[:PREFIX_BYTES]
    if _PRETTY_OBJECT_START.match(prefix) or _ARRAY_START.match(prefix):
        return False
    return not _is_concatenated_json(prefix)


def split_into_blocks(
    buffer: StreamBuffer, config: FramingConfig, *, starts_mid_file: bool = False
) -> Iterator[TextBlock | DeferredBlock]:
    """Split JSON lines, concatenated or pretty-printed objects, arrays of objects, or VW text."""
    if not starts_mid_file:
        _reject_binary_file(buffer.peek(PREFIX_BYTES))
    requires_lines = starts_mid_file or config.format.events_are_arrays or not config.format.is_json
    while not requires_lines:
        prefix = buffer.peek(PREFIX_BYTES)
        if is_line_delimited(prefix):
            break
        array_start = _ARRAY_START.match(prefix)
        if array_start is None:
            yield from _split_by_brackets(buffer, config, is_in_array=False)
            return
        if checkpoint := _consume_checkpoint(buffer, config):
            yield checkpoint
        else:
            yield _consume_separator(buffer, array_start.end(1))
            is_array_closed = yield from _split_by_brackets(buffer, config, is_in_array=True)
            if not is_array_closed:
                return
        line_end = _BLANK_LINE_END.match(buffer.peek(PREFIX_BYTES))
        yield _consume_separator(buffer, line_end.end() if line_end else 0)
    yield from _split_by_lines(buffer, config)


def _find_last_event_end(data: bytes | memoryview, event_end_pattern: bytes) -> int:
    """Return the offset after the last match of `event_end_pattern`, or 0 if there is none."""
    match = re.match(rb"(?s:.*)" + event_end_pattern, data)
    return match.end() if match else 0


def _is_concatenated_json(prefix: bytes | memoryview) -> bool:
    """Return whether objects follow each other without newlines, so that a line is unbounded."""
    if len(prefix) < PREFIX_BYTES or re.search(b"\n", prefix):
        return False
    if not _ADJACENT_OBJECTS.search(prefix):
        return False
    scanner = EventScanner(is_in_array=False)
    spans = scanner.scan(prefix, max_events=2)
    return memoryview(spans).nbytes == 2 * _SPAN.size


def _reject_binary_file(prefix: memoryview) -> None:
    """Reject a binary file as a whole, since some of its lines might parse as events by chance."""
    if _JSON_START.match(prefix):
        return
    from vwjson.scan.execution.error_messages import diagnose_binary_file

    if diagnosis := diagnose_binary_file(bytes(prefix[:_SIGNATURE_BYTES])):
        raise FramingError(diagnosis.expected, diagnosis.found, diagnosis.hint, "binary")


def _consume_separator(buffer: StreamBuffer, size: int) -> TextBlock:
    """Return the next `size` bytes as a block that has no events, but whose lines are counted."""
    line_count = bytes(buffer.peek(size)).count(b"\n")
    return TextBlock(Framing.SPANS, buffer.consume(size), b"", line_count)


def _split_by_lines(
    buffer: StreamBuffer, config: FramingConfig
) -> Iterator[TextBlock | DeferredBlock]:
    event_end_pattern = config.format.event_end_pattern
    requested_size = config.block_size  # It grows while one event does not fit.
    while True:
        if requested_size == config.block_size:
            while deferred_block := buffer.consume_deferred(requested_size, event_end_pattern):
                yield deferred_block
        data = buffer.peek(requested_size)
        if not data:
            return
        is_at_eof = len(data) < requested_size
        if is_at_eof and not buffer.truncation_error:
            block_size = _find_final_block_end(data, config)
        else:
            block_size = _find_last_event_end(data, event_end_pattern)
        if block_size:
            yield TextBlock(Framing.LINES, buffer.consume(block_size))
        elif is_at_eof:
            return  # A truncated line of VW text would parse as a complete one.
        elif len(data) <= config.max_event_bytes:
            requested_size = min(2 * requested_size, config.max_event_bytes + 1)
            continue
        else:
            # This much of the event is enough for the core to report it as too long.
            yield TextBlock(Framing.LINES, buffer.consume(len(data)))
            yield from _skip_oversized_event(buffer, config, bytes(data[-_PROBE_BYTES:]))
        requested_size = config.block_size


def _find_final_block_end(data: memoryview, config: FramingConfig) -> int:
    """Return the size of the stream's last bytes, without an event that was still being written."""
    event_end_pattern = config.format.event_end_pattern
    if data[-1:] == event_end_pattern:  # The usual case needs no search.
        return len(data)
    event_end = _find_last_event_end(data, event_end_pattern)
    if event_end == len(data) or not (continuation := config.read_continuation()):
        return len(data)
    if config.format.is_json:  # A JSON value is complete without a line break.
        scanner = EventScanner(is_in_array=False)
        scanner.scan(data[event_end:])
        return event_end + scanner.consumed_bytes
    whitespace = continuation.removesuffix(continuation.lstrip())
    return min(len(data), _find_last_event_end(bytes(data) + whitespace, event_end_pattern))


def _skip_oversized_event(
    buffer: StreamBuffer, config: FramingConfig, previous_bytes: bytes
) -> Iterator[TextBlock]:
    """Yield the rest of an event above `max_event_bytes`, as blocks that only count lines.

    The event's terminator may start in `previous_bytes`, which have already been consumed.
    """
    # The core has already counted the partial line at the end of the previous block.
    counted_line_count = 0 if previous_bytes.endswith(b"\n") else 1
    while data := bytes(buffer.peek(max(config.block_size, PREFIX_BYTES))):
        event_end = re.search(config.format.event_end_pattern, previous_bytes + data)
        if event_end:
            data = data[: event_end.end() - len(previous_bytes)]
        line_count = data.count(b"\n") - counted_line_count
        yield TextBlock(Framing.OVERFLOW, buffer.consume(len(data)), None, line_count)
        if event_end:
            return
        previous_bytes = data[-_PROBE_BYTES:]
        counted_line_count = 0


def _split_by_brackets(
    buffer: StreamBuffer, config: FramingConfig, *, is_in_array: bool
) -> Generator[TextBlock, None, bool]:
    """Split by bracket depth. Returns whether an array was closed, so that more may follow."""
    scanner = EventScanner(is_in_array)
    requested_size = config.block_size
    while True:
        data = buffer.peek(requested_size)
        spans = scanner.scan(data)
        if scanner.consumed_bytes:
            yield TextBlock(
                Framing.SPANS, buffer.consume(scanner.consumed_bytes), spans, scanner.line_count
            )
        if scanner.is_array_closed:
            return True
        if scanner.has_unexpected_byte:
            excerpt = str(buffer.peek(_EXCERPT_BYTES), errors="replace").partition("\n")[0]
            raise FramingError(scanner.expected, f"`{excerpt.rstrip()}`")
        remaining_size = len(data) - scanner.consumed_bytes
        is_at_eof = len(data) < requested_size
        if is_at_eof and (buffer.truncation_error or config.read_continuation()):
            return False
        if remaining_size > config.max_event_bytes or (is_at_eof and remaining_size):
            # The core reports the error in the incomplete event.
            incomplete_span = _SPAN.pack(0, remaining_size, 0)
            yield TextBlock(Framing.SPANS, buffer.consume(remaining_size), incomplete_span)
            return False
        if is_at_eof:
            if is_in_array:
                raise FramingError(scanner.expected, "the end of the input")
            return False
        requested_size = max(config.block_size, min(2 * remaining_size, config.max_event_bytes + 1))


def _consume_checkpoint(buffer: StreamBuffer, config: FramingConfig) -> TextBlock | None:
    """Consume a DSJSON checkpoint, which is an array without events, if one comes next."""
    if not config.format.has_checkpoints:
        return None
    scanner = EventScanner(is_in_array=False)
    data = buffer.peek(_MAX_CHECKPOINT_BYTES)
    spans = scanner.scan(data, max_events=1)
    if not memoryview(spans):
        return None
    start, stop, _ = _SPAN.unpack_from(spans)
    if not is_checkpoint(bytes(data[start:stop])):
        return None
    return TextBlock(
        Framing.SPANS, buffer.consume(scanner.consumed_bytes), spans, scanner.line_count
    )
