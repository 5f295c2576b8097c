# Applying the patterns to the tag, the namespaces and the features of a line of VW's text.

from vwjson.core.json.shim cimport NameQueue

cdef list PADDED_CONSTANTS = []  # keeps the spans below alive
cdef ByteSpan IMPLICIT_VALUE = span_encode_padded("1", PADDED_CONSTANTS)
cdef ByteSpan TAG_FIELD_NAME = span_encode_padded("_tag", PADDED_CONSTANTS)
cdef ByteSpan TAB_PREFIX_FIELD_NAME = span_encode_padded("before_tab", PADDED_CONSTANTS)


cdef int fields_visit_text_header(EventState* event, ByteSpan name, ByteSpan text) except -1 nogil:
    """Match the tag or the text before a tab. Return whether it is dropped."""
    cdef FieldMatcher* matcher = event.settings.fields
    cdef FieldVisit visit = fields_make_visit(first_segment=0)
    visit.value.text = text
    visit.is_metadata = True
    matcher.path.size = 0
    fields_append_key(matcher, name, 0, c'|', is_structural=False)
    return fields_visit(event, &visit)


cdef int fields_visit_text_namespace(EventState* event, ByteSpan name) except -1 nogil:
    """Match the namespace `name`, and make it the parent of the next features."""
    cdef FieldMatcher* matcher = event.settings.fields
    cdef FieldVisit visit = fields_make_visit(first_segment=0)
    visit.value = fields_get_suffix_value(name)
    matcher.path.size = 0
    fields_append_key(matcher, name, 0, c'|', is_structural=False)
    event.walk.namespace_segment_count = fields_count_segments(matcher)
    event.walk.drops_namespace = fields_visit(event, &visit)
    return 0


cdef int fields_visit_text_feature(
    EventState* event, ByteSpan name, ByteSpan value_text, bint is_word, bint is_zero
) except -1 nogil:
    """Match a feature of the current namespace. Return whether it is dropped."""
    cdef FieldMatcher* matcher = event.settings.fields
    if not (matcher.lists_names or fields_may_match_key(matcher, name)):
        return event.walk.drops_namespace
    cdef FieldVisit visit = fields_make_visit(event.walk.namespace_segment_count)
    visit.is_zero = is_zero
    visit.has_dropped_parent = event.walk.drops_namespace
    visit.value = fields_get_suffix_value(name)
    if not visit.value.whole_key.size:
        visit.value.text = value_text if value_text.size else IMPLICIT_VALUE
        visit.value.is_number = not is_word
    matcher.path.size = visit.first_segment * sizeof(PathSegment)
    fields_append_key(matcher, name, 0, c'|', is_structural=False)
    return fields_visit(event, &visit) or event.walk.drops_namespace


cdef bint fields_may_match_queued(
    const FieldMatcher* matcher, const NameQueue* queue, size_t first_slot, size_t end_slot
) noexcept nogil:
    """Return whether a pattern may match the name in any of these slots."""
    cdef size_t slot
    for slot in range(first_slot, end_slot):
        if fields_may_match_key(matcher, hash_get_queued_key(queue, slot)):
            return True
    return False
