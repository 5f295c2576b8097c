# The columns of a sequence of events, which the parser fills and a Batch exposes.
#
#   event ─┬─ example ─┬─ feature ── name text
#          │           ├─ run ────── namespace text    (a run's offsets also point at features)
#          │           ├─ tag text
#          │           └─ metadata text
#          ├─ metadata text
#          └─ label items
#
# A run is a sequence of consecutive features in one namespace.
#
# A column has an entry for each item of its level. An offsets column also has a leading 0, and
# points into a later level, its target. Copying, truncating and comparing are all driven by
# COLUMN_SPECS.

from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memset

cdef enum ColumnLevel:
    EVENTS, EXAMPLES, RUNS, FEATURES
    META_BYTES, EXAMPLE_META_BYTES, TAG_BYTES, ITEMS, NAME_BYTES, NAMESPACE_BYTES
    LEVEL_COUNT

cdef enum ColumnId:
    EVENT_OFFSETS, META_OFFSETS, ITEM_OFFSETS, LINES, SOURCE_IDS, EVENT_KINDS
    EXAMPLE_OFFSETS, RUN_OFFSETS, TAG_OFFSETS, EXAMPLE_META_OFFSETS, LABEL_CELLS
    NAMESPACE_OFFSETS, NAMESPACE_HASHES, NAMESPACE_GROUPS, NAMESPACE_CLOSES
    INDICES, VALUES
    META_TEXT, EXAMPLE_META_TEXT, TAG_TEXT, LABEL_ITEMS
    # These exist only if names are stored.
    NAMESPACE_NAME_OFFSETS, NAME_OFFSETS, NAME_KINDS, NAME_SPLITS, NAMESPACE_NAME_TEXT, NAME_TEXT
    COLUMN_COUNT

# The name, dtype, level and target level (0 for none) of each column, in the order of ColumnId.
cdef tuple COLUMN_SPECS = (
    ("event_offsets", "i8", EVENTS, EXAMPLES),
    ("meta_offsets", "i8", EVENTS, META_BYTES),
    ("item_offsets", "i8", EVENTS, ITEMS),
    ("lines", "i8", EVENTS, 0),
    ("source_ids", "u4", EVENTS, 0),
    ("event_kinds", "u1", EVENTS, 0),
    ("example_offsets", "i8", EXAMPLES, FEATURES),
    ("run_offsets", "i8", EXAMPLES, RUNS),
    ("tag_offsets", "i8", EXAMPLES, TAG_BYTES),
    ("example_meta_offsets", "i8", EXAMPLES, EXAMPLE_META_BYTES),
    ("label_cells", "u4", EXAMPLES, 0),
    ("namespace_offsets", "i8", RUNS, FEATURES),
    ("namespace_hashes", "u4", RUNS, 0),
    ("namespace_groups", "u1", RUNS, 0),
    # Orders the runs by where their object or array closes, which is how VW orders groups.
    ("namespace_closes", "u4", RUNS, 0),
    ("indices", "u4", FEATURES, 0),
    ("values", "f4", FEATURES, 0),
    ("meta_text", "u1", META_BYTES, 0),
    ("example_meta_text", "u1", EXAMPLE_META_BYTES, 0),
    ("tag_text", "u1", TAG_BYTES, 0),
    ("label_items", "u4", ITEMS, 0),
    ("namespace_name_offsets", "i8", RUNS, NAMESPACE_BYTES),
    ("name_offsets", "i8", FEATURES, NAME_BYTES),
    # A name's text is its key and its unescaped value, joined. The kinds are those of NameKind.
    ("name_kinds", "u1", FEATURES, 0),
    ("name_splits", "u4", FEATURES, 0),  # The key's length; for a POSITION_NAME, the position.
    ("namespace_name_text", "u1", NAMESPACE_BYTES, 0),
    ("name_text", "u1", NAME_BYTES, 0),
)

