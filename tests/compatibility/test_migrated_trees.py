"""Migrating into an output tree that a released version wrote."""

import shutil

import pytest

import vwjson
from tests.support.files import read_directory_files
from tests.support.paths import FIXTURES_DIRECTORY


@pytest.mark.parametrize("rerun_option", ["resume", "overwrite"])
def test_tree_from_0_1_0_is_replaced_without_duplicates(tmp_path, rerun_option):
    stored = shutil.copytree(FIXTURES_DIRECTORY / "0.1.0", tmp_path / "stored")
    source_directory = stored / "archive"
    output = stored / "migrated"
    before = read_directory_files(output)
    with pytest.raises(FileExistsError):
        vwjson.migrate(source_directory, output)
    vwjson.migrate(source_directory, output, **{rerun_option: True})
    assert read_directory_files(output) == {
        name.replace(".dsjson", ".json"): data for name, data in before.items()
    }
