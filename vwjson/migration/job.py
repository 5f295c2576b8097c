"""A whole migration: find what is current, match the rest with the destination, run, and report."""

import errno
import os
from collections import defaultdict
from contextlib import closing
from dataclasses import replace

from vwjson.concurrency.scheduler import map_ordered
from vwjson.migration.execution.file_migration import make_report, run_task
from vwjson.migration.matching.matcher import Matcher
from vwjson.migration.matching.probing import CandidateIndex, Probe
from vwjson.migration.planning.plan import MigrationPlan
from vwjson.migration.report import FileReport, Report
from vwjson.migration.runners import Failure, Runner
from vwjson.migration.task import Task
from vwjson.migration.totals import make_tree_report
from vwjson.migration.tree.existing_outputs import (
    ExistingOutput,
    add_counts,
    add_sample,
    is_source_unchanged,
)
from vwjson.migration.tree.line_hashes import contains_lines, hash_output
from vwjson.migration.tree.receipts import decode_hashes
from vwjson.sources.progress import ProgressCallback, ignore_progress
from vwjson.storage.operations import is_stream_path
from vwjson.storage.urls import is_url, redact_url


def run_job(plan: MigrationPlan, runner: Runner, on_progress: ProgressCallback) -> Report:
    outputs = dict(plan.outputs)
    tasks = dict(enumerate(plan.tasks))
    results: dict[int, FileReport | Failure] = {}
    candidates = _find_candidates(plan, outputs)
    if candidates and plan.settings.resume:
        tasks |= _reopen_duplicated_tasks(plan, tasks, candidates, outputs)
    if pending_tasks := {index: task for index, task in tasks.items() if not task.is_current}:
        matcher = _match_sources(plan, pending_tasks, candidates, runner)
        tasks |= matcher.tasks
        results |= matcher.failures
        for old_name, output in matcher.renamed_outputs.items():
            del outputs[old_name]
            outputs[output.name] = output
    for index, task in tasks.items():
        if task.is_current and not task.settings.verify:
            results[index] = make_report(task, "already done")
            on_progress(task.source.size or 0)
    runnable = {index: task for index, task in tasks.items() if index not in results}
    results |= runner.map(run_task, runnable, on_progress)
    files = [_finish_report(task, results[index]) for index, task in tasks.items()]
    if plan.settings.resume:
        return make_tree_report(plan, list(tasks.values()), files, outputs)
    return Report(files, plan.sources.ignored_files)


def _find_candidates(
    plan: MigrationPlan, outputs: dict[str, ExistingOutput]
) -> list[ExistingOutput]:
    """Return the outputs that might hold events of a source other than their own."""
    claimed_names = set()
    for task in plan.tasks:
        for output in task.own_outputs:
            is_discarded = task.may_overwrite(output) and not plan.settings.resume
            if task.is_current or is_discarded or len(plan.tasks) == 1:
                claimed_names.add(output.name)
    unclaimed = [output for output in outputs.values() if output.name not in claimed_names]
    if not any(task.source.can_reopen for task in plan.tasks):
        return []
    return _index_outputs(plan, unclaimed, outputs)


def _index_outputs(
    plan: MigrationPlan, selected: list[ExistingOutput], outputs: dict[str, ExistingOutput]
) -> list[ExistingOutput]:
    """Return those of `selected` that are ujson, with their samples, and update `outputs`."""
    read_settings = plan.settings.read_settings

    def index_output(output: ExistingOutput) -> ExistingOutput | None:
        # Counting also shows whether a file without a receipt is ujson.
        counted = output if output.receipt.source else add_counts(output, read_settings)
        return counted and add_sample(counted, read_settings)

    with closing(map_ordered(index_output, selected, read_settings.thread_count)) as indexed:
        candidates = [output for output in indexed if output]
    outputs |= {output.name: output for output in candidates}
    return candidates


def _reopen_duplicated_tasks(
    plan: MigrationPlan,
    tasks: dict[int, Task],
    candidates: list[ExistingOutput],
    outputs: dict[str, ExistingOutput],
) -> dict[int, Task]:
    """Return the current tasks whose output has all lines of one whose source has gone or changed.

    That happens when a log is copied, and the original is removed only after the next run.
    """
    by_first_key: defaultdict[int, list[ExistingOutput]] = defaultdict(list)
    for output in candidates:
        if output.receipt.sample and not is_source_unchanged(output.receipt):
            by_first_key[int(decode_hashes(output.receipt.sample)[0])].append(output)
    current_tasks = {index: task for index, task in tasks.items() if task.is_current}
    if not by_first_key:
        return {}
    _index_outputs(plan, [task.own_outputs[0] for task in current_tasks.values()], outputs)
    reopened = {}
    for index, task in current_tasks.items():
        own_output = outputs[task.output_name]
        for first_key in decode_hashes(own_output.receipt.sample or "")[:1].tolist():
            for other_output in filter(task.may_be_duplicated_by, by_first_key.get(first_key, ())):
                if contains_lines(
                    hash_output(own_output.file).hashes, hash_output(other_output.file).hashes
                ):
                    reopened[index] = replace(task, is_current=False)
    return reopened


def _match_sources(
    plan: MigrationPlan,
    pending_tasks: dict[int, Task],
    candidates: list[ExistingOutput],
    runner: Runner,
) -> Matcher:
    probed_tasks = {
        index: task
        for index, task in pending_tasks.items()
        if task.source.can_reopen and not all(map(task.is_own_output, candidates))
    }
    results: dict[int, Probe | Failure] = {}
    if probed_tasks:
        candidate_index = CandidateIndex(candidates, plan.settings.output_settings)
        results = runner.map(candidate_index.probe_source, probed_tasks, ignore_progress)
    probes = {index: result for index, result in results.items() if isinstance(result, Probe)}
    matcher = Matcher(pending_tasks, candidates, dict(sorted(probes.items())))
    matcher.failures |= {
        index: result for index, result in results.items() if isinstance(result, Exception)
    }
    matcher.match_sources()
    return matcher


def _finish_report(task: Task, result: FileReport | Failure) -> FileReport:
    """Name the files as the caller did, since a worker has absolute paths."""
    if isinstance(result, Exception):
        return make_report(task, "failed", result)
    if not (
        is_url(task.output_name)
        or is_stream_path(task.output_name)
        or os.path.exists(task.output_name)
    ):
        message = "Its output is on a worker's local disk: dest must be a shared directory or a URL"
        return make_report(task, "failed", OSError(errno.EIO, message, task.source.name))
    rejects_file = result.rejects_file and task.rejects_name and redact_url(task.rejects_name)
    output = redact_url(task.output_name)
    return replace(result, source=task.source.name, output=output, rejects_file=rejects_file)
