# Writing a line of VW's text as ujson, with its features in order and no duplicate key.
#
#   | a b:2 c:red             "a":1,"b":2,"_chain_c":"red"
#   |n a b a                  "n":{"_text":"a b a"}
#   |n a:2 :5 a:3             "n":[{"a":2},5,{"a":3}]
#   |n a |m b |n c |m d       "n":{"a":1},"m":{"b":1},"|":[{"n":{"c":1}},{"m":{"d":1}}]
#
# A namespace's hash does not depend on its parents, so the wrapper in the last form changes no
# feature. Its key cannot collide, because no name in text can be `|`.

from libc.math cimport fabs, rint
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memset

cdef enum:
    NO_OBJECT_ID = 0  # no object is open: the innermost container is an array
    EXAMPLE_OBJECT_ID = 1

cdef enum NamespaceLayout:
    LAYOUT_MEMBERS  # "a":1,"b":2
    LAYOUT_WORDS  # "_text":"a b a"
    LAYOUT_ITEMS  # [{"a":2},5,{"a":3}]


cdef struct LineWriter:
    EventState* event
    Buffer* output
    uint64_t* written_keys  # a hash table of `object_id << 32 | key hash`
    size_t slot_mask
    uint32_t last_object_id


cdef bint _register_written_key(
    LineWriter* writer, uint32_t object_id, ByteSpan name, bint is_chained
) noexcept nogil:
    """Record that the object has the key `name`. Returns False if it already had it.

    Two keys with the same hash count as equal, which only costs an additional object.
    """
    cdef uint64_t key = <uint64_t>object_id << 32 | hash_compute_murmur3(name, is_chained)
    cdef uint64_t* slots = writer.written_keys
    cdef size_t index = (key * 0x9e3779b97f4a7c15ULL >> 32) & writer.slot_mask
    while slots[index] and slots[index] != key:
        index = (index + 1) & writer.slot_mask
    cdef bint is_new = slots[index] == 0
    slots[index] = key
    return is_new


cdef inline uint32_t _allocate_object_id(LineWriter* writer) noexcept nogil:
    writer.last_object_id += 1
    return writer.last_object_id


cdef int _write_token_key(Buffer* output, const char* prefix, ByteSpan name) except -1 nogil:
    """Write `prefix` and `name` as a key. Without a prefix, a leading `_` is doubled."""
    json_write_separator(output)
    buffer_append_byte(output, c'"')
    buffer_append_cstring(output, prefix)
    if not prefix[0] and span_starts_with(name, "_"):
        buffer_append_byte(output, c'_')
    json_write_escaped(output, name)
    return buffer_append_cstring(output, '":')


cdef int _write_token_value(Buffer* output, const TextToken* token, bint is_scaled) except -1 nogil:
    """Write the original digits, or else the fewest decimals that give the same float32."""
    cdef size_t start = output.size
    cdef double rounded
    cdef int decimals
    if token.value_text.size and not is_scaled and number_write_as_json(output, token.value_text):
        return 0
    output.size = start
    for decimals in range(23):
        rounded = rint(token.value * POWERS_OF_TEN[decimals]) / POWERS_OF_TEN[decimals]
        if <float>rounded == token.value:
            if rounded < 0:
                buffer_append_byte(output, c'-')
            return json_write_number(output, fabs(rounded))
    return json_write_number(output, token.value)


cdef inline bint _needs_chain_field(
    const LineWriter* writer, const TextToken* token
) noexcept nogil:
    """Return whether the token needs a `_chain_` key.

    Under `chain_hash`, a plain string value is equivalent, unless it would be escaped.
    """
    cdef ByteSpan word = token.value_text
    cdef TextCursor cursor = TextCursor(word.data, word.data + word.size)
    return token.is_word and not (
        writer.event.walk.hasher.chains_values and text_read_name(&cursor).size == word.size
    )


