"""The text report of `vwjson stats`."""

from collections.abc import Iterator
from datetime import timedelta
from typing import NamedTuple

from vwjson.counters import describe_unjoined_rewards
from vwjson.errors import escape_unprintable
from vwjson.inspection.event_ids import EventIdSummary
from vwjson.inspection.groups import GroupBy, StatsRow
from vwjson.inspection.histogram import HistogramSummary
from vwjson.inspection.names import CollisionSummary
from vwjson.inspection.statistics import StatsCollector, StatsReport
from vwjson.inspection.times import TimeSummary
from vwjson.terminal import (
    FormattedNumber,
    format_bar,
    format_count,
    format_namespace_name,
    format_percent,
    format_plural,
    format_table,
)

_TREND_BAR_WIDTH = 10
_MAX_HISTOGRAM_ROWS = 12
_MAX_NAMESPACE_ROWS = 30
_LINE_KIND_DESCRIPTIONS = {
    "event": "events",
    "skip": "marked to be skipped",
    "no_examples": "without examples",
    "checkpoint": "checkpoints",
    "error": "bad",
    "blank": "blank",
    "out_of_range": "outside the range of times",
    "not_sampled": "not in the sample",
    "duplicate": "repeats, left out",
    "joined_reward": "late rewards, joined",
    "unmatched_reward": "late rewards that found no event",
    "expired_reward": "late rewards beyond the window",
}


class _Section(NamedTuple):
    title: str
    lines: list[str]


def format_stats(collector: StatsCollector) -> str:
    """Return the table of days or files if the statistics are grouped, or else the full report."""
    if collector.by is not None:
        lines = _format_group_table(collector.to_rows(), collector.by)
        lines += _format_reward_notice(collector.counters.unjoined_rewards)
        return "\n".join(lines)
    sections = _iter_sections(collector.to_dict(_MAX_HISTOGRAM_ROWS))
    return "\n\n".join("\n  ".join([section.title, *section.lines]) for section in sections)


def _format_group_table(rows: list[StatsRow], by: GroupBy) -> list[str]:
    """Return the lines of a table, with bars for the event count and the mean cost."""
    type_names = sorted({name for row in rows for name in row.label_types})
    max_event_count = max((row.events for row in rows), default=0) or 1
    max_cost = max((abs(row.mean_cost or 0) for row in rows), default=0) or 1
    cells = [
        (
            row.name or "(no time)",
            format_count(row.events),
            format_bar(row.events / max_event_count, _TREND_BAR_WIDTH),
            *(format_count(row.label_types.get(name, 0)) for name in type_names),
            format_count(row.late_rewards),
            format_count(row.repeats),
            format_count(row.bad_lines),
            FormattedNumber("" if row.mean_cost is None else f"{row.mean_cost:.4g}"),
            format_bar(abs(row.mean_cost or 0) / max_cost, _TREND_BAR_WIDTH),
        )
        for row in rows
    ]
    header = (
        by,
        "events",
        "",
        *type_names,
        "late rewards",
        "repeats",
        "bad lines",
        "mean cost",
        "",
    )
    return format_table(header, cells)


def _format_reward_notice(unjoined_count: int) -> list[str]:
    return [describe_unjoined_rewards(unjoined_count)] if unjoined_count else []


def _iter_sections(report: StatsReport) -> Iterator[_Section]:
    yield _build_line_section(report)
    yield _build_event_section(report)
    if report["time"]["count"] or report["time"]["unreadable"]:
        yield _build_time_section(report["time"])
    if report["event_ids"]["count"]:
        yield _build_event_id_section(report["event_ids"])
    for name, summary in report["labels"].items():
        yield _build_histogram_section(name, summary)
    for name, summary in report["per_event"].items():
        yield _build_histogram_section(f"{name} per event", summary)
    if report["features"]:
        yield _build_namespace_section(report)
        yield _build_collision_section(report["collisions"])
    yield _build_throughput_section(report)


def _build_line_section(report: StatsReport) -> _Section:
    line_counts = report["lines"]
    rows = [
        (format_count(line_counts[kind]), description)
        for kind, description in _LINE_KIND_DESCRIPTIONS.items()
        if line_counts.get(kind)
    ]
    lines = format_table((), rows) if rows else []
    lines += _format_reward_notice(report["unjoined_rewards"])
    return _Section(format_plural(line_counts["total"], "line"), lines)


def _build_event_section(report: StatsReport) -> _Section:
    totals = [
        format_plural(report["events"], "event"),
        format_plural(report["examples"], "example"),
        format_plural(report["features"], "feature"),
    ]
    title = ", ".join(totals)
    if report["label_type"] is None:
        return _Section(title, ["no labels"])
    type_description = report["label_type"]
    if len(report["label_types"]) > 1:
        type_description = " and ".join(
            f"{name} ({event_count:,} events)"
            for name, event_count in report["label_types"].items()
        )
    line = f"{type_description} labels; {report['labelled_events']:,} events labelled"
    return _Section(title, [line])


