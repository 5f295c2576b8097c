# Reading DSJSON: an envelope of labels and metadata around a legacy context, `c`.


cdef bint _has_dropped_member(
    const EventState* event, Node outcomes, const char* member_key
) noexcept nogil:
    cdef Node outcome = outcomes + 1
    while drop_has_keys(event) and outcome < dom_get_end(&event.doc, outcomes):
        if drop_matches_key(event, dom_get_member(&event.doc, outcome, member_key) - 1):
            return True
        outcome = dom_get_next(&event.doc, outcome)
    return drop_matches_key(event, outcomes - 1)


cdef int _write_hoisted_list(
    EventState* event,
    Buffer* out,
    Node outcomes,
    const char* list_name,
    const char* member_key,
    bint unwraps_array,
) except -1 nogil:
    """Write the metadata entry `list_name`: a list of each outcome's member `member_key`.

    With `unwraps_array`, each member is a one-item array, and its item is written.
    """
    cdef Node outcome = outcomes + 1
    cdef Node value
    if drop_matches_name(event.settings.fields, list_name):
        return 0
    if _has_dropped_member(event, outcomes, member_key):
        return 0
    json_write_key(out, list_name)
    buffer_append_byte(out, c'[')
    while outcome < dom_get_end(&event.doc, outcomes):
        value = dom_get_member(&event.doc, outcome, member_key)
        if unwraps_array:
            value += 1
        json_write_separator(out)
        meta_copy_value(event, out, value)
        outcome = dom_get_next(&event.doc, outcome)
    return buffer_append_byte(out, c']')


cdef int _store_envelope_meta(EventState* event, LegacyContext* context) except -1 nogil:
    """Store the envelope's unconsumed members as the event's metadata."""
    cdef Buffer* out = &event.store.columns[<int>META_TEXT]
    cdef const SpecialField* special
    cdef size_t i
    cdef size_t start = out.size
    cdef Node outcomes
    # A range of adjacent members, which is copied in one operation.
    cdef Node range_start = 0
    cdef Node range_end = 0
    if not event.settings.stores_event_meta:
        return 0
    meta_open_map(out)
    for i in range(context.root_special_count):
        special = event_get_special(event, i)
        if not meta_is_metadata(special):
            continue
        if drop_has_keys(event):
            meta_copy_entry(event, out, special.key, 0, "")
            continue
        if special.key != range_end:
            json_copy_members(out, &event.doc, range_start, range_end)
            range_start = special.key
        range_end = dom_get_next(&event.doc, special.key + 1)
    json_copy_members(out, &event.doc, range_start, range_end)
    if context.hoists_ids:
        outcomes = context.outcomes.key + 1
        _write_hoisted_list(event, out, outcomes, "ids", "_id", unwraps_array=False)
        _write_hoisted_list(event, out, outcomes, "o", "_o", unwraps_array=True)
    return meta_close_map(out, start)


cdef int _walk_observations(EventState* event, Node observations) except -1 nogil:
    """Walk the member `v` of every entry of `observations`, as one example."""
    cdef const Document* doc = &event.doc
    cdef Node entry = observations + 1
    cdef Node value
    error_check_kind(event, observations, ARRAY, "a list of observations")
    cdef Example* example = event_begin_example(event, 0, OBSERVATION)
    while entry < dom_get_end(doc, observations):
        error_check_kind(event, entry, OBJECT, "an observation, which is an object")
        value = dom_get_member(doc, entry, "v")
        if value and not drop_matches_key(event, observations - 1):
            buffer_append(&event.observation_nodes, &value, sizeof(Node))
            walk_visit_members(
                event, &event.walk.default_namespace, entry, value - 1, dom_get_next(doc, value)
            )
        entry = dom_get_next(doc, entry)
    return event_end_example(event, example)


cdef int _read_pdrop(EventState* event, LegacyContext* context, Node node) except -1 nogil:
    """Set the event's weight to 1 / (1 - pdrop)."""
    cdef int kind = dom_get_kind(&event.doc, node)
    cdef float pdrop = dom_get_float(&event.doc, node, kind) if dom_is_number_kind(kind) else -1
    if not 0 <= pdrop < 1:
        error_raise_expected(event, node, "a pdrop of at least 0 and less than 1")
    cdef float unit = 1  # A float variable keeps the arithmetic in float32, as in VW.
    context.weight = unit / (unit - pdrop)
    return 0


