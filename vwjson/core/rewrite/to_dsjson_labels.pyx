# Writing a ujson event's labels as DSJSON's label keys and outcomes.

from libc.stdint cimport uint32_t

cdef const char* EXPECTED_PDROP_MESSAGE = (
    "no weight, or a pdrop in the event's metadata: DSJSON has no other way to weigh this label"
)


cdef inline Node _get_label_member(
    const EventState* event, const Example* example, const char* key
) noexcept nogil:
    """Return the value of `key` in the example's label, or 0 if it is absent or null."""
    return dom_get_non_null_member(&event.doc, example.label, key)


cdef int _copy_label_value(Buffer* out, Document* doc, Node value) except -1 nogil:
    """Copy a value. A number that a table stored as a string loses its quotes, as VW requires."""
    cdef Node child = value + 1
    cdef ByteSpan text
    if dom_get_kind(doc, value) == STRING:
        text = dom_get_string(doc, value)
        if json_get_number_size(text):
            return buffer_append(out, text.data, text.size)
    if not dom_is_container_kind(dom_get_kind(doc, value)):
        return json_copy_value(out, doc, value)
    # The kind of a container's first and last node is its bracket.
    buffer_append_byte(out, dom_get_kind(doc, value))
    while child < dom_get_end(doc, value):
        if dom_get_kind(doc, value) == OBJECT:
            json_copy_key(out, doc, child, 0, "")
            child += 1
        else:
            json_write_separator(out)
        _copy_label_value(out, doc, child)
        child = dom_get_next(doc, child)
    return buffer_append_byte(out, dom_get_kind(doc, child))


cdef int rewrite_copy_label_field(
    EventState* event,
    Buffer* out,
    const Example* example,
    const char* ujson_key,
    const char* dsjson_key,
) except -1 nogil:
    """Write the label's member `ujson_key` as `dsjson_key`, if it is present."""
    cdef Node value = _get_label_member(event, example, ujson_key)
    if value:
        json_write_key(out, dsjson_key)
        _copy_label_value(out, &event.doc, value)
    return 0


cdef int _reject_label_member(
    EventState* event, const Example* example, const char* key, const char* expected
) except -1 nogil:
    """Raise an error that points at `key`, if the example's label has it."""
    cdef Node value = _get_label_member(event, example, key)
    if value:
        error_raise_expected(event, value - 1, expected)
    return 0


cdef int _write_dsjson_multiclass_label(EventState* event, Buffer* out) except -1 nogil:
    """Write a string: VW 9.10 reads no class from a number, and no version from an object."""
    cdef Document* doc = &event.doc
    cdef uint32_t label = label_get_cells(event, 0)[label_find_field(event, "label").cell]
    cdef Node weight = _get_label_member(event, event_get_example(event, 0), "weight")
    cdef ByteSpan weight_text
    if label == MISSING_INTEGER:
        return 0
    json_write_key(out, "_label")
    buffer_append_byte(out, c'"')
    buffer_append_decimal(out, label)
    if weight:
        buffer_append_byte(out, c' ')
        if dom_is_number_kind(dom_get_kind(doc, weight)):
            json_write_number(out, dom_get_double(doc, weight))
        else:
            weight_text = dom_get_string(doc, weight)
            buffer_append(out, weight_text.data, weight_text.size)
    return buffer_append_byte(out, c'"')


cdef int _write_dsjson_simple_label(
    EventState* event, Buffer* out, const Example* example
) except -1 nogil:
    cdef Document* doc = &event.doc
    cdef Node value = example.label
    json_write_key(out, "_label")
    if dom_is_number_kind(dom_get_kind(doc, value)):
        return json_copy_value(out, doc, value)
    if dom_get_kind(doc, value) == OBJECT:
        value = _get_label_member(event, example, "label")
    buffer_append_byte(out, c'{')
    if value:
        json_write_key(out, "Label")
        _copy_label_value(out, doc, value)
    rewrite_copy_label_field(event, out, example, "weight", "Weight")
    rewrite_copy_label_field(event, out, example, "initial", "Initial")
    return buffer_append_byte(out, c'}')


