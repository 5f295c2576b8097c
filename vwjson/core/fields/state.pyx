# The fields that a selection names, and the state of finding them in one event.
#
# A field's path is the sequence of the keys that lead to it, each split at `.` and `|`. So the
# feature `email` of the namespace `User`, a nested field and the column `user.email` all have the
# path (user, email). A pattern is a sequence of segments, and it matches the end of a path.

from libc.stdint cimport uint8_t, uint32_t, uint64_t

cdef enum FieldUse:
    # See `FieldUse` in config.py.
    FIELD_DROP
    FIELD_WHERE
    FIELD_EXCLUDE
    FIELD_SAMPLE_KEY
    FIELD_META

cdef enum:
    SPELLING_SLOTS = 512  # a power of two; at most half of them are used
    NO_VALUE_RANK = 100


cdef struct FieldValue:
    # A node of the document, or else a part of a key or of a token of VW's text.
    Node node
    ByteSpan text
    bint is_number  # whether `text` is a number in VW's syntax
    ByteSpan whole_key  # for the form `id=17`, all of it; otherwise empty


cdef struct NamedField:
    # One name in an argument of `Select`.
    FieldUse use
    ByteSpan name
    const WordIndex* listed_values  # for FIELD_WHERE and FIELD_EXCLUDE
    bint is_found  # whether any event has had the field

    # The current event
    bint has_listed_value
    int value_rank  # of `value`; the match with the lowest rank is the field's value
    FieldValue value
    bint is_own_entry  # whether `value` is the event's metadata entry that is called `name`


cdef struct FieldPattern:
    NamedField* reference
    const ByteSpan* segments
    size_t segment_count
    ByteSpan value  # the text after `=`, which the field must have; `data` is NULL without one
    bint is_anchored  # whether it must match a whole path
    bint requires_metadata


cdef struct PathSegment:
    ByteSpan spelling
    ByteSpan name  # `spelling` without a prefix such as `_meta_`
    uint8_t separator  # the byte that precedes it in a message
    bint starts_key
    bint is_structural  # such as `_multi`, or an array index; a pattern may omit it


cdef struct SpellingSlot:
    uint32_t start, size  # in `SpellingCounter.text`
    uint64_t count  # 0 in an empty slot


cdef struct SpellingCounter:
    SpellingSlot[SPELLING_SLOTS] slots
    size_t spelling_count
    uint64_t overflow_count  # the occurrences of spellings that did not fit
    Buffer text


cdef struct DroppedKey:
    Node key
    Node parent


cdef struct FieldMatcher:
    # Settings
    NamedField* references
    size_t reference_count
    const FieldPattern* patterns
    size_t pattern_count
    # For each first byte, a bit for each size that the last segment of a pattern may have.
    uint64_t[256] segment_sizes
    bint has_drops

    # State
    bint is_first_read  # false while an event is read again, when nothing is counted
    bint lists_names  # whether `spellings` counts the fields that are not dropped
    SpellingCounter spellings
    Buffer path  # the PathSegment structs of the field that is being matched
    Buffer scratch

    # The current event
    Buffer dropped_keys  # DroppedKey structs, in ascending order
    Buffer possible_copies  # PossibleCopy structs
    Buffer copy_spellings
    Buffer sample_key  # its serialized value; empty if the event has none
    Buffer copied_members  # `{` and the JSON members that `Select(meta=)` adds


cdef void fields_free_matcher(FieldMatcher* matcher) noexcept nogil:
    buffer_free(&matcher.spellings.text)
    buffer_free(&matcher.path)
    buffer_free(&matcher.scratch)
    buffer_free(&matcher.dropped_keys)
    buffer_free(&matcher.copy_spellings)
    buffer_free(&matcher.possible_copies)
    buffer_free(&matcher.sample_key)
    buffer_free(&matcher.copied_members)


cdef inline void fields_reset_event(FieldMatcher* matcher) noexcept nogil:
    cdef NamedField* reference
    for reference in matcher.references[:matcher.reference_count]:
        reference.has_listed_value = False
        reference.value_rank = NO_VALUE_RANK
    matcher.dropped_keys.size = 0
    matcher.copy_spellings.size = 0
    matcher.possible_copies.size = 0
    matcher.sample_key.size = 0
    matcher.copied_members.size = 0
