"""Aligning a shard's byte range with the boundaries of its events."""

import re

from vwjson.scan.execution.framing import PREFIX_BYTES
from vwjson.sources.streams import read_span
from vwjson.sources.types import Source

_MAX_SEARCH_STEP_BYTES = 8 << 20


def align_span_to_events(source: Source, event_end_pattern: bytes) -> range | None:
    """Return the bytes of the events that start within the source's span; None if it has none."""
    if not source.span:
        return source.span
    start = _find_event_start(source, source.span.start, event_end_pattern)
    stop = _find_event_start(source, source.span.stop, event_end_pattern)
    return range(start, stop)


def read_prefix(source: Source) -> bytes:
    return read_span(source, range(min(source.size or 0, PREFIX_BYTES)))


def _find_event_start(source: Source, offset: int, event_end_pattern: bytes) -> int:
    """Return the end of the first event terminator that starts at `offset - 1` or later."""
    size = source.size or 0
    if offset in (0, size):
        return offset
    offset -= 1
    step = PREFIX_BYTES // 4
    data = b""
    while offset < size:
        # The blank line that ends an event may lie across two reads.
        trailing_whitespace = data[len(data.rstrip()) :]
        data = trailing_whitespace + read_span(source, range(offset, min(offset + step, size)))
        if match := re.search(event_end_pattern, data):
            return offset - len(trailing_whitespace) + match.end()
        offset += step
        step = min(2 * step, _MAX_SEARCH_STEP_BYTES)
    return size
