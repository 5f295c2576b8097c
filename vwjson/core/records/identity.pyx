# A record's time and id, which become the metadata entries `Timestamp` and `EventId`.

from libc.stdint cimport uint32_t


cdef void _set_identity_field(
    const RecordMapper* mapper, IdentityField* field, Node value, uint32_t flags, const char* name
) noexcept nogil:
    cdef bint is_stored = flags & PATH_IS_META and span_equals_cstring(
        records_get_path(mapper), name
    )
    field.value = 0 if dom_is_null(&mapper.event.doc, value) else value
    field.needs_entry = not (is_stored or flags & (PATH_IS_DROPPED | PATH_IS_DESELECTED))


cdef uint32_t records_set_identity(
    RecordMapper* mapper, Node value, uint32_t flags
) noexcept nogil:
    """Take the field at the current path as the time or the id. Return its final `flags`."""
    if flags & PATH_IS_ID:
        _set_identity_field(mapper, &mapper.id, value, flags, "EventId")
    if not flags & PATH_IS_TIME:
        return flags
    cdef bint has_role = flags & (PATH_IS_FEATURE | PATH_IS_NOT_FEATURE)
    _set_identity_field(mapper, &mapper.time, value, flags, "Timestamp")
    if has_role:
        return flags
    if time_read_node(&mapper.event.doc, value) == NO_TIME:
        mapper.time.needs_entry = False
        return flags
    # In a `Timestamp` that the mapping does not name, a date is also a category. An instant is not.
    cdef bint is_date = dom_get_string(&mapper.event.doc, value).size == DATE_SIZE
    return flags if is_date else flags | PATH_IS_NOT_FEATURE


cdef int _store_identity_field(
    EventState* event, const IdentityField* field, const char* name
) except -1 nogil:
    cdef Buffer* meta = &event.store.columns[<int>META_TEXT]
    if not (field.value and field.needs_entry and event.settings.stores_event_meta):
        return 0
    json_write_key(meta, name)
    return meta_copy_value(event, meta, field.value)


cdef int records_store_identity(RecordMapper* mapper) except -1 nogil:
    """Add the time and the id to the event's open metadata map."""
    _store_identity_field(mapper.event, &mapper.time, "Timestamp")
    return _store_identity_field(mapper.event, &mapper.id, "EventId")


cdef int _append_identity_value(RecordMapper* mapper, Node value, Node* node) except -1 nogil:
    cdef ByteSpan text
    node[0] = 0
    if not value:
        return 0
    node[0] = tape_get_next_node(&mapper.tape)
    records_add_anchor(mapper, value)
    records_format_category(mapper, value, &text)
    return tape_add_string(&mapper.tape, text)


cdef int records_append_identity(RecordMapper* mapper) except -1 nogil:
    """Append the time and the id to the finished tape as strings, for the selection to read."""
    cdef EventState* event = mapper.event
    _append_identity_value(mapper, mapper.time.value, &event.time_node)
    return _append_identity_value(mapper, mapper.id.value, &event.id_node)
