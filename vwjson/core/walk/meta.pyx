# Storing tags and metadata, from the special fields that the format has classified as such.
#
# A metadata map is stored as the text of a JSON object, or as zero bytes if it is empty. It is
# decoded only on request.


cdef inline int meta_open_map(Buffer* out) except -1 nogil:
    return buffer_append_byte(out, c'{')


cdef inline int meta_close_map(Buffer* out, size_t start) except -1 nogil:
    """Close the map that was opened at offset `start`, or remove it if it is empty."""
    if out.size == start + 1:
        out.size = start
        return 0
    return buffer_append_byte(out, c'}')


cdef inline bint meta_is_metadata(const SpecialField* special) noexcept nogil:
    return special.kind == SPECIAL_META or special.kind == SPECIAL_META_MAP


cdef Node meta_get_next_entry(
    const EventState* event, const SpecialField* special, Node previous_key
) noexcept nogil:
    """Return the key of the next metadata entry in `special`, or 0 after the last.

    Pass 0 as `previous_key` to get the first.
    """
    cdef const Document* doc = &event.doc
    if special.kind == SPECIAL_META:
        return 0 if previous_key else special.key
    cdef Node key = dom_get_next(doc, previous_key + 1) if previous_key else special.key + 2
    if special.kind == SPECIAL_META_MAP and key < dom_get_end(doc, special.key + 1):
        return key
    return 0


cdef inline size_t meta_get_entry_prefix_size(
    const EventState* event, const SpecialField* special
) noexcept nogil:
    """Return the number of key bytes that precede the name in the entries of `special`."""
    if special.kind != SPECIAL_META:
        return 0
    if special.parent == ROOT_NODE:
        return event.settings.format.root_meta_prefix_size
    return event.settings.format.meta_prefix_size


cdef Node _find_meta_value(
    const EventState* event, size_t first_special, size_t end_special, Node parent, ByteSpan name
) noexcept nogil:
    """Return the value of the entry `name` of `parent`, or 0. The last wins, as in a dict."""
    cdef const SpecialField* special
    cdef Node key
    cdef Node value = 0
    cdef size_t i, prefix_size
    for i in range(first_special, end_special):
        special = event_get_special(event, i)
        if special.parent != parent:
            continue
        key = meta_get_next_entry(event, special, 0)
        while key:
            prefix_size = meta_get_entry_prefix_size(event, special)
            if span_equals_short(span_skip(dom_get_string(&event.doc, key), prefix_size), name):
                value = key + 1
            key = meta_get_next_entry(event, special, key)
    return value


cdef inline size_t meta_count_root_specials(const EventState* event) noexcept nogil:
    """Count the leading special fields, which include all those of the root."""
    if event.is_flat or not event_count_examples(event):
        return event_count_specials(event)
    return event_get_example(event, 0).first_special


cdef Node meta_find_event_value(const EventState* event, ByteSpan name) noexcept nogil:
    """Return the value of the event's metadata entry `name`, or 0 if it is absent or null."""
    cdef Node value = _find_meta_value(event, 0, meta_count_root_specials(event), ROOT_NODE, name)
    return value if value and not dom_is_null(&event.doc, value) else 0


cdef inline Node meta_find_event_value_by_name(
    const EventState* event, const char* name
) noexcept nogil:
    """Like `meta_find_event_value`, for a C string."""
    return meta_find_event_value(event, span_from_cstring(name))


cdef inline Node meta_find_event_id(const EventState* event) noexcept nogil:
    if event.settings.format.has_plain_keys:
        return event.id_node
    return meta_find_event_value_by_name(event, "EventId")


cdef inline Node meta_find_timestamp(const EventState* event) noexcept nogil:
    if event.settings.format.has_plain_keys:
        return event.time_node
    return meta_find_event_value_by_name(event, "Timestamp")


cdef Node meta_find_outcome(const EventState* event, const Example* slot) noexcept nogil:
    """Return the object in the metadata entry "outcome" of `slot`, or 0."""
    cdef Node value = _find_meta_value(
        event, slot.first_special, slot.end_special, slot.node, span_from_cstring("outcome")
    )
    if value and slot.role == SLOT and dom_get_kind(&event.doc, value) == OBJECT:
        return value
    return 0


