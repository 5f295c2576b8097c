"""A tree that `migrate --resume` keeps current loses no event, and holds none twice."""

import contextlib
import gzip
import itertools
import json
import os
import random
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import vwjson
from tests.support.cli import run_cli
from tests.support.events import make_cb_event, to_json_lines
from tests.support.files import read_directory_files


def make_log(*numbers):
    return to_json_lines(*map(make_cb_event, numbers))


def make_bad_line(number):
    return make_log(number).replace("]}\n", "],}\n")


def repair(text, count=-1):
    return text.replace("],}\n", "]}\n", count)


def read_text(path):
    data = path.read_bytes()
    return (gzip.decompress(data) if path.suffix == ".gz" else data).decode()


def write_text(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())


def edit_text(path, function):
    write_text(path, function(read_text(path)))


def append_text(path, text):
    write_text(path, read_text(path) + text)


def read_event_numbers(tree):
    if not any(path.name.endswith((".json", ".gz")) for path in tree.rglob("*")):
        return []
    batch = vwjson.read(tree)
    return sorted(int(event_id[1:]) for event_id in batch.meta_column("EventId", str))


def resume(source, tree, **options):
    """Return the report, also if a file has failed."""
    try:
        return vwjson.migrate(source, f"{tree}/", resume=True, on_error="skip", **options)
    except FileExistsError as error:
        return error.report


@pytest.fixture
def archive(tmp_path):
    write_text(tmp_path / "archive/may/a.json", make_log(0, 1, 2))
    write_text(tmp_path / "archive/may/b.json", make_log(3, 4))
    return tmp_path / "archive"


@pytest.fixture(params=["with receipts", "without receipts"])
def tree(request, archive):
    tree = archive.with_name("tree")
    vwjson.migrate(archive, tree)
    if request.param == "without receipts":
        for receipt in tree.rglob(".*.receipt"):
            receipt.unlink()
    return tree


def assert_tree_mirrors(archive, tree, **options):
    """After `resume`, the tree and its totals are those of a first run."""
    report = resume(archive, tree, verify=True, **options)
    fresh_tree = tree.with_name("fresh")
    shutil.rmtree(fresh_tree, ignore_errors=True)
    expected = vwjson.migrate(archive, fresh_tree, on_error="skip", **options)
    assert (report.failed, report.other_outputs, report.kinds) == ([], [], expected.kinds)
    assert {name: read_text(tree / name) for name in read_directory_files(tree)} == {
        name: read_text(fresh_tree / name) for name in read_directory_files(fresh_tree)
    }
    assert {file.status for file in resume(archive, tree, **options).files} == {"already done"}


@pytest.mark.parametrize("new_name", ["may/c.json", "june/a.json", "c.dsjson.gz"])
@pytest.mark.parametrize("appended", [(), (8, 9)])
def test_renamed_source_takes_its_output_along(archive, tree, new_name, appended):
    write_text(archive / new_name, make_log(0, 1, 2, *appended))
    (archive / "may/a.json").unlink()
    assert_tree_mirrors(archive, tree)


def test_rotated_logs_take_their_outputs_along(archive, tree):
    (archive / "may/b.json").rename(archive / "may/c.json")
    (archive / "may/a.json").rename(archive / "may/b.json")
    append_text(archive / "may/b.json", make_log(5))
    write_text(archive / "may/a.json", make_log(6))
    assert_tree_mirrors(archive, tree)


@pytest.mark.parametrize("overwrite", [False, True])
def test_rotation_with_a_retention_limit_keeps_expired_logs(tmp_path, overwrite):
    archive, tree = tmp_path / "archive", tmp_path / "tree"
    for day in range(5):
        for age in range(min(day + 1, 3)):
            write_text(archive / f"log.{age}.json", make_log(2 * (day - age), 2 * (day - age) + 1))
        report = resume(archive, tree, overwrite=overwrite)
        assert (report.failed, read_event_numbers(tree)) == ([], [*range(2 * day + 2)])
        assert not [note for file in report.files for note in file.notes if "lost" in note]
    assert [output.status for output in report.other_outputs] == ["source gone"] * 2


