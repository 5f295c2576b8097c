"""A stored batch as the table of `Batch.to_arrow`, in an Arrow or a Parquet file.

The table has one row per example. A *group* is an Arrow record batch or a Parquet row group. Every
`Any` in this module, other than an array's dtype, is a pyarrow object.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vwjson.batch.arrow import pa, to_table
from vwjson.batch.batch import Batch
from vwjson.core._core import Columns, RowVerifier, StoredEvents
from vwjson.datasets.stored.base import (
    StoredDescription,
    StoredPart,
    make_stored_error,
    translate_corruption_errors,
)
from vwjson.datasets.stored.checksums import ArrowChecksums, ParquetChecksums
from vwjson.datasets.stored.mapping import MappedFile
from vwjson.errors import import_extra
from vwjson.labels.model import Role
from vwjson.scan.planner import PARQUET_RECORDS_HINT
from vwjson.sources.types import Source

_MISSING_METADATA_HINT = (
    "it has lost the schema's metadata, which pandas and Polars drop and pyarrow keeps"
)
# The name under which `StoredEvents` reads each of these columns.
_ARRAY_NAMES_BY_COLUMN = {
    "event": "events",
    "source": "source_ids",
    "line": "lines",
    "event_kind": "event_kinds",
    "tag": "tags",
    "meta": "meta",
    "example_meta": "example_meta",
}
# List columns that have the same offsets, by the name under which `StoredEvents` reads those.
_LIST_COLUMNS_BY_OFFSETS = {
    "example_offsets": ("indices", "values"),
    "run_offsets": ("namespace_groups", "namespace_hashes", "namespace_sizes"),
}
_FIRST_LABEL_COLUMN_INDEX = 3
_ROLE_VALUES_BY_NAME = {role.name.lower(): role.value for role in Role}


class _GroupSummary(NamedTuple):
    """The events of one group.

    Attributes:
        event_count: The number of events that start in the group.
        leading_row_count: The number of rows that continue an event of an earlier group.
        has_consecutive_events: Whether the event numbers have no gaps, which a filter leaves.
    """

    event_count: int
    leading_row_count: int
    has_consecutive_events: bool


class StoredTable:
    """A `StoredSource` whose part `i` has all the rows of the events that start in group `i`."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.is_mapped = source.relative_path.lower().endswith(".arrow")
        file_reader = self._file_reader
        with translate_corruption_errors(source):
            schema = file_reader.schema if self.is_mapped else file_reader.schema_arrow
            metadata_json = (schema.metadata or {}).get(b"vwjson")
            if metadata_json is None:
                has_batch_columns = "namespace_hashes" in schema.names
                hint = _MISSING_METADATA_HINT if has_batch_columns else PARQUET_RECORDS_HINT
                raise make_stored_error(source, "a table that vwjson wrote", "another", hint)
            self.description = StoredDescription.from_metadata(source, json.loads(metadata_json))
            self._has_event_kinds = "event_kind" in schema.names

    def __getstate__(self) -> dict[str, object]:
        excluded_names = ("_mapped_file", "_file_buffer", "_checksums", "_file_reader")
        return {name: value for name, value in vars(self).items() if name not in excluded_names}

    def raise_if_changed(self) -> None:
        self._mapped_file.raise_if_changed()

    @contextmanager
    def _access_file(self) -> Iterator[None]:
        """Check before the access, to avoid SIGBUS, and after it, since a change looks corrupt."""
        self.raise_if_changed()
        try:
            with translate_corruption_errors(self.source):
                yield
        finally:
            self.raise_if_changed()

    @cached_property
    def _mapped_file(self) -> MappedFile:
        return MappedFile(self.source)

    @cached_property
    def _file_buffer(self) -> Any:
        return pa.py_buffer(self._mapped_file.data)

    @cached_property
    def _checksums(self) -> ArrowChecksums | ParquetChecksums | None:
        """None for a file that another tool or vwjson 0.2.0 or earlier wrote."""
        file_buffer = self._file_buffer
        with translate_corruption_errors(self.source):
            if self.is_mapped:
                return ArrowChecksums.from_file(file_buffer)
            return ParquetChecksums.from_file(file_buffer)

    @cached_property
    def _file_reader(self) -> Any:
        file_buffer = self._file_buffer
        _ = self._checksums  # Verifies the footer before pyarrow parses it.
        with translate_corruption_errors(self.source):
            return pa.ipc.open_file(file_buffer) if self.is_mapped else _open_parquet(file_buffer)

    @cached_property
    def _group_summaries(self) -> list[_GroupSummary]:
        reader = self._file_reader
        summaries = []
        previous_event: int | None = None
        with self._access_file():
            group_count = reader.num_record_batches if self.is_mapped else reader.num_row_groups
            for group_index in range(group_count):
                event_column = self._read_group(group_index, ["event"])["event"]
                event_numbers = event_column.cast(pa.int64()).to_numpy()
                summaries.append(self._summarize_group(event_numbers, previous_event))
                if len(event_numbers):
                    previous_event = int(event_numbers[-1])
        return summaries

    @cached_property
    def part_event_counts(self) -> list[int]:
        return [summary.event_count for summary in self._group_summaries]

    def load_part(self, part_index: int) -> StoredPart:
        summary = self._group_summaries[part_index]
        with self._access_file():
            rows, verifier = self._read_part_rows(part_index)
            if self._checksums is None:  # In a file that vwjson wrote, the offsets are equal.
                _check_list_offsets(rows)
            arrays = _get_array_views(rows, self.description)
            if not summary.has_consecutive_events:
                arrays["events"] = np.append(0, (np.diff(arrays["events"]) != 0).cumsum())
            first_event = arrays["events"][0]
            has_row_per_example = True  # Event-level columns repeat in each row of the event.
            events = StoredEvents(
                arrays,
                first_event,
                summary.event_count,
                has_row_per_example,
                self.description.hashing.bits,
                self.description.label_table,
                verifier,
            )
            return StoredPart(
                events=events,
                source_names=_decode_dictionary(rows["source"]),
                nbytes=rows.get_total_buffer_size(),
            )

    def _summarize_group(
        self, event_numbers: NDArray[np.int64], previous_event: int | None
    ) -> _GroupSummary:
        """Summarize a group's column "event". `previous_event` is that of the preceding row."""
        if len(event_numbers) == 0:
            return _GroupSummary(event_count=0, leading_row_count=0, has_consecutive_events=True)
        increments = np.diff(event_numbers)
        precedes_previous = previous_event is not None and event_numbers[0] < previous_event
        if increments.min(initial=0) < 0 or precedes_previous:
            found = "a table that was sorted, or joined with another"
            raise make_stored_error(self.source, "rows in the order of their events", found)
        event_count = int(np.count_nonzero(increments)) + 1
        leading_row_count = 0
        if event_numbers[0] == previous_event:
            event_count -= 1
            leading_row_count = int(event_numbers.searchsorted(event_numbers[0], side="right"))
        has_consecutive_events = bool(increments.max(initial=0) <= 1)
        return _GroupSummary(event_count, leading_row_count, has_consecutive_events)

    def _read_group(self, group_index: int, column_names: list[str]) -> Any:
        """Return a group as a record batch.

        In an Arrow file this verifies only the column "event". `_read_part_rows` covers the others.
        """
        if self.is_mapped:
            group = self._file_reader.get_batch(group_index).select(column_names)
            if isinstance(self._checksums, ArrowChecksums):
                self._checksums.verify_columns(group_index, group.select(["event"]))
        else:
            group = self._read_parquet_group(group_index, column_names)
        group.validate()
        return group

    def _read_parquet_group(self, group_index: int, column_names: list[str]) -> Any:
        metadata = self._file_reader.metadata
        row_group = metadata.row_group(group_index)
        checksums = self._checksums
        if isinstance(checksums, ParquetChecksums):
            checksums.verify_columns(row_group, column_names)
        # Threads cannot share a reader. vwjson's checksums make those of Parquet's pages redundant.
        reader = _open_parquet(self._file_buffer, metadata, verifies_pages=checksums is None)
        arrow_table = reader.read_row_group(group_index, column_names, use_threads=False)
        # pyarrow skips a page whose header has an unknown type.
        if len(arrow_table) != row_group.num_rows:
            raise ValueError(
                f"row group {group_index} has {len(arrow_table)} of {row_group.num_rows} rows"
            )
        arrays = [_combine_chunks(column) for column in arrow_table.select(column_names).columns]
        return pa.record_batch(arrays, names=column_names)

    def _read_part_rows(self, part_index: int) -> tuple[Any, RowVerifier | None]:
        """Return the rows of a part, and their verifier if they have not been verified yet."""
        schema = _get_expected_schema(self.description, has_event_kinds=self._has_event_kinds)
        first_group = self._read_group(part_index, schema.names)
        groups_by_index = {part_index: first_group}
        # The part's last event may continue in the following groups.
        for group_index in range(part_index + 1, len(self._group_summaries)):
            summary = self._group_summaries[group_index]
            if summary.leading_row_count:
                group = self._read_group(group_index, schema.names)
                groups_by_index[group_index] = group[: summary.leading_row_count]
            if summary.event_count:
                break
        leading_row_count = self._group_summaries[part_index].leading_row_count
        is_whole_group = len(groups_by_index) == 1 and leading_row_count == 0
        is_zero_copy = is_whole_group and first_group.schema.types == schema.types
        if isinstance(self._checksums, ArrowChecksums):
            if is_zero_copy:
                return first_group, self._checksums.create_row_verifier(part_index, first_group)
            for group_index in groups_by_index:
                self._checksums.verify_record_batch(group_index)
        if is_zero_copy:
            return first_group, None
        groups = list(groups_by_index.values())
        for group in groups:  # The pyarrow functions below do not check offsets.
            group.validate(full=True)
        arrow_table = pa.Table.from_batches(groups)[leading_row_count:]
        arrow_table = arrow_table.cast(schema).unify_dictionaries()
        arrays = [pa.concat_arrays(column.chunks) for column in arrow_table.columns]
        return pa.record_batch(arrays, names=schema.names), None