cdef bint drop_matches_any_meta_entry(
    const EventState* event, const SpecialField* special
) noexcept nogil:
    """Return whether the metadata in `special` has a dropped key at any depth."""
    return meta_is_metadata(special) and (
        drop_matches_key(event, special.key) or drop_matches_nested_key(event, special.key + 1)
    )


cdef int meta_copy_value(EventState* event, Buffer* out, Node value) except -1 nogil:
    """Copy `value` to `out`, omitting dropped keys at any depth."""
    cdef Document* doc = &event.doc
    if not drop_matches_nested_key(event, value):
        return json_copy_value(out, doc, value)
    cdef Node child = value + 1
    buffer_append_byte(out, dom_get_kind(doc, value))  # A container's kind is its bracket.
    while child < dom_get_end(doc, value):
        if dom_get_kind(doc, value) == OBJECT:
            meta_copy_entry(event, out, child, 0, "")
            child += 1
        else:
            json_write_separator(out)
            meta_copy_value(event, out, child)
        child = dom_get_next(doc, child)
    return buffer_append_byte(out, dom_get_kind(doc, child))


cdef int meta_copy_entry(
    EventState* event, Buffer* out, Node key, size_t old_prefix_size, const char* new_prefix
) except -1 nogil:
    """Like `json_copy_renamed_member`, but omits dropped keys at any depth."""
    if not drop_has_keys(event):
        return json_copy_renamed_member(out, &event.doc, key, old_prefix_size, new_prefix)
    if drop_matches_key(event, key):
        return 0
    json_copy_key(out, &event.doc, key, old_prefix_size, new_prefix)
    return meta_copy_value(event, out, key + 1)


cdef int meta_write_entries(
    EventState* event, Buffer* out, const SpecialField* special
) except -1 nogil:
    """Write the metadata in `special` as members of the object that is open in `out`."""
    cdef Document* doc = &event.doc
    if special.kind == SPECIAL_META_MAP and not drop_has_keys(event):
        return json_copy_members(out, doc, special.key + 2, dom_get_end(doc, special.key + 1))
    cdef size_t prefix_size = meta_get_entry_prefix_size(event, special)
    cdef Node key = meta_get_next_entry(event, special, 0)
    while key:
        meta_copy_entry(event, out, key, prefix_size, "")
        key = meta_get_next_entry(event, special, key)
    return 0


cdef int meta_store_root(
    EventState* event, size_t end_special, ByteSpan map_prefix
) except -1 nogil:
    """Store the root's metadata, from the first `end_special` special fields.

    `map_prefix` is either empty, or an opening brace and members with which to start the map.
    """
    cdef Buffer* out = &event.store.columns[<int>META_TEXT]
    cdef const SpecialField* special
    cdef size_t i
    cdef size_t first_meta = 0
    cdef size_t start = out.size
    while first_meta < end_special and not meta_is_metadata(event_get_special(event, first_meta)):
        first_meta += 1
    if not (event.settings.stores_event_meta and (first_meta < end_special or map_prefix.size)):
        return 0
    if map_prefix.size:
        buffer_append(out, map_prefix.data, map_prefix.size)
    else:
        meta_open_map(out)
    for i in range(first_meta, end_special):
        special = event_get_special(event, i)
        if special.parent == ROOT_NODE and meta_is_metadata(special):
            meta_write_entries(event, out, special)
    return meta_close_map(out, start)


cdef struct MetaCursor:
    # An iterator over the metadata fields of one example.
    const EventState* event
    const SpecialField* current
    const SpecialField* end
    Node skipped_parent  # The root of a flat event, whose metadata belongs to the event; or 0.


cdef inline bint _seek_meta_field(MetaCursor* cursor, Node end) noexcept nogil:
    """Advance to the next metadata field. Returns whether there is one before the node `end`."""
    while cursor.current < cursor.end and (
        cursor.current.parent == cursor.skipped_parent
        or not meta_is_metadata(cursor.current)
        or drop_matches_key(cursor.event, cursor.current.key)
    ):
        cursor.current += 1
    return cursor.current < cursor.end and cursor.current.key < end


