"""Validate the namespaces in a user's arguments against those in the input.

A name that matches nothing is usually a mistake, and can be costly: if "clicked" is a feature and
not a namespace, `ignore="clicked"` leaves the label among the features.
"""

import re
from collections.abc import Callable, Iterable

from vwjson.core._core import Columns, KeyTable
from vwjson.errors import emit_warning, escape_unprintable
from vwjson.vw.hashing import Hashing

NamespaceKey = tuple[int, int]  # The group, which is the name's first byte, and the hash.
NamespacePredicate = Callable[[Iterable[NamespaceKey]], bool]
TrackerState = tuple[dict[int, str], bool, set[NamespaceKey] | None]

_MAX_LISTED_NAMES = 30


def parse_namespace_characters(text: str) -> list[bytes]:
    r"""Encode each character as UTF-8, and each `\xNN` as that byte, as VW's command line does."""
    matches = re.findall(r"\\x([0-9a-fA-F]{2})|(.)", text, re.DOTALL)
    return [
        bytes.fromhex(hex_digits) if hex_digits else character.encode()
        for hex_digits, character in matches
    ]


def compute_namespace_key(name: str | bytes, hashing: Hashing) -> NamespaceKey:
    """Return the key of the namespace whose full name is `name`."""
    if not isinstance(name, str | bytes):
        raise ValueError(f"a namespace name must be a string, got {name!r}")
    encoded_name = name.encode() if isinstance(name, str) else name
    group = encoded_name[0] if encoded_name else 0
    return group, hashing.namespace_hash(encoded_name)


def create_key_table(keys: Iterable[NamespaceKey]) -> KeyTable:
    return KeyTable([group << 32 | name_hash for group, name_hash in keys])


def make_contains_all_predicate(keys: Iterable[NamespaceKey]) -> NamespacePredicate:
    """Return a predicate that is true for namespaces that include all `keys`."""
    return set(keys).issubset


class NamespaceTracker:
    """The namespaces of one input. All batches from that input share this object.

    Attributes:
        names: The names that the parser has reported, by hash.
        is_complete: Whether the input was read completely, so that no namespace can appear later.
    """

    def __init__(
        self,
        names: dict[int, str],
        is_complete: bool = False,
        seen_keys: set[NamespaceKey] | None = None,
    ) -> None:
        self.names = names
        self.is_complete = is_complete
        self._seen_keys = seen_keys
        self._completed_checks: set[str] = set()  # Those that passed or issued a warning.

    @classmethod
    def create_unchecked(cls) -> NamespaceTracker:
        """Return a tracker that accepts every name, for an input that may lack any namespace."""
        return cls({}, is_complete=True, seen_keys=set())

    def get_state(self) -> TrackerState:
        """Return the constructor arguments, for a pickle."""
        return self.names, self.is_complete, self._seen_keys

    def merge(self, other: NamespaceTracker) -> NamespaceTracker:
        """Return a tracker for the concatenation of both inputs. Neither operand changes."""
        if other is self:
            return self
        return NamespaceTracker(
            self.names | other.names, is_complete=self.is_complete and other.is_complete
        )

    def record_namespaces(self, columns: Columns) -> None:
        """Add the namespaces in `columns`.

        For a complete input only the first call has an effect, so it must receive all events.
        """
        if self._seen_keys is None or not self.is_complete:
            self._seen_keys = columns.find_namespaces() | (self._seen_keys or set())

    def check_matches(self, columns: Columns, predicates: dict[str, NamespacePredicate]) -> None:
        """Check that each argument matches a namespace.

        `predicates` maps the description of an argument to its test. A failure raises `ValueError`
        if the input is complete, and otherwise issues one warning.
        """
        pending_checks = predicates.keys() - self._completed_checks
        if not pending_checks:
            return
        self.record_namespaces(columns)
        if not self._seen_keys:
            return
        for argument in sorted(pending_checks):
            if not predicates[argument](self._seen_keys):
                names = self._format_names()
                if self.is_complete:
                    raise ValueError(f"{argument} matches nothing: the namespaces are {names}")
                emit_warning(f"{argument} has matched nothing so far: the namespaces are {names}")
            self._completed_checks.add(argument)

    def register_new_check(self, check_id: str) -> bool:
        """Return true on the first call with `check_id`, so that a check runs once per input."""
        is_new = check_id not in self._completed_checks
        self._completed_checks.add(check_id)
        return is_new

    def _format_names(self) -> str:
        keys = self._seen_keys or ()
        names = sorted({self.names.get(name_hash, f"{chr(group)}...") for group, name_hash in keys})
        quoted_names = [
            '" " (the default)' if name == " " else f'"{name}"'
            for name in names[:_MAX_LISTED_NAMES]
        ]
        if len(names) > _MAX_LISTED_NAMES:
            quoted_names.append("...")
        return escape_unprintable(", ".join(quoted_names))
