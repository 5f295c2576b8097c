"""Searching an input for the fields that a mapping or a selection names."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import closing
from typing import Protocol

from vwjson.errors import ParseError, escape_unprintable
from vwjson.scan.executor import process_blocks
from vwjson.scan.plan import ScanPlan
from vwjson.scan.processor import BlockProcessor
from vwjson.sources.replay import Replay
from vwjson.sources.types import Source

MAX_BUFFERED_BYTES = 64 << 20  # Of streams, which must be buffered for the read that follows.


class SearchedBlock(Protocol):
    @property
    def event_count(self) -> int: ...
    @property
    def size(self) -> int: ...


class FieldSearch[T: SearchedBlock](ABC):
    """Reads sources until it has found every required field, and rewinds them."""

    def __init__(self, collector: BlockProcessor[T]) -> None:
        self._collector = collector
        self._has_events = False
        self._buffered_bytes = 0
        self._first_error: ParseError | None = None

    @property
    @abstractmethod
    def _is_field_missing(self) -> bool: ...

    @property
    def is_complete(self) -> bool:
        return not self._is_field_missing

    @abstractmethod
    def _plan_source(self, source: Source) -> ScanPlan: ...

    @abstractmethod
    def _add_block(self, result: T) -> None:
        """Record what a block has. `_has_events` still describes the blocks before it."""

    @abstractmethod
    def _make_error(self) -> ValueError:
        """Return the error for the first field that is missing."""

    def scan_source(self, source: Source) -> Source:
        """Return the source for the read that follows."""
        replay = Replay(source)
        plan = self._plan_source(replay.first_pass)
        try:
            with closing(process_blocks(plan, self._collector, counters=None)) as results:
                for _, result in results:
                    self._add_block(result)
                    if result.event_count:
                        self._has_events = True
                    if not source.can_reopen:
                        self._buffered_bytes += result.size
                    if self.is_complete:
                        break
                    if self._is_field_missing and self._buffered_bytes > MAX_BUFFERED_BYTES:
                        raise self._make_error()
        except ParseError as error:  # Another file may have the fields.
            self._first_error = self._first_error or error
        return replay.rewind()

    def raise_if_missing(self) -> None:
        if self._is_field_missing and self._first_error:
            raise self._first_error
        if self._is_field_missing and self._has_events:
            raise self._make_error()

    def _describe_searched_input(self) -> str:
        if self._buffered_bytes > MAX_BUFFERED_BYTES:
            return f"the first {MAX_BUFFERED_BYTES >> 20} MiB of the stream have"
        return "the input has"

    def _make_name_error(self, argument: str, name: str, suggestion: str | None) -> ValueError:
        condition = f'did you mean "{suggestion}"? If' if suggestion else "if"
        message = (
            f'{argument} names "{name}", but {self._describe_searched_input()} no such field; '
            f"{condition} it may be absent, name it in optional= (--optional)"
        )
        return ValueError(escape_unprintable(message))


def find_nearest_name(name: str, known_names: Iterable[str]) -> str | None:
    """Prefer a name that ends in `name`, and then the most similar one."""
    from difflib import SequenceMatcher

    def normalize(text: str) -> str:
        return re.sub(r"[.|]", ".", text.casefold())

    path = normalize(name)

    def compute_similarity(known_name: str) -> float:
        known_path = normalize(known_name)
        if known_path.endswith(f".{path}"):
            return 1
        # A misspelled bare name is compared with the last segment too.
        candidates = {known_path} if "." in path else {known_path, known_path.rpartition(".")[2]}
        return max(SequenceMatcher(None, candidate, path).ratio() for candidate in candidates)

    nearest_name = max(sorted(known_names), key=compute_similarity, default=None)
    return nearest_name if nearest_name and compute_similarity(nearest_name) >= 0.4 else None
