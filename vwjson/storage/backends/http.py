"""HTTP and HTTPS servers."""

import errno
from collections.abc import Mapping
from contextlib import closing
from typing import Any, Protocol

from vwjson.storage.backends.base import ByteChunks, Entry, Store, create_file_changed_error
from vwjson.storage.backends.error_classification import HTTP_RANGE_NOT_SATISFIABLE
from vwjson.storage.compression import decode_content_encoding

_HTTP_PARTIAL_CONTENT = 206
_UNBOUNDED_RANGE = range(2**63 - 1)


class _Response(Protocol):
    """The attributes of `aiohttp.ClientResponse` that locate a body within its file."""

    status: int
    headers: Mapping[str, str]


class HttpStore(Store):
    """Read-only access to one URL.

    The session must not decompress responses, because aiohttp accepts a truncated compressed body.

    Attributes:
        resumable_entry: The size and version from the last response to a `read` of the whole
            file, or None if that read cannot be resumed with a range request.
    """

    resumable_entry: Entry | None = None

    def get_entry(self, path: str) -> Entry:
        info = self.filesystem.info(path)
        return Entry(path, size=info["size"], version=_get_version(info))

    def supports_ranges(self, entry: Entry) -> bool:
        with closing(self._send_get_request(entry, range(1))) as file:
            response = file.r
            is_encoded = "Content-Encoding" in response.headers
            return response.status == _HTTP_PARTIAL_CONTENT and not is_encoded

    def read(self, entry: Entry, byte_range: range | None) -> ByteChunks:
        with closing(self._send_get_request(entry, byte_range)) as file:
            response = file.r
            chunks = _extract_range(response, self._read_body(response.content), entry, byte_range)
            if byte_range:
                yield from chunks
                return
            encoding = response.headers.get("Content-Encoding")
            size = response.content_length
            version = _get_version(response.headers)
            if size and version and not encoding:
                self.resumable_entry = entry._replace(size=size, version=version)
            else:
                self.resumable_entry = None
            yield from decode_content_encoding(chunks, encoding) if encoding else chunks

    def _send_get_request(self, entry: Entry, byte_range: range | None) -> Any:
        """Return fsspec's streaming file, whose attribute `r` is the aiohttp response."""
        headers = {**self.filesystem.kwargs.get("headers", {}), "Accept-Encoding": "identity"}
        if byte_range:
            headers["Range"] = f"bytes={byte_range.start}-{byte_range.stop - 1}"
        try:
            # Passing any `size` keeps fsspec from sending a request for the size.
            return self.filesystem.open(entry.path, "rb", block_size=0, size=1, headers=headers)
        except Exception as error:
            if getattr(error, "status", None) == HTTP_RANGE_NOT_SATISFIABLE:
                raise create_file_changed_error() from None
            raise


def _get_version(headers: Mapping[str, str]) -> str:
    return headers.get("ETag") or headers.get("Last-Modified") or ""


def _extract_range(
    response: _Response, chunks: ByteChunks, entry: Entry, byte_range: range | None
) -> ByteChunks:
    """Yield the part of the body `chunks` in `byte_range`, and check it against `entry`.

    A server may ignore the `Range` header of any request. The preceding bytes are then skipped.
    """
    headers = response.headers
    requested_range = byte_range or _UNBOUNDED_RANGE
    offset = 0
    declared_size = headers.get("Content-Length")
    if response.status == _HTTP_PARTIAL_CONTENT:
        content_range = headers["Content-Range"].removeprefix("bytes ")
        received_range, _, declared_size = content_range.partition("/")
        first_byte, _, _ = received_range.partition("-")
        offset = int(first_byte)

    # The existing bytes of an Azure append blob never change.
    if byte_range and headers.get("x-ms-blob-type") != "AppendBlob":
        known_versions = {entry.version, _get_version(headers)} - {""}
        if declared_size not in (None, "*", str(entry.size)) or len(known_versions) > 1:
            raise create_file_changed_error()
    if offset > requested_range.start:
        raise OSError(
            errno.EIO, f"The response starts at byte {offset}, expected {requested_range.start}"
        )

    while offset < requested_range.stop and (chunk := next(chunks, b"")):
        yield chunk[max(requested_range.start - offset, 0) : requested_range.stop - offset]
        offset += len(chunk)

    # aiohttp checks a declared length, and the decoder checks an encoded body. Any other body is
    # checked against the size in the listing.
    is_length_checked = bool(declared_size) or "Content-Encoding" in headers
    expected_end = min(entry.size or 0, requested_range.stop)
    if not is_length_checked and offset < expected_end:
        raise OSError(
            errno.EIO, f"The response is not completed: got {offset} of {expected_end} bytes"
        )
