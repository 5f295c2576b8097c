"""Finding the largest change of each feature key between groups.

A group is compared with the groups just before it. A difference counts only if it exceeds both the
sampling error and the key's usual variation between groups. Scores are in [0, 1] for every
statistic, so that keys can be ranked together.
"""

import statistics
from collections import defaultdict
from enum import Enum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vwjson.inspection.features.table import Counts, FeatureTable, Floats, divide_or_nan

_BASELINE_GROUP_COUNT = 7
_MIN_STANDARD_ERRORS = 5  # High, because up to 500,000 cells are tested.
_MIN_MEDIAN_DEVIATIONS = 4
_MIN_EVENT_COUNT = 5  # Fewer values give no usable variance.
_MIN_SCORE = 0.1
# The return from a spike scores about as high as the spike. Of such scores, the first is reported.
_TIE_RATIO = 0.8
_MAX_CATEGORY_COUNT = 100  # A key with more distinct strings may be an id.
_MIN_DISTINCT_RATIO = 3
_MIN_SAMPLED_STRINGS = 20
_MAX_ROTATING_KEY_GROUPS = 2
_MIN_ROTATION_GROUPS = 3


class Statistic(Enum):
    """What changed. The values are labels."""

    SHARE = "share of events"
    MEAN = "mean"
    STRING_SHARE = "share of strings"
    UNSEEN_SHARE = "unseen values"
    DISTINCT = "distinct values"

    @property
    def is_fraction(self) -> bool:
        return self not in (Statistic.MEAN, Statistic.DISTINCT)


class Change(NamedTuple):
    """The largest change of one key.

    Attributes:
        series: The statistic in each compared group, or NaN.
        baseline: The value that the earlier groups predicted for the group at `group_index`.
        is_exact: Whether `series` is free of estimates.
    """

    name: str
    statistic: Statistic
    series: Floats
    group_index: int
    baseline: float
    score: float
    is_exact: bool

    @property
    def value(self) -> float:
        return float(self.series[self.group_index])


class _Comparison(NamedTuple):
    """One statistic, as matrices by key and group. A score is 0 or NaN if there is no change."""

    values: Floats
    baselines: Floats
    scores: Floats


def find_changes(table: FeatureTable) -> list[Change]:
    """Return one change for each key that has any, the largest first."""
    is_compared = np.array([group.is_compared for group in table.groups], bool)
    if is_compared.sum() < 2:
        return []
    compared = np.s_[:, is_compared]
    event_counts = table.event_counts[compared]
    string_counts = table.string_counts[compared]
    number_counts = table.number_counts[compared]
    distinct_counts = table.distinct_counts[compared]
    group_sizes = np.broadcast_to(table.group_sizes[is_compared], event_counts.shape)
    rates = np.array([key.sampling_rate for key in table.keys])[:, np.newaxis]
    comparisons = {
        Statistic.SHARE: _compare_shares(event_counts, group_sizes, group_sizes),
        Statistic.MEAN: _compare_means(
            table.sums[compared], table.square_sums[compared], number_counts, event_counts
        ),
        Statistic.STRING_SHARE: _compare_shares(
            string_counts, string_counts + number_counts, event_counts
        ),
        Statistic.UNSEEN_SHARE: _compare_unseen_shares(
            table.unseen_shares[compared], distinct_counts, string_counts, event_counts, rates
        ),
        Statistic.DISTINCT: _compare_distinct_counts(distinct_counts, event_counts, rates),
    }

    changes: dict[int, Change] = {}
    for statistic, comparison in comparisons.items():
        scores = np.nan_to_num(comparison.scores)
        max_scores = scores.max(axis=1)
        for key_index in np.flatnonzero(max_scores >= _MIN_SCORE).tolist():
            key = table.keys[key_index]
            score = float(max_scores[key_index])
            if key.is_overflow or (key_index in changes and changes[key_index].score >= score):
                continue
            group_index = int(np.argmax(scores[key_index] >= _TIE_RATIO * score))
            is_sampled = statistic in (Statistic.UNSEEN_SHARE, Statistic.DISTINCT)
            changes[key_index] = Change(
                name=key.name,
                statistic=statistic,
                series=comparison.values[key_index],
                group_index=group_index,
                baseline=float(comparison.baselines[key_index, group_index]),
                score=score,
                is_exact=key.is_exact or not is_sampled,
            )
    retained_changes = _remove_rotating_keys(list(changes.values()))
    return sorted(retained_changes, key=lambda change: (-change.score, change.name))


