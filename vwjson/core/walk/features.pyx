# The feature walk, which every format uses.
#
# Most of the time is spent in `_walk_scalar_members` and `_walk_array_items`. They make no
# calls, so that all their state stays in registers, and they return at anything that needs a
# call: a namespace, a full queue or an error.

from libc.stdint cimport uint8_t, uint32_t, uint64_t

from vwjson.core.json.shim cimport (
    KEY_NAME,
    PAIR_NAME,
    POSITION_NAME,
    QUEUE_SLOTS,
    WORD_NAME,
    NameQueue,
    bits_find_lowest,
    bits_match_byte,
    likely,
    unlikely,
)


cdef int _add_words(EventState* event, uint32_t seed, ByteSpan text) except -1 nogil:
    """Queue each word of `text` as a feature. Scans 64 bytes at a time."""
    cdef NameQueue* queue = &event.walk.hasher.queue
    cdef size_t offset, word_end, slot
    cdef size_t word_start = 0
    cdef uint64_t separator_mask
    cdef float word_value = TEXT_WORD_MARKER if event.settings.describes_features else 1
    for offset in range(0, text.size + 1, 64):
        separator_mask = (
            bits_match_byte(text.data + offset, c' ') | bits_match_byte(text.data + offset, c'\t')
        )
        if text.size - offset < 64:  # The end of the text counts as a separator.
            separator_mask &= bits_make_low_mask(text.size - offset)
            separator_mask |= 1ULL << (text.size - offset)
        if queue.count + 33 > QUEUE_SLOTS:  # At most 33 words end within 64 bytes.
            event_flush_features(event)
        slot = queue.count
        while separator_mask:
            word_end = offset + bits_find_lowest(separator_mask)
            separator_mask &= separator_mask - 1
            event_enqueue_feature(
                queue,
                slot,
                WORD_NAME,
                seed,
                key=ByteSpan(text.data + word_start, 0),
                value_size=word_end - word_start,
                value=word_value,
            )
            slot += word_end > word_start
            word_start = word_end + 1
        event.walk.word_count += slot - queue.count
        queue.count = slot
        error_check_token_count(event, event.doc.tape.token_count + event.walk.word_count)
    return 0


cdef inline Namespace walk_make_namespace(EventState* event, ByteSpan name) noexcept nogil:
    """Return the namespace `name` with its hash. 16 bytes must be readable at `name.data`."""
    cdef uint32_t hash = 0
    if event.settings.feature_detail:
        hash = hash_compute_namespace(&event.walk.hasher, name)
    return Namespace(hash, name)


cdef Node _walk_array_items(
    EventState* event, uint32_t seed, Node item, uint32_t* next_position
) noexcept nogil:
    """Queue array items, starting at `item`. Returns the first node that it cannot handle.

    `next_position` holds the position of the next number in the array, and is updated.
    """
    cdef Document doc  # A local copy of the two pointers in use, so that no write aliases them.
    doc.tape.words = event.doc.tape.words
    doc.tape.strings = event.doc.tape.strings
    cdef NameQueue* queue = &event.walk.hasher.queue
    cdef size_t slot = queue.count
    cdef uint32_t position = next_position[0]
    cdef uint8_t kind
    cdef float value
    cdef ByteSpan name
    while likely(slot < QUEUE_SLOTS):
        kind = dom_get_kind(&doc, item)
        if likely(kind == DOUBLE) or kind == INT64 or kind == UINT64:
            value = dom_get_float(&doc, item, kind)
            if unlikely(not float_is_finite(value)):
                break
            name = ByteSpan(doc.tape.strings, position)  # The size field holds the position.
            event_enqueue_feature(queue, slot, POSITION_NAME, seed + position, name, 0, value)
            slot += event_keeps_value(queue, value)
            position += 1
            item += 2
        elif kind == STRING:
            event.walk.last_array_string = item
            name = dom_get_string(&doc, item)
            event_enqueue_feature(
                queue, slot, WORD_NAME, seed, ByteSpan(name.data, 0), name.size, 1
            )
            slot += 1
            item += 1
        elif kind == NULL_VALUE:
            event.walk.last_array_null = item
            item += 1
        else:
            break
    next_position[0] = position
    queue.count = slot
    return item


