# The fast path for the simple features of a text namespace. tokens.pyx reads all other features.
#
# All token ends in a 64-byte window are found at once, so that no token has a data dependency on
# the previous one, and digits are converted eight at a time.
#
# Gain: without it, reading takes up to 2x as long.

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from vwjson.core.json.shim cimport (
    CHAINED_NAME,
    KEY_NAME,
    POSITION_NAME,
    QUEUE_SLOTS,
    NameQueue,
    bits_find_lowest,
    bits_match_byte,
    bits_match_non_digits,
    likely,
    unlikely,
)

cdef double[2] SIGN_FACTORS = [1, -1]  # indexed by whether the number is negative


cdef struct TextNamespaceState:
    uint32_t hash
    uint32_t next_position  # the position of the next unnamed feature
    float scale


cdef inline uint64_t _parse_eight_digits(const uint8_t* digits, size_t digit_count) noexcept nogil:
    """Return the value of `digit_count` decimal digits, where `digit_count` is in [1, 8]."""
    cdef uint64_t value = (memory_load_u64(digits) & 0x0f0f0f0f0f0f0f0fULL) << 64 - 8 * digit_count
    value = (value * (10 << 8 | 1) >> 8) & 0x00ff00ff00ff00ffULL
    value = (value * (100 << 16 | 1) >> 16) & 0x0000ffff0000ffffULL
    return value * (10000ULL << 32 | 1) >> 32


cdef inline bint _parse_short_decimal(ByteSpan text, float* value) noexcept nogil:
    """Parse up to 7 integer digits and up to 8 fraction digits, which a double holds exactly.

    Returns False for any other text.
    """
    cdef size_t is_negative = text.data[0] == c'-'
    cdef size_t size = text.size - is_negative
    cdef const uint8_t* digits = text.data + is_negative
    cdef uint32_t non_digit_mask = bits_match_non_digits(digits)
    cdef size_t integer_size = bits_find_lowest(non_digit_mask)
    cdef size_t fraction_size = size - integer_size - 1
    # The sizes are unsigned, so each range check also rejects a size of 0.
    if unlikely(integer_size - 1 > 6):
        return False
    if integer_size == size:
        value[0] = <float>(
            <int64_t>_parse_eight_digits(digits, integer_size) * SIGN_FACTORS[is_negative]
        )
        return True
    if unlikely(digits[integer_size] != c'.' or fraction_size - 1 > 7):
        return False
    if unlikely(<size_t>bits_find_lowest(non_digit_mask & non_digit_mask - 1) != size):
        return False
    cdef double divisor = POWERS_OF_TEN[fraction_size]
    cdef int64_t integer_part = (
        digits[0] & 15 if likely(integer_size == 1) else _parse_eight_digits(digits, integer_size)
    )
    cdef int64_t fraction = _parse_eight_digits(digits + integer_size + 1, fraction_size)
    value[0] = <float>((integer_part * divisor + fraction) / (divisor * SIGN_FACTORS[is_negative]))
    return True


cdef inline bint _has_word_prefix(ByteSpan text) noexcept nogil:
    """Return whether the first bytes of `text` rule out a number, including `e5`, `inf`, `nan`."""
    cdef uint32_t lowercase = memory_load_prefix(text.data, min(text.size, <size_t>3)) | 0x202020
    cdef uint8_t first = lowercase
    cdef uint8_t second = lowercase >> 8
    return (
        # `!` is also the lowercase form of the byte 1, which `convert` writes before a word.
        ((first >= c'a') | (first == c'!'))
        & ((first != c'e') | (<uint8_t>(second - c'a') < 26))
        & (lowercase != memory_load_u32(<const char*>"inf"))
        & (lowercase != memory_load_u32(<const char*>"nan"))
    )


cdef inline uint64_t _find_token_ends(
    const uint8_t* window, const uint8_t* line_end
) noexcept nogil:
    """Return a bit for each blank, `|` or line end among the 64 bytes at `window`."""
    cdef uint64_t mask = (
        bits_match_byte(window, c' ')
        | bits_match_byte(window, c'\t')
        | bits_match_byte(window, c'|')
    )
    return mask | 1ULL << line_end - window if line_end - window < 64 else mask


cdef inline size_t text_queue_simple_features(
    NameQueue* queue, TextCursor* cursor, TextNamespaceState* state
) noexcept nogil:
    """Queue features until the namespace ends, a token needs the slow path or the queue is full.

    Return the end of the slots that were written. The last may hold a zero, which is not queued.
    """
    cdef const uint8_t* start = cursor.position
    cdef const uint8_t* window = start
    cdef const uint8_t* line_end = cursor.end
    cdef const uint8_t* end
    cdef uint64_t end_mask = _find_token_ends(window, line_end)
    cdef size_t slot = queue.count
    cdef uint32_t seed = state.hash
    cdef float scale = state.scale
    cdef float value
    cdef TextCursor token_cursor
    cdef ByteSpan name, value_text
    # A larger scale could overflow a product, which only the slow path checks.
    cdef size_t slot_limit = QUEUE_SLOTS if -1e30 < scale < 1e30 else 0
    while likely(slot < slot_limit):
        while not end_mask:
            window += 64
            end_mask = _find_token_ends(window, line_end)
        end = window + bits_find_lowest(end_mask)
        end_mask &= end_mask - 1
        token_cursor = TextCursor(start, end)
        name = text_read_name(&token_cursor)
        value_text = ByteSpan(token_cursor.position + 1, end - token_cursor.position - 1)
        if token_cursor.position == end:
            event_enqueue_feature(queue, slot, KEY_NAME, seed, name, 0, scale)
            slot += (name.size > 0) & event_keeps_value(queue, scale)
        elif _parse_short_decimal(value_text, &value):
            value *= scale
            if likely(name.size):
                event_enqueue_feature(queue, slot, KEY_NAME, seed, name, 0, value)
            else:
                name.size = state.next_position  # a POSITION_NAME stores its position as its size
                event_enqueue_feature(queue, slot, POSITION_NAME, seed + name.size, name, 0, value)
                state.next_position += 1
            # This is a branch so that the next `slot` has no data dependency on `value`.
            if unlikely(not event_keeps_value(queue, value)):
                cursor.position = end
                queue.count = slot
                return slot + 1
            slot += 1
        elif _has_word_prefix(value_text) and (end == line_end or end[0] != c'|'):
            event_enqueue_feature(queue, slot, CHAINED_NAME, seed, name, value_text.size, 1)
            queue.value_starts[slot] = name.size + 1
            queue.has_chained = True
            slot += 1
        else:
            break
        start = end + 1
        if end == line_end or end[0] == c'|':
            start = end
            break
    cursor.position = start
    queue.count = slot
    return slot
