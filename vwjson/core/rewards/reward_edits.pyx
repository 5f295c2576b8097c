# Writing the result of a join to an event's serialized labels and metadata.

from libc.math cimport isnan

from vwjson.core.json.shim cimport PARSE_OK


cdef int reward_write_logged_label(Buffer* out, LoggedLabel logged) except -1 nogil:
    """Append a comma and an item of `BeforeJoin`."""
    buffer_append_cstring(out, ",{")
    if not isnan(logged.cost):
        if logged.is_default:
            reward_write_member(out, "LoggedDefaultCost", float_widen_decimal(logged.cost))
        else:
            reward_write_member(out, "LoggedCost", float_widen_decimal(logged.cost))
    elif logged.lacks_probability:
        buffer_append_cstring(out, '"AddedProbability":true')
    return buffer_append_byte(out, c'}')


cdef int _parse_object_copy(Selection* selection, ByteSpan text) except -1 nogil:
    """Parse a copy of `text` into `selection.doc`. An empty `text` is an empty object.

    The core wrote `text`, so parsing can fail only for lack of memory.
    """
    cdef Buffer* copy = &selection.scratch
    copy.size = 0
    if text.size:
        buffer_append(copy, text.data, text.size)
    else:
        buffer_append_cstring(copy, "{}")
    if dom_parse_document(&selection.doc, ByteSpan(copy.data, copy.size)) != PARSE_OK:
        return memory_raise_error()
    return 0


cdef int _copy_root_members_except(
    Buffer* out, Document* doc, const CString* excluded_keys, int excluded_count
) except -1 nogil:
    """Write `{` and the root's members, except `excluded_keys`. The caller closes the object."""
    cdef Node key = ROOT_NODE + 1
    cdef int i
    buffer_append_byte(out, c'{')
    while key < dom_get_end(doc, ROOT_NODE):
        for i in range(excluded_count):
            if span_equals(dom_get_string(doc, key), span_from_cstring(excluded_keys[i])):
                break
        else:
            json_copy_renamed_member(out, doc, key, 0, "")
        key = dom_get_next(doc, key + 1)
    return 0


cdef int reward_write_cost(
    Selection* selection,
    EventState* event,
    RewardTarget target,
    float cost,
    bint lacks_probability,
) except -1 nogil:
    """Serialize the target's label again, with `cost`. A `cost` of NaN removes the cost.

    `lacks_probability` refers to the label as logged: the probability that an earlier join added
    is removed along with the cost.
    """
    cdef Example* example = event_get_example(event, target.example_index)
    cdef Buffer* out = &event.labels.serialized
    cdef const char* cost_key = <const char*>target.cost_field.key.data
    cdef CString[2] excluded_keys = [cost_key, b"probability"]
    cdef int excluded_count = 2 if lacks_probability and isnan(cost) else 1
    cdef ByteSpan old_label
    if example.label:
        old_label = ByteSpan(
            out.data + example.label_start, example.label_end - example.label_start
        )
    else:
        old_label = span_from_cstring('{"type":"action"}')
        example.label = example.node
    _parse_object_copy(selection, old_label)
    example.label_start = out.size
    _copy_root_members_except(out, &selection.doc, excluded_keys, excluded_count)
    if not isnan(cost):
        if target.logged_probability:
            json_write_key(out, "probability")
            json_copy_value(out, &event.doc, target.logged_probability)
        reward_write_member(out, cost_key, float_widen_decimal(cost))
    buffer_append_byte(out, c'}')
    example.label_end = out.size
    return 0


cdef int _append_array_items(Buffer* out, const Buffer* items) except -1 nogil:
    """Append array items that each start with a comma."""
    if items.size:
        json_write_separator(out)
        buffer_append(out, items.data + 1, items.size - 1)
    return 0


cdef bint _can_write_joined_entries(
    Selection* selection, const EventState* event, const char* entries_key
) noexcept nogil:
    """Return False if `drop` removes the array, or a member that its new entries need."""
    if drop_matches_name(selection.fields, entries_key):
        return False
    if selection.joined_entries.size == 0:
        return True
    return not (
        drop_matches_name(selection.fields, "v")
        or drop_matches_name(selection.fields, "JoinedLate")
        or (reward_event_has_slots(event) and drop_matches_name(selection.fields, "Index"))
    )


cdef int reward_write_join_meta(Selection* selection, EventState* event) except -1 nogil:
    """Write the late rewards and `BeforeJoin` to the metadata, replacing an earlier join's."""
    cdef Buffer* out = &event.store.columns[<int>META_TEXT]
    cdef Document* doc = &selection.doc
    cdef const char* entries_key = reward_get_entries_key(event)
    cdef CString[2] excluded_keys = [b"BeforeJoin", entries_key]
    cdef bint writes_entries = _can_write_joined_entries(selection, event, entries_key)
    _parse_object_copy(selection, ByteSpan(out.data, out.size))
    cdef Node entries = dom_get_member(doc, ROOT_NODE, entries_key)
    cdef Node entry = dom_get_item(doc, entries, 0)
    out.size = 0
    _copy_root_members_except(out, doc, excluded_keys, 2 if writes_entries else 1)
    if writes_entries:
        json_write_key(out, entries_key)
        buffer_append_byte(out, c'[')
        while entry and entry < dom_get_end(doc, entries):
            if not reward_is_joined_entry(doc, entry):
                json_write_separator(out)
                json_copy_value(out, doc, entry)
            entry = dom_get_next(doc, entry)
        _append_array_items(out, &selection.joined_entries)
        buffer_append_byte(out, c']')
    if not drop_matches_name(selection.fields, "BeforeJoin"):
        json_write_key(out, "BeforeJoin")
        buffer_append_byte(out, c'[')
        if writes_entries:
            _append_array_items(out, &selection.logged_labels)
        buffer_append_byte(out, c']')
    return meta_close_map(out, 0)


cdef int reward_remove_skip_flag(Selection* selection, EventState* event) except -1 nogil:
    """Remove `_skipLearn` from the event's metadata."""
    cdef Buffer* out = &event.store.columns[<int>META_TEXT]
    cdef CString excluded_key = b"_skipLearn"
    _parse_object_copy(selection, ByteSpan(out.data, out.size))
    out.size = 0
    _copy_root_members_except(out, &selection.doc, &excluded_key, 1)
    return meta_close_map(out, 0)
