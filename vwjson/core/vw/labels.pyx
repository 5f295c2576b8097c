# The current example's label as VW represents it, and the labels that VW can read in no format.

from libc.float cimport FLT_MAX
from libc.math cimport isnan
from libc.stdint cimport uint32_t


cdef struct CbEntry:
    # In the layout of VW's cache.
    float cost
    uint32_t action
    float probability
    float unused


cdef VwLabelFields export_find_label_fields(const LabelSchema* schema) noexcept nogil:
    cdef bint is_continuous = label_schema_has_name(schema, "continuous")
    return VwLabelFields(
        label=label_schema_get_field(schema, "label"),
        labels=label_schema_get_field(schema, "labels"),
        weight=label_schema_get_field(schema, "weight"),
        initial=label_schema_get_field(schema, "initial"),
        action=label_schema_get_field(schema, "action"),
        cost=label_schema_get_field(schema, "_label_cost" if schema.needs_role else "cost"),
        probability=label_schema_get_field(schema, "pdf_value" if is_continuous else "probability"),
        costs=label_schema_get_field(schema, "costs"),
        graph=label_schema_get_field(schema, "graph"),
        definitely_bad=label_schema_get_field(schema, "definitely_bad"),
        actions=label_schema_get_field(schema, "_a"),
        probabilities=label_schema_get_field(schema, "_p"),
        included=label_schema_get_field(schema, "_inc"),
        slot_id=label_schema_get_field(schema, "_slot_id"),
        pdf=label_schema_get_field(schema, "pdf"),
        chosen_action=label_schema_get_field(schema, "chosen_action"),
    )


cdef inline float export_get_weight(const ExportState* export) noexcept nogil:
    cdef const LabelField* field = export.fields.weight
    return label_cell_to_float(export.cells[field.cell]) if field else 1


cdef inline bint export_has_field(
    const ExportState* export, const LabelField* field
) noexcept nogil:
    return export.cells[<int>PRESENCE_CELL] & field.bit != 0


cdef inline uint32_t export_get_cell(
    const ExportState* export, const LabelField* field
) noexcept nogil:
    return export.cells[field.cell]


cdef inline float export_get_float(
    const ExportState* export, const LabelField* field, float fallback
) noexcept nogil:
    """Return the value of `field`, or `fallback` if the label does not have it."""
    if export_has_field(export, field):
        return label_cell_to_float(export_get_cell(export, field))
    return fallback


cdef inline const uint32_t* export_get_list(
    const ExportState* export, const LabelField* field
) noexcept nogil:
    """Return the list in `field`: its length, followed by the cells of its items."""
    return label_cell_get_list(export.items, export_get_cell(export, field))


cdef inline uint32_t export_decode_integer(uint32_t cell) noexcept nogil:
    """Return the integer in `cell`, or 0 if it is missing."""
    return 0 if cell == MISSING_INTEGER else cell


cdef inline float export_decode_float(uint32_t cell, float fallback) noexcept nogil:
    """Return the float in `cell`, or `fallback` if it is missing."""
    return fallback if isnan(label_cell_to_float(cell)) else label_cell_to_float(cell)


cdef inline bint export_has_outcome(const ExportState* export) noexcept nogil:
    """Return whether a cb or continuous label has an action, a cost or a probability."""
    return export.cells[<int>PRESENCE_CELL] & export.outcome_mask != 0


cdef inline const LabelField* export_get_outcome_field(
    const ExportState* export, size_t index
) noexcept nogil:
    """Return the action, cost or probability field for `index` 0, 1 or 2, which is VW's order."""
    if index == 0:
        return export.fields.action
    return export.fields.cost if index == 1 else export.fields.probability


cdef inline bint export_has_slate_cost(const ExportState* export) noexcept nogil:
    return export.first_cells[<int>PRESENCE_CELL] & export.fields.cost.bit != 0


cdef inline size_t export_count_cb_entries(const ExportState* export) noexcept nogil:
    if export_has_outcome(export):
        return 1
    return export_get_list(export, export.fields.costs)[0]


cdef CbEntry export_get_cb_entry(const ExportState* export, size_t index) noexcept nogil:
    """Return an entry of a cb label, with VW's values for missing fields.

    A missing cost is FLT_MAX. A missing probability is -1 if there is a cost, and otherwise 0.
    """
    cdef const uint32_t* cells
    cdef CbEntry entry
    if export_has_outcome(export):
        cells = export.cells + export.fields.action.cell
        entry.cost = export_get_float(export, export.fields.cost, FLT_MAX)
        entry.probability = export_get_float(
            export, export.fields.probability, 0 if entry.cost == FLT_MAX else -1
        )
    else:
        cells = export_get_list(export, export.fields.costs) + 1 + 3 * index
        entry.cost = export_decode_float(cells[1], FLT_MAX)
        entry.probability = export_decode_float(cells[2], 0 if entry.cost == FLT_MAX else -1)
    entry.action = export_decode_integer(cells[0])
    entry.unused = 0
    return entry


cdef const uint32_t* export_get_valid_pdf(const ExportState* export) noexcept nogil:
    """Return the label's `pdf` list, or an empty list if its mass is not 1, as VW does."""
    cdef const uint32_t* pdf = export_get_list(export, export.fields.pdf)
    cdef const uint32_t* segment  # left, right, density
    cdef float mass = 0
    cdef float width
    cdef size_t i
    for i in range(pdf[0]):
        segment = pdf + 1 + 3 * i
        width = export_decode_float(segment[1], 0) - export_decode_float(segment[0], 0)
        mass += width * export_decode_float(segment[2], 0)
    return pdf if 0.9999 <= mass <= 1.0001 else &EMPTY_LIST


cdef void _validate_exported_cb_label(ExportState* export) noexcept nogil:
    if export_get_list(export, export.fields.graph)[0] and not export.is_for_run:
        export_set_error(export, "a label that VW reads from a cache or text", "a graph")
    if export.role == SHARED and export_has_outcome(export):
        export_set_error(
            export, "the outcome on an action, as VW requires", "an outcome on the shared example"
        )
    if not export.is_multiline or not export_count_cb_entries(export):
        return
    if export.role == NO_ROLE and (
        export_has_field(export, export.fields.action)
        or export_has_field(export, export.fields.costs)
    ):
        export_set_error(export, "an example for each action", "the label of a single example")
    cdef CbEntry entry = export_get_cb_entry(export, 0)
    if entry.probability == -1:  # VW would read this as the marker of a shared example
        export_set_error(export, "a probability with the cost", "none")
    if entry.cost != FLT_MAX:
        export.cost_count += 1
    if export.cost_count > 1:
        export_set_error(export, "a cost on one action, as VW requires", "a second cost")


cdef inline void export_validate_label(ExportState* export) noexcept nogil:
    """Set an error for a label that VW would misread, reject or crash on."""
    if export.role != NO_ROLE and not export.is_multiline:
        export_set_error(export, "events of one example", "a multi-example event")
    if not export_get_weight(export) >= 0:
        export_set_error(
            export, "a weight of 0 or more, as VW requires", "a negative or NaN weight"
        )
    if export.label_type == VW_CB or export.label_type == VW_IGL:
        _validate_exported_cb_label(export)
    elif export.label_type == VW_SLATES and export.role == SLOT and export_has_slate_cost(export):
        if not export_get_list(export, export.fields.actions)[0]:
            export_set_error(export, '"_a" in each slot of an event with a cost', "none")
