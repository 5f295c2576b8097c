# The examples that form each row of a matrix.
#
# `members[row]` lists the indices of the row's examples, padded with -1.

from libc.stdint cimport int64_t, uint32_t

from vwjson.lazy import np


cdef int matrix_validate_members(Columns columns, const int64_t[:, ::1] members) except -1:
    """Check that all `members` are examples of `columns`, and freeze the columns."""
    cdef int64_t index_limit = store_get_count(&columns.store, EXAMPLE_OFFSETS)
    cdef Py_ssize_t row, i
    for row in range(members.shape[0]):
        for i in range(members.shape[1]):
            if members[row, i] >= index_limit:
                raise IndexError(
                    f"members must be example indices below {index_limit}, got {members[row, i]}"
                )
    columns.is_frozen = True
    return 0


def build_action_members(Columns columns not None):
    """Return a row for each action: its index, and that of its event's shared example or -1.

    An example without a role counts as an action.
    """
    cdef const ColumnStore* store = &columns.store
    cdef const int64_t* event_offsets = store_get_offsets(store, EVENT_OFFSETS)
    cdef Memory members = Memory()
    cdef EventLabels labels
    cdef int64_t example, first_example, shared_example
    cdef uint32_t role
    cdef size_t event
    with nogil:
        for event in range(store_get_count(store, EVENT_OFFSETS)):
            labels = store_get_event_labels(store, event)
            first_example = event_offsets[event]
            shared_example = -1
            for example in range(first_example, event_offsets[event + 1]):
                role = NO_ROLE
                if labels.schema:
                    role = store_get_label(labels, example - first_example).cells[<int>ROLE_CELL]
                if role == SHARED:
                    shared_example = example
                elif role == ACTION or role == NO_ROLE:
                    buffer_append_u64(&members.buffer, example)
                    buffer_append_u64(&members.buffer, shared_example)
    return members.to_array(np.int64).reshape(-1, 2)
