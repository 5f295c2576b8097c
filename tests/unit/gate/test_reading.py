"""Reading GATE exports and instances, hashed and indexed."""

import gzip
import hashlib
import json
import math
import pickle

import numpy as np
import pytest

import vwjson
from tests.support.gate_exports import (
    index_export,
    make_attribute,
    make_numeric_task,
    make_sentiment_task,
    make_tagging_task,
    write_example_export,
    write_export,
)
from tests.support.gate_samples import MIXED_ATTRIBUTES, MIXED_INSTANCES
from tests.support.markers import requires_shared_data
from tests.support.paths import REPOSITORY_ROOT, SHARED_DIRECTORY
from vwjson import gate

SENTENCES = [([["x"], ["y"], ["x"]], ["O", "PER|B", "O"]), ([], []), ([["y"]], ["PER|B"])]


def load_meta(path):
    return gate.Meta.load(path.with_name("crvd.meta.json"))


def to_lists(arrays):
    return [array.tolist() for array in arrays]


@pytest.fixture
def mixed_export(tmp_path):
    return write_export(tmp_path, MIXED_ATTRIBUTES, MIXED_INSTANCES, is_sequence=False)


@pytest.fixture
def sequence_export(tmp_path):
    return write_export(tmp_path, [make_attribute("word")], SENTENCES, is_sequence=True)


@requires_shared_data
@pytest.mark.parametrize("name", ["class-ionosphere", "class-ngram-sp1", "seq-pos1"])
def test_read_indexed_matches_gate_library_on_samples(name):
    stem = SHARED_DIRECTORY / "data/gate" / name
    expected = json.loads(stem.with_suffix(".expected.json").read_bytes())
    indexed = gate.read_indexed(stem.with_suffix(".data.json"))
    meta = indexed.meta
    first_three = indexed[:3]
    assert list(meta.labels) == expected["labels"]
    assert expected["vocabs"] == {
        key: {"size": len(words), "first": list(words[:12])}
        for key, (words, _) in meta.vocabularies.items()
    }
    assert first_three.tolist() == expected["converted"]
    reshaped = {
        "features": to_lists(first_three.features()),
        "targets": first_three.padded_targets().tolist(),
    }
    assert reshaped == expected["reshaped"]
    first_instance = gate.parse_indexed(json.dumps(expected["original"][0][0]), meta)
    assert to_lists(first_instance.features()) == expected["apply_batch_of_first"]
    text = "".join(json.dumps(i, separators=(",", ":")) + "\n" for i in indexed.tolist())
    assert hashlib.sha256(text.encode()).hexdigest() == expected["all_converted"]["sha256"]


@pytest.mark.parametrize("make_task", [make_tagging_task, make_sentiment_task, make_numeric_task])
def test_read_indexed_matches_python_reference_on_generated_exports(make_task, tmp_path):
    path = make_task().write_export(tmp_path, 60)
    indexed = gate.read_indexed(path, block_size=3000, threads=2)
    expected = index_export(path, indexed.meta)
    assert indexed.tolist() == expected
    assert indexed[[40, 3]].tolist() == [expected[40], expected[3]]
    shards = [gate.read_indexed(path, shard=(i, 3)).tolist() for i in range(3)]
    assert all(shards) and [instance for shard in shards for instance in shard] == expected


def test_example_export_equals_generator_output(tmp_path):
    write_example_export(tmp_path)
    for name in ("crvd.data.json", "crvd.meta.json"):
        assert (tmp_path / name).read_bytes() == (
            REPOSITORY_ROOT / "examples/data/tagger" / name
        ).read_bytes()


def test_vocabulary_is_ordered_by_count_then_code_point(mixed_export):
    indexed = gate.read_indexed(mixed_export)
    assert indexed.meta.vocabularies[""].words == ("", "<<oov>>", "b", "a", "Z", "é")
    assert indexed.meta.labels == ("no", "7")
    assert to_lists(indexed.features()) == [
        [2, 0, 3],
        [2.5, 0, 1e-5],
        [1, 0, 0],
        [[3, 2, 5], [0, 0, 0], [2, 4, 0]],
    ]
    assert indexed.features(pad_left=True)[3].tolist() == [[3, 2, 5], [0, 0, 0], [0, 2, 4]]
    assert indexed.padded_targets().tolist() == [1, 0, 0]
    with pytest.raises(ValueError, match="need features"):
        indexed.tensor()


