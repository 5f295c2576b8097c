# Serializing values as JSON, where there is no source text to copy.

from libc.math cimport fabs, isinf, rint
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from vwjson.core.json.shim cimport bits_match_escaped, json_format_double


cdef inline int json_write_separator(Buffer* out) except -1 nogil:
    """Write a comma, unless the next member or item is the first of its container."""
    cdef uint8_t last_byte = out.data[out.size - 1]
    if last_byte == c'{' or last_byte == c'[':
        return 0
    return buffer_append_byte(out, c',')


cdef inline int json_write_key(Buffer* out, const char* key) except -1 nogil:
    """Write a separator, `key` and a colon. `key` must need no escaping."""
    json_write_separator(out)
    buffer_append_byte(out, c'"')
    buffer_append_cstring(out, key)
    return buffer_append_cstring(out, '":')


cdef inline int _write_millionths(Buffer* out, uint64_t millionths) except -1 nogil:
    """Write `millionths` / 1e6 in the same format as simdjson.

    Together with `_write_padded_string`, this makes converting a data frame 20% faster.
    """
    buffer_append_decimal(out, millionths // 1_000_000)
    cdef uint8_t* fraction = <uint8_t*>buffer_push(out, 7)
    cdef uint32_t digits = millionths % 1_000_000
    cdef int trailing_zero_count = 0
    cdef bint is_trailing_zero = True
    cdef int i
    fraction[0] = c'.'
    for i in range(6, 0, -1):
        fraction[i] = c'0' + digits % 10
        is_trailing_zero &= (digits % 10 == 0) & (i > 1)
        trailing_zero_count += is_trailing_zero
        digits //= 10
    out.size -= trailing_zero_count
    return 0


cdef int _write_json_double(Buffer* out, double value) except -1 nogil:
    if isinf(value):
        return buffer_append_cstring(out, "-1e999" if value < 0 else "1e999")
    buffer_reserve(out, 32)
    cdef double millionths = rint(fabs(value) * 1e6)
    if 100 <= millionths < 1e15 and millionths / 1e6 == fabs(value):
        out.data[out.size] = c'-'
        out.size += value < 0  # Keeps the sign without a branch.
        return _write_millionths(out, <uint64_t>millionths)
    out.size += json_format_double(value, out.data + out.size)
    return 0


cdef int json_write_number(Buffer* out, double value) except -1 nogil:
    """Write `value`, without a fraction if it is an integer in the range of uint32."""
    if 0 <= value < 4294967296.0 and value == <uint64_t>value:
        return buffer_append_decimal(out, <uint64_t>value)
    return _write_json_double(out, value)


cdef int json_write_int64(Buffer* out, int64_t value) except -1 nogil:
    if value < 0:
        buffer_append_byte(out, c'-')
    return buffer_append_decimal(out, -<uint64_t>value if value < 0 else <uint64_t>value)


cdef uint64_t float_find_decimal_scale(float value) noexcept nogil:
    """Return 10**n for the fewest decimals n that round-trip `value`, or 0 if it needs too many."""
    cdef double magnitude = fabs(value)
    cdef uint64_t scale = 1
    # With at most ten decimals, rounding to a double first still gives the same float32.
    while magnitude < 1e7 and scale <= 10_000_000_000ULL:
        if <float>(rint(magnitude * scale) / scale) == <float>magnitude:
            return scale
        scale *= 10
    return 0


cdef double float_widen_decimal(float value) noexcept nogil:
    """Return the double with the same decimal form as `value`: 0.1, not 0.10000000149011612."""
    cdef uint64_t scale = float_find_decimal_scale(value)
    return rint(<double>value * scale) / scale if scale else value


cdef int json_write_escaped(Buffer* out, ByteSpan text) except -1 nogil:
    """Write `text` with JSON's escapes, and without quotes."""
    cdef const char* hex_digits = b"0123456789abcdef"
    cdef uint8_t byte
    cdef size_t i
    cdef size_t copied_bytes = 0
    for i in range(text.size):
        byte = text.data[i]
        if byte >= 32 and byte != c'"' and byte != c'\\':
            continue
        buffer_append(out, text.data + copied_bytes, i - copied_bytes)
        buffer_append_byte(out, c'\\')
        if byte == c'\n':
            byte = c'n'
        elif byte == c'\r':
            byte = c'r'
        elif byte == c'\t':
            byte = c't'
        elif byte < 32:
            buffer_append_cstring(out, "u00")
            buffer_append_byte(out, hex_digits[byte >> 4])
            byte = hex_digits[byte & 15]
        buffer_append_byte(out, byte)
        copied_bytes = i + 1
    return buffer_append(out, text.data + copied_bytes, text.size - copied_bytes)


cdef int json_write_string(Buffer* out, ByteSpan text) except -1 nogil:
    buffer_append_byte(out, c'"')
    json_write_escaped(out, text)
    return buffer_append_byte(out, c'"')


cdef inline int _write_padded_string(Buffer* out, ByteSpan text) except -1 nogil:
    """Like `json_write_string`, but faster. 16 bytes must be readable at `text.data`."""
    if text.size > 16 or bits_match_escaped(text.data) & bits_make_low_mask(text.size):
        return json_write_string(out, text)
    cdef uint8_t* destination = <uint8_t*>buffer_push(out, text.size + 2)
    memcpy(destination + 1, text.data, 16)
    destination[0] = c'"'
    destination[text.size + 1] = c'"'
    return 0


cdef inline int json_write_escaped_key(Buffer* out, ByteSpan key) except -1 nogil:
    """Like `json_write_key`, for a `key` from the tape, which may need escaping."""
    json_write_separator(out)
    _write_padded_string(out, key)
    return buffer_append_byte(out, c':')


cdef int json_write_value(
    Buffer* out, const Document* doc, Node node, bint keeps_nulls
) except -1 nogil:
    """Serialize `node`. Object members that are null are omitted unless `keeps_nulls` is set."""
    cdef uint8_t kind = dom_get_kind(doc, node)
    cdef Node child = node + 1
    if kind == STRING:
        return _write_padded_string(out, dom_get_string(doc, node))
    if kind == INT64:
        return json_write_int64(out, <int64_t>doc.tape.words[node + 1])
    if kind == UINT64:
        return buffer_append_decimal(out, doc.tape.words[node + 1])
    if kind == DOUBLE:
        if doc.tape.words[node] & FLOAT32_SOURCE_BIT:
            return _write_json_double(out, float_widen_decimal(<float>dom_get_double(doc, node)))
        return _write_json_double(out, dom_get_double(doc, node))
    if kind == NULL_VALUE:
        return buffer_append_cstring(out, "null")
    if not dom_is_container_kind(kind):
        return buffer_append_cstring(out, "true" if kind == TRUE_VALUE else "false")
    buffer_append_byte(out, kind)
    while child < dom_get_end(doc, node):
        if kind == ARRAY:
            json_write_separator(out)
            json_write_value(out, doc, child, keeps_nulls)
        else:
            child += 1
            if keeps_nulls or not dom_is_null(doc, child):
                json_write_escaped_key(out, dom_get_string(doc, child - 1))
                json_write_value(out, doc, child, keeps_nulls)
        child = dom_get_next(doc, child)
    return buffer_append_byte(out, dom_get_kind(doc, child))
