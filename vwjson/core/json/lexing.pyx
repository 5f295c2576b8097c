# Finding the end of a JSON string or number in text that has not been parsed.

cdef inline size_t json_find_string_end(ByteSpan text, size_t offset) noexcept nogil:
    """Return the offset of the closing quote of the string whose opening quote is at `offset`.

    For an unterminated string, return the offset of a newline, or one at or past `text.size`.
    """
    offset += 1
    while offset < text.size and text.data[offset] != c'"' and text.data[offset] != c'\n':
        offset += 1 + (text.data[offset] == c'\\')
    return offset


cdef size_t json_get_number_size(ByteSpan text) noexcept nogil:
    """Return the size of the JSON number at the start of `text`, or 0 if there is none."""
    cdef size_t digits_start = span_starts_with(text, "-")
    cdef size_t end = span_skip_digits(text, digits_start)
    if end == digits_start or (text.data[digits_start] == c'0' and end > digits_start + 1):
        return 0
    if span_starts_with(span_skip(text, end), "."):
        digits_start = end + 1
        end = span_skip_digits(text, digits_start)
    if end > digits_start and end < text.size and text.data[end] | 32 == c'e':
        digits_start = end + 1
        if digits_start < text.size and text.data[digits_start] in b"+-":
            digits_start += 1
        end = span_skip_digits(text, digits_start)
    return end if end > digits_start else 0
