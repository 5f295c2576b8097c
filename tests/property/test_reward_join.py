"""The reward join against a plain Python reference, for any split of the rewards."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import vwjson
from tests.support.dirty_log import REWARD_COMBINERS
from tests.support.events import make_cb_event, to_json_lines
from vwjson import Select

VALUES = st.sampled_from([-1, 0, 0.5, 1, 2])
JOIN_OPTIONS = st.fixed_dictionaries(
    {
        "rewards": st.sampled_from(list(REWARD_COMBINERS)),
        "default_reward": st.sampled_from([0, None, -1, 0.5]),
    }
)


@dataclass
class Reward:
    value: float
    minute: int | None
    step: int  # 1 or 2
    is_resent: bool


@dataclass
class Label:
    """A cb label or a ccb slot."""

    cost: float | None
    on_time: list[float] | None  # None if the log has no list of outcomes
    is_apprentice: bool
    late: list[Reward]


@dataclass
class Event:
    labels: list[Label]
    is_deferred: bool
    confirmation_step: int | None


@st.composite
def draw_label(draw, has_times):
    late = []
    for minute in draw(st.lists(st.integers(1, 9), max_size=4, unique=True)):
        has_time = has_times or draw(st.booleans())
        step, is_resent = draw(st.sampled_from([(1, False), (1, True), (2, False)]))
        late.append(
            Reward(draw(VALUES), minute if has_time else None, step, is_resent and has_time)
        )
    cost = draw(st.none() | VALUES)
    on_time = draw(st.none() | st.lists(VALUES, max_size=2))
    return Label(cost, on_time, cost is not None and draw(st.booleans()), late)


@st.composite
def draw_case(draw):
    is_ccb = draw(st.booleans())
    windows = draw(st.sampled_from([(None, None), (None, None), (6, 6), (None, 4), (7, 3)]))
    labels = st.lists(draw_label(windows[1] is not None), min_size=1, max_size=3 if is_ccb else 1)
    event = st.builds(Event, labels, st.booleans(), st.sampled_from([None, 1, 2]))
    return is_ccb, windows, draw(st.lists(event, min_size=1, max_size=3))


def compute_expected_cost(label, window, rewards, default_reward):
    late = [reward for reward in label.late if window is None or reward.minute <= window]
    late.sort(key=lambda reward: (reward.minute or math.inf, reward.step))
    logged = label.on_time or []
    if label.on_time is None and label.cost and -label.cost != default_reward:
        logged = [-label.cost]
    if values := logged + [reward.value for reward in late]:
        return -REWARD_COMBINERS[rewards](values)
    if label.cost is not None:
        return label.cost
    return math.nan if default_reward is None else -default_reward


def make_label_fields(label, outcomes_key):
    fields = {}
    if label.is_apprentice:
        fields = {"_label_cost": -1, "_original_label_cost": label.cost}
    elif label.cost is not None:
        fields = {"_label_cost": label.cost}
    if label.on_time is not None:
        fields[outcomes_key] = [{"v": value} for value in label.on_time]
    return fields


def make_event_line(index, event, is_ccb):
    line = {"EventId": f"e{index}", "Timestamp": "2026-05-04T08:00:00Z"}
    if event.is_deferred:
        line["_skipLearn"] = True
    if not is_ccb:
        logged = make_cb_event(index)
        del logged["_label_cost"]
        if event.labels[0].cost is None:
            logged = {key: logged[key] for key in ("a", "c", "p")}
        return make_label_fields(event.labels[0], "o") | logged | line
    context = {"_multi": [{"a": 1}, {"b": 1}, {"c": 1}], "_slots": [{"s": 1}] * len(event.labels)}
    outcomes = [
        {"_id": f"s{index}-{slot}", "_a": [slot], "_p": [1], **make_label_fields(label, "_o")}
        for slot, label in enumerate(event.labels)
    ]
    return line | {"c": context, "_outcomes": outcomes}


def make_reward_lines(events, is_ccb, step, includes_resent=False):
    for index, event in enumerate(events):
        if event.confirmation_step == step:
            time = "2026-05-04T08:00:01Z"
            yield {"EventId": f"e{index}", "ActionTaken": True, "EnqueuedTimeUtc": time}
        for slot, label in enumerate(event.labels):
            slot_id = f"s{index}-{slot}"
            addresses = [{"Index": slot}, {"EventId": slot_id}, {"Index": slot_id}]
            for position, reward in enumerate(label.late):
                if reward.step == step or (includes_resent and reward.is_resent):
                    line = {"EventId": f"e{index}", "v": reward.value}
                    if reward.minute:
                        line["EnqueuedTimeUtc"] = f"2026-05-04T10:0{reward.minute}:00.25+02:00"
                    yield line | (addresses[position % 3] if is_ccb else {})


def make_select(options, window):
    return Select(**options, reward_window=window and f"{60 * window + 1}s")


@settings(derandomize=True, database=None, deadline=None, max_examples=120)
@given(draw_case(), JOIN_OPTIONS, JOIN_OPTIONS, st.booleans(), st.booleans())
def test_join_in_one_or_two_steps_equals_reference(
    case, first_options, second_options, migrates, uses_dsjson
):
    is_ccb, windows, events = case
    expected = [
        compute_expected_cost(label, windows[1], **second_options)
        for event in events
        if not event.is_deferred or event.confirmation_step
        for label in event.labels
    ]
    first_select = make_select(first_options, windows[0])
    second_select = make_select(second_options, windows[1])
    with TemporaryDirectory() as directory:

        def convert(text, format, to="ujson", select=None):
            source = Path(directory, "source")
            output = Path(directory, "output")
            source.write_text(text)
            vwjson.convert(source, output, to, format=format, select=select, overwrite=True)
            return output.read_text()

        def check_join(text, format):
            batch = vwjson.parse(text, format=format, select=second_select)
            written = convert(text, format, select=second_select)
            assert vwjson.parse(written) == batch
            costs = batch.decisions()["cost"].tolist() if len(batch) else []
            assert costs == pytest.approx(expected, nan_ok=True)
            return written

        first_input = to_json_lines(
            *(make_event_line(index, event, is_ccb) for index, event in enumerate(events)),
            *make_reward_lines(events, is_ccb, 1),
        )
        joined_once = check_join(
            first_input + to_json_lines(*make_reward_lines(events, is_ccb, 2)), "dsjson"
        )
        if migrates:
            joined = convert(convert(first_input, "dsjson"), "ujson", select=first_select)
        else:
            joined = convert(first_input, "dsjson", select=first_select)
        second_rewards = to_json_lines(*make_reward_lines(events, is_ccb, 2, includes_resent=True))
        if uses_dsjson:
            joined_twice = check_join(convert(joined, "ujson", "dsjson") + second_rewards, "dsjson")
        else:
            joined_twice = check_join(joined + convert(second_rewards, "dsjson"), "ujson")
        if first_select == second_select and not uses_dsjson:
            assert list(map(json.loads, joined_twice.splitlines())) == list(
                map(json.loads, joined_once.splitlines())
            )
        assert convert(joined_twice, "ujson", select=second_select) == joined_twice
