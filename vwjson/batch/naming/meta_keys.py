"""Check that some event of an input has each metadata key that a user asks for."""

from collections.abc import Iterable, Iterator
from difflib import get_close_matches

import numpy as np

from vwjson.batch.ragged import Maps
from vwjson.core._core import Columns, MetaItems

type MetaPath = tuple[str | int, ...]

# The search for the nearest key decodes metadata in Python, so it is limited to a sample.
_MAX_SAMPLED_EVENTS = 1000
_MAX_KNOWN_PATHS = 2000
_MAX_LISTED_KEYS = 10


def encode_meta_path(path: MetaPath) -> tuple[bytes | int, ...]:
    return tuple(
        step.encode(errors="surrogatepass") if isinstance(step, str) else step for step in path
    )


def format_column_name(path: MetaPath) -> str:
    return ".".join(map(str, path))


class MetaKeyCheck:
    """Searches all the batches of an input, and then raises for a path that no event had."""

    def __init__(self, paths: Iterable[MetaPath]) -> None:
        self._unmatched_paths = list(paths)
        self._known_paths: dict[str, MetaPath] = {}  # By column name.
        self._sampled_event_count = 0

    def search_batch(self, columns: Columns, meta: Maps) -> None:
        """A key whose value is null counts as present."""
        self._unmatched_paths = [
            path for path in self._unmatched_paths if not _has_path(columns, path)
        ]
        sample_size = min(len(columns), _MAX_SAMPLED_EVENTS - self._sampled_event_count)
        if not (self._unmatched_paths and sample_size):
            return
        self._sampled_event_count += sample_size
        depth = max(format_column_name(path).count(".") + 1 for path in self._unmatched_paths)
        for event in np.linspace(0, len(columns) - 1, sample_size, dtype=np.int64).tolist():
            for path in _generate_paths(meta[event], depth):
                if len(self._known_paths) >= _MAX_KNOWN_PATHS:
                    return
                self._known_paths.setdefault(format_column_name(path), path)

    def raise_if_missing(self) -> None:
        """Raise `ValueError` for the first unmatched path, unless the input had no events."""
        if self._unmatched_paths and self._sampled_event_count:
            path = self._unmatched_paths[0]
            message = f"no event has the metadata key {_format_key(path)}"
            raise ValueError("; ".join([message, *self._generate_hints(path)]))

    def _generate_hints(self, path: MetaPath) -> Iterator[str]:
        name = format_column_name(path)
        paths = {known.casefold(): known_path for known, known_path in self._known_paths.items()}
        matches = get_close_matches(name.casefold(), paths, n=1)
        keys = [repr(known[0]) for known in self._known_paths.values() if len(known) == 1]
        if matches:
            yield f"did you mean {_format_key(paths[matches[0]])}?"
        elif keys:
            ellipsis = ", ..." if len(keys) > _MAX_LISTED_KEYS else ""
            yield f"the keys include {', '.join(keys[:_MAX_LISTED_KEYS])}{ellipsis}"
        if len(path) == 1 and ("|" in name or not matches):
            yield f"Select(meta=[{name!r}]) (--meta) copies a feature into the metadata"


def _has_path(columns: Columns, path: MetaPath) -> bool:
    no_events = np.empty(0, np.int64)
    items = MetaItems(
        columns, no_events, encode_meta_path(path), splits_lists=False, serializes_values=False
    )
    return items.has_path(columns)


def _generate_paths(value: object, depth: int) -> Iterator[MetaPath]:
    """Yield the paths in `value` of at most `depth` steps. A list contributes its first item."""
    children: Iterable[tuple[str | int, object]] = ()
    if depth and isinstance(value, dict):
        children = value.items()
    elif depth and isinstance(value, list):
        children = enumerate(value[:1])
    for step, child in children:
        yield (step,)
        for path in _generate_paths(child, depth - 1):
            yield (step, *path)


def _format_key(path: MetaPath) -> str:
    return repr(path[0] if len(path) == 1 else path)
