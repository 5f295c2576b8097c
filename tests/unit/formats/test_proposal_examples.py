"""The examples of the ujson proposal, copied verbatim into files."""

import json
import re

import pytest

import vwjson
from tests.support.markers import SHARED_DATA_MARKS
from tests.support.paths import SHARED_DIRECTORY

pytestmark = SHARED_DATA_MARKS


@pytest.fixture
def example_paths(tmp_path):
    text = (SHARED_DIRECTORY / "sources/ujson-proposal.txt").read_text("utf-8")
    paths = []
    for i, example in enumerate(re.findall(r"^\{\n.*?^\}\n", text, re.M | re.S)):
        paths.append(tmp_path / f"{i}.json")
        paths[-1].write_text(example)
    assert len(paths) == 6
    return paths


def test_flat_example_equals_long_form(example_paths):
    assert vwjson.read(example_paths[0]) == vwjson.read(example_paths[1])
    assert len(vwjson.read(example_paths[0]).indices) == 4


@pytest.mark.parametrize("dsjson_index", [2, 4], ids=["cb", "ccb"])
def test_dsjson_and_ujson_examples_are_equal(example_paths, dsjson_index, tmp_path):
    dsjson_batch = vwjson.read(example_paths[dsjson_index], format="dsjson")
    ujson_batch = vwjson.read(example_paths[dsjson_index + 1])
    for name in ("indices", "values", "example_offsets", "feature_groups"):
        assert getattr(dsjson_batch, name).tolist() == getattr(ujson_batch, name).tolist()
    assert dsjson_batch.meta == ujson_batch.meta

    vwjson.migrate(example_paths[dsjson_index], tmp_path / "out.json", verify=True)
    expected = json.loads(example_paths[dsjson_index + 1].read_text())
    if dsjson_index == 4:
        # The proposal omits this field.
        expected["_examples"][-1]["_label_ccb"]["_label_cost"] = 0
    assert json.loads((tmp_path / "out.json").read_text()) == expected
