"""The definition of a label type: a table of fields, used by the core and the JSON Schema."""

import re
import struct
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

from vwjson.core._core import MAX_LABEL_FIELDS
from vwjson.errors import public

MAX_INTEGER = 2**32 - 2  # The largest uint32 represents a missing value.
_MISSING_INTEGER = MAX_INTEGER + 1
_IDENTIFIER = re.compile(r"\w+", re.ASCII)


@public
class Role(IntEnum):
    """An example's role in its event: the values of `batch.labels["type"]`.

    >>> vwjson.read("examples/data/decisions.json")[0].examples[0].role
    <Role.SHARED: 1>
    """

    NONE = 0
    SHARED = 1
    ACTION = 2
    SLOT = 3
    OBSERVATION = 4


@public
class Kind(IntEnum):
    """The value type of a label field, or of its items if the field is a list.

    >>> vwjson.label_types()["multiclass"].fields[0].kind
    <Kind.INTEGER: 1>
    """

    FLOAT = 0
    INTEGER = 1
    FLAG = 2
    RECORD = 3


@public
class Refers(IntEnum):
    """What an integer label field is a 0-based index of. The parser checks its bounds.

    >>> vwjson.label_types()["slates"].fields[1].refers
    <Refers.SLOT: 2>
    """

    NOTHING = 0
    ACTION = 1
    SLOT = 2
    ACTION_OF_SLOT = 3


def _join_alternatives(alternatives: Iterable[str]) -> str:
    *others, last = alternatives
    return f"{', '.join(others)} or {last}" if others else last


def _format_roles(roles: Iterable[Role]) -> str:
    return _join_alternatives(role.name.lower() for role in roles)


@public
@dataclass(frozen=True)
class Field:
    """One field of a label.

    Attributes:
        key: The field's key in the JSON.
        kind: The value type.
        is_list: Whether the value is a list of `kind`. Must be true for records.
        parts: The fields of a record, each a float or an integer.
        column: The column name in `batch.labels`, if it differs from `key`.
        default: The value if the field is missing, instead of NaN, -1 or False. "position" means
            the action's 1-based position.
        outcome: Whether an example whose label has this field is `labelled`.
        roles: The roles whose labels may have this field. Empty means all roles.
        required: Whether the labels of those roles must have it.
        refers: What its integers are indices of.
        same_length: The key of a list that must have the same length as this one.
        excludes: The keys of the fields that cannot be in the same label.

    >>> vwjson.Field("_clicks", vwjson.Kind.INTEGER, column="clicks").name
    'clicks'
    """

    key: str
    kind: Kind = Kind.FLOAT
    is_list: bool = False
    parts: tuple[Field, ...] = ()
    column: str = ""
    default: float | Literal["position"] | None = None
    outcome: bool = False
    roles: tuple[Role, ...] = ()
    required: bool = False
    refers: Refers = Refers.NOTHING
    same_length: str = ""
    excludes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if violation := self._find_violation():
            raise ValueError(f"invalid field {self.key!r}: {violation}")

    def _find_violation(self) -> str | None:
        """Return a message for the first constraint that the attributes violate, if any."""
        if not _IDENTIFIER.fullmatch(self.key):
            return "key must consist of ASCII letters, digits and _"
        if self.kind is Kind.RECORD:
            if not (self.parts and self.is_list):
                return "kind=RECORD requires parts and is_list=True"
        elif self.parts:
            return f"parts requires kind=RECORD, got {self.kind!r}"
        for part in self.parts:
            if part.is_list or part.kind not in (Kind.FLOAT, Kind.INTEGER):
                return f"the part {part.key!r} must be a single float or integer"
        if self.kind is not Kind.INTEGER:
            if self.refers:
                return f"refers requires kind=INTEGER, got {self.kind!r}"
            if self.default == "position":
                return f'default="position" requires kind=INTEGER, got {self.kind!r}'
        if self.refers is Refers.ACTION_OF_SLOT and self.roles != (Role.SLOT,):
            return f"refers=ACTION_OF_SLOT requires roles=(Role.SLOT,), got {self.roles!r}"
        return None

    @property
    def name(self) -> str:
        """The column name in `batch.labels`."""
        return self.column or self.key

    def allows_role(self, role: int) -> bool:
        """Return whether the label of an example with `role` may have this field.

        :meta private:
        """
        return not self.roles or role in self.roles

    @property
    def blank_cell(self) -> bytes:
        """The four bytes that the core stores if the field is missing."""
        default = None if self.default == "position" else self.default
        if self.kind is Kind.FLOAT:
            return struct.pack("=f", float("nan") if default is None else default)
        missing = _MISSING_INTEGER if self.kind is Kind.INTEGER else 0
        return struct.pack("=I", missing if default is None else int(default))

    @property
    def expected_placement(self) -> str:
        """`ParseError.expected` for a label that must not have this field.

        :meta private:
        """
        exclusion = "without a field that it replaces"
        if not self.roles:
            return f'"{self.key}" {exclusion}'
        return f'"{self.key}" only where the type is {_format_roles(self.roles)}, and {exclusion}'

    @property
    def expected_parts(self) -> str:
        """`ParseError.expected` for an unknown key in one of this field's records.

        :meta private:
        """
        if not self.parts:
            return ""
        return "the field " + _join_alternatives(part.key for part in self.parts)


