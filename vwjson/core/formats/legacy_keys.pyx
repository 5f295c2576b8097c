# Collecting the special fields of legacy JSON and DSJSON that affect labels.
#
# They are collected for each scope: the context (with DSJSON's root), an action, or a slot.
# Collecting a key does not consume it. A key that no label consumes remains metadata, so no data
# is lost.

cdef enum LabelKey:
    # The properties: `_label_X`, or X in a `_label` object. X is case-insensitive.
    LABEL_KEY
    WEIGHT_KEY
    INITIAL_KEY
    ACTION_KEY
    COST_KEY
    PROBABILITY_KEY
    # The other keys.
    TEXT_KEY  # `_label` with a string value
    INDEX_KEY  # `_labelIndex`
    CA_KEY  # `_label_ca`
    GRAPH_KEY  # `_graph`
    SLOT_ID_KEY  # `_slot_id`
    ACTIONS_KEY  # `_a`
    PROBABILITIES_KEY  # `_p`
    INC_KEY  # `_inc`
    LABEL_KEY_COUNT

# Indexed by `LabelKey`.
cdef CString[6] LABEL_PROPERTY_NAMES
LABEL_PROPERTY_NAMES[:] = [b"label", b"weight", b"initial", b"action", b"cost", b"probability"]

# Sets of keys, with a bit for each `LabelKey`.
cdef enum:
    PROPERTY_KEYS = (1 << TEXT_KEY) - 1
    SIMPLE_PROPERTY_KEYS = 1 << LABEL_KEY | 1 << WEIGHT_KEY | 1 << INITIAL_KEY
    CB_PROPERTY_KEYS = 1 << ACTION_KEY | 1 << COST_KEY | 1 << PROBABILITY_KEY
    # The keys that VW reads in each scope. It ignores the others, whatever their values.
    PLAIN_LABEL_KEYS = (1 << GRAPH_KEY) - 1
    CONTEXT_KEYS = PLAIN_LABEL_KEYS | 1 << GRAPH_KEY
    ACTION_KEYS = PLAIN_LABEL_KEYS | 1 << SLOT_ID_KEY
    SLOT_KEYS = ACTION_KEYS | 1 << ACTIONS_KEY | 1 << PROBABILITIES_KEY | 1 << INC_KEY
    SLATES_KEYS = 1 << COST_KEY | 1 << SLOT_ID_KEY | 1 << ACTIONS_KEY | 1 << PROBABILITIES_KEY


cdef struct LabelKeys:
    # The label keys of one scope.
    Example* example  # DSJSON's root belongs to the context's example.
    unsigned accepted_bits  # The keys that VW reads in this scope.
    unsigned present_bits  # The keys that were found. Other array entries are uninitialized.
    Node[LABEL_KEY_COUNT] values
    SpecialField* specials[LABEL_KEY_COUNT]


cdef struct LegacyContext:
    # A legacy event: the context, and what DSJSON's root adds to it.
    Node node
    Node multi, slots  # The values of `_multi` and `_slots`, or 0.
    size_t slots_special_index  # The index of `_slots` among the special fields.
    size_t action_count, slot_count
    size_t root_special_count  # The special fields of DSJSON's root, which come first.
    SpecialField* outcomes
    SpecialField* pdf
    Node observations
    bint hoists_ids  # Whether the outcomes' `_id` and `_o` move to the event's metadata.
    float weight
    LabelKeys keys


cdef inline bint legacy_has_key(const LabelKeys* keys, LabelKey key) noexcept nogil:
    return keys.present_bits >> key & 1


cdef inline bint legacy_has_cb_label(const LabelKeys* keys) noexcept nogil:
    return keys.present_bits & CB_PROPERTY_KEYS != 0


cdef inline bint legacy_has_label(const LabelKeys* keys) noexcept nogil:
    return keys.present_bits & (PROPERTY_KEYS | 1 << TEXT_KEY | 1 << CA_KEY) != 0


cdef inline Node legacy_get_key(const LabelKeys* keys, LabelKey key) noexcept nogil:
    """Return the value of `key`, or 0 if it is absent."""
    return keys.values[<int>key] if legacy_has_key(keys, key) else 0


