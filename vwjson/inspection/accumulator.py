"""The statistics that do not depend on block order, so that each worker can accumulate its own."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from vwjson.batch.batch import Batch
from vwjson.batch.decisions import find_first_true
from vwjson.batch.ragged import Ragged, get_presence_mask
from vwjson.core._core import split_labels_by_type
from vwjson.inspection.histogram import Histogram
from vwjson.inspection.names import NameStats
from vwjson.inspection.times import TimeRange
from vwjson.labels.model import Field, Kind, Role

# Small blocks are concatenated up to this size, to amortize the overhead of numpy calls.
FLUSH_THRESHOLD_BYTES = 3 << 20
# List fields whose first item belongs to the chosen action, and the report key of that item.
_CHOSEN_ITEM_KEYS = {"actions": "action", "probabilities": "probability"}
# Lists and references that describe the structure of an event rather than an outcome.
_STRUCTURAL_FIELDS = ("graph", "pdf", "included", "slot_id")


class _LabelValues(NamedTuple):
    """The values of one label field. `is_explicit` is false if all of them are defaults."""

    key: str
    values: NDArray[np.number]
    is_explicit: bool


class StatsAccumulator:
    """Totals and histograms of the batches that were added.

    Attributes:
        label_type_counts: The number of events of each label type.
        label_histograms: A histogram for each label type and field.
        explicit_label_fields: The keys of `label_histograms` that have a non-default value.
        per_event_histograms: The numbers of "actions", "slots" and "features" per event.
    """

    def __init__(self, bits: int) -> None:
        self.event_count = 0
        self.labelled_event_count = 0
        self.example_count = 0
        self.feature_count = 0
        self.byte_count = 0
        self.label_type_counts: Counter[str] = Counter()
        self.label_histograms: defaultdict[tuple[str, str], Histogram] = defaultdict(Histogram)
        self.explicit_label_fields: set[tuple[str, str]] = set()
        self.per_event_histograms: defaultdict[str, Histogram] = defaultdict(Histogram)
        self.name_stats = NameStats(bits)
        self.time_range = TimeRange()
        self._buffered_batches: list[Batch] = []
        self._buffered_bytes = 0

    def add_batch(self, batch: Batch, byte_count: int) -> None:
        """Add the events of a block of `byte_count` bytes. This does not update `name_stats`."""
        self._buffered_batches.append(batch)
        self._buffered_bytes += byte_count
        if self._buffered_bytes >= FLUSH_THRESHOLD_BYTES:
            self._flush()

    def merge(self, other: StatsAccumulator) -> None:
        """Add the statistics of `other`, including those of its buffered batches."""
        other._flush()
        self.event_count += other.event_count
        self.labelled_event_count += other.labelled_event_count
        self.example_count += other.example_count
        self.feature_count += other.feature_count
        self.byte_count += other.byte_count
        self.label_type_counts += other.label_type_counts
        self.explicit_label_fields |= other.explicit_label_fields
        for field_key, histogram in other.label_histograms.items():
            self.label_histograms[field_key].merge(histogram)
        for name, histogram in other.per_event_histograms.items():
            self.per_event_histograms[name].merge(histogram)
        self.name_stats.counter.merge(other.name_stats.counter)
        self.time_range.merge(other.time_range)

    def _flush(self) -> None:
        if not self._buffered_batches:
            return
        if len(self._buffered_batches) == 1:
            batch = self._buffered_batches[0]
        else:
            batch = Batch.concat(self._buffered_batches)
        self.event_count += len(batch)
        self.example_count += batch.n_examples
        self.feature_count += len(batch.indices)
        self.byte_count += self._buffered_bytes
        self._buffered_batches = []
        self._buffered_bytes = 0

        feature_counts = np.diff(batch.example_offsets[batch.event_offsets])
        self.per_event_histograms["features"].add_values(feature_counts)
        self.time_range.add_timestamps(batch.meta_column("Timestamp", str))
        for columns in split_labels_by_type(batch.core_columns):
            self._add_labels(Batch(columns, batch.hashing, batch.sources))

    def _add_labels(self, batch: Batch) -> None:
        """Add the labels of a batch that has at most one label type."""
        labelled_counts = _count_per_event(batch, batch.labels["labelled"])
        self.labelled_event_count += int(np.count_nonzero(labelled_counts))

        roles = batch.labels["type"]
        example_counts = np.diff(batch.event_offsets)
        is_unlabelled_action = (roles == Role.NONE) & np.repeat(example_counts > 1, example_counts)
        is_action = (roles == Role.ACTION) | is_unlabelled_action
        self.per_event_histograms["actions"].add_values(_count_per_event(batch, is_action))
        self.per_event_histograms["slots"].add_values(_count_per_event(batch, roles == Role.SLOT))

        if not batch.label_type:
            return
        self.label_type_counts[batch.label_type] += len(batch)
        for key, values, is_explicit in _iter_label_values(batch):
            self.label_histograms[batch.label_type, key].add_values(values)
            if is_explicit and len(values):
                self.explicit_label_fields.add((batch.label_type, key))


def _count_per_event(batch: Batch, example_mask: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Return, for each event, the number of its examples for which `example_mask` is true."""
    return np.diff(np.flatnonzero(example_mask).searchsorted(batch.event_offsets))


def _iter_label_values(batch: Batch) -> Iterator[_LabelValues]:
    """Yield the values of each label field that the report includes."""
    label_type = batch.core_columns.label_type
    if label_type is None:
        return
    labels = batch.labels
    for field in label_type.fields:
        has_value = labels.given(field.name)
        if field.default == "position":
            # The chosen action is reported whether its number is explicit or implicit.
            has_value = labels["labelled"] & (labels[field.name] >= 0)
        elif field.default is not None:
            values = labels[field.name][_find_weighted_examples(batch)]
            yield _LabelValues(field.name, values, is_explicit=bool(has_value.any()))
            continue
        if field.name in _STRUCTURAL_FIELDS or not has_value.any():
            continue
        if field.is_list:
            yield from _iter_list_values(field, cast(Ragged[object], labels[field.name]))
        else:
            yield _LabelValues(field.name, labels[field.name][has_value], is_explicit=True)


def _iter_list_values(field: Field, column: Ragged[object]) -> Iterator[_LabelValues]:
    if field.name in _CHOSEN_ITEM_KEYS:
        first_items = column.offsets[:-1][np.diff(column.offsets) > 0]
        key = _CHOSEN_ITEM_KEYS[field.name]
        yield _LabelValues(key, column.values[first_items], is_explicit=True)
    elif field.kind is Kind.RECORD:
        for part in field.parts:
            values = column.values[part.name]
            key = f"{field.name}.{part.name}"
            yield _LabelValues(key, values[get_presence_mask(values)], is_explicit=True)
    else:
        yield _LabelValues(field.name, column.values, is_explicit=True)


def _find_weighted_examples(batch: Batch) -> NDArray[np.int64]:
    """Return the indices of the examples whose weights are reported.

    If the label type has roles, the examples of an event share one weight, which is reported once.
    """
    label_type = batch.core_columns.label_type
    if label_type is None or not label_type.roles:
        return np.arange(batch.n_examples)
    first_labelled = find_first_true(batch.labels["labelled"], batch.event_offsets)
    return np.where(first_labelled < 0, batch.event_offsets[:-1], first_labelled)
