# Verifying that a DSJSON line that was just written has the same meaning as the ujson event.
#
# Metadata can become a field that VW acts on (`_meta_text`, a stale `pdrop`). Parsing the output
# detects every such case by the format's own rules, which a list of reserved names would not.

from libc.stdint cimport uint32_t

from vwjson.core.json.shim cimport UNWOUND, unwind_try_call


cdef struct ReparseArguments:
    EventState* event
    ByteSpan text


cdef int _reparse_line(void* context) except -1 nogil:
    cdef ReparseArguments* arguments = <ReparseArguments*>context
    return event_parse_text(arguments.event, arguments.text)


cdef bint _is_column_identical(EventState* event, EventState* reparsed, int column) noexcept nogil:
    cdef const Buffer* left = &event.store.columns[column]
    cdef const Buffer* right = &reparsed.store.columns[column]
    return span_equals(ByteSpan(left.data, left.size), ByteSpan(right.data, right.size))


cdef int _has_equivalent_labels(
    EventState* event, EventState* reparsed, size_t added_count
) except -1 nogil:
    """`added_count` is the number of extra examples at the start of `reparsed`."""
    cdef const LabelSchema* schema = event.labels.schema
    cdef const uint32_t* reparsed_cells
    cdef size_t i
    if reparsed.labels.schema and reparsed.labels.schema != schema:
        return False
    if schema == NULL:
        return True
    for i in range(event_count_examples(event)):
        if reparsed.labels.schema:
            reparsed_cells = label_get_cells(reparsed, i + added_count)
        else:
            reparsed_cells = &schema.default_cells[0]
        if not store_labels_are_equal(
            schema,
            LabelView(label_get_cells(event, i), label_get_items(event)),
            LabelView(reparsed_cells, label_get_items(reparsed)),
        ):
            return False
    return True


cdef bint _has_equivalent_tags(
    EventState* event, EventState* reparsed, size_t added_count
) noexcept nogil:
    """A tag that VW would take as a save command must have gained a leading space."""
    cdef ByteSpan tag, reparsed_tag
    cdef size_t i
    if added_count and rewrite_get_tag(reparsed, event_get_example(reparsed, 0)).size:
        return False
    for i in range(event_count_examples(event)):
        tag = rewrite_get_tag(event, event_get_example(event, i))
        reparsed_tag = rewrite_get_tag(reparsed, event_get_example(reparsed, i + added_count))
        if span_is_save_command(tag) and span_starts_with(reparsed_tag, " "):
            reparsed_tag = span_skip(reparsed_tag, 1)
        elif span_is_save_command(reparsed_tag):
            return False
        if not span_equals(tag, reparsed_tag):
            return False
    return True


cdef int _is_event_equivalent(EventState* event, EventState* reparsed) except -1 nogil:
    # DSJSON always has a shared example, even if it is empty.
    cdef size_t added_count = 0
    if event_count_examples(event) and event_get_example(event, 0).role > SHARED:
        added_count = 1
    event_flush_features(event)
    event_flush_features(reparsed)
    return (
        (event.kind == EVENT_LINE) == (reparsed.kind == EVENT_LINE)
        and event_count_examples(event) + added_count == event_count_examples(reparsed)
        and _has_equivalent_labels(event, reparsed, added_count)
        and _has_equivalent_tags(event, reparsed, added_count)
        and _is_column_identical(event, reparsed, INDICES)
        and _is_column_identical(event, reparsed, VALUES)
    )


cdef int rewrite_verify_dsjson(
    EventState* event, EventState* reparsed, ByteSpan line
) except -1 nogil:
    """Parse `line` into `reparsed`, and raise an error for `event` if the two differ."""
    cdef ReparseArguments arguments = ReparseArguments(event=reparsed, text=line)
    event_rollback_store(reparsed)
    reparsed.settings.requested_schema = event.labels.schema
    if (
        unwind_try_call(_reparse_line, &arguments) == UNWOUND
        or not _is_event_equivalent(event, reparsed)
    ):
        error_raise_expected(
            event,
            ROOT_NODE,
            "an event that means the same as DSJSON, where VW acts on metadata called pdrop, pdf, "
            "o, _skipLearn, _label_X or (in an example) text, tag, label or multi, and drops an "
            "event without actions or a pdf whose mass is not 1; a line without examples must be "
            "a late reward, with an EventId",
        )
    return 0
