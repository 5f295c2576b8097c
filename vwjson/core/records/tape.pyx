# Building a tape in simdjson's layout, so that the feature walk can read data that is not JSON.
#
# A string is stored as a four-byte size, its text and a NUL. The walk requires a string value to
# follow its key directly in the string buffer.

from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from vwjson.core.json.shim cimport unlikely

cdef enum:
    # The string buffer is reset once it exceeds this size, so that it stays in the L1 cache.
    TAPE_RETAINED_STRING_BYTES = 8192


cdef struct TapeBuilder:
    EventState* event  # its name queue may point into `strings`
    Buffer words
    Buffer strings
    uint64_t string_bias  # the distance from the base of the tape's string offsets to `strings`


cdef inline int tape_reset(TapeBuilder* tape, EventState* event) except -1 nogil:
    tape.event = event
    tape.words.size = 0
    if tape.strings.size > TAPE_RETAINED_STRING_BYTES:
        event_flush_features(event)
        tape.strings.size = 0
    _reserve_tape_strings(tape, 0)
    return buffer_append_u64(&tape.words, 0)  # node 0 means "no node"


cdef void tape_release(TapeBuilder* tape) noexcept nogil:
    buffer_free(&tape.words)
    buffer_free(&tape.strings)


cdef inline Node tape_get_next_node(const TapeBuilder* tape) noexcept nogil:
    return tape.words.size // 8


cdef inline int tape_add_word(TapeBuilder* tape, uint64_t kind, uint64_t payload=0) except -1 nogil:
    return buffer_append_u64(&tape.words, kind << 56 | payload)


cdef inline int tape_add_number(
    TapeBuilder* tape, uint64_t kind, uint64_t value_bits, uint64_t flags=0
) except -1 nogil:
    cdef uint64_t* words = <uint64_t*>buffer_push(&tape.words, 16)
    words[0] = kind << 56 | flags
    words[1] = value_bits
    return 0


cdef inline Node tape_open_container(TapeBuilder* tape, uint8_t kind) except 0 nogil:
    """Open an object or array, and return the node to pass to `tape_close_container`."""
    tape_add_word(tape, kind)
    return tape_get_next_node(tape) - 1


cdef inline int tape_close_container(TapeBuilder* tape, Node container) except -1 nogil:
    cdef uint64_t kind = (<uint64_t*>tape.words.data)[container] >> 56
    tape_add_word(tape, kind + 2, container)  # in ASCII, `]` is `[` + 2 and `}` is `{` + 2
    (<uint64_t*>tape.words.data)[container] = kind << 56 | tape_get_next_node(tape)
    return 0


cdef inline int _reserve_tape_strings(TapeBuilder* tape, size_t size) except -1 nogil:
    if unlikely(tape.strings.capacity - tape.strings.size <= size):
        event_flush_features(tape.event)  # growing invalidates the queued pointers
        buffer_grow(&tape.strings, size + 2 * TAPE_RETAINED_STRING_BYTES)
    return 0


cdef inline uint8_t* tape_allocate_string(TapeBuilder* tape, uint32_t size) except NULL nogil:
    """Add a string of `size` bytes. The caller writes its text and a NUL to the result."""
    _reserve_tape_strings(tape, <size_t>size + 5)
    tape_add_word(tape, STRING, (tape.strings.size + tape.string_bias) << 8 >> 8)
    cdef uint8_t* destination = tape.strings.data + tape.strings.size
    tape.strings.size += <size_t>size + 5
    memcpy(destination, &size, 4)
    return destination + 4


cdef inline int tape_add_string(TapeBuilder* tape, ByteSpan text) except -1 nogil:
    """Add a copy of `text`, which must be followed by 32 readable bytes."""
    cdef uint8_t* destination = tape_allocate_string(tape, text.size)
    span_copy_padded(destination, text)
    destination[text.size] = 0
    return 0
