"""`Batch.to_arrow`, and conversion to Parquet and npz."""

import io
import json

import numpy as np
import pyarrow.parquet as pq
import pytest

import vwjson
from tests.support.event_generator import EVENT_CASES, generate_events
from tests.support.events import make_cb_event, to_json_lines
from tests.support.files import write_lines
from tests.support.stored_samples import small_row_groups as small_row_groups

OPTIONS = {"bits": 22, "hash_seed": 3, "hash": "all", "chain_hash": True}


def normalize_missing_values(value):
    """Convert a label value to Python objects, with None for each missing value."""
    if isinstance(value, np.void):
        value = dict(zip(value.dtype.names, value.tolist(), strict=True))
    if isinstance(value, dict):
        return {name: normalize_missing_values(part) for name, part in value.items()}
    if isinstance(value, (list, np.ndarray)):
        return [normalize_missing_values(item) for item in value]
    return None if value != value or value == -1 else value


@pytest.mark.parametrize("name", EVENT_CASES)
def test_tables_and_files_contain_entire_batch(name, tmp_path):
    log = write_lines(tmp_path / "log.json", [pair.ujson for pair in generate_events(name, 15)])
    batch = vwjson.read(log, **OPTIONS)
    expected_metadata = {"format_version": 1, **OPTIONS, "label_type": batch.label_type or ""}
    for suffix in ("parquet", "npz"):
        assert vwjson.convert(log, tmp_path / f"out.{suffix}", **OPTIONS).events == len(batch)

    for table in (batch.to_arrow(), pq.read_table(tmp_path / "out.parquet")):
        table.validate(full=True)
        assert json.loads(table.schema.metadata[b"vwjson"]) == expected_metadata
        rows = iter(table.to_pylist())
        for event in batch:
            for i, example in enumerate(event.examples):
                row = next(rows)
                assert (row["event"], row["line"]) == (event.position, event.line)
                assert (row["source"], row["tag"] or "") == (event.source, example.tag)
                assert (row["type"] or "none") == example.role.name.lower()
                assert row["indices"] == example.indices.tolist()
                assert row["values"] == example.values.tolist()
                assert sum(row["namespace_sizes"]) == len(example.indices)
                assert json.loads(row["meta"] or "{}") == ({} if i else event.meta)
                assert json.loads(row["example_meta"] or "{}") == example.meta
                for column in list(batch.labels)[1:]:
                    expected = batch.labels[column][example.position]
                    assert normalize_missing_values(row[column]) == normalize_missing_values(
                        expected
                    )
        assert next(rows, None) is None

    with np.load(tmp_path / "out.npz", allow_pickle=False) as file:
        saved = dict(file)
    assert {key: saved[key].item() for key in expected_metadata} == expected_metadata
    for key in ("indices", "values", "example_offsets", "event_offsets", "namespace_groups"):
        np.testing.assert_array_equal(saved[key], getattr(batch, key), strict=True)
    assert saved["meta.values"].tobytes() == batch.meta.values.tobytes()
    for key, column in batch.labels.items():
        if key not in batch.labels.get_scalar_names():
            assert saved[f"labels.{key}.offsets"].tolist() == column.offsets.tolist()
            key, column = f"{key}.values", column.values
        assert saved[f"labels.{key}"].tobytes() == column.tobytes()


def test_missing_value_is_null_and_logged_nan_is_nan():
    log = to_json_lines(
        make_cb_event(0, _label_cost="NaN"), {"EventId": "late"}, make_cb_event(1, pdrop=0.5)
    )
    batch = vwjson.parse(log, format="dsjson", include_skipped=True)
    table = batch.to_arrow(["EventId", "pdrop", "a"]).to_pydict()
    assert str(table["cost"]) == "[None, None, nan, None, None, -1.0]"
    assert table["event"] == [0, 0, 0, 2, 2, 2]
    assert table["pdrop"] == [None] * 3 + [0.5] * 3
    assert (table["EventId"], table["a"]) == (["e0"] * 3 + ["e1"] * 3, [[2, 1]] * 6)
    assert json.loads(table["meta"][3])["EventId"] == "e1"


@pytest.mark.parametrize("threads", [1, 2])
def test_parquet_is_written_in_row_groups(tmp_path, small_row_groups, threads):
    log = to_json_lines(*({"_label_simple": i, "x": 1} for i in range(2500))).encode()
    vwjson.convert(io.BytesIO(log), tmp_path / "out.parquet", threads=threads, block_size=25_000)
    assert pq.ParquetFile(tmp_path / "out.parquet").num_row_groups == 3
    table = pq.read_table(tmp_path / "out.parquet").to_pydict()
    assert table["event"] == table["label"] == list(range(2500))


def test_first_label_after_first_row_group_requires_label_type(tmp_path, small_row_groups):
    log = write_lines(tmp_path / "log.json", ["{}"] * 1500 + ['{"_label_simple":2}'])
    with pytest.raises(ValueError, match="--label-type simple"):
        vwjson.convert(log, tmp_path / "out.parquet", block_size=1000)
    assert list(tmp_path.iterdir()) == [log]
    vwjson.convert(log, tmp_path / "out.parquet", label_type="simple")
    assert pq.read_table(tmp_path / "out.parquet")["label"].to_pylist() == [None] * 1500 + [2]


@pytest.mark.parametrize("suffix", ["parquet", "npz"])
def test_bad_line_leaves_no_output_file(tmp_path, suffix, small_row_groups):
    log = write_lines(tmp_path / "log.json", ["{}"] * 3000 + ["{bad"])
    with pytest.raises(vwjson.ParseError):
        vwjson.convert(log, tmp_path / f"out.{suffix}")
    assert list(tmp_path.iterdir()) == [log]
    assert vwjson.convert(log, tmp_path / f"out.{suffix}", on_error="skip").skipped == {"error": 1}
