# Rejecting lone surrogates in features, tags and labels, as VW does. Metadata may contain them.
#
# This runs only for a document with `has_lone_surrogates`, after its format has classified it.


cdef int event_validate_string(EventState* event, Node node) except -1 nogil:
    """Reject the event if `node` is a string that contains a lone surrogate."""
    if dom_get_kind(&event.doc, node) == STRING:
        if json_count_encoded_surrogates(dom_get_string(&event.doc, node)):
            error_raise(event, ERROR_SYNTAX, node, "surrogate")
    return 0


cdef int _validate_feature_strings(
    EventState* event, Node node, size_t* special_index, size_t end_special
) except -1 nogil:
    """Validate `node` and its descendants, except special fields that produce no features.

    `special_index` is the next special field in document order, and is advanced.
    """
    cdef Node end = dom_get_next(&event.doc, node)
    cdef const SpecialField* special
    while node < end:
        if special_index[0] < end_special:
            special = event_get_special(event, special_index[0])
            if special.key == node:
                special_index[0] += 1
                if special.kind != SPECIAL_FEATURE and special.kind != SPECIAL_TEXT:
                    node = dom_get_next(&event.doc, node + 1)
                    continue
        event_validate_string(event, node)
        node += 2 if dom_is_number_kind(dom_get_kind(&event.doc, node)) else 1
    return 0


cdef int event_validate_strings(EventState* event) except -1 nogil:
    """Reject the event if a feature, a tag or a label contains a lone surrogate."""
    cdef const Example* example
    cdef const SpecialField* special
    cdef size_t i, special_index
    cdef size_t observation_node_count = event.observation_nodes.size // sizeof(Node)
    cdef Node node
    for i in range(event_count_specials(event)):
        special = event_get_special(event, i)
        if special.kind == SPECIAL_TAG or special.kind == SPECIAL_CONSUMED:
            event_validate_string(event, special.key + 1)
    for i in range(event_count_examples(event)):
        example = event_get_example(event, i)
        special_index = example.first_special
        if example.node:
            _validate_feature_strings(event, example.node, &special_index, example.end_special)
        elif example.role == OBSERVATION:
            for node in (<Node*>event.observation_nodes.data)[:observation_node_count]:
                _validate_feature_strings(event, node, &special_index, example.end_special)
    return 0
