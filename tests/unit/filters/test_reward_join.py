"""Joining late rewards to their events."""

import json
import math

import pytest

import vwjson
from tests.support.events import make_cb_event, to_json_lines
from tests.support.markers import requires_shared_data
from tests.support.paths import SHARED_DIRECTORY
from tests.support.reward_samples import CCB_EVENT, TWO_DAY_LOG, convert_text, make_reward
from vwjson import Select

pytestmark = pytest.mark.usefixtures("in_tmp_path")

UNLABELLED_EVENT = {
    key: value for key, value in make_cb_event(1).items() if not key.startswith("_label")
}


def join_rewards(*events, rewards="sum", on_error="raise", **arguments):
    """Join the rewards, and check that migrating or converting first gives the same batch."""
    text = to_json_lines(*events)
    options = {"select": Select(rewards=rewards, **arguments), "on_error": on_error}
    batch = vwjson.parse(text, format="dsjson", **options)
    migrated = convert_text(text, format="dsjson")
    assert vwjson.parse(migrated, **options) == batch
    assert vwjson.parse(convert_text(text, format="dsjson", **options)) == batch
    assert vwjson.parse(convert_text(migrated, **options)) == batch
    return batch


def get_costs(batch):
    return batch.decisions()["cost"].tolist()


@requires_shared_data
def test_reported_log_with_unjoined_reward_is_joined():
    log = SHARED_DIRECTORY / "data/reports/34-unjoined-reward.dsjson"
    decisions = vwjson.read(log, format="dsjson", select=Select(rewards="earliest")).decisions()
    assert [decisions[name][0] for name in ("action", "probability", "cost")] == pytest.approx(
        [1, 0.9, -1]
    )


def test_unlabelled_event_takes_label_from_a_and_p():
    decisions = join_rewards(make_reward(2), UNLABELLED_EVENT).decisions()
    assert [decisions[name][0] for name in ("action", "probability", "cost")] == [1, 0.75, -2]
    assert get_costs(join_rewards(UNLABELLED_EVENT)) == [0]
    assert get_costs(join_rewards(UNLABELLED_EVENT, default_reward=-1)) == [1]
    assert math.isnan(get_costs(join_rewards(UNLABELLED_EVENT, default_reward=None))[0])


def test_earliest_orders_by_time_then_position():
    timed = [
        make_reward(value, EnqueuedTimeUtc=f"2026-05-04T0{value}:00:00Z") for value in (3, 2, 4)
    ]
    assert get_costs(join_rewards(*timed, make_cb_event(0, EventId="e1"), rewards="earliest")) == [
        -2
    ]
    assert get_costs(
        join_rewards(make_reward(5), UNLABELLED_EVENT, make_reward(6), rewards="earliest")
    ) == [-5]


def test_second_join_includes_rewards_of_first():
    first = convert_text(
        to_json_lines(make_cb_event(1), make_reward(3)),
        format="dsjson",
        select=Select(rewards="max"),
    )
    late_lines = to_json_lines({"_meta": make_reward(2), "_examples": []})
    assert get_costs(vwjson.parse(first + late_lines, select=Select(rewards="average"))) == [-2]


def test_confirmed_event_is_not_skipped():
    deferred = make_cb_event(1, _skipLearn=True)
    assert len(join_rewards(deferred, make_reward(1))) == 0
    assert get_costs(
        join_rewards(deferred, make_reward(1), {"EventId": "e1", "ActionTaken": True})
    ) == [-2]
    assert get_costs(join_rewards(deferred | {"o": [{"ActionTaken": True}]})) == [-1]


def test_reward_is_joined_to_its_slot():
    assert get_costs(join_rewards(CCB_EVENT, make_reward(2, "side"), make_reward(4, Index=0))) == [
        -4,
        -3,
    ]
    assert get_costs(join_rewards(CCB_EVENT, make_reward(2, Index="top"), rewards="max")) == [
        -2,
        -1,
    ]
    for unmatched_reward in make_reward(2), make_reward(2, Index=5):
        with pytest.raises(vwjson.ParseError, match=r"<data>:2: .*a slot of its ccb event"):
            join_rewards(CCB_EVENT, unmatched_reward)


@pytest.mark.parametrize(
    ("event", "late", "message"),
    [
        (make_cb_event(1), make_reward("high"), "a reward, which is a number"),
        (make_cb_event(1), make_reward(1e39), "finite"),
        (make_cb_event(1), {"EventId": "e1", "RewardValue": None}, "a reward, as RewardValue"),
        (UNLABELLED_EVENT | {"a": None}, make_reward(1), "a logged action for its late reward"),
    ],
)
def test_unusable_reward_is_a_bad_line(event, late, message):
    with pytest.raises(vwjson.ParseError, match=message):
        join_rewards(event, late)


def test_reward_window_requires_timestamps():
    event = make_cb_event(1, Timestamp="2026-05-04T08:00:00Z")
    late = [
        make_reward(value, EnqueuedTimeUtc=f"2026-05-04T08:10:0{value - 1}Z") for value in (1, 2)
    ]
    batch = join_rewards(event, *late, reward_window="10m")
    assert (get_costs(batch), batch.skipped) == ([-2], {"joined_reward": 1, "expired_reward": 1})
    with pytest.raises(vwjson.ParseError, match="EnqueuedTimeUtc"):
        join_rewards(event, make_reward(1), reward_window="10m")


def make_timed_reward(value, second, event_id="e1", **fields):
    time = f"2026-05-04T08:{second // 60:02}:{second % 60:02}Z"
    return make_reward(value, event_id, EnqueuedTimeUtc=time, **fields)


