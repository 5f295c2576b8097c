# Splitting VW's text into lines, and a line into its label, tag and features.

from libc.stdint cimport uint8_t


cdef struct LineHeader:
    # The parts of a line before its first `|`, and the remainder.
    ByteSpan tab_prefix  # the text before the first tab, which VW ignores
    ByteSpan label
    ByteSpan tag
    ByteSpan features  # from the first `|` to the end of the line


cdef inline ByteSpan text_read_line(ByteSpan* text) noexcept nogil:
    """Remove the next line from `text`, and return it without its line break or a BOM."""
    cdef ByteSpan line = span_pop_field(text, c'\n')
    line.size -= line.size > 0 and line.data[line.size - 1] == c'\r'
    return span_skip(line, 3) if span_starts_with(line, b"\xef\xbb\xbf") else line


cdef LineHeader _parse_line_header(ByteSpan line) noexcept nogil:
    """Split `line`. The last word before `|` is the tag if it starts with `'` or touches `|`."""
    cdef LineHeader header
    cdef const uint8_t* data = line.data
    cdef TextCursor cursor = TextCursor(data, data + line.size)
    cdef size_t end
    cdef size_t label_start = 0
    cdef size_t last_word_start = 0
    cdef size_t last_blank_end = 0
    while True:
        text_read_name(&cursor)
        end = cursor.position - data
        if end > last_blank_end:
            last_word_start = last_blank_end
        if end == line.size or data[end] == c'|':
            break
        if data[end] == c' ':
            last_blank_end = end + 1
        elif data[end] == c'\t' and not label_start:
            label_start = end + 1
            last_word_start = label_start
            last_blank_end = label_start
        cursor.position += 1
    header.tab_prefix = ByteSpan(data, label_start - 1 if label_start else 0)
    header.features = span_skip(line, end)

    cdef bint last_word_touches_end = last_blank_end < end
    while end > label_start and data[end - 1] == c' ':
        end -= 1
    header.tag = ByteSpan(data + last_word_start, 0)
    if last_word_start < end and (last_word_touches_end or data[last_word_start] == c"'"):
        header.tag.size = end - last_word_start
        header.tag = span_skip(header.tag, header.tag.data[0] == c"'")
        end = last_word_start

    while end > label_start and data[end - 1] == c' ':
        end -= 1
    while label_start < end and data[label_start] == c' ':
        label_start += 1
    header.label = ByteSpan(data + label_start, end - label_start)
    return header


cdef inline int text_parse_kept_header(
    EventState* event, ByteSpan line, LineHeader* header
) except -1 nogil:
    """Split `line` into `header`, without its tag and tab prefix if they are dropped."""
    header[0] = _parse_line_header(line)
    if event.settings.fields == NULL:
        return 0
    if header.tag.size and fields_visit_text_header(event, TAG_FIELD_NAME, header.tag):
        header.tag.size = 0
    if header.tab_prefix.size:
        if fields_visit_text_header(event, TAB_PREFIX_FIELD_NAME, header.tab_prefix):
            header.tab_prefix.size = 0
    return 0


def extract_text_labels(bytes text not None):
    """Return the label of each line of `text`, with None for a blank line."""
    padded_bytes = text + bytes(PADDING_BYTES)
    cdef ByteSpan remaining = ByteSpan(padded_bytes, len(text))
    cdef ByteSpan line, label
    labels = []
    while remaining.size:
        line = text_read_line(&remaining)
        if span_trim_ignorable(line).size:
            label = _parse_line_header(line).label
            labels.append(label.data[:label.size].decode(errors="replace"))
        else:
            labels.append(None)
    return labels
