"""Reading a source a second time, even if it is a stream."""

import io
import weakref
from dataclasses import replace
from itertools import tee
from typing import IO, cast

from vwjson.sources.types import Source, Stream, TableSource

_MAX_BYTES_IN_MEMORY = 64 << 20  # A longer recording moves to a temporary file.


class Replay:
    """Read `first_pass`, in whole or in part, and then the source that `rewind` returns."""

    def __init__(self, source: Source) -> None:
        self.first_pass = source
        self._second_pass = source
        self._seek_target: tuple[IO[bytes], int] | None = None
        self._recorder: _RecordingReader | None = None
        if source.can_reopen:
            return
        if isinstance(source, TableSource):
            first_rows, second_rows = tee(source.table.rows)
            self.first_pass = replace(source, table=replace(source.table, rows=first_rows))
            self._second_pass = replace(source, table=replace(source.table, rows=second_rows))
            return
        assert isinstance(source, Stream)
        # A decompressing reader reports that it can seek even if it reads from a pipe.
        if (
            isinstance(source.file, io.BufferedReader | io.FileIO | io.BytesIO)
            and source.file.seekable()
        ):
            self._seek_target = (source.file, source.file.tell())
            return
        self._recorder = _RecordingReader(source)
        self.first_pass = replace(source, file=cast("IO[bytes]", self._recorder))
        self._second_pass = self.first_pass

    def rewind(self) -> Source:
        if self._seek_target:
            file, offset = self._seek_target
            file.seek(offset)
        if self._recorder:
            self._recorder.rewind()
        return self._second_pass


class _RecordingReader:
    """Records what is read from a stream until `rewind`, and then returns that first."""

    def __init__(self, source: Stream) -> None:
        from tempfile import SpooledTemporaryFile

        # Both are closed when the last source that refers to this reader is released.
        self._file = source.file or open(source.name, "rb")  # noqa: SIM115
        if source.file is None:
            weakref.finalize(self, self._file.close)
        self._recording = SpooledTemporaryFile(_MAX_BYTES_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._recording.close)
        self._is_recording = True

    def rewind(self) -> None:
        self._is_recording = False
        self._recording.seek(0)

    def read(self, size: int) -> bytes | None:
        if not self._is_recording and (data := self._recording.read(size)):
            return data
        data = getattr(self._file, "read1", self._file.read)(size)
        if self._is_recording and data:
            self._recording.write(data)
        return data
