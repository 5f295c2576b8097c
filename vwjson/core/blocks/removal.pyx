# Removing from a parsed block the events that are marked as duplicates or as not sampled.
#
# Both depend on the blocks before it, so they cannot be decided while it is parsed.

from libc.stdint cimport SIZE_MAX, uint8_t
from libc.string cimport memchr, memmove


cdef inline size_t _count_line_records(const BlockState* block) noexcept nogil:
    return block.selection.line_records.size // sizeof(LineRecord)


cdef inline const LineRecord* _get_line_records(const BlockState* block) noexcept nogil:
    return <const LineRecord*>block.selection.line_records.data


cdef inline bint _is_removable(const BlockState* block, const LineRecord* record) noexcept nogil:
    """Return whether the line is marked and is in the output."""
    cdef bint is_marked = record.is_duplicate or record.is_unsampled
    return is_marked and block_keeps_line_kind(block, <LineKind>record.kind)


cdef int _remove_marked_lines(BlockState* block) except -1 nogil:
    """Remove the marked lines from `block.output`, in place."""
    cdef const LineRecord* records = _get_line_records(block)
    cdef const LineRecord* record
    cdef uint8_t* text = block.output.data
    cdef size_t end = block.output.size
    cdef size_t read_offset = 0
    cdef size_t write_offset = 0
    cdef uint8_t* newline
    for record in records[:_count_line_records(block)]:
        if _is_removable(block, record):
            memmove(text + write_offset, text + read_offset, record.position - read_offset)
            write_offset += record.position - read_offset
            newline = <uint8_t*>memchr(text + record.position, c'\n', end - record.position)
            read_offset = newline + 1 - text
    memmove(text + write_offset, text + read_offset, end - read_offset)
    block.output.size = write_offset + end - read_offset
    return 0


cdef int _remove_marked_events(BlockState* block, ColumnStore* new_store) except -1 nogil:
    """Copy the unmarked events to `new_store`, and swap it with the block's store."""
    cdef const LineRecord* records = _get_line_records(block)
    cdef const LineRecord* record
    cdef ColumnStore* store = block.event.store
    cdef size_t start = 0
    new_store.schema = store.schema
    store_truncate(new_store, 0)
    for record in records[:_count_line_records(block)]:
        if _is_removable(block, record):
            store_copy_events(new_store, store, start, record.position)
            start = record.position + 1
    store_copy_events(new_store, store, start, store_get_count(store, EVENT_OFFSETS))
    store[0], new_store[0] = new_store[0], store[0]
    return 0


cdef ExcludedLine* _copy_excluded_lines(
    Buffer* out,
    ExcludedLine* excluded,
    const ExcludedLine* end,
    size_t event_index,
    size_t removed_count,
) except? NULL nogil:
    """Copy the lines that precede the event at `event_index`, and return the first that does not.

    Their event indices are reduced by `removed_count`, the number of removed events before them.
    """
    while excluded < end and excluded.event_index <= event_index:
        if excluded.event_index:
            excluded.event_index -= removed_count
        buffer_append(out, excluded, sizeof(ExcludedLine))
        excluded += 1
    return excluded


cdef int _exclude_marked_lines(BlockState* block) except -1 nogil:
    """Merge the marked lines into `block.excluded_lines`. Return how many there are."""
    cdef const LineRecord* records = _get_line_records(block)
    cdef const LineRecord* record
    cdef Buffer* merged = &block.selection.scratch
    cdef ExcludedLine* excluded = block_get_excluded_lines(block)
    cdef const ExcludedLine* end = excluded + block_count_excluded_lines(block)
    cdef size_t old_label_type_index = block.label_type_event_index
    cdef size_t removed_count = 0
    cdef size_t event_index
    merged.size = 0
    for record in records[:_count_line_records(block)]:
        if not _is_removable(block, record):
            continue
        event_index = record.position if block.output_mode == OUTPUT_COLUMNS else 0
        excluded = _copy_excluded_lines(merged, excluded, end, event_index, removed_count)
        (<ExcludedLine*>buffer_push(merged, sizeof(ExcludedLine)))[0] = ExcludedLine(
            kind=DUPLICATE_LINE if record.is_duplicate else NOT_SAMPLED_LINE,
            event_index=event_index - removed_count if event_index else 0,
            line=record.line,
            start=0,
            end=0,
            line_error=NO_LINE_ERROR,
        )
        block.kept_counts[record.kind] -= 1
        if event_index < old_label_type_index:
            block.label_type_event_index -= 1
        removed_count += 1
    if removed_count:
        _copy_excluded_lines(merged, excluded, end, SIZE_MAX, removed_count)
        block.excluded_lines, merged[0] = merged[0], block.excluded_lines
    return removed_count


cdef int block_remove_marked(BlockState* block, ColumnStore* scratch_store) except -1 nogil:
    if not _exclude_marked_lines(block):
        return 0
    if block.output_mode == OUTPUT_COLUMNS:
        return _remove_marked_events(block, scratch_store)
    return _remove_marked_lines(block)
