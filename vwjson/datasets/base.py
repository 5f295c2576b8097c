"""`Dataset`: the protocol that parsed and stored input share."""

import sys
from collections.abc import Generator, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, Protocol

from vwjson.batch.batch import Batch
from vwjson.batch.namespaces import NamespaceTracker
from vwjson.batch.naming.field_rules import UNMAPPED, FieldRuleSets
from vwjson.core._core import Columns, LabelTable
from vwjson.counters import ReadCounters
from vwjson.vw.hashing import Hashing

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

UNLIMITED = sys.maxsize

type Int64Array = NDArray[np.int64]


class Batching(NamedTuple):
    """Where batches start and end.

    Attributes:
        sizes: The event count of each batch. Reading stops when they are used up.
        skipped_event_count: How many events to skip first, with the lines counted with them.
        max_bytes: A batch also ends with the block in which it has consumed this much input.
        yields_empty_batch: Whether there is a batch even if there is no input.
    """

    sizes: Iterable[int] = (UNLIMITED,)
    skipped_event_count: int = 0
    max_bytes: int = UNLIMITED
    yields_empty_batch: bool = False

    @property
    def is_single_batch(self) -> bool:
        is_unlimited = self.sizes == (UNLIMITED,) and self.max_bytes == UNLIMITED
        return is_unlimited and self.skipped_event_count == 0


@dataclass(kw_only=True)
class BatchSchema:
    """What the batches of one read share. `source_names` and `namespaces` grow as it proceeds.

    Attributes:
        left_out: Which of "features" and "meta" the batches lack.
        threads: The `threads` option, which the batches' methods use too.
        expected_bytes: The size of the input, by which a batch's memory is reserved.
    """

    hashing: Hashing
    source_names: tuple[str, ...]
    left_out: frozenset[str]
    label_table: LabelTable | None
    threads: int | None
    keeps_names: bool = False
    field_rules: FieldRuleSets = UNMAPPED
    namespaces: NamespaceTracker = field(default_factory=lambda: NamespaceTracker({}))
    ignored_files: list[str] = field(default_factory=list)
    expected_bytes: int = 0

    def create_batch(self, columns: Columns, counters: ReadCounters) -> Batch:
        batch = Batch(
            columns, self.hashing, self.source_names, self.left_out, counters, self.namespaces
        )
        batch.thread_count = self.threads
        batch.field_rules = self.field_rules
        return batch

    def create_empty_batch(self) -> Batch:
        return self.create_batch(Columns(table=self.label_table), ReadCounters())


class EventBlock(Protocol):
    """Consecutive events, parsed or stored. `ParsedBlock` documents the members."""

    @property
    def size(self) -> float: ...
    @property
    def remaining_event_count(self) -> int: ...
    def move_events(self, columns: Columns, count: int) -> None: ...
    def skip_events(self, count: int) -> None: ...
    def count_lines(self, counters: ReadCounters, *, whole_block: bool) -> None: ...


class PartitionRequest(NamedTuple):
    """How a dataset is to be divided for training.

    Attributes:
        needs_event_counts: Whether to count the events of each partition, even at the cost of a
            pass over the input.
        shuffle_pool_size: How many events are shuffled together; None for no shuffle.
    """

    rank_count: int
    needs_event_counts: bool
    shuffle_pool_size: int | None


class Partitions(Protocol):
    """A dataset as numbered parts, which can be read in any order. Every rank computes the same.

    Attributes:
        event_counts: That of each partition, if they are known.
        has_partition_source_ids: Whether a batch's `source_ids` are positions in the `indices`
            that were read.
    """

    event_counts: Int64Array | None
    has_partition_source_ids: bool

    def __len__(self) -> int: ...

    def read_batches(
        self, indices: Int64Array, batching: Batching, threads: int | None
    ) -> Generator[Batch]:
        """Read these partitions in this order."""

    def read_sample(self, indices: Int64Array, event_count: int) -> Generator[Batch]:
        """Yield at most one batch of the first events, skipping bad lines without a report."""

    def create_empty_batch(self) -> Batch: ...

    def raise_if_changed(self) -> None:
        """Raise OSError if a local file no longer has the bytes that were planned."""


class Dataset(Protocol):
    """An input whose every decision has been made. It pickles, unless a source is a stream."""

    def read_batches(self, batching: Batching) -> Generator[Batch]: ...

    def split_by_size(self, max_bytes: int) -> list[Dataset]:
        """Return datasets that together are this one, for tasks that run independently."""

    def create_partitions(self, request: PartitionRequest) -> Partitions: ...
