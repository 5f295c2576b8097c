# Warnings for `vwjson validate`, about input that is valid but probably wrong.
#
# The checks select fields by key, so they also apply to user-defined label types.

from libc.math cimport fabs, isnan
from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memset

cdef enum WarningKind:
    WARNING_INVALID_PROBABILITY
    WARNING_INVALID_OTHER_PROBABILITY  # of an action that was not chosen
    WARNING_MISSING_PROBABILITY
    WARNING_NEGATIVE_WEIGHT
    WARNING_ACTION_POSITION
    WARNING_MISSING_SLOT_COST
    WARNING_SECOND_COST
    WARNING_ARRAY_GAP
    WARNING_IGNORED_LABEL
    WARNING_PROBABILITY_SUM
    WARNING_INVALID_RANKING
    WARNING_ACTION_MISMATCH
    WARNING_PROBABILITY_MISMATCH
    WARNING_LIMIT_EXCEEDED

# Indexed by `WarningKind`.
WARNING_KINDS = (
    "probability", "other_probability", "no_probability", "weight", "action", "slot",
    "second_cost", "gap", "lost_label", "sum", "ranking", "not_first", "not_its_probability",
    "more",
)

cdef enum:
    # Finding a warning's JSON path takes a pass over the event, so their number is limited.
    MAX_WARNINGS_PER_EVENT = 100


cdef struct WarningRecord:
    WarningKind kind
    double value
    size_t position  # The 1-based position of the action.
    int64_t line_number
    ByteSpan event_text
    size_t offset  # in `event_text`


cdef struct WarningCollector:
    EventState* event
    Buffer* records  # of `WarningRecord`
    int64_t line_number
    ByteSpan event_text
    bint has_source_offsets  # Whether `event.doc` was parsed from `event_text`.
    size_t warning_count
    size_t action_cost_count


cdef int _add_warning(
    WarningCollector* collector, WarningKind kind, Node node, double value, size_t position=0
) except -1 nogil:
    collector.warning_count += 1
    if collector.warning_count > MAX_WARNINGS_PER_EVENT and kind != WARNING_LIMIT_EXCEEDED:
        return 0
    cdef size_t offset = 0
    if collector.has_source_offsets:
        offset = dom_get_offset(&collector.event.doc, node)
    cdef WarningRecord record = WarningRecord(
        kind=kind,
        value=value,
        position=position,
        line_number=collector.line_number,
        event_text=collector.event_text,
        offset=offset,
    )
    return buffer_append(collector.records, &record, sizeof(WarningRecord))


cdef inline bint _is_probability(float value) noexcept nogil:
    return 0 < value <= 1


cdef int _check_probability_list(
    WarningCollector* collector, const FieldReference* reference, uint32_t cell
) except -1 nogil:
    """Check the probabilities in a slot's `_p`, or in a list of records."""
    cdef const Document* doc = &collector.event.doc
    cdef const LabelField* field = reference.field
    cdef const LabelField* probability_field = NULL
    cdef const uint32_t* items = label_cell_get_list(label_get_items(collector.event), cell)
    cdef const uint32_t* record
    cdef Node item = reference.node
    cdef Node node
    cdef float value
    cdef bint has_outcome
    cdef size_t i
    cdef int j
    for j in range(field.part_count):
        if span_equals_cstring(field.parts[j].key, "probability"):
            if field.parts[j].kind == FLOAT_FIELD:
                probability_field = &field.parts[j]
    if probability_field == NULL:
        if not (span_equals_cstring(field.key, "_p") and field.kind == FLOAT_FIELD):
            return 0
    # A legacy list may be a single value or part of a text label, with no node for each item.
    cdef bint has_item_nodes = dom_is_array(doc, item) and dom_count_items(doc, item) == items[0]
    if has_item_nodes:
        item += 1
    for i in range(items[0]):
        if probability_field:
            record = items + 1 + i * field.part_count
            value = label_cell_to_float(record[probability_field - field.parts])
            has_outcome = False
            for j in range(field.part_count):
                if field.parts[j].outcome and not isnan(label_cell_to_float(record[j])):
                    has_outcome = True
            if not _is_probability(value) and (has_outcome or not isnan(value)):
                node = dom_get_member(doc, item, "probability") or item
                _add_warning(collector, WARNING_INVALID_PROBABILITY, node, value)
        else:
            value = label_cell_to_float(items[1 + i])
            if not _is_probability(value):
                if i == 0:
                    _add_warning(collector, WARNING_INVALID_PROBABILITY, item, value)
                elif value != 0:  # An action that was not chosen may have probability 0.
                    _add_warning(collector, WARNING_INVALID_OTHER_PROBABILITY, item, value)
        if has_item_nodes:
            item = dom_get_next(doc, item)
    return 0


