# Reading ujson.


cdef int _classify_ujson_special(
    EventState* event, Example* example, SpecialField* special
) except -1 nogil:
    """Set `special.kind`. A label also sets `example.label` and the event's label type."""
    cdef ByteSpan key = dom_get_string(&event.doc, special.key)
    cdef bint has_value = not dom_is_null(&event.doc, special.key + 1)
    cdef const LabelSchema* schema
    if span_starts_with(key, "_label_"):
        schema = label_find_schema(event, span_skip(key, 7))
        if schema == NULL:
            error_raise(event, ERROR_FIELD, special.key, "")
        if special.parent != example.node:
            error_raise_expected(event, special.key, "a label at the top of its example")
        if has_value:
            if example.label:
                error_raise_expected(event, special.key, "one label in an example")
            if event.labels.schema and event.labels.schema != schema:
                error_raise_expected(event, special.key, "one label type in an event")
            event.labels.schema = schema
            example.label = special.key + 1
        special.kind = SPECIAL_CONSUMED
    elif span_starts_with(key, "_meta_"):
        return 0
    elif span_equals_cstring(key, "_tag"):
        special.kind = SPECIAL_TAG
    elif span_equals_cstring(key, "_meta"):
        if has_value:
            error_check_kind(event, special.key + 1, OBJECT, "an object of metadata")
        special.kind = SPECIAL_META_MAP
    elif span_equals_cstring(key, "_skip") or span_equals_cstring(key, "_examples"):
        if special.parent != ROOT_NODE:
            error_raise_expected(event, special.key, "_skip and _examples only at the root")
        if has_value and span_equals_cstring(key, "_skip"):
            if label_read_flag(event, &event.doc, special.key + 1):
                event.kind = SKIP_LINE
        special.kind = SPECIAL_CONSUMED
    elif span_equals_cstring(key, "_text"):  # The walk has classified each valid `_text`.
        error_raise_expected(event, special.key + 1, "a string of words")
    else:
        error_raise(event, ERROR_FIELD, special.key, "")
    if not has_value:
        special.kind = SPECIAL_NULL
    return 0


cdef int _classify_ujson_specials(EventState* event, Example* example) except -1 nogil:
    cdef size_t i
    for i in range(example.first_special, example.end_special):
        if event_get_special(event, i).kind == SPECIAL_META:
            _classify_ujson_special(event, example, event_get_special(event, i))
    return 0


cdef int _read_role(EventState* event, Node label) except -1 nogil:
    """Return the `Role` in the field "type" of the object `label`, or the default role."""
    cdef const Document* doc = &event.doc
    cdef const LabelSchema* schema = event.labels.schema
    cdef Node key = label + 1
    cdef Node value = 0
    cdef ByteSpan name
    cdef int role = NO_ROLE
    while key < dom_get_end(doc, label):
        if span_equals_cstring(dom_get_string(doc, key), "type") and not dom_is_null(doc, key + 1):
            if value:
                error_raise_expected(event, key, "each field of a label once")
            value = key + 1
        key = dom_get_next(doc, key + 1)
    if not value:
        if schema.needs_role:
            error_raise_expected(event, label, 'the field "type"')
        return ACTION if event_count_examples(event) > 1 else NO_ROLE
    error_check_kind(event, value, STRING, schema.expected_roles)
    name = dom_get_string(doc, value)
    if span_equals_cstring(name, "action"):
        role = ACTION
    elif span_equals_cstring(name, "shared"):
        role = SHARED
    elif span_equals_cstring(name, "slot"):
        role = SLOT
    elif span_equals_cstring(name, "observation"):
        role = OBSERVATION
    if not schema.roles >> role & 1:
        error_raise(event, ERROR_CHOICE, value, schema.expected_roles)
    if not schema.lone_role and event_count_examples(event) == 1 and event.kind == EVENT_LINE:
        error_raise_expected(event, value, "a type only in an event of several examples")
    return role


cdef int _read_ujson_label(EventState* event, size_t example_index) except -1 nogil:
    """Read an example's label: an object of fields, or the value of the shorthand field."""
    cdef const LabelSchema* schema = event.labels.schema
    cdef Example* example = event_get_example(event, example_index)
    cdef Node node = example.label
    cdef LabelBuilder label
    cdef bint is_object = dom_get_kind(&event.doc, node) == OBJECT
    cdef bint has_valid_shape
    if is_object:
        has_valid_shape = schema.shorthand == NULL or schema.field_count > 1
    else:
        has_valid_shape = schema.shorthand != NULL
    if not has_valid_shape:
        error_raise_expected(event, node, schema.expected_shape)
    if is_object and schema.roles:
        example.role = <Role>_read_role(event, node)
    label_begin_example(event, &label, example_index, node)
    if is_object:
        label_set_from_object(event, &label, &event.doc, node)
    else:
        label_set_field(event, &label, schema.shorthand, &event.doc, node)
    return label_end_example(event, &label)


