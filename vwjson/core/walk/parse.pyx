# Parsing the text of one event, in the configured format.

from vwjson.core.json.shim cimport PARSE_OK, PARSE_TOO_DEEP


cdef int event_parse_text(EventState* event, ByteSpan text) except -1 nogil:
    """Parse one event. Must be called under `unwind_try_call`.

    Afterwards the examples are in the store, but their last features are still in the hasher's
    queue, and their labels are still in `event.labels`.
    """
    cdef const Format* format = &event.settings.format
    event_reset_state(event)
    cdef bint may_be_text = text.data[0] != c'{' or format.read == NULL
    if may_be_text and format.read_text != NULL and format.read_text(event, text):
        event.doc.is_deep = False
        return fields_serialize_values(event) if event.settings.fields else 0
    if not dom_parse_indexed(&event.doc, text):
        _parse_unindexed(event, text)
        if event.doc.has_lone_surrogates:
            return _read_document_with_surrogates(event)
    return event_read_document(event)


cdef inline int _parse_unindexed(EventState* event, ByteSpan text) except -1 nogil:
    """Parse `text` as a separate document, without the block's structural index."""
    event_flush_features(event)  # The parse overwrites the strings that the queue points to.
    if text.size > event.settings.max_tokens:
        error_check_token_count(event, dom_count_tokens(&event.doc, text))
    cdef int status = dom_parse_document(&event.doc, text)
    if status != PARSE_OK and event.settings.format.accepts_nan:
        status = dom_parse_with_nan(&event.doc, text)
    if status != PARSE_OK:
        error_raise(event, ERROR_DEPTH if status == PARSE_TOO_DEEP else ERROR_SYNTAX, 0, "")
    return 0


cdef int _read_document_with_surrogates(EventState* event) except -1 nogil:
    cdef Buffer* meta_text = &event.store.columns[<int>META_TEXT]
    cdef size_t meta_start = meta_text.size
    if not event.settings.format.allows_lone_surrogates:
        error_raise(event, ERROR_SYNTAX, 0, "surrogate")
    event_read_document(event)
    event_validate_strings(event)
    # A record's keys are written from the tape, where surrogates are not escaped.
    return json_escape_encoded_surrogates(meta_text, meta_start)


cdef inline int event_read_document(EventState* event) except -1 nogil:
    """Read the event from `event.doc`, and store its tags and metadata."""
    if event.settings.fields and not event.settings.format.has_plain_keys:
        fields_scan_document(event)
    event.settings.format.read(event)
    return meta_store_examples(event)
