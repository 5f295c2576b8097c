# Reading the rewards and the label that the log already has for a target.

from libc.math cimport NAN, isnan
from libc.stdint cimport INT64_MIN, int64_t


cdef struct LoggedLabel:
    # A target's label before any join. A join that changes the event stores this in the metadata as
    # `BeforeJoin`, so that a later join starts from the same values.
    float cost  # or NaN
    bint is_default  # whether the log shows that `cost` is the joiner's default
    bint lacks_probability


cdef struct LoggedOutcomes:
    # The entries of `o` and `_o` that the log has for a target.
    RewardSummary rewards
    bint has_list  # even an empty one
    bint has_value  # whether any entry has a `v`, even one that is not a number


cdef const char* reward_get_entries_key(const EventState* event) noexcept nogil:
    """Return the metadata key for joined rewards: `o`, unless it holds features or is no array."""
    cdef Node entries = meta_find_event_value_by_name(event, "o")
    if label_has_type(event, "cb_with_observations"):
        return "JoinedRewards"
    if entries and not dom_is_array(&event.doc, entries):
        return "JoinedRewards"
    return "o"


cdef int _read_logged_outcome(
    Selection* selection, const Document* doc, LoggedOutcomes* outcomes, Node entry
) except -1 nogil:
    cdef Node value_node = dom_get_non_null_member(doc, entry, "v")
    if not value_node or reward_is_flag_set(doc, dom_get_member(doc, entry, "ActionTaken")):
        return 0
    cdef double value = reward_read_number(doc, value_node, default=NAN)
    if reward_is_joined_entry(doc, entry) and not isnan(value):
        return reward_append_late(selection, reward_read_joined_entry(doc, entry, value))
    outcomes.has_value = True
    if not isnan(value):  # It arrived on time, and so before every late reward.
        reward_merge_summary(&outcomes.rewards, reward_make_summary(value, INT64_MIN, 0))
    return 0


cdef int _is_index_of_slot(
    Selection* selection, EventState* event, Node index, const Fingerprint* keys, int key_count
) except -1 nogil:
    """Return whether a string `Index` is the position or the id of the slot that has `keys`."""
    cdef Node event_id = meta_find_event_value_by_name(event, "EventId")
    cdef Fingerprint key
    cdef int key_index
    id_compute_indexed_key(selection, event, event_id, index, 0, &key)
    for key_index in range(key_count):
        if id_equals(key, keys[key_index]):
            return True
    return False


cdef int _read_dedicated_outcomes(
    Selection* selection, EventState* event, RewardTarget target, LoggedOutcomes* outcomes
) except -1 nogil:
    """Read a slot's `_o`, or an event's `JoinedRewards`. All their entries belong to `target`."""
    cdef const Document* doc = &event.doc
    cdef Node entries = 0
    cdef Node outcome
    cdef const char* entries_key
    if target.slot_index >= 0:
        outcome = reward_get_slot_outcome(event, target.example_index, target.slot_index)
        entries = dom_get_member(doc, outcome, "_o")
    else:
        entries_key = reward_get_entries_key(event)
        if not span_equals(span_from_cstring(entries_key), span_from_cstring("o")):
            entries = meta_find_event_value_by_name(event, entries_key)
    outcomes.has_list = entries != 0 and dom_is_array(doc, entries)
    cdef Node entry = dom_get_item(doc, entries, 0)
    while entry and entry < dom_get_end(doc, entries):
        _read_logged_outcome(selection, doc, outcomes, entry)
        entry = dom_get_next(doc, entry)
    return 0


cdef int reward_read_logged_outcomes(
    Selection* selection,
    EventState* event,
    RewardTarget target,
    const Fingerprint* keys,
    int key_count,
    LoggedOutcomes* outcomes,
) except -1 nogil:
    """Read `o`; or for a slot, its outcome's `_o` and the entries of `o` that have its `Index`.

    Entries that an earlier join wrote go to `selection.late_rewards`, and the rest to `outcomes`.
    """
    cdef const Document* doc = &event.doc
    outcomes[0] = LoggedOutcomes(rewards=EMPTY_REWARD_SUMMARY, has_list=False, has_value=False)
    selection.late_rewards.size = 0
    _read_dedicated_outcomes(selection, event, target, outcomes)

    # If the metadata has `ids`, then `o` starts with one entry for each slot, in order.
    cdef int64_t positional_count = 0
    cdef Node slot_ids
    if target.slot_index >= 0:
        slot_ids = meta_find_event_value_by_name(event, "ids")
        if dom_get_item(doc, slot_ids, 0):
            positional_count = dom_count_items(doc, slot_ids)

    cdef Node entries = meta_find_event_value_by_name(event, "o")
    cdef Node entry = dom_get_item(doc, entries, 0)
    cdef Node index
    cdef int64_t position = 0
    cdef bint is_match
    if entries != 0 and entry == 0 and dom_is_array(doc, entries):
        outcomes.has_list = True
    while entry and entry < dom_get_end(doc, entries):
        index = dom_get_non_null_member(doc, entry, "Index")
        if target.slot_index < 0:
            is_match = True
        elif position < positional_count:
            is_match = position == target.slot_index
        elif index and dom_get_kind(doc, index) == STRING:
            is_match = _is_index_of_slot(selection, event, index, keys, key_count)
        else:
            is_match = reward_read_number(doc, index, default=-1) == target.slot_index
        if is_match:
            outcomes.has_list = True
            _read_logged_outcome(selection, doc, outcomes, entry)
        entry = dom_get_next(doc, entry)
        position += 1
    return 0


cdef Node _find_original_cost(const EventState* event, RewardTarget target) noexcept nogil:
    if target.slot_index < 0:
        return meta_find_event_value_by_name(event, "_original_label_cost")
    cdef Node outcome = reward_get_slot_outcome(event, target.example_index, target.slot_index)
    return dom_get_member(&event.doc, outcome, "_original_label_cost")


cdef LoggedLabel reward_read_logged_label(
    const EventState* event, RewardTarget target, float cost, const LoggedOutcomes* outcomes
) noexcept nogil:
    """Return the label as it was before any join. `cost` is its current cost.

    After a join, this parses what `reward_write_logged_label` wrote.
    """
    cdef const Document* doc = &event.doc
    cdef Node before_join = meta_find_event_value_by_name(event, "BeforeJoin")
    cdef Node item = dom_get_item(doc, before_join, max(target.slot_index, 0))
    cdef Node default_cost, cost_node
    # If the joined rewards have since been dropped, only the current cost accounts for them.
    if item and meta_find_event_value_by_name(event, reward_get_entries_key(event)):
        default_cost = dom_get_member(doc, item, "LoggedDefaultCost")
        cost_node = default_cost or dom_get_member(doc, item, "LoggedCost")
        return LoggedLabel(
            cost=<float>reward_read_number(doc, cost_node, default=NAN),
            is_default=default_cost != 0,
            lacks_probability=reward_is_flag_set(
                doc, dom_get_member(doc, item, "AddedProbability")
            ),
        )
    if not before_join and not isnan(cost):
        # In apprentice mode, only `_original_label_cost` is the negated reward.
        cost_node = _find_original_cost(event, target)
        if float_is_finite(<float>reward_read_number(doc, cost_node, default=NAN)):
            cost = <float>dom_get_double(doc, cost_node)
    return LoggedLabel(
        cost=cost,
        is_default=outcomes.has_list and not outcomes.has_value,
        lacks_probability=target.logged_probability != 0,
    )
