"""Access to the store of a URL, with client exceptions translated and secrets redacted."""

import errno
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NoReturn

from vwjson.storage.backends.base import ByteChunks, FileSystem, Store
from vwjson.storage.backends.clouds import AzureStore, GcsStore, S3Store
from vwjson.storage.backends.connection import PROTOCOL_SYNONYMS, create_filesystem, import_clients
from vwjson.storage.backends.error_classification import classify_error, get_http_status
from vwjson.storage.backends.http import HttpStore
from vwjson.storage.backends.redaction import redact_diagnostics, redact_secrets
from vwjson.storage.urls import is_http, is_url, redact_url, split_chain

MAX_CONCURRENT_REQUESTS = 32

_STORE_CLASSES: dict[str, type[Store]] = {
    "s3": S3Store,
    "gcs": GcsStore,
    "abfs": AzureStore,
    "http": HttpStore,
}


class RemoteLocation:
    """A URL and its storage options. It is picklable, and connects only when it is used.

    Attributes:
        name: The name for messages; by default, the redacted URL.
        is_http: Whether the URL's scheme is HTTP or HTTPS.
        is_concurrent: Whether the store is known to support concurrent requests from any thread.
    """

    def __init__(
        self, url: str, storage_options: Mapping[str, object] | None, name: str | None = None
    ) -> None:
        self.name = name or redact_url(url)
        self.is_http = is_http(url)
        protocol, _, _ = url.partition("://")
        self.is_concurrent = self.is_http or any(protocol in names for names in PROTOCOL_SYNONYMS)
        self._url = url
        self._storage_options = storage_options or {}

    def __repr__(self) -> str:
        return f"<RemoteLocation {self.name}>"

    @property
    def local_path(self) -> str | None:
        """The last link of a chain such as `zip://*::logs.zip`, if that link is a local path."""
        link = split_chain(self._url)[-1].removeprefix("file://").removeprefix("local://")
        return None if is_url(link) else link

    def with_name(self, name: str) -> RemoteLocation:
        """Return a copy for another file of the same store, which messages call `name`.

        The copy keeps the URL, which supplies the host, the login and the chain.
        """
        return RemoteLocation(self._url, self._storage_options, name)

    @contextmanager
    def open_store(self) -> Iterator[tuple[Store, str]]:
        """Yield the store and the URL's path in it. The block runs inside `translate_errors`."""
        store, path = self.connect_store()
        with self.translate_errors():
            yield store, path

    def connect_store(self) -> tuple[Store, str]:
        """Return the store and the URL's path in it. Use the store inside `translate_errors`."""
        import_clients(self._url)
        try:
            with redact_diagnostics(self._redact_secrets):
                filesystem, path = create_filesystem(self._url, self._storage_options)
                # fsspec caches file systems, and their listings, for the life of the process.
                filesystem.invalidate_cache()
        except ImportError as error:
            _raise_unchained(ModuleNotFoundError(f"{self.name}: {self._format_error(error)}"))
        except (TypeError, ValueError) as error:
            _raise_unchained(ValueError(f"{self.name}: {self._format_error(error)}"))
        except Exception as error:  # Some file systems connect in their constructor.
            _raise_unchained(self._to_os_error(error))
        if split_chain(self._url)[0].endswith("/") and not path.endswith("/"):
            path += "/"
        store_class = _get_store_class(filesystem)
        return store_class(filesystem, self._create_filesystem), path

    @contextmanager
    def translate_errors(self) -> Iterator[None]:
        """Redact the block's log records and warnings, and convert its exception to an OSError.

        The block must not yield, or its caller's records would be redacted too: see `guard_chunks`.
        """
        try:
            with redact_diagnostics(self._redact_secrets):
                yield
        except MemoryError:
            raise
        except Exception as error:
            _raise_unchained(self._to_os_error(error))

    def guard_chunks(self, chunks: ByteChunks) -> ByteChunks:
        """Yield `chunks`, running each step of that generator inside `translate_errors`."""
        try:
            while True:
                with self.translate_errors():
                    chunk = next(chunks, None)
                if chunk is None:
                    return
                yield chunk
        finally:
            with self.translate_errors():
                chunks.close()

    def _create_filesystem(self, **overrides: object) -> FileSystem:
        filesystem, _ = create_filesystem(self._url, self._storage_options, **overrides)
        return filesystem

    def _to_os_error(self, error: BaseException) -> OSError:
        """Convert a client's exception, whose class varies and whose text may contain the URL."""
        error_number = classify_error(error)
        if error_number == errno.ENOENT:
            return FileNotFoundError(errno.ENOENT, "No such file or directory", self.name)
        status = get_http_status(error)
        message = f"HTTP status {status}" if status else self._format_error(error)
        return OSError(error_number, message, self.name)

    def _format_error(self, error: BaseException) -> str:
        message = getattr(error, "strerror", None) or str(error) or type(error).__name__
        return self._redact_secrets(message)

    def _redact_secrets(self, text: str) -> str:
        return redact_secrets(text, self._url, self._storage_options)


def _get_store_class(filesystem: FileSystem) -> type[Store]:
    protocols = filesystem.protocol
    if isinstance(protocols, str):
        protocols = [protocols]
    for protocol in protocols:
        if protocol in _STORE_CLASSES:
            return _STORE_CLASSES[protocol]
    return Store


def _raise_unchained(error: Exception) -> NoReturn:
    """Raise `error` without a `__context__`.

    `raise ... from None` alone would keep the client's exception, and its secrets, there.
    """
    try:
        raise error from None
    finally:
        error.__context__ = None
