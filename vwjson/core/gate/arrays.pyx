# Splitting the cell streams of gate/indices.pyx into an array for each column.

cimport cython
from libc.stdint cimport uint8_t

cdef dict GATE_VALUE_SIZES = {"nominal": 4, "list": 0, "numeric": 8, "bool": 8}


cdef struct GateArrayColumn:
    size_t value_size  # in bytes, or 0 for a list
    Buffer values
    Buffer end_offsets  # of each list, in `values`


cdef inline int _move_gate_cells(ByteSpan* cells, Buffer* out, size_t size) except -1 nogil:
    """Append the first `size` bytes of `cells` to `out`, and advance `cells` past them."""
    if size > cells.size:
        with gil:
            raise ValueError(
                f"stream does not match meta: expected {size} more bytes, got {cells.size}"
            )
    buffer_append(out, cells.data, size)
    cells[0] = span_skip(cells[0], size)
    return 0


@cython.final
cdef class GateArrays:
    """Collects encoded instances by column. The targets, if there are any, are the last column."""

    cdef Buffer column_buffer  # the GateArrayColumn structs
    cdef Buffer element_counts  # a uint32 for each instance
    cdef Buffer list_length  # of the current list

    def __cinit__(self, meta):
        cdef GateArrayColumn column = GateArrayColumn(
            value_size=0, values=Buffer(NULL, 0, 0), end_offsets=Buffer(NULL, 0, 0)
        )
        type_names = [description.type for description in meta.columns]
        if meta.has_targets:
            type_names.append("nominal")
        for type_name in type_names:
            column.value_size = GATE_VALUE_SIZES[type_name]
            buffer_append(&self.column_buffer, &column, sizeof(GateArrayColumn))

    def __dealloc__(self):
        cdef GateArrayColumn* columns = <GateArrayColumn*>self.column_buffer.data
        cdef size_t i
        for i in range(self.column_buffer.size // sizeof(GateArrayColumn)):
            buffer_free(&columns[i].values)
            buffer_free(&columns[i].end_offsets)
        buffer_free(&self.column_buffer)
        buffer_free(&self.element_counts)
        buffer_free(&self.list_length)

    cdef int _split_element(self, ByteSpan* cells) except -1 nogil:
        cdef GateArrayColumn* column = <GateArrayColumn*>self.column_buffer.data
        cdef size_t item_count
        for _ in range(self.column_buffer.size // sizeof(GateArrayColumn)):
            # The sizes are constants, so that the compiler inlines the copies.
            if column.value_size == 4:
                _move_gate_cells(cells, &column.values, 4)
            elif column.value_size == 8:
                _move_gate_cells(cells, &column.values, 8)
            else:
                self.list_length.size = 0
                _move_gate_cells(cells, &self.list_length, 4)
                item_count = memory_load_u32(self.list_length.data)
                _move_gate_cells(cells, &column.values, 4 * item_count)
                buffer_append_u64(&column.end_offsets, column.values.size // 4)
            column += 1
        return 0

    def extend(self, const uint8_t[::1] stream not None):
        """Append the instances of one block's output."""
        cdef ByteSpan cells = ByteSpan(&stream[0], len(stream))
        cdef Buffer* counts = &self.element_counts
        with nogil:
            while cells.size:
                _move_gate_cells(&cells, counts, 4)
                for _ in range(memory_load_u32(counts.data + counts.size - 4)):
                    self._split_element(&cells)

    def take_buffers(self):
        """Return the instances' element counts, and (values, list end offsets) for each column."""
        cdef GateArrayColumn* columns = <GateArrayColumn*>self.column_buffer.data
        cdef size_t i
        column_buffers = [
            (buffer_detach(&columns[i].values), buffer_detach(&columns[i].end_offsets))
            for i in range(self.column_buffer.size // sizeof(GateArrayColumn))
        ]
        return buffer_detach(&self.element_counts), column_buffers
