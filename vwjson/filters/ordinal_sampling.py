"""Sampling the events that have no key by their ordinals in the input."""

from collections import Counter

from vwjson.core._core import Parser
from vwjson.sources.types import Source


class OrdinalSampler:
    """A filter stage that numbers the events, and marks those that are not in the sample."""

    def __init__(self) -> None:
        # By `Source.first_ordinal`. The sources of a whole input all have None, and share a count.
        self._event_counts: Counter[int | None] = Counter()

    def mark_removed_events(self, parser: Parser, source: Source) -> None:
        assert parser.selector is not None
        start = source.first_ordinal
        parser.mark_unsampled((start or 0) + self._event_counts[start])
        self._event_counts[start] += parser.selector.event_count
