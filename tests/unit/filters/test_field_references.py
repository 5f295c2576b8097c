"""Naming fields in a `Select`: `drop`, `where`, `exclude`, `meta`, `sample_key` and their check."""

import io
import pickle
from datetime import date

import numpy as np
import pandas as pd
import pytest

import vwjson
from tests.support.events import make_cb_event, to_json_lines
from tests.support.reward_samples import CCB_EVENT
from vwjson import Records, Select
from vwjson.cli.value_lists import parse_value_lists

pytestmark = pytest.mark.usefixtures("in_tmp_path")

USERS = [{"id": number, "segment": ["vip", "new", "old"][number % 3]} for number in range(9)]
RECORDS = [{"y": 1, "user": user, "price": 2.5} for user in USERS]
MAPPING = Records(label="y", namespaces={"Who": "user"})
SEGMENTED_INPUTS = {
    "ujson": ([{"_label_simple": 1, "User": user} for user in USERS], "ujson"),
    "legacy": ([{"_label": 1, "User": user} for user in USERS], "json"),
    "dsjson": ([make_cb_event(c={"User": user, "_multi": [{}, {}]}) for user in USERS], "dsjson"),
    "text": ([f"1 |Ad a |User id:{user['id']} segment={user['segment']}" for user in USERS], "vw"),
    "records": (RECORDS, MAPPING),
}


def parse_events(events, format="ujson", on_error="raise", **arguments):
    select = Select(**arguments)
    return vwjson.parse(to_json_lines(*events), format=format, select=select, on_error=on_error)


def convert_events(events, format, output="out.json", **arguments):
    source = io.BytesIO(to_json_lines(*events).encode())
    return vwjson.convert(source, output, format=format, select=Select(**arguments), overwrite=True)


@pytest.mark.parametrize(("events", "format"), SEGMENTED_INPUTS.values(), ids=SEGMENTED_INPUTS)
@pytest.mark.parametrize("name", ["User|segment", "user.segment", "USER|Segment"])
def test_where_and_exclude_filter_by_value(events, format, name):
    arguments = {"where": {name: ["vip", "new"]}, "exclude": {"User|id": [0, 4.0, "7"]}}
    batch = parse_events(events, format, **arguments)
    assert batch.lines.tolist() == [2, 4, 7]
    assert batch.skipped == {"not_matched": 3, "excluded": 3}


@pytest.mark.parametrize(("events", "format"), SEGMENTED_INPUTS.values(), ids=SEGMENTED_INPUTS)
def test_meta_copies_features_under_their_names(events, format):
    names = ["User|segment", "user.id"]
    batch = parse_events(events, format, meta=names)
    assert [[meta[name] for name in names] for meta in batch.meta] == [
        [user["segment"], user["id"]] for user in USERS
    ]
    assert np.array_equal(batch.indices, parse_events(events, format).indices)
    convert_events(events, format, meta=names)
    assert vwjson.read("out.json") == batch
    vwjson.convert("out.json", "again.json", select=Select(meta=names))
    assert open("again.json").read().count("User|segment") == len(USERS)  # noqa: SIM115
    assert "User|segment" not in vwjson.read("out.json", select=Select(drop="segment")).meta[0]


@pytest.mark.parametrize(
    "name", ["user.segment", "user|segment", "Who|user.segment", "who.user.segment"]
)
@pytest.mark.parametrize("make_source", [list, pd.DataFrame, pd.json_normalize])
def test_record_field_has_input_name_and_mapped_name(name, make_source):
    select = Select(where={name: "vip"}, drop=name)
    batch = vwjson.read(make_source(RECORDS), format=MAPPING, select=select)
    remaining = [record | {"user": {"id": record["user"]["id"]}} for record in RECORDS[::3]]
    assert batch == vwjson.read(remaining, format=MAPPING)


def test_values_match_array_items_booleans_and_any_action():
    events = [
        {"_examples": [{"Ad": {"tags": ["a", "b"]}}, {"Ad": {"on": True}}]},
        {"_examples": [{"Ad": {"tags": ["c"], "on": False}}]},
        {"_examples": [{"Ad": {"tags": None}}]},
    ]
    assert parse_events(events, where={"Ad|tags": "b"}).lines.tolist() == [1]
    assert parse_events(events, where={"Ad|on": np.array([False])}).lines.tolist() == [2]
    assert parse_events(events, exclude={"Ad|tags": pd.Series(["a", "c"])}).lines.tolist() == [3]
    assert len(parse_events(events, where={"Ad|tags": []})) == 0


