"""Validation: warnings about labels, and the position and order of problems."""

import json

import pytest

from tests.support.events import make_cb_event, to_json_lines
from vwjson.inspection.validation import Validator
from vwjson.scan.options import resolve_options
from vwjson.sources.resolve import find_sources

SHARED_CB = {"_label_cb": {"type": "shared"}}


def find_problems(tmp_path, text, **options):
    path = tmp_path / "log.json"
    path.write_text(text)
    validation = Validator(find_sources(path), resolve_options(**options))
    return [problem for block in validation.iter_findings() for problem in block]


def make_cb_action(**fields):
    return {"_label_cb": {"type": "action", **fields}}


def make_ccb_event(**slot):
    labels = [{"type": "action"}, {"type": "action"}, {"type": "slot", **slot}]
    return {"_examples": [{"_label_ccb": label} for label in labels]}


def make_slates_event(**shared):
    slot = {"type": "slot", "_a": [0], "_p": [1]}
    labels = [{"type": "shared", **shared}, {"type": "action", "_slot_id": 0}, slot]
    return {"_examples": [{"_label_slates": label} for label in labels]}


SUSPICIOUS_LABELS = [
    ("ujson", {"_label_cb": {"cost": 1, "probability": 0}}, "$._label_cb.probability", "of 0 is"),
    ("ujson", {"_label_cb": {"probability": "NaN"}}, "$._label_cb.probability", "of nan is"),
    (
        "ujson",
        {"_examples": [make_cb_action(probability=1.1)]},
        "$._examples[0]._label_cb.probability",
        "1.1",
    ),
    ("ujson", {"_label_cb": {"action": 3, "cost": 1}}, "$._label_cb.cost", "without a probability"),
    (
        "ujson",
        {"_label_cb": {"costs": [{"action": 1}, {"cost": 1, "probability": -1}]}},
        "$._label_cb.costs[1].probability",
        "of -1 is outside (0, 1]",
    ),
    ("ujson", {"_label_simple": {"label": 1, "weight": -2}}, "$._label_simple.weight", "of -2"),
    (
        "ujson",
        {"_examples": [SHARED_CB, {}, make_cb_action(action=1)]},
        "$._examples[2]._label_cb.action",
        "action 1 disagrees with its position, 2",
    ),
    (
        "ujson",
        make_ccb_event(_a=[1], _p=[0.5]),
        "$._examples[2]._label_ccb._a",
        "actions but no cost",
    ),
    (
        "ujson",
        make_ccb_event(_label_cost=0, _a=[1, 0], _p=[0, 1]),
        "$._examples[2]._label_ccb._p[0]",
        "(0, 1]",
    ),
    (
        "ujson",
        make_ccb_event(_label_cost=0, _a=[1, 0], _p=[1, 2]),
        "$._examples[2]._label_ccb._p[1]",
        "[0, 1]",
    ),
    (
        "ujson",
        {"_examples": [SHARED_CB, *[make_cb_action(cost=1, probability=0.5)] * 2]},
        "$._examples[2]._label_cb.cost",
        "a second action",
    ),
    ("ujson", make_slates_event(), "$._examples[2]._label_slates._a", "actions but no cost"),
    ("dsjson", make_cb_event(_label_probability=7, p=None), "$._label_probability", "of 7 is"),
    ("dsjson", make_cb_event(p=[0.75, 0.5]), "$.p", "sum to 1.25"),
    ("dsjson", make_cb_event(a=[2, 2]), "$.a", "no ranking"),
    ("dsjson", make_cb_event(a=[2, 3]), "$.a", "which are 1 to 2"),
    ("dsjson", make_cb_event(a=[1, 2]), "$.a[0]", "not a[0]"),
    ("dsjson", make_cb_event(p=[0.25, 0.75]), "$.p[0]", "not p[0]"),
    ("dsjson", make_cb_event(_label_Action=1), "$._label_Action", "action 1 disagrees"),
    ("json", {"_label": "1 -0.5"}, "$._label", "weight of -0.5"),
    (
        "dsjson",
        {
            "c": {"_multi": [{}], "_slots": [{}]},
            "_outcomes": [{"_label_cost": 1, "_a": 0, "_p": 3}],
        },
        "$._outcomes[0]._p",
        "of 3 is",
    ),
]


@pytest.mark.parametrize(("format", "event", "path", "message"), SUSPICIOUS_LABELS)
def test_suspicious_label_is_a_warning_at_its_field(tmp_path, format, event, path, message):
    (problem,) = find_problems(tmp_path, "\n" + to_json_lines(event), format=format)
    assert (problem.severity, problem.line, problem.path) == ("warning", 2, path)
    assert message in problem.message


@pytest.mark.parametrize(
    "event",
    [
        {"_label_simple": {"label": -1, "weight": 0}},
        {"_label_cb": {"action": 7, "cost": -1, "probability": 1}},
        {
            "_examples": [
                make_cb_action(action=1),
                make_cb_action(action=2, cost=0, probability=1e-9),
            ]
        },
        {"_examples": [SHARED_CB, make_cb_action(action=1)]},
        {"_label_continuous": {"action": 1, "cost": 1, "pdf_value": 30}},
        {"_skip": True, "_label_cb": {"probability": 0}},
        make_ccb_event(),
        make_ccb_event(_label_cost=0, _a=[1, 0], _p=[1, 0]),
        make_slates_event(_label_cost=1),
    ],
)
def test_valid_labels_have_no_problems(tmp_path, event):
    assert find_problems(tmp_path, to_json_lines(event)) == []


@pytest.mark.parametrize(("threads", "block_size"), [(1, 1 << 19), (2, 300)])
def test_problems_are_reported_in_input_order(tmp_path, threads, block_size):
    valid_event = {"_label_simple": 1}
    suspicious_event = {"_label_simple": {"weight": -1}}
    text = to_json_lines(
        *[valid_event, "{", suspicious_event, "", '{"a":1e39}', {"_label_multiclass": 1}] * 600
    )
    problems = find_problems(tmp_path, text, threads=threads, block_size=block_size)
    severities = {2: "error", 3: "warning", 5: "error"}
    expected = [
        (6 * n + line, severity) for n in range(600) for line, severity in severities.items()
    ]
    assert [(problem.line, problem.severity) for problem in problems] == expected


def test_pretty_printed_event_reports_line_of_field(tmp_path):
    text = json.dumps({"a": 1, "_label_simple": {"label": 1, "weight": -1}}, indent=1) + "\n"
    assert [problem.line for problem in find_problems(tmp_path, text * 2)] == [5, 12]


def test_null_that_shifts_vector_indices_is_a_warning(tmp_path):
    text = to_json_lines({"v": [1, None]}, {"v": ["a", None, "b"]}, {"n": {"v": [1.5, None, 3]}})
    (problem,) = find_problems(tmp_path, text * 1000)[-1:]
    assert (problem.severity, problem.line, problem.path) == ("warning", 3000, "$.n.v[1]")
    assert len(find_problems(tmp_path, text)) == 1
