"""Resolving the `source` argument: paths, globs, directories, URLs, streams and tables."""

import errno
import io
import os
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import IO, NamedTuple, Union, cast
from urllib.parse import unquote, urlsplit

from vwjson.concurrency.scheduler import map_ordered
from vwjson.errors import escape_unprintable
from vwjson.sources.duplicates import reject_copies, remove_redundant_links
from vwjson.sources.tables import ArrowStream, BatchLike, Table, is_batch, is_table
from vwjson.sources.types import (
    BatchSource,
    LocalFile,
    RemoteFile,
    Source,
    SourceList,
    Stream,
    TableSource,
)
from vwjson.storage.backends.base import Entry, LocalStore
from vwjson.storage.backends.error_classification import classify_error
from vwjson.storage.backends.remote import MAX_CONCURRENT_REQUESTS, RemoteLocation
from vwjson.storage.listing import WILDCARD, find_duplicate_files, list_data_files
from vwjson.storage.operations import StorageOptions
from vwjson.storage.permissions import WORLD_READABLE, ReadPermissions
from vwjson.storage.urls import IPV6_HOST, REDACTED, is_url, redact_url, split_chain, to_path_or_url

SourceLike = Union[
    str,
    "os.PathLike[str]",
    IO[bytes],
    ArrowStream,
    BatchLike,
    Iterable[Mapping[str, object]],
    Iterable["SourceLike"],
]

_MAX_IGNORED_NAMES_IN_MESSAGE = 5
_MAX_TEXT_LENGTH_IN_MESSAGE = 40


class _Glob(NamedTuple):
    base_directory: str  # What precedes the first component with a wildcard, including the slash.
    components: list[str]


def find_sources(source: SourceLike, storage_options: StorageOptions = None) -> SourceList:
    """Return the inputs that `source` names, in order. A directory or glob is sorted by name."""
    if isinstance(source, (str, os.PathLike)):
        return _find_by_name(source, storage_options)
    type_name = type(source).__name__
    if is_table(source):
        return SourceList([TableSource(name=f"<{type_name}>", table=Table.from_frame(source))])
    if is_batch(source):
        return SourceList([BatchSource(name="<Batch>", batch=source)])
    if isinstance(source, Mapping):
        raise TypeError(
            f"source is a {type_name}, which is a single event; pass it to vwjson.parse"
        )
    if hasattr(source, "read"):
        name = getattr(source, "name", None)
        if not isinstance(name, str):
            name = "<stream>"
        file = cast("IO[bytes]", source)
        return SourceList([_make_stream_source(file, name, os.path.basename(name))])
    if isinstance(source, (bytes, bytearray, memoryview)) or not isinstance(source, Iterable):
        hint = "vwjson.parse reads data in memory"
        if hasattr(source, "collect"):
            hint = "call its collect()"
        raise TypeError(
            f"source must be a path, a URL, a binary file or a table, got {type_name}; {hint}"
        )
    items: list[object] = list(source)
    if items and isinstance(items[0], Mapping):
        return SourceList([TableSource(name="<dicts>", table=Table.from_dicts(items))])
    return _find_in_list(cast("list[SourceLike]", items), storage_options)


def _find_by_name(path: str | os.PathLike[str], storage_options: StorageOptions) -> SourceList:
    if path == "-":
        return SourceList([_make_stream_source(sys.stdin.buffer, "<stdin>", "stdin")])
    name = to_path_or_url(path)
    if not is_url(name):
        return _find_local_files(name)
    remote = RemoteLocation(name, storage_options)
    return _find_http_file(remote) if remote.is_http else _find_remote_files(remote)


def _find_in_list(items: list[SourceLike], storage_options: StorageOptions) -> SourceList:
    is_concurrent = all(
        isinstance(item, str) and RemoteLocation(item, None).is_concurrent for item in items
    )
    thread_count = MAX_CONCURRENT_REQUESTS if is_concurrent else 1
    find_item_sources = partial(find_sources, storage_options=storage_options)
    sources = SourceList()
    for item_sources in map_ordered(find_item_sources, items, thread_count):
        sources += item_sources
        sources.ignored_files += item_sources.ignored_files
    sources = remove_redundant_links(sources)
    reject_copies(sources)
    return sources


def _make_stream_source(file: IO[bytes], name: str, relative_path: str) -> Stream:
    if isinstance(file, io.TextIOBase):
        raise TypeError(
            "source is a text file; open it in binary mode ('rb'), or pass its text to vwjson.parse"
        )
    if is_url(name):  # A library has opened the file from a URL.
        name = redact_url(name)
        relative_path = _get_last_component(_strip_query(name))
    permissions = WORLD_READABLE
    with suppress(OSError, AttributeError):
        permissions = ReadPermissions.from_stat(os.fstat(file.fileno()))
    return Stream(name=name, relative_path=relative_path, permissions=permissions, file=file)


