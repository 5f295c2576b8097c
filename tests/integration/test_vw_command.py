"""`vwjson vw` as a command: how it finds its input and VW, and how it fails."""

import gzip
import os
import resource
import signal
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

import vwjson
from tests.support.cli import run_cli
from tests.support.events import to_json_lines
from tests.support.paths import REPOSITORY_ROOT
from tests.support.real_vw import VW_SCRIPT, run_bridge, run_vw, train_and_read_outputs
from vwjson.cli import main
from vwjson.vw import program

pytest.importorskip("vowpalwabbit")
pytestmark = pytest.mark.usefixtures("log_file")

LABELS = [1, -1, 1, 1, -1] * 4
EVENTS = [
    {"_label_simple": label, "_tag": f"t{i}", "a": {f"x{i % 3}": label}}
    for i, label in enumerate(LABELS)
]
TRANSPORT_FLAGS = ["", "--passes 2 --holdout_off", "--invert_hash names"]  # stream, cache, text


@pytest.fixture
def log_file(in_tmp_path, monkeypatch):
    Path("log.json").write_text(to_json_lines(*EVENTS))
    Path("scratch").mkdir()
    monkeypatch.setenv("TMPDIR", os.path.abspath("scratch"))
    monkeypatch.setenv("PYTHONPATH", str(REPOSITORY_ROOT))


@pytest.fixture
def expected_outputs():
    Path("old.json").write_text(to_json_lines(*EVENTS).replace("_label_simple", "_label"))
    return train_and_read_outputs(run_vw, "--json -d old.json")


@pytest.fixture
def run_failing_command(capfd):
    def run_command(status, flags):
        assert main(["vw", *flags.split(), "-f", "model"]) == status
        return "".join(capfd.readouterr())

    return run_command


def install_vw(prelude=""):
    """Install real VW as an executable that first runs the Python statement `prelude`."""
    path = Path("bin", "vw")
    path.parent.mkdir()
    path.write_text(f"#!{sys.executable}\nimport os, sys\n{prelude}\n{VW_SCRIPT}\n")
    path.chmod(0o755)
    return path.resolve()


@pytest.mark.parametrize(
    "flags",
    [
        "--data=log.json --onethread",
        "-dlog.json.gz --compressed -c -k",
        "log.json --quiet",
        "--quiet log.json",
        "-d first.json second.json",
        "first.json --quiet second.json",
    ],
)
def test_input_is_accepted_in_each_argument_form(flags, expected_outputs):
    Path("log.json.gz").write_bytes(gzip.compress(Path("log.json").read_bytes()))
    Path("first.json").write_text(to_json_lines(*EVENTS[:7]))
    Path("second.json").write_text(to_json_lines(*EVENTS[7:]))
    assert train_and_read_outputs(run_bridge, flags) == expected_outputs
    assert list(Path().glob("*cache*")) == []


def test_standard_input_and_output_are_supported(expected_outputs):
    result = run_cli("vw", "--quiet", "-p", "/dev/stdout", stdin=to_json_lines(*EVENTS))
    assert (result.returncode, result.stdout, result.stderr) == (
        0,
        expected_outputs.predictions.decode(),
        "",
    )


def test_multiple_passes_work_on_standard_input():
    result = run_cli("vw", "--passes", 3, "--holdout_off", stdin=to_json_lines(*EVENTS))
    assert "number of examples per pass = 20\npasses used = 3" in result.stderr


def test_report_follows_driver_output_flag(capfd):
    run_bridge("-d", "log.json", "--driver_output", "stdout")
    captured = capfd.readouterr()
    assert ("number of examples = 20" in captured.out, captured.err) == (True, "")


def test_empty_input_gives_empty_vw_model():
    Path("empty.json").touch()
    assert train_and_read_outputs(run_bridge, "-d empty.json") == train_and_read_outputs(
        run_vw, "--json -d empty.json"
    )


def test_executable_on_path_is_used_without_package(expected_outputs, monkeypatch):
    path = install_vw("open('started', 'w')")
    monkeypatch.setattr(program, "find_spec", lambda name: find_spec("no_" + name))
    monkeypatch.setenv("PATH", str(path.parent))
    assert train_and_read_outputs(run_bridge, "-d log.json") == expected_outputs
    assert Path("started").exists()


