"""Reading several stored sources as one input, in blocks like those of parsed input."""

import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vwjson.batch.batch import Batch
from vwjson.batch.naming.field_rules import merge_field_rules
from vwjson.concurrency.scheduler import map_ordered
from vwjson.core._core import Columns, StoredEvents
from vwjson.counters import ReadCounters
from vwjson.datasets.base import Batching, BatchSchema
from vwjson.datasets.batching import assemble_batches
from vwjson.datasets.stored.arrays import StoredArrays
from vwjson.datasets.stored.base import StoredPart, StoredSource, make_corruption_error
from vwjson.errors import escape_unprintable
from vwjson.scan.options import ReadSettings
from vwjson.sources.progress import open_progress_bar
from vwjson.sources.types import BatchSource, Source
from vwjson.vw.hashing import check_hashing_matches

_BLOCK_BYTES = 2 << 20
# A file is checked before each batch, and also after it if the batch took longer than this.
_RECHECK_SECONDS = 0.001


class Chunk(NamedTuple):
    """The events [start, stop) of one part of a stored source."""

    stored: StoredSource
    part_index: int
    start: int
    stop: int


def open_stored_source(source: Source) -> StoredSource:
    if isinstance(source, BatchSource) or source.relative_path.lower().endswith(".npz"):
        return StoredArrays(source)
    from vwjson.datasets.stored.tables import StoredTable

    return StoredTable(source)


class StoredReader:
    """The first source determines the hashing. Each other is checked against it when opened."""

    def __init__(self, sources: list[Source], settings: ReadSettings) -> None:
        self.sources = sources
        self.settings = settings
        self._first_stored = open_stored_source(sources[0])
        self._description = self._first_stored.description
        self._merge_description(self._first_stored, dict(settings.explicit_hashing))

    def _merge_description(self, stored: StoredSource, expected_hashing: dict[str, object]) -> None:
        """Check that `stored` is compatible with the read, and record its label type."""
        name = escape_unprintable(stored.source.name)
        description = stored.description
        check_hashing_matches(description.hashing, expected_hashing, name)
        label_type = description.label_type
        expected_type = self.settings.label_type or self._description.label_type
        if label_type and expected_type not in (None, label_type):
            raise ValueError(f"{name} has {label_type} labels, not {expected_type}")
        missing_data = description.left_out - self._description.left_out - self.settings.left_out
        if missing_data:
            option = min(missing_data)
            raise ValueError(
                f"{name} was stored with {option}=False: pass {option}=False to read all sources"
            )
        self._description = self._description._replace(label_type=expected_type or label_type)

    def create_schema(self) -> BatchSchema:
        schema = BatchSchema(
            hashing=self._description.hashing,
            source_names=(),
            left_out=self._description.left_out | self.settings.left_out,
            label_table=self._description.label_table,
            threads=self.settings.threads,
            field_rules=self._description.field_rules,
        )
        source = self._first_stored.source
        # A batch in memory has the names of its namespaces. A file has only their hashes.
        if isinstance(source, BatchSource) and isinstance(source.batch, Batch):
            schema.namespaces.names.update(source.batch.namespace_tracker.names)
        return schema

    def iter_chunks(self) -> Iterator[Chunk]:
        """Yield a chunk for each non-empty part, limited to the events of the source's shard."""
        for source_index, source in enumerate(self.sources):
            if source.is_excluded:
                continue
            stored = self._first_stored if source_index == 0 else open_stored_source(source)
            self._merge_description(stored, self._description.hashing._asdict())
            shard_events = _get_shard_events(source, sum(stored.part_event_counts))
            part_start = 0
            for part_index, event_count in enumerate(stored.part_event_counts):
                start = max(shard_events.start - part_start, 0)
                stop = min(shard_events.stop - part_start, event_count)
                if start < stop:
                    yield Chunk(stored, part_index, start, stop)
                part_start += event_count

    def read_blocks(self, loader: PartLoader) -> Generator[StoredBlock]:
        """Yield the whole input in order. Worker threads decode parts ahead of the caller."""
        thread_count = 1 if self._first_stored.is_mapped else self.settings.thread_count
        parts = map_ordered(_load_chunk_part, self.iter_chunks(), thread_count, window=thread_count)
        with open_progress_bar(self.sources, self.settings.progress) as advance, closing(parts):
            for chunk, part in parts:
                bound_part = loader.bind_part(chunk, part)
                event_counts = chunk.stored.part_event_counts
                events_per_block = max(
                    1, event_counts[chunk.part_index] * _BLOCK_BYTES // max(part.nbytes, 1)
                )
                for start in range(chunk.start, chunk.stop, events_per_block):
                    yield StoredBlock(bound_part, start, min(start + events_per_block, chunk.stop))
                source_fraction = (chunk.stop - chunk.start) / sum(event_counts)
                advance(int(source_fraction * (chunk.stored.source.size or 0)))


