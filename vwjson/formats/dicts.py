"""Dicts as JSON Lines, including the values that numpy and pandas put in them."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any
from uuid import UUID

from vwjson.core._core import PADDING
from vwjson.errors import FramingError
from vwjson.formats.field_roles import FieldRole, make_field_type_error
from vwjson.sources.blocks import Framing, TextBlock

# Takes a field's path, its key and the role of its parent.
type GetRole = Callable[[str, str, FieldRole], FieldRole]


def encode_json_lines(dicts: Iterable[object], get_role: GetRole | None = None) -> Iterator[bytes]:
    """Yield a line for each dict. Without `get_role`, every value must have a JSON type."""
    stringified_values: list[object] = []

    def to_json_value(value: Any) -> object:
        if type(value).__name__ in ("NAType", "NaTType"):  # The missing values of pandas.
            return None
        if hasattr(value, "tolist") and getattr(value.dtype, "kind", "") not in "mM":
            return value.tolist()
        if isinstance(value, Mapping):
            return dict(value)
        if isinstance(value, Decimal):
            return int(value) if value.is_finite() and value == int(value) else float(value)
        if not isinstance(value, UUID):
            stringified_values.append(value)
        return str(value)

    encoder = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=to_json_value)
    encode = encoder.encode
    for record in dicts:
        line = encode(record)
        if stringified_values:
            _validate_values(record, stringified_values, get_role, None, FieldRole.NUMBER)
            stringified_values.clear()
        yield f"{line}\n".encode(errors="backslashreplace")  # A surrogate becomes its JSON escape.


def join_lines(lines: Iterable[bytes], block_size: int) -> Iterator[TextBlock]:
    pending_lines: list[bytes] = []
    size = 0
    try:
        for line in lines:
            pending_lines.append(line)
            size += len(line)
            if size >= block_size:
                yield _make_block(pending_lines)
                pending_lines = []
                size = 0
    except FramingError:
        yield _make_block(pending_lines)  # So that the error has the right line number.
        raise
    yield _make_block(pending_lines)


def _make_block(lines: list[bytes]) -> TextBlock:
    return TextBlock(Framing.LINES, memoryview(b"".join([*lines, bytes(PADDING)])))


def _validate_values(
    value: object,
    stringified_values: list[object],
    get_role: GetRole | None,
    path: str | None,
    role: FieldRole,
) -> None:
    """A value without a JSON type may be dropped. A time may also be kept as text."""
    if isinstance(value, Mapping):
        for key, item in value.items():
            item_path = f"{key}" if path is None else f"{path}.{key}"
            item_role = get_role(item_path, f"{key}", role) if get_role else role
            _validate_values(item, stringified_values, get_role, item_path, item_role)
        return
    if isinstance(value, list | tuple):
        for item in value:
            _validate_values(item, stringified_values, get_role, path, role)
        return
    is_time = _is_time(value)
    lacks_json_type = is_time or any(value is other for other in stringified_values)
    if role is FieldRole.DROPPED or not lacks_json_type:
        return
    if get_role is None or path is None:
        raise FramingError("values that JSON has", f"a {type(value).__name__} in {path!r}")
    is_date = isinstance(value, date) and not isinstance(value, datetime)
    if not ((role is FieldRole.TEXT and is_time) or (role is FieldRole.CATEGORY and is_date)):
        raise make_field_type_error(path, type(value).__name__, is_time=is_time)


def _is_time(value: object) -> bool:
    type_name = type(value).__name__
    return (isinstance(value, date | time) and type_name != "NaTType") or type_name == "datetime64"
