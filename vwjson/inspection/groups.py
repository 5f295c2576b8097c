"""The counts of `stats --by`: one row per day or per file."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vwjson.batch.batch import Batch
from vwjson.core._core import (
    LINE_KINDS,
    UNKNOWN_TIME,
    Memory,
    SeenIds,
    get_line_record_dtype,
    parse_timestamps,
    split_labels_by_type,
)
from vwjson.errors import public

GroupBy = Literal["day", "file"]

_MICROSECONDS_PER_DAY = 86_400_000_000
_UNKNOWN_DAY = UNKNOWN_TIME // _MICROSECONDS_PER_DAY
_EVENT_KIND = LINE_KINDS.index("event")
_SKIP_KIND = LINE_KINDS.index("skip")
_LATE_REWARD_KINDS = [
    index for index, kind in enumerate(LINE_KINDS) if kind.endswith(("no_examples", "_reward"))
]


@public
class StatsRow(NamedTuple):
    """The counts of one day or one file.

    Attributes:
        name: The day in UTC, or the file name; None for the lines without a valid timestamp.
        label_types: The number of events by label type. Unlabelled events are under "none".
        repeats: The number of events whose EventId duplicates that of an earlier event.
        mean_cost: The mean over the labels that have a cost, or None if there are none.

    >>> vwjson.stats("examples/data/decisions.json", by="day").rows[0][:3]
    ('2026-05-04', 200, {'cb': 200})
    """

    name: str | None
    events: int
    label_types: dict[str, int]
    late_rewards: int
    repeats: int
    bad_lines: int
    mean_cost: float | None


@dataclass(slots=True)
class _GroupTotals:
    label_type_counts: Counter[str] = field(default_factory=Counter)
    late_reward_count: int = 0
    duplicate_count: int = 0
    bad_line_count: int = 0
    cost_count: int = 0
    cost_sum: float = 0.0

    def merge(self, other: _GroupTotals) -> None:
        self.label_type_counts.update(other.label_type_counts)
        self.late_reward_count += other.late_reward_count
        self.duplicate_count += other.duplicate_count
        self.bad_line_count += other.bad_line_count
        self.cost_count += other.cost_count
        self.cost_sum += other.cost_sum

    def to_row(self, name: str | None) -> StatsRow:
        return StatsRow(
            name=name,
            events=self.label_type_counts.total(),
            label_types=dict(sorted(self.label_type_counts.items())),
            late_rewards=self.late_reward_count,
            repeats=self.duplicate_count,
            bad_lines=self.bad_line_count,
            mean_cost=self.cost_sum / self.cost_count if self.cost_count else None,
        )


class BlockTotals(NamedTuple):
    """The order-independent totals of one block, and the line records for the remaining ones."""

    totals_by_day: dict[int, _GroupTotals]
    line_records: Memory

    @classmethod
    def from_batch(cls, batch: Batch, line_records: Memory, bad_line_count: int) -> BlockTotals:
        totals_by_day: defaultdict[int, _GroupTotals] = defaultdict(_GroupTotals)
        all_days = parse_event_days(batch)
        for columns in split_labels_by_type(batch.core_columns):
            label_batch = Batch(columns, batch.hashing, batch.sources)
            # Here, `lines` holds the index of each event in `batch`.
            event_days = all_days[label_batch.lines]
            label_type = label_batch.label_type or "none"
            for day, event_count in _count_by_day(event_days):
                totals_by_day[day].label_type_counts[label_type] += event_count
            if "cost" not in label_batch.labels:
                continue
            costs = label_batch.labels["cost"]
            has_cost = ~np.isnan(costs)
            cost_days = event_days[label_batch.example_events[has_cost]]
            for day, cost_count in _count_by_day(cost_days):
                totals_by_day[day].cost_count += cost_count
            for day, cost_sum in _sum_by_day(cost_days, costs[has_cost]):
                totals_by_day[day].cost_sum += cost_sum
        if bad_line_count:
            totals_by_day[_UNKNOWN_DAY].bad_line_count = bad_line_count
        return cls(totals_by_day, line_records)


class GroupAggregator:
    """Sums the totals of blocks by day or by file. Blocks must be added in input order."""

    def __init__(self, by: GroupBy, source_names: list[str], *, includes_skipped: bool) -> None:
        self._by = by
        self._source_names = source_names
        self._event_kinds = [_EVENT_KIND, _SKIP_KIND] if includes_skipped else [_EVENT_KIND]
        self._seen_ids = SeenIds()
        # The key is a day since the epoch, or a source id.
        self._totals: defaultdict[int, _GroupTotals] = defaultdict(_GroupTotals)
        if by == "file":
            for source_id in range(len(source_names)):  # An empty file has a row too.
                self._totals[source_id] = _GroupTotals()

    def add_block(self, block_totals: BlockTotals, source_id: int) -> None:
        for day, totals in block_totals.totals_by_day.items():
            self._get_totals(day, source_id).merge(totals)

        self._seen_ids.mark_duplicates(block_totals.line_records)
        records = block_totals.line_records.to_array(get_line_record_dtype())
        days = records["time"] // _MICROSECONDS_PER_DAY
        is_duplicate = (records["is_duplicate"] > 0) & np.isin(records["kind"], self._event_kinds)
        for day, duplicate_count in _count_by_day(days[is_duplicate]):
            self._get_totals(day, source_id).duplicate_count += duplicate_count
        is_late_reward = np.isin(records["kind"], _LATE_REWARD_KINDS)
        for day, reward_count in _count_by_day(days[is_late_reward]):
            self._get_totals(day, source_id).late_reward_count += reward_count

    def to_rows(self) -> list[StatsRow]:
        return [
            self._totals[key].to_row(get_group_name(self._by, key, self._source_names))
            for key in sorted(self._totals)
        ]

    def _get_totals(self, day: int, source_id: int) -> _GroupTotals:
        return self._totals[day if self._by == "day" else source_id]


def parse_event_days(batch: Batch) -> NDArray[np.int64]:
    """Return each event's day since the epoch. An unknown day sorts after all others."""
    timestamps = batch.meta_column("Timestamp", str)
    return parse_timestamps(timestamps.offsets, timestamps.values) // _MICROSECONDS_PER_DAY


def get_group_name(by: GroupBy, key: int, source_names: list[str]) -> str | None:
    """Return the name of a day of `parse_event_days`, or of a source id."""
    if by == "file":
        return source_names[key]
    return None if key == _UNKNOWN_DAY else str(np.datetime64(key, "D"))


def _count_by_day(days: NDArray[np.int64]) -> Iterable[tuple[int, int]]:
    """Return each distinct day with its number of occurrences."""
    distinct_days, counts = np.unique(days, return_counts=True)
    return zip(distinct_days.tolist(), counts.tolist(), strict=True)


def _sum_by_day(
    days: NDArray[np.int64], values: NDArray[np.float32]
) -> Iterable[tuple[int, float]]:
    """Return each distinct day with the sum of its `values`."""
    distinct_days, day_indices = np.unique(days, return_inverse=True)
    return zip(distinct_days.tolist(), np.bincount(day_indices, values).tolist(), strict=True)
