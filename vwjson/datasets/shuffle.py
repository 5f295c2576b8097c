"""Assigning an epoch's events to ranks, workers and batches, and tracking a worker's position.

Each epoch permutes the partitions. If their event counts are known, each rank gets a range of the
events, and each worker a range of its rank's batches. Otherwise whole partitions are assigned
round-robin. A worker reads a *pool* of several batches at a time, and shuffles within it. All
permutations are derived from the seed, so that a resumed worker can recreate a pool. Saved states
depend on them, so they must not change between releases.
"""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vwjson.batch.batch import Batch
from vwjson.datasets.base import UNLIMITED, Batching, Int64Array, Partitions
from vwjson.datasets.changes import INPUT_CHANGED_MESSAGE


@dataclass
class Progress:
    """One worker's position in an epoch.

    Attributes:
        batch_index: The index of the next batch among the worker's batches.
        partition_index: The index, among the worker's partitions, of the one in which the next
            batch's pool starts.
        event_offset: The number of events in that partition before the pool.
    """

    epoch: int
    batch_index: int = 0
    partition_index: int = 0
    event_offset: int = 0


class _EventPosition(NamedTuple):
    """A position in a worker's partitions. The fields are those of `Progress`."""

    partition_index: int
    event_offset: int


class _RankBatches(NamedTuple):
    """The division of one rank's events into batches."""

    batch_size: int
    batch_count: int
    event_count: int

    def get_event_offset(self, batch_index: int) -> int:
        """Return the index, among the rank's events, at which a batch starts.

        A rank that has too few events for `batch_count` batches splits its last batch.
        """
        remaining_batch_count = max(0, self.batch_count - batch_index)
        return max(0, min(batch_index * self.batch_size, self.event_count - remaining_batch_count))


class _WorkerAssignment(NamedTuple):
    """One worker's part of an epoch.

    Attributes:
        partition_ids: The partitions to read, in order.
        event_offset: The number of events to skip in the first partition.
        batch_indices: The worker's range of `rank_batches`.
    """

    partition_ids: Int64Array
    event_offset: int
    batch_indices: range
    rank_batches: _RankBatches


