"""Dividing input into disjoint shards: plain files by bytes, tables by rows, others by file.

Processes that read shards never communicate. So how a file is divided must follow from its name,
size and first bytes alone, and never from how a server answers one request.
"""

from collections.abc import Sequence
from dataclasses import replace

from vwjson.concurrency.scheduler import map_ordered
from vwjson.scan.execution.framing import PARQUET_SIGNATURE, is_line_delimited
from vwjson.scan.execution.spans import read_prefix
from vwjson.sources.types import BatchSource, FileSource, LocalFile, RemoteFile, Source, TableSource
from vwjson.storage.backends.remote import MAX_CONCURRENT_REQUESTS
from vwjson.storage.compression import detect_compression, detect_compression_from_prefix

_ARROW_SIGNATURE = b"ARROW1"
_ZIP_SIGNATURE = b"PK\3\4"
_MAX_HTTP_SHARDS_PER_PLANNER = 4


def select_shard(sources: Sequence[Source], index: int, count: int) -> list[Source]:
    """Return each source, narrowed to this shard's part of it, which may be empty."""
    if count == 1:
        return list(sources)
    # Each shard measures the files itself, and their ranges fit together only at equal sizes.
    sources = [item.forbid_growth() if isinstance(item, LocalFile) else item for item in sources]
    thread_count = MAX_CONCURRENT_REQUESTS if all(source.is_prefetched for source in sources) else 1
    shard = []
    whole_file_count = 0
    for source, can_split in zip(
        sources, map_ordered(_can_split, sources, thread_count), strict=True
    ):
        if can_split:
            shard.append(_narrow_to_shard(source, index, count))
        else:
            is_assigned = whole_file_count % count == index
            shard.append(source if is_assigned else replace(source, span=range(0)))
            whole_file_count += 1
    return shard


def split_source(source: Source, count: int, planner_count: int = 1) -> list[Source]:
    """Return `count` shards that make up a source, or fewer where they would be slow or impossible.

    A server that ignores ranges sends each shard all the bytes before it. One planner can ask
    whether the server does. Several might get different answers, so they make few shards instead.
    """
    if count > 1 and source.size and isinstance(source, RemoteFile) and source.remote.is_http:
        with source.remote.open_store() as (store, _):
            if planner_count > 1:
                count = min(count, _MAX_HTTP_SHARDS_PER_PLANNER * planner_count)
            elif not store.supports_ranges(source.entry):
                count = 1
    if count > 1 and _can_split(source):
        return [_narrow_to_shard(source, index, count) for index in range(count)]
    return [source]


def split_by_size(sources: Sequence[Source], max_bytes: int) -> list[Source]:
    """Return the sources as shards of at most `max_bytes`, where they can be split."""
    shards = []
    for source in sources:
        shards += split_source(source, ((source.size or 0) + max_bytes - 1) // max_bytes)
    return shards


def _narrow_to_shard(source: Source, index: int, count: int) -> Source:
    def get_range(length: int) -> range:
        return range(length * index // count, length * (index + 1) // count)

    if isinstance(source, TableSource):
        rows = get_range(len(source.table.rows))
        return replace(source, table=source.table.slice_rows(rows.start, rows.stop))
    if isinstance(source, BatchSource):
        events = get_range(len(source.batch))
        return replace(source, batch=source.batch[events.start : events.stop])
    return replace(source, span=get_range(source.size or 0))


def _can_split(source: Source) -> bool:
    if not source.size or detect_compression(source.relative_path):
        return False
    if not isinstance(source, FileSource):
        return True
    prefix = read_prefix(source)
    if prefix.startswith((PARQUET_SIGNATURE, _ARROW_SIGNATURE)):
        return isinstance(source, LocalFile)  # A remote one is fetched whole.
    if prefix.startswith(_ZIP_SIGNATURE) or detect_compression_from_prefix(prefix):
        return False
    return is_line_delimited(prefix)
