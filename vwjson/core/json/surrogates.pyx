# Lone surrogates: escapes such as \ud83c without the other half of the pair. JSON's grammar allows
# them, and a logger writes one when it truncates UTF-16 text, but simdjson rejects the document.
#
# On the tape, one is stored as the three bytes that UTF-8 would give its code point (WTF-8), so
# that different strings stay different. Those bytes are invalid UTF-8 and must reach no output.

from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy

cdef enum:
    UNICODE_ESCAPE_BYTES = 6
    ENCODED_SURROGATE_BYTES = 3


cdef struct StringCursor:
    size_t source_offset  # In the JSON text.
    size_t decoded_offset  # In the decoded string.


cdef int32_t _read_unicode_escape(ByteSpan text, size_t offset) noexcept nogil:
    """Return the code unit of the Unicode escape at `offset`, or -1 if there is none."""
    cdef int32_t code_unit = 0
    cdef uint8_t byte
    cdef size_t i
    if offset + UNICODE_ESCAPE_BYTES > text.size:
        return -1
    if not span_starts_with(span_skip(text, offset), "\\u"):
        return -1
    for i in range(offset + 2, offset + UNICODE_ESCAPE_BYTES):
        byte = text.data[i]
        if byte_is_digit(byte):
            code_unit = 16 * code_unit + byte - c'0'
        elif c'a' <= byte | 32 <= c'f':
            code_unit = 16 * code_unit + (byte | 32) - c'a' + 10
        else:
            return -1
    return code_unit


cdef int32_t _find_lone_surrogate(ByteSpan text, StringCursor* cursor) noexcept nogil:
    """Advance `cursor` past the next lone surrogate of a JSON string, and return its code unit.

    Returns 0 at the closing quote.
    """
    cdef int32_t code_unit
    while cursor.source_offset < text.size and text.data[cursor.source_offset] != c'"':
        code_unit = _read_unicode_escape(text, cursor.source_offset)
        if code_unit < 0:
            cursor.source_offset += 2 if text.data[cursor.source_offset] == c'\\' else 1
            cursor.decoded_offset += 1
            continue
        cursor.source_offset += UNICODE_ESCAPE_BYTES
        if 0xd800 <= code_unit < 0xdc00 and (
            0xdc00 <= _read_unicode_escape(text, cursor.source_offset) < 0xe000
        ):
            cursor.source_offset += UNICODE_ESCAPE_BYTES
            cursor.decoded_offset += 4
            continue
        cursor.decoded_offset += 1 if code_unit < 0x80 else 2 if code_unit < 0x800 else 3
        if 0xd800 <= code_unit < 0xe000:
            return code_unit
    return 0


cdef void json_mask_lone_surrogates(Document* doc, size_t quote_offset) noexcept nogil:
    """In `doc.masked_text`, replace one string's lone surrogates by U+FFFD, of equal size."""
    cdef StringCursor cursor = StringCursor(quote_offset + 1, 0)
    while _find_lone_surrogate(doc.text, &cursor):
        memcpy(doc.masked_text.data + cursor.source_offset - 4, b"fffd", 4)
        doc.has_lone_surrogates = True


cdef void json_restore_lone_surrogates(
    Document* doc, size_t quote_offset, Node node
) noexcept nogil:
    """Undo `json_mask_lone_surrogates` in the decoded string at `node`."""
    cdef StringCursor cursor = StringCursor(quote_offset + 1, 0)
    cdef int32_t code_unit = _find_lone_surrogate(doc.text, &cursor)
    cdef uint8_t* encoded
    while code_unit:
        encoded = <uint8_t*>dom_get_string(doc, node).data + cursor.decoded_offset
        encoded -= ENCODED_SURROGATE_BYTES
        encoded[0] = 0xed
        encoded[1] = 0x80 | code_unit >> 6 & 0x3f
        encoded[2] = 0x80 | code_unit & 0x3f
        code_unit = _find_lone_surrogate(doc.text, &cursor)


cdef inline bint _is_encoded_surrogate(const uint8_t* encoded) noexcept nogil:
    return encoded[0] == 0xed and encoded[1] >= 0xa0


cdef size_t json_count_encoded_surrogates(ByteSpan decoded) noexcept nogil:
    cdef size_t offset = 0
    cdef size_t count = 0
    while offset + ENCODED_SURROGATE_BYTES <= decoded.size:
        count += _is_encoded_surrogate(decoded.data + offset)
        offset += 1
    return count


cdef int json_escape_encoded_surrogates(Buffer* out, size_t start) except -1 nogil:
    """Make `out` valid UTF-8 from `start` on, by replacing each surrogate with its JSON escape."""
    cdef const char* hex_digits = b"0123456789abcdef"
    cdef size_t source = out.size
    cdef size_t count = json_count_encoded_surrogates(ByteSpan(out.data + start, out.size - start))
    cdef int32_t low_bits
    if count == 0:
        return 0
    buffer_push(out, count * (UNICODE_ESCAPE_BYTES - ENCODED_SURROGATE_BYTES))
    cdef size_t target = out.size
    while source < target:  # Backwards, so that no unread byte is overwritten.
        if _is_encoded_surrogate(out.data + source - ENCODED_SURROGATE_BYTES):
            source -= ENCODED_SURROGATE_BYTES
            target -= UNICODE_ESCAPE_BYTES
            low_bits = (out.data[source + 1] & 0x3f) << 6 | out.data[source + 2] & 0x3f
            memcpy(out.data + target, b"\\ud", 3)
            out.data[target + 3] = hex_digits[low_bits >> 8]
            out.data[target + 4] = hex_digits[low_bits >> 4 & 15]
            out.data[target + 5] = hex_digits[low_bits & 15]
        else:
            source -= 1
            target -= 1
            out.data[target] = out.data[source]
    return 0
