"""VW's flag for ignoring features, applied by `vwjson vw`."""

import pytest

from tests.support.paths import REPOSITORY_ROOT
from tests.support.real_vw import run_bridge, run_vw, train_and_read_outputs

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def test_ignore_features_flag_gives_vw_predictions():
    log = REPOSITORY_ROOT / "examples/data/decisions.dsjson"
    flags = "--cb_adf --dsjson --quiet --ignore_features_dsjson_experimental Guest|weather Drink|no"
    actual = train_and_read_outputs(run_bridge, flags, "-d", log)
    assert actual.predictions == train_and_read_outputs(run_vw, flags, "-d", log).predictions
    assert (
        actual.predictions
        != train_and_read_outputs(run_vw, "--cb_adf --dsjson --quiet", "-d", log).predictions
    )
