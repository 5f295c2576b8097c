"""Stored batches in Dask, VW, Polars and DuckDB."""

import io

import duckdb
import numpy as np
import polars as pl
import pytest

import vwjson
from tests.support.cli import run_cli
from tests.support.real_vw import run_bridge, train_and_read_outputs
from tests.support.stored_samples import (
    EXAMPLE_BATCH,
    EXAMPLE_LOG,
    STORED_FORMATS,
    write_stored_file,
)
from tests.support.stored_samples import small_row_groups as small_row_groups

pytestmark = pytest.mark.usefixtures("in_tmp_path")


@pytest.mark.parametrize("stored_format", STORED_FORMATS)
def test_shards_and_dask_read_each_event_once(stored_format, small_row_groups):
    path = write_stored_file(stored_format, block_size=5000)
    parts = [vwjson.read(path, shard=(i, 7)) for i in range(7)]
    assert vwjson.Batch.concat(parts) == EXAMPLE_BATCH
    assert stored_format == "npz" or {len(part) for part in parts} == {28, 29}
    bag = vwjson.dask.read_batches(path, 16, partition_bytes=40_000)
    assert vwjson.Batch.concat(bag.compute(scheduler="threads")) == EXAMPLE_BATCH


def test_vw_trains_on_stored_batch_with_its_hashing():
    path = write_stored_file("arrow", chain_hash=True)
    actual = train_and_read_outputs(run_bridge, "--cb_adf -q GD --quiet", "-d", path)
    assert actual == train_and_read_outputs(
        run_bridge, "--cb_adf -q GD --quiet -b 20 --chain_hash", "-d", EXAMPLE_LOG
    )
    assert "bits=20, not 22" in run_cli("vw", "-d", path, "--cb_adf", "-b", 22).stderr
    assert vwjson.convert(path, "out.cache").vw_flags[-3:] == ["--chain_hash", "-b", "20"]


def test_metadata_columns_are_readable_by_polars_and_duckdb():
    result = run_cli(
        "convert", EXAMPLE_LOG, "-o", "log.arrow", "--meta-columns", "EventId,Timestamp"
    )
    assert result.returncode == 0
    assert pl.read_ipc("log.arrow")["EventId"][5] == "order-001"
    stream = vwjson.stream_arrow(EXAMPLE_LOG, ["EventId"])  # noqa: F841
    actual = duckdb.sql("select count(distinct EventId), sum(cost) from stream").fetchall()[0]
    assert actual == (200, np.nansum(EXAMPLE_BATCH.labels["cost"]))
    assert pl.DataFrame(vwjson.stream_arrow("log.arrow")).height == 1000
    with pytest.warns(UserWarning, match="skipped 1 bad"):
        vwjson.stream_arrow(io.BytesIO(b'{"a":1}\n{bad\n'), on_error="skip").read_all()
