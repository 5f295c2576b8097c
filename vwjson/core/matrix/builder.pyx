# Joining examples into the rows of a matrix, with VW's interactions and constant feature.
#
# The indices are already masked. No information is lost by that, because the low bits of a product
# or an XOR depend only on the low bits of its operands.
#
# A feature id is the feature's position in the store's INDICES and VALUES columns.

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memcpy, memmove, memset

from vwjson.core.json.shim cimport unlikely

cdef enum:
    FNV_PRIME = 16777619
    CONSTANT_INDEX = 11650396
    DEGREE_LIMIT = 16
    PADDING_ENTRY_COUNT = PADDING_BYTES // 4
    MAX_PENDING_ENTRIES = 4096  # more pending entries than this are scored and discarded

    # A group below FIRST_NAMED_GROUP is the first byte of a namespace. The others are full names.
    FIRST_NAMED_GROUP = 256
    GROUP_LIMIT = 512

    # The flags of a namespace run.
    RUN_IN_ROW = 1  # its features are entries of the row
    RUN_IN_INTERACTIONS = 2  # its features take part in interactions

MAX_DEGREE = DEGREE_LIMIT
MAX_GROUPS = GROUP_LIMIT
PADDING_ENTRIES = PADDING_ENTRY_COUNT
RUN_FLAGS = {"in_row": RUN_IN_ROW, "in_interactions": RUN_IN_INTERACTIONS}


cdef struct InteractionTerm:
    int degree
    uint16_t[DEGREE_LIMIT] groups


cdef inline int _append_feature_entries(
    SparseEntries* entries, const ColumnStore* store, size_t start, size_t stop
) except -1 nogil:
    """Append the features with ids in [start, stop) to `entries`."""
    cdef size_t size = 4 * (stop - start)
    cdef ByteSpan indices = ByteSpan(store.columns[<int>INDICES].data + 4 * start, size)
    cdef ByteSpan values = ByteSpan(store.columns[<int>VALUES].data + 4 * start, size)
    span_copy_padded(<uint8_t*>buffer_push(&entries.indices, size), indices)
    span_copy_padded(<uint8_t*>buffer_push(&entries.values, size), values)
    return 0


def move_entries(
    uint32_t[::1] indices, float[::1] values, size_t start, size_t count, size_t destination
):
    """Move `count` entries from `start` back to `destination`.

    numpy would copy them twice, because the two ranges overlap.
    """
    cdef size_t length = min(len(indices), len(values))
    if not (destination <= start and start + count < length):
        raise IndexError(
            f"expected destination <= start and start + count < {length}, "
            f"got destination={destination}, start={start}, count={count}"
        )
    with nogil:
        memmove(&indices[destination], &indices[start], 4 * count)
        memmove(&values[destination], &values[start], 4 * count)


