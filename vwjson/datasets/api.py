"""`read` and `iter_batches`."""

import sys
from collections.abc import Generator, Sequence
from itertools import repeat
from typing import Unpack

from vwjson.batch.batch import Batch
from vwjson.datasets.base import Batching
from vwjson.datasets.resolve import open_dataset
from vwjson.errors import check_range
from vwjson.scan.options import ReadOptions, ReadSettings, resolve_options
from vwjson.scan.plan import DEFAULT_BLOCK_SIZE
from vwjson.sources.resolve import SourceLike, find_sources
from vwjson.sources.types import BatchSource, Source

_MAX_INTERLEAVE = 128  # Each interleaved source is an open file.


def read(source: SourceLike, **options: Unpack[ReadOptions]) -> Batch:
    """Read all the events of a source into one batch of hashed features and labels.

    Args:
        source: A path, glob, directory, URL or binary file object, "-" for standard input, or
            a list of these. gz, zst, bz2 and xz are decompressed. It may also be a stored batch
            (.arrow, .parquet, .npz or a `Batch`), a list of dicts, or with `Records`, a table.
        **options: The format, VW's hashing options, and the other `ReadOptions`.

    Raises:
        ParseError: At the first bad line, if `on_error` is "raise".

    >>> vwjson.read("examples/data/decisions.dsjson", format="dsjson", bits=20)
    <Batch: 200 events, 1,000 examples, 2,000 features at 20 bits, cb labels>
    """
    settings = resolve_options(**options)
    return read_single_batch(find_sources(source, settings.storage_options), settings)


def iter_batches(
    source: SourceLike,
    batch_size: int = 4096,
    *,
    interleave: int = 1,
    **options: Unpack[ReadOptions],
) -> Generator[Batch]:
    """Read a source of any size in batches of hashed features and labels, in bounded memory.

    A line without an event is counted in the batch of the preceding event. An input that has only
    such lines yields one empty batch.

    Args:
        source: Any source that `read` accepts.
        batch_size: The number of events in a batch. Only the last batch has fewer.
        interleave: The number of files to read in round-robin order, about 1 MiB of text at a
            time. The order is the same on every machine, and that many large compressed files are
            decompressed in parallel.
        **options: The format, VW's hashing options, and the other `ReadOptions`.

    >>> [len(batch) for batch in vwjson.iter_batches("examples/data/clicks.json", 200)]
    [200, 200, 100]
    """
    check_range("batch_size", batch_size, 1, sys.maxsize)
    check_range("interleave", interleave, 1, _MAX_INTERLEAVE)
    settings = resolve_options(**options)
    if interleave > 1:
        if settings.select and settings.select.dedupe:
            raise ValueError(
                f"interleave must be 1 with dedupe, which needs input order, got {interleave}"
            )
        # Files alternate block by block, so `block_size` is fixed: it must not change the result.
        settings = settings.replace(interleave=interleave, block_size=DEFAULT_BLOCK_SIZE)
    sources = find_sources(source, settings.storage_options)
    return generate_batches(sources, settings, Batching(repeat(batch_size)))


def generate_batches(
    sources: Sequence[Source], settings: ReadSettings, batching: Batching
) -> Generator[Batch]:
    """Plan the read when the first batch is requested, and yield its batches."""
    yield from open_dataset(sources, settings).read_batches(batching)


def read_single_batch(sources: Sequence[Source], settings: ReadSettings) -> Batch:
    (batch,) = open_dataset(sources, settings).read_batches(Batching(yields_empty_batch=True))
    batch.namespace_tracker.is_complete = settings.shard is None
    batch.is_whole_input = is_whole_input(sources, settings)
    return batch


def is_whole_input(sources: Sequence[Source], settings: ReadSettings) -> bool:
    """Return False for a shard, or a source that is a part of an input: it may lack a rare name."""
    batches = [source.batch for source in sources if isinstance(source, BatchSource)]
    has_partial_batch = any(
        isinstance(batch, Batch) and not batch.is_whole_input for batch in batches
    )
    return settings.shard is None and not has_partial_batch
