"""Arrow, Parquet and npz output in other libraries and through a pipe."""

import io

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import vwjson
from tests.support.cli import run_cli
from tests.support.event_generator import generate_events
from tests.support.events import make_cb_event, to_json_lines
from tests.support.files import write_lines
from tests.support.stored_samples import small_row_groups as small_row_groups


def test_table_is_readable_by_pandas_polars_and_duckdb():
    pandas, polars, duckdb = map(pytest.importorskip, ("pandas", "polars", "duckdb"))
    batch = vwjson.parse(to_json_lines(*map(make_cb_event, range(4))), format="dsjson")
    table = batch.to_arrow()
    columns = batch.decisions(["EventId", "p"])
    assert table.to_pandas()["cost"].sum() == polars.from_arrow(table)["cost"].sum() == -6
    assert duckdb.from_arrow(table).filter("type = 'action'").sum("cost").fetchall() == [(-6,)]
    for frame in (pandas.DataFrame(columns), polars.from_arrow(pa.table(columns))):
        assert (frame["EventId"][3], list(frame["p"][3])) == ("e3", [0.75, 0.25])


@pytest.mark.parametrize("log", [b"", b'{"_label_simple":1,"x":2}\n'])
def test_convert_command_writes_parquet_and_npz_to_pipe(log):
    parquet, npz = (
        io.BytesIO(run_cli("convert", "-", "-o", "-", "--to", to, "-b", 9, stdin=log).stdout)
        for to in ("parquet", "npz")
    )
    assert pq.read_table(parquet)["values"].to_pylist() == ([[2]] if log else [])
    saved = np.load(npz)
    assert (saved["bits"], saved["values"].tolist()) == (9, [2] if log else [])


def test_separately_encoded_row_groups_are_readable_by_duckdb_and_polars(
    tmp_path, small_row_groups
):
    duckdb = pytest.importorskip("duckdb")
    polars = pytest.importorskip("polars")
    log = write_lines(tmp_path / "log.json", [pair.ujson for pair in generate_events("cb", 200)])
    output = tmp_path / "out.parquet"
    table = vwjson.read(log).to_arrow()
    vwjson.convert(log, output, threads=3, block_size=3000)
    # Thrift encodes a list this long differently.
    assert pq.read_metadata(output).num_row_groups > 16
    assert pq.read_table(output).schema.metadata[b"vwjson"] == table.schema.metadata[b"vwjson"]
    for frame in (duckdb.read_parquet(str(output)).pl(), polars.read_parquet(output)):
        for name in ("event", "indices", "type", "meta"):
            assert frame[name].to_list() == table[name].to_pylist()
