# Writing JSON by copying from the source text, which preserves the formatting of numbers and
# strings. The copies may contain whitespace, which `json_finish_line` removes.

from libc.stdint cimport uint8_t, uint32_t
from libc.string cimport memchr

from vwjson.core.json.shim cimport json_minify, unlikely


cdef inline int json_copy_range(
    Buffer* out, Document* doc, size_t start, size_t end
) except -1 nogil:
    """Copy the source text between two token offsets."""
    return buffer_append(out, doc.token_base + start, end - start)


cdef inline int json_copy_value(Buffer* out, Document* doc, Node value) except -1 nogil:
    if unlikely(doc.is_built):
        return json_write_value(out, doc, value, keeps_nulls=True)
    cdef size_t start = dom_get_token(doc, value)[0]
    return json_copy_range(out, doc, start, dom_get_token_after(doc, value)[0])


cdef inline size_t dom_get_offset_before_comma(
    const Document* doc, const uint32_t* token
) noexcept nogil:
    """Return the offset of the comma that precedes `token`, or of `token` if there is none."""
    cdef size_t previous_offset = (token - 1)[0]
    return previous_offset if doc.token_base[previous_offset] == c',' else token[0]


cdef int json_copy_members(Buffer* out, Document* doc, Node first, Node end) except -1 nogil:
    """Copy the siblings in the half-open range [first, end)."""
    if first == end:
        return 0
    json_write_separator(out)
    cdef size_t start_offset = dom_get_token(doc, first)[0]
    cdef size_t end_offset = dom_get_offset_before_comma(doc, dom_get_token(doc, end))
    return json_copy_range(out, doc, start_offset, end_offset)


cdef inline ByteSpan _get_unescaped_source(Document* doc, Node string) noexcept nogil:
    """Return the source text of `string`, or a NULL span if the document has any escape.

    Without escapes, the decoded string equals its source text, so no token lookup is needed.
    """
    if doc.has_escapes < 0:
        doc.has_escapes = memchr(doc.text.data, c'\\', doc.text.size) != NULL
    if doc.has_escapes:
        return ByteSpan(NULL, 0)
    return dom_get_string(doc, string)


cdef inline int _copy_string_body(Buffer* out, ByteSpan source) except -1 nogil:
    """Append `source` and a closing quote. The caller has written the opening quote."""
    cdef uint8_t* destination = <uint8_t*>buffer_push(out, source.size + 1)
    span_copy_padded(destination, source)
    destination[source.size] = c'"'
    return 0


cdef inline int json_copy_key(
    Buffer* out, Document* doc, Node key, size_t skip_count, const char* prefix
) except -1 nogil:
    """Copy `key` and its colon, replacing its first `skip_count` ASCII characters by `prefix`."""
    cdef ByteSpan source = _get_unescaped_source(doc, key)
    json_write_separator(out)
    buffer_append_byte(out, c'"')
    if prefix[0]:
        buffer_append_cstring(out, prefix)
    if source.data:
        _copy_string_body(out, span_skip(source, skip_count))
        return buffer_append_byte(out, c':')
    cdef const uint32_t* token = dom_get_token(doc, key)
    cdef size_t start = token[0] + 1
    for _ in range(skip_count):
        start += UNICODE_ESCAPE_BYTES if doc.token_base[start] == c'\\' else 1
    return json_copy_range(out, doc, start, token[1] + 1)


cdef int json_copy_renamed_member(
    Buffer* out, Document* doc, Node key, size_t skip_count, const char* prefix
) except -1 nogil:
    """Copy a member, and rename its key as `json_copy_key` does."""
    json_copy_key(out, doc, key, skip_count, prefix)
    if dom_get_kind(doc, key + 1) != STRING or doc.has_escapes:
        return json_copy_value(out, doc, key + 1)
    buffer_append_byte(out, c'"')
    return _copy_string_body(out, _get_unescaped_source(doc, key + 1))


cdef int json_append_minified(Buffer* out, const uint8_t* text, size_t size) except -1 nogil:
    if size:
        buffer_reserve(out, size)
        out.size += json_minify(text, size, out.data + out.size)
    return 0


cdef int json_finish_line(Buffer* out, Buffer* line) except -1 nogil:
    """Append the minified `line` and a newline."""
    json_append_minified(out, line.data, line.size)
    return buffer_append_byte(out, c'\n')
