# Writing an example as a record of VW's binary cache, which is little-endian.
#
#   | size | label | tag size | tag | "0", or "1" to end an event | group count | groups...
#   a group:   | byte | size | features...
#   a feature: | varint of zigzag(index - previous) << 2 | kind | the value, unless it is 1 or -1

from libc.float cimport FLT_MAX
from libc.math cimport NAN
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

cdef enum:
    SHARED_ACTION_HASH = 357971040  # VW's hash of "shared"
    FLOAT_ONE_BITS = 0x3f800000
    MAX_CACHE_FEATURE_BYTES = 9
    CACHE_GROUP_HEADER_BYTES = 9


cdef inline int _append_cache_float(Buffer* output, float value) except -1 nogil:
    return buffer_append(output, &value, 4)


cdef inline int _write_cache_cell(ExportState* export, const LabelField* field) except -1 nogil:
    return buffer_append_u32(export.output, export_get_cell(export, field))


cdef inline int _write_cache_list(ExportState* export, const LabelField* field) except -1 nogil:
    cdef const uint32_t* items = export_get_list(export, field)
    return buffer_append(export.output, items, 4 + 4 * <size_t>items[0])


cdef int _write_cache_action_scores(ExportState* export) except -1 nogil:
    """Write a slot's actions, each with its probability."""
    cdef Buffer* output = export.output
    cdef const uint32_t* actions = export_get_list(export, export.fields.actions)
    cdef size_t i
    buffer_append_u32(output, actions[0])
    for i in range(actions[0]):
        buffer_append_u32(output, actions[1 + i])
        buffer_append_u32(output, export_get_list(export, export.fields.probabilities)[1 + i])
    return 0


cdef inline int _write_cache_cost(
    ExportState* export, float cost, uint32_t class_number
) except -1 nogil:
    _append_cache_float(export.output, cost)
    buffer_append_u32(export.output, class_number)
    return buffer_append_u64(export.output, 0)


cdef int _write_cache_cs_label(ExportState* export) except -1 nogil:
    cdef const uint32_t* costs = export_get_list(export, export.fields.costs)
    cdef float cost
    cdef size_t i
    if export.role != NO_ROLE and not costs[0]:
        buffer_append_u32(export.output, 1)
        cost = -FLT_MAX if export.role == SHARED else FLT_MAX
        return _write_cache_cost(export, cost, export.action_number)
    buffer_append_u32(export.output, costs[0])
    for i in range(costs[0]):
        cost = export_decode_float(costs[2 + 2 * i], FLT_MAX)
        _write_cache_cost(export, cost, export_decode_integer(costs[1 + 2 * i]))
    return 0


cdef int _write_cache_cb_label(ExportState* export) except -1 nogil:
    cdef CbEntry entry = CbEntry(  # the marker of a shared example
        cost=FLT_MAX,
        action=SHARED_ACTION_HASH if export.label_type == VW_CB else 0,
        probability=-1,
        unused=0,
    )
    cdef size_t count = 1 if export.role == SHARED else export_count_cb_entries(export)
    cdef size_t i
    buffer_append_u32(export.output, count)
    for i in range(count):
        if export.role != SHARED:
            entry = export_get_cb_entry(export, i)
        buffer_append(export.output, &entry, sizeof(CbEntry))
    return _append_cache_float(export.output, export_get_weight(export))


cdef int _write_cache_ccb_label(ExportState* export) except -1 nogil:
    cdef Buffer* output = export.output
    cdef bint has_outcome = export_get_list(export, export.fields.actions)[0] != 0
    buffer_append_byte(output, export.role)
    buffer_append_byte(output, has_outcome)
    if has_outcome:
        _append_cache_float(output, export_get_float(export, export.fields.cost, FLT_MAX))
        _write_cache_action_scores(export)
    _write_cache_list(export, export.fields.included)
    return _append_cache_float(output, export_get_weight(export))


cdef int _write_cache_slates_label(ExportState* export) except -1 nogil:
    cdef Buffer* output = export.output
    buffer_append_byte(output, export.role)
    _append_cache_float(output, export_get_weight(export))
    buffer_append_byte(output, export_has_slate_cost(export))
    _append_cache_float(output, export_get_float(export, export.fields.cost, 0))
    buffer_append_u32(output, export_decode_integer(export_get_cell(export, export.fields.slot_id)))
    return _write_cache_action_scores(export)


cdef int _write_cache_continuous_label(ExportState* export) except -1 nogil:
    cdef Buffer* output = export.output
    cdef const uint32_t* pdf = export_get_valid_pdf(export)
    cdef const LabelField* field
    cdef size_t i
    buffer_append_u32(output, export_has_outcome(export))
    if export_has_outcome(export):
        for i in range(3):
            field = export_get_outcome_field(export, i)
            _append_cache_float(output, export_get_float(export, field, 0))
    buffer_append_u32(output, pdf[0])
    for i in range(3 * <size_t>pdf[0]):
        _append_cache_float(output, export_decode_float(pdf[1 + i], 0))
    return _append_cache_float(output, export_get_float(export, export.fields.chosen_action, NAN))


