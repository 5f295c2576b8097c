"""The files that a directory or a glob expands to."""

import os

import pytest

import vwjson
from tests.support.directory_trees import create_event_files


def list_files_read(directory, pattern=""):
    return [
        os.path.relpath(name, directory) for name in vwjson.read(f"{directory}/{pattern}").sources
    ]


DATA_FILES = ["_day=1/part-0.json", "day=2/part-0.json.gz", "part_1.json"]
NON_DATA_FILES = [
    *("#part.json#", ".part.crc", "_SUCCESS", "_committed_123", "_temporary/0/part-0.json"),
    *("day=2/part-1.json._COPYING_", "part.json.BAK", "part.json.bak.gz"),
    *("part.json.rejects", "part.json~"),
]


@pytest.mark.parametrize("pattern", ["", "*", "**", "**/*"])
def test_non_data_files_are_ignored_and_reported(tmp_path, pattern):
    create_event_files(tmp_path, *DATA_FILES, *NON_DATA_FILES)
    batch = vwjson.read(f"{tmp_path}/{pattern}")
    assert list_files_read(tmp_path, pattern) == DATA_FILES
    assert batch.ignored_files == [
        f"{tmp_path}/{name.partition('0/')[0]}" for name in NON_DATA_FILES
    ]


def test_ignored_name_is_read_when_requested_explicitly(tmp_path):
    create_event_files(tmp_path, "_temporary/a.json", "_b.json", "c.json.rejects")
    for pattern in ("_temporary", "_temporary/*", "_b.json", "_*.json", "*.rejects"):
        assert len(list_files_read(tmp_path, pattern)) == 1
    with pytest.raises(FileNotFoundError, match=r"ignored 3 .*_b\.json"):
        vwjson.read(tmp_path)


@pytest.mark.parametrize("pattern", ["", "a*"])
def test_file_beside_compressed_duplicate_raises_value_error(tmp_path, pattern):
    create_event_files(tmp_path, "a.json", "a.json.gz")
    with pytest.raises(ValueError, match=r"a\.json and .*a\.json\.gz may hold the same events"):
        vwjson.read(f"{tmp_path}/{pattern}")


@pytest.mark.parametrize("pattern", ["", "**/*.json"])
def test_symlink_cycle_lists_each_file_once(tmp_path, pattern):
    create_event_files(tmp_path, "a/1.json", "b/2.json")
    (tmp_path / "a/to-b").symlink_to(tmp_path / "b")
    (tmp_path / "b/to-a").symlink_to(tmp_path / "a")
    (tmp_path / "b/up").symlink_to(tmp_path)
    assert list_files_read(tmp_path, pattern) == ["a/1.json", "b/2.json"]
    assert list_files_read(tmp_path / "a", pattern) == ["1.json", "to-b/2.json"]


def test_broken_symlink_raises_unless_its_name_is_ignored(tmp_path):
    create_event_files(tmp_path, "a.json")
    (tmp_path / ".#a.json").symlink_to("nowhere")
    assert list_files_read(tmp_path) == ["a.json"]
    (tmp_path / "b.json").symlink_to("nowhere")
    with pytest.raises(FileNotFoundError, match=r"b\.json"):
        vwjson.read(tmp_path)


def test_broken_symlink_at_directory_position_of_glob_is_reported(tmp_path):
    create_event_files(tmp_path, "may/a.json")
    (tmp_path / "june").symlink_to("unmounted")
    assert vwjson.read(f"{tmp_path}/*/*.json").ignored_files == [f"{tmp_path}/june"]
