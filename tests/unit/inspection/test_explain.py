"""`vwjson.explain`."""

import io
import json

import pytest

import vwjson
from tests.support.events import to_json_lines
from tests.support.paths import REPOSITORY_ROOT
from vwjson.inspection import explanation

DATA_DIRECTORY = REPOSITORY_ROOT / "examples/data"


def make_log_stream(*events):
    return io.BytesIO(to_json_lines(*events).encode())


def test_explain_names_every_kind_of_feature():
    event = {
        "x": 0.1,
        "zero": 0,
        "é": {"on": True, "size": "a b"},
        "v": [0, 2],
        "w": ["red"],
        "_text": "hi",
    }
    features = vwjson.explain(event, chain_hash=True, bits=24)
    assert [(feature.namespace, feature.name, feature.value) for feature in features] == [
        (" ", "x", 0.1),
        ("é", "on", 1),
        ("é", "size=a b", 1),
        ("v", "[1]", 2),
        ("w", "red", 1),
        (" ", "hi", 1),
    ]
    batch = vwjson.parse(json.dumps(event), chain_hash=True, bits=24)
    assert [feature.index for feature in features] == batch.indices.tolist()


def test_explain_selects_event_by_line_or_position():
    path = DATA_DIRECTORY / "decisions.json"
    batch = vwjson.read(path)
    features = vwjson.explain(path, event=150, block_size=2000)
    assert features == vwjson.explain(path, line=151, block_size=2000)
    assert features == vwjson.explain(
        DATA_DIRECTORY / "decisions.dsjson", line=151, format="dsjson"
    )
    assert [(feature.example, feature.role, feature.index) for feature in features] == [
        (example_index, example.role.name.lower(), index)
        for example_index, example in enumerate(batch[150].examples)
        for index in example.indices
    ]


def test_explain_raises_only_for_invalid_lines_that_affect_result():
    events = {"a": 1}, "{", {"_skip": True, "b": 1}, {"c": 1}
    assert vwjson.explain(make_log_stream(*events))[0].name == "a"
    assert vwjson.explain(make_log_stream(*events), line=3)[0].name == "b"
    assert vwjson.explain(make_log_stream(*events), event=1, on_error="skip")[0].name == "c"
    for selector in {"line": 2}, {"event": 1}, {"index": 0}:
        with pytest.raises(vwjson.ParseError, match=":2:"):
            vwjson.explain(make_log_stream(*events), **selector)


def test_explain_by_index_lists_all_colliding_names():
    first_event = {"Bin": {"7": 1, "007": 1, "262151": 1, "7x": 1}}
    events = (
        first_event,
        {"Port": {"ab": "c", "a": "bc"}},
        {"Bin": {"007": 2}, "Port": {"abc": 1, "_text": "abc"}},
    )
    entries = vwjson.explain(make_log_stream(*events), index=[232210, 175438, 5], block_size=20)
    assert [
        (entry.index, entry.namespace, entry.name, entry.count, entry.line) for entry in entries
    ] == [
        (175438, "Bin", "7", 1, 1),
        (175438, "Bin", "007", 2, 1),
        (175438, "Bin", "262151", 1, 1),
        (232210, "Port", "ab=c", 1, 2),
        (232210, "Port", "a=bc", 1, 2),
        (232210, "Port", "abc", 2, 3),
    ]
    assert vwjson.explain(make_log_stream(*events), index=[]) == []


def test_explain_with_too_many_names_raises_value_error(monkeypatch):
    monkeypatch.setattr(explanation, "MAX_NAMES", 50)
    assert len(vwjson.explain(make_log_stream({"v": [1] * 100}), index=0, bits=1)) == 50
    with pytest.raises(ValueError, match="over 50 names"):
        vwjson.explain(make_log_stream({"v": [1] * 102}), index=0, bits=1)


def test_explain_of_event_with_too_many_features_raises_value_error():
    with pytest.raises(ValueError, match="500,001 features"):
        vwjson.explain({"v": [1] * 500_001})
