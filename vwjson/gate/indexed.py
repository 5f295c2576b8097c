"""Instances as vocabulary indices, and the padded arrays that neural models take."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vwjson.batch.ragged import Ragged
from vwjson.core._core import GateArrays
from vwjson.core.config import OutputMode
from vwjson.counters import ReadCounters, exclude_blank_lines
from vwjson.errors import ParseError
from vwjson.gate.meta import Meta
from vwjson.scan.options import ReadSettings
from vwjson.scan.rewriting import rewrite_events
from vwjson.sources.types import Source

Array = NDArray[Any]  # The dtype depends on the column.

_FEATURE_PADDING = 0
_TARGET_PADDING = -1


@dataclass(frozen=True, eq=False, repr=False)
class Indexed:
    """Instances, stored by column without padding. For classification, each has one element.

    Attributes:
        offsets: The index of each instance's first element, followed by the element count.
        columns: A value for each element: int32 indices, float64 numbers (0 or 1 for a boolean),
            or a `Ragged` of indices.
        targets: Each element's label index; None for requests.
        skipped: With `on_error`, the number of bad lines, under the key "error".
        errors: The errors of the first 1,000 bad lines.

    >>> indexed = vwjson.gate.read_indexed("examples/data/tagger/crvd.data.json")
    >>> len(indexed), len(indexed[:32]), len(indexed.columns)
    (100, 32, 3)
    """

    meta: Meta
    offsets: NDArray[np.int64]
    columns: tuple[Array | Ragged[Array], ...]
    targets: NDArray[np.int32] | None
    skipped: Counter[str] = field(default_factory=Counter)
    errors: list[ParseError] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: slice | Sequence[int] | Array) -> Indexed:
        """Return the instances that a slice, a list of indices or a boolean mask selects."""
        starts = self.offsets[:-1][index]
        stops = self.offsets[1:][index]
        if starts.ndim != 1:
            raise TypeError(
                f"index must be a slice, a list or a mask, got {index!r}; "
                "[i : i + 1] selects one instance"
            )
        offsets, element_indices = _concatenate_ranges(starts, stops)
        columns = tuple(_take_rows(column, element_indices) for column in self.columns)
        targets = None if self.targets is None else self.targets[element_indices]
        return Indexed(self.meta, offsets, columns, targets)

    def __iter__(self) -> Iterator[Indexed]:
        """Yield each instance as a batch of one."""
        return (self[i : i + 1] for i in range(len(self)))

    def tolist(self) -> list[Any]:
        """Return the instances in the shape of their lines, with indices instead of strings.

        >>> vwjson.gate.read_indexed("examples/data/tagger/crvd.data.json")[:1].tolist()
        [[[[...], ...], [...]]]
        """
        column_lists = [
            [row.tolist() for row in column] if isinstance(column, Ragged) else column.tolist()
            for column in self.columns
        ]
        elements = [[values[i] for values in column_lists] for i in range(self.offsets[-1])]
        features = self._group_by_instance(elements)
        if self.targets is None:
            return features
        targets = self._group_by_instance(self.targets.tolist())
        return [list(instance) for instance in zip(features, targets, strict=True)]

    def features(self, pad_left: bool = False) -> list[Array]:
        """Return an array for each column, of shape (batch[, elements][, items]), padded with 0.

        >>> len(vwjson.gate.read_indexed("examples/data/tagger/crvd.data.json").features())
        3
        """
        arrays = []
        for column in self.columns:
            if isinstance(column, Ragged):
                values = _pad_rows(
                    column.offsets, column.values, _FEATURE_PADDING, pad_left=pad_left
                )
            else:
                values = column
            arrays.append(self._pad_sequences(values, _FEATURE_PADDING, pad_left=pad_left))
        return arrays

    def padded_targets(self, pad_left: bool = False) -> Array:
        """Return label indices of shape (batch[, elements]), padded with -1.

        >>> vwjson.gate.read_indexed("examples/data/tagger/crvd.data.json").padded_targets().ndim
        2
        """
        if self.targets is None:
            raise ValueError("requests have no targets")
        return self._pad_sequences(self.targets, _TARGET_PADDING, pad_left=pad_left)

    def tensor(self, pad_left: bool = False) -> Array:
        """Return one array of shape (batch, features[, length]); float64 if a column is numeric.

        >>> vwjson.gate.read_indexed("examples/data/tagger/crvd.data.json").tensor().shape[:2]
        (100, 3)
        """
        list_column_count = sum(isinstance(column, Ragged) for column in self.columns)
        if list_column_count and (self.meta.is_sequence or list_column_count < len(self.columns)):
            raise ValueError("list columns in sequences, or beside other columns, need features()")
        arrays = self.features(pad_left=pad_left)
        if list_column_count:
            width = max(array.shape[1] for array in arrays)
            arrays = [_pad_to_width(array, width, pad_left=pad_left) for array in arrays]
        return np.stack(arrays, axis=1)

    def _group_by_instance[T](self, element_values: list[T]) -> list[T] | list[list[T]]:
        if not self.meta.is_sequence:
            return element_values
        return [element_values[start:stop] for start, stop in pairwise(self.offsets.tolist())]

    def _pad_sequences(self, element_values: Array, fill_value: int, *, pad_left: bool) -> Array:
        if not self.meta.is_sequence:
            return element_values
        return _pad_rows(self.offsets, element_values, fill_value, pad_left=pad_left)

    def __repr__(self) -> str:
        return f"<Indexed: {len(self):,} instances, {len(self.columns)} columns>"


def index_sources(sources: list[Source], meta: Meta, settings: ReadSettings) -> Indexed:
    """Read all instances of `sources` as vocabulary indices."""
    arrays = GateArrays(meta)
    counters = ReadCounters()
    for chunk in rewrite_events(sources, settings, OutputMode.FORMAT_DEFINED, counters):
        arrays.extend(chunk)
    instance_lengths, column_buffers = arrays.take_buffers()
    targets = None
    if meta.has_targets:
        target_memory, _ = column_buffers.pop()
        targets = target_memory.to_array(np.int32)
    columns: list[Array | Ragged[Array]] = []
    for column, (value_memory, stop_memory) in zip(meta.columns, column_buffers, strict=True):
        values = value_memory.to_array(np.float64 if column.vocabulary is None else np.int32)
        if column.type == "list":
            columns.append(Ragged(np.append(0, stop_memory.to_array(np.int64)), values, np.asarray))
        else:
            columns.append(values)
    return Indexed(
        meta=meta,
        offsets=_compute_offsets(instance_lengths.to_array(np.uint32)),
        columns=tuple(columns),
        targets=targets,
        skipped=exclude_blank_lines(counters.dropped),
        errors=counters.errors,
    )


def _compute_offsets(lengths: Array) -> NDArray[np.int64]:
    return np.append(0, np.cumsum(lengths, dtype=np.int64))


def _concatenate_ranges(starts: Array, stops: Array) -> tuple[Array, Array]:
    """Return the offset of each range in their concatenation, and the concatenated indices."""
    lengths = stops - starts
    offsets = _compute_offsets(lengths)
    return offsets, np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)


def _take_rows(column: Array | Ragged[Array], row_indices: Array) -> Array | Ragged[Array]:
    if not isinstance(column, Ragged):
        return np.take(column, row_indices)
    starts = column.offsets[row_indices]
    stops = column.offsets[row_indices + 1]
    offsets, item_indices = _concatenate_ranges(starts, stops)
    return Ragged(offsets, column.values[item_indices], np.asarray)


def _pad_rows(offsets: Array, values: Array, fill_value: int, *, pad_left: bool) -> Array:
    """Return the rows that `offsets` delimits in `values`, padded to the longest."""
    lengths = np.diff(offsets)
    has_value = np.arange(lengths.max(initial=0)) < lengths[:, None]
    if pad_left:
        has_value = has_value[:, ::-1]
    padded = np.full(has_value.shape + values.shape[1:], fill_value, values.dtype)
    padded[has_value] = values
    return padded


def _pad_to_width(array: Array, width: int, *, pad_left: bool) -> Array:
    missing_width = width - array.shape[1]
    column_padding = (missing_width, 0) if pad_left else (0, missing_width)
    return np.pad(array, ((0, 0), column_padding))