cdef int _validate_vector(EventState* event, Node array) except -1 nogil:
    """Check a numeric array for items that shift the positions of later numbers.

    A string is an error. A null before a number is recorded for a warning.
    """
    cdef const Document* doc = &event.doc
    cdef Node item = array + 1
    cdef Node first_null = 0
    while item < dom_get_end(doc, array):
        if dom_get_kind(doc, item) == STRING:
            error_raise_expected(
                event, item, "a number among numbers, since a string takes no position"
            )
        if dom_is_null(doc, item):
            first_null = first_null or item
        elif dom_is_number_kind(dom_get_kind(doc, item)):
            event.walk.first_array_gap = event.walk.first_array_gap or first_null
        item = dom_get_next(doc, item)
    return 0


cdef int _visit_array(EventState* event, const Namespace* namespace, Node array) except -1 nogil:
    cdef const Document* doc = &event.doc
    cdef Node item = array + 1
    cdef Node end = dom_get_end(doc, array)
    cdef uint32_t position = 0
    cdef uint8_t kind
    while item < end:
        kind = dom_get_kind(doc, item)
        if kind == OBJECT:
            event_end_run(event, namespace, end)
            walk_visit_members(event, namespace, item, item + 1, dom_get_end(doc, item))
            item = dom_get_end(doc, item) + 1
            continue
        if kind == ARRAY or kind == TRUE_VALUE or kind == FALSE_VALUE:
            error_raise_expected(
                event, item, "a number, a string, an object or null in an array of features"
            )
        if kind == DOUBLE:
            error_check_finite(event, item, dom_get_float(doc, item, kind))
        event_flush_if_full(event)
        item = _walk_array_items(event, namespace.hash, item, &position)
    if unlikely(
        position
        and (array < event.walk.last_array_string < end or array < event.walk.last_array_null < end)
    ):
        _validate_vector(event, array)
    return event_end_run(event, namespace, end)


cdef inline int _visit_special(
    EventState* event, uint32_t seed, Node parent, Node key
) except -1 nogil:
    """Record a special field, and queue the features of `_chain_X` and `_text`."""
    cdef const Document* doc = &event.doc
    cdef ByteSpan name = dom_get_string(doc, key)
    if unlikely(name.data[1] == c'c') and event.settings.format.supports_name_escapes:
        if span_starts_with(name, "_chain_"):
            if dom_is_null(doc, key + 1):
                return event_add_special(event, key, parent, SPECIAL_NULL)
            error_check_kind(event, key + 1, STRING, "a word, which is a string")
            event_add_chained_feature(
                event, seed, span_skip(name, 7), dom_get_string(doc, key + 1)
            )
            return event_add_special(event, key, parent, SPECIAL_FEATURE)
    if likely(not (span_equals_cstring(name, "_text") and event.walk.splits_text)):
        return event_add_special(event, key, parent, SPECIAL_META)
    if dom_get_kind(doc, key + 1) != STRING:
        # The format rejects a non-null value later, unless VW ignores it.
        return event_add_special(
            event, key, parent, SPECIAL_NULL if dom_is_null(doc, key + 1) else SPECIAL_META
        )
    _add_words(event, seed, dom_get_string(doc, key + 1))
    return event_add_special(event, key, parent, SPECIAL_TEXT)


cdef inline Node _walk_scalar_members(
    EventState* event, uint32_t seed, Node key, Node end, bint keeps_features, bint is_escaped
) noexcept nogil:
    """Queue an object's scalar members, from `key`. Returns the first key that it cannot handle.

    Without `keeps_features`, the members are only validated. With `is_escaped`, the keys start
    with `__`, which stands for `_`. Callers pass constants, so each call is specialized.
    """
    cdef Document doc  # A local copy, as in `_walk_array_items`.
    doc.tape.words = event.doc.tape.words
    doc.tape.strings = event.doc.tape.strings
    cdef NameQueue* queue = &event.walk.hasher.queue
    cdef size_t slot = queue.count
    cdef ByteSpan name
    cdef uint8_t kind
    cdef float value
    while likely(key < end and slot < QUEUE_SLOTS):
        name = span_skip(dom_get_string(&doc, key), is_escaped)
        kind = dom_get_kind(&doc, key + 1)
        if unlikely(name.data[0] == c'_') and not is_escaped:
            break
        if kind == STRING:
            if keeps_features:
                event_enqueue_feature(
                    queue, slot, PAIR_NAME, seed, name, dom_get_string(&doc, key + 1).size, 1
                )
                slot += 1
            key += 2
        elif likely(kind == DOUBLE) or likely(kind == INT64) or kind == UINT64:
            value = dom_get_float(&doc, key + 1, kind)
            if unlikely(not float_is_finite(value)):
                break
            if keeps_features:
                event_enqueue_feature(queue, slot, KEY_NAME, seed, name, 0, value)
                slot += event_keeps_value(queue, value)
            key += 3
        elif dom_is_container_kind(kind):
            break
        else:
            if keeps_features:
                event_enqueue_feature(queue, slot, KEY_NAME, seed, name, 0, kind == TRUE_VALUE)
                slot += (kind != NULL_VALUE) & event_keeps_value(queue, kind == TRUE_VALUE)
            key += 2
    queue.count = slot
    return key