# The classification of an input line.
cdef enum LineKind:
    EVENT_LINE, SKIP_LINE, NO_EXAMPLES_LINE, CHECKPOINT_LINE, ERROR_LINE, BLANK_LINE
    # The reasons for which a selection excludes a line.
    OUT_OF_RANGE_LINE, NOT_SAMPLED_LINE, DUPLICATE_LINE
    JOINED_LINE, UNMATCHED_LINE, EXPIRED_LINE
    NOT_MATCHED_LINE, EXCLUDED_LINE, OTHER_LABEL_TYPE_LINE
    LINE_KIND_COUNT

LINE_KINDS = (
    "event", "skip", "no_examples", "checkpoint", "error", "blank",
    "out_of_range", "not_sampled", "duplicate",
    "joined_reward", "unmatched_reward", "expired_reward",
    "not_matched", "excluded", "other_label_type",
)

cdef tuple COLUMN_NAMES = tuple([name for name, _, _, _ in COLUMN_SPECS])
cdef tuple COLUMN_DTYPES = tuple([dtype for _, dtype, _, _ in COLUMN_SPECS])
cdef dict COLUMN_IDS = {name: column for column, name in enumerate(COLUMN_NAMES)}
cdef uint8_t[COLUMN_COUNT] COLUMN_WIDTHS = [int(dtype.lstrip("iuf")) for dtype in COLUMN_DTYPES]
cdef uint8_t[COLUMN_COUNT] COLUMN_LEVELS = [level for _, _, level, _ in COLUMN_SPECS]
cdef uint8_t[COLUMN_COUNT] COLUMN_TARGET_LEVELS = [target for _, _, _, target in COLUMN_SPECS]


cdef struct ColumnStore:
    Buffer[COLUMN_COUNT] columns
    int column_count
    const LabelSchema* schema  # NULL until the label type is known. Until then there are no cells.


cdef struct StoreExtent:
    # For each level, the half-open range of the items that belong to a range of events.
    int64_t[LEVEL_COUNT] start
    int64_t[LEVEL_COUNT] stop


cdef inline const int64_t* store_get_offsets(const ColumnStore* store, int column) noexcept nogil:
    return <const int64_t*>store.columns[column].data


cdef inline size_t store_get_count(const ColumnStore* store, int offsets_column) noexcept nogil:
    """Return the number of items at the level of `offsets_column`."""
    return store.columns[offsets_column].size // 8 - 1


cdef inline int64_t store_get_last_offset(
    const ColumnStore* store, int offsets_column
) noexcept nogil:
    """Return the number of items at the target level of `offsets_column`."""
    return store_get_offsets(store, offsets_column)[store_get_count(store, offsets_column)]


cdef inline ByteSpan store_get_text(
    const ColumnStore* store, int offsets_column, int text_column, size_t index
) noexcept nogil:
    cdef const int64_t* offsets = store_get_offsets(store, offsets_column) + index
    return ByteSpan(store.columns[text_column].data + offsets[0], offsets[1] - offsets[0])


cdef inline size_t store_get_width(const ColumnStore* store, int column) noexcept nogil:
    """Return the size in bytes of one entry of `column`."""
    if column == LABEL_CELLS:
        return store.schema.label_bytes if store.schema else 0
    return COLUMN_WIDTHS[column]


cdef inline int64_t store_get_namespace_key(const ColumnStore* store, size_t run) noexcept nogil:
    """Return the namespace group of `run` in the high 32 bits, and its hash in the low 32."""
    cdef int64_t group = store.columns[<int>NAMESPACE_GROUPS].data[run]
    return group << 32 | (<const uint32_t*>store.columns[<int>NAMESPACE_HASHES].data)[run]


cdef size_t store_get_capacity(const ColumnStore* store) noexcept:
    """Return the total capacity of all columns, in bytes."""
    cdef size_t capacity = 0
    cdef int column
    for column in range(COLUMN_COUNT):
        capacity += store.columns[column].capacity
    return capacity


cdef int store_raise_event_index_error(int64_t event, int64_t event_count) except -1 nogil:
    with gil:
        raise IndexError(f"an event index must be in [0, {event_count}), got {event}")


