"""Counts of duplicate EventIds, in bounded memory."""

import math
from collections.abc import Sequence
from typing import NamedTuple, TypedDict

import numpy as np
from numpy.typing import NDArray

from vwjson.batch.batch import Batch
from vwjson.batch.ragged import Texts
from vwjson.core._core import LINE_KINDS, DistinctSample, compute_text_fingerprints
from vwjson.scan.execution.position import SourcePosition

MAX_EXACT_IDS = 1_000_000
_MAX_EXAMPLES = 5
_MAX_ID_LENGTH = 100  # Longer ids are truncated in the examples.
_PADDING_BYTES = 8  # The fingerprint function reads whole words.
_LATE_REWARD_KIND = LINE_KINDS.index("no_examples")


class DuplicateId(TypedDict):
    """The second occurrence of an EventId. `line` is -1 if it is unknown."""

    id: str
    source: str
    line: int


class EventIdSummary(TypedDict):
    """The type of `Stats.event_ids`."""

    exact: bool
    sampled_share: float
    count: int
    repeats: int
    repeated_ids: int
    examples: list[DuplicateId]


class BlockEventIds(NamedTuple):
    """The EventIds of one block.

    Attributes:
        ids: The id of every event in the block.
        event_indices: The events that have an id.
        fingerprints: The hash of the id of each of `event_indices`.
        lines: The line of each of `event_indices`, relative to the first line of the block.
    """

    ids: Sequence[str]
    event_indices: NDArray[np.intp]
    fingerprints: NDArray[np.uint64]
    lines: NDArray[np.int64]

    @classmethod
    def from_batch(cls, batch: Batch) -> BlockEventIds:
        ids = batch.meta_column("EventId", str)
        has_id = np.diff(ids.offsets) > 0
        # A late reward has the id of its decision by design, so it is not a duplicate.
        event_indices = np.flatnonzero(has_id & (batch.event_kinds != _LATE_REWARD_KIND))
        padded_text = np.append(ids.values, np.zeros(_PADDING_BYTES, np.uint8))
        fingerprints = compute_text_fingerprints(ids.offsets, padded_text)
        return cls(
            ids=ids if len(event_indices) else (),
            event_indices=event_indices,
            fingerprints=fingerprints[event_indices],
            lines=batch.lines[event_indices],
        )

    @property
    def nbytes(self) -> int:
        byte_count = self.event_indices.nbytes + self.fingerprints.nbytes + self.lines.nbytes
        if isinstance(self.ids, Texts):
            byte_count += self.ids.offsets.nbytes + self.ids.values.nbytes
        return byte_count


class EventIdCounter:
    """Counts the occurrences of each EventId.

    Beyond `MAX_EXACT_IDS` distinct ids it keeps a random sample of the ids, and counts every
    occurrence of those.
    """

    def __init__(self) -> None:
        self._sample = DistinctSample(MAX_EXACT_IDS)
        self._event_count = 0
        self._examples: list[DuplicateId] = []

    def add_block(self, block_ids: BlockEventIds, position: SourcePosition) -> None:
        """Count the ids of the block that starts at `position`."""
        self._event_count += len(block_ids.event_indices)
        occurrence_counts = self._sample.add_fingerprints(block_ids.fingerprints)
        second_occurrences = np.flatnonzero(occurrence_counts == 2)
        for index in second_occurrences[: _MAX_EXAMPLES - len(self._examples)].tolist():
            event_id = block_ids.ids[int(block_ids.event_indices[index])]
            line = position.line + int(block_ids.lines[index]) if position.line else -1
            self._examples.append(
                {"id": event_id[:_MAX_ID_LENGTH], "source": position.source_name, "line": line}
            )

    def summarize(self) -> EventIdSummary:
        sample_rate = self._sample.sampling_rate
        occurrence_counts = self._sample.get_entries()["count"]
        sample_size = len(occurrence_counts)
        duplicate_count = (int(occurrence_counts.sum(dtype=np.int64)) - sample_size) / sample_rate
        # The sample either misses or overweights an id that occurs very often. The estimate from
        # the number of distinct ids is more robust, so it is used if the two differ significantly.
        expected_count = self._event_count - sample_size / sample_rate
        standard_error = math.sqrt(sample_size * (1 - sample_rate)) / sample_rate
        if abs(duplicate_count - expected_count) > 4 * standard_error:
            duplicate_count = max(expected_count, 0)
        return {
            "exact": sample_rate == 1,
            "sampled_share": sample_rate,
            "count": self._event_count,
            "repeats": round(duplicate_count),
            "repeated_ids": round(np.count_nonzero(occurrence_counts > 1) / sample_rate),
            "examples": self._examples,
        }
