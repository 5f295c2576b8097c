# Finding event boundaries by bracket depth, for input that is not one event per line.
# Nothing is validated here; simdjson does that afterwards.

from cpython.bytearray cimport PyByteArray_FromStringAndSize
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcpy, memset

from vwjson.core.json.shim cimport bits_find_lowest, bits_match_byte


cdef struct EventSpan:
    int64_t start, end
    int64_t line  # 0-based, relative to the block.


cdef enum ScanStatus:
    SCAN_NEEDS_INPUT, SCAN_ARRAY_CLOSED, SCAN_UNEXPECTED_BYTE

cdef enum ScannerState:
    # The scanner's position between events: among top-level objects, or in an array after its
    # opening bracket, an element or a comma.
    BETWEEN_OBJECTS, AFTER_BRACKET, AFTER_ELEMENT, AFTER_COMMA


def allocate_block(Py_ssize_t size):
    """Return an uninitialized bytearray of `size` bytes plus simdjson's padding."""
    return PyByteArray_FromStringAndSize(NULL, size + PADDING_BYTES)


cdef inline size_t _get_ignorable_size(ByteSpan text) noexcept nogil:
    """Return the size of the ignorable character at the start of `text`, or 0.

    Ignorable are whitespace, a BOM, which `cat` leaves in mid-file, and a NUL, which a crash
    leaves.
    """
    if text.size == 0 or c' ' < text.data[0] < 0xef:
        return 0
    if byte_is_space(text.data[0]) or text.data[0] == 0:
        return 1
    return 3 if span_starts_with(text, b"\xef\xbb\xbf") else 0


cdef inline ByteSpan span_trim_ignorable(ByteSpan text) noexcept nogil:
    while _get_ignorable_size(text):
        text = span_skip(text, _get_ignorable_size(text))
    while text.size and _get_ignorable_size(span_skip(text, text.size - 1)):
        text.size -= 1
    return text


cdef struct QuoteState:
    # The state carried from one 64-byte chunk to the next.
    uint64_t string_mask  # All ones if the next chunk starts inside a string, otherwise 0.
    uint64_t escape_mask  # 1 if the first byte of the next chunk is escaped, otherwise 0.


cdef inline uint64_t _compute_string_mask(const uint8_t* chunk, QuoteState* state) noexcept nogil:
    """Return a mask of the bytes of a 64-byte `chunk` that are inside a string."""
    cdef uint64_t escaped = state.escape_mask
    cdef uint64_t backslashes = bits_match_byte(chunk, c'\\') & ~escaped
    cdef uint64_t backslash
    cdef int step
    state.escape_mask = 0
    while backslashes:
        backslash = backslashes & -backslashes
        escaped |= backslash << 1
        state.escape_mask = backslash >> 63
        backslashes &= ~(backslash | backslash << 1)
    cdef uint64_t string_mask = bits_match_byte(chunk, c'"') & ~escaped
    for step in range(6):  # Prefix XOR: each bit becomes the parity of the quotes up to it.
        string_mask ^= string_mask << (1 << step)
    string_mask ^= state.string_mask
    state.string_mask = -(string_mask >> 63)
    return string_mask


