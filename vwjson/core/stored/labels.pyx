# Rebuilding label cells from one stored column per field, and validating the invariants that the
# writers rely on.

from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memcpy

from vwjson.core.json.shim cimport unlikely

from vwjson.lazy import np


cdef struct StoredLabels:
    const LabelSchema* schema
    StoredArray role_codes, roles  # The Role of a row is `roles[role_codes[row]]`.
    StoredArray labelled
    # These are in the order of `schema.fields`, including the parts of records.
    StoredArray[MAX_FIELDS] offsets, values
    int64_t[MAX_FIELDS] item_counts


cdef StoredArray _get_field_values_array(
    dict arrays, str name, const LabelField* field, int64_t count
) except *:
    if field.kind == FLAG_FIELD:
        return stored_get_array(arrays, name, np.uint8, (count + 7) // 8)
    dtype = np.float32 if field.kind == FLOAT_FIELD else np.int64
    return stored_get_array(arrays, name, dtype, count)


cdef int stored_bind_labels(
    StoredLabels* labels, LabelTable table, dict arrays, int64_t row_count
) except -1:
    """Point `labels` at the label columns in `arrays`."""
    cdef const LabelField* fields = &table.schema.fields[0]
    cdef const LabelField* part
    cdef int i
    labels.schema = &table.schema
    labels.role_codes = stored_get_array(arrays, "labels.type", np.int32, row_count)
    labels.roles = stored_get_array(arrays, "roles", np.uint8, 0)
    labels.labelled = stored_get_array(arrays, "labels.labelled", np.uint8, (row_count + 7) // 8)
    for i, spec in enumerate(table.label_type.fields):
        name = f"labels.{spec.name}"
        count = row_count
        if spec.is_list:
            labels.offsets[i] = stored_get_array(arrays, f"{name}.offsets", np.int64, row_count + 1)
            name = f"{name}.values"
            count = max(0, stored_get_int64(&labels.offsets[i], row_count))
            labels.item_counts[i] = count
        part = fields[i].parts
        for part_spec in spec.parts:
            labels.values[part - fields] = _get_field_values_array(
                arrays, f"{name}.{part_spec.name}", part, count
            )
            part += 1
        if not spec.parts:
            labels.values[i] = _get_field_values_array(arrays, name, fields + i, count)
    return 0


cdef inline int64_t _read_stored_cell(
    const StoredArray* values, const LabelField* field, int64_t index
) except -1 nogil:
    if not stored_is_valid(values, index):
        return field.default_cell
    if field.kind == FLOAT_FIELD:
        return memory_load_u32(values.data + 4 * index)
    if field.kind == FLAG_FIELD:
        return bitmap_get_bit(values.data, index)
    if unlikely(not -1 <= stored_get_int64(values, index) < MISSING_INTEGER):
        stored_raise_corruption("a label has an integer out of range")
    return <uint32_t>stored_get_int64(values, index)


cdef int _copy_stored_scalars(
    const StoredLabels* labels, uint8_t* first_label, ItemRange rows
) except -1 nogil:
    """Write the role, presence and scalar cells of `rows`.

    Files do not store presence bits, so a field counts as present if it differs from its default.
    """
    cdef const LabelSchema* schema = labels.schema
    cdef size_t label_bytes = schema.label_bytes
    cdef uint32_t* cells = <uint32_t*>first_label
    cdef size_t offset
    cdef uint32_t cell, role_code
    cdef int64_t row
    cdef LabelField field
    cdef StoredArray values
    cdef int i
    for row in range(rows.start, rows.stop):
        for offset in range(0, label_bytes, 32):  # Fixed-size copies, as in `label_init_cells`.
            memcpy(<uint8_t*>cells + offset, <const uint8_t*>schema.default_cells + offset, 32)
        if stored_is_valid(&labels.role_codes, row):
            role_code = memory_load_u32(labels.role_codes.data + 4 * row)
            if unlikely(role_code >= labels.roles.count):
                stored_raise_corruption("an example has an unknown role")
            cells[<int>ROLE_CELL] = labels.roles.data[role_code]
        cells[<int>PRESENCE_CELL] = LABELLED * bitmap_get_bit(labels.labelled.data, row)
        cells += label_bytes // 4
    for i in range(schema.field_count):
        field = schema.fields[i]
        if field.is_list:
            continue
        values = labels.values[i]
        cells = <uint32_t*>first_label
        for row in range(rows.start, rows.stop):
            cell = _read_stored_cell(&values, &field, row)
            cells[field.cell] = cell
            cells[<int>PRESENCE_CELL] |= field.bit * (cell != field.default_cell)
            cells += label_bytes // 4
    return 0


cdef int _copy_stored_list(
    const StoredLabels* labels,
    int field_index,
    int64_t row,
    uint32_t* cells,
    Buffer* out,
    size_t event_offset,
) except -1 nogil:
    """Append one list of `row` to `out`, in which the event's items start at `event_offset`."""
    cdef const LabelField* fields = &labels.schema.fields[0]
    cdef const LabelField* field = fields + field_index
    cdef const LabelField* parts = field
    cdef ItemRange items
    cdef int64_t item
    cdef int i
    if field.part_count:
        parts = field.parts
    stored_get_item_range(
        &labels.offsets[field_index], row, row + 1, labels.item_counts[field_index], &items
    )
    if items.start == items.stop and not (field.outcome and cells[<int>PRESENCE_CELL] & LABELLED):
        return 0
    if out.size - event_offset + 128 * (items.stop - items.start) >= 1ULL << 33:
        stored_raise_corruption("a label is too long")
    cells[field.cell] = (out.size - event_offset) // 4 + 1
    cells[<int>PRESENCE_CELL] |= field.bit
    buffer_append_u32(out, items.stop - items.start)
    for item in range(items.start, items.stop):
        for i in range(max(field.part_count, 1)):
            buffer_append_u32(
                out, _read_stored_cell(&labels.values[parts + i - fields], parts + i, item)
            )
    return 0


cdef int _validate_stored_lists(
    const LabelSchema* schema,
    const uint32_t* cells,
    const uint32_t* items,
    const size_t* role_counts,
) except -1 nogil:
    """Validate one label's list lengths, and its references against the event's `role_counts`."""
    cdef const LabelField* field
    cdef const uint32_t* values
    cdef size_t i, value_count
    cdef int field_index
    for field_index in range(schema.field_count):
        field = &schema.fields[field_index]
        if field.is_list:
            values = label_cell_get_list(items, cells[field.cell])
            value_count = values[0]
            values += 1
        else:
            values = cells + field.cell
            value_count = cells[<int>PRESENCE_CELL] & field.bit != 0
        if field.same_length_cell and (
            value_count != label_cell_get_list(items, cells[field.same_length_cell])[0]
        ):
            stored_raise_corruption("two lists of a label differ in length")
        if not field.refers:
            continue
        for i in range(value_count):
            if values[i] >= role_counts[<int>(SLOT if field.refers == REFERS_TO_SLOT else ACTION)]:
                stored_raise_corruption("a label refers to an action or slot that does not exist")
    return 0


cdef int _validate_stored_roles(
    const LabelSchema* schema, uint8_t* first_label, size_t example_count, size_t* role_counts
) except -1 nogil:
    """Validate one event's roles as `label_validate_event` does, and add them to `role_counts`.

    Also marks a field as absent if it only holds its default, the action's position.
    """
    cdef uint32_t* cells
    cdef uint32_t role
    cdef uint32_t previous_role = NO_ROLE
    cdef uint32_t position_bit = 0
    cdef size_t i
    if schema.position_cell:
        position_bit = schema.fields[schema.position_cell - FIRST_FIELD_CELL].bit
    for i in range(example_count):
        cells = <uint32_t*>(first_label + i * schema.label_bytes)
        role = cells[<int>ROLE_CELL]
        if unlikely(
            role >= ROLE_COUNT
            or role != NO_ROLE and schema.roles >> role & 1 == 0
            or role == NO_ROLE and schema.roles != 0 and example_count > 1
            or i and (role < previous_role or role == SHARED or previous_role == OBSERVATION)
            or cells[<int>PRESENCE_CELL] & ~(schema.allowed[role] | LABELLED)
            or schema.required[role] & ~cells[<int>PRESENCE_CELL]
        ):
            stored_raise_corruption("an event's roles are out of order, or do not match its labels")
        role_counts[role] += 1
        previous_role = role
        if role == ACTION and cells[<int>PRESENCE_CELL] & (position_bit | LABELLED) == position_bit:
            cells[<int>PRESENCE_CELL] ^= position_bit * (
                cells[schema.position_cell] == role_counts[role]
            )
    return 0


cdef int stored_copy_labels(
    const StoredLabels* labels, ColumnStore* target, size_t first_event, ItemRange rows
) except -1 nogil:
    """Append the labels of `rows`, which are the examples of `target` from `first_event` on."""
    cdef const LabelSchema* schema = labels.schema
    cdef const int64_t* event_offsets = store_get_offsets(target, EVENT_OFFSETS)
    cdef Buffer* items = &target.columns[<int>LABEL_ITEMS]
    cdef size_t label_bytes = schema.label_bytes
    cdef uint8_t* first_label = <uint8_t*>buffer_push(
        &target.columns[<int>LABEL_CELLS], label_bytes * (rows.stop - rows.start)
    )
    cdef size_t event, event_offset, example, example_count
    cdef uint32_t* cells
    cdef const LabelField* field
    cdef int64_t row = rows.start
    cdef size_t[ROLE_COUNT] role_counts
    cdef int[MAX_FIELDS] list_fields
    cdef int list_count = 0
    cdef int i
    cdef bint has_constraints = False
    _copy_stored_scalars(labels, first_label, rows)
    for i in range(schema.field_count):
        field = &schema.fields[i]
        has_constraints |= field.refers or field.same_length_cell
        if field.is_list and (labels.item_counts[i] or field.outcome):
            list_fields[list_count] = i
            list_count += 1
    for event in range(first_event, store_get_count(target, EVENT_OFFSETS)):
        event_offset = items.size
        example_count = event_offsets[event + 1] - event_offsets[event]
        if list_count:
            for example in range(example_count):
                cells = <uint32_t*>(first_label + example * label_bytes)
                for i in range(list_count):
                    _copy_stored_list(
                        labels, list_fields[i], row + example, cells, items, event_offset
                    )
        role_counts[:] = [0, 0, 0, 0, 0]
        _validate_stored_roles(schema, first_label, example_count, role_counts)
        if has_constraints:
            for example in range(example_count):
                cells = <uint32_t*>(first_label + example * label_bytes)
                _validate_stored_lists(
                    schema, cells, <uint32_t*>(items.data + event_offset), role_counts
                )
        buffer_append_u64(&target.columns[<int>ITEM_OFFSETS], items.size // 4)
        first_label += example_count * label_bytes
        row += example_count
    return 0
