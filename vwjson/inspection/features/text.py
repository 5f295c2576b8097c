"""The text report of `vwjson stats --per-feature`."""

import numpy as np

from vwjson.inspection.features.changes import Change, Statistic, find_changes
from vwjson.inspection.features.table import FeatureTable, Floats
from vwjson.inspection.groups import GroupBy
from vwjson.terminal import (
    FormattedNumber,
    format_count,
    format_percent,
    format_plural,
    format_table,
    format_trend,
)

_MAX_CHANGE_ROWS = 20
_MAX_KEY_ROWS = 100
_MAX_TREND_WIDTH = 30


def format_feature_report(table: FeatureTable, by: GroupBy | None) -> str:
    """Return the largest changes if the table is grouped, and then the totals of each key."""
    sections = []
    if by is not None:
        sections.append(_format_change_section(table, by))
    sections.append(_format_key_section(table))
    if notices := _format_limit_notices(table, by):
        sections.append(["limits", *notices])
    return "\n\n".join("\n  ".join(lines) for lines in sections)


def describe_change(change: Change) -> str:
    """Return a phrase such as "mean 41.2 -> 2884 (70x)"."""
    statistic = change.statistic
    value = _format_statistic(statistic, change.value, change.is_exact)
    if statistic is Statistic.UNSEEN_SHARE:
        return f"{value} of values are new"
    baseline = _format_statistic(statistic, change.baseline, change.is_exact)
    if statistic is Statistic.SHARE and change.baseline == 0:
        return f"appears, in {value} of events"
    if statistic is Statistic.SHARE and change.value == 0:
        return f"vanishes, from {baseline} of events"
    description = f"{statistic.value} {baseline} -> {value}"
    if statistic is Statistic.MEAN and change.baseline and change.value / change.baseline >= 2:
        description += f" ({_format_number(change.value / change.baseline, digits=2)}x)"
    return description


def _format_statistic(statistic: Statistic, value: float, is_exact: bool) -> str:
    if statistic is Statistic.DISTINCT:
        return format_count(round(value), is_exact)
    if statistic is Statistic.MEAN:
        return _format_number(value)
    return format_percent(value) if is_exact else f"about {value:.0%}"


def _format_number(value: float, digits: int = 4) -> FormattedNumber:
    if 10 ** (digits - 1) <= abs(value) < 1e10:
        return FormattedNumber(f"{value:,.0f}")
    return FormattedNumber(f"{value:.{digits}g}")


def _format_change_section(table: FeatureTable, by: GroupBy) -> list[str]:
    group_names = table.compared_group_names
    if len(group_names) < 2:
        lines = [f"no changes to show: {format_plural(len(group_names), by)} to compare"]
    else:
        span = f"{len(group_names):,} {by}s"
        if by == "day":
            span += f", {group_names[0]} to {group_names[-1]}"
        changes = find_changes(table)
        lines = [f"largest changes in {span}" if changes else f"no large changes in {span}"]
        if changes:
            lines += _format_change_table(changes, group_names, by)
    small_count = sum(
        group.name is not None and not (group.is_compared or group.is_overflow)
        for group in table.groups
    )
    if small_count:
        lines.append(f"not compared: {format_plural(small_count, by)} with too few events")
    for group in table.groups:
        if group.name is None:
            lines.append(
                f"not compared: {format_plural(group.event_count, 'event')} without a valid "
                "Timestamp"
            )
    return lines


def _format_change_table(changes: list[Change], group_names: list[str], by: GroupBy) -> list[str]:
    rows = [
        (
            change.name,
            group_names[change.group_index],
            describe_change(change),
            format_trend(_scale_trend(change)),
        )
        for change in changes[:_MAX_CHANGE_ROWS]
    ]
    lines = format_table(("feature", by, "change", "trend"), rows)
    if omitted_count := len(changes) - len(rows):
        lines.append(f"and {format_plural(omitted_count, 'smaller change')}")
    return lines


def _scale_trend(change: Change) -> list[float]:
    """Return at most `_MAX_TREND_WIDTH` fractions of a range that includes 0."""
    parts = np.array_split(change.series, min(len(change.series), _MAX_TREND_WIDTH))
    points = np.array([_select_extreme(part, change.baseline) for part in parts])
    low = min(np.nanmin(points), 0)
    high = max(np.nanmax(points), 0)
    fractions: list[float] = ((points - low) / (high - low or 1)).tolist()
    return fractions


def _select_extreme(values: Floats, baseline: float) -> float:
    """Return the value farthest from `baseline`, so that a short trend keeps a one-day spike."""
    return float(values[np.argmax(np.nan_to_num(np.abs(values - baseline), nan=-1))])


def _format_key_section(table: FeatureTable) -> list[str]:
    total_event_count = int(table.group_sizes.sum())
    event_counts = table.event_counts.sum(axis=1).tolist()
    by_frequency = sorted(range(len(table.keys)), key=lambda index: -event_counts[index])
    listed_indices = sorted(by_frequency[:_MAX_KEY_ROWS])
    rows = [
        _format_key_row(table, index, event_counts[index] / total_event_count)
        for index in listed_indices
    ]
    key_count = sum(not key.is_overflow for key in table.keys)
    title = f"{format_plural(key_count, 'feature')} in {format_plural(total_event_count, 'event')}"
    if not rows:
        return [title]
    lines = format_table(("feature", "events", "mean", "min", "max", "distinct strings"), rows)
    if omitted_count := len(table.keys) - len(rows):
        lines.append(f"and {omitted_count:,} less frequent; --report json lists them")
    return [title, *lines]


def _format_key_row(table: FeatureTable, index: int, share: float) -> list[str]:
    key = table.keys[index]
    share_text = format_percent(share)
    cells = [key.name, FormattedNumber(f"up to {share_text}") if key.is_overflow else share_text]
    if number_count := table.number_counts[index].sum():
        cells.append(_format_number(table.sums[index].sum() / number_count))
        cells.append(_format_number(np.nanmin(table.minima[index])))
        cells.append(_format_number(np.nanmax(table.maxima[index])))
    else:
        cells += [FormattedNumber("")] * 3
    if key.distinct_count:
        cells.append(format_count(key.distinct_count, is_exact=key.sampling_rate == 1))
    else:
        cells.append(FormattedNumber(""))
    return cells


def _format_limit_notices(table: FeatureTable, by: GroupBy | None) -> list[str]:
    notices = []
    if any(key.is_overflow for key in table.keys):
        notices.append(
            "too many keys: the later ones of a namespace are counted as the strings of its key *"
        )
    for group in table.groups:
        if group.is_overflow:
            notices.append(
                f"too many {by}s: {format_plural(group.event_count, 'event')} of further {by}s "
                f"are in the group {group.name}, which is not compared"
            )
    if any(key.sampling_rate < 1 for key in table.keys):
        notices.append('too many strings: a figure marked "about" is estimated from a sample')
    return notices
