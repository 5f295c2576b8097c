"""`migrate(resume=True)` updates an existing output tree."""

import gzip
import json
import os
import shutil

import pytest

import vwjson
from tests.support.events import make_cb_event, to_json_lines
from tests.support.files import read_directory_files
from tests.support.resume_fixtures import LOG
from tests.support.resume_fixtures import output as output
from tests.support.resume_fixtures import source_directory as source_directory
from vwjson.migration.tree.receipts import get_file_state

ALREADY_DONE = "already done"
MIGRATED = "migrated"


def resume_and_verify(source_directory, output, **options):
    """Resume, check that the tree equals that of a first run, and return each file's status."""
    report = vwjson.migrate(source_directory, output, resume=True, **options)
    reference_directory = output.with_name("fresh")
    shutil.rmtree(reference_directory, ignore_errors=True)
    vwjson.migrate(source_directory, reference_directory, **options)
    assert read_directory_files(output) == read_directory_files(reference_directory)
    return [file.status for file in report.files]


def test_unchanged_tree_is_not_rewritten(source_directory, output):
    before = [path.stat().st_ino for path in sorted(output.glob("[ab]*"))]
    assert (
        resume_and_verify(source_directory, output)
        == resume_and_verify(source_directory, output, verify=True)
        == [ALREADY_DONE, ALREADY_DONE]
    )
    assert [path.stat().st_ino for path in sorted(output.glob("[ab]*"))] == before


def test_appended_source_is_migrated_again(source_directory, output):
    (source_directory / "a.json").write_text(LOG + to_json_lines(make_cb_event(9)))
    assert resume_and_verify(source_directory, output) == [MIGRATED, ALREADY_DONE]
    assert resume_and_verify(source_directory, output) == [ALREADY_DONE, ALREADY_DONE]


@pytest.mark.parametrize("kept_fraction", [0, 0.5, 0.99])
def test_truncated_outputs_are_migrated_again(source_directory, output, kept_fraction):
    for path in output.glob("[ab]*"):
        path.write_bytes(path.read_bytes()[: int(kept_fraction * path.stat().st_size)])
    assert resume_and_verify(source_directory, output) == [MIGRATED, MIGRATED]


def test_source_compressed_after_migration_is_migrated_again(source_directory, output):
    (source_directory / "a.json.gz").write_bytes(gzip.compress(LOG.encode()))
    (source_directory / "a.json").unlink()
    with pytest.raises(FileExistsError):
        vwjson.migrate(source_directory / "a.json.gz", output)
    assert resume_and_verify(source_directory, output) == [MIGRATED, ALREADY_DONE]


def test_moved_source_directory_is_already_done(source_directory, output):
    assert resume_and_verify(
        source_directory.rename(source_directory.with_name("moved")), output
    ) == [ALREADY_DONE, ALREADY_DONE]


def test_changed_source_options_or_mode_cause_migration(source_directory):
    output = source_directory.with_name("new")
    vwjson.migrate(source_directory, output)
    (source_directory / "a.json").write_text(LOG.replace("calm", "glad"))
    assert resume_and_verify(source_directory, output, overwrite=True) == [MIGRATED, ALREADY_DONE]
    assert resume_and_verify(source_directory, output, label_type="ccb") == [MIGRATED, MIGRATED]
    (source_directory / "a.json").chmod(0o600)
    assert resume_and_verify(source_directory, output, label_type="ccb") == [MIGRATED, ALREADY_DONE]
    assert (output / "a.json").stat().st_mode & 0o077 == 0


