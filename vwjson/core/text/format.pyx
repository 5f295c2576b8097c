# Reading an event of VW's text format: one line, or all lines up to a blank line.

cimport cython
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memchr

from vwjson.core.json.shim cimport (
    KEY_NAME,
    POSITION_NAME,
    NameQueue,
    bits_find_lowest,
    bits_match_control_or_non_ascii,
    likely,
    unlikely,
    utf8_is_valid,
)


cdef inline int _read_validated_line(
    EventState* event, ByteSpan* text, ByteSpan* line
) except -1 nogil:
    """Move the next line from `text` to `line`, and validate its bytes.

    Most lines are printable ASCII, which the search for the line's end establishes at no cost.
    """
    cdef size_t end = 0
    cdef uint64_t unprintable_mask = bits_match_control_or_non_ascii(text.data)
    while not unprintable_mask and end + 64 < text.size:
        end += 64
        unprintable_mask = bits_match_control_or_non_ascii(text.data + end)
    if unprintable_mask:
        end = min(end + bits_find_lowest(unprintable_mask), text.size)
    else:
        end = text.size
    if end < text.size and text.data[end] != c'\n':
        line[0] = text_read_line(text)
        return _validate_line_bytes(event, line[0])
    line[0] = ByteSpan(text.data, end)
    text[0] = span_skip(text[0], min(end + 1, text.size))
    return 0


cdef int _validate_line_bytes(EventState* event, ByteSpan line) except -1 nogil:
    """Reject NUL bytes, invalid UTF-8 and a carriage return inside the line."""
    if memchr(line.data, 0, line.size) or not utf8_is_valid(line.data, line.size):
        error_raise(event, ERROR_SYNTAX, 0, "")
    cdef const uint8_t* carriage_return = <const uint8_t*>memchr(line.data, c'\r', line.size)
    if carriage_return:  # VW would discard the rest of the line
        error_raise_expected(
            event, text_get_node(event, carriage_return), "a line that ends in LF or CRLF"
        )
    return 0


cdef int _add_next_text_feature(
    EventState* event, TextCursor* cursor, TextNamespaceState* state
) except -1 nogil:
    """Add one feature through the slow path, unless the namespace has ended."""
    cdef TextToken token
    if not text_read_feature(event, cursor, state.scale, &token):
        return 0
    if token.is_word:
        return event_add_chained_feature(event, state.hash, token.name, token.value_text)
    if token.name.size:
        event_add_feature(event, KEY_NAME, state.hash, token.name, 0, token.value)
    else:
        token.name.size = state.next_position  # a POSITION_NAME stores its position as its size
        event_add_feature(
            event, POSITION_NAME, state.hash + state.next_position, token.name, 0, token.value
        )
        state.next_position += 1
    event.walk.hasher.queue.count -= not event_keeps_value(&event.walk.hasher.queue, token.value)
    return 0


cdef inline bint _queue_unnamed_features(
    EventState* event, TextCursor* cursor, TextNamespaceState* state
) noexcept nogil:
    """Run the fast path. Undo that and return False if the selection may name such a feature."""
    cdef NameQueue* queue = &event.walk.hasher.queue
    cdef size_t first_slot = queue.count
    cdef const uint8_t* start = cursor.position
    cdef uint32_t first_position = state.next_position
    cdef size_t end_slot = text_queue_simple_features(queue, cursor, state)
    if likely(event.settings.fields == NULL):
        return True
    if not fields_may_match_queued(event.settings.fields, queue, first_slot, end_slot):
        return True
    queue.count = first_slot
    cursor.position = start
    state.next_position = first_position
    return False


