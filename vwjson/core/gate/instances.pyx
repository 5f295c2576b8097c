# Reading the instances of GATE's Learning Framework into hashed features.
#
#                    in an export                       as a request
#   classification   [element, "label"]                 element
#   sequence         [[element, ...], ["label", ...]]   [element, ...]
#
# An element is a list with a value for each column. It becomes an example, in which each column
# is a namespace: {"value": v}, or a list of words.

from libc.math cimport INFINITY, NAN, isnan
from libc.stdint cimport int64_t, uint8_t, uint32_t

from vwjson.core.json.shim cimport KEY_NAME, PAIR_GAP, PAIR_NAME, WORD_NAME


cdef struct GateInstance:
    Node first_element  # the other elements follow it
    Node first_target  # likewise; 0 if the export has no targets
    size_t element_count


cdef int gate_locate_instance(EventState* event, GateInstance* instance) except -1 nogil:
    """Check the outer structure of the document, and fill `instance`."""
    cdef const Document* doc = &event.doc
    cdef Node elements = ROOT_NODE
    cdef Node targets = 0
    if gate_get_export(event).has_targets:
        if dom_get_kind(doc, ROOT_NODE) != ARRAY or dom_count_items(doc, ROOT_NODE) != 2:
            error_raise_expected(event, ROOT_NODE, "an instance, which is [features, target]")
        elements = ROOT_NODE + 1
        targets = dom_get_next(doc, elements)
    if not gate_get_export(event).is_sequence:
        instance[0] = GateInstance(first_element=elements, first_target=targets, element_count=1)
        return 0
    error_check_kind(event, elements, ARRAY, "a sequence, which is a list of elements")
    instance[0] = GateInstance(
        first_element=elements + 1,
        first_target=targets + 1 if targets else 0,
        element_count=dom_count_items(doc, elements),
    )
    if targets and (
        dom_get_kind(doc, targets) != ARRAY
        or dom_count_items(doc, targets) != instance.element_count
    ):
        error_raise_expected(event, targets, "a list with a label for each element")
    return 0


cdef inline int64_t gate_read_target(EventState* event, Node target) except -1 nogil:
    """Return the 0-based index of a target among the meta file's labels."""
    cdef const WordIndex* labels = gate_get_export(event).labels
    cdef int64_t number = 0  # the index plus 1
    if dom_get_kind(&event.doc, target) == STRING:
        number = word_table_find_slot(labels, dom_get_string(&event.doc, target)).number
    if number == 0:
        error_raise_expected(event, target, "one of the meta file's labels")
    return number - 1


cdef inline int gate_check_element(EventState* event, Node element, bint is_valid) except -1 nogil:
    if not is_valid:
        return error_raise_expected(event, element, gate_get_export(event).expected_element)
    return 0


cdef inline bint _is_gate_boolean(uint8_t kind) noexcept nogil:
    return kind == TRUE_VALUE or kind == FALSE_VALUE


cdef inline int gate_check_nominal(
    EventState* event, const GateColumn* column, Node node
) except -1 nogil:
    """Accept a string or a boolean, and in a list column also an array.

    A GATE attribute without a feature is nominal, but its value is a boolean: whether the
    annotation is present.
    """
    cdef uint8_t kind = dom_get_kind(&event.doc, node)
    if kind == STRING or _is_gate_boolean(kind):
        return 0
    if column.type == GATE_NOMINAL:
        error_raise_expected(event, node, "a string, as the column is nominal")
    return error_check_kind(event, node, ARRAY, "a list of strings")


cdef inline int gate_read_numeric(EventState* event, Node node, double* value) except -1 nogil:
    cdef const Document* doc = &event.doc
    cdef uint8_t kind = dom_get_kind(doc, node)
    if dom_is_number_kind(kind):
        value[0] = dom_get_double(doc, node)
    elif _is_gate_boolean(kind):
        value[0] = kind == TRUE_VALUE
    # Jackson writes numbers that are not finite as strings.
    elif kind == STRING and span_equals_cstring(dom_get_string(doc, node), "NaN"):
        value[0] = NAN
    elif kind == STRING and span_equals_cstring(dom_get_string(doc, node), "Infinity"):
        value[0] = INFINITY
    elif kind == STRING and span_equals_cstring(dom_get_string(doc, node), "-Infinity"):
        value[0] = -INFINITY
    else:
        error_raise_expected(event, node, "a number, true or false, as the column is not nominal")
    return 0


cdef int _add_gate_pair_feature(
    EventState* event, uint32_t seed, ByteSpan key, ByteSpan value
) except -1 nogil:
    """Add the feature of a key with a string value.

    The hasher needs the two adjacent in memory. The key is not in the document, so both are copied.
    """
    cdef Buffer* pairs = &event.scratch
    cdef size_t size = key.size + PAIR_GAP + value.size
    if pairs.capacity - pairs.size <= size:
        # The hasher's queue points into the buffer, so it is flushed before the buffer is reused.
        event_flush_features(event)
        pairs.size = 0
        buffer_reserve(pairs, size + 4096)
    cdef uint8_t* pair = <uint8_t*>buffer_push(pairs, size)
    span_copy_padded(pair, key)
    span_copy_padded(pair + key.size + PAIR_GAP, value)
    return event_add_feature(event, PAIR_NAME, seed, ByteSpan(pair, key.size), value.size, 1)


