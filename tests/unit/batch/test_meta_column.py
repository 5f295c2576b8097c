"""`Batch.meta_column`: type inference, paths and errors."""

import json
import random

import numpy as np
import pytest

import vwjson
from tests.support.events import make_cb_event, to_json_lines

MISSING = object()


def parse_meta_values(*values):
    return vwjson.parse(
        to_json_lines(*({} if value is MISSING else {"_meta_k": value} for value in values))
    )


def test_dsjson_keys_keep_their_types_when_absent_from_a_slice():
    batch = vwjson.parse(
        to_json_lines(make_cb_event(0), make_cb_event(1, p=[1, "NaN"])), format="dsjson"
    )[:2]
    assert list(batch.meta_column("EventId")) == ["e0", "e1"]
    assert list(batch.meta_column("Timestamp")) == ["", ""]
    assert batch.meta_column("a").values.tolist() == [2, 1, 2, 1]
    np.testing.assert_array_equal(batch.meta_column("p").values, [0.75, 0.25, 1, np.nan])
    assert np.isnan(batch.meta_column("pdrop")).all()


@pytest.mark.parametrize(
    ("values", "expected", "dtype"),
    [
        ([2**62 + 1, -5], [2**62 + 1, -5], np.int64),
        ([1, -1, MISSING, None], [1, -1, np.nan, np.nan], np.float64),
        ([1, 0.1, MISSING, 2**53, 1e30], [1, 0.1, np.nan, 2.0**53, 1e30], np.float64),
        ([True, False], [True, False], bool),
        ([True, MISSING, False], [1, np.nan, 0], np.float64),
    ],
)
def test_scalars_are_exact(values, expected, dtype):
    column = parse_meta_values(*values).meta_column("k")
    np.testing.assert_array_equal(column, np.array(expected, dtype), strict=True)


def test_strings_and_lists_are_decoded():
    assert list(parse_meta_values('é"\n', MISSING, "nan").meta_column("k")) == ['é"\n', "", "nan"]
    assert list(parse_meta_values(["x", "yz"], [], None).meta_column("k")) == [["x", "yz"], [], []]
    assert parse_meta_values([1, 2], MISSING, [3]).meta_column("k") == [[1, 2], [], [3]]
    assert parse_meta_values([1], [2]).meta_column("k", list[float]).values.dtype == np.float64


def test_mixed_values_are_returned_as_source_json():
    batch = vwjson.parse('{"_meta_k": 1.50 }\n{"_meta_k":"a"}\n{"_meta":{"k":{"b": [1, "c d"]} }}')
    assert list(batch.meta_column("k")) == ["1.50", "a", '{"b":[1,"c d"]}']


def test_lookup_supports_paths_escaped_keys_and_duplicate_keys():
    batch = vwjson.parse('{"_meta":{"o":[{"v":1},{"v":2}],"\\u006b":1,"k":2}}\n{"_meta_o":3}')
    assert batch.meta_column(("o", 1, "v"), int).tolist() == [2, -1]
    assert batch.meta_column(("o", 2, "v"), int | None).tolist() == [-1, -1]
    assert batch.meta_column("k", int).tolist() == [2, -1]


@pytest.mark.parametrize(
    ("column_type", "valid_value", "invalid_value"),
    [(int, 1, 1.5), (int, 1, [1]), (float, 1, "x"), (list[int], [], 1), (list[int], [], [1, True])],
)
def test_value_of_wrong_type_raises_with_position(column_type, valid_value, invalid_value):
    with pytest.raises(vwjson.ParseError) as exc_info:
        parse_meta_values(valid_value, MISSING, invalid_value, valid_value).meta_column(
            "k", column_type
        )
    assert (exc_info.value.line, exc_info.value.path) == (3, "$._meta.k")
    assert exc_info.value.found == to_json_lines(invalid_value).strip()


@pytest.mark.parametrize("arguments", [(3.5,), ((),), (("o", -1),), ("k", dict)])
def test_invalid_arguments_raise(arguments):
    with pytest.raises(ValueError, match=r"key must be|type must be"):
        parse_meta_values(1).meta_column(*arguments)


def test_random_values_equal_decoded_metadata():
    rng = random.Random(0)

    def generate_value(depth):
        if depth and rng.random() < 0.5:
            items = [generate_value(depth - 1) for _ in range(rng.randrange(4))]
            return items if rng.random() < 0.5 else dict(zip("k\\é", items, strict=False))
        return rng.choice([None, True, rng.random(), rng.getrandbits(70), '"\\k', 7])

    events = [
        json.dumps({"_meta": {"j": generate_value(3), "k": generate_value(3)}}) for _ in range(300)
    ]
    batch = vwjson.parse(to_json_lines(*events))
    for text, meta in zip(batch.meta_column("k", str), batch.meta, strict=True):
        assert meta["k"] == (text if isinstance(meta["k"], str) else json.loads(text or "null"))


@pytest.mark.parametrize("large_integer", [2**53 + 1, -(2**53) - 1, 2**64 - 1, 10**30])
def test_integer_without_exact_dtype_is_returned_as_text(large_integer):
    assert parse_meta_values(large_integer, MISSING).meta_column("k") == [str(large_integer), ""]
    assert parse_meta_values(large_integer, 0.5).meta_column("k") == [str(large_integer), "0.5"]
    assert parse_meta_values([large_integer, None]).meta_column("k") == [[str(large_integer), ""]]


def test_null_in_integer_list_is_nan_or_an_error():
    np.testing.assert_array_equal(parse_meta_values([-1, None]).meta_column("k")[0], [-1, np.nan])
    with pytest.raises(vwjson.ParseError, match="each item an integer"):
        vwjson.parse('{"_meta_a": [1, null]}').meta_column("a")


def test_arrow_column_with_nulls_keeps_integers_exact():
    table = parse_meta_values(2**62 + 1, MISSING).to_arrow(meta=["k"])
    assert table["k"].to_pylist() == [2**62 + 1, None]