cdef int _write_text_features(
    LineWriter* writer, TextCursor* cursor, float scale, NamespaceLayout layout, uint32_t object_id
) except -1 nogil:
    """Write a namespace's features into the open object `object_id`, or the open array or string.

    Returns False if `layout` cannot represent them.
    """
    cdef Buffer* output = writer.output
    cdef TextToken token
    cdef bint is_chained
    while text_read_feature(writer.event, cursor, scale, &token):
        is_chained = _needs_chain_field(writer, &token)
        if layout == LAYOUT_WORDS:
            if token.is_word or token.value != 1 or not token.name.size:
                return False
            # `drop` matches a name that contains `=` only if it is a key.
            if fields_strip_value_suffix(token.name).size < token.name.size:
                return False
            json_write_escaped(output, token.name)
            buffer_append_byte(output, c' ')
            continue
        if not (token.name.size or token.is_word):  # a positional feature
            if layout == LAYOUT_MEMBERS:
                return False
            if object_id:
                buffer_append_byte(output, c'}')
            object_id = NO_OBJECT_ID
            json_write_separator(output)
            _write_token_value(output, &token, is_scaled=scale != 1)
            continue
        if not (object_id and _register_written_key(writer, object_id, token.name, is_chained)):
            if layout == LAYOUT_MEMBERS:
                return False
            if object_id:
                buffer_append_byte(output, c'}')
            json_write_separator(output)
            buffer_append_byte(output, c'{')
            object_id = _allocate_object_id(writer)
            _register_written_key(writer, object_id, token.name, is_chained)
        _write_token_key(output, "_chain_" if is_chained else b"", token.name)
        if token.is_word:
            json_write_string(output, token.value_text)
        else:
            _write_token_value(output, &token, is_scaled=scale != 1)
    if layout == LAYOUT_ITEMS and object_id:
        buffer_append_byte(output, c'}')
    return True


cdef int _try_write_as_members(
    LineWriter* writer, TextCursor* cursor, float scale, uint32_t object_id
) except -1 nogil:
    """Write a namespace's features into the open object, as members or as `_text`.

    Returns False, with the output and `cursor` restored, if they need an array.
    """
    cdef Buffer* output = writer.output
    cdef size_t start = output.size
    cdef TextCursor initial_cursor = cursor[0]
    if _write_text_features(writer, cursor, scale, LAYOUT_MEMBERS, object_id):
        return True
    output.size = start
    cursor[0] = initial_cursor
    json_write_key(output, "_text")
    buffer_append_byte(output, c'"')
    # `_text` is registered as `|`, which no feature can be named.
    cdef ByteSpan text_key = ByteSpan(<const uint8_t*>"|   ", 1)
    if _register_written_key(writer, object_id, text_key, is_chained=False):
        if _write_text_features(writer, cursor, scale, LAYOUT_WORDS, NO_OBJECT_ID):
            output.data[output.size - 1] = c'"'  # replaces the trailing space
            return True
    output.size = start
    cursor[0] = initial_cursor
    return False


cdef int _write_text_namespace(LineWriter* writer, TextCursor* cursor, float scale) except -1 nogil:
    """Write the object or array that follows a namespace's key."""
    cdef Buffer* output = writer.output
    buffer_append_byte(output, c'{')
    if _try_write_as_members(writer, cursor, scale, _allocate_object_id(writer)):
        return buffer_append_byte(output, c'}')
    output.data[output.size - 1] = c'['
    _write_text_features(writer, cursor, scale, LAYOUT_ITEMS, NO_OBJECT_ID)
    return buffer_append_byte(output, c']')


