# Summing the cells of blocks, in bounded memory.
#
# Keys and groups are admitted in input order until a limit is reached. Later groups share one
# group. Later keys become the string values of an overflow key, such as `User|*`.
#
# A key's strings are counted exactly until all keys together exceed `max_values`. The keys with
# the most strings then keep half of their fingerprints, then a quarter, and so on. The sample is
# the same in every group, so it shows which group had a string first.

cimport cython
from libc.stdint cimport INT64_MAX, UINT64_MAX, int64_t, uint32_t, uint64_t

OTHER_GROUPS_ID = INT64_MAX

cdef enum:
    MAX_OVERFLOW_KEYS = 100  # The keys of any further namespaces share the overflow key `*|*`.

cdef enum IndexKind:
    # What an entry of `FeatureTotals.indices` maps.
    GROUP_NUMBER  # a group's id to its 1-based index
    KEY_NUMBER  # a key's fingerprint to its 1-based index
    OVERFLOW_KEY_NUMBER  # a namespace's fingerprint to the 1-based index of its overflow key
    NAMESPACE_KEY_COUNT  # a namespace's fingerprint to the number of its keys


cdef struct KeyTotals:
    size_t name_start, name_size  # In `FeatureTotals.names`.
    uint64_t max_fingerprint  # A string with a larger fingerprint is not sampled.
    size_t value_count  # Its entries in `FeatureTotals.value_counts`.
    bint is_overflow


cdef struct TotalCell:
    ValueTotals totals
    uint32_t key, group


cdef struct SampledValues:
    # The sampled strings of a cell. A string is unseen if no group with a lower id has it.
    uint64_t distinct_count, unseen_distinct_count
    uint64_t seen_count, unseen_count  # Occurrences.
    double seen_square_sum, unseen_square_sum  # Of the occurrences of each string.


cdef list GROUP_TOTALS_DTYPE = [("id", "i8"), ("event_count", "i8")]
cdef list TOTAL_CELL_DTYPE = [
    ("event_count", "i8"), ("number_count", "i8"), ("string_count", "i8"),
    ("sum", "f8"), ("square_sum", "f8"), ("min", "f4"), ("max", "f4"),
    ("key", "u4"), ("group", "u4"),
]
cdef list SAMPLED_VALUES_DTYPE = [
    ("distinct_count", "i8"), ("unseen_distinct_count", "i8"),
    ("seen_count", "i8"), ("unseen_count", "i8"),
    ("seen_square_sum", "f8"), ("unseen_square_sum", "f8"),
]


cdef inline void _merge_value_totals(ValueTotals* totals, const ValueTotals* other) noexcept nogil:
    totals.event_count += other.event_count
    totals.number_count += other.number_count
    totals.string_count += other.string_count
    totals.sum += other.sum
    totals.square_sum += other.square_sum
    totals.min = min(totals.min, other.min)
    totals.max = max(totals.max, other.max)


cdef object _copy_to_array(const Buffer* buffer, list dtype):
    cdef Memory copy = Memory()
    buffer_append(&copy.buffer, buffer.data, buffer.size)
    return copy.to_array(dtype)


