"""Extract one key of the events' metadata as a typed column."""

from collections.abc import Iterable, Mapping
from types import NoneType, UnionType
from typing import Any, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from vwjson.batch.data import BatchData
from vwjson.batch.naming.meta_keys import MetaKeyCheck, encode_meta_path, format_column_name
from vwjson.batch.ragged import Ragged, Texts
from vwjson.core._core import MetaItems
from vwjson.errors import ParseError, format_json_path


class ExactType(NamedTuple):
    """A column type that the user did not choose, and that must not round or substitute a value."""

    type: type


class OptionalColumn:
    """As a column type: the type is inferred, and the whole input may lack the key."""


MetaKey = str | tuple[str | int, ...]
# None means that the type is inferred, and `T | None` that the whole input may lack the key.
RequestedType = type | UnionType | ExactType | None
MetaKeys = str | Iterable[MetaKey] | Mapping[MetaKey, RequestedType]

# The core reports the kind of each item as one byte. These are simdjson's tape types, and two more.
_NULL = ord("n")
_INT64 = ord("l")
_UINT64 = ord("u")
_DOUBLE = ord("d")
_TRUE = ord("t")
_FALSE = ord("f")
_STRING = ord('"')
_LIST = ord("[")
_NAN_STRING = ord("N")  # The string "NaN".
_BIG_INTEGER = ord("W")  # An integer of more than 64 bits.

_ACCEPTED_KINDS: dict[type, bytes] = {
    int: bytes([_NULL, _INT64]),
    float: bytes([_NULL, _INT64, _UINT64, _NAN_STRING, _DOUBLE, _BIG_INTEGER]),
    bool: bytes([_NULL, _TRUE, _FALSE]),
    str: bytes([_NULL, _NAN_STRING, _STRING]),
}
_TYPE_DESCRIPTIONS: dict[type, str] = {
    int: "an integer that fits in int64",
    float: "a number that fits in float64",
    bool: "true or false",
    str: "a string",
}
_MISSING_VALUES: dict[type, float] = {int: -1, float: np.nan, bool: False}
_LIST_TYPES: dict[type, type] = {
    int: list[int],
    float: list[float],
    bool: list[bool],
    str: list[str],
}
_ITEM_TYPES = {list_type: item_type for item_type, list_type in _LIST_TYPES.items()}
_SUPPORTED_TYPES = (*_LIST_TYPES, *_ITEM_TYPES)
_TEXT_TYPES = (str, list[str])
_MAX_EXACT_FLOAT_INTEGER = 2**53
_MAX_FOUND_CHARACTERS = 60

# DSJSON's standard keys have the same type in every batch, regardless of the batch's values.
_DSJSON_TYPES: dict[MetaKey, RequestedType] = {
    "EventId": str,
    "Timestamp": str,
    "a": ExactType(list[int]),
    "p": ExactType(list[float]),
    "pdrop": ExactType(float),
}


class MetaColumn(NamedTuple):
    values: NDArray[Any] | Ragged[Any]
    present: NDArray[np.bool_]
    type: type


def extract_meta_columns(
    batch: BatchData,
    keys: MetaKeys,
    events: NDArray[np.int64],
    *,
    reserved_names: Iterable[str],
    is_nullable: bool = False,
) -> dict[str, MetaColumn]:
    """Return a column for each key. The name of a path's column is its steps joined by dots."""
    columns = {}
    for key, column_type in normalize_meta_keys(keys).items():
        name = format_column_name(_parse_key(key))
        columns[name] = extract_meta_column(
            batch, key, column_type, events, is_nullable=is_nullable
        )
    if conflicts := set(columns) & set(reserved_names):
        raise ValueError(
            f"there is already a column {min(conflicts)!r}; use meta_column for that key"
        )
    return columns


def normalize_meta_keys(keys: MetaKeys) -> Mapping[MetaKey, RequestedType]:
    """Return the requested type of each key."""
    if isinstance(keys, Mapping):
        return keys
    return dict.fromkeys([keys] if isinstance(keys, str) else keys)


def create_meta_key_check(keys: MetaKeys) -> MetaKeyCheck:
    """Return the check of those `keys` whose type does not allow them to be absent."""
    return MetaKeyCheck(
        _parse_key(key)
        for key, column_type in normalize_meta_keys(keys).items()
        if _unwrap_optional(column_type) is column_type
    )


