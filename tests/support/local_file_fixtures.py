"""A fixture for tests of local files and their permissions."""

import os
from pathlib import Path

import pytest

from tests.support.events import make_cb_event, to_json_lines

LOG = to_json_lines(*map(make_cb_event, range(5))).encode()


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    """Change to `tmp_path`, set the umask to 0o022, and write `LOG` to `logs/a.json`."""
    monkeypatch.chdir(tmp_path)
    previous_umask = os.umask(0o022)
    Path("logs").mkdir()
    Path("logs/a.json").write_bytes(LOG)
    yield
    os.umask(previous_umask)
