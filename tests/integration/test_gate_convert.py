"""`vwjson convert --gate`."""

import shutil

import pytest

import vwjson
from tests.support.cli import run_cli
from tests.support.gate_exports import write_export
from tests.support.gate_samples import MIXED_ATTRIBUTES, MIXED_INSTANCES
from tests.support.paths import REPOSITORY_ROOT
from vwjson import gate


@pytest.mark.parametrize("options", [{}, {"chain_hash": True, "hash": "all", "hash_seed": 5}])
@pytest.mark.parametrize("is_sequence", [False, True])
def test_converted_export_reads_as_original(tmp_path, is_sequence, options):
    rows = [*MIXED_INSTANCES, (['a "b|c:\n', "NaN", True, ["12", " ", "_x"]], "no")]
    instances = [tuple(zip(*rows, strict=True)), ([], [])] if is_sequence else rows
    path = write_export(tmp_path, MIXED_ATTRIBUTES, instances, is_sequence=is_sequence)
    output = tmp_path / "out.json"
    result = run_cli("convert", "--gate", tmp_path / "crvd.meta.json", path, "-o", output)
    assert result.returncode == 0, result.stderr
    assert vwjson.read(output, **options) == gate.read(path, **options)
    assert vwjson.read(output).n_examples == 4


def test_convert_rejects_meta_file_as_output(tmp_path):
    shutil.copytree(REPOSITORY_ROOT / "examples/data/tagger", tmp_path, dirs_exist_ok=True)
    meta = tmp_path / "crvd.meta.json"
    data = tmp_path / "crvd.data.json"
    result = run_cli("convert", "--gate", meta, data, "-o", meta, "--overwrite")
    assert (result.returncode, "also an input" in result.stderr) == (2, True)
