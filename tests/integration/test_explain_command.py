"""`vwjson explain`."""

import json

import pytest

from tests.support.cli import run_cli
from tests.support.events import to_json_lines


@pytest.mark.parametrize(
    ("flags", "expected_message"),
    [
        (["--line", "2"], "no event starts on line 2"),
        (["--event", "1"], "no event 1: the input has 1"),
        (["--index", "262144"], "index (with bits=18) must be"),
        (["--index", "seven"], "must be a comma-separated list of integers"),
    ],
)
def test_explain_command_with_invalid_flag_reports_reason(flags, expected_message):
    result = run_cli("explain", "-", *flags, stdin='{"a":1}')
    assert result.returncode == 2
    assert expected_message in result.stderr
    assert "Traceback" not in result.stderr


def test_explain_command_escapes_control_characters_in_names():
    text = to_json_lines({"\x1b[2J": {"a\nb": 1}})
    assert run_cli("explain", "-", stdin=text).stdout.splitlines()[1].split()[1:3] == [
        r"\x1b[2J",
        r"a\nb",
    ]
    result = run_cli("explain", "-", "--report", "json", "-b", "1", "--index", "0,1", stdin=text)
    assert json.loads(result.stdout)["name"] == "a\nb"
    assert "no name in the data maps to" in result.stderr
