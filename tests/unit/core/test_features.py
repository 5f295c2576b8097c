"""Features, tags and metadata in ujson. The differential tests compare the hashes with VW's."""

import json

import numpy as np
import pytest

import vwjson
from tests.support.events import to_json_lines


def parse_features(text, **options):
    batch = vwjson.parse(text, **options)
    return list(zip(batch.indices.tolist(), batch.values.tolist(), strict=True))


@pytest.mark.parametrize(
    ("text", "options", "expected_index"),
    [
        ('{"a":1}', {}, 92594),
        ('{"a":1}', {"bits": 32}, 1009084850),
        ('{"a":1}', {"bits": 1}, 0),
        ('{"a":1}', {"hash": "all"}, 125586),
        ('{"a":1}', {"hash_seed": 5}, 66185),
        ('{"a":1}', {"vw_args": "--cb_adf -q ab --hash_seed=5 -b32"}, 3873505929),
        ('{"x":{"ns":{" a ":true}}}', {}, 180474),
        ('{"ns":{"007":1}}', {}, 120351),
        ('{"4294967297":1}', {}, 1),
        ('{"ns":{"\\u00e9":1}}', {}, 6385),
        ('{"a\\u0000b":1}', {}, 92594),
        ('{"ns":{"k":"v"}}', {}, 119500),
        ('{"ns":{"k":"a b:c"}}', {"vw_args": ["--chain_hash"]}, 114702),
        ('{"ns":{"_text":"b:c"}}', {}, 113103),
    ],
)
def test_feature_hashes_to_known_index(text, options, expected_index):
    assert parse_features(text, **options) == [(expected_index, 1.0)]


def test_zero_false_and_null_give_no_feature():
    assert parse_features('{"a":0,"b":false,"c":null,"d":-0.0,"e":1e-60,"f":[],"g":{}}') == []


def test_duplicate_features_stay_in_document_order():
    assert parse_features('{"3":1,"1":2,"3":4}') == [(3, 1), (1, 2), (3, 4)]


def test_array_position_advances_only_for_numbers():
    actual = parse_features('{"100":[5,null,{"7":[9],"8":["20"]},0,6]}')
    assert actual == [(100, 5), (7, 9), (28, 1), (102, 6)]


def test_string_in_array_is_hashed_as_word():
    assert parse_features('{"t":["red","a:b"]}') == parse_features('{"t":{"_text":"red a|b"}}')
    assert parse_features('{"t":["a b"]}') == parse_features('{"t":{"a_b":1}}')


def test_integer_of_any_length_is_read_as_number():
    large_integer = 123456789012345678901234
    batch = vwjson.parse(
        to_json_lines(
            {"a": 2**64 - 1, "b": -large_integer, "c": 0.5, "_meta_id": [large_integer, -(10**400)]}
        )
    )
    assert batch.values.tolist() == np.float32([2.0**64, -float(large_integer), 0.5]).tolist()
    assert batch.meta[0] == {"id": [large_integer, -(10**400)]}
    assert vwjson.parse('{"_meta_n":%s}' % ("1" + "0" * 5000)).meta[0]["n"] == 10**5000


def test_runs_follow_namespaces_and_never_cross_examples():
    batch = vwjson.parse('{"_examples":[{"a":1,"N":{"b":1,"c":1},"d":1},{"e":1,"é":[1]}]}')
    assert batch.namespace_offsets.tolist() == [0, 1, 3, 4, 5, 6]
    assert batch.run_offsets.tolist() == [0, 3, 5]
    assert batch.feature_groups.tolist() == [32, 78, 78, 32, 32, 195]
    assert batch.namespace_hashes[1] == batch.hashing.namespace_hash("N")


def test_flat_form_equals_examples_form():
    example = {"_label_simple": 0, "_tag": "t", "House": {"rooms": 3}}
    assert vwjson.parse(to_json_lines(example)) == vwjson.parse(
        to_json_lines({"_examples": [example]})
    )


def test_tags_at_any_depth_are_concatenated():
    assert vwjson.parse('{"n":{"_tag":"é "},"_tag":"b"}\n{}').tags == ["é b", ""]


def test_metadata_is_collected_at_every_level():
    event = {
        "_meta": {"a": [1, 2.5, None, True], "b": "x"},
        "_meta_b": {"deep": {}},
        "_examples": [
            {"_meta_id": 7, "N": {"f": 1, "M": {"_meta": {"k": 1, "l": 2}}, "_meta_": 0}},
            {"_meta": {}, "j": [3, {"f": 1}, {"_meta_t": "z"}, 4]},
            {"f": 1},
        ],
    }
    batch = vwjson.parse(json.dumps(event, indent=1))
    assert batch.meta[0] == {"a": [1, 2.5, None, True], "b": {"deep": {}}}
    assert batch.example_meta == [
        {"id": 7, "N": {"M": {"k": 1, "l": 2}, "": 0}},
        {"j": [None, None, {"t": "z"}]},
        {},
    ]
    assert len(batch.indices) == 5


def test_root_metadata_of_flat_event_belongs_to_event():
    batch = vwjson.parse('{"\\u005fmeta\\u005fa":1,"N":{"_meta_b":2}}')
    assert (batch.meta[0], batch.example_meta[0]) == ({"a": 1}, {"N": {"b": 2}})


def test_metadata_and_features_can_be_omitted():
    text = '{"_label_simple":2,"_meta_a":1,"N":{"f":1,"_meta_b":2}}'
    without_meta = vwjson.parse(text, meta=False)
    without_features = vwjson.parse(text, features=False)
    assert (without_meta.meta[0], without_meta.example_meta[0], len(without_meta.indices)) == (
        {},
        {},
        1,
    )
    assert (without_features.meta[0], len(without_features.indices)) == ({"a": 1}, 0)
    assert without_features.labels["label"].tolist() == [2]


def test_lines_without_rows_are_counted_and_can_be_included():
    text = to_json_lines(
        {"_skip": True, "a": 1},
        {"_skip": False, "b": 1},
        "",
        {"_meta": {"reward": 1}, "_examples": []},
        {"_meta": {"checkpoint": "[7]"}, "_examples": []},
    )
    batch = vwjson.parse(text)
    assert (batch.lines.tolist(), batch.blank_lines, len(batch.indices)) == ([2], 1, 1)
    assert batch.skipped == {"skip": 1, "no_examples": 1, "checkpoint": 1}
    batch = vwjson.parse(text, include_skipped=True)
    assert (batch.lines.tolist(), batch.skipped) == ([1, 2, 4, 5], {})
    assert batch.event_kinds.tolist() == [1, 0, 2, 3]
    assert batch.event_offsets.tolist() == [0, 1, 2, 2, 2]
