"""Adding checksums to an Arrow or Parquet file as it is written. See `batch.checksums`."""

import io
from collections.abc import Buffer, Iterator
from contextlib import contextmanager
from shutil import copyfileobj
from tempfile import SpooledTemporaryFile
from typing import IO
from zlib import crc32

from vwjson.batch.checksums import TRAILER_FIELDS, TRAILER_MARKER, UINT32, FileLayout
from vwjson.core._core import compute_page_checksums

_MAX_CHECKSUM_BYTES_IN_MEMORY = 16 << 20


@contextmanager
def open_checksum_writer(file: IO[bytes], layout: FileLayout) -> Iterator[ChecksumWriter]:
    """Wrap `file`, which need not be seekable. Call `begin_footer` before writing the footer."""
    with SpooledTemporaryFile(_MAX_CHECKSUM_BYTES_IN_MEMORY) as checksums:
        writer = ChecksumWriter(file, layout, checksums)
        yield writer
        writer.write_footer()


class ChecksumWriter:
    """A file object that checksums each page and inserts the checksums before the footer."""

    closed = False  # pyarrow requires this attribute of a file object.

    def __init__(self, file: IO[bytes], layout: FileLayout, checksums: IO[bytes]) -> None:
        self._file = file
        self._layout = layout
        self._checksums = checksums
        self._data_size = 0
        self._partial_page = bytearray()
        self._tail: io.BytesIO | None = None

    def write(self, data: Buffer) -> None:
        if self._tail is None:
            self._write_data(memoryview(data).cast("B"))
        else:
            self._tail.write(data)

    def begin_footer(self) -> None:
        """Buffer all further writes, so that the page checksums can precede the footer."""
        self._tail = io.BytesIO()

    def write_footer(self) -> None:
        assert self._tail is not None
        tail = self._tail.getbuffer()
        footer_stop = len(tail) - len(self._layout.magic) - UINT32.size
        footer_start = footer_stop - UINT32.unpack_from(tail, footer_stop)[0]
        self._write_data(tail[:footer_start])
        self._append_checksums(self._partial_page)
        padding = self._layout.get_checksums_size(self._data_size) - self._checksums.tell()
        self._checksums.write(bytes(padding))
        self._checksums.seek(0)
        copyfileobj(self._checksums, self._file)
        footer = bytes(tail[footer_start:footer_stop])
        footer += TRAILER_FIELDS.pack(self._data_size, TRAILER_MARKER)
        footer += UINT32.pack(crc32(footer))
        self._file.write(footer + UINT32.pack(len(footer)) + self._layout.magic)

    def _write_data(self, data: memoryview) -> None:
        self._file.write(data)
        self._data_size += len(data)
        page_size = self._layout.page_size
        missing_size = page_size - len(self._partial_page)
        self._partial_page += data[:missing_size]
        if len(self._partial_page) < page_size:
            return
        self._append_checksums(self._partial_page)
        remainder = data[missing_size:]
        full_pages_size = len(remainder) - len(remainder) % page_size
        self._append_checksums(remainder[:full_pages_size])
        self._partial_page = bytearray(remainder[full_pages_size:])

    def _append_checksums(self, pages: Buffer) -> None:
        self._checksums.write(compute_page_checksums(pages, self._layout.page_size).tobytes())
