# The late rewards of one target: those that an earlier join wrote to `o`, merged with the table's.
#
# `Selection.late_rewards` holds them as `RewardSummary` structs, normally one for each reward.

from libc.math cimport fabs
from libc.stdint cimport INT64_MIN, int64_t, uint32_t
from libc.stdlib cimport qsort

cdef enum:
    # If a key has more than this many events and also more than this many rewards, each event gets
    # one summary entry. Listing every reward in every event would make the output quadratic.
    MAX_LISTED_COPIES = 16


cdef inline size_t reward_count_late(const Selection* selection) noexcept nogil:
    return selection.late_rewards.size // sizeof(RewardSummary)


cdef inline RewardSummary* reward_get_late_summaries(const Selection* selection) noexcept nogil:
    return <RewardSummary*>selection.late_rewards.data


cdef inline int reward_append_late(Selection* selection, RewardSummary reward) except -1 nogil:
    return buffer_append(&selection.late_rewards, &reward, sizeof(RewardSummary))


cdef double reward_read_number(const Document* doc, Node node, double default) noexcept nogil:
    """Return `default` if `node` is 0 or is not a number."""
    if node and dom_is_number_kind(dom_get_kind(doc, node)):
        return dom_get_double(doc, node)
    return default


cdef inline double _read_entry_number(
    const Document* doc, Node entry, const char* key, double default
) noexcept nogil:
    return reward_read_number(doc, dom_get_member(doc, entry, key), default)


cdef inline bint reward_is_joined_entry(const Document* doc, Node entry) noexcept nogil:
    """Return whether an earlier join wrote this entry of `o`."""
    return reward_is_flag_set(doc, dom_get_member(doc, entry, "JoinedLate"))


cdef RewardSummary reward_read_joined_entry(
    const Document* doc, Node entry, double value
) noexcept nogil:
    """Parse what `reward_write_joined_entry` wrote.

    The result's `order` is negative, and so below that of every row of the table.
    """
    cdef int64_t time = time_read_node(doc, dom_get_member(doc, entry, "EnqueuedTimeUtc"))
    cdef RewardSummary reward = reward_make_summary(value, time, INT64_MIN + <int64_t>entry)
    cdef double reward_count = _read_entry_number(doc, entry, "RewardCount", default=1)
    cdef double checksum
    if reward_count > 1:
        reward.reward_count = reward_count
        reward.sum = _read_entry_number(doc, entry, "RewardSum", default=value)
        reward.minimum = _read_entry_number(doc, entry, "RewardMin", default=value)
        reward.maximum = _read_entry_number(doc, entry, "RewardMax", default=value)
        time = time_read_node(doc, dom_get_member(doc, entry, "LastEnqueuedTimeUtc"))
        reward.last_time = INT64_MIN if time == NO_TIME else time
        checksum = _read_entry_number(doc, entry, "RewardChecksum", default=0)
        reward.checksum = <uint32_t>checksum if 0 <= checksum < 4294967296.0 else 0
    return reward


cdef int reward_write_member(Buffer* out, const char* key, double value) except -1 nogil:
    """Write `"key":value`. An integer is written without a fraction, even if it is negative."""
    json_write_key(out, key)
    if value < 0:
        buffer_append_byte(out, c'-')
    return json_write_number(out, fabs(value))


cdef int reward_write_joined_entry(
    Selection* selection, const RewardSummary* reward, int64_t slot_index
) except -1 nogil:
    """Append a comma and an entry of `o` to `selection.joined_entries`."""
    cdef Buffer* out = &selection.joined_entries
    cdef bint has_time = (
        reward.time != NO_TIME and not drop_matches_name(selection.fields, "EnqueuedTimeUtc")
    )
    buffer_append_cstring(out, ",{")
    reward_write_member(out, "v", reward.earliest)
    if slot_index >= 0:
        reward_write_member(out, "Index", slot_index)
    if has_time:
        json_write_key(out, "EnqueuedTimeUtc")
        time_write_json(out, reward.time)
    if reward.reward_count > 1:
        reward_write_member(out, "RewardCount", reward.reward_count)
        reward_write_member(out, "RewardSum", reward.sum)
        reward_write_member(out, "RewardMin", reward.minimum)
        reward_write_member(out, "RewardMax", reward.maximum)
        if has_time and reward.last_time != INT64_MIN:
            reward_write_member(out, "RewardChecksum", reward.checksum)
            json_write_key(out, "LastEnqueuedTimeUtc")
            time_write_json(out, reward.last_time)
    return buffer_append_cstring(out, ',"JoinedLate":true}')


cdef int _compare_rewards_by_arrival(const void* left, const void* right) noexcept nogil:
    cdef const RewardSummary* left_reward = <const RewardSummary*>left
    cdef const RewardSummary* right_reward = <const RewardSummary*>right
    return (
        reward_is_earlier(right_reward, left_reward)
        - reward_is_earlier(left_reward, right_reward)
    )


