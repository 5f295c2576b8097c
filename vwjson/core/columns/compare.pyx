# Comparing the features, labels, tags and metadata of two sequences of events.

from libc.stdint cimport int64_t, uint32_t
from libc.string cimport memcmp

# For each column that must be equal byte for byte, the name under which a difference is reported.
cdef CString[COLUMN_COUNT] DIFFERENCE_NAMES
DIFFERENCE_NAMES[<int>EVENT_OFFSETS] = b"examples"
DIFFERENCE_NAMES[<int>EVENT_KINDS] = b"examples"
DIFFERENCE_NAMES[<int>EXAMPLE_OFFSETS] = b"features"
DIFFERENCE_NAMES[<int>INDICES] = b"features"
DIFFERENCE_NAMES[<int>VALUES] = b"features"
DIFFERENCE_NAMES[<int>TAG_OFFSETS] = b"tags"
DIFFERENCE_NAMES[<int>TAG_TEXT] = b"tags"


cdef bint _columns_are_equal(
    const ColumnStore* a,
    const StoreExtent* extent_a,
    const ColumnStore* b,
    const StoreExtent* extent_b,
    int column,
) noexcept nogil:
    """Compare one column within the two extents. Offsets may differ by a constant."""
    cdef int level = COLUMN_LEVELS[column]
    cdef int64_t count = extent_a.stop[level] - extent_a.start[level]
    cdef size_t width = store_get_width(a, column)
    cdef int64_t i
    if count != extent_b.stop[level] - extent_b.start[level] or width != store_get_width(b, column):
        return False
    if count * width == 0:
        return True
    cdef const void* data_a = a.columns[column].data + extent_a.start[level] * width
    cdef const void* data_b = b.columns[column].data + extent_b.start[level] * width
    if not COLUMN_TARGET_LEVELS[column]:
        return memcmp(data_a, data_b, count * width) == 0
    cdef int64_t shift = (<int64_t*>data_a)[0] - (<int64_t*>data_b)[0]
    for i in range(1, count + 1):
        if (<int64_t*>data_a)[i] - (<int64_t*>data_b)[i] != shift:
            return False
    return True


cdef bint _run_namespaces_are_equal(
    const ColumnStore* a,
    const StoreExtent* extent_a,
    const ColumnStore* b,
    const StoreExtent* extent_b,
) noexcept nogil:
    """Compare the namespace of each feature, regardless of how features are split into runs.

    The extents must have the same number of features.
    """
    cdef int64_t run_a = extent_a.start[<int>RUNS]
    cdef int64_t run_b = extent_b.start[<int>RUNS]
    cdef int64_t shift = extent_a.start[<int>FEATURES] - extent_b.start[<int>FEATURES]
    cdef int64_t end_difference
    while run_a < extent_a.stop[<int>RUNS] and run_b < extent_b.stop[<int>RUNS]:
        if store_get_namespace_key(a, run_a) != store_get_namespace_key(b, run_b):
            return False
        end_difference = store_get_offsets(a, NAMESPACE_OFFSETS)[run_a + 1] - shift
        end_difference -= store_get_offsets(b, NAMESPACE_OFFSETS)[run_b + 1]
        run_a += end_difference <= 0
        run_b += end_difference >= 0
    return True


cdef bint store_labels_are_equal(
    const LabelSchema* schema, LabelView a, LabelView b
) noexcept nogil:
    """Compare two labels field by field, since equal labels may have different bytes.

    The order of keys determines where lists are stored, and an omitted field equals one that is
    explicitly set to its default.
    """
    cdef const uint32_t* list_a
    cdef const uint32_t* list_b
    cdef const LabelField* field
    cdef size_t count
    cdef int i
    if a.cells[<int>ROLE_CELL] != b.cells[<int>ROLE_CELL]:
        return False
    if (a.cells[<int>PRESENCE_CELL] ^ b.cells[<int>PRESENCE_CELL]) & LABELLED:
        return False
    for i in range(schema.field_count):
        field = &schema.fields[i]
        if not field.is_list:
            if a.cells[field.cell] != b.cells[field.cell]:
                return False
            continue
        list_a = label_cell_get_list(a.items, a.cells[field.cell])
        list_b = label_cell_get_list(b.items, b.cells[field.cell])
        count = list_a[0]
        if count != list_b[0]:
            return False
        if count and memcmp(list_a + 1, list_b + 1, 4 * count * max(field.part_count, 1)):
            return False
    return True


