"""Conversion of the core's totals and samples to a `FeatureTable`."""

import numpy as np
from numpy.typing import NDArray

from vwjson.core._core import OTHER_GROUPS_ID, FeatureTotals
from vwjson.inspection.features.table import (
    Counts,
    FeatureGroup,
    FeatureKey,
    FeatureTable,
    Floats,
    divide_or_nan,
)
from vwjson.inspection.groups import GroupBy, get_group_name

_OTHER_GROUPS_NAME = "(others)"
_MIN_COMPARED_EVENTS = 5
_ALWAYS_COMPARED_EVENTS = 100


def build_feature_table(
    totals: FeatureTotals, by: GroupBy | None, source_names: list[str]
) -> FeatureTable:
    key_entries = totals.get_keys()
    group_entries = totals.get_groups()
    cells = totals.get_cells()
    samples = totals.count_sampled_values()
    key_order = sorted(range(len(key_entries)), key=key_entries.__getitem__)
    group_order = np.argsort(group_entries["id"])
    rows = np.argsort(key_order)[cells["key"]]
    columns = np.argsort(group_order)[cells["group"]]

    def scatter[T: np.generic](values: NDArray[T], fill_value: float = 0) -> NDArray[T]:
        matrix = np.full((len(key_entries), len(group_entries)), fill_value, values.dtype)
        matrix[rows, columns] = values
        return matrix

    groups = _build_groups(group_entries[group_order].tolist(), by, source_names)
    group_sizes = group_entries["event_count"][group_order]
    rates = np.array([rate for _, _, rate in key_entries])[cells["key"]]
    string_counts = scatter(cells["string_count"])
    first_counts = scatter(samples["unseen_distinct_count"] / rates).sum(axis=1)
    distinct_counts = scatter(
        _clip_distinct_counts(samples["distinct_count"] / rates, cells["string_count"])
    )
    total_distinct_counts = np.maximum(
        _clip_distinct_counts(first_counts, string_counts.sum(axis=1)),
        distinct_counts.max(axis=1, initial=0),
    )
    unseen_shares = scatter(_estimate_unseen_shares(samples, cells["string_count"] * rates), np.nan)
    unseen_shares[:, :1] = np.nan
    unseen_shares[:, [group.is_overflow for group in groups]] = np.nan
    has_numbers = cells["number_count"] > 0
    return FeatureTable(
        keys=[
            FeatureKey(*key_entries[index], distinct_count=int(distinct_count))
            for index, distinct_count in zip(key_order, total_distinct_counts, strict=True)
        ],
        groups=groups,
        # The count of an overflow key is the sum of those of its keys.
        event_counts=np.minimum(scatter(cells["event_count"]), group_sizes),
        number_counts=scatter(cells["number_count"]),
        sums=scatter(cells["sum"]),
        square_sums=scatter(cells["square_sum"]),
        minima=scatter(np.where(has_numbers, cells["min"], np.nan), np.nan),
        maxima=scatter(np.where(has_numbers, cells["max"], np.nan), np.nan),
        string_counts=string_counts,
        distinct_counts=distinct_counts,
        unseen_shares=unseen_shares,
    )


def _build_groups(
    entries: list[tuple[int, int]], by: GroupBy | None, source_names: list[str]
) -> list[FeatureGroup]:
    """Return a group for each id and event count in `entries`."""
    # A few stray events, as from a wrong clock, would make every key of the next day look new.
    max_event_count = max((event_count for _, event_count in entries), default=0)
    min_event_count = min(
        max(max_event_count // 100, _MIN_COMPARED_EVENTS), _ALWAYS_COMPARED_EVENTS
    )
    groups = []
    for group_id, event_count in entries:
        is_overflow = group_id == OTHER_GROUPS_ID
        if is_overflow:
            name: str | None = _OTHER_GROUPS_NAME
        else:
            name = None if by is None else get_group_name(by, group_id, source_names)
        is_compared = name is not None and not is_overflow and event_count >= min_event_count
        groups.append(FeatureGroup(name, event_count, is_compared, is_overflow))
    return groups


def _clip_distinct_counts(estimates: Floats, string_counts: Counts) -> Counts:
    """Round `estimates`, and limit them to the counts that `string_counts` strings can have."""
    return np.minimum(np.maximum(estimates.round(), 1), string_counts).astype(np.int64)


def _estimate_unseen_shares(samples: NDArray[np.void], expected_counts: Floats) -> Floats:
    """Return each cell's share of unseen strings. `expected_counts` is the sample's expected size.

    The seen and the unseen strings each give an estimate, which is imprecise if a few strings are
    most of them. The two are weighted by inverse variance. Without sampling they are equal.
    """
    direct_shares = divide_or_nan(samples["unseen_count"], expected_counts)
    complement_shares = divide_or_nan(expected_counts - samples["seen_count"], expected_counts)
    seen_variances = samples["seen_square_sum"]
    direct_weights = divide_or_nan(seen_variances, seen_variances + samples["unseen_square_sum"])
    shares = complement_shares + direct_weights * (direct_shares - complement_shares)
    return np.clip(shares, 0, 1)
