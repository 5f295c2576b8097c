# Parsing text into a Document: simdjson's two stages, the depth limit, and the oversized numbers
# and lone surrogates that simdjson rejects.

from libc.math cimport fabs
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memchr, memcpy, memset

from vwjson.core.json.shim cimport (
    PARSE_BAD_NUMBER,
    PARSE_BAD_STRING,
    PARSE_NO_MEMORY,
    PARSE_OK,
    PARSE_TOO_DEEP,
    ParseStatus,
    dom_build_index,
    dom_free,
    dom_get_token_count,
    dom_new,
    dom_parse,
    dom_parse_next,
    json_parse_double,
    number_override_count,
    string_override_count,
)

cdef enum:
    DEPTH_LIMIT = 256
    # Rewriting adds a few levels, so only documents deeper than this have their depth measured.
    UNCHECKED_DEPTH = DEPTH_LIMIT - 8
    INDEX_BYTES = 8192  # This much text, with its tokens, fits in the L1 cache.

MAX_DEPTH = DEPTH_LIMIT
SIMDJSON_OVERRIDES = {"numbers": number_override_count, "strings": string_override_count}


cdef size_t _parse_oversized_number(
    const Document* doc, size_t token_index, double* value
) noexcept nogil:
    """If the token is a number that may be too large for simdjson, set `value` and return its size.

    Otherwise return 0.
    """
    cdef ByteSpan text = span_skip(doc.text, doc.tape.tokens[token_index])
    cdef size_t size = json_get_number_size(text)
    if size < 4:
        return 0
    value[0] = json_parse_double(text.data, text.data + size)
    return size if fabs(value[0]) >= 9223372036854775808.0 else 0


cdef int _parse_masked_copy(Document* doc, size_t max_depth) except -1 nogil:
    """Parse a copy with oversized numbers and lone surrogates masked, and restore them on the tape.

    simdjson rejects a whole document that contains either. Returns a ParseStatus.
    """
    cdef double value = 0
    cdef size_t token_index, offset, size
    cdef Node node = ROOT_NODE
    doc.masked_text.size = 0
    buffer_append(&doc.masked_text, doc.text.data, doc.text.size)
    for token_index in range(doc.tape.token_count):
        offset = doc.tape.tokens[token_index]
        size = _parse_oversized_number(doc, token_index, &value)
        if size:
            memset(doc.masked_text.data + offset, c' ', size)
            memcpy(doc.masked_text.data + offset, b"0.0", 3)
        elif doc.text.data[offset] == c'"':
            json_mask_lone_surrogates(doc, offset)
    cdef ParseStatus status = dom_parse(
        doc.dom, doc.masked_text.data, doc.text.size, max_depth, &doc.tape
    )
    if status != PARSE_OK:
        return status
    for token_index in range(doc.tape.token_count):
        offset = doc.tape.tokens[token_index]
        if span_starts_with(ByteSpan(doc.masked_text.data + offset, 4), "0.0 "):
            if _parse_oversized_number(doc, token_index, &value):
                memcpy(<uint64_t*>&doc.tape.words[node + 1], &value, 8)
        elif doc.has_lone_surrogates and doc.text.data[offset] == c'"':
            json_restore_lone_surrogates(doc, offset, node)
        node += TAPE_WORD_COUNTS[doc.text.data[offset]]
    return PARSE_OK


cdef bint json_is_too_deep(ByteSpan text) noexcept nogil:
    cdef size_t offset = 0
    cdef Py_ssize_t depth = 0
    while offset < text.size and depth <= DEPTH_LIMIT:
        if text.data[offset] == c'"':
            offset = json_find_string_end(text, offset)
        else:  # `| 32` maps square brackets to braces.
            depth += (text.data[offset] | 32 == c'{') - (text.data[offset] | 32 == c'}')
        offset += 1
    return depth > DEPTH_LIMIT


cdef inline int _parse_with_max_depth(Document* doc, size_t max_depth) except -1 nogil:
    cdef int status = dom_parse(doc.dom, doc.text.data, doc.text.size, max_depth, &doc.tape)
    if status == PARSE_BAD_NUMBER or status == PARSE_BAD_STRING:
        status = _parse_masked_copy(doc, max_depth)
    if status == PARSE_NO_MEMORY:
        # simdjson allocates many times the text's size before it checks the depth.
        return PARSE_TOO_DEEP if json_is_too_deep(doc.text) else memory_raise_error()
    return status


cdef inline int _ensure_dom(Document* doc) except -1 nogil:
    if doc.dom == NULL:
        doc.dom = dom_new()
    if doc.dom == NULL:
        return memory_raise_error()
    return 0


