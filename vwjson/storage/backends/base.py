"""The operations of a store: get a file's size and version, list a directory, and read bytes."""

import errno
import math
import os
import stat
from collections.abc import Awaitable, Callable, Generator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple, Protocol

from vwjson.storage.permissions import OWNER_ONLY, WORLD_READABLE, ReadPermissions

_FILE_READ_BYTES = 8 << 20
# The bytes of a response that fsspec's event loop collects before it returns to the calling thread.
_BODY_READ_BYTES = 1 << 20
# The keys of fsspec's `info` that can serve as a version, in order of preference.
_VERSION_KEYS = ("ETag", "generation", "CRC", "mtime", "created")

type ByteChunks = Generator[bytes]
type FileSystem = Any  # An `fsspec.AbstractFileSystem`; fsspec has no type annotations.


class Entry(NamedTuple):
    """The metadata of a file or a directory.

    Attributes:
        path: The path in the store. The key `a//b` implies an unnamed directory with path `a/`.
        is_directory: Whether it is a directory.
        size: The size in bytes, or None if it is unknown, as for a pipe.
        version: A value that changes with the contents, or "" if the store provides none.
        permissions: The users who may read it.
        is_link: Whether it is a symlink.
        is_special: Whether it is a named pipe, a socket or a device.
        file_id: The device and inode numbers of a local regular file.
    """

    path: str
    is_directory: bool = False
    size: int | None = None
    version: str = ""
    permissions: ReadPermissions = WORLD_READABLE
    is_link: bool = False
    is_special: bool = False
    file_id: tuple[int, int] | None = None


def format_local_version(stat_result: os.stat_result) -> str:
    """Copying tools can preserve the mtime, but no tool can set the ctime."""
    return f"{stat_result.st_mtime_ns} {stat_result.st_ctime_ns}"


def create_file_changed_error(name: str | None = None, change: str = "") -> OSError:
    message = "The file changed while it was read" + (f" ({change})" if change else "")
    error = OSError(errno.ESTALE, message)
    if name is not None:
        error.filename = name
    return error


class LocalStore:
    """The local file system."""

    def get_entry(self, path: str) -> Entry:
        """Return the metadata of `path`, following symlinks."""
        stat_result = os.lstat(path)
        is_link = stat.S_ISLNK(stat_result.st_mode)
        if is_link:
            stat_result = os.stat(path)
        permissions = ReadPermissions.from_stat(stat_result)
        if stat.S_ISREG(stat_result.st_mode):
            return Entry(
                path,
                size=stat_result.st_size,
                version=format_local_version(stat_result),
                permissions=permissions,
                is_link=is_link,
                file_id=(stat_result.st_dev, stat_result.st_ino),
            )
        is_directory = stat.S_ISDIR(stat_result.st_mode)
        return Entry(
            path,
            is_directory=is_directory,
            permissions=permissions,
            is_link=is_link,
            is_special=not is_directory,
        )

    def list_entries(self, path: str) -> list[Entry]:
        """Return the entries of the directory `path`.

        If `stat` fails for an entry, a placeholder is returned, so that the failure is an error
        only if the caller accesses that entry.
        """
        entries = []
        for name in os.listdir(path or "."):
            child_path = os.path.join(path, name)
            try:
                entries.append(self.get_entry(child_path))
            except PermissionError:
                entries.append(Entry(child_path, is_directory=True))
            except OSError:
                entries.append(Entry(child_path, is_link=True))
        return entries


class _AsyncReader(Protocol):
    async def read(self, size: int, /) -> bytes: ...


class Store:
    """A generic fsspec file system.

    Args:
        filesystem: The fsspec file system.
        create_filesystem: Returns a file system for the same URL, with the options that it
            receives as keyword arguments overridden.

    Attributes:
        has_atomic_uploads: Whether an uploaded file becomes visible only when it is complete.
    """

    has_atomic_uploads = False

    def __init__(
        self, filesystem: FileSystem, create_filesystem: Callable[..., FileSystem]
    ) -> None:
        self.filesystem = filesystem
        self._create_filesystem = create_filesystem

    def get_canonical_address(self, path: str) -> tuple[str, str]:
        """Return the store's identifier and the path in it, equal for all URLs of one file."""
        return type(self.filesystem).__name__, path.strip("/")

    def get_entry(self, path: str) -> Entry:
        """Return the metadata of the file or directory `path`."""
        entry = self._fetch_entry(path.rstrip("/") or path)
        # Some tools mark a directory with an empty object of the same name.
        if not entry.is_directory and (entry.size == 0 or path.endswith("/")):
            with suppress(OSError):
                if self.list_entries(entry.path):
                    return Entry(entry.path, is_directory=True)
        return entry

    def list_entries(self, path: str) -> list[Entry]:
        """Return the entries of the directory `path`."""
        entries = map(self._parse_info, self.filesystem.ls(path, detail=True))
        return [entry for entry in entries if entry.path.strip("/") != path.strip("/")]

    def read(self, entry: Entry, byte_range: range | None) -> ByteChunks:
        """Yield the bytes of a file in `byte_range`, or all of them if it is None.

        For a range, a store that can detect a change since `entry` was listed raises `ESTALE`.
        """
        with self.filesystem.open(entry.path, "rb", cache_type="none") as file:
            file.seek(byte_range.start if byte_range else 0)
            remaining_bytes = len(byte_range) if byte_range else math.inf
            while remaining_bytes and (chunk := file.read(min(remaining_bytes, _FILE_READ_BYTES))):
                remaining_bytes -= len(chunk)
                yield chunk

    def supports_ranges(self, entry: Entry) -> bool:
        """Return whether a byte range of the file can be read without the bytes before it."""
        return True

    def _run_coroutine[T](self, function: Callable[[], Awaitable[T]]) -> T:
        """Await `function()` on fsspec's event loop, and block until it returns."""
        from fsspec.asyn import sync

        result: T = sync(self.filesystem.loop, function)
        return result

    def _read_body(self, body: _AsyncReader) -> ByteChunks:
        """Yield the chunks of a response body, including those received before an error."""
        chunks: list[bytes] = []

        async def receive_chunks() -> bool:
            """Append to `chunks`, and return whether the body may have more data."""
            byte_count = 0
            while byte_count < _BODY_READ_BYTES and (chunk := await body.read(_BODY_READ_BYTES)):
                chunks.append(chunk)
                byte_count += len(chunk)
            return byte_count >= _BODY_READ_BYTES

        has_more = True
        while has_more:
            try:
                has_more = self._run_coroutine(receive_chunks)
            except Exception:
                yield from chunks
                raise
            yield from chunks
            chunks.clear()

    def _fetch_entry(self, path: str) -> Entry:
        """Request the metadata of `path`, without checking for a directory marker."""
        from fsspec.implementations.cached import CachingFileSystem

        filesystem = self.filesystem
        if isinstance(filesystem, CachingFileSystem):
            # The cache would list the parent directory, which may be forbidden.
            filesystem = filesystem.fs
        return self._parse_info(filesystem.info(path))._replace(path=path)

    def _parse_info(self, info: Mapping[str, Any]) -> Entry:
        """Convert a dictionary from fsspec's `info` or `ls` to an entry."""
        mode = info.get("mode")
        is_private = isinstance(mode, int) and not mode & stat.S_IROTH
        return Entry(
            path=info["name"].rstrip("/"),
            is_directory=info["type"] == "directory",
            size=info["size"],
            version=next((str(info[key]) for key in _VERSION_KEYS if info.get(key)), ""),
            permissions=OWNER_ONLY if is_private else WORLD_READABLE,
        )
