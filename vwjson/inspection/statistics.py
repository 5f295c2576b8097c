"""Collection of an input's statistics, in one pass and in bounded memory."""

import time
from contextlib import closing
from typing import NamedTuple, TypedDict, override

from vwjson.batch.batch import Batch
from vwjson.core._core import LINE_KINDS, Columns, Parser
from vwjson.core.config import OutputMode
from vwjson.counters import ReadCounters
from vwjson.inspection.accumulator import StatsAccumulator
from vwjson.inspection.event_ids import BlockEventIds, EventIdCounter, EventIdSummary
from vwjson.inspection.groups import BlockTotals, GroupAggregator, GroupBy, StatsRow
from vwjson.inspection.histogram import MAX_BINS, HistogramSummary
from vwjson.inspection.names import HASH_BITS, CollisionSummary, NamespaceSummary
from vwjson.inspection.times import TimeSummary
from vwjson.scan.executor import process_blocks
from vwjson.scan.options import ReadSettings
from vwjson.scan.plan import MAX_BLOCK_SIZE, OutputSpec
from vwjson.scan.planner import plan_scan
from vwjson.scan.processor import BlockProcessor
from vwjson.sources.blocks import EMPTY_BLOCK, LoadedBlock
from vwjson.sources.types import SourceList

# The remaining line kinds result from a `Select`, and are reported only if they occur.
_ALWAYS_REPORTED_LINE_KINDS = LINE_KINDS[: LINE_KINDS.index("blank") + 1]


class StatsReport(TypedDict):
    """The JSON report of `vwjson stats`. Each key is also a field of `Stats`."""

    lines: dict[str, int]
    unjoined_rewards: int
    ignored_files: list[str]
    events: int
    labelled_events: int
    examples: int
    features: int
    bytes: int
    seconds: float
    label_type: str | None
    label_types: dict[str, int]
    labels: dict[str, HistogramSummary]
    per_event: dict[str, HistogramSummary]
    time: TimeSummary
    event_ids: EventIdSummary
    namespaces: list[NamespaceSummary]
    collisions: CollisionSummary


class _BlockStats(NamedTuple):
    """The results of one block that must be aggregated in input order."""

    event_ids: BlockEventIds
    totals: BlockTotals | None  # None unless the statistics are grouped.


def collect_stats(
    sources: SourceList, settings: ReadSettings, by: GroupBy | None = None
) -> StatsCollector:
    """Read `sources`, and return the collector that holds their statistics."""
    collector = StatsCollector(sources, settings, by)
    collector.read_sources()
    return collector


def summarize_line_counts(counters: ReadCounters) -> dict[str, int]:
    line_counts = counters.kinds
    summary = {"total": line_counts.total()}
    for kind in LINE_KINDS:
        if line_counts[kind] or kind in _ALWAYS_REPORTED_LINE_KINDS:
            summary[kind] = line_counts[kind]
    return summary


