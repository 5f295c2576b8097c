"""Comparing an output with its source, event by event."""

from collections.abc import Generator, Iterator
from contextlib import closing
from typing import NamedTuple

from vwjson.concurrency.scheduler import map_ordered
from vwjson.core._core import Columns, Parser, find_first_difference
from vwjson.counters import ReadCounters
from vwjson.errors import ParseError
from vwjson.scan.executor import process_blocks
from vwjson.scan.options import ReadSettings
from vwjson.scan.plan import MIXED_COLUMNS
from vwjson.scan.planner import plan_scan
from vwjson.scan.processor import BlockProcessor
from vwjson.sources.blocks import LoadedBlock
from vwjson.sources.types import Source


class _EventCursor(NamedTuple):
    """The events of a block from `start_index` on. The block starts at line `first_line`."""

    columns: Columns
    first_line: int
    start_index: int = 0

    @property
    def remaining_count(self) -> int:
        return len(self.columns) - self.start_index

    def advance_by(self, event_count: int) -> _EventCursor | None:
        """Return the cursor `event_count` events further on, or None if the block ends first."""
        if event_count >= self.remaining_count:
            return None
        return self._replace(start_index=self.start_index + event_count)

    def get_line_number(self, relative_index: int) -> int:
        line_offsets = self.columns.get_column("lines")
        return self.first_line + int(line_offsets[self.start_index + relative_index])


class _CursorPair(NamedTuple):
    """Cursors at the same event. `actual` is None if the two files differ in their event count."""

    expected: _EventCursor | None
    actual: _EventCursor | None


class _Difference(NamedTuple):
    line_number: int  # In the source.
    subject: str  # What differs, such as "examples".


def verify_output(source: Source, output: Source, settings: ReadSettings) -> None:
    """Read both files, including skipped lines. Raise ParseError at the first difference."""
    settings = settings.replace(bits=32, include_skipped=True, meta=True, features=True)
    source_settings = settings.replace(on_error="raise" if settings.on_error == "raise" else "skip")
    output_settings = settings.with_ujson_format().replace(on_error="raise")
    with (
        closing(_read_blocks(source, source_settings)) as source_blocks,
        closing(_read_blocks(output, output_settings)) as output_blocks,
    ):
        pairs = _align_blocks(source_blocks, output_blocks)
        with closing(map_ordered(_find_difference, pairs, settings.thread_count)) as differences:
            difference = next(filter(None, differences), None)
    if difference:
        expected = f"the same {difference.subject} in {output.relative_path}"
        raise ParseError(source.name, difference.line_number, "$", expected, "a difference")


class _ColumnCollector(BlockProcessor[Columns]):
    def __init__(self, block_size: int) -> None:
        self._block_size = block_size

    def process(self, block: LoadedBlock, parser: Parser) -> Columns:
        columns = Columns(uses_pool=True)
        parser.move_events(columns, len(parser), 0, 0)
        return columns

    def get_result_size(self, result: Columns) -> int:
        return self._block_size


def _read_blocks(source: Source, settings: ReadSettings) -> Generator[_EventCursor]:
    """Yield a cursor at the start of each block that has events."""
    plan = plan_scan([source], settings, MIXED_COLUMNS)
    with closing(
        process_blocks(plan, _ColumnCollector(settings.block_size), ReadCounters())
    ) as blocks:
        for position, columns in blocks:
            if columns:
                yield _EventCursor(columns, first_line=position.line or 1)


def _align_blocks(
    source_blocks: Iterator[_EventCursor], output_blocks: Iterator[_EventCursor]
) -> Iterator[_CursorPair]:
    """Yield a pair at each block boundary of either file."""
    expected = next(source_blocks, None)
    actual = next(output_blocks, None)
    last_source_event = None
    while expected and actual:
        yield _CursorPair(expected, actual)
        event_count = min(expected.remaining_count, actual.remaining_count)
        last_source_event = expected.advance_by(event_count - 1)
        expected = expected.advance_by(event_count) or next(source_blocks, None)
        actual = actual.advance_by(event_count) or next(output_blocks, None)
    if expected or actual:
        yield _CursorPair(expected or last_source_event, None)


def _find_difference(pair: _CursorPair) -> _Difference | None:
    expected = pair.expected
    actual = pair.actual
    if expected is None or actual is None:
        return _Difference(expected.get_line_number(0) if expected else 1, "examples")
    result = find_first_difference(
        expected.columns, actual.columns, expected.start_index, actual.start_index
    )
    if result is None:
        return None
    relative_index, subject = result
    return _Difference(expected.get_line_number(relative_index), subject)
