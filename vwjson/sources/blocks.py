"""The blocks that a source is split into. One thread parses one block at a time."""

from collections.abc import Buffer, Callable, Iterator
from enum import Enum, auto
from typing import NamedTuple

from vwjson.core._core import PADDING, ArrowRows, LabelTable, Parser, allocate_block


class Framing(Enum):
    """How the events of a block are delimited."""

    LINES = auto()
    SPANS = auto()  # By bracket depth, so that a syntax error ends the read.
    OVERFLOW = auto()  # It continues an event that is too long, which the last block started.


class TextBlock(NamedTuple):
    """Whole events as text.

    Attributes:
        padded_text: The bytes, followed by the padding that the core reads into.
        spans: For `Framing.SPANS`, the start, end and line of each event.
        extra_line_count: The line breaks in it that the core does not count.
    """

    framing: Framing
    padded_text: memoryview
    spans: Buffer | None = None
    extra_line_count: int = 0

    @property
    def size(self) -> int:
        return len(self.padded_text) - PADDING

    def parse(self, parser: Parser, label_table: LabelTable | None) -> None:
        spans = b"" if self.framing is Framing.OVERFLOW else self.spans
        parser.parse(self.padded_text, spans, label_table)


class RowBlock(NamedTuple):
    """Rows of a table, each of which counts as a line.

    Attributes:
        size: The approximate size of the rows as JSON.
        field_paths: The paths of the table's fields, including those that `rows` omits.
        omitted_paths: Those that it omits, each with whether a selection counts it as dropped.
    """

    rows: ArrowRows
    size: int
    field_paths: frozenset[str]
    omitted_paths: dict[str, bool]
    framing: Framing = Framing.LINES
    extra_line_count: int = 0

    def parse(self, parser: Parser, label_table: LabelTable | None) -> None:
        parser.parse_rows(self.rows, self.omitted_paths, label_table)


class DeferredBlock(NamedTuple):
    """Whole lines that are still in their file, for the thread that parses them to read."""

    size: int
    read_into: Callable[[memoryview], None]

    def load(self) -> TextBlock:
        padded_text = memoryview(allocate_block(self.size))
        self.read_into(padded_text[: self.size])
        return TextBlock(Framing.LINES, padded_text)


type LoadedBlock = TextBlock | RowBlock
type Block = LoadedBlock | DeferredBlock

EMPTY_BLOCK = TextBlock(Framing.LINES, memoryview(bytes(PADDING)))


class ParquetBlocks(NamedTuple):
    first_row: int  # How many rows of the file precede them.
    blocks: Iterator[RowBlock]