@pytest.mark.parametrize("is_truncated", [False, True])
def test_copy_whose_original_goes_after_the_next_run_is_not_doubled(archive, is_truncated):
    resume(archive, tree := archive.with_name("tree"))
    shutil.copy(archive / "may/a.json", archive / "c.json")
    resume(archive, tree)
    (archive / "may/a.json").unlink()
    if is_truncated:
        write_text(archive / "may/a.json", make_log(9))
    assert_tree_mirrors(archive, tree)


def test_equal_logs_that_were_migrated_together_both_stay(archive):
    shutil.copy(archive / "may/a.json", archive / "c.json")
    resume(archive, tree := archive.with_name("tree"))
    (archive / "c.json").unlink()
    assert [output.status for output in resume(archive, tree).other_outputs] == ["source gone"]


def test_renamed_source_with_another_first_event_is_recognised(archive, tree):
    (archive / "may/a.json").unlink()
    write_text(archive / "c.json", make_log(9, 1, 2))
    assert (resume(archive, tree).failed, read_event_numbers(tree)) == ([], [0, 1, 2, 3, 4, 9])


def test_rotated_log_of_checkpoints_takes_its_output_along(archive):
    write_text(archive / "c.json", "[END]\n")
    resume(archive, tree := archive.with_name("tree"), format="dsjson")
    (archive / "c.json").rename(archive / "d.json")
    write_text(archive / "c.json", make_log(9))
    assert_tree_mirrors(archive, tree, format="dsjson")


def test_text_log_that_was_migrated_in_mid_line_is_completed(tmp_path):
    archive, tree = tmp_path / "archive", tmp_path / "tree"
    write_text(archive / "a.vw", "1 | a\n0 | bb")
    resume(archive, tree, format="vw")
    append_text(archive / "a.vw", "b c\n1 | d\n")
    assert_tree_mirrors(archive, tree, format="vw")
    edit_text(archive / "a.vw", lambda text: text.replace("| d", "| e f"))
    assert len(resume(archive, tree, format="vw").failed) == 1


@pytest.mark.parametrize("features", ["xbya", "bxy"])
def test_short_logs_that_share_lines_by_chance_are_both_kept(tmp_path, features):
    archive, tree = tmp_path / "archive", tmp_path / "tree"
    for day, day_features in enumerate(["ab", features]):
        shutil.rmtree(archive, ignore_errors=True)
        write_text(archive / f"{day}.vw", "".join(f"1 | {name}\n" for name in day_features))
        report = resume(archive, tree, format="vw")
    assert (report.failed, report.events) == ([], 2 + len(features))


