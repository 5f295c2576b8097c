# Filling and validating labels according to their schema. No label type is named here.
#
# A format calls `label_init_cells` once. For each labelled example it then calls
# `label_begin_example`, the `label_set_*` functions and `label_end_example`. Finally it calls
# `label_validate_event`.

from libc.math cimport NAN
from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memcpy, memset

from vwjson.core.json.shim cimport json_parse_double


cdef struct LabelBuilder:
    # The label that is being filled.
    Example* example
    uint32_t* cells
    uint32_t presence_bits  # The bit of each field that has been set, and LABELLED.


cdef struct FieldReference:
    # One occurrence of a label field in the event.
    const LabelField* field
    size_t example_index
    Node node


cdef inline uint32_t* label_get_cells(
    const EventState* event, size_t example_index
) noexcept nogil:
    return <uint32_t*>(event.labels.cells.data + example_index * event.labels.schema.label_bytes)


cdef inline const uint32_t* label_get_items(const EventState* event) noexcept nogil:
    return <const uint32_t*>event.labels.items.data


cdef int label_init_cells(EventState* event, const LabelSchema* schema) except -1 nogil:
    """Set the event's label type, and give each example a label of default values."""
    cdef size_t i, offset
    event.labels.schema = schema
    buffer_push(&event.labels.cells, event_count_examples(event) * schema.label_bytes)
    for i in range(event_count_examples(event)):
        # A fixed-size copy needs no call. Any excess is written to the next label or the padding.
        for offset in range(0, schema.label_bytes, 32):
            memcpy(
                <uint8_t*>label_get_cells(event, i) + offset,
                <const uint8_t*>schema.default_cells + offset,
                32,
            )
    return 0


cdef inline int label_begin_example(
    EventState* event, LabelBuilder* label, size_t example_index, Node node
) except -1 nogil:
    """Initialize `label` for an example. Errors about the whole label are reported at `node`."""
    label[0] = LabelBuilder(
        example=event_get_example(event, example_index),
        cells=label_get_cells(event, example_index),
        presence_bits=0,
    )
    label.example.label = node
    if event.settings.serializes_labels:
        label.example.label_start = event.labels.serialized.size
        buffer_append_byte(&event.labels.serialized, c'{')
        if label.example.role:
            buffer_append_cstring(&event.labels.serialized, '"type":"')
            buffer_append_cstring(&event.labels.serialized, ROLE_NAMES[<int>label.example.role])
            buffer_append_byte(&event.labels.serialized, c'"')
    return 0


cdef int label_read_flag(EventState* event, const Document* doc, Node node) except -1 nogil:
    """Return the boolean at `node`.

    0.0 and 1.0 are accepted too, because pandas writes them for a boolean column with nulls.
    """
    cdef int kind = dom_get_kind(doc, node)
    if kind == DOUBLE and (dom_get_double(doc, node) == 0 or dom_get_double(doc, node) == 1):
        return dom_get_double(doc, node) == 1
    if kind != TRUE_VALUE and kind != FALSE_VALUE:
        error_raise_expected(event, node, "true or false")
    return kind == TRUE_VALUE


cdef int64_t label_read_integer(EventState* event, const Document* doc, Node node) except -1 nogil:
    """Return the non-negative integer at `node`.

    2.0 is accepted, as in JSON Schema, because pandas writes it for an integer column with nulls.
    """
    cdef double value = -1
    if dom_is_number_kind(dom_get_kind(doc, node)):
        value = dom_get_double(doc, node)
    if not (0 <= value < MISSING_INTEGER and value == <int64_t>value):
        error_raise_expected(event, node, "an integer from 0 to 4294967294")
    return <int64_t>value


