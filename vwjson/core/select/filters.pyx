# Deciding whether an event is selected, from its label type, its fields, its time and its key.

from libc.stdint cimport int64_t

cdef enum FilterProblem:
    # Why a filter cannot decide, which makes the event a bad line.
    NO_PROBLEM, INVALID_TIME, MISSING_SAMPLE_KEY, MISSING_EVENT_ID


cdef struct Verdict:
    LineKind kind  # EVENT_LINE, or the reason to exclude the event
    FilterProblem problem
    bint needs_ordinal  # whether the sample has yet to decide, once the event's ordinal is known


cdef inline bint select_has_excluded_value(const Selection* selection) noexcept nogil:
    cdef const NamedField* reference
    if selection.fields:
        for reference in selection.fields.references[:selection.fields.reference_count]:
            if reference.use == FIELD_EXCLUDE and reference.has_listed_value:
                return True
    return False


cdef inline bint select_has_required_values(const Selection* selection) noexcept nogil:
    """Return whether every field in `where` has one of its values."""
    cdef const NamedField* reference
    if selection.has_where:
        for reference in selection.fields.references[:selection.fields.reference_count]:
            if reference.use == FIELD_WHERE and not reference.has_listed_value:
                return False
    return True


cdef inline bint event_has_certain_label_type(const EventState* event) noexcept nogil:
    """In a skipped event without actions, cb, ccb and slates cannot be distinguished."""
    return not (
        event.kind == SKIP_LINE
        and event_get_example(event, 0).role != NO_ROLE
        and not event_count_role(event, ACTION)
    )


cdef inline bint _has_other_label_type(
    const Selection* selection, const EventState* event
) noexcept nogil:
    if selection.only_schema == NULL or event.labels.schema == NULL:
        return False
    return event.labels.schema != selection.only_schema and event_has_certain_label_type(event)


cdef int _apply_sample(
    Selection* selection, EventState* event, Node event_id, Verdict* verdict
) except -1 nogil:
    cdef const Buffer* key = &selection.key
    if selection.has_sample_key and selection.fields.sample_key.size:
        key = &selection.fields.sample_key
    elif selection.has_sample_key and selection.requires_sample_key:
        verdict.problem = MISSING_SAMPLE_KEY
    elif not select_serialize_id(selection, event, event_id):
        if selection.has_ordinals:
            verdict.needs_ordinal = True
            return 0
        verdict.problem = MISSING_EVENT_ID
    if verdict.problem or not select_is_key_sampled(selection, key):
        verdict.kind = NOT_SAMPLED_LINE
    return 0


cdef int select_filter_event(
    Selection* selection, EventState* event, Node event_id, int64_t time, Verdict* verdict
) except -1 nogil:
    """Apply the filters in order, so that an excluded event needs nothing for the later ones."""
    verdict[0] = Verdict(kind=EVENT_LINE, problem=NO_PROBLEM, needs_ordinal=False)
    if _has_other_label_type(selection, event):
        verdict.kind = OTHER_LABEL_TYPE_LINE
    elif select_has_excluded_value(selection):
        verdict.kind = EXCLUDED_LINE
    elif not select_has_required_values(selection):
        verdict.kind = NOT_MATCHED_LINE
    elif selection.requires_time and not selection.since <= time < selection.until:
        verdict.kind = OUT_OF_RANGE_LINE
        if time == NO_TIME:
            verdict.problem = INVALID_TIME
    elif selection.has_sample:
        _apply_sample(selection, event, event_id, verdict)
    return 0


cdef inline int select_raise_problem(EventState* event, FilterProblem problem) except -1 nogil:
    if problem == INVALID_TIME:
        time_raise_error(
            event, meta_find_timestamp(event), "a Timestamp such as 2026-05-04T08:00:00Z"
        )
    elif problem == MISSING_SAMPLE_KEY:
        error_raise(event, ERROR_MISSING, 0, "a non-empty value for sample_key= (--sample-key)")
    elif problem == MISSING_EVENT_ID:
        error_raise(
            event, ERROR_MISSING, 0, "an EventId to sample by, as the input's first events have"
        )
    return 0
