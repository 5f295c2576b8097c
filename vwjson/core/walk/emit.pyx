# Appending features, namespace runs and examples to the store, and rolling them back.
#
# A namespace run is a sequence of consecutive features that share a namespace.

from libc.stdint cimport uint8_t, uint32_t
from libc.string cimport memcpy

from vwjson.core.json.shim cimport (
    CHAINED_NAME,
    PAIR_NAME,
    POSITION_NAME,
    QUEUE_SLOTS,
    NameKind,
    NameQueue,
    unlikely,
)

NAME_KIND_IDS = {"pair": PAIR_NAME, "position": POSITION_NAME, "chained": CHAINED_NAME}

cdef enum:
    # Each run stores its namespace's name. Without a limit in bytes, a long name with many runs
    # would take quadratic memory.
    NAMESPACE_NAME_LIMIT = 100
    # With `describes_features`, this value distinguishes a word of `_text` from an array's string.
    TEXT_WORD_MARKER = 2


cdef int _store_feature_names(EventState* event) except -1 nogil:
    cdef const NameQueue* queue = &event.walk.hasher.queue
    cdef Buffer* columns = event.store.columns
    cdef Buffer* text = &columns[<int>NAME_TEXT]
    cdef ByteSpan key, value
    cdef size_t slot
    for slot in range(queue.count):
        key = hash_get_queued_key(queue, slot)
        value = hash_get_queued_value(queue, slot)
        span_copy_padded(<uint8_t*>buffer_push(text, key.size), key)
        span_copy_padded(<uint8_t*>buffer_push(text, value.size), value)
        buffer_append_u64(&columns[<int>NAME_OFFSETS], text.size)
    buffer_append(&columns[<int>NAME_KINDS], queue.kinds, queue.count)
    return buffer_append(&columns[<int>NAME_SPLITS], queue.key_sizes, 4 * queue.count)


cdef int event_flush_features(EventState* event) except -1 nogil:
    """Hash the queued features and move them to the store.

    Call this before simdjson reuses the memory that holds their names.
    """
    cdef NameQueue* queue = &event.walk.hasher.queue
    cdef size_t lane, first_slot
    cdef size_t count = queue.count
    cdef uint32_t mask = event.walk.hasher.mask
    cdef uint32_t* indices
    cdef float* values
    cdef uint32_t[8] masked_hashes
    if count and event.settings.feature_detail != NO_FEATURES:
        if event.settings.feature_detail == HASHES_AND_NAMES:
            _store_feature_names(event)
        if not event.settings.describes_features:
            hash_process_queue(&event.walk.hasher)
        indices = <uint32_t*>buffer_push(&event.store.columns[<int>INDICES], 4 * count)
        values = <float*>buffer_push(&event.store.columns[<int>VALUES], 4 * count)
        # Copy 8 features at a time. Any excess is written to the buffers' padding.
        for first_slot in range(0, count, 8):
            memcpy(values + first_slot, queue.values + first_slot, 32)
            memcpy(masked_hashes, queue.hashes + first_slot, 32)
            for lane in range(8):
                masked_hashes[lane] &= mask
            memcpy(indices + first_slot, masked_hashes, 32)
        event.walk.stored_feature_count += count
    queue.count = 0
    queue.has_chained = False
    return 0


cdef inline size_t _count_features(const EventState* event) noexcept nogil:
    """Count the features in the whole store, including those that are still queued."""
    cdef size_t count = event.walk.stored_feature_count + event.walk.hasher.queue.count
    return count if event.settings.feature_detail else 0


cdef inline void event_enqueue_feature(
    NameQueue* queue,
    size_t slot,
    NameKind kind,
    uint32_t seed,
    ByteSpan key,
    size_t value_size,
    float value,
) noexcept nogil:
    """Write a feature to `slot`. The caller updates `queue.count`."""
    queue.kinds[slot] = kind
    queue.texts[slot] = key.data
    queue.key_sizes[slot] = key.size
    queue.value_sizes[slot] = value_size
    queue.hashes[slot] = seed
    queue.values[slot] = value


cdef inline bint event_keeps_value(const NameQueue* queue, float value) noexcept nogil:
    """Return whether a feature with `value` is stored. It costs one comparison, as a test for 0."""
    return memory_load_u32(&value) << 1 >= queue.min_magnitude_bits


