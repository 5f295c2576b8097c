# The records format: mapping a record to ujson, then reading or writing the result.

cimport cython
from libc.stdint cimport uint8_t, uint64_t


cdef int _map_record(RecordMapper* mapper) except -1 nogil:
    """Build the ujson event's tape. The record's metadata is written directly to the store."""
    cdef EventState* event = mapper.event
    cdef Buffer* meta = &event.store.columns[<int>META_TEXT]
    cdef size_t meta_start = meta.size
    cdef size_t i
    mapper.deferred_fields.size = 0
    mapper.deferred_paths.size = 0
    mapper.copied_path_bytes = 0
    mapper.tag_rule.extracted_value = 0
    mapper.is_tag_dropped = False
    mapper.time.value = 0
    mapper.id.value = 0
    event.doc.anchors.size = 0
    for i in range(mapper.label_field_count):
        mapper.label_fields[i].rule.extracted_value = 0
    for i in range(mapper.namespace_count):
        mapper.namespaces[i].first_field = 0
        mapper.namespaces[i].has_name_conflict = False

    records_add_anchor(mapper, ROOT_NODE)
    tape_open_container(&mapper.tape, OBJECT)
    meta_open_map(meta)
    records_map_members(mapper, ROOT_NODE, records_make_scope(prefix_size=0, flags=0))
    for i in range(mapper.namespace_count):
        if mapper.namespaces[i].first_field:
            records_add_namespace(mapper, mapper.namespaces + i)
    records_store_identity(mapper)
    meta_close_map(meta, meta_start)
    records_add_label(mapper)
    tape_close_container(&mapper.tape, ROOT_NODE)
    return records_append_identity(mapper) if event.settings.has_selection else 0


cdef int _read_record_event(EventState* event) except -1 nogil:
    cdef RecordMapper* mapper = <RecordMapper*>event.settings.format.settings
    cdef Document* doc = &event.doc
    cdef Buffer* meta = &event.store.columns[<int>META_TEXT]
    cdef size_t meta_start = meta.size
    cdef const uint8_t* strings = NULL
    mapper.event = event
    doc.is_built = doc.text.size == 0
    error_check_kind(event, ROOT_NODE, OBJECT, "a record, which is an object")
    if event.settings.fields:
        fields_scan_document(event)
    # String offsets depend on the buffer's address, so a reallocation requires another pass.
    while strings == NULL or strings != mapper.tape.strings.data:
        tape_reset(&mapper.tape, event)
        strings = mapper.tape.strings.data
        meta.size = meta_start
        mapper.tape.string_bias = <uint64_t>strings - <uint64_t>doc.tape.strings
        _map_record(mapper)
    records_store_tag(mapper)
    if event.settings.fields:  # The mapped tape has none of these keys, and other node numbers.
        event.settings.fields.dropped_keys.size = 0
    doc.tape.words = <const uint64_t*>mapper.tape.words.data
    doc.is_built = True
    return ujson_read_event(event)


cdef int _write_record_members(EventState* event, Buffer* output, Node example) except -1 nogil:
    """Write the tag, metadata and features of the mapped record as ujson members."""
    cdef const Document* doc = &event.doc
    cdef const Buffer* tag = &event.store.columns[<int>TAG_TEXT]
    cdef const Buffer* meta = &event.store.columns[<int>META_TEXT]
    cdef Node key = example + 1
    if tag.size:
        json_write_key(output, "_tag")
        json_write_string(output, ByteSpan(tag.data, tag.size))
    if meta.size:
        json_write_key(output, "_meta")
        buffer_append(output, meta.data, meta.size)
    while key < dom_get_end(doc, example):
        if not (dom_is_null(doc, key + 1) or span_starts_with(dom_get_string(doc, key), "_label_")):
            json_write_escaped_key(output, dom_get_string(doc, key))
            json_write_value(output, doc, key + 1, False)
        key = dom_get_next(doc, key + 1)
    if not (event.labels.schema or meta.size) and detect_score_dsjson(doc) >= SCORE_LIKELY:
        # Only ujson has `_skip`, so it prevents the line from being detected as DSJSON.
        json_write_key(output, "_skip")
        buffer_append_cstring(output, "false")
    return 0


