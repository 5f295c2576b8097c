"""The plan for one source file. It can be sent to another machine."""

import os
from dataclasses import dataclass, field
from functools import cached_property

from vwjson.migration.tree.existing_outputs import ExistingOutput
from vwjson.migration.tree.line_hashes import Hashes
from vwjson.migration.tree.receipts import (
    OutputSettings,
    get_source_identity,
    has_same_size_and_mtime,
)
from vwjson.scan.options import ReadSettings
from vwjson.sources.types import RemoteFile, Source
from vwjson.storage.listing import REJECTS_SUFFIX
from vwjson.storage.urls import is_url


@dataclass(frozen=True, kw_only=True)
class MigrationSettings:
    """The arguments of `migrate` that all tasks share."""

    read_settings: ReadSettings
    overwrite: bool = False
    resume: bool = False
    verify: bool = False
    compress: str | None = None
    run_id: str = field(default_factory=lambda: os.urandom(8).hex())

    @cached_property
    def output_settings(self) -> OutputSettings:
        return OutputSettings.from_read_settings(self.read_settings)


@dataclass(frozen=True, repr=False)
class HeldLines:
    """Lines of a source that another output holds, so that its own output omits them."""

    holder: ExistingOutput
    hashes: Hashes


# Dask logs a failed task, and its storage options may contain secrets.
@dataclass(frozen=True, kw_only=True, repr=False)
class Task:
    """One file's migration.

    Attributes:
        own_outputs: The outputs under this source's names: `output_name`, the name that it had
            before the source was compressed, or the name that version 0.1.0 gave it.
        replaced_outputs: The outputs under other names whose lines are all in this source.
        held_lines: The lines of the source that stay in other outputs.
        original_output: If the source is a rejects file, the output that it was written with.
        has_repairs: Whether the destination has the output of a repaired rejects file of this log.
        is_current: Whether the receipt shows that nothing has changed.
        may_run_twice: Whether an output that has appeared since the plan may be its own.
    """

    source: Source
    output_name: str
    rejects_name: str | None
    settings: MigrationSettings
    own_outputs: list[ExistingOutput] = field(default_factory=list)
    replaced_outputs: list[ExistingOutput] = field(default_factory=list)
    held_lines: list[HeldLines] = field(default_factory=list)
    original_output: ExistingOutput | None = None
    has_repairs: bool = False
    is_current: bool = False
    may_run_twice: bool = False

    @property
    def written_names(self) -> list[str]:
        """The names that it may write its lines to."""
        return [name for name in (self.output_name, self.rejects_name) if name]

    @property
    def predecessors(self) -> list[ExistingOutput]:
        """All outputs that the new one replaces."""
        return [*self.own_outputs, *self.replaced_outputs]

    @property
    def versions(self) -> list[ExistingOutput]:
        """The predecessors that were made from this source, and not from repairs of its rejects."""
        return [
            output for output in self.predecessors if self.is_repair or not output.receipt.is_repair
        ]

    @property
    def is_repair(self) -> bool:
        return self.source.relative_path.endswith(REJECTS_SUFFIX)

    @property
    def log_ids(self) -> list[str]:
        """The logs that the source belongs to, as far as outputs show them."""
        holders = [held.holder for held in self.held_lines]
        outputs = [self.original_output] if self.original_output else (self.versions or holders)
        return list(
            dict.fromkeys(log_id for output in outputs for log_id in output.receipt.log_ids)
        )

    def is_private_enough(self, output: ExistingOutput) -> bool:
        """Return whether all who may read the output may read the source."""
        return output.permissions & self.source.permissions == output.permissions

    def is_own_output(self, output: ExistingOutput) -> bool:
        """Return whether the output is under one of this source's names."""
        names = (own_output.name for own_output in self.own_outputs)
        if is_url(output.name):
            return output.name in names
        return os.path.abspath(output.name) in map(os.path.abspath, names)

    def may_overwrite(self, output: ExistingOutput) -> bool:
        """`overwrite` does not extend to a similar name, which may be that of another log."""
        own_names = os.path.basename(self.output_name), os.path.basename(self.source.relative_path)
        has_own_name = os.path.basename(output.name) in own_names and self.is_own_output(output)
        return self.settings.overwrite and has_own_name

    def is_source_of(self, output: ExistingOutput) -> bool:
        recorded_source = output.receipt.source
        if isinstance(self.source, RemoteFile) or not recorded_source:
            return recorded_source == get_source_identity(self.source)
        return os.path.realpath(recorded_source) == os.path.realpath(self.source.name)

    def is_linked_to(self, output: ExistingOutput) -> bool:
        """Return whether one of the two is a log, and the other holds its repaired rejects."""
        is_same_log = not set(output.receipt.log_ids).isdisjoint(self.log_ids)
        return is_same_log and output.receipt.is_repair != self.is_repair

    def may_be_duplicated_by(self, output: ExistingOutput) -> bool:
        """Return whether `output` may be a second copy of lines that the source's own output has.

        Equal logs that were migrated together are not duplicates: the input had both.
        """
        other_receipt = output.receipt
        for own_output in self.own_outputs:
            receipt = own_output.receipt
            if receipt.is_unfinished:
                return True
            if receipt.is_repair or other_receipt.is_repair or not other_receipt.source:
                continue
            if receipt.first_run_id:
                return receipt.first_run_id != other_receipt.first_run_id
            # A rename keeps the size and the modification time.
            if has_same_size_and_mtime(receipt.source_state, other_receipt.source_state):
                return True
        return False

    def count_resolved_rejects(self, reject_count: int) -> int:
        """Return how many bad lines have ever left the source, which now has `reject_count`."""
        receipts = [output.receipt for output in self.versions if not output.receipt.is_unfinished]
        earlier_count = sum(receipt.reject_count or 0 for receipt in receipts)
        resolved_count = sum(receipt.resolved_reject_count for receipt in receipts)
        return resolved_count + max(0, earlier_count - reject_count)