cdef Py_ssize_t dom_index_lines(Document* doc, ByteSpan lines) except -1 nogil:
    """Tokenize a prefix of `lines` for `dom_parse_indexed`, and return the prefix's size."""
    cdef const uint8_t* newline = NULL
    doc.indexed_lines.data = NULL
    lines.size = min(lines.size, <size_t>8 * INDEX_BYTES)
    if lines.size > INDEX_BYTES and lines.data[0] == c'{':
        newline = <const uint8_t*>memchr(lines.data + INDEX_BYTES, c'\n', lines.size - INDEX_BYTES)
    if newline == NULL:
        return INDEX_BYTES
    _ensure_dom(doc)
    lines.size = newline - lines.data
    if dom_build_index(doc.dom, lines.data, lines.size, UNCHECKED_DEPTH):
        doc.indexed_lines = lines
    return lines.size


cdef Py_ssize_t dom_count_tokens(Document* doc, ByteSpan text) except -1 nogil:
    """Count tokens without building the tape, which needs far more memory. 0 for invalid JSON."""
    _ensure_dom(doc)
    doc.indexed_lines.data = NULL
    if not dom_build_index(doc.dom, text.data, text.size, UNCHECKED_DEPTH):
        return 0
    return dom_get_token_count(doc.dom)


cdef inline void dom_start_document(
    Document* doc, ByteSpan text, const uint8_t* token_base
) noexcept nogil:
    doc.text = text
    doc.token_base = token_base
    doc.is_deep = False
    doc.has_escapes = -1


cdef inline void _reset_token_map(Document* doc) noexcept nogil:
    doc.head_node = ROOT_NODE
    doc.head_token = 0
    doc.tail_node = dom_get_next(doc, ROOT_NODE)
    doc.tail_token = doc.tape.token_count


cdef inline bint dom_parse_indexed(Document* doc, ByteSpan text) noexcept nogil:
    """Parse `text` if it is the next indexed line and is valid. Return whether it was parsed.

    Pointers to the strings of earlier indexed lines remain valid.
    """
    cdef size_t start = <size_t>text.data - <size_t>doc.indexed_lines.data
    if not (
        doc.indexed_lines.data and dom_parse_next(doc.dom, start, start + text.size, &doc.tape)
    ):
        return False
    dom_start_document(doc, text, doc.indexed_lines.data)
    _reset_token_map(doc)
    return True


cdef int dom_parse_document(Document* doc, ByteSpan text) except -1 nogil:
    """Parse `text`, and return a ParseStatus.

    `text` must not start with a BOM, and PADDING_BYTES readable bytes must follow it.
    """
    _ensure_dom(doc)
    doc.indexed_lines.data = NULL
    doc.has_lone_surrogates = False
    dom_start_document(doc, text, text.data)
    cdef int status = _parse_with_max_depth(doc, UNCHECKED_DEPTH)
    if status == PARSE_TOO_DEEP:
        doc.is_deep = True
        status = _parse_with_max_depth(doc, DEPTH_LIMIT + 1)
        if status == PARSE_OK and json_is_too_deep(doc.text):
            status = PARSE_TOO_DEEP
    if status == PARSE_OK:
        _reset_token_map(doc)
    return status


cdef int dom_parse_with_nan(Document* doc, ByteSpan text) except -1 nogil:
    """Like `dom_parse_document`, but accept the bare NaN and Infinity that Python's json writes."""
    cdef Buffer* out = &doc.nan_free_text
    cdef size_t offset = 0
    cdef size_t copied_bytes = 0
    out.size = 0
    doc.nan_end_offsets.size = 0
    while offset < text.size:
        if text.data[offset] == c'"':
            offset = json_find_string_end(text, offset)
        elif span_starts_with(span_skip(text, offset), "NaN"):
            buffer_append(out, text.data + copied_bytes, offset - copied_bytes)
            buffer_append_cstring(out, "null")
            buffer_append_u32(&doc.nan_end_offsets, <uint32_t>out.size)
            copied_bytes = offset + 3
        elif span_starts_with(span_skip(text, offset), "Infinity"):
            buffer_append(out, text.data + copied_bytes, offset - copied_bytes)
            buffer_append_cstring(out, "1e999   ")
            copied_bytes = offset + 8
        offset += 1
    buffer_append(out, text.data + copied_bytes, text.size - copied_bytes)
    return dom_parse_document(doc, ByteSpan(out.data, out.size))


cdef void dom_free_document(Document* doc) noexcept nogil:
    dom_free(doc.dom)
    doc.dom = NULL
    buffer_free(&doc.masked_text)
    buffer_free(&doc.nan_free_text)
    buffer_free(&doc.nan_end_offsets)
    buffer_free(&doc.anchors)
    buffer_free(&doc.token_indices)
