# Applying a selection to each event of a block.
#
# An event is translated, that is, written as ujson and parsed again, if its format has no DOM or
# if the selection edits it.


cdef int _translate_event(BlockState* block, Buffer* out, bint joins_rewards) except -1 nogil:
    """Replace the content of `out` with the current event as ujson, without its dropped fields."""
    cdef Selection* selection = block.selection
    cdef Buffer* rewritten = &block.rewritten_text
    selection.is_parsing_source = True
    event_rollback_store(selection.source_event)
    block_load_event(block, selection.source_event)
    if joins_rewards:
        reward_join_event(selection, selection.source_event, applies_edits=True)
    rewritten.size = 0
    out.size = 0
    rewrite_write_ujson(selection.source_event, rewritten)
    selection.is_parsing_source = False
    return json_append_minified(out, rewritten.data, rewritten.size)


cdef int _parse_translation(BlockState* block) except -1 nogil:
    """Replace the current event with the one in `selection.translation`."""
    cdef Buffer* translation = &block.selection.translation
    event_rollback_store(&block.event)
    block.event.settings.format = ujson_make_format()
    block.event.settings.is_format_explicit = True
    block.selection.is_translated = True
    return event_parse_text(&block.event, ByteSpan(translation.data, translation.size))


cdef inline void _restore_input_format(BlockState* block) noexcept nogil:
    cdef EventSettings* settings = &block.event.settings
    settings.format = block.input_format[0]
    settings.is_format_explicit = block.is_input_format_explicit
    block.selection.is_translated = False


cdef int _load_selected_event(BlockState* block) except -1 nogil:
    """Parse the current event. Only this first read of it counts the fields that are dropped."""
    cdef Selection* selection = block.selection
    cdef FieldMatcher* matcher = selection.fields
    _restore_input_format(block)
    if matcher:
        matcher.is_first_read = True
        matcher.lists_names = selection.listed_event_budget > 0
        selection.listed_event_budget -= matcher.lists_names
    if selection.translates_to_ujson:
        _translate_event(block, &selection.translation, joins_rewards=False)
        _parse_translation(block)
    else:
        block_load_event(block, &block.event)
    if matcher:
        matcher.is_first_read = False
    return 0


cdef int _scan_line_for_rewards(BlockState* block) except -1 nogil:
    """Append the current line's `ScanRecord` structs."""
    cdef Selection* selection = block.selection
    cdef EventState* event = &block.event
    cdef Node event_id = meta_find_event_id(event)
    cdef Verdict verdict = Verdict(kind=EVENT_LINE, problem=NO_PROBLEM, needs_ordinal=False)
    if event.kind == EVENT_LINE or event.kind == SKIP_LINE:
        if selection.filters_rewards:
            select_filter_event(selection, event, event_id, reward_read_event_time(event), &verdict)
        return reward_scan_targets(selection, event, event_id, verdict.kind)
    if event.kind != NO_EXAMPLES_LINE or not event_id:
        return 0
    if selection.filters_rewards:
        return reward_scan_event_id(selection, event, event_id)
    return reward_scan_entries(selection, event, event_id)


cdef int _filter_event(BlockState* block, LineRecord* record) except -1 nogil:
    """Join the event's rewards and fill `record`. Return its kind, or the reason to exclude it."""
    cdef Selection* selection = block.selection
    cdef EventState* event = &block.event
    cdef Node event_id = 0
    cdef Verdict verdict
    record.ordinal = selection.event_count
    selection.event_count += 1
    if selection.records_lines or selection.has_sample:
        event_id = meta_find_event_id(event)
        selection.identified_count += select_serialize_id(selection, event, event_id)
    if selection.records_lines or selection.requires_time:
        record.time = time_read_node(&event.doc, meta_find_timestamp(event))
    if event_id and event.settings.collects_warnings:
        record.content_hash = id_hash_content(&event.doc, ROOT_NODE)

    select_filter_event(selection, event, event_id, record.time, &verdict)
    select_raise_problem(event, verdict.problem)
    record.needs_ordinal = verdict.needs_ordinal
    cdef bint is_selected = verdict.kind == EVENT_LINE
    cdef bint edits_in_place = is_selected and block.output_mode == OUTPUT_UJSON
    cdef bint is_changed = False
    if selection.reward_function != REWARD_FUNCTION_NONE and verdict.kind != OTHER_LABEL_TYPE_LINE:
        is_changed = reward_join_event(selection, event, applies_edits=edits_in_place)
    if selection.records_lines:
        # A skipped copy of an event must not make a later, unskipped copy a duplicate.
        id_compute_key(
            selection,
            event,
            event_id,
            KEY_SPACE_ID if event.kind == EVENT_LINE else KEY_SPACE_SKIPPED,
            &record.id,
        )
    if not is_selected:
        return verdict.kind
    if is_changed and not edits_in_place:
        _translate_event(block, &selection.translation, joins_rewards=True)
        _parse_translation(block)
    return event.kind


