"""Keeping the values of dropped fields out of the messages about bad lines."""

import json
import re
from contextlib import suppress

from vwjson.scan.execution.error_messages import Diagnosis

_EXCERPT = re.compile(r"(?P<comma>, )?`.*`,?", re.DOTALL)
_KEY_PREFIX = re.compile(r"^(_meta_|_chain_|_)")
# The codes whose `found` can be one JSON value, and not an excerpt in backticks.
_VALUE_CODES = ("rule", "choice", "field", "range", "position")


def redact_diagnosis(
    diagnosis: Diagnosis, code: str, segments: list[int | str], hidden_keys: frozenset[str]
) -> tuple[Diagnosis, list[int | str]]:
    """Return the diagnosis and its path, without anything that may be in a dropped field.

    An excerpt of a line or of a container may include any field, so it is always removed. A single
    JSON value stays, unless its path has one of `hidden_keys`.
    """
    # A path of only indices, as in GATE's format, does not show which field it is.
    may_be_dropped = bool(segments) and all(isinstance(segment, int) for segment in segments)
    for index, segment in enumerate(segments):
        if isinstance(segment, str) and (name := _find_hidden_name(segment, hidden_keys)):
            segments = [*segments[:index], name]
            may_be_dropped = True
            break
    if may_be_dropped and code in _VALUE_CODES:
        diagnosis = diagnosis._replace(found="another value, which drop hides")
    return diagnosis._replace(found=remove_excerpt(diagnosis.found)), segments


def remove_excerpt(found: str) -> str:
    """Return the `found` of an error without the input that it quotes in backticks."""
    is_json_string = found.startswith('"')
    if is_json_string:
        return found
    return _EXCERPT.sub(lambda match: "" if match["comma"] else "other text", found)


def _find_hidden_name(raw_key: str, hidden_keys: frozenset[str]) -> str | None:
    """Return the key up to its first segment that is hidden, or None if it has none."""
    key = raw_key
    with suppress(ValueError):
        key = json.loads(f'"{raw_key}"')
    if key == "_label" and "_tag" in hidden_keys:  # A label string may end in a tag.
        return key
    for segment in re.finditer(r"[^.|=]+", key):
        name = segment[0].lower()
        if name in hidden_keys or _KEY_PREFIX.sub("", name) in hidden_keys:
            return key[: segment.end()]
    return None
