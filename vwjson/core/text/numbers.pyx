# Recognizing and parsing the numbers of VW's text format.

from libc.stdint cimport uint8_t, uint64_t

from vwjson.core.json.shim cimport json_parse_double, unlikely

# The powers of ten that are exact in a double.
cdef double[23] POWERS_OF_TEN = [10.0 ** power for power in range(23)]


cdef inline bint text_read_exact_number(TextCursor* cursor, float* value) noexcept nogil:
    """Read a number whose mantissa and power of ten are exact doubles, so it rounds correctly.

    Returns False for any other token, and leaves `cursor` and `value` unchanged.
    """
    cdef const uint8_t* end = cursor.end
    cdef bint is_negative = cursor.position < end and cursor.position[0] == c'-'
    cdef const uint8_t* position = cursor.position + is_negative
    cdef const uint8_t* digits_start = position
    cdef uint64_t mantissa = 0
    cdef Py_ssize_t exponent = 0
    while position < end and byte_is_digit(position[0]):
        mantissa = 10 * mantissa + (position[0] - c'0')
        position += 1
    cdef Py_ssize_t digit_count = position - digits_start
    if position < end and position[0] == c'.':
        position += 1
        digits_start = position
        while position < end and byte_is_digit(position[0]):
            mantissa = 10 * mantissa + (position[0] - c'0')
            position += 1
        digit_count += position - digits_start
        exponent = digits_start - position
    if unlikely(not text_is_token_end(cursor, position)):
        if position[0] | 32 != c'e':
            return False
        position = _read_short_exponent(position + 1, end, &exponent)
        if not (position and text_is_token_end(cursor, position)):
            return False
    if unlikely(not (0 < digit_count <= 19 and mantissa >> 53 == 0 and -22 <= exponent <= 22)):
        return False
    cdef double magnitude = mantissa
    if exponent < 0:
        magnitude /= POWERS_OF_TEN[-exponent]
    else:
        magnitude *= POWERS_OF_TEN[exponent]
    value[0] = <float>(-magnitude if is_negative else magnitude)
    cursor.position = position
    return True


cdef inline const uint8_t* _read_short_exponent(
    const uint8_t* position, const uint8_t* end, Py_ssize_t* exponent
) noexcept nogil:
    """Add a signed number of one or two digits to `exponent`. Returns its end, or NULL if none."""
    cdef bint is_negative = position < end and position[0] == c'-'
    position += is_negative or position < end and position[0] == c'+'
    if not (position < end and byte_is_digit(position[0])):
        return NULL
    cdef Py_ssize_t magnitude = position[0] - c'0'
    if position + 1 < end and byte_is_digit(position[1]):
        magnitude = 10 * magnitude + position[1] - c'0'
        position += 1
    exponent[0] += -magnitude if is_negative else magnitude
    return position + 1


cdef float text_parse_json_number(ByteSpan number) noexcept nogil:
    """Round as simdjson and the feature walk do: an integer directly, others through a double."""
    cdef ByteSpan digits = span_skip(number, number.data[0] == c'-')
    cdef uint64_t magnitude = 0
    cdef size_t i
    if span_skip_digits(digits, 0) != digits.size or digits.size > 18:
        return <float>json_parse_double(number.data, number.data + number.size)
    for i in range(digits.size):
        magnitude = 10 * magnitude + digits.data[i] - c'0'
    return -<float>magnitude if digits.size < number.size else <float>magnitude


cdef ByteSpan text_match_vw_number(ByteSpan text) noexcept nogil:
    """Match a number as VW's parser does. It needs no digits: `-`, `.` and `E` are 0, `2e` is 2.

    Returns the significant part of the number. Its data is NULL unless a blank or the end of
    `text` follows the match.
    """
    cdef size_t offset = span_skip_digits(text, span_starts_with(text, "-"))
    cdef size_t exponent_start
    if offset < text.size and text.data[offset] == c'.':
        offset = span_skip_digits(text, offset + 1)
    cdef size_t significant_size = offset
    if offset < text.size and text.data[offset] | 32 == c'e':
        exponent_start = offset + 1 + span_starts_with(span_skip(text, offset + 1), "-")
        offset = span_skip_digits(text, exponent_start)
        if offset > exponent_start:
            significant_size = offset
    if offset < text.size and not text_is_blank(text.data[offset]):
        return ByteSpan(NULL, 0)
    return ByteSpan(text.data, significant_size)


cdef bint text_has_number_prefix(ByteSpan word) noexcept nogil:
    """Return whether the C library's `strtof` would consume a prefix of `word`."""
    word = span_skip(word, span_starts_with(word, "-") or span_starts_with(word, "+"))
    cdef ByteSpan prefix = ByteSpan(word.data, min(word.size, <size_t>3))
    if span_equals_ignore_case(prefix, "inf") or span_equals_ignore_case(prefix, "nan"):
        return True
    return span_skip_digits(span_skip(word, span_starts_with(word, ".")), 0) > 0
