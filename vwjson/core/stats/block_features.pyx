# Reducing a parsed block to the statistics of each feature key in each group of events.
#
# A cell is one key in one group. Keys are split and named as `drop` takes them:
#
#   Input                      Name         Value
#   "User": {"age": 3}         User|age     the number 3
#   |User id=17                User|id      the string 17
#   "User": {"_text": "a b"}   User|_text   the strings a and b
#   "tags": ["a", "b"]         tags         each item of the array

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memchr

from vwjson.core.json.shim cimport (
    KEY_NAME,
    POSITION_NAME,
    WORD_NAME,
    bits_find_lowest,
    bits_match_byte,
    likely,
    unlikely,
)

cdef enum:
    INITIAL_COUNT_SLOTS = 256
    PENDING_VALUE_COUNT = 256  # String values are counted in batches, so that they can prefetch.

cdef list PADDED_KEY_NAMES = []  # Keeps the spans below alive.
cdef ByteSpan NO_NAMESPACE = span_encode_padded("", PADDED_KEY_NAMES)
cdef ByteSpan TEXT_KEY_NAME = span_encode_padded("_text", PADDED_KEY_NAMES)
cdef ByteSpan ARRAY_KEY_NAME = span_encode_padded("[]", PADDED_KEY_NAMES)


cdef struct ValueTotals:
    uint64_t event_count  # The events that have the key.
    uint64_t number_count, string_count
    double sum, square_sum
    float min, max


cdef ValueTotals EMPTY_VALUE_TOTALS = ValueTotals(
    event_count=0, number_count=0, string_count=0, sum=0, square_sum=0, min=INFINITY, max=-INFINITY
)


cdef struct BlockCell:
    ValueTotals totals
    uint64_t key_fingerprint  # It includes the namespace.
    uint64_t namespace_fingerprint
    size_t name_start  # In `BlockFeatures.names`.
    uint32_t group
    uint32_t last_event  # The 1-based index of the last event that was counted.
    uint8_t name_size
    uint8_t prefix_size  # The size of the namespace and its `|` in the name.


cdef struct GroupTotals:
    int64_t id  # Groups are ordered by their ids.
    uint64_t event_count


cdef struct KeyScope:
    # The namespace and the event of the features that are being added.
    ByteSpan namespace  # Empty for the default namespace.
    uint64_t namespace_fingerprint
    uint32_t group
    uint32_t event_number  # 1-based.


cdef inline size_t _measure_name_before_value(ByteSpan key) noexcept nogil:
    """Return the size of `id` in `id=17`, or of all of a `key` without such a name and value."""
    cdef uint64_t match_mask
    cdef const uint8_t* match
    if likely(key.size < 64):
        match_mask = bits_match_byte(key.data, c'=') | 1ULL << key.size
        return bits_find_lowest(match_mask) or key.size
    match = <const uint8_t*>memchr(key.data, c'=', key.size)
    return match - key.data if match > key.data else key.size


cdef inline void _set_scope_namespace(KeyScope* scope, ByteSpan name) noexcept nogil:
    if name.size == 0 or span_equals_cstring(name, " "):
        name = NO_NAMESPACE
    name.size = _measure_name_before_value(name)
    scope.namespace = name
    scope.namespace_fingerprint = fingerprint_mix(fingerprint_mix_padded(1, name), 0)


