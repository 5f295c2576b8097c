"""Lone surrogates are kept in fields that VW ignores, and are an error in those that it reads."""

import io

import pytest

import vwjson
from tests.support.events import to_json_lines
from tests.support.surrogate_samples import LONE_SURROGATE_TEXT, make_cb_line


def read_text(text, **options):
    return vwjson.read(io.BytesIO(text.encode()), **options)


@pytest.mark.parametrize(
    ("format", "members", "path"),
    [
        ("ujson", '"a":"@"', "$.a"),
        ("ujson", '"n":{"_meta_x":1,"@":1}', None),
        ("ujson", '"@":{"a":1}', None),
        ("ujson", '"n":[{"_meta_x":1},"@"]', "$.n[1]"),
        ("ujson", '"_text":"a @"', "$._text"),
        ("ujson", '"_tag":"@"', "$._tag"),
        ("ujson", '"_chain_a":"@"', "$._chain_a"),
        ("ujson", '"__n":{"a":"@"}', "$.__n.a"),
        ("ujson", '"_examples":[{"a":1},{"a":"@"}]', "$._examples[1].a"),
        ("json", '"_label":"1 \'@"', "$._label"),
        ("json", '"_multi":[{"a":"@"}]', "$._multi[0].a"),
        ("dsjson", '"c":{"_multi":[{"_tag":"@"}]}', "$.c._multi[0]._tag"),
        (vwjson.Records(meta=["_meta_note"]), '"n":{"a":"@"}', "$.n.a"),
        (vwjson.Records(meta=["_meta_note"]), '"n":{"@":{"a":1}}', None),
        (vwjson.Records(meta=["_meta_note"], tag="id"), '"id":"@"', "$.id"),
    ],
)
@pytest.mark.parametrize("features", [True, False])
def test_surrogate_outside_metadata_is_reported_at_its_position(format, members, path, features):
    line = '{"_meta_note":"\\ud83c",' + members.replace("@", "\\udc01") + "}"
    with pytest.raises(vwjson.ParseError) as exc_info:
        read_text(line, format=format, features=features)
    column = line.index("\\udc01") + 1
    assert f"lone surrogate \\udc01 at column {column}" in str(exc_info.value)
    assert exc_info.value.code == "syntax"
    assert path in (None, exc_info.value.path)


def test_surrogate_in_observation_is_an_error_only_in_its_features():
    options = {"format": "dsjson", "label_type": "cb_with_observations"}
    batch = read_text(make_cb_line(o=[{"v": {"_note": LONE_SURROGATE_TEXT, "a": 1}}]), **options)
    assert batch.example_meta[-1] == {"v": {"note": LONE_SURROGATE_TEXT}}
    with pytest.raises(vwjson.ParseError, match="lone surrogate"):
        read_text(make_cb_line(o=[{"v": {"a": LONE_SURROGATE_TEXT}}]), **options)


@pytest.mark.parametrize("escape", [r"\ud83", r"\ud83g", r"\ud83c\udc0", r"\ud83c\x"])
def test_invalid_escape_in_metadata_is_an_error(escape):
    with pytest.raises(vwjson.ParseError, match="a valid string"):
        vwjson.parse(f'{{"_meta_a":"\\ud83c","_meta_b":"{escape}"}}')


@pytest.mark.parametrize("suffix", ["arrow", "parquet", "npz", "json"])
def test_surrogate_in_metadata_survives_storage(tmp_path, suffix):
    source = tmp_path / "a.dsjson"
    output = tmp_path / f"b.{suffix}"
    source.write_text(make_cb_line({"_note": LONE_SURROGATE_TEXT}, note=LONE_SURROGATE_TEXT))
    vwjson.convert(source, output, format="dsjson")
    batch = vwjson.read(output)
    assert (batch.meta[0]["note"], batch.example_meta[0]) == (
        LONE_SURROGATE_TEXT,
        {"note": LONE_SURROGATE_TEXT},
    )


def test_parquet_metadata_column_with_surrogate_is_valid_utf8(tmp_path):
    parquet = pytest.importorskip("pyarrow.parquet")
    source = io.BytesIO(
        to_json_lines(
            {"_meta": {"note": LONE_SURROGATE_TEXT, "notes": [LONE_SURROGATE_TEXT]}, "a": 1}
        ).encode()
    )
    vwjson.convert(source, tmp_path / "a.parquet", meta=["note", "notes"])
    table = parquet.read_table(tmp_path / "a.parquet")
    table.validate(full=True)
    assert table.select(["note", "notes"]).to_pylist() == [
        {"note": "cut \\ud83c", "notes": ["cut \\ud83c"]}
    ]


@pytest.mark.parametrize("target", ["vw", "cache"])
def test_vw_output_is_unchanged_by_surrogate_in_metadata(tmp_path, target):
    for name, note in (("a", LONE_SURROGATE_TEXT), ("b", "whole")):
        source = io.BytesIO(make_cb_line({"_note": note}).encode())
        vwjson.convert(source, tmp_path / name, target, format="dsjson", vw_version="9.10.0")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_event_ids_that_differ_only_in_a_surrogate_stay_distinct(tmp_path):
    event_ids = ["e\ud83c", "e\ud83d", "e\ufffd"]
    text = "".join(make_cb_line(EventId=event_id) for event_id in event_ids * 2)
    text += to_json_lines({"EventId": event_ids[1], "RewardValue": 5, "note": LONE_SURROGATE_TEXT})
    (tmp_path / "a.json").write_text(text)
    select = vwjson.Select(dedupe=True, rewards="sum")
    batch = vwjson.read(tmp_path / "a.json", format="dsjson", select=select)
    assert [meta["EventId"] for meta in batch.meta] == event_ids
    assert [meta.get("o", [{}])[-1].get("v") == 5 for meta in batch.meta] == [False, True, False]


def test_surrogate_in_dropped_feature_is_accepted():
    batch = read_text(
        to_json_lines({"a": 1, "b": LONE_SURROGATE_TEXT}), select=vwjson.Select(drop="b")
    )
    assert batch == vwjson.parse('{"a":1}')


def test_surrogate_in_record_metadata_or_dropped_field_is_accepted(tmp_path):
    records = vwjson.Records(meta=["info"], drop=["body", "info.secret"])
    record = {
        "a": 1,
        "b": float("nan"),
        "body": LONE_SURROGATE_TEXT,
        "info": {LONE_SURROGATE_TEXT: LONE_SURROGATE_TEXT, "secret": LONE_SURROGATE_TEXT},
    }
    vwjson.convert(io.BytesIO(to_json_lines(record).encode()), tmp_path / "a.json", format=records)
    for batch in (vwjson.read(tmp_path / "a.json"), vwjson.read([record], format=records)):
        assert list(batch.meta) == [{"info": {LONE_SURROGATE_TEXT: LONE_SURROGATE_TEXT}}]
        assert len(batch.indices) == 1
