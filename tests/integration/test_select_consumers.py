"""`Select` in the commands, PyTorch and Dask."""

import json

import pandas as pd
import pytest
import torch

import vwjson
from tests.support.cli import run_cli
from tests.support.events import to_json_lines
from tests.support.paths import REPOSITORY_ROOT
from tests.support.real_vw import run_bridge, train_and_read_outputs
from tests.support.select_samples import SINCE, compute_expected_selection, write_dirty_logs
from vwjson import Select

pytestmark = pytest.mark.usefixtures("in_tmp_path")


@pytest.fixture
def log_directory(tmp_path):
    return write_dirty_logs(tmp_path / "logs")


def test_commands_accept_selection_flags(log_directory):
    flags = f"--format dsjson --on-error skip --since {SINCE.isoformat()} --until 2026-05-10"
    flags += " --dedupe --rewards sum --reward-window 1h --sample 0.1:0.9 --sample-key User|id"
    flags = f"{flags} --drop User|email,Address --drop Client".split()
    expected, _ = compute_expected_selection()
    assert run_cli("convert", log_directory, "-o", "clean.json", *flags).returncode == 0
    assert vwjson.read("clean.json") == expected
    report = json.loads(run_cli("stats", log_directory, "--report", "json", *flags).stdout)
    assert report["events"] == len(expected)
    explanation = run_cli("explain", log_directory, *flags).stdout
    assert "age" in explanation and "email" not in explanation
    training_result = train_and_read_outputs(
        run_bridge, "--cb_adf --quiet", "-d", log_directory, *flags
    )
    assert training_result == train_and_read_outputs(
        run_bridge, "--cb_adf --quiet", "-d", "clean.json"
    )


@pytest.mark.parametrize("selection", [Select(dedupe=True), Select(rewards="sum")])
def test_selection_requiring_complete_input_is_rejected_for_partitions(selection):
    log = REPOSITORY_ROOT / "examples/data/decisions.json"
    with pytest.raises(ValueError, match="needs the whole input"):
        vwjson.read(log, select=selection, shard=(0, 2))
    for function in vwjson.TorchDataset, vwjson.dask.read_batches:
        with pytest.raises(ValueError, match="apply it with convert"):
            function(log, select=selection)


def test_command_filters_records_by_fields_that_it_drops(tmp_path):
    frame = pd.DataFrame({"request": range(200), "ts": pd.Timestamp("2026-05-04"), "y": 1})
    frame["user"] = [f"user{number % 20}" for number in range(200)]
    frame["shop"] = "north"
    frame.to_parquet("log.parquet")
    (tmp_path / "erased.txt").write_text("".join(f"user{number}\n" for number in range(10)))
    flags = "--format records --label y --time ts --id request --dedupe --since 2026-05-04"
    flags += " --drop user --sample-key user --exclude user=@erased.txt --meta |shop"
    flags += " --meta-columns EventId,|shop,pdrop --optional pdrop"
    user_sets = []
    for share in ("0.5", "0.5:1"):
        arguments = ["log.parquet", "-o", "out.parquet", "--overwrite", "--sample", share]
        result = run_cli("convert", *arguments, *flags.split())
        assert "100 left out (excluded)" in result.stderr and "dropped user (200)" in result.stderr
        table = pd.read_parquet("out.parquet")
        assert set(table["|shop"]) == {"north"} and table["pdrop"].isna().all()
        user_sets.append(set(table["EventId"].astype(int) % 20))
    assert sorted([*user_sets[0], *user_sets[1]]) == list(range(10, 20))


def test_unknown_name_is_rejected_before_any_event_leaves():
    log = REPOSITORY_ROOT / "examples/data/decisions.json"
    result = run_cli(
        "convert", "-", "-o", "-", "--to", "ujson", "--drop", "wether", stdin=log.read_text()
    )
    assert (result.returncode, result.stdout) == (2, "")
    assert 'did you mean "Guest|weather"' in result.stderr
    for function in vwjson.TorchDataset, vwjson.dask.read_batches:
        with pytest.raises(ValueError, match="no such field"):
            function(log, select=Select(drop="wether"))


def test_partitioned_readers_select_same_events_without_ids(tmp_path):
    for index in range(3):
        numbers = range(1000 * index, 1000 * (index + 1))
        events = [{"_label_simple": n, "U": {"id": n % 7, "mail": "x"}} for n in numbers]
        (tmp_path / f"{index}.json").write_text(to_json_lines(*events))
    selection = Select(sample=0.3, exclude={"U|id": [1, 2]}, drop="U")
    expected = vwjson.read(tmp_path, select=selection).labels["label"].tolist()
    assert 550 < len(expected) < 750
    dataset = vwjson.TorchDataset(tmp_path, 50, select=selection, transform=lambda batch: batch)
    bag = vwjson.dask.read_batches(tmp_path, partition_bytes=9000, select=selection)
    for batches in (
        torch.utils.data.DataLoader(dataset, None, num_workers=2, multiprocessing_context="fork"),
        bag.compute(scheduler="threads"),
        vwjson.iter_batches(tmp_path, select=selection, interleave=3),
    ):
        batch = vwjson.Batch.concat(batches)
        assert (sorted(batch.labels["label"].tolist()), len(batch.indices)) == (expected, 0)
