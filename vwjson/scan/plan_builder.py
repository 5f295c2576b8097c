"""Building a `ScanPlan` from settings, without reading any input."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from vwjson.core.config import FieldUse, OutputMode, ParserConfig, SelectionConfig
from vwjson.filters.config import build_selection_config
from vwjson.filters.deduplication import Deduplicator
from vwjson.filters.ordinal_sampling import OrdinalSampler
from vwjson.filters.select import Select
from vwjson.formats.base import Format
from vwjson.labels.registry import get_custom_label_types
from vwjson.scan.options import DEFAULT_MAX_EVENT_BYTES, ReadSettings
from vwjson.scan.plan import ErrorPolicy, ExecutionConfig, FilterStage, OutputSpec, ScanPlan
from vwjson.sources.types import Source

# The limits for one event of the default size. Within them it takes under 1 GB to parse.
_MAX_EXAMPLES = 1 << 20
_MAX_TOKENS = 1 << 24


def build_plan(sources: Iterable[Source], settings: ReadSettings, output: OutputSpec) -> ScanPlan:
    """Return the plan as it is before any pre-scan. Consumers call `planner.plan_scan`."""
    execution = ExecutionConfig(
        threads=settings.threads,
        block_size=settings.block_size,
        interleave=settings.interleave,
        shows_progress=settings.progress,
    )
    config = build_parser_config(settings, output)
    format = settings.format
    if settings.select and config.selection:
        format = format.with_selection(config.selection)
    error_policy = ErrorPolicy(
        on_error=settings.on_error,
        accepts_truncation=settings.accepts_truncation and settings.on_error != "raise",
        hidden_keys=_get_hidden_keys(config.selection, format),
    )
    return ScanPlan(
        sources=tuple(sources),
        format=format,
        parser_config=config,
        execution=execution,
        error_policy=error_policy,
        label_types=get_custom_label_types(),
        filter_factories=_get_filter_factories(settings.select, config.selection),
    )


def build_parser_config(settings: ReadSettings, output: OutputSpec) -> ParserConfig:
    hashing = settings.hashing
    allowed_bytes = max(int(settings.max_event_bytes), DEFAULT_MAX_EVENT_BYTES)
    return ParserConfig(
        output_mode=output.mode,
        allows_mixed_labels=output.allows_mixed_labels,
        collects_warnings=output.collects_warnings,
        is_format_explicit=settings.is_format_explicit,
        bits=hashing.bits,
        hash_seed=hashing.hash_seed,
        hashes_all=hashing.hash == "all",
        chain_hash=hashing.chain_hash,
        uses_simd=settings.vector,
        label_type=settings.label_type,
        named_labels=settings.named_labels,
        includes_skipped=settings.include_skipped,
        keeps_features=settings.features,
        keeps_meta=settings.meta,
        keeps_names=settings.names and settings.features,
        stops_at_error=settings.on_error == "raise",
        max_event_bytes=settings.max_event_bytes,
        max_examples=_MAX_EXAMPLES * allowed_bytes // DEFAULT_MAX_EVENT_BYTES,
        max_tokens=_MAX_TOKENS * allowed_bytes // DEFAULT_MAX_EVENT_BYTES,
        selection=_build_selection(settings, output),
    )


def _build_selection(settings: ReadSettings, output: OutputSpec) -> SelectionConfig | None:
    # DSJSON is written from ujson, and the selection translates an event of another format.
    needs_ujson = output.mode is OutputMode.DSJSON and settings.format.name != "ujson"
    if not (settings.select or output.records_lines or needs_ujson):
        return None
    format = settings.format
    config = build_selection_config(settings.select or Select(), format)
    has_named_fields = format.is_walked or format.reads_tables or not format.is_json
    return replace(
        config,
        records_lines=config.records_lines or output.records_lines,
        translates_to_ujson=bool(config.field_references) and not has_named_fields,
    )


def _get_hidden_keys(selection: SelectionConfig | None, format: Format) -> frozenset[str]:
    keys = [path.rpartition(".")[2] for path in format.dropped_paths]
    for reference in selection.field_references if selection else ():
        if reference.use is FieldUse.DROP:
            keys += [pattern.segments[-1] for pattern in reference.patterns]
    return frozenset(key.lower() for key in keys)


def _get_filter_factories(
    select: Select | None, selection: SelectionConfig | None
) -> tuple[Callable[[], FilterStage], ...]:
    factories: list[Callable[[], FilterStage]] = []
    if select and select.dedupe:
        factories.append(Deduplicator)
    if selection and selection.sample_range and not selection.requires_sample_key:
        factories.append(OrdinalSampler)
    return tuple(factories)
