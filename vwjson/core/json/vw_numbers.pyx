# Converting the number syntax that VW's text accepts to JSON's stricter syntax.

from libc.math cimport ldexp
from libc.stdint cimport uint8_t


cdef double _parse_hex_float(ByteSpan text) noexcept nogil:
    """Parse the part after "0x" of a number such as 0x1.8p-3. Returns -1 if it is invalid."""
    cdef double value = 0
    cdef int exponent = 0
    cdef int explicit_exponent = 0
    cdef int digit_count = 0
    cdef int digit
    cdef bint is_negative
    cdef bint is_fraction = False
    cdef size_t i
    cdef uint8_t byte
    # `| 32` converts an ASCII letter to lower case.
    while text.size and text.data[0] | 32 != c'p':
        byte = text.data[0]
        text = span_skip(text, 1)
        if byte == c'.' and not is_fraction:
            is_fraction = True
        elif (byte_is_digit(byte) or c'a' <= byte | 32 <= c'f') and digit_count < 64:
            digit = byte - c'0' if byte_is_digit(byte) else (byte | 32) - c'a' + 10
            value = 16 * value + digit
            if is_fraction:
                exponent -= 4
            digit_count += 1
        else:
            return -1
    if text.size:
        text = span_skip(text, 1)
        is_negative = span_starts_with(text, "-")
        if is_negative or span_starts_with(text, "+"):
            text = span_skip(text, 1)
        if not 0 < span_skip_digits(text, 0) == text.size <= 3:
            return -1
        for i in range(text.size):
            explicit_exponent = 10 * explicit_exponent + text.data[i] - c'0'
        exponent += -explicit_exponent if is_negative else explicit_exponent
    value = ldexp(value, exponent)
    return value if digit_count and value < 1e300 else -1


cdef int number_write_as_json(Buffer* out, ByteSpan word) except -1 nogil:
    """Append `word` in JSON syntax. VW also accepts +1, 007, .5, 5. and 0x1.8p1.

    Returns whether `word` is a number.
    """
    cdef size_t start = out.size
    cdef double hex_value
    if span_starts_with(word, "-"):
        buffer_append_byte(out, c'-')
        word = span_skip(word, 1)
    elif span_starts_with(word, "+"):
        word = span_skip(word, 1)
    if word.size > 2 and word.data[0] == c'0' and word.data[1] | 32 == c'x':
        hex_value = _parse_hex_float(span_skip(word, 2))
        if hex_value < 0:
            return False
        json_write_number(out, hex_value)
        return True
    while span_skip_digits(word, 0) > 1 and word.data[0] == c'0':
        word = span_skip(word, 1)
    cdef size_t integer_digit_count = span_skip_digits(word, 0)
    buffer_append(out, word.data, integer_digit_count)
    word = span_skip(word, integer_digit_count)
    if span_starts_with(word, "."):
        if span_skip_digits(word, 1) == 1:  # No digit follows the point.
            if integer_digit_count:
                word = span_skip(word, 1)
        elif not integer_digit_count:
            buffer_append_byte(out, c'0')
    buffer_append(out, word.data, word.size)
    cdef ByteSpan number = ByteSpan(out.data + start, out.size - start)
    return 0 < number.size == json_get_number_size(number)
