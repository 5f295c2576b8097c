"""Error messages for invalid lines and options, and the `on_error` policies."""

import pickle

import pytest

import vwjson
from tests.support.events import to_json_lines


def get_parse_error(data, **options):
    with pytest.raises(vwjson.ParseError) as raised:
        vwjson.parse(data, **options)
    return raised.value


def test_parse_error_has_location_and_cause_after_pickling(tmp_path):
    path = tmp_path / "log.json"
    path.write_text(to_json_lines({}, {"_examples": [{}, {"a b": [1, True]}]}))
    with pytest.raises(ValueError) as raised:
        vwjson.read(path)
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.source, error.line, error.found) == (str(path), 2, "true")
    assert str(error) == (
        f'{path}:2: $._examples[1]["a b"][1]: expected a number, a string, an object or null '
        "in an array of features, found true"
    )


@pytest.mark.parametrize(
    ("text", "path", "expected_message"),
    [
        ('{"_lable_simple":1}', "$._lable_simple", 'did you mean "_label_simple"'),
        ('{"n":{"_tags":"a"}}', "$.n._tags", 'did you mean "_tag"'),
        ('{"_examples":[],"a":1}', "$.a", "beside _examples"),
        ('{"_examples":[],"_examples":[]}', "$._examples", "once"),
        ('{"_examples":{}}', "$._examples", "found an object"),
        ('{"_examples":[1]}', "$._examples[0]", "an example"),
        ('{"_examples":[{"_skip":true}]}', "$._examples[0]._skip", "only at the root"),
        ('{"n":{"_label_simple":1}}', "$.n._label_simple", "top of its example"),
        ('{"_label_simple":1,"_label_cb":{}}', "$._label_cb", "one label"),
        ('{"_skip":1}', "$._skip", "true or false"),
        ('{"_meta":[]}', "$._meta", "an object"),
        ('{"_tag":5}', "$._tag", "a string"),
        ('{"_text":5}', "$._text", "a string"),
        ('{"a":1e39}', "$.a", "finite as a float32"),
        ('{"a":[0,-1e999]}', "$.a[1]", "finite as a float32"),
        ('{"a":[[1]]}', "$.a[0]", "found an array"),
        ('{"s":"NaN","a":NaN}', "$.a", "bare NaN"),
        ('{"a":-Infinity}', "$.a", "bare -Infinity"),
        ("{'a':1}", "$", "single quote"),
        ('{"a":1,}', "$", "trailing comma"),
        ('{"a":"\\ud800"}', "$.a", "lone surrogate"),
        ('{"a":"\t"}', "$.a", "control character"),
        ('{"a":01}', "$.a", "JSON"),
        ('{"a":True}', "$.a", "`True}`"),
        ('{"a":1},{"a":1}', "$", "a line of its own"),
        ('{"_id":7}', "$._id", 'as metadata it is "_meta_id"'),
        ('{"n":{"_title":"x"}}', "$.n._title", 'as metadata it is "_meta_title"'),
        ('{"_tag":["a", "b"]}', "$._tag", 'found an array, `["a", "b"]`'),
        ('{"v":[1.5,"NaN",3]}', "$.v[1]", "a number among numbers"),
        ('{"v":["NaN",{"w":["a"]},3]}', "$.v[0]", 'found "NaN"'),
        (b"PK\x03\x04\x14\x00\xe9", "$", "zip or tar"),
        ('[["cat"],"NOUN"]', "$", "--gate"),
        ("// exported, today", "$", "no comments"),
        ('{"a":1} # one', "$", "no comments"),
        ('{"a":1,\n"b":2}', "$", "cut off"),
        ("1 'tag|House price:.23", "$", "VW text"),
        ("label,price\n1,0.23", "$", "CSV"),
        ('"label";"price"', "$", "CSV"),
        ('{"a":"é"}'.encode("latin-1"), "$.a", "Latin-1"),
        ('{"a":"é"}'.encode()[:-3], "$.a", "cut off"),
        ('{"a":1}\n'.encode("utf-16"), "$", "UTF-16"),
        ('{"a":1}\n'.encode("utf-16-le"), "$", "UTF-16"),
        ('{"a":1}\n'.encode("utf-16-be"), "$", "UTF-16"),
        ('{\n "a":1}\n'.encode("utf-16"), "$", "UTF-16"),
    ],
)
def test_invalid_line_error_names_path_and_cause(text, path, expected_message):
    error = get_parse_error(text)
    assert (error.line, error.path) == (1, path)
    assert expected_message in error.message


def test_error_message_escapes_terminal_control_characters():
    assert str(get_parse_error("\x1b[2J\x9b\u202e")).isprintable()


def test_skipped_line_leaves_no_data_in_batch():
    valid_event = {"_label_simple": 1, "_tag": "t", "_meta_a": 1, "n": {"k": "v", "_meta_b": 2}}
    invalid_event = {
        "_examples": [{"_label_cb": {}, **{f"k{i}": "v" for i in range(200)}}, {"_tag": 1}]
    }
    for options in ({}, {"chain_hash": True}, {"names": True}):
        batch = vwjson.parse(
            to_json_lines(invalid_event, valid_event, invalid_event, valid_event),
            on_error="skip",
            **options,
        )
        assert batch == vwjson.parse(to_json_lines(valid_event, valid_event), **options)
        assert [error.line for error in batch.errors] == [1, 3]


def test_error_callback_receives_every_error_in_order():
    errors = []
    batch = vwjson.parse("x\n{}\n" * 1500, on_error=errors.append, block_size=100)
    assert [error.line for error in errors] == list(range(1, 3000, 2))
    assert (len(batch), batch.skipped, len(batch.errors)) == (1500, {"error": 1500}, 1000)


@pytest.mark.parametrize(
    "options",
    [
        {"bits": 0},
        {"bits": 33},
        {"bits": 18.0},
        {"hash": "none"},
        {"hash_seed": -1},
        {"format": "csv"},
        {"label_type": "cats"},
        {"on_error": "ignore"},
        {"threads": 0},
        {"shard": (2, 2)},
        {"meta": ["EventId"]},
        {"vw_args": "-b 20", "bits": 22},
    ],
)
def test_invalid_option_raises_value_error_that_names_it(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        vwjson.parse("{}", **options)


def test_unknown_option_raises_type_error():
    with pytest.raises(TypeError, match="'bit'"):
        vwjson.parse("{}", bit=3)
