# Compiling a `gate.Meta` into the format that reads its export.

cimport cython


@cython.final
cdef class GateFormat(CompiledFormat):
    """Reads GATE instances into hashed features, or with `vocabularies`, into indices.

    `vocabularies` has a `WordTable` for each column of strings, and None for each other column.
    """

    cdef GateExport export
    cdef Buffer column_buffer  # the GateColumn structs
    cdef list referenced_objects  # the objects that `export` points into

    def __cinit__(self, meta, tuple vocabularies=None):
        cdef WordTable labels = WordTable(meta.labels)
        self.referenced_objects = [labels, vocabularies]
        for index, description in enumerate(meta.columns):
            self._add_column(description, index, vocabularies)
        cdef size_t column_count = self.column_buffer.size // sizeof(GateColumn)
        cdef ByteSpan expected_element = span_encode_padded(
            f"a list with a value for each of the meta file's columns ({column_count})",
            self.referenced_objects,
        )
        self.export = GateExport(
            columns=<GateColumn*>self.column_buffer.data,
            column_count=column_count,
            labels=&labels.words,
            is_sequence=meta.is_sequence,
            has_targets=meta.has_targets,
            value_key=span_encode_padded("value", self.referenced_objects),
            expected_element=<const char*>expected_element.data,
        )
        if vocabularies is None:
            self.format.read = gate_read_instance
        else:
            self.format.read = gate_encode_instance
        self.format.write_features = gate_write_element
        self.format.settings = &self.export

    cdef int _add_column(self, description, index, tuple vocabularies) except -1:
        cdef GateColumn* column = <GateColumn*>buffer_push(&self.column_buffer, sizeof(GateColumn))
        column.type = <GateColumnType><int>GATE_COLUMN_TYPE_NAMES.index(description.type)
        column.namespace = span_encode_padded(description.namespace, self.referenced_objects)
        column.is_training_only = description.training_only
        column.max_length = description.max_length
        column.truncation = <GateTruncation><int>GATE_TRUNCATION_NAMES.index(description.shorten)
        column.vocabulary = NULL
        if vocabularies is not None and gate_is_string_column(column):
            vocabulary = vocabularies[index]
            if not isinstance(vocabulary, WordTable):
                raise TypeError(
                    f"vocabularies[{index}] must be a WordTable for a {description.type} column, "
                    f"got {vocabulary!r}"
                )
            column.vocabulary = &(<WordTable>vocabulary).words
        return 0

    def __dealloc__(self):
        buffer_free(&self.column_buffer)
