"""The VW text that `convert` writes, and events that it cannot represent."""

from pathlib import Path

import pytest

import vwjson
from tests.support.event_generator import generate_events
from tests.support.events import to_json_lines
from tests.support.text_output import convert_to_text

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def test_text_output_uses_readable_names():
    shared = {"_label_cb": {"type": "shared"}, "Guest": {"mood": "calm", "table": 4}}
    label = {"type": "action", "cost": -1, "probability": 0.9}
    chosen = {"_label_cb": label, "_tag": "tea", "Drink": {"hot": True}, "v": [0, 0.5]}
    event = {"_examples": [shared, {"_label_cb": {"type": "action"}}, chosen]}
    assert convert_to_text(event) == (
        "shared |Guest moodcalm table:4\n|\n2:-1:0.9e+0 'tea|Drink hot |v 1:0.5e+0\n\n"
    )
    assert (
        convert_to_text({"n": {"mood": "calm"}, "x": 3}, chain_hash=True) == "|n mood:calm | x:3\n"
    )


def make_ccb_event(**fields):
    roles = [{"type": "action"}] * 2 + [{"type": "slot", **fields}]
    return {"_examples": [{"_label_ccb": label} for label in roles]}


@pytest.mark.parametrize(
    ("event", "message"),
    [
        ({"|n": {"a": 1}}, "a namespace"),
        ({"\nn": {"a": 1}}, "a namespace"),
        ({"_label_simple": "NaN"}, "NaN"),
        ({"_label_cb": {"action": 1, "cost": 1, "probability": 1.5}}, "a probability"),
        ({"_label_cb": {"action": 1, "cost": 1, "probability": 1, "weight": 2}}, "a weight"),
        ({"_label_continuous": {"action": 1, "cost": 1, "pdf_value": -1}}, "a negative density"),
        (make_ccb_event(_label_cost=1, _a=[0, 1], _p=[0.4, 0.4]), "do not sum to 1"),
        (generate_events("igl", 1)[0].ujson, "cb_with_observations"),
    ],
)
def test_event_not_representable_in_text_suggests_cache(event, message):
    Path("in.json").write_text(to_json_lines(event))
    with pytest.raises(vwjson.ParseError, match=rf"^in.json:1: .*{message}.*write a \.cache file"):
        vwjson.convert("in.json", "out.vw")
    assert not Path("out.vw").exists()
    assert vwjson.convert("in.json", "out.cache", vw_version="9.10.0").events == 1