def _open_parquet(file_buffer: Any, metadata: Any = None, *, verifies_pages: bool = True) -> Any:
    parquet = import_extra("pyarrow.parquet", "arrow")
    return parquet.ParquetFile(
        file_buffer, metadata=metadata, pre_buffer=False, page_checksum_verification=verifies_pages
    )


def _combine_chunks(column: Any) -> Any:
    """Return a chunked array as one array, without a copy if it has one chunk."""
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


@lru_cache(maxsize=8)
def _get_expected_schema(description: StoredDescription, *, has_event_kinds: bool) -> Any:
    empty_batch = Batch(Columns(table=description.label_table), description.hashing, ())
    return to_table(empty_batch, has_kinds=has_event_kinds).schema


def _decode_dictionary(column: Any) -> tuple[str, ...]:
    """Return the dictionary values of a dictionary-encoded column."""
    column.dictionary.validate(full=True)
    return tuple(map(str, column.dictionary.to_pylist()))


def _check_list_offsets(rows: Any) -> None:
    """Check that related list columns have equal offsets, since the core reads only the first's."""
    for names in _LIST_COLUMNS_BY_OFFSETS.values():
        offsets = [_get_list_views(rows[name])[".offsets"] for name in names]
        for name, column_offsets in zip(names, offsets, strict=True):
            if rows[name].values.null_count or not np.array_equal(column_offsets, offsets[0]):
                raise ValueError(f"{name} has null items, or other offsets than {names[0]}")


