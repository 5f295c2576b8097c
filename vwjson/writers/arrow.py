"""Writing an Arrow IPC file, and streaming Arrow record batches."""

from collections.abc import Generator
from contextlib import closing
from itertools import chain
from typing import IO, TYPE_CHECKING, Unpack

from vwjson.batch.checksums import ARROW_LAYOUT
from vwjson.errors import import_extra
from vwjson.scan.options import ConvertOptions, resolve_options
from vwjson.sources.resolve import SourceLike, find_sources
from vwjson.writers.checksums import open_checksum_writer
from vwjson.writers.conversion import Conversion

if TYPE_CHECKING:
    import pyarrow

    from vwjson.batch.metadata import MetaKeys


def write_file(conversion: Conversion, file: IO[bytes]) -> None:
    pa = import_extra("pyarrow", "arrow")
    # With stored input, the dictionary of source names grows as the files are read.
    write_options = pa.ipc.IpcWriteOptions(emit_dictionary_deltas=True)
    with (
        closing(_generate_tables(conversion)) as tables,
        open_checksum_writer(file, ARROW_LAYOUT) as output,
    ):
        table = next(tables)
        with pa.ipc.new_file(output, table.schema, options=write_options) as writer:
            while table is not None:
                writer.write_table(table)
                table = next(tables, None)
            output.begin_footer()


def stream_arrow(
    source: SourceLike, meta: "bool | MetaKeys" = True, **options: Unpack[ConvertOptions]
) -> "pyarrow.RecordBatchReader":
    """Stream a source of any size with the schema of `Batch.to_arrow`, for DuckDB or Polars.

    Args:
        source: Any source that `read` accepts.
        meta: The metadata keys to add as columns, or a dict of keys and types. False drops the
            metadata.
        **options: See `ReadOptions`. With `on_error="skip"`, a warning counts the bad lines.

    >>> stream = vwjson.stream_arrow("examples/data/decisions.json", meta=["EventId"])
    >>> stream.read_all()["EventId"][0].as_py()
    'order-000'
    """
    settings = resolve_options(**options, meta=meta is not False)
    conversion = Conversion(
        sources=find_sources(source, settings.storage_options),
        settings=settings,
        output_format="arrow",
        meta_keys=() if isinstance(meta, bool) else meta,
    )
    tables = _generate_tables(conversion)
    first_table = next(tables)

    def generate_record_batches() -> "Generator[pyarrow.RecordBatch]":
        with closing(tables):
            for table in chain([first_table], tables):
                yield from table.to_batches()
        if settings.on_error == "skip":
            counters = conversion.counters
            counters.warn_about_errors()

    pa = import_extra("pyarrow", "arrow")
    return pa.RecordBatchReader.from_batches(first_table.schema, generate_record_batches())


def _generate_tables(conversion: Conversion) -> Generator[pyarrow.Table]:
    # That module imports pyarrow, which `from vwjson import *` must not require.
    from vwjson.writers.tables import generate_row_groups

    for row_group in generate_row_groups(conversion):
        yield from row_group.generate_tables()
