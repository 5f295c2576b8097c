# A Python `LabelType`, compiled for code that runs without the GIL.
#
# A label is stored as 4-byte cells:
#
#   | role | presence | field 0 | field 1 | ...
#
# The presence cell has a bit for each field that the label specifies, and the bit LABELLED. A list
# does not fit in a cell, so it is stored in its event's label items, as a count and then the items.
# Its cell holds the 1-based index of that count, or 0 if the list is absent.

from libc.stdint cimport uint32_t
from libc.string cimport memcpy

cdef enum:
    MAX_FIELDS = 30  # Includes the parts of record fields.
    ROLE_CELL = 0
    PRESENCE_CELL = 1
    FIRST_FIELD_CELL = 2
    LABELLED = 1 << 30

cdef uint32_t MISSING_INTEGER = 0xffffffffU

MAX_LABEL_FIELDS = MAX_FIELDS
LABEL_CELL_INDICES = {"role": ROLE_CELL, "given": PRESENCE_CELL, "first field": FIRST_FIELD_CELL}
LABELLED_BIT = LABELLED

# These three enums mirror `vwjson.Role`, `vwjson.Kind` and `vwjson.Refers`.
cdef enum Role:
    NO_ROLE, SHARED, ACTION, SLOT, OBSERVATION, ROLE_COUNT

cdef enum FieldKind:
    FLOAT_FIELD, INTEGER_FIELD, FLAG_FIELD, RECORD_FIELD

cdef enum ReferenceTarget:
    REFERS_TO_NOTHING, REFERS_TO_ACTION, REFERS_TO_SLOT, REFERS_TO_SLOT_ACTION

cdef CString[5] ROLE_NAMES
ROLE_NAMES[:] = [b"", b"shared", b"action", b"slot", b"observation"]


cdef struct LabelField:
    ByteSpan key
    uint32_t bit  # Its bit in the presence cell.
    int cell  # The index of its cell.
    FieldKind kind
    bint is_list
    ReferenceTarget refers
    bint outcome  # Whether specifying it sets LABELLED.
    uint32_t default_cell  # The cell's value when the field is absent.
    uint32_t excludes  # The bits of the fields that are mutually exclusive with this one.
    int same_length_cell  # The cell index of the list that must have the same length, or 0.
    LabelField* parts  # The fields of a record.
    int part_count
    # The "expected" text of error messages.
    const char* expected_placement
    const char* expected_presence
    const char* expected_length
    const char* expected_parts


cdef struct LabelSchema:
    void* owner  # The LabelTable that contains this struct.
    ByteSpan name
    int field_count
    LabelField[MAX_FIELDS] fields  # The top-level fields, followed by the parts of records.
    LabelField* shorthand
    int position_cell  # The cell index of the field that defaults to an action's position, or 0.
    uint32_t roles  # A bit for each permitted Role.
    bint needs_role
    bint lone_role
    bint is_builtin
    uint32_t[ROLE_COUNT] allowed  # Field bits, by role.
    uint32_t[ROLE_COUNT] required  # Field bits, by role.
    uint32_t paired_bits  # The bits of the lists that must have the same length as another.
    size_t label_bytes
    uint32_t[FIRST_FIELD_CELL + MAX_FIELDS] default_cells
    # The "expected" text of error messages.
    const char* expected_shape
    const char* expected_fields
    const char* expected_roles


