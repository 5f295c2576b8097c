"""Build the rows of a sparse matrix in parts, on several threads and within a memory limit."""

from collections.abc import Callable
from contextlib import closing
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vwjson.concurrency.resources import get_cpu_count
from vwjson.concurrency.scheduler import map_ordered
from vwjson.core._core import PADDING_ENTRIES, SORT_BYTES_PER_ENTRY, MatrixBuilder, move_entries

INT32_MAX = 2**31 - 1
PART_ENTRIES = 1 << 17  # Large enough to amortize a task, and small enough for the CPU cache.
_MIN_PARALLEL_PARTS = 4  # With fewer parts, starting threads costs more than it saves.
_BYTES_PER_ENTRY = 8  # A uint32 index and a float32 value.
BYTES_PER_WIDE_ENTRY = 16  # The same, and a copy of the index as int64.

RowExamples = NDArray[np.int64]  # For each matrix row, its example indices, padded with -1.


class CsrMatrix(NamedTuple):
    offsets: NDArray[np.int64]
    indices: NDArray[np.uint32]
    values: NDArray[np.float32]

    def to_signed_arrays(self, max_value: int) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return the offsets and indices: int32 if they and `max_value` fit, otherwise int64."""
        if max(max_value, len(self.indices), len(self.offsets)) <= INT32_MAX:
            return self.offsets.astype(np.int32), self.indices.view(np.int32)
        return self.offsets.copy(), self.indices.astype(np.int64)


class _Part(NamedTuple):
    """A range of rows. Its entries are counted before duplicates are summed."""

    builder: MatrixBuilder
    rows: slice
    entry_count: float
    max_row_length: float


def partition_rows(
    row_count: int, estimated_entries: int, thread_count: int | None
) -> tuple[list[slice], int]:
    """Return the row range of each part, and the number of threads to process them on."""
    part_count = min(estimated_entries // PART_ENTRIES, row_count)
    if part_count >= _MIN_PARALLEL_PARTS:
        thread_count = thread_count or get_cpu_count()
        if thread_count > 1:
            row_ranges = [
                slice(row_count * index // part_count, row_count * (index + 1) // part_count)
                for index in range(part_count)
            ]
            return row_ranges, thread_count
    return [slice(0, row_count)], 1


def assemble_matrix(
    create_builder: Callable[[RowExamples], MatrixBuilder],
    row_examples: RowExamples,
    *,
    bits: int,
    sums_duplicates: bool,
    max_bytes: int,
    thread_count: int | None,
    estimated_entries: int,
) -> CsrMatrix:
    """Count the entries, check them against `max_bytes`, and then build the matrix."""

    def measure_part(rows: slice) -> _Part:
        builder = create_builder(row_examples[rows])
        entry_count, max_row_length = builder.count_entries(max_bytes / _BYTES_PER_ENTRY)
        return _Part(builder, rows, entry_count, max_row_length)

    row_ranges, thread_count = partition_rows(len(row_examples), estimated_entries, thread_count)
    parts = list(map_ordered(measure_part, row_ranges, thread_count, window=len(row_ranges)))
    entry_count = sum(part.entry_count for part in parts)
    max_row_length = max(part.max_row_length for part in parts)
    needs_int64 = bits > 30 or entry_count > INT32_MAX
    result_bytes = entry_count * (BYTES_PER_WIDE_ENTRY if needs_int64 else _BYTES_PER_ENTRY)
    sort_bytes = SORT_BYTES_PER_ENTRY * max_row_length if sums_duplicates else 0  # Per thread.
    if result_bytes + sort_bytes > max_bytes:
        raise MemoryError(
            f"the matrix requires at least {result_bytes + sort_bytes:,.0f} bytes, but max_bytes "
            f"is {max_bytes:,}; use smaller batches or fewer interactions"
        )
    if max_row_length > INT32_MAX:
        raise MemoryError(
            f"a row would have {max_row_length:,.0f} entries; the limit is {INT32_MAX:,}"
        )
    if result_bytes + thread_count * sort_bytes > max_bytes:
        thread_count = 1
    return _build_parts(parts, thread_count, sums_duplicates=sums_duplicates)


def _build_parts(parts: list[_Part], thread_count: int, *, sums_duplicates: bool) -> CsrMatrix:
    """Build each part in its own region of the arrays, and move it to the previous part's end."""
    region_offsets = [0, *accumulate(int(part.entry_count) + PADDING_ENTRIES for part in parts)]
    capacity = region_offsets[-1]
    offsets = np.zeros(parts[-1].rows.stop + 1, np.int64)
    row_ends = offsets[1:]
    indices = np.empty(capacity, np.uint32)
    values = np.empty(capacity, np.float32)

    def build_part(part_index: int) -> int:
        part = parts[part_index]
        region = slice(region_offsets[part_index], region_offsets[part_index + 1])
        return part.builder.build_rows(
            row_ends[part.rows], indices[region], values[region], sums_duplicates
        )

    size = 0
    with closing(map_ordered(build_part, range(len(parts)), thread_count)) as entry_counts:
        for part_index, entry_count in enumerate(entry_counts):
            if part_index > 0:
                move_entries(indices, values, region_offsets[part_index], entry_count, size)
                row_ends[parts[part_index].rows] += size
            size += entry_count
    if size + PADDING_ENTRIES < capacity // 2:  # Copy, to release the unused capacity.
        return CsrMatrix(offsets, indices[:size].copy(), values[:size].copy())
    return CsrMatrix(offsets, indices[:size], values[:size])
