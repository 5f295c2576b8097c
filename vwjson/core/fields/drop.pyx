# Looking up the keys of a document that `fields_scan_document` has marked as dropped.
#
# The feature walk skips those members, and so does the code that stores or copies metadata.


cdef inline bint drop_has_keys(const EventState* event) noexcept nogil:
    return event.settings.fields != NULL and event.settings.fields.dropped_keys.size != 0


cdef inline const DroppedKey* _get_dropped_keys_end(const EventState* event) noexcept nogil:
    cdef const Buffer* dropped_keys = &event.settings.fields.dropped_keys
    return <const DroppedKey*>(dropped_keys.data + dropped_keys.size)


cdef const DroppedKey* _find_dropped_key(const EventState* event, Node start) noexcept nogil:
    """Return the first dropped key at or after `start`, or the end of the list."""
    cdef const DroppedKey* low = <const DroppedKey*>event.settings.fields.dropped_keys.data
    cdef const DroppedKey* high = _get_dropped_keys_end(event)
    cdef const DroppedKey* middle
    while low < high:
        middle = low + (high - low) // 2
        if middle.key < start:
            low = middle + 1
        else:
            high = middle
    return low


cdef inline bint _has_dropped_key_in(const EventState* event, Node start, Node end) noexcept nogil:
    if not drop_has_keys(event):
        return False
    cdef const DroppedKey* dropped = _find_dropped_key(event, start)
    return dropped < _get_dropped_keys_end(event) and dropped.key < end


cdef inline bint drop_matches_key(const EventState* event, Node key) noexcept nogil:
    return _has_dropped_key_in(event, key, key + 1)


cdef inline bint drop_matches_nested_key(const EventState* event, Node value) noexcept nogil:
    """Return whether `value` has a dropped key at any depth."""
    return _has_dropped_key_in(event, value, dom_get_next(&event.doc, value))


cdef bint drop_contains_node(const EventState* event, Node node) noexcept nogil:
    """Return whether `node` is in the value of a dropped key. This takes linear time."""
    if not drop_has_keys(event):
        return False
    cdef const DroppedKey* dropped = _find_dropped_key(event, ROOT_NODE)
    while dropped < _get_dropped_keys_end(event) and dropped.key < node:
        if node < dom_get_next(&event.doc, dropped.key + 1):
            return True
        dropped += 1
    return False


cdef Node drop_find_next_member(
    const EventState* event, Node parent, Node key, Node end
) noexcept nogil:
    """Return the first dropped key of `parent` in [`key`, `end`), or `end` if there is none."""
    cdef const DroppedKey* dropped = _find_dropped_key(event, key)
    while dropped < _get_dropped_keys_end(event) and dropped.key < end:
        if dropped.parent == parent:
            return dropped.key
        dropped += 1
    return end


cdef Node drop_find_next_feature(
    const EventState* event, Node parent, Node key, Node end
) noexcept nogil:
    """Like `drop_find_next_member`, but for features and tags only.

    Any other special field may be a part of the label, so its format must still classify it.
    """
    cdef ByteSpan name
    while True:
        key = drop_find_next_member(event, parent, key, end)
        if key == end:
            return end
        name = dom_get_string(&event.doc, key)
        if not fields_is_metadata_key(&event.settings.format, name):
            return key
        key += 1


cdef bint drop_matches_name(const FieldMatcher* matcher, const char* name) noexcept nogil:
    """Return whether to drop the metadata entry `name`, which has no key in the input."""
    cdef const FieldPattern* pattern
    cdef ByteSpan entry_name = span_from_cstring(name)
    cdef PatternMatch match
    if matcher == NULL or not matcher.has_drops:
        return False
    for pattern in matcher.patterns[:matcher.pattern_count]:
        if pattern.reference.use == FIELD_DROP and pattern.segment_count == 1:
            match = fields_compare_names(pattern.segments[0], entry_name)
            if match == EXACT_MATCH or (match and not fields_is_policy_name(entry_name)):
                pattern.reference.is_found = True
                return True
    return False


cdef bint drop_occurs_in_text(const FieldMatcher* matcher, ByteSpan text) noexcept nogil:
    """Return whether a dropped name is in double quotes in `text`, which is stored unparsed."""
    cdef const FieldPattern* pattern
    cdef ByteSpan name, quoted_text
    cdef size_t offset
    for pattern in matcher.patterns[:matcher.pattern_count]:
        if pattern.reference.use != FIELD_DROP:
            continue
        name = pattern.segments[pattern.segment_count - 1]
        for offset in range(1, text.size - min(text.size, name.size)):
            quoted_text = ByteSpan(text.data + offset, name.size)
            if text.data[offset - 1] == c'"' and quoted_text.data[name.size] in b'"\\':
                if fields_compare_names(quoted_text, name):
                    return True
    return False
