# Processing one event of a block: parsing it, checking its label type, and storing or rewriting it.


cdef int _check_block_label_type(BlockState* block) except -1 nogil:
    """Raise ERROR_TYPE if the event's label type differs from the block's or the requested one."""
    cdef EventState* event = &block.event
    cdef const LabelSchema* expected_schema = block.label_schema
    cdef size_t i = 0
    if expected_schema == NULL and event.settings.format.labels_declare_type:
        expected_schema = event.settings.requested_schema
    if expected_schema and event.labels.schema and event.labels.schema != expected_schema:
        # The error points at the first label.
        while i + 1 < event_count_examples(event) and not event_get_example(event, i).label:
            i += 1
        error_raise(
            event,
            ERROR_TYPE,
            event_get_example(event, i).label,
            <char*>event.labels.schema.name.data,
        )
    return 0


cdef int _record_block_label_type(BlockState* block) except -1 nogil:
    """Make the event's label type the block's, or add it to `seen_schemas` if types may mix."""
    cdef const LabelSchema* schema = block.event.labels.schema
    cdef size_t i
    if schema == NULL or block.label_schema:
        return 0
    if block.has_single_label_type:
        block.label_schema = schema
        block.label_type_line = block.line
        block.label_type_event_index = store_get_count(block.event.store, EVENT_OFFSETS)
        return store_set_label_schema(block.event.store, schema)
    for i in range(block.seen_schemas.size // sizeof(LabelSchema*)):
        if (<const LabelSchema**>block.seen_schemas.data)[i] == schema:
            return 0
    return buffer_append(&block.seen_schemas, &schema, sizeof(LabelSchema*))


cdef int _commit_event_to_columns(BlockState* block) except -1 nogil:
    """Append the event's labels and its per-event columns, which completes it in the store."""
    cdef EventState* event = &block.event
    cdef const LabelState* labels = &event.labels
    cdef Buffer* columns = event.store.columns
    cdef int cells_column = LABEL_CELLS
    if labels.schema:
        if not block.has_single_label_type:  # See columns/label_columns.pyx for this layout.
            cells_column = LABEL_ITEMS
            buffer_append(&columns[<int>LABEL_ITEMS], &labels.schema, sizeof(LabelSchema*))
        buffer_append(&columns[cells_column], labels.cells.data, labels.cells.size)
        buffer_append(&columns[<int>LABEL_ITEMS], labels.items.data, labels.items.size)
    else:
        store_append_default_labels(event.store, event_count_examples(event))
    buffer_append_u64(&columns[<int>META_OFFSETS], columns[<int>META_TEXT].size)
    buffer_append_u64(&columns[<int>ITEM_OFFSETS], columns[<int>LABEL_ITEMS].size // 4)
    buffer_append_u64(&columns[<int>LINES], block.line)
    buffer_append_u32(&columns[<int>SOURCE_IDS], 0)
    buffer_append_byte(&columns[<int>EVENT_KINDS], event.kind)
    return buffer_append_u64(
        &columns[<int>EVENT_OFFSETS], store_get_count(event.store, EXAMPLE_OFFSETS)
    )


cdef int _rewrite_current_event(BlockState* block) except -1 nogil:
    """Append the event to `block.output`, in the format of the output mode."""
    cdef EventState* event = &block.event
    cdef Buffer* rewritten = &block.rewritten_text
    if block.output_mode == OUTPUT_FORMAT_DEFINED:
        return buffer_append(&block.output, event.scratch.data, event.scratch.size)
    rewritten.size = 0
    if block.output_mode == OUTPUT_UJSON:
        rewrite_write_ujson(event, rewritten)
    elif event.kind == CHECKPOINT_LINE and rewrite_write_checkpoint(event, &block.output):
        return 0
    else:
        rewrite_write_dsjson(event, rewritten)

    # The output must be readable under the same limits, and rewriting adds length and depth.
    cdef ByteSpan line = ByteSpan(rewritten.data, rewritten.size)
    if line.size > block.max_event_bytes:
        error_raise(event, ERROR_LENGTH, 0, "")
    if event.doc.is_deep and json_is_too_deep(line):
        error_raise(event, ERROR_DEPTH, 0, "")
    cdef size_t i
    if block.output_mode == OUTPUT_DSJSON:
        rewrite_verify_dsjson(event, block.verification_event, line)
        for i in range(event_count_examples(event)):
            block.changed_tag_count += span_is_save_command(
                rewrite_get_tag(event, event_get_example(event, i))
            )
    return json_finish_line(&block.output, rewritten)


cdef int block_process_event(void* block_state) except -1 nogil:
    """Process the current event of a `BlockState`. Call it through `unwind_try_call`."""
    cdef BlockState* block = <BlockState*>block_state
    cdef EventState* event = &block.event
    if block.selection == NULL:
        block_load_event(block, event)
    else:
        block_select_event(block)
        # The kinds after BLANK_LINE are the selection's reasons to exclude a line.
        if event.kind > BLANK_LINE or block.output_mode == OUTPUT_REWARD_SCAN:
            return event_rollback_store(event)
    cdef bint is_included = event.kind == EVENT_LINE or block.includes_skipped
    cdef bint has_known_label_type = is_included and event_has_certain_label_type(event)
    if has_known_label_type:
        _check_block_label_type(block)
    if block.output_mode != OUTPUT_COLUMNS:
        _rewrite_current_event(block)
    if has_known_label_type:
        _record_block_label_type(block)
    else:
        event.labels.schema = NULL
    if block.output_mode != OUTPUT_COLUMNS or not is_included:
        return event_rollback_store(event)
    cdef bint is_input_text
    if event.settings.collects_warnings:
        is_input_text = block.selection == NULL or not block.selection.is_translated
        warning_check_event(event, &block.warnings, block.line, block.event_text, is_input_text)
    return _commit_event_to_columns(block)
