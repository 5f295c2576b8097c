"""Convert a batch to the named arrays of an npz file."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from vwjson.batch.data import BatchData
from vwjson.batch.ragged import Ragged

_COLUMN_NAMES = (
    *("indices", "values", "example_offsets", "event_offsets"),
    *("namespace_offsets", "namespace_hashes", "namespace_groups", "run_offsets"),
    *("lines", "source_ids", "event_kinds", "tags", "meta", "example_meta"),
)


def to_named_arrays(batch: BatchData) -> dict[str, NDArray[Any]]:
    columns = {name: getattr(batch, name) for name in _COLUMN_NAMES}
    columns |= {f"labels.{name}": column for name, column in batch.labels.items()}
    arrays = {name: np.array(value) for name, value in batch.get_storage_metadata().items()}
    arrays["sources"] = np.array(batch.sources, str)
    for name, column in columns.items():
        if isinstance(column, Ragged):
            arrays[f"{name}.offsets"] = column.offsets
            arrays[f"{name}.values"] = column.values
        else:
            arrays[name] = column
    return arrays