def check_meta_keys(batch: BatchData, keys: MetaKeys) -> None:
    """Raise `ValueError` if `batch` is a whole input, and no event has one of `keys`."""
    if batch.is_whole_input and keys:
        check = create_meta_key_check(keys)
        check.search_batch(batch.core_columns, batch.meta)
        check.raise_if_missing()


def _unwrap_optional(column_type: RequestedType) -> RequestedType:
    """Return `T` for `T | None`, and any other type unchanged."""
    if column_type is OptionalColumn:
        return None
    if isinstance(column_type, UnionType):
        member_types: list[type] = [item for item in get_args(column_type) if item is not NoneType]
        if len(member_types) == 1:
            return member_types[0]
    return column_type


def extract_meta_column(
    batch: BatchData,
    key: MetaKey,
    column_type: RequestedType,
    events: NDArray[np.int64],
    *,
    is_nullable: bool = False,
) -> MetaColumn:
    """Return the value of `key` for each event index in `events`.

    `is_nullable` means that the caller represents missing values itself, so they do not force an
    inferred type to be float.
    """
    batch.require_part("meta")
    column_type = _unwrap_optional(column_type) or _DSJSON_TYPES.get(key)
    is_exact = isinstance(column_type, ExactType)
    if isinstance(column_type, ExactType):
        column_type = column_type.type
    if isinstance(column_type, UnionType) or column_type not in (None, *_SUPPORTED_TYPES):
        raise ValueError(
            f"type must be str, int, float, bool or a list of one of them, got {column_type!r}"
        )
    items = MetaItems(
        batch.core_columns,
        events,
        encode_meta_path(_parse_key(key)),
        splits_lists=column_type is not str,
        serializes_values=column_type in _TEXT_TYPES,
    )
    value_kinds = items.value_kinds.to_array(np.uint8)
    present = value_kinds != 0
    if column_type is None:
        has_missing = not (is_nullable or present.all())
        column_type = _infer_type(items, value_kinds[present] == _LIST, has_missing=has_missing)
        if column_type in _TEXT_TYPES:
            # Extract again, so that the core serializes the values that are not strings.
            return extract_meta_column(batch, key, column_type, events)
    elif column_type is not str:
        invalid_row = _find_invalid_row(items, column_type, is_exact=is_exact)
        if invalid_row is not None:
            raise _create_type_error(batch, key, events[invalid_row], column_type)
    return MetaColumn(_build_column(items, column_type, present), present, column_type)


def _parse_key(key: MetaKey) -> tuple[str | int, ...]:
    """Return the object keys and array indices of the path `key`."""
    steps = key if isinstance(key, tuple) else (key,)
    has_valid_steps = all(
        isinstance(step, str) or (isinstance(step, int) and step >= 0) for step in steps
    )
    if not (steps and has_valid_steps):
        raise ValueError(
            f"key must be a string, or a tuple of strings and non-negative indices, got {key!r}"
        )
    return steps


def _get_rejected_kinds(kinds: NDArray[np.uint8], item_type: type) -> bytes:
    """Return `kinds` without those that `item_type` accepts."""
    return kinds.tobytes().translate(None, _ACCEPTED_KINDS[item_type])


def _find_inexact_items(items: MetaItems, item_type: type) -> NDArray[np.intp]:
    """Return the items that float would round, or the nulls that int or bool cannot represent."""
    if item_type is str:
        return np.empty(0, np.intp)
    kinds = items.kinds.to_array(np.uint8)
    if item_type is not float:
        return np.flatnonzero(kinds == _NULL)
    integers = items.numbers.to_array(np.int64)
    is_large = (integers > _MAX_EXACT_FLOAT_INTEGER) | (integers < -_MAX_EXACT_FLOAT_INTEGER)
    is_large_int64 = (kinds == _INT64) & is_large
    return np.flatnonzero(is_large_int64 | (kinds == _UINT64) | (kinds == _BIG_INTEGER))


