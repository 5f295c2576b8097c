"""The input as a sequence of Arrow tables of one schema, for files and for streams."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from vwjson.batch.arrow import append_meta_columns, to_table
from vwjson.batch.batch import Batch
from vwjson.batch.metadata import (
    ExactType,
    MetaKey,
    MetaKeys,
    OptionalColumn,
    create_meta_key_check,
    extract_meta_column,
    normalize_meta_keys,
)
from vwjson.datasets.api import is_whole_input
from vwjson.writers.conversion import Conversion

if TYPE_CHECKING:
    import pyarrow

GROUP_BYTES = 32 << 20


class RowGroup(NamedTuple):
    """Consecutive batches that hold about `GROUP_BYTES` of events.

    Attributes:
        first_event_index: The index of the group's first event in the whole input.
        meta_types: The type of each metadata column, by key.
        has_event_kinds: Whether the tables have a column for the kind of each event.
    """

    batches: list[Batch]
    first_event_index: int
    meta_types: dict[MetaKey, object]
    has_event_kinds: bool

    def generate_tables(self) -> Iterator[pyarrow.Table]:
        """Yield one or more tables. This releases `batches`, so it can be called only once."""
        batch = self.batches[0] if len(self.batches) == 1 else Batch.concat(self.batches)
        self.batches.clear()
        table = to_table(batch, self.first_event_index, self.has_event_kinds)
        example_ranges = _split_by_metadata_size(batch) if self.meta_types else [slice(None)]
        for example_range in example_ranges:
            yield append_meta_columns(table, batch, self.meta_types, example_range)


def generate_row_groups(conversion: Conversion) -> Iterator[RowGroup]:
    """Yield the input as one or more row groups."""
    settings = conversion.settings
    event_count = 0
    label_type = None
    meta_keys = normalize_meta_keys(conversion.meta_keys)
    meta_types: dict[MetaKey, object] | None = None if meta_keys else {}
    input_batches: Iterable[Batch] = conversion.read_batches(settings)
    if meta_keys and is_whole_input(conversion.sources, settings):
        input_batches = _check_meta_keys(input_batches, meta_keys)
    for batches in _group_batches(input_batches):
        if meta_types is None:
            # A file has one schema, so the first group determines the types of the columns.
            batches[:] = [Batch.concat(batches)]
            meta_types = _infer_meta_types(batches[0], meta_keys)
        if event_count and batches[-1].label_type != label_type:
            raise ValueError(
                f"the first {event_count:,} events have no labels, so the file's schema has no "
                f"label columns: pass --label-type {batches[-1].label_type} (label_type=)"
            )
        if not settings.include_skipped and any(batch.event_kinds.any() for batch in batches):
            raise ValueError(
                "the input holds skipped events: pass --include-skipped (include_skipped=)"
            )
        row_group = RowGroup(
            batches=batches,
            first_event_index=event_count,
            meta_types=meta_types,
            has_event_kinds=settings.include_skipped,
        )
        label_type = batches[-1].label_type
        event_count += sum(map(len, batches))
        yield row_group


def _check_meta_keys(batches: Iterable[Batch], keys: MetaKeys) -> Iterator[Batch]:
    """Yield `batches`, and then raise `ValueError` if no event had one of `keys`."""
    check = create_meta_key_check(keys)
    for batch in batches:
        batch.require_part("meta")
        check.search_batch(batch.core_columns, batch.meta)
        yield batch
    check.raise_if_missing()


def _infer_meta_types(batch: Batch, keys: MetaKeys) -> dict[MetaKey, object]:
    """Return each key's type: the one in `keys`, or else the one that its values have."""
    nonempty_events = np.flatnonzero(np.diff(batch.event_offsets))
    meta_types: dict[MetaKey, object] = {}
    for key, requested_type in normalize_meta_keys(keys).items():
        if requested_type not in (None, OptionalColumn):
            meta_types[key] = requested_type
        else:
            column = extract_meta_column(batch, key, None, nonempty_events, is_nullable=True)
            meta_types[key] = ExactType(column.type)
    return meta_types


def _group_batches(batches: Iterable[Batch]) -> Iterator[list[Batch]]:
    group: list[Batch] = []
    group_bytes = 0
    for batch in batches:
        group.append(batch)
        group_bytes += batch.nbytes
        if group_bytes >= GROUP_BYTES:
            yield group
            group = []
            group_bytes = 0
    if group:
        yield group


def _split_by_metadata_size(batch: Batch) -> list[slice]:
    """Return ranges of examples whose metadata columns have a bounded size.

    Each example repeats its event's metadata, so the columns can be far larger than the batch.
    """
    cumulative_bytes = np.diff(batch.meta.offsets)[batch.example_events].cumsum()
    boundaries = np.flatnonzero(np.diff(cumulative_bytes // (4 * GROUP_BYTES))) + 1
    offsets = [0, *boundaries.tolist(), batch.n_examples]
    return [slice(start, stop) for start, stop in pairwise(offsets)]
