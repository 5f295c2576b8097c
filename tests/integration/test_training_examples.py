"""The training examples reach their stated results, and their libraries stay optional."""

import subprocess
import sys

import pytest

from tests.support.paths import REPOSITORY_ROOT


def run_python(*args):
    result = subprocess.run([sys.executable, *args], capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()


def test_click_model_beats_chance():
    pytest.importorskip("sklearn")
    (line,) = run_python(REPOSITORY_ROOT / "examples/click_model.py")
    assert float(line.split()[-1]) > 0.75


def test_frame_model_improves_with_interaction():
    pytest.importorskip("sklearn")
    baseline_score, interaction_score = (
        float(line.split()[-1]) for line in run_python(REPOSITORY_ROOT / "examples/frame_model.py")
    )
    assert baseline_score < 0.65 and interaction_score > 0.75


def test_torch_model_reads_every_example_and_learns():
    pytest.importorskip("torch")
    epochs = [line.split() for line in run_python(REPOSITORY_ROOT / "examples/torch_model.py")]
    assert [fields[2] for fields in epochs] == ["500"] * 5
    assert float(epochs[-1][-1]) < 0.55 < float(epochs[0][-1])


def test_trained_policy_beats_logged_policy_on_held_out_days():
    pytest.importorskip("estimators")
    logged, trained = (
        [*map(float, line.split()[1::2])]
        for line in run_python(REPOSITORY_ROOT / "examples/off_policy.py")
    )
    assert logged[1] < logged[0] < logged[2] < trained[0]
    assert trained[1] < trained[0] <= trained[2]


def test_extras_are_imported_lazily_and_errors_give_install_command(tmp_path):
    script = """
import io, sys, vwjson
from vwjson import *
batch = parse("{}")
batch.decisions("EventId")
convert(io.BytesIO(b"{}"), sys.argv[1] + "/out.npz")
extras = {"scipy", "torch", "pyarrow"}
assert not extras & sys.modules.keys()

class MissingExtrasFinder:
    def find_spec(self, name, path, target=None):
        if name in extras:
            raise ModuleNotFoundError(name=name)

sys.meta_path.insert(0, MissingExtrasFinder())
dataset = lambda: vwjson.TorchDataset
parquet = lambda: convert(io.BytesIO(b"{}"), sys.argv[1] + "/out.parquet")
for call in (batch.to_scipy, batch.to_torch, dataset, batch.to_arrow, parquet):
    try:
        call()
    except ModuleNotFoundError as error:
        print(str(error).partition(": ")[2])
"""
    extras = ["scipy", "torch", "torch", "arrow", "arrow"]
    assert run_python("-c", script, tmp_path) == [
        f'pip install "vwjson[{extra}]"' for extra in extras
    ]


def test_field_model_resumes_to_same_result():
    pytest.importorskip("torchdata")
    uninterrupted, resumed, comparison = run_python(REPOSITORY_ROOT / "examples/field_model.py")
    assert uninterrupted == resumed and float(uninterrupted.split()[1]) > 0.8
    assert comparison == "the same weights: True"