def test_change_with_same_size_and_mtime_is_detected(source_directory):
    output = source_directory.with_name("new")
    vwjson.migrate(source_directory, output)
    before = (source_directory / "a.json").stat()
    (source_directory / "a.json").write_text(LOG.replace("calm", "glad"))
    os.utime(source_directory / "a.json", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert resume_and_verify(source_directory, output, overwrite=True) == [MIGRATED, ALREADY_DONE]


def test_verify_checks_output_that_matches_its_receipt(source_directory):
    output = source_directory.with_name("new") / "a.json"
    vwjson.migrate(source_directory / "a.json", output)
    output.write_text(output.read_text().replace("calm", "glad"))
    (receipt,) = output.parent.glob(".*")
    receipt_fields = json.loads(receipt.read_text()) | {
        "output_state": get_file_state(str(output), None)
    }
    receipt.write_text(json.dumps(receipt_fields))
    for verify, status in ((False, ALREADY_DONE), (True, MIGRATED)):
        report = vwjson.migrate(
            source_directory / "a.json", output, resume=True, overwrite=True, verify=verify
        )
        assert report.files[0].status == status


def test_zero_padded_output_is_migrated_again(source_directory, output):
    (output / "a.json").write_bytes((output / "a.json").read_bytes()[:500] + bytes(300))
    assert resume_and_verify(source_directory, output) == [MIGRATED, ALREADY_DONE]


@pytest.mark.parametrize("rerun_option", ["resume", "overwrite"])
@pytest.mark.parametrize("name", ["a.dsjson", "a.json.gz"])
def test_unrelated_log_with_similar_name_is_not_removed(source_directory, name, rerun_option):
    output = source_directory.with_name("new")
    output.mkdir()
    (output / name).write_text(LOG)
    with pytest.raises(FileExistsError, match="move it away"):
        vwjson.migrate(source_directory / "a.json", output, **{rerun_option: True})
    assert read_directory_files(output) == {name: LOG.encode()}


@pytest.mark.parametrize("corrupt", [lambda data: data + b"junk", lambda data: data[:-20]])
def test_corrupt_compressed_file_of_other_events_is_not_removed(source_directory, corrupt):
    output = source_directory.with_name("new")
    output.mkdir()
    (output / "a.dsjson.gz").write_bytes(corrupt(gzip.compress(LOG.encode())))
    with pytest.raises(FileExistsError, match="move it away"):
        vwjson.migrate(source_directory / "a.json", output, resume=True)


def test_overwrite_replaces_output_named_like_its_source(source_directory):
    source = (source_directory / "a.json").rename(source_directory / "a.dsjson")
    output = source_directory.with_name("new")
    vwjson.migrate(source, output / "a.dsjson")
    vwjson.migrate(source, output, label_type="ccb", overwrite=True)
    assert list(read_directory_files(output)) == ["a.json"]


def test_rejects_of_another_source_are_kept(source_directory):
    (source_directory / "c.json").write_text(LOG + "{oops\n")
    output = source_directory.with_name("new") / "a.json"
    vwjson.migrate(
        source_directory / "c.json",
        output,
        on_error="skip",
    )
    vwjson.migrate(source_directory / "a.json", output, resume=True)
    assert output.with_name("a.json.rejects").read_text() == "{oops\n"


def test_foreign_file_at_rejects_path_is_kept(source_directory):
    output = source_directory.with_name("new.json")
    notes = source_directory.with_name("notes.txt")
    notes.write_text("precious\n")
    for _ in range(2):
        (source_directory / "a.json").touch()
        vwjson.migrate(source_directory / "a.json", output, resume=True, rejects=notes)
    (source_directory / "a.json").write_text(LOG + "{oops\n")
    with pytest.raises(FileExistsError, match="notes"):
        vwjson.migrate(
            source_directory / "a.json", output, resume=True, rejects=notes, on_error="skip"
        )
    assert notes.read_text() == "precious\n"


def test_rejects_are_removed_after_source_is_repaired(source_directory):
    (source_directory / "a.json").write_text(LOG + "{oops\n")
    output = source_directory.with_name("new")
    assert resume_and_verify(source_directory, output, on_error="skip") == [MIGRATED, MIGRATED]
    assert resume_and_verify(source_directory, output, on_error="skip", verify=True) == [
        ALREADY_DONE,
        ALREADY_DONE,
    ]
    (source_directory / "a.json").write_text(LOG)
    resume_and_verify(source_directory, output, on_error="skip")
    assert list(read_directory_files(output)) == ["a.json", "b.json.gz"]


def test_input_is_not_mistaken_for_existing_output(tmp_path):
    (tmp_path / "a.dsjson").write_text(LOG)
    vwjson.migrate(tmp_path / "a.dsjson", tmp_path, overwrite=True)
    assert list(read_directory_files(tmp_path)) == ["a.dsjson", "a.json"]


def test_inputs_with_same_output_name_are_rejected(source_directory):
    (source_directory / "b.dsjson").write_text(LOG)
    with pytest.raises(ValueError, match="would both be written"):
        vwjson.migrate(source_directory, source_directory.with_name("new"))