@cython.final
cdef class FeatureTotals:
    """The cells of an input. Add the blocks in input order, from one thread.

    `max_cells` limits the product of the numbers of keys and groups.
    """

    cdef size_t max_keys, max_namespace_keys, max_groups, max_cells, max_values
    cdef size_t overflow_key_count
    cdef Buffer groups  # of `GroupTotals`
    cdef Buffer keys  # of `KeyTotals`
    cdef Buffer cells  # of `TotalCell`
    cdef Buffer names
    cdef CountTable indices  # The owner of an entry is an `IndexKind`.
    cdef CountTable cell_numbers  # 1-based, by key index and group index.
    # The owner is the complement of a cell's index. With the index itself, a block's values could
    # arrive in this table's slot order, which causes clustering.
    cdef CountTable value_counts
    cdef Buffer block_groups, block_cells  # The index here of each group and cell of a block.

    def __cinit__(
        self,
        *,
        size_t max_keys,
        size_t max_namespace_keys,
        size_t max_groups,
        size_t max_cells,
        size_t max_values,
    ):
        self.max_keys = max_keys
        self.max_namespace_keys = max_namespace_keys
        self.max_groups = max_groups
        self.max_cells = max_cells
        self.max_values = max_values
        count_table_rehash(&self.indices, INITIAL_COUNT_SLOTS)
        count_table_rehash(&self.cell_numbers, INITIAL_COUNT_SLOTS)
        count_table_rehash(&self.value_counts, INITIAL_COUNT_SLOTS)

    def __dealloc__(self):
        buffer_free(&self.groups)
        buffer_free(&self.keys)
        buffer_free(&self.cells)
        buffer_free(&self.names)
        buffer_free(&self.block_groups)
        buffer_free(&self.block_cells)
        count_table_free(&self.indices)
        count_table_free(&self.cell_numbers)
        count_table_free(&self.value_counts)

    cdef inline size_t count_groups(self) noexcept nogil:
        return self.groups.size // sizeof(GroupTotals)

    cdef inline size_t count_keys(self) noexcept nogil:
        return self.keys.size // sizeof(KeyTotals)

    cdef inline GroupTotals* get_group(self, size_t index) noexcept nogil:
        return <GroupTotals*>self.groups.data + index

    cdef inline KeyTotals* get_key(self, size_t index) noexcept nogil:
        return <KeyTotals*>self.keys.data + index

    cdef inline TotalCell* get_cell(self, uint32_t index) noexcept nogil:
        return <TotalCell*>self.cells.data + index

    cdef int64_t find_group(self, int64_t group_id) except -1 nogil:
        """Return the index of a group, or of the one that replaces it beyond the limits."""
        cdef size_t number = count_table_find(&self.indices, group_id, GROUP_NUMBER).value
        if number:
            return number - 1
        number = self.count_groups() + 1
        if group_id != INT64_MAX:
            if number > self.max_groups or number * self.count_keys() > self.max_cells:
                return self.find_group(INT64_MAX)
        cdef GroupTotals group = GroupTotals(id=group_id, event_count=0)
        buffer_append(&self.groups, &group, sizeof(GroupTotals))
        count_table_add(&self.indices, group_id, GROUP_NUMBER, number)
        return number - 1

    cdef int64_t append_key(self, ByteSpan name, uint64_t fingerprint, int kind) except -1 nogil:
        """Append a key and return its index. The name of an overflow key is followed by `*`."""
        cdef KeyTotals* key = <KeyTotals*>buffer_push(&self.keys, sizeof(KeyTotals))
        key[0] = KeyTotals(
            name_start=self.names.size,
            name_size=name.size,
            max_fingerprint=UINT64_MAX,
            value_count=0,
            is_overflow=kind == OVERFLOW_KEY_NUMBER,
        )
        buffer_reserve(&self.names, 0)
        buffer_append(&self.names, name.data, name.size)
        if key.is_overflow:
            buffer_append_byte(&self.names, c'*')
            key.name_size += 1
            self.overflow_key_count += 1
        count_table_add(&self.indices, fingerprint, kind, self.count_keys())
        return self.count_keys() - 1

    cdef int64_t find_key(self, const BlockCell* cell, const Buffer* names) except -1 nogil:
        """Return the index of the key of `cell`, or of its overflow key beyond the limits."""
        cdef uint64_t namespace = cell.namespace_fingerprint
        cdef ByteSpan name = ByteSpan(names.data + cell.name_start, cell.name_size)
        cdef size_t number = count_table_find(&self.indices, cell.key_fingerprint, KEY_NUMBER).value
        if number:
            return number - 1
        if (
            self.count_keys() - self.overflow_key_count < self.max_keys
            and (self.count_keys() + 1) * self.count_groups() <= self.max_cells
            and count_table_find(&self.indices, namespace, NAMESPACE_KEY_COUNT).value
            < self.max_namespace_keys
        ):
            count_table_add(&self.indices, namespace, NAMESPACE_KEY_COUNT, 1)
            return self.append_key(name, cell.key_fingerprint, KEY_NUMBER)
        name.size = cell.prefix_size
        number = count_table_find(&self.indices, namespace, OVERFLOW_KEY_NUMBER).value
        if not number and self.overflow_key_count >= MAX_OVERFLOW_KEYS:
            name = span_from_cstring("*|")
            namespace = 0
            number = count_table_find(&self.indices, namespace, OVERFLOW_KEY_NUMBER).value
        return number - 1 if number else self.append_key(name, namespace, OVERFLOW_KEY_NUMBER)

    cdef int64_t find_cell(self, uint32_t key, uint32_t group) except -1 nogil:
        cdef uint64_t fingerprint = fingerprint_finalize(key)
        cdef size_t number = count_table_find(&self.cell_numbers, fingerprint, group).value
        if number:
            return number - 1
        cdef TotalCell cell = TotalCell(totals=EMPTY_VALUE_TOTALS, key=key, group=group)
        buffer_append(&self.cells, &cell, sizeof(TotalCell))
        number = self.cells.size // sizeof(TotalCell)
        count_table_add(&self.cell_numbers, fingerprint, group, number)
        return number - 1

    cdef inline int add_value(
        self, KeyTotals* key, uint32_t cell, uint64_t fingerprint, uint32_t count
    ) except -1 nogil:
        if fingerprint <= key.max_fingerprint:
            key.value_count += count_table_add(&self.value_counts, fingerprint, ~cell, count)
        return 0

    cdef int merge_cells(self, BlockFeatures block, int64_t group_id_offset) except -1 nogil:
        cdef const GroupTotals* groups = <const GroupTotals*>block.groups.data
        cdef const BlockCell* cells = <const BlockCell*>block.cells.data
        cdef const BlockCell* cell
        cdef ValueTotals* totals
        cdef KeyTotals* key
        cdef uint32_t group_index, key_index, cell_index
        cdef uint64_t value_count
        cdef size_t i
        self.block_groups.size = 0
        self.block_cells.size = 0
        for i in range(block.groups.size // sizeof(GroupTotals)):
            group_index = self.find_group(groups[i].id + group_id_offset)
            self.get_group(group_index).event_count += groups[i].event_count
            buffer_append_u32(&self.block_groups, group_index)
        for i in range(block.cells.size // sizeof(BlockCell)):
            cell = &cells[i]
            key_index = self.find_key(cell, &block.names)
            cell_index = self.find_cell(key_index, (<uint32_t*>self.block_groups.data)[cell.group])
            buffer_append_u32(&self.block_cells, cell_index)
            key = self.get_key(key_index)
            totals = &self.get_cell(cell_index).totals
            if not key.is_overflow:
                _merge_value_totals(totals, &cell.totals)
                continue
            value_count = cell.totals.number_count + cell.totals.string_count
            totals.event_count += cell.totals.event_count  # An upper bound.
            totals.string_count += value_count
            self.add_value(key, cell_index, fingerprint_finalize(cell.key_fingerprint), value_count)
        return 0

    cdef int merge_values(self, BlockFeatures block) except -1 nogil:
        cdef const CountSlot* values = <const CountSlot*>block.values.data
        cdef const uint32_t* cell_indices = <const uint32_t*>self.block_cells.data
        cdef size_t value_count = block.values.size // sizeof(CountSlot)
        cdef const CountSlot* ahead
        cdef KeyTotals* key
        cdef uint32_t cell_index
        cdef size_t i
        for i in range(value_count):
            ahead = &values[min(i + PREFETCH_DISTANCE, value_count - 1)]
            count_table_prefetch(&self.value_counts, ahead.fingerprint, ~cell_indices[ahead.owner])
            cell_index = cell_indices[values[i].owner]
            key = self.get_key(self.get_cell(cell_index).key)
            if not key.is_overflow:
                self.add_value(key, cell_index, values[i].fingerprint, values[i].value)
        return 0

    cdef int evict_values(self) except -1 nogil:
        """Halve the sampling rates of the largest keys, until a quarter of `max_values` is free."""
        cdef size_t expected_count = self.value_counts.size
        cdef KeyTotals* key
        cdef CountSlot* slot
        cdef size_t i
        while 4 * expected_count > 3 * self.max_values:
            key = self.get_key(0)
            for i in range(self.count_keys()):
                if self.get_key(i).value_count > key.value_count:
                    key = self.get_key(i)
            key.max_fingerprint >>= 1
            expected_count -= key.value_count - key.value_count // 2
            key.value_count //= 2
        for i in range(self.count_keys()):
            self.get_key(i).value_count = 0
        for i in range(self.value_counts.slot_count):
            slot = &self.value_counts.slots[i]
            if slot.value:
                key = self.get_key(self.get_cell(~slot.owner).key)
                if slot.fingerprint <= key.max_fingerprint:
                    key.value_count += 1
                else:
                    slot.value = 0
        return count_table_rehash(&self.value_counts, self.value_counts.slot_count)

    def add_block(self, BlockFeatures block not None, int64_t group_id_offset):
        """Add the cells of `block`. Its groups' ids are increased by `group_id_offset`."""
        with nogil:
            self.merge_cells(block, group_id_offset)
            self.merge_values(block)
            while self.value_counts.size > self.max_values:
                self.evict_values()

    def get_keys(self):
        """Return each key's name, whether it is an overflow key, and its strings' sampling rate."""
        cdef KeyTotals* key
        cdef size_t i
        keys = []
        for i in range(self.count_keys()):
            key = self.get_key(i)
            name = (self.names.data + key.name_start)[:key.name_size].decode(errors="replace")
            keys.append((name, key.is_overflow, (key.max_fingerprint + 1.0) / 2.0 ** 64))
        return keys

    def get_groups(self):
        """Return a structured array of `GroupTotals`."""
        return _copy_to_array(&self.groups, GROUP_TOTALS_DTYPE)

    def get_cells(self):
        """Return a structured array with the `ValueTotals`, key and group of each nonempty cell."""
        return _copy_to_array(&self.cells, TOTAL_CELL_DTYPE)

    def count_sampled_values(self):
        """Return a structured array with the `SampledValues` of each item of `get_cells`."""
        cdef Memory result = Memory()
        cdef SampledValues* samples = <SampledValues*>buffer_append_zeros(
            &result.buffer, self.cells.size // sizeof(TotalCell) * sizeof(SampledValues)
        )
        cdef CountTable first_groups = CountTable(slots=NULL, slot_count=0, size=0)
        try:
            with nogil:
                self.find_first_groups(&first_groups)
                self.sum_sampled_values(&first_groups, samples)
        finally:
            count_table_free(&first_groups)
        return result.to_array(SAMPLED_VALUES_DTYPE)

    cdef int find_first_groups(self, CountTable* first_groups) except -1 nogil:
        """Map each string and its key to the 1-based index of the first group that has it."""
        cdef const TotalCell* cell
        cdef CountSlot* first
        cdef CountSlot slot
        count_table_rehash(first_groups, INITIAL_COUNT_SLOTS)
        for slot in self.value_counts.slots[:self.value_counts.slot_count]:
            if not slot.value:
                continue
            cell = self.get_cell(~slot.owner)
            first = count_table_find(first_groups, slot.fingerprint, cell.key)
            if not first.value:
                count_table_add(first_groups, slot.fingerprint, cell.key, cell.group + 1)
            elif self.get_group(cell.group).id < self.get_group(first.value - 1).id:
                first.value = cell.group + 1
        return 0

    cdef void sum_sampled_values(
        self, const CountTable* first_groups, SampledValues* samples
    ) noexcept nogil:
        cdef const TotalCell* cell
        cdef SampledValues* sample
        cdef CountSlot slot
        for slot in self.value_counts.slots[:self.value_counts.slot_count]:
            if not slot.value:
                continue
            cell = self.get_cell(~slot.owner)
            sample = &samples[<uint32_t>~slot.owner]
            sample.distinct_count += 1
            if count_table_find(first_groups, slot.fingerprint, cell.key).value == cell.group + 1:
                sample.unseen_distinct_count += 1
                sample.unseen_count += slot.value
                sample.unseen_square_sum += <double>slot.value * slot.value
            else:
                sample.seen_count += slot.value
                sample.seen_square_sum += <double>slot.value * slot.value
