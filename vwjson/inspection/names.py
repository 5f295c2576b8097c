"""Counts of distinct feature names and of hash collisions, in bounded memory."""

import math
from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from vwjson.core._core import DistinctSample, NameCounter

MAX_EXACT_NAMES = 500_000
HASH_BITS = 32
_ACCEPTABLE_COLLISION_RATE = 0.01
# With fewer bits, a sample of the indices would be too coarse. It is also unnecessary: once
# sampling starts there are so many names that all of them collide.
_MIN_SAMPLE_KEY_BITS = 12


class NamespaceSummary(TypedDict):
    """An item of `Stats.namespaces`. `name` is None for all namespaces after the first 1,000."""

    name: str | None
    features: int
    names: int


class CollisionSummary(TypedDict):
    """The type of `Stats.collisions`."""

    exact: bool
    names: int
    bits: int
    colliding: int
    share: float
    share_by_bits: dict[str, float]
    bits_for_under_1_percent: int | None
    bits_for_none: int | None


class NameStats:
    """Summarizes a `NameCounter` of 32-bit indices, so that one pass covers every value of `-b`."""

    def __init__(self, bits: int) -> None:
        self._bits = bits
        # Names that collide at `bits` or more have equal keys, and are sampled together.
        self.counter = NameCounter(DistinctSample(MAX_EXACT_NAMES, max(bits, _MIN_SAMPLE_KEY_BITS)))

    @property
    def is_exact(self) -> bool:
        return self.counter.sample.sampling_rate == 1

    def summarize_namespaces(self) -> list[NamespaceSummary]:
        """Return the namespaces by descending feature count, with the unnamed remainder last."""
        namespaces = self.counter.get_namespaces()
        # The counter stores the namespace index of each name in the sample's `count` field.
        namespace_indices = self.counter.sample.get_entries()["count"]
        name_counts = np.bincount(namespace_indices, minlength=len(namespaces)).tolist()
        summaries: list[NamespaceSummary] = []
        for (name, feature_count, sketch), name_count in zip(namespaces, name_counts, strict=True):
            if not self.is_exact:
                name_count = min(feature_count, _estimate_cardinality(sketch))
            summaries.append({"name": name, "features": feature_count, "names": name_count})
        return sorted(summaries, key=lambda item: (item["name"] is None, -item["features"]))

    def summarize_collisions(self) -> CollisionSummary:
        name_count = sum(namespace["names"] for namespace in self.summarize_namespaces())
        rates = self._compute_collision_rates(name_count)
        acceptable_bits = [bits for bits in rates if rates[bits] < _ACCEPTABLE_COLLISION_RATE]
        collision_free_bits = [bits for bits in rates if rates[bits] == 0]
        return {
            "exact": self.is_exact,
            "names": name_count,
            "bits": self._bits,
            "colliding": round(rates[self._bits] * name_count),
            "share": rates[self._bits],
            "share_by_bits": {str(bits): rate for bits, rate in rates.items()},
            "bits_for_under_1_percent": min(acceptable_bits, default=None),
            "bits_for_none": min(collision_free_bits, default=None),
        }

    def _compute_collision_rates(self, name_count: int) -> dict[int, float]:
        """Return the fraction of names that collide at each bit count, until it reaches 0."""
        indices = self.counter.sample.get_entries()["key"]
        sample_estimate = len(indices) / self.counter.sample.sampling_rate if len(indices) else 0
        # A sample of indices can miss a few indices with very many names. The sketches count
        # those names, but do not show which `-b` would separate them, so they always collide.
        missed_rate = 1 - sample_estimate / name_count if sample_estimate < 0.9 * name_count else 0
        rates = {}
        for bits in range(self._bits, HASH_BITS + 1):
            rates[bits] = missed_rate + (1 - missed_rate) * _compute_collision_rate(indices, bits)
            if rates[bits] == 0:
                break
        return rates


def _compute_collision_rate(indices: NDArray[np.uint32], bits: int) -> float:
    """Return the fraction of `indices` whose lowest `bits` bits are not unique."""
    masked_indices = np.sort(indices & np.uint32(2**bits - 1))
    equals_previous = np.concatenate([[False], masked_indices[1:] == masked_indices[:-1], [False]])
    return np.count_nonzero(equals_previous[1:] | equals_previous[:-1]) / max(1, len(indices))


def _estimate_cardinality(sketch: bytes) -> int:
    """Return the HyperLogLog estimate, or that of linear counting where it is more accurate."""
    registers = np.frombuffer(sketch, np.uint8)
    register_count = len(registers)
    empty_count = int((registers == 0).sum())
    if empty_count:
        linear_estimate = register_count * math.log(register_count / empty_count)
        if linear_estimate <= 3 * register_count:
            return round(linear_estimate)
    return round(register_count**2 / (2 * math.log(2)) / float((0.5**registers).sum()))
