"""Creating a task for each source, and validating the arguments before any file is written."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import cast

from vwjson.migration.planning.destination import (
    find_original_output,
    find_own_output_names,
    load_destination_outputs,
    mark_current_tasks,
)
from vwjson.migration.planning.output_names import (
    get_output_name,
    reject_name_collisions,
    validate_output_directory,
    validate_output_file,
)
from vwjson.migration.task import MigrationSettings, Task
from vwjson.migration.tree.existing_outputs import ExistingOutput
from vwjson.sources.protection import InputSet, get_output_permissions
from vwjson.sources.resolve import SourceLike, find_sources
from vwjson.sources.tables import is_table
from vwjson.sources.types import BatchSource, Source, SourceList, TableSource
from vwjson.storage.listing import REJECTS_SUFFIX
from vwjson.storage.operations import StorageOptions, is_directory_path, is_stream_path
from vwjson.storage.urls import redact_url, to_path_or_url


@dataclass(frozen=True, kw_only=True, repr=False)
class MigrationPlan:
    """A task for each source, and the files that are already in the destination.

    Attributes:
        input_names: The paths and URLs that the caller passed.
        outputs: The existing outputs by name: those in the destination, and the original output of
            each source that is a rejects file.
        tree_names: The names of those in the destination.
    """

    settings: MigrationSettings
    sources: SourceList
    input_names: list[str]
    tasks: list[Task]
    outputs: dict[str, ExistingOutput]
    tree_names: set[str]

    @property
    def storage_options(self) -> StorageOptions:
        return self.settings.read_settings.storage_options


def plan_migration(
    source: SourceLike, dest: str, rejects_name: str | None, settings: MigrationSettings
) -> MigrationPlan:
    storage_options = settings.read_settings.storage_options
    items = _to_list(source)
    sources = find_sources(items, storage_options)
    _validate_sources(sources, rejects_name)
    input_names = [to_path_or_url(item) for item in items if isinstance(item, (str, os.PathLike))]
    is_single_file = _is_single_file(sources, input_names)
    is_directory = not is_stream_path(dest) and (
        not is_single_file or is_directory_path(dest, storage_options)
    )
    if not is_directory:
        validate_output_file(dest, settings)

    tasks = []
    for file in sources:
        output_name = get_output_name(dest, file.relative_path, settings) if is_directory else dest
        tasks.append(_create_task(file, output_name, rejects_name, settings))
    inputs = InputSet(sources, storage_options)
    inputs.reject_outputs(name for task in tasks for name in task.written_names)
    if is_directory:
        validate_output_directory(dest, [] if is_single_file else input_names, storage_options)
    reject_name_collisions(tasks, ignores_compression=is_directory)
    for task in tasks:
        _validate_streams(task)

    names_by_task = find_own_output_names(tasks, inputs, settings, is_directory=is_directory)
    tree_outputs = load_destination_outputs(
        dest if is_directory else None,
        tasks,
        own_names=(name for names in names_by_task for name in names),
        inputs=inputs,
        storage_options=storage_options,
    )
    originals = [find_original_output(task, tree_outputs) for task in tasks]
    outputs = tree_outputs | {original.name: original for original in originals if original}
    linked_tasks = []
    for task, own_names, original in zip(tasks, names_by_task, originals, strict=True):
        own_outputs = [outputs[name] for name in own_names if name in outputs]
        linked_tasks.append(replace(task, own_outputs=own_outputs, original_output=original))
    return MigrationPlan(
        settings=settings,
        sources=sources,
        input_names=input_names,
        tasks=mark_current_tasks(linked_tasks, outputs),
        outputs=outputs,
        tree_names=set(tree_outputs),
    )


def _to_list(source: SourceLike) -> list[SourceLike]:
    if isinstance(source, (str, os.PathLike, dict)) or hasattr(source, "read") or is_table(source):
        return [source]
    return list(cast("Iterable[SourceLike]", source))


def _is_single_file(sources: SourceList, input_names: list[str]) -> bool:
    """Return whether the caller named one file or stream, and not a directory or glob with one."""
    if len(sources) != 1:
        return False
    return not input_names or redact_url(input_names[0]) in ("-", redact_url(sources[0].name))


def _create_task(
    source: Source, output_name: str, rejects_name: str | None, settings: MigrationSettings
) -> Task:
    default_rejects_name = None if is_stream_path(output_name) else output_name + REJECTS_SUFFIX
    return Task(
        source=replace(source, permissions=get_output_permissions([source], [output_name])),
        output_name=output_name,
        rejects_name=rejects_name or default_rejects_name,
        settings=settings,
    )


def _validate_sources(sources: SourceList, rejects_name: str | None) -> None:
    if any(isinstance(source, TableSource | BatchSource) for source in sources):
        raise TypeError(
            "source must name files or streams, got data in memory; vwjson.convert writes a table "
            "or dicts as ujson"
        )
    if rejects_name is not None and len(sources) > 1:
        raise ValueError(f"--rejects (rejects=) requires a single input, got {len(sources):,}")


def _validate_streams(task: Task) -> None:
    if task.rejects_name is None and task.settings.read_settings.on_error != "raise":
        raise ValueError(
            "--rejects (rejects=) is required if dest is a stream and on_error is not 'raise'"
        )
    if task.settings.verify and (is_stream_path(task.output_name) or not task.source.can_reopen):
        raise ValueError(
            "--verify (verify=True) reads the source and the output again, so neither can be a "
            "stream"
        )
