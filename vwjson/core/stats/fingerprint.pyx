# 64-bit fingerprints, which identify names and ids in statistics.

from libc.stdint cimport int64_t, uint8_t, uint64_t

from vwjson.lazy import np


cdef inline uint64_t fingerprint_mix(uint64_t state, uint64_t word) noexcept nogil:
    state = (state ^ word) * 0x9e3779b97f4a7c15ULL
    return state ^ state >> 32


cdef inline uint64_t fingerprint_finalize(uint64_t state) noexcept nogil:
    """Return the fingerprint of `state`, which is never 0."""
    return fingerprint_mix(fingerprint_mix(state, 0), 0) | 1ULL << 31


cdef inline uint64_t fingerprint_mix_span(uint64_t state, ByteSpan text) noexcept nogil:
    """Mix `text` into `state`. Reads up to eight bytes past `text`."""
    cdef size_t word_count = text.size // 8
    cdef size_t tail_size = text.size % 8
    cdef uint64_t tail
    cdef size_t i
    for i in range(word_count):
        state = fingerprint_mix(fingerprint_mix(state, memory_load_u64(text.data + 8 * i)), 0)
    if tail_size:
        tail = memory_load_u64(text.data + 8 * word_count) & ((1ULL << 8 * tail_size) - 1)
        state = fingerprint_mix(state, tail)
    return fingerprint_mix(state, text.size)


cdef inline uint64_t fingerprint_mix_padded(uint64_t state, ByteSpan text) noexcept nogil:
    """Mix `text` into `state`, with no branch on a size of up to 16. Reads 16 bytes past `text`."""
    while text.size > 16:
        state = fingerprint_mix(fingerprint_mix(state, memory_load_u64(text.data)), 0)
        state = fingerprint_mix(fingerprint_mix(state, memory_load_u64(text.data + 8)), 0)
        text = span_skip(text, 16)
    cdef size_t low_size = min(text.size, <size_t>8)
    cdef uint64_t low = memory_load_u64(text.data) & PREFIX_MASKS[low_size]
    cdef uint64_t high = memory_load_u64(text.data + 8) & PREFIX_MASKS[text.size - low_size]
    return fingerprint_mix(fingerprint_mix(fingerprint_mix(state, low), text.size), high)


def compute_text_fingerprints(
    const int64_t[::1] offsets not None, const uint8_t[::1] padded not None
):
    """Return the fingerprint of each slice of `padded` between consecutive `offsets`.

    `padded` must end in eight bytes of padding.
    """
    cdef Memory fingerprints = Memory()
    cdef Py_ssize_t i
    cdef ByteSpan text
    with nogil:
        for i in range(offsets.shape[0] - 1):
            if not 0 <= offsets[i] <= offsets[i + 1] <= padded.shape[0] - 8:
                with gil:
                    raise IndexError(
                        f"offsets must ascend within [0, {padded.shape[0] - 8}], "
                        f"got {offsets[i]} and {offsets[i + 1]}"
                    )
            text = ByteSpan(&padded[offsets[i]], offsets[i + 1] - offsets[i])
            buffer_append_u64(
                &fingerprints.buffer, fingerprint_finalize(fingerprint_mix_span(1, text))
            )
    return fingerprints.to_array(np.uint64)
