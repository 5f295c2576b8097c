# Applying the patterns to one field, whether of a JSON document or of a line of VW's text.

from libc.stdint cimport uint8_t, uint64_t


cdef struct FieldVisit:
    # The field whose key has just been appended to `FieldMatcher.path`.
    size_t first_segment  # of its key
    FieldValue value
    bint is_zero  # whether its JSON value, or the number after its colon, gives no feature
    bint is_metadata
    bint is_event_metadata  # an entry of the event's own map, not nested and not an example's
    ByteSpan entry_name  # its key in that map
    bint has_dropped_parent

    # Results
    size_t dropped_segment_count  # the length of the path that is dropped, or 0
    bint may_be_copy  # metadata with the last name of a dropped field, but under another parent


cdef inline FieldValue fields_get_suffix_value(ByteSpan key) noexcept nogil:
    """Return the value in a key such as `id=17`. Its `whole_key` is empty for any other key."""
    cdef size_t name_size = fields_strip_value_suffix(key).size
    cdef ByteSpan empty = ByteSpan(key.data, 0)
    if name_size == key.size:
        return FieldValue(node=0, text=empty, is_number=False, whole_key=empty)
    return FieldValue(node=0, text=span_skip(key, name_size + 1), is_number=False, whole_key=key)


cdef int fields_format_value(EventState* event, FieldValue value, ByteSpan* text) except -1 nogil:
    """Set `text` to `value` as a category. It is valid until `scratch` is next used."""
    cdef Buffer* scratch = &event.settings.fields.scratch
    scratch.size = 0
    if value.node and dom_get_kind(&event.doc, value.node) == STRING:
        text[0] = dom_get_string(&event.doc, value.node)
        return 0
    if value.node:
        category_write_node(event, scratch, value.node)
    elif value.is_number:
        category_write_vw_number(scratch, value.text)
    else:
        text[0] = value.text
        return 0
    text[0] = ByteSpan(scratch.data, scratch.size)
    return 0


cdef int _has_listed_value(
    EventState* event, const WordIndex* listed_values, FieldValue value
) except -1 nogil:
    """Return whether `value`, or any of its items if it is an array, is listed."""
    cdef const Document* doc = &event.doc
    cdef uint8_t kind = dom_get_kind(doc, value.node) if value.node else STRING
    cdef ByteSpan text
    cdef Node end
    if kind == ARRAY:
        end = dom_get_end(doc, value.node)
        value.node += 1
        while value.node < end:
            if _has_listed_value(event, listed_values, value):
                return True
            value.node = dom_get_next(doc, value.node)
        return False
    if kind == OBJECT or kind == NULL_VALUE:
        return False
    fields_format_value(event, value, &text)
    if word_table_find_slot(listed_values, text).number:
        return True
    if kind == STRING and not value.is_number:
        return False
    # filters/listed_values.py lists "1.50" for a number as "1.5" and a NUL, which no string is.
    cdef Buffer* scratch = &event.settings.fields.scratch
    buffer_append_byte(scratch, 0)
    return word_table_find_slot(listed_values, ByteSpan(scratch.data, scratch.size)).number != 0


cdef bint _has_listed_word(
    const EventState* event, const WordIndex* listed_values, FieldValue value
) noexcept nogil:
    if not value.node or dom_get_kind(&event.doc, value.node) != STRING:
        return False
    cdef ByteSpan text = dom_get_string(&event.doc, value.node)
    cdef ByteSpan word = span_pop_word(&text)
    while word.size and not word_table_find_slot(listed_values, word).number:
        word = span_pop_word(&text)
    return word.size != 0


cdef inline bint _has_pattern_value(
    const EventState* event, const FieldPattern* pattern, FieldValue value
) noexcept nogil:
    """Return whether `value` is the string that a pattern such as `segment=vip` requires."""
    if value.whole_key.size or not value.node:
        return span_equals(value.text, pattern.value)
    return dom_get_kind(&event.doc, value.node) == STRING and span_equals(
        dom_get_string(&event.doc, value.node), pattern.value
    )