cdef size_t json_get_container_size(ByteSpan text, int64_t* newline_count) noexcept nogil:
    """Return the size of the object or array at the start of `text`, or 0 if it is truncated.

    Adds the number of newlines in it to `newline_count`.
    """
    cdef QuoteState quote_state = QuoteState(0, 0)
    cdef uint8_t[64] chunk
    cdef uint64_t string_mask, newlines, opening, closing, delimiters
    cdef size_t offset
    cdef size_t depth = 0
    cdef int bit_index
    for offset in range(0, text.size, 64):
        if text.size - offset >= 64:
            memcpy(chunk, text.data + offset, 64)
        else:
            memset(chunk, 0, 64)
            memcpy(chunk, text.data + offset, text.size - offset)
        string_mask = _compute_string_mask(chunk, &quote_state)
        newlines = bits_match_byte(chunk, c'\n')
        opening = (bits_match_byte(chunk, c'{') | bits_match_byte(chunk, c'[')) & ~string_mask
        closing = (bits_match_byte(chunk, c'}') | bits_match_byte(chunk, c']')) & ~string_mask
        delimiters = opening | closing | newlines
        while delimiters:
            bit_index = bits_find_lowest(delimiters)
            delimiters &= delimiters - 1
            if string_mask >> bit_index & 1:
                # After a newline in a string the depth is unreliable. simdjson reports the error.
                return offset + bit_index
            newline_count[0] += newlines >> bit_index & 1
            depth += (opening >> bit_index & 1) - (closing >> bit_index & 1)
            if depth == 0:
                return offset + bit_index + 1
    return 0


cdef class EventScanner:
    """Finds complete events by bracket depth, one block of input at a time."""

    cdef ScannerState state
    cdef ScanStatus status
    cdef readonly size_t consumed_bytes  # Of the last block, up to its first incomplete event.
    cdef readonly int64_t line_count  # The number of newlines in the consumed bytes.

    def __init__(self, bint is_in_array):
        self.state = AFTER_BRACKET if is_in_array else BETWEEN_OBJECTS

    @property
    def is_array_closed(self):
        return self.status == SCAN_ARRAY_CLOSED

    @property
    def has_unexpected_byte(self):
        """Whether the byte at the offset `consumed_bytes` is a syntax error."""
        return self.status == SCAN_UNEXPECTED_BYTE

    @property
    def expected(self):
        """What may follow the consumed bytes, for an error message."""
        if self.state == BETWEEN_OBJECTS:
            return "an event, which is an object"
        if self.state == AFTER_BRACKET:
            return "an event or the closing ]"
        if self.state == AFTER_ELEMENT:
            return "a comma or the closing ]"
        return "an event after the comma (JSON allows no trailing comma)"

    def scan(self, const uint8_t[::1] block, size_t max_events=0):
        """Return an EventSpan for each complete event in `block`. `max_events=0` is unlimited."""
        cdef Memory spans = Memory()
        cdef ByteSpan text = ByteSpan(&block[0], len(block))
        self.consumed_bytes = 0
        self.line_count = 0
        self.status = SCAN_NEEDS_INPUT
        with nogil:
            while self.consume_token(span_skip(text, self.consumed_bytes), &spans.buffer):
                if max_events and spans.buffer.size == max_events * sizeof(EventSpan):
                    break
        return spans

    cdef int consume_token(self, ByteSpan text, Buffer* spans) except -1 nogil:
        """Consume one event, delimiter or ignorable character. Return whether to continue."""
        cdef size_t size = _get_ignorable_size(text)
        cdef int64_t newline_count = 0
        if text.size == 0 or (text.data[0] == 0xef and text.size < 3):
            return False
        cdef uint8_t byte = text.data[0]
        if size:
            newline_count = byte == c'\n'
        elif byte == c',' and self.state == AFTER_ELEMENT:
            size = 1
            self.state = AFTER_COMMA
        elif byte == c']' and (self.state == AFTER_BRACKET or self.state == AFTER_ELEMENT):
            size = 1
            self.status = SCAN_ARRAY_CLOSED
        elif byte | 32 == c'{' and self.state != AFTER_ELEMENT:  # Matches `[` too.
            size = json_get_container_size(text, &newline_count)
            if not size:
                return False
            (<EventSpan*>buffer_push(spans, sizeof(EventSpan)))[0] = EventSpan(
                start=self.consumed_bytes, end=self.consumed_bytes + size, line=self.line_count
            )
            if self.state != BETWEEN_OBJECTS:
                self.state = AFTER_ELEMENT
        else:
            self.status = SCAN_UNEXPECTED_BYTE
        self.consumed_bytes += size
        self.line_count += newline_count
        return self.status == SCAN_NEEDS_INPUT