cdef void store_find_extent(
    const ColumnStore* store, size_t start, size_t stop, StoreExtent* extent
) noexcept nogil:
    """Set `extent` to the items of the events [start, stop)."""
    cdef const int64_t* offsets
    cdef int column, target_level
    memset(extent, 0, sizeof(StoreExtent))
    extent.start[<int>EVENTS] = start
    extent.stop[<int>EVENTS] = stop
    for column in range(store.column_count):
        target_level = COLUMN_TARGET_LEVELS[column]
        if target_level:
            offsets = store_get_offsets(store, column)
            extent.start[target_level] = offsets[extent.start[COLUMN_LEVELS[column]]]
            extent.stop[target_level] = offsets[extent.stop[COLUMN_LEVELS[column]]]


cdef void store_truncate(ColumnStore* store, size_t event_count) noexcept nogil:
    """Discard everything after the first `event_count` events, even a partly written event."""
    cdef StoreExtent extent
    cdef int column
    store_find_extent(store, 0, event_count, &extent)
    for column in range(store.column_count):
        store.columns[column].size = store_get_width(store, column) * (
            extent.stop[COLUMN_LEVELS[column]] + (COLUMN_TARGET_LEVELS[column] != 0)
        )


cdef int store_pad_columns(ColumnStore* store) except -1 nogil:
    """Pad each event-level and example-level column to full length, with empty ranges or zeros."""
    cdef size_t[2] level_counts
    cdef size_t count, missing_bytes
    cdef Buffer* buffer
    cdef int column
    level_counts[<int>EVENTS] = store_get_count(store, EVENT_OFFSETS)
    level_counts[<int>EXAMPLES] = store_get_last_offset(store, EVENT_OFFSETS)
    for column in range(store.column_count):
        if COLUMN_LEVELS[column] > EXAMPLES:
            continue
        buffer = &store.columns[column]
        count = level_counts[COLUMN_LEVELS[column]]
        if COLUMN_TARGET_LEVELS[column]:
            for _ in range(count - store_get_count(store, column)):
                buffer_append_u64(buffer, memory_load_u64(buffer.data + buffer.size - 8))
        else:
            missing_bytes = store_get_width(store, column) * count - buffer.size
            memset(buffer_push(buffer, missing_bytes), 0, missing_bytes)
    return 0


cdef int store_append_default_labels(ColumnStore* store, size_t example_count) except -1 nogil:
    cdef Buffer* cells = &store.columns[<int>LABEL_CELLS]
    if store.schema:
        for _ in range(example_count):
            buffer_append(cells, store.schema.default_cells, store.schema.label_bytes)
    return 0


cdef int store_set_label_schema(ColumnStore* store, const LabelSchema* schema) except -1 nogil:
    """Set the label type of a `store` without one. Its existing examples get default labels."""
    store.schema = schema
    return store_append_default_labels(store, store_get_last_offset(store, EVENT_OFFSETS))


cdef int store_copy_events(
    ColumnStore* target, const ColumnStore* source, size_t start, size_t stop
) except -1 nogil:
    """Append the events [start, stop) of `source`, which must not have a different label type."""
    cdef StoreExtent extent
    cdef int column
    cdef int64_t i, first_item, item_count, shift
    cdef int64_t* target_offsets
    cdef const int64_t* source_offsets
    cdef size_t width
    store_find_extent(source, start, stop, &extent)
    for column in range(target.column_count):
        first_item = extent.start[COLUMN_LEVELS[column]]
        item_count = extent.stop[COLUMN_LEVELS[column]] - first_item
        if item_count == 0:
            continue
        if COLUMN_TARGET_LEVELS[column]:
            source_offsets = store_get_offsets(source, column) + first_item
            shift = store_get_last_offset(target, column) - source_offsets[0]
            target_offsets = <int64_t*>buffer_push(&target.columns[column], 8 * item_count)
            for i in range(item_count):
                target_offsets[i] = source_offsets[i + 1] + shift
        elif column == LABEL_CELLS and source.schema == NULL:
            store_append_default_labels(target, item_count)
        elif store_get_width(target, column):
            width = store_get_width(target, column)
            buffer_append(
                &target.columns[column],
                source.columns[column].data + first_item * width,
                item_count * width,
            )
    return 0