cdef inline Node legacy_consume_key(LabelKeys* keys, LabelKey key) noexcept nogil:
    """Like `legacy_get_key`, but also excludes the special field from the metadata."""
    if legacy_has_key(keys, key):
        keys.specials[<int>key].kind = SPECIAL_CONSUMED
    return legacy_get_key(keys, key)


cdef int _consume_label_tag(
    EventState* event, LabelKeys* keys, Node node, ByteSpan label_text
) except -1 nogil:
    """Assign the tag of the `_label` string at `node`, if it has one, to the scope's example.

    `label_text` is that string without its tag.
    """
    if label_text.size == dom_get_string(&event.doc, node).size:
        return 0
    if drop_matches_name(event.settings.fields, "_tag"):
        return 0
    if keys.example.tagged_label:
        error_raise_expected(event, node - 1, "each field of a label once")
    keys.example.tagged_label = node
    return 0


cdef int legacy_consume_text_label(
    EventState* event, LabelKeys* keys, ByteSpan* label_text
) except -1 nogil:
    """Consume the scope's `_label` string and its tag. Sets `label_text` to the label alone."""
    cdef Node node = legacy_consume_key(keys, TEXT_KEY)
    label_text[0] = label_strip_tag(event, node)
    return _consume_label_tag(event, keys, node, label_text[0])


cdef int legacy_set_text_label(
    EventState* event, LabelBuilder* label, LabelKeys* keys
) except -1 nogil:
    cdef ByteSpan label_text
    legacy_consume_text_label(event, keys, &label_text)
    return label_set_from_text(event, label, label_text, legacy_get_key(keys, TEXT_KEY))


cdef inline int legacy_set_field(
    EventState* event, LabelBuilder* label, const char* key, Node node
) except -1 nogil:
    """Set the label field `key` to the value at `node`, unless `node` is 0.

    For a list of scalars, a single value is accepted too.
    """
    if not node:
        return 0
    cdef const LabelField* field = label_find_field(event, key)
    if field == NULL:
        error_raise_expected(event, node, "a label of this label type (label_type= names the type)")
    if field.is_list and field.kind != RECORD_FIELD and dom_get_kind(&event.doc, node) != ARRAY:
        return label_set_singleton_list(event, label, field, node)
    return label_set_field(event, label, field, &event.doc, node)


cdef inline int _record_label_key(
    EventState* event, LabelKeys* keys, int key, SpecialField* special, Node value
) except -1 nogil:
    """Add `key` to `keys`, unless `value` is null or VW ignores the key in this scope."""
    if dom_is_null(&event.doc, value) or not keys.accepted_bits >> key & 1:
        return 0
    if legacy_has_key(keys, <LabelKey>key):
        error_raise_expected(event, value - 1, "each field of a label once")
    keys.present_bits |= 1 << key
    keys.values[key] = value
    keys.specials[key] = special
    return 0


cdef int _record_label_property(
    EventState* event, LabelKeys* keys, SpecialField* special, Node key, size_t prefix_size
) except -1 nogil:
    """Record the property whose name is `key` without its first `prefix_size` bytes."""
    cdef ByteSpan name = span_skip(dom_get_string(&event.doc, key), prefix_size)
    cdef int i
    for i in range(6):
        if span_equals_ignore_case(name, LABEL_PROPERTY_NAMES[i]):
            return _record_label_key(event, keys, i, special, key + 1)
    if prefix_size and label_find_schema(event, name):
        error_raise(event, ERROR_FORMAT, key, "ujson")
    if keys.accepted_bits == SLATES_KEYS or dom_is_null(&event.doc, key + 1):
        return 0
    return error_raise_expected(
        event, key, "a label field: Label, Weight, Initial, Action, Cost or Probability"
    )


