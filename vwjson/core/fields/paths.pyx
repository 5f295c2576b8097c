# Splitting keys into path segments, and matching patterns against them in any letter case.

from libc.stdint cimport uint8_t, uint32_t

from vwjson.core.json.shim cimport bits_find_lowest, bits_match_path_separators, unlikely

cdef extern from "Python.h":
    # A lookup in a constant table, which needs no GIL.
    uint32_t Py_UNICODE_TOLOWER(uint32_t character) noexcept nogil

cdef enum PatternMatch:
    NO_MATCH, OTHER_CASE_MATCH, EXACT_MATCH


cdef inline uint32_t _pop_lowercase_character(ByteSpan* text) noexcept nogil:
    """Remove the first character of the UTF-8 `text`, and return it in lower case."""
    cdef uint32_t character = text.data[0]
    cdef size_t size = 1
    if character < 0x80:
        text[0] = span_skip(text[0], 1)
        return character + 32 if c'A' <= character <= c'Z' else character
    character &= 0x1f if character < 0xe0 else 0x0f if character < 0xf0 else 0x07
    while size < min(text.size, <size_t>4) and text.data[size] & 0xc0 == 0x80:
        character = character << 6 | text.data[size] & 0x3f
        size += 1
    text[0] = span_skip(text[0], size)
    return Py_UNICODE_TOLOWER(character)


cdef PatternMatch fields_compare_names(ByteSpan left, ByteSpan right) noexcept nogil:
    if span_equals(left, right):
        return EXACT_MATCH
    while left.size and right.size:
        if _pop_lowercase_character(&left) != _pop_lowercase_character(&right):
            return NO_MATCH
    return NO_MATCH if left.size or right.size else OTHER_CASE_MATCH


cdef inline PatternMatch fields_compare_segment(
    const PathSegment* segment, ByteSpan name
) noexcept nogil:
    cdef PatternMatch match = fields_compare_names(segment.name, name)
    if match or segment.name.size == segment.spelling.size:
        return match
    return fields_compare_names(segment.spelling, name)


cdef inline bint fields_is_policy_name(ByteSpan name) noexcept nogil:
    """Return whether metadata of this name has a logged ranking, its probabilities or rewards.

    Namespaces are often called `A` or `P`, and dropping one must not remove such metadata.
    """
    return name.size == 1 and name.data[0] in b"apov"


cdef inline size_t _find_separator(ByteSpan key) noexcept nogil:
    """Return the offset of the first `.`, `|` or `=` in `key`, or its size if it has none."""
    cdef size_t offset = 0
    cdef uint32_t mask = bits_match_path_separators(key.data)
    while unlikely(not mask and offset + 16 < key.size):
        offset += 16
        mask = bits_match_path_separators(key.data + offset)
    return min(offset + bits_find_lowest(mask | 1 << 16), key.size)


cdef inline ByteSpan fields_strip_value_suffix(ByteSpan key) noexcept nogil:
    """Return `key` up to its first `=`, which is `email` for the feature `email=x`."""
    cdef size_t size = 0
    while size < key.size and key.data[size] != c'=':
        size += 1
    return ByteSpan(key.data, size)


cdef inline size_t fields_get_prefix_size(ByteSpan key) noexcept nogil:
    """Return the size of the `_meta_`, `_chain_` or `_` that precedes the name in a JSON key."""
    if key.data[0] != c'_':
        return 0
    if span_starts_with(key, "_meta_"):
        return 6
    if span_starts_with(key, "_chain_"):
        return 7
    # A feature that is called `tag` or `text` has nothing to do with these two.
    return not (span_equals_cstring(key, "_tag") or span_equals_cstring(key, "_text"))


cdef bint fields_is_metadata_key(const Format* format, ByteSpan key) noexcept nogil:
    """Return whether `key` is that of a special field other than features and the tag."""
    if key.data[0] != c'_' or not fields_get_prefix_size(key):
        return False
    cdef bint is_escape = key.data[1] == c'_' or span_starts_with(key, "_chain_")
    return not (is_escape and format.supports_name_escapes)


cdef inline bint fields_may_end_pattern(const FieldMatcher* matcher, ByteSpan name) noexcept nogil:
    return matcher.segment_sizes[name.data[0]] >> min(name.size, <size_t>63) & 1


cdef bint _may_match_segments(const FieldMatcher* matcher, ByteSpan key) noexcept nogil:
    cdef size_t size
    while True:
        size = _find_separator(key)
        if fields_may_end_pattern(matcher, ByteSpan(key.data, size)):
            return True
        if size == key.size or key.data[size] == c'=':
            return False
        key = span_skip(key, size + 1)


cdef inline bint fields_may_match_key(const FieldMatcher* matcher, ByteSpan key) noexcept nogil:
    """Return False if no pattern can end in `key`. This rejects nearly all keys."""
    if unlikely(key.data[0] == c'_'):
        if _may_match_segments(matcher, span_skip(key, fields_get_prefix_size(key))):
            return True
    if unlikely(key.size > 16 or bits_match_path_separators(key.data) & ~(~0U << key.size)):
        return _may_match_segments(matcher, key)
    return matcher.segment_sizes[key.data[0]] >> key.size & 1


cdef inline size_t fields_count_segments(const FieldMatcher* matcher) noexcept nogil:
    return matcher.path.size // sizeof(PathSegment)


cdef inline PathSegment* fields_get_segment(
    const FieldMatcher* matcher, size_t index
) noexcept nogil:
    return <PathSegment*>matcher.path.data + index


cdef int fields_append_key(
    FieldMatcher* matcher, ByteSpan key, size_t prefix_size, uint8_t separator, bint is_structural
) except -1 nogil:
    """Append the segments of `key`, up to its first `=`, to the current path."""
    cdef PathSegment segment
    cdef size_t size
    segment.starts_key = True
    segment.separator = separator
    while True:
        size = _find_separator(key)
        segment.spelling = ByteSpan(key.data, size)
        segment.name = span_skip(segment.spelling, prefix_size)
        # Metadata from inside an array has the item's index in its key, as in `items.0.id`.
        segment.is_structural = is_structural or (
            not segment.starts_key and span_skip_digits(segment.name, 0) == size
        )
        if size and not span_equals_cstring(segment.spelling, " "):  # the default namespace
            buffer_append(&matcher.path, &segment, sizeof(PathSegment))
            segment.starts_key = False
        if size == key.size or key.data[size] == c'=':
            return 0
        segment.separator = key.data[size]
        key = span_skip(key, size + 1)
        prefix_size = 0


cdef PatternMatch fields_match_pattern(
    const FieldMatcher* matcher, const FieldPattern* pattern, size_t segment_count
) noexcept nogil:
    """Match `pattern` against the first `segment_count` segments of the current path."""
    cdef size_t remaining_count = pattern.segment_count
    cdef size_t omitted_count = 0
    cdef PatternMatch result = EXACT_MATCH
    cdef PatternMatch match
    cdef const PathSegment* segment
    while segment_count and (remaining_count or pattern.is_anchored):
        segment_count -= 1
        segment = fields_get_segment(matcher, segment_count)
        match = NO_MATCH
        if remaining_count:
            match = fields_compare_segment(segment, pattern.segments[remaining_count - 1])
        if match:
            remaining_count -= 1
            result = min(result, match)
            continue
        omitted_count += 1
        if remaining_count == pattern.segment_count or not segment.is_structural:
            return NO_MATCH
        if omitted_count > DEPTH_LIMIT:  # so that a key of many indices costs no quadratic time
            return NO_MATCH
    return NO_MATCH if remaining_count else result
