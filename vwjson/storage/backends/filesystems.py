"""Subclasses of fsspec's network file systems, which replace the clients' retry policies.

They are registered under private protocol names, so that they also serve as the last link of a
chain. Each class has its own instance cache, so the application's file systems are not affected.
"""

import atexit
import errno
import inspect
import weakref
from collections.abc import Awaitable, Callable
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from vwjson.storage.backends.error_classification import classify_error
from vwjson.storage.backends.retries import await_with_retries, call_with_retries
from vwjson.storage.urls import encode_request_target, split_http_url

_S3_MAX_CONNECTIONS = 64  # botocore's default of 10 would limit the concurrent requests

if TYPE_CHECKING:
    from fsspec.asyn import AsyncFileSystem as _AsyncFileSystem
else:
    _AsyncFileSystem = object


def _disable_reconnection[T](session: T) -> T:
    """Keep aiohttp from resending a request whose connection closes. It has no public option."""
    session._retry_connection = False  # type: ignore[attr-defined]
    return session


class _DownloadRetryMixin(_AsyncFileSystem):  # type: ignore[misc]
    """Retries the reads that the outer links of a chain make, including their response bodies."""

    async def _cat_file(self, *args: Any, **kwargs: Any) -> Any:
        return await await_with_retries(super()._cat_file, *args, **kwargs)

    async def _get_file(self, *args: Any, **kwargs: Any) -> Any:
        return await await_with_retries(super()._get_file, *args, **kwargs)

    def _open(self, *args: Any, **kwargs: Any) -> Any:
        file = call_with_retries(partial(super()._open, *args, **kwargs))
        if hasattr(getattr(file, "cache", None), "fetcher"):
            file.cache.fetcher = partial(call_with_retries, file.cache.fetcher)
        return file


def _parse_http_url(url: str) -> Any:
    """Return a `yarl.URL` that aiohttp sends without normalizing its path and query."""
    from yarl import URL

    origin, target = split_http_url(url)
    return URL(str(URL(origin)) + encode_request_target(target), encoded=True)


async def _encode_redirect(request: Any, send: Callable[[Any], Awaitable[Any]]) -> Any:
    """An aiohttp middleware for a `Location` header that has spaces or non-ASCII characters."""
    request.url = _parse_http_url(str(request.url))
    return await send(request)


class _HttpMixin(_DownloadRetryMixin):
    """`url_aliases` maps the prefixes of the URLs that fsspec sees to the prefixes to request."""

    def __init__(self, url_aliases: dict[str, str] | None = None, **options: Any) -> None:
        from aiohttp import ClientTimeout

        client_options = options.get("client_kwargs") or {}
        options["client_kwargs"] = {
            # By default aiohttp limits a whole response to five minutes, whatever its size.
            "timeout": ClientTimeout(sock_connect=30, sock_read=300),
            **client_options,
            "requote_redirect_url": False,
            "middlewares": (_encode_redirect, *(client_options.get("middlewares") or ())),
        }
        super().__init__(**options | {"retries": 0})
        self._url_aliases = url_aliases or {}
        self._urls_without_head: set[str] = set()

    async def set_session(self) -> Any:
        return _disable_reconnection(await super().set_session())

    def encode_url(self, url: str) -> Any:
        for alias, prefix in self._url_aliases.items():
            if url.startswith(alias):
                return _parse_http_url(prefix + url.removeprefix(alias))
        return _parse_http_url(url)

    def _raise_not_found_for_status(self, response: Any, url: str) -> None:
        if not response.ok:
            response.close()  # the ResourceWarning for an unclosed response contains its URL
        super()._raise_not_found_for_status(response, url)

    async def _ls_real(self, *args: Any, **kwargs: Any) -> Any:
        return await await_with_retries(super()._ls_real, *args, **kwargs)

    async def _exists(self, path: str, strict: bool = False, **kwargs: Any) -> bool:
        """Override fsspec's method, which returns False for any error, without a retry."""
        try:
            await self._info(path, **kwargs)
        except Exception as error:
            if classify_error(error) != errno.ENOENT:
                raise
            return False
        return True

    async def _info(self, url: str, **kwargs: Any) -> dict[str, Any]:
        """Override fsspec's method, which sends HEAD and GET per attempt and hides the status."""
        from fsspec.implementations.http import _file_info

        options = self.kwargs | kwargs
        self._set_request_auth(self.encode_url(url), options)
        request = partial(_file_info, self.encode_url(url), await self.set_session(), **options)
        info = {"name": url, "size": None, "type": "file"}

        async def update_info() -> None:
            if url not in self._urls_without_head:
                try:
                    info.update(await request("head"))
                except Exception as error:
                    # Some servers fail only on HEAD, with any status, so retries use GET.
                    if classify_error(error) == errno.EIO:
                        self._urls_without_head.add(url)
                        raise
            if info["size"] is None:
                info.update(await request("get"))

        await await_with_retries(update_info)
        info.pop("url", None)
        return info