cdef int64_t label_read_cell(
    EventState* event, FieldKind kind, Document* doc, Node node
) except -1 nogil:
    """Return the scalar at `node` as a 32-bit cell: an integer, a flag or a float's bits."""
    cdef float value = NAN
    if kind == INTEGER_FIELD:
        return label_read_integer(event, doc, node)
    if kind == FLAG_FIELD:
        return label_read_flag(event, doc, node)
    if dom_is_number_kind(dom_get_kind(doc, node)):
        value = dom_get_float(doc, node, dom_get_kind(doc, node))
        error_check_finite(event, node, value)
        return memory_load_u32(&value)
    cdef ByteSpan text = ByteSpan(NULL, 0)
    if dom_get_kind(doc, node) == STRING:
        text = dom_get_string(doc, node)
    # Polars and Spark convert all numbers to strings in a column that contains a "NaN".
    if text.size and json_get_number_size(text) == text.size:
        value = <float>json_parse_double(text.data, text.data + text.size)
        error_check_finite(event, node, value)
    elif not span_equals_ignore_case(text, "nan"):
        error_raise_expected(event, node, 'a number or "NaN"')
    return memory_load_u32(&value)


cdef int _read_label_record(
    EventState* event, const LabelField* field, Document* doc, Node node
) except -1 nogil:
    """Append the record at `node` to the label items. Returns whether it has an outcome."""
    cdef const LabelField* part
    cdef uint32_t presence_bits = 0
    cdef bint has_outcome = False
    cdef Node key = node + 1
    cdef int i
    if dom_get_kind(doc, node) != OBJECT:
        error_raise_expected(event, node, "an object")
    cdef uint32_t* cells = <uint32_t*>buffer_push(&event.labels.items, 4 * field.part_count)
    for i in range(field.part_count):
        cells[i] = field.parts[i].default_cell
    while key < dom_get_end(doc, node):
        part = label_schema_find_field(field.parts, field.part_count, dom_get_string(doc, key))
        if part == NULL:
            error_raise(event, ERROR_CHOICE, key, field.expected_parts)
        if not dom_is_null(doc, key + 1):
            if presence_bits & part.bit:
                error_raise_expected(event, key, "each field once")
            presence_bits |= part.bit
            has_outcome |= part.outcome
            cells[part - field.parts] = label_read_cell(event, part.kind, doc, key + 1)
        key = dom_get_next(doc, key + 1)
    return has_outcome


cdef int _read_label_list(
    EventState* event,
    LabelBuilder* label,
    const LabelField* field,
    Document* doc,
    Node item,
    Node end,
) except -1 nogil:
    """Set the list `field` to the items in [`item`, `end`)."""
    cdef size_t count_index = event.labels.items.size // 4
    cdef uint32_t item_count = 0
    buffer_append_u32(&event.labels.items, 0)
    while item < end:
        if field.kind != RECORD_FIELD:
            buffer_append_u32(&event.labels.items, label_read_cell(event, field.kind, doc, item))
        elif _read_label_record(event, field, doc, item):
            label.presence_bits |= LABELLED
        item_count += 1
        item = dom_get_next(doc, item)
    (<uint32_t*>event.labels.items.data)[count_index] = item_count
    label.cells[field.cell] = count_index + 1
    return 0


cdef inline int label_register_field(
    EventState* event, LabelBuilder* label, const LabelField* field, Node node
) except -1 nogil:
    """Check that `label` accepts `field`, and mark it present. The caller sets its value."""
    cdef FieldReference reference
    if label.presence_bits & field.bit:
        error_raise_expected(event, node, "each field of a label once")
    if label.presence_bits & field.excludes or not (
        event.labels.schema.allowed[<int>label.example.role] & field.bit
    ):
        error_raise_expected(event, node, field.expected_placement)
    label.presence_bits |= field.bit | (LABELLED if field.outcome else 0)
    if field.refers or event.settings.collects_warnings:
        reference = FieldReference(
            field=field,
            example_index=label.example - event_get_example(event, 0),
            node=event.labels.error_node or node,
        )
        if field.refers:
            buffer_append(&event.labels.references, &reference, sizeof(FieldReference))
        if event.settings.collects_warnings:
            buffer_append(&event.labels.present_fields, &reference, sizeof(FieldReference))
    if event.settings.serializes_labels:
        json_write_key(&event.labels.serialized, <const char*>field.key.data)
    return 0


