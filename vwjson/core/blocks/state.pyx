# The settings, the state and the results of parsing one block.

from libc.stdint cimport int64_t

cdef enum OutputMode:
    # See `OutputMode` in config.py.
    OUTPUT_COLUMNS
    OUTPUT_UJSON
    OUTPUT_DSJSON
    OUTPUT_FORMAT_DEFINED  # the bytes that the format writes to `event.scratch`
    OUTPUT_REWARD_SCAN

cdef dict OUTPUT_MODES = {
    "COLUMNS": OUTPUT_COLUMNS,
    "UJSON": OUTPUT_UJSON,
    "DSJSON": OUTPUT_DSJSON,
    "FORMAT_DEFINED": OUTPUT_FORMAT_DEFINED,
    "REWARD_SCAN": OUTPUT_REWARD_SCAN,
}
cdef EventError NO_LINE_ERROR = EventError(ERROR_SYNTAX, 0, "", 0)


cdef struct ExcludedLine:
    # A line that is not in the output.
    LineKind kind
    size_t event_index  # the number of stored events before it; 0 unless the output is columns
    int64_t line
    size_t start, end  # offsets in the block, including the line break
    EventError line_error  # valid only if `kind` is ERROR_LINE


cdef struct BlockState:
    # Settings
    OutputMode output_mode
    bint has_single_label_type
    bint includes_skipped
    bint stops_at_error
    size_t max_event_bytes
    EventState* verification_event  # parses each line of OUTPUT_DSJSON again
    Selection* selection  # or NULL
    const Format* input_format  # `event` has another format while it holds a translation
    bint is_input_format_explicit

    # State
    ByteSpan input_text
    const TableColumn* input_rows  # a table that is read instead of `input_text`, or NULL
    TapeBuilder row_builder
    EventState event
    ByteSpan event_text  # of the current event
    int64_t line  # the 0-based number of the current event's line in the block
    Buffer rewritten_text  # of the current event

    # Results
    int64_t line_count
    int64_t[LINE_KIND_COUNT] kept_counts  # the number of lines of each kind in the output
    Buffer excluded_lines  # ExcludedLine structs
    const LabelSchema* label_schema  # with `has_single_label_type`, once it is known
    int64_t label_type_line  # the line that determined it, or -1 if it was known before the block
    size_t label_type_event_index  # the number of events before that line
    Buffer seen_schemas  # pointers to the block's label schemas, without `has_single_label_type`
    Buffer warnings
    Buffer output  # for every output mode but OUTPUT_COLUMNS
    size_t changed_tag_count
    size_t unjoined_reward_count  # lines of kind NO_EXAMPLES_LINE that are late rewards


cdef inline bint block_keeps_line_kind(const BlockState* block, LineKind kind) noexcept nogil:
    """Return whether a line of this kind is included in the output."""
    if kind == EVENT_LINE:
        return True
    return kind < ERROR_LINE and (block.includes_skipped or block.output_mode != OUTPUT_COLUMNS)


cdef inline size_t block_count_excluded_lines(const BlockState* block) noexcept nogil:
    return block.excluded_lines.size // sizeof(ExcludedLine)


cdef inline ExcludedLine* block_get_excluded_lines(const BlockState* block) noexcept nogil:
    return <ExcludedLine*>block.excluded_lines.data


cdef inline int block_load_event(BlockState* block, EventState* event) except -1 nogil:
    """Parse the block's current line or row into `event`."""
    if block.input_rows == NULL:
        return event_parse_text(event, block.event_text)
    records_load_row(event, &block.row_builder, block.input_rows, block.line)
    event_reset_state(event)
    return event_read_document(event)
