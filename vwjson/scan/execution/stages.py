"""The steps that see the blocks in the order of the input: line numbers and the label type."""

from dataclasses import dataclass

from vwjson.core._core import LabelTable, Parser
from vwjson.counters import ReadCounters
from vwjson.errors import FramingError
from vwjson.scan.execution.position import SourcePosition
from vwjson.scan.plan import InputFormat
from vwjson.sources.blocks import Block, DeferredBlock, Framing, LoadedBlock


@dataclass(slots=True, kw_only=True)
class PendingBlock[T]:
    """A block on its way through the threads.

    Attributes:
        position: The start of its source, until `LineNumberStage` replaces it with its own.
        format: That of its source.
        block: None once nothing needs its text.
        stored_size: The bytes that it took in its source, before decompression.
        weight: The memory that it holds, in blocks.
        parser: Holds its events. None again once `result` and `counters` have all that it held.
        error: Why the source has no more blocks.
        truncation: Set on the empty block that marks the end of a truncated compressed file.
    """

    position: SourcePosition
    format: InputFormat
    block: Block | None
    size: int = 0
    stored_size: int = 0
    weight: float = 1
    framing: Framing = Framing.LINES
    line_count: int = 0
    parser: Parser | None = None
    result: T | None = None
    counters: ReadCounters | None = None
    error: FramingError | None = None
    truncation: FramingError | None = None

    @property
    def loaded_block(self) -> LoadedBlock:
        assert self.block is not None and not isinstance(self.block, DeferredBlock)
        return self.block

    def parse(self, parser: Parser, label_table: LabelTable | None) -> None:
        block = self.loaded_block
        block.parse(parser, label_table)
        self.parser = parser
        self.framing = block.framing
        self.line_count = block.extra_line_count + parser.line_count


class LineNumberStage:
    """Assigns each block its position, from the lines and bytes of the blocks before it."""

    def __init__(self) -> None:
        self._end_positions: dict[int, SourcePosition] = {}

    def assign_position[T](self, pending: PendingBlock[T]) -> None:
        start = pending.position
        previous = self._end_positions.get(start.source_id - 1)
        if start.source_id in self._end_positions:
            pending.position = self._end_positions[start.source_id]
        elif start.line is None and previous:
            # A shard that starts where the previous one ended continues its line numbers.
            is_adjacent = (
                previous.source_name == start.source_name and previous.offset == start.offset
            )
            if is_adjacent:
                pending.position = start._replace(line=previous.line)

    def advance_past[T](self, pending: PendingBlock[T]) -> None:
        end = pending.position.advance(pending.line_count, pending.size)
        self._end_positions[end.source_id] = end


class LabelTypeStage:
    """Takes the label type of the input from its first labelled event.

    Attributes:
        label_table: That type, once a block has shown it.
        origin: For messages, where the type came from; None if types may be mixed.
    """

    def __init__(self, *, has_single_type: bool) -> None:
        self.label_table: LabelTable | None = None
        self.origin = "as label_type says" if has_single_type else None

    def resolve_label_type[T](self, pending: PendingBlock[T]) -> None:
        parser = pending.parser
        if parser is None or parser.label_type_line < 0:
            return
        if self.label_table is None:
            self.label_table = parser.label_schema
            self.origin = _describe_line(pending.position.advance(parser.label_type_line, 0))
        elif parser.label_schema is not self.label_table:
            # Its thread started before the label type was known, and found another.
            pending.parse(parser, self.label_table)


def _describe_line(position: SourcePosition) -> str:
    if position.line is None:
        return f"as earlier in this shard of {position.source_name}"
    return f"as at line {position.line} of {position.source_name}"
