"""Inputs that are in memory: data frames, Arrow tables and streams, dicts and batches."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any, Protocol, Self, TypeIs

from vwjson.errors import import_extra


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


class BatchLike(Protocol):
    """What this layer needs of a `Batch`, which is defined in a later one."""

    @property
    def nbytes(self) -> int: ...
    def __len__(self) -> int: ...
    def __getitem__(self, events: slice, /) -> BatchLike: ...


class TableKind(Enum):
    DICTS = auto()
    PANDAS_FRAME = auto()
    ARROW_TABLE = auto()
    ARROW_STREAM = auto()  # An iterator of record batches, which can be read once.


@dataclass(frozen=True, eq=False, kw_only=True)
class Table:
    """Rows in memory.

    Attributes:
        rows: The object of pandas or pyarrow that `kind` names, or a list of dicts.
        column_names: Empty where they are not known in advance.
        row_size: The approximate size of a row as JSON, in bytes.
        first_row: How many rows precede these, if they are a shard.
    """

    kind: TableKind
    rows: Any
    column_names: tuple[str, ...] = ()
    row_size: int = 1
    first_row: int = 0

    @classmethod
    def from_dicts(cls, dicts: Sequence[object]) -> Self:
        return cls(kind=TableKind.DICTS, rows=dicts, row_size=len(repr(dicts[:1])))

    @classmethod
    def from_frame(cls, frame: Any) -> Self:
        """Accept any object for which `is_table` is true."""
        pyarrow = import_extra("pyarrow", "arrow")
        if _is_pandas_frame(frame):
            names = tuple(map(str, frame.columns))
            value_bytes = sum(getattr(dtype, "itemsize", 16) for dtype in frame.dtypes)
            row_size = estimate_row_size(names, value_bytes, row_count=1)
            return cls(
                kind=TableKind.PANDAS_FRAME, rows=frame, column_names=names, row_size=row_size
            )
        try:
            reader = pyarrow.RecordBatchReader.from_stream(frame)
        except pyarrow.ArrowException as error:
            raise TypeError(
                f"source is a {type(frame).__name__} that pyarrow cannot read as a table ({error})"
            ) from None
        names = tuple(reader.schema.names)
        if not hasattr(frame, "slice"):  # A query or a reader may be larger than memory.
            return cls(kind=TableKind.ARROW_STREAM, rows=reader, column_names=names)
        table = reader.read_all()
        row_size = estimate_row_size(names, table.nbytes, len(table))
        return cls(kind=TableKind.ARROW_TABLE, rows=table, column_names=names, row_size=row_size)

    @property
    def size(self) -> int | None:
        if self.kind is TableKind.ARROW_STREAM:
            return None
        return len(self.rows) * self.row_size

    def slice_rows(self, start: int, stop: int) -> Self:
        rows = self.rows.iloc if self.kind is TableKind.PANDAS_FRAME else self.rows
        return replace(self, rows=rows[start:stop], first_row=self.first_row + start)


def is_table(value: object) -> bool:
    """Return whether it has columns. Iterating over it would give only their names."""
    if _is_pandas_frame(value):
        return True
    is_column = hasattr(type(value), "dtype")  # A column may be a list of paths, or of dicts.
    return hasattr(type(value), "__arrow_c_stream__") and not is_column


def is_batch(value: object) -> TypeIs[BatchLike]:
    return hasattr(type(value), "event_offsets")


def estimate_row_size(column_names: Sequence[str], value_bytes: int, row_count: int) -> int:
    """Return the approximate size of a row as JSON, given the size of all values."""
    return value_bytes // max(row_count, 1) + sum(len(name) + 4 for name in column_names) + 2


def _is_pandas_frame(value: object) -> bool:
    return hasattr(type(value), "iloc") and hasattr(type(value), "columns")
