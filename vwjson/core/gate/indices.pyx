# Encoding GATE instances as vocabulary indices instead of hashes.
#
# A worker encodes its block as a stream of 32-bit cells. `GateArrays` then splits the streams, in
# input order, into an array for each column.
#
#   instance   the element count; then for each element, its values and its target, if it has one
#   value      an index; a float64 in two cells; or a list's length and then its indices

from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memcpy


cdef inline int64_t _get_vocabulary_index(
    EventState* event, const WordIndex* vocabulary, Node node
) except -1 nogil:
    """Return the index of a string or a boolean, or else the index for unknown words."""
    cdef ByteSpan word
    if dom_get_kind(&event.doc, node) == STRING:
        word = dom_get_string(&event.doc, node)
    elif dom_get_kind(&event.doc, node) == TRUE_VALUE:
        word = ByteSpan(b"true\0\0\0\0", 4)  # padded, since the lookup reads 8 bytes at a time
    else:
        word = ByteSpan(b"false\0\0\0", 5)
    # A word's number is its index plus 1, and 0 means none.
    cdef int64_t number = word_table_find_slot(vocabulary, word).number or vocabulary.unknown_number
    if number == 0:
        error_raise_expected(
            event, node, "a value that the meta file counts, as the column is one-hot"
        )
    return number - 1


cdef uint32_t* _encode_gate_list(
    EventState* event, const GateColumn* column, Node node, uint32_t* out
) except NULL nogil:
    """Write a list, truncated to `max_length`, and return the end of its cells.

    A scalar is a list of one item.
    """
    cdef const Document* doc = &event.doc
    cdef Node start = node
    cdef Node end = node + 1
    cdef size_t i
    if dom_get_kind(doc, node) == ARRAY:
        start = node + 1
        end = dom_get_end(doc, node)
        for i in range(start, end):
            error_check_kind(event, i, STRING, "a string")
    elif dom_get_kind(doc, node) == STRING and dom_get_string(doc, node).size == 0:
        end = start  # a missing value

    cdef size_t item_count = end - start
    cdef size_t kept_count = min(item_count, column.max_length or item_count)
    cdef size_t removed_count = item_count - kept_count
    cdef size_t gap_index = kept_count  # the number of kept items before any removed in the middle
    if column.truncation == GATE_TRUNCATE_MIDDLE:
        gap_index = (kept_count + 1) // 2
    elif column.truncation == GATE_TRUNCATE_LEFT:
        start += removed_count
    elif column.truncation == GATE_TRUNCATE_BOTH:
        start += removed_count // 2
    cdef Node item
    out[0] = kept_count
    for i in range(kept_count):
        item = start + i + (removed_count if i >= gap_index else 0)
        out[1 + i] = _get_vocabulary_index(event, column.vocabulary, item)
    return out + 1 + kept_count


cdef inline uint32_t* _encode_gate_element(
    EventState* event, Node element, uint32_t* out
) except NULL nogil:
    """Write an element's values, and return the end of their cells."""
    cdef const Document* doc = &event.doc
    gate_check_element(event, element, is_valid=dom_get_kind(doc, element) == ARRAY)
    cdef const GateColumn* column = gate_get_export(event).columns
    cdef const GateColumn* columns_end = column + gate_get_export(event).column_count
    cdef Node node = element + 1
    cdef Node end = dom_get_end(doc, element)
    cdef double number = 0
    while column < columns_end and node < end:
        if column.type == GATE_NOMINAL:
            gate_check_nominal(event, column, node)
            out[0] = _get_vocabulary_index(event, column.vocabulary, node)
            out += 1
            node += 1
        elif column.type == GATE_LIST:
            gate_check_nominal(event, column, node)
            out = _encode_gate_list(event, column, node, out)
            node = dom_get_next(doc, node)
        else:
            gate_read_numeric(event, node, &number)
            memcpy(out, &number, sizeof(number))
            out += 2
            node = dom_get_next(doc, node)
        column += 1
    gate_check_element(event, element, is_valid=column == columns_end and node == end)
    return out


cdef int gate_encode_instance(EventState* event) except -1 nogil:
    """Write the instance's cells to `event.scratch`."""
    cdef GateInstance instance
    cdef size_t i
    gate_locate_instance(event, &instance)
    # Each word of the DOM's tape produces at most two cells.
    buffer_reserve(&event.scratch, 8 * dom_get_end(&event.doc, 0) + 8)
    cdef uint32_t* out = <uint32_t*>event.scratch.data
    cdef Node element = instance.first_element
    out[0] = instance.element_count
    out += 1
    for i in range(instance.element_count):
        out = _encode_gate_element(event, element, out)
        element = dom_get_next(&event.doc, element)
        if instance.first_target:
            out[0] = gate_read_target(event, instance.first_target + i)
            out += 1
    event.scratch.size = <uint8_t*>out - event.scratch.data
    return 0
