"""A metadata key that no event of a whole input has is an error."""

import math
import pickle

import pytest

import vwjson
from tests.support.files import write_lines

EVENTS = [{"x": 1, "_meta": {"EventId": "e", "o": [{"v": 1}], "unset": None}}] * 50
EVENTS += [{"x": 1, "_meta": {"rare": 3}}]


def test_unknown_key_raises_in_every_consumer(tmp_path):
    batch = vwjson.read(EVENTS)
    calls = [
        lambda keys: batch.meta_column(keys[0], str),
        lambda keys: pickle.loads(pickle.dumps(batch)).meta_column(keys[0]),
        lambda keys: vwjson.parse(EVENTS).meta_column(keys[0]),
        lambda keys: batch.to_arrow(iter(keys)),
        batch.decisions,
        lambda keys: vwjson.stream_arrow(EVENTS, keys).read_all(),
        lambda keys: vwjson.convert(EVENTS, tmp_path / "log.arrow", meta=keys),
        lambda keys: vwjson.convert(batch, tmp_path / "log.parquet", meta=keys),
    ]
    for call in calls:
        with pytest.raises(ValueError, match="key 'eventid'; did you mean 'EventId'"):
            call(["eventid"])
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("key", "hint"),
    [
        ("User|segment", r"Select\(meta=\['User\|segment'\]\) \(--meta\)"),
        ("o.0.v", r"did you mean \('o', 0, 'v'\)"),
        (("o", 0, "w"), r"did you mean \('o', 0, 'v'\)"),
        ("zzz", "the keys include 'EventId', 'o', 'unset', 'rare'"),
    ],
)
def test_unknown_key_has_a_hint(key, hint):
    with pytest.raises(ValueError, match=hint):
        vwjson.read(EVENTS).meta_column(key)


def test_rare_null_and_optional_keys_are_accepted():
    keys = {"rare": None, "unset": None, "absent": float | None}
    for table in (vwjson.read(EVENTS).to_arrow(keys), vwjson.stream_arrow(EVENTS, keys).read_all()):
        assert [table[key].null_count for key in keys] == [50, 51, 51]
        assert table["absent"].type == "double"


def test_part_of_an_input_or_empty_input_does_not_raise(tmp_path):
    path = tmp_path / "log.json"
    write_lines(path, ['{"x": 1}'] * 50 + ['{"_meta_rare": 3}'])
    batch = vwjson.read(path)
    for part in (batch[:5], next(vwjson.iter_batches(path, 5)), vwjson.read(path, shard=(0, 2))):
        assert math.isnan(part.meta_column("rare", float)[0])
        assert vwjson.stream_arrow(part, ["rare"]).read_all().num_rows == len(part)
    assert vwjson.convert(path, tmp_path / "0.arrow", meta=["rare"], shard=(0, 2)).events
    path.write_text("\n")
    assert len(vwjson.read(path).meta_column("rare")) == 0
    assert vwjson.convert(path, tmp_path / "empty.arrow", meta=["rare"]).events == 0
