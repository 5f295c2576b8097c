"""No format is mistaken for another, and a second label type is not treated as an invalid line."""

import io
import zlib

import pandas as pd
import pytest

import vwjson
from tests.support.events import make_cb_event, to_json_lines
from tests.support.format_cases import LEGACY_EVENT, MIXED_LABEL_LOG
from tests.support.paths import REPOSITORY_ROOT

DSJSON_ENVELOPE = {"Timestamp": "2026-05-04T08:00:00Z", "EventId": "e1", "a": [1], "p": [1]}


def migrate_text(text, tmp_path, **options):
    (tmp_path / "old").write_text(text)
    return vwjson.migrate(tmp_path / "old", tmp_path / "new", overwrite=True, **options)


@pytest.mark.parametrize(
    "event",
    [
        LEGACY_EVENT,
        {"_label": 1, "c": {"z": 3}},
        {"price": 3, "c": {}},
        {"Observations": 3, "temp": 2},
        {"a": [0.5, 2.5], "p": [3, 4], "c": {"z": 3}},
        {"_text": "a b", "Timestamp": "t", "c": {"z": 3}},
        {"EventId": "e", "v": 1, "n": {}},
    ],
)
@pytest.mark.parametrize("on_error", ["raise", "skip"])
def test_migration_of_line_that_fits_two_formats_raises_parse_error(event, on_error, tmp_path):
    with pytest.raises(vwjson.ParseError, match="fits both DSJSON and legacy JSON") as raised:
        migrate_text(to_json_lines(event), tmp_path, on_error=on_error)
    assert raised.value.code == "ambiguous" and not (tmp_path / "new").exists()
    for format in ("json", "dsjson"):
        migrate_text(to_json_lines(event), tmp_path, format=format, verify=True)
        migrated = vwjson.read(tmp_path / "new", format="ujson")
        assert migrated == vwjson.parse(to_json_lines(event), format=format)


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ('[{"_label":1,"a":2},{"_label":0,"a":3}]', "looks like legacy JSON"),
        ('[{"User":{"age":2}}]', "looks like legacy JSON"),
        ('[{"a":2},{"a":3}]', "both DSJSON's checkpoints and legacy JSON"),
        ('[["cat",0.5],"NOUN"]\n', "--gate"),
        ('[[["the"]],["DET"]]\n[[["a"]],["DET"]]\n', "--gate"),
        ("[2026-05-04 08:00:00] INFO started\n", "text log"),
        ("[main] INFO started [ok]\n", "text log"),
        ('{"user":{"a":1}}\n', "looks like legacy JSON"),
        ('{"EventId":"e","price":2}\n', "looks like legacy JSON"),
    ],
)
@pytest.mark.parametrize("on_error", ["raise", "skip"])
def test_migration_does_not_mistake_other_input_for_checkpoint_or_late_reward(
    text, expected_message, on_error, tmp_path
):
    with pytest.raises(vwjson.ParseError, match=expected_message):
        migrate_text(text, tmp_path, on_error=on_error)


@pytest.mark.parametrize("format", [None, "ujson", "json"])
@pytest.mark.parametrize(
    "event",
    [
        {**DSJSON_ENVELOPE, "c": {"hour": 9}},
        {"_label_ca": {"action": 1, "cost": 0, "pdf_value": 0.5}, "EventId": "e", "c": {"hour": 9}},
        {"EventId": "e", "RewardValue": 1},
    ],
)
def test_dsjson_read_as_another_format_raises_parse_error(event, format):
    with pytest.raises(vwjson.ParseError, match="looks like DSJSON") as raised:
        vwjson.parse(to_json_lines(event), format=format)
    assert raised.value.code == "format"


@pytest.mark.parametrize("event", [{"a": [1], "p": [1], "c": {"x": 1}}, {"EventId": "e", "v": 1}])
def test_parse_of_line_that_fits_two_formats_raises_parse_error(event):
    with pytest.raises(vwjson.ParseError, match="fits both ujson and DSJSON"):
        vwjson.parse(to_json_lines(event))
    assert len(vwjson.parse(to_json_lines(event), format="ujson")) == 1


@pytest.mark.parametrize(
    ("suffix", "expected_message"),
    [("parquet", "a Parquet file"), ("cache", "a VW cache"), ("npz", "zip")],
)
def test_binary_file_error_names_file_type(suffix, expected_message, tmp_path):
    vwjson.convert(
        io.BytesIO(to_json_lines(make_cb_event()).encode()),
        tmp_path / f"a.{suffix}",
        format="dsjson",
        vw_version="9.10.0" if suffix == "cache" else None,
    )
    (tmp_path / f"a.{suffix}").rename(tmp_path / "a.json")
    with pytest.raises(vwjson.ParseError, match=f"binary data: .*{expected_message}"):
        vwjson.read(tmp_path, on_error="skip")


@pytest.mark.parametrize("window_bits", [15, -15])
@pytest.mark.parametrize("event_count", [1, 50, 5000])
def test_deflated_input_is_reported_as_binary(window_bits, event_count):
    text = to_json_lines(*map(make_cb_event, range(event_count))).encode()
    with pytest.raises(vwjson.ParseError, match="binary data"):
        vwjson.parse(zlib.compress(text, wbits=window_bits))


@pytest.mark.parametrize("function", [vwjson.read, vwjson.parse, vwjson.explain])
def test_table_without_records_format_raises_type_error(function):
    with pytest.raises(TypeError, match=r"vwjson\.(Records|read)"):
        function(pd.DataFrame({"price": [1]}))


def test_paths_are_accepted_by_read_and_rejected_by_parse():
    path = REPOSITORY_ROOT / "examples/data/clicks.json"
    assert len(vwjson.read(pd.Series([path, path]))) == 1000
    with pytest.raises(TypeError, match=r"give it to vwjson\.read"):
        vwjson.parse(path)


@pytest.mark.parametrize("on_error", ["raise", "skip", print])
@pytest.mark.parametrize("block_size", [100, 1 << 19])
def test_second_label_type_raises_under_any_error_policy(on_error, block_size):
    with pytest.raises(vwjson.ParseError, match='label_type="ccb"') as raised:
        vwjson.parse(MIXED_LABEL_LOG, format="dsjson", on_error=on_error, block_size=block_size)
    assert (raised.value.line, raised.value.code) == (3, "type")


def test_second_label_type_after_many_invalid_lines_raises_parse_error():
    with pytest.raises(vwjson.ParseError, match="found a ccb label"):
        vwjson.parse(
            "{\n" * 2000 + MIXED_LABEL_LOG, format="dsjson", on_error="skip", label_type="cb"
        )


def test_mixed_label_types_migrate_and_read_as_ccb(tmp_path):
    (file,) = migrate_text(
        MIXED_LABEL_LOG, tmp_path, on_error="skip", verify=True, block_size=500
    ).files
    assert (file.events, file.rejects, file.label_types) == (90, 0, ["cb", "ccb"])
    expected = vwjson.parse(MIXED_LABEL_LOG, format="dsjson", label_type="ccb")
    assert vwjson.read(tmp_path / "new", label_type="ccb") == expected
    assert expected.decisions()["action"].tolist() == [1] * 90
    vwjson.convert(tmp_path / "new", tmp_path / "back.dsjson")
    assert (
        vwjson.read(tmp_path / "back.dsjson", format="dsjson", vw_args="--ccb_explore_adf")
        == expected
    )