def test_sequences_are_padded(sequence_export):
    indexed = gate.read_indexed(sequence_export)
    assert to_lists(indexed.features()) == [[[2, 3, 2], [0, 0, 0], [3, 0, 0]]]
    assert indexed.padded_targets().tolist() == [[0, 1, 0], [-1, -1, -1], [1, -1, -1]]
    assert indexed.padded_targets(pad_left=True)[2].tolist() == [-1, -1, 1]
    assert indexed.tensor().shape == (3, 1, 3)
    assert gate.parse_indexed('[["y"],["new"]]', indexed.meta).tensor().tolist() == [[[3, 1]]]
    assert gate.parse_indexed("[]", indexed.meta).tensor().shape == (1, 1, 0)


def test_tensor_supports_numeric_and_list_columns(tmp_path):
    meta = load_meta(make_numeric_task(2).write_export(tmp_path, 5))
    tensor = gate.parse_indexed('["NaN","-Infinity"]', meta).tensor()
    np.testing.assert_array_equal(tensor, [[math.nan, -math.inf]])
    attributes = [make_attribute("a", "N"), make_attribute("b", listsep=";")]
    path = write_export(tmp_path, attributes, [([["x"], ["x", "y"]], "t")], is_sequence=False)
    assert gate.read_indexed(path).tensor().tolist() == [[[2, 0], [2, 3]]]


@pytest.mark.parametrize(
    ("settings", "expected_digits"),
    [
        ({"maxlen": 4}, "0123"),
        ({"maxlen": 4, "shorten": "left"}, "6789"),
        ({"maxlen": 4, "shorten": "both"}, "3456"),
        ({"maxlen": 4, "shorten": "middle"}, "0189"),
        ({"maxlen": 0}, "0123456789"),
    ],
)
def test_list_longer_than_maxlen_is_truncated(tmp_path, settings, expected_digits):
    path = write_export(
        tmp_path,
        [make_attribute("w", "N", **settings)],
        [([[*"0123456789"]], "t")],
        is_sequence=False,
    )
    assert gate.read_indexed(path).tolist() == [
        [[[int(digit) + 2 for digit in expected_digits]], 0]
    ]


def test_rare_word_is_out_of_vocabulary_except_in_one_hot_column(tmp_path):
    columns = [
        make_attribute("a", emb_minfreq=2),
        make_attribute("b", emb_id="b", emb_train="onehot"),
    ]
    path = write_export(
        tmp_path, columns, [([word, word], "t") for word in "xxy"], is_sequence=False
    )
    assert to_lists(gate.read_indexed(path).features()) == [[2, 2, 1], [1, 1, 2]]
    with pytest.raises(vwjson.ParseError, match=r"\$\[1\].*one-hot"):
        gate.parse_indexed('["x","new"]', load_meta(path))


def test_words_with_long_common_prefix_have_distinct_indices(tmp_path):
    words = sorted({"abcdefgh" * 3, "a\0", *("abcdefghijklmnopq"[:n] for n in range(1, 18))})
    path = write_export(tmp_path, [make_attribute("w", "N")], [([words], "t")], is_sequence=False)
    indexed = gate.parse_indexed(json.dumps([[*words, "abcdefghijklmnopX"]]), load_meta(path))
    assert indexed.tolist() == [[[*range(2, len(words) + 2), 1]]]


def test_hashed_features_equal_those_of_ujson(mixed_export):
    ujson_features = {
        "Token┆word╬A": {"value": "b"},
        "Token┆size╬A": {"value": 2.5},
        "Token┆upper╬A": {"value": True},
        "Token┆words╬N1": ["a", "b", "é"],
    }
    batch = gate.read(mixed_export)
    meta = load_meta(mixed_export)
    assert batch[:1] == vwjson.parse(json.dumps({"_label_multiclass": 2, **ujson_features}))
    assert gate.parse(json.dumps(MIXED_INSTANCES[0][0]), meta) == vwjson.parse(
        json.dumps(ujson_features)
    )
    assert meta.label_names(batch).tolist() == ["7", "no", "no"]


