"""The two channels that carry data to a VW child process: a temporary file, or a pair of pipes.

Neither has a directory entry, so nothing remains on disk if the process is killed.
"""

import fcntl
import os
import select
import tempfile
import termios
from collections.abc import Buffer, Iterator
from contextlib import contextmanager, suppress
from typing import IO

_PIPE_BYTES = 1 << 20  # The largest pipe buffer that Linux allows by default.
_FIRST_HEADER_FIELD_BYTES = 8  # VW reads this field of a cache's header in one call.


class PipeClosedError(Exception):
    """VW closed a pipe before the end of the data."""


@contextmanager
def open_inheritable_temporary_file() -> Iterator[tuple[IO[bytes], str]]:
    """Yield an anonymous file, and a path by which a child process can open it."""
    with tempfile.TemporaryFile(prefix="vwjson-") as file:
        os.set_inheritable(file.fileno(), True)
        yield file, f"/dev/fd/{file.fileno()}"


class CacheStream:
    """A cache that VW reads once, while it is being written. It requires Linux.

    At the end of a pass VW rereads the header of each cache file, and fails if there is none. A
    pipe must therefore signal EOF and then deliver more data, but only after VW has seen the EOF.
    With two pipes, VW blocks on one while the other is reopened:

        VW reads:  body, EOF | tail, EOF | the body's header | the tail's header

    With a temporary file instead, `vwjson vw` takes 1.2x as long, and needs disk space for the
    whole cache.
    """

    def __init__(self) -> None:
        self._body = _Pipe()
        self._tail = _Pipe()
        self.paths = [self._body.path, self._tail.path]

    def write_header(self, header: bytes) -> None:
        """Start the cache. The child process must already have been started."""
        self._header = header
        for pipe in (self._body, self._tail):
            pipe.close_read_end()
            pipe.write(header)

    def write(self, data: Buffer) -> None:
        self._body.write(data)

    def finish_pass(self) -> None:
        """Signal the end of the data, and serve the headers that VW then rereads."""
        body = self._body
        tail = self._tail
        body.close_write_end()
        tail.write(b"\0")  # Too short to be parsed as an example.
        tail.wait_until_drained()
        body.reopen_write_end()
        body.write(self._header[:_FIRST_HEADER_FIELD_BYTES])
        tail.close_write_end()
        body.wait_until_drained()
        tail.reopen_write_end()
        tail.write(self._header)
        body.write(self._header[_FIRST_HEADER_FIELD_BYTES:])

    def close(self) -> None:
        self._body.close()
        self._tail.close()


class _Pipe:
    """A pipe to a child. Writing and waiting raise `PipeClosedError` if the child has exited."""

    def __init__(self) -> None:
        self._read_fd, self._write_fd = os.pipe()
        with suppress(PermissionError):  # Above the user's quota, the smaller default is used.
            fcntl.fcntl(self._read_fd, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        os.set_inheritable(self._read_fd, True)
        self.path = f"/dev/fd/{self._read_fd}"
        # An O_PATH descriptor refers to the pipe without counting as a reader or a writer.
        self._path_fd = os.open(self.path, os.O_PATH)
        self._open_fds = {self._read_fd, self._write_fd, self._path_fd}

    def write(self, data: Buffer) -> None:
        remaining = memoryview(data)
        try:
            while remaining:
                written_size = os.write(self._write_fd, remaining)
                remaining = remaining[written_size:]
        except BrokenPipeError:
            raise PipeClosedError from None

    def wait_until_drained(self) -> None:
        error_poller = select.poll()
        error_poller.register(self._write_fd, 0)
        while any(fcntl.ioctl(self._write_fd, termios.FIONREAD, bytes(4))):
            if error_poller.poll(1):
                raise PipeClosedError

    def close_read_end(self) -> None:
        self._close_fd(self._read_fd)

    def close_write_end(self) -> None:
        self._close_fd(self._write_fd)

    def reopen_write_end(self) -> None:
        self._write_fd = os.open(f"/dev/fd/{self._path_fd}", os.O_WRONLY)
        self._open_fds.add(self._write_fd)

    def close(self) -> None:
        for fd in list(self._open_fds):
            self._close_fd(fd)

    def _close_fd(self, fd: int) -> None:
        self._open_fds.remove(fd)
        os.close(fd)
