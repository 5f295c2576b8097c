"""Creation of the fsspec file system for a URL or a chain of URLs."""

import re
from collections.abc import Mapping
from typing import Any

from vwjson.errors import import_extra
from vwjson.storage.backends.base import FileSystem
from vwjson.storage.backends.filesystems import resolve_protocol
from vwjson.storage.urls import IPV6_HOST, is_http, split_chain, split_http_url

PROTOCOL_SYNONYMS = ({"az", "abfs", "abfss"}, {"gs", "gcs"}, {"s3", "s3a"})

# For each protocol, the client's module and the extra that installs it.
_CLIENT_EXTRAS = {
    "s3": ("s3fs", "s3"),
    "az": ("adlfs", "azure"),
    "abfs": ("adlfs", "azure"),
    "abfss": ("adlfs", "azure"),
    "gs": ("gcsfs", "gcs"),
    "gcs": ("gcsfs", "gcs"),
}
_SOCKET_PROTOCOLS = {"ftp", "sftp", "smb", "ssh"}  # Their `host` option must have no brackets.


def import_clients(url: str) -> None:
    """Raise an ImportError that names the extra to install, if `url` needs a missing library."""
    import_extra("fsspec", "remote")
    links = split_chain(url)
    for protocol in _CLIENT_EXTRAS.keys() & map(_get_protocol, links):
        import_extra(*_CLIENT_EXTRAS[protocol])
    if is_http(links[-1]):
        import_extra("aiohttp", "remote")


def create_filesystem(
    url: str, storage_options: Mapping[str, object], **overrides: object
) -> tuple[FileSystem, str]:
    """Return the file system and the path of `url` in it. `overrides` apply to the last link."""
    import fsspec

    links = split_chain(url)
    protocols = [_get_protocol(link) for link in links]
    options = _select_options(storage_options, protocols)
    target_options = options.pop(protocols[-1], {})
    if len(links) == 1:
        target_options = options | target_options
        options = {}
    target_options |= overrides
    target_protocol = resolve_protocol(protocols[-1])
    if is_http(url):
        client_options = target_options.get("client_kwargs") or {}
        target_options["client_kwargs"] = {**client_options, "auto_decompress": False}
        return fsspec.filesystem(target_protocol, **target_options), url
    if is_http(links[-1]):
        links[-1], target_options["url_aliases"] = _create_http_alias(links[-1])
    elif address := IPV6_HOST.search(links[-1]):
        links[-1], host_options = _remove_ipv6_separator(links[-1], address)
        target_options = host_options | target_options
    if target_protocol != protocols[-1]:
        options["protocol"] = target_protocol  # fsspec applies this to the last link
    options[target_protocol] = target_options
    filesystem, path = fsspec.core.url_to_fs("::".join(links), **options)
    return filesystem, path


def _get_protocol(link: str) -> str:
    import fsspec

    protocol, separator, _ = link.partition("://")
    return protocol if separator or protocol in fsspec.available_protocols() else "file"


def _select_options(storage_options: Mapping[str, object], protocols: list[str]) -> dict[str, Any]:
    """Return the options that apply to `protocols`.

    Options nested under any other protocol are dropped: they are for the other side of a migration.
    """
    import fsspec

    known_protocols = {*fsspec.available_protocols(), *protocols}
    options: dict[str, Any] = {}
    for key, value in storage_options.items():
        if not (key in known_protocols and isinstance(value, dict)):
            options[key] = value
            continue
        synonyms = next((names for names in PROTOCOL_SYNONYMS if key in names), {key})
        for protocol in synonyms.intersection(protocols):
            options[protocol] = dict(value)  # Copied, because fsspec modifies it.
    return options


def _create_http_alias(url: str) -> tuple[str, dict[str, str]]:
    """Return a URL without login, query or `::`, and the `url_aliases` that restore them.

    The outer links of a chain split their target at `::`, and a cache writes it to its metadata.
    """
    from hashlib import sha256

    if not re.search(r"[@?#]|::", url):
        return url, {}
    origin, target = split_http_url(url)
    path, _, query = target.partition("?")
    scheme, _, authority = origin.partition("://")
    _, _, host = authority.rpartition("@")
    digest = sha256(f"{host}?{query}".encode(errors="replace")).hexdigest()[:32]
    alias_origin = f"{scheme}://{digest}.invalid"
    alias = alias_origin + path.replace("::", "%3A%3A")
    return alias, {alias: origin + target, alias_origin: origin}


def _remove_ipv6_separator(link: str, address: re.Match[str]) -> tuple[str, dict[str, object]]:
    """Return an equivalent link without `::`, and the options that it needs."""
    from ipaddress import IPv6Address

    import fsspec

    protocol = _get_protocol(link)
    if protocol in _SOCKET_PROTOCOLS:
        filesystem_class = fsspec.get_filesystem_class(protocol)
        options = filesystem_class._get_kwargs_from_urls(link)
        options["host"] = address[0].strip("[]").replace("%25", "%")
        return f"{protocol}://{filesystem_class._strip_protocol(link)}", options
    start, end = address.span(1)
    return link[:start] + IPv6Address(address[1]).exploded + link[end:], {}
