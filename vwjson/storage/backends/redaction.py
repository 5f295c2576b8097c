"""Redaction of secrets in the exceptions, log records and warnings of the storage clients.

The logging and warning hooks are process-wide, but act only inside `redact_diagnostics`. Its
context variable follows a call onto fsspec's event loop, and is unset for all other code.
"""

import os
import re
import sys
import warnings
from base64 import b64encode
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

from vwjson.storage.urls import (
    REDACTED,
    encode_request_target,
    find_logins,
    find_queries,
    redact_urls_in_message,
)

if TYPE_CHECKING:
    from logging import LogRecord

type Redactor = Callable[[str], str]

_SECRET_NAME = re.compile(
    r"auth|connection|cookie|credential|header|key|pass|secret|sig|token|^params$", re.I
)
_SECRET_FIELD = re.compile(
    r"""((?:authorization|cookie)['"]?\s*[:=,]\s*b?['"]?)[^'"\r\n]+"""
    r"""|((?:key|password|secret|sig|signature|token)(?:=|['"]:\s*b?['"]))[^\s'"&;]+""",
    re.I,
)
# A shorter secret is redacted only as a whole word, and a shorter part of a secret is ignored.
_MIN_SUBSTRING_LENGTH = 6
# Below WARNING these log whole requests and responses, with credentials unknown to vwjson.
_CLIENT_LOGGERS = {
    "aiobotocore",
    "boto3",
    "botocore",
    "s3fs",
    "adlfs",
    "azure",
    "msal",
    "gcsfs",
    "google",
    "oauthlib",
    "requests_oauthlib",
    "urllib3",
}
_WITHHELD_MESSAGE = "message withheld by vwjson, because it may contain credentials"

_active_redactor: ContextVar[Redactor | None] = ContextVar("active_redactor", default=None)


def redact_secrets(text: str, url: str, storage_options: Mapping[str, object]) -> str:
    """Return a client's message without the secrets of `url`, the options and the environment."""
    for secret in sorted(_collect_secrets(url, storage_options), key=len, reverse=True):
        if len(secret) >= _MIN_SUBSTRING_LENGTH:
            text = text.replace(secret, REDACTED)
        else:
            text = re.sub(rf"(?<![\w.]){re.escape(secret)}(?!\.?\w)", REDACTED, text)
    return _SECRET_FIELD.sub(rf"\1\2{REDACTED}", redact_urls_in_message(text))


def _collect_secrets(url: str, storage_options: Mapping[str, object]) -> set[str]:
    """Return each secret in every encoding in which a client may quote it."""
    fsspec_config = getattr(sys.modules.get("fsspec.config"), "conf", {})
    secrets = {*_find_secret_values([storage_options, fsspec_config]), *find_queries(url)}
    for login in find_logins(url):
        password = login.split(":", 1)[-1]
        # A URL parser that splits a password at a delimiter quotes the fragment in its error.
        secrets |= {password, *re.split(r"[/:?#]", password)}
        basic_login = unquote(login if ":" in login else f"{login}:")
        secrets.add(b64encode(basic_login.encode("latin-1", "replace")).decode())
    # Query strings, connection strings and headers are also quoted one value at a time.
    parts = set(_find_secret_values(dict(os.environ)))
    for secret in secrets | parts:
        parts.update(part.split("=", 1)[-1] for part in re.split(r"[&;\s]", secret))
    secrets |= {part for part in parts if len(part) >= _MIN_SUBSTRING_LENGTH}
    return {
        encoded
        for secret in secrets
        for encoded in (
            secret,
            unquote(secret),
            quote(secret, safe="", errors="replace"),
            encode_request_target(secret),
            repr(secret)[1:-1],
        )
        if encoded.strip()
    }


def _find_secret_values(value: object, *, is_secret: bool = False) -> Iterator[str]:
    """Yield the strings nested in `value` under a secret key, and the passwords of its URLs."""
    if isinstance(value, Mapping):
        for key, item in value.items():
            has_secret_name = _SECRET_NAME.search(str(key)) is not None
            yield from _find_secret_values(item, is_secret=is_secret or has_secret_name)
    elif isinstance(value, (list, tuple)):
        for item in value:
            yield from _find_secret_values(item, is_secret=is_secret)
    elif is_secret and isinstance(value, (str, bytes)):
        yield os.fsdecode(value)
    elif isinstance(value, str):  # an endpoint or a proxy may have a login
        yield from (login.split(":", 1)[-1] for login in find_logins(value))


class _RedactingRecordFactory:
    def __init__(self, create_record: Callable[..., LogRecord]) -> None:
        self._create_record = create_record

    def __call__(self, *args: object, **kwargs: object) -> LogRecord:
        record = self._create_record(*args, **kwargs)
        if redact := _active_redactor.get():
            _redact_record(record, redact)
        return record


def _redact_record(record: LogRecord, redact: Redactor) -> None:
    import logging
    import traceback

    if str(record.name).partition(".")[0] in _CLIENT_LOGGERS and record.levelno < logging.WARNING:
        record.msg = _WITHHELD_MESSAGE
        record.args = ()
        record.exc_info = None
        return
    try:
        message = record.getMessage()
    except Exception:  # logging would print the arguments that do not match the format
        message = f"{record.msg} {record.args!r}"
    redacted_message = redact(message)
    # The repr of an argument can hold more than its str, such as a request's headers.
    arguments = repr(record.args)
    if redacted_message != message or redact(arguments) != arguments:
        record.msg = redacted_message
        record.args = ()
    if record.exc_info:
        # Formatters print `exc_text` in place of the exception, whose attributes hold secrets.
        record.exc_text = redact("".join(traceback.format_exception(*record.exc_info))).rstrip()
        record.exc_info = None


class _RedactingWarningHook:
    def __init__(self, show_warning: Callable[..., None]) -> None:
        self._show_warning = show_warning

    def __call__(self, message: Warning | str, *args: object, **kwargs: object) -> None:
        redact = _active_redactor.get()
        if redact and (redacted_message := redact(str(message))) != str(message):
            message = redacted_message
        self._show_warning(message, *args, **kwargs)


def _install_hooks() -> None:
    """Wrap the current hooks. The application may have replaced them since the last call."""
    import logging

    if not isinstance(factory := logging.getLogRecordFactory(), _RedactingRecordFactory):
        logging.setLogRecordFactory(_RedactingRecordFactory(factory))
    if not isinstance(show_warning := warnings.showwarning, _RedactingWarningHook):
        warnings.showwarning = _RedactingWarningHook(show_warning)


@contextmanager
def redact_diagnostics(redact: Redactor) -> Iterator[None]:
    """Apply `redact` to the log records and warnings of the block, which must not yield."""
    _install_hooks()
    token = _active_redactor.set(redact)
    try:
        yield
    finally:
        _active_redactor.reset(token)