def _get_array_views(rows: Any, description: StoredDescription) -> dict[str, NDArray[Any]]:
    """Return views of the table's buffers, under the names that `StoredEvents` reads."""
    arrays: dict[str, NDArray[Any]] = {}
    for name in rows.schema.names:
        if name in _ARRAY_NAMES_BY_COLUMN:
            arrays.update(_iter_buffer_views(_ARRAY_NAMES_BY_COLUMN[name], rows[name]))
    for offsets_name, names in _LIST_COLUMNS_BY_OFFSETS.items():
        for name in names:
            views = _get_list_views(rows[name])
            arrays.setdefault(offsets_name, views[".offsets"])
            arrays[name] = views[".values"]
    if table := description.label_table:
        field_names = ["type", "labelled", *(field.name for field in table.label_type.fields)]
        for column_index, field_name in enumerate(field_names, _FIRST_LABEL_COLUMN_INDEX):
            arrays.update(_iter_buffer_views(f"labels.{field_name}", rows.column(column_index)))
        role_values = [_ROLE_VALUES_BY_NAME[name] for name in _decode_dictionary(rows["type"])]
        arrays["roles"] = np.array(role_values, np.uint8)
    return arrays


def _get_list_views(column: Any) -> dict[str, NDArray[Any]]:
    """Return the views ".offsets" and ".values" of a list column."""
    return dict(_iter_buffer_views("", column))


def _iter_buffer_views(name: str, column: Any) -> Iterator[tuple[str, NDArray[Any]]]:
    """Yield a dotted name and a NumPy view for each buffer of `column` and of its children."""
    data_type = column.type
    validity, *buffers = (buffer or b"" for buffer in column.buffers())
    if column.offset:
        raise ValueError(f"a column must start at offset 0 of its buffer, got {column.offset}")
    if pa.types.is_struct(data_type):
        for field_index, field in enumerate(data_type):
            yield from _iter_buffer_views(f"{name}.{field.name}", column.field(field_index))
    elif pa.types.is_large_list(data_type):
        yield f"{name}.offsets", np.frombuffer(buffers[0], np.int64, len(column) + 1)
        yield from _iter_buffer_views(f"{name}.values", column.values)
    elif pa.types.is_large_string(data_type):
        yield f"{name}.offsets", np.frombuffer(buffers[0], np.int64, len(column) + 1)
        yield f"{name}.values", np.frombuffer(buffers[1], np.uint8)
    else:
        if pa.types.is_boolean(data_type):  # A bitmap.
            yield name, np.frombuffer(buffers[0], np.uint8)
        else:
            yield name, np.frombuffer(buffers[0], _to_numpy_dtype(data_type), len(column))
        if column.null_count:
            yield f"{name}.valid", np.frombuffer(validity, np.uint8)


def _to_numpy_dtype(data_type: Any) -> np.dtype[Any]:
    """Return the dtype of a numeric column, or of a dictionary column's indices."""
    if pa.types.is_dictionary(data_type):
        data_type = data_type.index_type
    # Arrow's "float" is 32 bits wide, and NumPy's is 64.
    return np.dtype("float32" if pa.types.is_float32(data_type) else str(data_type))
