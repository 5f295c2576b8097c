"""Late rewards in the commands."""

import os

import pytest

from tests.support.cli import run_cli
from tests.support.events import to_json_lines
from tests.support.reward_samples import TWO_DAY_LOG, convert_text

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def test_join_from_pipe_is_rejected():
    result = run_cli("convert", "-", "-o", "out.json", "--rewards", "sum", stdin="{}")
    assert result.returncode == 2 and "reads the input twice" in result.stderr


def test_convert_from_pipe_filters_rewards_by_their_events():
    flags = "--format dsjson --to ujson -o - --until 2026-05-05".split()
    result = run_cli("convert", "-", *flags, stdin=to_json_lines(*TWO_DAY_LOG))
    assert result.stdout.count("first") == 2
    assert "second" not in result.stdout and "third" not in result.stdout
    assert "1 events written to -; 1 other line written (no_examples)" in result.stderr


@pytest.mark.parametrize(
    "arguments", ["stats", "stats --by day", "validate", "vw --cb_adf --quiet -d"]
)
def test_command_reports_unjoined_rewards(arguments):
    convert_text(to_json_lines(*TWO_DAY_LOG), format="dsjson")
    with open("out.json", "a") as file:
        file.write(to_json_lines({"_examples": []}))
    result = run_cli(*arguments.split(), os.path.abspath("out.json"))
    assert result.returncode == 0
    assert "4 late rewards are not joined; pass --rewards" in result.stdout + result.stderr
    if arguments != "validate":
        result = run_cli(*arguments.split(), os.path.abspath("out.json"), "--rewards", "sum")
        assert result.returncode == 0 and "not joined" not in result.stdout + result.stderr