@pytest.mark.parametrize("values", [[None], [float("nan")], [2.0**60], pd.DataFrame({"id": [1]})])
def test_value_that_cannot_match_is_rejected(values):
    with pytest.raises((TypeError, ValueError), match=r"exclude\['User\|id'\]"):
        Select(exclude={"User|id": values})


def test_select_pickles_and_its_repr_omits_listed_values():
    select = Select(exclude={"User|id": ["ann", "bo"]}, only_label_type="cb", meta="a")
    assert pickle.loads(pickle.dumps(select)) == select != Select(exclude={"User|id": ["x", "y"]})
    assert "ann" not in repr(select) and "<2 values>" in repr(select)


def test_late_reward_follows_its_event_through_exclude():
    rewards = [{"EventId": f"e{number}", "RewardValue": 1} for number in (1, 2, 3)]
    events = [*rewards, make_cb_event(1), make_cb_event(2)]
    result = convert_events(events, "dsjson", exclude={"Guest|table": 1})
    assert (result.events, result.other_lines, result.skipped) == (
        1,
        {"no_examples": 2},
        {"excluded": 2},
    )


def test_only_label_type_takes_one_type_from_mixed_log():
    events = [CCB_EVENT, make_cb_event(1), CCB_EVENT]
    for label_type, lines in ("cb", [2]), ("ccb", [1, 3]):
        batch = parse_events(events, "dsjson", only_label_type=label_type)
        assert (batch.label_type, batch.lines.tolist()) == (label_type, lines)
        assert batch.skipped == {"other_label_type": 3 - len(lines)}


def test_summary_counts_each_dropped_spelling():
    events = [{"User": {key: "x"}, "_meta_émail": "y"} for key in ("émail", "ÉMAIL", "émail")]
    result = convert_events(events, "ujson", drop="émail")
    assert result.dropped_fields == {"User|émail": 2, "User|ÉMAIL": 1, "_meta_émail": 3}
    frame = pd.DataFrame({"Email": [b"x"] * 3, "user": [{"email": "x", "a": 1}] * 3})
    result = vwjson.convert(frame, "frame.json", format="records", select=Select(drop="email"))
    assert result.dropped_fields == {"Email": 3, "user.email": 3}


def test_qualified_name_drops_metadata_with_same_key_and_value():
    context = {"U": {"email": "x"}, "_multi": [{}, {}]}
    event = make_cb_event(c=context, email="x", o=[{"v": 1, "email": "x"}], Shop={"email": "y"})
    meta = parse_events([event], "dsjson", drop="U|email").meta[0]
    assert ("email" in meta, meta["o"], meta["Shop"]) == (False, [{"v": 1}], {"email": "y"})


@pytest.mark.parametrize("name", ["a", "p", "c", "cost", "tag", "multi", "labelIndex", "inc"])
def test_dropping_feature_keeps_labels_and_tags_of_similar_name(name):
    def add_feature(event):
        return event | {"c": {"N": {name: 5}, **event["c"]}}

    for event in make_cb_event(3), CCB_EVENT:
        batch = parse_events([add_feature(event)], "dsjson", drop=name)
        expected = parse_events([event], "dsjson")
        assert list(batch.tags) == list(expected.tags)
        assert repr(dict(batch.labels)) == repr(dict(expected.labels))


def test_record_keys_with_and_without_underscore_differ():
    assert parse_events([{"_id": 1, "id": 2}], "records", drop="id").meta[0] == {"_id": 1}
    assert len(parse_events([{"_id": 1, "id": 2}], "records", drop="_id").indices) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"drop": "y"}, "'y' is in drop, so it cannot be in label"),
        ({"drop": "user", "meta": "user.id"}, "drop removes it"),
        ({"dedupe": True}, r"dedupe compares EventIds.*--id"),
        ({"drop": "segmnt"}, 'did you mean "user.segment"'),
        ({"where": {"segment": "vip"}}, 'where names "segment".*did you mean "user.segment"'),
        ({"meta": "prize"}, 'did you mean "price"'),
    ],
)
def test_invalid_name_is_rejected_before_first_batch_of_any_shard(arguments, message):
    shard = None if "dedupe" in arguments else (2, 3)
    batches = vwjson.iter_batches(
        RECORDS, 1, format=MAPPING, select=Select(**arguments), shard=shard
    )
    with pytest.raises(ValueError, match=message):
        next(batches)


