"""The executor: it parses the blocks of a `ScanPlan` on threads, and yields them in order.

A compressed file can only be read from its start, so while one thread decompresses it, the others
continue with later files, within a memory limit.
"""

from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING

from vwjson.concurrency.resources import get_memory_limit
from vwjson.concurrency.scheduler import SchedulerConfig, map_ordered, map_streams
from vwjson.core.config import OutputMode
from vwjson.counters import ReadCounters
from vwjson.errors import FramingError, ParseError
from vwjson.labels.registry import register_missing_label_types
from vwjson.scan.execution.parsed_block import ParsedBlock, add_line_counts
from vwjson.scan.execution.parsers import ParserPool
from vwjson.scan.execution.position import SourcePosition
from vwjson.scan.execution.source_reader import SourceReader
from vwjson.scan.execution.stages import LabelTypeStage, LineNumberStage, PendingBlock
from vwjson.scan.plan import DEFAULT_BLOCK_SIZE, ScanPlan
from vwjson.scan.processor import BlockProcessor
from vwjson.sources.blocks import EMPTY_BLOCK, DeferredBlock
from vwjson.sources.progress import ProgressCallback, open_progress_bar
from vwjson.sources.streams import open_prefetcher
from vwjson.storage.compression import detect_compression

if TYPE_CHECKING:
    from vwjson.sources.prefetch import Prefetcher

READ_AHEAD_BYTES = 64 << 20  # Of later compressed files, for each thread beyond the first.
_LARGE_BLOCK_SIZE = 8 << 20  # A parser that has held one is discarded, to free its memory.
_MIN_RESULT_SIZE = 4 << 10  # About the size of the objects around a result.


def parse_blocks(plan: ScanPlan, counters: ReadCounters | None) -> Generator[ParsedBlock]:
    """Yield each block of the plan, after adding its lines to `counters`.

    A caller that counts lines event by event passes None, and calls `count_lines` itself.
    """
    execution = _Execution[None](plan, None)
    with closing(execution.run(None)) as pending_blocks:
        for pending in pending_blocks:
            block = execution.make_parsed_block(pending)
            if counters is not None:
                block.count_lines(counters)
            yield block


def process_blocks[T](
    plan: ScanPlan,
    processor: BlockProcessor[T],
    counters: ReadCounters | None,
    advance: ProgressCallback | None = None,
) -> Generator[tuple[SourcePosition, T]]:
    """Yield the position and the result of each block. The plan must allow mixed label types.

    A pre-scan passes None for `counters`: it neither counts lines nor reports bad ones. `advance`
    moves the caller's progress bar; without it, the plan decides whether there is one.
    """
    execution = _Execution(plan, processor)
    with closing(execution.run(advance)) as pending_blocks:
        for pending in pending_blocks:
            if counters is not None:
                if pending.counters is None:
                    execution.make_parsed_block(pending).count_lines(counters)
                else:
                    counters.merge(pending.counters)
            if pending.result is None:
                assert pending.parser is not None
                pending.result = processor.process_in_order(pending.loaded_block, pending.parser)
            yield pending.position, pending.result


