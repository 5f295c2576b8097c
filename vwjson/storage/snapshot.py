"""Reading a local file as it was when it was listed, and detecting that this is no longer possible.

An unchanged size, inode, mtime and ctime prove that a file is unchanged, and cost one `stat`. They
cannot distinguish an append or a `chmod` from a rewrite, so a checksum of a sample does that.
"""

import io
import os
import time
from collections.abc import Buffer
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from zlib import crc32

from vwjson.storage.backends.base import Entry, create_file_changed_error, format_local_version

_MAX_WHOLE_SAMPLE_BYTES = 16 << 10  # A larger file is sampled at its start, middle and end.
_SAMPLE_WINDOW_BYTES = 2 << 10
_CONTINUATION_BYTES = 256
# An append updates the mtime before the size. This is how long the size may take to follow.
_APPEND_TIMEOUT_SECONDS = 0.25
_APPEND_POLL_SECONDS = 0.005
_READ_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0)


@dataclass(slots=True, kw_only=True, unsafe_hash=True)
class FileSnapshot:
    """The size and identity of a local file when it was listed.

    Attributes:
        size: The planned size. No byte after it is read as data.
        version: As in `Entry`.
        file_id: As in `Entry`. It is meaningful only on the host `host_id`.
        checksum: The CRC-32 of the sample, or None if the file could not be read.
        allows_growth: Whether bytes may be appended after `size`.
        first_continuation: The first result of `SnapshotReader.read_continuation`.
    """

    size: int
    version: str
    file_id: tuple[int, int] | None
    host_id: str
    checksum: int | None
    allows_growth: bool = True
    first_continuation: bytes | None = field(default=None, compare=False, repr=False)

    @classmethod
    def from_entry(cls, entry: Entry) -> FileSnapshot | None:
        """Return None if the size is unknown, as in /proc, where files with data report 0."""
        if entry.size is None:
            return None
        checksum = None
        try:
            descriptor = os.open(entry.path, _READ_FLAGS)
            try:
                if entry.size:
                    checksum = _compute_sample_checksum(descriptor, entry.size)
                elif os.read(descriptor, 1) and os.fstat(descriptor).st_size == 0:
                    return None
                else:
                    checksum = crc32(b"")
            finally:
                os.close(descriptor)
        except OSError:
            pass  # The read reports it, so that it fails only the job that needs this file.
        return cls(
            size=entry.size,
            version=entry.version,
            file_id=entry.file_id,
            host_id=_get_host_id(),
            checksum=checksum,
        )

    def matches_stat(self, stat_result: os.stat_result) -> bool:
        return (
            stat_result.st_size == self.size
            and (stat_result.st_dev, stat_result.st_ino) == self.file_id
            and format_local_version(stat_result) == self.version
        )

    def verify_path(self, path: str) -> None:
        """Raise OSError unless the file at `path` still has the planned bytes."""
        if not self.matches_stat(os.stat(path)):
            with io.FileIO(path) as file:
                self.verify_descriptor(file.fileno(), path)

    def verify_descriptor(self, descriptor: int, name: str) -> None:
        """Raise OSError unless the open file still has the planned bytes."""
        stat_result = os.fstat(descriptor)
        if self.matches_stat(stat_result):
            return
        deadline = time.monotonic() + _APPEND_TIMEOUT_SECONDS
        while self._is_modified_at_same_size(stat_result) and time.monotonic() < deadline:
            time.sleep(_APPEND_POLL_SECONDS)
            stat_result = os.fstat(descriptor)
        if change := self._describe_change(descriptor, stat_result):
            raise create_file_changed_error(name, change)

    def _describe_change(self, descriptor: int, stat_result: os.stat_result) -> str | None:
        size = stat_result.st_size
        # Some FUSE file systems renumber their inodes, which changes no timestamp.
        if (
            self._is_on_listed_device(stat_result)
            and (stat_result.st_dev, stat_result.st_ino) != self.file_id
            and format_local_version(stat_result) != self.version
        ):
            return "it was replaced by another file"
        if size < self.size:
            return f"it shrank from {self.size:,} to {size:,} bytes"
        if _compute_sample_checksum(descriptor, self.size) != self.checksum:
            return "it was rewritten"
        if self._is_modified_at_same_size(stat_result):
            return "it has the same size and a new modification time, so it may have been rewritten"
        if size > self.size and not self.allows_growth:
            return (
                f"it grew from {self.size:,} to {size:,} bytes, and shards that measure different "
                "sizes omit or repeat events; with shards or ranks, pass only complete files"
            )
        return None

    def _is_on_listed_device(self, stat_result: os.stat_result) -> bool:
        """Another host or mount may have a copy, with its own inode number and timestamps."""
        device, _ = self.file_id or (None, None)
        return stat_result.st_dev == device and self.host_id == _get_host_id()

    def _is_modified_at_same_size(self, stat_result: os.stat_result) -> bool:
        """Return whether the file may have been edited outside of the sample."""
        return (
            stat_result.st_size == self.size > _MAX_WHOLE_SAMPLE_BYTES
            and self._is_on_listed_device(stat_result)
            and not self.version.startswith(f"{stat_result.st_mtime_ns} ")
        )


