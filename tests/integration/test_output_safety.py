"""Outputs keep the inputs' permissions, destroy no data, and state the flags that VW needs."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import vwjson
from tests.support.cli import run_cli
from tests.support.events import make_cb_event, to_json_lines
from tests.support.files import get_mode, read_directory_files
from tests.support.real_vw import run_bridge

pytestmark = pytest.mark.usefixtures("in_tmp_path")

SIMPLE_LOG = to_json_lines(
    *({"_label_simple": n % 2, "User": {"device": f"d{n % 3}"}} for n in range(30))
)


@pytest.fixture(autouse=True)
def default_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


@pytest.mark.parametrize(
    ("file_mode", "directory_mode"), [(0o600, 0o700), (0o640, 0o750), (0o644, 0o755)]
)
def test_outputs_are_no_more_readable_than_inputs(file_mode, directory_mode):
    Path("log.json").write_text(to_json_lines(make_cb_event(), "{bad"))
    os.chmod("log.json", file_mode)
    flags = ["--format", "dsjson", "--on-error", "skip"]
    for arguments in (
        "migrate log.json -o a/b/new.json",
        "convert log.json -o c/new.parquet",
        "vw -d log.json --cb_adf -f c/model -p c/scores --invert_hash c/names",
    ):
        assert run_cli(*arguments.split(), *flags).returncode == 0
    created_paths = [path for top in "ac" for path in (Path(top), *Path(top).rglob("*"))]
    assert len(created_paths) == 10
    assert [get_mode(path) for path in created_paths] == [
        directory_mode if path.is_dir() else file_mode for path in created_paths
    ]


def test_url_input_and_existing_audit_file_keep_private_mode():
    Path("log.json").write_text(SIMPLE_LOG)
    os.chmod("log.json", 0o600)
    vwjson.convert(f"local://{os.getcwd()}/log.json", "new.parquet")
    Path("audit").touch()
    run_bridge("-d", "log.json", "-f", "m")
    run_bridge("-d", "log.json", "-i", "m", "--audit_regressor", "audit")
    assert (get_mode("new.parquet"), get_mode("audit")) == (0o600, 0o600)
    assert "User^device" in Path("audit").read_text()


def test_input_named_like_vw_temporary_file_is_rejected():
    Path("m.writing").write_text(SIMPLE_LOG)
    assert run_cli("vw", "-d", "m.writing", "-f", "m").returncode == 2
    assert Path("m.writing").read_text() == SIMPLE_LOG


def test_migrated_tree_keeps_mode_of_each_entry():
    for name in ("old/open/a.json", "old/open/b.json", "old/closed/c.json"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(to_json_lines(make_cb_event()))
    os.chmod("old/open/b.json", 0o600)
    os.chmod("old/closed", 0o700)
    vwjson.migrate("old", "new")
    names = ["", "open", "open/a.json", "open/b.json", "closed", "closed/c.json"]
    assert [get_mode(f"new/{name}") for name in names] == [0o755, 0o755, 0o644, 0o600, 0o700, 0o600]
    vwjson.convert("new", "all.npz")
    assert get_mode("all.npz") == 0o600


@pytest.mark.may_skip
@pytest.mark.skipif(os.geteuid() != 0, reason="only root can chown to an arbitrary group")
def test_output_inherits_group_of_input():
    Path("log.json").write_text(SIMPLE_LOG)
    os.chown("log.json", -1, 4242)
    os.chmod("log.json", 0o640)
    vwjson.convert("log.json", "log.npz")
    assert (get_mode("log.npz"), os.stat("log.npz").st_gid) == (0o640, 4242)


@pytest.mark.parametrize(
    "arguments",
    [
        "vw -d log.json -t -i m -p m",
        "vw -d log.json -i m --readable_model ./m",
        "vw -d log.json -f m -p m",
        "vw -d log.json -t -i m --output_feature_regularizer_binary m",
        "vw -d log.json --feature_mask m -r m",
        "convert log.json -i m -o m --to cache --overwrite",
    ],
)
def test_model_file_is_not_overwritten_by_another_output(arguments):
    Path("log.json").write_text(SIMPLE_LOG)
    run_bridge("-d", "log.json", "-f", "m")
    run_bridge("-d", "log.json", "-i", "m", "-f", "m")
    before = Path("m").read_bytes()
    assert (run_cli(*arguments.split()).returncode, Path("m").read_bytes()) == (2, before)


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["-m", "vwjson", "convert", "-", "-o", "out.npz"], 128 + signal.SIGTERM),
        (["-m", "vwjson", "migrate", "-", "-o", "out.json"], 128 + signal.SIGTERM),
        (["-c", "import vwjson; vwjson.convert('-', 'out.npz')"], -signal.SIGTERM),
        (["-c", "import vwjson; vwjson.migrate('-', 'out.json')"], -signal.SIGTERM),
    ],
)
def test_sigterm_leaves_no_temporary_file(arguments, status):
    with subprocess.Popen([sys.executable, *arguments], stdin=subprocess.PIPE) as process:
        while not os.listdir() and process.poll() is None:
            time.sleep(0.01)
        process.terminate()
        assert (process.wait(), os.listdir()) == (status, [])


def test_named_labels_are_migrated():
    Path("log.json").write_text(to_json_lines({"_label": "pear"}))
    flags = ["--json", "--vw-args", "--oaa 2 --named_labels plum,pear", "--verify"]
    assert run_cli("migrate", "log.json", "-o", "new.json", *flags).returncode == 0
    assert vwjson.read("new.json").labels["label"].tolist() == [2]


@pytest.mark.parametrize("dest", ["out/", "out.npz/", "."])
def test_convert_rejects_directory_as_destination(dest):
    result = run_cli("convert", "-", "-o", dest, "--to", "npz", stdin=SIMPLE_LOG)
    assert (
        result.returncode,
        "must be a file path" in result.stderr,
        read_directory_files(Path()),
    ) == (
        2,
        True,
        {},
    )
