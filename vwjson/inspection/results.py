"""The public functions `stats` and `validate`, and their result types."""

from dataclasses import dataclass, field
from typing import Literal, Unpack, get_args, overload

from vwjson.errors import ParseError, check_choice, check_range, public
from vwjson.inspection.event_ids import EventIdSummary
from vwjson.inspection.features.collector import collect_feature_table, summarize_read
from vwjson.inspection.features.table import FeatureRow
from vwjson.inspection.features.text import format_feature_report
from vwjson.inspection.groups import GroupBy, StatsRow
from vwjson.inspection.histogram import HistogramSummary
from vwjson.inspection.names import CollisionSummary, NamespaceSummary
from vwjson.inspection.statistics import collect_stats
from vwjson.inspection.stats_text import format_stats
from vwjson.inspection.times import TimeSummary
from vwjson.inspection.validation import DEFAULT_MAX_FINDINGS_PER_KIND, Finding, Validator
from vwjson.scan.options import ReadOptions, resolve_options
from vwjson.sources.resolve import SourceLike, find_sources


@public
@dataclass(frozen=True, repr=False)
class Stats:
    """The result of `stats`. It prints as the command's report, whose JSON has the same keys.

    Attributes:
        rows: With `by`, one row per day or file.
        errors: The first 1,000 bad lines that were skipped.

    >>> result = vwjson.stats("examples/data/decisions.json")
    >>> result.events, result.label_types, result.labels["cost"]["mean"]
    (200, {'cb': 200}, -0.54)
    """

    lines: dict[str, int]
    unjoined_rewards: int
    ignored_files: list[str]
    events: int
    labelled_events: int
    examples: int
    features: int
    bytes: int
    seconds: float
    label_type: str | None
    label_types: dict[str, int]
    labels: dict[str, HistogramSummary]
    per_event: dict[str, HistogramSummary]
    time: TimeSummary
    event_ids: EventIdSummary
    namespaces: list[NamespaceSummary]
    collisions: CollisionSummary
    rows: list[StatsRow]
    errors: list[ParseError]
    _text: str = field(compare=False)

    def __repr__(self) -> str:
        return self._text


@public
@dataclass(frozen=True, repr=False)
class FeatureStats:
    """The result of `stats(per_feature=True)`. It prints as the command's report.

    Attributes:
        features: A row for each key in each group, sorted by name and then by group. The other
            attributes are those of `Stats`.

    >>> result = vwjson.stats("examples/data/decisions.json", by="day", per_feature=True)
    >>> result.events, result.features[0][:3]
    (200, ('2026-05-04', 'Drink|name', 200))
    """

    lines: dict[str, int]
    unjoined_rewards: int
    ignored_files: list[str]
    events: int
    features: list[FeatureRow]
    errors: list[ParseError]
    _text: str = field(compare=False)

    def __repr__(self) -> str:
        return self._text


@public
@dataclass(frozen=True, repr=False)
class Validated:
    """The result of `validate`. It prints as the command's report.

    Attributes:
        findings: The first findings of each kind, in input order.
        kinds: The number of findings, by severity and kind.
        unjoined_rewards: The number of late rewards that were not joined.
        excluded: The number of lines that `select` excluded, by reason.

    >>> vwjson.validate("examples/data/decisions.json")
    200 lines, 200 events: 0 errors, 0 warnings
    """

    lines: int
    events: int
    errors: int
    warnings: int
    findings: list[Finding]
    kinds: dict[tuple[str, str], int]
    unjoined_rewards: int
    excluded: dict[str, int]
    _text: str = field(compare=False)

    def __repr__(self) -> str:
        return self._text


@overload
def stats(
    source: SourceLike,
    *,
    by: GroupBy | None = None,
    per_feature: Literal[False] = False,
    **options: Unpack[ReadOptions],
) -> Stats: ...
@overload
def stats(
    source: SourceLike,
    *,
    by: GroupBy | None = None,
    per_feature: Literal[True],
    **options: Unpack[ReadOptions],
) -> FeatureStats: ...
@overload
def stats(
    source: SourceLike,
    *,
    by: GroupBy | None = None,
    per_feature: bool,
    **options: Unpack[ReadOptions],
) -> Stats | FeatureStats: ...
def stats(
    source: SourceLike,
    *,
    by: GroupBy | None = None,
    per_feature: bool = False,
    **options: Unpack[ReadOptions],
) -> Stats | FeatureStats:
    """Compute the statistics of a source: lines, labels, features, times, duplicates, collisions.

    Args:
        source: Any source that `read` accepts.
        by: "day" or "file", to also compute one row per day or per file.
        per_feature: Whether to compute the statistics of each feature key instead, which `by` then
            groups. The result is a `FeatureStats`.
        **options: See `ReadOptions`.

    >>> vwjson.stats("examples/data/decisions.json", by="file").rows[0].mean_cost
    -0.54
    """
    if by is not None:
        check_choice("by", by, get_args(GroupBy))
    settings = resolve_options(**options)
    sources = find_sources(source, settings.storage_options)
    if per_feature:
        table, counters = collect_feature_table(sources, settings, by)
        return FeatureStats(
            **summarize_read(table, counters),
            features=list(table.iter_rows()),
            errors=counters.errors,
            _text=format_feature_report(table, by),
        )
    collector = collect_stats(sources, settings, by)
    return Stats(
        **collector.to_dict(),
        rows=collector.to_rows(),
        errors=collector.counters.errors,
        _text=format_stats(collector),
    )


def validate(
    source: SourceLike,
    *,
    most: int | None = DEFAULT_MAX_FINDINGS_PER_KIND,
    **options: Unpack[ReadOptions],
) -> Validated:
    """Find every bad line of a source, and warn about values that are valid but probably wrong.

    Args:
        source: Any source that `read` accepts.
        most: The maximum number of findings of each kind to list, or None for no limit. All
            findings are counted in either case.
        **options: See `ReadOptions`.

    >>> vwjson.validate([{"_label_simple": {"label": 1, "weight": -1}}]).warnings
    1
    """
    if most is not None:
        check_range("most", most, 0, 2**62)
    settings = resolve_options(**options)
    sources = find_sources(source, settings.storage_options)
    validator = Validator(sources, settings, max_findings_per_kind=most)
    findings = [finding for block in validator.iter_findings() for finding in block]
    counters = validator.counters
    return Validated(
        lines=counters.kinds.total(),
        events=counters.kinds["event"],
        errors=validator.error_count,
        warnings=validator.warning_count,
        findings=findings,
        kinds=dict(validator.finding_counts),
        unjoined_rewards=counters.unjoined_rewards,
        excluded=validator.excluded_counts,
        _text="\n".join([*map(str, findings), validator.format_summary()]),
    )