cdef int _find_examples_array(EventState* event, Node* examples) except -1 nogil:
    """Set `examples` to the value of `_examples`, if present, and validate its siblings.

    The root must have been walked as if it were the only example.
    """
    cdef const Document* doc = &event.doc
    cdef Node key
    cdef ByteSpan name
    cdef size_t i
    for i in range(event_count_specials(event)):
        key = event_get_special(event, i).key
        if event_get_special(event, i).kind == SPECIAL_CONSUMED:
            if span_equals_cstring(dom_get_string(doc, key), "_examples"):
                if examples[0]:
                    error_raise_expected(event, key, "_examples once")
                examples[0] = key + 1
    if not examples[0]:
        return 0
    key = ROOT_NODE + 1
    while key < dom_get_end(doc, ROOT_NODE):
        name = dom_get_string(doc, key)
        if not (
            key + 1 == examples[0]
            or span_equals_cstring(name, "_meta")
            or span_starts_with(name, "_meta_")
            or span_equals_cstring(name, "_skip")
            or dom_get_kind(doc, key + 1) == NULL_VALUE
        ):
            error_raise_expected(event, key, "only _meta, _meta_X and _skip beside _examples")
        key = dom_get_next(doc, key + 1)
    return 0


cdef Node ujson_find_checkpoint(const Document* doc) noexcept nogil:
    """Return the string that holds a migrated checkpoint's original line, or 0.

    The string must be the only non-null entry of the root's `_meta`.
    """
    cdef Node meta = dom_get_member(doc, ROOT_NODE, "_meta")
    cdef Node line = dom_get_member(doc, meta, "checkpoint")
    cdef Node key = meta + 1
    if not line or dom_get_kind(doc, line) != STRING:
        return 0
    while key < dom_get_end(doc, meta):
        if key + 1 != line and not dom_is_null(doc, key + 1):
            return 0
        key = dom_get_next(doc, key + 1)
    return line if span_starts_with(dom_get_string(doc, line), "[") else 0


cdef bint _has_ujson_only_field(const EventState* event) noexcept nogil:
    """Return whether the root has `_meta`, `_meta_X` or `_skip`, which only ujson defines."""
    cdef const SpecialField* special
    cdef size_t i
    for i in range(event_count_specials(event)):
        special = event_get_special(event, i)
        if special.parent == ROOT_NODE:
            if meta_is_metadata(special) or special.kind == SPECIAL_CONSUMED:
                return True
    return False


cdef int ujson_read_event(EventState* event) except -1 nogil:
    cdef CbChoice choice = CbChoice(
        position=0, action=0, cost=0, probability=0, weight=0, has_cost=False
    )
    cdef ByteSpan meta_map_prefix = ByteSpan(NULL, 0)
    cdef Node examples = 0
    cdef size_t i
    error_check_root_is_object(event)
    walk_visit_example(event, ROOT_NODE, NO_ROLE)
    _classify_ujson_specials(event, event_get_example(event, 0))
    _find_examples_array(event, &examples)
    cdef size_t root_special_count = event_count_specials(event)
    event.is_flat = not examples
    if examples:
        event_rollback_example(event)
        walk_visit_examples(event, examples, NO_ROLE)
        for i in range(event_count_examples(event)):
            _classify_ujson_specials(event, event_get_example(event, i))
        if not event_count_examples(event):
            event.kind = CHECKPOINT_LINE if ujson_find_checkpoint(&event.doc) else NO_EXAMPLES_LINE
    elif not (event.labels.schema or event.doc.is_built or _has_ujson_only_field(event)):
        detect_reject_dsjson(event)

    if event.labels.schema:
        label_init_cells(event, event.labels.schema)
        for i in range(event_count_examples(event)):
            if event_get_example(event, i).label:
                _read_ujson_label(event, i)
        label_validate_event(event)
    if event.settings.reads_cb_as_ccb and label_has_type(event, "cb"):
        if ujson_convert_cb_to_ccb(event, event.settings.requested_schema, &choice):
            if choice.position:
                event.scratch.size = 0
                meta_open_map(&event.scratch)
                ujson_write_cb_choice(&event.scratch, &choice)
                meta_map_prefix = ByteSpan(event.scratch.data, event.scratch.size)
    return meta_store_root(event, root_special_count, meta_map_prefix)