cdef int _write_default_namespace_key(LineWriter* writer, const TextCursor* cursor) except -1 nogil:
    """Write a key that has the hash of text's default namespace.

    With a nonzero seed, that hash differs from the hash of " ". A numeric key can produce it.
    """
    cdef EventState* event = writer.event
    cdef const Hasher* hasher = &event.walk.hasher
    if not hasher.uses_strings_mode:
        error_raise_expected(
            event,
            text_get_node(event, cursor.position - 1),
            "a namespace with a name, since under --hash all no key hashes to the default one",
        )
    json_write_separator(writer.output)
    buffer_append_cstring(writer.output, '" ')
    if hasher.seed:
        buffer_append_decimal(
            writer.output, <uint32_t>(text_hash_default_namespace(hasher) - hasher.seed)
        )
    return buffer_append_cstring(writer.output, '":')


cdef bint _is_at_namespace_end(TextCursor cursor) noexcept nogil:
    while cursor.position < cursor.end and text_is_blank(cursor.position[0]):
        cursor.position += 1
    return cursor.position == cursor.end or cursor.position[0] == c'|'


cdef int _init_line_writer(
    LineWriter* writer, EventState* event, Buffer* output, ByteSpan features
) except -1 nogil:
    """Allocate the table of written keys in `event.scratch`, with room for all of `features`."""
    # A key is registered at most twice, and each key follows a blank or a `|`.
    cdef size_t i
    cdef size_t word_count = 0
    cdef size_t slot_count = 16
    for i in range(features.size):
        word_count += features.data[i] <= c' ' or features.data[i] == c'|'
    while slot_count < 6 * word_count:
        slot_count *= 2
    event.scratch.size = 0
    writer.event = event
    writer.output = output
    writer.written_keys = <uint64_t*>buffer_push(&event.scratch, 8 * slot_count)
    memset(writer.written_keys, 0, 8 * slot_count)
    writer.slot_mask = slot_count - 1
    writer.last_object_id = EXAMPLE_OBJECT_ID
    return 0


cdef int text_write_ujson_line(EventState* event, Buffer* output, Node start) except -1 nogil:
    """Write the tag, metadata and features of the line that begins at the node `start`."""
    cdef ByteSpan remaining = span_skip(event.doc.text, start - 1)
    cdef LineHeader header
    text_parse_kept_header(event, text_read_line(&remaining), &header)
    if header.tag.size:
        json_write_key(output, "_tag")
        json_write_string(output, header.tag)
    if header.tab_prefix.size:
        json_write_key(output, "_meta_before_tab")
        json_write_string(output, header.tab_prefix)

    cdef ByteSpan features = header.features
    cdef LineWriter writer
    _init_line_writer(&writer, event, output, features)
    cdef const Hasher* hasher = &event.walk.hasher
    # Whether the default namespaces of text and of ujson have the same hash.
    cdef bint default_hashes_match = hasher.uses_strings_mode and not hasher.seed
    # From the first duplicate namespace on, all namespaces go into the array `"|"`.
    cdef bint is_in_wrapper = False
    cdef TextCursor cursor = TextCursor(features.data, features.data + features.size)
    cdef TextToken token
    while cursor.position < cursor.end:
        text_read_namespace(event, &cursor, &token)
        if event.walk.drops_namespace or (not token.name.size and _is_at_namespace_end(cursor)):
            text_read_feature(event, &cursor, 1, &token)  # advances to the end of the namespace
            continue
        if not is_in_wrapper:
            if not token.name.size and default_hashes_match:
                if _try_write_as_members(&writer, &cursor, 1, EXAMPLE_OBJECT_ID):
                    continue
            if not _register_written_key(&writer, EXAMPLE_OBJECT_ID, token.name, is_chained=False):
                is_in_wrapper = True
                json_write_key(output, "|")
                buffer_append_byte(output, c'[')
        if is_in_wrapper:
            json_write_separator(output)
            buffer_append_byte(output, c'{')
        if token.name.size:
            _write_token_key(output, "", token.name)
        else:
            _write_default_namespace_key(&writer, &cursor)
        _write_text_namespace(&writer, &cursor, token.value)
        if is_in_wrapper:
            buffer_append_byte(output, c'}')
    if is_in_wrapper:
        buffer_append_byte(output, c']')
    return 0
