"""Building the receipt of a task."""

import os
from dataclasses import replace

from vwjson.migration.rejects import RejectsUpdate
from vwjson.migration.report import FileReport
from vwjson.migration.task import Task
from vwjson.migration.tree.line_hashes import (
    FileHashes,
    subtract_lines,
)
from vwjson.migration.tree.lineage import sample_output
from vwjson.migration.tree.receipts import (
    Receipt,
    decode_hashes,
    encode_hashes,
    get_file_state,
    get_source_identity,
    get_source_state,
)


def build_unfinished_receipt(task: Task) -> Receipt:
    """Tell the next run, should this one be killed, to look for the replaced outputs."""
    receipt = task.predecessors[0].receipt
    return replace(receipt, source_state="", output_state="", is_unfinished=True)


def build_receipt(
    task: Task, report: FileReport, rejects: RejectsUpdate, new_lines: FileHashes | None
) -> Receipt:
    """Describe the output and the rejects file, both of which must have been written."""
    storage_options = task.settings.read_settings.storage_options
    rejects_state = ""
    if task.rejects_name and report.rejects:
        rejects_state = get_file_state(task.rejects_name, storage_options)
    repairs = [held for held in task.held_lines if task.is_linked_to(held.holder)]
    log_id, *merged_log_ids = task.log_ids or [os.urandom(8).hex()]
    first_run_id = task.settings.run_id
    if task.versions:
        first_run_id = task.versions[0].receipt.first_run_id
    sample = new_lines and encode_hashes(sample_output(new_lines.hashes))
    return Receipt(
        source=get_source_identity(task.source),
        source_state=get_source_state(task.source),
        settings=task.settings.output_settings,
        output_state=get_file_state(task.output_name, storage_options),
        rejects_state=rejects_state,
        log_id=log_id,
        merged_log_ids=merged_log_ids,
        first_run_id=first_run_id,
        is_repair=task.is_repair,
        line_counts=dict(report.kept),
        written_line_count=report.kept.total(),
        label_types=report.label_types,
        blank_line_count=report.blank_lines,
        reject_count=report.rejects,
        reject_hashes=rejects.encoded_hashes,
        resolved_reject_count=task.count_resolved_rejects(report.rejects),
        repaired_hashes=_encode_repaired_hashes(task, rejects),
        holder_states=[held.holder.receipt.output_state for held in task.held_lines],
        held_count=report.held_elsewhere,
        held_by_repairs_count=sum(len(held.hashes) for held in repairs),
        sample=sample,
    )


def _encode_repaired_hashes(task: Task, rejects: RejectsUpdate) -> str | None:
    original = task.original_output
    if original is None or original.receipt.reject_hashes is None:
        return None
    before = decode_hashes(original.receipt.reject_hashes)
    return encode_hashes(subtract_lines(before, decode_hashes(rejects.encoded_hashes)))
