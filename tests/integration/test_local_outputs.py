"""Permissions and temporary files of outputs that involve a URL or another process."""

import os
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import pytest

import vwjson
from tests.support.cli import run_cli
from tests.support.files import get_mode
from tests.support.local_file_fixtures import working_directory as working_directory

pytestmark = pytest.mark.usefixtures("working_directory")


@pytest.mark.parametrize("url", ["zip://*.json::{}/a.zip", "local://{}/*.json"])
def test_private_directory_protects_files_read_through_url(url):
    with zipfile.ZipFile("logs/a.zip", "w") as zip_file:
        zip_file.write("logs/a.json", "a.json")
    os.chmod("logs", 0o700)
    vwjson.convert(url.format(os.path.abspath("logs")), "new.npz", format="dsjson")
    assert get_mode("new.npz") == 0o600


def test_private_directory_protects_models_and_redirected_input():
    os.chmod("logs", 0o700)
    assert run_cli("vw", "--dsjson", "-d", "logs/a.json", "--cb_adf", "-f", "model").returncode == 0
    with open("logs/a.json", "rb") as file:
        arguments = [sys.executable, "-m", "vwjson", "migrate", "-", "-o", "new.json"]
        subprocess.run(arguments, stdin=file, check=True, capture_output=True)
    assert (get_mode("model"), get_mode("new.json")) == (0o600, 0o600)


def test_temporary_file_is_removed_only_after_its_process_exits():
    def list_temporary_files():
        return list(Path("out").glob(".vwjson-*.tmp"))

    arguments = [sys.executable, "-m", "vwjson", "convert", "-", "-o", "out/killed.npz"]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE) as process:
        process.stdin.write(b'{"a":1}\n' * 100_000)  # More than a pipe holds, so it has started.
        while not list_temporary_files() and process.poll() is None:
            time.sleep(0.01)
        vwjson.convert("logs", "out/first.npz", format="dsjson")
        assert len(list_temporary_files()) == 1
        process.kill()
        process.stdin.raw.close()
    vwjson.convert("logs", "out/second.npz", format="dsjson")
    assert sorted(os.listdir("out")) == ["first.npz", "second.npz"]
