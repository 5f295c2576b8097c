# Loading a row of an Arrow record batch as the tape that the row's JSON would have.
#
# Python has already cast the columns to the types in `CELL_TYPES`.

cimport cython
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint64_t
from libc.string cimport memcpy

from vwjson.core.json.shim cimport likely


cdef extern from "records/arrow.h" namespace "vwjson":
    cdef struct ArrowSchema:
        const char* format
        const char* name
        ArrowSchema** children
        ArrowSchema* dictionary

    cdef struct ArrowArray:
        int64_t length, null_count, offset, n_children
        const uint8_t** buffers
        ArrowArray** children
        ArrowArray* dictionary


cdef enum CellType:
    NULL_CELL, BOOL_CELL, INTEGER_CELL, FLOAT_CELL, DOUBLE_CELL, STRING_CELL, VIEW_CELL
    LIST_CELL, MAP_CELL, STRUCT_CELL, DICTIONARY_CELL

# By Arrow's format string: `TableColumn.cell_type` and `TableColumn.integer_width`.
cdef dict CELL_TYPES = {
    b"n": (NULL_CELL, 0),
    b"b": (BOOL_CELL, 0),
    b"f": (FLOAT_CELL, 0),
    b"g": (DOUBLE_CELL, 0),
    b"c": (INTEGER_CELL, -1),
    b"s": (INTEGER_CELL, -2),
    b"i": (INTEGER_CELL, -4),
    b"l": (INTEGER_CELL, -8),
    b"C": (INTEGER_CELL, 1),
    b"S": (INTEGER_CELL, 2),
    b"I": (INTEGER_CELL, 4),
    b"L": (INTEGER_CELL, 8),
    b"u": (STRING_CELL, -4),
    b"U": (STRING_CELL, -8),
    b"vu": (VIEW_CELL, 0),
    b"+l": (LIST_CELL, -4),
    b"+L": (LIST_CELL, -8),
    b"+m": (MAP_CELL, -4),
    b"+s": (STRUCT_CELL, 0),
}


cdef struct TableColumn:
    CellType cell_type
    int integer_width  # the bytes of each integer or offset in `values`, negated if it is signed
    ByteSpan name
    int64_t offset
    const uint8_t* validity  # NULL if no cell is null
    const uint8_t* values  # values, offsets, string views or dictionary indices
    const uint8_t** string_buffers
    int64_t readable_size  # the known size of `string_buffers[0]`, or of `values` for views
    TableColumn* children  # a dictionary's only child is its values
    size_t child_count


cdef inline int64_t _get_column_integer(const TableColumn* column, int64_t index) noexcept nogil:
    if likely(column.integer_width == -8) or column.integer_width == 8:
        return <int64_t>memory_load_u64(column.values + 8 * index)
    if column.integer_width == -4:
        return <int32_t>memory_load_u32(column.values + 4 * index)
    if column.integer_width == -1:
        return <int8_t>column.values[index]
    if column.integer_width == 4:
        return memory_load_u32(column.values + 4 * index)
    if column.integer_width == 1:
        return column.values[index]
    cdef uint16_t value = 0
    memcpy(&value, column.values + 2 * index, 2)
    return <int64_t>value if column.integer_width == 2 else <int64_t><int16_t>value


cdef inline int _add_text_cell(
    TapeBuilder* tape, const uint8_t* text, size_t size, bint is_padded
) except -1 nogil:
    """Add a string. `is_padded` says whether 32 readable bytes follow it."""
    if size > 1 << 30:
        error_raise(tape.event, ERROR_LENGTH, 0, "")
    cdef uint8_t* destination = tape_allocate_string(tape, size)
    if likely(is_padded):
        span_copy_padded(destination, ByteSpan(text, size))
    elif size:
        memcpy(destination, text, size)
    destination[size] = 0
    return 0


cdef inline int _add_double_cell(TapeBuilder* tape, double value, uint64_t flags) except -1 nogil:
    if value != value:  # NaN is a missing value
        return tape_add_word(tape, NULL_VALUE)
    return tape_add_number(tape, DOUBLE, memory_load_u64(&value), flags)


cdef inline int _add_table_cell(
    TapeBuilder* tape, const TableColumn* column, int64_t index
) except -1 nogil:
    cdef const uint8_t* view
    cdef const uint8_t* text
    cdef int64_t start, end
    cdef size_t size
    cdef double number
    cdef bint is_true
    index += column.offset
    if column.validity and not bitmap_get_bit(column.validity, index):
        return tape_add_word(tape, NULL_VALUE)
    if column.cell_type == DOUBLE_CELL:
        number = memory_load_double(<const uint64_t*>(column.values + 8 * index))
        return _add_double_cell(tape, number, flags=0)
    if column.cell_type == STRING_CELL:
        start = _get_column_integer(column, index)
        end = _get_column_integer(column, index + 1)
        text = column.string_buffers[0] + start
        return _add_text_cell(tape, text, end - start, is_padded=end + 32 < column.readable_size)
    if column.cell_type == INTEGER_CELL:
        return tape_add_number(
            tape, INT64 if column.integer_width < 0 else UINT64, _get_column_integer(column, index)
        )
    if column.cell_type == FLOAT_CELL:
        number = label_cell_to_float(memory_load_u32(column.values + 4 * index))
        return _add_double_cell(tape, number, flags=FLOAT32_SOURCE_BIT)
    if column.cell_type == BOOL_CELL:  # branch-free, because the value is unpredictable
        is_true = bitmap_get_bit(column.values, index)
        return tape_add_word(tape, FALSE_VALUE + (TRUE_VALUE - FALSE_VALUE) * is_true)
    if column.cell_type == VIEW_CELL:
        # | size | up to 12 bytes of text |   or   | size | prefix | buffer index | offset |
        view = column.values + 16 * index
        size = memory_load_u32(view)
        if size <= 12:
            return _add_text_cell(
                tape, view + 4, size, is_padded=16 * index + 36 < column.readable_size
            )
        text = column.string_buffers[memory_load_u32(view + 8)] + memory_load_u32(view + 12)
        return _add_text_cell(tape, text, size, is_padded=False)
    return _add_nested_cell(tape, column, index)


