# Iterating over the lines or rows of one block, without the GIL.

from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memchr, memset

from vwjson.core.json.shim cimport UNWOUND, unwind_try_call


cdef size_t _measure_first_concatenated_object(ByteSpan text) noexcept nogil:
    """Return the size of the object that starts `text` if another object follows it, or else 0."""
    cdef int64_t line_count = 0
    if not span_starts_with(text, "{"):
        return 0
    cdef size_t size = json_get_container_size(text, &line_count)
    if size and span_starts_with(span_trim_ignorable(span_skip(text, size)), "{"):
        return size
    return 0


cdef int _read_concatenated_events(BlockState* block, size_t start, size_t end) except -1 nogil:
    """Read a line that holds several events. Return whether to continue with the next line.

    Firehose writes such lines, and so does `cat` of files that lack a final line break.
    """
    cdef const uint8_t* data = block.input_text.data
    cdef ByteSpan remainder
    cdef size_t object_size, event_end
    while start < end:
        remainder = span_trim_ignorable(ByteSpan(data + start, end - start))
        object_size = _measure_first_concatenated_object(remainder)
        event_end = remainder.data + object_size - data if object_size else end
        if not _read_block_line(block, start, event_end):
            return False
        start = event_end
    return True


cdef inline int _record_line_result(BlockState* block, size_t start, size_t end) except -1 nogil:
    """Count the current line as kept or record it as excluded. Return whether to continue."""
    cdef const EventState* event = &block.event
    block.unjoined_reward_count += reward_is_late_line(event)
    if block_keeps_line_kind(block, event.kind):
        block.kept_counts[<int>event.kind] += 1
        return True
    cdef void* excluded = buffer_push(&block.excluded_lines, sizeof(ExcludedLine))
    (<ExcludedLine*>excluded)[0] = ExcludedLine(
        kind=event.kind,
        event_index=store_get_count(event.store, EVENT_OFFSETS),
        line=block.line,
        start=start,
        end=end,
        line_error=event.error,
    )
    return not (event.kind == ERROR_LINE and block.stops_at_error)


cdef int _read_block_line(BlockState* block, size_t start, size_t end) except -1 nogil:
    """Read the event at the offsets [start, end). Return whether to continue with the next."""
    cdef EventState* event = &block.event
    cdef const Format* format = block.input_format
    cdef bint is_json = format.read != NULL
    cdef ByteSpan line = ByteSpan(block.input_text.data + start, end - start)
    cdef size_t records_size = block.selection.line_records.size if block.selection else 0
    cdef ByteSpan text = span_trim_ignorable(line)
    if not is_json and text.size:  # In VW's text format, trailing blanks are significant.
        while text.data + text.size < line.data + line.size and text_is_blank(
            text.data[text.size]
        ):
            text.size += 1
    block.event_text = text

    cdef bint excludes_line_break = line.data[line.size - 1] == c'\n' and not format.spans_lines
    if line.size - excludes_line_break > block.max_event_bytes:
        event.kind = ERROR_LINE
        event.error = EventError(ERROR_LENGTH, 0, "", 0)
    elif text.size == 0:
        event.kind = BLANK_LINE
    elif unwind_try_call(block_process_event, block) == UNWOUND:
        event.kind = ERROR_LINE
        event_rollback_store(event)
        if block.selection:
            block_reset_selection(block, records_size)
        if event.error.code == ERROR_SYNTAX and is_json:
            if _measure_first_concatenated_object(block.event_text):
                return _read_concatenated_events(block, start, end)
    return _record_line_result(block, start, end)


cdef inline size_t _advance_line(BlockState* block, size_t start) noexcept nogil:
    """Count the line at offset `start`, and return the offset after its line break."""
    cdef ByteSpan text = block.input_text
    cdef const void* newline = memchr(text.data + start, c'\n', text.size - start)
    block.line_count += 1
    return <const uint8_t*>newline + 1 - text.data if newline else text.size


cdef inline bint _is_blank_block_line(
    const BlockState* block, size_t start, size_t end
) noexcept nogil:
    """This must agree with the rule by which formats/text.py splits blocks and shards."""
    while start < end and byte_is_space(block.input_text.data[start]):
        start += 1
    return start == end


cdef int block_read_text(
    BlockState* block, const EventSpan* spans, size_t span_count
) except -1 nogil:
    """Read the events at `spans` of the block's text, or each line if `spans` is NULL."""
    cdef const Format* format = block.input_format
    cdef size_t start = 0
    cdef size_t indexed_end = 0  # the offset up to which the JSON tokens have been indexed
    cdef size_t i, end, line_start
    block.event.doc.indexed_lines.data = NULL
    for i in range(span_count):
        block.line = spans[i].line
        if not _read_block_line(block, spans[i].start, spans[i].end):
            break
    while spans == NULL and start < block.input_text.size:
        if start >= indexed_end and format.read != NULL:
            event_flush_features(&block.event)
            indexed_end = start + dom_index_lines(
                &block.event.doc, span_skip(block.input_text, start)
            )
        block.line = block.line_count
        line_start = start
        end = _advance_line(block, line_start)
        while (
            format.spans_lines
            and end < block.input_text.size
            and not _is_blank_block_line(block, line_start, end)
        ):
            line_start = end
            end = _advance_line(block, line_start)
        if not _read_block_line(block, start, end):
            break
        start = end
    return event_flush_features(&block.event)


cdef int block_read_rows(BlockState* block, size_t row_count) except -1 nogil:
    """Read each row of a table as one line. Stop and return False at the first invalid row."""
    while <size_t>block.line_count < row_count:
        block.line = block.line_count
        if unwind_try_call(block_process_event, block) == UNWOUND:
            return False
        _record_line_result(block, 0, 0)
        block.line_count += 1
    event_flush_features(&block.event)
    return True


cdef int _serialize_current_row(void* block_state) except -1 nogil:
    cdef BlockState* block = <BlockState*>block_state
    records_load_row(&block.event, &block.row_builder, block.input_rows, block.line)
    return json_write_value(&block.rewritten_text, &block.event.doc, ROOT_NODE, True)


cdef int block_serialize_rows(BlockState* block, size_t row_count) except -1 nogil:
    """Write a table's rows to `block.rewritten_text` as JSON Lines."""
    cdef Buffer* out = &block.rewritten_text
    cdef size_t overlong_size = block.max_event_bytes + 1
    cdef size_t row_index
    out.size = 0
    for row_index in range(row_count):
        block.line = row_index
        if unwind_try_call(_serialize_current_row, block) == UNWOUND:
            # The row is too large to load. A line that is too long reports it as an error.
            memset(buffer_push(out, overlong_size), c' ', overlong_size)
        buffer_append_byte(out, c'\n')
    return 0
