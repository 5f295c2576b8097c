"""Events that cannot be written as DSJSON."""

import json

import pytest

import vwjson
from tests.support.files import write_lines

SHARED_EXAMPLE = {"_label_cb": {"type": "shared"}}
ACTION_EXAMPLE = {"_label_cb": {"type": "action"}, "a": 1}
CHOSEN_EXAMPLE = {"_label_cb": {"cost": 1, "probability": 0.5}, "_meta": {"note": 1}, "b": 1}


@pytest.mark.parametrize(
    ("event", "message"),
    [
        ({"tags": ["red"]}, "no string in an array"),
        ({"_label_multilabel": [1]}, "a label type that DSJSON has"),
        ({"_examples": [{"_label_simple": 1}, {}]}, "one example"),
        ({"_examples": [CHOSEN_EXAMPLE, CHOSEN_EXAMPLE]}, "one action only"),
        ({"_label_cb": {"costs": []}}, "one action, cost and probability"),
        ({"_examples": [ACTION_EXAMPLE, {"_label_cb": {"weight": 2}}]}, "pdrop"),
        ({"_meta_pdrop": 0.5, "_examples": [ACTION_EXAMPLE, CHOSEN_EXAMPLE]}, "means the same"),
        ({"n": {"_meta_text": "these would be features"}}, "means the same"),
        ({"_meta__label": 1}, "means the same"),
        ({"_meta_c": {}}, 'called "c"'),
    ],
)
def test_event_not_representable_in_dsjson_raises(event, message, tmp_path):
    source = write_lines(tmp_path / "in.json", ["{}", json.dumps(event)])
    with pytest.raises(vwjson.ParseError, match=f":2: .*{message}"):
        vwjson.convert(source, tmp_path / "out.dsjson")
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.parametrize("line", ['[x]\n{"_label":1,"c":{"a":1}}', "[", "[ ] END"])
def test_forged_checkpoint_is_not_written(line, tmp_path):
    forged = {"_meta": {"checkpoint": line}, "_examples": []}
    with pytest.raises(vwjson.ParseError, match="must be a late reward"):
        vwjson.convert(
            write_lines(tmp_path / "in.json", [json.dumps(forged)]), tmp_path / "out.dsjson"
        )
