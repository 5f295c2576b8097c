"""Lone surrogates in fields that VW ignores survive migration and conversion."""

import pytest

import vwjson
from tests.support.events import to_json_lines
from tests.support.oracle import assert_same_events, batch_to_events, read_vw_events
from tests.support.surrogate_samples import LONE_SURROGATE_TEXT, make_cb_line

CB_ARGS = "--dsjson --cb_explore_adf"


def make_ccb_line(slot=(), **outcome):
    outcome = {"_label_cost": -1, "_a": [0], "_p": [1], "_o": [{"v": 1}], "_id": "s", **outcome}
    context = {"_multi": [{"a": 1}], "_slots": [{"s": 1, **dict(slot)}]}
    return to_json_lines({"c": context, "_outcomes": [outcome]})


IGNORED_FIELDS = {
    "root": (CB_ARGS, make_cb_line(VWState={"m": LONE_SURROGATE_TEXT})),
    "observation": (CB_ARGS, make_cb_line(o=[{"v": 1, "text": LONE_SURROGATE_TEXT}])),
    "context": (CB_ARGS, make_cb_line({"_note": "\udc00\ud83c"})),
    "namespace": (CB_ARGS, make_cb_line({"Shop": {"_note": LONE_SURROGATE_TEXT, "rain": 1}})),
    "array": (CB_ARGS, make_cb_line({"Shop": [{"rain": 1}, {"_note": LONE_SURROGATE_TEXT}]})),
    "action": (
        CB_ARGS,
        make_cb_line(action={"_note": {LONE_SURROGATE_TEXT: [LONE_SURROGATE_TEXT, 10**30]}}),
    ),
    "slot": ("--dsjson --ccb_explore_adf", make_ccb_line({"_note": LONE_SURROGATE_TEXT})),
    "outcome": (
        "--dsjson --ccb_explore_adf",
        make_ccb_line(_id=LONE_SURROGATE_TEXT, _o=[{"v": 1, "t": LONE_SURROGATE_TEXT}]),
    ),
}


@pytest.mark.parametrize(("vw_args", "line"), IGNORED_FIELDS.values(), ids=IGNORED_FIELDS)
def test_surrogate_in_ignored_field_survives_round_trip(tmp_path, vw_args, line):
    line = line.replace("\\ud83c", "\\uD83c")
    source, migrated, restored = (tmp_path / name for name in ("a.json", "b.json", "c.json"))
    source.write_text(line)
    batch = vwjson.read(source, format="dsjson")
    vwjson.migrate(source, migrated, verify=True)
    vwjson.convert(migrated, restored, "dsjson")
    assert migrated.read_text().count("\\uD83c") == line.count("\\uD83c") > 0
    assert restored.read_text().count("\\uD83c") == line.count("\\uD83c")
    assert vwjson.read(migrated) == batch == vwjson.read(restored, format="dsjson")
    pytest.importorskip("pylibvw")
    for path in (source, restored):
        assert_same_events(batch_to_events(batch), read_vw_events(path, vw_args))
