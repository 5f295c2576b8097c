# The entries of a ujson event's metadata that belong to DSJSON's envelope.


cdef struct DsjsonEnvelope:
    # The values of the metadata entries that affect how the event is written. 0 means absent.
    Node a, o, ids, pdf, pdrop, skip_learn
    Node cb_marker  # `_label_Action` or `_labelIndex`, if this is a cb event that was read as ccb
    bint moves_ids_to_outcomes  # whether `ids` and `o` are written as `_id` and `_o` of `_outcomes`


cdef inline DsjsonEnvelope rewrite_find_envelope(const EventState* event) noexcept nogil:
    """The caller sets `cb_marker` and `moves_ids_to_outcomes`, which depend on the labels."""
    return DsjsonEnvelope(
        a=meta_find_event_value_by_name(event, "a"),
        o=meta_find_event_value_by_name(event, "o"),
        ids=meta_find_event_value_by_name(event, "ids"),
        pdf=meta_find_event_value_by_name(event, "pdf"),
        pdrop=meta_find_event_value_by_name(event, "pdrop"),
        skip_learn=meta_find_event_value_by_name(event, "_skipLearn"),
        cb_marker=0,
        moves_ids_to_outcomes=False,
    )
