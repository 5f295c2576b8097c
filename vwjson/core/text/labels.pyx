# The labels of a text event: the role of each example, and the checks of VW's text parser.

from libc.stdint cimport uint32_t

from vwjson.core.json.shim cimport unlikely


cdef Role _parse_text_role(EventState* event, ByteSpan label_text) noexcept nogil:
    cdef const LabelSchema* schema = event.labels.schema
    cdef ByteSpan role_word
    if schema.needs_role:  # the label starts with its type and its role, as in `ccb slot`
        if not span_equals(span_pop_word(&label_text), schema.name):
            return NO_ROLE
        role_word = span_pop_word(&label_text)
        if span_equals_cstring(role_word, "action"):
            return ACTION
        if span_equals_cstring(role_word, "slot"):
            return SLOT
        return SHARED if span_equals_cstring(role_word, "shared") else NO_ROLE
    if not (schema.roles and event.settings.format.spans_lines):
        return NO_ROLE
    if not schema.lone_role and event_count_examples(event) == 1:
        return NO_ROLE
    return SHARED if span_equals_cstring(label_text, "shared") else ACTION


cdef inline int _try_put_scalar_label(
    EventState* event, LabelBuilder* label, ByteSpan label_text
) except -1 nogil:
    """Store a label that is a single number without translating it to JSON. Returns success.

    Gain: without it, reading short lines takes up to 1.4x as long.
    """
    cdef const LabelField* field = event.labels.schema.shorthand
    cdef TextCursor cursor = TextCursor(label_text.data, label_text.data + label_text.size)
    cdef float value = 0
    if field == NULL or field.is_list or event.settings.serializes_labels:
        return False
    if not text_read_exact_number(&cursor, &value) or cursor.position < cursor.end:
        return False
    if unlikely(value == 0 and label_text.data[0] == c'-'):  # as in JSON, -0 is 0 but -0.0 is not
        return False
    if field.kind == FLOAT_FIELD:
        label_set_float(event, label, field, value)
        return True
    if event.settings.class_names:
        return False
    if span_skip_digits(label_text, 0) != label_text.size or label_text.size > 7:
        return False
    label_set_integer(event, label, field, <uint32_t>value)
    return True


cdef int _validate_probability(EventState* event, Node node, uint32_t cell) except -1 nogil:
    if label_cell_to_float(cell) < 0 or label_cell_to_float(cell) > 1:
        error_raise_expected(event, node, "probabilities from 0 to 1")
    return 0


cdef int _validate_label_probabilities(
    EventState* event, const LabelBuilder* label
) except -1 nogil:
    """Reject the probabilities at which VW either stops, or warns and uses another value."""
    cdef const LabelField* field = label_find_field(event, "probability")
    cdef const uint32_t* items  # the item count, followed by the items
    cdef Node node = label.example.label
    cdef float total = 0
    cdef size_t i
    if field:
        _validate_probability(event, node, label.cells[field.cell])
    field = label_find_field(event, "costs")
    if field and field.part_count == 3:  # action, cost, probability
        items = label_cell_get_list(label_get_items(event), label.cells[field.cell])
        for i in range(items[0]):
            _validate_probability(event, node, items[3 + 3 * i])
    field = label_find_field(event, "_p")
    if field:
        items = label_cell_get_list(label_get_items(event), label.cells[field.cell])
        for i in range(items[0]):
            _validate_probability(event, node, items[1 + i])
            total += label_cell_to_float(items[1 + i])
        if items[0] > 1 and not 0.9999 <= total <= 1.0001:
            error_raise_expected(event, node, "one probability, or several that sum to 1")
    field = label_find_field(event, "pdf_value")
    if field and label_cell_to_float(label.cells[field.cell]) < 0:
        error_raise_expected(event, node, "a pdf_value of 0 or more")
    return 0


cdef int _read_line_label(
    EventState* event, size_t example_index, ByteSpan label_text
) except -1 nogil:
    cdef const LabelSchema* schema = event.labels.schema
    cdef Example* example = event_get_example(event, example_index)
    cdef Node node = text_get_node(event, label_text.data)
    cdef ByteSpan text_after_role = label_text
    cdef LabelBuilder label
    example.role = _parse_text_role(event, label_text)
    if not (label_text.size or example.role or schema.needs_role or schema.field_count == 0):
        return 0
    if (schema.needs_role and not example.role) or span_count_byte(label_text, c'\t'):
        error_raise(event, ERROR_LABEL, node, <const char*>schema.name.data)
    if schema.roles and not example.role and span_equals_cstring(label_text, "shared"):
        error_raise_expected(
            event, node, "a shared line only before the actions of a multi-line event"
        )
    label_begin_example(event, &label, example_index, node)
    if example.role == SHARED or schema.needs_role:
        span_pop_word(&text_after_role)
        if schema.needs_role:
            span_pop_word(&text_after_role)
    if text_after_role.size and not _try_put_scalar_label(event, &label, label_text):
        label_set_from_text(event, &label, label_text, node)
        _validate_label_probabilities(event, &label)
    return label_end_example(event, &label)


cdef int text_read_labels(
    EventState* event, const LabelSchema* schema, const ByteSpan* label_texts
) except -1 nogil:
    """Parse `label_texts`, one for each example. `schema` is NULL if the label type is unknown."""
    cdef size_t line_count = event_count_examples(event)
    cdef size_t first_labelled = 0
    cdef size_t i
    while first_labelled < line_count and not label_texts[first_labelled].size:
        first_labelled += 1
    if schema == NULL:
        if first_labelled < line_count:
            error_raise(
                event, ERROR_LABEL, text_get_node(event, label_texts[first_labelled].data), ""
            )
        return 0
    if first_labelled == line_count and schema.field_count:
        # An event without label text still has labels if its examples have roles.
        if not (schema.roles and event.settings.format.spans_lines):
            return 0
        if not (schema.lone_role or line_count > 1):
            return 0
    label_init_cells(event, schema)
    for i in range(line_count):
        _read_line_label(event, i, label_texts[i])
    return label_validate_event(event)
