# The Python object that owns a store and exposes its columns to numpy.

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memset

from vwjson.lazy import np

cdef enum:
    # For each column. `realloc` moves a larger buffer by remapping it, without a copy.
    MAX_PREALLOCATED_BYTES = 64 << 20


@cython.final
cdef class Columns:
    """Events in columnar form. The first call of `get_column` freezes them against appending.

    With `has_names`, the names of features and namespaces are stored too. With `uses_pool`, the
    buffers are taken from the pool, and returned to it on deallocation.
    """

    cdef ColumnStore store
    cdef readonly LabelTable table  # Keeps `store.schema` alive.
    cdef bint is_frozen
    cdef bint uses_pool

    def __cinit__(self, bint has_names=False, LabelTable table=None, bint uses_pool=False):
        cdef int column
        self.uses_pool = uses_pool
        if uses_pool:
            store_acquire_from_pool(&self.store)
        self.store.column_count = COLUMN_COUNT if has_names else NAMESPACE_NAME_OFFSETS
        for column in range(self.store.column_count):
            if COLUMN_TARGET_LEVELS[column]:
                buffer_reserve(&self.store.columns[column], 128)
                buffer_append_u64(&self.store.columns[column], 0)
        if table is not None:
            self.set_label_table(table)

    def __dealloc__(self):
        cdef int column
        if self.uses_pool:
            store_release_to_pool(&self.store)
        for column in range(COLUMN_COUNT):
            buffer_free(&self.store.columns[column])

    def __len__(self):
        return store_get_count(&self.store, EVENT_OFFSETS)

    @property
    def label_type(self):
        return None if self.table is None else self.table.label_type

    @property
    def has_names(self):
        return self.store.column_count == COLUMN_COUNT

    cdef int set_label_table(self, LabelTable table) except -1:
        """Set the label type. Raises ValueError if a different one is already set."""
        if self.table is None:
            self.table = table
            return store_set_label_schema(&self.store, &table.schema)
        if self.table.label_type != table.label_type:
            raise ValueError(
                f"cannot join {self.table.label_type.name} and {table.label_type.name} labels"
            )
        return 0

    cdef int validate_can_append(self, const ColumnStore* source) except -1:
        if self.is_frozen:
            raise ValueError("cannot modify Columns after get_column has been called")
        if source.column_count < self.store.column_count:
            raise ValueError("cannot append events without names to Columns with has_names=True")
        return 0

    def get_column(self, str name):
        """Return an array that shares the column's memory. Only indices and values are writable."""
        cdef ColumnView view = ColumnView.__new__(ColumnView)
        view.columns = self
        view.column = COLUMN_IDS[name]
        if view.column >= self.store.column_count:
            raise ValueError("names were not kept: read with names=True")
        self.is_frozen = True
        return np.frombuffer(view, COLUMN_DTYPES[view.column])

    def get_column_names(self):
        return list(COLUMN_NAMES[:self.store.column_count])

    def reserve_growth(self, double growth):
        """Reserve capacity for `growth` times the current size, to avoid later reallocations."""
        cdef double expected_size
        cdef Buffer* buffer
        cdef int column
        self.validate_can_append(&self.store)
        for column in range(self.store.column_count):
            buffer = &self.store.columns[column]
            expected_size = min(buffer.size * growth, MAX_PREALLOCATED_BYTES)
            if expected_size > buffer.capacity:
                buffer_resize(buffer, <size_t>(expected_size * 1.125))

    def shrink_to_fit(self):
        """Return Columns with these events and little unused capacity.

        The result is a copy if these buffers are mostly unused and can be pooled; otherwise `self`.
        """
        cdef Buffer* buffer
        cdef size_t used_bytes = 0
        cdef size_t capacity = store_get_capacity(&self.store)
        cdef int column
        self.validate_can_append(&self.store)
        for column in range(COLUMN_COUNT):
            used_bytes += self.store.columns[column].size
        if self.uses_pool and 2 * used_bytes < capacity <= MAX_POOLED_STORE_BYTES:
            copy = Columns(has_names=self.has_names, table=self.table)
            copy.extend(self, 0, len(self))
            return copy
        for column in range(COLUMN_COUNT):
            buffer = &self.store.columns[column]
            if buffer.capacity > buffer.size + buffer.size // 2 + 4096:
                buffer_resize(buffer, buffer.size)
        return self

    def find_namespaces(self):
        """Return the set of (group, hash) of the namespaces that have at least one feature."""
        cdef const uint32_t* hashes = <uint32_t*>self.store.columns[<int>NAMESPACE_HASHES].data
        cdef const uint8_t* groups = self.store.columns[<int>NAMESPACE_GROUPS].data
        cdef int64_t[1024] recent_keys  # A cache that avoids most duplicate Python objects.
        cdef int64_t key
        cdef size_t run
        memset(recent_keys, 255, sizeof(recent_keys))
        namespaces = set()
        for run in range(store_get_count(&self.store, NAMESPACE_OFFSETS)):
            key = <int64_t>groups[run] << 32 | hashes[run]
            if recent_keys[key & 1023] != key:
                recent_keys[key & 1023] = key
                namespaces.add((groups[run], hashes[run]))
        return namespaces

    cdef int prepare_append(self, Columns other) except -1:
        """Validate that events of `other` can be appended, and take its label type."""
        self.validate_can_append(&other.store)
        if other is self:
            raise ValueError("cannot append Columns to themselves")
        if other.table is not None:
            self.set_label_table(other.table)
        return 0

    def extend(
        self, Columns other not None, size_t start, size_t stop, const uint32_t[::1] source_ids=None
    ):
        """Append the events [start, stop) of `other`. `source_ids` maps its source ids to ours."""
        cdef size_t first_event = len(self)
        cdef size_t event
        if not start <= stop <= <size_t>len(other):
            raise IndexError(
                f"start and stop must be a range within [0, {len(other)}], got {start} and {stop}"
            )
        self.prepare_append(other)
        with nogil:
            store_copy_events(&self.store, &other.store, start, stop)
        cdef uint32_t* ids = <uint32_t*>self.store.columns[<int>SOURCE_IDS].data
        if source_ids is not None:
            for event in range(first_event, first_event + stop - start):
                with cython.boundscheck(True):
                    ids[event] = source_ids[ids[event]]

    def gather(self, Columns other not None, const int64_t[::1] events):
        """Append the events of `other` at the indices `events`, in that order."""
        cdef int64_t event_count = len(other)
        cdef int64_t event
        cdef Py_ssize_t i
        self.prepare_append(other)
        with nogil:
            for i in range(events.shape[0]):
                event = events[i]
                if not 0 <= event < event_count:
                    store_raise_event_index_error(event, event_count)
                store_copy_events(&self.store, &other.store, event, event + 1)

    def restore(self, dict columns):
        """Fill these empty Columns from the arrays of a pickle, which are keyed by column name."""
        cdef const uint8_t[::1] data
        cdef int column
        self.validate_can_append(&self.store)
        for column in range(self.store.column_count):
            data = columns[COLUMN_NAMES[column]].view(np.uint8)
            self.store.columns[column].size = 0
            if len(data):
                buffer_append(&self.store.columns[column], &data[0], len(data))


@cython.final
cdef class ColumnView:
    """Exposes one column through the buffer protocol, and keeps its owner alive."""

    cdef Columns columns
    cdef int column

    def __getbuffer__(self, Py_buffer* view, int flags):
        # The core does not revalidate offsets and label cells, so they must be read-only.
        cdef bint is_readonly = self.column != INDICES and self.column != VALUES
        if self.columns is None:
            raise BufferError("a ColumnView must be created by Columns.get_column")
        buffer_export_view(view, self, &self.columns.store.columns[self.column], is_readonly, flags)
