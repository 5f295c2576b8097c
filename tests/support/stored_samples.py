"""The example log, and its conversion to each stored format."""

import pytest

import vwjson
from tests.support.paths import REPOSITORY_ROOT
from vwjson.writers import tables

STORED_FORMATS = ["arrow", "parquet", "npz"]
EXAMPLE_LOG = REPOSITORY_ROOT / "examples/data/decisions.json"
EXAMPLE_BATCH = vwjson.read(EXAMPLE_LOG, bits=20)


def write_stored_file(stored_format, source=EXAMPLE_LOG, name="log", **options):
    vwjson.convert(source, f"{name}.{stored_format}", overwrite=True, **{"bits": 20} | options)
    return f"{name}.{stored_format}"


@pytest.fixture
def small_row_groups(monkeypatch):
    monkeypatch.setattr(tables, "GROUP_BYTES", 1)
    monkeypatch.setattr("vwjson.writers.conversion._BATCH_BYTES", 1)
