"""Migrating one file: the order of the steps, and the removal of replaced outputs."""

import os
from contextlib import ExitStack, suppress
from dataclasses import replace

from vwjson.errors import ParseError
from vwjson.migration.execution.loss_check import LossCheck
from vwjson.migration.execution.output_writer import OutputWriter
from vwjson.migration.execution.receipt_builder import build_receipt, build_unfinished_receipt
from vwjson.migration.rejects import RejectsUpdate
from vwjson.migration.report import FileReport, Status
from vwjson.migration.task import Task
from vwjson.migration.tree.existing_outputs import ExistingOutput, load_output
from vwjson.migration.tree.receipts import (
    Receipt,
    remove_receipt,
    write_receipt,
)
from vwjson.migration.verification import verify_output
from vwjson.scan.options import ReadSettings
from vwjson.sources.progress import ProgressCallback
from vwjson.sources.types import LocalFile
from vwjson.storage.atomic_write import open_atomic_output
from vwjson.storage.operations import is_stream_path, remove_if_exists
from vwjson.storage.urls import is_url, redact_url


class _OutputUnchanged(Exception):
    """Discards the new output, since the one that exists is equal to it."""


def run_task(task: Task, thread_count: int, on_progress: ProgressCallback) -> FileReport:
    read_settings = task.settings.read_settings.replace(threads=thread_count, progress=False)
    if task.is_current and _passes_verification(task, read_settings):
        report = make_report(task, "already done")
        on_progress(task.source.size or 0)
    else:
        report = _FileMigration(task, read_settings).run(on_progress)
    report.verified = task.settings.verify
    return report


def make_report(task: Task, status: Status, failure: Exception | None = None) -> FileReport:
    output = redact_url(task.output_name)
    return FileReport(source=task.source.name, output=output, status=status, failure=failure)


def _passes_verification(task: Task, read_settings: ReadSettings) -> bool:
    try:
        verify_output(task.source, task.own_outputs[0].file, read_settings)
    except ParseError:
        return False
    return True


class _FileMigration:
    """Each step leaves a state that the next run completes, wherever the process is killed.

    The rejects are written first, then the output. Then the outputs that it replaces are removed,
    and the receipt, which marks the task as finished, comes last.
    """

    def __init__(self, task: Task, read_settings: ReadSettings) -> None:
        self._read_settings = read_settings
        self._storage_options = read_settings.storage_options
        self._planned_names = [output.name for output in task.own_outputs]
        self._task = self._reload_outputs(task) if task.may_run_twice else task
        self._report = make_report(task, "migrated")
        self._loss_check = LossCheck(self._task, read_settings, self._report)

    def _reload_outputs(self, task: Task) -> Task:
        """An earlier attempt may have written the output and removed those that it replaces."""

        def load_existing(names: list[str]) -> list[ExistingOutput]:
            outputs = []
            for name in dict.fromkeys(names):
                with suppress(FileNotFoundError):
                    outputs.append(load_output(name, self._storage_options))
            return outputs

        own_outputs = load_existing([*self._planned_names, task.output_name])
        return replace(
            task,
            own_outputs=own_outputs,
            replaced_outputs=load_existing([output.name for output in task.replaced_outputs]),
        )

    def run(self, on_progress: ProgressCallback) -> FileReport:
        task = self._task
        may_exist = task.settings.overwrite or any(
            output.name == task.output_name for output in task.own_outputs
        )
        permissions = task.source.permissions
        with (
            suppress(_OutputUnchanged),
            open_atomic_output(
                task.output_name,
                overwrite=may_exist,
                storage_options=self._storage_options,
                permissions=permissions,
                remove_stale=False,
            ) as file,
            ExitStack() as stack,
        ):
            writer = OutputWriter(task, self._read_settings, self._report, stack)
            writer.write_output(file, on_progress)
            new_file = LocalFile.from_path(file.name)
            is_unchanged = self._loss_check.compare_with_predecessors(new_file)
            new_lines = self._loss_check.new_lines
            rejects = RejectsUpdate(task, writer.bad_lines_file)
            if new_lines and not task.settings.overwrite:
                rejects.raise_if_events_lost(new_lines.id_hashes)
            has_new_rejects = rejects.write_file()
            if task.replaced_outputs:
                self._write_receipt(build_unfinished_receipt(task))
            if is_unchanged:
                raise _OutputUnchanged
        if is_unchanged and not has_new_rejects and task.output_name in self._planned_names:
            self._report.status = "already done"
        self._remove_predecessors(rejects)
        return self._report

    def _remove_predecessors(self, rejects: RejectsUpdate) -> None:
        task = self._task
        if is_stream_path(task.output_name):
            return
        old_names = [
            output.name
            for output in task.predecessors
            if not _is_same_file(output.name, task.output_name)
        ]
        removed_rejects = rejects.remove_outdated_files()  # They are found through their outputs.
        for name in old_names:
            remove_if_exists(name, self._storage_options)
        for name in [*removed_rejects, *old_names]:
            self._report.notes.append(
                f"removed {redact_url(name)}, which {redact_url(task.output_name)} replaces"
            )
        if task.source.can_reopen:
            receipt = build_receipt(task, self._report, rejects, self._loss_check.new_lines)
            self._write_receipt(receipt)
        else:
            remove_receipt(task.output_name, self._storage_options)
        for name in old_names:
            remove_receipt(name, self._storage_options)

    def _write_receipt(self, receipt: Receipt) -> None:
        write_receipt(
            self._task.output_name, receipt, self._storage_options, self._task.source.permissions
        )


def _is_same_file(name: str, other: str) -> bool:
    """Where file names ignore case, two of them may be one file."""
    if name == other or is_url(name):
        return name == other
    return name.casefold() == other.casefold() and os.path.samefile(name, other)
