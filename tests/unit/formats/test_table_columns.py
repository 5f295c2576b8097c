"""How the columns of pandas, Polars, pyarrow and Parquet tables become ujson."""

import datetime
import decimal
import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import vwjson
from vwjson import Records
from vwjson.inspection.validation import Validator
from vwjson.scan.options import resolve_options
from vwjson.sources.resolve import find_sources

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def convert_to_ujson(source, **mapping):
    vwjson.convert(source, "out.json", format=Records(**mapping), overwrite=True)
    with open("out.json", encoding="utf-8") as file:
        events = list(map(json.loads, file))
    assert vwjson.read("out.json") == vwjson.read(source, format=Records(**mapping))
    return events


INTEGER_TYPES = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
DAY = datetime.date(2026, 5, 4)


@pytest.mark.parametrize(
    ("array", "mapping", "expected"),
    [
        *(
            (pa.array([np.iinfo(type_name).min], type_name), {}, {"x": np.iinfo(type_name).min})
            for type_name in INTEGER_TYPES
        ),
        *(
            (pa.array([np.iinfo(type_name).max], type_name), {}, {"x": np.iinfo(type_name).max})
            for type_name in INTEGER_TYPES
        ),
        (pa.array([0.1], pa.float32()), {}, {"x": 0.1}),
        (pa.array(np.array([0.5], np.float16)), {}, {"x": 0.5}),
        (pa.array([np.nan]), {}, {}),
        (pa.nulls(1), {}, {}),
        (pa.array([decimal.Decimal("1.50")]), {}, {"x": 1.5}),
        (pa.array([decimal.Decimal(10**30)]), {"categorical": "x"}, {"x": str(10**30)}),
        (pa.array(["longer than a view"], pa.string_view()), {}, {"x": "longer than a view"}),
        (pa.array([7]).dictionary_encode(), {}, {"x": "7"}),
        (pa.array([7]).dictionary_encode(), {"label": "x"}, {"_label_simple": 7}),
        (pa.array([[1, np.nan, 3]], pa.list_(pa.float32(), 3)), {}, {"x": [1, 0, 3]}),
        (pa.array([[(1, 2.5)]], pa.map_(pa.int8(), pa.float64())), {}, {"x": {"1": 2.5}}),
        (
            pa.array([[("a", "b"), ("mail", "m")]], pa.map_(pa.string(), pa.string())),
            {"drop": "x.mail"},
            {"x": {"a": "b"}},
        ),
        (pa.array([DAY]), {"meta": "x"}, {"_meta": {"x": "2026-05-04"}}),
        (pa.array([DAY]), {"categorical": "x"}, {"x": "2026-05-04"}),
        (pa.array([{"day": DAY, "n": 1}]), {"drop": "x.day"}, {"x": {"n": 1}}),
        (pa.array([[{"day": DAY}]]), {"drop": "x.day"}, {"x": [{}]}),
        (pa.array([b"\xff"]), {"drop": "x"}, {}),
    ],
    ids=lambda value: str(value.type) if hasattr(value, "type") else "",
)
def test_column_of_each_type_converts_to_expected_ujson(array, mapping, expected):
    assert convert_to_ujson(pa.table({"x": array}), **mapping) == [expected]


@pytest.mark.parametrize(
    ("value", "expected_hint"),
    [(datetime.datetime(2026, 5, 4), "meta="), (DAY, "meta="), (b"\xff", "drop=")],
)
@pytest.mark.parametrize("make_table", [pd.DataFrame, pl.DataFrame, pa.Table.from_pylist, list])
def test_column_of_unsupported_type_raises_parse_error_with_hint(value, expected_hint, make_table):
    rows = [{"n": 1, "seen": {"at": value}}]
    with pytest.raises(vwjson.ParseError, match=f'"seen.at", of type .*{expected_hint}'):
        vwjson.read(make_table(rows), format="records", on_error="skip")
    assert convert_to_ujson(make_table(rows), drop="seen") == [{"n": 1}]


