"""Every kind of table source gives the same batch as the JSON of its rows."""

import io
import json
import pickle

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import vwjson
from tests.support.cli import run_cli
from tests.support.sample_table import SAMPLE_MAPPING, SAMPLE_ROWS, SAMPLE_TABLE
from tests.support.servers import start_web_server
from vwjson import Records

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def write_parquet_file():
    pq.write_table(SAMPLE_TABLE, "rows.parquet", row_group_size=70)
    return "rows.parquet"


SOURCE_FACTORIES = {
    "pyarrow": lambda: SAMPLE_TABLE,
    "a slice": lambda: pa.concat_tables([SAMPLE_TABLE[:3], SAMPLE_TABLE]).combine_chunks()[3:],
    "a reader": lambda: SAMPLE_TABLE.to_reader(max_chunksize=33),
    "pandas": SAMPLE_TABLE.to_pandas,
    "pandas on Arrow": lambda: SAMPLE_TABLE.to_pandas(types_mapper=pd.ArrowDtype),
    "Polars": lambda: pl.DataFrame(SAMPLE_ROWS).with_columns(pl.col("city").cast(pl.Categorical)),
    "DuckDB": lambda: duckdb.from_arrow(SAMPLE_TABLE),
    "Parquet": write_parquet_file,
    "a stream of Parquet": lambda: io.BytesIO(io.FileIO(write_parquet_file()).readall()),
    "dicts": lambda: SAMPLE_ROWS,
}


@pytest.mark.parametrize("name", SOURCE_FACTORIES)
def test_table_equals_its_json_and_its_converted_ujson(name):
    text = "\n".join(json.dumps(row, ensure_ascii=False) for row in SAMPLE_ROWS)
    expected = vwjson.parse(text, format=SAMPLE_MAPPING, names=True)
    for options in ({}, {"block_size": 700, "threads": 2}):
        batch = vwjson.read(SOURCE_FACTORIES[name](), format=SAMPLE_MAPPING, names=True, **options)
        assert (batch, batch.lines.tolist()) == (expected, list(range(1, 501)))
    vwjson.convert(SOURCE_FACTORIES[name](), "out.json.zst", format=SAMPLE_MAPPING)
    assert vwjson.read("out.json.zst", names=True) == expected
    shards = [
        vwjson.read(SOURCE_FACTORIES[name](), format=SAMPLE_MAPPING, shard=(i, 3)) for i in range(3)
    ]
    assert vwjson.Batch.concat(shards) == expected
    assert np.concatenate([shard.lines for shard in shards]).tolist() == list(range(1, 501))
    assert all(map(len, shards)) == (name not in ("a reader", "DuckDB", "a stream of Parquet"))


@pytest.mark.parametrize("name", SOURCE_FACTORIES)
@pytest.mark.parametrize(("typo", "suggestion"), [("user.mial", "user.mail"), ("ctiy", "city")])
def test_misspelled_column_raises_value_error_with_suggestion(name, typo, suggestion):
    with pytest.raises(ValueError, match=f'did you mean "{suggestion}"'):
        next(vwjson.iter_batches(SOURCE_FACTORIES[name](), format=Records(drop=typo)))


def test_parquet_is_read_from_directories_commands_and_urls(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/_SUCCESS").touch()
    pq.write_table(SAMPLE_TABLE[:200], "out/part-0.snappy.parquet")
    pq.write_table(SAMPLE_TABLE[200:], "out/part-1")
    expected = vwjson.read(SAMPLE_TABLE, format=SAMPLE_MAPPING)
    assert vwjson.read("out", format=SAMPLE_MAPPING) == expected
    with start_web_server() as server:
        server.files["rows"] = (tmp_path / write_parquet_file()).read_bytes()
        shards = [
            vwjson.read(f"{server.url}/rows", format=SAMPLE_MAPPING, shard=(i, 2)) for i in (0, 1)
        ]
    assert vwjson.Batch.concat(shards) == expected
    assert "500 events" in run_cli("validate", "out", "--format", "records").stdout
    assert "--format records" in run_cli("stats", "out").stderr
    (tmp_path / "truncated").write_bytes((tmp_path / "out/part-1").read_bytes()[:-20])
    with pytest.raises(vwjson.ParseError, match="a whole Parquet file"):
        vwjson.read("truncated", format=SAMPLE_MAPPING)


@pytest.mark.parametrize("name", ["pandas", "Polars", "Parquet", "dicts"])
def test_table_is_partitioned_across_ranks_and_dask_tasks(name):
    pytest.importorskip("torch")
    source = SOURCE_FACTORIES[name]()
    tags = []
    for rank in (0, 1):
        rank_options = {"rank": rank, "world_size": 2, "shuffle": True}
        dataset = vwjson.TorchDataset(
            source, 64, format=SAMPLE_MAPPING, transform=pickle.dumps, **rank_options
        )
        tags.append([int(tag) for item in dataset for tag in pickle.loads(item).tags])
    assert all(tags) and sorted(tags[0] + tags[1]) == list(range(500))
    bag = vwjson.dask.read_batches(source, partition_bytes=5000, format=SAMPLE_MAPPING)
    assert bag.npartitions > 1
    assert vwjson.Batch.concat(bag.compute(scheduler="sync")) == vwjson.read(
        SAMPLE_ROWS, format=SAMPLE_MAPPING
    )
