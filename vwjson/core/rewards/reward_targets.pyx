# Finding the label whose cost a reward sets.

from libc.stdint cimport int64_t


cdef struct RewardTarget:
    size_t example_index
    const LabelField* cost_field  # NULL if the event has no label that can take a reward
    Node logged_probability  # in the metadata, if the label has no probability; otherwise 0
    int64_t slot_index  # in a ccb event, or -1


cdef inline RewardTarget _make_event_target(
    size_t example_index, const LabelField* cost_field
) noexcept nogil:
    return RewardTarget(
        example_index=example_index, cost_field=cost_field, logged_probability=0, slot_index=-1
    )


cdef inline bint _is_label_field_present(
    const EventState* event, size_t example_index, const LabelField* field
) noexcept nogil:
    if field == NULL:
        return False
    return label_get_cells(event, example_index)[<int>PRESENCE_CELL] & field.bit != 0


cdef RewardTarget _find_logged_action_target(const EventState* event) noexcept nogil:
    """Return the action at the 1-based position `a[0]`, with the probability `p[0]`."""
    cdef const Document* doc = &event.doc
    cdef Node action = dom_get_item(doc, meta_find_event_value_by_name(event, "a"), 0)
    cdef Node probability = dom_get_item(doc, meta_find_event_value_by_name(event, "p"), 0)
    cdef size_t action_position = 0
    cdef size_t i
    if (
        action
        and probability
        and dom_is_number_kind(dom_get_kind(doc, action))
        and dom_is_number_kind(dom_get_kind(doc, probability))
    ):
        for i in range(event_count_examples(event)):
            action_position += event_get_example(event, i).role == ACTION
            if action_position and action_position == dom_get_double(doc, action):
                return RewardTarget(
                    example_index=i,
                    cost_field=label_find_field(event, "cost"),
                    logged_probability=probability,
                    slot_index=-1,
                )
    return _make_event_target(0, NULL)


cdef RewardTarget _find_cb_target(const EventState* event) noexcept nogil:
    cdef const LabelField* cost_field = label_find_field(event, "cost")
    cdef const LabelField* probability_field = label_find_field(event, "probability")
    cdef size_t first_action = 1 if event_get_example(event, 0).role == SHARED else 0
    cdef size_t i
    for i in range(first_action, event_count_examples(event)):
        if (
            _is_label_field_present(event, i, probability_field)
            or _is_label_field_present(event, i, cost_field)
        ):
            return _make_event_target(i, cost_field)
    return _find_logged_action_target(event)


cdef RewardTarget reward_find_event_target(const EventState* event) noexcept nogil:
    """Return the one label that the EventId alone identifies."""
    cdef size_t last_index = event_count_examples(event) - 1
    cdef bint is_ccb = label_has_type(event, "ccb")
    if is_ccb or label_has_type(event, "slates"):
        if _is_label_field_present(event, last_index, label_find_field(event, "_a")):
            # A slates event has its cost on the shared example.
            return _make_event_target(
                last_index if is_ccb else 0, label_find_field(event, "_label_cost")
            )
    elif label_has_type(event, "continuous"):
        if _is_label_field_present(event, 0, label_find_field(event, "action")):
            return _make_event_target(0, label_find_field(event, "cost"))
    elif label_has_type(event, "cb") or label_has_type(event, "cb_with_observations"):
        return _find_cb_target(event)
    return _make_event_target(0, NULL)


cdef RewardTarget reward_make_slot_target(
    const EventState* event, size_t example_index, size_t slot_index
) noexcept nogil:
    """Return the label of a ccb slot. It takes a reward only if it has a logged action."""
    cdef const LabelField* cost_field = NULL
    if _is_label_field_present(event, example_index, label_find_field(event, "_a")):
        cost_field = label_find_field(event, "_label_cost")
    return RewardTarget(
        example_index=example_index,
        cost_field=cost_field,
        logged_probability=0,
        slot_index=slot_index,
    )
