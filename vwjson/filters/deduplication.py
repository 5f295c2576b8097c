"""Keeping only the first event of each `EventId`."""

from vwjson.core._core import Parser, SeenIds
from vwjson.sources.types import Source


class Deduplicator:
    """A filter stage that marks the events whose id an earlier one had."""

    def __init__(self) -> None:
        self._seen_ids = SeenIds()

    def mark_removed_events(self, parser: Parser, source: Source) -> None:
        parser.mark_duplicates(self._seen_ids)
