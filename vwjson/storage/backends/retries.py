"""The retry policy for HTTP, S3, Azure and GCS. Only the outermost retry loop is active."""

import errno
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from vwjson.storage.backends.base import ByteChunks
from vwjson.storage.backends.error_classification import classify_error

BACKOFF_SECONDS = (0.1, 0.3, 1, 3)  # the delay before each retry
_MAX_BACKOFF_RESETS = 200

# fsspec's event loop runs a coroutine in a copy of the calling thread's context.
_is_in_retry_loop = ContextVar("is_in_retry_loop", default=False)


class RetryState:
    """The retries that remain for one request.

    The backoff restarts if another request has succeeded since the previous failure, because the
    server may only be limiting the number of concurrent connections.
    """

    _last_success_time = 0.0

    def __init__(self) -> None:
        self._delays = iter(BACKOFF_SECONDS)
        self._reset_count = 0
        self._last_failure_time = float("inf")

    @classmethod
    def record_success(cls) -> None:
        cls._last_success_time = time.monotonic()

    def get_delay_or_raise(self, error: Exception) -> float:
        """Return the seconds until the next attempt, or raise `error` if there is none."""
        has_other_success = RetryState._last_success_time > self._last_failure_time
        if has_other_success and self._reset_count < _MAX_BACKOFF_RESETS:
            self._delays = iter(BACKOFF_SECONDS[1:])
            self._reset_count += 1
        self._last_failure_time = time.monotonic()
        delay = next(self._delays, None)
        if delay is None or classify_error(error) != errno.EIO:
            raise error
        return delay


@contextmanager
def _disable_nested_retries() -> Iterator[None]:
    token = _is_in_retry_loop.set(True)
    try:
        yield
    finally:
        _is_in_retry_loop.reset(token)


def call_with_retries[T](request: Callable[..., T], *args: object) -> T:
    """Return `request(*args)`, retrying with backoff after an error classified as `EIO`."""
    if _is_in_retry_loop.get():
        return request(*args)
    state = RetryState()
    while True:
        try:
            with _disable_nested_retries():
                result = request(*args)
        except Exception as error:
            delay = state.get_delay_or_raise(error)
        else:
            RetryState.record_success()
            return result
        time.sleep(delay)


async def await_with_retries[T](
    request: Callable[..., Awaitable[T]], /, *args: object, **kwargs: object
) -> T:
    """Like `call_with_retries`, for a coroutine function."""
    import asyncio

    if _is_in_retry_loop.get():
        return await request(*args, **kwargs)
    state = RetryState()
    while True:
        try:
            with _disable_nested_retries():
                result = await request(*args, **kwargs)
        except Exception as error:
            delay = state.get_delay_or_raise(error)
        else:
            RetryState.record_success()
            return result
        await asyncio.sleep(delay)


def read_with_retries(read_from: Callable[[int], ByteChunks]) -> ByteChunks:
    """Yield `read_from(0)`, and resume at the offset of a failure. New bytes reset the backoff."""
    offset = 0
    state = RetryState()
    while True:
        chunks = filter(None, read_from(offset))
        try:
            while True:
                with _disable_nested_retries():
                    chunk = next(chunks, None)
                if chunk is None:
                    RetryState.record_success()
                    return
                offset += len(chunk)
                state = RetryState()
                yield chunk
        except OSError as error:
            delay = state.get_delay_or_raise(error)
        time.sleep(delay)
