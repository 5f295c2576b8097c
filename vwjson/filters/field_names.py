"""The names of fields in a `Select`, and the patterns that they stand for."""

import re
from collections.abc import Iterable

from vwjson.core.config import FieldPattern, FieldUse
from vwjson.formats.base import Format

_SEPARATOR = re.compile(r"[.|]")
# A feature that is called `tag` or `text` has nothing to do with these two.
_UNPREFIXED_KEYS = ("_tag", "_text")


def normalize_field_names(argument_name: str, value: str | Iterable[str]) -> tuple[str, ...]:
    """Return one name or an iterable of names as a tuple without duplicates."""
    names = [value] if isinstance(value, str) else list(value)
    for name in names:
        check_field_name(argument_name, name)
    return tuple(dict.fromkeys(names))


def check_field_name(argument_name: str, name: object) -> None:
    if not (isinstance(name, str) and _split_path(name.rpartition("|")[2])):
        raise ValueError(f'{argument_name} takes names such as "User" or "User|id", got {name!r}')


def resolve_field_name(name: str, use: FieldUse, format: Format) -> tuple[FieldPattern, ...]:
    """Return the patterns of the fields that `name` refers to in `format`.

    A name that is dropped matches wherever it occurs. One whose value is read must not be taken
    from another field, so a bare name, or a record's path, matches only from the top of an event.
    """
    namespace, separator, key = name.rpartition("|")
    _, has_value, value = key.partition("=")
    segments = (*_split_path(namespace), *_split_path(key))
    is_anchored = bool(separator) and not _split_path(namespace)
    if use is not FieldUse.DROP and (format.reads_tables or len(segments) == 1):
        is_anchored = True
    required_value = value if has_value else None
    patterns = [FieldPattern(segments, required_value, is_anchored)]
    if not format.reads_tables and (meta_name := _get_metadata_name(segments[-1])):
        meta_segments = (*segments[:-1], meta_name)
        patterns.append(
            FieldPattern(meta_segments, required_value, is_anchored, requires_metadata=True)
        )
    for path in format.find_mapped_paths(namespace, key.partition("=")[0]):
        if path_segments := _split_path(path):
            patterns.append(FieldPattern(path_segments, required_value, is_anchored=True))
    return tuple(dict.fromkeys(patterns))


def _split_path(path: str) -> tuple[str, ...]:
    """Split as the core splits a key: up to the first `=`, and without the default namespace."""
    segments = _SEPARATOR.split(path.partition("=")[0])
    return tuple(segment for segment in segments if segment not in ("", " "))


def _get_metadata_name(key: str) -> str:
    """Return the name of the entry `_X` or `_meta_X`, which a migration respells; or else ""."""
    if not key.startswith("_") or key in _UNPREFIXED_KEYS:
        return ""
    return key.removeprefix("_meta")[1:] if key.startswith("_meta_") else key[1:]
