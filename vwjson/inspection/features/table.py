"""The statistics of each feature key in each group, as matrices and as rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vwjson.errors import public

type Counts = NDArray[np.int64]
type Floats = NDArray[np.float64]


@public
class FeatureRow(NamedTuple):
    """The statistics of one feature key in one day or file.

    Attributes:
        group: The day in UTC, or the file name. None without `by`, and for the events without a
            valid timestamp.
        name: The key with its namespace, as `Select(drop=)` takes it.
        count: The number of events that have the key.
        share: `count` as a fraction of the group's events.
        numbers: How many of its values are numbers or booleans. An event may have several values.
        mean: The mean of those values, including zeros, or None if there are none. So are `min`
            and `max`.
        strings: How many of its values are strings.
        distinct: The number of distinct strings.
        unseen_share: The fraction of `strings` that no earlier group had for this key. None in the
            first group, and if there are no strings.
        exact: False if `distinct` and `unseen_share` are estimates, or if the row combines keys or
            groups that exceeded a limit.

    >>> result = vwjson.stats([{"User": {"age": 30}}, {"User": {"age": 0}}, {}], per_feature=True)
    >>> [(row.name, row.count, row.mean) for row in result.features]
    [('User|age', 2, 15.0)]
    """

    group: str | None
    name: str
    count: int  # type: ignore[assignment]
    share: float
    numbers: int
    mean: float | None
    min: float | None
    max: float | None
    strings: int
    distinct: int
    unseen_share: float | None
    exact: bool


class FeatureKey(NamedTuple):
    """A row of a `FeatureTable`.

    Attributes:
        is_overflow: Whether it stands for the keys beyond a limit, which are then its strings.
        sampling_rate: The fraction of its distinct strings that was counted.
        distinct_count: The number of its distinct strings in all groups together.
    """

    name: str
    is_overflow: bool
    sampling_rate: float
    distinct_count: int

    @property
    def is_exact(self) -> bool:
        return self.sampling_rate == 1 and not self.is_overflow


class FeatureGroup(NamedTuple):
    """A column of a `FeatureTable`.

    Attributes:
        is_compared: Whether it is one day or one file, with enough events to look for changes.
        is_overflow: Whether it stands for the groups beyond a limit.
    """

    name: str | None
    event_count: int
    is_compared: bool
    is_overflow: bool


@dataclass(frozen=True, kw_only=True)
class FeatureTable:
    """Matrices with a row for each key and a column for each group. NaN means no value.

    The keys are sorted by name. The days or files are in order, and any other groups follow them.
    """

    keys: list[FeatureKey]
    groups: list[FeatureGroup]
    event_counts: Counts
    number_counts: Counts
    sums: Floats
    square_sums: Floats
    minima: NDArray[np.float32]
    maxima: NDArray[np.float32]
    string_counts: Counts
    distinct_counts: Counts
    unseen_shares: Floats

    @property
    def group_sizes(self) -> Counts:
        return np.array([group.event_count for group in self.groups], np.int64)

    @property
    def compared_group_names(self) -> list[str]:
        return [str(group.name) for group in self.groups if group.is_compared]

    def iter_rows(self) -> Iterator[FeatureRow]:
        """Yield a row for each key and group, also where the group lacks the key."""
        means = divide_or_nan(self.sums, self.number_counts)
        for key_index, key in enumerate(self.keys):
            for group_index, group in enumerate(self.groups):
                cell = (key_index, group_index)
                event_count = self.event_counts.item(cell)
                yield FeatureRow(
                    group=group.name,
                    name=key.name,
                    count=event_count,
                    share=event_count / group.event_count,
                    numbers=self.number_counts.item(cell),
                    mean=_to_optional_float(means[cell]),
                    min=_to_optional_float(self.minima[cell]),
                    max=_to_optional_float(self.maxima[cell]),
                    strings=self.string_counts.item(cell),
                    distinct=self.distinct_counts.item(cell),
                    unseen_share=_to_optional_float(self.unseen_shares[cell]),
                    exact=key.is_exact and not group.is_overflow,
                )


def divide_or_nan(dividends: Counts | Floats, divisors: Counts | Floats) -> Floats:
    """Divide elementwise. The result is NaN where the divisor is 0."""
    quotients: Floats = dividends / np.where(divisors == 0, np.nan, divisors)
    return quotients


def _to_optional_float(value: np.floating) -> float | None:
    """Return None for NaN. A float32 keeps its shortest decimal form, such as 0.1."""
    return None if value != value else float(str(value))