cdef inline int event_flush_if_full(EventState* event) except -1 nogil:
    if event.walk.hasher.queue.count == QUEUE_SLOTS:
        return event_flush_features(event)
    return 0


cdef inline int event_add_feature(
    EventState* event, NameKind kind, uint32_t seed, ByteSpan key, size_t value_size, float value
) except -1 nogil:
    """Queue one feature, outside the hot loops. A single word is a value with an empty key."""
    cdef NameQueue* queue = &event.walk.hasher.queue
    event_flush_if_full(event)
    event_enqueue_feature(queue, queue.count, kind, seed, key, value_size, value)
    queue.count += 1
    return 0


cdef inline int event_add_chained_feature(
    EventState* event, uint32_t seed, ByteSpan name, ByteSpan word
) except -1 nogil:
    """Queue the feature `name:word`. `word` must follow `name` in the same buffer."""
    cdef NameQueue* queue = &event.walk.hasher.queue
    event_add_feature(event, CHAINED_NAME, seed, name, word.size, 1)
    queue.value_starts[queue.count - 1] = word.data - name.data
    queue.has_chained = True
    return 0


cdef inline int event_end_run(
    EventState* event, const Namespace* namespace, Node end_node
) except -1 nogil:
    """Store the features added since the last run, if any, as a run of `namespace`.

    `end_node` is the node at which the namespace closes.
    """
    if _count_features(event) == event.walk.run_start:
        return 0
    return _append_namespace_run(event, namespace, end_node)


cdef int _append_namespace_run(
    EventState* event, const Namespace* namespace, Node end_node
) except -1 nogil:
    cdef Buffer* columns = event.store.columns
    cdef Buffer* name_text
    event.walk.run_start = _count_features(event)
    buffer_append_u64(&columns[<int>NAMESPACE_OFFSETS], event.walk.run_start)
    buffer_append_u32(&columns[<int>NAMESPACE_HASHES], namespace.hash)
    buffer_append_u32(&columns[<int>NAMESPACE_CLOSES], end_node)
    buffer_append_byte(&columns[<int>NAMESPACE_GROUPS], namespace.name.data[0])
    if unlikely(event.settings.feature_detail == HASHES_AND_NAMES):
        name_text = &columns[<int>NAMESPACE_NAME_TEXT]
        buffer_append_truncated(name_text, namespace.name, NAMESPACE_NAME_LIMIT)
        buffer_append_u64(&columns[<int>NAMESPACE_NAME_OFFSETS], name_text.size)
    return 0


cdef inline Example* event_begin_example(
    EventState* event, Node node, Role role
) except NULL nogil:
    """Append an example. The pointer is valid until the next example is appended."""
    if unlikely(event.examples.size >= event.settings.max_examples * sizeof(Example)):
        error_raise(event, ERROR_SIZE, 0, "examples", event.settings.max_examples)
    cdef Example* example = <Example*>buffer_push(&event.examples, sizeof(Example))
    example[0] = Example(
        node=node,
        first_special=event_count_specials(event),
        end_special=0,
        role=role,
        label=0,
        label_start=0,
        label_end=0,
        outcome_start=0,
        outcome_end=0,
        tagged_label=0,
    )
    return example


cdef inline int event_end_example(EventState* event, Example* example) except -1 nogil:
    example.end_special = event_count_specials(event)
    buffer_append_u64(&event.store.columns[<int>EXAMPLE_OFFSETS], _count_features(event))
    return buffer_append_u64(
        &event.store.columns[<int>RUN_OFFSETS], store_get_count(event.store, NAMESPACE_OFFSETS)
    )


cdef inline void event_rollback_example(EventState* event) noexcept nogil:
    """Remove the last example, which must have no features. Its special fields are kept."""
    event.examples.size -= sizeof(Example)
    event.store.columns[<int>EXAMPLE_OFFSETS].size -= 8
    event.store.columns[<int>RUN_OFFSETS].size -= 8


cdef int event_rollback_store(EventState* event) except -1 nogil:
    """Remove everything that the current line has added to the store."""
    event_flush_features(event)
    store_truncate(event.store, store_get_count(event.store, EVENT_OFFSETS))
    event.walk.stored_feature_count = event.store.columns[<int>VALUES].size // 4
    event.walk.run_start = event.walk.stored_feature_count
    event.examples.size = 0
    return 0
