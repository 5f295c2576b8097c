"""Records give the indices and predictions that VW gives for equivalent JSON."""

import pytest

import vwjson
from tests.support.events import to_json_lines
from tests.support.oracle import assert_same_events, batch_to_events, read_vw_events
from tests.support.real_vw import run_bridge, run_vw, train_and_read_outputs
from tests.support.record_samples import CLICK_FLAGS, CLICK_MAPPING, make_click_records

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def to_legacy_event(record):
    user = {"id": str(record["user"]["id"]), "user.geo": record["user"]["geo"]}
    return {"_label": int(record["clicked"]), "user": user, "price": record["price"]}


def test_indices_and_predictions_equal_vw(tmp_path):
    (tmp_path / "log.json").write_text(to_json_lines(*make_click_records(200)))
    (tmp_path / "old.json").write_text(
        to_json_lines(*map(to_legacy_event, make_click_records(200)))
    )
    batch = vwjson.read("log.json", format=CLICK_MAPPING)
    assert_same_events(batch_to_events(batch), read_vw_events(tmp_path / "old.json", "--json"))
    actual = train_and_read_outputs(run_bridge, "-q u:", "-d", "log.json", *CLICK_FLAGS)
    assert (
        actual.predictions
        == train_and_read_outputs(run_vw, "-q u:", "--json", "-d", "old.json").predictions
    )
