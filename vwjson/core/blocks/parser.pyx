# `Parser`, the Python interface for parsing blocks. It owns the memory that one thread parses in.

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from vwjson.core.json.shim cimport lanes_supported, unwind_prepare_thread


cdef dict _map_counts_by_line_kind(const int64_t* counts):
    """Return the nonzero counts, keyed by the names in `LINE_KINDS`."""
    cdef int kind
    return {name: counts[kind] for kind, name in enumerate(LINE_KINDS) if counts[kind]}


@cython.final
cdef class Parser:
    """Parses one block at a time, and reuses its memory. Only one thread may use it at a time.

    Args:
        config: A `ParserConfig`.
        format: The format of the input.
        tables: The compiled schemas of all label types.
        translator: A parser that writes `format` as ujson. A selection requires it.
        checker: A parser that reads DSJSON. The output mode DSJSON requires it.
    """

    cdef BlockState block
    cdef Columns columns
    cdef readonly CompiledFormat format
    cdef readonly Selector selector
    cdef Columns scratch_columns  # the destination of the copy that removes marked events
    cdef list referenced_objects  # the other objects that the settings point into
    cdef object input_owner  # the object that `block.input_text` points into
    cdef Buffer schema_pointers
    cdef Buffer input_copy  # the block's text, if the caller did not pass a padded buffer
    cdef size_t moved_event_count
    cdef size_t consumed_line_count  # of `block.excluded_lines`
    cdef size_t collected_namespace_count

    def __cinit__(
        self,
        config,
        CompiledFormat format not None,
        tuple tables,
        Parser translator=None,
        Parser checker=None,
    ):
        cdef BlockState* block = &self.block
        unwind_prepare_thread()
        self.format = format
        self.referenced_objects = [tables, translator, checker]
        block.output_mode = <OutputMode><int>OUTPUT_MODES[config.output_mode.name]
        cdef bint outputs_columns = block.output_mode == OUTPUT_COLUMNS
        block.has_single_label_type = outputs_columns and not config.allows_mixed_labels
        block.includes_skipped = outputs_columns and config.includes_skipped
        block.stops_at_error = config.stops_at_error
        block.max_event_bytes = config.max_event_bytes
        block.input_format = &self.format.format
        block.is_input_format_explicit = config.is_format_explicit
        self._configure_event_settings(config)
        self._configure_label_types(config, tables)
        self.columns = Columns(block.event.settings.feature_detail == HASHES_AND_NAMES)
        block.event.store = &self.columns.store
        self._configure_hasher(config)
        if config.selection is not None:
            self._configure_selection(config.selection, translator)
        if block.output_mode == OUTPUT_DSJSON:
            if checker is None:
                raise ValueError("checker must be a Parser for the output mode DSJSON, got None")
            block.verification_event = &checker.block.event

    cdef int _configure_event_settings(self, config) except -1:
        cdef EventSettings* settings = &self.block.event.settings
        cdef OutputMode output_mode = self.block.output_mode
        cdef bint outputs_columns = output_mode == OUTPUT_COLUMNS
        settings.format = self.format.format
        settings.is_format_explicit = config.is_format_explicit
        settings.max_examples = config.max_examples
        settings.max_tokens = config.max_tokens
        settings.reads_cb_as_ccb = outputs_columns and config.label_type == "ccb"
        if outputs_columns and config.keeps_features:
            settings.feature_detail = HASHES_AND_NAMES if config.keeps_names else HASHES
        elif output_mode == OUTPUT_DSJSON:
            settings.feature_detail = HASHES  # to verify the output
        settings.describes_features = config.describes_features
        settings.collects_warnings = outputs_columns and config.collects_warnings
        settings.serializes_labels = output_mode == OUTPUT_UJSON
        settings.stores_example_meta = outputs_columns and config.keeps_meta
        settings.stores_event_meta = settings.stores_example_meta or settings.serializes_labels
        return 0

    cdef int _configure_label_types(self, config, tuple tables) except -1:
        cdef EventSettings* settings = &self.block.event.settings
        cdef LabelSchema* schema
        for owner in tables:
            schema = &(<LabelTable?>owner).schema
            buffer_append(&self.schema_pointers, &schema, sizeof(LabelSchema*))
            if owner.label_type.name == config.label_type:
                settings.requested_schema = schema
        settings.schemas = <LabelSchema**>self.schema_pointers.data
        settings.schema_count = len(tables)
        cdef WordTable class_names = WordTable(config.named_labels)
        self.referenced_objects.append(class_names)
        if config.named_labels:
            settings.class_names = &class_names.words
        return 0

    cdef int _configure_hasher(self, config) except -1:
        cdef EventState* event = &self.block.event
        cdef Hasher* hasher = &event.walk.hasher
        hasher.seed = config.hash_seed
        hasher.mask = 2 ** config.bits - 1
        hasher.uses_strings_mode = not config.hashes_all
        hasher.chains_values = config.chain_hash
        hasher.queue.min_magnitude_bits = not config.describes_features
        hasher.uses_simd = config.uses_simd and lanes_supported()
        cdef ByteSpan default_name = span_encode_padded(" ", self.referenced_objects)
        event.walk.default_namespace = walk_make_namespace(event, default_name)
        return 0

    cdef int _configure_selection(self, config, Parser translator) except -1:
        cdef EventSettings* settings = &self.block.event.settings
        if translator is None:
            raise ValueError("translator must be a Parser if config.selection is set, got None")
        self.selector = Selector(config)
        cdef Selection* selection = &self.selector.selection
        self.block.selection = selection
        selection.source_event = &translator.block.event
        settings.has_selection = True
        settings.fields = selection.fields
        selection.source_event.settings.fields = selection.fields
        if self.block.output_mode == OUTPUT_DSJSON:
            # An event that is edited, or has another format, is first written as ujson.
            settings.serializes_labels = True
            settings.stores_event_meta = True
        if config.only_label_type is not None:
            selection.only_schema = label_find_schema(
                &self.block.event,
                span_encode_padded(config.only_label_type, self.referenced_objects),
            )
        self.scratch_columns = Columns(self.columns.has_names)
        return 0

    def __dealloc__(self):
        event_free_state(&self.block.event)
        tape_release(&self.block.row_builder)
        buffer_free(&self.block.rewritten_text)
        buffer_free(&self.block.excluded_lines)
        buffer_free(&self.block.seen_schemas)
        buffer_free(&self.block.warnings)
        buffer_free(&self.block.output)
        buffer_free(&self.schema_pointers)
        buffer_free(&self.input_copy)

    cdef int _reset_block(self, ByteSpan text, LabelTable known_schema) except -1:
        """Discard the previous block's results, and make `text` the input."""
        cdef BlockState* block = &self.block
        cdef EventState* event = &block.event
        unwind_prepare_thread()
        self.moved_event_count = 0
        self.consumed_line_count = 0
        block.input_text = text
        block.input_rows = NULL
        block.line_count = 0
        memset(block.kept_counts, 0, sizeof(block.kept_counts))
        block.excluded_lines.size = 0
        block.label_schema = NULL
        block.label_type_line = -1
        block.label_type_event_index = 0
        block.seen_schemas.size = 0
        block.warnings.size = 0
        block.output.size = 0
        block.changed_tag_count = 0
        block.unjoined_reward_count = 0
        if block.selection:
            block_begin_selection(block)
        if block.has_single_label_type:
            block.label_schema = event.settings.requested_schema
            if known_schema is not None:
                block.label_schema = &known_schema.schema
        event.store.schema = block.label_schema
        event.walk.hasher.queue.has_chained = False
        event.walk.hasher.queue.count = 0
        event.walk.stored_feature_count = 0
        event.walk.run_start = 0
        store_truncate(event.store, 0)
        return 0

    cdef int _parse_text(
        self, ByteSpan text, const EventSpan* spans, size_t span_count, LabelTable known_schema
    ) except -1:
        cdef BlockState* block = &self.block
        self._reset_block(text, known_schema)
        with nogil:
            if block.output_mode != OUTPUT_COLUMNS:
                buffer_reserve(&block.output, text.size + text.size // 4)
            block_read_text(block, spans, span_count)
        return 0

    def parse(self, const uint8_t[::1] padded_text, spans, LabelTable known_schema):
        """Parse a block.

        Args:
            padded_text: The block's text, followed by the padding that the core requires.
            spans: A buffer of `EventSpan` structs that locate the events, or None to parse by line.
            known_schema: The input's label type, if an earlier block determined it.
        """
        cdef bytes span_bytes = b"" if spans is None else bytes(spans)
        cdef const EventSpan* span = NULL
        if spans is not None:
            span = <const EventSpan*><const char*>span_bytes
        cdef size_t span_count = len(span_bytes) // sizeof(EventSpan)
        cdef int64_t text_size = len(padded_text) - PADDING_BYTES
        cdef size_t i
        if text_size < 0:
            raise ValueError(
                f"padded_text must end in {<int>PADDING_BYTES} bytes of padding, "
                f"got {len(padded_text)} bytes in total"
            )
        for i in range(span_count):
            if not 0 <= span[i].start < span[i].end <= text_size:
                raise ValueError(
                    f"spans[{i}] must be a non-empty range within [0, {text_size}), "
                    f"got [{span[i].start}, {span[i].end})"
                )
        self.input_owner = padded_text
        self._parse_text(ByteSpan(&padded_text[0], text_size), span, span_count, known_schema)

    def parse_rows(self, ArrowRows rows not None, dict omitted_paths, LabelTable known_schema):
        """Parse the rows of a table as a block. The format must be one that reads tables.

        `omitted_paths` has the dropped fields that `rows` lacks, and whether to count each.
        """
        self._parse_rows(rows, known_schema)
        if self.block.event.settings.fields:
            for path, is_counted in omitted_paths.items():
                fields_visit_path(&self.block.event, path, rows.row_count if is_counted else 0)

    cdef int _parse_rows(self, ArrowRows rows, LabelTable known_schema) except -1:
        cdef BlockState* block = &self.block
        cdef bint is_parsed
        self._reset_block(ByteSpan(NULL, 0), known_schema)
        block.input_rows = &rows.root_column
        # An error or a warning refers to an offset in text, so then the rows are parsed as JSON.
        with nogil:
            is_parsed = (
                not block.event.settings.collects_warnings
                and block_read_rows(block, rows.row_count)
            )
            if not is_parsed:
                block_serialize_rows(block, rows.row_count)
        if is_parsed:
            return 0
        self.input_copy, block.rewritten_text = block.rewritten_text, self.input_copy
        cdef ByteSpan text = ByteSpan(self.input_copy.data, self.input_copy.size)
        return self._parse_text(text, NULL, 0, known_schema)

    def parse_to_columns(self, bytes data not None):
        """Return the columns of a few unpadded lines, or None if any line was excluded."""
        cdef size_t size = len(data)
        self.input_copy.size = 0
        buffer_reserve(&self.input_copy, size)
        buffer_append(&self.input_copy, <const char*>data, size)
        self._parse_text(ByteSpan(self.input_copy.data, size), NULL, 0, None)
        if self.block.excluded_lines.size:
            return None
        cdef Columns columns = Columns(self.columns.has_names)
        self.move_events(columns, len(self), first_line=1, source_id=0)
        return columns

    def release_text(self):
        """Release the block's text, unless a bad line needs it. Return whether it was released."""
        if self.bad_line_count:
            return False
        self.block.warnings.size = 0  # They point into the text.
        self.input_owner = None
        return True

    def __len__(self):
        """Return the number of events that have not been moved yet."""
        return store_get_count(&self.columns.store, EVENT_OFFSETS) - self.moved_event_count

    @property
    def line_count(self):
        return self.block.line_count

    @property
    def bad_line_count(self):
        cdef const ExcludedLine* excluded_lines = block_get_excluded_lines(&self.block)
        cdef size_t error_count = 0
        cdef size_t i
        for i in range(block_count_excluded_lines(&self.block)):
            error_count += excluded_lines[i].kind == ERROR_LINE
        return error_count

    @property
    def kept_counts(self):
        """The number of lines of each kind in the output."""
        return _map_counts_by_line_kind(self.block.kept_counts)

    @property
    def label_schema(self):
        """The block's single label type, or None if it is unknown or types may be mixed."""
        cdef const LabelSchema* schema = self.block.label_schema
        return <LabelTable>schema.owner if schema else None

    @property
    def label_type_line(self):
        """The 0-based line that determined `label_schema`, or -1 if none in this block did."""
        return self.block.label_type_line

    @property
    def label_types(self):
        """The names of the block's label types, for an output that may mix them."""
        cdef LabelSchema** schemas = <LabelSchema**>self.block.seen_schemas.data
        cdef size_t schema_count = self.block.seen_schemas.size // sizeof(LabelSchema*)
        cdef LabelSchema* schema
        return [schema.name.data[:schema.name.size].decode() for schema in schemas[:schema_count]]

    @property
    def changed_tag_count(self):
        """The number of tags that were changed so that VW does not take them as save commands."""
        return self.block.changed_tag_count

    def take_unjoined_reward_count(self):
        """Return the number of the block's unjoined late rewards. Later calls return 0."""
        reward_count = self.block.unjoined_reward_count
        self.block.unjoined_reward_count = 0
        return reward_count

    def collect_namespace_names(self, dict names not None):
        """Add to `names`, by hash, the namespaces that first occurred since the previous call."""
        cdef const Hasher* hasher = &self.block.event.walk.hasher
        cdef const RecordedNamespace* namespace
        while self.collected_namespace_count < hasher.recorded_count:
            namespace = &hasher.recorded_namespaces[self.collected_namespace_count]
            names[namespace.hash] = namespace.text[:namespace.size].decode(errors="ignore")
            self.collected_namespace_count += 1

    def take_line_records(self):
        """Return the block's `LineRecord` structs, or its `ScanRecord` structs in a reward scan."""
        return buffer_detach(&self.selector.selection.line_records)

    def mark_duplicates(self, SeenIds seen_ids not None):
        """Mark the events whose ids occurred before. Call it on the blocks in input order."""
        with nogil:
            seen_ids.mark_duplicates_in_buffer(&self.selector.selection.line_records)

    def mark_unsampled(self, uint64_t first_ordinal):
        """Mark the events without a key that the sample excludes, by their ordinals."""
        with nogil:
            select_mark_unsampled(&self.selector.selection, first_ordinal)

    def remove_marked(self):
        """Exclude the marked events. Call it at most once for a block."""
        with nogil:
            block_remove_marked(&self.block, &self.scratch_columns.store)

    def take_dropped_counts(self):
        """Return how often each spelling of a field was dropped. Later calls return none."""
        if self.selector is None or self.selector.fields is None:
            return {}
        return self.selector.fields.take_spellings()

    def take_output(self):
        """Return the block's rewritten lines."""
        return buffer_detach(&self.block.output)

    cpdef move_events(self, Columns columns, size_t count, int64_t first_line, uint32_t source_id):
        """Append the next `count` events to `columns`.

        `first_line` is the number of the block's first line in its source, or negative if unknown.
        """
        if columns is None:
            raise TypeError("columns must be a Columns, got None")
        if count > <size_t>len(self):
            raise IndexError(f"count must be at most {len(self)}, got {count}")
        cdef size_t start = self.moved_event_count
        cdef size_t destination_start = len(columns)
        columns.validate_can_append(&self.columns.store)
        self.moved_event_count += count
        # A batch gets its label type with the event that determines it, whatever the block size.
        if self.block.label_schema and (
            self.block.label_type_line < 0
            or self.moved_event_count > self.block.label_type_event_index
        ):
            columns.set_label_table(self.label_schema)
        cdef int64_t* line_numbers
        cdef uint32_t* source_ids
        cdef size_t i
        with nogil:
            store_copy_events(&columns.store, &self.columns.store, start, start + count)
            line_numbers = <int64_t*>columns.store.columns[<int>LINES].data
            source_ids = <uint32_t*>columns.store.columns[<int>SOURCE_IDS].data
            for i in range(destination_start, destination_start + count):
                line_numbers[i] = line_numbers[i] + first_line if first_line >= 0 else -1
                source_ids[i] = source_id

    def consume_excluded_lines(self, bint whole_block):
        """Consume the excluded lines before the next event to move, or all with `whole_block`.

        Return their counts by kind, and the range of their indices for `get_line_error`.
        """
        cdef const ExcludedLine* excluded_lines = block_get_excluded_lines(&self.block)
        cdef size_t excluded_count = block_count_excluded_lines(&self.block)
        cdef size_t start = self.consumed_line_count
        cdef size_t index = start
        cdef int64_t[LINE_KIND_COUNT] counts
        memset(counts, 0, sizeof(counts))
        while index < excluded_count and (
            whole_block or excluded_lines[index].event_index <= self.moved_event_count
        ):
            counts[<int>excluded_lines[index].kind] += 1
            index += 1
        self.consumed_line_count = index
        return _map_counts_by_line_kind(counts), range(start, index)

    def get_line_error(self, size_t index):
        """Return the error of the excluded line at `index`, or None if it is not a bad line.

        The result is (line, offset in the block, text, code, offset in the text, detail, limit).
        """
        cdef size_t excluded_count = block_count_excluded_lines(&self.block)
        if index >= excluded_count:
            raise IndexError(f"index must be less than {excluded_count}, got {index}")
        cdef const ExcludedLine* excluded = block_get_excluded_lines(&self.block) + index
        if excluded.kind != ERROR_LINE:
            return None
        cdef EventError error = excluded.line_error
        cdef ByteSpan text = span_trim_ignorable(
            ByteSpan(self.block.input_text.data + excluded.start, excluded.end - excluded.start)
        )
        if error.code == ERROR_LENGTH or error.code == ERROR_SIZE:
            text.size = 0  # The line is very large, and the message does not quote it.
        return (
            excluded.line,
            excluded.start,
            text.data[:text.size],
            ERROR_CODE_NAMES[<int>error.code],
            error.offset,
            error.detail.decode(),
            error.limit,
        )

    def get_warnings(self):
        """Return (line, event text, offset, kind, value, position) for each warning."""
        return warning_build_list(&self.block.warnings)

    def copy_bad_lines(self, bint terminate):
        """Return the block's bad lines, byte for byte.

        A line break is added to an event that has none, unless it ends the block and `terminate`
        is false.
        """
        cdef Memory out = Memory()
        cdef ByteSpan text = self.block.input_text
        cdef const ExcludedLine* excluded_lines = block_get_excluded_lines(&self.block)
        cdef const ExcludedLine* excluded
        for excluded in excluded_lines[:block_count_excluded_lines(&self.block)]:
            if excluded.kind != ERROR_LINE:
                continue
            buffer_append(&out.buffer, text.data + excluded.start, excluded.end - excluded.start)
            if text.data[excluded.end - 1] != c'\n' and (terminate or excluded.end < text.size):
                buffer_append_byte(&out.buffer, c'\n')
        return out
