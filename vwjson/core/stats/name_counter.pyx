# Counting distinct feature names, by namespace.

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from vwjson.lazy import np

cdef enum:
    NAMESPACE_LIMIT = 1000  # Any further namespaces are counted together.
    NAMESPACE_SLOTS = 4096
    NAMESPACE_TEXT_LIMIT = NAMESPACE_NAME_LIMIT + 3  # A truncated name ends in "...".
    REGISTER_BITS = 12  # The precision of the HyperLogLog sketches.


cdef inline ByteSpan _get_run_namespace_name(const ColumnStore* store, size_t run) noexcept nogil:
    return store_get_text(store, NAMESPACE_NAME_OFFSETS, NAMESPACE_NAME_TEXT, run)


cdef inline uint64_t _compute_run_fingerprint(const ColumnStore* store, size_t run) noexcept nogil:
    """Return the fingerprint of the namespace of `run`."""
    cdef const uint32_t* hashes = <const uint32_t*>store.columns[<int>NAMESPACE_HASHES].data
    cdef ByteSpan name = _get_run_namespace_name(store, run)
    return fingerprint_finalize(fingerprint_mix_span(hashes[run], name))


cdef int _compute_name_fingerprints(
    const ColumnStore* store, Buffer* run_fingerprints, Buffer* feature_fingerprints
) except -1 nogil:
    """Fill the buffers with a fingerprint for each run and for each feature.

    A KEY_NAME and a WORD_NAME with the same text and the same index are one name.
    """
    cdef const int64_t* feature_offsets = store_get_offsets(store, NAMESPACE_OFFSETS)
    cdef const int64_t* name_offsets = store_get_offsets(store, NAME_OFFSETS)
    cdef const uint8_t* text = store.columns[<int>NAME_TEXT].data
    cdef const uint8_t* kinds = store.columns[<int>NAME_KINDS].data
    cdef const uint32_t* splits = <const uint32_t*>store.columns[<int>NAME_SPLITS].data
    cdef const uint32_t* indices = <const uint32_t*>store.columns[<int>INDICES].data
    cdef size_t run_count = store_get_count(store, NAMESPACE_OFFSETS)
    cdef size_t run
    cdef uint64_t namespace, state
    cdef ByteSpan name
    cdef int64_t i
    run_fingerprints.size = 0
    feature_fingerprints.size = 0
    cdef uint64_t* namespaces = <uint64_t*>buffer_push(run_fingerprints, 8 * run_count)
    cdef uint64_t* names = <uint64_t*>buffer_push(
        feature_fingerprints, 8 * feature_offsets[run_count]
    )
    for run in range(run_count):
        namespace = _compute_run_fingerprint(store, run)
        namespaces[run] = namespace
        for i in range(feature_offsets[run], feature_offsets[run + 1]):
            state = indices[i]
            if kinds[i] != KEY_NAME and kinds[i] != WORD_NAME:
                state |= (2ULL * splits[i] + 1 + (kinds[i] != POSITION_NAME)) << 32
            state = fingerprint_mix(namespace, state)
            if kinds[i] != POSITION_NAME:
                name = ByteSpan(text + name_offsets[i], name_offsets[i + 1] - name_offsets[i])
                state = fingerprint_mix_span(state, name)
            names[i] = fingerprint_finalize(state)
    return 0


cdef const ColumnStore* _get_store_with_names(Columns columns) except NULL:
    if not columns.has_names:
        raise ValueError("names were not kept: read with names=True")
    return &columns.store


def compute_name_fingerprints(Columns columns not None):
    """Return, for each feature, a fingerprint of its namespace and name."""
    cdef const ColumnStore* store = _get_store_with_names(columns)
    cdef Memory run_fingerprints = Memory()
    cdef Memory feature_fingerprints = Memory()
    with nogil:
        _compute_name_fingerprints(store, &run_fingerprints.buffer, &feature_fingerprints.buffer)
    return feature_fingerprints.to_array(np.uint64)


cdef struct NamespaceStats:
    uint64_t fingerprint
    uint64_t feature_count
    size_t name_size
    uint8_t[NAMESPACE_TEXT_LIMIT] name
    # A HyperLogLog sketch of its feature names, since a sample is imprecise for a small namespace.
    uint8_t[1 << REGISTER_BITS] registers


cdef uint8_t[256] TRAILING_ZEROS = [8] + [(n & -n).bit_length() - 1 for n in range(1, 256)]


cdef inline void _update_sketch(NamespaceStats* stats, uint64_t fingerprint) noexcept nogil:
    cdef uint8_t* max_rank = &stats.registers[fingerprint & ((1 << REGISTER_BITS) - 1)]
    cdef uint64_t bits = fingerprint >> 32 | 1ULL << 32
    cdef uint8_t rank = 1
    while not bits & 255:
        bits >>= 8
        rank += 8
    max_rank[0] = max(max_rank[0], <uint8_t>(rank + TRAILING_ZEROS[bits & 255]))


