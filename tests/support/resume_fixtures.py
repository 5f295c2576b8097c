"""Fixtures for resumed migrations: a source directory and its migrated output directory."""

import gzip

import pytest

import vwjson
from tests.support.events import make_cb_event, to_json_lines

LOG = to_json_lines(*map(make_cb_event, range(5)))


@pytest.fixture
def source_directory(tmp_path):
    (tmp_path / "old").mkdir()
    (tmp_path / "old/a.json").write_text(LOG)
    (tmp_path / "old/b.json.gz").write_bytes(gzip.compress(LOG.encode()))
    return tmp_path / "old"


@pytest.fixture(params=["with receipts", "without receipts"])
def output(request, source_directory):
    vwjson.migrate(source_directory, source_directory.with_name("new"))
    if request.param == "without receipts":
        for receipt in source_directory.with_name("new").glob(".*"):
            receipt.unlink()
    return source_directory.with_name("new")
