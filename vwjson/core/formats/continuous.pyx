# The fields of a legacy continuous label: `_label_ca`, and the `pdf` of DSJSON.


cdef int legacy_set_continuous_label(
    EventState* event, LabelBuilder* label, Node node
) except -1 nogil:
    """Set the fields action, cost and pdf_value from the `_label_ca` object at `node`."""
    cdef const Document* doc = &event.doc
    cdef const LabelField* fields = &event.labels.schema.fields[0]
    cdef Node key = node + 1
    cdef int i
    if not span_equals_cstring(event.labels.schema.name, "continuous"):
        error_raise_expected(
            event, node - 1, "a label of this label type (label_type= names the type)"
        )
    error_check_kind(event, node, OBJECT, "an object of action, cost and pdf_value")
    while key < dom_get_end(doc, node):
        for i in range(3):
            if span_equals_ignore_case(dom_get_string(doc, key), <const char*>fields[i].key.data):
                if not dom_is_null(doc, key + 1):
                    label_set_field(event, label, &fields[i], &event.doc, key + 1)
                break
        else:
            error_raise_expected(event, key, "one of action, cost and pdf_value")
        key = dom_get_next(doc, key + 1)
    for i in range(3):
        if not label.presence_bits & fields[i].bit:
            label_set_float(event, label, &fields[i], 0)  # VW's default.
    return 0


cdef int legacy_set_pdf(
    EventState* event, LabelBuilder* label, SpecialField* special
) except -1 nogil:
    """Set the fields pdf and chosen_action from DSJSON's `pdf` list.

    VW discards the segments if their total mass is not 1. The list remains metadata unless the
    label holds all of its content.
    """
    cdef Document* doc = &event.doc
    cdef Buffer* out = &event.labels.translation_text
    cdef Node pdf = special.key + 1
    cdef Node item = pdf + 1
    cdef Node chosen_action = 0
    cdef Node value
    cdef const LabelField* fields = label_find_field(event, "pdf").parts
    cdef float[3] segment  # left, right, pdf_value
    cdef float mass = 0
    cdef bint has_only_complete_segments = True
    cdef int i, copied_word_count
    label_begin_translation(event, 0)
    buffer_append_cstring(out, '"pdf":[')
    while item < dom_get_end(doc, pdf):
        error_check_kind(event, item, OBJECT, "a segment, which is an object")
        chosen_action = dom_get_non_null_member(doc, item, "chosen_action") or chosen_action
        json_write_separator(out)
        buffer_append_byte(out, c'{')
        copied_word_count = 0
        for i in range(3):
            value = dom_get_non_null_member(doc, item, <const char*>fields[i].key.data)
            json_write_key(out, <const char*>fields[i].key.data)
            if value:
                segment[i] = label_cell_to_float(label_read_cell(event, FLOAT_FIELD, doc, value))
                json_copy_value(out, doc, value)
                copied_word_count += 1 + dom_get_next(doc, value) - value
            else:
                segment[i] = 0
                buffer_append_byte(out, c'0')
        buffer_append_byte(out, c'}')
        mass += (segment[1] - segment[0]) * segment[2]
        # A complete segment has exactly 3 numeric members, which occupy 9 words of the tape.
        if copied_word_count != 9 or dom_get_end(doc, item) != item + 10:
            has_only_complete_segments = False
        item = dom_get_next(doc, item)
    buffer_append_byte(out, c']')
    if 0.9999 <= mass <= 1.0001:
        event.labels.error_node = pdf
        label_set_from_translation(event, label)
        if has_only_complete_segments:
            special.kind = SPECIAL_CONSUMED
    elif chosen_action == pdf + 3 and dom_get_end(doc, pdf) == dom_get_next(doc, chosen_action) + 1:
        special.kind = SPECIAL_CONSUMED  # The list is exactly [{"chosen_action": x}].
    return legacy_set_field(event, label, "chosen_action", chosen_action)