class SnapshotReader(io.RawIOBase):
    """The planned bytes of a file. Each read is verified after it, so no changed byte is returned.

    The open file stays readable if it is renamed or deleted.
    """

    def __init__(self, file: io.FileIO, name: str, snapshot: FileSnapshot) -> None:
        self._file = file
        self._name = name
        self._snapshot = snapshot
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._file.fileno()

    def close(self) -> None:
        self._file.close()
        super().close()

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._snapshot.size)[whence]
        self._position = self._file.seek(position)
        return self._position

    def readinto(self, buffer: Buffer) -> int:
        size = self.read_at(memoryview(buffer).cast("B"), self._position)
        self._position += size
        return size

    def read_at(self, view: memoryview, offset: int) -> int:
        """Fill `view` from `offset`, up to the planned size, and return the byte count."""
        expected_size = max(0, min(len(view), self._snapshot.size - offset))
        if expected_size == 0 and self._snapshot.size:
            return 0
        filled_size = 0
        while filled_size < expected_size:
            size = self._read_into_at(view[filled_size:expected_size], offset + filled_size)
            if size == 0:
                break
            filled_size += size
        self._snapshot.verify_descriptor(self._file.fileno(), self._name)
        if filled_size < expected_size:
            raise create_file_changed_error(self._name, "it shrank")
        return filled_size

    def _read_into_at(self, view: memoryview, offset: int) -> int:
        if hasattr(os, "preadv"):
            return os.preadv(self._file.fileno(), [view], offset)
        self._file.seek(offset)
        return self._file.readinto(view) or 0

    def duplicate(self) -> SnapshotReader:
        """Return a reader of the same open file, which can outlive this one."""
        return SnapshotReader(io.FileIO(os.dup(self.fileno())), self._name, self._snapshot)

    def read_continuation(self, *, repeats_first_result: bool) -> bytes:
        """Return the first bytes after the planned size, or b"" if the file has not grown."""
        snapshot = self._snapshot
        if repeats_first_result and snapshot.first_continuation is not None:
            return snapshot.first_continuation
        continuation = _read_at(self.fileno(), snapshot.size, _CONTINUATION_BYTES)
        if continuation:
            snapshot.verify_descriptor(self.fileno(), self._name)
        if snapshot.first_continuation is None:
            snapshot.first_continuation = continuation
        return continuation


def _compute_sample_checksum(descriptor: int, size: int) -> int:
    if size <= _MAX_WHOLE_SAMPLE_BYTES:
        return crc32(_read_at(descriptor, 0, size))
    checksum = 0
    for offset in (0, size // 2, size - _SAMPLE_WINDOW_BYTES):
        checksum = crc32(_read_at(descriptor, offset, _SAMPLE_WINDOW_BYTES), checksum)
    return checksum


def _read_at(descriptor: int, offset: int, size: int) -> bytes:
    if hasattr(os, "pread"):
        return os.pread(descriptor, size, offset)
    os.lseek(descriptor, offset, os.SEEK_SET)
    return os.read(descriptor, size)


@cache
def _get_host_id() -> str:
    """Prefer Linux's boot id, since cloned machines can have the same host name."""
    with suppress(OSError), open("/proc/sys/kernel/random/boot_id", encoding="ascii") as file:
        return file.read().strip()
    from socket import gethostname

    return gethostname()
