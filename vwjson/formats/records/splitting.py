"""Splitting an in-memory table or a Parquet file into blocks of rows.

Every `Any` in this module is a pyarrow or pandas object.
"""

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import accumulate
from typing import IO, Any

from vwjson.core._core import ArrowRows
from vwjson.errors import FramingError, import_extra
from vwjson.formats.field_roles import FieldRole, make_field_type_error
from vwjson.formats.records.arrow_schema import (
    apply_pandas_metadata,
    check_float32_ids,
    iter_field_paths,
    normalize_fields,
)
from vwjson.formats.records.mapping import FieldMapping
from vwjson.sources.blocks import ParquetBlocks, RowBlock
from vwjson.sources.tables import Table, TableKind, estimate_row_size

# pyarrow converts or decodes this many blocks in one call, since a call has a cost per column.
_BLOCKS_PER_CALL = 16


def split_table(table: Table, mapping: FieldMapping, block_size: int) -> Iterator[RowBlock]:
    if table.kind is TableKind.PANDAS_FRAME:
        rows_per_call = _BLOCKS_PER_CALL * max(1, block_size // table.row_size)
        record_batches = _convert_pandas_frame(table.rows, mapping, rows_per_call)
    elif table.kind is TableKind.ARROW_TABLE:
        record_batches = table.rows.to_batches()
    else:
        record_batches = table.rows
    return _split_record_batches(record_batches, mapping, block_size, frozenset(table.column_names))


def split_parquet(
    file: IO[bytes], span: range | None, mapping: FieldMapping, block_size: int
) -> ParquetBlocks:
    """Split the row groups that belong to the byte range `span`, or all of them for None."""
    with _translate_parquet_errors():
        parquet_file = import_extra("pyarrow.parquet", "arrow").ParquetFile(
            file, pre_buffer=False, page_checksum_verification=True
        )
        schema = parquet_file.schema_arrow
        paths = frozenset(iter_field_paths(schema))  # Decodes the names, which may not be UTF-8.
    _check_label_columns(schema.names, mapping)
    row_groups = [parquet_file.metadata.row_group(i) for i in range(parquet_file.num_row_groups)]
    *first_rows, row_count = accumulate((group.num_rows for group in row_groups), initial=0)
    # Shards are byte ranges, so a row group is assigned an offset in proportion to its first row.
    file_size = file.seek(0, io.SEEK_END)
    group_indices = [
        index
        for index, first_row in enumerate(first_rows)
        if span is None or first_row * file_size // max(row_count, 1) in span
    ]
    column_names = [name for name in schema.names if mapping.is_column_needed(name)]
    record_batches = (
        record_batch
        for index in group_indices
        for record_batch in _read_row_group(
            parquet_file, index, row_groups[index], column_names, block_size
        )
    )
    first_row = first_rows[group_indices[0]] if group_indices else 0
    blocks = _split_record_batches(record_batches, mapping, block_size, paths)
    return ParquetBlocks(first_row, blocks)


def _convert_pandas_frame(frame: Any, mapping: FieldMapping, rows_per_call: int) -> Iterator[Any]:
    """Yield Arrow record batches. They include only the index levels that the mapping names."""
    pa = import_extra("pyarrow", "arrow")
    index_levels = [
        (name, frame.index.get_level_values(name))
        for name in frame.index.names
        if name in mapping.arguments_by_path and name not in frame
    ]
    needed_columns = [
        (str(name), column.array)
        for name, column in (*frame.items(), *index_levels)
        if mapping.is_column_needed(str(name))
    ]
    names = [name for name, _ in needed_columns]
    for start in range(0, len(frame), rows_per_call):
        stop = min(start + rows_per_call, len(frame))
        arrays = [
            _convert_pandas_column(pa, name, column[start:stop], mapping)
            for name, column in needed_columns
        ]
        # A placeholder column preserves the row count if no column is needed.
        arrow_table = pa.Table.from_arrays([pa.nulls(stop - start), *arrays], ["", *names])
        yield from arrow_table.remove_column(0).to_batches()


def _convert_pandas_column(pa: Any, name: str, column: Any, mapping: FieldMapping) -> Any:
    has_interval_categories = hasattr(getattr(column, "categories", None), "left")
    if has_interval_categories:  # As `pandas.cut` returns.
        column = column.rename_categories(str)
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError, UnicodeError) as error:
        # A column of postal codes, for example, mixes strings and integers.
        is_str_or_int = all(isinstance(value, str | int) for value in column.dropna())
        if is_str_or_int and mapping.get_column_role(name) is not FieldRole.NUMBER:
            return pa.array(column.astype("string"))
        # pyarrow's message quotes a value, which may be that of a dropped field in this column.
        may_quote_dropped = mapping.has_drops and column.dtype == "object"
        type_name = str(column.dtype) if may_quote_dropped else f"{column.dtype} ({error})"
        raise make_field_type_error(name, type_name, is_time=False) from None


