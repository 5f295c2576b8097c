# Rejecting an event. A rejection unwinds to the enclosing `unwind_try_call`.

from vwjson.core.json.shim cimport unlikely, unwind_throw


cdef int error_raise(
    EventState* event, ErrorCode code, Node node, const char* detail, size_t limit=0
) except -1 nogil:
    """Record an error at `node` in `event.error`, and unwind. Does not return."""
    cdef size_t offset = dom_get_offset(&event.doc, event.labels.error_node or node)
    event.error = EventError(code, offset, detail, limit)
    unwind_throw()
    return 0


cdef int error_raise_expected(EventState* event, Node node, const char* expected) except -1 nogil:
    """Reject the event. The error's path and "found" derive from `node`. Does not return."""
    return error_raise(event, ERROR_RULE, node, expected)


cdef inline int error_check_token_count(EventState* event, size_t token_count) except -1 nogil:
    if token_count > event.settings.max_tokens:
        error_raise(event, ERROR_SIZE, 0, "JSON tokens and words", event.settings.max_tokens)
    return 0


cdef inline int error_check_kind(
    EventState* event, Node node, NodeKind kind, const char* expected
) except -1 nogil:
    """Reject the event unless `node` is of `kind`. `expected` describes it in the message."""
    if dom_get_kind(&event.doc, node) == kind:
        return 0
    return error_raise_expected(event, node, expected)


cdef inline int error_check_finite(EventState* event, Node node, float value) except -1 nogil:
    if unlikely(not float_is_finite(value)):
        error_raise_expected(event, node, "a number that is finite as a float32")
    return 0


cdef inline int error_check_root_is_object(EventState* event) except -1 nogil:
    cdef const Document* doc = &event.doc
    if dom_get_kind(doc, ROOT_NODE) == OBJECT:
        return 0
    if not dom_has_items(doc, ROOT_NODE):
        return error_raise_expected(event, ROOT_NODE, "an event, which is an object")
    if dom_get_kind(doc, ROOT_NODE + 1) == ARRAY:
        error_raise(event, ERROR_FORMAT, ROOT_NODE, "gate")
    return error_raise_expected(
        event, ROOT_NODE, "an event, which is an object (only a whole input may be an array)"
    )
