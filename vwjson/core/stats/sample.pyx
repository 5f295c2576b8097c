# Counting distinct items in bounded memory, by adaptive sampling.
#
# An item is identified by a 64-bit fingerprint and has a 32-bit key. A sample holds every item
# until it is full. It then keeps half of the keys, then a quarter, and so on. Items with equal keys
# are kept or evicted together, so the sample has the same rates of duplicates and collisions as
# the input.

cimport cython
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free

from vwjson.lazy import np

cdef enum:
    INITIAL_SAMPLE_SLOTS = 1024


cdef struct SampleEntry:
    uint64_t fingerprint  # 0 in an empty slot.
    uint32_t key
    uint32_t count  # In an entry from `add_entry`, a value that the caller defines.


@cython.final
cdef class DistinctSample:
    """Up to `capacity` distinct items. The low `key_bits` of a key decide whether it is sampled."""

    cdef SampleEntry* slots
    cdef size_t mask, size, capacity
    cdef uint32_t key_mask
    cdef uint64_t threshold  # A key is sampled if its 32-bit hash is below this.

    def __cinit__(self, size_t capacity, int key_bits=32):
        if not 1 <= key_bits <= 32:
            raise ValueError(f"key_bits must be in [1, 32], got {key_bits}")
        self.capacity = capacity
        self.key_mask = (1ULL << key_bits) - 1
        self.threshold = 1ULL << 32
        self.rehash(INITIAL_SAMPLE_SLOTS)

    def __dealloc__(self):
        free(self.slots)

    cdef inline bint is_sampled(self, uint32_t key) noexcept nogil:
        return fingerprint_finalize((key & self.key_mask) + 1ULL) >> 32 < self.threshold

    cdef inline bint is_exact(self) noexcept nogil:
        """Return whether every key is still sampled."""
        return self.threshold >> 32

    cdef inline SampleEntry* find_slot(self, uint64_t fingerprint) noexcept nogil:
        """Return the slot of `fingerprint`, or the empty slot for it."""
        cdef size_t index = fingerprint & self.mask
        while self.slots[index].fingerprint != fingerprint and self.slots[index].fingerprint:
            index = (index + 1) & self.mask
        return &self.slots[index]

    cdef inline void prefetch_slot(self, uint64_t fingerprint) noexcept nogil:
        memory_prefetch(&self.slots[fingerprint & self.mask])

    cdef int rehash(self, size_t slot_count) except -1 nogil:
        """Move the entries that are still sampled to a new table of `slot_count` slots."""
        cdef SampleEntry* old_slots = self.slots
        cdef size_t old_slot_count = self.mask + 1 if old_slots else 0
        cdef SampleEntry* slots = <SampleEntry*>calloc(slot_count, sizeof(SampleEntry))
        cdef size_t i
        if slots == NULL:
            return memory_raise_error()
        self.slots = slots
        self.mask = slot_count - 1
        self.size = 0
        for i in range(old_slot_count):
            if old_slots[i].fingerprint and self.is_sampled(old_slots[i].key):
                self.find_slot(old_slots[i].fingerprint)[0] = old_slots[i]
                self.size += 1
        free(old_slots)
        return 0

    cdef int evict_or_grow(self) except -1 nogil:
        """Halve the sampling rate until `capacity` is met, and keep the table at most half full."""
        while self.size > self.capacity:
            self.threshold >>= 1
            self.rehash(self.mask + 1)
        if 2 * self.size > self.mask + 1:
            self.rehash(2 * (self.mask + 1))
        return 0

    cdef inline int64_t count_occurrence(self, uint64_t fingerprint, uint32_t key) except -1 nogil:
        """Increment the item's count and return it, or return 0 if `key` is not sampled."""
        if not (self.is_exact() or self.is_sampled(key)):
            return 0
        cdef SampleEntry* slot = self.find_slot(fingerprint)
        if slot.fingerprint:
            slot.count += slot.count != 0xffffffffU
            return slot.count
        return self.insert_entry(slot, SampleEntry(fingerprint, key, 1))

    cdef inline int add_entry(self, SampleEntry entry) except -1 nogil:
        """Store `entry` unchanged if its key is sampled. Return False if it is already stored."""
        if not (self.is_exact() or self.is_sampled(entry.key)):
            return True
        cdef SampleEntry* slot = self.find_slot(entry.fingerprint)
        if slot.fingerprint:
            return False
        return self.insert_entry(slot, entry)

    cdef inline int insert_entry(self, SampleEntry* slot, SampleEntry entry) except -1 nogil:
        """Store `entry` in the empty `slot`, and return 1."""
        slot[0] = entry
        self.size += 1
        if self.size > self.capacity or 2 * self.size > self.mask + 1:
            self.evict_or_grow()
        return 1

    cdef int merge_entries(self, DistinctSample other) except -1 nogil:
        """Make this the sample that would result from the `add_entry` calls of both."""
        cdef size_t i
        self.threshold = min(self.threshold, other.threshold)
        # The entries arrive in slot order, which would cause clustering in a smaller table.
        self.rehash(max(self.mask, other.mask) + 1)
        for i in range(other.mask + 1):
            if other.slots[i].fingerprint:
                self.add_entry(other.slots[i])
        return 0

    def add_fingerprints(self, const uint64_t[::1] fingerprints not None):
        """Count `fingerprints`, keyed by their high 32 bits.

        Returns the running count of each, or 0 where its key is not sampled.
        """
        cdef Memory counts = Memory()
        cdef size_t item_count = fingerprints.shape[0]
        cdef size_t i
        with nogil:
            for i in range(item_count):
                if i + PREFETCH_DISTANCE < item_count:
                    self.prefetch_slot(fingerprints[i + PREFETCH_DISTANCE])
                buffer_append_u32(
                    &counts.buffer, self.count_occurrence(fingerprints[i], fingerprints[i] >> 32)
                )
        return counts.to_array(np.uint32)

    @property
    def sampling_rate(self):
        """The fraction of all keys that is sampled. It is 1 while the counts are exact."""
        return self.threshold / 4294967296.0

    def get_entries(self):
        """Return a structured array with the fingerprint, key and count of each sampled item."""
        cdef Memory entries = Memory()
        cdef size_t i
        buffer_reserve(&entries.buffer, self.size * sizeof(SampleEntry))
        for i in range(self.mask + 1):
            if self.slots[i].fingerprint:
                buffer_append(&entries.buffer, &self.slots[i], sizeof(SampleEntry))
        return entries.to_array([("fingerprint", "u8"), ("key", "u4"), ("count", "u4")])
