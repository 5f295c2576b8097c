"""The dataset that loads stored batches."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace

import numpy as np

from vwjson.batch.batch import Batch
from vwjson.datasets.base import Batching, Dataset, Int64Array, PartitionRequest, Partitions
from vwjson.datasets.changes import raise_if_files_changed
from vwjson.datasets.stored.reader import Chunk, PartLoader, StoredReader
from vwjson.labels.registry import get_custom_label_types, register_missing_label_types
from vwjson.scan.options import ReadSettings
from vwjson.scan.planner import reject_stored_batches
from vwjson.scan.sharding import select_shard, split_by_size
from vwjson.sources.types import Source

_CHUNKS_PER_SHUFFLE_POOL = 1024
_MAX_CHUNK_COUNT = 1 << 22
_UNBOUNDED_INPUT_BYTES = 1 << 40


class StoredDataset:
    """No source is opened until the dataset is used."""

    def __init__(
        self, sources: Sequence[Source], settings: ReadSettings, ignored_files: Sequence[str] = ()
    ) -> None:
        if settings.names:
            reject_stored_batches(sources, settings.format)
        if settings.select:
            raise ValueError(
                "a stored batch takes no selection: give that to the convert that makes it"
            )
        self._sources = select_shard(sources, *settings.shard) if settings.shard else list(sources)
        # Each source has its own storage options, where Dask's logs cannot show them.
        self._settings = replace(settings, shard=None, storage_options=None)
        self._ignored_files = list(ignored_files)
        self._label_types = get_custom_label_types()

    def _open_reader(self) -> StoredReader:
        register_missing_label_types(self._label_types)
        return StoredReader(self._sources, self._settings)

    def read_batches(self, batching: Batching) -> Generator[Batch]:
        reader = self._open_reader()
        schema = reader.create_schema()
        schema.ignored_files = list(self._ignored_files)
        schema.expected_bytes = sum(source.bytes_to_read or 0 for source in self._sources)
        loader = PartLoader(schema, self._settings)
        return loader.assemble_batches(reader.read_blocks(loader), batching)

    def split_by_size(self, max_bytes: int) -> list[Dataset]:
        # Every task must require the first file's hashing, or each would accept its own file's.
        hashing = self._open_reader().create_schema().hashing
        settings = replace(self._settings, explicit_hashing=tuple(hashing._asdict().items()))
        return [
            StoredDataset([shard], settings) for shard in split_by_size(self._sources, max_bytes)
        ]

    def create_partitions(self, request: PartitionRequest) -> Partitions:
        return _StoredPartitions(self._open_reader(), request.shuffle_pool_size)


class _StoredPartitions:
    """Chunks of the stored parts. For a shuffle, those of a memory-mapped file are small."""

    has_partition_source_ids = False

    def __init__(self, reader: StoredReader, shuffle_pool_size: int | None) -> None:
        self._reader = reader
        self._parts = list(reader.iter_chunks())
        self._is_shuffled = shuffle_pool_size is not None
        part_sizes = np.array([part.stop for part in self._parts], np.int64)
        chunk_sizes = part_sizes.copy()
        if shuffle_pool_size is not None:
            chunk_sizes[[part.stored.is_mapped for part in self._parts]] = max(
                shuffle_pool_size // _CHUNKS_PER_SHUFFLE_POOL,
                int(part_sizes.sum()) // _MAX_CHUNK_COUNT,
                1,
            )
        chunk_counts = (part_sizes + chunk_sizes - 1) // chunk_sizes
        first_chunks = chunk_counts.cumsum() - chunk_counts
        # The arrays below have an element for each chunk.
        parts = self._part_indices = np.repeat(np.arange(len(part_sizes)), chunk_counts)
        self._starts = (np.arange(len(parts)) - first_chunks[parts]) * chunk_sizes[parts]
        self._sizes = np.minimum(chunk_sizes[parts], part_sizes[parts] - self._starts)
        self.event_counts: Int64Array | None = self._sizes

    def __len__(self) -> int:
        return len(self._part_indices)

    def read_batches(
        self, indices: Int64Array, batching: Batching, threads: int | None
    ) -> Generator[Batch]:
        schema = self._reader.create_schema()
        schema.threads = threads
        schema.expected_bytes = _UNBOUNDED_INPUT_BYTES
        loader = PartLoader(schema, self._reader.settings)
        blocks = loader.load_blocks(
            self._select_chunks(indices), caches_mapped_parts=self._is_shuffled
        )
        return loader.assemble_batches(blocks, batching)

    def read_sample(self, indices: Int64Array, event_count: int) -> Generator[Batch]:
        return self.read_batches(indices, Batching([event_count]), threads=1)

    def _select_chunks(self, indices: Int64Array) -> Iterator[Chunk]:
        # A memoryview yields Python ints, without a list of them all.
        columns = (
            memoryview(array[indices]) for array in (self._part_indices, self._starts, self._sizes)
        )
        for part_index, start, size in zip(*columns, strict=True):
            part = self._parts[part_index]
            yield Chunk(part.stored, part.part_index, start, start + size)

    def create_empty_batch(self) -> Batch:
        return self._reader.create_schema().create_empty_batch()

    def raise_if_changed(self) -> None:
        raise_if_files_changed(self._reader.sources)
