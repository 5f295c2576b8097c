# Deciding whether an event is in a sample, from the hash of its key or of its ordinal.

from libc.stdint cimport uint32_t, uint64_t

# Not 0, because a logging policy may have hashed the same id with that seed.
cdef uint32_t SAMPLE_SEED = 7919


cdef inline bint select_is_key_sampled(
    const Selection* selection, const Buffer* key
) noexcept nogil:
    cdef uint32_t key_hash = hash_compute_murmur3(ByteSpan(key.data, key.size), SAMPLE_SEED)
    return selection.sample_start <= key_hash < selection.sample_stop


cdef inline int select_serialize_id(
    Selection* selection, EventState* event, Node event_id
) except -1 nogil:
    """Write the EventId to `selection.key`. Return whether the event has one."""
    selection.key.size = 0
    return id_serialize(event, &selection.key, event_id)


cdef int select_mark_unsampled(Selection* selection, uint64_t first_ordinal) except -1 nogil:
    """Sample the block's events that have no key. `first_ordinal` is that of its first event."""
    cdef LineRecord* records = <LineRecord*>selection.line_records.data
    cdef LineRecord* record
    for record in records[:selection.line_records.size // sizeof(LineRecord)]:
        if record.needs_ordinal:
            selection.key.size = 0
            buffer_append_decimal(&selection.key, first_ordinal + record.ordinal)
            record.is_unsampled = not select_is_key_sampled(selection, &selection.key)
    return 0
