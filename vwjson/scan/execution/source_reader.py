"""Reading one source of a plan, of whatever kind, as a sequence of blocks."""

import io
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from typing import IO, TYPE_CHECKING

from vwjson.errors import FramingError
from vwjson.scan.execution.framing import (
    PARQUET_SIGNATURE,
    PREFIX_BYTES,
    FramingConfig,
    StreamBuffer,
    split_into_blocks,
)
from vwjson.scan.execution.position import SourcePosition
from vwjson.scan.execution.spans import align_span_to_events, read_prefix
from vwjson.scan.plan import ScanPlan
from vwjson.sources.blocks import Block
from vwjson.sources.streams import OpenedSource, open_source
from vwjson.sources.types import LocalFile, RemoteFile, TableSource

if TYPE_CHECKING:
    from vwjson.sources.prefetch import Prefetcher

# A block, and the bytes that it took in its source before decompression.
type SizedBlock = tuple[Block, int]


class SourceReader:
    """Call `read_blocks` once. `start` and `format` are final by the time it yields a block."""

    def __init__(self, plan: ScanPlan, source_id: int, fetcher: Prefetcher | None) -> None:
        self._plan = plan
        self._source = plan.sources[source_id]
        self._fetcher = fetcher
        self._opened: OpenedSource | None = None  # While its decompressor may raise.
        self.start = SourcePosition(source_id, self._source.name, 1, 0)
        self.format = plan.format

    def read_blocks(self) -> Generator[SizedBlock]:
        """Raises `FramingError` if the source cannot be split any further."""
        source = self._source
        if not source.is_excluded:
            yield from self._read_source()
        # Growth after a shard's last read, or in a file of another shard, also leaves a gap.
        if isinstance(source, LocalFile) and source.snapshot and not source.snapshot.allows_growth:
            source.raise_if_changed()

    def _read_source(self) -> Iterator[SizedBlock]:
        with ExitStack() as stack:
            try:
                if isinstance(self._source, TableSource):
                    yield from self._read_table(self._source)
                else:
                    yield from self._read_bytes(stack)
            except FramingError:
                raise
            except Exception as error:
                if self._opened and self._opened.is_decompression_error(error):
                    raise self._make_damage_error(error) from None
                raise

    def _make_damage_error(self, cause: Exception) -> FramingError:
        is_truncated = isinstance(cause, EOFError)
        found = f"a {'cut-off' if is_truncated else 'damaged'} one ({cause})"
        error = FramingError("a whole archive", found, code="archive")
        # Where a server reports no size, it may be the response that was truncated.
        is_size_unknown = isinstance(self._source, RemoteFile) and self._source.size is None
        error.is_truncated = is_truncated and not is_size_unknown
        return error

    def _read_table(self, source: TableSource) -> Iterator[SizedBlock]:
        self.start = self.start._replace(line=source.table.first_row + 1)
        for block in self.format.split_table(source.table, self._plan.execution.block_size):
            yield block, block.size

    def _read_bytes(self, stack: ExitStack) -> Iterator[SizedBlock]:
        source = self._source
        if self.format.reads_tables and isinstance(source, LocalFile) and source.size:
            with io.BufferedReader(source.open_file()) as file:
                if file.read(len(PARQUET_SIGNATURE)) == PARQUET_SIGNATURE:
                    yield from self._read_parquet(file)
                    return
        if source.span and self.format.needs_prefix:
            self._resolve_format(read_prefix(source))
        span = align_span_to_events(source, self.format.event_end_pattern)
        if span is not None and len(span) == 0:
            return
        if span and span.start:
            self.start = self.start._replace(line=None, offset=span.start)
        chunks = None
        if self._fetcher and source.is_prefetched:
            chunks = self._fetcher.read(self.start.source_id, span)
        opened = self._opened = stack.enter_context(open_source(source, span, chunks))
        if opened.plain_file and self._plan.execution.thread_count > 1:
            buffer = StreamBuffer(opened.plain_file)  # Worker threads read their own blocks.
        else:
            buffer = StreamBuffer(opened.stream)
        if self.format.needs_prefix:
            self._resolve_format(bytes(buffer.peek(PREFIX_BYTES)))
        may_be_parquet = self.format.reads_tables and not span
        if may_be_parquet and buffer.peek(len(PARQUET_SIGNATURE)) == PARQUET_SIGNATURE:
            yield from self._read_parquet(_copy_to_temporary_file(buffer, stack))
        else:
            yield from self._read_text(buffer, opened)

    def _resolve_format(self, prefix: bytes) -> None:
        self.format = self.format.resolve_for_prefix(prefix, self._plan.parser_config.label_type)

    def _read_text(self, buffer: StreamBuffer, opened: OpenedSource) -> Iterator[SizedBlock]:
        def read_continuation() -> bytes:
            if opened.is_compressed:
                return b""
            # Incomplete JSON is never an event, but incomplete VW text is one until the file is
            # seen to grow. So for text, every pass repeats the decision of the first.
            return opened.read_continuation(repeats_first_result=not self.format.is_json)

        config = FramingConfig(
            format=self.format,
            block_size=self._plan.execution.block_size,
            max_event_bytes=self._plan.parser_config.max_event_bytes,
            read_continuation=read_continuation,
        )
        counted_bytes = 0
        for block in split_into_blocks(buffer, config, starts_mid_file=self.start.offset > 0):
            stored_size = opened.stored_bytes_read - counted_bytes
            counted_bytes += stored_size
            yield block, stored_size
        # A compressed file that has grown was still being written at its planned size.
        if buffer.truncation_error and not opened.read_continuation():
            raise buffer.truncation_error

    def _read_parquet(self, file: IO[bytes]) -> Iterator[SizedBlock]:
        self._opened = None
        block_size = self._plan.execution.block_size
        first_row, blocks = self.format.split_parquet(file, self._source.span, block_size)
        self.start = self.start._replace(line=first_row + 1)
        remaining_bytes = self._source.bytes_to_read or 0
        for block in blocks:
            stored_size = min(remaining_bytes, block.size)
            remaining_bytes -= stored_size
            yield block, stored_size


def _copy_to_temporary_file(buffer: StreamBuffer, stack: ExitStack) -> IO[bytes]:
    """A Parquet file is read from its end, which a stream cannot seek to."""
    from tempfile import TemporaryFile

    file = stack.enter_context(TemporaryFile())  # noqa: SIM115
    while size := len(buffer.peek(1 << 20)):
        file.write(buffer.consume(size)[:size])
    return file
