"""VW trained on a converted frame uses the indices that vwjson computes."""

import pytest

import vwjson
from tests.support.real_vw import run_vw
from tests.support.sample_table import SAMPLE_MAPPING, SAMPLE_TABLE

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def test_vw_trained_on_converted_frame_has_same_indices(tmp_path):
    frame = SAMPLE_TABLE.to_pandas().dropna(subset="y")
    converted = vwjson.convert(frame, "train.vw", format=SAMPLE_MAPPING)
    run_vw(
        *converted.vw_flags, "--noconstant", "--predict_only_model", "--readable_model", "weights"
    )
    weights = (tmp_path / "weights").read_text().partition("\n:0\n")[2].split()
    indices = vwjson.read(frame, format=SAMPLE_MAPPING).indices
    assert {int(line.split(":")[0]) for line in weights} == set(indices.tolist())