def test_damaged_output_whose_source_is_gone_is_reported(archive):
    resume(archive, tree := archive.with_name("tree"))
    (archive / "may/a.json").unlink()
    edit_text(tree / "may/a.json", lambda text: text[: len(text) // 2])
    for _ in range(2):
        (output,) = resume(archive, tree).other_outputs
        assert "is damaged: it has 1 of the 3 lines" in output.notes[0]


def test_swapped_sources_swap_their_outputs(archive, tree):
    write_text(archive / "may/a.json", make_log(3, 4))
    write_text(archive / "may/b.json", make_log(0, 1, 2))
    assert_tree_mirrors(archive, tree)


def test_concatenated_sources_replace_both_outputs(archive, tree):
    shutil.rmtree(archive / "may")
    write_text(archive / "may.json.gz", make_log(0, 1, 2, 3, 4))
    assert_tree_mirrors(archive, tree)


def test_renamed_source_is_recognised_under_other_flags(archive):
    vwjson.migrate(archive, tree := archive.with_name("tree"))
    (archive / "may/a.json").rename(archive / "c.json")
    append_text(archive / "may/b.json", make_log(5))
    assert_tree_mirrors(archive, tree, label_type="ccb")


def test_flags_that_reject_migrated_events_fail_the_file(archive):
    vwjson.migrate(archive, tree := archive.with_name("tree"))
    assert len(resume(archive, tree, max_event_bytes=10).failed) == 2
    assert read_event_numbers(tree) == [0, 1, 2, 3, 4]


def test_inputs_at_another_depth_are_not_doubled(archive, tree):
    for source in (archive / "may", archive / "may/a.json", archive):
        report = resume(source, tree)
        assert (report.failed, report.events, read_event_numbers(tree)) == ([], 5, [0, 1, 2, 3, 4])


def test_renamed_source_without_resume_is_refused(archive, tree):
    (archive / "may/a.json").rename(archive / "c.json")
    with pytest.raises(FileExistsError, match="already holds events of"):
        vwjson.migrate(archive / "c.json", tree)
    assert read_event_numbers(tree) == [0, 1, 2, 3, 4]


def test_renamed_and_truncated_source_adds_only_its_new_events(archive, tree):
    (archive / "may/a.json").unlink()
    write_text(archive / "c.json.gz", make_log(0, 1, 7))
    report = resume(archive, tree, verify=True)
    assert (report.failed, report.files[0].held_elsewhere, report.events) == ([], 2, 6)
    assert read_event_numbers(tree) == [0, 1, 2, 3, 4, 7]
    (tree / "may/a.json").unlink()
    assert_tree_mirrors(archive, tree)


def test_part_of_a_long_log_is_recognised(archive):
    write_text(archive / "long.json", make_log(*range(10, 3000)))
    vwjson.migrate(archive, tree := archive.with_name("tree"))
    (archive / "long.json").unlink()
    write_text(archive / "part.json", make_log(*range(1000, 1050)))
    assert resume(archive, tree).events == len(read_event_numbers(tree)) == 2995


def test_event_that_a_later_log_repeats_is_kept(archive, tree):
    (archive / "may/a.json").unlink()
    write_text(archive / "c.json", make_log(7, 2, 8))
    assert resume(archive, tree).failed == []
    assert read_event_numbers(tree) == [0, 1, 2, 2, 3, 4, 7, 8]


def make_text_log(seed, line_count, feature_count):
    generator = random.Random(seed)
    return "".join(f"1 | f{generator.randrange(feature_count)}\n" for _ in range(line_count))


@pytest.mark.parametrize("feature_count", [3, 300, 10**9])
def test_logs_without_ids_are_told_apart_and_followed(tmp_path, feature_count):
    archive, tree = tmp_path / "archive", tmp_path / "tree"
    for day in range(4):
        shutil.rmtree(archive, ignore_errors=True)
        write_text(archive / "today.vw", make_text_log(day, 200, feature_count))
        assert resume(archive, tree, format="vw").failed == []
        write_text(archive / f"{day}.vw", make_text_log(day, 250, feature_count))
        (archive / "today.vw").unlink()
        report = resume(archive, tree, format="vw")
        assert (report.failed, report.events) == ([], 250 * (day + 1))
    assert len(vwjson.read(tree)) == 1000


def test_partial_overlap_without_ids_fails_with_its_cause(tmp_path):
    archive, tree = tmp_path / "archive", tmp_path / "tree"
    write_text(archive / "a.vw", "1 | a\n1 | b\n")
    resume(archive, tree, format="vw")
    (archive / "a.vw").unlink()
    write_text(archive / "b.vw", "1 | a\n1 | c\n")
    (failed,) = resume(archive, tree, format="vw").failed
    assert "without an EventId" in str(failed.failure)
    vwjson.migrate(archive / "b.vw", tree / "b.json", format="vw")
    assert (resume(archive, tree, format="vw").failed, len(vwjson.read(tree))) == ([], 4)


def test_report_lists_outputs_whose_source_is_gone(archive):
    append_text(archive / "may/a.json", make_bad_line(5))
    resume(archive, tree := archive.with_name("tree"))
    (archive / "may/a.json").unlink()
    (tree / "notes.txt").write_text("Not an output.\n")
    result = run_cli("migrate", archive, "-o", tree, "--resume")
    assert [row.split(None, 5) for row in result.stdout.splitlines()[2:]] == [
        ["4", "3", "0", "0", "1", f"{tree}/may/a.json (source gone)"],
        ["6", "5", "0", "0", "1", "total: 1 already done, 1 source gone"],
    ]
    assert f"1 rejected, kept in {tree}/may/a.json.rejects" in result.stderr
    result = run_cli("migrate", archive, "-o", tree, "--resume", "--report", "json")
    (output,) = json.loads(result.stdout)["other_outputs"]
    assert (output["source"], output["status"]) == (f"{archive}/may/a.json", "source gone")


@pytest.fixture
def rejects(archive):
    """The rejects file of a source that has the bad lines 5 and 6."""
    append_text(archive / "may/a.json", make_bad_line(5) + make_bad_line(6))
    resume(archive, archive.with_name("tree"))
    return archive.with_name("tree") / "may/a.json.rejects"


def assert_totals(archive, event_numbers, reject_count):
    tree = archive.with_name("tree")
    for _ in range(2):
        report = resume(archive, tree)
        assert (report.failed, read_event_numbers(tree)) == ([], event_numbers)
        assert (report.events, report.rejects) == (len(event_numbers), reject_count)


def test_repaired_rejects_let_the_source_grow(archive, rejects):
    edit_text(rejects, repair)
    resume(rejects, archive.with_name("tree"))
    append_text(archive / "may/a.json", make_log(7))
    assert_totals(archive, [*range(8)], 0)
    append_text(archive / "may/a.json", make_bad_line(8))
    assert_totals(archive, [*range(8)], 1)
    assert rejects.read_text() == make_log(5, 6) + make_bad_line(8)


def test_second_repair_after_the_rejects_file_was_deleted_keeps_the_first(archive, rejects):
    for bad_number in (7, 8):
        edit_text(rejects, repair)
        assert resume(rejects, archive.with_name("tree")).failed == []
        rejects.unlink()
        append_text(archive / "may/a.json", make_bad_line(bad_number))
        assert_totals(archive, [*range(bad_number)], 1)
        assert rejects.read_text() == make_bad_line(bad_number)


def test_truncation_that_removes_only_bad_lines_fails_and_keeps_them(archive, rejects):
    write_text(archive / "may/a.json", make_log(0, 1, 2, 7))
    report = resume(archive, archive.with_name("tree"))
    assert ("whose EventId" in str(report.failed[0].failure), report.rejects) == (True, 2)
    assert rejects.read_text() == make_bad_line(5) + make_bad_line(6)
    assert resume(archive, archive.with_name("tree"), overwrite=True).rejects == 0


@pytest.mark.parametrize("is_source_first", [False, True])
def test_line_repaired_in_two_ways_is_held_once(archive, rejects, is_source_first):
    tree = archive.with_name("tree")
    edit_text(rejects, repair)
    edit_text(archive / "may/a.json", lambda text: text.replace("],}", '],"note":1}'))
    for source in (archive, rejects) if is_source_first else (rejects, archive):
        resume(source, tree)
    assert_totals(archive, [*range(7)], 0)


@pytest.mark.parametrize("overwrite", [False, True])
def test_repairs_of_logs_with_one_name_are_both_kept(archive, rejects, overwrite):
    tree = archive.with_name("tree")
    write_text(archive / "june/a.json", make_log(7) + make_bad_line(8))
    resume(archive, tree)
    for path in (rejects, tree / "june/a.json.rejects"):
        edit_text(path, repair)
        assert resume(path, tree, overwrite=overwrite).failed == []
    assert_totals(archive, [*range(9)], 0)


def test_repairs_still_count_after_their_logs_are_concatenated(archive, rejects):
    tree = archive.with_name("tree")
    append_text(archive / "may/b.json", make_bad_line(7))
    resume(archive, tree)
    for path in (rejects, rejects.with_name("b.json.rejects")):
        edit_text(path, repair)
        resume(path, tree)
    write_text(archive / "all.json", "".join(map(read_text, sorted(archive.glob("may/*")))))
    shutil.rmtree(archive / "may")
    assert_totals(archive, [*range(8)], 0)


def test_deleted_rejects_that_were_not_repaired_are_restored(archive, rejects):
    rejects.unlink()
    assert_totals(archive, [*range(5)], 2)
    assert rejects.read_text() == make_bad_line(5) + make_bad_line(6)


def test_edited_rejects_follow_a_renamed_source(archive, rejects):
    edit_text(rejects, repair)
    (archive / "may/a.json").rename(archive / "c.json")
    assert_totals(archive, [*range(5)], 2)
    assert not rejects.exists()
    resume(archive.with_name("tree") / "c.json.rejects", archive.with_name("tree"))
    assert_totals(archive, [*range(7)], 0)


@pytest.mark.parametrize("source_repairs", [1, 2])
@pytest.mark.parametrize("route", ["rejects first", "source first", "pipe"])
def test_line_repaired_in_source_and_rejects_is_held_once(archive, rejects, route, source_repairs):
    tree = archive.with_name("tree")
    edit_text(rejects, repair)
    if route == "pipe":
        run_cli("migrate", "-", "-o", tree / "piped.json", stdin=rejects.read_text())
    elif route == "rejects first":
        vwjson.migrate(rejects, tree)
    edit_text(archive / "may/a.json", lambda text: repair(text, source_repairs))
    resume(archive, tree)
    if route == "source first":
        vwjson.migrate(rejects, tree / "may/fixed.json")
    assert resume(archive, tree).events == 7
    assert read_event_numbers(tree) == [*range(7)]
    if route != "pipe":
        assert_totals(archive, [*range(7)], 0)


def test_repaired_line_without_an_id_may_equal_another_line(tmp_path):
    archive, tree = tmp_path / "archive", tmp_path / "tree"
    good_line, bad_line = '{"c":{"a":1}}\n', '{"c":{"a":1,}}\n'
    write_text(archive / "a.json", good_line + bad_line)
    resume(archive, tree)
    write_text(tree / "a.json.rejects", good_line)
    resume(tree / "a.json.rejects", tree)
    append_text(archive / "a.json", good_line)
    assert resume(archive, tree).events == len(vwjson.read(tree)) == 3
    write_text(archive / "a.json", good_line * 3)
    assert resume(archive, tree).events == len(vwjson.read(tree)) == 3


class Killed(BaseException):
    pass


def resume_until_killed(archive, tree, step_count):
    """Stop after `step_count` changes to the tree. Return whether the run finished before that."""
    steps = itertools.count()

    def wrap(function):
        def change_file(path, *args):
            is_cleanup = function is os_remove and path.endswith(".tmp")
            if not is_cleanup and next(steps) >= step_count:
                raise Killed
            return function(path, *args)

        return change_file

    os_remove = os.remove
    with pytest.MonkeyPatch.context() as patch, contextlib.suppress(Killed):
        for name in ("replace", "rename", "remove"):
            patch.setattr(os, name, wrap(getattr(os, name)))
        resume(archive, tree, threads=1)
        return True
    return False


def test_rotation_that_is_killed_at_any_step_is_completed(tmp_path):
    for step_count in itertools.count():
        archive, tree = tmp_path / f"{step_count}/archive", tmp_path / f"{step_count}/tree"
        write_text(archive / "a.json", make_log(0, 1) + make_bad_line(2))
        resume(archive, tree)
        edit_text(tree / "a.json.rejects", repair)
        (archive / "a.json").rename(archive / "b.json")
        append_text(archive / "b.json", make_bad_line(3))
        write_text(archive / "a.json", make_log(4) + make_bad_line(5))
        is_finished = resume_until_killed(archive, tree, step_count)
        assert {0, 1} <= set(read_event_numbers(tree))
        assert_totals(archive, [0, 1, 4], 3)
        assert (tree / "a.json.rejects").read_text() == make_bad_line(5)
        assert (tree / "b.json.rejects").read_text() == make_log(2) + make_bad_line(3)
        assert len(read_directory_files(tree)) == 4
        if is_finished:
            break
    assert step_count > 10


class ArchiveModel:
    """An archive, the operations of its owner, and the checks after each run."""

    OPERATIONS = (
        *("append", "append_bad_line", "truncate", "rename", "swap", "compress", "delete"),
        *("create", "repair_source", "repair_rejects", "resume", "resume"),
    )

    def __init__(self, directory):
        self.archive, self.tree = directory / "archive", directory / "tree"
        self.next_number = 0
        self.ever_held = set()
        self.archive.mkdir()
        for choice in range(2):
            self.create(None, choice)
            self.append_bad_line(self.list_sources()[choice], 0)
        self.resume(None, 0)

    def list_sources(self):
        return sorted(path for path in self.archive.rglob("*") if path.is_file())

    def apply(self, operation, file_choice, choice):
        sources = self.list_sources()
        if sources:
            getattr(self, operation)(sources[file_choice % len(sources)], choice)
        else:
            self.create(None, choice)

    def take_numbers(self, count):
        self.next_number += count
        return range(self.next_number - count, self.next_number)

    def find_free_name(self, choice):
        stems = {str(path).removesuffix(".gz") for path in self.list_sources()}
        names = (f"{directory}{index}.json" for index in range(99) for directory in ("", "sub/"))
        return [self.archive / name for name in names if str(self.archive / name) not in stems][
            choice
        ]

    def create(self, path, choice):
        write_text(self.find_free_name(choice), make_log(*self.take_numbers(3)))

    def append(self, path, choice):
        append_text(path, make_log(*self.take_numbers(1 + choice)))

    def append_bad_line(self, path, choice):
        append_text(path, make_bad_line(*self.take_numbers(1)))

    def truncate(self, path, choice):
        edit_text(path, lambda text: "".join(text.splitlines(keepends=True)[:choice]))

    def rename(self, path, choice):
        write_text(self.find_free_name(choice), read_text(path))
        path.unlink()

    def swap(self, path, choice):
        other = self.list_sources()[choice % len(self.list_sources())]
        text, other_text = read_text(path), read_text(other)
        write_text(path, other_text)
        write_text(other, text)

    def compress(self, path, choice):
        if path.suffix != ".gz":
            write_text(path.with_name(f"{path.name}.gz"), read_text(path))
            path.unlink()

    def delete(self, path, choice):
        path.unlink()

    def repair_source(self, path, choice):
        edit_text(path, lambda text: repair(text, 1))

    def repair_rejects(self, path, choice):
        if files := sorted(self.tree.rglob("[0-9]*.rejects")):
            rejects = files[choice % len(files)]
            edit_text(rejects, lambda text: repair(text, 1))
            self.check_tree(resume(rejects, self.tree))

    def resume(self, path, choice):
        report = resume(self.archive, self.tree, verify=choice == 0)
        self.check_tree(report)
        failed_sources = {file.source for file in report.failed}
        bad_numbers = set()
        for source in self.list_sources():
            for line in read_text(source).splitlines(keepends=True):
                number = int(json.loads(repair(line))["EventId"][1:])
                if str(source) in failed_sources:
                    continue
                if line == repair(line):
                    assert number in self.ever_held
                else:
                    bad_numbers.add(number)
        self.check_rejects(report, bad_numbers)

    def check_tree(self, report):
        numbers = read_event_numbers(self.tree)
        assert len(numbers) == len(set(numbers)) == report.events
        assert self.ever_held <= set(numbers)
        self.ever_held = set(numbers)

    def check_rejects(self, report, bad_numbers):
        """Each outstanding bad line is in a rejects file, and is counted."""
        rejected_numbers = {
            int(json.loads(repair(line))["EventId"][1:])
            for path in self.tree.rglob("*.rejects")
            for line in path.read_text().splitlines(keepends=True)
        }
        outstanding = bad_numbers - self.ever_held
        assert outstanding <= rejected_numbers
        assert len(outstanding) <= report.rejects <= len(rejected_numbers - self.ever_held)
        assert report.lines == report.events + report.rejects


OPERATION = st.tuples(
    st.sampled_from(ArchiveModel.OPERATIONS), st.integers(0, 3), st.integers(0, 3)
)


@settings(max_examples=60, derandomize=True, database=None, deadline=None)
@given(st.lists(OPERATION, min_size=4, max_size=20))
def test_any_sequence_of_operations_loses_and_doubles_nothing(operations):
    with tempfile.TemporaryDirectory() as directory:
        model = ArchiveModel(Path(directory))
        for operation in operations:
            model.apply(*operation)
        if model.list_sources():
            model.resume(None, 1)