cdef int _filter_reward_line(BlockState* block, LineRecord* record) except -1 nogil:
    """Return the kind of a line without examples, or the reason to exclude it."""
    cdef Selection* selection = block.selection
    cdef EventState* event = &block.event
    cdef Node event_id = meta_find_event_id(event)
    record.time = time_read_node(&event.doc, reward_get_time_node(event))
    if event_id and selection.reward_function != REWARD_FUNCTION_NONE:
        return reward_classify_line(selection, event, event_id)
    if select_has_excluded_value(selection):
        return EXCLUDED_LINE
    if selection.has_sample and not selection.has_sample_key:
        # The EventId puts a reward in the same sample as its event.
        if select_serialize_id(selection, event, event_id):
            if not select_is_key_sampled(selection, &selection.key):
                return NOT_SAMPLED_LINE
    if not block_keeps_line_kind(block, NO_EXAMPLES_LINE):
        return event.kind
    cdef Fingerprint key
    cdef const RewardRow* row
    if selection.filters_rewards:
        id_compute_key(selection, event, event_id, KEY_SPACE_ID, &key)
        row = reward_find_status_row(selection, key)
        if row and row.kind == EVENT_LINE:
            return event.kind
        if row:
            return row.kind
    # The reward's event is unknown, so only the line itself can show that it is selected.
    if selection.has_time_range and not selection.since <= record.time < selection.until:
        return OUT_OF_RANGE_LINE
    if event_id and not select_has_required_values(selection):
        return NOT_MATCHED_LINE
    if event_id and selection.has_sample_key:
        return NOT_SAMPLED_LINE
    return event.kind


cdef int block_select_event(BlockState* block) except -1 nogil:
    """Parse the current event and apply the selection.

    If the event is excluded, `block.event.kind` is then the reason.
    """
    cdef Selection* selection = block.selection
    cdef EventState* event = &block.event
    cdef LineRecord record = LineRecord(
        id=Fingerprint(0, 0),
        time=NO_TIME,
        line=block.line,
        # One of the two terms is 0, depending on the output mode.
        position=block.output.size + store_get_count(event.store, EVENT_OFFSETS),
        content_hash=0,
        ordinal=0,
        kind=0,
        is_duplicate=False,
        is_conflict=False,
        needs_ordinal=False,
        is_unsampled=False,
    )
    _load_selected_event(block)
    if block.output_mode == OUTPUT_REWARD_SCAN:
        return _scan_line_for_rewards(block)
    if event.kind == EVENT_LINE or event.kind == SKIP_LINE:
        event.kind = <LineKind>_filter_event(block, &record)
    elif event.kind == NO_EXAMPLES_LINE:
        event.kind = <LineKind>_filter_reward_line(block, &record)

    if selection.fields and event.kind == CHECKPOINT_LINE:
        if drop_occurs_in_text(selection.fields, block.event_text):
            event.kind = EXCLUDED_LINE
    if selection.fields and event.kind < ERROR_LINE:
        fields_store_copied_members(event)
    cdef bint is_text_current = rewrite_is_ujson_input(event) and not event.is_edited
    if block.output_mode == OUTPUT_DSJSON and not is_text_current and event.kind < ERROR_LINE:
        # The DSJSON writer copies from the event's text, which must be ujson with all edits.
        block.rewritten_text.size = 0
        rewrite_write_ujson(event, &block.rewritten_text)
        selection.translation, block.rewritten_text = block.rewritten_text, selection.translation
        _parse_translation(block)
    if selection.records_lines or record.needs_ordinal:
        record.kind = event.kind
        buffer_append(&selection.line_records, &record, sizeof(LineRecord))
    return 0


cdef void block_reset_selection(BlockState* block, size_t records_size) noexcept nogil:
    """Restore the selection's state after an error, and truncate its records to `records_size`."""
    cdef Selection* selection = block.selection
    cdef EventState* source_event = selection.source_event
    if selection.is_parsing_source:
        block.event.error = source_event.error
    elif selection.is_translated:  # The offset refers to the translation, not to the input line.
        block.event.error.offset = 0
    selection.is_parsing_source = False
    selection.line_records.size = records_size


cdef void block_begin_selection(BlockState* block) noexcept nogil:
    """Discard the selection's results for the previous block."""
    cdef Selection* selection = block.selection
    block_reset_selection(block, records_size=0)
    selection.event_count = 0
    selection.identified_count = 0
    if selection.fields:
        fields_clear_spellings(&selection.fields.spellings)
