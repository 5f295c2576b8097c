"""Files that released versions wrote still open. They are in fixtures/VERSION."""

import json
import pickle

import numpy as np
import pyarrow.parquet
import pytest

import vwjson
from tests.support.cli import run_cli
from tests.support.paths import FIXTURES_DIRECTORY

STORED_DIRECTORY = FIXTURES_DIRECTORY / "0.1.0"
CB_LOG = STORED_DIRECTORY / "archive/may/04.dsjson"
CCB_LOG = STORED_DIRECTORY / "archive/may/05.json"


def test_pickled_batch_loads():
    batch = pickle.loads((STORED_DIRECTORY / "cb.pickle").read_bytes())
    assert batch == vwjson.read(CB_LOG, format="dsjson", bits=20)
    assert (batch.sources, batch.lines.tolist()) == (("archive/may/04.dsjson",), [2, 5])
    assert batch.skipped == {"checkpoint": 1, "skip": 1, "no_examples": 1}
    assert batch.to_scipy("actions", interactions="GD").shape == (3, 2**20)


def test_pickled_batch_with_errors_and_custom_label_type_loads():
    batch = pickle.loads((STORED_DIRECTORY / "survival.pickle").read_bytes())
    assert (batch.label_type, batch.labels["time"][0]) == ("survival", 3.5)
    assert (batch.skipped, batch.blank_lines) == ({"error": 1, "skip": 1}, 1)
    assert str(batch.errors[0]).startswith("<data>:3: $.age: expected JSON, found bare NaN")


def test_parquet_file_equals_current_output():
    stored = pyarrow.parquet.read_table(STORED_DIRECTORY / "cb.parquet")
    table = vwjson.read(CB_LOG, format="dsjson", bits=20).to_arrow()
    assert stored.drop_columns("source").to_pylist() == table.drop_columns("source").to_pylist()
    assert stored.schema.metadata[b"vwjson"] == table.schema.metadata[b"vwjson"]


def test_npz_file_equals_current_output(tmp_path):
    vwjson.convert(CCB_LOG, tmp_path / "ccb.npz", format="dsjson", bits=20)
    stored = np.load(STORED_DIRECTORY / "ccb.npz")
    written = np.load(tmp_path / "ccb.npz")
    assert stored.files == written.files
    for name in {*stored.files} - {"sources"}:
        np.testing.assert_array_equal(stored[name], written[name], name)


@pytest.mark.parametrize(("name", "log"), [("cb.parquet", CB_LOG), ("ccb.npz", CCB_LOG)])
def test_stored_files_are_readable_as_sources(name, log):
    assert vwjson.read(STORED_DIRECTORY / name) == vwjson.read(log, format="dsjson", bits=20)


def test_gate_model_gives_recorded_reply():
    request = '[["the","he","the"],["bakers","rs","ers"]]\n'
    result = run_cli(
        "gate",
        "apply",
        STORED_DIRECTORY / "tagger",
        STORED_DIRECTORY / "tagger.meta.json",
        stdin=request,
    )
    reply = json.loads(result.stdout)
    expected = json.loads((STORED_DIRECTORY / "tagger.reply.json").read_text())
    assert (reply["output"], reply["conf"]) == (expected["output"], pytest.approx(expected["conf"]))


@pytest.mark.parametrize("log", [CB_LOG, CCB_LOG], ids=lambda path: path.name)
def test_migrated_tree_equals_its_source(log):
    migrated = vwjson.read(STORED_DIRECTORY / "migrated/may" / log.name, include_skipped=True)
    assert migrated == vwjson.read(log, format="dsjson", include_skipped=True)


@pytest.mark.parametrize("name", ["cb.arrow", "skipped.parquet"])
def test_tables_from_0_2_0_are_readable(name):
    expected = vwjson.read(CB_LOG, format="dsjson", bits=20, include_skipped=name != "cb.arrow")
    assert (
        vwjson.read(STORED_DIRECTORY.with_name("0.2.0") / name)
        == expected[expected.event_kinds < 2]
    )
