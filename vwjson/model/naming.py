"""Attribution of a model's weights to the feature names that occur in the data."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from vwjson.batch.batch import Batch
from vwjson.batch.matrices.rows import get_row_examples
from vwjson.core._core import KeyTable, Tracer
from vwjson.errors import public
from vwjson.inspection.explanation import MAX_FEATURES, MAX_NAMES
from vwjson.inspection.feature_names import format_name, format_vw_name, get_feature_names
from vwjson.model.linear import LinearScorer
from vwjson.terminal import FormattedNumber, format_namespace_name

_MAX_NAMES_PER_INDEX = 100
_MAX_PRINTED_COLLISIONS = 2
_TRACE_ENTRY_DTYPE = np.dtype(Tracer.ENTRY_FIELDS)

# The namespace and name of a feature, or of each feature of an interaction.
Parts = tuple[tuple[str, str], ...]


@public
class Weight(NamedTuple):
    """A weight of a model, with its most frequent feature name in the data.

    Attributes:
        index: The index, as in VW's `--readable_model`.
        label: With `--oaa`, the class.
        name: The name, as in VW's `--invert_hash`; None if no feature in the data has this index.
        parts: The namespace and name of the feature, or of each feature of the interaction.
        count: The number of occurrences of `name`.
        others: The other names that have the same index, each with its count.
        unlisted: The total count of any further names. Only the first 100 are counted separately.

    >>> model = vwjson.Model("examples/data/drinks.model")
    >>> model.top("examples/data/decisions.json", 1)[0].parts
    (('Guest', 'weather=sun'), ('Drink', 'served=hot'))
    """

    index: int  # type: ignore[assignment]
    weight: float
    label: int | str | None
    name: str | None
    parts: Parts
    count: int  # type: ignore[assignment]
    others: tuple[tuple[str, int], ...]
    unlisted: int

    def to_table_row(self) -> dict[str, object]:
        """Return the cells to print, by column title.

        :meta private:
        """
        collisions = [
            f"{name} ({count:,})" for name, count in self.others[:_MAX_PRINTED_COLLISIONS]
        ]
        if len(self.others) > _MAX_PRINTED_COLLISIONS:
            collisions.append("...")
        cells: dict[str, object] = {"weight": FormattedNumber(f"{self.weight:.4g}")}
        if self.label is not None:
            cells["class"] = self.label
        cells["count"] = self.count
        cells["index"] = self.index
        cells["name"] = (
            "(not in the data)" if self.name is None else _format_interaction_name(self.parts)
        )
        cells["shared with"] = ", ".join(collisions)
        return cells


@public
class Contribution(NamedTuple):
    """The contribution of one feature or interaction to a score: `value` times `weight`.

    Attributes:
        row: The index of the action or example in its event.
        label: With `--oaa`, the class.
        name: The name, as in VW's `--invert_hash`.
        parts: The namespace and name of the feature, or of each feature of the interaction.

    >>> model = vwjson.Model("examples/data/drinks.model")
    >>> len(model.explain("examples/data/decisions.json", line=2))
    36
    """

    row: int
    label: int | str | None
    name: str
    parts: Parts
    index: int  # type: ignore[assignment]
    value: float
    weight: float
    adds: float

    def to_table_row(self) -> dict[str, object]:
        """Return the cells to print, by column title.

        :meta private:
        """
        cells: dict[str, object] = {"row": self.row}
        if self.label is not None:
            cells["class"] = self.label
        cells["adds"] = FormattedNumber(f"{self.adds:.4g}")
        cells["value"] = FormattedNumber(f"{self.value:.4g}")
        cells["weight"] = FormattedNumber(f"{self.weight:.4g}")
        cells["index"] = self.index
        cells["name"] = _format_interaction_name(self.parts)
        return cells


class _TracedFeature(NamedTuple):
    """One occurrence of a feature or interaction that a `Tracer` recorded."""

    fingerprint: int
    row: int
    feature_index: int
    value: np.float32
    name: str
    parts: Parts


class _NameCount(NamedTuple):
    name: str
    parts: Parts
    occurrence_count: int


def list_top_weights(
    scorer: LinearScorer, batches: Iterable[Batch], weight_count: int
) -> list[Weight]:
    """Return the `weight_count` weights of largest magnitude, with their names in `batches`."""
    stored = scorer.stored
    top_positions = np.argsort(-np.abs(stored.values), kind="stable")[:weight_count]
    weight_indices = stored.indices[top_positions]
    feature_indices = np.unique(weight_indices // stored.slots_per_feature).tolist()
    names_by_index, unlisted_counts = _count_names(scorer, batches, feature_indices)
    weights = []
    for index, value in zip(weight_indices.tolist(), stored.values[top_positions], strict=True):
        feature_index, class_index = divmod(index, stored.slots_per_feature)
        names = names_by_index.get(feature_index, [])
        weight = Weight(
            index=index,
            weight=_to_shortest_float(value),
            label=scorer.classes[class_index] if scorer.classes else None,
            name=names[0].name if names else None,
            parts=names[0].parts if names else (),
            count=names[0].occurrence_count if names else 0,
            others=tuple((other.name, other.occurrence_count) for other in names[1:]),
            unlisted=unlisted_counts[feature_index],
        )
        weights.append(weight)
    return weights


def _count_names(
    scorer: LinearScorer, batches: Iterable[Batch], feature_indices: list[int]
) -> tuple[dict[int, list[_NameCount]], dict[int, int]]:
    """Count the names in `batches` that map to `feature_indices`.

    Returns:
        Two dicts by feature index: the names, most frequent first; and the total count of the
        names beyond the per-index limit.
    """
    index_mask = (2**scorer.hashing.bits - 1) // scorer.stored.slots_per_feature
    names_per_index = max(2, min(_MAX_NAMES_PER_INDEX, MAX_NAMES // max(len(feature_indices), 1)))
    tracer = Tracer(KeyTable(feature_indices), index_mask, names_per_index)
    features: list[_TracedFeature] = []
    for batch in batches:
        builder = scorer.create_builder(batch, get_row_examples(batch, scorer.rows))
        builder.trace_rows(tracer)
        features.extend(_pop_traced_features(tracer, batch))

    counts = dict(tracer.sample.get_entries()[["fingerprint", "count"]].tolist())
    names_by_index = defaultdict(list)
    for feature in sorted(features, key=lambda feature: -counts[feature.fingerprint]):
        name_count = _NameCount(feature.name, feature.parts, counts[feature.fingerprint])
        names_by_index[feature.feature_index & index_mask].append(name_count)
    return names_by_index, dict(zip(feature_indices, tracer.unlisted_counts.tolist(), strict=True))


def list_contributions(scorer: LinearScorer, batch: Batch) -> list[Contribution]:
    """Return the contributions to one event's scores, by row, class and descending magnitude."""
    stored = scorer.stored
    builder = scorer.create_builder(batch, get_row_examples(batch, scorer.rows))
    feature_count, _ = builder.count_entries(MAX_FEATURES)
    if feature_count * stored.class_count > MAX_FEATURES:
        raise ValueError(
            f"the event has more than {MAX_FEATURES:,} features, including interactions, which is "
            "the maximum for explain"
        )
    tracer = Tracer(None, 0, 0)  # Without a key table, it records every feature.
    builder.trace_rows(tracer)
    features = list(_pop_traced_features(tracer, batch))
    base_indices = (
        np.array([feature.feature_index for feature in features], np.int64)
        * stored.slots_per_feature
    )
    contributions = []
    for class_index, label in enumerate(scorer.classes or [None]):
        weight_indices = ((base_indices + class_index) % 2**scorer.hashing.bits).astype(np.uint32)
        weights = scorer.get_weights(weight_indices)
        class_contributions = [
            Contribution(
                row=feature.row,
                label=label,
                name=feature.name,
                parts=feature.parts,
                index=int(weight_index),
                value=_to_shortest_float(feature.value),
                weight=_to_shortest_float(weight),
                adds=_to_shortest_float(feature.value * weight),
            )
            for feature, weight_index, weight in zip(features, weight_indices, weights, strict=True)
        ]
        contributions += sorted(class_contributions, key=lambda item: -abs(item.adds))
    return sorted(contributions, key=lambda item: item.row)


