"""The examples that each matrix row consists of, and the labels of those rows."""

from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from vwjson.batch.data import BatchData
from vwjson.batch.decisions import EventLayout, extract_decisions
from vwjson.batch.ragged import Ragged
from vwjson.core._core import build_action_members
from vwjson.errors import check_choice
from vwjson.labels.model import Role

Rows = Literal["examples", "actions", "decisions"]


def get_row_examples(batch: BatchData, rows: Rows) -> NDArray[np.int64]:
    """Return the example indices of each row, with -1 for a missing example.

    An action precedes its shared example, because VW orders their features that way.
    """
    check_choice("rows", rows, get_args(Rows))
    if rows == "examples":
        return np.arange(batch.n_examples, dtype=np.int64).reshape(-1, 1)
    if rows == "actions":
        return build_action_members(batch.core_columns)
    layout = EventLayout(batch)
    decisions = extract_decisions(batch, layout)
    examples = [decisions["example"], layout.shared_examples[decisions["event"]]]
    if batch.label_type in ("ccb", "slates"):
        examples.append(layout.find_examples(Role.SLOT))
    return np.column_stack(examples)


def get_targets(batch: BatchData, rows: Rows, *, includes_lists: bool = True) -> dict[str, Any]:
    """Return the columns of `Batch.targets`; the `Ragged` ones only if `includes_lists`."""
    check_choice("rows", rows, get_args(Rows))
    if rows == "decisions":
        return extract_decisions(batch, EventLayout(batch))
    labels = batch.labels
    names = list(labels) if includes_lists else labels.get_scalar_names()
    targets = {name: labels[name] for name in names}
    if "weight" not in targets:
        targets["weight"] = np.ones(batch.n_examples, np.float32)
    targets["event"] = batch.example_events
    if rows == "examples":
        return targets
    is_action = np.zeros(batch.n_examples, bool)
    is_action[get_row_examples(batch, rows)[:, 0]] = True
    return {name: _filter_rows(column, is_action) for name, column in targets.items()}


def _filter_rows(
    column: NDArray[Any] | Ragged[Any], mask: NDArray[np.bool_]
) -> NDArray[Any] | Ragged[Any]:
    if not isinstance(column, Ragged):
        return column[mask]
    row_lengths = np.diff(column.offsets)
    offsets = np.append(0, row_lengths[mask].cumsum())
    return Ragged(offsets, column.values[np.repeat(mask, row_lengths)], np.asarray)
