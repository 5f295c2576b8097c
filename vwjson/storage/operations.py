"""File operations on outputs. Each `name` is a local path or a URL."""

import os
import posixpath
from collections.abc import Mapping
from contextlib import suppress

from vwjson.storage.backends.base import Entry, LocalStore
from vwjson.storage.backends.remote import RemoteLocation
from vwjson.storage.urls import is_http, is_url, redact_url

type StorageOptions = Mapping[str, object] | None


def find_output_entry(name: str, storage_options: StorageOptions = None) -> Entry | None:
    """Return the entry of the file, directory or symlink at `name`, or None if there is none.

    Raises:
        ValueError: `name` is an HTTP URL, which cannot be an output.
        OSError: Existence cannot be determined, as after a permission or connection error.
    """
    if is_http(name):
        raise ValueError(f"cannot write {redact_url(name)}: HTTP URLs are read-only")
    with suppress(FileNotFoundError, NotADirectoryError):
        if not is_url(name):
            return LocalStore().get_entry(name)
        with RemoteLocation(name, storage_options).open_store() as (store, path):
            return store.get_entry(path)
    return Entry(name) if os.path.islink(name) else None


def is_directory_path(name: str, storage_options: StorageOptions = None) -> bool:
    """Return whether `name` is an existing directory or ends with a path separator."""
    entry = find_output_entry(name, storage_options)
    return name.endswith(("/", os.sep)) or (entry is not None and entry.is_directory)


def is_stream_path(name: str) -> bool:
    """Return whether `name` is standard output, a pipe or a device, which cannot be replaced."""
    if name == "-":
        return True
    return os.path.exists(name) and not (os.path.isfile(name) or os.path.isdir(name))


def remove_if_exists(name: str, storage_options: StorageOptions = None) -> None:
    with suppress(FileNotFoundError):
        if is_url(name):
            with RemoteLocation(name, storage_options).open_store() as (store, path):
                store.filesystem.rm_file(path)
        else:
            os.remove(name)


def rename_file(name: str, new_name: str, storage_options: StorageOptions = None) -> None:
    """Rename a file. `new_name` must be in the same directory as `name`."""
    if not is_url(name):
        os.rename(name, new_name)
        return
    with RemoteLocation(name, storage_options).open_store() as (store, path):
        new_path = posixpath.join(posixpath.dirname(path), posixpath.basename(new_name))
        store.filesystem.cp_file(path, new_path)  # `mv` would expand brackets as a glob.
        store.filesystem.rm_file(path)


def resolve_address(name: str, storage_options: StorageOptions = None) -> tuple[str, str]:
    """Return the store's identifier and the path in it, which are equal for all names of a file.

    The identifier of the local file system is "".
    """
    if not is_url(name):
        return "", os.path.realpath(name).replace(os.sep, "/")
    with RemoteLocation(name, storage_options).open_store() as (store, path):
        return store.get_canonical_address(path)
