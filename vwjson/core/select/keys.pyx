# Building the keys that identify an event, a slot or a line, and fingerprinting them.

from libc.stdint cimport uint8_t

cdef enum:
    # Keys in different key spaces never match.
    KEY_SPACE_ID  # an EventId, or a slot's id
    KEY_SPACE_SKIPPED  # the EventId of a skipped event, for deduplication
    KEY_SPACE_INDEX  # an EventId with an `Index`
    KEY_SPACE_LINE  # the text of a line


cdef int id_serialize(EventState* event, Buffer* out, Node value) except -1 nogil:
    """Append an id as text. Return False if it is absent, null or empty."""
    if value == 0 or dom_is_null(&event.doc, value):
        return False
    if dom_get_kind(&event.doc, value) != STRING:
        category_write_node(event, out, value)
        return True
    cdef ByteSpan text = dom_get_string(&event.doc, value)
    buffer_append(out, text.data, text.size)
    return text.size > 0


cdef inline int _begin_selection_key(Selection* selection, uint8_t key_space) except -1 nogil:
    selection.key.size = 0
    buffer_append_byte(&selection.key, 0)  # the filler of `id_compute_fingerprint`
    return buffer_append_byte(&selection.key, key_space)


cdef inline int id_compute_key(
    Selection* selection, EventState* event, Node id, uint8_t key_space, Fingerprint* key
) except -1 nogil:
    """Set `key` to the fingerprint of `id`, or to zeros if there is no id."""
    _begin_selection_key(selection, key_space)
    if id_serialize(event, &selection.key, id):
        key[0] = id_compute_fingerprint(&selection.key)
    else:
        key[0] = Fingerprint(0, 0)
    return 0


cdef int id_compute_indexed_key(
    Selection* selection,
    EventState* event,
    Node event_id,
    Node index,
    size_t default_index,
    Fingerprint* key,
) except -1 nogil:
    """Set `key` from an EventId and an `Index`. Without `index`, `default_index` is used."""
    _begin_selection_key(selection, KEY_SPACE_INDEX)
    id_serialize(event, &selection.key, event_id)
    buffer_append_u64(&selection.key, selection.key.size)
    if not id_serialize(event, &selection.key, index):
        buffer_append_decimal(&selection.key, default_index)
    key[0] = id_compute_fingerprint(&selection.key)
    return 0


cdef int id_compute_line_key(
    Selection* selection, const EventState* event, Fingerprint* key
) except -1 nogil:
    """Set `key` to the fingerprint of the event's whole text."""
    _begin_selection_key(selection, KEY_SPACE_LINE)
    buffer_append(&selection.key, event.doc.text.data, event.doc.text.size)
    key[0] = id_compute_fingerprint(&selection.key)
    return 0