def test_rare_field_is_found_in_any_file(tmp_path):
    (tmp_path / "a.json").write_text(to_json_lines(*[{"a": 1}] * 30_000))
    (tmp_path / "b.json").write_text(to_json_lines({"a": 1, "U": {"rare": "x"}}))
    batch = vwjson.read(tmp_path, select=Select(drop="rare"), shard=(0, 2))
    assert len(batch) == len(batch.indices) > 0


def test_event_without_sample_key_is_bad_line_unless_filtered_or_optional():
    events = [{"U": {"id": 1, "in": 1}}, {"U": {"id": None, "in": 0}, "_meta_EventId": "e"}]
    arguments = {"sample": 1, "sample_key": "U|id"}
    with pytest.raises(vwjson.ParseError, match=r":2: .*a non-empty value for sample_key"):
        parse_events(events, **arguments)
    assert len(parse_events(events, **arguments, where={"U|in": 1})) == 1
    assert len(parse_events(events, **arguments, optional="U|id")) == 2


def test_partition_rejects_stray_event_without_id(tmp_path):
    events = [{"_meta_EventId": number} for number in range(9000)]
    (tmp_path / "log").write_text(to_json_lines(*events, {"a": 1}))
    assert len(vwjson.read(tmp_path / "log", select=Select(sample=1))) == 9001
    with pytest.raises(vwjson.ParseError, match="an EventId to sample by"):
        vwjson.read(tmp_path / "log", select=Select(sample=1), shard=(1, 2))


@pytest.mark.parametrize(
    "times",
    [
        [date(2026, 5, 4), date(2026, 5, 5), date(2026, 5, 6)],
        pd.date_range("2026-05-04", periods=3),
        pd.date_range("2026-05-04 03:00", periods=3, tz="Europe/Oslo"),
    ],
)
@pytest.mark.parametrize(("time", "id"), [("ts", "request"), (None, None)])
def test_time_and_id_columns_serve_selection(times, time, id):
    frame = pd.DataFrame({time or "Timestamp": times, id or "EventId": [7, 8, 8], "x": 1.5})
    records = Records(time=time, id=id)
    select = Select(since="2026-05-05", dedupe=True)
    batch = vwjson.read(frame, format=records, select=select)
    assert (batch.meta[0]["EventId"], batch.skipped) == (8, {"out_of_range": 1, "duplicate": 1})
    vwjson.convert(frame, "out.json", format=records)
    assert vwjson.read("out.json", select=select) == batch
    select = Select(since="2026-05-05", dedupe=True, drop=["Timestamp", id or "EventId"])
    batch = vwjson.read(frame, format=records, select=select)
    assert (list(batch.meta), batch.values.tolist()) == ([{}], [1.5])


@pytest.mark.parametrize("content", [b"u1\nu 2", b'\xef\xbb\xbfu1 \r\n\r\n"u 2"\r\n', b"u1\ru 2\r"])
def test_value_file_gives_same_values_however_it_is_saved(tmp_path, content):
    (tmp_path / "ids").write_bytes(content)
    assignments = ["U|id=@ids", "U|id = @@a, b"]
    assert parse_value_lists("--exclude", assignments) == {"U|id": ["u1", "u 2", "@a", "b"]}


@pytest.mark.parametrize(
    ("content", "message"),
    [("u1\n".encode("utf-16"), "UTF-8"), (b"u1\nu2,Oslo\n", "ids:2: expected one value")],
)
def test_ambiguous_value_file_is_rejected(tmp_path, content, message):
    (tmp_path / "ids").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        parse_value_lists("--exclude", ["U|id=@ids"])


@pytest.mark.parametrize("output", ["out.json", "out.dsjson"])
@pytest.mark.parametrize("is_migrated", [False, True])
def test_dropped_slot_id_stays_out_of_joined_and_migrated_events(tmp_path, output, is_migrated):
    outcome = {"_id": "SECRET", "_label_cost": -1, "_a": [0], "_p": [1], "_o": [{"v": 1}]}
    context = {"_multi": [{"A": {"i": "a"}}], "_slots": [{"_id": "SECRET"}]}
    events = [{"EventId": "e", "c": context, "_outcomes": [outcome]}, {"EventId": "SECRET", "v": 5}]
    format = "dsjson"
    if is_migrated:
        convert_events(events, format, "migrated.json")
        events = (tmp_path / "migrated.json").read_text().splitlines()
        format = "ujson"
    assert convert_events(events, format, output, drop="_id", rewards="sum").events == 1
    assert "SECRET" not in (tmp_path / output).read_text()


