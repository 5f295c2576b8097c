"""`Batch.to_dense` with the names of fields and features."""

import pickle
import random
import warnings

import numpy as np
import pyarrow as pa
import pytest

import vwjson
from vwjson import Batch, Records

RECORD = {
    "clicked": 1,
    "price": 2.5,
    "topic": "a.b|c d",
    "user": {"id": 17, "age": 31, "geo": {"lat": 59.5}},
    "shop.size": 7,
    "device": {"width": 640, "serial": 5},
}
MAPPING = Records(
    label="clicked",
    categorical="user.id",
    drop="device",
    namespaces={"Ad": ["topic", "price"], "Screen": "device.width"},
)
VALUES_BY_NAME = {
    "price": 2.5,
    "user.age": 31,
    "user.geo.lat": 59.5,
    "shop.size": 7,
    "device.width": 640,
    "user.id=17": 1,
    "topic=a.b|c d": 1,
}
NAMES = list(VALUES_BY_NAME)
ROW = list(VALUES_BY_NAME.values())


def flatten_record(record, prefix=""):
    columns = {}
    for key, value in record.items():
        is_object = isinstance(value, dict)
        columns |= flatten_record(value, f"{prefix}{key}.") if is_object else {prefix + key: value}
    return columns


def test_paths_resolve_in_nested_flat_and_mixed_input():
    flat = flatten_record(RECORD)
    for source in ([RECORD] * 2, pa.Table.from_pylist([flat] * 2), [RECORD, flat]):
        assert vwjson.read(source, format=MAPPING).to_dense(NAMES).tolist() == [ROW] * 2


@pytest.mark.parametrize("name", ["Ad|price", "|price", "user|age", "device|width"])
def test_qualified_names_resolve_as_printed_or_as_in_the_input(name):
    expected = {"price": 2.5, "age": 31, "width": 640}[name.partition("|")[2]]
    assert vwjson.parse(RECORD, format=MAPPING).to_dense(name).tolist() == [[expected]]


@pytest.mark.filterwarnings("error")
def test_paths_resolve_under_random_mappings():
    rng = random.Random(0)
    record = {"a": {"b": {"c": 2, "_d": 3}, "e": 4, "f.g": 5}, "h.i": {"j": 6}, "_k": {"l": 7}}
    values_by_path = flatten_record(record)
    paths = [*values_by_path, "a", "a.b", "a.f", "h", "h.i", "_k"]
    for _ in range(150):
        chosen = rng.sample(paths, 4)
        mapping = Records(
            drop=chosen[0], meta=chosen[1], namespaces={"X": chosen[2], "Y": chosen[3]}
        )
        batch = vwjson.read([record], format=mapping)
        for path, value in values_by_path.items():
            if value in batch.values:
                assert batch.to_dense(path).tolist() == [[value]], (mapping, path)
            else:
                with pytest.raises((ValueError, UserWarning), match="feature"):
                    batch.to_dense(path)


@pytest.mark.parametrize("hashing", [{}, {"hash": "all", "hash_seed": 5}, {"chain_hash": True}])
def test_names_that_explain_prints_resolve(hashing):
    event = {
        "n": 2,
        "User": {"segment": "v i:p=1", "7": "8", "a=b": 3, "geo": {"lat": 4}, "_chain_k": "w"},
        "v": [5, 6],
        "words": ["x y", "z"],
    }
    features = vwjson.explain(event, **hashing)
    names = [f"{feature.namespace}|{feature.name}" for feature in features]
    batch = vwjson.parse(event, **hashing)
    assert batch.to_dense(names).tolist() == [[feature.value for feature in features]]
    assert batch.to_dense(["n", "User.geo.lat"]).tolist() == [[2, 4]]


def test_names_resolve_in_vw_text():
    batch = vwjson.parse("1 |User age:31 segment=vip | price:2\n", format="vw")
    assert batch.to_dense(["User|age", "User|segment=vip", "price"]).tolist() == [[31, 1, 2]]


def test_derived_and_stored_batches_keep_the_mapping(tmp_path):
    batch = vwjson.read([RECORD] * 4, format=MAPPING)
    parts = list(vwjson.iter_batches([RECORD] * 4, 2, format=MAPPING))
    batches = [batch[1:], parts[1], Batch.concat(parts), pickle.loads(pickle.dumps(batch))]
    batches.append(vwjson.read(batch))
    for suffix in ("arrow", "parquet", "npz"):
        vwjson.convert([RECORD], tmp_path / f"log.{suffix}", format=MAPPING)
        batches.append(vwjson.read(tmp_path / f"log.{suffix}"))
    for derived in batches:
        assert derived.to_dense(NAMES).tolist() == [ROW] * len(derived)


def test_batches_of_different_mappings_resolve_by_each(tmp_path):
    other_mapping = Records(label="clicked", drop="topic", namespaces={"Cost": "price"})
    batches = [vwjson.parse(RECORD, format=mapping) for mapping in (MAPPING, other_mapping)]
    for index, batch in enumerate(batches):
        vwjson.convert(batch, tmp_path / f"{index}.arrow")
    assert b"topic" not in (tmp_path / "1.arrow").read_bytes()
    for joined in (Batch.concat(batches), vwjson.read(sorted(tmp_path.iterdir()))):
        assert joined.to_dense("price").tolist() == [[2.5], [2.5]]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("clicked", "not a feature: the mapping's label has 'clicked'"),
        ("device.serial", "not a feature: the mapping's drop has 'device'"),
        ("user.id", "categorical.*'user.id=VALUE'"),
        ("topic", "'topic=VALUE'"),
        ("age", r"did you mean 'user\|age'"),
        ("User|Age", r"did you mean 'user\|age'"),
        ("user", "it is a namespace"),
        (["price", "Ad|price"], r"may both be the feature 'Ad\|price'"),
        ([], "one or more distinct names"),
    ],
)
def test_unresolved_name_raises_with_a_hint(name, message):
    with pytest.raises(ValueError, match=message):
        vwjson.read([RECORD] * 100, format=MAPPING).to_dense(name)


def test_ambiguous_name_raises_with_spellings_that_work():
    batch = vwjson.parse({"user": {"age": 2}, "user.age": 3}, format=Records())
    with pytest.raises(ValueError, match=r"write 'user\|age' or '\|user.age'"):
        batch.to_dense("user.age")
    assert batch.to_dense(["user|age", "|user.age"]).tolist() == [[2, 3]]


def test_absent_feature_is_zero_in_a_request_or_a_part():
    with pytest.warns(UserWarning, match="no event has the feature 'price'"):
        assert vwjson.read([{"price": 0, "size": 1}]).to_dense("price").tolist() == [[0]]
    with warnings.catch_warnings(action="error"):
        request = vwjson.parse({"size": 1})
        assert (request.to_dense("price").tolist(), list(request.meta_column("id"))) == (
            [[0]],
            [""],
        )
    events = [{"size": 1}] * 200 + [{"price": 2}]
    for part in (vwjson.read(events)[:200], next(vwjson.iter_batches(events, 200))):
        assert np.array_equal(part.to_dense("price"), np.zeros((200, 1)))
