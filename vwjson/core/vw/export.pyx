# The state that the writers of VW's cache and VW's text share, and VW's order of groups.

from libc.stdint cimport int64_t, uint8_t, uint32_t

cdef enum VwLabelType:
    VW_SIMPLE, VW_MULTICLASS, VW_MULTILABEL, VW_CS, VW_CB, VW_CB_EVAL, VW_IGL
    VW_CCB, VW_SLATES, VW_CONTINUOUS, VW_NOLABEL

# In the order of `VwLabelType`.
cdef tuple VW_LABEL_TYPE_NAMES = (
    "simple", "multiclass", "multilabel", "cs", "cb", "cb_eval", "cb_with_observations",
    "ccb", "slates", "continuous", "nolabel",
)


cdef struct VwLabelFields:
    # The fields of all of VW's label types. A field that the current type lacks is NULL.
    const LabelField* label
    const LabelField* labels
    const LabelField* weight
    const LabelField* initial
    const LabelField* action
    const LabelField* cost
    const LabelField* probability  # for a continuous label, the density
    const LabelField* costs
    const LabelField* graph
    const LabelField* definitely_bad
    const LabelField* actions
    const LabelField* probabilities
    const LabelField* included
    const LabelField* slot_id
    const LabelField* pdf
    const LabelField* chosen_action


cdef struct ExportError:
    # Why an event cannot be exported.
    size_t event_index
    size_t example_index  # within the event
    const char* expected  # NULL if there is no error
    const char* found
    bint is_text_only  # whether a cache could represent the event


cdef struct ExportState:
    # Settings
    const ColumnStore* store
    const LabelSchema* schema
    VwLabelFields fields
    uint32_t outcome_mask  # the presence bits of a cb or continuous label's outcome fields
    VwLabelType label_type
    bint is_multiline
    bint is_for_run  # see `export_for_vw`
    size_t safe_group_count  # see `export_for_vw`
    const WordIndex* named_labels  # the classes of `--named_labels`, or NULL
    uint32_t hash_seed
    bint hashes_strings  # `--hash strings`, as opposed to `--hash all`
    bint uses_chain_hash

    # Results
    Buffer* output
    Buffer name_scratch
    ExportError error
    size_t changed_tag_count

    # The current example
    Role role
    uint32_t action_number  # 1-based among the event's actions; 0 for the shared example
    uint32_t cost_count  # the event's actions so far that have a cost
    const uint32_t* cells
    const uint32_t* first_cells  # the label cells of the event's first example
    const uint32_t* items  # the list items of the event's labels
    ByteSpan tag
    size_t group_count
    uint8_t[256] groups  # in VW's order
    uint32_t[256] close_positions  # by group: where it first closes; 0 between examples
    int64_t[256] first_runs  # by group
    Buffer next_runs  # by `run - base_run`: the next run of the same group, or -1
    int64_t base_run


cdef inline void export_set_error(
    ExportState* export, const char* expected, const char* found, bint is_text_only=False
) noexcept nogil:
    """Reject the current event, unless it already has an error.

    The caller may continue writing, because the event's output is discarded afterwards.
    """
    if export.error.expected == NULL:
        export.error.expected = expected
        export.error.found = found
        export.error.is_text_only = is_text_only


cdef int export_order_groups(ExportState* export, size_t example) except -1 nogil:
    """List the example's groups in VW's order, and link the runs of each group.

    VW lists a group when the first object or array that contains one of its features closes.
    """
    cdef const ColumnStore* store = export.store
    cdef const int64_t* run_offsets = store_get_offsets(store, RUN_OFFSETS)
    cdef int64_t start = run_offsets[example]
    cdef int64_t stop = run_offsets[example + 1]
    cdef const uint8_t* run_groups = store.columns[<int>NAMESPACE_GROUPS].data
    cdef const uint32_t* run_closes = <uint32_t*>store.columns[<int>NAMESPACE_CLOSES].data
    cdef size_t group_count = 0
    cdef size_t i, j
    cdef int64_t run
    cdef uint8_t group
    export.base_run = start
    export.next_runs.size = 0
    cdef int64_t* next_runs = <int64_t*>buffer_push(&export.next_runs, 8 * (stop - start))
    for run in range(stop - 1, start - 1, -1):
        group = run_groups[run]
        if not export.close_positions[group]:
            export.groups[group_count] = group
            export.close_positions[group] = MISSING_INTEGER
            export.first_runs[group] = -1
            group_count += 1
        export.close_positions[group] = max(1U, min(export.close_positions[group], run_closes[run]))
        next_runs[run - start] = export.first_runs[group]
        export.first_runs[group] = run
    # Reverse to document order, which is nearly sorted, and then do an insertion sort.
    for i in range(group_count // 2):
        j = group_count - 1 - i
        export.groups[i], export.groups[j] = export.groups[j], export.groups[i]
    for i in range(1, group_count):
        group = export.groups[i]
        j = i
        while j and export.close_positions[export.groups[j - 1]] > export.close_positions[group]:
            export.groups[j] = export.groups[j - 1]
            j -= 1
        export.groups[j] = group
    for i in range(group_count):
        export.close_positions[export.groups[i]] = 0
    export.group_count = group_count
    return 0


cdef inline int64_t export_get_next_run(const ExportState* export, int64_t run) noexcept nogil:
    """Return the example's next run in the same group as `run`, or -1."""
    return (<const int64_t*>export.next_runs.data)[run - export.base_run]


cdef inline bint export_has_save_tag(const ExportState* export) noexcept nogil:
    """Return whether VW could execute the tag as a `save` command.

    It does so only for an example that has at most one group.
    """
    return export.group_count < export.safe_group_count and span_is_save_command(export.tag)


cdef inline const uint32_t* export_get_example_cells(
    const ExportState* export, size_t example
) noexcept nogil:
    """Return the example's label cells, or the default cells if the store has no labels."""
    if not export.store.schema:
        return &export.schema.default_cells[0]
    return store_get_label_cells(export.store, example)


cdef inline void export_select_empty_example(ExportState* export, Role role) noexcept nogil:
    """Make the current example one with `role` and no label, tag or features."""
    export.cells = &export.schema.default_cells[0]
    export.role = role
    export.tag.size = 0
    export.group_count = 0
