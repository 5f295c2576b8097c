"""Memory maps of stored files. Accessing a map beyond the end of its file raises SIGBUS."""

import mmap
import os
import sys

from vwjson.datasets.stored.base import open_seekable_file
from vwjson.sources.types import LocalFile, Source


class MappedFile:
    """A read-only memory map of a source, up to its planned size."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self.data: mmap.mmap | bytes = b""  # An empty file cannot be mapped.
        with open_seekable_file(source) as file:
            self._mapped_stat = os.fstat(file.fileno())
            size = file.seek(0, os.SEEK_END)
            if size == 0:
                return
            if sys.platform == "win32":
                self.data = mmap.mmap(file.fileno(), size, access=mmap.ACCESS_READ)
            else:
                # The map keeps no file descriptor, so that any number of files can be mapped.
                self.data = mmap.mmap(file.fileno(), size, access=mmap.ACCESS_READ, trackfd=False)

    def raise_if_changed(self) -> None:
        """Raise OSError if the file was modified in place. A rename or deletion keeps the map."""
        source = self._source
        if not isinstance(source, LocalFile) or source.snapshot is None:
            return
        try:
            stat_result = os.stat(source.name)
        except OSError:
            return
        if not source.snapshot.matches_stat(stat_result) and os.path.samestat(
            stat_result, self._mapped_stat
        ):
            source.raise_if_changed()