def _pop_traced_features(tracer: Tracer, batch: Batch) -> Iterator[_TracedFeature]:
    """Remove the occurrences that `tracer` recorded in `batch`, and yield them with their names."""
    entries, feature_positions = tracer.pop_entries()
    names = []
    if memoryview(feature_positions):
        names = get_feature_names(batch.core_columns, feature_positions.to_array(np.int64))
    chain_hash = batch.hashing.chain_hash
    start = 0
    for entry in entries.to_array(_TRACE_ENTRY_DTYPE):
        end = int(entry["end"])
        part_names = names[start:end]
        start = end
        vw_name = "*".join(format_vw_name(name, chain_hash=chain_hash) for name in part_names)
        yield _TracedFeature(
            fingerprint=int(entry["fingerprint"]),
            row=int(entry["row"]),
            feature_index=int(entry["index"]),
            value=entry["value"],
            name=vw_name or "Constant",
            parts=tuple((name.namespace, format_name(name)) for name in part_names),
        )


def _format_interaction_name(parts: Parts) -> str:
    if not parts:
        return "(constant)"
    return " * ".join(f"{format_namespace_name(namespace)}|{name}" for namespace, name in parts)


def _to_shortest_float(value: np.float32) -> float:
    """Return the shortest decimal that round-trips as a float32: 0.1, not 0.10000000149."""
    return float(str(value))
