"""`vwjson migrate`: directory trees, output safety, bad lines and the report."""

import fcntl
import gzip
import json
import os
import pty
import resource
import signal
import struct
import subprocess
import sys
import termios
import time

import pytest

import vwjson
from tests.support.cli import run_cli
from tests.support.files import read_directory_files
from tests.support.migration_samples import VALID_LOG

BAD_LINES = [b'{"c":{"a":\xff}} \r\n', b'{"c":1}']
INVALID_LOG = VALID_LOG.encode() + BAD_LINES[0] + VALID_LOG.encode() + BAD_LINES[1]


def list_file_names(directory):
    return sorted(read_directory_files(directory))


@pytest.fixture
def tree(tmp_path):
    (tmp_path / "old/2024").mkdir(parents=True)
    (tmp_path / "old/a.json").write_text(VALID_LOG)
    (tmp_path / "old/2024/b.json.gz").write_bytes(gzip.compress(VALID_LOG.encode()))
    return tmp_path / "old", tmp_path / "new"


def test_directory_tree_is_mirrored_and_report_totals_match(tree):
    source_directory, output_directory = tree
    result = run_cli(
        "migrate", source_directory, "-o", output_directory, "--verify", "--report", "json"
    )
    assert (result.returncode, result.stderr) == (0, "")
    assert list_file_names(output_directory) == list_file_names(source_directory)
    assert (
        gzip.decompress((output_directory / "2024/b.json.gz").read_bytes())
        == (output_directory / "a.json").read_bytes()
    )
    assert vwjson.read(output_directory) == vwjson.read(source_directory, format="dsjson")
    report = json.loads(result.stdout)
    counts = {"lines": 4, "events": 1, "skipped": 1, "no_examples": 2, "rejects": 0}
    assert all(counts.items() <= file.items() and file["verified"] for file in report["files"])
    assert {name: 2 * count for name, count in counts.items()}.items() <= report["total"].items()


def test_number_and_escape_formatting_is_preserved():
    features = '"a":1.10,"a":1E+2,"\\u0062":"\\/\\u00e9é","wide":123456789012345678901234567890'
    line = f'{{"x":-0.0,"x":1e999,"c":{{{features}}}}}'
    result = run_cli("migrate", "--format", "dsjson", "-", "-o", "-", stdin=line)
    assert result.stdout == f'{{"_meta":{{"x":-0.0,"x":1e999}},"_examples":[{{{features}}}]}}\n'
    assert "<stdin>" in result.stderr and "deprecated" not in result.stderr


def test_bad_line_fails_only_its_file(tree):
    source_directory, output_directory = tree
    (source_directory / "0.json").write_bytes(INVALID_LOG)
    result = run_cli("migrate", source_directory, "-o", output_directory)
    assert result.returncode == 1
    assert "0.json:6: $.c.a: expected UTF-8" in result.stderr
    assert "1 failed, 2 migrated" in result.stdout
    assert list_file_names(output_directory) == ["2024/b.json.gz", "a.json"]
    with pytest.raises(vwjson.ParseError) as exc_info:
        vwjson.migrate(source_directory, output_directory, resume=True)
    assert [file.status for file in exc_info.value.report.files] == [
        "failed",
        *["already done"] * 2,
    ]


def test_rejects_are_preserved_exactly_and_can_be_repaired(tmp_path):
    source = tmp_path / "a.json"
    output_directory = tmp_path / "new"
    source.write_bytes(INVALID_LOG)
    result = run_cli(
        "migrate", source, "-o", f"{output_directory}/", "--on-error", "skip", "--verify"
    )
    assert result.returncode == 0
    assert result.stdout.splitlines()[1].split()[:5] == ["10", "2", "2", "4", "2"]
    rejects = output_directory / "a.json.rejects"
    assert rejects.read_bytes() == b"".join(BAD_LINES)
    rejects.write_text('{"c":{"a":1}}\n{"c":{}}')
    assert run_cli("migrate", rejects, "-o", output_directory).returncode == 0
    assert len(vwjson.read(output_directory)) == 4
    source.write_text(VALID_LOG)
    vwjson.migrate(source, output_directory, overwrite=True)
    assert list_file_names(output_directory) == ["a.json", "mended-a.json"]


