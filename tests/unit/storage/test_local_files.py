"""Local inputs and outputs: special files, duplicates and private directories."""

import bz2
import gzip
import os
import socket
from pathlib import Path

import pytest

import vwjson
from tests.support.events import make_cb_event, to_json_lines
from tests.support.files import get_mode
from tests.support.local_file_fixtures import LOG
from tests.support.local_file_fixtures import working_directory as working_directory

pytestmark = pytest.mark.usefixtures("working_directory")


def read_dsjson(source):
    return vwjson.read(source, format="dsjson")


@pytest.mark.parametrize("source", ["logs", "logs/*.json"])
def test_special_files_in_directory_are_ignored_and_reported(source):
    os.mkfifo("logs/pipe.json")
    os.symlink("pipe.json", "logs/link.json")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("logs/socket.json")
    batch = read_dsjson(source)
    assert len(batch) == 5
    assert batch.ignored_files == ["logs/link.json", "logs/pipe.json", "logs/socket.json"]


@pytest.mark.parametrize(
    ("suffix", "data"),
    [
        (".gz", gzip.compress(LOG)),
        (".gz", gzip.compress(LOG)[:-10]),
        (".bz2", bz2.compress(LOG + LOG)),
        ("~", LOG[:500]),
        (".bak.gz", gzip.compress(LOG)),
    ],
    ids=["compressed", "truncated", "longer", "backup", "compressed backup"],
)
def test_file_listed_with_its_duplicate_raises_value_error(suffix, data):
    Path(f"logs/a.json{suffix}").write_bytes(data)
    with pytest.raises(ValueError, match="may hold the same events"):
        read_dsjson(["logs/a.json", f"logs/a.json{suffix}"])


def test_different_logs_with_similar_names_are_both_read():
    Path("logs/a.json.gz").write_bytes(gzip.compress(to_json_lines(make_cb_event(9)).encode()))
    assert len(read_dsjson(["logs/a.json", "logs/a.json.gz"])) == 6


def test_symlink_listed_with_its_target_is_ignored_and_reported():
    os.symlink("a.json", "logs/0-latest")
    batch = read_dsjson(["logs/0-latest", "logs/a.json"])
    assert (batch.sources, batch.ignored_files) == (("logs/a.json",), ["logs/0-latest"])


@pytest.mark.parametrize(("directory_mode", "expected_mode"), [(0o700, 0o600), (0o750, 0o640)])
@pytest.mark.parametrize(
    "source", ["private/logs/a.json", "private/logs", "private/logs/*.json", "link.json", "links"]
)
def test_output_outside_private_directory_is_private(source, directory_mode, expected_mode):
    os.renames("logs", "private/logs")
    os.chmod("private", directory_mode)
    os.mkdir("links")
    for link in ("link.json", "links/a.json"):
        os.symlink(os.path.abspath("private/logs/a.json"), link)
    vwjson.convert(source, "outside.npz", format="dsjson")
    vwjson.convert(source, "private/inside.npz", format="dsjson")
    vwjson.migrate(source, "tree/")
    assert {get_mode(path) for path in ["outside.npz", *Path("tree").iterdir()]} == {expected_mode}
    assert get_mode("private/inside.npz") == 0o644
