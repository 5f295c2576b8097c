# Growable byte buffers, and the Python object that exposes one to numpy.
#
# Throughout the core, `except -1` means "may run out of memory": only that path takes the GIL.

from cpython.buffer cimport PyBuffer_FillInfo
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.stdlib cimport free, realloc
from libc.string cimport memcpy, strlen

from vwjson.core.json.shim cimport memory_advise_huge_pages, unlikely

from vwjson.lazy import np


cdef extern from *:
    """
    #ifdef __GNUC__
    #define vwjson_prefetch(address) __builtin_prefetch(address)
    #else
    #define vwjson_prefetch(address) ((void)0)
    #endif
    """
    void memory_prefetch "vwjson_prefetch"(const void* address) noexcept nogil

cdef enum:
    PREFETCH_DISTANCE = 16  # How many lookups ahead a hash table's slot is prefetched.
    PADDING_BYTES = 64  # Allocated after every buffer, for simdjson and fixed-size copies.
    HUGE_PAGE_THRESHOLD = 4 << 20  # A buffer of at least this capacity requests huge pages.

PADDING = PADDING_BYTES

ctypedef const char* CString


cdef struct Buffer:
    uint8_t* data
    size_t size
    size_t capacity


cdef int memory_raise_error() except -1 nogil:
    with gil:
        raise MemoryError


cdef int buffer_resize(Buffer* buffer, size_t capacity) except -1 nogil:
    """Reallocate `buffer` with the given `capacity`. Its size does not change."""
    cdef void* data = realloc(buffer.data, capacity + PADDING_BYTES)
    if data == NULL:
        return memory_raise_error()
    if capacity >= HUGE_PAGE_THRESHOLD:
        memory_advise_huge_pages(data, capacity + PADDING_BYTES)
    buffer.data = <uint8_t*>data
    buffer.capacity = capacity
    return 0


cdef int buffer_grow(Buffer* buffer, size_t extra_bytes) except -1 nogil:
    return buffer_resize(buffer, max(buffer.size + extra_bytes + 1, buffer.capacity * 2))


cdef inline int buffer_reserve(Buffer* buffer, size_t extra_bytes) except -1 nogil:
    # A buffer that would be exactly full grows too, so that `data` is never NULL afterwards.
    if unlikely(buffer.capacity - buffer.size <= extra_bytes):
        buffer_grow(buffer, extra_bytes)
    return 0


cdef inline void* buffer_push(Buffer* buffer, size_t size) except NULL nogil:
    """Append `size` uninitialized bytes. The returned pointer is valid until `buffer` grows."""
    buffer_reserve(buffer, size)
    cdef uint8_t* start = buffer.data + buffer.size
    buffer.size += size
    return start


cdef inline int buffer_append(Buffer* buffer, const void* data, size_t size) except -1 nogil:
    if size:
        memcpy(buffer_push(buffer, size), data, size)
    return 0


cdef inline int buffer_append_cstring(Buffer* buffer, const char* text) except -1 nogil:
    return buffer_append(buffer, text, strlen(text))


cdef inline int buffer_append_byte(Buffer* buffer, uint8_t byte) except -1 nogil:
    return buffer_append(buffer, &byte, 1)


cdef inline int buffer_append_u32(Buffer* buffer, uint32_t value) except -1 nogil:
    return buffer_append(buffer, &value, 4)


cdef inline int buffer_append_u64(Buffer* buffer, uint64_t value) except -1 nogil:
    return buffer_append(buffer, &value, 8)


cdef int buffer_append_decimal(Buffer* buffer, uint64_t value) except -1 nogil:
    """Append `value` as decimal digits."""
    cdef uint8_t[40] digits  # The second half is padding, so that the copy has a fixed size.
    cdef size_t start = 20
    while value or start == 20:
        start -= 1
        digits[start] = c'0' + value % 10
        value //= 10
    memcpy(buffer_push(buffer, 20 - start), &digits[start], 20)
    return 0


cdef inline void buffer_free(Buffer* buffer) noexcept nogil:
    free(buffer.data)
    buffer[0] = Buffer(NULL, 0, 0)


cdef inline uint32_t memory_load_u32(const void* source) noexcept nogil:
    cdef uint32_t value = 0
    memcpy(&value, source, 4)
    return value


cdef inline uint64_t memory_load_u64(const void* source) noexcept nogil:
    cdef uint64_t value = 0
    memcpy(&value, source, 8)
    return value


cdef inline double memory_load_double(const uint64_t* source) noexcept nogil:
    cdef double value = 0
    memcpy(&value, source, 8)
    return value


cdef int buffer_export_view(
    Py_buffer* view, owner, Buffer* buffer, bint is_readonly, int flags
) except -1:
    """Implement `__getbuffer__` for `owner`, which must keep `buffer` alive."""
    if buffer.data == NULL:
        buffer_resize(buffer, 0)
    return PyBuffer_FillInfo(view, owner, buffer.data, buffer.size, is_readonly, flags)


cdef class Memory:
    """Owns a buffer, and exposes it without a copy through the buffer protocol."""

    cdef Buffer buffer

    def __getbuffer__(self, Py_buffer* view, int flags):
        buffer_export_view(view, self, &self.buffer, is_readonly=False, flags=flags)

    def to_array(self, dtype):
        """Return an array that shares this memory."""
        return np.frombuffer(self, dtype)

    def __dealloc__(self):
        buffer_free(&self.buffer)


cdef Memory buffer_detach(Buffer* buffer):
    """Transfer ownership of the bytes to a new `Memory`, and leave `buffer` empty."""
    cdef Memory memory = Memory()
    memory.buffer = buffer[0]
    buffer[0] = Buffer(NULL, 0, 0)
    return memory