def test_sequence_is_read_as_one_event(sequence_export):
    batch = gate.read(sequence_export)
    assert (batch.event_offsets.tolist(), batch.skipped) == ([0, 3, 4], {"no_examples": 1})
    assert (batch.label_type, batch.labels["label"].tolist()) == ("multiclass", [1, 2, 1, 2])


def test_neighbour_labels_are_indexed_but_not_hashed(tmp_path):
    columns = [
        make_attribute("word"),
        make_attribute("gate.LF.target", "L", **{"from": -1, "to": -1}),
    ]
    path = write_export(tmp_path, columns, [(["x", "NOUN"], "t")], is_sequence=False)
    assert (len(gate.read(path).indices), len(gate.read_indexed(path).columns)) == (1, 2)


@pytest.mark.parametrize("read", [gate.read, gate.read_indexed])
@pytest.mark.parametrize(
    ("line", "path", "expected"),
    [
        ('{"a":1}', "$", "an instance"),
        ('[["a",1,true],"no"]', "$[0]", "a value for each"),
        ('[["a",1,true,[],5],"no"]', "$[0]", "a value for each"),
        ('[[3,1,true,[]],"no"]', "$[0][0]", "a string"),
        ('[["a","1",true,[]],"no"]', "$[0][1]", "a number"),
        ('[["a",null,true,[]],"no"]', "$[0][1]", "a number"),
        ('[["a",1,true,["b",[]]],"no"]', "$[0][3][1]", "a string"),
        ('[["a",1,true,[]],"maybe"]', "$[1]", "labels"),
        ('[["a",1,true,[]],7]', "$[1]", "labels"),
    ],
)
def test_bad_line_is_reported_with_position_and_can_be_skipped(
    mixed_export, read, line, path, expected
):
    valid_lines = mixed_export.read_bytes()
    mixed_export.write_bytes(valid_lines + line.encode() + b"\n" + valid_lines)
    with pytest.raises(vwjson.ParseError) as exc_info:
        read(mixed_export)
    assert (exc_info.value.line, exc_info.value.path) == (4, path)
    assert expected in exc_info.value.expected
    batch = read(mixed_export, on_error="skip")
    assert (len(batch), batch.skipped, len(batch.errors)) == (6, {"error": 1}, 1)


def test_sequence_with_wrong_label_count_raises(sequence_export):
    sequence_export.write_text('[[["x"],["y"]],["O"]]\n')
    with pytest.raises(vwjson.ParseError, match="a label for each element"):
        gate.read_indexed(sequence_export)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"isSequence": None}, "did GATE finish the export"),
        ({"targetStats": {"mean": 1.5}}, "regression"),
        ({"features": [{"attrid": 9}]}, r"\$\.features\[0\]\.attrid"),
        ({"features": {}}, r"\$\.features: expected an array"),
    ],
)
def test_invalid_meta_file_error_names_the_field(mixed_export, changes, message):
    path = mixed_export.with_name("crvd.meta.json")
    path.write_text(json.dumps({**json.loads(path.read_bytes()), **changes}))
    with pytest.raises(vwjson.ParseError, match=message):
        gate.read(mixed_export)


def test_meta_file_is_found_beside_compressed_data_and_is_picklable(mixed_export):
    compressed_path = mixed_export.with_suffix(".json.gz")
    compressed_path.write_bytes(gzip.compress(mixed_export.read_bytes()))
    indexed = gate.read_indexed(compressed_path)
    assert gate.read(compressed_path) == gate.read(
        mixed_export, pickle.loads(pickle.dumps(indexed.meta))
    )
    assert pickle.loads(pickle.dumps(indexed)).tolist() == indexed.tolist()
    with pytest.raises(ValueError, match="cannot find the meta file"):
        gate.read(mixed_export.with_name("other.json"))
