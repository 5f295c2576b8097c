# Writing a ujson event as the DSJSON that an unmodified VW reads.


cdef inline ByteSpan rewrite_get_tag(
    const EventState* event, const Example* example
) noexcept nogil:
    """Return an example's tag. The store must hold only this event."""
    cdef size_t example_index = example - event_get_example(event, 0)
    return store_get_text(event.store, TAG_OFFSETS, TAG_TEXT, example_index)


cdef int _write_ignored_meta(
    EventState* event, Buffer* out, const SpecialField* special, Node outcome
) except -1 nogil:
    """Write an example's metadata, except `outcome`, with the prefix `_` that VW ignores."""
    cdef size_t prefix_size = meta_get_entry_prefix_size(event, special)
    cdef Node key = meta_get_next_entry(event, special, 0)
    while key:
        if key + 1 != outcome:
            json_copy_renamed_member(out, &event.doc, key, prefix_size, "_")
        key = meta_get_next_entry(event, special, key)
    return 0


cdef int _write_tag_with_space(EventState* event, Buffer* out, Node tag) except -1 nogil:
    """Write `_tag` with a leading space, so that VW does not take it as a save command."""
    json_write_key(out, "_tag")
    buffer_append_cstring(out, '" ')
    cdef size_t start = dom_get_token(&event.doc, tag)[0] + 1  # after the opening quote
    return json_copy_range(out, &event.doc, start, dom_get_token_after(&event.doc, tag)[0])


cdef int _copy_example_as_legacy(
    EventState* event, Buffer* out, const Example* example
) except -1 nogil:
    """Copy an example's members, without its label and the fields that belong to the event."""
    cdef Document* doc = &event.doc
    cdef CopyCursor cursor = CopyCursor(
        out=out, source_offset=dom_get_token(doc, example.node)[0] + 1
    )
    cdef Node outcome = meta_find_outcome(event, example) if example.role == SLOT else 0
    cdef bint tag_needs_space = span_is_save_command(rewrite_get_tag(event, example))
    cdef const SpecialField* special
    cdef size_t i
    for i in range(example.first_special, example.end_special):
        special = event_get_special(event, i)
        if special.kind == SPECIAL_FEATURE:
            error_raise_expected(
                event, special.key, "no _chain_X and no __X, which DSJSON cannot represent"
            )
        if special.kind == SPECIAL_TAG or special.kind == SPECIAL_TEXT:
            if label_has_type(event, "slates"):
                error_raise_expected(
                    event, special.key, "no _tag or _text: VW ignores both in slates DSJSON"
                )
            if special.kind == SPECIAL_TAG and tag_needs_space:
                rewrite_skip_field(event, &cursor, special)
                _write_tag_with_space(event, out, special.key + 1)
                tag_needs_space = False
            continue
        rewrite_skip_field(event, &cursor, special)
        if meta_is_metadata(special) and special.parent != ROOT_NODE:
            _write_ignored_meta(event, out, special, outcome)
        elif special.kind == SPECIAL_NULL and span_starts_with(
            dom_get_string(doc, special.key), "_t"
        ):
            json_copy_renamed_member(out, doc, special.key, 0, "")  # a null `_tag` or `_text`
    return rewrite_copy_until(event, &cursor, dom_get_token(doc, dom_get_end(doc, example.node)))


cdef int _write_examples_with_role(
    EventState* event, Buffer* out, Role role, const char* key
) except -1 nogil:
    """Write the examples that have `role` as the array `key`."""
    cdef const Example* example
    cdef size_t i
    json_write_key(out, key)
    buffer_append_byte(out, c'[')
    for i in range(event_count_examples(event)):
        example = event_get_example(event, i)
        if example.role == role:
            json_write_separator(out)
            buffer_append_byte(out, c'{')
            rewrite_copy_label_field(event, out, example, "_slot_id", "_slot_id")
            _copy_example_as_legacy(event, out, example)
            rewrite_copy_label_field(event, out, example, "_inc", "_inc")
            buffer_append_byte(out, c'}')
    return buffer_append_byte(out, c']')


cdef int _write_dsjson_context(EventState* event, Buffer* out, bint writes_slots) except -1 nogil:
    cdef const Example* first_example = event_get_example(event, 0)
    json_write_key(out, "c")
    buffer_append_byte(out, c'{')
    if first_example.role == NO_ROLE or first_example.role == SHARED:
        _copy_example_as_legacy(event, out, first_example)
    if first_example.role != NO_ROLE:
        _write_examples_with_role(event, out, ACTION, "_multi")
        rewrite_copy_label_field(event, out, first_example, "graph", "_graph")
    if writes_slots:
        _write_examples_with_role(event, out, SLOT, "_slots")
    return buffer_append_byte(out, c'}')


cdef int _write_dsjson_observation(
    EventState* event, Buffer* out, const Example* example
) except -1 nogil:
    """Write `o` with an entry for each `v` of an observation. The metadata must have no `o`."""
    cdef Document* doc = &event.doc
    cdef Node key = example.node + 1
    cdef bint has_value = False
    json_write_key(out, "o")
    buffer_append_cstring(out, "[{")
    rewrite_copy_label_field(event, out, example, "definitely_bad", "_definitely_bad")
    while key < dom_get_end(doc, example.node):
        if key + 1 != example.label:
            if not span_equals_cstring(dom_get_string(doc, key), "v"):
                error_raise_expected(event, key, 'only "v" in an observation, as DSJSON has')
            if has_value:
                buffer_append_cstring(out, "},{")
            if span_is_save_command(rewrite_get_tag(event, example)):
                error_raise_expected(
                    event, key, 'no tag that starts with "save", which makes VW write a file'
                )
            json_copy_renamed_member(out, doc, key, 0, "")
            has_value = True
        key = dom_get_next(doc, key + 1)
    return buffer_append_cstring(out, "}]")


