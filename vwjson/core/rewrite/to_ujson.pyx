# Writing an event as ujson. The writer uses the format's classification of each special field, so
# that reading a line and migrating it cannot disagree.

from libc.stdint cimport uint32_t


cdef struct CopyCursor:
    # The state of copying an example's text while editing some of its special fields.
    Buffer* out
    size_t source_offset  # the source text before this offset has been copied or skipped


cdef int rewrite_copy_until(
    EventState* event, CopyCursor* cursor, const uint32_t* token
) except -1 nogil:
    """Copy up to `token`, a key or a closing brace, without a leading or trailing comma."""
    cdef const unsigned char* text = event.doc.token_base
    cdef size_t start = cursor.source_offset
    cdef size_t end = dom_get_offset_before_comma(&event.doc, token)
    while start < end and (text[start] == c',' or byte_is_space(text[start])):
        start += 1
    while start < end and byte_is_space(text[end - 1]):
        end -= 1
    if start >= end:
        return 0
    if text[start] != c'}':
        json_write_separator(cursor.out)
    return json_copy_range(cursor.out, &event.doc, start, end)


cdef inline int rewrite_skip_field(
    EventState* event, CopyCursor* cursor, const SpecialField* special
) except -1 nogil:
    """Copy up to a special field, and skip it. The caller may then write a replacement."""
    rewrite_copy_until(event, cursor, dom_get_token(&event.doc, special.key))
    cursor.source_offset = dom_get_token_after(&event.doc, special.key + 1)[0]
    return 0


cdef inline bint rewrite_is_ujson_input(const EventState* event) noexcept nogil:
    return event.settings.format.read == ujson_read_event


cdef int _edit_ujson_field(
    EventState* event, CopyCursor* cursor, const SpecialField* special
) except -1 nogil:
    """Remove or replace a special field of ujson input, if the output must differ there."""
    cdef Document* doc = &event.doc
    cdef Buffer* out = cursor.out
    if special.kind == SPECIAL_CONSUMED and span_equals_cstring(
        dom_get_string(doc, special.key), "_skip"
    ):
        if label_read_flag(event, doc, special.key + 1) == (event.kind == SKIP_LINE):
            return 0
    # `_write_ujson_event_meta` writes the metadata of a flat event.
    cdef bint is_event_meta = (
        event.is_flat and special.parent == ROOT_NODE and meta_is_metadata(special)
    )
    if is_event_meta or special.kind == SPECIAL_CONSUMED or special.kind == SPECIAL_DROPPED:
        return rewrite_skip_field(event, cursor, special)
    if not drop_matches_any_meta_entry(event, special):
        return 0
    rewrite_skip_field(event, cursor, special)
    if special.kind == SPECIAL_META_MAP:
        json_write_key(out, "_meta")
        buffer_append_byte(out, c'{')
        meta_write_entries(event, out, special)
        buffer_append_byte(out, c'}')
    else:
        meta_copy_entry(
            event, out, special.key, meta_get_entry_prefix_size(event, special), "_meta_"
        )
    return 0


cdef int _copy_members_as_ujson(
    EventState* event,
    Buffer* out,
    const Example* example,
    size_t start,
    const uint32_t* end_token,
) except -1 nogil:
    """Copy the example's members from the offset `start` of the source up to `end_token`."""
    cdef CopyCursor cursor = CopyCursor(out=out, source_offset=start)
    cdef const SpecialField* special
    cdef size_t i
    for i in range(example.first_special, example.end_special):
        special = event_get_special(event, i)
        if rewrite_is_ujson_input(event):
            _edit_ujson_field(event, &cursor, special)
        elif special.kind not in (SPECIAL_META, SPECIAL_CONSUMED, SPECIAL_DROPPED):
            continue
        elif example.node or start <= dom_get_token(&event.doc, special.key)[0] < end_token[0]:
            rewrite_skip_field(event, &cursor, special)
            if special.kind == SPECIAL_META:
                meta_copy_entry(event, out, special.key, 1, "_meta_")
    return rewrite_copy_until(event, &cursor, end_token)


cdef int _write_ujson_event_meta(EventState* event, Buffer* out) except -1 nogil:
    cdef const Buffer* meta = &event.store.columns[<int>META_TEXT]
    if meta.size:
        json_write_key(out, "_meta")
    return buffer_append(out, meta.data, meta.size)


cdef int _write_copied_members(EventState* event, Buffer* out) except -1 nogil:
    cdef const FieldMatcher* matcher = event.settings.fields
    if matcher == NULL or not matcher.copied_members.size:
        return 0
    json_write_key(out, "_meta")
    buffer_append(out, matcher.copied_members.data, matcher.copied_members.size)
    return buffer_append_byte(out, c'}')


cdef int _write_ujson_example(
    EventState* event, Buffer* out, const Example* example
) except -1 nogil:
    cdef Document* doc = &event.doc
    cdef const uint32_t* end_token
    cdef Node value
    cdef size_t start
    buffer_append_byte(out, c'{')
    if example.label:
        buffer_append_cstring(out, '"_label_')
        buffer_append(out, event.labels.schema.name.data, event.labels.schema.name.size)
        buffer_append_cstring(out, '":')
        label_append_serialized(event, out, example.label_start, example.label_end)
    if example.tagged_label:
        json_write_key(out, "_tag")
        json_write_string(out, meta_get_label_tag(event, example))
    if event.is_flat and rewrite_is_ujson_input(event):
        _write_ujson_event_meta(event, out)
    elif event.is_flat and not event.settings.format.has_plain_keys:
        _write_copied_members(event, out)  # These formats write their own metadata in place.
    if event.settings.format.write_features:
        event.settings.format.write_features(event, out, example.node)
    elif example.node:
        start = dom_get_token(doc, example.node)[0] + 1
        end_token = dom_get_token(doc, dom_get_end(doc, example.node))
        _copy_members_as_ujson(event, out, example, start, end_token)
    else:  # An observation has no object in the source, only separate members.
        for value in (<Node*>event.observation_nodes.data)[
            :event.observation_nodes.size // sizeof(Node)
        ]:
            start = dom_get_token(doc, value - 1)[0]
            _copy_members_as_ujson(event, out, example, start, dom_get_token_after(doc, value))
    if example.outcome_end:
        json_write_key(out, "_meta_outcome")
        label_append_serialized(event, out, example.outcome_start, example.outcome_end)
    return buffer_append_byte(out, c'}')


cdef int rewrite_write_ujson(EventState* event, Buffer* out) except -1 nogil:
    """Write the event as one line. The store must hold the metadata of this event only."""
    cdef size_t i
    if rewrite_is_ujson_input(event) and not event.is_edited:
        return buffer_append(out, event.doc.text.data, event.doc.text.size)
    if event.is_flat:
        return _write_ujson_example(event, out, event_get_example(event, 0))
    buffer_append_byte(out, c'{')
    _write_ujson_event_meta(event, out)
    if event.kind == SKIP_LINE:
        json_write_key(out, "_skip")
        buffer_append_cstring(out, "true")
    json_write_key(out, "_examples")
    buffer_append_byte(out, c'[')
    for i in range(event_count_examples(event)):
        json_write_separator(out)
        _write_ujson_example(event, out, event_get_example(event, i))
    return buffer_append_cstring(out, "]}")
