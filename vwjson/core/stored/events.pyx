# Copying events from the arrays of a stored batch into a column store.

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t

from vwjson.core.json.shim cimport unlikely

from vwjson.lazy import np


@cython.final
cdef class StoredEvents:
    """`event_count` events, read from `arrays`, whose keys are those of an npz file.

    A row is an example. `arrays["events"]` holds the event number of each row, consecutive from
    `first_event`. With `is_row_aligned`, as in a table, the event-level arrays have an entry for
    each row, and an event's value is in its first row.

    Corrupt arrays raise ValueError. With a `verifier`, the checksums of the copied rows are
    verified, and nothing is appended on a mismatch.
    """

    cdef dict arrays
    cdef LabelTable table
    cdef RowVerifier verifier
    cdef StoredLabels labels
    cdef bint is_row_aligned
    cdef int64_t first_event, event_count, row_count
    cdef uint32_t invalid_index_bits  # The bits that must be zero in every feature index.
    cdef StoredArray event_numbers, lines, source_ids, event_kinds, meta_offsets, meta_text
    cdef StoredArray tag_offsets, tag_text, example_meta_offsets, example_meta_text
    cdef StoredArray example_offsets, indices, values
    cdef StoredArray run_offsets, run_groups, run_hashes, run_sizes

    def __cinit__(
        self,
        dict arrays not None,
        int64_t first_event,
        int64_t event_count,
        bint is_row_aligned,
        int bits,
        LabelTable table,
        RowVerifier verifier=None,
    ):
        self.arrays = arrays
        self.first_event = first_event
        self.event_count = event_count
        self.is_row_aligned = is_row_aligned
        self.invalid_index_bits = ~<uint32_t>((1ULL << bits) - 1)
        self.table = table
        self.verifier = verifier
        self.event_numbers = stored_get_array(arrays, "events", np.int64, 0)
        self.row_count = self.event_numbers.count

        cdef int64_t entry_count = self.row_count if is_row_aligned else event_count
        self.lines = stored_get_array(arrays, "lines", np.int64, entry_count)
        self.source_ids = stored_get_array(arrays, "source_ids", np.int32, entry_count)
        if "event_kinds" in arrays:
            self.event_kinds = stored_get_array(arrays, "event_kinds", np.uint8, entry_count)
        self.meta_offsets = stored_get_array(arrays, "meta.offsets", np.int64, entry_count + 1)
        self.meta_text = stored_get_array(arrays, "meta.values", np.uint8, 0)

        cdef int64_t offset_count = self.row_count + 1
        self.tag_offsets = stored_get_array(arrays, "tags.offsets", np.int64, offset_count)
        self.tag_text = stored_get_array(arrays, "tags.values", np.uint8, 0)
        self.example_meta_offsets = stored_get_array(
            arrays, "example_meta.offsets", np.int64, offset_count
        )
        self.example_meta_text = stored_get_array(arrays, "example_meta.values", np.uint8, 0)
        self.example_offsets = stored_get_array(arrays, "example_offsets", np.int64, offset_count)
        self.indices = stored_get_array(arrays, "indices", np.uint32, 0)
        self.values = stored_get_array(arrays, "values", np.float32, self.indices.count)
        self.run_offsets = stored_get_array(arrays, "run_offsets", np.int64, offset_count)
        self.run_groups = stored_get_array(arrays, "namespace_groups", np.uint8, 0)

        cdef int64_t run_count = self.run_groups.count
        self.run_hashes = stored_get_array(arrays, "namespace_hashes", np.uint32, run_count)
        self.run_sizes = stored_get_array(arrays, "namespace_sizes", np.int64, run_count)
        if table is not None:
            stored_bind_labels(&self.labels, table, arrays, self.row_count)

    def copy(
        self,
        Columns columns not None,
        int64_t start,
        int64_t stop,
        const uint32_t[::1] source_ids not None,
        bint includes_features,
        bint includes_meta,
    ):
        """Append the events [start, stop) to `columns`. `source_ids` maps the stored source ids."""
        cdef ColumnStore* target = &columns.store
        cdef size_t initial_count = len(columns)
        cdef ItemRange rows
        if not 0 <= start <= stop <= self.event_count:
            raise IndexError(
                f"start and stop must be a range within [0, {self.event_count}], "
                f"got {start} and {stop}"
            )
        if columns.has_names:
            raise IndexError("stored events have no names, but columns has has_names=True")
        columns.validate_can_append(target)
        if self.table is not None:
            columns.set_label_table(self.table)
        try:
            with nogil:
                self.copy_event_columns(
                    target, ItemRange(start, stop), source_ids, includes_meta, &rows
                )
                self.copy_example_texts(target, rows, includes_meta)
                if includes_features:
                    self.copy_features(target, rows)
                if self.labels.schema:
                    stored_copy_labels(&self.labels, target, initial_count, rows)
                else:
                    store_append_default_labels(target, rows.stop - rows.start)
                # Verify after the copy, which is safe on corrupt data and warms the CPU cache.
                if self.verifier is not None:
                    self.verifier.verify_rows(rows, includes_features, includes_meta)
                store_pad_columns(target)
        except BaseException:
            store_truncate(target, initial_count)
            raise

    cdef int64_t find_first_row(self, int64_t event) noexcept nogil:
        cdef int64_t low = 0
        cdef int64_t high = self.row_count
        cdef int64_t middle
        while low < high:
            middle = (low + high) // 2
            if stored_get_int64(&self.event_numbers, middle) < self.first_event + event:
                low = middle + 1
            else:
                high = middle
        return low

    cdef inline bint has_same_source_line(self, int64_t row, int64_t other_row) noexcept nogil:
        cdef const uint32_t* source_ids = <const uint32_t*>self.source_ids.data
        return source_ids[row] == source_ids[other_row] and (
            stored_get_int64(&self.lines, row) == stored_get_int64(&self.lines, other_row)
            or not stored_is_valid(&self.lines, row)
        )

    cdef int copy_event_columns(
        self,
        ColumnStore* target,
        ItemRange events,
        const uint32_t[::1] source_id_map,
        bint includes_meta,
        ItemRange* rows,
    ) except -1 nogil:
        """Copy the event-level columns of `events`, and set `rows` to the range of their rows."""
        cdef Buffer* columns = target.columns
        cdef int64_t count = events.stop - events.start
        cdef int64_t* example_ends = <int64_t*>buffer_push(&columns[<int>EVENT_OFFSETS], 8 * count)
        cdef int64_t* lines = <int64_t*>buffer_push(&columns[<int>LINES], 8 * count)
        cdef uint32_t* source_ids = <uint32_t*>buffer_push(&columns[<int>SOURCE_IDS], 4 * count)
        cdef uint8_t* kinds = <uint8_t*>buffer_push(&columns[<int>EVENT_KINDS], count)
        cdef int64_t* meta_ends = <int64_t*>buffer_push(&columns[<int>META_OFFSETS], 8 * count)
        cdef int64_t row = self.find_first_row(events.start)
        cdef int64_t shift = (example_ends - 1)[0] - row
        cdef int64_t i, entry, stop_entry
        cdef uint32_t source_id
        cdef ItemRange meta_range
        rows.start = row
        for i in range(count):
            entry = row if self.is_row_aligned else events.start + i
            while row < self.row_count and (
                stored_get_int64(&self.event_numbers, row) == self.first_event + events.start + i
            ):
                row += 1
            if unlikely(
                self.is_row_aligned
                and (row == entry or not self.has_same_source_line(entry, row - 1))
            ):
                stored_raise_corruption("the events are out of order, or have duplicate numbers")
            example_ends[i] = row + shift
            source_id = memory_load_u32(self.source_ids.data + 4 * entry)
            kinds[i] = self.event_kinds.data[entry] if self.event_kinds.data else 0
            if unlikely(source_id >= source_id_map.shape[0] or kinds[i] >= ERROR_LINE):
                stored_raise_corruption("an event has an unknown source or kind")
            source_ids[i] = source_id_map[source_id]
            if stored_is_valid(&self.lines, entry):
                lines[i] = stored_get_int64(&self.lines, entry)
            else:
                lines[i] = -1
            stop_entry = row if self.is_row_aligned else entry + 1
            stored_get_item_range(
                &self.meta_offsets, entry, stop_entry, self.meta_text.count, &meta_range
            )
            meta_ends[i] = meta_ends[i - 1] + includes_meta * (meta_range.stop - meta_range.start)
        rows.stop = row
        if includes_meta and count:
            meta_range.start = meta_range.stop - (meta_ends[count - 1] - (meta_ends - 1)[0])
            stored_copy_text(&columns[<int>META_TEXT], &self.meta_text, meta_range)
        return 0

    cdef int copy_example_texts(
        self, ColumnStore* target, ItemRange rows, bint includes_meta
    ) except -1 nogil:
        """Copy the tags and the example metadata of `rows`."""
        cdef Buffer* columns = target.columns
        cdef ItemRange text_range
        stored_copy_offsets(
            &columns[<int>TAG_OFFSETS], &self.tag_offsets, rows, self.tag_text.count, &text_range
        )
        stored_copy_text(&columns[<int>TAG_TEXT], &self.tag_text, text_range)
        if includes_meta:
            stored_copy_offsets(
                &columns[<int>EXAMPLE_META_OFFSETS],
                &self.example_meta_offsets,
                rows,
                self.example_meta_text.count,
                &text_range,
            )
            stored_copy_text(&columns[<int>EXAMPLE_META_TEXT], &self.example_meta_text, text_range)
        return 0

    cdef int copy_features(self, ColumnStore* target, ItemRange rows) except -1 nogil:
        cdef Buffer* columns = target.columns
        cdef ItemRange features, runs
        stored_copy_offsets(
            &columns[<int>EXAMPLE_OFFSETS],
            &self.example_offsets,
            rows,
            self.indices.count,
            &features,
        )
        stored_copy_offsets(
            &columns[<int>RUN_OFFSETS], &self.run_offsets, rows, self.run_groups.count, &runs
        )
        cdef int64_t count = features.stop - features.start
        cdef const uint32_t* stored_indices = <const uint32_t*>self.indices.data + features.start
        cdef uint32_t* indices = <uint32_t*>buffer_push(&columns[<int>INDICES], 4 * count)
        cdef uint32_t index_bits = 0
        cdef int64_t i
        for i in range(count):
            indices[i] = stored_indices[i]
            index_bits |= stored_indices[i]
        if index_bits & self.invalid_index_bits:
            stored_raise_corruption("a feature index has more bits than the file declares")
        buffer_append(&columns[<int>VALUES], self.values.data + 4 * features.start, 4 * count)
        return self.copy_runs(target, rows, runs)

    cdef int copy_runs(self, ColumnStore* target, ItemRange rows, ItemRange runs) except -1 nogil:
        cdef Buffer* columns = target.columns
        cdef int64_t count = runs.stop - runs.start
        buffer_append(&columns[<int>NAMESPACE_GROUPS], self.run_groups.data + runs.start, count)
        buffer_append(
            &columns[<int>NAMESPACE_HASHES], self.run_hashes.data + 4 * runs.start, 4 * count
        )
        cdef int64_t* run_ends = <int64_t*>buffer_push(&columns[<int>NAMESPACE_OFFSETS], 8 * count)
        cdef uint32_t* closes = <uint32_t*>buffer_push(&columns[<int>NAMESPACE_CLOSES], 4 * count)
        cdef const int64_t* sizes = <const int64_t*>self.run_sizes.data + runs.start
        cdef size_t end = (run_ends - 1)[0]
        cdef size_t shift = end - stored_get_int64(&self.example_offsets, rows.start)
        cdef size_t error_bits = 0
        cdef int64_t i, row
        for i in range(count):
            error_bits |= <size_t>sizes[i] - 1 >> 32  # A size must be in [1, 2**32].
            end += sizes[i]
            run_ends[i] = end
            closes[i] = i + 1  # Files do not store this column, so runs close in stored order.
        for row in range(rows.start + 1, rows.stop + 1):
            end = run_ends[stored_get_int64(&self.run_offsets, row) - runs.start - 1]
            error_bits |= end - shift - stored_get_int64(&self.example_offsets, row)
        if error_bits:
            stored_raise_corruption("namespace sizes do not sum to their example's feature count")
        return 0
