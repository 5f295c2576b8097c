"""Atomic output: a file appears under its final name only after it is completely written."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import IO

from vwjson.concurrency.signals import unwind_on_termination
from vwjson.storage.backends.base import Store
from vwjson.storage.backends.remote import RemoteLocation
from vwjson.storage.operations import StorageOptions, find_output_entry, is_stream_path
from vwjson.storage.permissions import OWNER_ONLY, WORLD_READABLE, ReadPermissions
from vwjson.storage.temporary_files import (
    get_temporary_directory,
    is_temporary_file,
    open_temporary_file,
    remove_stale_files,
)
from vwjson.storage.urls import is_url, redact_url


def create_file_exists_error(name: str) -> FileExistsError:
    message = "The output already exists; pass overwrite=True (--overwrite) to replace it"
    return FileExistsError(errno.EEXIST, message, redact_url(name))


@contextmanager
def open_atomic_output(
    name: str,
    overwrite: bool = False,
    storage_options: StorageOptions = None,
    permissions: ReadPermissions = WORLD_READABLE,
    *,
    remove_stale: bool = True,
) -> Iterator[IO[bytes]]:
    """Open a temporary file, and move it to `name` if the `with` block raises no exception.

    The temporary file is hidden and local, and its path is the `name` attribute of the file object.

    Args:
        name: A path or a URL. Standard output ("-"), a pipe or a device is written directly.
        overwrite: Whether an existing file may be replaced.
        storage_options: The fsspec options for a URL.
        permissions: The widest permissions for the file and for any directory created for it.
            They are further restricted to those of the file that is replaced.
        remove_stale: Whether to remove stale temporary files from the directory first. A job with
            many outputs passes False, and calls `remove_stale_files` once.
    """
    if name == "-":
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    if is_stream_path(name):
        with open(name, "wb") as stream:
            yield stream
        return

    existing_entry = find_output_entry(name, storage_options)
    if name.endswith(("/", os.sep)) or (existing_entry and existing_entry.is_directory):
        message = "The output must be a file path, got a directory"
        raise IsADirectoryError(errno.EISDIR, message, redact_url(name))
    if existing_entry and not overwrite:
        raise create_file_exists_error(name)

    target = name if is_url(name) else os.path.realpath(name)
    mode = os.stat(target).st_mode & 0o777 if os.path.isfile(target) else 0o666
    if is_url(name):
        permissions = OWNER_ONLY  # The local file exists only to be uploaded.
    elif existing_entry:
        permissions &= existing_entry.permissions
    if remove_stale:
        remove_stale_files([name])

    try:
        permissions.create_directory(get_temporary_directory(name))
        opener = partial(permissions.create_file, mode=mode)
        with unwind_on_termination(), open_temporary_file(name, opener) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
            file.close()
            if not overwrite and find_output_entry(target, storage_options):
                raise create_file_exists_error(name)
            if is_url(name):
                with RemoteLocation(name, storage_options).open_store() as (store, path):
                    _upload_atomically(file.name, store, path)
            else:
                os.replace(file.name, target)
    except OSError as error:
        if is_temporary_file(error.filename) or error.errno in (errno.ENOSPC, errno.EFBIG):
            error.filename = redact_url(name)
        raise


def _upload_atomically(local_path: str, store: Store, remote_path: str) -> None:
    filesystem = store.filesystem
    if store.has_atomic_uploads:
        filesystem.put_file(local_path, remote_path)
        return
    remote_directory, _, _ = remote_path.rpartition("/")
    staging_path = f"{remote_directory}/{os.path.basename(local_path)}"
    filesystem.makedirs(remote_directory, exist_ok=True)
    try:
        filesystem.put_file(local_path, staging_path)
        filesystem.mv(staging_path, remote_path)
    finally:
        with suppress(OSError):
            filesystem.rm_file(staging_path)
