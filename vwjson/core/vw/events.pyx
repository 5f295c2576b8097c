# Writing a store as VW's cache or text, event by event.

from libc.stdint cimport int64_t, uint32_t
from libc.string cimport memset

from vwjson.core.json.shim cimport POSITION_NAME


cdef inline int _export_example(
    ExportState* export, size_t feature_count, bint is_text
) except -1 nogil:
    if is_text:
        return export_write_example(export)
    return cache_write_example(export, feature_count, ends_event=False)


cdef int _export_event(ExportState* export, size_t event, bint is_text) except -1 nogil:
    """Write an event. Stops at the first example that sets `export.error`."""
    cdef const ColumnStore* store = export.store
    cdef const int64_t* event_offsets = store_get_offsets(store, EVENT_OFFSETS)
    cdef const int64_t* feature_offsets = store_get_offsets(store, EXAMPLE_OFFSETS)
    cdef int64_t start = event_offsets[event]
    cdef int64_t stop = event_offsets[event + 1]
    cdef int64_t example
    export.error = ExportError(
        event_index=event, example_index=0, expected=NULL, found=NULL, is_text_only=False
    )
    if start == stop:
        return 0
    export.items = store_get_label_items(store, event)
    export.action_number = 0
    export.cost_count = 0
    export.first_cells = export_get_example_cells(export, start)
    if export.schema.needs_role and export.first_cells[<int>ROLE_CELL] != SHARED:
        export_select_empty_example(export, SHARED)  # VW crashes without a shared example
        _export_example(export, 0, is_text)
    for example in range(start, stop):
        export.error.example_index = example - start
        export.cells = export_get_example_cells(export, example)
        export.role = <Role>export.cells[<int>ROLE_CELL]
        if export.role == NO_ROLE and (stop - start > 1 or export.schema.needs_role):
            export.role = ACTION
        export.action_number += export.role == ACTION
        export_validate_label(export)
        export.tag = store_get_text(store, TAG_OFFSETS, TAG_TEXT, example)
        export_order_groups(export, example)
        _export_example(export, feature_offsets[example + 1] - feature_offsets[example], is_text)
        if export.error.expected:
            return 0
    if not export.is_multiline:
        return 0
    if is_text:
        return buffer_append_byte(export.output, c'\n')
    export_select_empty_example(export, NO_ROLE)
    export.first_cells = export.cells
    return cache_write_example(export, feature_count=0, ends_event=True)


cdef void _mask_named_indices(ColumnStore* store, uint32_t mask) noexcept nogil:
    """Apply `mask` to the index of every feature except the positional ones."""
    cdef uint32_t* indices = <uint32_t*>store.columns[<int>INDICES].data
    cdef size_t i
    for i in range(store.columns[<int>NAME_KINDS].size):
        if store.columns[<int>NAME_KINDS].data[i] != POSITION_NAME:
            indices[i] &= mask


cdef list _build_export_error_list(const Buffer* errors):
    cdef ExportError error
    cdef size_t i
    result = []
    for i in range(errors.size // sizeof(ExportError)):
        error = (<const ExportError*>errors.data)[i]
        expected = error.expected.decode()
        found = error.found.decode()
        result.append((error.event_index, error.example_index, expected, found, error.is_text_only))
    return result


def export_for_vw(
    Columns columns not None,
    LabelTable table not None,
    hashing,
    *,
    bint is_text,
    bint is_multiline,
    bint is_for_run,
    size_t safe_group_count,
    WordTable class_names,
):
    """Serialize `columns` as VW's text or cache, omitting the events that VW cannot read.

    Args:
        columns: The events. For a cache, the indices of columns with names are masked in place to
            `hashing.bits`, except for the numbers in arrays.
        table: The label type, which `columns` lack if they have no label.
        hashing: The hash settings that VW will use.
        is_text: Whether to write text rather than a cache.
        is_multiline: Whether VW expects multi-example events.
        is_for_run: Whether VW reads the output immediately, with flags that were validated.
        safe_group_count: VW ignores a `save` tag on an example with at least this many groups.
        class_names: The classes of `--named_labels`, or None.

    Returns:
        The output, an error for each omitted event, and the number of tags that were changed. An
        error is `(event_index, example_index, expected, found, is_text_only)`.
    """
    type_name = table.label_type.name
    if not table.schema.is_builtin:
        raise ValueError(f"table must be one of VW's label types, got {type_name!r}")
    if columns.table is not None and columns.table is not table:
        raise ValueError(
            f"table must be the label type of columns, {columns.table.label_type.name!r}, "
            f"got {type_name!r}"
        )
    if is_text and not columns.has_names:
        raise ValueError("text output requires feature names: read with names=True")
    cdef Memory output = Memory()
    cdef Memory errors = Memory()
    cdef ExportState export
    cdef size_t event, previous_size, previous_tag_count
    memset(&export, 0, sizeof(ExportState))
    export.store = &columns.store
    export.schema = &table.schema
    export.output = &output.buffer
    export.label_type = <VwLabelType><int>VW_LABEL_TYPE_NAMES.index(type_name)
    export.fields = export_find_label_fields(export.schema)
    if export.fields.probability:
        export.outcome_mask = label_schema_get_outcome_bits(export.schema)
    export.is_multiline = is_multiline or export.schema.needs_role
    export.is_for_run = is_for_run
    export.safe_group_count = safe_group_count
    export.hash_seed = hashing.hash_seed
    export.uses_chain_hash = hashing.chain_hash
    export.hashes_strings = hashing.hash == "strings"
    if class_names is not None:
        export.named_labels = &class_names.words
    columns.is_frozen = True
    if columns.has_names and not is_text and hashing.bits < 32:
        _mask_named_indices(&columns.store, 2 ** hashing.bits - 1)
    try:
        with nogil:
            buffer_reserve(export.output, 2 * columns.store.columns[<int>INDICES].size)
            for event in range(store_get_count(export.store, EVENT_OFFSETS)):
                previous_size = export.output.size
                previous_tag_count = export.changed_tag_count
                _export_event(&export, event, is_text)
                if export.error.expected:
                    export.output.size = previous_size
                    export.changed_tag_count = previous_tag_count
                    buffer_append(&errors.buffer, &export.error, sizeof(ExportError))
    finally:
        buffer_free(&export.name_scratch)
        buffer_free(&export.next_runs)
    return output, _build_export_error_list(&errors.buffer), export.changed_tag_count