cdef int _add_text_namespaces(EventState* event, ByteSpan features) except -1 nogil:
    cdef TextCursor cursor = TextCursor(features.data, features.data + features.size)
    cdef Namespace namespace
    cdef TextToken token
    cdef Node start_node
    cdef TextNamespaceState state
    cdef bint may_use_fast_path
    while cursor.position < cursor.end:
        text_read_namespace(event, &cursor, &token)
        start_node = text_get_node(event, token.name.data)
        if token.name.size:
            namespace = walk_make_namespace(event, token.name)
        else:
            namespace = event.walk.default_namespace
            namespace.hash = text_hash_default_namespace(&event.walk.hasher)
        state = TextNamespaceState(hash=namespace.hash, next_position=0, scale=token.value)
        may_use_fast_path = event.settings.fields == NULL or not (
            event.walk.drops_namespace or event.settings.fields.lists_names or state.scale == 0
        )
        while True:
            cursor.position += cursor.position < cursor.end and cursor.position[0] == c' '
            if may_use_fast_path:
                may_use_fast_path = _queue_unnamed_features(event, &cursor, &state)
            if cursor.position == cursor.end or cursor.position[0] == c'|':
                break
            _add_next_text_feature(event, &cursor, &state)
        # In text, VW orders the groups by where they start, not by where they end.
        event_end_run(event, &namespace, start_node)
    return 0


cdef int _store_tab_prefix(Buffer* metadata, ByteSpan tab_prefix) except -1 nogil:
    buffer_append_cstring(metadata, '{"before_tab":')
    json_write_string(metadata, tab_prefix)
    return buffer_append_byte(metadata, c'}')


cdef int _read_text_example(EventState* event, ByteSpan line) except -1 nogil:
    """Append the line's label text to `event.scratch`, and everything else to the store."""
    cdef Buffer* columns = event.store.columns
    cdef int meta_column = META_TEXT if event.is_flat else EXAMPLE_META_TEXT
    cdef LineHeader header
    text_parse_kept_header(event, line, &header)
    cdef Node node = text_get_node(event, line.data)
    if unlikely(span_starts_with(line, '{"')):
        error_raise(event, ERROR_FORMAT, node, "ujson")
    if unlikely(not (header.features.size or header.label.size)):  # VW reads any word as a tag
        error_raise_expected(event, node, "a line with a |")
    if unlikely(not header.label.size) and text_has_number_prefix(line):
        event.walk.ignored_label = node
    cdef Example* example = event_begin_example(event, node, NO_ROLE)
    _add_text_namespaces(event, header.features)
    event_end_example(event, example)
    buffer_append(&event.scratch, &header.label, sizeof(ByteSpan))
    buffer_append(&columns[<int>TAG_TEXT], header.tag.data, header.tag.size)
    if unlikely(header.tab_prefix.size) and event.settings.stores_example_meta:
        _store_tab_prefix(&columns[meta_column], header.tab_prefix)
    buffer_append_u64(&columns[<int>TAG_OFFSETS], columns[<int>TAG_TEXT].size)
    return buffer_append_u64(
        &columns[<int>EXAMPLE_META_OFFSETS], columns[<int>EXAMPLE_META_TEXT].size
    )


cdef int _check_word_count(EventState* event, ByteSpan text) except -1 nogil:
    """Raise a size error if `text` has more than `max_tokens` words."""
    cdef size_t word_count = 0
    while span_pop_word(&text).size:
        word_count += 1
    if word_count > event.settings.max_tokens:
        error_raise(event, ERROR_SIZE, 0, "words", event.settings.max_tokens)
    return 0


cdef int _read_text_event(EventState* event, ByteSpan text) except -1 nogil:
    cdef ByteSpan line
    event.doc.text = text
    event.doc.is_not_json = True
    event.is_flat = not event.settings.format.spans_lines
    event.scratch.size = 0
    if unlikely(text.size > 2 * event.settings.max_tokens):
        _check_word_count(event, text)
    while text.size:
        _read_validated_line(event, &text, &line)
        _read_text_example(event, line)
    text_read_labels(
        event, <const LabelSchema*>event.settings.format.settings, <ByteSpan*>event.scratch.data
    )
    return True


@cython.final
cdef class TextFormat(CompiledFormat):
    """VW's text format.

    The text states neither its label type nor whether its events span lines, so the caller passes
    `table` (None if the label type is unknown) and `spans_lines`.
    """

    cdef LabelTable label_table  # keeps the schema in `format.settings` alive

    def __cinit__(self, LabelTable table, bint spans_lines):
        self.label_table = table
        self.format.read_text = _read_text_event
        self.format.write_features = text_write_ujson_line
        self.format.spans_lines = spans_lines
        if table is not None:
            self.format.settings = &table.schema
