# Writing numbers and labels in VW's text format.

from libc.float cimport FLT_MAX
from libc.math cimport fabs, frexp, isnan, rint
from libc.stdint cimport uint32_t, uint64_t


cdef inline void export_set_text_error(ExportState* export, const char* found) noexcept nogil:
    """Reject the current event because it has `found`, which only a cache can represent."""
    export_set_error(export, "data that VW's text can represent", found, is_text_only=True)


cdef int _write_hex_float(Buffer* output, double magnitude) except -1 nogil:
    cdef const char* hex_digits = b"0123456789abcdef"
    cdef int exponent = 0
    cdef int shift
    cdef uint32_t mantissa = <uint32_t>(frexp(magnitude, &exponent) * (1 << 25))
    buffer_append_cstring(output, "0x1.")
    for shift in range(20, -1, -4):
        buffer_append_byte(output, hex_digits[mantissa >> shift & 15])
    buffer_append_cstring(output, "p" if exponent > 0 else "p-")
    return buffer_append_decimal(output, abs(exponent - 1))


cdef int export_write_float(ExportState* export, const char* prefix, float value) except -1 nogil:
    """Write `prefix` and `value`, in a form that VW parses to exactly the same float.

    VW's own parser rounds fractions incorrectly, but it leaves `e+0` and hex to the C library.
    """
    cdef Buffer* output = export.output
    cdef double magnitude = fabs(value)
    cdef uint64_t scale = float_find_decimal_scale(value)
    cdef size_t point_offset
    buffer_append_cstring(output, prefix)
    if isnan(value):
        export_set_text_error(export, "NaN")
        return 0
    if value < 0:
        buffer_append_byte(output, c'-')
    if not scale:
        return _write_hex_float(output, magnitude)
    cdef uint64_t digits = <uint64_t>rint(magnitude * scale)
    buffer_append_decimal(output, digits // scale)
    if scale > 1:
        # Adding `scale` preserves the fraction's leading zeros. Its 1 then becomes the point.
        point_offset = output.size
        buffer_append_decimal(output, scale + digits % scale)
        output.data[point_offset] = c'.'
        buffer_append_cstring(output, "e+0")
    return 0


cdef int _write_integer(ExportState* export, const char* prefix, uint32_t value) except -1 nogil:
    buffer_append_cstring(export.output, prefix)
    return buffer_append_decimal(export.output, value)


cdef int _write_class(
    ExportState* export, const char* prefix, uint32_t class_number
) except -1 nogil:
    """Write a class. With `--named_labels`, VW's text parser accepts only its name."""
    if export.named_labels == NULL:
        return _write_integer(export, prefix, class_number)
    if not 1 <= class_number <= export.named_labels.count:
        export_set_text_error(export, "a class that --named_labels does not name")
        return 0
    cdef ByteSpan name = export.named_labels.texts[class_number - 1]
    buffer_append_cstring(export.output, prefix)
    return buffer_append(export.output, name.data, name.size)


cdef int _write_integer_list(
    ExportState* export, const char* prefix, const uint32_t* items
) except -1 nogil:
    """Write `prefix` and the comma-separated items, or nothing if the list is empty."""
    cdef size_t i
    for i in range(items[0]):
        _write_integer(export, <const char*>"," if i else prefix, items[1 + i])
    return 0


cdef int _write_probability(ExportState* export, float probability) except -1 nogil:
    if not 0 <= probability <= 1:
        export_set_text_error(export, "a probability that is missing or outside 0 to 1")
    return export_write_float(export, ":", probability)


cdef inline void _require_unit_weight(ExportState* export) noexcept nogil:
    if export_get_weight(export) != 1:
        export_set_text_error(export, "a weight")


cdef int _write_simple_label(ExportState* export) except -1 nogil:
    cdef float weight = export_get_weight(export)
    cdef float initial = export_get_float(export, export.fields.initial, 0)
    if export_has_field(export, export.fields.label) or weight != 1 or initial != 0:
        export_write_float(export, "", export_get_float(export, export.fields.label, FLT_MAX))
    if weight != 1 or initial != 0:
        export_write_float(export, " ", weight)
    if initial != 0:
        export_write_float(export, " ", initial)
    return 0


cdef int _write_multiclass_label(ExportState* export) except -1 nogil:
    cdef float weight = export_get_weight(export)
    if not export_has_field(export, export.fields.label):
        _require_unit_weight(export)
        return 0
    _write_class(export, "", export_get_cell(export, export.fields.label))
    if weight != 1:
        export_write_float(export, " ", weight)
    return 0


cdef int _write_cs_label(ExportState* export) except -1 nogil:
    cdef const uint32_t* costs = export_get_list(export, export.fields.costs)
    cdef float cost
    cdef size_t i
    if export.role == ACTION and not costs[0]:
        _write_class(export, "", export.action_number)
    for i in range(costs[0]):
        _write_class(export, " " if i else "", export_decode_integer(costs[1 + 2 * i]))
        cost = label_cell_to_float(costs[2 + 2 * i])
        if not isnan(cost):
            export_write_float(export, ":", cost)
    return 0


cdef int _write_cb_label(ExportState* export) except -1 nogil:
    cdef CbEntry entry
    cdef size_t i
    _require_unit_weight(export)
    for i in range(export_count_cb_entries(export)):
        entry = export_get_cb_entry(export, i)
        _write_integer(export, " " if i or export.label_type == VW_CB_EVAL else "", entry.action)
        if entry.cost != FLT_MAX or entry.probability != 0:
            export_write_float(export, ":", entry.cost)
            _write_probability(export, entry.probability)
    return 0


cdef int _write_slot_outcome_text(ExportState* export) except -1 nogil:
    """Write a slot's actions, each with its probability. In ccb, the first also has the cost."""
    cdef const uint32_t* actions = export_get_list(export, export.fields.actions)
    cdef const uint32_t* probabilities = export_get_list(export, export.fields.probabilities)
    cdef float total = 0
    cdef float probability
    cdef size_t i
    for i in range(actions[0]):
        _write_integer(export, "," if i else " ", actions[1 + i])
        if i == 0 and export.label_type == VW_CCB:
            export_write_float(export, ":", export_get_float(export, export.fields.cost, FLT_MAX))
        probability = label_cell_to_float(probabilities[1 + i])
        _write_probability(export, probability)
        total += probability
    if actions[0] > 1 and not fabs(total - 1) < 0.9e-4:
        export_set_text_error(export, "probabilities that do not sum to 1")
    return 0


cdef int _write_role(ExportState* export, const char* prefix) except -1 nogil:
    _require_unit_weight(export)
    buffer_append_cstring(export.output, prefix)
    return buffer_append_cstring(export.output, ROLE_NAMES[<int>export.role])


cdef int _write_slates_label(ExportState* export) except -1 nogil:
    _write_role(export, "slates ")
    if export_has_field(export, export.fields.cost):
        export_write_float(export, " ", export_get_float(export, export.fields.cost, 0))
    if export.role == ACTION:
        _write_integer(
            export, " ", export_decode_integer(export_get_cell(export, export.fields.slot_id))
        )
    return _write_slot_outcome_text(export)


cdef int _write_continuous_label(ExportState* export) except -1 nogil:
    cdef const uint32_t* pdf = export_get_valid_pdf(export)
    cdef bint has_chosen_action = export_has_field(export, export.fields.chosen_action)
    cdef float value
    cdef size_t i
    if export_has_outcome(export) or pdf[0] or has_chosen_action:
        buffer_append_cstring(export.output, "ca")
    if export_get_float(export, export.fields.probability, 0) < 0:
        export_set_text_error(export, "a negative density")
    if export_has_outcome(export):
        for i in range(3):
            value = export_get_float(export, export_get_outcome_field(export, i), 0)
            export_write_float(export, ":" if i else " ", value)
    if pdf[0]:
        buffer_append_cstring(export.output, " pdf")
    for i in range(3 * <size_t>pdf[0]):
        export_write_float(export, ":" if i % 3 else " ", export_decode_float(pdf[1 + i], 0))
    if has_chosen_action:
        value = export_get_float(export, export.fields.chosen_action, 0)
        export_write_float(export, " chosen_action ", value)
    return 0


cdef int export_write_label(ExportState* export) except -1 nogil:
    if export.role == SHARED and (export.label_type == VW_CS or export.label_type == VW_CB):
        buffer_append_cstring(export.output, "shared")
    if export.label_type == VW_SIMPLE:
        _write_simple_label(export)
    elif export.label_type == VW_MULTICLASS:
        _write_multiclass_label(export)
    elif export.label_type == VW_MULTILABEL:
        _write_integer_list(export, "", export_get_list(export, export.fields.labels))
    elif export.label_type == VW_CS:
        _write_cs_label(export)
    elif export.label_type == VW_CB:
        _write_cb_label(export)
    elif export.label_type == VW_CB_EVAL:
        if not export_count_cb_entries(export):
            export_set_text_error(export, "a cb_eval example without costs")
        _write_integer(
            export, "", export_decode_integer(export_get_cell(export, export.fields.action))
        )
        _write_cb_label(export)
    elif export.label_type == VW_IGL:
        export_set_text_error(export, "a cb_with_observations label")
    elif export.label_type == VW_CCB:
        _write_role(export, "ccb ")
        _write_slot_outcome_text(export)
        _write_integer_list(export, " ", export_get_list(export, export.fields.included))
    elif export.label_type == VW_SLATES:
        _write_slates_label(export)
    elif export.label_type == VW_CONTINUOUS:
        _write_continuous_label(export)
    return 0
