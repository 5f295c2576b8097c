"""Extract the decisions of a logging policy as columns for off-policy evaluation."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vwjson.batch.data import BatchData
from vwjson.batch.ragged import Ragged
from vwjson.labels.model import Role

Decisions = dict[str, NDArray[Any]]
Indices = NDArray[np.int64]

_COLUMN_NAMES = ("event", "slot", "action", "n_actions", "cost", "probability", "weight", "example")


class EventLayout:
    """The example indices of each event, whose examples are in the order shared, actions, slots.

    Attributes:
        roles: Each example's role.
        offsets: The batch's `event_offsets`.
        first_examples: Each event's first example, or -1 if the event has none.
        shared_examples: Each event's shared example, or -1 if the event has none.
        first_actions: The index at which each event's actions start.
    """

    def __init__(self, batch: BatchData) -> None:
        self.roles: NDArray[np.uint8] = batch.labels["type"]
        self.offsets = batch.event_offsets
        self.first_examples = np.where(np.diff(self.offsets) > 0, self.offsets[:-1], -1)
        has_shared = _take_or_default(self.roles, self.first_examples, Role.NONE) == Role.SHARED
        self.shared_examples = np.where(has_shared, self.first_examples, -1)
        self.first_actions = self.offsets[:-1] + has_shared

    def find_examples(self, role: Role) -> Indices:
        return np.flatnonzero(self.roles == role.value)

    def count_per_event(self, examples: Indices) -> Indices:
        """Return how many of the sorted example indices `examples` belong to each event."""
        return np.diff(np.searchsorted(examples, self.offsets))

    def count_actions(self) -> Indices:
        return self.count_per_event(self.find_examples(Role.ACTION))


def _take_or_default(column: NDArray[Any], indices: Indices, default: float) -> NDArray[Any]:
    """Return `column[indices]`, with `default` where an index is -1."""
    if not len(column):
        return np.full(len(indices), default, column.dtype)
    values: NDArray[Any] = column[indices]
    values[indices < 0] = default
    return values


def find_first_true(mask: NDArray[np.bool_], offsets: Indices) -> Indices:
    """Return the index of the first true value in each span of `offsets`, or -1 if it has none."""
    true_indices = np.append(np.flatnonzero(mask), len(mask))
    candidates: Indices = true_indices[np.searchsorted(true_indices, offsets[:-1])]
    return np.where(candidates < offsets[1:], candidates, -1)


def _take_first_items(lists: Ragged[Any], rows: Indices, default: float) -> NDArray[Any]:
    """Return the first item of each row in `rows`, or `default` if the row is empty."""
    starts = lists.offsets[rows]
    stops = lists.offsets[rows + 1]
    return _take_or_default(lists.values, np.where(starts < stops, starts, -1), default)


def extract_decisions(batch: BatchData, layout: EventLayout) -> Decisions:
    """Return the columns of `Batch.decisions`."""
    if batch.label_type not in _EXTRACTORS:
        supported_types = ", ".join(name for name in _EXTRACTORS if name is not None)
        raise ValueError(
            f"{batch.label_type} labels have no decisions; label_type must be one of "
            f"{supported_types}"
        )
    decisions = _EXTRACTORS[batch.label_type](batch, layout)
    return {name: decisions[name] for name in _COLUMN_NAMES}


def _create_default_decisions(batch: BatchData, layout: EventLayout) -> Decisions:
    """Return a row for each event, with nothing logged."""
    event_count = len(batch)
    return {
        "event": np.arange(event_count, dtype=np.int64),
        "slot": np.zeros(event_count, np.int64),
        "action": np.full(event_count, -1, np.int64),
        "n_actions": np.full(event_count, -1, np.int64),
        "cost": np.full(event_count, np.nan, np.float32),
        "probability": np.full(event_count, np.nan, np.float32),
        "weight": np.ones(event_count, np.float32),
        "example": layout.first_examples,
    }


def _extract_continuous_decisions(batch: BatchData, layout: EventLayout) -> Decisions:
    field_names = {"action": "action", "cost": "cost", "probability": "pdf_value"}
    return _create_default_decisions(batch, layout) | {
        name: _take_or_default(batch.labels[field_name], layout.first_examples, np.nan)
        for name, field_name in field_names.items()
    }


def _find_chosen_examples(batch: BatchData, layout: EventLayout) -> Indices:
    """Return the example of each cb event's logged action, or -1."""
    is_action = layout.roles == Role.ACTION.value
    has_cost = is_action & batch.labels["labelled"]
    chosen = find_first_true(has_cost, layout.offsets)
    if np.count_nonzero(has_cost) > np.count_nonzero(chosen >= 0):
        has_cost[chosen[chosen >= 0]] = False
        event = batch.example_events[has_cost.argmax()]
        raise batch.create_error(event, "$", "a cost on the chosen action only", "a second cost")
    if (chosen < 0).any():
        # An action whose cost has not been logged yet is identified by its probability.
        has_probability = is_action & batch.labels.given("probability")
        chosen = np.where(chosen < 0, find_first_true(has_probability, layout.offsets), chosen)
    return chosen