class StatsCollector(BlockProcessor[_BlockStats]):
    """Collects the statistics of `sources`. They are complete after `read_sources`."""

    def __init__(self, sources: SourceList, settings: ReadSettings, by: GroupBy | None) -> None:
        self.by = by
        self.counters = ReadCounters(ignored_files=sources.ignored_files)
        self._sources = sources
        self._requested_bits = settings.bits
        # Larger blocks amortize the overhead of numpy's calls, which hold the GIL.
        block_size = min(4 * settings.block_size, MAX_BLOCK_SIZE)
        self._settings = settings.replace(
            bits=HASH_BITS, names=True, features=True, meta=True, block_size=block_size
        )
        self._accumulator = StatsAccumulator(settings.bits)
        # A worker takes one of these for each block. They are merged after the last block.
        self._accumulator_pool: list[StatsAccumulator] = []
        self._event_id_counter = EventIdCounter()
        self._aggregator: GroupAggregator | None = None
        if by is not None:
            source_names = [source.name for source in sources]
            self._aggregator = GroupAggregator(
                by, source_names, includes_skipped=settings.include_skipped
            )
        self._elapsed_seconds = 0.0

    def read_sources(self) -> None:
        start_time = time.perf_counter()
        output = OutputSpec(
            OutputMode.COLUMNS, allows_mixed_labels=True, records_lines=self.by is not None
        )
        plan = plan_scan(self._sources, self._settings, output)
        with closing(process_blocks(plan, self, self.counters)) as results:
            for position, result in results:
                self._event_id_counter.add_block(result.event_ids, position)
                if self._aggregator is not None and result.totals is not None:
                    self._aggregator.add_block(result.totals, position.source_id)
        while self._accumulator_pool:
            self._accumulator.merge(self._accumulator_pool.pop())
        self._elapsed_seconds = time.perf_counter() - start_time

    @override
    def process(self, block: LoadedBlock, parser: Parser) -> _BlockStats | None:
        """Accumulate a block, or return None if it has a new namespace.

        Only the first 1,000 namespaces are counted separately, so they must be registered in
        input order.
        """
        try:
            accumulator = self._accumulator_pool.pop()
        except IndexError:
            accumulator = StatsAccumulator(self._requested_bits)
        try:
            if not accumulator.name_stats.counter.try_add_names(
                parser, self._accumulator.name_stats.counter
            ):
                return None
            columns = Columns(uses_pool=True)
            parser.move_events(columns, len(parser), 0, 0)
            batch = Batch(columns, self._settings.hashing, ("",))
            accumulator.add_batch(batch, block.size)
            totals = None
            if self.by is not None:
                bad_line_count = parser.bad_line_count
                if block is EMPTY_BLOCK:  # It marks the end of a truncated file.
                    bad_line_count += 1
                totals = BlockTotals.from_batch(batch, parser.take_line_records(), bad_line_count)
            return _BlockStats(BlockEventIds.from_batch(batch), totals)
        finally:
            self._accumulator_pool.append(accumulator)

    @override
    def process_in_order(self, block: LoadedBlock, parser: Parser) -> _BlockStats:
        """Register the block's new namespaces, and then accumulate it."""
        self._accumulator.name_stats.counter.register_namespaces(parser)
        result = self.process(block, parser)
        assert result is not None
        return result

    @override
    def get_result_size(self, result: _BlockStats) -> int:
        byte_count = result.event_ids.nbytes
        if result.totals is not None:
            byte_count += len(memoryview(result.totals.line_records))
        return byte_count

    def to_rows(self) -> list[StatsRow]:
        """Return one row per day or file, or an empty list if `by` is None."""
        return [] if self._aggregator is None else self._aggregator.to_rows()

    def to_dict(self, max_histogram_rows: int = MAX_BINS) -> StatsReport:
        accumulator = self._accumulator
        type_counts = accumulator.label_type_counts
        type_names = sorted(type_counts, key=lambda name: (-type_counts[name], name))
        return {
            "lines": summarize_line_counts(self.counters),
            "unjoined_rewards": self.counters.unjoined_rewards,
            "ignored_files": self.counters.ignored_files,
            "events": accumulator.event_count,
            "labelled_events": accumulator.labelled_event_count,
            "examples": accumulator.example_count,
            "features": accumulator.feature_count,
            "bytes": accumulator.byte_count,
            "seconds": self._elapsed_seconds,
            "label_type": type_names[0] if type_names else None,
            "label_types": {name: type_counts[name] for name in type_names},
            "labels": self._summarize_labels(max_histogram_rows),
            "per_event": self._summarize_event_sizes(max_histogram_rows),
            "time": accumulator.time_range.summarize(),
            "event_ids": self._event_id_counter.summarize(),
            "namespaces": accumulator.name_stats.summarize_namespaces(),
            "collisions": accumulator.name_stats.summarize_collisions(),
        }

    def _summarize_labels(self, max_rows: int) -> dict[str, HistogramSummary]:
        accumulator = self._accumulator
        has_mixed_types = len(accumulator.label_type_counts) > 1
        summaries = {}
        for type_name, field_name in sorted(accumulator.explicit_label_fields):
            key = f"{type_name}.{field_name}" if has_mixed_types else field_name
            summaries[key] = accumulator.label_histograms[type_name, field_name].summarize(max_rows)
        return summaries

    def _summarize_event_sizes(self, max_rows: int) -> dict[str, HistogramSummary]:
        summaries = {}
        for name in ("actions", "slots", "features"):
            summary = self._accumulator.per_event_histograms[name].summarize(max_rows)
            if summary["max"]:
                summaries[name] = summary
        return summaries