cdef int _add_nested_cell(
    TapeBuilder* tape, const TableColumn* column, int64_t index
) except -1 nogil:
    """Add a null, dictionary, struct, list or map cell. `index` includes `column.offset`."""
    cdef const TableColumn* child = column.children
    cdef int64_t item
    if column.cell_type == NULL_CELL:
        return tape_add_word(tape, NULL_VALUE)
    if column.cell_type == DICTIONARY_CELL:
        return _add_table_cell(tape, child, _get_column_integer(column, index))
    cdef Node container = tape_open_container(
        tape, ARRAY if column.cell_type == LIST_CELL else OBJECT
    )
    if column.cell_type == STRUCT_CELL:
        while child < column.children + column.child_count:
            tape_add_string(tape, child.name)
            _add_table_cell(tape, child, index)
            child += 1
        return tape_close_container(tape, container)
    cdef int64_t start = _get_column_integer(column, index)
    cdef int64_t end = _get_column_integer(column, index + 1)
    error_check_token_count(tape.event, tape_get_next_node(tape) // 2 + end - start)
    for item in range(start, end):
        if column.cell_type == LIST_CELL:
            _add_table_cell(tape, child, item)
        else:  # a map's child is a struct of key and value
            _add_table_cell(tape, child.children, child.offset + item)
            _add_table_cell(tape, child.children + 1, child.offset + item)
    return tape_close_container(tape, container)


cdef int records_load_row(
    EventState* event, TapeBuilder* tape, const TableColumn* root_column, int64_t row
) except -1 nogil:
    """Load `row` as the event's document, which has a tape but no text."""
    cdef Document* doc = &event.doc
    dom_start_document(doc, ByteSpan(NULL, 0), NULL)
    tape_reset(tape, event)
    _add_nested_cell(tape, root_column, root_column.offset + row)
    doc.tape.words = <const uint64_t*>tape.words.data
    doc.tape.strings = tape.strings.data
    return 0


@cython.final
cdef class ArrowRows:
    """A view of a pyarrow record batch that can be read without the GIL."""

    cdef TableColumn root_column  # a struct whose children are the batch's columns
    cdef size_t row_count
    cdef list keep_alive  # the objects that the columns point into

    def __cinit__(self, batch):
        schema_capsule, array_capsule = batch.__arrow_c_array__()
        self.keep_alive = [schema_capsule, array_capsule]
        cdef const ArrowSchema* schema = <ArrowSchema*>PyCapsule_GetPointer(
            schema_capsule, "arrow_schema"
        )
        cdef const ArrowArray* array = <ArrowArray*>PyCapsule_GetPointer(
            array_capsule, "arrow_array"
        )
        self.bind_column(&self.root_column, schema, array)
        if self.root_column.cell_type != STRUCT_CELL:
            raise TypeError(f"batch must be a record batch, got {type(batch).__name__}")
        self.row_count = array.length

    cdef int bind_column(
        self, TableColumn* column, const ArrowSchema* schema, const ArrowArray* array
    ) except -1:
        """Point the zero-initialized `column` and its children at the buffers of `array`."""
        cdef Memory children = Memory()
        cdef int64_t end = array.offset + array.length
        cdef int64_t i
        column.cell_type, column.integer_width = CELL_TYPES[schema.format]
        name = schema.name.decode() if schema.name else ""
        column.name = span_encode_padded(name, self.keep_alive)
        column.offset = array.offset
        if column.cell_type != NULL_CELL and array.null_count:
            column.validity = array.buffers[0]
        if column.cell_type != NULL_CELL and column.cell_type != STRUCT_CELL:
            column.values = array.buffers[1]
            column.string_buffers = array.buffers + 2
        if column.cell_type == STRING_CELL and array.length:
            column.readable_size = _get_column_integer(column, end)
        elif column.cell_type == VIEW_CELL:
            column.readable_size = 16 * end
        column.child_count = 1 if schema.dictionary else array.n_children
        column.children = <TableColumn*>buffer_append_zeros(
            &children.buffer, column.child_count * sizeof(TableColumn)
        )
        self.keep_alive.append(children)
        if schema.dictionary:
            column.cell_type = DICTIONARY_CELL
            return self.bind_column(column.children, schema.dictionary, array.dictionary)
        for i in range(array.n_children):
            self.bind_column(column.children + i, schema.children[i], array.children[i])
        return 0