def _get_shard_events(source: Source, event_count: int) -> range:
    """Scale the source's byte range, if it has one, to a range of its `event_count` events."""
    if not source.span:
        return range(event_count)
    size = source.size or 1
    return range(event_count * source.span.start // size, event_count * source.span.stop // size)


def _load_chunk_part(chunk: Chunk) -> tuple[Chunk, StoredPart]:
    return chunk, chunk.stored.load_part(chunk.part_index)


class _BoundPart(NamedTuple):
    """A part, with the values that are needed to copy it into the batches of one read.

    Attributes:
        check_times: When each source of the current batch was found unchanged.
        source_ids: For each source id of the part, the id that the batches use.
    """

    stored: StoredSource
    check_times: dict[StoredSource, float]
    events: StoredEvents
    source_ids: NDArray[np.uint32]
    keeps_features: bool
    keeps_meta: bool
    bytes_per_event: float


class PartLoader:
    """Loads the parts of one read, and adds their source names to its `BatchSchema`."""

    def __init__(self, schema: BatchSchema, settings: ReadSettings) -> None:
        self._schema = schema
        self._settings = settings
        self._source_ids_by_name: dict[str, int] = {}
        # Consecutive parts usually have the same source names, so the last mapping is cached.
        self._last_source_names: tuple[str, ...] = ()
        self._last_source_ids: NDArray[np.uint32] = np.empty(0, np.uint32)
        self._check_times: dict[StoredSource, float] = {}

    def assemble_batches(
        self, blocks: Generator[StoredBlock], batching: Batching
    ) -> Generator[Batch]:
        """Yield the batches of this loader's blocks. Raise OSError if a mapped file changes."""
        stops_at_error = self._settings.on_error == "raise"
        batches = assemble_batches(blocks, self._schema, batching, stops_at_error=stops_at_error)
        with closing(batches):
            yield from map(self._verify_batch, batches)

    def _verify_batch(self, batch: Batch) -> Batch:
        while self._check_times:
            stored, check_time = self._check_times.popitem()
            if time.monotonic() - check_time > _RECHECK_SECONDS:
                stored.raise_if_changed()
        return batch

    def bind_part(self, chunk: Chunk, part: StoredPart) -> _BoundPart:
        self._schema.field_rules = merge_field_rules(
            self._schema.field_rules, chunk.stored.description.field_rules
        )
        return _BoundPart(
            stored=chunk.stored,
            check_times=self._check_times,
            events=part.events,
            source_ids=self._assign_source_ids(part.source_names),
            keeps_features=self._settings.features,
            keeps_meta=self._settings.meta,
            bytes_per_event=part.nbytes / chunk.stored.part_event_counts[chunk.part_index],
        )

    def _assign_source_ids(self, source_names: tuple[str, ...]) -> NDArray[np.uint32]:
        if source_names != self._last_source_names:
            ids_by_name = self._source_ids_by_name
            source_ids = [ids_by_name.setdefault(name, len(ids_by_name)) for name in source_names]
            self._last_source_names = source_names
            self._last_source_ids = np.array(source_ids, np.uint32)
            self._schema.source_names = tuple(ids_by_name)
        return self._last_source_ids

    def load_blocks(
        self, chunks: Iterable[Chunk], *, caches_mapped_parts: bool
    ) -> Generator[StoredBlock]:
        """Yield a block for each chunk. The chunks may be in any order."""
        cache: dict[tuple[StoredSource, int], _BoundPart] = {}
        for chunk in chunks:
            key = (chunk.stored, chunk.part_index)
            bound_part = cache.get(key)
            if bound_part is None:
                bound_part = self.bind_part(chunk, chunk.stored.load_part(chunk.part_index))
                if caches_mapped_parts and chunk.stored.is_mapped:
                    cache[key] = bound_part
            yield StoredBlock(bound_part, chunk.start, chunk.stop)


class StoredBlock:
    """The events [start, stop) of a part, as an `EventBlock`."""

    __slots__ = ("_part", "_start", "_stop", "size")

    def __init__(self, part: _BoundPart, start: int, stop: int) -> None:
        self._part = part
        self._start = start
        self._stop = stop
        self.size = (stop - start) * part.bytes_per_event

    @property
    def remaining_event_count(self) -> int:
        return self._stop - self._start

    def move_events(self, columns: Columns, count: int) -> None:
        part = self._part
        stop = self._start + count
        if part.stored not in part.check_times:
            part.stored.raise_if_changed()
            part.check_times[part.stored] = time.monotonic()
        try:
            part.events.copy(
                columns, self._start, stop, part.source_ids, part.keeps_features, part.keeps_meta
            )
        except ValueError as error:
            part.stored.raise_if_changed()
            raise make_corruption_error(part.stored.source, error) from None
        self._start = stop

    def skip_events(self, count: int) -> None:
        self._start += count

    def count_lines(self, counters: ReadCounters, *, whole_block: bool) -> None:
        """Do nothing: a stored batch has no dropped lines."""
