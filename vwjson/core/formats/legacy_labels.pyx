# Filling the labels of each label type from the collected keys of legacy JSON and DSJSON.

from libc.stdint cimport int64_t

from vwjson.core.json.shim cimport bits_find_lowest


cdef bint _has_shared_text_label(const EventState* event, const LabelKeys* keys) noexcept nogil:
    """Return whether the scope's `_label` is the single word "shared"."""
    if not legacy_has_key(keys, TEXT_KEY):
        return False
    cdef ByteSpan text = label_strip_tag(event, legacy_get_key(keys, TEXT_KEY))
    return span_equals_cstring(span_pop_word(&text), "shared") and not span_pop_word(&text).size


cdef unsigned _get_ignored_properties(
    const EventState* event, const LabelKeys* keys
) noexcept nogil:
    """Return the bits of the keys that VW ignores: simple keys in a cb label, or the reverse."""
    if event.labels.schema.roles:
        if legacy_has_cb_label(keys):
            return keys.present_bits & SIMPLE_PROPERTY_KEYS
        return keys.present_bits & 1 << WEIGHT_KEY
    if label_has_type(event, "simple") and legacy_has_key(keys, LABEL_KEY):
        return keys.present_bits & CB_PROPERTY_KEYS
    return 0


cdef int _set_label_from_keys(
    EventState* event, LabelBuilder* label, LabelKeys* keys, size_t action_position
) except -1 nogil:
    """Fill `label` from all label keys of a scope.

    `action_position` is 1-based, or 0 if the example is not an action.
    """
    cdef Node value
    cdef int key
    cdef bint is_default_action
    if legacy_has_key(keys, TEXT_KEY):
        legacy_set_text_label(event, label, keys)
    if legacy_has_key(keys, CA_KEY):
        legacy_set_continuous_label(event, label, legacy_consume_key(keys, CA_KEY))
    cdef unsigned ignored_bits = _get_ignored_properties(event, keys)
    cdef unsigned property_bits = keys.present_bits & PROPERTY_KEYS & ~ignored_bits
    while property_bits:
        key = bits_find_lowest(property_bits)
        property_bits &= property_bits - 1
        value = legacy_consume_key(keys, <LabelKey>key)
        # The action number defaults to the action's position, so an equal number is omitted.
        is_default_action = (
            key == ACTION_KEY
            and action_position != 0
            and (legacy_has_key(keys, COST_KEY) or legacy_has_key(keys, PROBABILITY_KEY))
            and label_read_integer(event, &event.doc, value) == <int64_t>action_position
            and event.labels.schema.position_cell != 0
        )
        if not is_default_action:
            legacy_set_field(event, label, LABEL_PROPERTY_NAMES[key], value)
    # Ignored keys remain metadata, even in a `_label` object whose other fields were consumed.
    while ignored_bits:
        keys.specials[bits_find_lowest(ignored_bits)].kind = SPECIAL_META
        ignored_bits &= ignored_bits - 1
    return 0


cdef int64_t _get_chosen_position(
    EventState* event, LegacyContext* context, bint prefers_index
) except -1 nogil:
    """Return the 1-based position of the action that the context's label applies to.

    With `prefers_index`, `_labelIndex` takes precedence over `_label_Action`.
    """
    cdef LabelKeys* keys = &context.keys
    cdef Node node = legacy_get_key(keys, INDEX_KEY)
    cdef int64_t position = 0
    cdef ByteSpan text
    cdef size_t i
    cdef ErrorCode code
    if node and (prefers_index or not legacy_has_key(keys, ACTION_KEY)):
        position = label_read_integer(event, &event.doc, node) + 1
    elif legacy_has_key(keys, ACTION_KEY):
        node = legacy_get_key(keys, ACTION_KEY)
        position = label_read_integer(event, &event.doc, node)
    elif legacy_has_key(keys, TEXT_KEY):
        node = legacy_get_key(keys, TEXT_KEY)
        text = dom_get_string(&event.doc, node)
        for i in range(min(span_skip_digits(text, 0), <size_t>12)):  # The limit avoids overflow.
            position = 10 * position + text.data[i] - c'0'
    else:
        error_raise_expected(
            event, ROOT_NODE, "_labelIndex or _label_Action, to say which action has the label"
        )
    if not 1 <= position <= <int64_t>context.action_count:
        code = ERROR_RANGE if node == legacy_get_key(keys, INDEX_KEY) else ERROR_POSITION
        error_raise(event, code, node, "actions of this event", context.action_count)
    return position


