"""Collection of the statistics of each feature key, in one pass and in bounded memory."""

from contextlib import closing
from dataclasses import replace
from typing import TypedDict, override

import numpy as np

from vwjson.batch.batch import Batch
from vwjson.core._core import BlockFeatures, Columns, FeatureTotals, Parser
from vwjson.counters import ReadCounters
from vwjson.inspection.features.table import FeatureTable
from vwjson.inspection.features.table_builder import build_feature_table
from vwjson.inspection.groups import GroupBy, parse_event_days
from vwjson.inspection.statistics import summarize_line_counts
from vwjson.scan.executor import process_blocks
from vwjson.scan.options import ReadSettings
from vwjson.scan.plan import MIXED_COLUMNS
from vwjson.scan.planner import plan_scan
from vwjson.scan.processor import BlockProcessor
from vwjson.sources.blocks import LoadedBlock
from vwjson.sources.types import SourceList
from vwjson.vw.hashing import Hashing

MAX_KEYS = 5_000
MAX_NAMESPACE_KEYS = 1_000
MAX_GROUPS = 2_000
MAX_CELLS = 500_000  # Keys times groups.
MAX_EXACT_VALUES = 1_000_000  # Distinct combinations of a key, a group and a string.


class ReadSummary(TypedDict):
    """The keys that the report of `--per-feature` has in common with that of `vwjson stats`."""

    lines: dict[str, int]
    unjoined_rewards: int
    ignored_files: list[str]
    events: int


class _BlockSummarizer(BlockProcessor[BlockFeatures]):
    """Reduces each block to its cells. Unless it `groups_by_day`, all events are in group 0."""

    def __init__(self, *, groups_by_day: bool) -> None:
        self._groups_by_day = groups_by_day

    @override
    def process(self, block: LoadedBlock, parser: Parser) -> BlockFeatures:
        if self._groups_by_day:
            columns = Columns(uses_pool=True)
            parser.move_events(columns, len(parser), 0, 0)
            event_group_ids = parse_event_days(Batch(columns, Hashing(), ("",)))
        else:
            event_group_ids = np.zeros(len(parser), np.int64)
        group_ids, event_groups = np.unique(event_group_ids, return_inverse=True)
        return BlockFeatures(parser, group_ids, event_groups)

    @override
    def get_result_size(self, result: BlockFeatures) -> int:
        return result.nbytes


def collect_feature_table(
    sources: SourceList, settings: ReadSettings, by: GroupBy | None
) -> tuple[FeatureTable, ReadCounters]:
    """Read `sources`, and return the statistics of their features and the counts of their lines."""
    counters = ReadCounters(ignored_files=sources.ignored_files)
    settings = settings.replace(names=True, features=True, meta=True)
    plan = plan_scan(sources, settings, MIXED_COLUMNS)
    plan = replace(plan, parser_config=replace(plan.parser_config, describes_features=True))
    totals = FeatureTotals(
        max_keys=MAX_KEYS,
        max_namespace_keys=MAX_NAMESPACE_KEYS,
        max_groups=MAX_GROUPS,
        max_cells=MAX_CELLS,
        max_values=MAX_EXACT_VALUES,
    )
    summarizer = _BlockSummarizer(groups_by_day=by == "day")
    with closing(process_blocks(plan, summarizer, counters)) as results:
        for position, block in results:
            totals.add_block(block, group_id_offset=position.source_id if by == "file" else 0)
    source_names = [source.name for source in plan.sources]
    return build_feature_table(totals, by, source_names), counters


def summarize_read(table: FeatureTable, counters: ReadCounters) -> ReadSummary:
    return {
        "lines": summarize_line_counts(counters),
        "unjoined_rewards": counters.unjoined_rewards,
        "ignored_files": counters.ignored_files,
        "events": int(table.group_sizes.sum()),
    }
