"""The outputs that earlier runs left in the destination."""

import os
import posixpath
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from hashlib import sha256

from vwjson.concurrency.scheduler import map_ordered
from vwjson.counters import ReadCounters
from vwjson.errors import ParseError
from vwjson.migration.tree.line_hashes import hash_output
from vwjson.migration.tree.lineage import sample_output
from vwjson.migration.tree.receipts import (
    Receipt,
    encode_hashes,
    find_file,
    format_state,
    get_default_log_id,
    make_file_source,
    read_receipt,
    remove_receipt,
    write_receipt,
)
from vwjson.scan.executor import process_blocks
from vwjson.scan.options import ReadSettings
from vwjson.scan.plan import MIXED_COLUMNS
from vwjson.scan.planner import plan_scan
from vwjson.scan.processor import EventCounter
from vwjson.sources.types import FileSource, Source
from vwjson.storage.backends.base import Entry, LocalStore
from vwjson.storage.backends.remote import MAX_CONCURRENT_REQUESTS, RemoteLocation
from vwjson.storage.compression import strip_compression_suffix
from vwjson.storage.listing import REJECTS_SUFFIX, list_data_files
from vwjson.storage.operations import StorageOptions, find_output_entry, rename_file
from vwjson.storage.permissions import OWNER_ONLY, ReadPermissions
from vwjson.storage.urls import is_url


@dataclass(frozen=True, repr=False)  # `name` may be a URL with secrets.
class ExistingOutput:
    """A file in the destination. Its receipt has only the fields that are still valid."""

    name: str
    file: FileSource
    receipt: Receipt

    @property
    def rejects_name(self) -> str:
        return self.name + REJECTS_SUFFIX

    @property
    def permissions(self) -> ReadPermissions:
        return OWNER_ONLY if is_url(self.name) else ReadPermissions.from_stat(os.stat(self.name))


def load_output(
    name: str, storage_options: StorageOptions, entry: Entry | None = None
) -> ExistingOutput:
    """Raise FileNotFoundError if there is no such file. `entry` saves a request to the store."""
    file = (
        make_file_source(name, entry, storage_options)
        if entry
        else find_file(name, storage_options)
    )
    receipt = read_receipt(name, storage_options) or Receipt(log_id=get_default_log_id(name))
    state = format_state(file.entry)
    if not state or state != receipt.output_state:
        receipt = replace(
            receipt, output_state=state, source_state="", line_counts=None, sample=None
        )
    return ExistingOutput(name, file, receipt)


def load_outputs(
    entries: dict[str, Entry | None], storage_options: StorageOptions
) -> dict[str, ExistingOutput]:
    def load_if_present(name: str) -> ExistingOutput | None:
        with suppress(FileNotFoundError):
            return load_output(name, storage_options, entries[name])
        return None

    thread_count = MAX_CONCURRENT_REQUESTS if any(map(is_url, entries)) else 1
    outputs = map_ordered(load_if_present, entries, thread_count)
    return {output.name: output for output in outputs if output}


def join_output_name(directory: str, relative_path: str) -> str:
    parent, name = os.path.split(relative_path)
    parent = "/".join(filter(None, parent.split("/")))  # An object's key may have doubled slashes.
    if is_url(directory):
        return posixpath.join(directory, parent, name)
    return os.path.join(directory, parent, name)


def list_tree(directory: str, storage_options: StorageOptions) -> dict[str, Entry]:
    """Return the files that a reader of `directory` would read."""
    root_entry = find_output_entry(directory, storage_options)
    if root_entry is None or not root_entry.is_directory:
        return {}

    def list_children(path: str) -> list[Entry]:
        if is_url(directory):
            with RemoteLocation(directory, storage_options).open_store() as (store, _):
                return store.list_entries(path)
        with suppress(PermissionError):  # Such as `lost+found`, which holds no output.
            return LocalStore().list_entries(path)
        return []

    listing = list_data_files(
        root_entry, [], list_children, MAX_CONCURRENT_REQUESTS if is_url(directory) else 1
    )
    return {
        join_output_name(directory, relative_path): entry
        for relative_path, entry in listing.files.items()
        if entry.size is not None
    }


class _NotUjson(Exception):
    """The first line of a file is not ujson."""


