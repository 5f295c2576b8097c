"""Verifying the checksums of an Arrow or Parquet file. See `batch.checksums` for the layout.

Every byte that pyarrow parses is verified first. The core verifies the buffers of an Arrow file as
it copies them. A mismatch raises `ValueError`. `Any` in this module stands for a pyarrow object.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np

from vwjson.batch.arrow import pa
from vwjson.batch.checksums import (
    ARROW_LAYOUT,
    PARQUET_LAYOUT,
    TRAILER_FIELDS,
    TRAILER_MARKER,
    UINT32,
    FileLayout,
)
from vwjson.core._core import PageVerifier, RowVerifier

_FIRST_MESSAGE_OFFSET = 8  # The size of Arrow's magic bytes, with padding.
_MESSAGE_PREFIX_SIZE = 8  # A continuation marker, and the size of the header.
_FEATURE_COLUMNS = ("indices", "values", "namespace_groups", "namespace_hashes", "namespace_sizes")
_META_COLUMNS = ("meta", "example_meta")


class PageChecksums(NamedTuple):
    """The data of a file, and one CRC-32 for each `page_size` bytes of it."""

    data: memoryview
    checksums: memoryview
    page_size: int

    def create_verifier(self, start: int, stop: int) -> PageVerifier:
        """Return a verifier for the pages that overlap the file offsets [start, stop)."""
        first_page = start // self.page_size
        stop_page = (min(stop, len(self.data)) + self.page_size - 1) // self.page_size
        return PageVerifier(
            self.data[first_page * self.page_size : stop_page * self.page_size],
            self.checksums[first_page * UINT32.size : stop_page * UINT32.size],
            self.page_size,
            first_page * self.page_size,
        )

    def verify_range(self, start: int, stop: int) -> None:
        self.create_verifier(start, stop).verify(start, stop)


def _read_page_checksums(file_buffer: Any, layout: FileLayout) -> PageChecksums | None:
    """Verify the footer and return the page checksums, or None if the file has no trailer."""
    file = memoryview(file_buffer).cast("B")
    footer_stop = len(file) - len(layout.magic) - UINT32.size
    crc_start = footer_stop - UINT32.size
    if crc_start < TRAILER_FIELDS.size:
        return None
    data_size, marker = TRAILER_FIELDS.unpack_from(file, crc_start - TRAILER_FIELDS.size)
    (footer_size,) = UINT32.unpack_from(file, footer_stop)
    footer_start = footer_stop - footer_size
    sizes_match = data_size + layout.get_checksums_size(data_size) == footer_start
    # Either one identifies a trailer, so that damage to the other does not disable verification.
    if marker != TRAILER_MARKER and not sizes_match:
        return None
    (expected_crc,) = UINT32.unpack_from(file, crc_start)
    if not sizes_match or crc32(file[footer_start:crc_start]) != expected_crc:
        raise ValueError("checksum mismatch in the footer")
    return PageChecksums(file[:data_size], file[data_size:footer_start], layout.page_size)


class ParquetChecksums:
    """Verifies each column chunk of a Parquet file before it is read."""

    def __init__(self, pages: PageChecksums) -> None:
        self._pages = pages

    @classmethod
    def from_file(cls, file_buffer: Any) -> ParquetChecksums | None:
        pages = _read_page_checksums(file_buffer, PARQUET_LAYOUT)
        return None if pages is None else cls(pages)

    def verify_columns(self, row_group: Any, column_names: list[str]) -> None:
        """Verify the column chunks of `column_names`, given the metadata of their row group."""
        for index in range(row_group.num_columns):
            chunk = row_group.column(index)
            root_name, _, _ = chunk.path_in_schema.partition(".")
            if root_name in column_names or chunk.path_in_schema in column_names:
                start = chunk.dictionary_page_offset or chunk.data_page_offset
                self._pages.verify_range(start, start + chunk.total_compressed_size)


class BufferLayout(NamedTuple):
    """One Arrow buffer. The core has a struct with the same fields.

    Attributes:
        start: Its offset in the file.
        offsets_start: The file offset of the offsets that map rows to its items, or -1 if it has
            one item for each row.
    """

    start: int
    size: int
    item_bits: int
    offsets_start: int
    is_features: bool
    is_meta: bool


class ArrowChecksums:
    """The constructor verifies everything but the bodies of the record batches."""

    def __init__(self, pages: PageChecksums, file_buffer: Any) -> None:
        self._pages = pages
        self._file_address = file_buffer.address
        # The start and stop offsets of each record batch's body.
        self._body_ranges: list[tuple[int, int]] = []
        position = _FIRST_MESSAGE_OFFSET
        while True:
            header_start = position + _MESSAGE_PREFIX_SIZE
            pages.verify_range(position, header_start)
            (header_size,) = UINT32.unpack_from(pages.data, header_start - UINT32.size)
            if not header_size:  # The end-of-stream marker.
                break
            body_start = header_start + header_size
            pages.verify_range(header_start, body_start)
            message = pa.ipc.read_message(file_buffer.slice(position))
            position = body_start + (message.body.size if message.body else 0)
            if message.type == "record batch":
                self._body_ranges.append((body_start, position))
            else:
                pages.verify_range(body_start, position)

    @classmethod
    def from_file(cls, file_buffer: Any) -> ArrowChecksums | None:
        pages = _read_page_checksums(file_buffer, ARROW_LAYOUT)
        return None if pages is None else cls(pages, file_buffer)

    def verify_record_batch(self, index: int) -> None:
        self._pages.verify_range(*self._body_ranges[index])

    def verify_columns(self, index: int, columns: Any) -> None:
        """Verify all rows of `columns`, which are selected from record batch `index`."""
        for layout in self._locate_buffers(index, columns):
            self._pages.verify_range(layout.start, layout.start + layout.size)

    def create_row_verifier(self, index: int, columns: Any) -> RowVerifier:
        """Return a verifier for the rows of `columns`, selected from record batch `index`."""
        layouts = np.array(self._locate_buffers(index, columns), np.int64)
        pages = self._pages.create_verifier(*self._body_ranges[index])
        return RowVerifier(pages, layouts.reshape(-1, len(BufferLayout._fields)))

    def _locate_buffers(self, index: int, columns: Any) -> list[BufferLayout]:
        """Return the buffers that remain to be verified, with their offsets in the file."""
        body_start, body_stop = self._body_ranges[index]
        layouts = []
        for name, column in zip(columns.schema.names, columns.columns, strict=True):
            for buffer, item_bits, offsets in _iter_buffers(column, None):
                if buffer is None or not buffer.size:
                    continue
                start = buffer.address - self._file_address
                if not body_start <= start < body_stop:  # pyarrow copied it out of the mapping.
                    self.verify_record_batch(index)
                    return []
                layouts.append(
                    BufferLayout(
                        start=start,
                        size=buffer.size,
                        item_bits=item_bits,
                        offsets_start=offsets.address - self._file_address if offsets else -1,
                        is_features=name in _FEATURE_COLUMNS,
                        is_meta=name in _META_COLUMNS,
                    )
                )
        return layouts


def _iter_buffers(column: Any, offsets: Any) -> Iterator[tuple[Any, int, Any]]:
    """Yield each buffer, its bits per item, and the buffer of offsets that index it, if any."""
    validity, *buffers = column.buffers()
    yield validity, 1, offsets
    if pa.types.is_struct(column.type):
        for index in range(column.type.num_fields):
            yield from _iter_buffers(column.field(index), offsets)
    elif pa.types.is_large_list(column.type):
        yield buffers[0], 64, offsets
        yield from _iter_buffers(column.values, buffers[0])
    elif pa.types.is_large_string(column.type):
        yield buffers[0], 64, offsets
        yield buffers[1], 8, buffers[0]
    else:
        yield buffers[0], column.type.bit_width, offsets