cdef inline int _end_legacy_label(
    EventState* event, LegacyContext* context, LabelBuilder* label
) except -1 nogil:
    """Set the event's weight on `label`, and end it."""
    if context.weight != 1:
        label_set_float(event, label, label_find_field(event, "weight"), context.weight)
    return label_end_example(event, label)


cdef int legacy_fill_single_label(EventState* event, LegacyContext* context) except -1 nogil:
    """Fill the label of a single-example event. If it has none, clear the label type."""
    cdef LabelKeys* keys = &context.keys
    cdef LabelBuilder label
    if legacy_has_key(keys, INDEX_KEY):
        error_raise_expected(
            event, legacy_get_key(keys, INDEX_KEY), "_labelIndex only in an event with _multi"
        )
    cdef bint is_labelled = legacy_has_label(keys) or context.pdf or context.weight != 1
    if not is_labelled and event.labels.schema.field_count:
        event.labels.schema = NULL
        return 0
    label_init_cells(event, event.labels.schema)
    label_begin_example(event, &label, 0, context.node)
    if event.labels.schema.field_count:
        _set_label_from_keys(event, &label, keys, action_position=0)
    if context.pdf:
        legacy_set_pdf(event, &label, context.pdf)
    return _end_legacy_label(event, context, &label)


cdef inline int _begin_inner_label(
    EventState* event, LabelBuilder* label, LabelKeys* keys, size_t example_index
) except -1 nogil:
    """Begin the label of an action, a slot or an observation, and collect its own keys."""
    cdef Example* example = event_get_example(event, example_index)
    keys.example = example
    keys.present_bits = 0
    keys.accepted_bits = SLOT_KEYS if example.role == SLOT else ACTION_KEYS
    if label_has_type(event, "slates"):
        keys.accepted_bits = SLATES_KEYS
    legacy_collect_keys(event, keys, example.first_special, example.end_special)
    if legacy_has_key(keys, SLOT_ID_KEY):
        if not span_equals_cstring(event.labels.schema.name, "slates"):
            error_raise_expected(
                event,
                legacy_get_key(keys, SLOT_ID_KEY) - 1,
                "_slot_id only in a slates event, with _slots",
            )
    return label_begin_example(event, label, example_index, example.node or ROOT_NODE)


cdef int legacy_fill_action_labels(EventState* event, LegacyContext* context) except -1 nogil:
    """Fill the labels of a cb, cb_with_observations or cs event.

    The context becomes the shared example, and its label moves to the chosen action.
    """
    cdef LabelKeys keys
    cdef LabelBuilder label
    cdef ByteSpan label_text
    cdef Node flag
    cdef size_t i
    cdef size_t chosen_position = 0
    if _has_shared_text_label(event, &context.keys):
        legacy_consume_text_label(event, &context.keys, &label_text)
        context.keys.present_bits &= ~(1 << TEXT_KEY)
    if legacy_has_label(&context.keys) and context.action_count:
        chosen_position = _get_chosen_position(event, context, prefers_index=True)
        legacy_consume_key(&context.keys, INDEX_KEY)
    label_begin_example(event, &label, 0, context.node)
    if label_find_field(event, "graph"):
        legacy_set_field(event, &label, "graph", legacy_consume_key(&context.keys, GRAPH_KEY))
    _end_legacy_label(event, context, &label)
    for i in range(1, context.action_count + 1):
        _begin_inner_label(event, &label, &keys, i)
        if keys.present_bits:
            _set_label_from_keys(event, &label, &keys, i)
        if i == chosen_position:
            _set_label_from_keys(event, &label, &context.keys, i)
        _end_legacy_label(event, context, &label)
    if context.observations:
        label_begin_example(event, &label, context.action_count + 1, context.observations)
        flag = dsjson_find_definitely_bad(event, context.observations)
        legacy_set_field(event, &label, "definitely_bad", flag)
        label_end_example(event, &label)
    return 0