def _split_record_batches(
    record_batches: Iterable[Any], mapping: FieldMapping, block_size: int, paths: frozenset[str]
) -> Iterator[RowBlock]:
    pa = import_extra("pyarrow", "arrow")
    input_schema = None
    normalized_schema = None
    omitted_paths: dict[str, bool] = {}
    for record_batch in record_batches:
        record_batch = apply_pandas_metadata(record_batch, mapping)
        check_float32_ids(record_batch, mapping)
        if input_schema is None or record_batch.schema != input_schema:
            input_schema = record_batch.schema
            normalized_schema = pa.schema(normalize_fields(input_schema, mapping))
            paths |= frozenset(iter_field_paths(input_schema))
            omitted_paths = mapping.list_omitted_paths(paths)
        column_indices = [
            index for index, name in enumerate(input_schema.names) if mapping.is_column_needed(name)
        ]
        record_batch = record_batch.select(column_indices)
        for rows, size in _cast_and_split(record_batch, normalized_schema, block_size):
            yield RowBlock(rows, size, paths, omitted_paths)


def _cast_and_split(
    record_batch: Any, schema: Any, block_size: int
) -> Iterator[tuple[ArrowRows, int]]:
    """Yield the rows of each block, and their approximate size as JSON."""
    row_size = estimate_row_size(record_batch.schema.names, record_batch.nbytes, len(record_batch))
    rows_per_block = max(1, block_size // row_size)
    rows_per_call = _BLOCKS_PER_CALL * rows_per_block
    for chunk_start in range(0, len(record_batch), rows_per_call):
        chunk = record_batch.slice(chunk_start, rows_per_call)
        if chunk.schema != schema:
            chunk = chunk.cast(schema)
        for block_start in range(0, len(chunk), rows_per_block):
            rows = chunk.slice(block_start, rows_per_block)
            yield ArrowRows(rows), len(rows) * row_size


def _check_label_columns(column_names: list[str], mapping: FieldMapping) -> None:
    """Raise unless each required label path is a column, or is nested in one."""
    for path in mapping.required_label_paths:
        if not any(f"{path}.".startswith(f"{name}.") for name in column_names):
            hint = "if it may be absent, name it in optional= (--optional)"
            raise FramingError(f'the label "{path}"', "no such column", hint, "column")


def _read_row_group(
    parquet_file: Any, index: int, row_group: Any, column_names: list[str], block_size: int
) -> Iterator[Any]:
    """Yield the record batches of row group `index`, whose metadata is `row_group`."""
    row_size = estimate_row_size(column_names, row_group.total_byte_size, row_group.num_rows)
    rows_per_call = _BLOCKS_PER_CALL * max(1, block_size // row_size)
    row_count = 0
    with _translate_parquet_errors():
        for record_batch in parquet_file.iter_batches(
            rows_per_call, [index], column_names, use_threads=False
        ):
            record_batch.validate(full=True)  # The reader does not check that strings are UTF-8.
            row_count += len(record_batch)
            yield record_batch
    # Page checksums do not cover page headers, and pyarrow skips a page of unknown type.
    if row_count != row_group.num_rows:
        found = f"a damaged one (row group {index} has {row_count} of {row_group.num_rows} rows)"
        raise FramingError("a whole Parquet file", found, code="archive")


@contextmanager
def _translate_parquet_errors() -> Iterator[None]:
    """Report pyarrow's errors as a corrupt file, unless the operating system caused them."""
    try:
        yield
    except (import_extra("pyarrow", "arrow").ArrowException, OSError, UnicodeDecodeError) as error:
        if getattr(error, "errno", None) or isinstance(error, MemoryError):
            raise
        if isinstance(error, NotImplementedError):
            found = f"one that pyarrow cannot read ({error})"
        else:
            found = f"a damaged or cut-off one ({str(error).strip()})"
        raise FramingError("a whole Parquet file", found, code="archive") from None
