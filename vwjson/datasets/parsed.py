"""The dataset that parses its input by executing a `ScanPlan`."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace

from vwjson.batch.batch import Batch
from vwjson.counters import ReadCounters
from vwjson.datasets.base import (
    Batching,
    BatchSchema,
    Dataset,
    EventBlock,
    Int64Array,
    PartitionRequest,
    Partitions,
)
from vwjson.datasets.batching import assemble_batches
from vwjson.datasets.changes import raise_if_files_changed
from vwjson.formats.records.feature_names import get_field_rules
from vwjson.labels.registry import get_label_table, label_types, register_missing_label_types
from vwjson.lazy import np
from vwjson.scan.executor import parse_blocks, process_blocks
from vwjson.scan.options import ReadSettings
from vwjson.scan.plan import MIXED_COLUMNS, ScanPlan
from vwjson.scan.planner import plan_scan
from vwjson.scan.prescans.ordinals import number_partitions
from vwjson.scan.processor import EventCounter
from vwjson.scan.sharding import split_by_size, split_source
from vwjson.sources.types import LocalFile, Source
from vwjson.vw.hashing import Hashing

# Enough partitions to keep the workers even, and small enough that a shuffle pool holds several.
_PARTITIONS_PER_RANK = 32
_MIN_PARTITION_BYTES = 4 << 10
_MAX_PARTITION_BYTES = 4 << 20


class ParsedDataset:
    def __init__(self, plan: ScanPlan, ignored_files: Sequence[str] = ()) -> None:
        self._plan = plan
        self._ignored_files = list(ignored_files)

    def read_batches(self, batching: Batching) -> Generator[Batch]:
        plan = self._plan
        if batching.is_single_batch:
            plan = replace(plan, execution=replace(plan.execution, retains_all_events=True))
        schema = _create_schema(plan, plan.parser_config.label_type)
        schema.ignored_files = list(self._ignored_files)
        blocks = _parse_with_namespace_names(plan, schema)
        stops_at_error = plan.parser_config.stops_at_error
        return assemble_batches(blocks, schema, batching, stops_at_error=stops_at_error)

    def split_by_size(self, max_bytes: int) -> list[Dataset]:
        shards = number_partitions(self._plan, split_by_size(self._plan.sources, max_bytes))
        return [ParsedDataset(self._plan.with_sources([shard])) for shard in shards]

    def create_partitions(self, request: PartitionRequest) -> Partitions:
        return _ParsedPartitions(self._plan, request)


def read_mixed_batches(
    sources: Sequence[Source], settings: ReadSettings, counters: ReadCounters
) -> Generator[Batch]:
    """Yield the events of each block that has any, whatever their label types.

    Such a batch has no `labels` of its own; the core's `labels_by_type` returns them.
    """
    source_names = tuple(source.name for source in sources)
    with closing(parse_blocks(plan_scan(sources, settings, MIXED_COLUMNS), counters)) as blocks:
        for block in blocks:
            if block.remaining_event_count:
                yield Batch(block.take_columns(), settings.hashing, source_names)


def _create_schema(plan: ScanPlan, label_type: str | None) -> BatchSchema:
    register_missing_label_types(plan.label_types)
    config = plan.parser_config
    is_kept = {"features": config.keeps_features, "meta": config.keeps_meta}
    return BatchSchema(
        hashing=Hashing(
            config.bits,
            config.hash_seed,
            "all" if config.hashes_all else "strings",
            config.chain_hash,
        ),
        source_names=tuple(source.name for source in plan.sources),
        left_out=frozenset(part for part in is_kept if not is_kept[part]),
        label_table=get_label_table(label_types()[label_type]) if label_type else None,
        threads=plan.execution.threads,
        keeps_names=config.keeps_names,
        field_rules=get_field_rules(plan.format),
        expected_bytes=sum(source.bytes_to_read or 0 for source in plan.sources),
    )


def _parse_with_namespace_names(plan: ScanPlan, schema: BatchSchema) -> Generator[EventBlock]:
    with closing(parse_blocks(plan, counters=None)) as blocks:
        for block in blocks:
            block.add_namespace_names(schema.namespaces.names)
            yield block


class _ParsedPartitions:
    """Shards of the plan's sources."""

    has_partition_source_ids = True

    def __init__(self, plan: ScanPlan, request: PartitionRequest) -> None:
        total_bytes = sum(source.size or 0 for source in plan.sources)
        partition_bytes = total_bytes // (request.rank_count * _PARTITIONS_PER_RANK)
        partition_bytes = min(max(partition_bytes, _MIN_PARTITION_BYTES), _MAX_PARTITION_BYTES)
        self._plan = plan
        shards: list[Source] = []
        for source in plan.sources:
            if request.rank_count > 1 and isinstance(source, LocalFile):
                source = source.forbid_growth()  # Each rank measures the file itself.
            shard_count = (source.size or 0) // partition_bytes
            shards += split_source(source, shard_count, request.rank_count)
        self._shards = number_partitions(plan, shards)
        self._label_type = plan.parser_config.label_type
        self.event_counts = self._count_events() if request.needs_event_counts else None

    def _count_events(self) -> Int64Array:
        """The same pass finds the label type, which an empty batch needs."""
        plan = self._plan.with_sources(self._shards)
        if not plan.parser_config.stops_at_error:  # The read itself reports the bad lines.
            plan = plan.with_skipped_errors()
        event_counts = np.zeros(len(self), np.int64)
        counters = ReadCounters()
        results = process_blocks(plan.to_counting_plan(), EventCounter(), counters)
        with closing(results):
            for position, event_count in results:
                event_counts[position.source_id] += event_count
        self._label_type = self._label_type or next(iter(counters.label_types), None)
        return event_counts

    def __len__(self) -> int:
        return len(self._shards)

    def read_batches(
        self, indices: Int64Array, batching: Batching, threads: int | None
    ) -> Generator[Batch]:
        return ParsedDataset(self._select_plan(indices).with_threads(threads)).read_batches(
            batching
        )

    def read_sample(self, indices: Int64Array, event_count: int) -> Generator[Batch]:
        plan = self._select_plan(indices).with_skipped_errors()
        plan = replace(plan, execution=replace(plan.execution, threads=1, shows_progress=False))
        return ParsedDataset(plan).read_batches(Batching([event_count]))

    def _select_plan(self, indices: Int64Array) -> ScanPlan:
        return self._plan.with_sources(self._shards[index] for index in indices)

    def create_empty_batch(self) -> Batch:
        return _create_schema(self._plan.with_sources(()), self._label_type).create_empty_batch()

    def raise_if_changed(self) -> None:
        raise_if_files_changed(self._plan.sources)
