"""Behaviour that all commands share."""

import os
import subprocess
import sys

import pytest

from tests.support.cli import run_cli
from tests.support.paths import REPOSITORY_ROOT
from vwjson.cli import COMMANDS

DATA_DIRECTORY = REPOSITORY_ROOT / "examples/data"


@pytest.mark.parametrize("name", COMMANDS)
def test_command_help_has_examples(name):
    result = run_cli(name, "--help")
    assert result.returncode == 0
    assert f"  vwjson {name}" in result.stdout.partition("examples:")[2]


@pytest.mark.parametrize(
    ("flags", "text", "expected_status", "expected_message"),
    [
        ([], '{"_label_simple":1}', 0, ""),
        (["--json", "--ujson"], '{"_label_simple":1}', 0, ""),
        (["--ujson"], "{}", 2, "requires --json"),
        (["--json"], '{"_label":1}', 0, "deprecated; `vwjson migrate`"),
        (["--dsjson"], '{"c":{}}', 0, "deprecated; `vwjson migrate`"),
        ([], '{"_label":1}', 1, "<stdin>:1: $._label: expected"),
        (["-b", "33"], "{}", 2, "bits must be"),
        (["nowhere.json"], "{}", 2, "nowhere.json: No such file"),
    ],
)
def test_format_flags_determine_exit_status_and_message(
    flags, text, expected_status, expected_message
):
    result = run_cli("stats", *flags, "-", stdin=text)
    assert (result.returncode, len(result.stderr.splitlines())) == (
        expected_status,
        bool(expected_message),
    )
    assert expected_message in result.stderr


@pytest.mark.parametrize(
    "args",
    [
        ["schema"],
        ["stats", DATA_DIRECTORY / "clicks.json"],
        ["migrate", DATA_DIRECTORY / "decisions.dsjson", "-o", "-"],
        ["convert", DATA_DIRECTORY / "decisions.json", "-o", "-", "--to", "dsjson"],
    ],
    ids=lambda args: args[0],
)
def test_output_to_closed_pipe_is_silent_and_to_full_disk_is_an_error(args):
    args = [sys.executable, "-m", "vwjson", *args]
    with subprocess.Popen(args, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
    if sys.platform == "linux":
        with open("/dev/full", "w") as full_device:
            result = subprocess.run(args, stdout=full_device, stderr=subprocess.PIPE, text=True)
        assert result.returncode == 1
        assert "No space left" in result.stderr
        assert "Traceback" not in result.stderr and "Exception" not in result.stderr


@pytest.mark.parametrize(("descriptor", "expected_status"), [(0, 1), (1, 1), (2, 0)])
def test_closed_standard_stream_gives_no_traceback(descriptor, expected_status):
    result = run_cli("stats", "-", stdin="{}", preexec_fn=lambda: os.close(descriptor))
    assert result.returncode == expected_status
    assert "Error" not in result.stderr
