# Serializing the values that an event has for `sample_key` and `Select(meta=)`.


cdef int _write_sample_key(EventState* event, FieldValue value) except -1 nogil:
    cdef ByteSpan text = value.whole_key
    if value.node or not text.size:
        fields_format_value(event, value, &text)
    return buffer_append(&event.settings.fields.sample_key, text.data, text.size)


cdef int _write_copied_member(EventState* event, const NamedField* reference) except -1 nogil:
    cdef Buffer* out = &event.settings.fields.copied_members
    cdef FieldValue value = reference.value
    if not out.size:
        meta_open_map(out)
    json_write_escaped_key(out, reference.name)
    if value.node:
        return meta_copy_value(event, out, value.node)
    if value.is_number:
        return category_write_vw_number(out, value.text)
    return json_write_string(out, value.text)


cdef int fields_serialize_values(EventState* event) except -1 nogil:
    """Call this once all fields have been visited, while their nodes are still valid."""
    cdef FieldMatcher* matcher = event.settings.fields
    cdef const NamedField* reference
    for reference in matcher.references[:matcher.reference_count]:
        if reference.value_rank == NO_VALUE_RANK:
            continue
        if reference.use == FIELD_SAMPLE_KEY:
            _write_sample_key(event, reference.value)
        elif not (reference.is_own_entry or drop_contains_node(event, reference.value.node)):
            _write_copied_member(event, reference)
    return 0


cdef int fields_store_copied_members(EventState* event) except -1 nogil:
    """Add the copied members to the event's metadata, which is the last in the store."""
    cdef const Buffer* members = &event.settings.fields.copied_members
    cdef Buffer* out = &event.store.columns[<int>META_TEXT]
    cdef const Buffer* offsets = &event.store.columns[<int>META_OFFSETS]
    if not (members.size and event.settings.stores_event_meta):
        return 0
    if out.size > memory_load_u64(offsets.data + offsets.size - 8):
        out.size -= 1  # its closing brace
        json_write_separator(out)
    else:
        meta_open_map(out)
    buffer_append(out, members.data + 1, members.size - 1)
    event.is_edited = True
    return buffer_append_byte(out, c'}')