@pytest.mark.parametrize("flags", [[], ["--json"], ["--on-error", "skip"]])
def test_ujson_input_is_rejected(flags, tree):
    source_directory, output_directory = tree
    vwjson.migrate(source_directory, output_directory)
    result = run_cli(
        "migrate", output_directory / "a.json", "-o", output_directory / "again.json", *flags
    )
    assert (result.returncode, "looks like ujson" in result.stderr) == (1, True)
    assert list_file_names(output_directory) == list_file_names(source_directory)


def test_invalid_destinations_are_rejected_before_writing(tree):
    source_directory, output_directory = tree
    output_directory.mkdir()
    (output_directory / "a.json").write_text("precious")
    (output_directory / "link.json").symlink_to(source_directory / "a.json")
    os.link(source_directory / "a.json", output_directory / "hard.json")
    for args, message in [
        ([source_directory, "-o", output_directory], "--overwrite"),
        ([source_directory, "-o", source_directory, "--overwrite"], "also an input"),
        (
            [source_directory / "a.json", "-o", output_directory / "link.json", "--overwrite"],
            "also an input",
        ),
        (
            [source_directory / "a.json", "-o", output_directory / "hard.json", "--resume"],
            "also an input",
        ),
        (
            [
                source_directory / "a.json",
                output_directory / "a.json",
                "-o",
                output_directory / "sub",
            ],
            "would both be written",
        ),
        ([source_directory, "-o", source_directory / "sub"], "is inside"),
        (
            [source_directory, "-o", output_directory / "a.json", "--overwrite"],
            "must be a directory",
        ),
        ([source_directory / "a.json", "-o", "-", "--on-error", "skip"], "--rejects"),
        (["-", "-o", output_directory / "x", "--verify"], "stream"),
    ]:
        result = run_cli("migrate", *args)
        assert (result.returncode, message in result.stderr) == (2, True), result.stderr
    assert list_file_names(output_directory) == ["a.json", "hard.json", "link.json"]
    assert (
        (output_directory / "a.json").read_text(),
        (source_directory / "a.json").read_text(),
    ) == ("precious", VALID_LOG)


def test_resume_after_kill_skips_finished_files(tree):
    source_directory, output_directory = tree
    os.mkfifo(source_directory / "z.json")  # Blocks the migration in the middle of a file.
    arguments = ["migrate", source_directory, source_directory / "z.json", "-o", output_directory]
    process = subprocess.Popen([sys.executable, "-m", "vwjson", *arguments])
    with open(source_directory / "z.json", "wb", buffering=0) as pipe:
        pipe.write(VALID_LOG.encode() * 10_000)
        process.kill()
        process.wait()
    temporary_name, *finished = list_file_names(output_directory)
    assert (temporary_name.startswith("."), finished) == (True, ["2024/b.json.gz", "a.json"])
    before = (output_directory / "a.json").stat()
    (source_directory / "z.json").unlink()
    (source_directory / "z.json").write_text(VALID_LOG)
    assert (
        "2 already done, 1 migrated"
        in run_cli("migrate", source_directory, "-o", output_directory, "--resume").stdout
    )
    assert list_file_names(output_directory) == list_file_names(source_directory)
    assert (output_directory / "a.json").stat().st_ino == before.st_ino


def test_full_disk_keeps_previous_output(tmp_path):
    (tmp_path / "in").write_text(VALID_LOG * 1000)
    (tmp_path / "out").write_text("old")

    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

    result = run_cli(
        "migrate",
        tmp_path / "in",
        "-o",
        tmp_path / "out",
        "--overwrite",
        preexec_fn=limit_file_size,
    )
    assert (result.returncode, "out: File too large" in result.stderr) == (1, True)
    assert (list_file_names(tmp_path), (tmp_path / "out").read_text()) == (["in", "out"], "old")


def test_progress_bar_is_shown_on_terminal(tmp_path):
    controller, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    args = [sys.executable, "-m", "vwjson", "migrate", "-", "-o", tmp_path / "out"]
    with subprocess.Popen(args, stdin=subprocess.PIPE, stderr=terminal) as process:
        for _ in range(3):
            process.stdin.write(VALID_LOG.encode() * 5000)
            time.sleep(0.2)  # The progress bar appears only after a delay.
    assert b"B/s" in os.read(controller, 10_000)
    os.close(controller)
    os.close(terminal)
