"""Reading input as a Dask bag of batches."""

import sys
import uuid
from functools import partial
from itertools import repeat
from typing import TYPE_CHECKING, Unpack

from vwjson.batch.batch import Batch
from vwjson.datasets.base import Batching, Dataset
from vwjson.datasets.resolve import open_dataset
from vwjson.errors import check_range, import_extra
from vwjson.scan.options import ReadOptions, resolve_options
from vwjson.sources.resolve import SourceLike, find_sources

if TYPE_CHECKING:
    from dask.bag import Bag

__all__ = ["read_batches"]

_dask = import_extra("dask", "dask")
# A Dask worker uses this size to decide when to spill batches to disk.
import_extra("dask.sizeof", "dask").sizeof.register(Batch, lambda batch: batch.nbytes)


def read_batches(
    source: SourceLike,
    batch_size: int = 4096,
    partition_bytes: int = 64 << 20,
    **options: Unpack[ReadOptions],
) -> "Bag":
    """Return a Dask bag of batches, in input order. Nothing is parsed until it is computed.

    Args:
        source: A path, glob, directory or URL that every worker can access, or a list of these.
        batch_size: The number of events in a batch. The last batch of each partition has fewer.
        partition_bytes: The maximum size of an uncompressed file's part that one task reads,
            rounded to whole lines. A file that cannot be split, such as a compressed file, is one
            partition.
        **options: Any of `ReadOptions` except `shard`. `threads` is per task, and defaults to 1.

    >>> bag = vwjson.dask.read_batches("examples/data/clicks.json", partition_bytes=20_000)
    >>> bag.map(len).sum().compute(scheduler="threads")
    500
    """
    check_range("batch_size", batch_size, 1, sys.maxsize)
    check_range("partition_bytes", partition_bytes, 1, sys.maxsize)
    settings = resolve_options(**options).with_partitioning("a Dask task")
    if settings.shard:
        raise ValueError("Dask partitions the input itself: pass partition_bytes, not shard")
    sources = find_sources(source, settings.storage_options)
    task_settings = settings.replace(threads=settings.threads or 1, progress=False)
    dataset = open_dataset([source.to_portable() for source in sources], task_settings)
    tasks = []
    for partition in dataset.split_by_size(partition_bytes):
        task = partial(_read_partition, partition, batch_size)
        tasks.append(_dask.delayed(task, name=f"vwjson-read-{uuid.uuid4().hex}")())
    dask_bag = import_extra("dask.bag", "dask")
    return dask_bag.from_delayed(tasks) if tasks else dask_bag.from_sequence([])


def _read_partition(partition: Dataset, batch_size: int) -> list[Batch]:
    return list(partition.read_batches(Batching(repeat(batch_size))))
