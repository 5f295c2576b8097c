# Zero-initialized allocation in a buffer.

from libc.string cimport memset


cdef void* buffer_append_zeros(Buffer* buffer, size_t size) except NULL:
    """Append `size` zero bytes and return their address, which is valid until the buffer grows."""
    return memset(buffer_push(buffer, size), 0, size)
