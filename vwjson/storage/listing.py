"""Expansion of a directory or a glob into its data files, on any store.

A glob is a sequence of path components. It is matched like a nondeterministic automaton: each
directory has a set of pattern indices, which are the components that its entries may match. The
index `len(pattern)` means that the whole glob has matched, and includes everything below.
"""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from vwjson.concurrency.scheduler import map_ordered
from vwjson.storage.backends.base import Entry

REJECTS_SUFFIX = ".rejects"
HIDDEN_FILE_PREFIX = ".vwjson-"  # The prefix of vwjson's temporary files and receipts.
WILDCARD = re.compile(r"[*?[]")

_RECURSIVE_WILDCARD = "**"
_BACKUP_SUFFIX = r"~|\.bak|\.orig|\.save|\.sw[op]"
_INCOMPLETE_SUFFIX = r"\._COPYING_|\.(?:tmp|part|partial|filepart|crdownload)"
_COMPRESSION_SUFFIX = r"\.(?:gz|gzip|zst|zstd|bz2|xz)"

_NON_DATA_NAME = re.compile(
    r"\..*|_[^=]*"  # Spark and pyarrow ignore these too; `_key=value` is a partition.
    r"|.*_\$folder\$"  # Hadoop's directory markers
    rf"|#.*#|.*({_BACKUP_SUFFIX}|{_INCOMPLETE_SUFFIX})|Thumbs\.db|desktop\.ini"
    rf"|.*{re.escape(REJECTS_SUFFIX)}",
    re.DOTALL | re.IGNORECASE,
)
_TRAILING_COMPRESSION_SUFFIX = re.compile(rf"{_COMPRESSION_SUFFIX}\Z", re.IGNORECASE)
_TRAILING_COPY_SUFFIXES = re.compile(
    rf"({_COMPRESSION_SUFFIX}|{_BACKUP_SUFFIX}|{_INCOMPLETE_SUFFIX})+\Z", re.IGNORECASE
)


class Listing(NamedTuple):
    """The result of `list_data_files`. All paths are relative to the root, and sorted.

    Attributes:
        files: The entry of each data file, by path.
        ignored: The paths that matched but were excluded. A directory's path ends with a slash.
    """

    files: dict[str, Entry]
    ignored: list[str]


class _Node(NamedTuple):
    """A file or directory that the traversal has reached."""

    entry: Entry
    relative_path: str  # Ends with a slash for any directory but the root.
    pattern_indices: frozenset[int]  # The components that the directory's entries may match.


def list_data_files(
    root: Entry,
    pattern: Sequence[str],
    list_entries: Callable[[str], list[Entry]],
    thread_count: int,
) -> Listing:
    """Return the data files below `root` that match the glob components in `pattern`.

    An empty `pattern` matches all data files. Exceptions from `list_entries` propagate, so that
    an unreadable directory is an error. Symlinks are followed last, and each target is visited
    once, so that a file is listed under its real name and a cycle terminates.
    """
    files: dict[str, Entry] = {}
    ignored: list[str] = []
    nodes = [_Node(root, "", _expand_recursive_wildcards({0}, pattern))]
    deferred_links: list[_Node] = []
    real_root = os.path.join(os.path.realpath(root.path), "")
    visited: set[tuple[str, frozenset[int] | None]] = set()
    is_following_link = False

    while nodes or deferred_links:
        if not nodes:
            nodes = [deferred_links.pop(0)]
            is_following_link = True

        directories = []
        for node in nodes:
            entry = node.entry
            if is_following_link:
                real_path = os.path.realpath(entry.path) + (os.sep if entry.is_directory else "")
            else:
                real_path = real_root + node.relative_path.replace("/", os.sep)
            key = (real_path, node.pattern_indices if entry.is_directory else None)
            if key in visited:
                ignored.append(node.relative_path)
            elif entry.is_directory:
                directories.append(node)
            else:
                files[node.relative_path] = entry
            visited.add(key)

        nodes = []
        directory_paths = [directory.entry.path for directory in directories]
        listings = map_ordered(list_entries, directory_paths, thread_count)
        for directory, entries in zip(directories, listings, strict=True):
            for child in _match_entries(directory, entries, pattern, ignored):
                if child.entry.is_link:
                    deferred_links.append(child)
                else:
                    nodes.append(child)
    return Listing(files=dict(sorted(files.items())), ignored=sorted(ignored))