def test_missing_vw_error_has_install_hint(run_failing_command, monkeypatch):
    monkeypatch.setattr(program, "find_spec", lambda name: find_spec("no_" + name))
    monkeypatch.setenv("PATH", "scratch")
    assert 'pip install "vwjson[vw]"' in run_failing_command(2, "-d log.json")


@pytest.mark.parametrize("transport_flags", TRANSPORT_FLAGS)
def test_flag_rejected_by_vw_is_a_usage_error(transport_flags, run_failing_command):
    output = run_failing_command(2, f"-d log.json --no_such_flag {transport_flags}")
    assert "VW failed to start" in output
    assert "unrecognised option '--no_such_flag'" in output


@pytest.mark.parametrize("count", [1, 20_000], ids=["at the end", "while writing"])
def test_learner_failure_is_reported_and_leaves_no_model(count, run_failing_command):
    """VW requires at least as many actions as slots."""
    examples = [{"_label_ccb": {"type": role}, "a": [*range(20)]} for role in ("action", "slot")]
    Path("log.json").write_text(to_json_lines({"_examples": examples + examples[1:]}) * count)
    output = run_failing_command(1, "-d log.json --ccb_explore_adf --quiet")
    assert "the number of slots" in output
    assert "vwjson vw: VW " in output
    assert not Path("model").exists()


@pytest.mark.parametrize("transport_flags", TRANSPORT_FLAGS)
def test_vw_that_reads_too_few_examples_is_a_failure(transport_flags, run_failing_command):
    path = install_vw("sys.argv += ['--examples', '5']")
    assert "do not trust its output" in run_failing_command(
        1, f"--vw {path} -d log.json {transport_flags}"
    )


def test_vw_crash_is_reported(run_failing_command):
    path = install_vw("if '--strict_parse' in sys.argv: os.kill(os.getpid(), 9)")
    assert "VW was terminated by a signal" in run_failing_command(
        1, f"--vw {path} -d log.json --passes 2"
    )


@pytest.mark.parametrize("transport_flags", TRANSPORT_FLAGS)
def test_bad_line_leaves_no_model_and_no_temporary_file(transport_flags):
    Path("log.json").write_text(to_json_lines(*EVENTS * 200, '{"_label":1}'))
    result = run_cli(
        "vw", "-d", "log.json", "-f", "model", "-p", "scores", *transport_flags.split()
    )
    assert result.returncode == 1
    assert "vwjson vw: log.json:4001: $._label" in result.stderr
    assert sorted(map(str, Path().rglob("*"))) == ["log.json", "scratch"]


@pytest.mark.parametrize("flags", ["-p scores", "-r scores --quiet", "-f model"])
def test_full_disk_fails_and_leaves_no_output(flags):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50))

    result = run_cli("vw", "-d", "log.json", *flags.split(), preexec_fn=limit_file_size)
    assert (result.returncode, "vwjson vw: VW" in result.stderr) == (1, True)
    assert sorted(map(str, Path().rglob("*"))) == ["log.json", "scratch"]


def test_model_does_not_replace_fifo(run_failing_command):
    os.mkfifo("pipe")
    assert "would replace pipe" in run_failing_command(2, "-d log.json --readable_model pipe")
    assert Path("pipe").is_fifo()


def test_vw_args_takes_hashing_from_model():
    run_bridge("-d", "log.json", "-b", 20, "--chain_hash", "--hash_seed", 3, "-f", "model")
    assert vwjson.parse("{}", vw_args="-t -i model").hashing == (20, 3, "strings", True)
    with pytest.raises(ValueError, match="20 in the model"):
        vwjson.parse("{}", vw_args="-b 19 -i model")