@cython.final
cdef class RecordsFormat(CompiledFormat):
    """A compiled `Records`. It holds the current record's state, so each parser needs its own.

    Args:
        flags: The `PATH_FLAGS` of each named path, each of their ancestors and each namespace name.
        namespaces: The paths that are assigned to each namespace.
        tag: The path of the tag, or None.
        table: The label type, or None.
        label: The path of each label field, by the field's key.
        classes: The class names of the first integer field in `label`.
    """

    cdef RecordMapper mapper
    cdef Buffer rule_buffer, namespace_buffer, label_field_buffer
    cdef tuple paths
    cdef list keep_alive  # the objects that `mapper` points into

    def __cinit__(self, dict flags, dict namespaces, tag, LabelTable table, dict label, classes):
        cdef RecordMapper* mapper = &self.mapper
        self.paths = tuple(flags)
        cdef WordTable path_table = WordTable(self.paths)
        cdef WordTable class_table = WordTable(classes)
        self.keep_alive = [path_table, class_table, table]
        mapper.paths = path_table.words
        mapper.classes = class_table.words
        self.compile_rules(flags)
        mapper.tag_rule = mapper.rules if tag is None else self.find_rule(tag)
        self.compile_namespaces(namespaces)
        if table is not None:
            self.compile_label(&table.schema, label, len(classes) > 0)
        self.format = ujson_make_format()
        self.format.read = _read_record_event
        self.format.write_features = _write_record_members
        self.format.has_plain_keys = True
        self.format.accepts_nan = True
        self.format.settings = mapper

    def __dealloc__(self):
        tape_release(&self.mapper.tape)
        buffer_free(&self.mapper.path)
        buffer_free(&self.mapper.category_text)
        buffer_free(&self.mapper.deferred_fields)
        buffer_free(&self.mapper.deferred_paths)
        buffer_free(&self.rule_buffer)
        buffer_free(&self.namespace_buffer)
        buffer_free(&self.label_field_buffer)

    cdef PathRule* find_rule(self, str path) except NULL:
        cdef ByteSpan encoded_path = span_encode_padded(path, self.keep_alive)
        return self.mapper.rules + word_table_find_slot(&self.mapper.paths, encoded_path).number

    cdef int compile_rules(self, dict flags) except -1:
        cdef RecordMapper* mapper = &self.mapper
        cdef ByteSpan key
        mapper.rules = <PathRule*>buffer_append_zeros(
            &self.rule_buffer, (len(flags) + 1) * sizeof(PathRule)
        )
        for path, path_flags in flags.items():
            self.find_rule(path).flags = path_flags
            path_size = len(path.encode(errors="surrogatepass"))
            mapper.max_path_size = max(mapper.max_path_size, path_size)
            segments = path.split(".")
            for start in range(len(segments)):  # a key may contain dots, so any suffix can be one
                key = span_encode_padded(".".join(segments[start:]), self.keep_alive)
                mapper.key_filter[records_hash_key(key)] = True
                mapper.is_segment_start[key.data[0]] = True
        return 0

    cdef int compile_namespaces(self, dict namespaces) except -1:
        cdef MappedNamespace* target = <MappedNamespace*>buffer_append_zeros(
            &self.namespace_buffer, len(namespaces) * sizeof(MappedNamespace)
        )
        self.mapper.namespaces = target
        self.mapper.namespace_count = len(namespaces)
        for name, paths in namespaces.items():
            target.name = span_encode_padded(name, self.keep_alive)
            target.wrapper_name = span_encode_padded(f"|{name}", self.keep_alive)
            self.find_rule(name).conflicting_namespace = target
            for path in paths:
                self.find_rule(path).target_namespace = target
            target += 1
        return 0

    cdef int compile_label(
        self, const LabelSchema* schema, dict label, bint has_unassigned_classes
    ) except -1:
        """Resolve the fields in `label`. The classes are assigned to the first integer field."""
        cdef MappedLabelField* mapping = <MappedLabelField*>buffer_append_zeros(
            &self.label_field_buffer, len(label) * sizeof(MappedLabelField)
        )
        self.mapper.label_fields = mapping
        self.mapper.label_field_count = len(label)
        self.mapper.label_schema = schema
        type_name = schema.name.data[:schema.name.size].decode()
        self.mapper.label_key = span_encode_padded(f"_label_{type_name}", self.keep_alive)
        for key, path in label.items():
            mapping.key = span_encode_padded(key, self.keep_alive)
            mapping.rule = self.find_rule(path)
            mapping.field = label_schema_find_field(schema.fields, schema.field_count, mapping.key)
            if mapping.field == NULL:
                raise ValueError(f"a {type_name} label has no field {key!r}")
            if has_unassigned_classes and mapping.field.kind == INTEGER_FIELD:
                mapping.has_classes = True
                has_unassigned_classes = False
            mapping += 1
        return 0

    def pop_found_paths(self):
        """Return the set of named paths that occurred in any record since the last call."""
        cdef PathRule* rule = self.mapper.rules
        found_paths = set()
        for path in self.paths:
            rule += 1
            if rule.is_found:
                found_paths.add(path)
            rule.is_found = False
        return found_paths
