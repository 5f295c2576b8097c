"""Building the core's reward table from the records of the reward pre-scan.

A target is an event, or a slot of a ccb event. A late record is a reward or a confirmation on a
line without examples. A status is a line kind (joined, unmatched or expired) or one of the errors
in `SCAN_RECORD_KINDS`; the higher the value, the worse the status.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vwjson.core._core import (
    LINE_KINDS,
    SCAN_RECORD_KINDS,
    UNKNOWN_TIME,
    Memory,
    fill_running_totals,
    get_reward_row_dtype,
    get_scan_record_dtype,
)
from vwjson.filters.config import get_window_microseconds
from vwjson.filters.select import Select

type StructuredArray = NDArray[np.void]

_SCAN_RECORD_DTYPE = get_scan_record_dtype()
_REWARD_ROW_DTYPE = get_reward_row_dtype()
# A subset of the scan record's fields, packed because there is one record for each event.
_TARGET_DTYPE = np.dtype([("key", "S16"), ("time", "i8"), ("kind", "i1"), ("line_kind", "i1")])

# The time of a row that is not a reward, which sorts it before the rewards of its key.
_STATUS_ROW_TIME = np.iinfo(np.int64).min
_MAX_EVENT_COUNT = np.iinfo(_REWARD_ROW_DTYPE["event_count"].str).max

_EVENT = LINE_KINDS.index("event")
_JOINED = LINE_KINDS.index("joined_reward")
_UNMATCHED = LINE_KINDS.index("unmatched_reward")
_EXPIRED = LINE_KINDS.index("expired_reward")
_REWARD = SCAN_RECORD_KINDS["reward"]


class _Matches(NamedTuple):
    """For each late record: its target's key, the number of targets with it, and its status."""

    target_keys: NDArray[np.bytes_]
    target_counts: NDArray[np.int64]
    statuses: NDArray[np.int64]


def build_join_table(blocks: Iterable[Memory], select: Select) -> StructuredArray:
    """Return the sorted table for `select.rewards`.

    It has a row for each joined record, under its target's key, and a row with the status of each
    line of late records, under the line's key.
    """
    late_records, target_blocks = _split_scan_records(blocks)
    matches = _match_late_records(late_records, target_blocks, select)
    line_keys, line_statuses = _compute_line_statuses(late_records["line_key"], matches.statuses)
    is_line_joined = line_statuses[line_keys.searchsorted(late_records["line_key"])] == _JOINED
    is_joined = (matches.statuses == _JOINED) & is_line_joined
    if select.dedupe:
        is_joined &= ~_find_duplicate_records(late_records)
    joined_indices = np.flatnonzero(is_joined)
    joined_kinds = late_records["kind"][joined_indices]
    joined_times = np.where(
        joined_kinds == _REWARD, late_records["time"][joined_indices], _STATUS_ROW_TIME
    )

    # The lines' rows come first in these arrays, and then the joined records' rows.
    keys = np.concatenate([line_keys, matches.target_keys[joined_indices]])
    times = np.concatenate([np.full(len(line_keys), _STATUS_ROW_TIME), joined_times])
    # Each row is written directly to its sorted position, so the table is never copied.
    positions = np.lexsort((times, keys)).argsort()
    table = np.zeros(len(positions), _REWARD_ROW_DTYPE)
    table["key"][positions] = keys
    table["time"][positions] = times
    table["kind"][positions] = np.concatenate([line_statuses, joined_kinds])
    joined_positions = positions[len(line_keys) :]
    table["value"][joined_positions] = late_records["value"][joined_indices]
    table["order"][joined_positions] = joined_indices
    table["event_count"][joined_positions] = matches.target_counts[joined_indices].clip(
        max=_MAX_EVENT_COUNT
    )
    fill_running_totals(table.view(np.uint8))
    return table


def build_filter_table(blocks: Iterable[Memory], select: Select) -> StructuredArray:
    """Return a sorted table with the event's line kind for each id that also has a late reward.

    An id is selected if any of its events is, or with `select.dedupe`, if the first one is.
    """
    late_records, target_blocks = _split_scan_records(blocks)
    keys = np.unique(late_records["key"])
    first_targets, target_counts = _find_first_targets(keys, target_blocks)
    if not select.dedupe:
        for targets in target_blocks:
            key_indices, _ = _match_keys(keys, targets[targets["line_kind"] == _EVENT])
            first_targets["line_kind"][key_indices] = _EVENT
    first_targets = first_targets[target_counts > 0]
    table = np.zeros(len(first_targets), _REWARD_ROW_DTYPE)
    table["key"] = first_targets["key"]
    table["time"] = _STATUS_ROW_TIME
    table["kind"] = first_targets["line_kind"]
    return table