cdef int _write_nested_meta(
    EventState* event, Buffer* out, Node parent, Node child, Node end, MetaCursor* cursor
) except -1 nogil:
    """Write the metadata in the children [`child`, `end`) of `parent`, keeping its nesting."""
    cdef Document* doc = &event.doc
    cdef bint is_object = dom_get_kind(doc, parent) == OBJECT
    cdef Node value, next_child
    while _seek_meta_field(cursor, end):
        if cursor.current.parent == parent:
            meta_write_entries(event, out, cursor.current)
            child = dom_get_next(doc, cursor.current.key + 1)
            cursor.current += 1
            continue
        value = child + 1 if is_object else child
        next_child = dom_get_next(doc, value)
        if cursor.current.key < next_child:
            if is_object:
                json_copy_key(out, doc, child, 0, "")
            else:
                json_write_separator(out)
            buffer_append_byte(out, dom_get_kind(doc, value))  # The opening bracket.
            _write_nested_meta(event, out, value, value + 1, next_child - 1, cursor)
            buffer_append_byte(out, dom_get_kind(doc, next_child - 1))  # The closing bracket.
        elif not is_object:  # A placeholder, so that later items keep their indices.
            json_write_separator(out)
            buffer_append_cstring(out, "null")
        child = next_child
    return 0


cdef int _store_example_meta(
    EventState* event, const Example* example, Buffer* out
) except -1 nogil:
    cdef const Document* doc = &event.doc
    cdef size_t start = out.size
    cdef size_t node_count
    cdef Node value
    cdef MetaCursor cursor = MetaCursor(
        event=event,
        current=event_get_special(event, example.first_special),
        end=event_get_special(event, example.end_special),
        skipped_parent=ROOT_NODE if event.is_flat else 0,
    )
    meta_open_map(out)
    if example.node:
        _write_nested_meta(
            event, out, example.node, example.node + 1, dom_get_end(doc, example.node), &cursor
        )
    else:
        node_count = event.observation_nodes.size // sizeof(Node)
        for value in (<Node*>event.observation_nodes.data)[:node_count]:
            _write_nested_meta(event, out, ROOT_NODE, value - 1, dom_get_next(doc, value), &cursor)
    if example.outcome_end:
        json_write_key(out, "outcome")
        label_append_serialized(event, out, example.outcome_start, example.outcome_end)
    return meta_close_map(out, start)


cdef ByteSpan meta_get_label_tag(const EventState* event, const Example* example) noexcept nogil:
    """Return the tag of `example.tagged_label`, without its leading quote."""
    return span_skip(span_get_last_word(dom_get_string(&event.doc, example.tagged_label)), 1)


cdef int meta_store_examples(EventState* event) except -1 nogil:
    """Store the tag and the metadata of each example."""
    cdef Buffer* columns = event.store.columns
    cdef const Example* example
    cdef const SpecialField* special
    cdef ByteSpan tag
    cdef size_t example_index, special_index
    cdef bint has_meta
    for example_index in range(event_count_examples(event)):
        example = event_get_example(event, example_index)
        has_meta = example.outcome_end != 0
        if example.tagged_label:
            tag = meta_get_label_tag(event, example)
            buffer_append(&columns[<int>TAG_TEXT], tag.data, tag.size)
        for special_index in range(example.first_special, example.end_special):
            special = event_get_special(event, special_index)
            has_meta |= meta_is_metadata(special)
            if special.kind == SPECIAL_TAG:
                error_check_kind(event, special.key + 1, STRING, "a tag, which is a string")
                tag = dom_get_string(&event.doc, special.key + 1)
                buffer_append(&columns[<int>TAG_TEXT], tag.data, tag.size)
        if has_meta and event.settings.stores_example_meta:
            _store_example_meta(event, example, &columns[<int>EXAMPLE_META_TEXT])
        buffer_append_u64(&columns[<int>TAG_OFFSETS], columns[<int>TAG_TEXT].size)
        buffer_append_u64(&columns[<int>EXAMPLE_META_OFFSETS], columns[<int>EXAMPLE_META_TEXT].size)
    return 0
