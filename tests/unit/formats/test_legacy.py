"""Legacy JSON and DSJSON, especially input that VW itself misreads. Each case is also migrated."""

import io
import json

import pytest

import vwjson
from tests.support.events import make_cb_event, to_json_lines
from tests.support.legacy_cases import LABEL_KEYS, LEGACY_CASES, MULTI, parse_format_spec
from tests.support.markers import requires_shared_data
from tests.support.paths import SHARED_DIRECTORY


@pytest.mark.parametrize(
    ("format_spec", "legacy", "ujson"), LEGACY_CASES, ids=range(len(LEGACY_CASES))
)
def test_legacy_line_reads_and_migrates_as_its_ujson(format_spec, legacy, ujson, tmp_path):
    vwjson.migrate(io.BytesIO(legacy.encode()), tmp_path / "out", **parse_format_spec(format_spec))
    assert (tmp_path / "out").read_text("utf-8") == ujson + "\n"
    batch = vwjson.parse(legacy, include_skipped=True, **parse_format_spec(format_spec))
    assert len(batch) == 1
    assert batch == vwjson.parse(ujson, include_skipped=True)


@pytest.mark.parametrize(
    ("format_spec", "line", "path", "expected_message"),
    [
        ("json", "5", "$", "an event"),
        ("dsjson", '"x"', "$", "an event"),
        ("json", "true", "$", "an event"),
        ("dsjson", '{"c":1}', "$.c", "a context"),
        ("json", '{"_multi":[{"__aid":1}]}', "$._multi[0].__aid", "__aid"),
        ("json", '{"_skipped":[1,]}', "$._skipped[1]", "trailing comma"),
        ("json", '{"_label":"abc"}', "$._label", "text label"),
        ("json multiclass", '{"_label":-1}', "$._label", "an integer"),
        ("json", '{"_label_cots":1}', "$._label_cots", "a label field"),
        ("json", '{"_label":1,"_label":2}', "$._label", "once"),
        ("json", f'{{{MULTI},"_label":1,"_labelIndex":0}}', "$._label", "label type"),
        ("json", f"{{{MULTI},{LABEL_KEYS}}}", "$", "which action"),
        (
            "json",
            f'{{{MULTI},{LABEL_KEYS},"_labelIndex":2}}',
            "$._labelIndex",
            "one of the 2 actions",
        ),
        ("json", f'{{{MULTI},"_labelIndex":0,"_label_Action":2.7}}', "$._label_Action", "integer"),
        ("json", f'{{{MULTI},"_labelIndex":0,"_label_Action":-1}}', "$._label_Action", "integer"),
        ("json simple", f"{{{MULTI}}}", "$", "found a cb label"),
        ("json", '{"_multi":[{"_slot_id":0},{}],"_slots":[{}]}', "$._multi[1]", "_slot_id"),
        ("dsjson", '{"c":{"_multi":[{}]},"pdrop":2}', "$.pdrop", "pdrop"),
        ("dsjson", '{"c":{"_multi":[{}]},"pdrop":1}', "$.pdrop", "pdrop"),
        ("dsjson", '{"c":{"_multi":[{}]},"_outcomes":[{}]}', "$._outcomes", "with _slots"),
        ("dsjson", '{"c":{"_multi":[{}],"_slots":[]},"_outcomes":[{}]}', "$._outcomes", "no more"),
        ("json", '{"_examples":[]}', "$._examples", "looks like ujson"),
        ("json", '{"_label_simple":1}', "$._label_simple", "looks like ujson"),
        ("dsjson", '{"_meta":{},"_examples":[]}', "$._meta", "looks like ujson"),
        ("dsjson", '{"_label":1,"a":1}', "$._label", "looks like legacy JSON"),
        ("dsjson", f"{{{MULTI}}}", "$._multi", "looks like legacy JSON"),
        ("json", json.dumps(make_cb_event()), "$.c._multi", "looks like DSJSON"),
        ("json", '{"_outcomes":[{}]}', "$._outcomes", "looks like DSJSON"),
        ("ujson", json.dumps(make_cb_event()), "$._label_cost", "looks like DSJSON"),
        ("ujson", '{"_label":1}', "$._label", "looks like legacy JSON"),
    ],
)
def test_invalid_legacy_line_error_names_path_and_cause(format_spec, line, path, expected_message):
    with pytest.raises(vwjson.ParseError) as raised:
        vwjson.parse(line, **parse_format_spec(format_spec))
    assert (raised.value.line, raised.value.path) == (1, path)
    assert expected_message in raised.value.message


def test_event_without_actions_is_skipped_and_does_not_set_label_type():
    ccb_event = {"c": {"_multi": [{}], "_slots": [{}]}}
    text = to_json_lines({"c": {"a": 1, "_multi": []}}, ccb_event)
    batch = vwjson.parse(text, format="dsjson")
    assert (batch.label_type, batch.n_examples, batch.skipped) == ("ccb", 3, {"skip": 1})
    assert vwjson.parse(text, format="dsjson", include_skipped=True).n_examples == 4


def read_bug_report(number, format="dsjson", **options):
    (path,) = (SHARED_DIRECTORY / "data/reports").glob(f"{number:02}-*")
    return vwjson.read(path, format=format, on_error="skip", **options)


@requires_shared_data
def test_inputs_from_public_bug_reports_are_read_correctly():
    assert "bare NaN" in str(read_bug_report(1).errors[0])
    assert read_bug_report(1)[0].examples[1].label["cost"] == -2
    assert read_bug_report(2, "json").labels["label"].tolist() == [1, 0]
    assert read_bug_report(3, "json", label_type="multiclass").labels["weight"].tolist() == [1, 0.5]
    assert read_bug_report(5).labels["weight"].tolist() == [4, 4, 4, 1, 1, 1]
    assert (read_bug_report(5).errors[0].line, read_bug_report(5).errors[0].path) == (3, "$.pdrop")
    assert (len(read_bug_report(6)), read_bug_report(6).skipped) == (1, {"checkpoint": 1})
    assert (len(read_bug_report(7)), read_bug_report(7).errors[0].line) == (2, 2)
    assert (len(read_bug_report(8)), read_bug_report(8).skipped) == (
        1,
        {"skip": 1, "no_examples": 1},
    )
    slot = read_bug_report(10, label_type="ccb")[0].examples[-1]
    assert slot.label == {"cost": -2, "actions": [1], "probabilities": [0.75]}
    assert read_bug_report(11).example_offsets.tolist() == [0, 1, 1, 1, 2]
    assert (read_bug_report(13).n_examples, read_bug_report(13).labels["labelled"].any()) == (
        6,
        False,
    )
    assert read_bug_report(15, "json").indices.tolist() == [157451, 232210, 232210, 4053]
    assert read_bug_report(16, "json").indices.tolist()[:3] == [175438] * 3
    assert list(map(str, read_bug_report(20, "json").values)) == ["1.2345679e+19", "1.2345679e+23"]
