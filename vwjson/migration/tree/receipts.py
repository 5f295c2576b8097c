"""The hidden file beside each output that records its source and its contents."""

import json
import os
import re
from base64 import b64decode, b64encode
from dataclasses import asdict, dataclass, field, replace
from hashlib import sha256
from typing import Any, Literal, Self

from vwjson.formats.registry import FORMATS
from vwjson.formats.text import VwText
from vwjson.lazy import np
from vwjson.migration.tree.line_hashes import Hashes
from vwjson.scan.options import ReadSettings
from vwjson.sources.streams import open_source
from vwjson.sources.types import FileSource, LocalFile, RemoteFile, Source
from vwjson.storage.atomic_write import open_atomic_output
from vwjson.storage.backends.base import Entry
from vwjson.storage.backends.remote import RemoteLocation
from vwjson.storage.listing import REJECTS_SUFFIX
from vwjson.storage.operations import (
    StorageOptions,
    find_output_entry,
    is_stream_path,
    remove_if_exists,
)
from vwjson.storage.permissions import ReadPermissions
from vwjson.storage.temporary_files import get_hidden_prefix
from vwjson.storage.urls import is_url, redact_url

RECEIPT_VERSION = 2


@dataclass(frozen=True, kw_only=True)
class OutputSettings:
    """The options that decide what a migration writes."""

    format: str
    label_type: str | None
    named_labels: tuple[str, ...]
    max_event_bytes: int
    # Only for VW text, where the hashing decides how names are written.
    text_label_type: str | None = None
    spans_lines: bool | None = None
    hash_seed: int = 0
    hash: Literal["strings", "all"] = "strings"
    chain_hash: bool = False

    @classmethod
    def from_read_settings(cls, read_settings: ReadSettings) -> Self:
        settings = cls(
            format=read_settings.format.name,
            label_type=read_settings.label_type,
            named_labels=tuple(read_settings.named_labels),
            max_event_bytes=int(read_settings.max_event_bytes),
        )
        if not isinstance(read_settings.format, VwText):
            return settings
        return replace(
            settings,
            text_label_type=read_settings.format.label_type,
            spans_lines=read_settings.format.spans_lines,
            hash_seed=read_settings.hashing.hash_seed,
            hash=read_settings.hashing.hash,
            chain_hash=read_settings.hashing.chain_hash,
        )

    def apply_to(self, read_settings: ReadSettings) -> ReadSettings:
        format = FORMATS[self.format]
        if isinstance(format, VwText):
            format = VwText(self.text_label_type, self.spans_lines)
        return read_settings.replace(
            format=format,
            is_format_explicit=read_settings.is_format_explicit
            or self.format != read_settings.format.name,
            label_type=self.label_type,
            named_labels=self.named_labels,
            max_event_bytes=self.max_event_bytes,
            hash_seed=self.hash_seed,
            hash=self.hash,
            chain_hash=self.chain_hash,
        )


@dataclass(frozen=True, kw_only=True)
class Receipt:
    """A state is a file's size and version, or "" if its store reports no version.

    Attributes:
        source: The source's absolute path, or its URL without secrets; "" if it is unknown.
        log_id: Stays the same when the source is renamed. The output of a repaired rejects file
            has the id of the log that the lines came from.
        merged_log_ids: Those of the other logs that were concatenated into the source.
        first_run_id: The run that first migrated this log; "" if it is unknown.
        is_unfinished: Whether the outputs that this one replaces may still be there.
        is_repair: Whether the source is a rejects file.
        line_counts: The output's lines by kind; None until they are counted.
        written_line_count: How many lines the output had when it was written, if that is known.
        reject_count: The bad lines of the source; None until they are counted.
        reject_hashes: Those lines, as they were written to the rejects file; None if unknown.
        resolved_reject_count: How many bad lines have since left the source.
        repaired_hashes: Of a repair, the bad lines that were edited or removed in its source.
        holder_states: The states of the other outputs that hold lines of this source.
        held_count: How many lines they hold, which this output therefore lacks.
        held_by_repairs_count: How many of those are in the outputs of repaired rejects.
        sample: `lineage.sample_output` of the output; None until it is needed.
    """

    source: str = ""
    source_state: str = ""
    settings: OutputSettings | None = None
    output_state: str = ""
    rejects_state: str = ""
    log_id: str
    merged_log_ids: list[str] = field(default_factory=list)
    first_run_id: str = ""
    is_unfinished: bool = False
    is_repair: bool = False
    line_counts: dict[str, int] | None = None
    written_line_count: int = 0
    label_types: list[str] = field(default_factory=list)
    blank_line_count: int = 0
    reject_count: int | None = None
    reject_hashes: str | None = None
    resolved_reject_count: int = 0
    repaired_hashes: str | None = None
    holder_states: list[str] = field(default_factory=list)
    held_count: int = 0
    held_by_repairs_count: int = 0
    sample: str | None = None

    @property
    def log_ids(self) -> list[str]:
        return [self.log_id, *self.merged_log_ids]


