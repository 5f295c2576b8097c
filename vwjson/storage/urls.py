"""String operations on URLs: detection, splitting, percent-encoding and redaction."""

import os
import re
from typing import NamedTuple
from urllib.parse import quote

REDACTED = "***"
IPV6_HOST = re.compile(
    r"(?:(?<=://)|(?<=@))\[([\da-fA-F.]*:[\da-fA-F:.]+)(%[\w.~-]+)?\](?=[:/?#]|$)"
)

_URL = re.compile(r"[A-Za-z][\w+.-]+(://|::)")
_CHAIN_TOKEN = re.compile(rf"{IPV6_HOST.pattern}|::")
_HTTP_URL = re.compile(r"([^/]*//[^/?#]*)([^#]*)")
_UNENCODED = re.compile(r"%(?![\da-fA-F]{2})|[^\w%!$&'()*+,./:;=?@\[\]~-]+", re.ASCII)


class _SecretPatterns(NamedTuple):
    login: re.Pattern[str]
    query: re.Pattern[str]


def _compile_secret_patterns(terminators: str) -> _SecretPatterns:
    """Compile the patterns for URLs that end at `terminators`, the body of a character class."""
    login = (
        # In other schemes, a name without a password before the @ may be a container.
        rf"(?:(?<=http://)|(?<=https://))[^/?#{terminators}]*(?=@)"
        # A password may contain / or @.
        rf"|(?<=://)[^/@:?\[{terminators}]*:(?!:|\d+[/?#])"
        rf"[^@{terminators}]*(?:@[^/@?{terminators}]*)*(?=@)"
    )
    http_prefix = rf"https?://[^?#{terminators}]*(?:\?|#(?=[\w.-]+=))"
    # In other schemes, ? may be a wildcard, so it starts a query only before `key=`.
    other_prefix = rf"://(?:(?!://)[^{terminators}])*?\?(?=[\w.-]+=)"
    query = rf"({http_prefix}|{other_prefix})([^{terminators}]*)"
    return _SecretPatterns(re.compile(login, re.I), re.compile(query, re.I))


_URL_SECRETS = _compile_secret_patterns(r"\0")
_MESSAGE_SECRETS = _compile_secret_patterns(r"\s")


def to_path_or_url(name: str | os.PathLike[str]) -> str:
    """Return `name` as a string. A `file://` URL is converted to a path, to behave like one."""
    name = os.fspath(name)
    return name if "::" in name else name.removeprefix("file://")


def is_url(name: str) -> bool:
    return _URL.match(name) is not None


def is_http(name: str) -> bool:
    return name.startswith(("http://", "https://"))


def split_chain(url: str) -> list[str]:
    """Return the links of an fsspec chain. `::` in an IPv6 address or an HTTP URL is literal."""
    links = []
    start = 0
    for token in _CHAIN_TOKEN.finditer(url):
        if token[0] == "::" and not is_http(url[start:]):
            links.append(url[start : token.start()])
            start = token.end()
    return [*links, url[start:]]


def split_http_url(url: str) -> tuple[str, str]:
    """Return the scheme with the authority, and the path with the query."""
    match = _HTTP_URL.match(url)
    if match is None:
        raise ValueError(f"expected an absolute URL, got {redact_url(url)!r}")
    return match[1], match[2]


def encode_request_target(target: str) -> str:
    """Percent-encode only the characters that RFC 3986 does not allow in a path or a query."""
    return _UNENCODED.sub(lambda match: quote(match[0], errors="surrogateescape"), target)


def redact_url(text: str) -> str:
    """Replace the login and the query of each URL in `text`. A query often has a signature.

    If `text` starts with a URL, that URL may contain whitespace.
    """
    return _redact_matches(text, _URL_SECRETS if is_url(text) else _MESSAGE_SECRETS)


def redact_urls_in_message(message: str) -> str:
    """Like `redact_url`, but whitespace ends a URL even at the start of `message`."""
    return _redact_matches(message, _MESSAGE_SECRETS)


def _redact_matches(text: str, patterns: _SecretPatterns) -> str:
    return patterns.query.sub(rf"\1{REDACTED}", patterns.login.sub(REDACTED, text))


def find_logins(url: str) -> list[str]:
    return _URL_SECRETS.login.findall(url)


def find_queries(url: str) -> list[str]:
    return [query for _, query in _URL_SECRETS.query.findall(_URL_SECRETS.login.sub(REDACTED, url))]
