# Features by field: a bag for each namespace and row, and a dense matrix of named features.

from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memcpy

from vwjson.core.json.shim cimport likely

from vwjson.lazy import np


cdef inline ItemRange _get_example_runs(const ColumnStore* store, int64_t example) noexcept nogil:
    """Return the range of the example's namespace runs, which is empty if `example` is -1."""
    cdef const int64_t* run_offsets = store_get_offsets(store, RUN_OFFSETS)
    if example < 0:
        return ItemRange(0, 0)
    return ItemRange(run_offsets[example], run_offsets[example + 1])


def build_namespace_bags(
    Columns columns not None,
    const int64_t[:, ::1] members not None,
    KeyTable namespaces not None,
    size_t max_items,
):
    """Return the offsets, indices and values of the bags, ordered by namespace and then by row.

    Returns None if the number of bags plus the number of entries would exceed `max_items`.
    """
    matrix_validate_members(columns, members)
    cdef const ColumnStore* store = &columns.store
    cdef const int64_t* feature_offsets = store_get_offsets(store, NAMESPACE_OFFSETS)
    cdef int64_t run_count = store_get_count(store, NAMESPACE_OFFSETS)
    cdef Py_ssize_t row_count = members.shape[0]
    cdef Py_ssize_t bag_count = row_count * namespaces.count
    cdef int64_t total = 0
    cdef Py_ssize_t row, i
    cdef int64_t run, bag, start, size
    cdef ItemRange runs
    if <size_t>bag_count > max_items:
        return None
    offsets = np.zeros(bag_count + 1, np.int64)
    # `bag_ends[bag + 1]` holds the bag's size, then its start, and after filling its end.
    cdef int64_t[::1] bag_ends = offsets
    # By run: the position of its namespace in `namespaces`, or -1.
    cdef Memory position_memory = Memory()
    cdef int* positions = <int*>buffer_push(&position_memory.buffer, sizeof(int) * run_count)
    with nogil:
        for run in range(run_count):
            positions[run] = namespaces.find_position(store_get_namespace_key(store, run))
        for row in range(row_count):
            for i in range(members.shape[1]):
                runs = _get_example_runs(store, members[row, i])
                for run in range(runs.start, runs.stop):
                    if positions[run] >= 0:
                        bag = positions[run] * row_count + row
                        bag_ends[bag + 1] += feature_offsets[run + 1] - feature_offsets[run]
        for bag in range(bag_count):
            size = bag_ends[bag + 1]
            bag_ends[bag + 1] = total
            total += size
    if <size_t>(total + bag_count) > max_items:
        return None

    indices = np.empty(total, np.uint32)
    values = np.empty(total, np.float32)
    cdef uint32_t[::1] bag_indices = indices
    cdef float[::1] bag_values = values
    cdef const uint32_t* store_indices = <uint32_t*>store.columns[<int>INDICES].data
    cdef const float* store_values = <float*>store.columns[<int>VALUES].data
    cdef int64_t destination
    with nogil:
        for row in range(row_count):
            for i in range(members.shape[1]):
                runs = _get_example_runs(store, members[row, i])
                for run in range(runs.start, runs.stop):
                    if positions[run] < 0:
                        continue
                    bag = positions[run] * row_count + row
                    start = feature_offsets[run]
                    size = feature_offsets[run + 1] - start
                    destination = bag_ends[bag + 1]
                    if likely(size == 1):
                        bag_indices[destination] = store_indices[start]
                        bag_values[destination] = store_values[start]
                    else:
                        memcpy(&bag_indices[destination], store_indices + start, 4 * size)
                        memcpy(&bag_values[destination], store_values + start, 4 * size)
                    bag_ends[bag + 1] = destination + size
    return offsets, indices, values


def fill_dense_matrix(
    Columns columns not None,
    const int64_t[:, ::1] members not None,
    KeyTable namespaces not None,
    KeyTable features not None,
    float[:, ::1] out not None,
):
    """Add the value of each feature in `features` to the column of `out` at that key's position.

    The keys of `features` come from `matrix_make_feature_key`. `namespaces` has their namespaces.
    """
    matrix_validate_members(columns, members)
    if out.shape[0] != members.shape[0] or out.shape[1] != features.count:
        raise ValueError(
            f"out must have shape ({members.shape[0]}, {features.count}), "
            f"got ({out.shape[0]}, {out.shape[1]})"
        )
    cdef const ColumnStore* store = &columns.store
    cdef const int64_t* feature_offsets = store_get_offsets(store, NAMESPACE_OFFSETS)
    cdef const uint32_t* hashes = <uint32_t*>store.columns[<int>NAMESPACE_HASHES].data
    cdef const uint32_t* indices = <uint32_t*>store.columns[<int>INDICES].data
    cdef const float* values = <float*>store.columns[<int>VALUES].data
    cdef uint8_t[256] is_group_requested = [0] * 256
    cdef Py_ssize_t row, i
    cdef int64_t run, feature, column
    cdef ItemRange runs
    cdef KeyTableSlot slot
    for slot in (<KeyTableSlot*>namespaces.slots.data)[:1ULL << 64 - namespaces.hash_shift]:
        if slot.key_number:
            is_group_requested[<uint8_t>(slot.key >> 32)] = True
    with nogil:
        for row in range(members.shape[0]):
            for i in range(members.shape[1]):
                runs = _get_example_runs(store, members[row, i])
                for run in range(runs.start, runs.stop):
                    if not is_group_requested[store.columns[<int>NAMESPACE_GROUPS].data[run]]:
                        continue
                    for feature in range(feature_offsets[run], feature_offsets[run + 1]):
                        column = features.find_position(
                            matrix_make_feature_key(hashes[run], indices[feature])
                        )
                        if column >= 0:
                            out[row, column] += values[feature]