cdef int label_set_field(
    EventState* event, LabelBuilder* label, const LabelField* field, Document* doc, Node node
) except -1 nogil:
    """Set `field` to the JSON value at `node`."""
    label_register_field(event, label, field, node)
    if field == event.labels.schema.shorthand and field.kind == FLOAT_FIELD:
        # A quoted number is rejected here, because it could be the name of a class.
        if dom_get_kind(doc, node) == STRING:
            if not span_equals_ignore_case(dom_get_string(doc, node), "nan"):
                error_raise_expected(event, node, 'a number or "NaN"')
    if not field.is_list:
        label.cells[field.cell] = label_read_cell(event, field.kind, doc, node)
    elif dom_get_kind(doc, node) == ARRAY:
        _read_label_list(event, label, field, doc, node + 1, dom_get_end(doc, node))
    else:
        error_raise_expected(event, node, "a list")
    if event.settings.serializes_labels:
        json_copy_value(&event.labels.serialized, doc, node)
    return 0


cdef int label_set_singleton_list(
    EventState* event, LabelBuilder* label, const LabelField* field, Node node
) except -1 nogil:
    """Set the list `field` to one item, the scalar at `node`."""
    label_register_field(event, label, field, node)
    _read_label_list(event, label, field, &event.doc, node, node + 1)
    if event.settings.serializes_labels:
        buffer_append_byte(&event.labels.serialized, c'[')
        json_copy_value(&event.labels.serialized, &event.doc, node)
        buffer_append_byte(&event.labels.serialized, c']')
    return 0


cdef int label_set_float(
    EventState* event, LabelBuilder* label, const LabelField* field, float value
) except -1 nogil:
    """Set `field` to a value that the format computed."""
    label_register_field(event, label, field, label.example.label)
    label.cells[field.cell] = memory_load_u32(&value)
    if event.settings.serializes_labels:
        json_write_number(&event.labels.serialized, value)
    return 0


cdef int label_set_integer(
    EventState* event, LabelBuilder* label, const LabelField* field, uint32_t value
) except -1 nogil:
    """Set `field` to a value that the format computed."""
    label_register_field(event, label, field, label.example.label)
    label.cells[field.cell] = value
    if event.settings.serializes_labels:
        buffer_append_decimal(&event.labels.serialized, value)
    return 0


cdef int label_set_from_object(
    EventState* event, LabelBuilder* label, Document* doc, Node node
) except -1 nogil:
    """Fill `label` from the ujson object at `node`. The role must already be set."""
    cdef const LabelSchema* schema = event.labels.schema
    cdef const LabelField* field
    cdef Node key = node + 1
    while key < dom_get_end(doc, node):
        if not (schema.roles and span_equals_cstring(dom_get_string(doc, key), "type")):
            field = label_schema_find_field(
                schema.fields, schema.field_count, dom_get_string(doc, key)
            )
            if field == NULL:
                error_raise(event, ERROR_CHOICE, key, schema.expected_fields)
            if not dom_is_null(doc, key + 1):
                label_set_field(event, label, field, doc, key + 1)
        key = dom_get_next(doc, key + 1)
    return 0


cdef int _validate_label_fields(EventState* event, LabelBuilder* label) except -1 nogil:
    """Check that required fields are present, and that paired lists have equal lengths."""
    cdef const LabelSchema* schema = event.labels.schema
    cdef const uint32_t* items = label_get_items(event)
    cdef const LabelField* field
    cdef uint32_t missing_bits = schema.required[<int>label.example.role] & ~label.presence_bits
    cdef int i
    for i in range(schema.field_count):
        field = &schema.fields[i]
        if missing_bits & field.bit:
            error_raise_expected(event, label.example.label, field.expected_presence)
        if field.same_length_cell and (
            label_cell_get_list(items, label.cells[field.cell])[0]
            != label_cell_get_list(items, label.cells[field.same_length_cell])[0]
        ):
            error_raise_expected(event, label.example.label, field.expected_length)
    return 0


