# The label data that DSJSON logs outside its context: `_outcomes` for slots, `o` for observations.

from libc.stdint cimport int64_t


cdef int64_t dsjson_consume_outcomes(EventState* event, LegacyContext* context) except -1 nogil:
    """Validate and consume `_outcomes`, and return the node of the first outcome.

    Returns 0 if the outcomes label nothing; they then remain metadata.
    """
    cdef const Document* doc = &event.doc
    if context.outcomes == NULL or not context.action_count:
        return 0
    cdef Node outcomes = context.outcomes.key + 1
    error_check_kind(event, outcomes, ARRAY, "a list of outcomes")
    if dom_is_empty(doc, outcomes):
        return 0
    if dom_count_items(doc, outcomes) > context.slot_count:
        error_raise_expected(event, outcomes, "no more outcomes than slots")
    context.outcomes.kind = SPECIAL_CONSUMED
    context.hoists_ids = _can_hoist_ids(doc, outcomes)
    if context.hoists_ids:  # Record that the event has these names, even if nothing is stored.
        drop_matches_name(event.settings.fields, "ids")
        drop_matches_name(event.settings.fields, "o")
    return outcomes + 1


cdef inline Node dsjson_get_next_outcome(
    EventState* event, LegacyContext* context, Node outcome
) noexcept nogil:
    """Return the outcome that follows `outcome`, or 0 after the last."""
    cdef Node next_outcome = dom_get_next(&event.doc, outcome)
    return next_outcome if next_outcome < dom_get_end(&event.doc, context.outcomes.key + 1) else 0


cdef bint _can_hoist_ids(const Document* doc, Node outcomes) noexcept nogil:
    """Return whether each `_id` and `_o` can move to the event's lists "ids" and "o".

    Every outcome must have `_id` and a one-item `_o`, and the root must have neither list.
    """
    cdef Node outcome = outcomes + 1
    cdef Node values
    while outcome < dom_get_end(doc, outcomes):
        values = dom_get_member(doc, outcome, "_o")
        if not (
            values and dom_get_kind(doc, values) == ARRAY and dom_count_items(doc, values) == 1
        ):
            return False
        if not dom_get_member(doc, outcome, "_id"):
            return False
        outcome = dom_get_next(doc, outcome)
    return not (dom_get_member(doc, ROOT_NODE, "ids") or dom_get_member(doc, ROOT_NODE, "o"))


cdef const char* _get_outcome_field(const EventState* event, Node key) noexcept nogil:
    """Return the key of the label field that an outcome's member `key` sets, or NULL."""
    cdef ByteSpan name = dom_get_string(&event.doc, key)
    if dom_get_kind(&event.doc, key + 1) == NULL_VALUE:
        return NULL
    if span_equals_cstring(name, "_a") or span_equals_cstring(name, "_p"):
        return <const char*>name.data
    if span_starts_with(name, "_label_") and span_equals_ignore_case(span_skip(name, 7), "cost"):
        if not label_has_type(event, "slates"):
            return b"_label_cost"
    return NULL


cdef int dsjson_set_outcome_label(
    EventState* event, LabelBuilder* label, Node outcome
) except -1 nogil:
    """Fill a slot's `label` from `outcome`."""
    cdef Node key = outcome + 1
    cdef const char* field_key
    error_check_kind(event, outcome, OBJECT, "an outcome, which is an object")
    label.example.label = outcome
    while key < dom_get_end(&event.doc, outcome):
        field_key = _get_outcome_field(event, key)
        if field_key:
            legacy_set_field(event, label, field_key, key + 1)
        key = dom_get_next(&event.doc, key + 1)
    return 0


cdef int dsjson_serialize_outcome_meta(
    EventState* event, LegacyContext* context, LabelBuilder* label, Node outcome
) except -1 nogil:
    """Serialize the remaining members of `outcome` as the slot's metadata entry "outcome"."""
    cdef Document* doc = &event.doc
    cdef Buffer* out = &event.labels.serialized
    cdef size_t start = out.size
    cdef Node key = outcome + 1
    cdef Node hoisted_id = 0
    cdef Node hoisted_observations = 0
    if drop_matches_name(event.settings.fields, "outcome"):
        return 0
    if drop_matches_key(event, context.outcomes.key):
        return 0
    if not (event.settings.stores_example_meta or event.settings.serializes_labels):
        return 0
    if context.hoists_ids:
        hoisted_id = dom_get_member(doc, outcome, "_id")
        hoisted_observations = dom_get_member(doc, outcome, "_o")
    meta_open_map(out)
    while key < dom_get_end(doc, outcome):
        if not (
            _get_outcome_field(event, key)
            or key + 1 == hoisted_id
            or key + 1 == hoisted_observations
        ):
            meta_copy_entry(event, out, key, 0, "")
        key = dom_get_next(doc, key + 1)
    if dom_is_empty(doc, outcome):  # Keep `{}`, since nothing else records that it existed.
        buffer_append_byte(out, c'}')
    else:
        meta_close_map(out, start)
    if out.size > start:
        label.example.outcome_start = start
        label.example.outcome_end = out.size
    return 0


cdef int64_t dsjson_find_definitely_bad(EventState* event, Node observations) except -1 nogil:
    """Return the node of the last true `_definitely_bad`, else the first false one, else 0."""
    cdef Node entry = observations + 1
    cdef Node flag
    cdef Node result = 0
    while entry < dom_get_end(&event.doc, observations):
        flag = dom_get_non_null_member(&event.doc, entry, "_definitely_bad")
        if flag and (label_read_flag(event, &event.doc, flag) or not result):
            result = flag
        entry = dom_get_next(&event.doc, entry)
    return result
