"""`vwjson.explain` gives the names that VW's `--invert_hash` writes."""

import re

import pytest

import vwjson
from tests.support.paths import REPOSITORY_ROOT

DATA_DIRECTORY = REPOSITORY_ROOT / "examples/data"


def test_explained_names_equal_vw_invert_hash_names(tmp_path):
    vowpalwabbit = pytest.importorskip("vowpalwabbit")
    data_path = DATA_DIRECTORY / "decisions.dsjson"
    model_path = tmp_path / "model.txt"
    flags = ["--dsjson", "--cb_adf", "--chain_hash", "--noconstant", "--quiet", "-b", "20"]
    workspace = vowpalwabbit.Workspace(
        arg_list=[*flags, "-d", str(data_path), "--invert_hash", str(model_path)]
    )
    workspace.finish()
    expected = re.findall(r"^(\w+)\^(\S+?):(\d+):", model_path.read_text(), re.MULTILINE)
    assert len(expected) >= 8
    indices = [int(index) for *_, index in expected]
    entries = vwjson.explain(data_path, index=indices, format="dsjson", chain_hash=True, bits=20)
    actual = [
        (entry.namespace, entry.name.replace("=", "^").replace(" ", "_"), str(entry.index))
        for entry in entries
    ]
    assert sorted(actual) == sorted(expected)
