"""The report of a whole destination: what each output holds, and which rejects are outstanding."""

import os
from collections import Counter, defaultdict
from contextlib import closing
from typing import NamedTuple

from vwjson.concurrency.scheduler import map_ordered
from vwjson.migration.planning.plan import MigrationPlan
from vwjson.migration.report import FileReport, Report, Status
from vwjson.migration.task import Task
from vwjson.migration.tree.existing_outputs import ExistingOutput, add_counts, load_outputs
from vwjson.migration.tree.line_hashes import concatenate, subtract_lines
from vwjson.migration.tree.receipts import Receipt, decode_hashes, get_source_identity
from vwjson.storage.operations import find_output_entry, is_stream_path
from vwjson.storage.urls import is_url, redact_url


class _LogMember(NamedTuple):
    """An output of a log, or of its repaired rejects."""

    file: FileReport
    receipt: Receipt


def make_tree_report(
    plan: MigrationPlan,
    tasks: list[Task],
    files: list[FileReport],
    earlier_outputs: dict[str, ExistingOutput],
) -> Report:
    """`files` has the report of each task, and `earlier_outputs` the outputs before they ran."""
    outputs = _load_final_outputs(plan, tasks, earlier_outputs)
    rows: list[tuple[FileReport, ExistingOutput]] = []
    for task, file in zip(tasks, files, strict=True):
        own_names = [task.output_name, *(output.name for output in task.own_outputs)]
        if name := next((name for name in own_names if name in outputs), None):
            rows.append((file, outputs.pop(name)))
    identities = {get_source_identity(task.source) for task in tasks}
    other_outputs = []
    for name, output in sorted(outputs.items()):
        status = _get_status(output.receipt, identities, plan.input_names)
        file = FileReport(source=output.receipt.source, output=redact_url(name), status=status)
        other_outputs.append(file)
        rows.append((file, output))
    for file, output in rows:
        if file.status != "migrated":
            _copy_counts(output.receipt, file)
    _subtract_repaired_rejects(rows)
    for file, output in rows:
        if not file.rejects:
            file.rejects_file = None
        elif file.rejects_file is None and find_output_entry(
            output.rejects_name, plan.storage_options
        ):
            file.rejects_file = redact_url(output.rejects_name)
    return Report(files, plan.sources.ignored_files, other_outputs)


def _load_final_outputs(
    plan: MigrationPlan,
    tasks: list[Task],
    earlier_outputs: dict[str, ExistingOutput],
) -> dict[str, ExistingOutput]:
    outputs = {name: earlier_outputs[name] for name in earlier_outputs if name in plan.tree_names}
    changed_names = [name for name in earlier_outputs if name not in plan.outputs]
    for task in tasks:
        if (not task.is_current or task.settings.verify) and not is_stream_path(task.output_name):
            changed_names += [task.output_name, *(output.name for output in task.predecessors)]
    for name in changed_names:
        outputs.pop(name, None)
    outputs |= load_outputs(dict.fromkeys(changed_names), plan.storage_options)
    read_settings = plan.settings.read_settings
    counted_outputs = map_ordered(
        lambda output: add_counts(output, read_settings),
        outputs.values(),
        read_settings.thread_count,
    )
    with closing(counted_outputs):
        return {output.name: output for output in counted_outputs if output}


def _get_status(receipt: Receipt, input_identities: set[str], input_names: list[str]) -> Status:
    """Return the status of an output that belongs to no input of this run."""
    if receipt.is_repair:
        return "repaired rejects"
    if not receipt.source:
        return "source unknown"
    if receipt.source in input_identities:  # Another log has taken its name.
        return "source gone"
    if not is_url(receipt.source):
        return "not an input" if os.path.exists(receipt.source) else "source gone"
    # No request is sent to a URL that only a receipt names.
    directories = [redact_url(name).rstrip("/") + "/" for name in input_names]
    directories = [name.removesuffix("*/") for name in directories]
    return "source gone" if receipt.source.startswith(tuple(directories)) else "not an input"


def _copy_counts(receipt: Receipt, file: FileReport) -> None:
    file.kept = Counter(receipt.line_counts)
    file.dropped = +Counter(error=receipt.reject_count or 0, blank=receipt.blank_line_count)
    file.label_types = list(receipt.label_types)
    file.held_elsewhere = receipt.held_count
    if file.kept.total() < receipt.written_line_count:
        file.notes.append(
            f"{file.output} is damaged: it has {file.kept.total():,} of the "
            f"{receipt.written_line_count:,} lines that were written to it"
        )


def _subtract_repaired_rejects(rows: list[tuple[FileReport, ExistingOutput]]) -> None:
    """Count each bad line of a log once, and not at all if a repair of it has been migrated."""
    logs: defaultdict[str, list[_LogMember]] = defaultdict(list)
    merged_into = {
        log_id: output.receipt.log_id
        for _, output in rows
        if not output.receipt.is_repair
        for log_id in output.receipt.merged_log_ids
    }
    for file, output in rows:
        log_id = output.receipt.log_id
        logs[merged_into.get(log_id, log_id)].append(_LogMember(file, output.receipt))
    for members in logs.values():
        if len(members) == 1 or all(receipt.is_repair for _, receipt in members):
            continue
        outstanding_count = _count_outstanding_rejects([receipt for _, receipt in members])
        # What a repair has rejected again is to be repaired in its own rejects file.
        for file, _ in sorted(members, key=lambda member: not member.receipt.is_repair):
            file.dropped["error"] = min(file.rejects, outstanding_count)
            outstanding_count -= file.rejects


def _count_outstanding_rejects(receipts: list[Receipt]) -> int:
    """Return the greater of two lower bounds for one log: by counts, and by line hashes."""
    versions = [receipt for receipt in receipts if not receipt.is_repair]
    repairs = [receipt for receipt in receipts if receipt.is_repair]
    reject_count = sum(version.reject_count or 0 for version in versions)
    unchanged_count = 0
    hashes = [decode_hashes(version.reject_hashes or "") for version in versions]
    if sum(map(len, hashes)) == reject_count:  # Each is known, and is one line.
        bad_lines = concatenate([])
        for version_lines in hashes:
            bad_lines = concatenate([bad_lines, subtract_lines(version_lines, bad_lines)])
        reject_count = len(bad_lines)
        if all(repair.repaired_hashes is not None for repair in repairs):
            repaired = [decode_hashes(repair.repaired_hashes or "") for repair in repairs]
            unchanged_count = len(subtract_lines(bad_lines, concatenate(repaired)))
    repaired_count = sum(sum((repair.line_counts or {}).values()) for repair in repairs)
    # Lines that were repaired in the source too are no longer among its rejects.
    repaired_count -= sum(version.held_by_repairs_count for version in versions)
    return max(unchanged_count, reject_count - max(0, repaired_count))