def test_pandas_frame_with_index_and_extension_types_converts():
    frame = pd.DataFrame(
        {
            "user": [123, None],
            0: pd.array([1, None], "Int64"),
            "age": pd.cut([5, 50], [0, 18, 99]),
            "grade": pd.Categorical([3, None]),
            "model": [object(), object()],
            "at": pd.to_datetime(["2026-05-04", None]),
        },
        index=pd.Index(["a", "b"], name="key"),
    )
    mapping = {"categorical": "user", "drop": ["model", "at"]}
    expected = [{"user": "123", "0": 1, "age": "(0, 18]", "grade": "3"}, {"age": "(18, 99]"}]
    assert convert_to_ujson(frame, **mapping) == expected
    assert [event["_tag"] for event in convert_to_ujson(frame, **mapping, tag="key")] == ["a", "b"]
    assert len(vwjson.read(frame[["at"]], format=Records(drop="at"))) == 2
    assert len(vwjson.read(frame[:0], format=Records(**mapping))) == 0
    dicts = frame.drop(columns=["age", "grade"]).to_dict("records")
    assert convert_to_ujson(dicts, **mapping) == [{"user": "123", "0": 1}, {}]
    with pytest.raises(vwjson.ParseError, match=r'"mixed", of type object.*make text'):
        vwjson.read(pd.DataFrame({"mixed": [1, "a"]}), format="records")
    with pytest.raises(TypeError, match="Records"):
        vwjson.read(frame)
    with pytest.raises(TypeError, match="convert"):
        vwjson.migrate(frame, "out")


def test_invalid_row_is_reported_by_number_and_skipped_alone():
    frame = pd.DataFrame({"y": [1.0] * 900, "w": 1.0, "x": np.arange(900.0)})
    frame.loc[700, "x"] = np.inf
    frame.loc[800, "w"] = -1
    records = Records(label="y", weight="w")
    with pytest.raises(vwjson.ParseError, match=r"<DataFrame>:701: \$\.x: .*finite"):
        vwjson.read(frame, format=records, block_size=999)
    batch = vwjson.read(frame, format=records, block_size=999, on_error="skip")
    assert (batch, batch.skipped) == (vwjson.read(frame.drop(700), format=records), {"error": 1})
    problem_groups = Validator(find_sources(frame), resolve_options(format=records)).iter_findings()
    assert [(problem.line, problem.path) for group in problem_groups for problem in group] == [
        (701, "$.x"),
        (801, "$.w"),
    ]


def test_role_of_object_applies_to_its_flattened_columns():
    rows = [
        {"y": 1, "y.mean": 2, "user": {"mail": "x", "id": 7}, "out": {"paid": 3}, "g": {"n": 4}}
    ]
    mapping = {"label": "y", "drop": "user", "meta": "out", "categorical": ["user.id", "g"]}
    expected = {
        "_label_simple": 1,
        "_meta": {"out.paid": 3},
        "y.mean": 2,
        "user.id": "7",
        "g.n": "4",
    }
    frame = pd.json_normalize(rows)
    assert (
        convert_to_ujson(frame, **mapping)
        == convert_to_ujson(frame.to_dict("records"), **mapping)
        == [expected]
    )


def test_frame_and_its_parquet_file_give_same_ujson(tmp_path):
    frame = pd.DataFrame({"shop": pd.Categorical([7, 8]), "a": 1}, pd.Index([5, 9], name="uid"))
    frame.to_parquet(tmp_path / "a.parquet")
    for mapping in {}, {"tag": "uid"}:
        assert convert_to_ujson(tmp_path / "a.parquet", **mapping) == convert_to_ujson(
            frame, **mapping
        )


def test_parquet_file_without_label_column_raises_parse_error(tmp_path):
    for name in "y", "clicked":
        pd.DataFrame({name: [1], "a": [2]}).to_parquet(tmp_path / f"{name}.parquet")
    with pytest.raises(vwjson.ParseError, match=r'clicked\.parquet.*the label "y"'):
        vwjson.read(tmp_path, format=Records(label="y"))
    assert len(vwjson.read(tmp_path, format=Records(label="y", optional="y"))) == 2


def test_categorical_column_accepts_mixed_types_and_rejects_imprecise_floats():
    mixed = pd.DataFrame({"zip": [1234, "K1A", None]})
    assert convert_to_ujson(mixed, categorical="zip") == [{"zip": "1234"}, {"zip": "K1A"}, {}]
    with pytest.raises(vwjson.ParseError, match="lost the last digits"):
        convert_to_ujson(pd.DataFrame({"id": np.float32([123456789])}), categorical="id")
