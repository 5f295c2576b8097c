"""Convert a batch to an Arrow table with a row for each example."""

import json
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from vwjson.batch.data import BatchData
from vwjson.batch.metadata import MetaKeys, extract_meta_columns
from vwjson.batch.ragged import Ragged, Texts, get_presence_mask, to_array
from vwjson.errors import import_extra
from vwjson.labels.model import Field, Kind, Role

if TYPE_CHECKING:
    import pyarrow

pa = import_extra("pyarrow", "arrow")


def _to_list_array(offsets: NDArray[np.int64], values: NDArray[Any]) -> pyarrow.Array:
    return to_array(Ragged(offsets, values, np.asarray))


def _to_string_array(offsets: NDArray[np.int64], text: NDArray[np.uint8]) -> pyarrow.Array:
    """An empty string becomes null."""
    return to_array(Texts(offsets, text), present=np.diff(offsets) > 0)


def _to_dictionary_array(
    indices: NDArray[Any], names: Iterable[str], present: NDArray[np.bool_] | None = None
) -> pyarrow.Array:
    # A file name may contain bytes that are not valid UTF-8.
    encoded_names = [name.encode(errors="backslashreplace") for name in names]
    offsets = np.cumsum([0, *map(len, encoded_names)], dtype=np.int64)
    dictionary = Texts(offsets, np.frombuffer(b"".join(encoded_names), np.uint8))
    return pa.DictionaryArray.from_arrays(
        to_array(indices.astype(np.int32), present), to_array(dictionary)
    )


def _to_event_meta_array(batch: BatchData) -> pyarrow.Array:
    """Each event's metadata is stored once, in the row of its first example."""
    has_examples = np.diff(batch.event_offsets) > 0
    first_examples = batch.event_offsets[:-1][has_examples]
    event_sizes = np.diff(batch.meta.offsets)
    row_sizes = np.zeros(batch.n_examples + 1, np.int64)  # The leading 0 is the first offset.
    row_sizes[first_examples + 1] = event_sizes[has_examples]
    text = batch.meta.values
    if not has_examples.all():
        text = text[np.repeat(has_examples, event_sizes)]
    return _to_string_array(row_sizes.cumsum(), text)


def _to_label_array(batch: BatchData, field: Field) -> pyarrow.Array:
    column = batch.labels[field.name]
    if field.is_list or field.kind is Kind.FLAG:
        return to_array(column)
    return to_array(column, present=get_presence_mask(column) | batch.labels.given(field.name))


def to_table(batch: BatchData, first_event: int = 0, has_kinds: bool = False) -> pyarrow.Table:
    """Events are numbered from `first_event`. `has_kinds` adds the column `event_kind`."""
    events = batch.example_events
    roles = batch.labels["type"]
    lines = batch.lines[events]
    role_names = [role.name.lower() for role in Role]
    arrays = {
        "event": to_array(events + first_event),
        "source": _to_dictionary_array(batch.source_ids[events], batch.sources),
        "line": to_array(lines, present=lines > 0),
        "type": _to_dictionary_array(roles, role_names, present=roles > 0),
        "labelled": to_array(batch.labels["labelled"]),
    }
    trailing_arrays = {
        "tag": _to_string_array(batch.tags.offsets, batch.tags.values),
        "indices": _to_list_array(batch.example_offsets, batch.indices),
        "values": _to_list_array(batch.example_offsets, batch.values),
        "namespace_groups": _to_list_array(batch.run_offsets, batch.namespace_groups),
        "namespace_hashes": _to_list_array(batch.run_offsets, batch.namespace_hashes),
        "namespace_sizes": _to_list_array(batch.run_offsets, np.diff(batch.namespace_offsets)),
        "meta": _to_event_meta_array(batch),
        "example_meta": _to_string_array(batch.example_meta.offsets, batch.example_meta.values),
    }
    if has_kinds:
        trailing_arrays["event_kind"] = to_array(batch.event_kinds[events])
    if label_type := batch.core_columns.label_type:
        for field in label_type.fields:
            name = field.name
            if name in arrays or name in trailing_arrays:  # Possible in a registered label type.
                name = f"label_{name}"
            arrays[name] = _to_label_array(batch, field)
    arrays |= trailing_arrays
    metadata = {"vwjson": json.dumps(batch.get_storage_metadata(has_kinds))}
    return pa.Table.from_arrays(list(arrays.values()), list(arrays), metadata=metadata)


def append_meta_columns(
    table: pyarrow.Table, batch: BatchData, keys: MetaKeys, examples: slice = slice(None)
) -> pyarrow.Table:
    """Return the rows `examples` of the table of `batch`, with a column for each metadata key."""
    table = table[examples]
    events = batch.example_events[examples]
    meta_columns = extract_meta_columns(
        batch, keys, events, reserved_names=table.column_names, is_nullable=True
    )
    for name, column in meta_columns.items():
        table = table.append_column(name, to_array(column.values, column.present))
    return table
