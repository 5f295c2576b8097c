"""Assembling the events of blocks into batches, whether they were parsed or stored."""

from collections.abc import Generator
from contextlib import closing

from vwjson.batch.batch import Batch
from vwjson.core._core import Columns
from vwjson.counters import ReadCounters, exclude_blank_lines
from vwjson.datasets.base import Batching, BatchSchema, EventBlock
from vwjson.errors import ParseError


class _BatchBuilder:
    """The batch that is being filled."""

    def __init__(self, schema: BatchSchema, batching: Batching) -> None:
        self._schema = schema
        self._max_bytes = batching.max_bytes
        self._expected_bytes = min(schema.expected_bytes, batching.max_bytes)
        self._sizes = iter(batching.sizes)
        self.target_size = next(self._sizes)
        self.columns = Columns(schema.keeps_names, schema.label_table, uses_pool=True)
        self.counters = ReadCounters(ignored_files=schema.ignored_files)
        self.consumed_bytes = 0.0
        self.batch_count = 0

    @property
    def is_full(self) -> bool:
        event_count = len(self.columns)
        return event_count == self.target_size or (
            event_count > 0 and self.consumed_bytes >= self._max_bytes
        )

    def add_events(self, block: EventBlock) -> None:
        """Move as many of the block's events as fit."""
        count = min(block.remaining_event_count, self.target_size - len(self.columns))
        block.move_events(self.columns, count)
        if count == len(self.columns) < self.target_size:  # The first events predict the rest.
            self.columns.reserve_growth(
                min(self.target_size / count, self._expected_bytes / block.size)
            )
        block.count_lines(self.counters, whole_block=False)

    def take_batch(self) -> Batch:
        """Keep no reference to the batch, so that the next one may reuse its memory."""
        batch = self._schema.create_batch(self.columns.shrink_to_fit(), self.counters)
        self.columns = Columns(self._schema.keeps_names, self.columns.table)
        self.counters = ReadCounters()
        self.consumed_bytes = 0
        self.batch_count += 1
        return batch

    def start_next_batch(self) -> bool:
        """Return False if no more batches are requested."""
        self.target_size = next(self._sizes, 0)
        if self.target_size:
            self.columns = Columns(self._schema.keeps_names, self.columns.table, uses_pool=True)
        return self.target_size > 0


def assemble_batches(
    blocks: Generator[EventBlock],
    schema: BatchSchema,
    batching: Batching,
    *,
    stops_at_error: bool,
) -> Generator[Batch]:
    """With `stops_at_error`, a full batch that precedes the first bad line is still yielded."""
    builder = _BatchBuilder(schema, batching)
    events_to_skip = batching.skipped_event_count
    is_skipping = events_to_skip > 0
    try:
        with closing(blocks):
            for block in blocks:
                if is_skipping:
                    count = min(events_to_skip, block.remaining_event_count)
                    block.skip_events(count)
                    events_to_skip -= count
                    is_skipping = block.remaining_event_count == 0
                block.count_lines(builder.counters, whole_block=False)
                while block.remaining_event_count:
                    # A full batch is held until now, to count the lines dropped after it.
                    if builder.is_full:
                        yield builder.take_batch()
                        if not builder.start_next_batch():
                            return
                    builder.add_events(block)
                builder.consumed_bytes += block.size
    except ParseError:
        if stops_at_error and len(builder.columns) == builder.target_size:
            del builder.counters.dropped["error"]
            yield builder.take_batch()
        raise
    needs_empty_batch = batching.yields_empty_batch and builder.batch_count == 0
    if builder.columns or exclude_blank_lines(builder.counters.dropped) or needs_empty_batch:
        yield builder.take_batch()
