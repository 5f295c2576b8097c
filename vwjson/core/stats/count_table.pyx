# A growable hash table that maps a fingerprint and an owner to a 32-bit count or index.

from libc.stdint cimport uint32_t, uint64_t
from libc.stdlib cimport calloc, free

from vwjson.core.json.shim cimport unlikely


cdef struct CountSlot:
    uint64_t fingerprint
    uint32_t owner  # The index of what the fingerprint belongs to, such as a group.
    uint32_t value  # 0 in an empty slot.


cdef struct CountTable:
    CountSlot* slots
    size_t slot_count  # A power of two.
    size_t size


cdef inline size_t _compute_home_index(
    const CountTable* table, uint64_t fingerprint, uint32_t owner
) noexcept nogil:
    return fingerprint_mix(fingerprint, owner) & (table.slot_count - 1)


cdef inline CountSlot* count_table_find(
    const CountTable* table, uint64_t fingerprint, uint32_t owner
) noexcept nogil:
    """Return the slot of the entry, or the empty slot for it."""
    cdef size_t index = _compute_home_index(table, fingerprint, owner)
    cdef CountSlot* slot = &table.slots[index]
    while (slot.fingerprint != fingerprint or slot.owner != owner) and slot.value:
        index = (index + 1) & (table.slot_count - 1)
        slot = &table.slots[index]
    return slot


cdef inline void count_table_prefetch(
    const CountTable* table, uint64_t fingerprint, uint32_t owner
) noexcept nogil:
    memory_prefetch(&table.slots[_compute_home_index(table, fingerprint, owner)])


cdef int count_table_rehash(CountTable* table, size_t slot_count) except -1 nogil:
    """Move the entries with a nonzero value to `slot_count` new slots. `table` may be zeroed."""
    cdef CountTable old_table = table[0]
    cdef CountSlot* slots = <CountSlot*>calloc(slot_count, sizeof(CountSlot))
    cdef CountSlot slot
    if slots == NULL:
        return memory_raise_error()
    table[0] = CountTable(slots=slots, slot_count=slot_count, size=0)
    for slot in old_table.slots[:old_table.slot_count]:
        if slot.value:
            count_table_find(table, slot.fingerprint, slot.owner)[0] = slot
            table.size += 1
    free(old_table.slots)
    return 0


cdef inline int count_table_add(
    CountTable* table, uint64_t fingerprint, uint32_t owner, uint32_t value
) except -1 nogil:
    """Add the nonzero `value` to an entry, with saturation. Return whether the entry is new."""
    cdef CountSlot* slot = count_table_find(table, fingerprint, owner)
    if slot.value:
        slot.value = min(<uint64_t>slot.value + value, <uint64_t>0xffffffffU)
        return False
    slot[0] = CountSlot(fingerprint, owner, value)
    table.size += 1
    if unlikely(8 * table.size > 5 * table.slot_count):
        count_table_rehash(table, 2 * table.slot_count)
    return True


cdef inline void count_table_free(CountTable* table) noexcept nogil:
    free(table.slots)
    table[0] = CountTable(slots=NULL, slot_count=0, size=0)
