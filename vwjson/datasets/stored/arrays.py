"""A stored batch as NumPy arrays: an npz file, which is loaded whole, or a `Batch` in memory."""

from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from vwjson.batch.arrays import to_named_arrays
from vwjson.batch.batch import Batch
from vwjson.core._core import StoredEvents
from vwjson.datasets.stored.base import (
    StoredDescription,
    StoredMetadata,
    StoredPart,
    make_stored_error,
    open_seekable_file,
    translate_corruption_errors,
)
from vwjson.datasets.stored.npz import read_npz
from vwjson.labels.model import Role
from vwjson.sources.types import BatchSource, Source

type _ArraysByName = dict[str, NDArray[Any]]


class StoredArrays:
    """A `StoredSource` with a single part."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.is_mapped = isinstance(source, BatchSource)
        arrays = self._load_arrays()
        self._cached_arrays: _ArraysByName | None = arrays  # Until the first `load_part`.
        with translate_corruption_errors(source):
            if "format_version" not in arrays:
                raise make_stored_error(source, "an npz file that vwjson wrote", "another")
            metadata = {name: array.item() for name, array in arrays.items() if array.ndim == 0}
            self.description = StoredDescription.from_metadata(
                source, cast(StoredMetadata, metadata)
            )
            self.part_event_counts = [max(0, len(arrays["event_offsets"]) - 1)]

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_cached_arrays": None}

    def _load_arrays(self) -> _ArraysByName:
        if isinstance(self.source, BatchSource):
            assert isinstance(self.source.batch, Batch)
            return to_named_arrays(self.source.batch)
        with open_seekable_file(self.source) as file, translate_corruption_errors(self.source):
            return read_npz(file)

    def load_part(self, part_index: int) -> StoredPart:
        arrays = self._cached_arrays or self._load_arrays()
        self._cached_arrays = None
        event_count = self.part_event_counts[part_index]
        with translate_corruption_errors(self.source):
            _check_event_offsets(arrays)
            first_event = 0
            has_row_per_example = False  # Event-level arrays have one element per event.
            events = StoredEvents(
                _to_arrow_layout(arrays, event_count),
                first_event,
                event_count,
                has_row_per_example,
                self.description.hashing.bits,
                self.description.label_table,
            )
            return StoredPart(
                events=events,
                source_names=tuple(map(str, arrays["sources"])),
                nbytes=sum(array.nbytes for array in arrays.values()),
            )

    def raise_if_changed(self) -> None:
        """Do nothing: the arrays are in memory."""


def _check_event_offsets(arrays: _ArraysByName) -> None:
    offsets = arrays["event_offsets"]
    example_count = len(arrays["example_offsets"]) - 1
    if offsets[0] != 0 or offsets[-1] != example_count or (offsets < 0).any():
        raise ValueError(f"event_offsets must increase from 0 to the {example_count} examples")


def _to_arrow_layout(arrays: _ArraysByName, event_count: int) -> _ArraysByName:
    """Return the arrays in the layout that `StoredEvents` reads, which is that of Arrow.

    A structured array becomes one array per field, and a boolean array becomes a bitmap.
    """
    converted: _ArraysByName = {}
    for name, array in arrays.items():
        if array.dtype.names:
            for field_name in array.dtype.names:
                converted[f"{name}.{field_name}"] = array[field_name]
        elif array.ndim > 0:
            is_boolean = array.dtype == bool
            converted[name] = np.packbits(array, bitorder="little") if is_boolean else array
    example_counts = np.diff(arrays["event_offsets"])
    converted["events"] = np.repeat(np.arange(event_count, dtype=np.int64), example_counts)
    converted["namespace_sizes"] = np.diff(arrays["namespace_offsets"])
    converted["source_ids"] = arrays["source_ids"].astype(np.int32)
    converted["labels.type"] = arrays["labels.type"].astype(np.int32)
    converted["roles"] = np.array(list(Role), np.uint8)
    return converted