def _extract_cb_decisions(batch: BatchData, layout: EventLayout) -> Decisions:
    labels = batch.labels
    chosen = _find_chosen_examples(batch, layout)
    label_examples = np.where(chosen < 0, layout.first_examples, chosen)
    costs = _take_or_default(labels["cost"], label_examples, np.nan)
    if np.isnan(costs).any():
        shared_costs = _take_or_default(labels["cost"], layout.shared_examples, np.nan)
        costs = np.where(np.isnan(costs), shared_costs, costs)
    decisions = _create_default_decisions(batch, layout) | {
        "action": np.where(chosen < 0, -1, chosen - layout.first_actions),
        "n_actions": layout.count_actions(),
        "cost": costs,
        "probability": _take_or_default(labels["probability"], label_examples, np.nan),
        "weight": _take_or_default(labels["weight"], label_examples, 1),
        "example": chosen,
    }
    # An event of one example has 1-based action numbers, and need not list all its actions.
    first_roles = _take_or_default(layout.roles, layout.first_examples, Role.SHARED)
    single_example_events = np.flatnonzero(first_roles == Role.NONE.value)
    if len(single_example_events):
        examples = layout.first_examples[single_example_events]
        decisions["example"][single_example_events] = examples
        decisions["action"][single_example_events] = np.maximum(labels["action"][examples] - 1, -1)
        decisions["n_actions"][single_example_events] = -1
        _fill_from_cost_lists(decisions, labels["costs"], layout.first_examples)
    return decisions


def _extract_cb_eval_decisions(batch: BatchData, layout: EventLayout) -> Decisions:
    decisions = _create_default_decisions(batch, layout)
    decisions["weight"] = _take_or_default(batch.labels["weight"], layout.first_examples, 1)
    _fill_from_cost_lists(decisions, batch.labels["costs"], layout.first_examples)
    return decisions


def _fill_from_cost_lists(decisions: Decisions, costs: Ragged[Any], examples: Indices) -> None:
    """If a label lists its actions, use the first one that has a cost as the logged action."""
    first_with_cost = find_first_true(~np.isnan(costs.values["cost"]), costs.offsets)
    entry_indices = _take_or_default(first_with_cost, examples, -1)
    has_entry = entry_indices >= 0
    entries = costs.values[entry_indices[has_entry]]
    decisions["action"][has_entry] = np.maximum(entries["action"] - 1, -1)
    decisions["cost"][has_entry] = entries["cost"]
    decisions["probability"][has_entry] = entries["probability"]


def _extract_slot_columns(batch: BatchData, layout: EventLayout, slots: Indices) -> Decisions:
    """Return the columns that ccb and slates have in common. `slots` are the slots' examples."""
    slot_counts = layout.count_per_event(slots)
    events = np.repeat(np.arange(len(batch), dtype=np.int64), slot_counts)
    first_slots = layout.offsets[1:] - slot_counts
    return {
        "event": events,
        "slot": slots - first_slots[events],
        "action": _take_first_items(batch.labels["actions"], slots, -1),
        "probability": _take_first_items(batch.labels["probabilities"], slots, np.nan),
        "weight": batch.labels["weight"][slots],
    }


def _extract_ccb_decisions(batch: BatchData, layout: EventLayout) -> Decisions:
    slots = layout.find_examples(Role.SLOT)
    decisions = _extract_slot_columns(batch, layout, slots)
    events = decisions["event"]
    actions = decisions["action"]
    return decisions | {
        "n_actions": layout.count_actions()[events],
        "cost": batch.labels["cost"][slots],
        "example": np.where(actions < 0, -1, layout.first_actions[events] + actions),
    }


def _extract_slates_decisions(batch: BatchData, layout: EventLayout) -> Decisions:
    slots = layout.find_examples(Role.SLOT)
    decisions = _extract_slot_columns(batch, layout, slots)
    actions = layout.find_examples(Role.ACTION)
    # A slot's actions need not be contiguous, so sort the actions by the row of their slot.
    first_rows = np.searchsorted(slots, layout.offsets[:-1])
    action_rows = np.repeat(first_rows, layout.count_per_event(actions))
    action_rows += batch.labels["slot_id"][actions]
    sorted_actions = actions[np.argsort(action_rows, kind="stable")]
    action_counts = np.bincount(action_rows, minlength=len(slots))
    row_starts = action_counts.cumsum() - action_counts
    chosen = np.where(decisions["action"] < 0, -1, row_starts + decisions["action"])
    shared_examples = layout.shared_examples[decisions["event"]]
    return decisions | {
        "n_actions": action_counts,
        "cost": _take_or_default(batch.labels["cost"], shared_examples, np.nan),
        "example": _take_or_default(sorted_actions, chosen, -1),
    }


_EXTRACTORS: dict[str | None, Callable[[BatchData, EventLayout], Decisions]] = {
    None: _create_default_decisions,
    "cb": _extract_cb_decisions,
    "cb_eval": _extract_cb_eval_decisions,
    "cb_with_observations": _extract_cb_decisions,
    "ccb": _extract_ccb_decisions,
    "slates": _extract_slates_decisions,
    "continuous": _extract_continuous_decisions,
}