@dataclass(frozen=True, kw_only=True)
class EpochSchedule:
    """The order of one rank's events in every epoch. `seed` is None for no shuffle."""

    partitions: Partitions
    batch_size: int
    batches_per_pool: int
    seed: int | None
    rank: int
    rank_count: int

    def iter_batches(
        self, progress: Progress, *, worker_index: int, worker_count: int, threads: int | None
    ) -> Iterator[Batch]:
        """Resume from `progress`, and advance it past each batch before that batch is yielded."""
        assignment = self._assign_worker(progress.epoch, worker_index, worker_count)
        if progress.batch_index == 0:
            progress.event_offset = assignment.event_offset
        first_pool_index = progress.batch_index // self.batches_per_pool
        first_partition_index = progress.partition_index
        event_counts = self.partitions.event_counts
        partition_stops = None
        if event_counts is not None:
            partition_stops = event_counts[assignment.partition_ids].cumsum()
        pool_sizes = (
            offsets[-1] for offsets in self._iter_pool_offsets(assignment, first_pool_index)
        )
        pools = self.partitions.read_batches(
            assignment.partition_ids[first_partition_index:],
            Batching((size for size in pool_sizes if size > 0), progress.event_offset),
            threads,
        )
        with closing(pools):
            pool_offsets = self._iter_pool_offsets(assignment, first_pool_index)
            for pool_index, offsets in enumerate(pool_offsets, first_pool_index):
                expected_size = offsets[-1]
                pool = next(pools, None) if expected_size else self.partitions.create_empty_batch()
                if partition_stops is None:
                    if pool is None:
                        return
                    # Without event counts, the last pool is shorter than expected.
                    starts = [offset for offset in offsets if offset < max(len(pool), 1)]
                    offsets = [*starts, len(pool)]
                elif pool is None or len(pool) != expected_size:
                    raise OSError(INPUT_CHANGED_MESSAGE)
                pool_end = self._locate_pool_end(
                    pool, progress, first_partition_index, partition_stops
                )
                permutation = self._create_permutation(
                    len(pool), progress.epoch, 1 + self.rank, worker_index, pool_index
                )
                first_batch_index = pool_index * self.batches_per_pool
                batch_count = len(offsets) - 1
                for index in range(progress.batch_index - first_batch_index, batch_count):
                    if index < batch_count - 1:
                        progress.batch_index += 1
                    else:
                        progress.batch_index = first_batch_index + self.batches_per_pool
                        progress.partition_index = pool_end.partition_index
                        progress.event_offset = pool_end.event_offset
                    yield _get_pool_batch(pool, permutation, offsets, index)
                del pool  # Free it before the next pool is read.

    def _create_permutation(self, size: int, *entropy: int) -> Int64Array | None:
        """Return a permutation that depends only on `seed` and `entropy`; None for no shuffle."""
        if self.seed is None:
            return None
        return np.random.default_rng([self.seed, *entropy]).permutation(size)

    def _assign_worker(self, epoch: int, worker_index: int, worker_count: int) -> _WorkerAssignment:
        partition_ids = self._create_permutation(len(self.partitions), epoch)
        if partition_ids is None:
            partition_ids = np.arange(len(self.partitions))
        if self.partitions.event_counts is not None:
            event_counts = self.partitions.event_counts[partition_ids]
            return self._assign_event_range(partition_ids, event_counts, worker_index, worker_count)
        rank_partition_ids = partition_ids[self.rank :: self.rank_count]
        return _WorkerAssignment(
            partition_ids=rank_partition_ids[worker_index::worker_count],
            event_offset=0,
            batch_indices=range(UNLIMITED // self.batch_size),
            rank_batches=_RankBatches(self.batch_size, batch_count=0, event_count=UNLIMITED),
        )

    def _assign_event_range(
        self,
        partition_ids: Int64Array,
        event_counts: Int64Array,
        worker_index: int,
        worker_count: int,
    ) -> _WorkerAssignment:
        total_event_count = int(event_counts.sum())
        rank_events = _split_range(total_event_count, self.rank, self.rank_count)
        events_per_step = self.rank_count * self.batch_size
        batch_count = (total_event_count + events_per_step - 1) // events_per_step
        rank_batches = _RankBatches(self.batch_size, batch_count, len(rank_events))
        batch_indices = _split_range(batch_count, worker_index, worker_count)
        start = rank_events.start + rank_batches.get_event_offset(batch_indices.start)
        stop = rank_events.start + rank_batches.get_event_offset(batch_indices.stop)

        # A partition without events still has lines to count. It is read with the event after it,
        # or with the last event if there is none after it.
        partition_stops = event_counts.cumsum()
        partition_starts = partition_stops - event_counts
        has_events = start < stop
        has_last_event = has_events and stop == total_event_count
        ends_after_start = np.maximum(partition_stops, partition_starts + 1) > start
        starts_before_stop = partition_starts < (stop + 1 if has_last_event else stop)
        is_assigned = ends_after_start & starts_before_stop
        return _WorkerAssignment(
            partition_ids=partition_ids[is_assigned],
            event_offset=start - int(partition_starts[is_assigned.argmax()]) if has_events else 0,
            batch_indices=batch_indices,
            rank_batches=rank_batches,
        )

    def _iter_pool_offsets(
        self, assignment: _WorkerAssignment, first_pool_index: int
    ) -> Iterator[list[int]]:
        """For each pool, yield the offsets of its batches within it, followed by its size."""
        step = self.batches_per_pool
        for first_batch_index in assignment.batch_indices[first_pool_index * step :: step]:
            stop_batch_index = min(first_batch_index + step, assignment.batch_indices.stop)
            offsets = [
                assignment.rank_batches.get_event_offset(batch_index)
                for batch_index in range(first_batch_index, stop_batch_index + 1)
            ]
            yield [offset - offsets[0] for offset in offsets]

    def _locate_pool_end(
        self,
        pool: Batch,
        progress: Progress,
        first_partition_index: int,
        partition_stops: Int64Array | None,
    ) -> _EventPosition:
        """Return the position after `pool`, which starts at `progress`.

        Args:
            first_partition_index: The partition whose events have the source id 0.
            partition_stops: The cumulative event counts of the worker's partitions, if known.
        """
        start = _EventPosition(progress.partition_index, progress.event_offset)
        if partition_stops is None:
            if len(pool) == 0:
                return _EventPosition(UNLIMITED, 0)
            assert self.partitions.has_partition_source_ids
            return _advance_by_source_ids(start, pool, first_partition_index)
        if len(pool) == 0:
            return start
        end = _advance_by_event_count(start, len(pool), partition_stops)
        if self.partitions.has_partition_source_ids:
            actual_end = _advance_by_source_ids(start, pool, first_partition_index)
            if actual_end != end:
                raise OSError(INPUT_CHANGED_MESSAGE)
        return end


def _split_range(size: int, index: int, count: int) -> range:
    """Return part `index` of `range(size)`, split into `count` nearly equal parts."""
    return range(size * index // count, size * (index + 1) // count)


def _advance_by_source_ids(
    start: _EventPosition, pool: Batch, first_partition_index: int
) -> _EventPosition:
    source_ids = pool.source_ids
    partition_index = first_partition_index + int(source_ids[-1])
    event_offset = len(source_ids) - int(source_ids.searchsorted(source_ids[-1]))
    if partition_index == start.partition_index:
        event_offset += start.event_offset
    return _EventPosition(partition_index, event_offset)


def _advance_by_event_count(
    start: _EventPosition, event_count: int, partition_stops: Int64Array
) -> _EventPosition:
    def get_partition_start(index: int) -> int:
        return int(partition_stops[index - 1]) if index > 0 else 0

    event_index = get_partition_start(start.partition_index) + start.event_offset + event_count
    partition_index = int(partition_stops.searchsorted(event_index))
    return _EventPosition(partition_index, event_index - get_partition_start(partition_index))


def _get_pool_batch(
    pool_batch: Batch, permutation: Int64Array | None, offsets: list[int], index: int
) -> Batch:
    """Return batch `index` of a pool. The first batch gets the pool's counters."""
    if permutation is None:  # Without a shuffle, a pool is one batch.
        return pool_batch
    batch = pool_batch[permutation[offsets[index] : offsets[index + 1]]]
    if index == 0:
        batch.counters.merge(pool_batch.counters)
    return batch
