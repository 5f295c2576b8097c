"""Ensuring that an output neither overwrites an input nor has wider read permissions."""

import os
import stat
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import IO

from vwjson.sources.types import LocalFile, RemoteFile, Source, Stream
from vwjson.storage.operations import StorageOptions, resolve_address
from vwjson.storage.permissions import WORLD_READABLE, ReadPermissions, get_directory_permissions
from vwjson.storage.urls import is_url, redact_url


class InputSet:
    """Tests whether a name refers to one of these sources or paths, under any alias."""

    def __init__(
        self, inputs: Iterable[Source | str], storage_options: StorageOptions = None
    ) -> None:
        self._storage_options = storage_options
        self._identities = set(filter(None, map(_get_identity, inputs)))

    def __contains__(self, name: str) -> bool:
        if is_url(name):
            return resolve_address(name, self._storage_options) in self._identities
        return _get_file_identity(sys.stdout.buffer if name == "-" else name) in self._identities

    def reject_outputs(self, outputs: Iterable[str]) -> None:
        """Raise ValueError if one of `outputs` is an input."""
        if name := next((name for name in outputs if name in self), None):
            raise ValueError(
                f"{redact_url(name)} is also an input, and inputs are never overwritten"
            )


def _get_identity(source: Source | str) -> tuple[object, object] | None:
    match source:
        case str():
            return _get_file_identity(source)
        case LocalFile():
            return _get_file_identity(source.name)
        case Stream():
            return _get_file_identity(source.file or source.name)
        case RemoteFile():
            with source.remote.open_store() as (store, _):
                return store.get_canonical_address(source.entry.path)
    return None


def _get_file_identity(file: str | IO[bytes]) -> tuple[int, int] | None:
    """Return the device and inode of a regular file, whatever link or redirection leads to it."""
    try:
        status = os.stat(file if isinstance(file, str) else file.fileno())
    except OSError, AttributeError:
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def get_output_permissions(sources: Iterable[Source], outputs: Iterable[str]) -> ReadPermissions:
    """Return the intersection of the read permissions of `sources`, as a limit for `outputs`."""
    permissions = WORLD_READABLE
    directories = set()
    for source in sources:
        permissions &= source.permissions
        path = _get_local_path(source)
        if path and os.path.isfile(path):
            permissions &= ReadPermissions.from_stat(os.stat(path))
            directories.add(os.path.dirname(os.path.realpath(path)))
    for output in outputs:
        for directory in directories:
            permissions &= get_directory_permissions(directory, output)
    return permissions


def _get_local_path(source: Source) -> str | None:
    """Return a path to the source's bytes on the local file system, if they may be there."""
    match source:
        case LocalFile():
            return source.name
        case RemoteFile() if (link := source.remote.local_path) is not None:
            return link if os.path.isfile(link) else source.entry.path
        case Stream() if source.file:
            with suppress(OSError, AttributeError):
                return f"/dev/fd/{source.file.fileno()}"
            return source.name
    return None
