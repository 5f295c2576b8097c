"""The pre-scan that counts the events before each partition, to sample events without a key."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from itertools import accumulate
from typing import override

from vwjson.core._core import Parser
from vwjson.errors import escape_unprintable
from vwjson.scan.executor import process_blocks
from vwjson.scan.plan import ScanPlan
from vwjson.scan.processor import BlockProcessor
from vwjson.sources.blocks import LoadedBlock
from vwjson.sources.types import Source, TableSource


class _OrdinalCounter(BlockProcessor[int]):
    @override
    def process(self, block: LoadedBlock, parser: Parser) -> int:
        assert parser.selector is not None
        return parser.selector.event_count


def number_partitions(plan: ScanPlan, partitions: Sequence[Source]) -> list[Source]:
    """Give each partition its `first_ordinal`, if the plan needs it. They are the whole input."""
    if not (plan.needs_ordinals and partitions):
        return list(partitions)
    counted_partitions = partitions[:-1]
    _reject_streams(counted_partitions)
    execution = replace(plan.execution, interleave=1, shows_progress=False)
    counting_plan = replace(plan, execution=execution, filter_factories=())
    counting_plan = counting_plan.with_sources(counted_partitions)
    counting_plan = counting_plan.with_skipped_errors().to_counting_plan()
    event_counts = [0] * len(counted_partitions)
    with closing(process_blocks(counting_plan, _OrdinalCounter(), counters=None)) as results:
        for position, event_count in results:
            event_counts[position.source_id] += event_count
    return [
        replace(partition, first_ordinal=ordinal)
        for partition, ordinal in zip(partitions, accumulate(event_counts, initial=0), strict=True)
    ]


def number_shard(plan: ScanPlan, shard: Sequence[Source]) -> list[Source]:
    """Like `number_partitions`, for a shard, which has a part of each of the plan's sources."""
    if not (plan.needs_ordinals and shard):
        return list(shard)
    partitions: list[Source] = []
    shard_indices = []
    for source, part in zip(plan.sources, shard, strict=True):
        preceding_parts, following_parts = _list_other_parts(source, part)
        shard_indices.append(len(partitions) + len(preceding_parts))
        partitions += [*preceding_parts, part, *following_parts]
    numbered_partitions = number_partitions(plan, partitions[: shard_indices[-1] + 1])
    return [numbered_partitions[index] for index in shard_indices]


def _list_other_parts(source: Source, part: Source) -> tuple[list[Source], list[Source]]:
    """Return what `source` has before `part`, and what it has after it."""
    if part.span is not None:
        if part.span.stop == 0:
            return [], [source]
        preceding_span = range(part.span.start)
        following_span = range(part.span.stop, source.size or 0)
        return [replace(source, span=preceding_span)], [replace(source, span=following_span)]
    if isinstance(source, TableSource) and isinstance(part, TableSource) and part is not source:
        table = source.table
        start = part.table.first_row - table.first_row
        stop = start + len(part.table.rows)
        return (
            [replace(source, table=table.slice_rows(0, start))],
            [replace(source, table=table.slice_rows(stop, len(table.rows)))],
        )
    return [], []


def _reject_streams(partitions: Sequence[Source]) -> None:
    for partition in partitions:
        if not (partition.can_reopen or partition.is_excluded):
            raise ValueError(
                "events without an EventId are sampled by their ordinals, and those of the stream "
                f"{escape_unprintable(partition.name)} cannot be counted in advance: pass "
                "sample_key= (--sample-key), or a file"
            )
