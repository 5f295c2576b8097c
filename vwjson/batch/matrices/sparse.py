"""Convert a batch to a sparse matrix: select the features and interactions of its rows."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vwjson.batch.data import BatchData
from vwjson.batch.matrices.assembly import CsrMatrix, RowExamples, assemble_matrix
from vwjson.batch.matrices.interactions import (
    FIRST_NAMED_GROUP,
    WILDCARD,
    Interactions,
    ParsedTerms,
    Term,
    deduplicate_terms,
    expand_wildcards,
    parse_terms,
)
from vwjson.batch.matrices.rows import Rows, get_row_examples
from vwjson.batch.namespaces import (
    NamespaceKey,
    NamespacePredicate,
    compute_namespace_key,
    create_key_table,
    make_contains_all_predicate,
    parse_namespace_characters,
)
from vwjson.concurrency.resources import get_memory_limit
from vwjson.core._core import RUN_FLAGS, MatrixBuilder
from vwjson.errors import check_range, import_extra
from vwjson.vw.hashing import Hashing

if TYPE_CHECKING:
    import scipy.sparse

NamespaceNames = str | Iterable[str]


class MatrixOptions(NamedTuple):
    """The arguments of `Batch.to_scipy` and `Batch.to_torch`."""

    rows: Rows = "examples"
    interactions: Interactions = ()
    constant: bool = False
    keep: NamespaceNames | None = None
    ignore: NamespaceNames = ()
    max_bytes: int | None = None
    namespaces: NamespaceNames | None = None


def to_scipy(batch: BatchData, options: MatrixOptions) -> scipy.sparse.csr_array:
    sparse = import_extra("scipy.sparse", "scipy")
    matrix = build_sparse_matrix(batch, options, sums_duplicates=True)
    column_count = 1 << batch.hashing.bits
    offsets, indices = matrix.to_signed_arrays(max_value=column_count)
    shape = (len(offsets) - 1, column_count)
    array = sparse.csr_array((matrix.values, indices, offsets), shape)
    array.has_canonical_format = True
    return array


def build_sparse_matrix(
    batch: BatchData, options: MatrixOptions, *, sums_duplicates: bool
) -> CsrMatrix:
    """Build the matrix that `options` describes.

    With `sums_duplicates`, each row is sorted, and entries with the same index are summed.
    Otherwise the result may share the batch's memory.
    """
    max_bytes = resolve_max_bytes(options.max_bytes)
    check_indices(batch)
    parsed_terms = parse_terms(options.interactions, batch.hashing)
    keep = _parse_patterns(options.keep or (), batch.hashing)
    ignore = _parse_patterns(options.ignore, batch.hashing)
    _check_arguments_match(batch, parsed_terms, {"keep": keep, "ignore": ignore})
    terms = deduplicate_terms(parsed_terms.by_argument.values())
    groups = batch.namespace_groups
    run_flags = None
    if options.keep is not None or ignore:
        is_included = ~_match_runs(batch, ignore.values())
        if options.keep is not None:
            is_included &= _match_runs(batch, keep.values())
        groups = groups[is_included]
        run_flags = is_included.astype(np.uint8) * np.uint8(sum(RUN_FLAGS.values()))
    changes_entries = sums_duplicates or terms or options.constant or run_flags is not None
    if options.rows == "examples" and not changes_entries:
        return CsrMatrix(batch.example_offsets, batch.indices, batch.values)
    terms = expand_wildcards(terms, groups)
    named_table = create_key_table(parsed_terms.named_keys)
    bits = batch.hashing.bits

    def create_builder(row_examples: RowExamples) -> MatrixBuilder:
        return MatrixBuilder(
            batch.core_columns, row_examples, run_flags, terms, named_table, options.constant, bits
        )

    return assemble_matrix(
        create_builder,
        get_row_examples(batch, options.rows),
        bits=bits,
        sums_duplicates=sums_duplicates,
        max_bytes=max_bytes,
        thread_count=batch.thread_count,
        estimated_entries=estimate_entry_count(batch, len(terms)),
    )


def estimate_entry_count(batch: BatchData, term_count: int) -> int:
    """Estimate the matrix size, assuming that each term crosses two halves of each example."""
    feature_count = len(batch.indices)
    return feature_count + term_count * feature_count**2 // (4 * batch.n_examples + 1)


def resolve_max_bytes(max_bytes: int | None) -> int:
    if max_bytes is None:
        return get_memory_limit() // 2
    check_range("max_bytes", max_bytes, 0, 2**62)
    return max_bytes


def check_indices(batch: BatchData) -> None:
    """Raise `ValueError` if the batch was read without features, or an index is out of range."""
    batch.require_part("features")
    if len(batch.indices) and int(batch.indices.max()) >> batch.hashing.bits:
        raise ValueError(
            f"this batch has an index of more than {batch.hashing.bits} bits: `indices`, or the "
            "tensor of to_torch that shares its memory, was changed in place; modify a copy"
        )


class _NamespacePattern(NamedTuple):
    """Matches all namespaces of `group`, or only the one with `name_hash` if that is set."""

    group: int
    name_hash: int | None

    def matches_any(self, keys: Iterable[NamespaceKey]) -> bool:
        return any(
            group == self.group and self.name_hash in (None, name_hash) for group, name_hash in keys
        )


def _parse_patterns(names: NamespaceNames, hashing: Hashing) -> dict[str, _NamespacePattern]:
    """Parse the `keep` or `ignore` argument into a pattern for each name."""
    if isinstance(names, str):
        names = [names]
    patterns = {}
    for name in names:
        if not isinstance(name, str):
            raise ValueError(f"a namespace must be a first letter or a full name, got {name!r}")
        letters = parse_namespace_characters(name)
        if len(letters) == 1:
            patterns[name] = _NamespacePattern(group=letters[0][0], name_hash=None)
        else:
            full_name = b"".join(letters).removeprefix(b"|")
            patterns[name] = _NamespacePattern(*compute_namespace_key(full_name, hashing))
    return patterns


def _match_runs(batch: BatchData, patterns: Iterable[_NamespacePattern]) -> NDArray[np.bool_]:
    """Return true for each run whose namespace matches one of `patterns`."""
    matches_any = np.zeros(len(batch.namespace_groups), bool)
    for pattern in patterns:
        matches_pattern = batch.namespace_groups == pattern.group
        if pattern.name_hash is not None:
            matches_pattern &= batch.namespace_hashes == pattern.name_hash
        matches_any |= matches_pattern
    return matches_any


def _make_groups_predicate(term: Term) -> NamespacePredicate:
    """Return a predicate that is true if each group of `term` has a namespace."""
    required_groups = set(term) - {WILDCARD}
    return lambda keys: required_groups <= {group for group, _ in keys}


def _check_arguments_match(
    batch: BatchData,
    terms: ParsedTerms,
    patterns_by_parameter: dict[str, dict[str, _NamespacePattern]],
) -> None:
    predicates = {}
    for argument, term in terms.by_argument.items():
        description = f"the interaction {argument!r}"
        if isinstance(argument, str):
            description += ", in which each letter is the first letter of a namespace,"
            predicates[description] = _make_groups_predicate(term)
        else:
            keys = [terms.named_keys[group - FIRST_NAMED_GROUP] for group in term]
            predicates[description] = make_contains_all_predicate(keys)
    for parameter, patterns in patterns_by_parameter.items():
        for name, pattern in patterns.items():
            predicates[f"{parameter}={name!r}"] = pattern.matches_any
    batch.namespace_tracker.check_matches(batch.core_columns, predicates)
