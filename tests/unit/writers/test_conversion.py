"""`vwjson.convert`: tags, labels and metadata columns in each output format."""

import io
from pathlib import Path

import pyarrow.parquet
import pytest

import vwjson
from tests.support.events import make_cb_event, to_json_lines

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def test_tag_invalid_in_text_format_is_changed_and_counted():
    text = to_json_lines({"_tag": "wool hat"}, {"_tag": "cap"}, {"_tag": "a|b\n1"})
    assert vwjson.convert(io.BytesIO(text.encode()), "log.vw").changed_tags == 2
    assert Path("log.vw").read_text() == "'wool_hat|\n'cap|\n'a_b_1|\n"


def test_cache_of_unlabelled_events_uses_label_type_of_learner():
    vwjson.convert(io.BytesIO(b'{"a":1}'), "a.cache", vw_args="--oaa 3", vw_version="9.10.0")
    vwjson.convert(io.BytesIO(b'{"a":1}'), "b.cache", label_type="multiclass", vw_version="9.10.0")
    assert Path("a.cache").read_bytes() == Path("b.cache").read_bytes()


@pytest.mark.parametrize(
    ("first_value", "later_value"),
    [(0.5, 2**53 + 1), ([1], [1, None]), ([True], [True, None]), (1, 0.5)],
)
def test_later_row_group_with_another_metadata_type_raises(first_value, later_value, monkeypatch):
    monkeypatch.setattr("vwjson.writers.tables.GROUP_BYTES", 1)
    events = [{"_meta_k": first_value, "_tag": "x" * 10_000}] * 400
    Path("log.json").write_text(to_json_lines(*events, {"_meta_k": later_value}))
    with pytest.raises(vwjson.ParseError, match="the type str accepts any value"):
        vwjson.convert("log.json", "log.parquet", meta=["k"])


def test_metadata_repeated_across_examples_is_split_into_row_groups(monkeypatch):
    monkeypatch.setattr("vwjson.writers.tables.GROUP_BYTES", 10_000)
    Path("log.json").write_text(
        to_json_lines({"_meta_k": "x" * 2000, "_examples": [{"a": 1}] * 100})
    )
    vwjson.convert("log.json", "log.parquet", meta=["k"])
    file = pyarrow.parquet.ParquetFile("log.parquet")
    assert (file.num_row_groups, file.read()["k"].to_pylist()) == (6, ["x" * 2000] * 100)


def test_multiclass_label_is_written_to_dsjson_as_text():
    text = to_json_lines(
        {"_label_multiclass": 2.0}, {"_label_multiclass": {"label": 3, "weight": 0.5}}
    )
    vwjson.convert(io.BytesIO(text.encode()), "log.dsjson")
    assert Path("log.dsjson").read_text() == '{"_label":"2","c":{}}\n{"_label":"3 0.5","c":{}}\n'


def test_parquet_has_metadata_columns_and_counts_only_events_with_rows():
    Path("log.json").write_text(to_json_lines(make_cb_event(1), {"EventId": "e1", "v": 1}, "[END]"))
    options = {"format": "dsjson", "meta": ["EventId"], "include_skipped": True}
    result = vwjson.convert("log.json", "log.parquet", **options)
    assert (result.events, result.skipped) == (1, {"no_examples": 1, "checkpoint": 1})
    assert pyarrow.parquet.read_table("log.parquet")["EventId"].to_pylist() == ["e1"] * 3
    with pytest.raises(ValueError, match="only Arrow and Parquet"):
        vwjson.convert("log.json", "log.npz", **options)
