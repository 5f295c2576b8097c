"""Exceptions for invalid input, argument checks, and message formatting."""

import os
import re
import warnings
from collections.abc import Iterable, Sequence
from importlib import import_module
from typing import Any, SupportsIndex


def public[Class: type](cls: Class) -> Class:
    """Set the class's module to `vwjson`, so that its pickles stay valid if the class moves."""
    cls.__module__ = "vwjson"
    return cls


@public
class ParseError(ValueError):
    """Input that cannot be parsed, or cannot be written in the requested format.

    Attributes:
        source: The file, URL or stream.
        line: The 1-based line number; None in a shard that starts in mid-file.
        offset: The byte offset of the line, in a shard that starts in mid-file.
        path: The JSON path within the event, such as `$._examples[1]._label_cb.cost`.
        expected: What is valid at `path`.
        found: What the input has at `path`.
        hint: A suggested fix, or "".
        code: A stable one-word error code, such as "syntax".
        report: The complete `Report`. Only set on an error that `migrate` raises.

    >>> error = vwjson.parse('{"price": 1e39}', on_error="skip").errors[0]
    >>> error.line, error.path, error.found
    (1, '$.price', '1e39')
    """

    code = "rule"  # An error that 0.1.0 pickled while Dask was loaded has no `code` of its own.
    report: Any  # `Report` is defined in a layer above this module.

    def __init__(
        self,
        source: str,
        line: int | None,
        path: str,
        expected: str,
        found: str,
        hint: str = "",
        offset: int | None = None,
        code: str = "rule",
    ) -> None:
        super().__init__(source, line, path, expected, found, hint, offset, code)
        self.code = code
        self.source = source
        self.line = line
        self.path = path
        self.expected = expected
        self.found = found
        self.hint = hint
        self.offset = offset

    @property
    def message(self) -> str:
        """The description of the error, without its location."""
        message = f"expected {self.expected}, found {self.found}"
        return f"{message}; {self.hint}" if self.hint else message

    def __str__(self) -> str:
        if self.line is not None:
            location = f"{self.source}:{self.line}"
        elif self.offset is not None:
            location = f"{self.source}:byte {self.offset}"
        else:
            location = self.source
        return escape_unprintable(f"{location}: {self.path}: {self.message}")


class FramingError(Exception):
    """The rest of a source cannot be split into events. The executor adds the location.

    Attributes:
        is_truncated: Whether the source is a truncated compressed file whose complete lines have
            all been yielded.
    """

    is_truncated = False

    def __init__(self, expected: str, found: str, hint: str = "", code: str = "syntax") -> None:
        self.expected = expected
        self.found = found
        self.hint = hint
        self.code = code


def escape_unprintable(text: str) -> str:
    """Escape control characters, so that text from the input cannot control a terminal."""
    if text.isprintable():
        return text
    return "".join(
        character if character.isprintable() else ascii(character).strip("'") for character in text
    )


def emit_warning(message: str) -> None:
    """Issue a `UserWarning` attributed to the first caller outside this package."""
    package_directory = os.path.dirname(__file__)
    warnings.warn(escape_unprintable(message), skip_file_prefixes=(package_directory,))


def format_json_path(steps: Iterable[str | int]) -> str:
    """Format object keys and array indices as a path from the root, such as `$.a[0]["b c"]`."""
    path = "$"
    for step in steps:
        if isinstance(step, int):
            path += f"[{step}]"
        elif re.fullmatch(r"\w+", step):
            path += f".{step}"
        else:
            path += f'["{step}"]'
    return path


def check_choice(name: str, value: object, choices: Sequence[str]) -> None:
    """Raise `ValueError` unless the parameter `name` has a value in `choices`."""
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}, got {value!r}")


def check_range(name: str, value: object, low: int, high: int) -> None:
    """Raise `ValueError` unless the parameter `name` is an integer in `[low, high]`."""
    try:
        is_valid = (
            isinstance(value, (int, SupportsIndex))
            and not isinstance(value, bool)
            and low <= value.__index__() <= high
        )
    except TypeError:  # An array has `__index__`, whatever its shape and dtype.
        is_valid = False
    if not is_valid:
        raise ValueError(f"{name} must be an integer from {low} to {high}, got {value!r}")


def import_extra(module: str, extra: str) -> Any:
    """Import an optional dependency. If it is missing, the error names the `extra` to install."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        is_module_or_parent = f"{module}.".startswith(f"{error.name}.")
        if not is_module_or_parent:
            raise
        raise ModuleNotFoundError(
            f'{error.name} is not installed: pip install "vwjson[{extra}]"', name=error.name
        ) from None


def describe_exception(error: BaseException) -> str:
    """Return a one-line description of `error`, for a user."""
    if isinstance(error, OSError) and error.strerror and error.filename:
        return escape_unprintable(f"{error.filename}: {error.strerror}")
    if isinstance(error, MemoryError):
        return escape_unprintable(str(error)) or "out of memory"
    return escape_unprintable(str(error) or type(error).__name__)
