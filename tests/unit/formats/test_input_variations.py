"""Input that VW accepts: ignored fields, concatenated objects and reported logs."""

import json

import pytest

import vwjson
from tests.support.events import make_cb_event, to_json_lines
from tests.support.markers import requires_shared_data
from tests.support.paths import SHARED_DIRECTORY

MULTI_FIELD = '"_multi":[{"x":1},{"y":1}]'


def test_fields_ignored_by_vw_are_kept_as_metadata():
    batch = vwjson.parse(f'{{{MULTI_FIELD},"_slots":[{{"_a":[0,1]}}]}}', format="json")
    assert batch.example_meta[3] == {"a": [0, 1]}
    batch = vwjson.parse('{"_label":{"Action":1,"Cost":1,"Weight":2}}', format="json")
    assert (batch.meta[0]["label"]["Weight"], batch.labels["weight"][0]) == (2, 1)


@pytest.mark.parametrize("separator", ["", " ", "\r"])
@pytest.mark.parametrize("count", [3, 1000])
def test_concatenated_objects_are_read_as_separate_events(separator, count, tmp_path):
    events = [json.dumps(make_cb_event(number)) for number in range(count)]
    (tmp_path / "log").write_text(separator.join(events))
    options = {"format": "dsjson", "max_event_bytes": 10_000}
    shards = [vwjson.read(tmp_path / "log", shard=(i, 2), **options) for i in (0, 1)]
    assert vwjson.Batch.concat(shards) == vwjson.parse(to_json_lines(*events), format="dsjson")


def test_bad_object_among_concatenated_objects_fails_only_itself(tmp_path):
    (tmp_path / "old").write_text('{"a":1}\n{"a":2}{"a":NaN}{"a":3}{"a":\n{"a":4}')
    vwjson.migrate(tmp_path / "old", tmp_path / "new", "json", on_error="skip", verify=True)
    assert vwjson.read(tmp_path / "new").values.tolist() == [1, 2, 3, 4]
    assert (tmp_path / "new.rejects").read_text() == '{"a":NaN}\n{"a":\n'


def read_reported_log(number, **options):
    (path,) = (SHARED_DIRECTORY / "data/reports").glob(f"{number}-*")
    return vwjson.read(path, **options)


@requires_shared_data
def test_reported_logs_are_read_or_fail_with_explanation():
    assert len(read_reported_log(21, format="json")) == 2
    named = read_reported_log(23, format="json", vw_args="--oaa 2 --named_labels plum,pear")
    assert named.labels["label"].tolist() == [1, 2, 1]
    assert (
        len(read_reported_log(26, format="dsjson")),
        read_reported_log(28, format="json").n_examples,
    ) == (3, 6)
    assert len(read_reported_log(29, format="dsjson", label_type="ccb")) == 2
    for number, message in {
        27: "the 2 actions.*found 2",
        29: 'label_type="ccb"',
        33: "binary",
    }.items():
        with pytest.raises(vwjson.ParseError, match=message):
            read_reported_log(number, format="dsjson")
