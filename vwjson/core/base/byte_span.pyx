# A non-owning view of bytes, with comparisons, copies and character classes.

from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memcmp, memcpy, strlen


cdef struct ByteSpan:
    const uint8_t* data
    size_t size


cdef inline ByteSpan span_from_cstring(const char* string) noexcept nogil:
    return ByteSpan(<const uint8_t*>string, strlen(string))


cdef inline bint span_starts_with(ByteSpan text, const char* prefix) noexcept nogil:
    return text.size >= strlen(prefix) and memcmp(text.data, prefix, strlen(prefix)) == 0


cdef inline bint span_equals_cstring(ByteSpan text, const char* string) noexcept nogil:
    return text.size == strlen(string) and memcmp(text.data, string, strlen(string)) == 0


cdef inline bint span_is_save_command(ByteSpan tag) noexcept nogil:
    """VW interprets the tag `save_F` as a command to write its model to the file F."""
    return span_starts_with(tag, "save")


cdef inline bint span_equals(ByteSpan a, ByteSpan b) noexcept nogil:
    # The `data` of an empty span may be NULL, which must not be passed to memcmp.
    return a.size == b.size and (a.size == 0 or memcmp(a.data, b.data, a.size) == 0)


cdef inline bint span_equals_short(ByteSpan a, ByteSpan b) noexcept nogil:
    """Like `span_equals`, but avoids memcmp for 4 to 12 bytes, the size of most field names."""
    if a.size != b.size or not 4 <= a.size <= 12:
        return span_equals(a, b)
    cdef size_t middle_offset = a.size // 2 - 2
    cdef size_t last_offset = a.size - 4
    return not (
        memory_load_u32(a.data) ^ memory_load_u32(b.data)
        | memory_load_u32(a.data + middle_offset) ^ memory_load_u32(b.data + middle_offset)
        | memory_load_u32(a.data + last_offset) ^ memory_load_u32(b.data + last_offset)
    )


cdef inline bint span_equals_ignore_case(ByteSpan text, const char* lowercase) noexcept nogil:
    cdef size_t i
    if text.size != strlen(lowercase):
        return False
    for i in range(text.size):
        if text.data[i] + 32 * (c'A' <= text.data[i] <= c'Z') != lowercase[i]:
            return False
    return True


cdef inline ByteSpan span_skip(ByteSpan text, size_t byte_count) noexcept nogil:
    """Return `text` without its first `byte_count` bytes."""
    return ByteSpan(text.data + byte_count, text.size - byte_count)


cdef inline void span_copy_padded(uint8_t* out, ByteSpan text) noexcept nogil:
    """Copy in inlined 32-byte chunks. Both `text` and `out` need 32 bytes of padding."""
    cdef size_t offset
    for offset in range(0, text.size, 32):
        memcpy(out + offset, text.data + offset, 32)


cdef int buffer_append_truncated(Buffer* out, ByteSpan text, size_t max_size) except -1 nogil:
    """Append UTF-8 `text`. If it exceeds `max_size` bytes, truncate it and append "..."."""
    if text.size <= max_size:
        return buffer_append(out, text.data, text.size)
    while text.data[max_size] & 0xc0 == 0x80:  # Move back to a character boundary.
        max_size -= 1
    buffer_append(out, text.data, max_size)
    return buffer_append_cstring(out, "...")


cdef inline uint64_t bits_make_low_mask(size_t bit_count) noexcept nogil:
    return (1ULL << bit_count) - 1 if bit_count < 64 else ~0ULL


cdef inline bint byte_is_digit(uint8_t byte) noexcept nogil:
    return <uint8_t>(byte - c'0') < 10


cdef inline bint byte_is_space(uint8_t byte) noexcept nogil:
    return byte == c' ' or byte == c'\n' or byte == c'\r' or byte == c'\t'


cdef size_t span_skip_digits(ByteSpan text, size_t offset) noexcept nogil:
    """Return the offset of the first non-digit at or after `offset`."""
    while offset < text.size and byte_is_digit(text.data[offset]):
        offset += 1
    return offset
