# Bitmaps in Arrow's layout: the least significant bit of each byte comes first.

from libc.stdint cimport int64_t, uint8_t


cdef inline bint bitmap_get_bit(const uint8_t* bitmap, int64_t index) noexcept nogil:
    return bitmap[index >> 3] >> (index & 7) & 1