cdef int _collect_envelope_keys(EventState* event, LegacyContext* context) except -1 nogil:
    """Find the context `c`, and record every other key of the root as a special field.

    Those that no label consumes become the event's metadata.
    """
    cdef const Document* doc = &event.doc
    cdef Node key = ROOT_NODE + 1
    while key < dom_get_end(doc, ROOT_NODE):
        if (
            span_equals_cstring(dom_get_string(doc, key), "c")
            and dom_get_kind(doc, key + 1) != NULL_VALUE
        ):
            if context.node:
                error_raise_expected(event, key, "one context")
            error_check_kind(event, key + 1, OBJECT, "a context, which is an object")
            context.node = key + 1
        else:
            event_add_special(event, key, ROOT_NODE, SPECIAL_META)
        key = dom_get_next(doc, key + 1)
    context.root_special_count = event_count_specials(event)
    return 0


cdef int _read_envelope(EventState* event, LegacyContext* context) except -1 nogil:
    """Read `_outcomes`, `pdf`, `pdrop` and `_skipLearn` from the root."""
    cdef const Document* doc = &event.doc
    cdef SpecialField* special
    cdef ByteSpan name
    cdef Node value
    cdef size_t i
    for i in range(context.root_special_count):
        special = event_get_special(event, i)
        name = dom_get_string(doc, special.key)
        value = special.key + 1
        if dom_get_kind(doc, value) == NULL_VALUE:
            continue
        if span_equals_cstring(name, "_outcomes"):
            if context.outcomes:
                error_raise_expected(event, special.key, "_outcomes once")
            context.outcomes = special
        elif span_equals_cstring(name, "pdf"):
            if dom_has_items(doc, value) and dom_get_kind(doc, value + 1) == OBJECT:
                context.pdf = special
        elif span_equals_cstring(name, "_multi") or span_equals_cstring(name, "_slots"):
            if dom_has_items(doc, value) and not context.multi:
                error_raise(event, ERROR_FORMAT, special.key, "json")
        elif span_equals_cstring(name, "pdrop"):
            _read_pdrop(event, context, value)
        elif span_equals_cstring(name, "_skipLearn") and label_read_flag(event, doc, value):
            event.kind = SKIP_LINE
    return 0


cdef int _reject_foreign_fields(EventState* event) except -1 nogil:
    """Reject a line without a context if it has a special field of ujson or legacy JSON."""
    cdef Node key
    cdef ByteSpan name
    cdef size_t i
    for i in range(event_count_specials(event)):
        key = event_get_special(event, i).key
        name = dom_get_string(&event.doc, key)
        if name.data[0] != c'_' or dom_is_null(&event.doc, key + 1):
            continue
        if (
            span_starts_with(name, "_meta")
            or span_equals_cstring(name, "_skip")
            or span_equals_cstring(name, "_examples")
            or (span_starts_with(name, "_label_") and label_find_schema(event, span_skip(name, 7)))
        ):
            error_raise(event, ERROR_FORMAT, key, "ujson")
        if (
            span_starts_with(name, "_label")
            or span_equals_cstring(name, "_multi")
            or span_equals_cstring(name, "_slots")
            or span_equals_cstring(name, "_text")
        ):
            error_raise(event, ERROR_FORMAT, key, "json")
    return 0


cdef int _store_checkpoint(EventState* event, ByteSpan line) except -1 nogil:
    """Mark the event as a checkpoint, and store `line` as its metadata."""
    cdef Buffer* out = &event.store.columns[<int>META_TEXT]
    event.kind = CHECKPOINT_LINE
    if event.settings.stores_event_meta:
        buffer_append_cstring(out, '{"checkpoint":')
        json_write_string(out, line)
        buffer_append_byte(out, c'}')
    return 0


cdef int dsjson_read_plain_checkpoint(EventState* event, ByteSpan line) except -1 nogil:
    """Read `line` if it is a checkpoint that is not JSON. Returns whether it is."""
    if not detect_is_plain_checkpoint(line):
        return False
    _store_checkpoint(event, line)
    return True


cdef int dsjson_read_event(EventState* event) except -1 nogil:
    cdef const Document* doc = &event.doc
    cdef LegacyContext context
    if detect_is_json_checkpoint(doc):
        return _store_checkpoint(event, doc.text)
    error_check_root_is_object(event)
    legacy_init_context(&context)
    _collect_envelope_keys(event, &context)
    if not context.node:
        _reject_foreign_fields(event)
        detect_validate_late_reward(event)
        event.kind = NO_EXAMPLES_LINE
        return _store_envelope_meta(event, &context)
    legacy_read_examples(event, &context)
    if label_has_type(event, "cb_with_observations"):
        context.observations = dom_get_non_null_member(doc, ROOT_NODE, "o")
        if context.observations:
            _walk_observations(event, context.observations)
    _read_envelope(event, &context)
    legacy_fill_labels(event, &context)
    if not (event.settings.is_format_explicit or context.multi or context.slots):
        detect_reject_legacy_event(event)
    return _store_envelope_meta(event, &context)
