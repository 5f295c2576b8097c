# The description of a GATE export, from its meta file: columns, vocabularies and labels.

cdef enum GateColumnType:
    GATE_NOMINAL, GATE_LIST, GATE_NUMERIC, GATE_BOOLEAN

cdef tuple GATE_COLUMN_TYPE_NAMES = ("nominal", "list", "numeric", "bool")

cdef enum GateTruncation:
    # Which items are removed from a list that is longer than `max_length`.
    GATE_TRUNCATE_RIGHT, GATE_TRUNCATE_LEFT, GATE_TRUNCATE_BOTH, GATE_TRUNCATE_MIDDLE

cdef tuple GATE_TRUNCATION_NAMES = ("right", "left", "both", "middle")


cdef struct GateColumn:
    GateColumnType type
    ByteSpan namespace
    bint is_training_only
    const WordIndex* vocabulary  # for reading into indices; otherwise NULL
    size_t max_length  # of a list; 0 for no limit
    GateTruncation truncation


cdef struct GateExport:
    const GateColumn* columns
    size_t column_count
    const WordIndex* labels
    bint is_sequence
    bint has_targets
    ByteSpan value_key  # "value", with padding
    const char* expected_element  # describes a valid element, in error messages


cdef inline const GateExport* gate_get_export(const EventState* event) noexcept nogil:
    return <const GateExport*>event.settings.format.settings


cdef inline bint gate_is_string_column(const GateColumn* column) noexcept nogil:
    """Return whether the column is nominal or a list."""
    return column.type <= GATE_LIST
