"""`vwjson bench` measures the input that it reports. The speed itself is not asserted."""

import json
from compression import zstd
from pathlib import Path

import pytest

import vwjson
from tests.support.cli import run_cli
from tests.support.events import to_json_lines
from tests.support.paths import REPOSITORY_ROOT

pytestmark = pytest.mark.usefixtures("in_tmp_path")

DATA_DIRECTORY = REPOSITORY_ROOT / "examples/data"


def run_bench_report(*arguments):
    result = run_cli("bench", *arguments, "--repeat", 1, "--report", "json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_bench_of_dirty_compressed_log_counts_events_and_skipped_lines():
    log = (
        b'[checkpoint]\n\n{"EventId":"late"}\n' + (DATA_DIRECTORY / "decisions.dsjson").read_bytes()
    )
    Path("log.zst").write_bytes(zstd.compress(log.replace(b"\n", b"\r\n") + b'{"cut'))
    report = run_bench_report("log.zst", "--format", "dsjson", "--threads", 2, "-b", 20)
    assert (report["events"], report["left_out"], len(report["seconds"])) == (200, 3, 3)
    assert report["vw_flags"] == ["--cb_explore_adf", "-b", "20", "--dsjson"]


@pytest.mark.parametrize("name", ["clicks", "decisions"])
def test_bench_reads_ujson_and_prefix_of_vw_text(name):
    event_count = len(vwjson.read(DATA_DIRECTORY / f"{name}.json"))
    assert run_bench_report(DATA_DIRECTORY / f"{name}.json")["events"] == event_count
    vwjson.convert([DATA_DIRECTORY / f"{name}.json"] * 9, "log.vw")
    assert (
        event_count
        < run_bench_report("log.vw", "--format", "vw", "--size", 0.1)["events"]
        < 9 * event_count
    )


def test_bench_prints_table_and_writes_chart():
    result = run_cli("bench", DATA_DIRECTORY / "clicks.json", "--repeat", 1, "--chart", "speed.png")
    assert "500 events" in result.stdout and "1.00x" in result.stdout
    assert Path("speed.png").read_bytes().startswith(b"\x89PNG")


def test_bench_stops_vw_from_writing_files_through_flags_or_tags():
    Path("log.json").write_text(to_json_lines({"_label": 1, "a": 1}))
    run_bench_report(
        "log.json", "--format", "json", "--vw-args", "-f model -p out -c --passes 3 --json"
    )
    Path("log.json").write_text(to_json_lines({"_label": 1, "a": 1}, {"_tag": "save_stolen"}))
    assert (
        "no tag that VW executes as a command"
        in run_cli("bench", "log.json", "--format", "json").stderr
    )
    assert [path.name for path in Path().iterdir()] == ["log.json"]


@pytest.mark.parametrize(
    ("text", "flags", "expected_message"),
    [
        ("", [], "no events"),
        (json.dumps({"a": 1}, indent=1), [], "one event a line"),
        ((DATA_DIRECTORY / "decisions.dsjson").read_text(), [], 'use format="dsjson"'),
        ("{}", ["--format", "records"], "VW cannot read"),
        (to_json_lines({"_label_multilabel": [1], "a": 1}), [], "pass --vw-args"),
    ],
    ids=range(5),
)
def test_bench_of_unsupported_input_reports_reason(text, flags, expected_message):
    result = run_cli("bench", "-", *flags, stdin=text)
    assert result.returncode != 0
    assert expected_message in result.stderr