cdef int _walk_gate_column(EventState* event, const GateColumn* column, Node node) except -1 nogil:
    """Add the features of one column's value, as a namespace."""
    cdef const Document* doc = &event.doc
    cdef Namespace namespace = walk_make_namespace(event, column.namespace)
    cdef ByteSpan key = gate_get_export(event).value_key
    cdef uint8_t kind = dom_get_kind(doc, node)
    cdef double number = 0
    cdef float value = 0
    cdef ByteSpan word
    cdef Node item
    if gate_is_string_column(column):
        gate_check_nominal(event, column, node)
    else:
        gate_read_numeric(event, node, &number)
    if kind == ARRAY:
        for item in range(node + 1, dom_get_end(doc, node)):
            error_check_kind(event, item, STRING, "a string")
            word = dom_get_string(doc, item)
            event_add_feature(
                event, WORD_NAME, namespace.hash, ByteSpan(word.data, 0), word.size, 1
            )
    elif dom_is_number_kind(kind) or _is_gate_boolean(kind):
        value = dom_get_float(doc, node, kind) if dom_is_number_kind(kind) else kind == TRUE_VALUE
        error_check_finite(event, node, value)
        if event_keeps_value(&event.walk.hasher.queue, value):
            event_add_feature(event, KEY_NAME, namespace.hash, key, 0, value)
    elif gate_is_string_column(column):
        _add_gate_pair_feature(event, namespace.hash, key, dom_get_string(doc, node))
    elif not isnan(number):  # NaN is a missing value, which produces no feature.
        error_raise_expected(event, node, "a number that is finite as a float32")
    return event_end_run(event, &namespace, node)


cdef int _walk_gate_element(EventState* event, Node element) except -1 nogil:
    """Add an element as an example."""
    cdef const Document* doc = &event.doc
    cdef const GateExport* export = gate_get_export(event)
    cdef Node node = element + 1
    cdef Example* example = event_begin_example(event, element, NO_ROLE)
    cdef size_t i
    gate_check_element(event, element, is_valid=dom_get_kind(doc, element) == ARRAY)
    gate_check_element(
        event, element, is_valid=dom_count_items(doc, element) == export.column_count
    )
    for i in range(export.column_count):
        if not export.columns[i].is_training_only:
            _walk_gate_column(event, &export.columns[i], node)
        node = dom_get_next(doc, node)
    return event_end_example(event, example)


cdef int gate_read_instance(EventState* event) except -1 nogil:
    """Read the document as an event, with a multiclass label for each target."""
    cdef GateInstance instance
    cdef LabelBuilder label
    cdef int64_t class_number
    cdef size_t i
    gate_locate_instance(event, &instance)
    event.is_flat = not gate_get_export(event).is_sequence
    cdef Node element = instance.first_element
    for _ in range(instance.element_count):
        _walk_gate_element(event, element)
        element = dom_get_next(&event.doc, element)
    if instance.element_count == 0:
        event.kind = NO_EXAMPLES_LINE
    elif instance.first_target:
        label_init_cells(event, label_find_schema(event, ByteSpan(b"multiclass", 10)))
        for i in range(instance.element_count):
            label_begin_example(event, &label, i, instance.first_target + i)
            # VW numbers classes from 1.
            class_number = gate_read_target(event, instance.first_target + i) + 1
            label_set_integer(event, &label, event.labels.schema.shorthand, class_number)
            label_end_example(event, &label)
    return 0


cdef int gate_write_element(EventState* event, Buffer* out, Node element) except -1 nogil:
    """Write an element that `gate_read_instance` has checked, as the members of a ujson example."""
    cdef Document* doc = &event.doc
    cdef const GateExport* export = gate_get_export(event)
    cdef const GateColumn* column
    cdef Node node = element + 1
    cdef size_t i
    for i in range(export.column_count):
        column = &export.columns[i]
        if not column.is_training_only:
            json_write_separator(out)
            json_write_string(out, column.namespace)
            buffer_append_byte(out, c':')
            if dom_get_kind(doc, node) == ARRAY:
                json_copy_value(out, doc, node)
            elif dom_get_kind(doc, node) == STRING and not gate_is_string_column(column):
                buffer_append_cstring(out, "null")  # "NaN", a missing value
            else:
                buffer_append_byte(out, c'{')
                json_write_key(out, <const char*>export.value_key.data)
                json_copy_value(out, doc, node)
                buffer_append_byte(out, c'}')
        node = dom_get_next(doc, node)
    return 0
