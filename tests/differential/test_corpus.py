"""vwjson reads Vowpal Wabbit's own test logs as the `vowpalwabbit` wheel does.

The tests are skipped if the logs are absent: see `tests.support.corpus`.
"""

import json

import pytest

import vwjson
from tests.support.corpus import SKIPPED_LINES, UNLABELLED_SLATES, list_corpus_logs
from tests.support.files import write_lines
from tests.support.oracle import assert_same_events, batch_to_events, read_vw_events


@pytest.mark.may_skip
@pytest.mark.parametrize(
    "log", [log for log in list_corpus_logs() if log.path.name != UNLABELLED_SLATES], ids=str
)
def test_corpus_log_gives_same_events_as_vw(log):
    pytest.importorskip("vowpalwabbit")
    expected = read_vw_events(log.path, log.vw_args)
    assert len(expected) == log.events

    batch = vwjson.read(log.path, **log.options)
    assert_same_events(batch_to_events(batch), expected)
    assert +batch.skipped == SKIPPED_LINES.get(log.path.name, {})
    if expected:
        assert batch.label_type == log.label_type


@pytest.mark.may_skip
@pytest.mark.parametrize(
    "log", [log for log in list_corpus_logs() if log.path.name == UNLABELLED_SLATES], ids=str
)
def test_unlabelled_slates_have_same_features_as_labelled_slates_in_vw(log, tmp_path):
    pytest.importorskip("vowpalwabbit")
    lines = []
    for event in map(json.loads, log.path.read_text().splitlines()):
        outcomes = [{"_a": [0], "_p": [1]}] * len(event["c"]["_slots"])
        lines.append(json.dumps({"_label_cost": 1, **event, "_outcomes": outcomes}))
    expected = read_vw_events(write_lines(tmp_path / "labelled", lines), log.vw_args)
    assert len(expected) == len(lines)
    for example in (example for event in expected for example in event):
        example.label.update(cost=None, actions=[], probabilities=[])

    assert_same_events(batch_to_events(vwjson.read(log.path, **log.options)), expected)
