# Looking up a namespace or a feature among those that the user named.

cimport cython
from libc.stdint cimport int64_t, uint32_t, uint64_t


cdef struct KeyTableSlot:
    uint64_t key
    int64_t key_number  # the key's position plus 1, or 0 in an empty slot


@cython.final
cdef class KeyTable:
    """A hash table from each of the distinct 64-bit `keys` to its position among them."""

    cdef Buffer slots
    cdef int hash_shift  # 64 - log2(slot count)
    cdef readonly int64_t count

    def __cinit__(self, keys):
        cdef KeyTableSlot* slot
        self.count = len(keys)
        # With a load factor of at most 1/8, the first probe rarely collides.
        self.hash_shift = 64 - (8 * len(keys) + 1).bit_length()
        buffer_append_zeros(&self.slots, sizeof(KeyTableSlot) << 64 - self.hash_shift)
        for key_number, key in enumerate(keys, 1):
            slot = self.find_slot(key)
            if slot.key_number:
                raise ValueError(f"keys must be distinct, got {key} twice")
            slot[0] = KeyTableSlot(key, key_number)

    def __dealloc__(self):
        buffer_free(&self.slots)

    cdef inline KeyTableSlot* find_slot(self, uint64_t key) noexcept nogil:
        """Return the slot of `key`, or the empty slot where it would be inserted."""
        cdef KeyTableSlot* slots = <KeyTableSlot*>self.slots.data
        cdef uint64_t index = key * 0x9e3779b97f4a7c15ULL >> self.hash_shift
        while slots[index].key != key and slots[index].key_number:
            index = (index + 1) & (<uint64_t>-1 >> self.hash_shift)
        return slots + index

    cdef inline int64_t find_position(self, uint64_t key) noexcept nogil:
        """Return the position of `key`, or -1 if it is absent."""
        return self.find_slot(key).key_number - 1


cdef inline uint64_t matrix_make_feature_key(
    uint32_t namespace_hash, uint32_t index
) noexcept nogil:
    return <uint64_t>namespace_hash << 32 | index