cdef inline bint _is_label_field_missing(
    const EventState* event, size_t example_index, const LabelField* field
) noexcept nogil:
    """Return whether the example's role allows `field`, and its label does not set it."""
    return field != NULL and (
        event.labels.schema.allowed[<int>event_get_example(event, example_index).role]
        & ~label_get_cells(event, example_index)[<int>PRESENCE_CELL]
        & field.bit
    ) != 0


cdef int _check_label_field(
    WarningCollector* collector, const FieldReference* reference
) except -1 nogil:
    cdef const EventState* event = collector.event
    cdef const LabelField* field = reference.field
    cdef const LabelField* cost_field
    cdef size_t example_index = reference.example_index
    cdef Node node = reference.node
    cdef Role role = event_get_example(event, example_index).role
    cdef uint32_t cell = label_get_cells(event, example_index)[field.cell]
    cdef size_t position = example_index
    if event_get_example(event, 0).role != SHARED:
        position += 1
    if field.is_list:
        _check_probability_list(collector, reference, cell)
        if (
            role == SLOT
            and span_equals_cstring(field.key, "_a")
            and label_cell_get_list(label_get_items(event), cell)[0]
        ):
            # The cost belongs to the slot in ccb, and to the shared example in slates.
            cost_field = label_find_field(event, "_label_cost")
            if (
                _is_label_field_missing(event, example_index, cost_field)
                or _is_label_field_missing(event, 0, cost_field)
            ):
                _add_warning(collector, WARNING_MISSING_SLOT_COST, node, 0)
        return 0
    if field.cell == event.labels.schema.position_cell:
        # In VW's text, it is conventional to give every action the number 0.
        if role == ACTION and cell != position and not event.doc.is_not_json:
            _add_warning(collector, WARNING_ACTION_POSITION, node, cell, position)
        return 0
    if field.kind != FLOAT_FIELD:
        return 0
    cdef float value = label_cell_to_float(cell)
    if span_equals_cstring(field.key, "probability"):
        if not _is_probability(value):
            _add_warning(collector, WARNING_INVALID_PROBABILITY, node, value)
    elif span_equals_cstring(field.key, "weight"):
        if not value >= 0:  # Also true for NaN.
            _add_warning(collector, WARNING_NEGATIVE_WEIGHT, node, value)
    elif span_equals_cstring(field.key, "cost") and role != SHARED:
        if _is_label_field_missing(event, example_index, label_find_field(event, "probability")):
            _add_warning(collector, WARNING_MISSING_PROBABILITY, node, 0)
        if role == ACTION:
            collector.action_cost_count += 1
        if collector.action_cost_count > 1 and event.labels.schema.position_cell:
            _add_warning(collector, WARNING_SECOND_COST, node, 0)
    return 0


cdef int _is_ranking(EventState* event, Node ranking, size_t action_count) except -1 nogil:
    """Return whether `ranking` is a permutation of 1 to `action_count`."""
    cdef const Document* doc = &event.doc
    cdef Node item = ranking + 1
    cdef double action
    if not dom_is_array(doc, ranking) or dom_count_items(doc, ranking) != action_count:
        return False
    event.scratch.size = 0
    cdef uint8_t* is_seen = <uint8_t*>buffer_push(&event.scratch, action_count)
    memset(is_seen, 0, action_count)
    while item < dom_get_end(doc, ranking):
        if not dom_is_number_kind(dom_get_kind(doc, item)):
            return False
        action = dom_get_double(doc, item)
        if not (1 <= action <= action_count and action == <size_t>action):
            return False
        if is_seen[<size_t>action - 1]:
            return False
        is_seen[<size_t>action - 1] = True
        item = dom_get_next(doc, item)
    return True