def _match_entries(
    directory: _Node, entries: list[Entry], pattern: Sequence[str], ignored: list[str]
) -> Iterator[_Node]:
    """Yield the `entries` of `directory` to visit, and append excluded matches to `ignored`."""
    entry_names = {os.path.basename(entry.path) for entry in entries}
    subdirectory_paths = {entry.path for entry in entries if entry.is_directory}
    for entry in sorted(entries, key=lambda entry: entry.path):
        if entry.size == 0 and not entry.is_directory and entry.path in subdirectory_paths:
            continue  # The empty object is a directory marker.
        name = os.path.basename(entry.path)
        relative_path = directory.relative_path + name + ("/" if entry.is_directory else "")
        if not name:  # As in a local path, a double slash is equivalent to a single one.
            yield _Node(entry, relative_path, directory.pattern_indices)
            continue

        matched_indices = set()
        included_indices = set()
        for index in directory.pattern_indices:
            component = pattern[index] if index < len(pattern) else _RECURSIVE_WILDCARD
            # A component that is an existing name, such as `day[1].json`, is matched literally.
            is_match = (
                name == component if component in entry_names else fnmatchcase(name, component)
            )
            if not is_match:
                continue
            next_index = index if component == _RECURSIVE_WILDCARD else index + 1
            matched_indices.add(next_index)
            # A component such as `*.rejects` explicitly selects names that are otherwise excluded.
            # Opening a named pipe or a device could block forever.
            if (_is_data_name(name) or not _is_data_name(component)) and not entry.is_special:
                included_indices.add(next_index)

        pattern_indices = _expand_recursive_wildcards(included_indices, pattern)
        if _can_match(entry, pattern_indices, pattern):
            permissions = entry.permissions & directory.entry.permissions
            if permissions != entry.permissions:
                entry = entry._replace(permissions=permissions)
            yield _Node(entry, relative_path, pattern_indices)
        elif matched_indices and HIDDEN_FILE_PREFIX not in name:
            # The target of a broken symlink is unknown, and may be a directory.
            is_broken_link = entry.is_link and entry.size is None and not entry.is_special
            unfiltered_indices = _expand_recursive_wildcards(matched_indices, pattern)
            if is_broken_link or _can_match(entry, unfiltered_indices, pattern):
                ignored.append(relative_path)


def _is_data_name(name: str) -> bool:
    return not _NON_DATA_NAME.fullmatch(_TRAILING_COMPRESSION_SUFFIX.sub("", name))


def _can_match(entry: Entry, pattern_indices: frozenset[int], pattern: Sequence[str]) -> bool:
    """Return whether a file matches all of `pattern`, or a directory may contain such a file."""
    return bool(pattern_indices) if entry.is_directory else len(pattern) in pattern_indices


def _expand_recursive_wildcards(indices: set[int], pattern: Sequence[str]) -> frozenset[int]:
    """Add the index after each `**` in `indices`, because `**` also matches zero directories."""
    expanded_indices = set(indices)
    for index, component in enumerate(pattern):
        if component == _RECURSIVE_WILDCARD and index in expanded_indices:
            expanded_indices.add(index + 1)
    return frozenset(expanded_indices)


def find_duplicate_files(names: Sequence[str]) -> tuple[str, str] | None:
    """Return the first two names that differ only in their compression suffix, if any.

    `gzip -k` and log rotation leave such pairs.
    """
    names_by_stem: dict[str, str] = {}
    for name in names:
        first_name = names_by_stem.setdefault(_TRAILING_COMPRESSION_SUFFIX.sub("", name), name)
        if first_name != name:
            return first_name, name
    return None


def strip_copy_suffixes(name: str) -> str:
    """Remove the suffixes that a compressed copy, a backup or an incomplete copy adds."""
    return _TRAILING_COPY_SUFFIXES.sub("", name)