@public
@dataclass(frozen=True)
class LabelType:
    """A label type: the table of the fields that `_label_NAME` may have.

    Attributes:
        name: The NAME in `_label_NAME`.
        fields: The fields of the label object, excluding "type".
        shorthand: The key of the field that a label which is not an object sets. If it is the
            only field, the label cannot be an object.
        roles: The valid values of "type". If empty, the label has no "type" field.
        needs_role: Whether "type" is required. Otherwise it defaults to "action" in an event of
            several examples.
        lone_role: Whether "type" is allowed in an event of one example.

    >>> [field.key for field in vwjson.label_types()["simple"].fields]
    ['label', 'weight', 'initial']
    """

    name: str
    fields: tuple[Field, ...] = ()
    shorthand: str = ""
    roles: tuple[Role, ...] = ()
    needs_role: bool = False
    lone_role: bool = True

    def __post_init__(self) -> None:
        if violation := self._find_violation():
            raise ValueError(f"invalid label type {self.name!r}: {violation}")

    def _find_violation(self) -> str | None:
        """Return a message for the first constraint that the attributes violate, if any."""
        if not _IDENTIFIER.fullmatch(self.name):
            return "name must consist of ASCII letters, digits and _"
        keys = {field.key for field in self.fields}
        column_names = {field.name for field in self.fields}
        if not len(keys) == len(column_names) == len(self.fields):
            return "fields must have distinct keys and distinct column names"
        if reserved_names := {"type", "labelled"} & (keys | column_names):
            return f"{min(reserved_names)!r} is reserved, and cannot be a key or a column name"
        field_count = sum(1 + len(field.parts) for field in self.fields)
        if field_count > MAX_LABEL_FIELDS:
            return f"at most {MAX_LABEL_FIELDS} fields and parts are allowed, got {field_count}"
        if self.shorthand and self.shorthand not in keys:
            return f"shorthand must be the key of a field, got {self.shorthand!r}"
        if self.shorthand and self.roles:
            return "shorthand cannot be combined with roles"
        if self.roles and (Role.ACTION not in self.roles or Role.NONE in self.roles):
            return f"roles must include ACTION and exclude NONE, got {self.roles!r}"
        if Role.SLOT in self.roles and Role.OBSERVATION in self.roles:
            return "roles cannot include both SLOT and OBSERVATION"
        list_keys = {field.key for field in self.fields if field.is_list}
        for field in self.fields:
            if field.refers and not self.roles:
                return f"the field {field.key!r} sets refers, which requires roles"
            if field.same_length and not (field.is_list and field.same_length in list_keys):
                return (
                    f"same_length must relate two list fields, got {field.key!r} and "
                    f"{field.same_length!r}"
                )
            if unknown_keys := set(field.excludes) - keys:
                return f"the field {field.key!r} excludes the unknown key {min(unknown_keys)!r}"
        return None

    def get_conflicting_keys(self, field: Field) -> set[str]:
        """Return the keys of the fields that exclude `field`, or that it excludes.

        :meta private:
        """
        excluding_keys = {other.key for other in self.fields if field.key in other.excludes}
        return set(field.excludes) | excluding_keys

    @property
    def has_object_form(self) -> bool:
        """Whether the label may be a JSON object.

        :meta private:
        """
        return not self.shorthand or len(self.fields) > 1

    @property
    def object_keys(self) -> list[str]:
        """The valid keys of the label object, including "type".

        :meta private:
        """
        field_keys = [field.key for field in self.fields]
        return ["type", *field_keys] if self.roles else field_keys

    @property
    def expected_shape(self) -> str:
        """`ParseError.expected` for a label of the wrong JSON type.

        :meta private:
        """
        if self.has_object_form:
            return f"a {self.name} label, which is an object"
        return f"a {self.name} label, which is the value of {self.shorthand} and not an object"

    @property
    def expected_fields(self) -> str:
        """`ParseError.expected` for an unknown key in the label object.

        :meta private:
        """
        keys = self.object_keys
        return f"the field {_join_alternatives(keys)}" if keys else "an empty object"

    @property
    def expected_roles(self) -> str:
        """`ParseError.expected` for an invalid value of "type".

        :meta private:
        """
        return f"the type {_format_roles(self.roles)}" if self.roles else ""
