# The page checksums of a stored batch. The Python writer documents the file layout.

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t

from vwjson.lazy import np


cdef extern from "stored/crc32c.h" nogil:
    void crc32c_compute_pages "crc32c::compute_pages"(
        const uint8_t* data, size_t size, size_t page_size, uint32_t* out
    )


cdef enum:
    PAGES_PER_CRC_CALL = 64


cdef int _validate_page_size(int64_t page_size) except -1:
    if page_size <= 0 or page_size % 64:
        raise ValueError(f"page_size must be a positive multiple of 64, got {page_size}")
    return 0


def compute_page_checksums(const uint8_t[::1] data not None, int64_t page_size):
    """Return the CRC-32C of each `page_size` bytes of `data`. The last page may be shorter."""
    _validate_page_size(page_size)
    checksums = np.empty((data.shape[0] + page_size - 1) // page_size, np.uint32)
    cdef uint32_t[::1] out = checksums
    with nogil:
        crc32c_compute_pages(&data[0], data.shape[0], page_size, &out[0])
    return checksums


@cython.final
cdef class PageVerifier:
    """Verifies byte ranges of `data`, each page at most once. A mismatch raises ValueError.

    `data` starts at a page boundary, at `file_offset` in its file. `checksums` has four bytes for
    each of its pages.
    """

    cdef const uint8_t[::1] data, checksums
    cdef uint8_t[::1] is_verified
    cdef int64_t page_size, file_offset

    def __cinit__(
        self, const uint8_t[::1] data not None, const uint8_t[::1] checksums not None,
        int64_t page_size, int64_t file_offset,
    ):
        _validate_page_size(page_size)
        page_count = (data.shape[0] + page_size - 1) // page_size
        if checksums.shape[0] != 4 * page_count:
            raise ValueError(f"checksums has {checksums.shape[0]} bytes for {page_count} pages")
        self.data = data
        self.checksums = checksums
        self.page_size = page_size
        self.file_offset = file_offset
        self.is_verified = bytearray(page_count)

    def verify(self, int64_t start, int64_t stop):
        """Verify the pages that overlap the file offsets [start, stop)."""
        with nogil:
            self.verify_range(start, stop)

    cdef int verify_range(self, int64_t start, int64_t stop) except -1 nogil:
        if start == stop:
            return 0
        if not self.file_offset <= start < stop <= self.file_offset + self.data.shape[0]:
            stored_raise_corruption("a byte range is outside the checksummed data")
        cdef int64_t page = (start - self.file_offset) // self.page_size
        cdef int64_t stop_page = (stop - self.file_offset - 1) // self.page_size + 1
        while page < stop_page and self.is_verified[stop_page - 1]:
            stop_page -= 1
        while page < stop_page and self.is_verified[page]:
            page += 1
        while page < stop_page:
            self.verify_pages(page, min(stop_page - page, <int64_t>PAGES_PER_CRC_CALL))
            page += PAGES_PER_CRC_CALL
        return 0

    cdef int verify_pages(self, int64_t first_page, int64_t page_count) except -1 nogil:
        cdef uint32_t[PAGES_PER_CRC_CALL] actual
        cdef int64_t page
        cdef int64_t start = first_page * self.page_size
        cdef int64_t size = min(page_count * self.page_size, self.data.shape[0] - start)
        crc32c_compute_pages(&self.data[start], size, self.page_size, actual)
        for page in range(first_page, first_page + page_count):
            if actual[page - first_page] != memory_load_u32(&self.checksums[4 * page]):
                with gil:
                    offset = self.file_offset + page * self.page_size
                    raise ValueError(f"checksum mismatch in the page at byte offset {offset}")
            self.is_verified[page] = True
        return 0


# One Arrow buffer. The fields are those of `BufferLayout` in `vwjson.datasets.stored.checksums`.
cdef struct BufferLayout:
    int64_t start, size, item_bits, offsets_start, is_features, is_meta


@cython.final
cdef class RowVerifier:
    """Verifies only the pages that hold the requested rows of an Arrow record batch.

    Each worker of a shuffled epoch reads a few rows from every record batch, so verifying whole
    record batches would multiply the cost by the worker count.
    """

    cdef PageVerifier pages
    cdef const int64_t[:, ::1] layouts

    def __cinit__(self, PageVerifier pages not None, const int64_t[:, ::1] layouts not None):
        if <size_t>layouts.shape[1] * 8 != sizeof(BufferLayout):
            raise ValueError(f"layouts must have 6 columns, got {layouts.shape[1]}")
        self.pages = pages
        self.layouts = layouts

    cdef int verify_rows(
        self, ItemRange rows, bint includes_features, bint includes_meta
    ) except -1 nogil:
        cdef const BufferLayout* layout
        cdef ItemRange items
        cdef int64_t i, start, stop
        for i in range(self.layouts.shape[0]):
            layout = <const BufferLayout*>&self.layouts[i, 0]
            if layout.is_features and not includes_features:
                continue
            if layout.is_meta and not includes_meta:
                continue
            items = rows
            if layout.offsets_start >= 0:
                items.start = self.read_offset(layout.offsets_start + 8 * rows.start)
                items.stop = self.read_offset(layout.offsets_start + 8 * rows.stop)
            if not 0 <= items.start <= items.stop <= 8 * layout.size:
                stored_raise_corruption("an offset is out of bounds for its column")
            start = items.start * layout.item_bits // 8
            # One item more, because n rows have n + 1 offsets.
            stop = min(((items.stop + 1) * layout.item_bits + 7) // 8, layout.size)
            self.pages.verify_range(layout.start + start, layout.start + stop)
        return 0

    cdef int64_t read_offset(self, int64_t position) except? -1 nogil:
        self.pages.verify_range(position, position + 8)
        return (<const int64_t*>&self.pages.data[position - self.pages.file_offset])[0]
