"""The pre-scan that checks that the input has each field that a `Select` needs.

A misspelled name would otherwise leave in the data that was to be dropped or excluded. The scan
covers the whole input, even for a shard, and stops as soon as it has found every field, which is
nearly always in the first lines.
"""

from dataclasses import replace
from typing import NamedTuple, override

from vwjson.core._core import Parser
from vwjson.core.config import FieldReference, SelectionConfig
from vwjson.filters.select import Select
from vwjson.scan.execution.framing import PREFIX_BYTES
from vwjson.scan.plan import ScanPlan
from vwjson.scan.prescans.missing_fields import FieldSearch, find_nearest_name
from vwjson.scan.processor import BlockProcessor
from vwjson.sources.blocks import LoadedBlock
from vwjson.sources.types import Source

_MAX_KNOWN_NAMES = 10_000
_MIN_PARALLEL_BYTES = 64 << 20  # In a smaller source, reading ahead would cost more than it saves.
# A reward join writes these, so they can be dropped although the input lacks them.
_JOIN_KEYS = ("o", "JoinedRewards", "BeforeJoin", "v", "JoinedLate", "Index")


def validate_selected_fields(plan: ScanPlan, select: Select, *, is_partitioned: bool) -> ScanPlan:
    """Raise ValueError if the input lacks a field. Return the plan, with its streams rewound.

    For a plan that is read in partitions, also decide whether its sample needs ordinals.
    """
    selection = plan.parser_config.selection
    assert selection is not None
    may_need_ordinals = bool(is_partitioned and select.sample and not selection.requires_sample_key)
    search = _SelectionSearch(plan, select, needs_first_events=may_need_ordinals)
    plan = plan.with_sources(
        source if search.is_complete else search.scan_source(source) for source in plan.sources
    )
    search.raise_if_missing()
    if not may_need_ordinals:
        return plan
    if search.has_unidentified_events:
        return replace(plan, needs_ordinals=True)
    # Counting would double the work for every log that has ids, for the sake of a stray event.
    return replace(plan.with_selection(replace(selection, has_ordinals=False)), filter_factories=())


class _BlockFields(NamedTuple):
    found_references: list[FieldReference]
    field_names: list[str]
    event_count: int
    identified_count: int
    size: int


class _FieldCollector(BlockProcessor[_BlockFields]):
    @override
    def process(self, block: LoadedBlock, parser: Parser) -> _BlockFields:
        selector = parser.selector
        assert selector is not None
        fields = selector.fields
        return _BlockFields(
            found_references=fields.get_found_references() if fields else [],
            field_names=list(filter(None, parser.take_dropped_counts())),
            event_count=selector.event_count,
            identified_count=selector.identified_count,
            size=block.size,
        )


class _SelectionSearch(FieldSearch[_BlockFields]):
    def __init__(self, plan: ScanPlan, select: Select, *, needs_first_events: bool) -> None:
        super().__init__(_FieldCollector())
        selection = plan.parser_config.selection
        assert selection is not None
        search_selection = SelectionConfig(
            field_references=selection.field_references,
            lists_field_names=True,
            records_lines=select.dedupe or needs_first_events,
            translates_to_ujson=selection.translates_to_ujson,
        )
        execution = replace(
            plan.execution, block_size=PREFIX_BYTES, interleave=1, shows_progress=False
        )
        plan = replace(plan, execution=execution, filter_factories=())
        self._plan = plan.with_selection(search_selection).with_skipped_errors().to_counting_plan()
        self._missing_references = [
            reference
            for reference in selection.field_references
            if reference.name not in select.optional
            and not (select.rewards and reference.name in _JOIN_KEYS)
        ]
        self._lacks_ids = select.dedupe
        self._needs_first_events = needs_first_events
        self._known_names: set[str] = set()
        self.has_unidentified_events = False  # Among the first events.

    @property
    @override
    def _is_field_missing(self) -> bool:
        return bool(self._missing_references) or self._lacks_ids

    @property
    @override
    def is_complete(self) -> bool:
        return not self._is_field_missing and (self._has_events or not self._needs_first_events)

    @override
    def _plan_source(self, source: Source) -> ScanPlan:
        plan = self._plan.with_sources([source])
        return plan.with_threads(1) if (source.size or 0) < _MIN_PARALLEL_BYTES else plan

    @override
    def _add_block(self, result: _BlockFields) -> None:
        self._missing_references = [
            reference
            for reference in self._missing_references
            if reference not in result.found_references
        ]
        if len(self._known_names) < _MAX_KNOWN_NAMES:
            self._known_names.update(result.field_names)
        if result.identified_count:
            self._lacks_ids = False
        if result.event_count and not self._has_events:
            self.has_unidentified_events = result.identified_count < result.event_count

    @override
    def _make_error(self) -> ValueError:
        if not self._missing_references:
            subject = self._describe_searched_input()
            hint = (
                "; name its field in Records(id=) (--id)" if self._plan.format.reads_tables else ""
            )
            return ValueError(f"dedupe compares EventIds, but {subject} none{hint}")
        reference = self._missing_references[0]
        suggestion = find_nearest_name(reference.name, self._known_names)
        return self._make_name_error(reference.use.name.lower(), reference.name, suggestion)
