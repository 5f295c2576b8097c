# Serializing a record's values as categories, tags and metadata.

from libc.stdint cimport uint8_t, uint32_t


cdef int records_format_category(RecordMapper* mapper, Node value, ByteSpan* text) except -1 nogil:
    """Set `text` to the text of a non-null scalar. It is valid until the next call."""
    if dom_get_kind(&mapper.event.doc, value) == STRING:
        text[0] = dom_get_string(&mapper.event.doc, value)
        return 0
    mapper.category_text.size = 0
    category_write_node(mapper.event, &mapper.category_text, value)
    text[0] = ByteSpan(mapper.category_text.data, mapper.category_text.size)
    return 0


cdef int records_store_tag(RecordMapper* mapper) except -1 nogil:
    cdef EventState* event = mapper.event
    cdef Node value = mapper.tag_rule.extracted_value
    cdef ByteSpan tag
    if not value or dom_is_null(&event.doc, value) or mapper.is_tag_dropped:
        return 0
    if dom_is_container_kind(dom_get_kind(&event.doc, value)):
        error_raise_expected(event, value, "a tag, which is a string or a number")
    if event.doc.has_lone_surrogates:
        event_validate_string(event, value)
    records_format_category(mapper, value, &tag)
    return buffer_append(&event.store.columns[<int>TAG_TEXT], tag.data, tag.size)


cdef Py_ssize_t _write_indexed_path(
    const RecordMapper* mapper, Buffer* output, const ArrayPosition* array
) except -1 nogil:
    """Write the current path up to the item of `array`, with each array's index, as in `a.0.b.2`.

    Returns the number of bytes of the current path that were consumed.
    """
    if array == NULL:
        return 0
    cdef size_t start = _write_indexed_path(mapper, output, array.enclosing_array)
    json_write_escaped(output, ByteSpan(mapper.path.data + start, array.path_size - start))
    buffer_append_byte(output, c'.')
    buffer_append_decimal(output, array.item_index)
    return array.path_size


cdef int _copy_retained_fields(
    RecordMapper* mapper, Buffer* output, Node value, uint32_t flags
) except -1 nogil:
    """Copy `value`, which is at the current path and has `flags`, without its dropped fields."""
    cdef Document* doc = &mapper.event.doc
    cdef uint8_t kind = dom_get_kind(doc, value)
    cdef size_t path_size = mapper.path.size
    cdef Node child = value + 1
    cdef const PathRule* rule
    cdef MappingScope scope
    cdef bint is_dropped
    if not (flags & PATH_CONTAINS_DROPPED and dom_is_container_kind(kind)):
        return meta_copy_value(mapper.event, output, value)
    buffer_append_byte(output, kind)  # a container's kind is its opening bracket
    while child < dom_get_end(doc, value):
        if kind == ARRAY:
            json_write_separator(output)
            _copy_retained_fields(mapper, output, child, flags)
        else:
            rule = records_enter_key(mapper, path_size + 1, dom_get_string(doc, child))
            child += 1
            scope = records_make_scope(prefix_size=path_size + 1, flags=0)
            is_dropped = (
                (rule.flags | records_apply_prefix_rules(mapper, &scope)) & PATH_IS_DROPPED
                or drop_matches_key(mapper.event, child - 1)
            )
            if not is_dropped:
                json_write_escaped_key(output, dom_get_string(doc, child - 1))
                _copy_retained_fields(mapper, output, child, rule.flags)
        mapper.path.size = path_size
        child = dom_get_next(doc, child)
    return buffer_append_byte(output, dom_get_kind(doc, child))


cdef int records_store_meta(
    RecordMapper* mapper, Node value, uint32_t flags, const ArrayPosition* array
) except -1 nogil:
    """Add `value` to the event's open metadata map, with the current path as its key."""
    cdef Buffer* output = &mapper.event.store.columns[<int>META_TEXT]
    records_count_path_bytes(mapper)
    if not mapper.event.settings.stores_event_meta:
        return 0
    json_write_separator(output)
    buffer_append_byte(output, c'"')
    cdef size_t consumed_size = _write_indexed_path(mapper, output, array)
    json_write_escaped(output, span_skip(records_get_path(mapper), consumed_size))
    buffer_append_cstring(output, '":')
    return _copy_retained_fields(mapper, output, value, flags)
