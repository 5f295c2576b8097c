"""`Records`: how a mapping translates each field, and how misspelled paths are detected."""

import gzip
import io
import json
import os
import pickle
import threading

import numpy as np
import pytest

import vwjson
from tests.support.events import to_json_lines
from tests.support.record_samples import (
    CB_LABEL,
    CLICK_MAPPING,
    RECORD_CASES,
    convert_to_ujson,
    make_click_records,
)
from vwjson import Records
from vwjson.scan.prescans import missing_fields

pytestmark = pytest.mark.usefixtures("in_tmp_path")


@pytest.mark.parametrize(("mapping", "record", "ujson"), RECORD_CASES)
def test_record_converts_to_expected_ujson(mapping, record, ujson):
    records = Records(**mapping)
    written = convert_to_ujson([record], records)
    assert json.loads(written) == ujson
    for options in ({}, {"chain_hash": True, "hash": "all", "hash_seed": 3, "names": True}):
        expected = vwjson.parse(written, **options)
        assert vwjson.parse(record, format=records, **options) == expected
        assert vwjson.parse(json.dumps(record, indent=1), format=records, **options) == expected


@pytest.mark.parametrize(
    ("mapping", "text", "path", "message"),
    [
        ({}, '{"n":NaN,"m":NaN,"u":{"a":-Infinity}}', "$.u.a", "float32, found -Infinity"),
        ({}, '{"u":{"v":[1,null,"x"]}}', "$.u.v[2]", "a number among numbers"),
        ({}, '{"v":[[1]]}', "$.v[0]", "flatten it"),
        ({}, '{"v":[1,2,true]}', "$.v[2]", "write 1 and 0"),
        ({}, '{"n":NaN,"v":', "$.v", "cut off"),
        ({}, "7", "$", "a record, which is an object"),
        ({"label": "y"}, '{"a":1,"y":"cat"}', "$.y", "classes="),
        ({"label": "y"}, '{"y":1,"y":2}', "$.y", "once"),
        ({"label": "y"}, '{"y":{"label":1}}', "$.y", "not an object"),
        ({"label": "y", "classes": ["dog"]}, '{"y":"cat"}', "$.y", "one of the classes"),
        ({"label": CB_LABEL}, '{"p":1,"shown":-1,"result":{"cost":0}}', "$.shown", "an integer"),
        ({"label": "l.y"}, '{"l":[{"y":1}]}', "$.l[0].y", "outside any array"),
        ({"tag": "t"}, '{"t":[1]}', "$.t", "a tag"),
        ({"categorical": "id"}, '{"id":1.2345678901234567e18}', "$.id", "last digits"),
        ({"namespaces": {"n": ["a", "b"]}}, '{"a":[1],"b":[2]}', "$.b", "one vector"),
        ({"namespaces": {"n": "u"}}, '{"u":{"k":1,"a":1e39}}', "$.u.a", "float32"),
    ],
)
def test_bad_record_error_has_path_in_record(mapping, text, path, message):
    records = Records(**mapping).with_optional_paths()
    batch = vwjson.parse(f'{{"z":1}}\n{text}\n{{"z":2}}', format=records, on_error="skip")
    (error,) = batch.errors
    assert (len(batch), error.line, error.path) == (2, 2, path)
    assert message in error.message


def test_long_paths_are_rejected_before_quadratic_memory_use():
    record = {"k" * 1_000_000: {f"{n}": {} for n in range(1000)}}
    with pytest.raises(vwjson.ParseError, match="bytes in the paths"):
        vwjson.parse(record, format="records")