cdef inline int label_end_example(EventState* event, LabelBuilder* label) except -1 nogil:
    """Validate `label`, and store its presence bits."""
    cdef const LabelSchema* schema = event.labels.schema
    cdef const LabelField* shorthand_field = schema.shorthand
    label.cells[<int>PRESENCE_CELL] = label.presence_bits
    if (
        label.presence_bits & schema.paired_bits
        or schema.required[<int>label.example.role] & ~label.presence_bits
    ):
        _validate_label_fields(event, label)
    if event.settings.serializes_labels:
        if shorthand_field and label.presence_bits & ~LABELLED == shorthand_field.bit:
            label.example.label_start += shorthand_field.key.size + 4  # Skip {"key":
        else:
            buffer_append_byte(&event.labels.serialized, c'}')
        label.example.label_end = event.labels.serialized.size
    return 0


cdef inline int label_append_serialized(
    EventState* event, Buffer* out, size_t start, size_t end
) except -1 nogil:
    """Append the bytes [`start`, `end`) of `LabelState.serialized` to `out`."""
    return buffer_append(out, event.labels.serialized.data + start, end - start)


cdef int _validate_references(
    EventState* event, size_t action_count, size_t slot_count
) except -1 nogil:
    """Check that each index of an action or a slot is in range."""
    cdef FieldReference* references = <FieldReference*>event.labels.references.data
    cdef size_t reference_count = event.labels.references.size // sizeof(FieldReference)
    cdef size_t first_slot = event_count_examples(event) - slot_count
    cdef size_t i, index_count
    cdef uint32_t limit, cell
    cdef const uint32_t* indices
    cdef const char* description
    cdef Node node
    cdef FieldReference reference
    event.labels.slot_action_counts.size = 0
    cdef uint32_t* slot_action_counts = <uint32_t*>buffer_push(
        &event.labels.slot_action_counts, 4 * slot_count
    )
    memset(slot_action_counts, 0, 4 * slot_count)
    # Actions precede slots, so a slot's actions are counted before the slot is checked.
    for reference in references[:reference_count]:
        cell = label_get_cells(event, reference.example_index)[reference.field.cell]
        if reference.field.is_list:
            indices = label_cell_get_list(label_get_items(event), cell) + 1
            index_count = label_cell_get_list(label_get_items(event), cell)[0]
        else:
            indices = &cell
            index_count = 1
        if reference.field.refers == REFERS_TO_SLOT:
            limit = slot_count
            description = "slots of this event"
        elif reference.field.refers == REFERS_TO_ACTION:
            limit = action_count
            description = "actions of this event"
        else:
            limit = slot_action_counts[reference.example_index - first_slot]
            description = "actions of this slot"
        for i in range(index_count):
            if indices[i] >= limit:
                node = reference.node
                if dom_is_array(&event.doc, node):
                    node += 1 + 2 * i  # A number occupies two words of the tape.
                error_raise(event, ERROR_RANGE, node, description, limit)
            if reference.field.refers == REFERS_TO_SLOT:
                slot_action_counts[indices[i]] += 1
    return 0


cdef int label_validate_event(EventState* event) except -1 nogil:
    """Check the order of the examples, and the labels' references to actions and slots.

    Also stores each example's role, and each action's default position.
    """
    cdef const LabelSchema* schema = event.labels.schema
    cdef size_t i
    cdef size_t action_count = 0
    cdef size_t slot_count = 0
    cdef Role previous_role = NO_ROLE
    cdef Example* example
    cdef uint32_t* cells
    if not schema.roles:
        return 0
    for i in range(event_count_examples(event)):
        example = event_get_example(event, i)
        cells = label_get_cells(event, i)
        if example.role == NO_ROLE and event_count_examples(event) > 1:
            example.role = ACTION
        if i and (
            example.role < previous_role or example.role == SHARED or previous_role == OBSERVATION
        ):
            error_raise_expected(
                event,
                example.label or example.node,
                "examples in the order shared (one at most), actions, slots or one observation",
            )
        previous_role = example.role
        cells[<int>ROLE_CELL] = example.role
        slot_count += example.role == SLOT
        if example.role == ACTION:
            action_count += 1
            if schema.position_cell and cells[schema.position_cell] == MISSING_INTEGER:
                cells[schema.position_cell] = action_count
    if event.labels.references.size:
        _validate_references(event, action_count, slot_count)
    return 0