cdef int _is_equivalent_json(ByteSpan a, ByteSpan b, Buffer* scratch) except -1 nogil:
    """Return whether two JSON texts are equal apart from whitespace."""
    if a.size == 0 or b.size == 0:
        return a.size == b.size
    if span_equals(a, b):
        return True
    scratch.size = 0
    json_append_minified(scratch, a.data, a.size)
    cdef size_t size_a = scratch.size
    json_append_minified(scratch, b.data, b.size)
    return span_equals(
        ByteSpan(scratch.data, size_a), ByteSpan(scratch.data + size_a, scratch.size - size_a)
    )


cdef const char* _find_event_difference(
    const ColumnStore* a, size_t event_a, const ColumnStore* b, size_t event_b, Buffer* scratch
) except NULL nogil:
    """Return the name of the first part in which two events differ, or an empty string."""
    cdef StoreExtent extent_a, extent_b
    cdef int column
    cdef int64_t i
    store_find_extent(a, event_a, event_a + 1, &extent_a)
    store_find_extent(b, event_b, event_b + 1, &extent_b)
    for column in range(COLUMN_COUNT):
        if DIFFERENCE_NAMES[column] and not _columns_are_equal(a, &extent_a, b, &extent_b, column):
            return DIFFERENCE_NAMES[column]
    if not _run_namespaces_are_equal(a, &extent_a, b, &extent_b):
        return b"namespaces"
    if not _is_equivalent_json(
        store_get_text(a, META_OFFSETS, META_TEXT, event_a),
        store_get_text(b, META_OFFSETS, META_TEXT, event_b),
        scratch,
    ):
        return b"metadata"
    cdef int64_t first_example_a = extent_a.start[<int>EXAMPLES]
    cdef int64_t first_example_b = extent_b.start[<int>EXAMPLES]
    cdef EventLabels labels_a = store_get_event_labels(a, event_a)
    cdef EventLabels labels_b = store_get_event_labels(b, event_b)
    for i in range(extent_a.stop[<int>EXAMPLES] - first_example_a):
        if labels_a.schema != labels_b.schema:
            return b"labels"
        if labels_a.schema and not store_labels_are_equal(
            labels_a.schema, store_get_label(labels_a, i), store_get_label(labels_b, i)
        ):
            return b"labels"
        if not _is_equivalent_json(
            store_get_text(a, EXAMPLE_META_OFFSETS, EXAMPLE_META_TEXT, first_example_a + i),
            store_get_text(b, EXAMPLE_META_OFFSETS, EXAMPLE_META_TEXT, first_example_b + i),
            scratch,
        ):
            return b"metadata"
    return b""


def find_first_difference(
    Columns a not None, Columns b not None, size_t start_a=0, size_t start_b=0
):
    """Compare events from `start_a` and `start_b` until either sequence ends.

    Line numbers and whitespace are ignored. Returns the number of equal events and the name of the
    part in which the next pair differs, or None if all are equal.
    """
    cdef Py_ssize_t event_count = min(len(a) - <object>start_a, len(b) - <object>start_b)
    cdef Py_ssize_t equal_count = 0
    cdef const char* difference = b""
    cdef Memory scratch = Memory()
    with nogil:
        while equal_count < event_count:
            difference = _find_event_difference(
                &a.store, start_a + equal_count, &b.store, start_b + equal_count, &scratch.buffer
            )
            if difference[0]:
                break
            equal_count += 1
    if not difference[0]:
        return None
    return equal_count, difference.decode()
