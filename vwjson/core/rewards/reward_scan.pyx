# The pre-scan for `rewards`: it records the targets and the late rewards of each line.
#
# A target is an event, or a slot of a ccb event. A reward is matched to its target by a key. An
# event's key is its EventId. A slot's keys are its own id, and the EventId with the slot's position
# or id as an `Index`.

from libc.stdint cimport int32_t, int64_t

cdef enum ScanRecordKind:
    # The values are above those of LineKind, because `RewardRow.kind` holds both.
    SCAN_TARGET = 100
    SCAN_SLOTTED_EVENT  # a ccb event, whose rewards must each name a slot
    SCAN_REWARD
    SCAN_CONFIRMATION  # `ActionTaken`, which activates a deferred event
    SCAN_MISSING_SLOT  # the status of a reward that must name a slot, and does not
    SCAN_MISSING_TIME  # the status of a reward that has no time for `reward_window`

SCAN_RECORD_KINDS = {
    "target": SCAN_TARGET,
    "slotted_event": SCAN_SLOTTED_EVENT,
    "reward": SCAN_REWARD,
    "confirmation": SCAN_CONFIRMATION,
    "missing_slot": SCAN_MISSING_SLOT,
    "missing_time": SCAN_MISSING_TIME,
}

cdef enum:
    MAX_SLOT_KEYS = 3


cdef struct ScanRecord:
    # A key of a target, or a reward or confirmation. See also `get_scan_record_dtype`.
    Fingerprint key
    Fingerprint event_key  # of a reward: its EventId
    Fingerprint line_key  # of a reward: the text of its line
    int64_t time
    double value
    int64_t kind  # a ScanRecordKind
    int32_t is_first_in_line  # of a reward
    int32_t line_kind  # of a target: EVENT_LINE, or the reason why the selection excludes it


cdef Node reward_get_slot_outcome(
    const EventState* event, size_t example_index, size_t slot_index
) noexcept nogil:
    """Return the object that holds a slot's logged outcome, or 0."""
    if rewrite_is_ujson_input(event):
        return meta_find_outcome(event, event_get_example(event, example_index))
    cdef Node outcomes = dom_get_member(&event.doc, ROOT_NODE, "_outcomes")
    return dom_get_item(&event.doc, outcomes, slot_index)


cdef int reward_compute_slot_keys(
    Selection* selection,
    EventState* event,
    Node event_id,
    size_t example_index,
    size_t slot_index,
    Fingerprint* keys,
) except -1 nogil:
    """Write a slot's distinct keys to `keys`, and return their count (at most MAX_SLOT_KEYS)."""
    cdef const Document* doc = &event.doc
    cdef Node outcome = reward_get_slot_outcome(event, example_index, slot_index)
    cdef Node slot_id = dom_get_non_null_member(doc, outcome, "_id")
    if not slot_id:
        slot_id = dom_get_item(doc, meta_find_event_value_by_name(event, "ids"), slot_index)
    id_compute_key(selection, event, slot_id, KEY_SPACE_ID, keys)
    cdef int key_count = 1 if keys[0].high else 0
    if event_id:
        id_compute_indexed_key(selection, event, event_id, 0, slot_index, &keys[key_count])
        id_compute_indexed_key(
            selection, event, event_id, slot_id, slot_index, &keys[key_count + 1]
        )
        key_count += 1 if id_equals(keys[key_count], keys[key_count + 1]) else 2
    return key_count


cdef inline bint reward_event_has_slots(const EventState* event) noexcept nogil:
    """Return whether the event's rewards must each name a slot.

    That excludes a cb event that is read as ccb: its EventId identifies its only slot.
    """
    return label_has_type(event, "ccb") and not (
        meta_find_event_value_by_name(event, "_label_Action")
        or meta_find_event_value_by_name(event, "_labelIndex")
        or not event_get_example(event, event_count_examples(event) - 1).node
    )


cdef inline bint reward_is_flag_set(const Document* doc, Node flag) noexcept nogil:
    return flag != 0 and dom_get_kind(doc, flag) == TRUE_VALUE


cdef inline int64_t reward_read_event_time(const EventState* event) noexcept nogil:
    return time_read_node(&event.doc, meta_find_event_value_by_name(event, "Timestamp"))


cdef inline Node reward_get_time_node(const EventState* event) noexcept nogil:
    """Return the timestamp of a late reward's line, or 0."""
    return (
        meta_find_event_value_by_name(event, "EnqueuedTimeUtc")
        or meta_find_event_value_by_name(event, "Timestamp")
    )


cdef inline int _append_scan_record(Selection* selection, ScanRecord* record) except -1 nogil:
    """Append `record`, unless it has no key."""
    if record.key.high:
        buffer_append(&selection.line_records, record, sizeof(ScanRecord))
    return 0


