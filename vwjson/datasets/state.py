"""The stored form of a `TorchDataset` state.

A state is `{"version": 2, "settings": {...}, "progress": {...}}`. Version 1 has no "version" key,
and computes the digest in `settings["input"]` from Python's `repr` of the same values.
"""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vwjson.datasets.base import Partitions
from vwjson.datasets.shuffle import Progress
from vwjson.filters.select import Select
from vwjson.scan.options import ReadSettings
from vwjson.sources.types import Source

STATE_VERSION = 2
_SAMPLED_PARTITION_COUNT = 64
_SAMPLED_EVENT_COUNT = 256


def get_state_version(state: Mapping[str, object]) -> int:
    version = state.get("version", 1)
    if not isinstance(version, int) or version not in range(1, STATE_VERSION + 1):
        raise ValueError(f"state must have a version from 1 to {STATE_VERSION}, got {version!r}")
    return version


def encode_progress(progress: Progress) -> dict[str, int]:
    return {
        "epoch": progress.epoch,
        "batches": progress.batch_index,
        "piece": progress.partition_index,
        "skip": progress.event_offset,
    }


def decode_progress(fields: Mapping[str, int]) -> Progress:
    return Progress(
        epoch=fields["epoch"],
        batch_index=fields["batches"],
        partition_index=fields["piece"],
        event_offset=fields["skip"],
    )


@dataclass(frozen=True)
class InputIdentity:
    """An input's names, sizes, selection, hashing and first events. A copy of it has the same."""

    sources: Sequence[Source]
    settings: ReadSettings
    partitions: Partitions

    def compute_digest(self, version: int) -> str:
        description = self._describe_version_1() if version == 1 else self._describe()
        return hashlib.sha256(description.encode() + self._first_events).hexdigest()[:16]

    @cached_property
    def _first_events(self) -> bytes:
        indices = np.arange(min(len(self.partitions), _SAMPLED_PARTITION_COUNT))
        batches = self.partitions.read_sample(indices, _SAMPLED_EVENT_COUNT)
        return b"".join(batch.indices.tobytes() + batch.values.tobytes() for batch in batches)

    @cached_property
    def _hashing(self) -> dict[str, object]:
        hashing = self.partitions.create_empty_batch().hashing
        return {
            name: getattr(hashing, name) for name in ("bits", "hash_seed", "hash", "chain_hash")
        }

    def _describe(self) -> str:
        select = self.settings.select
        description = {
            "files": [(source.relative_path, source.size) for source in self.sources],
            "format": self.settings.format.name,
            "select": select and _get_select_arguments(select),
            "include_skipped": bool(self.settings.include_skipped),
            "is_counted": self.partitions.event_counts is not None,
            "hashing": self._hashing,
        }
        return json.dumps(description, default=str)

    def _describe_version_1(self) -> str:
        select_text = "None"
        if select := self.settings.select:
            field_names = (*select.drop, select.sample_key) if select.sample_key else select.drop
            arguments = _get_select_arguments(select) | {"optional": field_names}
            select_text = _format_call("Select", {k: v for k, v in arguments.items() if v})
        files = [(source.relative_path, source.size) for source in self.sources]
        settings = (
            f"({self.settings.format.name!r}, {select_text}, {self.settings.include_skipped!r}, "
            f"{self.partitions.event_counts is None})"
        )
        return f"({files!r}, {settings}, {_format_call('Hashing', self._hashing)})"


def _get_select_arguments(select: Select) -> dict[str, object]:
    """Return the arguments that a dataset accepts, and that decide its events."""
    names = ("since", "until", "sample", "sample_key", "drop")
    arguments: dict[str, object] = {name: getattr(select, name) for name in names}
    # These are omitted unless they are set, so that the digests of stored states still match.
    for name, listed_values in ("where", select.where), ("exclude", select.exclude):
        if listed_values:
            arguments[name] = {key: sorted(listed_values[key]) for key in sorted(listed_values)}
    if select.only_label_type:
        arguments["only_label_type"] = select.only_label_type
    return arguments


def _format_call(name: str, arguments: Mapping[str, object]) -> str:
    return f"{name}({', '.join(f'{key}={value!r}' for key, value in arguments.items())})"
