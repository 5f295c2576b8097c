"""`ScanPlan`: every decision about a read, made before its first event is parsed."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import IO, Literal, Protocol, Self

from vwjson.concurrency.resources import get_cpu_count
from vwjson.core._core import CompiledFormat, Parser
from vwjson.core.config import OutputMode, ParserConfig, SelectionConfig
from vwjson.errors import ParseError
from vwjson.labels.model import LabelType
from vwjson.sources.blocks import LoadedBlock, ParquetBlocks
from vwjson.sources.tables import Table
from vwjson.sources.types import Source

DEFAULT_BLOCK_SIZE = 1 << 20
MAX_BLOCK_SIZE = 1 << 30  # With an event limit of the same, offsets in a block fit 32 bits.

type OnError = Literal["raise", "skip"] | Callable[[ParseError], object]


@dataclass(frozen=True)
class OutputSpec:
    """What a consumer needs of each block.

    Attributes:
        allows_mixed_labels: For columns, whether each event may have a label type of its own.
        collects_warnings: For columns, whether to report questionable labels.
        records_lines: Whether to record the id and time of each line.
    """

    mode: OutputMode
    allows_mixed_labels: bool = False
    collects_warnings: bool = False
    records_lines: bool = False


COLUMNS = OutputSpec(OutputMode.COLUMNS)
MIXED_COLUMNS = OutputSpec(OutputMode.COLUMNS, allows_mixed_labels=True)


class InputFormat(Protocol):
    """What the executor needs of a format. `formats.base.Format` documents the members."""

    name: str
    title: str
    has_checkpoints: bool
    events_are_arrays: bool
    is_json: bool
    reads_tables: bool

    @property
    def event_end_pattern(self) -> bytes: ...
    @property
    def needs_prefix(self) -> bool: ...
    def compile(self, config: ParserConfig) -> CompiledFormat: ...
    def resolve_for_prefix(self, prefix: bytes, label_type: str | None) -> InputFormat: ...
    def split_table(self, table: Table, block_size: int) -> Iterator[LoadedBlock]: ...
    def split_parquet(
        self, file: IO[bytes], span: range | None, block_size: int
    ) -> ParquetBlocks: ...


class FilterStage(Protocol):
    """A step of a selection that depends on earlier blocks. An execution creates its own."""

    def mark_removed_events(self, parser: Parser, source: Source) -> None:
        """Mark the events to remove from a block. Blocks come in the order of the input."""


@dataclass(frozen=True, kw_only=True)
class ExecutionConfig:
    """The settings that change the speed of a read. Only `interleave` changes its order too.

    Attributes:
        threads: None for the usable cores of the machine that executes the plan.
        interleave: How many sources take turns, a block each.
        retains_all_events: Whether the consumer keeps every event, so that holding later files
            whole adds little to its memory.
    """

    threads: int | None
    block_size: int
    interleave: int
    shows_progress: bool
    retains_all_events: bool = False

    @property
    def thread_count(self) -> int:
        return self.threads or get_cpu_count()


@dataclass(frozen=True, kw_only=True)
class ErrorPolicy:
    """What a bad line does.

    Attributes:
        accepts_truncation: Whether the end of a truncated compressed file counts as one bad line.
            Otherwise it ends the read.
        hidden_keys: The last names of the dropped fields, in lower case. If there are any, a
            message quotes only values that are certain to be in none of those fields.
    """

    on_error: OnError
    accepts_truncation: bool
    hidden_keys: frozenset[str] = frozenset()


@dataclass(frozen=True, kw_only=True, repr=False)  # Dask logs the arguments of a failed task.
class ScanPlan:
    """A read, as data. It pickles if its sources and `on_error` do.

    Attributes:
        label_types: Those that were registered when it was planned, which a worker process lacks.
        filter_factories: Each creates a filter stage. They run in this order.
        needs_ordinals: Whether it samples events without a key, and is read in partitions. Each of
            those must then be given its `first_ordinal`.
    """

    sources: tuple[Source, ...]
    format: InputFormat
    parser_config: ParserConfig
    execution: ExecutionConfig
    error_policy: ErrorPolicy
    label_types: tuple[LabelType, ...]
    filter_factories: tuple[Callable[[], FilterStage], ...] = ()
    needs_ordinals: bool = False

    def with_sources(self, sources: Iterable[Source]) -> Self:
        """Return the plan for a partition of its sources."""
        return replace(self, sources=tuple(sources))

    def with_selection(self, selection: SelectionConfig) -> Self:
        return replace(self, parser_config=replace(self.parser_config, selection=selection))

    def with_skipped_errors(self) -> Self:
        """Return the plan of a pass that leaves the bad lines for another pass to report."""
        return replace(
            self,
            error_policy=replace(self.error_policy, on_error="skip", accepts_truncation=True),
            parser_config=replace(self.parser_config, stops_at_error=False),
        )

    def to_counting_plan(self) -> Self:
        """Return the plan of a pass that finds the same events, but keeps nothing of them."""
        config = replace(
            self.parser_config,
            output_mode=OutputMode.COLUMNS,
            allows_mixed_labels=True,
            collects_warnings=False,
            keeps_features=False,
            keeps_meta=False,
            keeps_names=False,
        )
        return replace(self, parser_config=config)

    def with_threads(self, threads: int | None) -> Self:
        return replace(self, execution=replace(self.execution, threads=threads))
