"""A class for each kind of input."""

import io
import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import IO, Self, override

from vwjson.sources.tables import BatchLike, Table
from vwjson.storage.backends.base import Entry, LocalStore
from vwjson.storage.backends.remote import RemoteLocation
from vwjson.storage.permissions import WORLD_READABLE, ReadPermissions
from vwjson.storage.snapshot import FileSnapshot, SnapshotReader


@dataclass(frozen=True, kw_only=True)
class Source:
    """One input.

    Attributes:
        name: Its path, its URL without any secrets, or a label for a stream.
        relative_path: Its path below the directory or glob that named it; else its base name.
        permissions: Who may read it.
        span: For a shard, the byte offsets at which its events may start. An empty range
            excludes the whole source, and None reads all of it.
        first_ordinal: For a partition that is sampled without a key, the number of events that
            precede it in the whole input.
    """

    name: str
    relative_path: str = ""
    permissions: ReadPermissions = WORLD_READABLE
    span: range | None = None
    first_ordinal: int | None = None

    @property
    def size(self) -> int | None:
        """Its bytes as stored, or None where that is unknown, as for a pipe."""
        return None

    @property
    def bytes_to_read(self) -> int | None:
        return self.size if self.span is None else len(self.span)

    @property
    def is_excluded(self) -> bool:
        """Whether another shard reads all of it."""
        return self.span is not None and len(self.span) == 0

    @property
    def can_reopen(self) -> bool:
        return self.size is not None

    @property
    def is_prefetched(self) -> bool:
        """Whether its bytes are fetched ahead on other threads."""
        return False

    @property
    def allows_worker_reads(self) -> bool:
        """Whether a worker may read it. A pipe can block forever, where Ctrl-C has no effect."""
        return self.size is not None

    def to_portable(self) -> Self:
        """Return the same input for a process with another working directory."""
        if not self.can_reopen:
            raise ValueError(f"workers cannot read the stream {self.name}: pass paths or URLs")
        return self


@dataclass(frozen=True, kw_only=True)
class FileSource(Source):
    """A file, with what its store reported when it was listed."""

    entry: Entry = field(repr=False)  # Its path may be a URL with secrets.

    @property
    @override
    def size(self) -> int | None:
        return self.entry.size


@dataclass(frozen=True, kw_only=True)
class LocalFile(FileSource):
    """A regular file on the local file system.

    Attributes:
        snapshot: What every read of it must find, or None if its size is unknown.
    """

    snapshot: FileSnapshot | None = field(repr=False)

    @classmethod
    def from_path(cls, path: str) -> Self:
        return cls.from_entry(LocalStore().get_entry(path), os.path.basename(path))

    @classmethod
    def from_entry(cls, entry: Entry, relative_path: str) -> Self:
        return cls(
            name=entry.path,
            relative_path=relative_path,
            permissions=entry.permissions,
            entry=entry,
            snapshot=FileSnapshot.from_entry(entry),
        )

    def open_file(self) -> SnapshotReader | io.FileIO:
        file = io.FileIO(self.name)
        return SnapshotReader(file, self.name, self.snapshot) if self.snapshot else file

    def raise_if_changed(self) -> None:
        if self.snapshot:
            self.snapshot.verify_path(self.name)

    def forbid_growth(self) -> Self:
        """Return the same file, for a read that must fail if the file grows."""
        return replace(self, snapshot=self.snapshot and replace(self.snapshot, allows_growth=False))

    @override
    def to_portable(self) -> Self:
        return replace(self, name=os.path.join(os.getcwd(), self.name))


@dataclass(frozen=True, kw_only=True)
class RemoteFile(FileSource):
    """A file behind a URL. Its size is unknown if the server reports none."""

    remote: RemoteLocation

    @classmethod
    def from_entry(cls, remote: RemoteLocation, entry: Entry, relative_path: str) -> Self:
        return cls(
            name=remote.name,
            relative_path=relative_path,
            permissions=entry.permissions,
            entry=entry,
            remote=remote,
        )

    @property
    @override
    def can_reopen(self) -> bool:
        return True

    @property
    @override
    def is_prefetched(self) -> bool:
        return self.remote.is_concurrent

    @property
    @override
    def allows_worker_reads(self) -> bool:
        return self.remote.is_concurrent


@dataclass(frozen=True, kw_only=True)
class Stream(Source):
    """Bytes that can be read once.

    Attributes:
        file: The caller's open file, which is left open. If it is None, `name` is the path of a
            named pipe or a device.
    """

    file: IO[bytes] | None = None


@dataclass(frozen=True, kw_only=True)
class TableSource(Source):
    """Rows in memory: a data frame, an Arrow table or stream, or dicts."""

    table: Table = field(repr=False)

    @property
    @override
    def size(self) -> int | None:
        return self.table.size


@dataclass(frozen=True, kw_only=True)
class BatchSource(Source):
    """A `Batch` in memory."""

    batch: BatchLike = field(repr=False)

    @property
    @override
    def size(self) -> int:
        return self.batch.nbytes


class SourceList(list[Source]):
    """Inputs, with the names of the files in their directories and globs that are not data."""

    def __init__(self, sources: Iterable[Source] = (), ignored_files: Iterable[str] = ()) -> None:
        super().__init__(sources)
        self.ignored_files = list(ignored_files)
