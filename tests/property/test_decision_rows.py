"""The decisions of a generated batch equal those of its events, taken one at a time."""

import numpy as np
import pytest

import vwjson
from tests.support.decisions import assert_decision_columns, get_decision_feature_indices
from tests.support.event_generator import EVENT_CASES, generate_events
from tests.support.events import to_json_lines


@pytest.mark.parametrize(
    "name",
    [
        name
        for name, case in EVENT_CASES.items()
        if case.label_type.startswith(("cb", "cc", "sl", "co"))
    ],
)
def test_decisions_of_batch_equal_those_of_single_events(name):
    batch = vwjson.parse(to_json_lines(*(pair.ujson for pair in generate_events(name, 30))))
    single_events = [batch[i : i + 1] for i in range(len(batch))] + [batch[:0]]
    for column in ("slot", "action", "n_actions", "cost", "probability", "weight"):
        assert_decision_columns(
            batch, **{column: np.concatenate([part.decisions()[column] for part in single_events])}
        )
    assert get_decision_feature_indices(batch) == [
        row for part in single_events for row in get_decision_feature_indices(part)
    ]
    assert len(get_decision_feature_indices(batch)) == len(batch.decisions()["event"]) > 0
