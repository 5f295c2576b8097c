"""Checking that a new output has every line of the outputs that it replaces."""

import errno
from contextlib import suppress

from vwjson.errors import ParseError
from vwjson.lazy import np
from vwjson.migration.report import FileReport
from vwjson.migration.task import Task
from vwjson.migration.tree.existing_outputs import ExistingOutput
from vwjson.migration.tree.line_hashes import (
    FileHashes,
    Hashes,
    hash_file,
    hash_migrated_source,
    hash_output,
    subtract_lines,
    translate_lines,
)
from vwjson.scan.options import ReadSettings
from vwjson.sources.streams import open_source
from vwjson.sources.types import Source, Stream
from vwjson.storage.urls import redact_url


class LossCheck:
    """Compares a task's new output with its predecessors, and notes accepted losses in `report`.

    Attributes:
        new_lines: The hashes of the new output, or None if it has not been compared.
    """

    def __init__(self, task: Task, read_settings: ReadSettings, report: FileReport) -> None:
        self._task = task
        self._read_settings = read_settings
        self._report = report
        self.new_lines: FileHashes | None = None

    def compare_with_predecessors(self, new_file: Source) -> bool:
        """Raise FileExistsError if a line would be lost. Return whether the output is unchanged."""
        task = self._task
        is_unchanged = False
        for output in task.predecessors:
            if task.may_overwrite(output) and not task.settings.resume:
                continue
            self.new_lines = self.new_lines or hash_file(new_file)
            new_hashes = self.new_lines.hashes
            old_lines = hash_output(output.file)
            old_hashes = old_lines.hashes
            if output.name == task.output_name and task.is_private_enough(output):
                is_unchanged = not old_lines.is_damaged and np.array_equal(old_hashes, new_hashes)
            lost_count = self._count_lost_lines(output, old_hashes, new_hashes)
            if lost_count and not task.may_overwrite(output):
                raise _make_loss_error(task, output, lost_count, len(old_hashes))
            if lost_count:
                self._report.notes.append(
                    f"{redact_url(output.name)} was overwritten, and lost "
                    f"{lost_count:,} of its lines"
                )
        return is_unchanged

    def _count_lost_lines(
        self, output: ExistingOutput, old_hashes: Hashes, new_hashes: Hashes
    ) -> int:
        lost_hashes = subtract_lines(old_hashes, new_hashes)
        old_settings = output.receipt.settings
        has_other_settings = old_settings not in (None, self._task.settings.output_settings)
        if (
            len(lost_hashes)
            and old_settings
            and has_other_settings
            and self._task.source.can_reopen
        ):
            with suppress(ParseError):
                before, after = (
                    hash_migrated_source(self._task.source, read_settings).hashes
                    for read_settings in (
                        old_settings.apply_to(self._read_settings),
                        self._read_settings,
                    )
                )
                lost_hashes = subtract_lines(translate_lines(old_hashes, before, after), new_hashes)
        is_last_line = len(lost_hashes) == 1 and lost_hashes[0] == old_hashes[-1]
        if is_last_line and not has_other_settings and self._has_only_grown(output, old_hashes):
            return 0
        return len(lost_hashes)

    def _has_only_grown(self, output: ExistingOutput, old_hashes: Hashes) -> bool:
        """Return whether a prefix of the source still produces the old output.

        The last event of VW text may have been valid before all of it was written.
        """
        source = self._task.source
        if self._read_settings.format.is_json or not output.receipt.source_state:
            return False
        old_size = output.receipt.source_state.split()[0]
        if not old_size.isdigit() or int(old_size) >= (source.size or 0):
            return False
        with suppress(ParseError), open_source(source, range(int(old_size))) as opened:
            prefix = Stream(name=source.name, file=opened.stream)
            return np.array_equal(
                hash_migrated_source(prefix, self._read_settings).hashes, old_hashes
            )
        return False


def _make_loss_error(
    task: Task, output: ExistingOutput, lost_count: int, line_count: int
) -> FileExistsError:
    origin = ""
    if output.receipt.source and not task.is_source_of(output):
        origin = f"was made from {output.receipt.source}, and "
    message = (
        f"It {origin}has lines that {task.source.name} does not have ({lost_count:,} of "
        f"{line_count:,}): to keep them, move it away"
    )
    if output.name == task.output_name:
        message += "; to accept their loss, pass --resume --overwrite"
    return FileExistsError(errno.EEXIST, message, redact_url(output.name))
