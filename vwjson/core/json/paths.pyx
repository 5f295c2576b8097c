# The JSON path of a byte offset in an event, for error messages. The text need not be valid.

from libc.stdint cimport uint8_t


def find_json_path(bytes event, size_t offset):
    """Return the path of the byte at `offset`, and whether that byte is in a key.

    The path consists of array indices and of keys as source text, with their quotes.
    """
    cdef ByteSpan text = ByteSpan(event, len(event))
    cdef size_t position = 0
    cdef size_t end_quote
    cdef uint8_t byte
    cdef bint expects_key = False
    cdef bint is_in_key = False
    cdef list path = []  # The segment of an object is None until its key has been read.
    while position <= offset and position < text.size and len(path) <= DEPTH_LIMIT:
        byte = text.data[position]
        if byte == c'"':
            end_quote = json_find_string_end(text, position)
            is_in_key = expects_key
            if expects_key and end_quote < text.size:
                path[len(path) - 1] = event[position:end_quote + 1]
            expects_key = False
            position = end_quote
        elif position == offset:
            break
        elif byte in b"{[":
            expects_key = byte == c'{'
            path.append(None if expects_key else 0)
        elif byte == c':':
            is_in_key = False
        elif path and byte in b"}],":
            segment = path.pop()
            expects_key = byte == c',' and not isinstance(segment, int)
            if byte == c',':
                path.append(None if expects_key else segment + 1)
        position += 1
    return [segment for segment in path if segment is not None], is_in_key