@pytest.mark.parametrize(
    ("mapping", "message"),
    [
        ({"label": "y", "categorical": "y"}, "would be a feature too"),
        ({"drop": "y", "meta": "y"}, "cannot be in meta"),
        ({"namespaces": {"a": "x", "b": "x"}}, "namespaces a and b"),
        ({"namespaces": ["x"]}, "must be a dict"),
        ({"drop": [3]}, "paths as strings"),
        ({"optional": "x"}, "no other argument"),
        ({"classes": ["a"]}, "requires label"),
        ({"label": "y", "classes": {"a", "b"}}, "fixed order"),
        ({"label": "y", "classes": [1, 1.0]}, "twice"),
        ({"label": {"reward": "y"}}, "no label type has"),
        ({"label": {"labels": "y"}, "weight": "w"}, "has no weight"),
    ],
)
def test_contradictory_mapping_is_rejected(mapping, message):
    with pytest.raises((TypeError, ValueError), match=message):
        vwjson.parse({"y": 1, "w": 1}, format=Records(**mapping))


def test_mapping_supports_equality_pickle_and_repr():
    assert pickle.loads(pickle.dumps(CLICK_MAPPING)) == CLICK_MAPPING != Records(label="clicked")
    assert eval(repr(CLICK_MAPPING)) == CLICK_MAPPING


@pytest.mark.parametrize(
    ("mapping", "suggestion"),
    [
        ({"label": "Clicked"}, "clicked"),
        ({"drop": "mail"}, "user.mail"),
        ({"categorical": "user.idd"}, "user.id"),
        ({"namespaces": {"n": "prize"}}, "price"),
    ],
)
def test_misspelled_path_raises_before_first_event(mapping, suggestion, tmp_path):
    text = to_json_lines(*make_click_records(3000))
    records = Records(**mapping)
    (tmp_path / "log.json").write_text(text)
    for source in ("log.json", io.BytesIO(text.encode()), make_click_records(5)):
        with pytest.raises(ValueError, match=f'no such field; did you mean "{suggestion}"'):
            next(vwjson.iter_batches(source, 1, format=records, on_error="skip"))
    with pytest.raises(ValueError, match="no such field"):
        vwjson.parse(make_click_records(1)[0], format=records)
    with pytest.raises(ValueError, match="no such field"):
        vwjson.convert("log.json", "out.json", format=records)
    assert not (tmp_path / "out.json").exists()


def test_rare_field_is_found_in_any_file_or_shard(tmp_path):
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs/a.json").write_text(to_json_lines(*make_click_records(3000)))
    (tmp_path / "logs/b.json").write_text(to_json_lines({"rare": 1}))
    records = Records(drop="rare")
    assert sum(len(vwjson.read("logs", format=records, shard=(i, 3))) for i in range(3)) == 3001
    assert len(vwjson.read("logs/a.json", format=Records(drop="rare", optional="rare"))) == 3000
    assert len(vwjson.parse("", format=records)) == 0
    with pytest.raises(vwjson.ParseError, match="cut off"):
        vwjson.parse('{"rare": 1', format=records)


def test_path_validation_of_stream_loses_no_data(tmp_path, monkeypatch):
    text = to_json_lines(*make_click_records(3000), {"rare": 1}, *make_click_records(3000)).encode()
    records = Records(drop="rare")
    expected = vwjson.parse(text, format=records)
    os.mkfifo("pipe")
    threading.Thread(target=(tmp_path / "pipe").write_bytes, args=[gzip.compress(text)]).start()
    assert (vwjson.read("pipe", format=records), len(expected)) == (expected, 6001)
    monkeypatch.setattr(missing_fields, "MAX_BUFFERED_BYTES", 100_000)
    with pytest.raises(ValueError, match=r"of the stream have no such field.*optional="):
        vwjson.read(io.BytesIO(text), format=records)


def test_dicts_are_parsed_as_ujson():
    event = {"_label_simple": np.int64(1), "v": np.array([0.5, 2], np.float32)}
    expected = vwjson.parse('{"_label_simple": 1, "v": [0.5, 2]}\n' * 200)
    assert vwjson.parse([event] * 200) == vwjson.read([event] * 200) == expected
    assert (vwjson.parse(event), len(vwjson.parse([]))) == (expected[:1], 0)
    with pytest.raises(vwjson.ParseError, match=r"<data>:2: .* a set in 'a'"):
        vwjson.parse([event, {"a": {1}}])
