# Bit-level tests and loads of scalar values.

from libc.stdint cimport uint8_t, uint64_t


cdef inline bint float_is_finite(float value) noexcept nogil:
    return memory_load_u32(&value) << 1 < 0xff000000U


cdef inline uint64_t memory_load_prefix(const uint8_t* data, size_t size) noexcept nogil:
    """Load the first `size` bytes, zero-extended. 8 bytes must be readable at `data`."""
    return memory_load_u64(data) & bits_make_low_mask(8 * size)
