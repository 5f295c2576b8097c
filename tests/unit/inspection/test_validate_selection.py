"""`validate` with a selection."""

import gzip

import pytest

import vwjson
from tests.support.dirty_log import generate_dirty_lines
from tests.support.events import make_cb_event, to_json_lines
from tests.support.reward_samples import make_reward
from vwjson import Select

EARLY = "2026-05-03T08:00:00Z"
LATE = "2026-05-05T08:00:00Z"


@pytest.fixture
def find_lines(tmp_path):
    def find(events, **selection):
        path = tmp_path / "log"
        path.write_text(to_json_lines(*events))
        result = vwjson.validate(path, format="dsjson", select=Select(**selection))
        return [finding.line for finding in result.findings]

    return find


def test_summary_accounts_for_every_line_as_read_does(tmp_path):
    path = tmp_path / "log"
    path.write_text(to_json_lines(*generate_dirty_lines(300)))
    select = Select(since="2026-05-05", dedupe=True, rewards="sum", sample=0.7)
    batch = vwjson.read(path, format="dsjson", select=select, on_error="skip")
    result = vwjson.validate(path, format="dsjson", select=select, block_size=4096)
    assert result.events == len(batch)
    assert {"not_sampled", "duplicate", "joined_reward"} <= result.excluded.keys()
    for reason, count in result.excluded.items():
        assert batch.skipped[reason] == count
        assert f"{count} ({reason})" in repr(result)


def test_excluded_events_have_no_warnings(find_lines):
    suspicious = make_cb_event(1, Timestamp=EARLY, p=[0.75, 0.75])
    events = [suspicious, suspicious, make_cb_event(1, Timestamp=LATE)]
    assert find_lines(events) == [1, 2, 2, 3]
    assert find_lines(events, since="2026-05-04") == []
    assert find_lines(events[:2], dedupe=True) == [1]
    assert find_lines([events[2], suspicious], since="2026-05-04", dedupe=True) == []


def test_dropped_fields_have_no_warnings(find_lines):
    event = make_cb_event(1, p=[0.75, 0.75], a=[2, 2])
    event["c"]["v"] = [None, 1]
    assert find_lines([event]) == [1, 1, 1]
    assert find_lines([event], drop=["a", "p", "v"]) == []


def test_joined_reward_supplies_a_missing_cost(find_lines):
    event = {
        "EventId": "e1",
        "c": {"_multi": [{"a": 1}, {"b": 1}], "_slots": [{"s": 1}]},
        "_outcomes": [{"_id": "s1", "_a": [0, 1], "_p": [0.5, 0.5]}],
    }
    events = [event, make_reward(1, "s1")]
    assert find_lines(events) == [1]
    assert find_lines(events, rewards="sum") == []


def test_reward_join_continues_after_a_damaged_file(tmp_path):
    text = to_json_lines(make_cb_event(1), make_reward(1))
    compressed = gzip.compress(text.encode())
    (tmp_path / "1.json.gz").write_bytes(compressed[:-8] + bytes(8))
    (tmp_path / "2.json").write_text(text)
    result = vwjson.validate(tmp_path, format="dsjson", select=Select(rewards="sum"))
    assert (result.errors, result.events, result.excluded) == (1, 1, {"joined_reward": 1})
    assert result.findings[0].source.endswith("1.json.gz")
