"""The dense matrix for a list of feature names.

A name may refer to several features: `user.age` is `user|age` in nested input, and `|user.age` in a
flat table. Each is extracted, and a row takes the first that it has, so that the result does not
depend on the other rows of the batch.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vwjson.batch.data import BatchData
from vwjson.batch.namespaces import (
    NamespaceKey,
    NamespacePredicate,
    compute_namespace_key,
    create_key_table,
)
from vwjson.batch.naming.feature_lookup import (
    FeatureCandidate,
    compute_feature_indices,
    resolve_feature_name,
)
from vwjson.batch.naming.field_rules import FieldRuleSets
from vwjson.core._core import KeyTable
from vwjson.errors import emit_warning
from vwjson.vw.hashing import Hashing

# A value of 0 produces no feature, so a small input, such as one request, may lack a valid name.
_MIN_EVENTS_FOR_ERROR = 100
_MAX_SUGGESTIONS = 3


class NamedColumns(NamedTuple):
    """The features to extract for some names.

    Attributes:
        candidates: By name, in column order.
        key_table: Has the first candidate of each name, and then the other candidates in order.
        predicates: Those of `NamespaceTracker.check_matches`.
    """

    candidates: dict[str, list[FeatureCandidate]]
    namespace_table: KeyTable
    key_table: KeyTable
    predicates: dict[str, NamespacePredicate]


@lru_cache(maxsize=8)
def resolve_named_columns(
    names: tuple[str, ...], rule_sets: FieldRuleSets, hashing: Hashing
) -> NamedColumns:
    if not names or len(set(names)) < len(names):
        raise ValueError(f"columns must have one or more distinct names, got {list(names)}")
    candidates = {name: resolve_feature_name(name, rule_sets, hashing) for name in names}
    entries = [(name, features[0]) for name, features in candidates.items()]
    entries += [(name, other) for name, features in candidates.items() for other in features[1:]]
    entries_by_key: dict[int, tuple[str, FeatureCandidate]] = {}
    namespace_keys: dict[str, set[NamespaceKey]] = {name: set() for name in names}
    for name, feature in entries:
        namespace_keys[name].add(compute_namespace_key(feature.namespace, hashing))
        key = _compute_key(feature, hashing)
        if key in entries_by_key:
            other_name, other_feature = entries_by_key[key]
            if other_feature.name == feature.name:
                raise ValueError(
                    f"{other_name!r} and {name!r} may both be the feature {feature.full_name!r}; "
                    "remove one, or name each as explain prints it: "
                    f"{_format_choices(candidates[other_name] + candidates[name])}"
                )
            raise ValueError(
                f"{other_name!r} and {name!r} have the same index at {hashing.bits} bits; "
                "read with more bits"
            )
        entries_by_key[key] = (name, feature)
    return NamedColumns(
        candidates=candidates,
        namespace_table=create_key_table(set().union(*namespace_keys.values())),
        key_table=KeyTable(list(entries_by_key)),
        predicates={
            f"the namespace of {name!r}": _make_overlap_predicate(keys)
            for name, keys in namespace_keys.items()
        },
    )


def _make_overlap_predicate(keys: set[NamespaceKey]) -> NamespacePredicate:
    return lambda seen_keys: not keys.isdisjoint(seen_keys)


def _format_choices(features: Sequence[FeatureCandidate]) -> str:
    return " or ".join(dict.fromkeys(repr(feature.full_name) for feature in features))


def merge_candidates(matrix: NDArray[np.float32], columns: NamedColumns) -> NDArray[np.float32]:
    """Reduce `matrix`, which has a column for each key of `columns.key_table`, to one a name."""
    name_count = len(columns.candidates)
    result = np.ascontiguousarray(matrix[:, :name_count])
    fallbacks = matrix[:, name_count:]
    owners = [
        (column_index, name, feature)
        for column_index, (name, features) in enumerate(columns.candidates.items())
        for feature in features[1:]
    ]
    for fallback_index in np.flatnonzero(fallbacks.any(axis=0)):
        column_index, name, feature = owners[fallback_index]
        features = columns.candidates[name]
        column = result[:, column_index]
        values = fallbacks[:, fallback_index]
        # A string feature that only collides with the index has the value 1.
        is_conflict = (column != 0) & (values != 0) & (values != 1)
        if is_conflict.any() and feature.full_name != features[0].full_name:
            raise ValueError(
                f"{name!r} is ambiguous, since row {is_conflict.argmax()} has two such features; "
                f"write {_format_choices(features)}"
            )
        np.copyto(column, values, where=column == 0)
    return result


def check_names_exist(batch: BatchData, columns: NamedColumns, matrix: NDArray[np.float32]) -> None:
    """Report a name that no event has. `batch` is a whole input, and `matrix` its dense matrix."""
    zero_names = list(compress(columns.candidates, ~matrix.any(axis=0)))
    if not (zero_names and len(batch)):
        return
    namespace_hashes = {name_hash for _, name_hash in batch.core_columns.find_namespaces()}
    # A feature may occur only in examples that are not among the rows.
    present_features = _find_present_features(
        batch, [feature for name in zero_names for feature in columns.candidates[name]]
    )
    for name in zero_names:
        features = columns.candidates[name]
        if any(feature in present_features for feature in features):
            continue
        hint = _create_hint(batch, name, features[0], namespace_hashes)
        message = f"no event has the feature {name!r}, or it is always 0; {hint}"
        seeds = [batch.hashing.namespace_hash(feature.namespace) for feature in features]
        lacks_namespace = bool(namespace_hashes) and namespace_hashes.isdisjoint(seeds)
        if len(batch) >= _MIN_EVENTS_FOR_ERROR or lacks_namespace:
            raise ValueError(message)
        emit_warning(message)


def _find_present_features(
    batch: BatchData, features: list[FeatureCandidate]
) -> list[FeatureCandidate]:
    """Return those `features` that any example of `batch` has."""
    indices = np.array([feature.index for feature in features], np.uint32)
    positions = np.flatnonzero(np.isin(batch.indices, indices))
    runs = np.searchsorted(batch.namespace_offsets, positions, side="right") - 1
    keys = batch.namespace_hashes[runs].astype(np.uint64) << 32 | batch.indices[positions]
    present_keys = set(np.unique(keys).tolist())
    return [feature for feature in features if _compute_key(feature, batch.hashing) in present_keys]


def _compute_key(feature: FeatureCandidate, hashing: Hashing) -> int:
    """Return the key by which `fill_dense_matrix` identifies `feature`."""
    return hashing.namespace_hash(feature.namespace) << 32 | feature.index


def _create_hint(
    batch: BatchData, name: str, feature: FeatureCandidate, namespace_hashes: set[int]
) -> str:
    """Suggest the same key in another namespace or letter case. Hashes allow no wider search."""
    hashing = batch.hashing
    if hashing.namespace_hash(name) in namespace_hashes:
        return f"it is a namespace: name its features, or pass {{{name!r}: LENGTH}} for a vector"
    field, separator, value = name.partition("=")
    key = re.split(r"[|.]", field)[-1] + separator + value
    spellings = dict.fromkeys([feature.name, key, key.lower(), key.capitalize(), key.upper()])
    alternatives = [
        FeatureCandidate(namespace, spelling, index)
        for seed, namespace in batch.namespace_tracker.names.items()
        for spelling in spellings
        for index in compute_feature_indices(spelling, seed, hashing)
    ]
    if suggestions := _find_present_features(batch, alternatives):
        return f"did you mean {_format_choices(suggestions[:_MAX_SUGGESTIONS])}?"
    mapping = {feature.namespace: [feature.name]}
    return (
        f"explain lists the names, in which a string is {field + '=VALUE'!r}, "
        f"and the form {mapping} accepts an absent feature"
    )
