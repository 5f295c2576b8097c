"""VW's `-q` and `--cubic` terms: wildcards, full names, and the order that determines an index."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import combinations_with_replacement
from math import comb
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vwjson.batch.namespaces import NamespaceKey, compute_namespace_key, parse_namespace_characters
from vwjson.core._core import MAX_DEGREE, MAX_GROUPS
from vwjson.vw.hashing import Hashing

MAX_TERMS = 100_000
WILDCARD = ord(":")
FIRST_NAMED_GROUP = 256
_MAX_NAMED_GROUPS = MAX_GROUPS - FIRST_NAMED_GROUP
_WILDCARD_GROUPS = range(32, 127)  # In VW, a wildcard matches only printable ASCII.

Interactions = str | Iterable[str | Sequence[str]]

# The groups that a term crosses. A group is the first byte of a namespace name, or
# `FIRST_NAMED_GROUP` plus an index in `ParsedTerms.named_keys`.
Term = tuple[int, ...]


class ParsedTerms(NamedTuple):
    """The parsed `interactions` argument.

    Attributes:
        by_argument: Maps each interaction, as the user wrote it, to its term.
        named_keys: The namespaces that are referenced by full name, in VW's sort order.
    """

    by_argument: dict[str | tuple[str, ...], Term]
    named_keys: list[NamespaceKey]


def parse_terms(interactions: Interactions, hashing: Hashing) -> ParsedTerms:
    if isinstance(interactions, str):
        interactions = [interactions]
    arguments = [_normalize_interaction(interaction) for interaction in interactions]
    names = {name for argument in arguments if isinstance(argument, tuple) for name in argument}
    keys = {name: compute_namespace_key(name, hashing) for name in names}
    named_keys = sorted(set(keys.values()))
    if len(named_keys) > _MAX_NAMED_GROUPS:
        raise ValueError(
            f"interactions may name at most {_MAX_NAMED_GROUPS} namespaces, got {len(named_keys)}"
        )
    terms: dict[str | tuple[str, ...], Term] = {}
    for argument in arguments:
        if isinstance(argument, str):
            terms[argument] = tuple(letter[0] for letter in parse_namespace_characters(argument))
        else:
            # The order of the full names in the argument does not affect the index.
            key_indices = sorted(named_keys.index(keys[name]) for name in argument)
            terms[argument] = tuple(FIRST_NAMED_GROUP + index for index in key_indices)
    return ParsedTerms(terms, named_keys)


def _normalize_interaction(interaction: str | Sequence[str]) -> str | tuple[str, ...]:
    """Validate one interaction, and convert a list of names to a tuple."""
    if isinstance(interaction, str):
        if 2 <= len(parse_namespace_characters(interaction)) <= MAX_DEGREE:
            return interaction
    elif isinstance(interaction, list | tuple) and 2 <= len(interaction) <= MAX_DEGREE:
        return tuple(interaction)
    raise ValueError(
        f"an interaction must be the first letters of 2 to {MAX_DEGREE} namespaces, such as "
        f'"ab" or "::", or a tuple of their full names, got {interaction!r}'
    )


def expand_wildcards(terms: tuple[Term, ...], groups: NDArray[np.uint8]) -> tuple[Term, ...]:
    """Replace each wildcard in `terms` with each distinct value in `groups`."""
    if not any(WILDCARD in term for term in terms):
        return terms
    distinct_groups = np.flatnonzero(np.bincount(groups)).astype(np.uint8).tobytes()
    return _expand_terms(terms, distinct_groups)


@lru_cache(maxsize=16)
def _expand_terms(terms: tuple[Term, ...], groups: bytes) -> tuple[Term, ...]:
    groups = bytes(group for group in groups if group in _WILDCARD_GROUPS)
    wildcard_counts = [term.count(WILDCARD) for term in terms]
    term_count = sum(comb(len(groups) + count - 1, count) for count in wildcard_counts if count)
    if term_count > MAX_TERMS:
        raise ValueError(
            f"the wildcards expand to {term_count:,} interactions over {len(groups)} first "
            f"letters, and the limit is {MAX_TERMS:,}; list the letters, or keep fewer namespaces"
        )
    return deduplicate_terms(
        expansion for term in terms for expansion in _expand_term(term, groups)
    )


def _expand_term(term: Term, groups: bytes) -> Iterator[Term]:
    wildcard_count = term.count(WILDCARD)
    for combination in combinations_with_replacement(groups, wildcard_count):
        # VW substitutes two wildcards in ascending order, and more in descending order.
        substitutes = iter(combination if wildcard_count == 2 else reversed(combination))
        yield tuple(next(substitutes) if group == WILDCARD else group for group in term)


def deduplicate_terms(terms: Iterable[Term]) -> tuple[Term, ...]:
    """Remove duplicate terms, as VW does.

    Of the terms that are permutations of each other, the lowest is kept. A term that contains a
    group twice is sorted.
    """
    unique_terms: dict[Term, Term] = {}
    for term in sorted(terms):
        sorted_term = tuple(sorted(term))
        has_duplicate_group = len(set(term)) < len(term)
        unique_terms.setdefault(sorted_term, sorted_term if has_duplicate_group else term)
    return tuple(unique_terms.values())