@cython.final
cdef class MatrixBuilder:
    """Generates the entries of a matrix, to be stored, scored or traced.

    Args:
        columns: The examples.
        members: For each row, its examples in the order in which VW joins them, padded with -1.
        run_flags: The `RUN_FLAGS` of each namespace run, or None to set all flags.
        terms: The groups of each interaction.
        named_namespaces: The namespaces that the groups from 256 on refer to.
        has_constant: Whether each row ends with VW's constant feature.
        bits: The number of bits in an index.
    """

    cdef Columns columns
    cdef const int64_t[:, ::1] members
    cdef const uint8_t[::1] run_flags
    cdef bint uses_all_runs, has_constant
    cdef int bits
    cdef uint32_t index_mask
    cdef Buffer terms
    cdef KeyTable named_namespaces
    cdef uint16_t[GROUP_LIMIT] crossed_groups  # the groups that occur in any term
    cdef size_t crossed_group_count
    cdef uint8_t[GROUP_LIMIT] is_crossed
    cdef size_t[GROUP_LIMIT] group_sizes  # in the current row
    cdef SparseEntries[GROUP_LIMIT] group_entries  # of the current row
    cdef double total_entries  # the result of `count_entries`, or -1 if it is unknown
    cdef SparseEntries* output  # points to `borrowed_entries` or `pending_entries`
    cdef SparseEntries borrowed_entries  # the arrays passed to `build_rows`, which must never grow
    cdef SparseEntries pending_entries  # not yet scored or traced
    cdef Buffer sort_scratch
    cdef Weights weights  # set during `score_rows`
    cdef double* score_sums
    cdef Tracer tracer  # set during `trace_rows`
    cdef Buffer[GROUP_LIMIT] group_feature_ids  # of the current row, while tracing
    cdef int64_t[DEGREE_LIMIT] entry_feature_ids  # of the current entry, while tracing

    def __cinit__(
        self,
        Columns columns not None,
        const int64_t[:, ::1] members not None,
        const uint8_t[::1] run_flags,
        terms,
        KeyTable named_namespaces not None,
        bint has_constant,
        int bits,
    ):
        matrix_validate_members(columns, members)
        cdef size_t run_count = store_get_count(&columns.store, NAMESPACE_OFFSETS)
        if run_flags is not None and <size_t>len(run_flags) != run_count:
            raise ValueError(f"run_flags must have length {run_count}, got {len(run_flags)}")
        if not 1 <= bits <= 32:
            raise ValueError(f"bits must be in [1, 32], got {bits}")
        if FIRST_NAMED_GROUP + named_namespaces.count > GROUP_LIMIT:
            raise ValueError(
                f"named_namespaces must have at most {GROUP_LIMIT - FIRST_NAMED_GROUP} keys, "
                f"got {named_namespaces.count}"
            )
        self.columns = columns
        self.members = members
        self.run_flags = run_flags
        self.uses_all_runs = run_flags is None
        self.has_constant = has_constant
        self.bits = bits
        self.index_mask = (1ULL << bits) - 1
        self.named_namespaces = named_namespaces
        self.total_entries = -1
        for groups in terms:
            self.add_term(groups)

    def __dealloc__(self):
        self.free_scratch()
        buffer_free(&self.terms)

    cdef int add_term(self, groups) except -1:
        cdef InteractionTerm term
        cdef uint16_t group
        cdef int i
        term.degree = len(groups)
        if not (2 <= term.degree <= DEGREE_LIMIT and max(groups) < MAX_GROUPS):
            raise ValueError(
                f"a term must have 2 to {MAX_DEGREE} groups, each below {MAX_GROUPS}, got {groups}"
            )
        for i, group in enumerate(groups):
            term.groups[i] = group
            if not self.is_crossed[group]:
                self.is_crossed[group] = True
                self.crossed_groups[self.crossed_group_count] = group
                self.crossed_group_count += 1
        return buffer_append(&self.terms, &term, sizeof(InteractionTerm))

    cdef void free_scratch(self) noexcept nogil:
        cdef uint16_t group
        for group in self.crossed_groups[:self.crossed_group_count]:
            buffer_free(&self.group_entries[group].indices)
            buffer_free(&self.group_entries[group].values)
            buffer_free(&self.group_feature_ids[group])
        buffer_free(&self.sort_scratch)
        buffer_free(&self.pending_entries.indices)
        buffer_free(&self.pending_entries.values)

    def count_entries(self, double limit):
        """Return the entry counts of all rows and of the longest row, before duplicates are summed.

        Counting stops as soon as the total exceeds `limit`.
        """
        cdef double total = 0
        cdef double longest = 0
        cdef double row_size
        cdef Py_ssize_t row
        with nogil:
            for row in range(self.members.shape[0]):
                row_size = self.count_row_entries(row)
                total += row_size
                longest = max(longest, row_size)
                if total > limit:
                    break
            else:
                self.total_entries = total
        return total, longest

    def build_rows(
        self,
        int64_t[::1] row_ends,
        uint32_t[::1] indices,
        float[::1] values,
        bint sum_duplicates,
    ):
        """Fill the arrays with the rows in CSR form, and return the number of entries.

        `count_entries` must have completed, and `indices` and `values` need `PADDING_ENTRIES` more
        elements than its total. With `sum_duplicates`, each row is sorted and has unique indices.
        """
        cdef size_t row_count = self.members.shape[0]
        cdef size_t capacity = len(indices)
        cdef size_t row, row_start
        if self.total_entries < 0:
            raise ValueError("count_entries must count all rows before build_rows is called")
        if <size_t>len(row_ends) != row_count:
            raise ValueError(f"row_ends must have length {row_count}, got {len(row_ends)}")
        if <size_t>len(values) != capacity or self.total_entries + PADDING_ENTRY_COUNT > capacity:
            raise ValueError(
                "indices and values must have equal lengths of at least "
                f"{int(self.total_entries) + PADDING_ENTRIES}, got {capacity} and {len(values)}"
            )
        numpy_load_sorts()
        self.borrowed_entries.indices = Buffer(<uint8_t*>&indices[0], 0, 4 * capacity)
        self.borrowed_entries.values = Buffer(<uint8_t*>&values[0], 0, 4 * capacity)
        self.output = &self.borrowed_entries
        with nogil:
            for row in range(row_count):
                row_start = matrix_count_entries(self.output)
                self.emit_row(row)
                if sum_duplicates:
                    matrix_sort_row(self.output, row_start, self.bits, &self.sort_scratch)
                row_ends[row] = matrix_count_entries(self.output)
            self.free_scratch()
        return matrix_count_entries(self.output)

    def score_rows(self, Weights weights not None, float[:, ::1] scores not None):
        """Set `scores[row, output]` to the dot product of the row and that output's weights."""
        cdef Py_ssize_t row, output
        cdef Memory sums = Memory()
        if scores.shape[0] != self.members.shape[0] or scores.shape[1] != weights.output_count:
            raise ValueError(
                f"scores must have shape ({self.members.shape[0]}, {weights.output_count}), "
                f"got ({scores.shape[0]}, {scores.shape[1]})"
            )
        self.weights = weights
        self.output = &self.pending_entries
        self.score_sums = <double*>buffer_push(&sums.buffer, 8 * weights.output_count)
        try:
            with nogil:
                for row in range(self.members.shape[0]):
                    memset(self.score_sums, 0, 8 * weights.output_count)
                    self.emit_row(row)
                    self.flush_pending_entries()
                    for output in range(weights.output_count):
                        scores[row, output] = self.score_sums[output]
        finally:
            self.weights = None

    def trace_rows(self, Tracer tracer not None):
        """Pass the entries of all rows to `tracer`. The columns must have feature names."""
        cdef Py_ssize_t row
        tracer.feature_fingerprints = compute_name_fingerprints(self.columns)
        self.tracer = tracer
        self.output = &self.pending_entries
        try:
            with nogil:
                for row in range(self.members.shape[0]):
                    tracer.row = row
                    self.emit_row(row)
        finally:
            self.tracer = None

    cdef void flush_pending_entries(self) noexcept nogil:
        """Score the pending entries if there are weights, and discard them."""
        if self.weights is not None:
            self.weights.add_products(&self.pending_entries, self.score_sums)
        matrix_truncate_entries(&self.pending_entries, 0)

    cdef inline int process_new_entries(
        self, int depth, const Buffer* feature_ids, int64_t start
    ) except -1 nogil:
        """Trace the entries that were just emitted, or score the pending ones if there are many.

        `depth` is the position of each entry's last feature in its term: 0 for a plain feature,
        and -1 for the constant. The ids of those last features are `feature_ids[start:]`, or
        consecutive from `start` if `feature_ids` is NULL.
        """
        cdef const uint32_t* indices = <const uint32_t*>self.pending_entries.indices.data
        cdef const float* values = <const float*>self.pending_entries.values.data
        cdef int64_t* entry_ids = self.entry_feature_ids
        cdef size_t i
        if unlikely(self.tracer is not None):
            for i in range(matrix_count_entries(&self.pending_entries)):
                if self.tracer.is_traced(indices[i]):
                    entry_ids[max(depth, 0)] = start + i
                    if feature_ids:
                        entry_ids[depth] = (<const int64_t*>feature_ids.data)[start + i]
                    self.tracer.record_entry(indices[i], values[i], entry_ids, depth + 1)
            self.flush_pending_entries()
        elif matrix_count_entries(&self.pending_entries) > MAX_PENDING_ENTRIES:
            self.flush_pending_entries()
        return 0

    cdef inline Py_ssize_t collect_row_features(
        self, size_t row, bint copies_entries
    ) except -1 nogil:
        """Set `group_sizes`, and return the number of the row's plain features.

        With `copies_entries`, also emit the plain features and fill `group_entries`.
        """
        cdef const ColumnStore* store = &self.columns.store
        cdef const int64_t* run_offsets = store_get_offsets(store, RUN_OFFSETS)
        cdef const int64_t* bounds  # the start and stop of a range of feature ids
        cdef int64_t example, run
        cdef Py_ssize_t feature_count = 0
        cdef Py_ssize_t i
        cdef uint16_t group
        cdef uint8_t flags
        for group in self.crossed_groups[:self.crossed_group_count]:
            self.group_feature_ids[group].size = 0
            self.group_sizes[group] = 0
            matrix_truncate_entries(&self.group_entries[group], 0)
        for i in range(self.members.shape[1]):
            example = self.members[row, i]
            if example < 0:
                continue
            if self.uses_all_runs and not self.terms.size:
                bounds = store_get_offsets(store, EXAMPLE_OFFSETS) + example
                feature_count += bounds[1] - bounds[0]
                if copies_entries:
                    _append_feature_entries(self.output, store, bounds[0], bounds[1])
                    self.process_new_entries(0, NULL, bounds[0])
                continue
            for run in range(run_offsets[example], run_offsets[example + 1]):
                if self.uses_all_runs:
                    flags = RUN_IN_ROW | RUN_IN_INTERACTIONS
                else:
                    flags = self.run_flags[run]
                bounds = store_get_offsets(store, NAMESPACE_OFFSETS) + run
                if flags & RUN_IN_ROW:
                    feature_count += bounds[1] - bounds[0]
                    if copies_entries:
                        _append_feature_entries(self.output, store, bounds[0], bounds[1])
                        self.process_new_entries(0, NULL, bounds[0])
                if not flags & RUN_IN_INTERACTIONS:
                    continue
                group = store.columns[<int>NAMESPACE_GROUPS].data[run]
                self.add_run_to_group(group, bounds, copies_entries)
                if self.named_namespaces.count:
                    group = FIRST_NAMED_GROUP + self.named_namespaces.find_position(
                        store_get_namespace_key(store, run)
                    )
                    if group >= FIRST_NAMED_GROUP:
                        self.add_run_to_group(group, bounds, copies_entries)
        return feature_count

    cdef inline int add_run_to_group(
        self, uint16_t group, const int64_t* bounds, bint copies_entries
    ) except -1 nogil:
        """Add the features with ids in [bounds[0], bounds[1]) to `group`."""
        cdef int64_t feature_id
        self.group_sizes[group] += bounds[1] - bounds[0]
        if copies_entries and self.is_crossed[group]:
            _append_feature_entries(
                &self.group_entries[group], &self.columns.store, bounds[0], bounds[1]
            )
            if unlikely(self.tracer is not None):
                for feature_id in range(bounds[0], bounds[1]):
                    buffer_append_u64(&self.group_feature_ids[group], feature_id)
        return 0

    cdef inline bint has_all_groups(self, const InteractionTerm* term) noexcept nogil:
        """Return whether the current row has a feature in every group of `term`."""
        cdef int i
        for i in range(term.degree):
            if self.group_sizes[term.groups[i]] == 0:
                return False
        return True

    cdef inline double count_term_entries(self, const InteractionTerm* term) noexcept nogil:
        """Count the entries of `term`. Equal adjacent groups give combinations with repetition."""
        cdef double count = 1
        cdef int duplicate_count = 0
        cdef int i
        if not self.has_all_groups(term):
            return 0
        for i in range(term.degree):
            if i and term.groups[i] == term.groups[i - 1]:
                duplicate_count += 1
            else:
                duplicate_count = 0
            count *= self.group_sizes[term.groups[i]] + duplicate_count
            if duplicate_count:
                count /= duplicate_count + 1
        return count

    cdef double count_row_entries(self, size_t row) except -1 nogil:
        cdef const InteractionTerm* terms = <const InteractionTerm*>self.terms.data
        cdef double count = self.collect_row_features(row, False) + self.has_constant
        cdef size_t i
        for i in range(self.terms.size // sizeof(InteractionTerm)):
            count += self.count_term_entries(terms + i)
        return count

    cdef int emit_row(self, size_t row) except -1 nogil:
        """Append the row's plain features, interactions and constant to `output`."""
        cdef const InteractionTerm* terms = <const InteractionTerm*>self.terms.data
        cdef float constant_value = 1
        cdef size_t i
        self.collect_row_features(row, True)
        for i in range(self.terms.size // sizeof(InteractionTerm)):
            if self.has_all_groups(terms + i):
                self.emit_interactions(terms + i, 0, 0, 0, 1)
        if self.has_constant:
            buffer_append_u32(&self.output.indices, CONSTANT_INDEX & self.index_mask)
            buffer_append(&self.output.values, &constant_value, 4)
            self.process_new_entries(-1, NULL, 0)
        return 0

    cdef int emit_interactions(
        self, const InteractionTerm* term, int depth, size_t start, uint32_t hash, float value
    ) except -1 nogil:
        """Extend a combination with each feature of `term.groups[depth]` from `start` on.

        `hash` and `value` describe the combination of features from the groups before `depth`.
        """
        cdef uint16_t group = term.groups[depth]
        cdef const uint32_t* indices = <uint32_t*>self.group_entries[group].indices.data
        cdef const float* values = <float*>self.group_entries[group].values.data
        cdef uint16_t next_group = term.groups[depth + 1]
        cdef size_t i, next_start
        cdef uint32_t next_hash
        for i in range(start, self.group_sizes[group]):
            # A group that is crossed with itself gives each combination once.
            next_start = i if next_group == group else 0
            next_hash = (hash ^ indices[i]) * <uint32_t>FNV_PRIME
            if unlikely(self.tracer is not None):
                self.entry_feature_ids[depth] = (<int64_t*>self.group_feature_ids[group].data)[i]
            if depth + 2 < term.degree:
                self.emit_interactions(term, depth + 1, next_start, next_hash, value * values[i])
            else:
                self.emit_last_group(
                    &self.group_entries[next_group], next_start, next_hash, value * values[i]
                )
                self.process_new_entries(depth + 1, &self.group_feature_ids[next_group], next_start)
        return 0

    cdef inline int emit_last_group(
        self, const SparseEntries* entries, size_t start, uint32_t hash, float value
    ) except -1 nogil:
        """Emit the combination `hash`, `value` crossed with each of `entries` from `start` on."""
        cdef size_t size = entries.indices.size - 4 * start
        cdef const uint8_t* indices = entries.indices.data + 4 * start
        cdef const uint8_t* values = entries.values.data + 4 * start
        cdef uint8_t* output_indices = <uint8_t*>buffer_push(&self.output.indices, size)
        cdef uint8_t* output_values = <uint8_t*>buffer_push(&self.output.values, size)
        cdef uint32_t mask = self.index_mask
        cdef uint32_t[4] index_vector
        cdef float[4] value_vector
        cdef size_t offset, i
        for offset in range(0, size, 16):  # four entries at a time; any excess goes to the padding
            memcpy(index_vector, indices + offset, 16)
            memcpy(value_vector, values + offset, 16)
            for i in range(4):
                index_vector[i] = (hash ^ index_vector[i]) & mask
                value_vector[i] *= value
            memcpy(output_indices + offset, index_vector, 16)
            memcpy(output_values + offset, value_vector, 16)
        return 0
