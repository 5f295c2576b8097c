"""VW's text format in the commands, Dask and PyTorch."""

import json
import pickle
from pathlib import Path

import pytest

import vwjson
from tests.support.cli import run_cli

pytestmark = pytest.mark.usefixtures("in_tmp_path")
ADF_EVENT = "shared |u a\n0:1:0.5 |x b\n|x c\n\n"


def test_validate_warns_of_label_that_vw_ignores():
    Path("log.vw").write_text("1|a b\n1\t|a b\n1 |a b\n'1|a b\n")
    output = run_cli("validate", "--format", "vw", "--vw-args=", "log.vw").stdout
    assert [
        line[:8] for line in output.splitlines() if ": to VW this line has no label" in line
    ] == [
        "log.vw:1",
        "log.vw:2",
    ]


def test_commands_accept_text():
    Path("log.vw").write_text(ADF_EVENT * 2 + "shared |u a:b\n0:1:0 |x b:2 :3\n")
    flags = ["--format", "vw", "--vw-args", "--cb_adf", "log.vw"]
    stats = json.loads(run_cli("stats", *flags, "--report", "json").stdout)
    assert (stats["events"], stats["examples"], stats["label_type"]) == (3, 8, "cb")
    assert run_cli("validate", *flags).stdout.count("log.vw:10: $: warning: a probability") == 1
    names = [feature.name for feature in vwjson.explain("log.vw", line=9, format="vw")]
    assert names == ["a:b", "b", "[0]"]
    for output in ("a.parquet", "a.npz", "a.json"):
        assert "3 events written" in run_cli("convert", *flags, "-o", output).stderr


def test_dask_and_torch_accept_text():
    pytest.importorskip("dask")
    torch = pytest.importorskip("torch")
    Path("log.vw").write_text(ADF_EVENT * 2000)
    for options in ({"format": "vw"}, {"format": "vw", "vw_args": "--cb_adf"}):
        bag = vwjson.dask.read_batches("log.vw", partition_bytes=9000, **options)
        assert pickle.loads(pickle.dumps(bag)).map(len).sum().compute(scheduler="sync") == 2000
        dataset = vwjson.TorchDataset("log.vw", 100, shuffle=True, **options)
        loader = torch.utils.data.DataLoader(dataset, batch_size=None)
        assert sum(len(bags.offsets) for bags, _ in loader) == 6000
