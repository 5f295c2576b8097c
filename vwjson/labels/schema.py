"""The JSON Schema of a ujson event, generated from the label tables."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

from vwjson.labels.model import MAX_INTEGER, Field, Kind, LabelType, Role
from vwjson.labels.registry import label_types

Schema = dict[str, object]

_FLOAT32_LIMIT = 3.4028235677973366e38  # The smallest magnitude that rounds to infinity.
_NUMBER_PATTERN = r"^-?(0|[1-9][0-9]*)(\.[0-9]+)?([Ee][+-]?[0-9]+)?$"
_FEATURE_KEY_PATTERN = "^(?!_)|^__"
_SINGLE_EXAMPLE_SUFFIX = "-alone"  # Of the definitions for an event of one example.

_NULL: Schema = {"type": "null"}
_FLAG: Schema = {"enum": [True, False, 1.0, 0.0]}


def _make_reference(name: str) -> Schema:
    return {"$ref": f"#/$defs/{name}"}


def _make_closed_object(properties: Mapping[str, Schema], **keywords: object) -> Schema:
    return {"type": "object", "properties": properties, **keywords, "additionalProperties": False}


def _make_nullable(value: Schema) -> Schema:
    return {"anyOf": [value, _NULL]}


def _require_non_null(*keys: str) -> Schema:
    """Return the schema of an object in which all `keys` are present and not null."""
    return {"required": list(keys), "properties": {key: {"not": _NULL} for key in keys}}


def _make_field_schema(field: Field, *, is_shorthand: bool = False) -> Schema:
    match field.kind:
        case Kind.FLOAT:
            is_scalar_shorthand = is_shorthand and not field.is_list
            item = _make_reference("float" if is_scalar_shorthand else "float-or-text")
        case Kind.INTEGER:
            item = _make_reference("integer")
        case Kind.FLAG:
            item = _FLAG
        case Kind.RECORD:
            item = _make_closed_object(
                {part.key: _make_nullable(_make_field_schema(part)) for part in field.parts}
            )
    return {"type": "array", "items": item} if field.is_list else item


def _make_label_object_schema(label_type: LabelType, role: Role) -> Schema:
    fields = [field for field in label_type.fields if field.allows_role(role)]
    required_keys = [field.key for field in fields if field.required]
    allowed_values = {
        field.key: _make_field_schema(field, is_shorthand=field.key == label_type.shorthand)
        for field in fields
    }
    if role is not Role.NONE:
        allowed_values["type"] = {"const": role.name.lower()}
        # In an event of several examples, "type" defaults to "action".
        if label_type.needs_role or role is not Role.ACTION:
            required_keys.insert(0, "type")
    properties = dict.fromkeys(label_type.object_keys, _NULL)
    for key, value in allowed_values.items():
        properties[key] = value if key in required_keys else _make_nullable(value)
    constraints: Schema = {"required": required_keys} if required_keys else {}
    conflicts = [
        _require_non_null(first.key, second.key)
        for first, second in combinations(fields, 2)
        if second.key in label_type.get_conflicting_keys(first)
    ]
    if conflicts:
        constraints["not"] = {"anyOf": conflicts}
    return _make_closed_object(properties, **constraints)


def _make_label_schema(label_type: LabelType, *, is_single_example: bool) -> Schema:
    roles = list(label_type.roles)
    if not roles or (is_single_example and not label_type.needs_role):
        roles.insert(0, Role.NONE)
    alternatives = []
    if label_type.has_object_form:
        alternatives += [_make_label_object_schema(label_type, role) for role in roles]
    for field in label_type.fields:
        if field.key == label_type.shorthand:
            alternatives.append(_make_field_schema(field, is_shorthand=True))
    return {"anyOf": [*alternatives, _NULL]}


def _make_example_schema(*, is_single_example: bool, **root_fields: Schema) -> Schema:
    labels = {}
    for name, label_type in label_types().items():
        suffix = _SINGLE_EXAMPLE_SUFFIX if is_single_example and label_type.roles else ""
        labels[f"_label_{name}"] = _make_reference(f"label-{name}{suffix}")
    one_label = {"oneOf": [_require_non_null(key) for key in labels]}
    no_label = {"properties": dict.fromkeys(labels, _NULL)}
    return _make_closed_object(
        _SPECIAL_FIELDS | root_fields | labels,
        patternProperties=_PATTERN_FIELDS,
        anyOf=[one_label, no_label],
    )


_META: Schema = {"description": "Entries of the metadata map.", "type": ["object", "null"]}
_SKIP: Schema = {
    "description": "A logged event that must not be learned from.",
    **_make_nullable(_FLAG),
}
_SPECIAL_FIELDS: dict[str, Schema] = {
    "_tag": {"type": ["string", "null"]},
    "_text": {"description": "Words, each a feature.", "type": ["string", "null"]},
    "_meta": _META,
}
_CHAIN = {"description": "A word, with its name's hash for seed.", "type": ["string", "null"]}
_PATTERN_FIELDS = {
    "^_meta_": True,
    "^_chain_": _CHAIN,
    _FEATURE_KEY_PATTERN: _make_reference("feature"),
}


def schema() -> dict[str, Any]:
    """Return the JSON Schema (2020-12) of one ujson event, with every registered label type.

    >>> vwjson.schema()["title"]
    'A ujson event'
    """
    labels = {}
    for name, label_type in label_types().items():
        labels[f"label-{name}"] = _make_label_schema(label_type, is_single_example=False)
        if label_type.roles:
            labels[f"label-{name}{_SINGLE_EXAMPLE_SUFFIX}"] = _make_label_schema(
                label_type, is_single_example=True
            )
    examples: Schema = {
        "type": "array",
        "if": {"maxItems": 1},
        "then": {"items": _make_reference("only-example")},
        "else": {"items": _make_reference("example")},
    }
    number = {
        "type": "number",
        "exclusiveMinimum": -_FLOAT32_LIMIT,
        "exclusiveMaximum": _FLOAT32_LIMIT,
    }
    scalars: list[Schema] = [_make_reference("number"), {"type": "string"}]
    # An array may contain numbers or strings, but not both.
    arrays = [
        {"type": "array", "items": {"anyOf": [scalar, _NULL, _make_reference("namespace")]}}
        for scalar in scalars
    ]
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "A ujson event",
        "description": "One line of Vowpal Wabbit's unified JSON format.",
        "if": _require_non_null("_examples"),
        "then": _make_closed_object(
            {
                "_examples": examples,
                "_meta": _META,
                "_skip": _SKIP,
                **dict.fromkeys(
                    ["_tag", "_text", *(f"_label_{name}" for name in label_types())], _NULL
                ),
            },
            patternProperties={"^_meta_": True, "^_chain_": _NULL, _FEATURE_KEY_PATTERN: _NULL},
        ),
        "else": _make_example_schema(is_single_example=True, _skip=_SKIP, _examples=_NULL),
        "$defs": {
            "example": _make_example_schema(is_single_example=False),
            "only-example": _make_example_schema(is_single_example=True),
            "namespace": _make_closed_object(_SPECIAL_FIELDS, patternProperties=_PATTERN_FIELDS),
            "feature": {
                "anyOf": [
                    *scalars,
                    {"type": "boolean"},
                    _NULL,
                    _make_reference("namespace"),
                    *arrays,
                ]
            },
            "number": number,
            "float": {
                "anyOf": [
                    _make_reference("number"),
                    {"type": "string", "pattern": "^[Nn][Aa][Nn]$"},
                ]
            },
            "float-or-text": {
                "anyOf": [_make_reference("float"), {"type": "string", "pattern": _NUMBER_PATTERN}]
            },
            "integer": {"type": "integer", "minimum": 0, "maximum": MAX_INTEGER},
            **labels,
        },
    }