cdef int _write_dsjson_continuous_label(
    EventState* event, Buffer* out, const Example* example, const DsjsonEnvelope* envelope
) except -1 nogil:
    cdef Node pdf = _get_label_member(event, example, "pdf")
    cdef Node chosen_action = _get_label_member(event, example, "chosen_action")
    cdef uint32_t outcome_mask = label_schema_get_outcome_bits(event.labels.schema)
    cdef uint32_t present_bits = label_get_cells(event, 0)[<int>PRESENCE_CELL] & outcome_mask
    if present_bits:
        if present_bits != outcome_mask:
            error_raise_expected(
                event, example.label, "action, cost and pdf_value together: VW reads gaps as 0"
            )
        json_write_key(out, "_label_ca")
        buffer_append_byte(out, c'{')
        rewrite_copy_label_field(event, out, example, "action", "action")
        rewrite_copy_label_field(event, out, example, "cost", "cost")
        rewrite_copy_label_field(event, out, example, "pdf_value", "pdf_value")
        buffer_append_byte(out, c'}')
    if envelope.pdf or not (pdf or chosen_action):
        return 0
    json_write_key(out, "pdf")
    if pdf:
        _copy_label_value(out, &event.doc, pdf)
        out.size -= 1  # Remove the closing bracket.
    else:
        buffer_append_byte(out, c'[')
    if chosen_action:
        if out.data[out.size - 1] == c'[':
            buffer_append_byte(out, c'{')
        else:  # Reopen the last segment: VW would read a separate entry as an empty segment.
            out.size -= 1
        rewrite_copy_label_field(event, out, example, "chosen_action", "chosen_action")
        buffer_append_byte(out, c'}')
    return buffer_append_byte(out, c']')


cdef int _write_dsjson_cb_label(
    EventState* event, Buffer* out, const Example* example, size_t action_position
) except -1 nogil:
    """`action_position` counts from 1. It is 0 for an event that is a single example."""
    rewrite_copy_label_field(event, out, example, "cost", "_label_cost")
    rewrite_copy_label_field(event, out, example, "probability", "_label_probability")
    if action_position and not _get_label_member(event, example, "action"):
        json_write_key(out, "_label_Action")
        buffer_append_decimal(out, action_position)
    rewrite_copy_label_field(event, out, example, "action", "_label_Action")
    if action_position:
        json_write_key(out, "_labelIndex")
        buffer_append_decimal(out, action_position - 1)
    return 0


cdef int _write_dsjson_cb_labels(EventState* event, Buffer* out) except -1 nogil:
    """Write the label of the one example that has an outcome, if there is one."""
    cdef uint32_t outcome_mask = label_schema_get_outcome_bits(event.labels.schema)
    cdef const Example* example
    cdef size_t action_position = 0
    cdef bint is_written = False
    cdef size_t i
    for i in range(event_count_examples(event)):
        example = event_get_example(event, i)
        action_position += example.role == ACTION
        _reject_label_member(
            event, example, "costs", "one action, cost and probability, as DSJSON has"
        )
        if not label_get_cells(event, i)[<int>PRESENCE_CELL] & outcome_mask:
            continue
        if is_written or example.role == SHARED:
            error_raise_expected(event, example.label, "a label on one action only, as DSJSON has")
        _write_dsjson_cb_label(event, out, example, action_position)
        is_written = True
    return 0


cdef int _write_dsjson_slot_as_cb(
    EventState* event, Buffer* out, const Example* slot
) except -1 nogil:
    """Write the label of a cb event that was read as ccb. Its action is in the metadata."""
    cdef Node probabilities = _get_label_member(event, slot, "_p")
    rewrite_copy_label_field(event, out, slot, "_label_cost", "_label_cost")
    if probabilities and not dom_is_empty(&event.doc, probabilities):
        json_write_key(out, "_label_probability")
        _copy_label_value(out, &event.doc, probabilities + 1)
    return 0


cdef bint _is_slot_with_outcome(const EventState* event, const Example* slot) noexcept nogil:
    return slot.role == SLOT and (
        _get_label_member(event, slot, "_a")
        or _get_label_member(event, slot, "_p")
        or _get_label_member(event, slot, "_label_cost")
        or meta_find_outcome(event, slot)
    )


cdef size_t rewrite_count_outcomes(
    const EventState* event, DsjsonEnvelope* envelope
) noexcept nogil:
    """Return the length of `_outcomes`: the number of slots up to the last that has an outcome.

    Also set `envelope.moves_ids_to_outcomes`, if `ids` and `o` were taken from the outcomes.
    """
    cdef const Document* doc = &event.doc
    cdef size_t slot_count = event_count_role(event, SLOT)
    cdef size_t first_slot = event_count_examples(event) - slot_count
    cdef size_t outcome_count = 0
    cdef const Example* slot
    cdef Node outcome
    cdef size_t i
    cdef bint moves_ids = (
        envelope.ids != 0
        and dom_get_kind(doc, envelope.ids) == ARRAY
        and envelope.o != 0
        and dom_get_kind(doc, envelope.o) == ARRAY
        and 0 < dom_count_items(doc, envelope.ids) == dom_count_items(doc, envelope.o) <= slot_count
    )
    for i in range(slot_count):
        slot = event_get_example(event, first_slot + i)
        outcome = meta_find_outcome(event, slot)
        if dom_get_member(doc, outcome, "_id") or dom_get_member(doc, outcome, "_o"):
            moves_ids = False
        if _is_slot_with_outcome(event, slot):
            outcome_count = i + 1
    if moves_ids and outcome_count > dom_count_items(doc, envelope.ids):
        moves_ids = False
    envelope.moves_ids_to_outcomes = moves_ids
    return dom_count_items(doc, envelope.ids) if moves_ids else outcome_count