cdef int _check_ranking(WarningCollector* collector, size_t action_count) except -1 nogil:
    """Check a cb event's metadata `a` (ranked actions) and `p` (their probabilities)."""
    cdef EventState* event = collector.event
    cdef const Document* doc = &event.doc
    cdef Node ranking = meta_find_event_value_by_name(event, "a")
    cdef Node probabilities = meta_find_event_value_by_name(event, "p")
    if ranking and drop_matches_key(event, ranking - 1):
        ranking = 0
    if probabilities and drop_matches_key(event, probabilities - 1):
        probabilities = 0
    cdef Node first_action = dom_get_item(doc, ranking, 0)
    cdef Node first_probability = dom_get_item(doc, probabilities, 0)
    cdef Node item = first_probability
    cdef double total = 0
    while item and item < dom_get_end(doc, probabilities):
        if dom_is_number_kind(dom_get_kind(doc, item)):
            total += dom_get_double(doc, item)
        item = dom_get_next(doc, item)
    # Logs round each probability to 4 decimal digits.
    if first_probability and fabs(total - 1) > 0.001 + 0.00005 * action_count:
        _add_warning(collector, WARNING_PROBABILITY_SUM, probabilities, total)
    if ranking and not _is_ranking(event, ranking, action_count):
        _add_warning(collector, WARNING_INVALID_RANKING, ranking, action_count)

    # The first entries of `a` and `p` must agree with the label.
    cdef const LabelField* field = label_find_field(event, "probability")
    cdef size_t i
    cdef size_t position = 0
    cdef float label_probability
    for i in range(event_count_examples(event)):
        if event_get_example(event, i).role == ACTION:
            position += 1
        if not (position and label_get_cells(event, i)[<int>PRESENCE_CELL] & field.bit):
            continue
        label_probability = label_cell_to_float(label_get_cells(event, i)[field.cell])
        if first_action and dom_is_number_kind(dom_get_kind(doc, first_action)):
            if dom_get_double(doc, first_action) != position:
                _add_warning(collector, WARNING_ACTION_MISMATCH, first_action, 0, position)
        if first_probability and dom_is_number_kind(dom_get_kind(doc, first_probability)):
            if fabs(dom_get_double(doc, first_probability) - label_probability) > 0.0001:
                _add_warning(
                    collector, WARNING_PROBABILITY_MISMATCH, first_probability, label_probability
                )
    return 0


cdef int warning_check_event(
    EventState* event,
    Buffer* records,
    int64_t line_number,
    ByteSpan event_text,
    bint has_source_offsets,
) except -1 nogil:
    """Append to `records` the warnings about the event that has just been read."""
    cdef WarningCollector collector = WarningCollector(
        event=event,
        records=records,
        line_number=line_number,
        event_text=event_text,
        has_source_offsets=has_source_offsets,
        warning_count=0,
        action_cost_count=0,
    )
    cdef size_t i, omitted_count
    for i in range(event.labels.present_fields.size // sizeof(FieldReference)):
        _check_label_field(&collector, <const FieldReference*>event.labels.present_fields.data + i)
    if label_has_type(event, "cb") and event_count_examples(event) > 1:
        if not event.doc.is_not_json:
            _check_ranking(&collector, event_count_role(event, ACTION))
    if event.walk.first_array_gap:
        _add_warning(&collector, WARNING_ARRAY_GAP, event.walk.first_array_gap, 0)
    if event.walk.ignored_label:
        _add_warning(&collector, WARNING_IGNORED_LABEL, event.walk.ignored_label, 0)
    if collector.warning_count > MAX_WARNINGS_PER_EVENT:
        omitted_count = collector.warning_count - MAX_WARNINGS_PER_EVENT
        _add_warning(&collector, WARNING_LIMIT_EXCEEDED, 0, omitted_count)
    return 0


cdef list warning_build_list(const Buffer* records):
    """Return a tuple (line number, event text, offset, kind, value, position) for each record."""
    cdef const WarningRecord* record
    cdef const uint8_t* previous_data = NULL
    cdef size_t i
    warnings = []
    event_text = b""
    for i in range(records.size // sizeof(WarningRecord)):
        record = <const WarningRecord*>records.data + i
        if record.event_text.data != previous_data:  # Warnings of one event share one copy.
            event_text = record.event_text.data[:record.event_text.size]
            previous_data = record.event_text.data
        kind = WARNING_KINDS[<int>record.kind]
        warnings.append(
            (record.line_number, event_text, record.offset, kind, record.value, record.position)
        )
    return warnings
