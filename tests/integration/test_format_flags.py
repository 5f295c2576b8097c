"""Format flags and mixed label types in the commands."""

import io
import json

import vwjson
from tests.support.cli import run_cli
from tests.support.events import to_json_lines
from tests.support.format_cases import LEGACY_EVENT, MIXED_LABEL_LOG


def test_format_flag_prints_no_deprecation_warning():
    result = run_cli("explain", "-", "--format", "json", stdin=to_json_lines(LEGACY_EVENT))
    assert (result.returncode, result.stderr, len(result.stdout.splitlines())) == (0, "", 4)
    assert run_cli("explain", "-", "--format", "json", "--dsjson").returncode == 2


def test_stats_validate_and_explain_accept_mixed_label_types():
    report = json.loads(
        run_cli("stats", "-", "--dsjson", "--report", "json", stdin=MIXED_LABEL_LOG).stdout
    )
    assert (report["label_types"], report["lines"]["error"]) == ({"cb": 60, "ccb": 30}, 0)
    assert report["labels"]["cb.cost"]["mean"] == -1.5
    assert report["labels"]["ccb.cost"]["count"] == 30
    assert (
        "90 events: 0 errors" in run_cli("validate", "-", "--dsjson", stdin=MIXED_LABEL_LOG).stdout
    )
    features = vwjson.explain(io.BytesIO(MIXED_LABEL_LOG.encode()), line=3, format="dsjson")
    assert [feature.role for feature in features] == ["action", "action", "slot"]