@cython.final
cdef class BlockFeatures:
    """The cells of the block in `parser`, whose configuration has `describes_features`.

    The event at index `i` is in the group whose id is `group_ids[event_groups[i]]`.
    """

    cdef Buffer groups  # of `GroupTotals`
    cdef Buffer cells  # of `BlockCell`, in the order of their first occurrence
    cdef Buffer names
    cdef Buffer values  # of `CountSlot`: the occurrences of each string, owned by its cell
    # These are used only during construction.
    cdef CountTable cell_numbers  # 1-based, by key and group
    cdef CountTable value_counts
    cdef CountSlot[PENDING_VALUE_COUNT] pending_values
    cdef size_t pending_count
    cdef bint words_are_keys

    def __cinit__(
        self,
        Parser parser not None,
        const int64_t[::1] group_ids not None,
        const int64_t[::1] event_groups not None,
    ):
        cdef const ColumnStore* store = _get_store_with_names(parser.columns)
        cdef size_t event_count = store_get_count(store, EVENT_OFFSETS)
        cdef GroupTotals* groups = <GroupTotals*>buffer_push(
            &self.groups, len(group_ids) * sizeof(GroupTotals)
        )
        cdef Py_ssize_t i
        if <size_t>len(event_groups) != event_count:
            raise ValueError(f"event_groups must have {event_count} items, got {len(event_groups)}")
        # VW's text has no `_text`, but a selection may translate a line's keys to one.
        self.words_are_keys = parser.block.input_format.read == NULL
        with nogil:
            for i in range(group_ids.shape[0]):
                groups[i] = GroupTotals(id=group_ids[i], event_count=0)
            for i in range(event_groups.shape[0]):
                if not 0 <= event_groups[i] < group_ids.shape[0]:
                    with gil:
                        raise IndexError(
                            f"event_groups must be in [0, {len(group_ids)}), got {event_groups[i]}"
                        )
                groups[event_groups[i]].event_count += 1
            count_table_rehash(&self.cell_numbers, 4 * INITIAL_COUNT_SLOTS)
            count_table_rehash(&self.value_counts, _choose_value_slot_count(store))
            for i in range(event_groups.shape[0]):
                self.add_event(store, i, event_groups[i])
            self.collect_values()

    def __dealloc__(self):
        buffer_free(&self.groups)
        buffer_free(&self.cells)
        buffer_free(&self.names)
        buffer_free(&self.values)
        count_table_free(&self.cell_numbers)
        count_table_free(&self.value_counts)

    @property
    def nbytes(self):
        return self.groups.size + self.cells.size + self.names.size + self.values.size

    cdef int add_event(self, const ColumnStore* store, size_t event, size_t group) except -1 nogil:
        cdef const int64_t* example_offsets = store_get_offsets(store, EVENT_OFFSETS)
        cdef const int64_t* run_offsets = store_get_offsets(store, RUN_OFFSETS)
        cdef const int64_t* feature_offsets = store_get_offsets(store, NAMESPACE_OFFSETS)
        cdef const int64_t* name_offsets = store_get_offsets(store, NAME_OFFSETS)
        cdef const uint8_t* name_text = store.columns[<int>NAME_TEXT].data
        cdef const uint8_t* kinds = store.columns[<int>NAME_KINDS].data
        cdef const uint32_t* splits = <const uint32_t*>store.columns[<int>NAME_SPLITS].data
        cdef const float* values = <const float*>store.columns[<int>VALUES].data
        cdef int64_t end_run = run_offsets[example_offsets[event + 1]]
        cdef int64_t run, i
        cdef ByteSpan text
        cdef KeyScope scope
        cdef BlockCell* list_cell  # The cell of the previous feature, if it is in a list.
        cdef bint is_text, was_text
        scope.group = group
        scope.event_number = event + 1
        for run in range(run_offsets[example_offsets[event]], end_run):
            _set_scope_namespace(&scope, _get_run_namespace_name(store, run))
            list_cell = NULL
            was_text = False
            for i in range(feature_offsets[run], feature_offsets[run + 1]):
                text = ByteSpan(name_text + name_offsets[i], name_offsets[i + 1] - name_offsets[i])
                if likely(kinds[i] != POSITION_NAME and kinds[i] != WORD_NAME):
                    self.add_member(&scope, text, splits[i], kinds[i] == KEY_NAME, values[i])
                    list_cell = NULL
                    continue
                if kinds[i] == WORD_NAME and self.words_are_keys:
                    self.add_member(&scope, text, text.size, is_number=True, value=1)
                    list_cell = NULL
                    continue
                is_text = kinds[i] == WORD_NAME and values[i] == TEXT_WORD_MARKER
                if list_cell == NULL or is_text != was_text:
                    list_cell = self.find_list_cell(scope, is_text)
                    was_text = is_text
                if kinds[i] == WORD_NAME:
                    self.add_string(list_cell, text)
                else:
                    _add_number(&list_cell.totals, values[i])
        return 0

    cdef inline int add_member(
        self, const KeyScope* scope, ByteSpan text, size_t key_size, bint is_number, float value
    ) except -1 nogil:
        """Add a feature whose `text` is a key of `key_size` bytes, followed by any string value."""
        cdef ByteSpan key = ByteSpan(text.data, key_size)
        cdef BlockCell* cell = self.find_cell(scope, key)
        if unlikely(cell == NULL):  # No cell has a key with a value, so only a miss can be one.
            key.size = _measure_name_before_value(key)
            if key.size < key_size:
                if value == 0:  # `id=17:0` states that the id is not 17.
                    return 0
                return self.add_string(self.ensure_cell(scope, key), span_skip(text, key.size + 1))
            cell = self.ensure_cell(scope, key)
        if is_number:
            _add_number(&cell.totals, value)
            return 0
        return self.add_string(cell, span_skip(text, key_size))

    cdef BlockCell* find_list_cell(self, KeyScope scope, bint is_text) except NULL nogil:
        """Return the cell of the namespace's `_text`, or of its array, which has its name."""
        if is_text:
            return self.ensure_cell(&scope, TEXT_KEY_NAME)
        cdef ByteSpan key = scope.namespace if scope.namespace.size else ARRAY_KEY_NAME
        _set_scope_namespace(&scope, NO_NAMESPACE)
        return self.ensure_cell(&scope, key)

    cdef inline BlockCell* find_cell(self, const KeyScope* scope, ByteSpan key) noexcept nogil:
        """Return the cell of `key` with the event counted, or NULL. A new cell invalidates it."""
        cdef uint64_t fingerprint = fingerprint_mix_padded(scope.namespace_fingerprint, key)
        cdef size_t number = count_table_find(&self.cell_numbers, fingerprint, scope.group).value
        if unlikely(not number):
            return NULL
        cdef BlockCell* cell = <BlockCell*>self.cells.data + number - 1
        cell.totals.event_count += cell.last_event != scope.event_number
        cell.last_event = scope.event_number
        return cell

    cdef BlockCell* ensure_cell(self, const KeyScope* scope, ByteSpan key) except NULL nogil:
        """Like `find_cell`, but append the cell if there is none."""
        cdef BlockCell* cell = self.find_cell(scope, key)
        if cell:
            return cell
        cell = <BlockCell*>buffer_push(&self.cells, sizeof(BlockCell))
        cdef uint64_t fingerprint = fingerprint_mix_padded(scope.namespace_fingerprint, key)
        cdef size_t number = self.cells.size // sizeof(BlockCell)
        cell.totals = EMPTY_VALUE_TOTALS
        cell.key_fingerprint = fingerprint
        cell.namespace_fingerprint = scope.namespace_fingerprint
        cell.group = scope.group
        cell.totals.event_count = 1
        cell.last_event = scope.event_number
        cell.name_start = self.names.size
        buffer_reserve(&self.names, 0)  # An empty name still needs an address.
        if scope.namespace.size:
            buffer_append(&self.names, scope.namespace.data, scope.namespace.size)
            buffer_append_byte(&self.names, c'|')
        cell.prefix_size = self.names.size - cell.name_start
        buffer_append_truncated(&self.names, key, NAMESPACE_NAME_LIMIT)
        cell.name_size = self.names.size - cell.name_start
        count_table_add(&self.cell_numbers, fingerprint, scope.group, number)
        return cell

    cdef inline int add_string(self, BlockCell* cell, ByteSpan value) except -1 nogil:
        cdef CountSlot* pending = &self.pending_values[self.pending_count]
        cell.totals.string_count += 1
        pending.fingerprint = fingerprint_mix(fingerprint_mix_padded(1, value), 0)
        pending.owner = cell - <BlockCell*>self.cells.data
        count_table_prefetch(&self.value_counts, pending.fingerprint, pending.owner)
        self.pending_count += 1
        if unlikely(self.pending_count == PENDING_VALUE_COUNT):
            self.count_pending_values()
        return 0

    cdef int count_pending_values(self) except -1 nogil:
        cdef CountSlot* pending
        for pending in self.pending_values[:self.pending_count]:
            count_table_add(&self.value_counts, pending.fingerprint, pending.owner, 1)
        self.pending_count = 0
        return 0

    cdef int collect_values(self) except -1 nogil:
        """Move the entries of `value_counts` to `values`, and free the hash tables."""
        cdef CountSlot slot
        self.count_pending_values()
        # Every slot is copied, to avoid a branch. The last may be written to the padding.
        cdef CountSlot* destination = <CountSlot*>buffer_push(
            &self.values, self.value_counts.size * sizeof(CountSlot)
        )
        for slot in self.value_counts.slots[:self.value_counts.slot_count]:
            destination[0] = slot
            destination += slot.value != 0
        count_table_free(&self.value_counts)
        count_table_free(&self.cell_numbers)
        return 0


cdef inline void _add_number(ValueTotals* totals, float value) noexcept nogil:
    totals.number_count += 1
    totals.sum += value
    totals.square_sum += <double>value * value
    totals.min = min(totals.min, value)
    totals.max = max(totals.max, value)


cdef size_t _choose_value_slot_count(const ColumnStore* store) noexcept nogil:
    """Return a table size that usually needs no growth: a slot for every 64 bytes of names."""
    cdef size_t slot_count = INITIAL_COUNT_SLOTS
    while 64 * slot_count < store.columns[<int>NAME_TEXT].size:
        slot_count *= 2
    return slot_count
