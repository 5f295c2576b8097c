"""Deciding which outputs each source replaces, and which hold lines for it.

An output whose lines are all in a source is replaced by that source's output. One that has only
some of them stays, as their holder, and the new output omits them.
"""

import errno
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from vwjson.errors import ParseError
from vwjson.lazy import np
from vwjson.migration.matching.comparison import SourceComparison
from vwjson.migration.matching.probing import Probe
from vwjson.migration.runners import Failure
from vwjson.migration.task import HeldLines, Task
from vwjson.migration.tree.existing_outputs import (
    ExistingOutput,
    is_source_unchanged,
    rename_to_backup,
)
from vwjson.migration.tree.lineage import has_event_id, is_checkpoint
from vwjson.storage.urls import redact_url


class Matcher:
    """`match_sources` updates `tasks`, and adds those that cannot run to `failures`."""

    def __init__(
        self, tasks: dict[int, Task], outputs: list[ExistingOutput], probes: dict[int, Probe]
    ) -> None:
        """`outputs` are those that `Probe.hit_indices` refer to."""
        self.tasks = dict(tasks)
        self.failures: dict[int, Failure] = {}
        self.renamed_outputs: dict[str, ExistingOutput] = {}  # By previous name.
        self._outputs = outputs
        self._probes = probes
        self._owners = {
            output.name: index for index, task in tasks.items() for output in task.own_outputs
        }
        self._comparisons: dict[int, SourceComparison] = {}
        self._replaced_names: set[str] = set()

    def match_sources(self) -> None:
        indices = [index for index, probe in self._probes.items() if probe.hit_indices]
        for step in (self._assign_replaced_outputs, self._assign_held_lines):
            for index in indices:
                self._run_step(index, partial(step, index))
        for index in self.tasks:
            self._run_step(index, partial(self._rename_other_logs, index))

    def _run_step(self, index: int, step: Callable[[], None]) -> None:
        if index not in self.failures:
            try:
                step()
            except (ParseError, OSError) as error:
                self.failures[index] = error.with_traceback(None)

    def _get_comparison(self, index: int) -> SourceComparison:
        if index not in self._comparisons:
            self._comparisons[index] = SourceComparison(
                self.tasks[index], self._probes.get(index, Probe())
            )
        return self._comparisons[index]

    def _get_unclaimed_outputs(self, index: int) -> list[ExistingOutput]:
        """Return the outputs that the source has hit and that no source has a better claim to."""
        outputs = []
        for output in (self._outputs[hit] for hit in self._probes[index].hit_indices):
            if output.name not in self._replaced_names and not self._is_kept_by_owner(output):
                outputs.append(self.renamed_outputs.get(output.name, output))
        return sorted(outputs, key=lambda output: -(output.file.size or 0))

    def _is_kept_by_owner(self, output: ExistingOutput) -> bool:
        owner = self._owners.get(output.name)
        if owner is None:
            return False
        try:
            return output.name in self._get_comparison(owner).kept_names
        except ParseError, OSError:  # Its own task will report this.
            return False

    def _assign_replaced_outputs(self, index: int) -> None:
        comparison = self._get_comparison(index)
        for output in self._get_unclaimed_outputs(index):
            if not self._is_replaceable(self.tasks[index], output):
                continue
            is_shared = comparison.find_contained_lines(output)
            if is_shared is None:
                continue
            task = self.tasks[index]
            if not (task.settings.resume or task.settings.overwrite):
                message = (
                    f"It already holds events of {task.source.name}: pass --resume "
                    "(resume=True) to replace it"
                )
                raise FileExistsError(errno.EEXIST, message, redact_url(output.name))
            comparison.is_unmatched &= ~is_shared
            self._replaced_names.add(output.name)
            self.tasks[index] = replace(
                task, replaced_outputs=[*task.replaced_outputs, self._release_name(output)]
            )

    @staticmethod
    def _is_replaceable(task: Task, output: ExistingOutput) -> bool:
        if task.is_repair and not output.receipt.is_repair:
            return False
        # A copy does not replace the output of a source that still exists.
        return task.is_source_of(output) or not is_source_unchanged(output.receipt)

    def _release_name(self, output: ExistingOutput) -> ExistingOutput:
        """Rename an output if it has the name of a task, whose source no longer has it."""
        owner = self._owners.get(output.name)
        if owner is None:
            return output
        task = self.tasks[owner]
        self.renamed_outputs[output.name] = rename_to_backup(
            output, task.settings.read_settings.storage_options
        )
        own_outputs = [other for other in task.own_outputs if other.name != output.name]
        self.tasks[owner] = replace(task, own_outputs=own_outputs)
        return self.renamed_outputs[output.name]

    def _assign_held_lines(self, index: int) -> None:
        comparison = self._get_comparison(index)
        task = self.tasks[index]
        held_lines = []
        for output in self._get_unclaimed_outputs(index):
            owner = self._owners.get(output.name)
            is_overwritten = owner is not None and self.tasks[owner].may_overwrite(output)
            if is_overwritten or not comparison.is_unmatched.any():
                continue
            file = comparison.read_output(output)
            is_shared = comparison.find_shared_lines(output, file)
            shared_lines = comparison.lines[is_shared]
            if len(shared_lines) == 0:
                continue
            is_certain = (
                task.is_linked_to(output)
                or len(shared_lines) == len(file.hashes)
                or (has_event_id(shared_lines) | is_checkpoint(shared_lines)).all()
            )
            if not is_certain:
                raise _make_overlap_error(task, output, len(shared_lines))
            comparison.is_unmatched &= ~is_shared
            held_lines.append(HeldLines(output, shared_lines))
        self.tasks[index] = replace(task, held_lines=held_lines)

    def _rename_other_logs(self, index: int) -> None:
        """Rename the outputs under a task's names that are known to be of another log."""
        for output in self.tasks[index].own_outputs:
            if self._is_other_log(index, output):
                self._release_name(output)

    def _is_other_log(self, index: int, output: ExistingOutput) -> bool:
        task = self.tasks[index]
        # After a rotation, the source has an output elsewhere, and its name had an expired log's.
        is_rotated = any(not replaced.receipt.is_repair for replaced in task.replaced_outputs)
        is_repair = task.original_output is not None and output.receipt.is_repair
        if not (is_repair or (is_rotated and output.receipt.source)):
            return False
        comparison = self._get_comparison(index)
        if output.name in comparison.kept_names:
            return False
        output_lines = comparison.read_output(output).hashes
        if task.original_output is None:
            return not comparison.is_version_of(output_lines)
        if not set(output.receipt.log_ids) & set(task.log_ids):
            return True
        # A rejects file that was deleted and written again has other lines under the same name.
        line_count = len(comparison.lines) + len(output_lines)
        is_disjoint = not np.isin(output_lines, comparison.lines).any()
        return is_disjoint and line_count <= (task.original_output.receipt.reject_count or 0)


def _make_overlap_error(task: Task, output: ExistingOutput, line_count: int) -> FileExistsError:
    message = (
        f"It shares {line_count:,} of its lines with {task.source.name}, and without an EventId "
        "they may or may not be the same events. If both are one log, remove those lines from "
        "the source; otherwise migrate that source by itself "
        f"with -o {redact_url(task.output_name)}"
    )
    return FileExistsError(errno.EEXIST, message, redact_url(output.name))