@cache
def _create_s3_session_class() -> type:
    from aiobotocore.httpsession import AIOHTTPSession

    class Session(AIOHTTPSession):  # type: ignore[misc]
        async def _get_session(self, *args: Any, **kwargs: Any) -> Any:
            return _disable_reconnection(await super()._get_session(*args, **kwargs))

    return Session


class _S3Mixin(_DownloadRetryMixin):
    retries = 1  # For s3fs this is the number of attempts, including the first.

    def _prepare_config_kwargs(self) -> dict[str, Any]:
        return {
            "max_pool_connections": _S3_MAX_CONNECTIONS,
            "http_session_cls": _create_s3_session_class(),
            **super()._prepare_config_kwargs(),
            "retries": {"total_max_attempts": 1},
        }

    async def _call_s3(self, *args: Any, **kwargs: Any) -> Any:
        return await await_with_retries(super()._call_s3, *args, **kwargs)


class _GcsMixin(_DownloadRetryMixin):
    """Calls the undecorated methods, because gcsfs hard-codes its retry count in a decorator."""

    async def _set_session(self) -> Any:
        return _disable_reconnection(await super()._set_session())

    async def _request(self, *args: Any, **kwargs: Any) -> Any:
        return await await_with_retries(inspect.unwrap(super()._request), self, *args, **kwargs)

    async def _get_file_request(self, *args: Any, **kwargs: Any) -> Any:
        return await inspect.unwrap(super()._get_file_request)(self, *args, **kwargs)

    async def _get_file_concurrent(self, *args: Any, **kwargs: Any) -> Any:
        return await inspect.unwrap(super()._get_file_concurrent)(self, *args, **kwargs)


class _AzureStatusError(Exception):
    """Carries a response with an error status through the retry loop."""

    def __init__(self, response: Any) -> None:
        self.response = response
        self.status = response.http_response.status_code


async def _send_azure_request(
    transport: Any, send: Callable[[Any], Awaitable[Any]], request: Any
) -> Any:
    body = request.http_request.body
    body_offset = body.tell() if hasattr(body, "seek") else None

    async def send_once() -> Any:
        if body_offset is not None:
            body.seek(body_offset)
        await transport.open()
        _disable_reconnection(transport.session)
        response = await send(request)
        # A truncated body must fail here, because `download_blob` has another retry loop for it.
        if not response.http_response.is_stream_consumed:
            if "x-ms-range" in request.http_request.headers:
                response.http_response._decompress = False  # a range is not a whole gzip stream
            await response.http_response.read()
        if response.http_response.status_code >= 400:
            raise _AzureStatusError(response)
        return response

    try:
        return await await_with_retries(send_once)
    except _AzureStatusError as error:
        return error.response  # the client raises its own exception for the status


class _AzureMixin(_AsyncFileSystem):  # type: ignore[misc]
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # adlfs's finalizers need fsspec's event loop, which an exit hook stops. Hooks run in
        # reverse order, and that of `weakref` is too late if it was registered before fsspec's.
        for reference in weakref.getweakrefs(self):
            if isinstance(reference.__callback__, weakref.finalize):
                atexit.register(reference.__callback__)

    def do_connect(self) -> None:
        """Connect, and modify the client's retry policy in place: adlfs has no option for it."""
        super().do_connect()
        policy = self.service_client._config.retry_policy
        policy.total_retries = 0
        transport = self.service_client._pipeline._transport
        policy.send = partial(_send_azure_request, transport, policy.send)


_MIXINS: dict[str, type] = {
    "HTTPFileSystem": _HttpMixin,
    "S3FileSystem": _S3Mixin,
    "GCSFileSystem": _GcsMixin,
    "AzureBlobFileSystem": _AzureMixin,
}


def resolve_protocol(protocol: str) -> str:
    """Return the protocol name of the subclass, or `protocol` if its file system has none."""
    import fsspec

    return _register_subclass(fsspec.get_filesystem_class(protocol)) or protocol


@cache
def _register_subclass(base: type) -> str | None:
    import fsspec

    for ancestor in base.__mro__:
        if mixin := _MIXINS.get(ancestor.__name__):
            protocol = f"vwjson-{id(base):x}"
            subclass = type(base.__name__, (mixin, base), {})
            fsspec.register_implementation(protocol, subclass, clobber=True)
            return protocol
    return None
