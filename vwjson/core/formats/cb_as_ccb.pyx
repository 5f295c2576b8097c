# Reading a ujson cb event as a ccb event with one slot, as VW does.

from libc.stdint cimport uint32_t


cdef struct CbChoice:
    # The decision that a cb event logged.
    uint32_t position  # The 1-based position of the chosen action; 0 if there is no label.
    uint32_t action, cost, probability, weight  # Label cells.
    bint has_cost


cdef bint _find_cb_choice(const EventState* event, CbChoice* choice) noexcept nogil:
    """Fill `choice`, and return whether one slot can represent the event.

    It can if at most one action has a label, and that label refers to an existing action.
    """
    cdef const LabelField* action_field = label_find_field(event, "action")
    cdef const LabelField* cost_field = label_find_field(event, "cost")
    cdef const LabelField* probability_field = label_find_field(event, "probability")
    cdef const LabelField* weight_field = label_find_field(event, "weight")
    cdef const uint32_t* cells
    cdef size_t i
    cdef size_t action_count = 0
    choice.weight = label_get_cells(event, 0)[weight_field.cell]
    for i in range(event_count_examples(event)):
        cells = label_get_cells(event, i)
        action_count += event_get_example(event, i).role == ACTION
        if cells[<int>PRESENCE_CELL] & label_schema_get_outcome_bits(event.labels.schema):
            if choice.position or event_get_example(event, i).role != ACTION:
                return False
            choice.position = action_count
            choice.action = cells[action_field.cell]
            choice.cost = cells[cost_field.cell]
            choice.probability = cells[probability_field.cell]
            choice.has_cost = cells[<int>PRESENCE_CELL] & cost_field.bit
    if event_get_example(event, 0).role == NO_ROLE:
        return False
    return not choice.position or 1 <= choice.action <= action_count


cdef int _set_singleton_cell_list(
    EventState* event, LabelBuilder* label, const char* key, uint32_t cell
) except -1 nogil:
    """Set the list field `key` to the single item `cell`."""
    cdef const LabelField* field = label_find_field(event, key)
    label_register_field(event, label, field, ROOT_NODE)
    label.cells[field.cell] = event.labels.items.size // 4 + 1
    buffer_append_u32(&event.labels.items, 1)
    return buffer_append_u32(&event.labels.items, cell)


cdef int ujson_convert_cb_to_ccb(
    EventState* event, const LabelSchema* ccb_schema, CbChoice* choice
) except -1 nogil:
    """Replace the cb labels with ccb labels if possible. Returns whether it did."""
    cdef LabelBuilder label
    cdef const LabelField* field
    cdef size_t i
    if not _find_cb_choice(event, choice):
        return False
    if choice.position:
        event_end_example(event, event_begin_example(event, 0, SLOT))
    event.labels.cells.size = 0
    event.labels.items.size = 0
    event.labels.present_fields.size = 0
    label_init_cells(event, ccb_schema)
    for i in range(event_count_examples(event)):
        label_begin_example(event, &label, i, event_get_example(event, i).label or ROOT_NODE)
        if label.example.role == SLOT:
            if choice.has_cost:
                field = label_schema_get_field(ccb_schema, "_label_cost")
                label_set_float(event, &label, field, label_cell_to_float(choice.cost))
            _set_singleton_cell_list(event, &label, "_a", choice.action - 1)
            _set_singleton_cell_list(event, &label, "_p", choice.probability)
        if label_cell_to_float(choice.weight) != 1:
            field = label_schema_get_field(ccb_schema, "weight")
            label_set_float(event, &label, field, label_cell_to_float(choice.weight))
        label_end_example(event, &label)
    label_validate_event(event)
    return True


cdef int ujson_write_cb_choice(Buffer* out, const CbChoice* choice) except -1 nogil:
    """Write the metadata that DSJSON keeps when read as ccb, so both formats give one batch."""
    json_write_key(out, "_label_Action")
    buffer_append_decimal(out, choice.action)
    json_write_key(out, "_labelIndex")
    return buffer_append_decimal(out, choice.position - 1)
