# A cursor over one line of VW's text format.
#
#   0.5 2 'tag|name:2 word key:1.5 key:word :3 | word
#   label  tag└ a namespace, with its scale  ┘ └ the default namespace

from libc.stdint cimport uint8_t, uint32_t

from vwjson.core.json.shim cimport bits_find_lowest, bits_match_name_delimiters, unlikely


cdef struct TextCursor:
    const uint8_t* position
    const uint8_t* end


cdef inline bint text_is_blank(uint8_t byte) noexcept nogil:
    return byte == c' ' or byte == c'\t'


cdef inline bint text_is_token_end(
    const TextCursor* cursor, const uint8_t* position
) noexcept nogil:
    return position == cursor.end or text_is_blank(position[0]) or position[0] == c'|'


cdef inline Node text_get_node(const EventState* event, const uint8_t* position) noexcept nogil:
    """Return the node for `position`. Text has no tape, so a node is a 1-based byte offset."""
    return position - event.doc.text.data + 1


cdef inline ByteSpan text_read_name(TextCursor* cursor) noexcept nogil:
    """Advance to the next name delimiter or the end, and return the bytes before it."""
    cdef const uint8_t* start = cursor.position
    cdef const uint8_t* position = start
    cdef uint32_t delimiter_mask = bits_match_name_delimiters(position)
    while unlikely(not delimiter_mask):
        position += 16
        delimiter_mask = bits_match_name_delimiters(position) if position < cursor.end else 1
    position += bits_find_lowest(delimiter_mask)
    cursor.position = position if position < cursor.end else cursor.end
    return ByteSpan(start, cursor.position - start)