def _remove_rotating_keys(changes: list[Change]) -> list[Change]:
    """Remove the ids that are written as keys, such as `"campaign_0504": 1`.

    They are the short-lived keys of a namespace that has such keys in several groups. A key that
    is much more frequent than the others is retained.
    """
    retained_changes = []
    short_lived_by_namespace: defaultdict[str, list[Change]] = defaultdict(list)
    for change in changes:
        lifetime = np.count_nonzero(change.series)
        if change.statistic is Statistic.SHARE and lifetime <= _MAX_ROTATING_KEY_GROUPS:
            short_lived_by_namespace[change.name.rpartition("|")[0]].append(change)
        else:
            retained_changes.append(change)
    for candidates in short_lived_by_namespace.values():
        if len({change.group_index for change in candidates}) >= _MIN_ROTATION_GROUPS:
            usual_score = statistics.median(change.score for change in candidates)
            retained_changes += [change for change in candidates if change.score > 2 * usual_score]
        else:
            retained_changes += candidates
    return retained_changes


def _compare_shares(counts: Counts, totals: Counts, sample_sizes: Counts) -> _Comparison:
    """Compare `counts / totals`. `sample_sizes` is the number of independent observations."""
    shares = divide_or_nan(counts, totals)
    baselines = divide_or_nan(_sum_baseline(counts), _sum_baseline(totals))
    baseline_sizes = _sum_baseline(sample_sizes)
    pooled_shares = divide_or_nan(
        shares * sample_sizes + baselines * baseline_sizes, sample_sizes + baseline_sizes
    )
    variances = pooled_shares * np.maximum(1 - pooled_shares, 0)
    errors = np.sqrt(
        divide_or_nan(variances, sample_sizes) + divide_or_nan(variances, baseline_sizes)
    )
    differences = _measure_differences(shares, baselines, errors)
    # A rare key that vanishes ranks between a common key that does and one that changes a little.
    scores = divide_or_nan(differences, np.sqrt(np.maximum(shares, baselines)))
    return _Comparison(shares, baselines, scores)


def _compare_means(
    sums: Floats, square_sums: Floats, number_counts: Counts, event_counts: Counts
) -> _Comparison:
    means = divide_or_nan(sums, number_counts)
    variances = np.maximum(divide_or_nan(square_sums, number_counts) - means**2, 0)
    baseline_counts = _sum_baseline(number_counts)
    baselines = divide_or_nan(_sum_baseline(sums), baseline_counts)
    baseline_variances = np.maximum(
        divide_or_nan(_sum_baseline(square_sums), baseline_counts) - baselines**2, 0
    )
    # The values within one event are not independent.
    sample_sizes = np.minimum(number_counts, event_counts)
    baseline_sizes = _sum_baseline(sample_sizes)
    max_variances = np.maximum(variances, baseline_variances)
    errors = np.sqrt(
        divide_or_nan(max_variances, sample_sizes)
        + divide_or_nan(baseline_variances, baseline_sizes)
    )
    errors[np.minimum(sample_sizes, baseline_sizes) < _MIN_EVENT_COUNT] = np.nan
    differences = _measure_differences(means, baselines, errors)
    # The unit is the earlier standard deviation. The other terms matter if that is about 0.
    units = np.sqrt(baseline_variances + 0.01 * variances + (0.01 * baselines) ** 2)
    return _Comparison(means, baselines, divide_or_nan(differences, differences + units))


