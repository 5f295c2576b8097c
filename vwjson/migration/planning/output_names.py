"""Choosing the name of each output, and rejecting names that cannot be written."""

import os

from vwjson.migration.task import MigrationSettings, Task
from vwjson.migration.tree.existing_outputs import join_output_name
from vwjson.storage.compression import (
    COMPRESSION_SUFFIXES,
    detect_compression,
    strip_compression_suffix,
)
from vwjson.storage.listing import REJECTS_SUFFIX
from vwjson.storage.operations import StorageOptions, find_output_entry, resolve_address
from vwjson.storage.urls import is_url, redact_url

_REPAIR_PREFIX = "mended-"
_OTHER_FORMAT_SUFFIXES = (".parquet", ".npz", ".cache", ".vw")


def get_output_name(directory: str, relative_path: str, settings: MigrationSettings) -> str:
    """Return the path or URL in `directory` of the output for the source at `relative_path`."""
    parent, name = os.path.split(relative_path)
    if name.endswith(REJECTS_SUFFIX):  # Readers of a directory ignore files with this suffix.
        name = _REPAIR_PREFIX + name.removesuffix(REJECTS_SUFFIX)
    if name in ("", ".", ".."):
        raise ValueError(
            "dest must be a file path for a source without a file name, "
            f"but {redact_url(directory)} is a directory"
        )
    if ".." in parent.replace(os.sep, "/").split("/"):
        raise ValueError(f"{relative_path} would be written outside {redact_url(directory)}")
    if is_url(directory) and "::" in relative_path:
        raise ValueError(
            f"{relative_path} cannot be part of a URL, in which '::' chains two URLs: rename it"
        )
    uncompressed_name = strip_compression_suffix(name)
    compression = settings.compress or detect_compression(name) or "none"
    if uncompressed_name.endswith(".dsjson"):
        # VW would parse a file with this suffix as DSJSON, and read no example from it.
        uncompressed_name = uncompressed_name.removesuffix(".dsjson") + ".json"
    elif not (settings.read_settings.format.is_json or uncompressed_name.endswith(".json")):
        uncompressed_name = uncompressed_name.removesuffix(".vw") + ".json"
    name = uncompressed_name if compression == "none" else f"{uncompressed_name}.{compression}"
    return join_output_name(directory, os.path.join(parent, name))


def get_alternative_names(output_name: str) -> list[str]:
    """Return the names that an earlier run may have used: other compressions, and ".dsjson"."""
    uncompressed_name = strip_compression_suffix(output_name)
    stems = [uncompressed_name]
    if uncompressed_name.endswith(".json"):
        stems.append(uncompressed_name.removesuffix(".json") + ".dsjson")
    names = [stem + suffix for stem in stems for suffix in ("", *COMPRESSION_SUFFIXES)]
    return [name for name in names if name != output_name]


def validate_output_file(dest: str, settings: MigrationSettings) -> None:
    """Raise ValueError if the suffix of `dest` implies another format or compression."""
    if dest.endswith(_OTHER_FORMAT_SUFFIXES):
        raise ValueError(
            f"migrate writes ujson, but dest is {redact_url(dest)}; "
            "use `vwjson convert` for that format"
        )
    if settings.compress and settings.compress != (detect_compression(dest) or "none"):
        raise ValueError(
            f"--compress (compress={settings.compress!r}) applies only to a directory; "
            f"the compression of the file {redact_url(dest)} is determined by its suffix"
        )


def validate_output_directory(
    dest: str, input_names: list[str], storage_options: StorageOptions
) -> None:
    """Raise ValueError if `dest` is a file, or is inside one of the input directories."""
    if os.path.isfile(dest):
        raise ValueError(f"dest must be a directory for several inputs, but {dest} is a file")
    find_output_entry(dest, storage_options)  # Raises for a location that cannot be written.
    dest_store, dest_path = resolve_address(dest, storage_options)
    for name in input_names:
        if is_url(name) or os.path.isdir(name):
            input_store, input_path = resolve_address(name, storage_options)
            if input_store == dest_store and f"{dest_path}/".startswith(f"{input_path}/"):
                raise ValueError(
                    f"dest {redact_url(dest)} is inside the source {redact_url(name)}, "
                    "so a later run would read its files as input"
                )


def reject_name_collisions(tasks: list[Task], *, ignores_compression: bool) -> None:
    """Raise ValueError if two files would be written to the same name."""
    tasks_by_name: dict[str, Task] = {}
    for task in tasks:
        for name in task.written_names:
            key = strip_compression_suffix(name) if ignores_compression else name
            if key in tasks_by_name:
                first_name = tasks_by_name[key].source.name
                raise ValueError(
                    f"{first_name} and {task.source.name} would both be written to "
                    f"{redact_url(key)}"
                )
            tasks_by_name[key] = task