class _Execution[T]:
    """The state of one pass over a plan."""

    def __init__(self, plan: ScanPlan, processor: BlockProcessor[T] | None) -> None:
        register_missing_label_types(plan.label_types)
        config = plan.parser_config
        self._plan = plan
        self._processor = processor
        self._parsers = ParserPool(config)
        self._line_numbers = LineNumberStage()
        is_single_type = config.output_mode is OutputMode.COLUMNS and not config.allows_mixed_labels
        self._label_type = LabelTypeStage(has_single_type=is_single_type)
        self._filters = [create_filter() for create_filter in plan.filter_factories]
        self._processes_after_filters = processor is not None and bool(self._filters)

    def run(self, advance: ProgressCallback | None) -> Generator[PendingBlock[T]]:
        sources = self._plan.sources
        execution = self._plan.execution
        with ExitStack() as stack:
            if advance is None:
                advance = stack.enter_context(open_progress_bar(sources, execution.shows_progress))
            fetcher = stack.enter_context(open_prefetcher(sources, execution.interleave))
            streams = (self._split_source(source_id, fetcher) for source_id in range(len(sources)))
            schedule = self._configure_scheduler(fetcher)
            parsed = stack.enter_context(closing(map_streams(self._parse, streams, schedule)))
            ordered = self._apply_ordered_stages(parsed)
            if self._processes_after_filters:
                ordered = map_ordered(self._process, ordered, schedule.thread_count)
            for pending in stack.enter_context(closing(ordered)):
                yield pending
                self._release_parser(pending)
                advance(pending.stored_size)

    def make_parsed_block(self, pending: PendingBlock[T]) -> ParsedBlock:
        assert pending.parser is not None
        return ParsedBlock(
            size=pending.size,
            framing=pending.framing,
            parser=pending.parser,
            position=pending.position,
            format=pending.format,
            plan=self._plan,
            label_type_origin=self._label_type.origin,
            truncation=pending.truncation,
        )

    def _configure_scheduler(self, fetcher: Prefetcher | None) -> SchedulerConfig[PendingBlock[T]]:
        execution = self._plan.execution
        thread_count = execution.thread_count
        workers_may_read = all(source.allows_worker_reads for source in self._plan.sources)
        # Enough blocks to continue while the caller uses a batch. For a pipe there are fewer,
        # since the caller has to wait for each block that is read ahead.
        window = 0 if thread_count == 1 else (4 if workers_may_read else 2) * thread_count
        read_ahead_bytes = 0
        # A server may accept only one connection at a time.
        holds_connections = fetcher is not None and fetcher.may_hold_connections()
        if thread_count > 1 and workers_may_read and not holds_connections:
            read_ahead_bytes = self._get_read_ahead_bytes(thread_count)
        return SchedulerConfig(
            thread_count=thread_count,
            window=window,
            reserve=read_ahead_bytes / max(execution.block_size, DEFAULT_BLOCK_SIZE),
            get_weight=lambda pending: pending.weight,
            interleave=execution.interleave,
            workers_may_fetch=workers_may_read,
        )

    def _get_read_ahead_bytes(self, thread_count: int) -> int:
        execution = self._plan.execution
        compressions = [detect_compression(source.relative_path) for source in self._plan.sources]
        if execution.interleave > 1 or len(list(filter(None, compressions))) < 2:
            return 0
        limit = get_memory_limit() // 8
        if execution.retains_all_events:
            return limit
        return min(limit, READ_AHEAD_BYTES * (thread_count - 1))

    def _split_source(
        self, source_id: int, fetcher: Prefetcher | None
    ) -> Iterator[PendingBlock[T]]:
        reader = SourceReader(self._plan, source_id, fetcher)
        block_size = self._plan.execution.block_size
        try:
            with closing(reader.read_blocks()) as blocks:
                for block, stored_size in blocks:
                    yield PendingBlock(
                        position=reader.start,
                        format=reader.format,
                        block=block,
                        size=block.size,
                        stored_size=stored_size,
                        weight=max(1, block.size / block_size),
                    )
        except FramingError as error:
            last = PendingBlock[T](position=reader.start, format=reader.format, block=EMPTY_BLOCK)
            if error.is_truncated and self._plan.error_policy.accepts_truncation:
                last.truncation = error
            else:
                last.error = error
            yield last

    def _parse(self, pending: PendingBlock[T]) -> PendingBlock[T]:
        """Runs on any thread."""
        if pending.error:
            return pending
        if isinstance(pending.block, DeferredBlock):
            pending.block = pending.block.load()
        parser = self._parsers.acquire(pending.format)
        pending.parse(parser, self._label_type.label_table)
        return pending if self._processes_after_filters else self._process(pending)

    def _process(self, pending: PendingBlock[T]) -> PendingBlock[T]:
        """Run the processor, and free what the block no longer needs. Runs on any thread."""
        parser = pending.parser
        assert parser is not None
        if self._processor:
            pending.result = self._processor.process(pending.loaded_block, parser)
            needs_text = pending.result is None
        else:  # A block that chose its own label type may have to be parsed again.
            needs_text = parser.label_type_line >= 0
        if needs_text or pending.truncation or not parser.release_text():
            return pending
        pending.block = None
        if self._processor and pending.result is not None:
            pending.counters = ReadCounters()
            add_line_counts(parser, pending.counters)
            result_size = max(self._processor.get_result_size(pending.result), _MIN_RESULT_SIZE)
            pending.weight = result_size / max(self._plan.execution.block_size, _MIN_RESULT_SIZE)
            self._release_parser(pending)
        return pending

    def _apply_ordered_stages(
        self, pending_blocks: Iterator[PendingBlock[T]]
    ) -> Generator[PendingBlock[T]]:
        for pending in pending_blocks:
            self._line_numbers.assign_position(pending)
            if pending.error:
                raise self._make_framing_error(pending.position, pending.error)
            self._label_type.resolve_label_type(pending)
            if self._filters and pending.parser is not None:
                source = self._plan.sources[pending.position.source_id]
                for stage in self._filters:
                    stage.mark_removed_events(pending.parser, source)
                pending.parser.remove_marked()
            self._line_numbers.advance_past(pending)
            yield pending

    def _make_framing_error(self, position: SourcePosition, error: FramingError) -> ParseError:
        if self._plan.error_policy.hidden_keys:
            from vwjson.scan.execution.redaction import remove_excerpt

            error = FramingError(
                error.expected, remove_excerpt(error.found), error.hint, error.code
            )
        return position.make_error(error, error.code)

    def _release_parser(self, pending: PendingBlock[T]) -> None:
        is_small = pending.size <= max(_LARGE_BLOCK_SIZE, self._plan.execution.block_size)
        if pending.parser is not None and is_small:
            self._parsers.release(pending.parser, pending.format)
        pending.parser = None
        pending.block = None
