# One parsed JSON text: simdjson's DOM, read directly from its tape.
#
# A node is an index into the tape, and 0 means no node. The top byte of a word is the node's kind.
#
#   text   {    "a"    :  1.5        ,  "b"    :  [    ]    }
#   tape   {→9  "→str     d  <1.5>      "→str     [→8  ]    }
#   node   1    2         3             5         6    7    8
#
# A "built" tape is one that the core constructs itself, so it does not mirror the source text.

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from vwjson.core.json.shim cimport Dom, Tape

ctypedef size_t Node

cdef enum:
    ROOT_NODE = 1
    FLOAT32_SOURCE_BIT = 1  # On a built tape, set in the first word of a DOUBLE from a float32.

cdef enum NodeKind:
    OBJECT = 123  # {
    ARRAY = 91  # [
    STRING = 34  # "
    DOUBLE = 100  # d
    INT64 = 108  # l
    UINT64 = 117  # u
    TRUE_VALUE = 116  # t
    FALSE_VALUE = 102  # f
    NULL_VALUE = 110  # n


cdef struct TapeAnchor:
    # Starting at `node`, a built tape is a copy of the parsed tape starting at `source`.
    uint32_t node, source


cdef struct Document:
    Dom* dom
    Tape tape
    ByteSpan text
    const uint8_t* token_base  # The address to which token offsets are relative.
    ByteSpan indexed_lines  # Lines that were tokenized in advance; NULL when there are none.
    bint is_not_json  # If set, there is no tape, and a node is an offset in `text` plus one.
    bint is_deep  # Whether the nesting exceeds UNCHECKED_DEPTH.
    int has_escapes  # Whether `text` contains a backslash; -1 until it is computed.
    bint has_lone_surrogates  # Set only by `dom_parse_document`.
    Buffer masked_text  # `text` with its oversized numbers and lone surrogates masked.
    Buffer nan_free_text  # The input with each bare NaN replaced by null; `text` then points here.
    Buffer nan_end_offsets  # The end offset in `nan_free_text` of each such null, as uint32.
    bint is_built
    Buffer anchors  # The TapeAnchors of a built tape, in order.
    # The DOM has no source offsets. This map from nodes to token indices is filled on demand, from
    # both ends. The nodes in [head_node, tail_node) are not mapped yet.
    Buffer token_indices
    Node head_node, tail_node
    size_t head_token, tail_token


cdef inline uint8_t dom_get_kind(const Document* doc, Node node) noexcept nogil:
    return doc.tape.words[node] >> 56


cdef inline bint dom_is_array(const Document* doc, Node node) noexcept nogil:
    return not doc.is_not_json and dom_get_kind(doc, node) == ARRAY


cdef inline bint dom_is_number_kind(uint8_t kind) noexcept nogil:
    return kind == DOUBLE or kind == INT64 or kind == UINT64


cdef inline bint dom_is_container_kind(uint8_t kind) noexcept nogil:
    return kind | 32 == OBJECT


cdef inline Node dom_get_end(const Document* doc, Node container) noexcept nogil:
    """Return the node of the closing bracket of `container`."""
    return <uint32_t>doc.tape.words[container] - 1


cdef inline Node dom_get_next(const Document* doc, Node node) noexcept nogil:
    """Return the next sibling of `node`, or the closing bracket of its parent."""
    cdef uint8_t kind = dom_get_kind(doc, node)
    if dom_is_container_kind(kind):
        return dom_get_end(doc, node) + 1
    return node + 1 + dom_is_number_kind(kind)


cdef inline bint dom_is_empty(const Document* doc, Node container) noexcept nogil:
    return dom_get_end(doc, container) == container + 1


cdef inline ByteSpan dom_get_string(const Document* doc, Node node) noexcept nogil:
    """Return the decoded string. It is NUL-terminated, and nearly 64 readable bytes follow it."""
    # The offset is signed, since a built tape has some of its strings in another buffer.
    cdef const uint8_t* header = doc.tape.strings + (<int64_t>(doc.tape.words[node] << 8) >> 8)
    return ByteSpan(header + 4, memory_load_u32(header))


cdef inline double dom_get_double(const Document* doc, Node node) noexcept nogil:
    cdef const uint64_t* word = doc.tape.words + node + 1
    if dom_get_kind(doc, node) == DOUBLE:
        return memory_load_double(word)
    return <double><int64_t>word[0] if dom_get_kind(doc, node) == INT64 else <double>word[0]


cdef inline float dom_get_float(const Document* doc, Node node, uint8_t kind) noexcept nogil:
    cdef const uint64_t* word = doc.tape.words + node + 1
    if kind == DOUBLE:
        return <float>memory_load_double(word)
    # As in VW, an integer is rounded once, directly to float32.
    return <float><int64_t>word[0] if kind == INT64 else <float>word[0]


cdef Node dom_get_member(const Document* doc, Node parent, const char* name) noexcept nogil:
    """Return the value of the first member called `name`. Return 0 if `parent` has none."""
    cdef Node key = parent + 1
    if parent == 0 or doc.is_not_json or dom_get_kind(doc, parent) != OBJECT:
        return 0
    while key < dom_get_end(doc, parent):
        if span_equals_cstring(dom_get_string(doc, key), name):
            return key + 1
        key = dom_get_next(doc, key + 1)
    return 0


cdef inline bint dom_is_null(const Document* doc, Node node) noexcept nogil:
    return dom_get_kind(doc, node) == NULL_VALUE


cdef Node dom_get_non_null_member(
    const Document* doc, Node parent, const char* name
) noexcept nogil:
    """Like `dom_get_member`, but return 0 for null, which is how tables write a missing value."""
    cdef Node value = dom_get_member(doc, parent, name)
    return value if value and not dom_is_null(doc, value) else 0


cdef Node dom_get_item(const Document* doc, Node array, size_t index) noexcept nogil:
    """Return the item at `index`. Return 0 if `array` is not an array, or is too short."""
    cdef Node item = array + 1
    if array == 0 or not dom_is_array(doc, array):
        return 0
    while index and item < dom_get_end(doc, array):
        item = dom_get_next(doc, item)
        index -= 1
    return item if item < dom_get_end(doc, array) else 0


cdef inline bint dom_has_items(const Document* doc, Node node) noexcept nogil:
    """Return whether `node` is a non-empty array."""
    return dom_get_kind(doc, node) == ARRAY and not dom_is_empty(doc, node)


cdef size_t dom_count_items(const Document* doc, Node array) noexcept nogil:
    # The count that the tape stores saturates at 24 bits.
    cdef size_t count = 0
    cdef Node item = array + 1
    while item < dom_get_end(doc, array):
        count += 1
        item = dom_get_next(doc, item)
    return count
