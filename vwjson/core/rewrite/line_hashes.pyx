# 64-bit hashes of lines, by which a migration compares files.
#
# Receipts store these hashes, so changing the function or its flags needs a new receipt version.

from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memchr, memcpy, strlen

cdef enum:
    # Flags in the two low bits of a line's hash.
    LINE_HASH_EVENT_ID_BIT = 1
    LINE_HASH_CHECKPOINT_BIT = 2
    # The two low bits of an id's hash are set, so that it is never 0.
    LINE_ID_HASH_BITS = 3
    LINE_ID_NO_EXAMPLES_BIT = 1  # the one that is cleared if the line has no examples

LINE_HAS_EVENT_ID = LINE_HASH_EVENT_ID_BIT
LINE_IS_CHECKPOINT = LINE_HASH_CHECKPOINT_BIT


cdef inline uint64_t _mix_word(uint64_t state) noexcept nogil:
    """Apply a bijective mixing function."""
    state = (state ^ state >> 32) * 0x9e3779b97f4a7c15ULL
    return state ^ state >> 29


cdef uint64_t _hash_line_bytes(ByteSpan line) noexcept nogil:
    # Four independent states, so that their multiplications overlap.
    cdef uint64_t[4] states = [1, 2, 3, 4]
    cdef uint64_t[4] words
    cdef uint64_t result = line.size
    cdef size_t offset, i
    for offset in range(0, line.size, 32):
        if line.size - offset >= sizeof(words):
            memcpy(words, line.data + offset, sizeof(words))
        else:
            words = [0, 0, 0, 0]
            memcpy(words, line.data + offset, line.size - offset)
        for i in range(4):
            states[i] = _mix_word(states[i] + _mix_word(words[i]))
    for i in range(4):
        result = _mix_word(_mix_word(result) + states[i])
    return _mix_word(result)


cdef ByteSpan _find_line_event_id(ByteSpan line) noexcept nogil:
    """Return the value of the first key `EventId`, or an empty span if the line has none.

    The line may be invalid JSON.
    """
    cdef const uint8_t* match = <const uint8_t*>memchr(line.data, c'E', line.size)
    cdef size_t end
    while match:
        line = span_skip(line, match - line.data + 1)
        if span_starts_with(line, 'ventId":'):
            line = span_skip(line, strlen('ventId":'))
            while line.size and byte_is_space(line.data[0]):
                line = span_skip(line, 1)
            if not span_starts_with(line, '"'):
                return ByteSpan(line.data, json_get_number_size(line))
            end = json_find_string_end(line, 0)
            return ByteSpan(line.data + 1, end - 1 if end < line.size else 0)
        match = <const uint8_t*>memchr(line.data, c'E', line.size)
    return ByteSpan(line.data, 0)


cdef uint64_t _hash_line_event_id(ByteSpan line, ByteSpan event_id) noexcept nogil:
    """Return 0 for no id. A late reward has the id of its event, so its hash is made to differ."""
    cdef const char* suffix = '"_examples":[]}'
    if event_id.size == 0:
        return 0
    cdef uint64_t result = _hash_line_bytes(event_id) | LINE_ID_HASH_BITS
    if line.size < strlen(suffix):
        return result
    if span_equals_cstring(span_skip(line, line.size - strlen(suffix)), suffix):
        return result ^ LINE_ID_NO_EXAMPLES_BIT
    return result


cdef uint64_t _hash_line_with_flags(ByteSpan line, ByteSpan event_id) noexcept nogil:
    cdef uint64_t result = _hash_line_bytes(line) << 2
    if span_starts_with(line, '{"_meta":{"checkpoint":'):
        return result | LINE_HASH_CHECKPOINT_BIT
    if event_id.size:
        return result | LINE_HASH_EVENT_ID_BIT
    return result


def hash_lines(const uint8_t[::1] text not None):
    """Return the hash, the hash of the EventId and the end offset of each non-blank line.

    All are uint64. Trailing whitespace is not hashed, so the kind of line break does not matter.
    """
    cdef Memory hashes = Memory()
    cdef Memory id_hashes = Memory()
    cdef Memory end_offsets = Memory()
    cdef size_t size = text.shape[0]
    cdef size_t start = 0
    cdef size_t end
    cdef const uint8_t* newline
    cdef ByteSpan line, event_id
    with nogil:
        while start < size:
            newline = <const uint8_t*>memchr(&text[start], c'\n', size - start)
            end = newline - &text[0] + 1 if newline else size
            line = ByteSpan(&text[start], end - start)
            while line.size and byte_is_space(line.data[line.size - 1]):
                line.size -= 1
            if line.size:
                event_id = _find_line_event_id(line)
                buffer_append_u64(&hashes.buffer, _hash_line_with_flags(line, event_id))
                buffer_append_u64(&id_hashes.buffer, _hash_line_event_id(line, event_id))
                buffer_append_u64(&end_offsets.buffer, end)
            start = end
    return hashes, id_hashes, end_offsets
