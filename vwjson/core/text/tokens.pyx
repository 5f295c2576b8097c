# Reading the namespaces and features of a line of VW's text, one token at a time.

from libc.stdint cimport uint8_t, uint32_t

from vwjson.core.json.shim cimport likely, unlikely

cdef const char* EXPECTED_TEXT_VALUE = (
    "a number, or a word that does not start with a number, inf or nan"
)


cdef struct TextToken:
    ByteSpan name  # empty for a positional feature
    ByteSpan value_text  # the number or word after the colon; empty if there is no colon
    bint is_word  # whether `value_text` is a word rather than a number
    float value


cdef inline uint32_t text_hash_default_namespace(const Hasher* hasher) noexcept nogil:
    """Return the Murmur hash of zero bytes, which VW uses regardless of `--hash`."""
    return hash_compute_murmur3(ByteSpan(<const uint8_t*>"    ", 0), hasher.seed)


cdef int _read_irregular_value(
    EventState* event, TextCursor* cursor, TextToken* token
) except -1 nogil:
    """Read a value that `text_read_exact_number` rejected.

    VW tries its own parser and then `strtof`. If neither consumes a byte, the value is a word.
    """
    cdef ByteSpan text = ByteSpan(cursor.position, cursor.end - cursor.position)
    cdef Buffer* json_text = &event.labels.translation_text
    cdef bint is_missing = not text.size or text.data[0] == c'\t'
    while span_starts_with(text, " "):
        text = span_skip(text, 1)
    cdef ByteSpan number = ByteSpan(NULL, 0) if is_missing else text_match_vw_number(text)
    while not number.data and text.size and text_is_blank(text.data[0]):
        text = span_skip(text, 1)
    cdef bint is_numeric = number.data != NULL or (not is_missing and text_has_number_prefix(text))
    cdef uint8_t delimiter = c'|' if is_numeric else c' '  # a word may contain `|`
    cdef size_t size = 0
    while size < text.size and not text_is_blank(text.data[size]) and text.data[size] != delimiter:
        size += 1
    token.value_text = ByteSpan(text.data, size)
    token.is_word = not is_numeric
    token.value = 1
    cursor.position = text.data + size
    if number.data and not text_has_number_prefix(number):
        token.value = 0
    elif is_numeric:
        json_text.size = 0
        if not number_write_as_json(json_text, number if number.data else token.value_text):
            error_raise_expected(event, text_get_node(event, text.data), EXPECTED_TEXT_VALUE)
        token.value = text_parse_json_number(ByteSpan(json_text.data, json_text.size))
    return 0


cdef inline int _read_text_token(
    EventState* event, TextCursor* cursor, TextToken* token
) except -1 nogil:
    """Read a name and its optional `:value`."""
    # The slow path works on copies, so that the fast path keeps `cursor` and `token` in registers.
    cdef TextCursor cursor_copy
    cdef TextToken token_copy
    token.name = text_read_name(cursor)
    token.value_text = ByteSpan(cursor.position, 0)
    token.is_word = False
    token.value = 1
    if cursor.position == cursor.end or cursor.position[0] != c':':
        return 0
    cursor.position += 1
    token.value_text.data = cursor.position
    if likely(text_read_exact_number(cursor, &token.value)):
        token.value_text.size = cursor.position - token.value_text.data
    else:
        cursor_copy = cursor[0]
        _read_irregular_value(event, &cursor_copy, &token_copy)
        token.value_text = token_copy.value_text
        token.is_word = token_copy.is_word
        token.value = token_copy.value
        cursor.position = cursor_copy.position
    return 0


cdef inline int text_read_feature(
    EventState* event, TextCursor* cursor, float scale, TextToken* token
) except -1 nogil:
    """Read the next feature that is not dropped, and multiply its value by `scale`.

    Returns False at the end of the namespace.
    """
    while _read_unfiltered_feature(event, cursor, scale, token):
        if likely(event.settings.fields == NULL):
            return True
        if not fields_visit_text_feature(
            event, token.name, token.value_text, token.is_word, is_zero=token.value == 0
        ):
            return True
    return False


cdef inline int _read_unfiltered_feature(
    EventState* event, TextCursor* cursor, float scale, TextToken* token
) except -1 nogil:
    """Like `text_read_feature`, but also for a dropped feature."""
    while cursor.position < cursor.end and text_is_blank(cursor.position[0]):
        cursor.position += 1
    if cursor.position == cursor.end or cursor.position[0] == c'|':
        return False
    _read_text_token(event, cursor, token)
    if not token.is_word:
        token.value *= scale
        if unlikely(not float_is_finite(token.value)):
            error_check_finite(event, text_get_node(event, token.name.data), token.value)
    token.is_word &= token.value_text.size > 0
    return True


cdef inline int text_read_namespace(
    EventState* event, TextCursor* cursor, TextToken* token
) except -1 nogil:
    """Read `|name:scale` into `token`. The default namespace has an empty name and scale 1."""
    cursor.position += 1
    token.name = ByteSpan(cursor.position, 0)
    token.value = 1
    event.walk.namespace_segment_count = 0
    event.walk.drops_namespace = False
    if text_is_token_end(cursor, cursor.position):
        return 0
    _read_text_token(event, cursor, token)
    if unlikely(event.settings.fields != NULL):
        fields_visit_text_namespace(event, token.name)
    cdef Node node = text_get_node(event, token.name.data)
    if unlikely(not token.name.size):
        error_raise_expected(event, node, "a namespace's name, or a space, after |")
    if unlikely(token.is_word or (token.value_text.size and cursor.position == cursor.end)):
        error_raise_expected(event, node, "a namespace, its scale, and its features")
    return error_check_finite(event, node, token.value)
