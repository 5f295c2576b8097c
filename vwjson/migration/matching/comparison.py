"""Comparing the lines of one source with those of existing outputs."""

from vwjson.lazy import np
from vwjson.migration.matching.probing import Probe, has_only_rejects_of, may_be_piped_repair
from vwjson.migration.task import Task
from vwjson.migration.tree.existing_outputs import ExistingOutput
from vwjson.migration.tree.line_hashes import (
    FileHashes,
    Hashes,
    Mask,
    MigratedHashes,
    contains_lines,
    hash_migrated_source,
    hash_output,
    match_lines,
    translate_lines,
)
from vwjson.migration.tree.lineage import has_event_id, is_same_log
from vwjson.migration.tree.receipts import OutputSettings


class SourceComparison:
    """The lines of a source, and which of them no output accounts for yet.

    Attributes:
        kept_names: The outputs under the source's own names that it still contains.
    """

    def __init__(self, task: Task, probe: Probe) -> None:
        self._task = task
        self._hashes = dict(probe.hashes)
        self._source = self._get_hashes(task.settings.output_settings)
        self.lines = self._source.hashes
        self.is_unmatched = np.ones(len(self.lines), bool)
        self.kept_names: set[str] = set()
        for output in task.own_outputs:
            if task.settings.resume or not task.may_overwrite(output):
                self._match_own_output(output)

    def _match_own_output(self, output: ExistingOutput) -> None:
        output_lines = self.read_output(output).hashes
        has_only_rejects = len(output_lines) == 0 and output.receipt.reject_hashes
        if has_only_rejects and not has_only_rejects_of(self._source, output):
            return
        if contains_lines(self.lines, output_lines):
            self.kept_names.add(output.name)
            self.is_unmatched &= ~self._match_eligible_lines(self.is_unmatched, output_lines)

    def _get_hashes(self, settings: OutputSettings) -> MigratedHashes:
        if settings not in self._hashes:
            read_settings = settings.apply_to(self._task.settings.read_settings)
            self._hashes[settings] = hash_migrated_source(self._task.source, read_settings)
        return self._hashes[settings]

    def read_output(self, output: ExistingOutput) -> FileHashes:
        """Return an output's lines as this run's settings would write them."""
        file = hash_output(output.file)
        settings = output.receipt.settings
        own_settings = self._task.settings.output_settings
        if settings and settings != own_settings and settings.format == own_settings.format:
            lines = translate_lines(file.hashes, self._get_hashes(settings).hashes, self.lines)
            return file._replace(hashes=lines)
        return file

    def _match_eligible_lines(self, is_eligible: Mask, output_lines: Hashes) -> Mask:
        is_matched = is_eligible.copy()
        is_matched[is_eligible] = match_lines(self.lines[is_eligible], output_lines)
        return is_matched

    def is_version_of(self, output_lines: Hashes) -> bool:
        return is_same_log(self.lines, self.lines, output_lines)

    def find_contained_lines(self, output: ExistingOutput) -> Mask | None:
        """Mark the output's lines if the source has all that it holds; otherwise return None."""
        has_only_rejects = has_only_rejects_of(self._source, output)
        is_eligible = self.is_unmatched
        if self._task.may_be_duplicated_by(output):
            is_eligible = np.ones(len(self.lines), bool)
        if not (has_only_rejects or is_eligible.any()):
            return None
        file = self.read_output(output)
        is_shared = self._find_equal_lines(output, file.hashes, is_eligible)
        if file.is_damaged or is_shared.sum() != len(file.hashes):
            return None
        return is_shared if has_only_rejects or is_shared.any() else None

    def find_shared_lines(self, output: ExistingOutput, file: FileHashes) -> Mask:
        """Mark the unmatched lines that are the same events as lines of the output."""
        is_shared = self._find_equal_lines(output, file.hashes, self.is_unmatched)
        if self._task.is_linked_to(output):
            # A line may have been repaired in two different ways.
            is_remaining = self.is_unmatched & ~is_shared & has_event_id(self.lines)
            other_ids = file.id_hashes[~match_lines(file.hashes, self.lines[is_shared])]
            has_same_id = match_lines(self._source.id_hashes[is_remaining], other_ids)
            limit = self._count_resolved_rejects(output)
            is_shared[np.flatnonzero(is_remaining)[has_same_id][:limit]] = True
        return is_shared

    def _find_equal_lines(
        self, output: ExistingOutput, output_lines: Hashes, is_eligible: Mask
    ) -> Mask:
        is_equal = self._match_eligible_lines(is_eligible, output_lines)
        is_identified = is_equal & has_event_id(self.lines)
        if self._task.is_linked_to(output):
            # Without an id, only a line that was repaired in the source can be in both.
            unidentified_indices = np.flatnonzero(is_equal & ~is_identified)
            is_identified[unidentified_indices[: self._count_resolved_rejects(output)]] = True
            return is_identified
        if is_same_log(self.lines, self.lines[is_eligible], output_lines):
            return is_equal
        has_repairs = self._task.is_repair or output.receipt.is_repair
        if has_repairs or may_be_piped_repair(self._task, self._source, output):
            return is_identified
        return np.zeros(len(self.lines), bool)

    def _count_resolved_rejects(self, linked_output: ExistingOutput) -> int:
        if self._task.is_repair:
            return linked_output.receipt.resolved_reject_count
        return self._task.count_resolved_rejects(self._source.reject_count)
