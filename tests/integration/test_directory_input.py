"""Directory listing in the commands, and through `file://` URLs."""

import json
import os
import tempfile
from pathlib import Path

import pytest

import vwjson
from tests.support.cli import run_cli
from tests.support.directory_trees import create_event_files


def test_commands_report_ignored_files(tmp_path):
    create_event_files(tmp_path / "logs", "a.json", "_SUCCESS")
    log_directory = tmp_path / "logs"
    output_path = tmp_path / "out"
    for arguments in (
        ["stats", log_directory],
        ["validate", log_directory],
        ["explain", log_directory],
        ["convert", log_directory, "-o", f"{output_path}.npz"],
        ["migrate", "--json", log_directory, "-o", output_path],
        ["vw", "-d", log_directory],
    ):
        result = run_cli(*arguments)
        assert result.returncode == 0, arguments
        assert "1 of its files and directories: _SUCCESS" in result.stderr, arguments
    report = json.loads(run_cli("stats", log_directory, "--report", "json").stdout)
    assert report["ignored_files"] == [f"{log_directory}/_SUCCESS"]


@pytest.mark.parametrize("protocol", ["", "file://"])
def test_existing_name_with_brackets_is_not_a_glob(tmp_path, protocol):
    create_event_files(tmp_path, "y[24]/day[1].json", "y[24]/day1.json", "y2/day[1].json")
    for pattern, expected_count in {
        "y[24]/day[1].json": 1,
        "y[24]/*": 2,
        "y[24]": 2,
        "y[23]/*": 1,
    }.items():
        assert len(vwjson.read(f"{protocol}{tmp_path}/{pattern}")) == expected_count


@pytest.mark.parametrize("protocol", ["", "file://"])
@pytest.mark.parametrize("pattern", ["", "*/*/*.json", "**/*.json"])
@pytest.mark.parametrize("mode", [0, 0o644])
def test_unlistable_directory_raises_permission_error(protocol, pattern, mode):
    with tempfile.TemporaryDirectory() as directory:
        create_event_files(Path(directory), "open/in/a.json", "closed/in/a.json")
        os.chmod(directory, 0o755)
        assert len(vwjson.read(f"{protocol}{directory}/{pattern}")) == 2
        os.chmod(f"{directory}/closed", mode)
        user_id = os.geteuid()
        os.seteuid(user_id or 65534)  # Root can list any directory.
        try:
            with pytest.raises(PermissionError, match="closed"):
                vwjson.read(f"{protocol}{directory}/{pattern}")
        finally:
            os.seteuid(user_id)