cdef int _record_value(
    EventState* event, const FieldPattern* pattern, const FieldVisit* visit, PatternMatch match
) except -1 nogil:
    """Record a match of a reference that reads the field's value."""
    cdef NamedField* reference = pattern.reference
    cdef FieldValue value = visit.value
    if value.whole_key.size and pattern.value.data == NULL:
        # In `"id=17": 1` the value is 17, and with a 0 the event does not have that value.
        if visit.is_zero and reference.use != FIELD_SAMPLE_KEY:
            return 0
        value.node = 0
    if value.node and dom_is_null(&event.doc, value.node):
        return 0
    if reference.listed_values:
        if not reference.has_listed_value:
            reference.has_listed_value = _has_listed_value(event, reference.listed_values, value)
        if span_equals_cstring(pattern.segments[pattern.segment_count - 1], "_text"):
            reference.has_listed_value |= _has_listed_word(event, reference.listed_values, value)
        return 0
    if reference.use == FIELD_META and (visit.has_dropped_parent or visit.dropped_segment_count):
        return 0
    # The event's own metadata precedes features, which precede all other metadata.
    cdef int rank = 0 if visit.is_event_metadata else 2 if visit.is_metadata else 1
    if match != EXACT_MATCH:
        rank += 3
    if rank < reference.value_rank:
        reference.value_rank = rank
        reference.value = value
        reference.is_own_entry = visit.is_event_metadata and span_equals(
            visit.entry_name, reference.name
        )
    return 0


cdef inline bint _is_object(const EventState* event, FieldValue value) noexcept nogil:
    return value.node and dom_get_kind(&event.doc, value.node) == OBJECT


cdef int _apply_patterns(EventState* event, FieldVisit* visit, size_t end) except -1 nogil:
    """Apply the patterns to the first `end` segments. Those that drop come first."""
    cdef FieldMatcher* matcher = event.settings.fields
    cdef const PathSegment* segment = fields_get_segment(matcher, end - 1)
    cdef bint ends_key = end == fields_count_segments(matcher)
    cdef const FieldPattern* pattern
    cdef PatternMatch match
    cdef bint is_policy = visit.is_metadata and fields_is_policy_name(segment.name)
    cdef bint is_drop
    cdef ByteSpan name
    for pattern in matcher.patterns[:matcher.pattern_count]:
        # The column `user.email` is a part of `user`, so it is dropped with it.
        is_drop = pattern.reference.use == FIELD_DROP
        if not (ends_key or is_drop) or (pattern.requires_metadata and not visit.is_metadata):
            continue
        if pattern.value.data and not _has_pattern_value(event, pattern, visit.value):
            continue
        match = fields_match_pattern(matcher, pattern, end)
        name = pattern.segments[pattern.segment_count - 1]
        if is_policy and fields_compare_segment(segment, name) != EXACT_MATCH:
            continue
        if not match:
            if is_drop and ends_key and visit.is_metadata and not is_policy:
                if fields_compare_segment(segment, name):
                    visit.may_be_copy = True
            continue
        if pattern.reference.listed_values and _is_object(event, visit.value):
            continue  # No value can match it, so the name is probably meant for one of its members.
        pattern.reference.is_found = True
        if is_drop:
            visit.dropped_segment_count = visit.dropped_segment_count or end
        else:
            _record_value(event, pattern, visit, match)
    return 0


cdef int fields_visit(EventState* event, FieldVisit* visit, uint64_t count=1) except -1 nogil:
    """Match `count` occurrences of the field at the current path. Return whether it is dropped."""
    cdef FieldMatcher* matcher = event.settings.fields
    cdef size_t segment_count = fields_count_segments(matcher)
    cdef const PathSegment* segment
    cdef size_t index
    visit.dropped_segment_count = 0
    visit.may_be_copy = False
    for index in range(visit.first_segment, segment_count):
        segment = fields_get_segment(matcher, index)
        if (
            fields_may_end_pattern(matcher, segment.name)
            or fields_may_end_pattern(matcher, segment.spelling)
        ):
            _apply_patterns(event, visit, index + 1)
    # The keys inside a dropped field are dropped data too, so they are never reported.
    if matcher.is_first_read and count and not visit.has_dropped_parent:
        if visit.dropped_segment_count:
            fields_count_path(matcher, visit.dropped_segment_count, count)
        elif matcher.lists_names:
            fields_count_path(matcher, segment_count, count)
    return visit.dropped_segment_count != 0


cdef inline FieldVisit fields_make_visit(size_t first_segment) noexcept nogil:
    """Return the visit of a feature without a value."""
    cdef ByteSpan empty = span_from_cstring("")
    return FieldVisit(
        first_segment=first_segment,
        value=FieldValue(node=0, text=empty, is_number=False, whole_key=empty),
        is_zero=False,
        is_metadata=False,
        is_event_metadata=False,
        entry_name=empty,
        has_dropped_parent=False,
        dropped_segment_count=0,
        may_be_copy=False,
    )
