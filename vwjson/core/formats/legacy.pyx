# Reading legacy JSON: a context, with actions in `_multi` and slots in `_slots`.


cdef inline void legacy_init_context(LegacyContext* context) noexcept nogil:
    # Not a memset: also clearing the arrays in `keys` would slow a small event by several percent.
    context.node = 0
    context.observations = 0
    context.root_special_count = 0
    context.keys.present_bits = 0
    context.outcomes = NULL
    context.pdf = NULL
    context.hoists_ids = False
    context.weight = 1


cdef int _find_multi_and_slots(EventState* event, LegacyContext* context) except -1 nogil:
    """Find and consume `_multi` and `_slots` among the special fields of the shared example."""
    cdef const Document* doc = &event.doc
    cdef SpecialField* special
    cdef ByteSpan name
    cdef Node value
    cdef size_t i
    context.multi = 0
    context.slots = 0
    for i in range(context.root_special_count, event_count_specials(event)):
        special = event_get_special(event, i)
        name = dom_get_string(doc, special.key)
        value = special.key + 1
        if dom_get_kind(doc, value) == NULL_VALUE:
            continue
        if span_equals_cstring(name, "_multi") or span_equals_cstring(name, "_slots"):
            if special.parent != context.node:
                if context.node == ROOT_NODE:
                    if special.parent == dom_get_member(doc, ROOT_NODE, "c"):
                        error_raise(event, ERROR_FORMAT, special.key, "dsjson")
                if not dom_has_items(doc, value):
                    continue
            if name.data[1] == c'm':  # `_multi`
                if not context.multi:
                    context.multi = value
                    special.kind = SPECIAL_CONSUMED
            elif not context.slots:
                context.slots = value
                context.slots_special_index = i
                special.kind = SPECIAL_CONSUMED
        elif context.node == ROOT_NODE and span_equals_cstring(name, "_outcomes"):
            if dom_has_items(doc, value):
                error_raise(event, ERROR_FORMAT, special.key, "dsjson")
    return 0


cdef int _walk_context(EventState* event, LegacyContext* context) except -1 nogil:
    """Walk the shared example, the actions and the slots."""
    walk_visit_example(event, context.node, NO_ROLE)
    _find_multi_and_slots(event, context)
    if context.multi:
        walk_visit_examples(event, context.multi, ACTION)
    context.action_count = event_count_examples(event) - 1
    if context.slots:
        walk_visit_examples(event, context.slots, SLOT)
    context.slot_count = event_count_examples(event) - 1 - context.action_count
    return 0


cdef bint _has_special_field(
    const EventState* event, size_t first_special, const char* name
) noexcept nogil:
    """Return whether there is a non-null special field `name` at or after `first_special`."""
    cdef size_t i
    cdef Node key
    for i in range(first_special, event_count_specials(event)):
        key = event_get_special(event, i).key
        if span_equals_cstring(dom_get_string(&event.doc, key), name):
            if dom_get_kind(&event.doc, key + 1) != NULL_VALUE:
                return True
    return False


cdef inline const LabelSchema* _get_builtin_schema(
    const EventState* event, const char* name
) noexcept nogil:
    return label_find_schema(event, span_from_cstring(name))


cdef const LabelSchema* _infer_label_schema(
    const EventState* event, const LegacyContext* context
) noexcept nogil:
    """Infer the label type from the event's keys. Returns NULL if they indicate none."""
    cdef const LabelKeys* keys = &context.keys
    cdef ByteSpan text
    if context.slots and not legacy_has_label(keys):
        return _get_builtin_schema(event, "ccb")
    if context.multi or legacy_has_cb_label(keys):
        return _get_builtin_schema(event, "cb")
    if legacy_has_key(keys, CA_KEY) or context.pdf:
        return _get_builtin_schema(event, "continuous")
    if legacy_has_key(keys, TEXT_KEY):
        text = dom_get_string(&event.doc, legacy_get_key(keys, TEXT_KEY))
        if span_starts_with(text, "ca "):
            return _get_builtin_schema(event, "continuous")
        if span_count_byte(span_pop_word(&text), c':') == 2:
            return _get_builtin_schema(event, "cb")
    if legacy_has_label(keys):
        return _get_builtin_schema(event, "simple")
    return NULL


cdef bint _contradicts_schema(
    const LabelSchema* schema, const LegacyContext* context
) noexcept nogil:
    """Return whether the keys of an event without slots indicate a type other than `schema`."""
    cdef const LabelKeys* keys = &context.keys
    if context.multi:
        return not schema.roles
    if context.slots and schema.needs_role:
        return False
    if label_schema_has_name(schema, "nolabel") or legacy_has_key(keys, TEXT_KEY):
        return False
    if legacy_has_key(keys, CA_KEY):
        return not label_schema_has_name(schema, "continuous")
    if legacy_has_key(keys, LABEL_KEY):
        return not (
            label_schema_has_name(schema, "simple") or label_schema_has_name(schema, "multiclass")
        )
    return legacy_has_cb_label(keys) and (
        schema.needs_role or not label_schema_get_field(schema, "action")
    )