cdef int _walk_escaped_member(
    EventState* event, const Namespace* namespace, Node parent, Node key, Node end
) except -1 nogil:
    """Walk one member whose key starts with `__`."""
    cdef const Document* doc = &event.doc
    cdef uint8_t kind = dom_get_kind(doc, key + 1)
    event_add_special(event, key, parent, SPECIAL_FEATURE)
    if dom_is_container_kind(kind):
        return _visit_namespace(
            event, namespace, span_skip(dom_get_string(doc, key), 1), key + 1, end
        )
    if kind == DOUBLE:
        error_check_finite(event, key + 1, dom_get_float(doc, key + 1, kind))
    event_flush_if_full(event)
    _walk_scalar_members(event, namespace.hash, key, key + 1, keeps_features=True, is_escaped=True)
    return 0


cdef inline int _visit_namespace(
    EventState* event, const Namespace* outer, ByteSpan name, Node node, Node outer_end
) except -1 nogil:
    """End the current run of `outer`, and walk the container `node` as the namespace `name`."""
    event_end_run(event, outer, outer_end)
    cdef Namespace inner = walk_make_namespace(event, name)
    if dom_get_kind(&event.doc, node) == OBJECT:
        return walk_visit_members(event, &inner, node, node + 1, dom_get_end(&event.doc, node))
    return _visit_array(event, &inner, node)


cdef int walk_visit_members(
    EventState* event, const Namespace* namespace, Node parent, Node key, Node end
) except -1 nogil:
    """Walk the members of `parent` in [`key`, `end`), except those that are dropped."""
    cdef Node stop = end
    while True:
        if unlikely(drop_has_keys(event)):
            stop = drop_find_next_feature(event, parent, key, end)
        _walk_member_range(event, namespace, parent, key, stop, end)
        if likely(stop == end):
            return event_end_run(event, namespace, end)
        event_add_special(event, stop, parent, SPECIAL_DROPPED)
        key = dom_get_next(&event.doc, stop + 1)


cdef inline int _walk_member_range(
    EventState* event, const Namespace* namespace, Node parent, Node key, Node stop, Node end
) except -1 nogil:
    """Walk the members in [`key`, `stop`) of a namespace that closes at `end`."""
    cdef const Document* doc = &event.doc
    cdef ByteSpan name
    cdef uint8_t kind
    while key < stop:
        name = dom_get_string(doc, key)
        kind = dom_get_kind(doc, key + 1)
        if name.data[0] == c'_':
            if unlikely(name.data[1] == c'_') and event.settings.format.supports_name_escapes:
                _walk_escaped_member(event, namespace, parent, key, end)
            else:
                _visit_special(event, namespace.hash, parent, key)
            key = dom_get_next(doc, key + 1)
        elif dom_is_container_kind(kind):
            _visit_namespace(event, namespace, name, key + 1, end)
            key = dom_get_end(doc, key + 1) + 1
        else:
            if kind == DOUBLE:
                error_check_finite(event, key + 1, dom_get_float(doc, key + 1, kind))
            event_flush_if_full(event)
            if event.settings.feature_detail:
                key = _walk_scalar_members(
                    event, namespace.hash, key, stop, keeps_features=True, is_escaped=False
                )
            else:
                key = _walk_scalar_members(
                    event, 0, key, stop, keeps_features=False, is_escaped=False
                )
    return 0


cdef int walk_visit_example(EventState* event, Node node, Role role) except -1 nogil:
    error_check_kind(event, node, OBJECT, "an example, which is an object")
    cdef Example* example = event_begin_example(event, node, role)
    walk_visit_members(
        event, &event.walk.default_namespace, node, node + 1, dom_get_end(&event.doc, node)
    )
    return event_end_example(event, example)


cdef int walk_visit_examples(EventState* event, Node array, Role role) except -1 nogil:
    error_check_kind(event, array, ARRAY, "an array of examples")
    cdef Node item = array + 1
    while item < dom_get_end(&event.doc, array):
        walk_visit_example(event, item, role)
        item = dom_get_end(&event.doc, item) + 1
    return 0