def _infer_type(items: MetaItems, is_list: NDArray[np.bool_], *, has_missing: bool) -> type:
    """Return the narrowest type that neither rounds nor substitutes a value. The widest is str.

    `is_list` has an entry for each value that is present. An int or a bool has no representation
    of a missing value, so those types widen to float if one is missing.
    """
    if not len(is_list) or is_list.any() != is_list.all():
        return str
    is_list_column = bool(is_list[0])
    kinds = items.kinds.to_array(np.uint8)
    if is_list_column:
        has_missing = _NULL in kinds
    candidates: tuple[type, ...] = (int, str, float, bool)
    for item_type in candidates:
        if not _get_rejected_kinds(kinds, item_type):
            break
    else:
        return str
    if has_missing and item_type in (int, bool):
        item_type = float
    if len(_find_inexact_items(items, item_type)):
        item_type = str
    return _LIST_TYPES[item_type] if is_list_column else item_type


def _find_invalid_row(items: MetaItems, column_type: type, *, is_exact: bool) -> int | None:
    """Return the first row whose value does not have `column_type`, if any."""
    is_list_column = column_type in _ITEM_TYPES
    item_type = _ITEM_TYPES.get(column_type, column_type)
    value_kinds = items.value_kinds.to_array(np.uint8)
    has_wrong_shape = (value_kinds != 0) & ((value_kinds == _LIST) != is_list_column)
    invalid_rows: list[int] = np.flatnonzero(has_wrong_shape)[:1].tolist()

    invalid_items: list[int] = []
    kinds = items.kinds.to_array(np.uint8)
    if item_type is not str and (rejected_kinds := _get_rejected_kinds(kinds, item_type)):
        invalid_items.append(kinds.tobytes().index(rejected_kinds[0]))
    if is_exact:
        invalid_items += _find_inexact_items(items, item_type)[:1].tolist()
    offsets = items.offsets.to_array(np.int64)
    invalid_rows += [int(np.searchsorted(offsets, item, "right")) - 1 for item in invalid_items]
    return min(invalid_rows, default=None)


def _build_column(
    items: MetaItems, column_type: type, present: NDArray[np.bool_]
) -> NDArray[Any] | Ragged[Any]:
    offsets = items.offsets.to_array(np.int64)
    if column_type in _TEXT_TYPES:
        text_offsets = items.text_offsets.to_array(np.int64)
        text = items.text.to_array(np.uint8)
        if column_type is str:
            return Texts(text_offsets[offsets], text)
        # `Ragged` only slices its values, which `Texts` supports as an array does.
        return Ragged(offsets, Texts(text_offsets, text), list)  # type: ignore[arg-type]
    if column_type in _ITEM_TYPES:
        return Ragged(offsets, _convert_items(items, _ITEM_TYPES[column_type]), np.asarray)
    values = _convert_items(items, column_type)
    column = np.full(len(present), _MISSING_VALUES[column_type], values.dtype)
    column[present] = values
    return column


def _convert_items(items: MetaItems, item_type: type) -> NDArray[Any]:
    """Return all items as an array of bool, int64 or float64."""
    kinds = items.kinds.to_array(np.uint8)
    if item_type is bool:
        return np.equal(kinds, _TRUE)
    if item_type is int:
        return np.where(kinds == _INT64, items.numbers.to_array(np.int64), -1)
    is_double = np.isin(kinds, [_DOUBLE, _BIG_INTEGER])
    values = np.where(is_double, items.numbers.to_array(np.float64), np.nan)
    values[kinds == _TRUE] = 1
    values[kinds == _FALSE] = 0
    np.copyto(values, items.numbers.to_array(np.int64), where=kinds == _INT64)
    np.copyto(values, items.numbers.to_array(np.uint64), where=kinds == _UINT64)
    return values


def _create_type_error(batch: BatchData, key: MetaKey, event: int, column_type: type) -> ParseError:
    if column_type in _ITEM_TYPES:
        expected = f"a list, each item {_TYPE_DESCRIPTIONS[_ITEM_TYPES[column_type]]}"
    else:
        expected = _TYPE_DESCRIPTIONS[column_type]
    text = extract_meta_column(batch, key, str, np.array([event], np.int64)).values[0]
    return batch.create_error(
        event,
        path=format_json_path(["_meta", *_parse_key(key)]),
        expected=expected,
        found=text[:_MAX_FOUND_CHARACTERS],
        hint="the type str accepts any value",
    )
