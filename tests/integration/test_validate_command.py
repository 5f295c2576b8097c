"""`vwjson validate`: its listing, summary and exit status."""

import gzip
import io
import json

import vwjson
from tests.support.cli import run_cli
from tests.support.events import make_cb_event, to_json_lines


def make_cb_action(**fields):
    return {"_label_cb": {"type": "action", **fields}}


def test_warnings_per_event_are_limited_to_100_and_rest_counted():
    result = run_cli(
        "validate",
        "-",
        "--all",
        stdin=to_json_lines({"_examples": [make_cb_action(weight=-1)] * 130}),
    )
    *listed, overflow_line = result.stdout.split("\n\n")[0].splitlines()
    summary = result.stdout.splitlines()[-1]
    assert len(listed) == 100
    assert overflow_line == "<stdin>:1: $: warning: and 30 more warnings about this event"
    assert summary == "1 line, 1 event: 0 errors, 130 warnings"


def test_problems_are_grouped_and_only_first_are_listed():
    text = to_json_lines(*[make_cb_event(1), "{", make_cb_event(2, p=[0.75, 0.5])] * 40)
    listed, summary = run_cli("validate", "--dsjson", "-", stdin=text).stdout.split("\n\n")
    assert len(listed.splitlines()) == 15
    assert [line.split(None, 2) for line in summary.splitlines()[:3]] == [
        ["78", "warning", "an EventId that an earlier event has"],
        ["40", "error", "no valid JSON or text"],
        ["40", "warning", "the probabilities in p sum to N, and not to 1"],
    ]
    assert len(run_cli("validate", "--dsjson", "--all", "-", stdin=text).stdout.splitlines()) > 158
    report = vwjson.validate(io.BytesIO(text.encode()), format="dsjson", most=1)
    assert (report.lines, report.events, report.errors, report.warnings) == (120, 80, 40, 118)
    assert [finding.line for finding in report.findings] == [2, 3, 4]


def test_corrupt_compressed_file_ends_only_its_own_validation(tmp_path):
    (tmp_path / "a.json.gz").write_bytes(gzip.compress(b'{"a":1}\n' * 100)[:-8] + b"\0" * 8)
    (tmp_path / "b.json").write_text('{"a":1}\n{"_b":1}\n')
    result = run_cli("validate", tmp_path)
    first, second, *_, summary = result.stdout.splitlines()
    assert "a.json.gz" in first
    assert first.endswith("the rest of this file was not checked")
    assert "b.json:2: $._b: expected" in second
    assert (result.returncode, summary.endswith("2 errors, 0 warnings")) == (1, True)


def test_strict_sets_exit_status_and_json_report_has_all_fields():
    text = to_json_lines({"_label_simple": {"weight": -1}})
    assert run_cli("validate", "-", stdin=text).returncode == 0
    result = run_cli("validate", "-", "--strict", "--report", "json", stdin=text)
    assert result.returncode == 1
    assert json.loads(result.stdout) == {
        "severity": "warning",
        "source": "<stdin>",
        "line": 1,
        "path": "$._label_simple.weight",
        "message": "a weight of -1 is not 0 or more",
        "kind": "a weight of N is not 0 or more",
    }


def test_selection_flags_exclude_lines_from_the_warnings():
    text = to_json_lines(make_cb_event(1), make_cb_event(1))
    result = run_cli("validate", "--format", "dsjson", "--strict", "--dedupe", "-", stdin=text)
    assert result.returncode == 0
    assert result.stdout.splitlines() == [
        "lines excluded by the selection: 1 (duplicate)",
        "2 lines, 1 event: 0 errors, 0 warnings",
    ]