cdef int _set_slot_from_cb_label(
    EventState* event, LegacyContext* context, LabelBuilder* label
) except -1 nogil:
    """Fill a synthesized slot's `label` from the context's cb label.

    `_label_Action` and `_labelIndex` remain metadata, which shows that the source was cb.
    """
    cdef LabelKeys* keys = &context.keys
    cdef Buffer* out = &event.labels.translation_text
    legacy_set_field(event, label, "_label_cost", legacy_consume_key(keys, COST_KEY))
    cdef int64_t action_index = _get_chosen_position(event, context, prefers_index=False) - 1
    label_begin_translation(event, ROOT_NODE)
    buffer_append_cstring(out, '"_a":[')
    buffer_append_decimal(out, action_index)
    buffer_append_byte(out, c']')
    if not legacy_has_key(keys, PROBABILITY_KEY):
        buffer_append_cstring(out, ',"_p":["NaN"]')
    label_set_from_translation(event, label)
    return legacy_set_field(event, label, "_p", legacy_consume_key(keys, PROBABILITY_KEY))


cdef int _set_slot_from_keys(
    EventState* event, LabelBuilder* label, LabelKeys* keys, Node outcome
) except -1 nogil:
    """Fill `label` from a slot's own keys. Those that `outcome` overrides remain metadata."""
    cdef const Document* doc = &event.doc
    if not label_has_type(event, "slates"):
        if legacy_has_key(keys, TEXT_KEY):
            legacy_set_text_label(event, label, keys)
        if not dom_get_non_null_member(doc, outcome, "_label_cost"):
            legacy_set_field(event, label, "_label_cost", legacy_consume_key(keys, COST_KEY))
        legacy_set_field(event, label, "_inc", legacy_consume_key(keys, INC_KEY))
    if legacy_has_key(keys, ACTIONS_KEY) and legacy_has_key(keys, PROBABILITIES_KEY):
        if not dom_get_non_null_member(doc, outcome, "_a"):
            legacy_set_field(event, label, "_a", legacy_consume_key(keys, ACTIONS_KEY))
            legacy_set_field(event, label, "_p", legacy_consume_key(keys, PROBABILITIES_KEY))
    return 0


cdef int legacy_fill_slot_labels(EventState* event, LegacyContext* context) except -1 nogil:
    """Fill the labels of a ccb or slates event, from the slots' keys or DSJSON's outcomes."""
    cdef bint is_slates = span_equals_cstring(event.labels.schema.name, "slates")
    cdef Node outcome = dsjson_consume_outcomes(event, context)
    cdef LabelKeys keys
    cdef LabelBuilder label
    cdef size_t i
    label_begin_example(event, &label, 0, context.node)
    if is_slates:
        legacy_set_field(event, &label, "_label_cost", legacy_consume_key(&context.keys, COST_KEY))
    _end_legacy_label(event, context, &label)
    for i in range(1, event_count_examples(event)):
        _begin_inner_label(event, &label, &keys, i)
        if label.example.role == ACTION:
            legacy_set_field(event, &label, "_slot_id", legacy_consume_key(&keys, SLOT_ID_KEY))
        elif not label.example.node:
            _set_slot_from_cb_label(event, context, &label)
        else:
            if keys.present_bits:
                _set_slot_from_keys(event, &label, &keys, outcome)
            if outcome:
                dsjson_set_outcome_label(event, &label, outcome)
        _end_legacy_label(event, context, &label)
        if outcome and label.example.role == SLOT:
            dsjson_serialize_outcome_meta(event, context, &label, outcome)
            outcome = dsjson_get_next_outcome(event, context, outcome)
    return 0
