"""`FieldRules`: which feature the field at a path of the input became.

A batch holds only hashes, so it carries these rules, in memory, in a pickle and in a stored file.
"""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

DEFAULT_NAMESPACE = " "


class FieldRule(NamedTuple):
    """What a `Records` says about one path.

    Attributes:
        argument: The first argument of `Records` that names the path, for messages.
        is_extracted: Whether the value is taken as a whole, as a label is.
        namespace: The namespace that the field is moved to, or "".
    """

    path: str
    argument: str
    is_feature: bool
    is_categorical: bool
    is_extracted: bool
    namespace: str


class FieldTarget(NamedTuple):
    """The feature that a field becomes.

    Attributes:
        exclusion: If the field becomes no feature, the reason; otherwise "".
    """

    namespace: str
    key: str
    is_categorical: bool = False
    exclusion: str = ""


class _Scope(NamedTuple):
    """The state that the members of an object inherit, as in core/records/mapping.pyx."""

    namespace: str = DEFAULT_NAMESPACE
    target_namespace: str = ""
    is_categorical: bool = False
    exclusion: str = ""

    def apply_rule(self, rule: FieldRule) -> _Scope:
        return self._replace(
            target_namespace=rule.namespace or self.target_namespace,
            is_categorical=self.is_categorical or rule.is_categorical,
            exclusion="" if rule.is_feature else f"the mapping's {rule.argument} has {rule.path!r}",
        )


@dataclass(frozen=True)
class FieldRules:
    """The rules of one input. `rules` is None for an input that no `Records` mapped."""

    rules: tuple[FieldRule, ...] | None = None

    @cached_property
    def _rules_by_path(self) -> dict[str, FieldRule]:
        return {rule.path: rule for rule in self.rules or ()}

    def has_rule(self, path: str) -> bool:
        return path in self._rules_by_path

    def has_namespace(self, namespace: str) -> bool:
        return any(rule.namespace == namespace for rule in self.rules or ())

    def find_targets(self, path: str) -> list[FieldTarget]:
        """Return what the field at `path` becomes, for each way to nest it, the deepest first.

        A dot either separates an object from its member, or is part of a key.
        """
        key_starts = [0, *(index + 1 for index, character in enumerate(path) if character == ".")]
        if self.rules is None:
            return list(dict.fromkeys(_generate_unmapped_targets(path, key_starts)))
        # By the offset of a key in `path`: the scopes of the objects that may have that key.
        scopes_by_start = {0: [_Scope()]}
        for start in key_starts[1:]:
            parent_path = path[: start - 1]
            scopes = []
            for parent_start in reversed(scopes_by_start):
                for outer_scope in scopes_by_start[parent_start]:
                    scope, _ = self._enter_key(outer_scope, parent_path, parent_start)
                    if not (scope.exclusion or scope.target_namespace):
                        scope = scope._replace(namespace=parent_path)
                    scopes.append(scope)
            scopes_by_start[start] = list(dict.fromkeys(scopes))
        targets = []
        for start in reversed(key_starts):
            for outer_scope in scopes_by_start[start]:
                scope, is_in_non_feature = self._enter_key(outer_scope, path, start)
                key = path if scope.target_namespace or is_in_non_feature else path[start:]
                namespace = scope.target_namespace or scope.namespace
                targets.append(FieldTarget(namespace, key, scope.is_categorical, scope.exclusion))
        return list(dict.fromkeys(targets))

    def _enter_key(self, scope: _Scope, path: str, key_start: int) -> tuple[_Scope, bool]:
        """Return the scope of the key `path[key_start:]`, and whether its parent is excluded."""
        is_in_non_feature = bool(scope.exclusion)
        for index in range(key_start, len(path)):
            prefix_rule = self._rules_by_path.get(path[:index]) if path[index] == "." else None
            if prefix_rule and not prefix_rule.is_extracted:
                scope = scope.apply_rule(prefix_rule)
        is_in_non_feature = is_in_non_feature or bool(scope.exclusion)
        if rule := self._rules_by_path.get(path):
            scope = scope.apply_rule(rule)
        elif path.startswith("_", key_start) and not is_in_non_feature:
            scope = scope._replace(exclusion="a key that starts with _ is metadata")
        return scope, is_in_non_feature


# The rules of a batch. It has several if it joins inputs that were mapped differently.
type FieldRuleSets = tuple[FieldRules, ...]

UNMAPPED: FieldRuleSets = (FieldRules(),)


def _generate_unmapped_targets(path: str, key_starts: list[int]) -> Iterator[FieldTarget]:
    """VW names a nested namespace by its own key, and `convert` of records by its whole path."""
    for start in reversed(key_starts[1:]):
        parent_path = path[: start - 1]
        yield FieldTarget(parent_path, path[start:])
        yield FieldTarget(parent_path.rpartition(".")[2], path[start:])
    yield FieldTarget(DEFAULT_NAMESPACE, path)


def merge_field_rules(first: FieldRuleSets, second: FieldRuleSets) -> FieldRuleSets:
    return first if first == second else tuple(dict.fromkeys(first + second))


def encode_field_rules(rule_sets: FieldRuleSets) -> str:
    """Return the JSON that a pickle or a stored file holds.

    It names a dropped field only if that has a feature inside it, whose name depends on it.
    """
    return json.dumps([_encode_rules(rule_set.rules) for rule_set in rule_sets])


def _encode_rules(rules: tuple[FieldRule, ...] | None) -> list[dict[str, object]] | None:
    if rules is None:
        return None
    feature_paths = [rule.path for rule in rules if rule.is_feature]
    return [
        rule._asdict()
        for rule in rules
        if rule.argument != "drop" or _has_descendant(rule.path, feature_paths)
    ]


def _has_descendant(path: str, other_paths: Iterable[str]) -> bool:
    return any(other_path.startswith(f"{path}.") for other_path in other_paths)


def decode_field_rules(text: str | None) -> FieldRuleSets:
    """Invert `encode_field_rules`. `text` is None for a batch that was stored without rules."""
    if text is None:
        return UNMAPPED
    return tuple(
        FieldRules(None if rules is None else tuple(FieldRule(**rule) for rule in rules))
        for rules in json.loads(text)
    )
