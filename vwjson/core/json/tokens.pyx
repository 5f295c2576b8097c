# Mapping a node to its offset in the source text, which the DOM does not record.

from libc.stdint cimport uint8_t, uint32_t
from libc.string cimport memset

# The number of tape words that a token occupies, indexed by the token's first byte.
cdef uint8_t[256] TAPE_WORD_COUNTS
memset(TAPE_WORD_COUNTS, 1, 256)
memset(&TAPE_WORD_COUNTS[ord("0")], 2, 10)
TAPE_WORD_COUNTS[ord("-")] = 2
TAPE_WORD_COUNTS[ord(",")] = 0
TAPE_WORD_COUNTS[ord(":")] = 0


cdef int _extend_token_map(Document* doc, Node target) except -1 nogil:
    """Extend the map to `target` from the nearer end, so that metadata at either end is cheap."""
    buffer_reserve(&doc.token_indices, 4 * (doc.tail_node + 2))
    cdef uint32_t* token_indices = <uint32_t*>doc.token_indices.data
    cdef const uint32_t* tokens = doc.tape.tokens
    cdef const uint8_t* text = doc.token_base
    cdef Node node
    cdef size_t token_index, word_count
    if target - doc.head_node < doc.tail_node - target:
        node = doc.head_node
        token_index = doc.head_token
        while node <= target:
            token_indices[node] = token_index
            node += TAPE_WORD_COUNTS[text[tokens[token_index]]]
            token_index += 1
        doc.head_node = node
        doc.head_token = token_index
    else:
        node = doc.tail_node
        token_index = doc.tail_token
        while node > target:
            token_index -= 1
            word_count = TAPE_WORD_COUNTS[text[tokens[token_index]]]
            node -= word_count
            token_indices[node if word_count else 0] = token_index
        doc.tail_node = node
        doc.tail_token = token_index
    return 0


cdef inline const uint32_t* dom_get_token(Document* doc, Node node) except NULL nogil:
    """Return a pointer to the entry of `node` in the array of token offsets."""
    if doc.head_node <= node < doc.tail_node:
        _extend_token_map(doc, node)
    return doc.tape.tokens + (<uint32_t*>doc.token_indices.data)[node]


cdef inline const uint32_t* dom_get_token_after(Document* doc, Node node) except NULL nogil:
    """Like `dom_get_token`, for the comma or bracket that follows the value `node`."""
    if dom_is_container_kind(dom_get_kind(doc, node)):
        node = dom_get_end(doc, node)
    return dom_get_token(doc, node) + 1


cdef Node _get_source_node(const Document* doc, Node node) noexcept nogil:
    """Map a `node` of a built tape to the node of the parsed tape that it was copied from."""
    cdef const TapeAnchor* anchor = <const TapeAnchor*>(doc.anchors.data + doc.anchors.size) - 1
    while anchor.node > node:
        anchor -= 1
    return anchor.source + node - anchor.node


cdef Py_ssize_t dom_get_offset(Document* doc, Node node) except -1 nogil:
    """Return the offset of `node` in the input text, or 0 if there is no node or no text."""
    if node == 0:
        return 0
    if doc.is_not_json:
        return node - 1
    if doc.text.size == 0:
        return 0
    if doc.is_built:
        node = _get_source_node(doc, node)
    cdef size_t offset = dom_get_token(doc, node)[0] - (doc.text.data - doc.token_base)
    cdef const uint32_t* nan_end_offsets = <const uint32_t*>doc.nan_end_offsets.data
    cdef size_t nan_count = 0
    if doc.text.data == doc.nan_free_text.data:
        while 4 * nan_count < doc.nan_end_offsets.size and nan_end_offsets[nan_count] <= offset:
            nan_count += 1
    return offset - nan_count  # Each null is one byte longer than the NaN that it replaced.
