"""`Conversion`, the input of every writer, and `Converted`, the result of `convert`."""

from collections import Counter
from collections.abc import Generator
from dataclasses import dataclass, field
from itertools import repeat
from typing import TYPE_CHECKING, Literal

from vwjson.batch.batch import Batch
from vwjson.core._core import LINE_KINDS
from vwjson.counters import ReadCounters, exclude_blank_lines
from vwjson.datasets.api import generate_batches
from vwjson.datasets.base import UNLIMITED, Batching
from vwjson.errors import public
from vwjson.scan.options import ReadSettings
from vwjson.sources.types import Source
from vwjson.storage.compression import LONG_WINDOW_COMPRESSIONS

if TYPE_CHECKING:
    from vwjson.batch.metadata import MetaKeys

OutputFormatName = Literal["ujson", "dsjson", "arrow", "parquet", "npz", "cache", "vw"]

# The input bytes per batch. The limit is a size, not an event count, because events may be large.
_BATCH_BYTES = 2 << 20
_NON_EVENT_KINDS = ("no_examples", "checkpoint")


@public
@dataclass(repr=False)
class Converted(ReadCounters):
    """The result of `convert`.

    Attributes:
        events: The number of events written, including those that are marked to be skipped.
        other_lines: The number of lines without examples that were written, by kind: no_examples
            (such as late rewards) or checkpoint. Only ujson, DSJSON and npz can store them.
        skipped: The number of lines that were left out, by reason.
        unjoined_rewards: The number of late rewards in `other_lines` and `skipped` that were not
            joined.
        dropped_fields: How often the input had each spelling of a field that `Select` drops.
        errors: The errors of the first 1,000 bad lines.
        ignored_files: The files in directories and globs that were not read.
        changed_tags: The number of tags that were changed so that VW parses them as tags.
        vw_flags: For a cache or text, the flags that VW needs to read the file correctly.

    >>> vwjson.convert("examples/data/clicks.json", "clicks.vw").vw_flags[:4]
    ['-d', 'clicks.vw', '--hash', 'strings']
    """

    vw_flags: list[str] = field(default_factory=list)

    @property
    def events(self) -> int:
        return self.kept.total() - self.other_lines.total()

    @property
    def other_lines(self) -> Counter[str]:
        return Counter({kind: self.kept[kind] for kind in _NON_EVENT_KINDS if self.kept[kind]})

    @property
    def skipped(self) -> Counter[str]:
        return exclude_blank_lines(self.dropped)

    def __repr__(self) -> str:
        parts = [f"{self.events:,} events"]
        parts += [f"{count:,} written ({kind})" for kind, count in self.other_lines.items()]
        parts += [f"{count:,} left out ({reason})" for reason, count in self.skipped.items()]
        return f"<Converted: {', '.join(parts)}>"


@dataclass(kw_only=True)
class Conversion:
    """The input and the output settings of one conversion, and the counters that it updates.

    Attributes:
        vw_version: The version to write in a cache's header; None for that of the installed VW.
        meta_keys: The metadata keys that become columns of an Arrow or Parquet file.
    """

    sources: list[Source]
    settings: ReadSettings
    output_format: OutputFormatName
    compression: str | None = None
    vw_version: str | None = None
    meta_keys: MetaKeys = ()
    counters: Converted = field(default_factory=Converted)

    def __post_init__(self) -> None:
        settings = self.settings
        stores_late_rewards = self.output_format in ("ujson", "dsjson") or (
            self.output_format == "npz" and settings.include_skipped
        )
        if stores_late_rewards and settings.format.has_late_rewards:
            self.settings = settings.replace(writes_late_rewards=True)

    def read_batches(self, settings: ReadSettings) -> Generator[Batch]:
        """Yield the input as one or more batches. Lines without examples count as dropped."""
        max_bytes = _BATCH_BYTES
        if self.compression in LONG_WINDOW_COMPRESSIONS:
            max_bytes *= 4  # Each batch is compressed separately, and these use a large window.
        batching = Batching(repeat(UNLIMITED), max_bytes=max_bytes, yields_empty_batch=True)
        counters = self.counters
        for batch in generate_batches(self.sources, settings, batching):
            self._count_batch(batch)
            for kind, count in _count_non_events(batch).items():
                counters.drop_events(kind, count)
            yield batch

    def read_all(self) -> Batch:
        """Return the input as one batch. Lines without examples count as written."""
        (batch,) = generate_batches(self.sources, self.settings, Batching(yields_empty_batch=True))
        self._count_batch(batch)
        counters = self.counters
        for kind, count in _count_non_events(batch).items():
            counters.kept -= Counter(event=count)
            counters.kept += Counter({kind: count})
        return batch

    def _count_batch(self, batch: Batch) -> None:
        counters = self.counters
        counters.merge(batch.counters)
        counters.kept["event"] += len(batch)


def _count_non_events(batch: Batch) -> dict[str, int]:
    """Return the number of lines without examples in `batch`, by kind."""
    if not batch.event_kinds.any():
        return {}
    return {
        kind: int((batch.event_kinds == LINE_KINDS.index(kind)).sum()) for kind in _NON_EVENT_KINDS
    }
