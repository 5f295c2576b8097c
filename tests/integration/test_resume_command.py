"""`vwjson migrate --resume` with a source that lacks lines of the existing output."""

import pytest

import vwjson
from tests.support.cli import run_cli
from tests.support.events import make_cb_event, to_json_lines
from tests.support.files import read_directory_files
from tests.support.resume_fixtures import LOG
from tests.support.resume_fixtures import output as output
from tests.support.resume_fixtures import source_directory as source_directory


@pytest.mark.parametrize("events", [[make_cb_event(9)], [make_cb_event(0), make_cb_event(9)]])
def test_different_source_with_same_name_is_rejected(output, tmp_path, events):
    before = read_directory_files(output)
    (tmp_path / "a.json").write_text(to_json_lines(*events))
    result = run_cli("migrate", tmp_path / "a.json", "-o", output, "--resume", "--verify")
    assert (result.returncode, "has lines that" in result.stderr, read_directory_files(output)) == (
        1,
        True,
        before,
    )


@pytest.mark.parametrize("kept_lines", [0, 2])
def test_truncated_source_fails_and_its_output_is_kept(source_directory, output, kept_lines):
    before = read_directory_files(output)
    (source_directory / "a.json").write_text("".join(LOG.splitlines(keepends=True)[:kept_lines]))
    for _ in range(2):
        result = run_cli("migrate", source_directory, "-o", output, "--resume", "--verify")
        assert (result.returncode, read_directory_files(output)) == (1, before)
        assert f"does not have ({5 - kept_lines} of 5)" in result.stderr
        assert result.stdout.splitlines()[-1].split()[:2] == ["10", "10"]
    inode = (output / "b.json.gz").stat().st_ino
    result = run_cli("migrate", source_directory, "-o", output, "--resume", "--overwrite")
    assert (result.returncode, f"lost {5 - kept_lines} of its lines" in result.stderr) == (0, True)
    assert (len(vwjson.read(output)), (output / "b.json.gz").stat().st_ino) == (
        5 + kept_lines,
        inode,
    )
