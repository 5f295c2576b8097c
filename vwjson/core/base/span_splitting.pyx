# Splitting a `ByteSpan` into whitespace-separated words or delimiter-separated fields.

from libc.stdint cimport uint8_t
from libc.string cimport memchr


cdef ByteSpan span_pop_field(ByteSpan* text, uint8_t separator) noexcept nogil:
    """Return the bytes before the next `separator`, and advance `text` past the separator."""
    cdef const uint8_t* match = <const uint8_t*>memchr(text.data, separator, text.size)
    cdef ByteSpan field = ByteSpan(text.data, match - text.data if match else text.size)
    text[0] = span_skip(text[0], field.size + (match != NULL))
    return field


cdef ByteSpan span_pop_word(ByteSpan* text) noexcept nogil:
    """Return the next word, which is empty if none remains, and advance `text` past it."""
    while text.size and byte_is_space(text.data[0]):
        text[0] = span_skip(text[0], 1)
    cdef ByteSpan word = ByteSpan(text.data, 0)
    while word.size < text.size and not byte_is_space(text.data[word.size]):
        word.size += 1
    text[0] = span_skip(text[0], word.size)
    return word


cdef ByteSpan span_get_last_word(ByteSpan text) noexcept nogil:
    while text.size and byte_is_space(text.data[text.size - 1]):
        text.size -= 1
    cdef size_t start = text.size
    while start and not byte_is_space(text.data[start - 1]):
        start -= 1
    return span_skip(text, start)


cdef size_t span_count_byte(ByteSpan text, uint8_t byte) noexcept nogil:
    cdef size_t i
    cdef size_t count = 0
    for i in range(text.size):
        count += text.data[i] == byte
    return count