cdef int rewrite_write_outcomes(
    EventState* event, Buffer* out, const DsjsonEnvelope* envelope, size_t outcome_count
) except -1 nogil:
    cdef Document* doc = &event.doc
    cdef size_t first_slot = event_count_examples(event) - event_count_role(event, SLOT)
    cdef Node slot_id = envelope.ids + 1
    cdef Node observation = envelope.o + 1
    cdef const Example* slot
    cdef Node outcome
    cdef size_t i
    json_write_key(out, "_outcomes")
    buffer_append_byte(out, c'[')
    for i in range(first_slot, first_slot + outcome_count):
        slot = event_get_example(event, i)
        json_write_separator(out)
        buffer_append_byte(out, c'{')
        rewrite_copy_label_field(event, out, slot, "_label_cost", "_label_cost")
        rewrite_copy_label_field(event, out, slot, "_a", "_a")
        rewrite_copy_label_field(event, out, slot, "_p", "_p")
        if envelope.moves_ids_to_outcomes:
            json_write_key(out, "_id")
            json_copy_value(out, doc, slot_id)
            buffer_append_cstring(out, ',"_o":[')
            json_copy_value(out, doc, observation)
            buffer_append_byte(out, c']')
            slot_id = dom_get_next(doc, slot_id)
            observation = dom_get_next(doc, observation)
        outcome = meta_find_outcome(event, slot)
        if outcome:
            json_copy_members(out, doc, outcome + 1, dom_get_end(doc, outcome))
        buffer_append_byte(out, c'}')
    return buffer_append_byte(out, c']')


cdef int rewrite_check_dsjson_support(
    EventState* event, const DsjsonEnvelope* envelope
) except -1 nogil:
    """Raise an error if DSJSON cannot represent the event's features, label type or weights."""
    cdef const LabelSchema* schema = event.labels.schema
    cdef bint has_roles = schema != NULL and schema.roles != 0
    cdef Node array_string = event.walk.last_array_string
    if array_string:
        error_raise_expected(
            event, array_string, "no string in an array of features: VW rejects them"
        )
    if (
        label_has_type(event, "multilabel")
        or label_has_type(event, "cs")
        or label_has_type(event, "cb_eval")
        or (schema != NULL and not schema.is_builtin)
    ):
        error_raise_expected(
            event,
            ROOT_NODE,
            "a label type that DSJSON has fields for (a VW cache holds the others)",
        )
    if event_count_examples(event) > 1 and not has_roles:
        error_raise_expected(
            event, ROOT_NODE, "one example, or the roles of cb, ccb or slates, as DSJSON has"
        )
    if not has_roles or envelope.pdrop:
        return 0
    cdef const LabelField* weight_field = label_schema_get_field(schema, "weight")
    cdef size_t i
    if weight_field:
        for i in range(event_count_examples(event)):
            if label_cell_to_float(label_get_cells(event, i)[weight_field.cell]) != 1:
                _reject_label_member(
                    event, event_get_example(event, i), "weight", EXPECTED_PDROP_MESSAGE
                )
    return 0


cdef int rewrite_write_dsjson_labels(
    EventState* event, Buffer* out, const DsjsonEnvelope* envelope
) except -1 nogil:
    """Write the label keys. They must come first, since VW reads them only before the context."""
    cdef const Example* first_example = event_get_example(event, 0)
    cdef const Example* slot
    if label_has_type(event, "simple"):
        _write_dsjson_simple_label(event, out, first_example)
    elif label_has_type(event, "multiclass"):
        _write_dsjson_multiclass_label(event, out)
    elif label_has_type(event, "continuous"):
        _write_dsjson_continuous_label(event, out, first_example, envelope)
    elif label_has_type(event, "cb") or label_has_type(event, "cb_with_observations"):
        _write_dsjson_cb_labels(event, out)
    elif label_has_type(event, "slates") and first_example.role == SHARED:
        rewrite_copy_label_field(event, out, first_example, "_label_cost", "_label_cost")
    elif envelope.cb_marker:
        slot = event_get_example(event, event_count_examples(event) - 1)
        _write_dsjson_slot_as_cb(event, out, slot)
    return 0
