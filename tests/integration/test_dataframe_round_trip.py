"""Logs that pandas, Polars or Spark have rewritten give the same features and labels."""

import io
import json
from itertools import product

import pandas as pd
import polars as pl
import pytest

import vwjson
from tests.support.cli import run_cli
from tests.support.events import make_cb_event, to_json_lines
from tests.support.oracle import batch_to_events


def rewrite_with_pandas(text):
    frame = pd.read_json(io.StringIO(text), lines=True, precise_float=True)
    return frame.to_json(orient="records", lines=True, date_format="iso")


def rewrite_with_polars(text):
    return pl.read_ndjson(io.StringIO(text), infer_schema_length=None).write_ndjson()


def rewrite_like_spark(text):
    """Sort the keys, drop nulls, and widen integers whose column has fractions."""

    def sort_and_drop_nulls(pairs):
        return {key: value for key, value in sorted(pairs) if value is not None}

    events = rewrite_with_polars(text).splitlines()
    return to_json_lines(
        *(json.loads(event, object_pairs_hook=sort_and_drop_nulls) for event in events)
    )


def make_ccb_event(*outcomes):
    context = {"_multi": [{"id": "hat"}, {"id": "cap"}], "_slots": [{"row": 1}, {"_inc": [0]}]}
    return {"EventId": "e", "c": context, "_outcomes": list(outcomes)}


UNLABELLED_EVENT = {
    key: value for key, value in make_cb_event(4).items() if not key.startswith("_label")
}
LOGS = {
    "cb": to_json_lines(
        make_cb_event(1),
        make_cb_event(2, _skipLearn=True),
        {"EventId": "e1", "RewardValue": 1},
        make_cb_event(3, pdrop=0.5),
        UNLABELLED_EVENT,
    ),
    "cb with NaN": to_json_lines(make_cb_event(1), make_cb_event(2, _label_cost="NaN")),
    "ccb": to_json_lines(
        make_ccb_event({"_label_cost": -1, "_a": [1], "_p": [1]}, {"_a": [0], "_p": [1]}),
        make_ccb_event(),
    ),
    "continuous": to_json_lines(
        {"_label_ca": {"action": 1, "cost": 0.5, "pdf_value": 1}, "c": {"x": 1}},
        {"pdf": [{"left": 0, "right": 1, "pdf_value": 1}], "EventId": "e", "c": {"y": "b"}},
        {"pdf": [{"chosen_action": 3}], "EventId": "e", "c": {"x": 2}},
    ),
}


ROUND_TRIPS = [
    *product(
        LOGS, ["dsjson", "ujson"], [rewrite_with_pandas, rewrite_with_polars, rewrite_like_spark]
    )
]
# pandas itself converts "NaN" to null.
ROUND_TRIPS.remove(("cb with NaN", "dsjson", rewrite_with_pandas))


@pytest.mark.parametrize(("name", "format", "rewrite"), ROUND_TRIPS)
def test_log_is_equal_after_dataframe_round_trip(name, format, rewrite):
    text = LOGS[name]
    if format == "ujson":
        text = run_cli("migrate", "-", "-o", "-", stdin=text).stdout
    before, after = (
        vwjson.parse(log_text, format=format, meta=False) for log_text in (text, rewrite(text))
    )
    assert (after.skipped, (after.to_scipy() != before.to_scipy()).nnz) == (before.skipped, 0)
    labels = [
        [[example.label for example in event] for event in batch_to_events(batch)]
        for batch in (before, after)
    ]
    assert labels[0] == labels[1] and after.tags == before.tags


def test_stringified_numbers_convert_back_to_dsjson_numbers(tmp_path):
    text = run_cli("migrate", "-", "-o", "-", stdin=LOGS["cb with NaN"]).stdout
    vwjson.convert(io.BytesIO(rewrite_with_polars(text).encode()), tmp_path / "back.dsjson")
    assert (tmp_path / "back.dsjson").read_text().startswith('{"_label_cost":-1,')
