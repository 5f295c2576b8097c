# Parsing and formatting ISO 8601 timestamps. A time is an int64 of microseconds since the Unix
# epoch, in UTC.

from libc.stdint cimport INT64_MAX, int64_t, uint8_t
from libc.stdio cimport snprintf

cdef int64_t NO_TIME = INT64_MAX  # a missing or invalid timestamp
UNKNOWN_TIME = NO_TIME

cdef enum:
    DATE_SIZE = 10  # of 2026-05-04

cdef uint8_t[13] DAYS_IN_MONTH = [0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31]


cdef inline int _parse_two_digits(const uint8_t* digits) noexcept nogil:
    """Return 10,000, which is out of range for every field, if either byte is not a digit."""
    if byte_is_digit(digits[0]) and byte_is_digit(digits[1]):
        return 10 * (digits[0] - c'0') + digits[1] - c'0'
    return 10_000


cdef inline int64_t _count_days_since_epoch(int year, int month, int day) noexcept nogil:
    # Years start in March, so that the leap day is the last day. Adding one 400-year cycle keeps
    # the dividends positive.
    year += 400 - (month <= 2)
    cdef int day_of_year = (153 * ((month + 9) % 12) + 2) // 5 + day - 1
    return 365 * year + year // 4 - year // 100 + year // 400 + day_of_year - 865_565


cdef int64_t _parse_utc_offset_seconds(ByteSpan zone) noexcept nogil:
    """Parse Z, +02, +0200 or +02:00. An empty `zone` is UTC, and an invalid one gives NO_TIME."""
    if zone.size == 0 or (zone.size == 1 and zone.data[0] in b"Zz"):
        return 0
    if zone.data[0] not in b"+-":
        return NO_TIME
    if zone.size != 3 and zone.size != (6 if zone.data[3] == c':' else 5):
        return NO_TIME
    cdef int hours = _parse_two_digits(zone.data + 1)
    cdef int minutes = _parse_two_digits(zone.data + zone.size - 2) if zone.size > 3 else 0
    if hours > 23 or minutes > 59:
        return NO_TIME
    cdef int seconds = 3600 * hours + 60 * minutes
    return seconds if zone.data[0] == c'+' else -seconds


cdef int64_t _parse_timestamp(ByteSpan text) noexcept nogil:
    """Parse a date, or 2026-05-04T08:00:00 with an optional fraction and zone; or give NO_TIME."""
    cdef const uint8_t* data = text.data
    cdef bint is_date = text.size == DATE_SIZE
    if not (is_date or (text.size >= 19 and data[10] in b"Tt ")):
        return NO_TIME
    cdef int year = 100 * _parse_two_digits(data) + _parse_two_digits(data + 2)
    cdef int month = _parse_two_digits(data + 5)
    cdef int day = _parse_two_digits(data + 8)
    cdef bint is_leap_year = year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
    if not (
        year < 10_000
        and 1 <= month <= 12
        and 1 <= day <= DAYS_IN_MONTH[month] + (is_leap_year and month == 2)
        and data[4] == data[7] == c'-'
    ):
        return NO_TIME
    if is_date:
        return 86_400_000_000LL * _count_days_since_epoch(year, month, day)

    cdef int hour = _parse_two_digits(data + 11)
    cdef int minute = _parse_two_digits(data + 14)
    cdef int second = _parse_two_digits(data + 17)
    if not (hour < 24 and minute < 60 and second <= 60 and data[13] == data[16] == c':'):
        return NO_TIME

    cdef size_t zone_start = 19
    if text.size > 20 and data[19] == c'.':
        zone_start = span_skip_digits(text, 20)
    cdef int64_t utc_offset = _parse_utc_offset_seconds(span_skip(text, zone_start))
    if utc_offset == NO_TIME:
        return NO_TIME
    cdef int64_t microseconds = 0
    cdef size_t i
    for i in range(20, 26):
        microseconds = 10 * microseconds + (data[i] - c'0' if i < zone_start else 0)
    cdef int64_t seconds = 86_400 * _count_days_since_epoch(year, month, day) - utc_offset
    return 1_000_000 * (seconds + 3600 * hour + 60 * minute + second) + microseconds


cdef inline int64_t time_read_node(const Document* doc, Node node) noexcept nogil:
    """Return NO_TIME if `node` is 0 or is not a valid timestamp."""
    if node and dom_get_kind(doc, node) == STRING:
        return _parse_timestamp(dom_get_string(doc, node))
    return NO_TIME


cdef int time_raise_error(EventState* event, Node node, const char* expected) except -1 nogil:
    """Raise the error for an invalid timestamp, or for a missing one if `node` is 0."""
    return error_raise(event, ERROR_RULE if node else ERROR_MISSING, node, expected)


cdef int time_write_json(Buffer* out, int64_t time) except -1 nogil:
    """Write `time` as a JSON string in UTC. A fraction of 0 is omitted."""
    # Measured from the year -1, so that no dividend is negative.
    cdef int64_t origin_days = _count_days_since_epoch(-1, 1, 1)
    cdef int64_t elapsed = time - 86_400_000_000LL * origin_days
    cdef int64_t microseconds = elapsed % 1_000_000
    cdef int64_t second_of_day = elapsed // 1_000_000 % 86_400
    cdef int64_t days = elapsed // 86_400_000_000LL + origin_days
    cdef int year = <int>(1972 + days / 365.2425)  # an upper bound
    cdef int month = 12
    while _count_days_since_epoch(year, 1, 1) > days:
        year -= 1
    while _count_days_since_epoch(year, month, 1) > days:
        month -= 1
    buffer_reserve(out, 64)
    out.size += snprintf(
        <char*>out.data + out.size,
        64,
        '"%04d-%02d-%02dT%02d:%02d:%02d.%06d',
        year,
        month,
        <int>(days - _count_days_since_epoch(year, month, 1) + 1),
        <int>(second_of_day // 3600),
        <int>(second_of_day // 60 % 60),
        <int>(second_of_day % 60),
        <int>microseconds,
    )
    if microseconds == 0:
        out.size -= 7  # ".000000"
    return buffer_append_cstring(out, 'Z"')


def parse_timestamps(const int64_t[::1] offsets not None, const uint8_t[::1] text not None):
    """Return the time of each `text[offsets[i]:offsets[i + 1]]`, or UNKNOWN_TIME if invalid."""
    cdef Memory times = Memory()
    cdef Py_ssize_t i
    cdef int64_t start, end
    with nogil:
        for i in range(offsets.shape[0] - 1):
            start = offsets[i]
            end = offsets[i + 1]
            if not 0 <= start <= end <= text.shape[0]:
                with gil:
                    raise IndexError(
                        f"offsets must ascend within [0, {text.shape[0]}], got {start} and {end}"
                    )
            buffer_append_u64(
                &times.buffer, _parse_timestamp(ByteSpan(&text[start], end - start))
            )
    return times.to_array("i8")