cdef int _write_cache_label(ExportState* export) except -1 nogil:
    cdef Buffer* output = export.output
    if export.label_type == VW_SIMPLE:
        _append_cache_float(output, export_get_float(export, export.fields.label, FLT_MAX))
        _append_cache_float(output, export_get_weight(export))
        _write_cache_cell(export, export.fields.initial)
    elif export.label_type == VW_MULTICLASS:
        _write_cache_cell(export, export.fields.label)
        _append_cache_float(output, export_get_weight(export))
    elif export.label_type == VW_MULTILABEL:
        _write_cache_list(export, export.fields.labels)
    elif export.label_type == VW_CS:
        _write_cache_cs_label(export)
    elif export.label_type == VW_CB:
        _write_cache_cb_label(export)
    elif export.label_type == VW_CB_EVAL:
        buffer_append_u32(
            output, export_decode_integer(export_get_cell(export, export.fields.action))
        )
        _write_cache_cb_label(export)
    elif export.label_type == VW_IGL:
        _write_cache_cb_label(export)
        buffer_append_byte(output, export.role == OBSERVATION)
        buffer_append_byte(output, export_get_cell(export, export.fields.definitely_bad))
    elif export.label_type == VW_CCB:
        _write_cache_ccb_label(export)
    elif export.label_type == VW_SLATES:
        _write_cache_slates_label(export)
    elif export.label_type == VW_CONTINUOUS:
        _write_cache_continuous_label(export)
    return 0


cdef int _write_cache_tag(ExportState* export) except -1 nogil:
    """Write the tag, with a leading space if VW could execute it as a `save` command."""
    cdef Buffer* output = export.output
    cdef bint is_changed = export_has_save_tag(export)
    cdef size_t prefix_size = 1 if is_changed else 0
    cdef size_t i
    buffer_append_u64(output, prefix_size + export.tag.size)
    buffer_append(output, b" ", prefix_size)
    buffer_append(output, export.tag.data, export.tag.size)
    if export.is_for_run:  # VW copies the tag into a line of predictions
        for i in range(output.size - export.tag.size, output.size):
            if output.data[i] == c'\n' or output.data[i] == c'\r':
                output.data[i] = c' '
                is_changed = True
    export.changed_tag_count += is_changed
    return 0


cdef inline uint8_t* _write_cache_feature(
    uint8_t* position, int64_t index_delta, uint32_t value_bits
) noexcept nogil:
    """Write a feature and return its end. The bytes after it, or the padding, are overwritten."""
    cdef uint64_t is_unit = value_bits & 0x7fffffffU == FLOAT_ONE_BITS
    cdef uint64_t varint = (<uint64_t>index_delta << 1 ^ <uint64_t>(index_delta >> 63)) << 2
    varint |= (value_bits >> 31 & is_unit) | (is_unit ^ 1) << 1
    cdef size_t extra_bytes = 0
    # Deltas within an array are small. Deltas between hashes are large, and their lengths are
    # unpredictable, so the code for them is branch-free.
    if varint >> 7:
        extra_bytes = 1 + (varint >> 14 != 0) + (varint >> 21 != 0) + (varint >> 28 != 0)
        # A varint has a continuation bit after every seven bits. Each addition shifts the bits
        # above one boundary left by one, which makes room for one continuation bit.
        varint += varint & ~0x7fULL
        varint += varint & ~0x7fffULL
        varint += varint & ~0x7fffffULL
        varint += varint & ~0x7fffffffULL
        varint |= 0x80808080ULL >> (32 - 8 * extra_bytes)
    memcpy(position, &varint, 8)
    memcpy(position + extra_bytes + 1, &value_bits, 4)
    return position + extra_bytes + 5 - 4 * is_unit


cdef inline void _backfill_cache_size(uint8_t* size_field, const uint8_t* end) noexcept nogil:
    """Set the eight-byte `size_field` to the number of bytes between it and `end`."""
    cdef uint64_t size = end - size_field - 8
    memcpy(size_field, &size, 8)


cdef int _write_cache_groups(ExportState* export, size_t feature_count) except -1 nogil:
    cdef const int64_t* feature_offsets = store_get_offsets(export.store, NAMESPACE_OFFSETS)
    cdef const uint32_t* indices = <uint32_t*>export.store.columns[<int>INDICES].data
    cdef const uint32_t* values = <uint32_t*>export.store.columns[<int>VALUES].data
    cdef int64_t run, feature, previous_index, index
    cdef size_t i
    cdef uint8_t* header
    buffer_reserve(
        export.output,
        CACHE_GROUP_HEADER_BYTES * export.group_count + MAX_CACHE_FEATURE_BYTES * feature_count,
    )
    cdef uint8_t* position = export.output.data + export.output.size
    for i in range(export.group_count):
        header = position
        previous_index = 0
        run = export.first_runs[export.groups[i]]
        header[0] = export.groups[i]
        position += CACHE_GROUP_HEADER_BYTES
        while run >= 0:
            for feature in range(feature_offsets[run], feature_offsets[run + 1]):
                index = indices[feature]
                position = _write_cache_feature(position, index - previous_index, values[feature])
                previous_index = index
            run = export_get_next_run(export, run)
        _backfill_cache_size(header + 1, position)
    export.output.size = position - export.output.data
    return 0


cdef int cache_write_example(
    ExportState* export, size_t feature_count, bint ends_event
) except -1 nogil:
    cdef Buffer* output = export.output
    cdef size_t start = output.size
    buffer_push(output, 8)
    _write_cache_label(export)
    _write_cache_tag(export)
    buffer_append_byte(output, c'1' if ends_event else c'0')
    buffer_append_byte(output, export.group_count)  # UTF-8 has fewer than 256 first bytes
    _write_cache_groups(export, feature_count)
    _backfill_cache_size(output.data + start, output.data + output.size)
    return 0
