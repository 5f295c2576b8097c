"""ujson labels of every label type, with the expected columns."""

from math import nan

from tests.support.events import to_json_lines


def make_labelled_event(label_type, *labels):
    """Return a ujson line with one example for each label. `None` gives an unlabelled example."""
    return to_json_lines(
        {
            "_examples": [
                {} if label is None else {f"_label_{label_type}": label} for label in labels
            ]
        }
    )


SHARED, ACTION = {"type": "shared"}, {"type": "action"}

# For each label type: the labels of one event's examples, and the expected columns.
LABEL_CASES = {
    "simple": (
        [2, {"label": "nan", "weight": 3, "initial": 0.5}, {"weight": 2}, None],
        {
            "label": [2, nan, nan, nan],
            "weight": [1, 3, 2, 1],
            "initial": [0, 0.5, 0, 0],
            "labelled": [True, True, False, False],
        },
    ),
    "multiclass": ([3, {"label": 4.0, "weight": 2}, None], {"label": [3, 4, -1]}),
    "multilabel": ([[0, 2], []], {"labels": [[0, 2], []], "labelled": [True, True]}),
    "cs": (
        [SHARED, {"costs": [{"label": 1, "cost": 2}]}, {**ACTION, "costs": [{"label": 2}]}],
        {"costs": [[], [(1, 2)], [(2, nan)]], "type": [1, 2, 2], "labelled": [0, 1, 0]},
    ),
    "cb": (
        [
            {**SHARED, "graph": [{"row": 0, "col": 1, "val": 0.5}]},
            None,
            {**ACTION, "cost": 1, "probability": 0.5},
            {"action": 16777217},
        ],
        {
            "action": [-1, 1, 2, 16777217],
            "cost": [nan, nan, 1, nan],
            "type": [1, 2, 2, 2],
            "graph": [[(0, 1, 0.5)], [], [], []],
        },
    ),
    "cb_eval": (
        [{"action": 2, "costs": [{"action": 1, "cost": 3, "probability": 0.25}]}],
        {"action": [2], "costs": [[(1, 3, 0.25)]], "labelled": [True]},
    ),
    "cb_with_observations": (
        [SHARED, ACTION, {"type": "observation", "definitely_bad": True}],
        {"definitely_bad": [False, False, True], "type": [1, 2, 4]},
    ),
    "ccb": (
        [
            ACTION,
            ACTION,
            {"type": "slot", "_label_cost": 0, "_a": [1, 0], "_p": [0.75, 0.25], "_inc": [0, 1]},
            {"_p": [1], "_a": [0], "type": "slot"},
        ],
        {
            "cost": [nan, nan, 0, nan],
            "actions": [[], [], [1, 0], [0]],
            "probabilities": [[], [], [0.75, 0.25], [1]],
            "included": [[], [], [0, 1], []],
        },
    ),
    "slates": (
        [
            {**SHARED, "_label_cost": 2},
            {**ACTION, "_slot_id": 0},
            {"type": "slot", "_a": [0], "_p": [1]},
        ],
        {"cost": [2, nan, nan], "slot_id": [-1, 0, -1], "labelled": [True, False, False]},
    ),
    "continuous": (
        [{"action": 1.5, "cost": 2, "pdf": [{"left": 0, "right": 2, "pdf_value": 0.5}]}],
        {"action": [1.5], "pdf_value": [nan], "pdf": [[(0, 2, 0.5)]], "chosen_action": [nan]},
    ),
    "nolabel": ([{}], {"labelled": [False]}),
}
