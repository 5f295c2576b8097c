# Recording which features produced each entry of a row, so that the entry can be named.

cimport cython
from libc.stdint cimport int64_t, uint32_t, uint64_t

from vwjson.lazy import np


cdef struct TracedEntry:
    # Keep `Tracer.ENTRY_FIELDS` consistent with this struct.
    uint64_t fingerprint  # of the names of its features
    int64_t row
    int64_t end  # the end offset of its features in `Tracer.feature_ids`; the constant has none
    uint32_t index
    float value


@cython.final
cdef class Tracer:
    """Records the features behind the entries of a matrix.

    If `indices` is None, it records all entries. Otherwise it records an entry only if
    `index & mask` is in `indices`, and only the first entry of each name, up to `max_names` names
    for each index. It counts the entries of those names in `sample`, and the entries of further
    names by index in `unlisted_counts`.
    """

    # The numpy dtype of a `TracedEntry`.
    ENTRY_FIELDS = [
        ("fingerprint", "u8"), ("row", "i8"), ("end", "i8"), ("index", "u4"), ("value", "f4")
    ]

    cdef KeyTable traced_indices
    cdef uint32_t index_mask
    cdef int64_t max_names, row
    cdef int64_t[::1] name_counts, unlisted_view  # by position in `traced_indices`
    cdef const uint64_t[::1] feature_fingerprints  # of the current batch
    cdef Buffer entries, feature_ids
    cdef readonly DistinctSample sample
    cdef readonly object unlisted_counts

    def __cinit__(self, KeyTable indices, uint32_t mask, int64_t max_names):
        index_count = 0 if indices is None else indices.count
        self.traced_indices = indices
        self.index_mask = mask
        self.max_names = max_names
        self.sample = DistinctSample(index_count * max_names)
        self.name_counts = np.zeros(index_count, np.int64)
        self.unlisted_counts = np.zeros(index_count, np.int64)
        self.unlisted_view = self.unlisted_counts

    def __dealloc__(self):
        buffer_free(&self.entries)
        buffer_free(&self.feature_ids)

    cdef inline bint is_traced(self, uint32_t index) noexcept nogil:
        if self.traced_indices is None:
            return True
        return self.traced_indices.find_position(index & self.index_mask) >= 0

    cdef int record_entry(
        self, uint32_t index, float value, const int64_t* feature_ids, int feature_count
    ) except -1 nogil:
        """Record an entry of the current row that is the product of `feature_ids`."""
        cdef uint64_t fingerprint = 1
        cdef int64_t position
        cdef bint is_known_name
        cdef int i
        for i in range(feature_count):
            fingerprint = fingerprint_mix(fingerprint, self.feature_fingerprints[feature_ids[i]])
        fingerprint = fingerprint_finalize(fingerprint)
        if self.traced_indices is not None:
            position = self.traced_indices.find_position(index & self.index_mask)
            is_known_name = self.sample.find_slot(fingerprint).fingerprint != 0
            if self.name_counts[position] >= self.max_names and not is_known_name:
                self.unlisted_view[position] += 1
                return 0
            if self.sample.count_occurrence(fingerprint, index) > 1:
                return 0
            self.name_counts[position] += 1
        buffer_append(&self.feature_ids, feature_ids, 8 * feature_count)
        cdef TracedEntry* entry = <TracedEntry*>buffer_push(&self.entries, sizeof(TracedEntry))
        entry[0] = TracedEntry(
            fingerprint=fingerprint,
            row=self.row,
            end=self.feature_ids.size // 8,
            index=index,
            value=value,
        )
        return 0

    def pop_entries(self):
        """Return the entries recorded since the last call, and their int64 feature ids."""
        return buffer_detach(&self.entries), buffer_detach(&self.feature_ids)