def _split_scan_records(blocks: Iterable[Memory]) -> tuple[StructuredArray, list[StructuredArray]]:
    """Return the late records of all blocks, and the targets of each block."""
    target_fields = list(_TARGET_DTYPE.names or ())
    target_blocks = []
    late_blocks = [np.empty(0, _SCAN_RECORD_DTYPE)]
    for block in blocks:
        records = block.to_array(_SCAN_RECORD_DTYPE)
        is_late = records["kind"] >= _REWARD  # a reward or a confirmation
        late_blocks.append(records[is_late])
        target_blocks.append(records[target_fields][~is_late].astype(_TARGET_DTYPE))
    return np.concatenate(late_blocks), target_blocks


def _match_keys(
    sorted_keys: NDArray[np.bytes_], targets: StructuredArray
) -> tuple[NDArray[np.intp], StructuredArray]:
    """Return the key indices and the records of the targets whose key is in `sorted_keys`."""
    if len(sorted_keys) == 0:
        return np.empty(0, np.intp), targets[:0]
    key_indices = sorted_keys.searchsorted(targets["key"]).clip(max=len(sorted_keys) - 1)
    is_match = sorted_keys[key_indices] == targets["key"]
    return key_indices[is_match], targets[is_match]


def _find_first_targets(
    sorted_keys: NDArray[np.bytes_], target_blocks: list[StructuredArray]
) -> tuple[StructuredArray, NDArray[np.int64]]:
    """Return each key's first target (zeros if it has none), and its number of targets."""
    first_targets = np.zeros(len(sorted_keys), _TARGET_DTYPE)
    target_counts = np.zeros(len(sorted_keys), np.int64)
    for targets in reversed(target_blocks):  # An earlier block overwrites a later one.
        key_indices, matched_targets = _match_keys(sorted_keys, targets)
        unique_key_indices, first_indices, counts = np.unique(
            key_indices, return_index=True, return_counts=True
        )
        first_targets[unique_key_indices] = matched_targets[first_indices]
        target_counts[unique_key_indices] += counts
    return first_targets, target_counts


def _match_late_records(
    late_records: StructuredArray, target_blocks: list[StructuredArray], select: Select
) -> _Matches:
    keys = np.unique(np.concatenate([late_records["key"], late_records["event_key"]]))
    first_targets, target_counts = _find_first_targets(keys, target_blocks)
    record_key_indices = keys.searchsorted(late_records["key"])
    event_key_indices = keys.searchsorted(late_records["event_key"])
    # If no slot matches a record's Index, the EventId alone is its key.
    key_indices = np.where(
        target_counts[record_key_indices] > 0, record_key_indices, event_key_indices
    )
    targets = first_targets[key_indices]

    statuses = np.full(len(late_records), _JOINED)
    window_microseconds = get_window_microseconds(select)
    if window_microseconds is not None:
        statuses[late_records["time"] - targets["time"] > window_microseconds] = _EXPIRED
        statuses[late_records["time"] == UNKNOWN_TIME] = SCAN_RECORD_KINDS["missing_time"]
    has_slots = targets["kind"] == SCAN_RECORD_KINDS["slotted_event"]
    statuses[has_slots & (late_records["kind"] == _REWARD)] = SCAN_RECORD_KINDS["missing_slot"]
    statuses[targets["kind"] == 0] = _UNMATCHED
    return _Matches(
        target_keys=targets["key"], target_counts=target_counts[key_indices], statuses=statuses
    )


def _compute_line_statuses(
    line_keys: NDArray[np.bytes_], statuses: NDArray[np.int64]
) -> tuple[NDArray[np.bytes_], NDArray[np.int64]]:
    """Return the sorted distinct `line_keys`, and the worst status of each line's records."""
    unique_keys, line_indices = np.unique(line_keys, return_inverse=True)
    line_statuses = np.zeros(len(unique_keys), np.int64)
    np.maximum.at(line_statuses, line_indices, statuses)
    return unique_keys, line_statuses


def _find_duplicate_records(late_records: StructuredArray) -> NDArray[np.bool_]:
    """Return whether each record's line is identical to an earlier line.

    A line without a time is never a duplicate, since it may be a second click.
    """
    line_starts = np.flatnonzero(late_records["is_first_in_line"])
    _, first_occurrences = np.unique(late_records["line_key"][line_starts], return_index=True)
    is_duplicate_line = np.ones(len(line_starts), bool)
    is_duplicate_line[first_occurrences] = False
    line_indices = late_records["is_first_in_line"].cumsum() - 1
    is_duplicate: NDArray[np.bool_] = is_duplicate_line[line_indices]
    is_duplicate[late_records["time"] == UNKNOWN_TIME] = False
    return is_duplicate