cdef class LabelTable:
    """Owns the LabelSchema of a `LabelType`, which has already validated its fields."""

    cdef LabelSchema schema
    cdef readonly object label_type
    cdef list keep_alive  # The bytes objects that `schema` points into.

    def __init__(self, label_type, bint is_builtin):
        cdef LabelSchema* schema = &self.schema
        cdef LabelField* field
        cdef int next_part_index = len(label_type.fields)
        keys = [spec.key for spec in label_type.fields]
        self.label_type = label_type
        self.keep_alive = []
        schema.owner = <void*>self
        schema.name = self.encode_span(label_type.name)
        schema.field_count = len(keys)
        schema.label_bytes = 4 * (FIRST_FIELD_CELL + len(keys))
        schema.roles = sum([1 << role for role in label_type.roles])
        schema.needs_role = label_type.needs_role
        schema.lone_role = label_type.lone_role
        schema.is_builtin = is_builtin
        schema.expected_shape = self.encode_cstring(label_type.expected_shape)
        schema.expected_fields = self.encode_cstring(label_type.expected_fields)
        schema.expected_roles = self.encode_cstring(label_type.expected_roles)
        for field_index, spec in enumerate(label_type.fields):
            field = &schema.fields[field_index]
            self.init_field(field, spec, field_index)
            field.cell = FIRST_FIELD_CELL + field_index
            excluded_keys = label_type.get_conflicting_keys(spec)
            field.excludes = sum([1 << keys.index(key) for key in excluded_keys])
            schema.default_cells[field.cell] = 0 if spec.is_list else field.default_cell
            if spec.same_length:
                paired_index = keys.index(spec.same_length)
                field.same_length_cell = FIRST_FIELD_CELL + paired_index
                schema.paired_bits |= field.bit | 1 << paired_index
            if spec.key == label_type.shorthand:
                schema.shorthand = field
            if spec.default == "position":
                schema.position_cell = field.cell
            for role in range(ROLE_COUNT):
                if spec.allows_role(role):
                    schema.allowed[role] |= field.bit
                    if spec.required:
                        schema.required[role] |= field.bit
            field.parts = &schema.fields[0] + next_part_index
            field.part_count = len(spec.parts)
            next_part_index += field.part_count
            for part_index, part in enumerate(spec.parts):
                self.init_field(&field.parts[part_index], part, part_index)

    cdef int init_field(self, LabelField* field, spec, int index) except -1:
        """Set the members that top-level fields and the parts of records have in common."""
        field.key = self.encode_span(spec.key)
        field.bit = 1 << index
        field.kind = spec.kind
        field.is_list = spec.is_list
        field.refers = spec.refers
        field.outcome = spec.outcome
        memcpy(&field.default_cell, <const char*>spec.blank_cell, 4)
        field.expected_placement = self.encode_cstring(spec.expected_placement)
        field.expected_presence = self.encode_cstring(f'the field "{spec.key}"')
        field.expected_length = self.encode_cstring(
            f'"{spec.key}" and "{spec.same_length}" of one length'
        )
        field.expected_parts = self.encode_cstring(spec.expected_parts)
        return 0

    cdef ByteSpan encode_span(self, str text) except *:
        """Return `text` as UTF-8 that lives as long as this object."""
        cdef bytes encoded = text.encode()
        self.keep_alive.append(encoded)
        return ByteSpan(encoded, len(encoded))

    cdef const char* encode_cstring(self, str text) except NULL:
        return <const char*>self.encode_span(text).data


cdef inline const LabelField* label_schema_find_field(
    const LabelField* fields, int field_count, ByteSpan key
) noexcept nogil:
    """Return the one of `fields` that has `key`, or NULL."""
    cdef int i
    for i in range(field_count):
        if span_equals_short(fields[i].key, key):
            return &fields[i]
    return NULL


cdef inline const LabelField* label_schema_get_field(
    const LabelSchema* schema, const char* key
) noexcept nogil:
    """Return the top-level field that has `key`, or NULL."""
    return label_schema_find_field(schema.fields, schema.field_count, span_from_cstring(key))


cdef inline bint label_schema_has_name(const LabelSchema* schema, const char* name) noexcept nogil:
    return schema and span_equals_cstring(schema.name, name)


cdef uint32_t label_schema_get_outcome_bits(const LabelSchema* schema) noexcept nogil:
    """Return the bits of the action, cost and probability fields of a cb or continuous label."""
    cdef const LabelField* probability = label_schema_get_field(schema, "probability")
    if probability == NULL:
        probability = label_schema_get_field(schema, "pdf_value")
    return (
        label_schema_get_field(schema, "action").bit
        | label_schema_get_field(schema, "cost").bit
        | probability.bit
    )


cdef uint32_t EMPTY_LIST = 0


cdef inline const uint32_t* label_cell_get_list(
    const uint32_t* items, uint32_t cell
) noexcept nogil:
    """Return the list that `cell` indexes in its event's `items`: a count, then the items."""
    if not cell:
        return &EMPTY_LIST
    return items + cell - 1


cdef inline float label_cell_to_float(uint32_t cell) noexcept nogil:
    cdef float value = 0
    memcpy(&value, &cell, 4)
    return value
