"""What the value of a record's field becomes."""

from enum import Enum, auto

from vwjson.errors import FramingError


class FieldRole(Enum):
    NUMBER = auto()  # A feature, or a part of the label.
    CATEGORY = auto()
    TEXT = auto()  # Metadata or the tag.
    DROPPED = auto()


def make_field_type_error(path: str, type_name: str, *, is_time: bool) -> FramingError:
    """Return the error for a field whose type its role cannot use."""
    hint = "name it in drop= (--drop), or make text or numbers of it first"
    if is_time:
        hint = "name it in meta= or drop= (--meta, --drop), or make numbers of it, such as the hour"
    found = f'"{path}", of type {type_name}'
    return FramingError("fields that can be features", found, hint, "column")
