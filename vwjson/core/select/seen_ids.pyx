# Detecting duplicate events, with a hash set of the fingerprints of their ids.

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free

cdef enum:
    # The set is split into tables that grow independently, so that a resize never holds two copies
    # of all ids.
    ID_TABLE_COUNT = 256


cdef struct LineRecord:
    # What a selection records about one line. See also `get_line_record_dtype`.
    Fingerprint id
    int64_t time
    int64_t line
    size_t position  # in the block's output: an event index for columns, a byte offset for text
    uint64_t content_hash  # set only for validation
    uint32_t ordinal  # the number of events before it in the block
    uint8_t kind  # a LineKind
    uint8_t is_duplicate
    uint8_t is_conflict  # whether it is a duplicate whose content differs from all earlier copies
    uint8_t needs_ordinal  # whether it is to be sampled by its ordinal in the input
    uint8_t is_unsampled  # the result of that


cdef struct IdTable:
    # A hash table with open addressing and linear probing. A slot with `high == 0` is empty.
    Fingerprint* id_slots
    size_t id_count
    size_t slot_count


cdef inline size_t _get_id_home_index(const IdTable* id_table, Fingerprint id) noexcept nogil:
    """Return the index of the slot at which probing for `id` starts."""
    return (id.high >> 32) * id_table.slot_count >> 32


cdef inline Fingerprint* _find_id_slot(const IdTable* id_table, Fingerprint id) noexcept nogil:
    """Return the slot that holds `id`, or else the empty slot in which to insert it."""
    cdef size_t index = _get_id_home_index(id_table, id)
    while id_table.id_slots[index].high and not id_equals(id_table.id_slots[index], id):
        index = index + 1 if index + 1 < id_table.slot_count else 0
    return id_table.id_slots + index


cdef int _grow_id_table(IdTable* id_table) except -1 nogil:
    """Grow by 40%. The load factor stays between 57% and 80%, or at most 28 bytes per id."""
    cdef size_t slot_count = max(<size_t>8, id_table.slot_count * 7 // 5)
    cdef IdTable new_table = IdTable(
        id_slots=<Fingerprint*>calloc(slot_count, sizeof(Fingerprint)),
        id_count=id_table.id_count,
        slot_count=slot_count,
    )
    cdef Fingerprint id
    if new_table.id_slots == NULL:
        return memory_raise_error()
    for id in id_table.id_slots[:id_table.slot_count]:
        if id.high:
            _find_id_slot(&new_table, id)[0] = id
    free(id_table.id_slots)
    id_table[0] = new_table
    return 0


@cython.final
cdef class SeenIds:
    """The set of ids that have occurred so far."""

    cdef IdTable[ID_TABLE_COUNT] id_tables

    def __dealloc__(self):
        cdef int i
        for i in range(ID_TABLE_COUNT):
            free(self.id_tables[i].id_slots)

    cdef inline void _prefetch_slot(self, Fingerprint id) noexcept nogil:
        cdef const IdTable* id_table = &self.id_tables[<uint8_t>id.low]
        if id_table.id_slots:
            memory_prefetch(id_table.id_slots + _get_id_home_index(id_table, id))

    cdef inline int _test_and_insert(self, Fingerprint id) except -1 nogil:
        """Add `id` to the set, and return whether it was already present."""
        cdef IdTable* id_table = &self.id_tables[<uint8_t>id.low]
        if 5 * id_table.id_count >= 4 * id_table.slot_count:
            _grow_id_table(id_table)
        cdef Fingerprint* slot = _find_id_slot(id_table, id)
        if slot.high:
            return True
        slot[0] = id
        id_table.id_count += 1
        return False

    cdef int mark_duplicates_in_buffer(self, Buffer* line_records) except -1 nogil:
        cdef LineRecord* records = <LineRecord*>line_records.data
        cdef size_t record_count = line_records.size // sizeof(LineRecord)
        cdef size_t i
        for i in range(record_count):
            if i + PREFETCH_DISTANCE < record_count:
                self._prefetch_slot(records[i + PREFETCH_DISTANCE].id)
            records[i].is_duplicate = (
                records[i].id.high != 0 and self._test_and_insert(records[i].id)
            )
        return 0

    def mark_duplicates(self, Memory line_records not None):
        """Add the records' ids to the set, and set `is_duplicate`. Call it in input order."""
        with nogil:
            self.mark_duplicates_in_buffer(&line_records.buffer)

    def mark_conflicts(self, Memory line_records not None):
        """Set `is_conflict` in the records. Call it in input order.

        This instance then holds pairs of id and content, so another instance must have set
        `is_duplicate`.
        """
        cdef LineRecord* records = <LineRecord*>line_records.buffer.data
        cdef size_t record_count = line_records.buffer.size // sizeof(LineRecord)
        cdef LineRecord* record
        cdef uint64_t content
        cdef bint is_content_seen
        with nogil:
            for record in records[:record_count]:
                if record.id.high:
                    content = id_mix_bits(record.content_hash)
                    is_content_seen = self._test_and_insert(
                        Fingerprint((record.id.high ^ content) | 1, record.id.low ^ content)
                    )
                    record.is_conflict = record.is_duplicate and not is_content_seen

    @property
    def nbytes(self):
        slot_count = sum([self.id_tables[i].slot_count for i in range(ID_TABLE_COUNT)])
        return slot_count * sizeof(Fingerprint)
