"""`Batch` as a value: indexing, pickling, printing, and ownership of its arrays."""

import gc
import io
import pickle

import numpy as np
import pytest

import vwjson
from tests.support.events import make_cb_event, to_json_lines

EVENT_LINES = [to_json_lines(make_cb_event(i)) for i in range(5)]


def parse_events(*event_indices):
    return vwjson.parse(
        "".join(EVENT_LINES[i] for i in event_indices), format="dsjson", label_type="cb"
    )


@pytest.fixture
def batch():
    return parse_events(0, 1, 2, 3, 4)


def test_batch_arrays_have_documented_dtypes(batch):
    dtypes = [
        array.dtype
        for array in (batch.indices, batch.values, batch.event_offsets, batch.feature_groups)
    ]
    assert dtypes == [np.uint32, np.float32, np.int64, np.uint8]


def test_batch_indexed_by_slice_list_or_mask_selects_events(batch):
    assert batch[1:3] == parse_events(1, 2) != parse_events(1, 3)
    assert batch[::-2] == batch[[4, 2, -5]] == parse_events(4, 2, 0)
    assert batch[batch.lines > 3] == batch[-2:99] == parse_events(3, 4)
    assert batch[3:1] == batch[[]] == parse_events()
    assert batch[2:].lines.tolist() == [3, 4, 5]
    for index in (5, -6, [5]):
        with pytest.raises(IndexError):
            batch[index]


@pytest.mark.parametrize("protocol", [2, 5])
def test_batch_pickle_round_trip_keeps_events_and_errors(protocol):
    batch = vwjson.parse(
        EVENT_LINES[1] + "x", format="dsjson", on_error="skip", bits=20, names=True
    )
    unpickled = pickle.loads(pickle.dumps(batch, protocol))
    assert unpickled == batch
    assert (unpickled.skipped, str(unpickled.errors[0])) == ({"error": 1}, str(batch.errors[0]))


def test_batch_and_event_repr_are_readable_summaries(batch):
    assert repr(batch) == "<Batch: 5 events, 15 examples, 19 features at 18 bits, cb labels>"
    a, b, c, d = batch.indices[3:7]
    assert repr(batch[1]).splitlines() == [
        "cb event at <data>:2",
        "  meta {'EventId': 'e1', 'a': [2, 1], 'p': [0.75, 0.25]}",
        "  shared",
        "    meta {'Guest': {'note': 'regular'}}",
        f"    |G {a}:1 {b}:1",
        "  action tag='tea'",
        f"    |D {c}:1",
        "  action cost=-1.0 probability=0.75",
        f"    |D {d}:2",
    ]


def test_arrays_remain_valid_after_reader_and_batch_are_freed():
    batches = vwjson.iter_batches(io.BytesIO("".join(EVENT_LINES).encode()), 1, format="dsjson")
    arrays = [batch.values for batch in batches]
    gc.collect()
    assert np.concatenate(arrays).tolist() == parse_events(0, 1, 2, 3, 4).values.tolist()
    assert not arrays[0].flags.owndata


def test_offsets_cannot_be_made_writeable(batch):
    with pytest.raises(ValueError):
        batch.example_offsets.flags.writeable = True


def test_concat_of_incompatible_batches_raises_value_error(batch):
    for other in (vwjson.parse('{"_label_simple":1}'), vwjson.parse("{}", bits=3)):
        with pytest.raises(ValueError, match="cannot join"):
            vwjson.Batch.concat([batch, other])


def test_access_to_omitted_features_or_metadata_raises_value_error():
    event = '{"_meta_id": "x", "a": 1}'
    without_features = vwjson.Batch.concat(
        [vwjson.parse(event), vwjson.parse(event, features=False)]
    )
    with pytest.raises(ValueError, match="features=False"):
        pickle.loads(pickle.dumps(without_features))[1:].to_scipy()
    with pytest.raises(ValueError, match="meta=False"):
        vwjson.parse(event, meta=False).decisions(["id"])


def test_derived_columns_are_read_only():
    batch = vwjson.parse('{"_label_cb":{"cost":1},"a":1}\n{"_label_cb":{"costs":[{"cost":2}]}}')
    labels = batch.labels
    for column in (labels["cost"], labels["type"], labels["costs"].values, batch.example_events):
        with pytest.raises(ValueError, match="read-only"):
            column[0] = column[0]


def test_array_can_be_modified_in_place_but_not_reassigned():
    batch = vwjson.parse('{"a": 1} {"a": 2}')
    batch.values *= 10
    with pytest.raises(AttributeError, match=r"values\[:\]"):
        batch.values = batch.values + 1
    assert batch[:].values.tolist() == [10, 20]