cdef int _compare_rewards_by_identity(const void* left, const void* right) noexcept nogil:
    """Sort rewards with the same time and value next to each other, the joined ones first."""
    cdef const RewardSummary* left_reward = <const RewardSummary*>left
    cdef const RewardSummary* right_reward = <const RewardSummary*>right
    if left_reward.time == right_reward.time and left_reward.sum != right_reward.sum:
        return -1 if left_reward.sum < right_reward.sum else 1
    return _compare_rewards_by_arrival(left, right)


cdef int _merge_rewards_as_list(
    Selection* selection, const Fingerprint* keys, int key_count, int64_t deadline
) except -1 nogil:
    """Add the table's rewards, except those already joined, and remove all after `deadline`.

    Each joined reward matches one row with its time and value. One without a time matches none.
    """
    cdef RewardRowRange rows
    cdef const RewardRow* row
    cdef int key_index
    for key_index in range(key_count):
        rows = reward_find_rows(selection, keys[key_index])
        for row in rows.start[:rows.end - rows.start]:
            reward_append_late(selection, reward_make_summary(row.value, row.time, row.order))
    cdef size_t late_count = reward_count_late(selection)
    if late_count == 0:
        return 0

    cdef RewardSummary* rewards = reward_get_late_summaries(selection)
    cdef RewardSummary reward
    cdef RewardSummary previous = EMPTY_REWARD_SUMMARY
    cdef size_t kept_count = 0
    cdef size_t unmatched_count = 0  # joined rewards equal to `previous` that no row has matched
    cdef size_t i
    qsort(rewards, late_count, sizeof(RewardSummary), _compare_rewards_by_identity)
    for i in range(late_count):
        reward = rewards[i]
        if reward.time != previous.time or reward.sum != previous.sum:
            unmatched_count = 0
        previous = reward
        if reward.time != NO_TIME:
            if reward.time > deadline:
                continue
            if reward.order < 0:  # from an earlier join
                unmatched_count += 1
            elif unmatched_count:
                unmatched_count -= 1
                continue
        rewards[kept_count] = reward
        kept_count += 1
    qsort(rewards, kept_count, sizeof(RewardSummary), _compare_rewards_by_arrival)
    selection.late_rewards.size = kept_count * sizeof(RewardSummary)
    return 0


cdef int _merge_rewards_as_summary(
    Selection* selection, const Fingerprint* keys, int key_count
) except -1 nogil:
    """Replace the joined rewards with one summary that also covers the table's.

    The rows in the joined rewards' time range are already joined if they have the same checksum.
    """
    cdef RewardSummary total = EMPTY_REWARD_SUMMARY
    cdef RewardSummary overlap = EMPTY_REWARD_SUMMARY
    cdef RewardRowRange rows
    cdef size_t i
    cdef int key_index
    for i in range(reward_count_late(selection)):
        reward_merge_summary(&total, reward_get_late_summaries(selection)[i])
    if total.time <= total.last_time:
        for key_index in range(key_count):
            rows = reward_find_rows_in_range(
                selection, keys[key_index], total.time, total.last_time
            )
            reward_merge_summary(&overlap, reward_summarize_rows(selection, rows))
    cdef bint is_overlap_joined = overlap.checksum == total.checksum
    for key_index in range(key_count):
        rows = reward_find_rows(selection, keys[key_index])
        reward_merge_summary(&total, reward_summarize_rows(selection, rows))
    if is_overlap_joined:
        total.reward_count -= overlap.reward_count
        total.sum -= overlap.sum
        total.checksum -= overlap.checksum
    selection.late_rewards.size = 0
    return reward_append_late(selection, total)


cdef int reward_merge_late(
    Selection* selection, const EventState* event, const Fingerprint* keys, int key_count
) except -1 nogil:
    """Add the table's rewards for `keys` to `late_rewards`, and sort the result by arrival."""
    cdef RewardRowRange rows
    cdef size_t i
    cdef int key_index
    for i in range(reward_count_late(selection)):
        if reward_get_late_summaries(selection)[i].reward_count > 1:
            return _merge_rewards_as_summary(selection, keys, key_count)
    for key_index in range(key_count):
        rows = reward_find_rows(selection, keys[key_index])
        if (
            rows.end - rows.start > MAX_LISTED_COPIES
            and rows.start.event_count > MAX_LISTED_COPIES
        ):
            return _merge_rewards_as_summary(selection, keys, key_count)
    cdef int64_t deadline = NO_TIME
    if selection.reward_window != NO_TIME:
        deadline = reward_read_event_time(event)
        if deadline != NO_TIME:
            deadline += selection.reward_window
    return _merge_rewards_as_list(selection, keys, key_count, deadline)
