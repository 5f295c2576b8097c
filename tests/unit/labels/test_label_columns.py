"""ujson labels as columns."""

import pickle
from math import nan

import numpy as np
import pytest

import vwjson
from tests.support.events import to_json_lines
from tests.support.label_cases import ACTION, LABEL_CASES, SHARED, make_labelled_event
from vwjson import Field, Kind, LabelType, Refers, Role


def get_label_column(batch, name):
    values = batch.labels[name]
    return values.tolist() if isinstance(values, np.ndarray) else [row.tolist() for row in values]


@pytest.mark.parametrize("name", vwjson.label_types())
def test_label_of_each_type_gives_expected_columns(name):
    labels, expected = LABEL_CASES[name]
    batch = vwjson.parse(make_labelled_event(name, *labels) * 2)
    assert batch.label_type == name
    for selection in (batch[:1], batch[1:], pickle.loads(pickle.dumps(batch))[[1]]):
        np.testing.assert_equal(
            {key: get_label_column(selection, key) for key in expected}, expected
        )


SLOT = {"type": "slot"}


@pytest.mark.parametrize(
    ("text", "path", "expected_message"),
    [
        (make_labelled_event("simple", "1"), "[0]._label_simple", 'a number or "NaN"'),
        (
            make_labelled_event("simple", {"wieght": 1}),
            "[0]._label_simple.wieght",
            'did you mean "weight"',
        ),
        (make_labelled_event("multiclass", -1), "[0]._label_multiclass", "an integer"),
        (make_labelled_event("multiclass", 2.5), "[0]._label_multiclass", "an integer"),
        (
            make_labelled_event("multilabel", {"labels": []}),
            "[0]._label_multilabel",
            "not an object",
        ),
        (make_labelled_event("nolabel", {"a": 1}), "[0]._label_nolabel.a", "an empty object"),
        (make_labelled_event("cs", ACTION), "[0]._label_cs.type", "several examples"),
        (
            make_labelled_event("cb", {"type": "shard"}),
            "[0]._label_cb.type",
            'did you mean "shared"',
        ),
        (make_labelled_event("cb", SLOT), "[0]._label_cb.type", "shared or action"),
        (make_labelled_event("cb", ACTION, SHARED), "[1]._label_cb", "in the order"),
        (make_labelled_event("cb", {"cost": 1, "costs": []}), "[0]._label_cb.costs", "replaces"),
        (make_labelled_event("cb", SHARED, {"costs": []}), "[1]._label_cb.costs", "type is none"),
        (make_labelled_event("ccb", {}), "[0]._label_ccb", '"type"'),
        (make_labelled_event("ccb", ACTION, {**SLOT, "_a": [0]}), "[1]._label_ccb", "one length"),
        (
            make_labelled_event("ccb", ACTION, {**SLOT, "_inc": [1]}),
            "[1]._label_ccb._inc[0]",
            "actions of this",
        ),
        (make_labelled_event("slates", ACTION, SLOT), "[0]._label_slates", "_slot_id"),
        (
            make_labelled_event("slates", {**ACTION, "_slot_id": 1}, SLOT),
            "[0]._label_slates._slot_id",
            "slot",
        ),
        (
            make_labelled_event(
                "slates", {**ACTION, "_slot_id": 0}, SLOT, {**SLOT, "_a": [0], "_p": [1]}
            ),
            "[2]._label_slates._a[0]",
            "of this slot",
        ),
    ],
)
def test_invalid_label_error_names_path_and_cause(text, path, expected_message):
    with pytest.raises(vwjson.ParseError) as raised:
        vwjson.parse(text)
    assert raised.value.path == "$._examples" + path
    assert expected_message in raised.value.message


def test_second_label_type_error_names_both_lines():
    with pytest.raises(vwjson.ParseError, match=r":3: .*simple label, as at line 2 .*found a cb"):
        vwjson.parse(to_json_lines({}, {"_label_simple": 1}, {"_label_cb": {}}))
    with pytest.raises(vwjson.ParseError, match="as label_type says"):
        vwjson.parse('{"_label_simple":1}', label_type="cb")


def test_events_before_first_label_get_default_rows():
    batch = vwjson.parse(to_json_lines({}, {"_label_simple": 1}, {}))
    np.testing.assert_equal(batch.labels["label"], [nan, 1, nan])
    assert vwjson.parse("{}").label_type is None
    assert vwjson.parse("{}", label_type="simple").labels["weight"].tolist() == [1]


@pytest.mark.parametrize(
    "define",
    [
        lambda: vwjson.register_label_type(LabelType("cb")),
        lambda: LabelType('a"b'),
        lambda: LabelType("x", (Field("a"), Field("a"))),
        lambda: LabelType("x", tuple(Field(f"f{i}") for i in range(31))),
        lambda: LabelType("x", (Field("a"),), shorthand="b"),
        lambda: LabelType("x", (Field("a", same_length="b"), Field("b"))),
        lambda: LabelType("x", roles=(Role.SLOT,)),
        lambda: Field("a", Kind.RECORD),
        lambda: Field("a", Kind.INTEGER, refers=Refers.ACTION_OF_SLOT),
    ],
)
def test_invalid_label_type_definition_raises_value_error(define):
    with pytest.raises(ValueError, match=r"invalid (field|label type)|already"):
        define()