def test_qualified_name_keeps_reward_of_equal_value_and_cleans_late_reward():
    event = make_cb_event(c={"U": {"v": 1, "email": "x"}, "_multi": [{}, {}]}, o=[{"v": 1}])
    convert_events(
        [event, {"EventId": "e0", "v": 2, "email": "y"}], "dsjson", drop=["U|v", "U|email"]
    )
    batch = vwjson.read("out.json", include_skipped=True)
    assert (batch.meta[0]["o"], batch.meta[1]) == ([{"v": 1}], {"EventId": "e0", "v": 2})


@pytest.mark.parametrize(
    ("value", "expected_lines"),
    [("1.10", [1]), ("1.1", [1, 2]), (np.float32(1.1), [1, 2]), ("17.0", [3]), ("True", [4])],
)
def test_listed_text_matches_number_in_any_notation(value, expected_lines):
    events = [{"x": 1.1}, {"x": "1.1"}, {"x": 17}, {"x": True}]
    assert parse_events(events, where={"x": value}).lines.tolist() == expected_lines


def test_value_filter_on_object_and_copy_of_dropped_path_are_rejected():
    with pytest.raises(ValueError, match='exclude names "user", but'):
        parse_events(RECORDS, MAPPING, exclude={"user": 1})
    with pytest.raises(ValueError, match="the mapping's drop removes"):
        parse_events(RECORDS, Records(drop="user.id"), meta="User")


OBSERVED_EVENT = make_cb_event(o=[{"v": {"email": "SECRET"}}])
COPY_CASES = [
    ("ujson", [{"U": {"e": "SECRET"}, "_meta_x": [{"e": "SECRET"}]}], "U|e", {"meta": "x|e"}),
    ("ujson", [{"U": {"phone": "5551234"}, "_meta_phone": [5551234]}], "U|phone", {}),
    ("dsjson", ['[{"Email":"SECRET"}]', make_cb_event(email="SECRET")], "email", {}),
    ("ujson", [{"_meta": {"checkpoint": '[{"e":"SECRET"}]'}, "_examples": []}, {"e": 1}], "e", {}),
]


@pytest.mark.parametrize(("format", "events", "name", "arguments"), COPY_CASES)
def test_copy_of_dropped_field_is_absent(tmp_path, format, events, name, arguments):
    assert convert_events(events, format, drop=name, **arguments).events == 1
    output = (tmp_path / "out.json").read_text()
    assert "SECRET" not in output and "555" not in output


@pytest.mark.parametrize("name", ["o", "o|v|email"])
def test_dropped_observation_has_no_features(name):
    options = {"format": "dsjson", "label_type": "cb_with_observations", "names": True}
    assert b"SECRET" in pickle.dumps(vwjson.parse(OBSERVED_EVENT, **options))
    batch = vwjson.parse(OBSERVED_EVENT, select=Select(drop=name), **options)
    assert b"SECRET" not in pickle.dumps(batch)


def test_dropping_namespace_keeps_logged_policy_of_other_case():
    event = make_cb_event(c={"A": {"x": 1}, "P": {"x": 1}, "_multi": [{}, {}]})
    batch = parse_events([event], "dsjson", drop=["A", "P"])
    assert (len(batch.indices), batch.meta[0]["a"], batch.meta[0]["p"]) == (0, [2, 1], [0.75, 0.25])


@pytest.mark.parametrize(
    ("format", "events", "name"),
    [
        ("ujson", [{"U": {"s=vip": 0, "s=new": 1}}, {"U": {"s=vip": True}}], "U|s"),
        ("vw", ["1 |U s=vip:0 s=new", "1 |U s=vip"], "U|s"),
        ("ujson", [{"U": {"_text": "vips new"}}, {"U": {"_text": "a vip b"}}], "U|_text"),
    ],
)
def test_where_matches_one_hot_features_and_words(format, events, name):
    assert parse_events(events, format, where={name: "vip"}).lines.tolist() == [2]


@pytest.mark.parametrize(
    ("value", "feature_count", "is_time"),
    [("2026-05-04T08:00:00Z", 0, True), ("2026-05-04", 1, True), (1777881600, 1, False)],
)
def test_unmapped_timestamp_is_feature_unless_it_is_an_instant(value, feature_count, is_time):
    batch = vwjson.parse({"Timestamp": value}, format="records")
    assert (len(batch.indices), "Timestamp" in batch.meta[0]) == (feature_count, is_time)
