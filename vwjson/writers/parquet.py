"""Writing the table of `Batch.to_arrow` as Parquet, with row groups encoded in parallel."""

from collections.abc import Buffer
from contextlib import closing
from itertools import chain
from typing import IO

from vwjson.batch.checksums import PARQUET_LAYOUT
from vwjson.concurrency.scheduler import map_ordered
from vwjson.errors import import_extra
from vwjson.writers.checksums import open_checksum_writer
from vwjson.writers.conversion import Conversion
from vwjson.writers.parquet_parts import concatenate_parquet_files
from vwjson.writers.tables import RowGroup, generate_row_groups

# The columns that have few distinct values.
_DICTIONARY_ENCODED_COLUMNS = [
    "source",
    "type",
    "namespace_groups.list.element",
    "namespace_hashes.list.element",
]


def write_file(conversion: Conversion, file: IO[bytes]) -> None:
    thread_count = conversion.settings.thread_count
    row_groups = generate_row_groups(conversion)
    parts = map_ordered(_encode_row_group, row_groups, thread_count, window=thread_count + 1)
    with closing(parts), open_checksum_writer(file, PARQUET_LAYOUT) as output:
        concatenate_parquet_files(output, parts)


def _encode_row_group(row_group: RowGroup) -> Buffer:
    """Return `row_group` as a complete Parquet file."""
    parquet = import_extra("pyarrow.parquet", "arrow")
    tables = row_group.generate_tables()
    first_table = next(tables)
    # Readers skip row groups by the statistics of scalar columns, but rarely by those of lists.
    scalar_columns = [field.name for field in first_table.schema if not field.type.num_fields]
    output = import_extra("pyarrow", "arrow").BufferOutputStream()
    with parquet.ParquetWriter(
        output,
        first_table.schema,
        use_dictionary=_DICTIONARY_ENCODED_COLUMNS,
        write_statistics=scalar_columns,
        write_page_checksum=True,
    ) as writer:
        for table in chain([first_table], tables):
            writer.write_table(table)
    encoded: Buffer = output.getvalue()
    return encoded