def encode_hashes(hashes: Hashes) -> str:
    return b64encode(hashes.astype("<u8").tobytes()).decode()


def decode_hashes(text: str) -> Hashes:
    return np.frombuffer(b64decode(text), "<u8").astype(np.uint64)


def read_receipt(output_name: str, storage_options: StorageOptions) -> Receipt | None:
    """Return None if there is no valid receipt. The output is then judged by its content."""
    try:
        with open_source(find_file(_get_receipt_name(output_name), storage_options)) as opened:
            fields = dict(json.load(opened.stream))
        version = fields.pop("version", 1)
        if version == 1:
            fields = _upgrade_version_1(fields, output_name)
        elif version != RECEIPT_VERSION:
            return None
        if settings := fields.pop("settings"):
            settings["named_labels"] = tuple(settings["named_labels"])
            fields["settings"] = OutputSettings(**settings)
        return Receipt(**fields)
    except FileNotFoundError, PermissionError, ValueError, TypeError, KeyError:
        return None


def _upgrade_version_1(fields: dict[str, Any], output_name: str) -> dict[str, Any]:
    """Version 1 has no counts or log id, and its settings are a JSON list in a string."""
    format, label_type, named_labels, max_event_bytes, *text_settings = json.loads(
        fields["settings"]
    )
    settings = {
        "format": format,
        "label_type": label_type,
        "named_labels": named_labels,
        "max_event_bytes": max_event_bytes,
    }
    if text_settings:
        format_repr, settings["hash_seed"], settings["hash"], settings["chain_hash"] = text_settings
        if match := re.search(r"label_type='(\w+)'", format_repr):
            settings["text_label_type"] = match[1]
        if match := re.search(r"spans_lines=(True|False)", format_repr):
            settings["spans_lines"] = match[1] == "True"
    is_repair = fields["source"].endswith(REJECTS_SUFFIX)
    log_id = get_default_log_id(
        fields["source"].removesuffix(REJECTS_SUFFIX) if is_repair else output_name
    )
    upgraded = fields | {"settings": settings, "log_id": log_id, "is_repair": is_repair}
    if not fields.get("rejects_state"):
        upgraded |= {"reject_count": 0, "reject_hashes": ""}
    return upgraded


def write_receipt(
    output_name: str,
    receipt: Receipt,
    storage_options: StorageOptions,
    permissions: ReadPermissions,
) -> None:
    text = json.dumps({"version": RECEIPT_VERSION, **asdict(receipt)})
    name = _get_receipt_name(output_name)
    with open_atomic_output(
        name,
        overwrite=True,
        storage_options=storage_options,
        permissions=permissions,
        remove_stale=False,
    ) as file:
        file.write(text.encode() + b"\n")


def remove_receipt(output_name: str, storage_options: StorageOptions) -> None:
    remove_if_exists(_get_receipt_name(output_name), storage_options)


def _get_receipt_name(output_name: str) -> str:
    return (
        output_name.removesuffix(os.path.basename(output_name))
        + get_hidden_prefix(output_name)
        + ".receipt"
    )


def get_default_log_id(output_name: str) -> str:
    """Return the log id of an output whose receipt records none."""
    name = redact_url(output_name) if is_url(output_name) else os.path.realpath(output_name)
    return sha256(os.fsencode(name)).hexdigest()[:16]


def get_source_identity(source: Source) -> str:
    if not isinstance(source, RemoteFile):
        return os.path.abspath(source.name)
    query = source.entry.path.partition("?")[2]
    if not (query and source.remote.is_http):
        return source.name
    # A query may select the data, and it may be a secret.
    return f"{source.name}#{sha256(query.encode()).hexdigest()[:8]}"


def find_file(name: str, storage_options: StorageOptions) -> FileSource:
    """Return one file as a source. Its name is never expanded as a glob."""
    entry = find_output_entry(name, storage_options)
    if entry is None:
        raise FileNotFoundError(name)
    return make_file_source(name, entry, storage_options)


def make_file_source(name: str, entry: Entry, storage_options: StorageOptions) -> FileSource:
    if is_url(name):
        return RemoteFile.from_entry(
            RemoteLocation(name, storage_options), entry, os.path.basename(name)
        )
    return LocalFile.from_entry(entry._replace(path=name), os.path.basename(name))


def get_file_state(name: str, storage_options: StorageOptions) -> str:
    return "" if is_stream_path(name) else format_state(find_output_entry(name, storage_options))


def get_source_state(source: Source) -> str:
    return format_state(source.entry) if isinstance(source, FileSource) else ""


def has_same_size_and_mtime(state: str, other_state: str) -> bool:
    """Compare the first two fields of two file states. An empty state matches nothing."""
    return state != "" and state.split()[:2] == other_state.split()[:2]


def format_state(entry: Entry | None) -> str:
    return f"{entry.size} {entry.version}" if entry and entry.version else ""
