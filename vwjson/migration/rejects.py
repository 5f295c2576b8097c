"""Keeping a rejects file current without losing what the user has edited."""

import errno
import shutil
from contextlib import suppress
from dataclasses import dataclass
from typing import IO

from vwjson.lazy import np
from vwjson.migration.task import Task
from vwjson.migration.tree.existing_outputs import ExistingOutput, is_source_unchanged
from vwjson.migration.tree.line_hashes import (
    Hashes,
    Mask,
    concatenate,
    contains_lines,
    filter_lines,
    hash_chunks,
    hash_file,
    hash_output,
    match_lines,
)
from vwjson.migration.tree.receipts import decode_hashes, encode_hashes, find_file, format_state
from vwjson.sources.types import FileSource, Source
from vwjson.storage.atomic_write import open_atomic_output
from vwjson.storage.listing import REJECTS_SUFFIX
from vwjson.storage.operations import is_stream_path, remove_if_exists
from vwjson.storage.urls import redact_url


@dataclass(frozen=True, repr=False)
class _RejectsFile:
    """A rejects file that exists, with the output that it belongs to, if any."""

    name: str
    file: FileSource
    output: ExistingOutput | None
    hashes: Hashes
    id_hashes: Hashes


class RejectsUpdate:
    """The changes to a task's rejects files. Raises FileExistsError for a foreign file.

    An unedited file is replaced by the source's current bad lines. An edited one keeps its
    content, and gains only the bad lines that were never written to it.
    """

    def __init__(self, task: Task, bad_lines: Source | None) -> None:
        """`bad_lines` is a temporary file that holds the bad lines of this run."""
        self._task = task
        self._storage_options = task.settings.read_settings.storage_options
        self._bad_lines = bad_lines
        self._files = self._find_files()
        self.encoded_hashes = ""
        self._edited_files: list[_RejectsFile] = []
        if bad_lines or self._files:
            file_hashes = hash_file(bad_lines) if bad_lines else hash_chunks([])
            self._bad_hashes = file_hashes.hashes
            self._bad_ids = file_hashes.id_hashes
            self.encoded_hashes = encode_hashes(self._bad_hashes)
            self._edited_files = [file for file in self._files if self._is_edited(file)]
        target = next((file for file in self._edited_files if file.name == task.rejects_name), None)
        if bad_lines and target and self._is_foreign(target):
            message = f"It has lines that are not rejects of {task.source.name}: move it away"
            raise FileExistsError(errno.EEXIST, message, redact_url(target.name))

    def _find_files(self) -> list[_RejectsFile]:
        task = self._task
        outputs: dict[str, ExistingOutput | None] = {}
        if task.rejects_name and not is_stream_path(task.rejects_name):
            own_outputs = (output for output in task.own_outputs if output.name == task.output_name)
            outputs[task.rejects_name] = next(own_outputs, None)
        for output in task.predecessors:
            if output.name != task.output_name:
                outputs[output.rejects_name] = output
        files = []
        for name, owner in outputs.items():
            with suppress(FileNotFoundError):
                file = find_file(name, self._storage_options)
                file_hashes = hash_file(file)
                files.append(
                    _RejectsFile(
                        name=name,
                        file=file,
                        output=owner,
                        hashes=file_hashes.hashes,
                        id_hashes=file_hashes.id_hashes,
                    )
                )
        return files

    def _is_edited(self, rejects: _RejectsFile) -> bool:
        settings = self._task.settings
        if rejects.name == self._task.rejects_name and settings.overwrite and not settings.resume:
            return False
        if np.array_equal(rejects.hashes, self._bad_hashes):
            return False
        if rejects.output:
            receipt = rejects.output.receipt
            # The bad lines of another source, which still exists, must not be removed.
            if self._task.is_source_of(rejects.output) or not is_source_unchanged(receipt):
                if receipt.reject_hashes:
                    return not np.array_equal(rejects.hashes, decode_hashes(receipt.reject_hashes))
                if receipt.rejects_state and receipt.rejects_state == format_state(
                    rejects.file.entry
                ):
                    return False
        return not contains_lines(self._bad_hashes, rejects.hashes)

    def _is_foreign(self, rejects: _RejectsFile) -> bool:
        """Return whether `rejects=` names a file that no run has written."""
        was_written = rejects.output and rejects.output.receipt.rejects_state
        return not (was_written or rejects.name == self._task.output_name + REJECTS_SUFFIX)

    def raise_if_events_lost(self, output_ids: Hashes) -> None:
        """Raise FileExistsError if a rejects file has the only copy of a line with an EventId.

        `output_ids` are those of the new output. A line may also be held by a repair.
        """
        for rejects in self._files:
            if any(file is rejects for file in self._edited_files):
                continue
            holders = (hash_output(held.holder.file).id_hashes for held in self._task.held_lines)
            # A bad line does not show whether it has examples, which the lowest bit marks.
            known_ids = concatenate([output_ids, self._bad_ids, *holders]) | 1
            ids = rejects.id_hashes[rejects.id_hashes != 0] | 1
            if lost_count := np.count_nonzero(~np.isin(ids, known_ids)):
                message = (
                    f"It has bad lines whose EventId {self._task.source.name} no longer has "
                    f"({lost_count:,} of {len(rejects.hashes):,}): to keep them, move it away; to "
                    "accept their loss, pass --resume --overwrite"
                )
                raise FileExistsError(errno.EEXIST, message, redact_url(rejects.name))

    def _get_delivered_lines(self) -> Hashes:
        """Return the bad lines that the user has already edited, or repaired and migrated."""
        parts = []
        for output in self._task.versions:
            rejects = next((file for file in self._files if file.output is output), None)
            is_edited = any(file is rejects for file in self._edited_files)
            if is_edited or (rejects is None and self._task.has_repairs):
                if output.receipt.reject_hashes is not None:
                    parts.append(decode_hashes(output.receipt.reject_hashes))
                else:  # Editing keeps the number of lines, and a log grows at its end.
                    line_count = len(rejects.hashes) if rejects else output.receipt.reject_count
                    parts.append(self._bad_hashes[:line_count])
        return concatenate(parts)

    def write_file(self) -> bool:
        """Write the rejects file, and return whether it has changed."""
        task = self._task
        if task.rejects_name is None or not (self._bad_lines or self._edited_files):
            return False
        own_files = [file for file in self._edited_files if self._is_carried_over(file)]
        is_new = ~match_lines(self._bad_hashes, self._get_delivered_lines())
        parts = []
        written_hashes = concatenate([])
        for rejects in own_files:
            is_kept = ~match_lines(rejects.hashes, written_hashes)
            parts.append((rejects.file, is_kept))
            written_hashes = concatenate([written_hashes, rejects.hashes[is_kept]])
        # A run that was killed may have added them already.
        surplus = written_hashes[~match_lines(written_hashes, self._bad_hashes[~is_new])]
        is_new[is_new] = ~match_lines(self._bad_hashes[is_new], surplus)
        if not is_new.any() and all(file.name == task.rejects_name for file in own_files):
            return False
        if not own_files and is_new.all() and self._has_all_bad_lines():
            return False
        permissions = task.source.permissions
        with open_atomic_output(
            task.rejects_name,
            overwrite=True,
            storage_options=self._storage_options,
            permissions=permissions,
            remove_stale=False,
        ) as file:
            for source, is_kept in parts:
                self._copy_lines(source, is_kept, file)
            if self._bad_lines and is_new.all():
                with open(self._bad_lines.name, "rb") as bad_lines:
                    shutil.copyfileobj(bad_lines, file)
            elif self._bad_lines:
                file.writelines(filter_lines(self._bad_lines, is_new))
        return True

    def _has_all_bad_lines(self) -> bool:
        """Return whether the rejects file is already as this run would write it."""
        task = self._task
        return any(
            file.name == task.rejects_name
            and np.array_equal(file.hashes, self._bad_hashes)
            and file.file.permissions & task.source.permissions == file.file.permissions
            for file in self._files
        )

    def _copy_lines(self, source: Source, is_kept: Mask, file: IO[bytes]) -> None:
        last_chunk = b"\n"
        for last_chunk in filter(None, filter_lines(source, is_kept)):
            file.write(last_chunk)
        if not last_chunk.endswith(b"\n"):
            file.write(b"\n")
        if not self._task.settings.read_settings.format.is_json:
            file.write(b"\n")  # It ends an event of several lines.

    def _is_carried_over(self, rejects: _RejectsFile) -> bool:
        """The edited rejects of a repair that the output replaces stay where they are."""
        is_version = any(rejects.output is output for output in self._task.versions)
        return is_version or rejects.name == self._task.rejects_name

    def remove_outdated_files(self) -> list[str]:
        """Call this after the output has been renamed. Return the names of the removed files."""
        removed_names = []
        for rejects in self._files:
            is_edited = any(file is rejects for file in self._edited_files)
            if rejects.name == self._task.rejects_name:
                is_outdated = not (is_edited or self._bad_lines)
            else:
                is_outdated = not is_edited or self._is_carried_over(rejects)
            if is_outdated:
                remove_if_exists(rejects.name, self._storage_options)
                removed_names.append(rejects.name)
        return removed_names