def _compare_unseen_shares(
    shares: Floats,
    distinct_counts: Counts,
    string_counts: Counts,
    event_counts: Counts,
    sampling_rates: Floats,
) -> _Comparison:
    """Score the unseen strings in excess of those that the key usually has, as an id does."""
    has_strings = string_counts > 0
    is_first = has_strings & (has_strings.cumsum(axis=1) == 1)
    later_shares = np.where(is_first, np.nan, shares)
    # The share falls as more groups are seen. After the first group, its upper bound is the share
    # of distinct strings there (Good-Turing).
    upper_bounds = np.where(is_first, divide_or_nan(distinct_counts, string_counts), shares)
    has_history = np.isfinite(later_shares).sum(axis=1, keepdims=True) > 1
    usual_shares = np.where(has_history, _compute_low_medians(later_shares), 0)
    baselines = np.maximum(_take_previous(upper_bounds, has_strings), usual_shares)
    # The second group has no earlier share, so it uses that of the third, as a weekday needs.
    is_second = has_strings & (has_strings.cumsum(axis=1) == 2)
    next_shares = np.fliplr(_take_previous(np.fliplr(shares), np.fliplr(has_strings)))
    baselines = np.where(is_second, np.fmax(baselines, next_shares), baselines)

    sampled_counts = np.where(sampling_rates < 1, distinct_counts * sampling_rates, np.inf)
    sample_sizes = np.minimum(event_counts, sampled_counts)
    pooled_shares = (later_shares + baselines) / 2
    errors = np.sqrt(divide_or_nan(pooled_shares * (1 - pooled_shares), sample_sizes))
    excesses = later_shares - baselines
    scores = np.where(excesses > _MIN_STANDARD_ERRORS * errors, excesses, 0)
    # Two groups cannot show whether many new strings are usual, as they are for session ids.
    may_be_id = ~has_history & (distinct_counts > _MAX_CATEGORY_COUNT)
    return _Comparison(later_shares, baselines, np.where(may_be_id, scores / 4, scores))


def _compare_distinct_counts(
    distinct_counts: Counts, event_counts: Counts, sampling_rates: Floats
) -> _Comparison:
    """Score a fall in the number of distinct strings, as when a default replaces every value."""
    has_strings = distinct_counts > 0
    values = np.where(has_strings, distinct_counts, np.nan)
    baselines = _take_previous(values, has_strings)
    # Half as many events still have at least half as many distinct strings.
    size_ratios = event_counts / _take_previous(event_counts.astype(np.float64), has_strings)
    lower_bounds = np.minimum(baselines * np.minimum(size_ratios, 1), _compute_high_medians(values))
    is_change = (
        (_MIN_DISTINCT_RATIO * values <= lower_bounds)
        & (event_counts >= _MIN_SAMPLED_STRINGS)
        & ((sampling_rates == 1) | (lower_bounds * sampling_rates >= _MIN_SAMPLED_STRINGS))
    )
    return _Comparison(values, baselines, np.where(is_change, 1 - values / lower_bounds, 0))


def _measure_differences(values: Floats, baselines: Floats, standard_errors: Floats) -> Floats:
    """Return the absolute differences, or 0 where noise or the usual variation explains them."""
    differences = np.abs(values - baselines)
    median_deviations = _compute_low_medians(np.abs(values - _compute_low_medians(values)))
    thresholds = np.maximum(
        _MIN_STANDARD_ERRORS * standard_errors, _MIN_MEDIAN_DEVIATIONS * median_deviations
    )
    return np.where(differences > thresholds, differences, 0)


def _sum_baseline(values: Counts | Floats) -> Floats:
    """Return, for each group, the sum of `values` over the groups that it is compared with."""
    sums = np.zeros(values.shape)
    for lag in range(1, _BASELINE_GROUP_COUNT + 1):
        sums[:, lag:] += values[:, :-lag]
    return sums


def _take_previous(values: Floats, is_valid: NDArray[np.bool_]) -> Floats:
    """Return, for each group, the value in the nearest earlier group that is valid, or NaN."""
    valid_indices = np.where(is_valid, np.arange(values.shape[1]), 0)
    last_indices = np.maximum.accumulate(valid_indices, axis=1)
    last_values = np.take_along_axis(np.where(is_valid, values, np.nan), last_indices, axis=1)
    previous_values = np.full(values.shape, np.nan)
    previous_values[:, 1:] = last_values[:, :-1]
    return previous_values


def _compute_low_medians(values: Floats) -> Floats:
    """Return a column with the low median of each row, ignoring NaN."""
    valid_counts = np.isfinite(values).sum(axis=1, keepdims=True)
    return np.take_along_axis(np.sort(values, axis=1), (valid_counts - 1) // 2, axis=1)


def _compute_high_medians(values: Floats) -> Floats:
    return -_compute_low_medians(-values)
