# Accessing the labels in a store, and gathering them by field or by label type.
#
# A store of mixed label types has no schema and no label cells. Each event's labels are then
# stored entirely in its label items:
#
#   | the address of the schema | a row of cells for each example | the items of its lists |

from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memcpy


cdef struct EventLabels:
    const LabelSchema* schema  # NULL if the event has no labels.
    const uint8_t* cells
    const uint32_t* items


cdef struct LabelView:
    # The label of one example.
    const uint32_t* cells
    const uint32_t* items  # The label items of its event.


cdef inline const uint32_t* store_get_label_cells(
    const ColumnStore* store, size_t example
) noexcept nogil:
    cdef const uint8_t* cells = store.columns[<int>LABEL_CELLS].data
    return <const uint32_t*>(cells + example * store.schema.label_bytes)


cdef inline const uint32_t* store_get_label_items(
    const ColumnStore* store, size_t event
) noexcept nogil:
    """Return the items that the list cells of `event` index; see `label_cell_get_list`."""
    return (
        <const uint32_t*>store.columns[<int>LABEL_ITEMS].data
        + store_get_offsets(store, ITEM_OFFSETS)[event]
    )


cdef inline size_t _count_event_examples(const ColumnStore* store, size_t event) noexcept nogil:
    cdef const int64_t* event_offsets = store_get_offsets(store, EVENT_OFFSETS)
    return event_offsets[event + 1] - event_offsets[event]


cdef EventLabels store_get_event_labels(const ColumnStore* store, size_t event) noexcept nogil:
    cdef EventLabels labels = EventLabels(store.schema, NULL, store_get_label_items(store, event))
    cdef const int64_t* item_offsets = store_get_offsets(store, ITEM_OFFSETS)
    if store.schema:
        labels.cells = <const uint8_t*>store_get_label_cells(
            store, store_get_offsets(store, EVENT_OFFSETS)[event]
        )
    elif item_offsets[event + 1] > item_offsets[event]:
        memcpy(&labels.schema, labels.items, sizeof(LabelSchema*))
        labels.cells = <const uint8_t*>labels.items + sizeof(LabelSchema*)
        labels.items = <const uint32_t*>(
            labels.cells + _count_event_examples(store, event) * labels.schema.label_bytes
        )
    return labels


cdef inline LabelView store_get_label(EventLabels labels, size_t example) noexcept nogil:
    """Return the label of `example`, which is an index within the event."""
    return LabelView(<uint32_t*>(labels.cells + example * labels.schema.label_bytes), labels.items)


cdef int _append_event_labels(
    ColumnStore* target, const ColumnStore* source, size_t event
) except -1 nogil:
    cdef EventLabels labels = store_get_event_labels(source, event)
    cdef size_t example_count = _count_event_examples(source, event)
    cdef Buffer* cells = &target.columns[<int>LABEL_CELLS]
    cdef Buffer* items = &target.columns[<int>LABEL_ITEMS]
    cdef size_t item_count
    if labels.schema:
        item_count = store_get_label_items(source, event + 1) - labels.items
        buffer_append(cells, labels.cells, example_count * labels.schema.label_bytes)
        buffer_append(items, labels.items, 4 * item_count)
    buffer_append_u64(&target.columns[<int>ITEM_OFFSETS], items.size // 4)
    buffer_append_u64(&target.columns[<int>LINES], event)
    return buffer_append_u64(
        &target.columns[<int>EVENT_OFFSETS],
        store_get_last_offset(target, EVENT_OFFSETS) + example_count,
    )


def split_labels_by_type(Columns columns not None):
    """Return label-only Columns for each label type, and for the events without labels.

    Their "lines" column holds each event's index in `columns`.
    """
    cdef const ColumnStore* store = &columns.store
    cdef size_t event_count = len(columns)
    cdef size_t event = 0
    cdef const LabelSchema* schema
    cdef Columns group
    groups = {}
    while event < event_count:
        schema = store_get_event_labels(store, event).schema
        table = <LabelTable>schema.owner if schema else None
        if table not in groups:
            groups[table] = Columns(table=table)
        group = groups[table]
        with nogil:
            while event < event_count and store_get_event_labels(store, event).schema == schema:
                _append_event_labels(&group.store, store, event)
                event += 1
    for group in groups.values():
        store_pad_columns(&group.store)
    return list(groups.values())


def gather_lists(Columns columns not None, int field_index):
    """Return the offsets (int64) and the cells (uint32) of the list field at `field_index`."""
    cdef const ColumnStore* store = &columns.store
    if store.schema == NULL or not (
        0 <= field_index < store.schema.field_count and store.schema.fields[field_index].is_list
    ):
        raise IndexError(f"field_index must be the index of a list field, got {field_index}")
    cdef const LabelField* field = &store.schema.fields[field_index]
    cdef const int64_t* event_offsets = store_get_offsets(store, EVENT_OFFSETS)
    cdef const uint32_t* items
    cdef Memory offsets = Memory()
    cdef Memory cells = Memory()
    cdef size_t item_bytes = 4 * max(field.part_count, 1)
    cdef size_t event
    cdef int64_t example
    with nogil:
        buffer_append_u64(&offsets.buffer, 0)
        for event in range(store_get_count(store, EVENT_OFFSETS)):
            for example in range(event_offsets[event], event_offsets[event + 1]):
                items = label_cell_get_list(
                    store_get_label_items(store, event),
                    store_get_label_cells(store, example)[field.cell],
                )
                buffer_append(&cells.buffer, items + 1, items[0] * item_bytes)
                buffer_append_u64(&offsets.buffer, cells.buffer.size // item_bytes)
    return offsets, cells
