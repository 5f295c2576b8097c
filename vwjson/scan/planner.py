"""The planner: it checks the input, runs the pre-scans that the settings need, and shards."""

from collections.abc import Sequence

from vwjson.errors import escape_unprintable
from vwjson.formats.base import Format
from vwjson.formats.records.format import Records
from vwjson.scan.options import ReadSettings
from vwjson.scan.plan import OutputSpec, ScanPlan
from vwjson.scan.plan_builder import build_plan
from vwjson.scan.prescans.ordinals import number_partitions, number_shard
from vwjson.scan.sharding import select_shard
from vwjson.sources.types import BatchSource, Source

STORED_SUFFIXES = (".arrow", ".parquet", ".npz")
PARQUET_RECORDS_HINT = 'for plain rows in Parquet, give format="records" (--format records)'


def plan_scan(sources: Sequence[Source], settings: ReadSettings, output: OutputSpec) -> ScanPlan:
    """Resolve all that a read of `sources` needs. A stream is consumed only through the plan."""
    reject_stored_batches(sources, settings.format)
    if isinstance(settings.format, Records) and settings.format.mapping.required_paths:
        from vwjson.scan.prescans.path_validation import validate_record_paths

        sources = validate_record_paths(sources, settings.format, settings)
    plan = build_plan(sources, settings, output)
    if settings.select:
        from vwjson.scan.prescans.field_validation import validate_selected_fields
        from vwjson.scan.prescans.reward_scan import add_reward_table

        is_partitioned = settings.is_partitioned or settings.interleave > 1
        plan = validate_selected_fields(plan, settings.select, is_partitioned=is_partitioned)
        plan = add_reward_table(plan, settings.select, settings)
    if settings.shard:
        shard = select_shard(plan.sources, *settings.shard)
        return plan.with_sources(number_shard(plan, shard))
    if settings.interleave > 1:
        return plan.with_sources(number_partitions(plan, plan.sources))
    return plan


def is_stored_batch(source: Source, format: Format) -> bool:
    """Return whether a source holds hashed batches, which are loaded and not parsed."""
    if isinstance(source, BatchSource):
        return True
    return source.relative_path.lower().endswith(STORED_SUFFIXES) and not format.reads_tables


def reject_stored_batches(sources: Sequence[Source], format: Format) -> None:
    """Raise ValueError for a stored batch, which has neither feature names nor event text."""
    stored = next((source for source in sources if is_stored_batch(source, format)), None)
    if stored:
        raise ValueError(
            f"{escape_unprintable(stored.name)} is taken for hashed batches, "
            f"which have no names or text: give the log itself; or {PARQUET_RECORDS_HINT}"
        )
