# Setting an event's costs from its rewards.
#
# Only the serialized labels and the metadata are edited. For columns, the event is then written as
# ujson and parsed again, so that arrays and text output cannot disagree.

from libc.math cimport INFINITY, isnan
from libc.stdint cimport INT64_MIN


cdef float _compute_joined_cost(
    const Selection* selection,
    const EventState* event,
    LoggedLabel logged,
    RewardSummary rewards,
) noexcept nogil:
    """Return the cost from the logged `rewards` and `selection.late_rewards`, or NaN for none."""
    # `0 - reward`, unlike `-reward`, never gives -0.0.
    cdef size_t late_count = reward_count_late(selection)
    if rewards.reward_count == 0 and late_count == 0:
        if isnan(logged.cost) and event.kind != SKIP_LINE:
            return <float>(0 - selection.default_reward)
        return logged.cost
    # Without logged rewards, a logged cost counts as the first reward, unless it is a default.
    cdef bint is_default_cost = (
        logged.is_default
        or logged.cost == 0
        or logged.cost == <float>-selection.default_reward
    )
    if rewards.reward_count == 0 and not isnan(logged.cost) and not is_default_cost:
        rewards = reward_make_summary(-float_widen_decimal(logged.cost), INT64_MIN, 0)
    cdef size_t i
    for i in range(late_count):
        reward_merge_summary(&rewards, reward_get_late_summaries(selection)[i])
    cdef float cost = <float>(0 - reward_apply_function(&rewards, selection.reward_function))
    return INFINITY if isnan(cost) else cost


cdef int _join_reward_target(
    Selection* selection,
    EventState* event,
    RewardTarget target,
    const Fingerprint* keys,
    int key_count,
    bint applies_edits,
) except -1 nogil:
    """Return whether the target has a new cost or any late reward."""
    cdef LoggedOutcomes outcomes
    reward_read_logged_outcomes(selection, event, target, keys, key_count, &outcomes)
    reward_merge_late(selection, event, keys, key_count)
    cdef size_t late_count = reward_count_late(selection)
    if target.cost_field == NULL:
        if late_count:
            error_raise(
                event,
                ERROR_MISSING,
                0,
                "a logged action for its late reward, in a label or in a and p",
            )
        buffer_append_cstring(&selection.logged_labels, ",{}")
        return False

    cdef const LabelField* field = target.cost_field
    cdef float old_cost = label_cell_to_float(
        label_get_cells(event, target.example_index)[field.cell]
    )
    cdef LoggedLabel logged = reward_read_logged_label(event, target, old_cost, &outcomes)
    cdef float cost = _compute_joined_cost(selection, event, logged, outcomes.rewards)
    cdef bint is_new_cost = cost != old_cost and not (isnan(cost) and isnan(old_cost))
    if is_new_cost and not (isnan(cost) or float_is_finite(cost)):
        error_raise(event, ERROR_MISSING, 0, "a sum of rewards that is finite as a float32")
    cdef bint is_changed = is_new_cost or late_count > 0
    cdef size_t i
    if applies_edits:
        reward_write_logged_label(&selection.logged_labels, logged)
        for i in range(late_count):
            reward_write_joined_entry(
                selection, reward_get_late_summaries(selection) + i, target.slot_index
            )
        if is_changed:
            reward_write_cost(selection, event, target, cost, logged.lacks_probability)
    return is_changed


cdef int _join_slot_rewards(
    Selection* selection, EventState* event, Node event_id, bint applies_edits
) except -1 nogil:
    """Return whether any slot of a ccb event has a new cost or a late reward."""
    cdef size_t first_slot = event_count_examples(event) - event_count_role(event, SLOT)
    cdef Fingerprint[MAX_SLOT_KEYS] keys
    cdef RewardTarget target
    cdef bint is_changed = False
    cdef int key_count
    cdef size_t i
    for i in range(first_slot, event_count_examples(event)):
        target = reward_make_slot_target(event, i, i - first_slot)
        key_count = reward_compute_slot_keys(
            selection, event, event_id, i, i - first_slot, keys
        )
        is_changed |= _join_reward_target(
            selection, event, target, keys, key_count, applies_edits
        )
    return is_changed


cdef bint _is_event_confirmed(
    const Selection* selection, const EventState* event, Fingerprint key
) noexcept nogil:
    """Return whether a skipped event has an `ActionTaken`, in the table or in its `o`."""
    cdef const Document* doc = &event.doc
    if event_get_example(event, 0).role != NO_ROLE and not event_count_role(event, ACTION):
        return False  # It is skipped because it has no actions, and was not deferred.
    if reward_find_status_row(selection, key):
        return True
    cdef Node entries = meta_find_event_value_by_name(event, "o")
    cdef Node entry = dom_get_item(doc, entries, 0)
    while entry and entry < dom_get_end(doc, entries):
        if reward_is_flag_set(doc, dom_get_member(doc, entry, "ActionTaken")):
            return True
        entry = dom_get_next(doc, entry)
    return False


cdef int reward_join_event(
    Selection* selection, EventState* event, bint applies_edits
) except -1 nogil:
    """Return whether the join changes the event.

    With `applies_edits`, also edit its labels and metadata. That requires an `event` whose settings
    keep the serialized labels.
    """
    cdef Node event_id = meta_find_event_value_by_name(event, "EventId")
    cdef Fingerprint key
    id_compute_key(selection, event, event_id, KEY_SPACE_ID, &key)
    cdef bint is_activated = (
        event.kind == SKIP_LINE and _is_event_confirmed(selection, event, key)
    )
    if is_activated:
        event.kind = EVENT_LINE
    selection.joined_entries.size = 0
    selection.logged_labels.size = 0
    cdef bint is_changed
    if reward_event_has_slots(event):
        is_changed = _join_slot_rewards(selection, event, event_id, applies_edits)
    else:
        is_changed = _join_reward_target(
            selection, event, reward_find_event_target(event), &key, 1, applies_edits
        )
    if selection.reward_window != NO_TIME and meta_find_event_value_by_name(event, "BeforeJoin"):
        is_changed = True  # The window may have removed all the rewards of an earlier join.
    if applies_edits and is_activated:
        reward_remove_skip_flag(selection, event)
        event.is_edited = True
    if applies_edits and is_changed:
        reward_write_join_meta(selection, event)
        event.is_edited = True
    return is_changed or is_activated


cdef int reward_classify_line(
    Selection* selection, EventState* event, Node event_id
) except -1 nogil:
    """Return the LineKind of a late reward's line: joined, unmatched or expired."""
    # Scan the line again, only to raise the errors that the pre-scan skipped.
    cdef size_t records_size = selection.line_records.size
    reward_scan_entries(selection, event, event_id)
    selection.line_records.size = records_size

    cdef Fingerprint key
    id_compute_line_key(selection, event, &key)
    cdef const RewardRow* row = reward_find_status_row(selection, key)
    if row == NULL:
        return UNMATCHED_LINE
    if row.kind == SCAN_MISSING_SLOT:
        error_raise(
            event, ERROR_MISSING, 0, "a slot of its ccb event, by the slot's id or by an Index"
        )
    if row.kind == SCAN_MISSING_TIME:
        time_raise_error(
            event, reward_get_time_node(event), "an EnqueuedTimeUtc such as 2026-05-04T08:00:00Z"
        )
    return row.kind