def test_skipped_lines_are_counted(expected_outputs, capfd):
    Path("log.json").write_text(to_json_lines("{oops", {"_skip": True, "a": 1}, *EVENTS))
    assert train_and_read_outputs(run_bridge, "-d log.json --on-error skip") == expected_outputs
    output = capfd.readouterr().err
    assert "1 bad line skipped" in output
    assert "20 events for VW; lines left out: 1 (skip)" in output


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGINT])
def test_signal_terminates_vw_subprocess(signal_number):
    arguments = [sys.executable, "-m", "vwjson", "vw", "-f", "model"]
    with subprocess.Popen(
        arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        assert any(line.startswith(b"Input label") for line in process.stderr)
        process.send_signal(signal_number)
        assert process.stdout.read() == b""  # EOF arrives only after VW has closed the pipe too.
        assert process.wait() == 128 + signal_number
    assert sorted(map(str, Path().rglob("*"))) == ["log.json", "scratch"]


def test_closed_output_pipe_exits_silently():
    Path("log.json").write_text(to_json_lines(*EVENTS) * 3000)
    arguments = [sys.executable, "-m", "vwjson", "vw", "log.json", "--quiet", "-p", "/dev/stdout"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("--oaa 3", "has simple labels, but this learner takes multiclass"),
        ("--cb_explore_adf --passes 2", "has simple labels, but this learner takes cb"),
        ("--experimental_full_name_interactions a|b", "holds no namespace names"),
        ("--cb_explore_adf --graph_feedback", "holds no graph"),
        ("--invert_hash names --passes 2", "--invert_hash cannot be used with --passes"),
        ("--audit --affix +1a --format json", "--audit cannot be used with --affix"),
        ("--initial_pass_length 5", "acts differently"),
        ("--cb_adf --examples 5", "would truncate an event"),
        ("--oaa 2 --named_labels 2,1", "cannot rename numbers"),
        ("-b 33 --sparse_weights", "indices have 32 bits"),
        ("--passes many", "takes an integer"),
        ("--ujson", "--ujson requires --json"),
        ("-p log.json", "inputs are never overwritten"),
        ("-i log.json", "is not a VW model"),
        ("-i missing", "No such file"),
        ("--vw missing", "is not a program"),
    ],
)
def test_unsupported_flags_are_rejected(flags, reason, run_failing_command):
    assert reason in run_failing_command(2, f"-d log.json {flags}")
    assert not Path("model").exists()
    assert Path("log.json").read_text() == to_json_lines(*EVENTS)


def test_unsupported_flag_stored_in_model_is_rejected(run_failing_command):
    run_vw("--experimental_full_name_interactions", "a|b", "-f", "old.model")
    assert "holds no namespace names" in run_failing_command(2, "-d log.json -t -i old.model")


def test_multi_example_event_fails_with_single_example_learner(run_failing_command):
    Path("log.json").write_text(to_json_lines({"_examples": EVENTS[:2]}))
    assert "log.json:1: $._examples[0]: expected events of one example" in run_failing_command(
        1, "-d log.json"
    )


@pytest.mark.parametrize("flags", ["", "--noconstant", "--ignore a", "--invert_hash names"])
def test_tags_are_not_interpreted_as_commands(flags):
    tags = ["save_one", "save_two", "x\n5 y", "1 2|b"]
    events = [{"_tag": tag, **({"a": {"x": 1}} if "two" in tag else {})} for tag in tags]
    Path("log.json").write_text(to_json_lines(*events))
    actual = train_and_read_outputs(run_bridge, flags, "-d", "log.json")
    assert [line[:2] for line in actual.predictions.splitlines()] == [b"0 "] * 4
    assert not Path("one").exists()
    assert not Path("two").exists()


def test_tag_of_empty_action_is_not_interpreted_as_command():
    roles = [{"type": "shared"}, {"type": "action"}, {"type": "action"}]
    examples = [{"_label_cb": role, "_tag": "save_one"} for role in roles]
    Path("log.json").write_text(to_json_lines({"_examples": examples}))
    assert train_and_read_outputs(
        run_bridge, "--cb_explore_adf -d log.json"
    ).predictions.startswith(b"0:0.5,1:0.5")
    assert not Path("one").exists()


def test_harmless_tag_with_save_prefix_is_unchanged():
    Path("log.json").write_text(to_json_lines({"_tag": "saved search", "a": 1}))
    assert train_and_read_outputs(run_bridge, "-d log.json").predictions == b"0 saved search\n"