cdef int reward_scan_targets(
    Selection* selection, EventState* event, Node event_id, int line_kind
) except -1 nogil:
    """Append a record for each key of each slot, and one for the event."""
    cdef ScanRecord record = ScanRecord(
        key=Fingerprint(0, 0),
        event_key=Fingerprint(0, 0),
        line_key=Fingerprint(0, 0),
        time=reward_read_event_time(event),
        value=0,
        kind=SCAN_TARGET,
        is_first_in_line=False,
        line_kind=line_kind,
    )
    cdef Fingerprint[MAX_SLOT_KEYS] keys
    cdef size_t first_slot = event_count_examples(event)
    cdef size_t i
    cdef int key_index, key_count
    if label_has_type(event, "ccb"):
        first_slot -= event_count_role(event, SLOT)
    for i in range(first_slot, event_count_examples(event)):
        key_count = reward_compute_slot_keys(
            selection, event, event_id, i, i - first_slot, keys
        )
        for key_index in range(key_count):
            record.key = keys[key_index]
            _append_scan_record(selection, &record)
    id_compute_key(selection, event, event_id, KEY_SPACE_ID, &record.key)
    if reward_event_has_slots(event):
        record.kind = SCAN_SLOTTED_EVENT
    return _append_scan_record(selection, &record)


cdef int _scan_reward_entry(
    Selection* selection,
    EventState* event,
    ScanRecord* record,
    Node value,
    Node action_taken,
    Node index,
) except -1 nogil:
    """Complete and append `record`. Return False if the entry is no reward or confirmation."""
    cdef Node event_id
    record.key = record.event_key
    if reward_is_flag_set(&event.doc, action_taken):
        record.kind = SCAN_CONFIRMATION
    elif not value:
        return False
    else:
        if not dom_is_number_kind(dom_get_kind(&event.doc, value)):
            error_raise_expected(event, value, "a reward, which is a number")
        record.kind = SCAN_REWARD
        record.value = dom_get_double(&event.doc, value)
        error_check_finite(event, value, <float>record.value)
        if index:
            event_id = meta_find_event_value_by_name(event, "EventId")
            id_compute_indexed_key(selection, event, event_id, index, 0, &record.key)
    _append_scan_record(selection, record)
    record.is_first_in_line = False
    return True


cdef int reward_scan_entries(
    Selection* selection, EventState* event, Node event_id
) except -1 nogil:
    """Append a record for each reward and confirmation of a line without examples.

    These are the line's `Observations`; or if that has none, its `RewardValue` or `v`.
    """
    cdef const Document* doc = &event.doc
    cdef ScanRecord record
    id_compute_key(selection, event, event_id, KEY_SPACE_ID, &record.event_key)
    id_compute_line_key(selection, event, &record.line_key)
    record.time = time_read_node(doc, reward_get_time_node(event))
    record.value = 0
    record.is_first_in_line = True
    record.line_kind = NO_EXAMPLES_LINE

    cdef Node default_index = meta_find_event_value_by_name(event, "Index")
    cdef Node entries = meta_find_event_value_by_name(event, "Observations")
    cdef Node entry = dom_get_item(doc, entries, 0)
    cdef Node value, action_taken, index
    cdef bint has_reward = False
    while entry and entry < dom_get_end(doc, entries):
        value = dom_get_non_null_member(doc, entry, "v")
        action_taken = dom_get_member(doc, entry, "ActionTaken")
        index = dom_get_non_null_member(doc, entry, "Index") or default_index
        has_reward |= _scan_reward_entry(selection, event, &record, value, action_taken, index)
        entry = dom_get_next(doc, entry)
    if has_reward:
        return 0

    value = (
        meta_find_event_value_by_name(event, "RewardValue")
        or meta_find_event_value_by_name(event, "v")
    )
    action_taken = meta_find_event_value_by_name(event, "ActionTaken")
    if not _scan_reward_entry(selection, event, &record, value, action_taken, default_index):
        error_raise(event, ERROR_MISSING, 0, "a reward, as RewardValue, v or Observations")
    return 0


cdef int reward_scan_event_id(
    Selection* selection, EventState* event, Node event_id
) except -1 nogil:
    """Append a record for `filters_rewards`, which needs only the EventId of a reward's line."""
    cdef Fingerprint key
    id_compute_key(selection, event, event_id, KEY_SPACE_ID, &key)
    cdef ScanRecord record = ScanRecord(
        key=key,
        event_key=key,
        line_key=key,
        time=NO_TIME,
        value=0,
        kind=SCAN_REWARD,
        is_first_in_line=True,
        line_kind=NO_EXAMPLES_LINE,
    )
    return _append_scan_record(selection, &record)


cdef bint reward_is_late_line(const EventState* event) noexcept nogil:
    """Return whether the current line is a late reward that `rewards` would join."""
    if event.kind != NO_EXAMPLES_LINE or not meta_find_event_value_by_name(event, "EventId"):
        return False
    return (
        meta_find_event_value_by_name(event, "RewardValue") != 0
        or meta_find_event_value_by_name(event, "v") != 0
        or meta_find_event_value_by_name(event, "Observations") != 0
        or meta_find_event_value_by_name(event, "ActionTaken") != 0
    )
