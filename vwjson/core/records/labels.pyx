# Mapping a record's fields to a ujson label, which the label schema then validates as usual.

from libc.stdint cimport uint8_t, uint32_t


cdef int _copy_label_subtree(RecordMapper* mapper, Node node) except -1 nogil:
    cdef const Document* doc = &mapper.event.doc
    if not dom_is_container_kind(dom_get_kind(doc, node)):
        return records_copy_nodes(mapper, node, dom_get_next(doc, node))
    records_add_anchor(mapper, node)
    cdef Node container = tape_open_container(&mapper.tape, dom_get_kind(doc, node))
    cdef Node child = node + 1
    while child < dom_get_end(doc, node):
        _copy_label_subtree(mapper, child)
        child = dom_get_next(doc, child)
    return tape_close_container(&mapper.tape, container)


cdef int _add_mapped_label_value(
    RecordMapper* mapper, const MappedLabelField* mapping, Node value
) except -1 nogil:
    """Add the value of a label field, or one item if the field is a list."""
    cdef const Document* doc = &mapper.event.doc
    cdef const LabelField* field = mapping.field
    cdef uint8_t kind = dom_get_kind(doc, value)
    cdef uint32_t class_number
    cdef ByteSpan class_name
    if dom_is_container_kind(kind) or kind == NULL_VALUE:
        return _copy_label_subtree(mapper, value)
    records_add_anchor(mapper, value)
    if mapping.has_classes:
        records_format_category(mapper, value, &class_name)
        class_number = word_table_find_slot(&mapper.classes, class_name).number
        if not class_number:
            error_raise_expected(mapper.event, value, "one of the classes in classes= (--classes)")
        # VW numbers classes and actions from 1, but the classes of a multilabel from 0.
        if field.is_list:
            class_number -= 1
        return tape_add_number(&mapper.tape, INT64, class_number)
    if kind == STRING and (field.kind == INTEGER_FIELD or field == mapper.label_schema.shorthand):
        error_raise_expected(
            mapper.event, value, "a number, or a name from the list in classes= (--classes)"
        )
    if (kind == TRUE_VALUE or kind == FALSE_VALUE) and field.kind != FLAG_FIELD:
        return tape_add_number(&mapper.tape, INT64, kind == TRUE_VALUE)
    return _copy_label_subtree(mapper, value)


cdef int _add_mapped_label_field(
    RecordMapper* mapper, const MappedLabelField* mapping
) except -1 nogil:
    cdef const Document* doc = &mapper.event.doc
    cdef Node value = mapping.rule.extracted_value
    if not (mapping.field.is_list and dom_is_array(doc, value)):
        return _add_mapped_label_value(mapper, mapping, value)
    records_add_anchor(mapper, value)
    cdef Node array = tape_open_container(&mapper.tape, ARRAY)
    cdef Node item = value + 1
    while item < dom_get_end(doc, value):
        _add_mapped_label_value(mapper, mapping, item)
        item = dom_get_next(doc, item)
    return tape_close_container(&mapper.tape, array)


cdef inline bint _has_mapped_label_value(
    const RecordMapper* mapper, const MappedLabelField* mapping
) noexcept nogil:
    cdef Node value = mapping.rule.extracted_value
    return value and not dom_is_null(&mapper.event.doc, value)


cdef int records_add_label(RecordMapper* mapper) except -1 nogil:
    """Add the label member from the extracted values, unless all of them are missing or null."""
    cdef const MappedLabelField* last_present = NULL
    cdef const MappedLabelField* mapping
    cdef size_t present_count = 0
    cdef size_t i
    for i in range(mapper.label_field_count):
        if _has_mapped_label_value(mapper, mapper.label_fields + i):
            last_present = mapper.label_fields + i
            present_count += 1
    if not present_count:
        return 0
    cdef Node last_value = last_present.rule.extracted_value
    records_add_anchor(mapper, last_value)
    tape_add_string(&mapper.tape, mapper.label_key)
    if present_count == 1 and last_present.field == mapper.label_schema.shorthand:
        # An object would be read as the whole label instead of its shorthand field.
        if dom_get_kind(&mapper.event.doc, last_value) == OBJECT:
            error_raise_expected(
                mapper.event, last_value, "a label that is not an object (name one of its fields)"
            )
        return _add_mapped_label_field(mapper, last_present)
    records_add_anchor(mapper, last_value)
    cdef Node label = tape_open_container(&mapper.tape, OBJECT)
    for i in range(mapper.label_field_count):
        mapping = mapper.label_fields + i
        if _has_mapped_label_value(mapper, mapping):
            records_add_anchor(mapper, mapping.rule.extracted_value)
            tape_add_string(&mapper.tape, mapping.key)
            _add_mapped_label_field(mapper, mapping)
    return tape_close_container(&mapper.tape, label)
