# 128-bit fingerprints of ids, and hashes of an event's content.
#
# Fingerprints use Python's keyed SipHash, so an input cannot be crafted to collide, and the
# probability of any collision among a billion ids is below 1e-20. The key differs between
# processes, so a fingerprint is valid only in the process that computed it.

from libc.stdint cimport uint8_t, uint64_t

cdef extern from "Python.h":
    ctypedef struct PyHash_FuncDef:
        Py_hash_t (*hash)(const void*, Py_ssize_t) noexcept nogil
    PyHash_FuncDef* PyHash_GetFuncDef()

cdef PyHash_FuncDef* SIPHASH = PyHash_GetFuncDef()


cdef struct Fingerprint:
    uint64_t high  # 0 if and only if there is no id
    uint64_t low


cdef inline bint id_equals(Fingerprint left, Fingerprint right) noexcept nogil:
    return left.high == right.high and left.low == right.low


cdef inline Fingerprint id_compute_fingerprint(const Buffer* key) noexcept nogil:
    """The first byte of `key` is a filler: only `high` hashes it, so that the halves differ."""
    return Fingerprint(
        high=SIPHASH.hash(key.data, key.size) | 1,
        low=SIPHASH.hash(key.data + 1, key.size - 1),
    )


cdef inline uint64_t id_mix_bits(uint64_t value) noexcept nogil:
    """Apply the finalizer of SplitMix64."""
    value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9ULL
    value = (value ^ value >> 27) * 0x94D049BB133111EBULL
    return value ^ value >> 31


cdef inline uint64_t id_hash_string(ByteSpan text) noexcept nogil:
    """Hash `text` eight bytes at a time, which may read past its end."""
    cdef uint64_t state = text.size
    while text.size > 8:
        state = (state ^ memory_load_u64(text.data)) * 0x9E3779B97F4A7C15ULL
        state ^= state >> 32
        text = span_skip(text, 8)
    return (state * 0xBF58476D1CE4E5B9ULL ^ span_load_prefix(text)) * 0x9E3779B97F4A7C15ULL


cdef inline uint64_t _hash_and_advance(const Document* doc, Node* node) noexcept nogil:
    """Hash the value at `node`, and move `node` past it."""
    cdef Node start = node[0]
    cdef uint8_t kind = dom_get_kind(doc, start)
    cdef double number
    if kind == STRING:
        node[0] += 1
        return id_hash_string(dom_get_string(doc, start))
    if dom_is_number_kind(kind):
        node[0] += 2
        number = dom_get_double(doc, start) + 0.0  # -0.0 becomes 0.0
        if kind != DOUBLE and not -9e15 < number < 9e15:  # a double would round this integer
            return doc.tape.words[start + 1]
        return memory_load_u64(&number)
    node[0] = dom_get_next(doc, start)
    return _hash_container(doc, start) if dom_is_container_kind(kind) else kind


cdef uint64_t _hash_container(const Document* doc, Node container) noexcept nogil:
    cdef uint64_t result = dom_get_kind(doc, container)
    cdef bint is_object = result == OBJECT
    cdef uint64_t key_hash
    cdef Node child = container + 1
    cdef Node end = dom_get_end(doc, container)
    while child < end:
        if is_object:
            key_hash = id_hash_string(dom_get_string(doc, child))
            key_hash = key_hash << 23 | key_hash >> 41  # so that a key and a value cannot swap
            child += 1
            result += id_mix_bits(key_hash + _hash_and_advance(doc, &child))
        else:
            result = id_mix_bits(result * 0x9E3779B97F4A7C15ULL + _hash_and_advance(doc, &child))
    return result


cdef inline uint64_t id_hash_content(const Document* doc, Node node) noexcept nogil:
    """Hash a JSON value, ignoring whitespace, key order, escapes and the notation of numbers."""
    return _hash_and_advance(doc, &node)
