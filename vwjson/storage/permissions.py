"""Read permissions, which keep an output from being more widely readable than its inputs."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

_OWNER_ONLY_UMASK = stat.S_IRWXG | stat.S_IRWXO
_OWNER_AND_GROUP_UMASK = stat.S_IRWXO


class ReadPermissions(NamedTuple):
    """The users who may read a file besides its owner: all, the members of one group, or none.

    Attributes:
        is_world_readable: Whether all users may read the file.
        group_id: The group that may read a file that is not world-readable, if any.
    """

    is_world_readable: bool = True
    group_id: int | None = None

    @classmethod
    def from_stat(cls, stat_result: os.stat_result) -> ReadPermissions:
        """Return the read permissions of a file, or the search permissions of a directory."""
        mode = stat_result.st_mode
        is_directory = stat.S_ISDIR(mode)
        if os.name == "nt" or not (is_directory or stat.S_ISREG(mode)):
            return WORLD_READABLE
        if not mode & (stat.S_IXGRP if is_directory else stat.S_IRGRP):
            return OWNER_ONLY
        if mode & (stat.S_IXOTH if is_directory else stat.S_IROTH):
            return WORLD_READABLE
        return cls(is_world_readable=False, group_id=stat_result.st_gid)

    def __and__(self, other: ReadPermissions) -> ReadPermissions:
        """Return the intersection: the users whom both operands allow."""
        if self.is_world_readable:
            return other
        if other.is_world_readable or self == other:
            return self
        return OWNER_ONLY

    def __or__(self, other: ReadPermissions) -> ReadPermissions:
        """Return the wider operand, or `self` if they allow different groups."""
        return other if other.is_world_readable or self == OWNER_ONLY else self

    @property
    def umask(self) -> int:
        """The mode bits to clear on a new file or directory."""
        if self.is_world_readable:
            return 0
        return _OWNER_ONLY_UMASK if self.group_id is None else _OWNER_AND_GROUP_UMASK

    def create_file(self, path: str, flags: int, mode: int = 0o666) -> int:
        """Create a file with these permissions, as an `opener` for the built-in `open`."""
        descriptor = os.open(path, flags, mode & ~self.umask)
        self._set_group(path)
        return descriptor

    def create_directory(self, path: str) -> None:
        """Create a directory and its missing ancestors with these permissions."""
        if not os.path.isdir(path):
            self.create_directory(os.path.dirname(os.path.abspath(path)))
            os.makedirs(path, 0o777 & ~self.umask, exist_ok=True)
            self._set_group(path)

    @contextmanager
    def restrict_umask(self) -> Iterator[None]:
        """Set the umask so that the files of child processes do not exceed these permissions."""
        previous_umask = os.umask(_OWNER_ONLY_UMASK)  # The umask can only be read by setting it.
        try:
            # A child process creates its files with the effective group, not with `group_id`.
            has_other_group = self.group_id not in (None, os.getegid())
            os.umask(previous_umask | (_OWNER_ONLY_UMASK if has_other_group else self.umask))
            yield
        finally:
            os.umask(previous_umask)

    def _set_group(self, path: str) -> None:
        if self.group_id is None:
            return
        try:
            os.chown(path, -1, self.group_id)
        except OSError:
            # The user is not a member of that group, and the default group must not gain access.
            os.chmod(path, os.stat(path).st_mode & stat.S_IRWXU)


WORLD_READABLE = ReadPermissions(is_world_readable=True)
OWNER_ONLY = ReadPermissions(is_world_readable=False)


def get_directory_permissions(directory: str, output: str) -> ReadPermissions:
    """Return the intersection of the search permissions of `directory` and its ancestors.

    `directory` must be a real path. An ancestor that also contains `output` protects the input and
    the output equally, and is not counted.
    """
    permissions = WORLD_READABLE
    output = os.path.realpath(output)
    while not output.startswith(os.path.join(directory, "")):
        with suppress(FileNotFoundError):  # An open file can outlive its directory.
            permissions &= ReadPermissions.from_stat(os.stat(directory))
        if directory == os.path.dirname(directory):  # `output` is on another drive.
            break
        directory = os.path.dirname(directory)
    return permissions