cdef int _write_envelope_meta(
    EventState* event, Buffer* out, const DsjsonEnvelope* envelope
) except -1 nogil:
    """Write the event's metadata as members of the root object."""
    cdef Document* doc = &event.doc
    cdef const SpecialField* special
    cdef ByteSpan name
    cdef Node key, value
    cdef size_t i, prefix_size
    cdef bint is_in_outcomes
    for i in range(meta_count_root_specials(event)):
        special = event_get_special(event, i)
        if special.parent != ROOT_NODE:
            continue
        prefix_size = meta_get_entry_prefix_size(event, special)
        key = meta_get_next_entry(event, special, 0)
        while key:
            name = span_skip(dom_get_string(doc, key), prefix_size)
            value = key + 1
            if span_equals_cstring(name, "c") and dom_get_kind(doc, value) != NULL_VALUE:
                error_raise_expected(
                    event, key, 'no metadata called "c", which is the context in DSJSON'
                )
            is_in_outcomes = (
                envelope.moves_ids_to_outcomes and (value == envelope.ids or value == envelope.o)
            )
            if not is_in_outcomes:
                json_copy_renamed_member(out, doc, key, prefix_size, "")
            key = meta_get_next_entry(event, special, key)
    return 0


cdef int _write_dsjson_action_list(Buffer* out, size_t action_count) except -1 nogil:
    """Write a default `a`, since VW silently drops an event that lists no action anywhere."""
    cdef size_t i
    json_write_key(out, "a")
    buffer_append_byte(out, c'[')
    for i in range(action_count):
        json_write_separator(out)
        buffer_append_decimal(out, i + 1)
    return buffer_append_byte(out, c']')


cdef Node _find_cb_marker(const EventState* event, const Example* last_example) noexcept nogil:
    """Return the metadata value that identifies a cb event that was read as ccb, or 0.

    Such an event has one slot, whose only member is its label.
    """
    cdef const Document* doc = &event.doc
    if (
        label_has_type(event, "ccb")
        and event_count_role(event, SLOT) == 1
        and dom_get_end(doc, last_example.node) == dom_get_next(doc, last_example.node + 2)
        and not meta_find_event_value_by_name(event, "_label_cost")
    ):
        return (
            meta_find_event_value_by_name(event, "_label_Action")
            or meta_find_event_value_by_name(event, "_labelIndex")
        )
    return 0


cdef int rewrite_write_dsjson(EventState* event, Buffer* out) except -1 nogil:
    """Write a ujson event as one DSJSON object. The store must hold only this event."""
    cdef DsjsonEnvelope envelope = rewrite_find_envelope(event)
    buffer_append_byte(out, c'{')
    if event_count_examples(event) == 0:
        _write_envelope_meta(event, out, &envelope)
        return buffer_append_byte(out, c'}')

    rewrite_check_dsjson_support(event, &envelope)
    cdef const Example* last_example = event_get_example(event, event_count_examples(event) - 1)
    cdef size_t action_count = event_count_role(event, ACTION)
    envelope.cb_marker = _find_cb_marker(event, last_example)
    cdef bint has_roles = last_example.role != NO_ROLE
    cdef bint allows_slots = has_roles and (event.labels.schema.roles >> SLOT) & 1
    cdef bint writes_slots = allows_slots and not envelope.cb_marker
    cdef size_t outcome_count = rewrite_count_outcomes(event, &envelope) if writes_slots else 0

    rewrite_write_dsjson_labels(event, out, &envelope)
    if event.kind == SKIP_LINE and not envelope.skip_learn and (action_count or not has_roles):
        json_write_key(out, "_skipLearn")
        buffer_append_cstring(out, "true")
    if last_example.role == OBSERVATION and not envelope.o:
        _write_dsjson_observation(event, out, last_example)
    if action_count and not (envelope.a or outcome_count or label_has_type(event, "slates")):
        _write_dsjson_action_list(out, action_count)
    _write_envelope_meta(event, out, &envelope)
    _write_dsjson_context(event, out, writes_slots)
    if outcome_count:
        rewrite_write_outcomes(event, out, &envelope, outcome_count)
    return buffer_append_byte(out, c'}')


cdef int rewrite_write_checkpoint(EventState* event, Buffer* out) except -1 nogil:
    """Write a checkpoint's original line, with a line break.

    Return False and write nothing if the DSJSON reader would not recognize it as a checkpoint.
    """
    cdef ByteSpan line = dom_get_string(&event.doc, ujson_find_checkpoint(&event.doc))
    cdef size_t start = out.size
    cdef size_t i
    if event_count_specials(event) != 2 or json_count_encoded_surrogates(line):
        return False
    buffer_append(out, line.data, line.size)
    for i in range(start, out.size):  # The original may have been pretty-printed.
        if out.data[i] == c'\n':
            out.data[i] = c' '
    cdef ByteSpan output_line = ByteSpan(out.data + start, line.size)
    if detect_is_checkpoint_text(&event.labels.translation_doc, output_line):
        buffer_append_byte(out, c'\n')
        return True
    out.size = start
    return False