def _build_time_section(summary: TimeSummary) -> _Section:
    lines = []
    if summary["unreadable"]:
        lines.append(f"{format_plural(summary['unreadable'], 'Timestamp')} not in ISO 8601 form")
    if summary["seconds"] is None:
        return _Section("time: unknown", lines)
    duration = timedelta(seconds=summary["seconds"])
    return _Section(f"time: {summary['first']} to {summary['last']} ({duration})", lines)


def _build_event_id_section(summary: EventIdSummary) -> _Section:
    is_exact = summary["exact"]
    lines = [
        escape_unprintable(f"{duplicate['source']}:{duplicate['line']}: {duplicate['id']} again")
        for duplicate in summary["examples"]
    ]
    if not is_exact:
        sampling_interval = 1 / summary["sampled_share"]
        lines.append(f"this is an estimate, from 1 in {sampling_interval:,.0f} of the ids")
    if summary["repeats"]:
        result = f"{format_count(summary['repeats'], is_exact)} seen before"
    elif is_exact:
        result = "none repeated"
    else:
        result = "none of the sample repeated"
    return _Section(f"{format_plural(summary['count'], 'EventId')}: {result}", lines)


def _format_number(value: float) -> str:
    is_small_integer = value % 1 == 0 and abs(value) < 1e10
    return f"{value:.0f}" if is_small_integer else f"{value:.7g}"


def _build_histogram_section(name: str, summary: HistogramSummary) -> _Section:
    rows = [(_format_number(item["value"]), item["count"]) for item in summary.get("values", ())]
    for item in summary.get("bins", ()):
        interval = f"[{_format_number(item['from'])}, {_format_number(item['below'])})"
        rows.append((interval, item["count"]))
    if summary["nan"]:
        rows.append(("NaN", summary["nan"]))

    title = name
    if summary["min"] is not None and summary["max"] is not None:
        minimum = _format_number(summary["min"])
        maximum = _format_number(summary["max"])
        title = f"{name}: min {minimum}, mean {summary['mean']:.4g}, max {maximum}"
    total_count = summary["count"] + summary["nan"]
    max_frequency = max(frequency for _, frequency in rows)
    cells = [
        (
            FormattedNumber(label),
            format_count(frequency),
            format_percent(frequency / total_count),
            format_bar(frequency / max_frequency),
        )
        for label, frequency in rows
    ]
    return _Section(title, format_table((), cells))


def _build_namespace_section(report: StatsReport) -> _Section:
    namespaces = report["namespaces"]
    rows = [
        (format_namespace_name(namespace["name"]), namespace["features"], namespace["names"])
        for namespace in namespaces[:_MAX_NAMESPACE_ROWS]
        if namespace["name"] is not None
    ]
    if remainder := namespaces[len(rows) :]:
        feature_count = sum(namespace["features"] for namespace in remainder)
        name_count = sum(namespace["names"] for namespace in remainder)
        rows.append(("(others)", feature_count, name_count))
    is_exact = report["collisions"]["exact"]
    cells = [
        (
            label,
            format_count(feature_count),
            FormattedNumber(f"{feature_count / report['events']:,.1f}"),
            format_count(name_count, is_exact),
        )
        for label, feature_count, name_count in rows
    ]
    return _Section(
        "namespaces", format_table(("name", "features", "per event", "distinct names"), cells)
    )


def _build_collision_section(summary: CollisionSummary) -> _Section:
    is_exact = summary["exact"]
    title = (
        f"collisions at -b {summary['bits']}: {format_count(summary['colliding'], is_exact)} of "
        f"{format_count(summary['names'], is_exact)} names ({format_percent(summary['share'])}) "
        "share an index"
    )
    acceptable_bits = summary["bits_for_under_1_percent"]
    collision_free_bits = summary["bits_for_none"]
    lines = []
    if acceptable_bits not in (None, collision_free_bits, summary["bits"]):
        lines.append(f"under 1% would at -b {acceptable_bits}")
    if collision_free_bits is None:
        lines.append(f"{format_percent(summary['share_by_bits']['32'])} still would at -b 32")
    elif collision_free_bits != summary["bits"]:
        subject = "none" if is_exact else "none of the sample"
        lines.append(f"{subject} would at -b {collision_free_bits}")
    if not is_exact:
        lines.append("these are estimates, from a sample of the names")
    return _Section(title, lines)


def _build_throughput_section(report: StatsReport) -> _Section:
    seconds = report["seconds"]
    events_per_second = report["events"] / seconds
    megabytes_per_second = report["bytes"] / seconds / 1e6
    throughput = f"{events_per_second:,.0f} events and {megabytes_per_second:,.0f} MB a second"
    return _Section(f"read in {seconds:.2f} s: {throughput}", [])
