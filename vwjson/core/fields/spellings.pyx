# Counting the spellings of fields, such as `User|email` and `User|Email`, in bounded memory.

from libc.stdint cimport uint64_t
from libc.string cimport memset

cdef enum:
    MAX_SPELLING_SEGMENTS = 8
    MAX_SEGMENT_BYTES = 100


cdef void fields_clear_spellings(SpellingCounter* counter) noexcept nogil:
    if counter.spelling_count:
        memset(counter.slots, 0, sizeof(counter.slots))
    counter.spelling_count = 0
    counter.overflow_count = 0
    counter.text.size = 0


cdef int fields_count_spelling(
    SpellingCounter* counter, ByteSpan spelling, uint64_t count
) except -1 nogil:
    cdef size_t index = hash_compute_murmur3(spelling, 0)
    cdef SpellingSlot* slot
    while True:
        slot = &counter.slots[index % SPELLING_SLOTS]
        if not slot.count:
            break
        if span_equals(spelling, ByteSpan(counter.text.data + slot.start, slot.size)):
            slot.count += count
            return 0
        index += 1
    if 2 * counter.spelling_count >= SPELLING_SLOTS:
        counter.overflow_count += count
        return 0
    slot[0] = SpellingSlot(start=counter.text.size, size=spelling.size, count=count)
    counter.spelling_count += 1
    return buffer_append(&counter.text, spelling.data, spelling.size)


cdef size_t _find_spelling_start(const FieldMatcher* matcher, size_t segment_count) noexcept nogil:
    """Return the first segment of the field's namespace, or of the whole path of a record."""
    cdef size_t start = segment_count
    cdef size_t key_count = 0
    cdef const PathSegment* segment
    while start and segment_count - start < MAX_SPELLING_SEGMENTS:
        segment = fields_get_segment(matcher, start - 1)
        if segment.starts_key and segment.is_structural:
            break
        start -= 1
        key_count += segment.starts_key and segment.separator == c'|'
        if key_count == 2:
            break
    return start


cdef int fields_format_spelling(FieldMatcher* matcher, size_t segment_count) except -1 nogil:
    """Write the name of the field that ends after `segment_count` segments to `scratch`."""
    cdef const PathSegment* segment
    cdef size_t index
    matcher.scratch.size = 0
    for index in range(_find_spelling_start(matcher, segment_count), segment_count):
        segment = fields_get_segment(matcher, index)
        if matcher.scratch.size:
            buffer_append_byte(&matcher.scratch, segment.separator)
        buffer_append_truncated(&matcher.scratch, segment.spelling, MAX_SEGMENT_BYTES)
    return 0


cdef int fields_count_path(
    FieldMatcher* matcher, size_t segment_count, uint64_t count
) except -1 nogil:
    fields_format_spelling(matcher, segment_count)
    if not matcher.scratch.size:
        return 0
    cdef ByteSpan spelling = ByteSpan(matcher.scratch.data, matcher.scratch.size)
    return fields_count_spelling(&matcher.spellings, spelling, count)


cdef dict fields_take_spellings(SpellingCounter* counter):
    """Return and clear the counts. The key None has those of the spellings that did not fit."""
    cdef SpellingSlot slot
    cdef dict counts = {}
    if not counter.spelling_count:
        return counts
    for slot in counter.slots:
        if slot.count:
            spelling = counter.text.data[slot.start:slot.start + slot.size].decode(errors="replace")
            counts[spelling] = counts.get(spelling, 0) + slot.count
    if counter.overflow_count:
        counts[None] = counter.overflow_count
    fields_clear_spellings(counter)
    return counts
