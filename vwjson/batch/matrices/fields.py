"""Select features by field: a bag for each namespace, or a dense matrix of named features."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vwjson.batch.data import BatchData
from vwjson.batch.matrices.assembly import BYTES_PER_WIDE_ENTRY, CsrMatrix
from vwjson.batch.matrices.named_columns import (
    check_names_exist,
    merge_candidates,
    resolve_named_columns,
)
from vwjson.batch.matrices.rows import Rows, get_row_examples
from vwjson.batch.matrices.sparse import MatrixOptions, check_indices, resolve_max_bytes
from vwjson.batch.namespaces import (
    NamespaceKey,
    compute_namespace_key,
    create_key_table,
    make_contains_all_predicate,
)
from vwjson.core._core import KeyTable, build_namespace_bags, fill_dense_matrix, hash_text
from vwjson.errors import check_range, emit_warning
from vwjson.vw.hashing import Hashing

DenseColumns = str | Iterable[str] | Mapping[str, int | str | Iterable[str]]
_FeatureSpec = int | tuple[str, ...]  # The length of a vector, or the names of features.

_MAX_VECTOR_LENGTH = 1 << 20
_MIN_ROWS_FOR_ZERO_WARNING = 1000  # With this many rows, an all-zero column suggests a typo.


class _DenseLayout(NamedTuple):
    """The columns of a dense matrix.

    Attributes:
        key_table: Maps the namespace hash and the index of a feature to its column.
        feature_names: The full name of each column that is not part of a vector, by column index.
    """

    key_table: KeyTable
    feature_names: dict[int, str]


def build_bags(batch: BatchData, options: MatrixOptions) -> CsrMatrix:
    """Return a bag for each namespace in `options.namespaces` and each row."""
    assert options.namespaces is not None
    if options.interactions or options.constant or options.keep is not None or options.ignore:
        raise ValueError(
            "namespaces cannot be combined with interactions, constant, keep or ignore"
        )
    names = (options.namespaces,) if isinstance(options.namespaces, str) else (*options.namespaces,)
    keys, namespace_table = _resolve_namespaces(names, batch.hashing)
    check_indices(batch)
    _check_namespaces_exist(batch, keys)
    max_bytes = resolve_max_bytes(options.max_bytes)
    row_examples = get_row_examples(batch, options.rows)
    max_entries = max_bytes // BYTES_PER_WIDE_ENTRY
    arrays = build_namespace_bags(batch.core_columns, row_examples, namespace_table, max_entries)
    if arrays is None:
        raise MemoryError(f"the bags exceed max_bytes, which is {max_bytes:,}; use smaller batches")
    return CsrMatrix(*arrays)


def build_dense_matrix(
    batch: BatchData, dense_columns: DenseColumns, rows: Rows, max_bytes: int | None
) -> NDArray[np.float32]:
    """Return the matrix of `Batch.to_dense`."""
    if not isinstance(dense_columns, Mapping):
        return _build_named_matrix(batch, normalize_dense_names(dense_columns), rows, max_bytes)
    namespaces = tuple(dense_columns)
    keys, namespace_table = _resolve_namespaces(namespaces, batch.hashing)
    feature_specs = tuple(map(_to_feature_spec, dense_columns.values()))
    layout = _create_dense_layout(namespaces, feature_specs, batch.hashing)
    batch.require_part("features")
    _check_namespaces_exist(batch, keys)
    matrix = _extract_features(batch, namespace_table, layout.key_table, rows, max_bytes)
    _warn_about_zero_columns(batch, matrix, layout.feature_names)
    return matrix


def normalize_dense_names(names: str | Iterable[str]) -> tuple[str, ...]:
    """Return one name or an ordered iterable of names as a tuple."""
    if isinstance(names, str):
        return (names,)
    if isinstance(names, Iterable) and not isinstance(names, set | frozenset):
        names = tuple(names)
        if all(isinstance(name, str) for name in names):
            return tuple(map(str, names))
    raise TypeError(
        'columns must be a name, a list of names such as ["User|age", "price"], or a mapping such '
        f'as {{"User": ["age"], "embedding": 64}}, got {names!r}'
    )


def _build_named_matrix(
    batch: BatchData, names: tuple[str, ...], rows: Rows, max_bytes: int | None
) -> NDArray[np.float32]:
    columns = resolve_named_columns(names, batch.field_rules, batch.hashing)
    batch.require_part("features")
    matrix = _extract_features(batch, columns.namespace_table, columns.key_table, rows, max_bytes)
    matrix = merge_candidates(matrix, columns)
    if batch.is_whole_input:
        check_names_exist(batch, columns, matrix)
    else:
        batch.namespace_tracker.check_matches(batch.core_columns, columns.predicates)
        _warn_about_zero_columns(batch, matrix, dict(enumerate(names)))
    return matrix


def _extract_features(
    batch: BatchData,
    namespace_table: KeyTable,
    key_table: KeyTable,
    rows: Rows,
    max_bytes: int | None,
) -> NDArray[np.float32]:
    """Return a matrix with a column for each key of `key_table`."""
    row_examples = get_row_examples(batch, rows)
    max_bytes = resolve_max_bytes(max_bytes)
    row_count = len(row_examples)
    required_bytes = row_count * key_table.count * np.dtype(np.float32).itemsize
    if required_bytes > max_bytes:
        raise MemoryError(
            f"the matrix requires {required_bytes:,} bytes, but max_bytes is {max_bytes:,}; "
            "use smaller batches"
        )
    matrix = np.zeros((row_count, key_table.count), np.float32)
    fill_dense_matrix(batch.core_columns, row_examples, namespace_table, key_table, matrix)
    return matrix


def _warn_about_zero_columns(
    batch: BatchData, matrix: NDArray[np.float32], feature_names: dict[int, str]
) -> None:
    """Check the first large batch of an input."""
    if len(matrix) < _MIN_ROWS_FOR_ZERO_WARNING:
        return
    if not batch.namespace_tracker.register_new_check(repr(feature_names)):
        return
    has_nonzero = matrix.any(axis=0)
    if zero_names := [name for index, name in feature_names.items() if not has_nonzero[index]]:
        emit_warning(
            f"{', '.join(zero_names)} is 0 in all {len(matrix):,} rows; check the feature name"
        )


def _to_feature_spec(features: int | str | Iterable[str]) -> _FeatureSpec:
    """Convert a value of `DenseColumns` to a hashable form, for use as a cache key."""
    if isinstance(features, str):
        return (features,)
    if isinstance(features, Iterable):
        return tuple(features)
    return features


@lru_cache(maxsize=8)
def _resolve_namespaces(
    names: tuple[str, ...], hashing: Hashing
) -> tuple[dict[str, NamespaceKey], KeyTable]:
    keys = {name: compute_namespace_key(name, hashing) for name in names}
    if not names or len(set(keys.values())) < len(names):
        raise ValueError(f"expected one or more distinct namespaces, got {list(names)}")
    return keys, create_key_table(keys.values())


def _check_namespaces_exist(batch: BatchData, keys: dict[str, NamespaceKey]) -> None:
    predicates = {
        f"the namespace {name!r}": make_contains_all_predicate([key]) for name, key in keys.items()
    }
    batch.namespace_tracker.check_matches(batch.core_columns, predicates)


@lru_cache(maxsize=8)
def _create_dense_layout(
    namespaces: tuple[str, ...], feature_specs: tuple[_FeatureSpec, ...], hashing: Hashing
) -> _DenseLayout:
    names_by_key: dict[int, str] = {}  # In column order.
    feature_names: dict[int, str] = {}
    index_mask = 2**hashing.bits - 1
    uses_strings_mode = hashing.hash == "strings"
    for namespace, spec in zip(namespaces, feature_specs, strict=True):
        seed = hashing.namespace_hash(namespace)
        if isinstance(spec, tuple):
            # `str.encode(name)` raises TypeError for a name that is not a string.
            hashes = [(name, hash_text(str.encode(name), seed, uses_strings_mode)) for name in spec]
            for column_index, name in enumerate(spec, start=len(names_by_key)):
                feature_names[column_index] = f"{namespace}|{name}"
        else:
            check_range(f"the length of {namespace}", spec, 1, _MAX_VECTOR_LENGTH)
            hashes = [(f"[{position}]", seed + position) for position in range(spec)]
        for name, feature_hash in hashes:
            key = (seed << 32) | (feature_hash & index_mask)
            full_name = f"{namespace}|{name}"
            if key in names_by_key:
                raise ValueError(
                    f"{names_by_key[key]} and {full_name} have the same index at {hashing.bits} "
                    "bits; remove a duplicate name, or read with more bits"
                )
            names_by_key[key] = full_name
    return _DenseLayout(KeyTable(list(names_by_key)), feature_names)