def _find_local_files(name: str) -> SourceList:
    disk = LocalStore()
    if name.lstrip().startswith("{") and not os.path.exists(name):
        message = "No such file (vwjson.parse reads text in memory)"
        raise FileNotFoundError(errno.ENOENT, message, name[:_MAX_TEXT_LENGTH_IN_MESSAGE])
    pattern: list[str] = []
    if os.path.lexists(name) or not WILDCARD.search(name):
        root_entry = disk.get_entry(name)
        if not root_entry.is_directory:
            base_name = os.path.basename(name)
            if root_entry.is_special:
                return SourceList([Stream(name=name, relative_path=base_name)])
            return SourceList([LocalFile.from_entry(root_entry, base_name)])
    else:
        base_directory, pattern = _split_glob(name.replace(os.sep, "/"))
        root_entry = disk.get_entry(base_directory or ".")._replace(path=base_directory)

    def make_source(relative_path: str, entry: Entry) -> Source:
        if entry.size is None:
            os.stat(entry.path)  # Raises for a broken link.
        return LocalFile.from_entry(entry, relative_path)

    return _find_in_directory(
        name,
        root_entry,
        pattern,
        list_children=disk.list_entries,
        make_source=make_source,
        thread_count=1,
    )


def _find_http_file(remote: RemoteLocation) -> SourceList:
    """An HTTP URL names one file: "?" starts a query, and directories cannot be listed."""
    with remote.open_store() as (store, path):
        relative_path = _get_last_component(unquote(urlsplit(path).path))
        return SourceList([RemoteFile.from_entry(remote, store.get_entry(path), relative_path)])


def _find_remote_files(remote: RemoteLocation) -> SourceList:
    pattern: list[str] = []
    with remote.open_store() as (store, path):
        try:
            root_entry = store.get_entry(path)
        except Exception as error:
            # After a transient failure it is unknown whether a file has this literal name.
            is_transient = remote.is_concurrent and classify_error(error) == errno.EIO
            if is_transient or not WILDCARD.search(path):
                raise
            base_directory, pattern = _split_glob(path)
            root_entry = Entry(base_directory.rstrip("/"), is_directory=True)
    if not root_entry.is_directory:
        # Some file systems keep the query in the path, and outputs are named after `relative_path`.
        has_query = not remote.is_concurrent and remote.name.endswith(f"?{REDACTED}")
        file_path = _strip_query(root_entry.path) if has_query else root_entry.path
        relative_path = _get_last_component(file_path)
        return SourceList([RemoteFile.from_entry(remote, root_entry, relative_path)])
    url_prefix = get_directory_prefix(remote.name, is_glob=bool(pattern))

    def list_children(directory: str) -> list[Entry]:
        relative_path = directory.strip("/").removeprefix(root_entry.path.strip("/")).lstrip("/")
        with remote.with_name(url_prefix + relative_path).open_store() as (store, _):
            return store.list_entries(directory)

    def make_source(relative_path: str, entry: Entry) -> Source:
        file_remote = remote.with_name(url_prefix + relative_path)
        return RemoteFile.from_entry(file_remote, entry, relative_path)

    return _find_in_directory(
        remote.name,
        root_entry,
        pattern,
        list_children=list_children,
        make_source=make_source,
        thread_count=MAX_CONCURRENT_REQUESTS,
    )


def get_directory_prefix(name: str, is_glob: bool) -> str:
    """Return the prefix of the files under the redacted URL `name`, with its protocol and host."""
    # Neither a redacted login nor an IPv6 address is a wildcard.
    prefix = re.match(rf".*?://(?:{re.escape(REDACTED)}@)?(?:{IPV6_HOST.pattern})?|", name)
    assert prefix
    path = split_chain(name[prefix.end() :])[0]
    directory = _split_glob(path).base_directory if is_glob else path.rstrip("/") + "/"
    return prefix.group() + directory


def _strip_query(url: str) -> str:
    return url.partition("?")[0]


def _get_last_component(path: str) -> str:
    return path.rpartition("/")[2]


def _split_glob(glob: str) -> _Glob:
    literal_prefix = WILDCARD.split(glob)[0]
    base_directory = re.sub(r"[^/]*$", "", literal_prefix)
    pattern = glob.removeprefix(base_directory)
    components = [component for component in pattern.split("/") if component not in ("", ".")]
    if glob.endswith("/"):
        components.append("*")
    return _Glob(base_directory, components)


def _find_in_directory(
    name: str,
    root_entry: Entry,
    pattern: list[str],
    *,
    list_children: Callable[[str], list[Entry]],
    make_source: Callable[[str, Entry], Source],
    thread_count: int,
) -> SourceList:
    """Return the data files under `root_entry` that match `pattern`, or all if it is empty."""
    import logging

    entries, ignored_paths = list_data_files(root_entry, pattern, list_children, thread_count)
    if not entries:
        message = "No files found"
        if any(ignored_paths):
            message += f"; {_describe_ignored_paths(ignored_paths)}"
        raise FileNotFoundError(errno.ENOENT, message, name)
    sources = SourceList(make_source(path, entry) for path, entry in entries.items())
    if duplicate_names := find_duplicate_files([source.name for source in sources]):
        raise ValueError(
            f"{duplicate_names[0]} and {duplicate_names[1]} may hold the same events: remove one, "
            "or if they are different logs, pass each by name"
        )
    if ignored_paths:
        logger = logging.getLogger("vwjson")
        logger.info("%s: %s", escape_unprintable(name), _describe_ignored_paths(ignored_paths))
        prefix = sources[0].name[: -len(sources[0].relative_path)]
        sources.ignored_files = [prefix + relative_path for relative_path in ignored_paths]
    return sources


def _describe_ignored_paths(paths: list[str]) -> str:
    examples = ", ".join(paths[:_MAX_IGNORED_NAMES_IN_MESSAGE])
    if len(paths) > _MAX_IGNORED_NAMES_IN_MESSAGE:
        examples += ", ..."
    return escape_unprintable(f"ignored {len(paths):,} of its files and directories: {examples}")
