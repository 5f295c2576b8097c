"""The state of the destination: which outputs exist, and which of them are up to date."""

import os
import posixpath
from collections.abc import Iterable
from dataclasses import replace

from vwjson.concurrency.scheduler import map_ordered
from vwjson.migration.planning.output_names import get_alternative_names
from vwjson.migration.task import MigrationSettings, Task
from vwjson.migration.tree.existing_outputs import ExistingOutput, list_tree, load_outputs
from vwjson.migration.tree.receipts import get_source_identity, get_source_state
from vwjson.sources.protection import InputSet
from vwjson.sources.types import RemoteFile
from vwjson.storage.atomic_write import create_file_exists_error
from vwjson.storage.backends.base import Entry
from vwjson.storage.backends.remote import MAX_CONCURRENT_REQUESTS, RemoteLocation
from vwjson.storage.listing import REJECTS_SUFFIX
from vwjson.storage.operations import (
    StorageOptions,
    find_output_entry,
    is_stream_path,
    resolve_address,
)
from vwjson.storage.permissions import OWNER_ONLY, ReadPermissions
from vwjson.storage.urls import is_url


def find_own_output_names(
    tasks: list[Task], inputs: InputSet, settings: MigrationSettings, *, is_directory: bool
) -> list[list[str]]:
    """Return, for each task, those of its possible output names that exist.

    Raises:
        FileExistsError: An output or rejects file exists, without `overwrite` or `resume`.
    """
    storage_options = settings.read_settings.storage_options
    if is_directory:
        directories = {os.path.dirname(task.output_name) for task in tasks}
        existing_names = _list_directory_children(directories, storage_options)
    else:
        existing_names = {
            name
            for task in tasks
            for name in task.written_names
            if not is_stream_path(name) and find_output_entry(name, storage_options)
        }
    names_by_task = []
    for task in tasks:
        possible_names = [task.output_name]
        if is_directory:
            possible_names += get_alternative_names(task.output_name)
        own_names = [
            name for name in possible_names if name in existing_names and name not in inputs
        ]
        conflicting_names = [*own_names, *existing_names.intersection(task.written_names)]
        if conflicting_names and not (settings.overwrite or settings.resume):
            raise create_file_exists_error(conflicting_names[0])
        names_by_task.append(own_names)
    return names_by_task


def _list_directory_children(directories: set[str], storage_options: StorageOptions) -> set[str]:
    """Return the paths or URLs of the direct children of those `directories` that exist."""

    def list_directory(directory: str) -> list[str]:
        try:
            if not is_url(directory):
                return [os.path.join(directory, name) for name in os.listdir(directory or ".")]
            with RemoteLocation(directory, storage_options).open_store() as (store, path):
                entries = store.list_entries(path.rstrip("/"))
        except FileNotFoundError:
            return []
        return [posixpath.join(directory, posixpath.basename(entry.path)) for entry in entries]

    thread_count = MAX_CONCURRENT_REQUESTS if any(map(is_url, directories)) else 1
    listings = map_ordered(list_directory, directories, thread_count)
    return {name for listing in listings for name in listing}


def load_destination_outputs(
    directory: str | None,
    tasks: list[Task],
    *,
    own_names: Iterable[str],
    inputs: InputSet,
    storage_options: StorageOptions,
) -> dict[str, ExistingOutput]:
    """Load the outputs named `own_names`, and all others in `directory` if there is one."""
    tree_entries = {} if directory is None else list_tree(directory, storage_options)
    written_names = {name for task in tasks for name in task.written_names}
    entries: dict[str, Entry | None] = {
        name: entry
        for name, entry in tree_entries.items()
        if name not in written_names and name not in inputs
    }
    entries |= {name: tree_entries.get(name) for name in own_names}
    return load_outputs(entries, storage_options)


def find_original_output(task: Task, outputs: dict[str, ExistingOutput]) -> ExistingOutput | None:
    """If the task's source is a rejects file, return the output that it was written with."""
    if not (task.is_repair and task.source.can_reopen):
        return None
    name = task.source.name.removesuffix(REJECTS_SUFFIX)
    if isinstance(task.source, RemoteFile):
        # `name` is a redacted URL, so the output is accessible only through the listing.
        return next((output for output in outputs.values() if output.file.name == name), None)
    for output in outputs.values():
        is_local = not is_url(output.name)
        has_same_name = os.path.basename(output.name) == os.path.basename(name)
        if is_local and has_same_name and resolve_address(output.name) == resolve_address(name):
            return output
    return load_outputs({name: None}, task.settings.read_settings.storage_options).get(name)


def mark_current_tasks(tasks: list[Task], outputs: dict[str, ExistingOutput]) -> list[Task]:
    """Return `tasks` with `has_repairs` and `is_current` set from the outputs' receipts."""
    receipts = [output.receipt for output in outputs.values()]
    output_states = {receipt.output_state for receipt in receipts if receipt.output_state}
    repaired_log_ids = {
        log_id for receipt in receipts if receipt.is_repair for log_id in receipt.log_ids
    }
    tasks = [
        replace(task, has_repairs=not repaired_log_ids.isdisjoint(task.log_ids)) for task in tasks
    ]
    return [replace(task, is_current=_is_current(task, output_states)) for task in tasks]


def _is_current(task: Task, output_states: set[str]) -> bool:
    """Return whether the receipt shows that the task's output is up to date."""
    settings = task.settings
    if not settings.resume or [output.name for output in task.own_outputs] != [task.output_name]:
        return False
    (output,) = task.own_outputs
    receipt = output.receipt
    is_unchanged = (
        receipt.source_state != ""
        and receipt.source_state == get_source_state(task.source)
        and receipt.source == get_source_identity(task.source)
        and receipt.settings == settings.output_settings
    )
    if not (is_unchanged and task.is_private_enough(output)):
        return False
    if receipt.holder_states:
        # Such an output cannot be verified by itself, and its holders may be overwritten.
        if settings.verify or settings.overwrite:
            return False
        if not output_states.issuperset(receipt.holder_states):
            return False
    expects_rejects = bool(receipt.rejects_state) and settings.read_settings.on_error != "raise"
    rejects_name = task.rejects_name
    if expects_rejects and rejects_name and not (task.has_repairs or is_stream_path(rejects_name)):
        return find_output_entry(rejects_name, settings.read_settings.storage_options) is not None
    return True


def create_output_directories(tasks: Iterable[Task]) -> None:
    """Create each missing local directory, with the union of its files' read permissions."""
    permissions_by_directory: dict[str, ReadPermissions] = {}
    for task in tasks:
        if is_url(task.output_name) or is_stream_path(task.output_name):
            continue
        directory = os.path.dirname(task.output_name)
        while directory and not os.path.isdir(directory):
            permissions = permissions_by_directory.get(directory, OWNER_ONLY)
            permissions_by_directory[directory] = permissions | task.source.permissions
            directory = os.path.dirname(directory)
    for directory in sorted(permissions_by_directory):  # Parents come first.
        permissions = permissions_by_directory[directory]
        permissions.create_directory(directory)
