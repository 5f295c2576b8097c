# Sorting a row of a sparse matrix by index, and summing the entries with equal indices.
#
# numpy is fastest at sorting plain integers, especially 32-bit ones, so the sort works on the keys
# below. The position locates the entry's value afterwards, and makes the sort stable.
#
#   | as many of the index's high bits as fit | the entry's position in the row |
#
# Gain: with scipy's sort, `read` and `to_scipy` take up to 1.7x as long, and 3.9x with `-q ::`.

from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy

from vwjson.core.json.shim cimport unlikely


cdef extern from "matrix/numpy_sort.h" namespace "vwjson":
    int numpy_load_sorts() except -1
    int numpy_sort_u32(uint32_t* keys, size_t count, void* array) noexcept nogil
    int numpy_sort_u64(uint64_t* keys, size_t count, void* array) noexcept nogil

cdef enum:
    SORT_SCRATCH_BYTES = 20  # for each entry of a row: two keys, an index and a value

SORT_BYTES_PER_ENTRY = SORT_SCRATCH_BYTES


cdef struct SparseEntries:
    Buffer indices  # uint32
    Buffer values  # float32


cdef inline size_t matrix_count_entries(const SparseEntries* entries) noexcept nogil:
    return entries.indices.size // 4


cdef inline void matrix_truncate_entries(SparseEntries* entries, size_t count) noexcept nogil:
    entries.indices.size = 4 * count
    entries.values.size = 4 * count


cdef inline bint _is_strictly_ascending(const uint32_t* indices, size_t count) noexcept nogil:
    cdef size_t i
    for i in range(1, count):
        if indices[i] <= indices[i - 1]:
            return False
    return True


cdef void _sort_tied_keys(
    uint32_t* keys, size_t count, int position_bits, const uint32_t* indices, uint64_t* wide_keys
) noexcept nogil:
    """Sort each run of `keys` with equal high bits by the full index.

    The keys of such a run keep only their position bits. `wide_keys` is scratch space.
    """
    cdef size_t start = 0
    cdef size_t i, end
    cdef uint32_t position
    cdef uint32_t position_mask = bits_make_low_mask(position_bits)
    for end in range(1, count + 1):
        if end < count and keys[end] ^ keys[start] <= position_mask:
            continue
        if unlikely(end - start > 1):
            for i in range(start, end):
                position = keys[i] & position_mask
                wide_keys[i] = <uint64_t>indices[position] << 32 | position
            numpy_sort_u64(wide_keys + start, end - start, NULL)
            for i in range(start, end):
                keys[i] = <uint32_t>wide_keys[i]
        start = end


cdef int matrix_sort_row(
    SparseEntries* entries, size_t start, int index_bits, Buffer* scratch
) except -1 nogil:
    """Sort the entries from `start` on and sum duplicates. There must be fewer than 2**31."""
    cdef size_t count = matrix_count_entries(entries) - start
    cdef uint32_t* indices = <uint32_t*>entries.indices.data + start
    cdef float* values = <float*>entries.values.data + start
    if _is_strictly_ascending(indices, count):
        return 0
    buffer_reserve(scratch, SORT_SCRATCH_BYTES * count)
    cdef uint64_t* wide_keys = <uint64_t*>scratch.data
    cdef uint32_t* keys = <uint32_t*>(wide_keys + count)
    cdef uint32_t* unsorted_indices = <uint32_t*>memcpy(keys + count, indices, 4 * count)
    cdef float* unsorted_values = <float*>memcpy(keys + 2 * count, values, 4 * count)
    cdef int position_bits = 1
    while count - 1 >> position_bits:
        position_bits += 1
    cdef int omitted_bits = max(index_bits + position_bits - 32, 0)
    cdef uint32_t position_mask = bits_make_low_mask(position_bits)
    cdef uint32_t i, key, position
    for i in range(<uint32_t>count):
        keys[i] = indices[i] >> omitted_bits << position_bits | i
    numpy_sort_u32(keys, count, NULL)
    if omitted_bits:
        _sort_tied_keys(keys, count, position_bits, unsorted_indices, wide_keys)

    cdef size_t unique_count = 0
    cdef uint64_t previous_index = 1ULL << 32  # differs from every index
    for key in keys[:count]:
        position = key & position_mask
        if unlikely(unsorted_indices[position] == previous_index):
            values[unique_count - 1] += unsorted_values[position]
        else:
            previous_index = unsorted_indices[position]
            indices[unique_count] = previous_index
            values[unique_count] = unsorted_values[position]
            unique_count += 1
    matrix_truncate_entries(entries, start + unique_count)
    return 0
