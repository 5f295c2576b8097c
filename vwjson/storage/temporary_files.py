"""Temporary files for outputs, and the removal of those that a killed process left behind.

A writer holds an advisory lock on its temporary file, which the kernel releases when the process
ends. A temporary file that can be locked is therefore stale. Windows needs no lock, since it
does not allow an open file to be removed.
"""

import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import IO

from vwjson.storage.listing import HIDDEN_FILE_PREFIX
from vwjson.storage.urls import is_url

if sys.platform != "win32":
    import fcntl

_TEMPORARY_NAME = re.compile(rf"{re.escape(HIDDEN_FILE_PREFIX)}[0-9a-f]{{16}}-[0-9a-f]{{8}}\.tmp")


def get_hidden_prefix(output: str) -> str:
    """Return the name prefix of an output's hidden files, as a digest to limit its length."""
    from hashlib import sha256

    return HIDDEN_FILE_PREFIX + sha256(os.fsencode(os.path.basename(output))).hexdigest()[:16]


def get_temporary_directory(output: str) -> str:
    """Return the directory of `output`, or the system's temporary directory if it is a URL."""
    if is_url(output):
        return tempfile.gettempdir()
    return os.path.dirname(os.path.realpath(output))


@contextmanager
def open_temporary_file(output: str, opener: Callable[[str, int], int]) -> Iterator[IO[bytes]]:
    """Create a hidden file for `output`, and remove it on exit unless it has been renamed.

    The lock is held until exit, so the caller may close the file before renaming it.
    """
    prefix = os.path.join(get_temporary_directory(output), get_hidden_prefix(output))
    with ExitStack() as stack:
        while True:
            path = f"{prefix}-{os.urandom(4).hex()}.tmp"
            stack.callback(_remove_if_possible, path)
            file = stack.enter_context(open(path, "xb", opener=opener))
            if sys.platform != "win32":
                lock_descriptor = os.dup(file.fileno())
                stack.callback(os.close, lock_descriptor)
                with suppress(OSError):  # The file system has no locks.
                    fcntl.flock(lock_descriptor, fcntl.LOCK_EX)
            # Another process may have removed the file as stale before it was locked.
            if os.path.exists(path):
                break
        yield file


def is_temporary_file(path: object) -> bool:
    return isinstance(path, str) and _TEMPORARY_NAME.fullmatch(os.path.basename(path)) is not None


def remove_stale_files(outputs: Iterable[str]) -> None:
    """Remove the stale temporary files of any output from the directories that `outputs` use."""
    for directory in set(map(get_temporary_directory, outputs)):
        with suppress(OSError):  # The directory is missing, or cannot be listed.
            for name in filter(_TEMPORARY_NAME.fullmatch, os.listdir(directory)):
                _remove_if_unlocked(os.path.join(directory, name))


def _remove_if_unlocked(path: str) -> None:
    with suppress(OSError), ExitStack() as stack:
        if sys.platform != "win32":
            descriptor = os.open(path, os.O_WRONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        os.remove(path)


def _remove_if_possible(path: str) -> None:
    with suppress(OSError):
        os.remove(path)