cdef int legacy_read_examples(EventState* event, LegacyContext* context) except -1 nogil:
    """Walk the context. Sets the label type if the slots or `label_type` determine it."""
    _walk_context(event, context)
    event.labels.schema = event.settings.requested_schema
    if context.slot_count and not label_has_type(event, "slates"):
        if _has_special_field(event, context.root_special_count, "_slot_id"):
            event.labels.schema = _get_builtin_schema(event, "slates")
        else:
            event.labels.schema = _get_builtin_schema(event, "ccb")
    if label_has_type(event, "slates"):
        if _has_special_field(event, context.root_special_count, "_text"):
            # VW's slates parser ignores `_text`. The type was unknown during the walk, so redo it.
            event_rollback_store(event)
            event.specials.size = context.root_special_count * sizeof(SpecialField)
            event.walk.splits_text = False
            _walk_context(event, context)
    return 0


cdef void _classify_tags(EventState* event, size_t first_special) noexcept nogil:
    cdef SpecialField* special
    cdef size_t i
    for i in range(first_special, event_count_specials(event)):
        special = event_get_special(event, i)
        if special.kind == SPECIAL_META:
            if span_equals_cstring(dom_get_string(&event.doc, special.key), "_tag"):
                if dom_is_null(&event.doc, special.key + 1):
                    special.kind = SPECIAL_NULL
                else:
                    special.kind = SPECIAL_TAG


cdef inline int _collect_context_keys(EventState* event, LegacyContext* context) except -1 nogil:
    """Collect the label keys of DSJSON's root and of the shared example."""
    cdef LabelKeys* keys = &context.keys
    cdef SpecialField* special
    cdef size_t i
    keys.example = event_get_example(event, 0)
    keys.accepted_bits = SLATES_KEYS if label_has_type(event, "slates") else CONTEXT_KEYS
    for i in range(context.root_special_count):
        special = event_get_special(event, i)
        if not dom_is_null(&event.doc, special.key + 1):
            legacy_collect_label_key(event, keys, special)
    return legacy_collect_keys(event, keys, context.root_special_count, keys.example.end_special)


cdef inline int _resolve_legacy_schema(EventState* event, LegacyContext* context) except -1 nogil:
    """Infer the label type, unless the slots determine it or the requested type fits."""
    cdef const LabelKeys* keys = &context.keys
    cdef const LabelSchema* schema = event.labels.schema
    if context.slot_count or (schema and not _contradicts_schema(schema, context)):
        return 0
    if legacy_has_key(keys, LABEL_KEY) and legacy_has_cb_label(keys) and not context.multi:
        error_raise_expected(
            event, legacy_get_key(keys, LABEL_KEY), "a simple label or a cb label, not both"
        )
    event.labels.schema = _infer_label_schema(event, context)
    return 0


cdef int legacy_fill_labels(EventState* event, LegacyContext* context) except -1 nogil:
    """Resolve the label type, classify the tags and fill all labels.

    Call this after all walks: the collected keys point into a buffer that a walk may reallocate.
    """
    _collect_context_keys(event, context)
    _resolve_legacy_schema(event, context)
    if not label_has_type(event, "slates"):  # VW's slates parser ignores tags too.
        _classify_tags(event, context.root_special_count)
    if not event.labels.schema:
        return 0

    # Ignore or reject the fields that do not apply to this label type.
    if context.weight != 1 and not (
        label_has_type(event, "cb")
        or label_has_type(event, "ccb")
        or label_has_type(event, "slates")
    ):
        context.weight = 1
    if not label_has_type(event, "continuous"):
        context.pdf = NULL
    cdef bint supports_slots = event.labels.schema.roles >> SLOT & 1
    if not supports_slots:
        if context.slots:  # `_slots` is empty, or it would have determined the label type.
            event_get_special(event, context.slots_special_index).kind = SPECIAL_META
        if context.outcomes and dom_has_items(&event.doc, context.outcomes.key + 1):
            error_raise_expected(event, context.outcomes.key, "_outcomes only with _slots")

    if not (context.multi or supports_slots or context.observations):
        legacy_fill_single_label(event, context)
        if event.labels.schema:
            label_validate_event(event)
        return 0

    event_get_example(event, 0).role = SHARED
    if not context.action_count:
        event.kind = SKIP_LINE
    elif (
        label_has_type(event, "ccb")
        and not context.slot_count
        and legacy_has_cb_label(&context.keys)
    ):
        event_end_example(event, event_begin_example(event, 0, SLOT))  # For the cb label.
    label_init_cells(event, event.labels.schema)
    if supports_slots:
        legacy_fill_slot_labels(event, context)
    else:
        legacy_fill_action_labels(event, context)
    return label_validate_event(event)


cdef int legacy_read_event(EventState* event) except -1 nogil:
    cdef LegacyContext context
    legacy_init_context(&context)
    context.node = ROOT_NODE
    error_check_root_is_object(event)
    legacy_read_examples(event, &context)
    legacy_fill_labels(event, &context)
    event.is_flat = event_get_example(event, 0).role == NO_ROLE
    if not event.is_flat:
        return 0
    if not (legacy_has_key(&context.keys, LABEL_KEY) or legacy_has_key(&context.keys, TEXT_KEY)):
        detect_reject_dsjson(event)
    return meta_store_root(event, event_count_specials(event), ByteSpan(NULL, 0))
