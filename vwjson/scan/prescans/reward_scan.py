"""The pre-scan that finds each late reward's event, to join the two or to select them together."""

from collections.abc import Buffer
from contextlib import closing
from dataclasses import replace
from typing import override

from vwjson.core._core import Memory, Parser
from vwjson.core.config import OutputMode
from vwjson.errors import escape_unprintable
from vwjson.filters.select import Select
from vwjson.scan.executor import process_blocks
from vwjson.scan.options import ReadSettings
from vwjson.scan.plan import OutputSpec, ScanPlan
from vwjson.scan.plan_builder import build_plan
from vwjson.scan.processor import BlockProcessor
from vwjson.sources.blocks import LoadedBlock
from vwjson.sources.replay import Replay
from vwjson.sources.types import Source, Stream


class _RewardCollector(BlockProcessor[Memory]):
    @override
    def process(self, block: LoadedBlock, parser: Parser) -> Memory:
        return parser.take_line_records()

    @override
    def get_result_size(self, result: Memory) -> int:
        return len(memoryview(result))


def add_reward_table(plan: ScanPlan, select: Select, settings: ReadSettings) -> ScanPlan:
    """Read the whole input once if `select` needs its late rewards, and return the final plan."""
    # An unjoined reward that is written out must follow its event into or out of the selection.
    has_event_filter = select.where or select.exclude or select.only_label_type
    depends_on_event = bool(has_event_filter or select.since or select.until or select.sample_key)
    filters_rewards = settings.writes_late_rewards and depends_on_event and not select.rewards
    if not (select.rewards or filters_rewards):
        return plan
    from vwjson.filters.reward_join import build_filter_table, build_join_table

    if filters_rewards:
        scan_select = select
        build_table = build_filter_table
    else:
        _reject_pipes(plan.sources)
        scan_select = Select(drop=select.drop)  # A dropped value makes no line bad.
        build_table = build_join_table
    replays = [Replay(source) for source in plan.sources]
    scan_settings = replace(settings, select=scan_select, on_error="skip", interleave=1)
    first_passes = (replay.first_pass for replay in replays)
    scan_plan = build_plan(first_passes, scan_settings, OutputSpec(OutputMode.REWARD_SCAN))
    scan_plan = _configure_rewards(replace(scan_plan, filter_factories=()), filters_rewards, None)
    with closing(process_blocks(scan_plan, _RewardCollector(), counters=None)) as results:
        table = build_table((result for _, result in results), select)
    plan = plan.with_sources(replay.rewind() for replay in replays)
    return _configure_rewards(plan, filters_rewards, table.view("u1"))


def _configure_rewards(
    plan: ScanPlan, filters_rewards: bool, reward_table: Buffer | None
) -> ScanPlan:
    selection = plan.parser_config.selection
    assert selection
    return plan.with_selection(
        replace(selection, filters_rewards=filters_rewards, reward_table=reward_table)
    )


def _reject_pipes(sources: tuple[Source, ...]) -> None:
    for source in sources:
        is_seekable = isinstance(source, Stream) and getattr(source.file, "seekable", bool)()
        if not (source.can_reopen or is_seekable):
            raise ValueError(
                f"rewards reads the input twice, "
                f"and {escape_unprintable(source.name)} is a stream: give a file"
            )
