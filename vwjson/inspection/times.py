"""The range of the events' timestamps."""

from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from vwjson.batch.ragged import Texts
from vwjson.core._core import UNKNOWN_TIME, parse_timestamps


class TimeSummary(TypedDict):
    """The type of `Stats.time`. If `count` is 0, `first`, `last` and `seconds` are None."""

    count: int
    unreadable: int
    first: str | None
    last: str | None
    seconds: int | None


class TimeRange:
    """Counts valid and invalid timestamps, and tracks the earliest and latest to the second."""

    def __init__(self) -> None:
        self._valid_count = 0
        self._invalid_count = 0
        # Either empty, or the minimum and the maximum.
        self._bounds: NDArray[np.datetime64] = np.empty(0, "datetime64[s]")

    def add_timestamps(self, timestamps: Texts) -> None:
        """Add ISO 8601 timestamps. Empty strings are ignored."""
        microseconds = parse_timestamps(timestamps.offsets, timestamps.values)
        microseconds = microseconds[microseconds != UNKNOWN_TIME]
        nonempty_count = int(np.count_nonzero(np.diff(timestamps.offsets)))
        self._valid_count += len(microseconds)
        self._invalid_count += nonempty_count - len(microseconds)
        self._extend_bounds(microseconds.view("datetime64[us]").astype("datetime64[s]"))

    def merge(self, other: TimeRange) -> None:
        self._valid_count += other._valid_count
        self._invalid_count += other._invalid_count
        self._extend_bounds(other._bounds)

    def summarize(self) -> TimeSummary:
        summary: TimeSummary = {
            "count": self._valid_count,
            "unreadable": self._invalid_count,
            "first": None,
            "last": None,
            "seconds": None,
        }
        if self._valid_count:
            earliest, latest = self._bounds
            summary["first"] = f"{earliest}Z"
            summary["last"] = f"{latest}Z"
            summary["seconds"] = int(np.ptp(self._bounds.view(np.int64)))
        return summary

    def _extend_bounds(self, times: NDArray[np.datetime64]) -> None:
        times = np.append(self._bounds, times)
        if len(times):
            self._bounds = np.array([times.min(), times.max()])
