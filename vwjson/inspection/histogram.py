"""A streaming histogram with exact counts, in constant memory."""

import math
from fractions import Fraction
from typing import NotRequired, TypedDict

import numpy as np
from numpy.typing import NDArray

MAX_BINS = 256
_FLOAT32_MANTISSA_BITS = 24

type _Values = NDArray[np.float64]
type _Counts = NDArray[np.int64]


class ValueCount(TypedDict):
    value: float
    count: int


# The half-open interval [from, below). `from` is a keyword, which rules out the class syntax.
BinCount = TypedDict("BinCount", {"from": float, "below": float, "count": int})


class HistogramSummary(TypedDict):
    """The distribution of one quantity. Exactly one of `values` and `bins` is present.

    `count` excludes NaN. If it is 0, `min`, `mean` and `max` are None.
    """

    count: int
    nan: int
    min: float | None
    mean: float | None
    max: float | None
    values: NotRequired[list[ValueCount]]
    bins: NotRequired[list[BinCount]]


class Histogram:
    """Counts each distinct value, or each bin once there are over `MAX_BINS` distinct values.

    The bin width is a power of two, and the edges are multiples of it. A wider bin is therefore
    an exact union of narrower ones, and the result does not depend on the input order.
    """

    def __init__(self) -> None:
        self._values: _Values = np.empty(0)  # Distinct values, or the lower edges of bins.
        self._counts: _Counts = np.empty(0, np.int64)
        self._bin_width = 0.0  # 0 while each value is counted separately.
        self._minimum = math.inf
        self._maximum = -math.inf
        self._sum = Fraction()  # Exact, because rounding errors would depend on the order.
        self._nan_count = 0
        self._is_float = False

    def add_values(self, values: NDArray[np.number]) -> None:
        """Count `values`, whose dtype must be float32 or an integer type."""
        self._is_float = values.dtype.kind == "f"
        distinct_values, counts = np.unique(values, return_counts=True)
        if len(distinct_values) and np.isnan(distinct_values[-1]):
            self._nan_count += int(counts[-1])
            distinct_values = distinct_values[:-1]
            counts = counts[:-1]
        if not len(distinct_values):
            return
        float_values = distinct_values.astype(np.float64) + 0.0  # Converts -0.0 to 0.0.
        if self._is_float:
            self._sum += _sum_exactly(float_values, counts)
        else:
            self._sum += int(distinct_values @ counts)
        self._add_counts(float_values, counts, minimum=float_values[0], maximum=float_values[-1])

    def merge(self, other: Histogram) -> None:
        self._is_float |= other._is_float
        self._nan_count += other._nan_count
        self._sum += other._sum
        self._bin_width = self._bin_width or other._bin_width
        if len(other._values):
            self._add_counts(
                other._values, other._counts, minimum=other._minimum, maximum=other._maximum
            )

    def summarize(self, max_rows: int = MAX_BINS) -> HistogramSummary:
        """Return `values` if at most `max_rows` distinct values occur, and otherwise `bins`."""
        total_count = int(self._counts.sum())
        summary: HistogramSummary = {
            "count": total_count,
            "nan": self._nan_count,
            "min": None,
            "mean": None,
            "max": None,
        }
        if total_count:
            summary["min"] = self._to_python_number(self._minimum)
            summary["mean"] = float(self._sum / total_count)
            summary["max"] = self._to_python_number(self._maximum)
        if self._bin_width or len(self._values) > max_rows:
            summary["bins"] = self._list_bins(max_rows)
        else:
            summary["values"] = [
                {"value": self._to_python_number(value), "count": count}
                for value, count in zip(self._values, self._counts.tolist(), strict=True)
            ]
        return summary

    def _add_counts(
        self, values: _Values, counts: _Counts, *, minimum: float, maximum: float
    ) -> None:
        self._minimum = min(self._minimum, minimum)
        self._maximum = max(self._maximum, maximum)
        values = np.append(self._values, values)
        counts = np.append(self._counts, counts)
        if self._bin_width or len(np.unique(values)) > MAX_BINS:
            self._bin_width = _choose_bin_width(self._minimum, self._maximum, MAX_BINS)
        self._values, self._counts = _aggregate_counts(values, counts, self._bin_width)

    def _list_bins(self, max_bins: int) -> list[BinCount]:
        """Return at most `max_bins` consecutive bins, including the empty ones."""
        width = _choose_bin_width(self._minimum, self._maximum, max_bins)
        edges, counts = _aggregate_counts(self._values, self._counts, width)
        counts_by_edge = dict(zip(edges.tolist(), counts.tolist(), strict=True))
        all_edges = np.arange(edges[0] / width, edges[-1] / width + 1) * width
        return [
            {"from": edge, "below": edge + width, "count": counts_by_edge.get(edge, 0)}
            for edge in all_edges.tolist()
        ]

    def _to_python_number(self, value: float) -> float:
        """Return an int, or the shortest decimal that round-trips as a float32."""
        return float(str(np.float32(value))) if self._is_float else int(value)


def _sum_exactly(values: _Values, counts: _Counts) -> Fraction:
    """Return the sum of `values * counts`, where each value is representable as a float32.

    A float32 mantissa has 24 bits, so a float64 can add 2**29 values with the same exponent
    without rounding.
    """
    mantissas, exponents = np.frexp(values)
    min_exponent = int(exponents.min())
    integer_mantissas = np.ldexp(mantissas, _FLOAT32_MANTISSA_BITS)
    sums_by_exponent = np.bincount(exponents - min_exponent, integer_mantissas * counts).tolist()
    total = sum(int(subtotal) << shift for shift, subtotal in enumerate(sums_by_exponent))
    return total * Fraction(2) ** (min_exponent - _FLOAT32_MANTISSA_BITS)


def _choose_bin_width(minimum: float, maximum: float, max_bins: int) -> float:
    """Return the smallest power of two that covers the range in at most `max_bins` bins."""
    width = 2.0 ** math.floor(math.log2((maximum - minimum) / max_bins))
    while maximum // width - minimum // width >= max_bins:
        width *= 2
    return width


def _aggregate_counts(
    values: _Values, counts: _Counts, bin_width: float
) -> tuple[_Values, _Counts]:
    """Sum `counts` by lower bin edge, or by value if `bin_width` is 0."""
    if bin_width:
        values = np.floor(values / bin_width) * bin_width
    distinct_values, value_indices = np.unique(values, return_inverse=True)
    return distinct_values, np.bincount(value_indices, counts).astype(np.int64)
