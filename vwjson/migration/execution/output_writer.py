"""Writing a source's events as ujson, and its bad lines to a temporary file."""

import os
import tempfile
from contextlib import AbstractContextManager, ExitStack, closing
from dataclasses import replace
from typing import IO

from vwjson.core.config import OutputMode
from vwjson.errors import ParseError
from vwjson.migration.report import FileReport
from vwjson.migration.task import Task
from vwjson.migration.tree.existing_outputs import count_lines
from vwjson.migration.tree.line_hashes import (
    concatenate,
    filter_lines,
    hash_file,
    match_lines,
)
from vwjson.migration.verification import verify_output
from vwjson.scan.options import ReadSettings
from vwjson.scan.rewriting import rewrite_events
from vwjson.sources.progress import ProgressCallback
from vwjson.sources.types import LocalFile
from vwjson.storage.compression import compress_member, detect_compression, write_members
from vwjson.storage.operations import is_stream_path
from vwjson.storage.permissions import OWNER_ONLY
from vwjson.storage.temporary_files import open_temporary_file
from vwjson.storage.urls import redact_url

_FORMAT_ERROR_CODES = ("format", "ambiguous", "binary")


class OutputWriter:
    """Writes one task's output, and adds its counts and notes to `report`.

    The temporary files exist until `exit_stack` is closed.
    """

    def __init__(
        self, task: Task, read_settings: ReadSettings, report: FileReport, exit_stack: ExitStack
    ) -> None:
        self._task = task
        self._read_settings = read_settings
        self._report = report
        self._exit_stack = exit_stack
        self._bad_lines: IO[bytes] | None = None

    @property
    def bad_lines_file(self) -> LocalFile | None:
        """The temporary file that contains the rejected lines, if there are any."""
        return LocalFile.from_path(self._bad_lines.name) if self._bad_lines else None

    def write_output(self, file: IO[bytes], on_progress: ProgressCallback) -> None:
        if self._task.held_lines:
            self._write_without_held_lines(file, on_progress)
        else:
            self._write_all_lines(file, on_progress)

    def _write_all_lines(self, file: IO[bytes], on_progress: ProgressCallback) -> None:
        task = self._task
        compression = detect_compression(task.output_name)
        blocks = rewrite_events(
            [task.source],
            self._read_settings,
            OutputMode.UJSON,
            self._report,
            compression=compression,
            advance=on_progress,
            write_rejects=self._write_rejects,
        )
        with closing(blocks):
            write_members(file, blocks, compression)
        _reject_other_format(self._report, self._read_settings)
        file.flush()
        if self._bad_lines:
            self._bad_lines.flush()
        if task.settings.verify:
            verify_output(
                task.source,
                replace(LocalFile.from_path(file.name), relative_path=redact_url(task.output_name)),
                self._read_settings,
            )

    def _write_rejects(self, lines: memoryview) -> None:
        if self._bad_lines is None:
            assert self._task.rejects_name
            self._bad_lines = self._exit_stack.enter_context(_open_private_file(self._task))
            self._report.rejects_file = redact_url(self._task.rejects_name)
        self._bad_lines.write(lines)

    def _write_without_held_lines(self, file: IO[bytes], on_progress: ProgressCallback) -> None:
        """The whole source is written and verified first, and then copied without those lines."""
        task = self._task
        temporary_file = self._exit_stack.enter_context(_open_private_file(task))
        self._write_all_lines(temporary_file, on_progress)
        complete_file = LocalFile.from_path(temporary_file.name)
        held_hashes = concatenate([held.hashes for held in task.held_lines])
        is_held = match_lines(hash_file(complete_file).hashes, held_hashes)
        compression = detect_compression(task.output_name)
        chunks = (
            compress_member(chunk, compression) for chunk in filter_lines(complete_file, ~is_held)
        )
        write_members(file, chunks, compression)
        file.flush()
        self._report.kept = count_lines(
            LocalFile.from_path(file.name), self._read_settings.with_ujson_format()
        ).kept
        self._report.held_elsewhere = int(is_held.sum())
        for held in task.held_lines:
            self._report.notes.append(
                f"{redact_url(task.output_name)} omits {len(held.hashes):,} of the lines of "
                f"{task.source.name}, which {redact_url(held.holder.name)} already holds"
            )


def _open_private_file(task: Task) -> AbstractContextManager[IO[bytes]]:
    """Open a private temporary file beside the output, or in TMPDIR if the output is a stream."""
    name = (
        os.path.join(tempfile.gettempdir(), "stream")
        if is_stream_path(task.output_name)
        else task.output_name
    )
    return open_temporary_file(name, OWNER_ONLY.create_file)


def _reject_other_format(report: FileReport, read_settings: ReadSettings) -> None:
    """Raise ParseError if the file has another format, instead of rejecting all its lines."""
    if report.events or report.skipped:
        return
    format_errors = [error for error in report.errors if error.code in _FORMAT_ERROR_CODES]
    if format_errors:
        raise format_errors[0]
    if 0 < report.checkpoints == report.lines and not read_settings.is_format_explicit:
        found = "only arrays, which fit both DSJSON's checkpoints and legacy JSON"
        hint = 'pass format="dsjson" or "json" (--format)'
        raise ParseError(report.source, 1, "$", "events", found, hint, code="ambiguous")
