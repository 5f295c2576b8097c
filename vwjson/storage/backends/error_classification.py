"""Classification of the exceptions of the storage clients, which share no hierarchy."""

import errno

HTTP_NOT_FOUND = 404
HTTP_RANGE_NOT_SATISFIABLE = 416

_HTTP_NOT_IMPLEMENTED = 501
_TRANSIENT_CLIENT_STATUSES = (408, 425, 429)
# Matched by name, because the libraries that define them are optional.
_CONFIGURATION_ERRORS = {
    "ClientAuthenticationError",
    "NoCredentialsError",
    "ParamValidationError",
    "PartialCredentialsError",
    "TooManyRedirects",
}


def get_http_status(error: BaseException) -> int | None:
    """Return the error status in an exception of aiohttp, Azure or gcsfs."""
    for attribute in ("status", "status_code", "code"):
        status = getattr(error, attribute, None)
        if isinstance(status, int):
            return status if status >= 400 else None
    return None


def _get_s3_status(error: BaseException) -> int | None:
    """Return the error status in an exception of s3fs, whose `__cause__` is from botocore."""
    response = getattr(error.__cause__, "response", None)
    if not isinstance(response, dict):
        return None
    if response.get("Error", {}).get("Code") in ("RequestTimeout", "XAmzContentSHA256Mismatch"):
        return 408  # S3 reports an interrupted upload with status 400
    status: int = response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
    return status if status >= 400 else None


def classify_error(error: BaseException) -> int:
    """Return `ENOENT`, `EACCES`, `ESTALE`, `EINVAL`, or `EIO` if a retry may succeed."""
    status = get_http_status(error) or _get_s3_status(error)
    if isinstance(error, FileNotFoundError) or status == HTTP_NOT_FOUND:
        return errno.ENOENT
    if isinstance(error, PermissionError) or status in (401, 403):
        return errno.EACCES
    if status:
        is_server_error = status >= 500 and status != _HTTP_NOT_IMPLEMENTED
        is_transient = is_server_error or status in _TRANSIENT_CLIENT_STATUSES
        return errno.EIO if is_transient else errno.EINVAL
    if isinstance(error, OSError):
        if str(error).startswith("Forbidden: "):  # gcsfs's exception for status 403
            return errno.EACCES
        if error.errno in (errno.ESTALE, errno.EINVAL):
            return error.errno
    if isinstance(error, (TypeError, ValueError)) or type(error).__name__ in _CONFIGURATION_ERRORS:
        return errno.EINVAL
    return errno.EIO
