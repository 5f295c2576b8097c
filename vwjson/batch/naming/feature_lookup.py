"""Resolve the name of a feature, as the input or `explain` spells it, to hashes."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from vwjson.batch.naming.field_rules import (
    DEFAULT_NAMESPACE,
    FieldRules,
    FieldRuleSets,
    FieldTarget,
)
from vwjson.core._core import hash_text
from vwjson.terminal import format_namespace_name
from vwjson.vw.hashing import Hashing

_DEFAULT_NAMESPACE_SPELLINGS = ("", format_namespace_name(DEFAULT_NAMESPACE))
_REPLACED_CHARACTERS = re.compile("[ \t:|]")  # VW hashes these as `_` in a string value.
_POSITION_NAME = re.compile(r"\[([0-9]{1,9})\]")


class FeatureCandidate(NamedTuple):
    """A feature that a name may refer to. `name` is as `explain` prints it."""

    namespace: str
    name: str
    index: int  # type: ignore[assignment]

    @property
    def full_name(self) -> str:
        return format_full_name(self.namespace, self.name)


def format_full_name(namespace: str, name: str) -> str:
    return f"|{name}" if namespace == DEFAULT_NAMESPACE else f"{namespace}|{name}"


def resolve_feature_name(
    name: str, rule_sets: FieldRuleSets, hashing: Hashing
) -> list[FeatureCandidate]:
    """Return the features that `name` may refer to, the most likely first.

    Raises `ValueError` if the mapping makes no numeric feature of that field.
    """
    candidates: dict[tuple[str, int], FeatureCandidate] = {}
    problems = []
    for rules in rule_sets:
        field, value_suffix = _split_value(name, rules)
        for target in _find_targets(field, rules):
            if target.exclusion:
                problems.append(f"{name!r} is not a feature: {target.exclusion}")
            elif target.is_categorical and not value_suffix:
                problems.append(
                    f"{name!r} is categorical, so each of its values is a feature: name one, as "
                    f"in {name + '=VALUE'!r}"
                )
            else:
                feature_name = target.key + value_suffix
                seed = hashing.namespace_hash(target.namespace)
                for index in compute_feature_indices(feature_name, seed, hashing):
                    candidate = FeatureCandidate(target.namespace, feature_name, index)
                    candidates.setdefault((target.namespace, index), candidate)
    if not candidates:
        raise ValueError(problems[0])
    return list(candidates.values())


def _split_value(name: str, rules: FieldRules) -> tuple[str, str]:
    """Split `topic=a.b` into `topic` and `=a.b`, since a value may contain a dot or a `|`."""
    if rules.has_rule(name):
        return name, ""
    field, separator, value = name.partition("=")
    return field, separator + value


def _find_targets(field: str, rules: FieldRules) -> list[FieldTarget]:
    namespace, separator, key = field.partition("|")
    if not separator or rules.has_rule(field):
        return rules.find_targets(field)
    if namespace in _DEFAULT_NAMESPACE_SPELLINGS:
        namespace = DEFAULT_NAMESPACE
    literal_target = FieldTarget(namespace, key)
    if rules.rules is None:
        return [literal_target]
    # As `explain` prints it: a field that the mapping moves has its whole path as its key.
    for target in rules.find_targets(key):
        if (target.namespace, target.key) == (namespace, key) and not target.exclusion:
            return [target]
    if rules.has_namespace(namespace):
        return [literal_target]
    # As the input spells it: the member `key` of the object `namespace`.
    path = key if namespace == DEFAULT_NAMESPACE else f"{namespace}.{key}"
    targets = rules.find_targets(path)
    literal_targets = [
        target for target in targets if (target.namespace, target.key) == (namespace, key)
    ]
    if literal_targets:
        return literal_targets
    return [literal_target] if _POSITION_NAME.fullmatch(key) else targets


def compute_feature_indices(name: str, seed: int, hashing: Hashing) -> list[int]:
    """Return the indices of the features that `explain` prints as `name`.

    `seed` is the hash of their namespace. `a=b` may be the key `a` with a string, or a key itself.
    """
    index_mask = 2**hashing.bits - 1
    hashes = _generate_hashes(name, seed, hashing)
    return list(dict.fromkeys(feature_hash & index_mask for feature_hash in hashes))


def _generate_hashes(name: str, seed: int, hashing: Hashing) -> Iterator[int]:
    def hash_name(text: str, text_seed: int) -> int:
        return hash_text(text.encode(), text_seed, hashing.hash == "strings")

    if position := _POSITION_NAME.fullmatch(name):
        yield seed + int(position[1])
    for separator in re.finditer("=", name):
        key = name[: separator.start()]
        value = _REPLACED_CHARACTERS.sub("_", name[separator.end() :])
        if hashing.chain_hash:
            yield hash_name(value, hash_name(key, seed))
        else:
            yield hash_name(key + value, seed)
    yield hash_name(name, seed)
    if "=" not in name:
        key, colon, word = name.partition(":")
        if colon:
            yield hash_name(word, hash_name(key, seed))
        yield hash_name(_REPLACED_CHARACTERS.sub("_", name), seed)  # A string in an array.
