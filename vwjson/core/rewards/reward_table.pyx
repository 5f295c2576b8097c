# Looking up late rewards in the table that the pre-scan built, and aggregating rewards.

from libc.math cimport INFINITY
from libc.stdint cimport INT64_MIN, int64_t, uint8_t, uint32_t
from libc.string cimport memcmp


cdef struct RewardSummary:
    # Aggregates of one or more rewards, from which every RewardFunction can be computed.
    double reward_count, sum, minimum, maximum
    double earliest  # the value of the reward with the lowest (time, order)
    int64_t time, order  # of that reward
    int64_t last_time  # the maximum over the rewards that have a time, or INT64_MIN
    uint32_t checksum  # the sum of `_hash_reward` over the rewards that have a time


cdef struct RewardRowRange:
    const RewardRow* start
    const RewardRow* end


cdef RewardSummary EMPTY_REWARD_SUMMARY = RewardSummary(
    reward_count=0,
    sum=0,
    minimum=INFINITY,
    maximum=-INFINITY,
    earliest=0,
    time=NO_TIME,
    order=0,
    last_time=INT64_MIN,
    checksum=0,
)


cdef uint32_t _hash_reward(double value, int64_t time) noexcept nogil:
    """The result is written to output files, so it must be the same in every process."""
    if time == NO_TIME:
        return 0
    # Adding 0.0 turns -0.0 into 0.0. The last item is padding for the hash function's reads.
    cdef double[4] fields = [value + 0.0, time // 1_000_000, time % 1_000_000, 0]
    return hash_compute_murmur3(ByteSpan(<uint8_t*>fields, 3 * sizeof(double)), 0)


cdef RewardSummary reward_make_summary(double value, int64_t time, int64_t order) noexcept nogil:
    """Return the summary of a single reward."""
    return RewardSummary(
        reward_count=1,
        sum=value,
        minimum=value,
        maximum=value,
        earliest=value,
        time=time,
        order=order,
        last_time=INT64_MIN if time == NO_TIME else time,
        checksum=_hash_reward(value, time),
    )


cdef inline bint reward_is_earlier(
    const RewardSummary* left, const RewardSummary* right
) noexcept nogil:
    if left.time != right.time:
        return left.time < right.time
    return left.order < right.order


cdef void reward_merge_summary(RewardSummary* total, RewardSummary other) noexcept nogil:
    if other.reward_count and (not total.reward_count or reward_is_earlier(&other, total)):
        total.earliest = other.earliest
        total.time = other.time
        total.order = other.order
    total.reward_count += other.reward_count
    total.sum += other.sum
    total.minimum = min(total.minimum, other.minimum)
    total.maximum = max(total.maximum, other.maximum)
    total.last_time = max(total.last_time, other.last_time)
    total.checksum += other.checksum


cdef double reward_apply_function(
    const RewardSummary* rewards, RewardFunction function
) noexcept nogil:
    if function == REWARD_FUNCTION_SUM:
        return rewards.sum
    if function == REWARD_FUNCTION_AVERAGE:
        return rewards.sum / rewards.reward_count
    if function == REWARD_FUNCTION_MIN:
        return rewards.minimum
    if function == REWARD_FUNCTION_MAX:
        return rewards.maximum
    return rewards.earliest


cdef const RewardRow* _bisect_reward_rows(
    RewardRowRange rows, Fingerprint key, int64_t time, bint skips_equal
) noexcept nogil:
    """Return the first row that is >= (key, time), or with `skips_equal`, > (key, time)."""
    cdef const RewardRow* middle
    cdef int comparison
    while rows.start < rows.end:
        middle = rows.start + (rows.end - rows.start) // 2
        comparison = memcmp(&middle.key, &key, sizeof(Fingerprint))
        if comparison == 0:
            comparison = (middle.time > time) - (middle.time < time)
        if comparison < 0 or (comparison == 0 and skips_equal):
            rows.start = middle + 1
        else:
            rows.end = middle
    return rows.start


cdef RewardRowRange reward_find_rows_in_range(
    const Selection* selection, Fingerprint key, int64_t first_time, int64_t last_time
) noexcept nogil:
    """Return the rows of `key` whose time is in [first_time, last_time]."""
    cdef RewardRowRange rows = RewardRowRange(
        start=selection.reward_rows, end=selection.reward_rows + selection.reward_row_count
    )
    rows.start = _bisect_reward_rows(rows, key, first_time, skips_equal=False)
    if rows.start < rows.end and id_equals(rows.start.key, key):
        rows.end = _bisect_reward_rows(rows, key, last_time, skips_equal=True)
    else:
        rows.end = rows.start
    return rows


cdef inline RewardRowRange reward_find_rows(
    const Selection* selection, Fingerprint key
) noexcept nogil:
    """Return all rewards of `key`, without its status rows."""
    return reward_find_rows_in_range(selection, key, INT64_MIN + 1, NO_TIME)


cdef const RewardRow* reward_find_status_row(
    const Selection* selection, Fingerprint key
) noexcept nogil:
    """Return the row of `key` that is a confirmation or holds a line's kind, or NULL."""
    cdef RewardRowRange rows = reward_find_rows_in_range(selection, key, INT64_MIN, INT64_MIN)
    return rows.start if rows.start < rows.end else NULL


cdef inline bint _is_reward_of_same_key(
    const RewardRow* previous, const RewardRow* row
) noexcept nogil:
    return previous.kind == SCAN_REWARD and id_equals(previous.key, row.key)


cdef RewardSummary reward_summarize_rows(
    const Selection* selection, RewardRowRange rows
) noexcept nogil:
    """Summarize `rows` from their running totals, without iterating over them.

    `minimum` and `maximum` also cover the key's rewards before `rows`.
    """
    if rows.start >= rows.end:
        return EMPTY_REWARD_SUMMARY
    cdef const RewardRow* first_row = rows.start
    cdef const RewardRow* last_row = rows.end - 1
    cdef const RewardRow* previous = first_row - 1
    cdef RewardSummary summary = RewardSummary(
        reward_count=rows.end - rows.start,
        sum=last_row.running_sum,
        minimum=last_row.running_minimum,
        maximum=last_row.running_maximum,
        earliest=first_row.value,
        time=first_row.time,
        order=first_row.order,
        last_time=INT64_MIN,
        checksum=last_row.running_checksum,
    )
    if first_row > selection.reward_rows and _is_reward_of_same_key(previous, first_row):
        summary.sum -= previous.running_sum
        summary.checksum -= previous.running_checksum
    cdef const RewardRow* first_without_time = _bisect_reward_rows(
        rows, first_row.key, NO_TIME, skips_equal=False
    )
    if first_without_time > first_row:
        summary.last_time = (first_without_time - 1).time
    return summary


def fill_running_totals(uint8_t[::1] table not None):
    """Set the `running_` fields of a sorted table of `RewardRow` structs."""
    cdef size_t row_count = table.shape[0] // sizeof(RewardRow)
    cdef RewardRow* rows = <RewardRow*>&table[0] if row_count else NULL
    cdef RewardSummary total = EMPTY_REWARD_SUMMARY
    cdef size_t i
    with nogil:
        for i in range(row_count):
            if i > 0 and not _is_reward_of_same_key(rows + i - 1, rows + i):
                total = EMPTY_REWARD_SUMMARY
            reward_merge_summary(&total, reward_make_summary(rows[i].value, rows[i].time, 0))
            rows[i].running_sum = total.sum
            rows[i].running_minimum = total.minimum
            rows[i].running_maximum = total.maximum
            rows[i].running_checksum = total.checksum