@cython.final
cdef class NameCounter:
    """Counts features and names by namespace, and adds each name to `sample`, keyed by its index.

    Each thread has its own counter. All use the namespace indices of one primary counter, which
    registers namespaces in input order, and into which the others are finally merged.
    """

    cdef readonly DistinctSample sample
    cdef Buffer namespace_stats
    cdef uint32_t[NAMESPACE_SLOTS] slots  # A hash table of 1-based indices into `namespace_stats`.
    cdef Buffer run_fingerprints, feature_fingerprints

    def __cinit__(self, DistinctSample sample not None):
        self.sample = sample

    def __dealloc__(self):
        buffer_free(&self.namespace_stats)
        buffer_free(&self.run_fingerprints)
        buffer_free(&self.feature_fingerprints)

    cdef inline NamespaceStats* get_stats(self, size_t index) noexcept nogil:
        return <NamespaceStats*>self.namespace_stats.data + index

    cdef inline size_t get_namespace_count(self) noexcept nogil:
        return self.namespace_stats.size // sizeof(NamespaceStats)

    cdef inline uint32_t* find_slot(self, uint64_t fingerprint) noexcept nogil:
        cdef size_t i = fingerprint % NAMESPACE_SLOTS
        while self.slots[i] and self.get_stats(self.slots[i] - 1).fingerprint != fingerprint:
            i = (i + 1) % NAMESPACE_SLOTS
        return &self.slots[i]

    cdef int add_namespace(self, uint64_t fingerprint, ByteSpan name) except -1:
        """Assign the next index to a namespace, unless it has one or the limit is exceeded."""
        if self.get_namespace_count() > NAMESPACE_LIMIT or self.find_slot(fingerprint)[0]:
            return 0
        cdef NamespaceStats* stats = <NamespaceStats*>buffer_push(
            &self.namespace_stats, sizeof(NamespaceStats)
        )
        memset(stats, 0, sizeof(NamespaceStats))
        self.find_slot(fingerprint)[0] = self.get_namespace_count()
        stats.fingerprint = fingerprint
        stats.name_size = name.size
        memcpy(stats.name, name.data, name.size)
        return 0

    cdef int count_names(self, const ColumnStore* store) except -1 nogil:
        """Count the names in `store`. If a namespace has no index, count none and return False."""
        _compute_name_fingerprints(store, &self.run_fingerprints, &self.feature_fingerprints)
        cdef const uint64_t* names = <const uint64_t*>self.feature_fingerprints.data
        # The fingerprint of each run is overwritten by the index of its namespace.
        cdef uint64_t* namespaces = <uint64_t*>self.run_fingerprints.data
        cdef const int64_t* feature_offsets = store_get_offsets(store, NAMESPACE_OFFSETS)
        cdef const uint32_t* indices = <const uint32_t*>store.columns[<int>INDICES].data
        cdef size_t run_count = store_get_count(store, NAMESPACE_OFFSETS)
        cdef int64_t last_feature = feature_offsets[run_count] - 1
        cdef size_t run
        cdef int64_t i
        cdef NamespaceStats* stats
        for run in range(run_count):
            namespaces[run] = (self.find_slot(namespaces[run])[0] or NAMESPACE_LIMIT + 1) - 1
            if namespaces[run] >= self.get_namespace_count():
                return False
        for run in range(run_count):
            stats = self.get_stats(namespaces[run])
            stats.feature_count += feature_offsets[run + 1] - feature_offsets[run]
            for i in range(feature_offsets[run], feature_offsets[run + 1]):
                self.sample.prefetch_slot(names[min(i + PREFETCH_DISTANCE, last_feature)])
                if self.sample.add_entry(SampleEntry(names[i], indices[i], namespaces[run])):
                    _update_sketch(stats, names[i])
        return True

    def register_namespaces(self, Parser parser not None):
        """Assign indices to the new namespaces of a parsed block.

        The GIL is held throughout, because `try_add_names` reads the indices under it.
        """
        cdef const ColumnStore* store = _get_store_with_names(parser.columns)
        cdef size_t run
        for run in range(store_get_count(store, NAMESPACE_OFFSETS)):
            self.add_namespace(
                _compute_run_fingerprint(store, run), _get_run_namespace_name(store, run)
            )

    def try_add_names(self, Parser parser not None, NameCounter primary not None):
        """Count a parsed block without a copy.

        Returns False, and counts nothing, if `primary` must register its namespaces first.
        """
        cdef const ColumnStore* store = _get_store_with_names(parser.columns)
        cdef size_t index
        cdef bint is_counted
        for index in range(self.get_namespace_count(), primary.get_namespace_count()):
            self.add_namespace(primary.get_stats(index).fingerprint, span_from_cstring(""))
        with nogil:
            is_counted = self.count_names(store)
        return is_counted

    def merge(self, NameCounter other not None):
        """Add the counts of `other`, whose primary counter is this one."""
        cdef size_t index, i
        cdef NamespaceStats* stats
        cdef const NamespaceStats* other_stats
        for index in range(min(self.get_namespace_count(), other.get_namespace_count())):
            stats = self.get_stats(index)
            other_stats = other.get_stats(index)
            stats.feature_count += other_stats.feature_count
            for i in range(1 << REGISTER_BITS):
                stats.registers[i] = max(stats.registers[i], other_stats.registers[i])
        self.sample.merge_entries(other.sample)

    def get_namespaces(self):
        """Return the name, feature count and sketch registers of each namespace.

        The namespaces beyond the limit share one entry, whose name is None. The "count" of a name
        in `sample` is the index of its namespace in this list.
        """
        cdef NamespaceStats* stats
        cdef size_t index
        namespaces = []
        for index in range(self.get_namespace_count()):
            stats = self.get_stats(index)
            name = stats.name[:stats.name_size].decode() if index < NAMESPACE_LIMIT else None
            namespaces.append((name, stats.feature_count, stats.registers[:1 << REGISTER_BITS]))
        return namespaces