cdef inline int _record_label_value(
    EventState* event, LabelKeys* keys, SpecialField* special
) except -1 nogil:
    """Record the value of `_label`: a text label, a number, or an object of properties."""
    cdef const Document* doc = &event.doc
    cdef Node value = special.key + 1
    cdef Node key = value + 1
    cdef ByteSpan label_text
    if dom_get_kind(doc, value) == STRING:
        label_text = label_strip_tag(event, value)
        if span_get_last_word(label_text).size:
            return _record_label_key(event, keys, TEXT_KEY, special, value)
        if label_text.size < dom_get_string(doc, value).size:  # A tag without a label.
            special.kind = SPECIAL_CONSUMED
        return _consume_label_tag(event, keys, value, label_text)
    if dom_is_number_kind(dom_get_kind(doc, value)):
        return _record_label_key(event, keys, LABEL_KEY, special, value)
    error_check_kind(event, value, OBJECT, "a label: a number, a string or an object")
    while key < dom_get_end(doc, value):
        _record_label_property(event, keys, special, key, prefix_size=0)
        key = dom_get_next(doc, key + 1)
    return 0


cdef inline int legacy_collect_label_key(
    EventState* event, LabelKeys* keys, SpecialField* special
) except -1 nogil:
    """Collect `special` if it is `_label`, `_label_X` or `_labelIndex`. Returns whether it is."""
    cdef ByteSpan name = dom_get_string(&event.doc, special.key)
    if not span_starts_with(name, "_label"):
        return False
    if name.size == 6:
        if keys.accepted_bits != SLATES_KEYS:
            _record_label_value(event, keys, special)
    elif span_equals_cstring(name, "_label_ca"):
        _record_label_key(event, keys, CA_KEY, special, special.key + 1)
    elif name.data[6] == c'_':
        _record_label_property(event, keys, special, special.key, prefix_size=7)
    elif span_equals_ignore_case(span_skip(name, 6), "index"):
        _record_label_key(event, keys, INDEX_KEY, special, special.key + 1)
    else:
        return False
    return True


cdef int _collect_special_key(
    EventState* event, LabelKeys* keys, SpecialField* special
) except -1 nogil:
    """Collect `special` if it affects labels, or reject it if it is invalid in this scope."""
    cdef ByteSpan name = dom_get_string(&event.doc, special.key)
    cdef Node value = special.key + 1
    if special.kind != SPECIAL_META or dom_is_null(&event.doc, value):
        return 0
    if legacy_collect_label_key(event, keys, special):
        return 0
    if span_equals_cstring(name, "_slot_id"):
        _record_label_key(event, keys, SLOT_ID_KEY, special, value)
    elif span_equals_cstring(name, "_a"):
        _record_label_key(event, keys, ACTIONS_KEY, special, value)
    elif span_equals_cstring(name, "_p"):
        _record_label_key(event, keys, PROBABILITIES_KEY, special, value)
    elif span_equals_cstring(name, "_inc"):
        _record_label_key(event, keys, INC_KEY, special, value)
    elif span_equals_cstring(name, "_graph"):
        if dom_get_kind(&event.doc, value) == ARRAY:
            _record_label_key(event, keys, GRAPH_KEY, special, value)
    elif span_equals_cstring(name, "_examples"):
        if special.parent == ROOT_NODE and dom_get_kind(&event.doc, value) == ARRAY:
            error_raise(event, ERROR_FORMAT, special.key, "ujson")
    elif keys.accepted_bits == SLATES_KEYS:
        pass  # VW's slates parser ignores the keys below, which its default parser rejects.
    elif span_starts_with(name, "_label"):
        error_raise_expected(event, special.key, "_label, _labelIndex or _label_X")
    elif span_equals_cstring(name, "_text"):
        error_raise_expected(event, value, "a string of words")
    elif span_equals_cstring(name, "_multi") or span_equals_cstring(name, "_slots"):
        if dom_has_items(&event.doc, value):
            error_raise_expected(
                event, special.key, "_multi and _slots only in the context, and once"
            )
    elif span_equals_cstring(name, "__aid"):
        error_raise_expected(
            event, special.key, "the action's features (__aid refers to data outside the log)"
        )
    return 0


cdef inline int legacy_collect_keys(
    EventState* event, LabelKeys* keys, size_t first_special, size_t end_special
) except -1 nogil:
    cdef size_t i
    for i in range(first_special, end_special):
        _collect_special_key(event, keys, event_get_special(event, i))
    return 0