def join_to_text(*events, rewards="sum", **arguments):
    return convert_text(
        to_json_lines(*events), format="dsjson", select=Select(rewards=rewards, **arguments)
    )


def join_again(text, *late, rewards="sum"):
    late_lines = to_json_lines(*({"_meta": line, "_examples": []} for line in late))
    return get_costs(vwjson.parse(text + late_lines, select=Select(rewards=rewards)))


@pytest.mark.parametrize("function", ["earliest", "sum", "average", "min", "max"])
@pytest.mark.parametrize(
    ("logged", "default"),
    [
        ({"_label_cost": 1, "o": []}, 0),
        ({"_label_cost": 1, "o": [{"ActionTaken": True}]}, 0),
        ({"_label_cost": -1, "_original_label_cost": 0}, 0),
        ({"_label_cost": 1}, -1),
    ],
)
def test_logged_default_or_apprentice_cost_is_not_a_reward(logged, default, function):
    batch = join_rewards(
        make_cb_event(1, **logged), make_reward(2), rewards=function, default_reward=default
    )
    assert get_costs(batch) == [-2]


def test_function_applies_to_event_without_late_reward():
    assert get_costs(join_rewards(make_cb_event(1, o=[{"v": 1}, {"v": 3}]))) == [-4]


def test_slot_outcome_with_string_index_is_counted():
    outcomes = [{"v": 2, "Index": "top"}, {"v": 3, "Index": "0"}]
    assert get_costs(join_rewards(CCB_EVENT | {"o": outcomes})) == [-5, -1]


@pytest.mark.parametrize("name", ["o", "v"])
def test_second_join_keeps_cost_after_rewards_were_dropped(name):
    event = make_cb_event(1, _original_label_cost=0)
    first = join_to_text(event, make_reward(2), drop=name, optional=name)
    assert (
        join_again(first)
        == get_costs(join_rewards(event, make_reward(2), drop=name, optional=name))
        == [-2]
    )


def test_second_join_counts_first_when_o_is_not_a_list():
    first = join_to_text(make_cb_event(1, o="text"), make_timed_reward(2, 5))
    assert join_again(first, make_timed_reward(2, 5), make_timed_reward(4, 6)) == [-7]


@pytest.mark.parametrize(
    "time", ["1969-12-31T23:59:59.500000Z", "2024-02-29T00:00:00Z", "9999-12-31T23:59:59Z"]
)
def test_joined_reward_keeps_its_time(time):
    event = json.loads(join_to_text(make_cb_event(1), make_reward(2, EnqueuedTimeUtc=time)))
    assert event["_meta"]["o"] == [{"v": 2, "EnqueuedTimeUtc": time, "JoinedLate": True}]


def test_many_events_and_rewards_with_one_id_give_linear_output():
    late = [make_timed_reward(1 + second % 3, second) for second in range(1, 3001)]
    text = join_to_text(*[make_cb_event(0, EventId="e1")] * 200, *late)
    assert len(text) < 200 * 1000
    newer = make_timed_reward(9, 3500)
    older = make_timed_reward(-3, 0)
    expected = {"sum": 6006, "average": 6006 / 3002, "min": -3, "max": 9, "earliest": -3}
    for function, value in expected.items():
        for resent_rewards in [], late:
            result = join_again(text, newer, *resent_rewards, older, rewards=function)
            assert result == pytest.approx([-value] * 200)


@pytest.mark.parametrize("to", ["ujson", "dsjson", "npz", "arrow", "parquet", "vw"])
def test_convert_writes_only_rewards_of_selected_events_and_counts_them_separately(to):
    convert_text(to_json_lines(*TWO_DAY_LOG), format="dsjson")
    select = Select(until="2026-05-05")
    result = vwjson.convert("out.json", f"result.{to}", select=select, include_skipped=True)
    assert result.events == 1
    assert result.other_lines.total() + result.skipped.total() == len(TWO_DAY_LOG) - 1
    if to in ("ujson", "dsjson", "npz"):
        assert result.other_lines == {"no_examples": 1, "checkpoint": 1}
        batch = vwjson.read(
            f"result.{to}", format=None if to == "npz" else to, include_skipped=True
        )
        assert list(batch.meta_column("User", str)) == ["first", "first", ""]
    else:
        assert not result.other_lines


def test_convert_with_sample_key_keeps_each_reward_with_its_event():
    events = [make_cb_event(number, User=f"u{number % 7}") for number in range(40)]
    late = [make_reward(1, f"e{number}") for number in range(45)]
    select = Select(sample=0.5, sample_key="User")
    text = convert_text(to_json_lines(*late, *events), format="dsjson", select=select)
    written = [json.loads(line) for line in text.splitlines()]
    event_ids = [line["_meta"]["EventId"] for line in written if line["_examples"]]
    assert 0 < len(event_ids) < 40
    assert [line["_meta"]["EventId"] for line in written if not line["_examples"]] == event_ids


@pytest.mark.parametrize("dedupe", [False, True])
def test_validate_reports_duplicates_that_differ(dedupe):
    event = make_cb_event(1)
    reformatted = json.dumps(dict(reversed(event.items())) | {"_label_cost": -1.0})
    with open("log", "w") as file:
        file.write(to_json_lines(event, reformatted, event | {"_label_cost": 0}))
    result = vwjson.validate("log", format="dsjson", select=Select(dedupe=dedupe))
    findings = [(finding.line, "differ" in finding.message) for finding in result.findings]
    assert findings == ([(3, True)] if dedupe else [(2, False), (3, True)])
