"""`Batch.decisions`, and the corresponding matrix rows."""

import pytest

import vwjson
from tests.support.decisions import assert_decision_columns, get_decision_feature_indices
from tests.support.events import make_cb_event, to_json_lines

NAN = float("nan")


def make_event(label_type, *labels):
    """Return an event with one example for each label. Example i has only the feature i."""
    examples = [{f"_label_{label_type}": label, str(i): 1} for i, label in enumerate(labels)]
    return {"_examples": examples}


def test_decisions_of_dsjson_without_features_include_metadata():
    log = to_json_lines(make_cb_event(1), make_cb_event(2, pdrop=0.5))
    batch = vwjson.parse(log, format="dsjson", features=False)
    assert_decision_columns(
        batch, event=[0, 1], slot=[0, 0], action=[1, 1], n_actions=[2, 2], cost=[-1, -2]
    )
    assert_decision_columns(batch, probability=[0.75, 0.75], weight=[1, 2], example=[2, 5])
    columns = batch.decisions(["EventId", ("a", 0)])
    assert (list(columns["EventId"]), columns["a.0"].tolist()) == (["e1", "e2"], [2, 2])
    with pytest.raises(ValueError, match="already a column 'cost'"):
        batch.decisions("cost")


def test_cb_decisions_with_missing_fields_use_defaults():
    shared, action = {"type": "shared"}, {"type": "action"}
    log = to_json_lines(
        make_event("cb", action, action | {"action": 9, "cost": 1, "probability": 0.5}),
        make_event("cb", shared, action, action),
        make_event("cb", shared | {"cost": 3}, action, action | {"probability": 0.25}),
        {"_examples": []},
    )
    batch = vwjson.parse(log, include_skipped=True)
    assert_decision_columns(
        batch, action=[1, -1, 1, -1], n_actions=[2, 2, 2, 0], cost=[1, NAN, 3, NAN]
    )
    assert_decision_columns(batch, probability=[0.5, NAN, 0.25, NAN], weight=[1, 1, 1, 1])
    assert get_decision_feature_indices(batch) == [[1], [0], [0, 2], []]


def test_cb_decisions_of_single_example_events_have_no_action_count():
    costs = [{"action": 1}, {"action": 4, "cost": 2, "probability": 0.25}]
    labels = [{"action": 3, "cost": 1, "probability": 0.5}, {"costs": costs}, {}]
    batch = vwjson.parse(to_json_lines(*(make_event("cb", label) for label in labels)))
    assert_decision_columns(batch, action=[2, 3, -1], n_actions=[-1] * 3, cost=[1, 2, NAN])
    assert_decision_columns(batch, probability=[0.5, 0.25, NAN])
    assert get_decision_feature_indices(batch) == [[0]] * 3
    assert_decision_columns(
        vwjson.parse(to_json_lines(make_event("cb_eval", {"action": 1, "costs": costs}))),
        action=[3],
    )


def test_ccb_decisions_have_one_row_per_slot():
    action, slot = {"type": "action"}, {"type": "slot"}
    labelled_slot = slot | {"_label_cost": 2, "_a": [1, 0], "_p": [0.75, 0.25]}
    first_event = make_event("ccb", {"type": "shared"}, action, action, labelled_slot, slot) | {
        "_meta_id": "x"
    }
    batch = vwjson.parse(
        to_json_lines(
            first_event, make_event("ccb", action), make_event("ccb", action, action, labelled_slot)
        )
    )
    assert_decision_columns(
        batch, event=[0, 0, 2], slot=[0, 1, 0], action=[1, -1, 1], n_actions=[2, 2, 2]
    )
    assert_decision_columns(batch, cost=[2, NAN, 2], probability=[0.75, NAN, 0.75])
    assert list(batch.decisions("id")["id"]) == ["x", "x", ""]
    assert get_decision_feature_indices(batch) == [[0, 2, 3], [0, 4], [1, 2]]


def test_slates_decisions_count_actions_within_slot():
    actions = [{"type": "action", "_slot_id": slot} for slot in (1, 0, 1, 0, 1)]
    slots = [{"type": "slot", "_a": [action], "_p": [0.5]} for action in (0, 2)]
    slate = make_event("slates", {"type": "shared", "_label_cost": 4}, *actions, *slots)
    batch = vwjson.parse(to_json_lines(slate, slate))
    assert_decision_columns(
        batch, action=[0, 2] * 2, n_actions=[2, 3] * 2, cost=[4] * 4, example=[2, 5, 10, 13]
    )
    assert get_decision_feature_indices(batch) == [[0, 2, 6], [0, 5, 7]] * 2


def test_continuous_decisions_have_density_as_probability():
    label = {"action": 1.5, "cost": 2, "pdf_value": 0.25}
    batch = vwjson.parse(to_json_lines(make_event("continuous", label), {}))
    assert_decision_columns(batch, action=[1.5, NAN], cost=[2, NAN], probability=[0.25, NAN])


def test_decisions_reject_simple_labels_and_accept_unlabelled_events():
    with pytest.raises(ValueError, match="simple labels have no decisions"):
        vwjson.parse('{"_label_simple":1}').decisions()
    assert_decision_columns(vwjson.parse("{}"), action=[-1], cost=[NAN])
    assert_decision_columns(vwjson.parse(""), action=[])


def test_decisions_with_two_costs_in_event_raise_parse_error():
    with_cost, without_cost = {"_label_cb": {"cost": 1}}, {"_label_cb": {}}
    batch = vwjson.parse(
        to_json_lines(
            {"_examples": [with_cost, without_cost]}, {"_examples": [with_cost, with_cost]}
        )
    )
    with pytest.raises(vwjson.ParseError, match=r":2: .* a second cost"):
        batch.decisions()