def add_counts(output: ExistingOutput, read_settings: ReadSettings) -> ExistingOutput | None:
    """Count an output's lines if its receipt lacks them. Return None if it is not ujson."""
    receipt = output.receipt
    if receipt.line_counts is not None and receipt.reject_count is not None:
        return output

    def stop_at_first_line(error: ParseError) -> None:
        if error.line == 1 and not receipt.source:
            raise _NotUjson

    ujson_settings = read_settings.with_ujson_format().replace(
        is_format_explicit=False, on_error=stop_at_first_line
    )
    try:
        counters = count_lines(output.file, ujson_settings)
    except _NotUjson, ValueError, PermissionError:  # A stored batch raises ValueError.
        return None
    if counters.dropped["error"] and not (counters.kept or receipt.source):
        return None
    receipt = replace(receipt, line_counts=dict(counters.kept), label_types=counters.label_types)
    if receipt.reject_count is None:
        receipt = replace(receipt, reject_count=_count_rejects(output, read_settings))
    return _save_receipt(output, receipt, read_settings.storage_options)


def _count_rejects(output: ExistingOutput, read_settings: ReadSettings) -> int:
    """Count by parsing, since one reject of VW text may span lines."""
    try:
        rejects_file = find_file(output.rejects_name, read_settings.storage_options)
    except FileNotFoundError:
        return 1 if output.receipt.rejects_state else 0  # It had at least one.
    if output.receipt.settings:
        read_settings = output.receipt.settings.apply_to(read_settings)
    kinds = count_lines(rejects_file, read_settings.replace(on_error="skip")).kinds
    return kinds.total() - kinds["blank"]


def count_lines(file: Source, read_settings: ReadSettings) -> ReadCounters:
    """Count a file's lines by kind. Damage that ends the read counts as one bad line."""
    counters = ReadCounters()
    read_settings = read_settings.replace(
        features=False, meta=False, include_skipped=True, progress=False
    )
    try:
        with closing(
            process_blocks(
                plan_scan([file], read_settings, MIXED_COLUMNS), EventCounter(), counters
            )
        ) as blocks:
            for _ in blocks:
                pass
    except ParseError:
        counters.dropped["error"] += 1
    return counters


def add_sample(output: ExistingOutput, read_settings: ReadSettings) -> ExistingOutput:
    if output.receipt.sample is not None:
        return output
    sample = encode_hashes(sample_output(hash_output(output.file).hashes))
    return _save_receipt(
        output, replace(output.receipt, sample=sample), read_settings.storage_options
    )


def _save_receipt(
    output: ExistingOutput, receipt: Receipt, storage_options: StorageOptions
) -> ExistingOutput:
    with suppress(OSError):  # It only saves the next run from reading the output again.
        write_receipt(output.name, receipt, storage_options, output.permissions)
    return replace(output, receipt=receipt)


def rename_to_backup(output: ExistingOutput, storage_options: StorageOptions) -> ExistingOutput:
    """Free an output's name. Readers include the new name, so a killed run hides no event."""
    uncompressed_name = strip_compression_suffix(output.name)
    stem, extension = os.path.splitext(uncompressed_name)
    compression_suffix = output.name.removeprefix(uncompressed_name)
    # After a kill between the two renames, the next run must choose the same name.
    digest = sha256(f"{output.receipt.log_id} {output.receipt.output_state}".encode()).hexdigest()
    new_name = f"{stem}.old-{digest[:8]}{extension}{compression_suffix}"
    if find_output_entry(new_name, storage_options):
        new_name = f"{stem}.old-{os.urandom(4).hex()}{extension}{compression_suffix}"
    write_receipt(new_name, output.receipt, storage_options, output.permissions)
    with suppress(FileNotFoundError):
        rename_file(output.rejects_name, new_name + REJECTS_SUFFIX, storage_options)
    rename_file(output.name, new_name, storage_options)
    remove_receipt(output.name, storage_options)
    return load_output(new_name, storage_options)


def is_source_unchanged(receipt: Receipt) -> bool:
    """Return whether the source is a local file that is still as it was when it was migrated."""
    if not receipt.source_state or is_url(receipt.source):
        return False
    with suppress(OSError):
        return format_state(LocalStore().get_entry(receipt.source)) == receipt.source_state
    return False
