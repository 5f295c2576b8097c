"""Format tables, numbers and bar charts for a terminal."""

import math
import sys
from collections.abc import Iterable, Sequence

from vwjson.errors import escape_unprintable

_DEFAULT_BAR_WIDTH = 30
_MAX_COLUMN_WIDTH = 48  # A longer cell shifts the rest of its own row, and no other row.
_ESTIMATE_DIGITS = 3


class FormattedNumber(str):
    """A number as text. `format_table` aligns it to the right, like an int or a float."""


def format_namespace_name(name: str) -> str:
    """Return `name`, or a visible label for the default and the empty namespace."""
    return {" ": "(default)", "": '""'}.get(name, name)


def format_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    """Return the lines of a table. `header` may be empty.

    A column is aligned to the right if its cell in the first row is a number.
    """
    body = list(rows)
    first_row = body[0] if body else header
    is_numeric = [isinstance(cell, (int, float, FormattedNumber)) for cell in first_row]
    all_rows = [header, *body] if header else body
    text_rows = [[escape_unprintable(str(cell)) for cell in row] for row in all_rows]
    widths = [
        min(_MAX_COLUMN_WIDTH, max(map(len, column))) for column in zip(*text_rows, strict=True)
    ]
    lines = []
    for row in text_rows:
        cells = [
            text.rjust(width) if aligns_right else text.ljust(width)
            for text, width, aligns_right in zip(row, widths, is_numeric, strict=True)
        ]
        lines.append("  ".join(cells).rstrip())
    return lines


def format_count(number: int, is_exact: bool = True) -> FormattedNumber:
    """Format with thousands separators. An estimate is rounded to three significant digits."""
    if is_exact:
        return FormattedNumber(f"{number:,}")
    rounded = round(number, _ESTIMATE_DIGITS - len(str(number)))
    return FormattedNumber(f"about {rounded:,}")


def format_plural(number: int, noun: str) -> str:
    suffix = "" if number == 1 else "s"
    return f"{number:,} {noun}{suffix}"


def format_percent(fraction: float) -> FormattedNumber:
    """Format to one decimal, without rounding to 0% or 100%."""
    if 0 < fraction < 0.0005:
        return FormattedNumber("<0.1%")
    if 0.9995 <= fraction < 1:
        return FormattedNumber(">99.9%")
    return FormattedNumber(f"{fraction:.1%}")


def format_bar(fraction: float, width: int = _DEFAULT_BAR_WIDTH) -> str:
    """Return `fraction * width` bar characters, and at least one if `fraction` is positive."""
    character = "█" if _is_output_unicode() else "#"
    min_length = 1 if fraction > 0 else 0
    return character * max(round(fraction * width), min_length)


def format_trend(fractions: Iterable[float]) -> str:
    """Return a sparkline with a character for each fraction in [0, 1], and a space for NaN."""
    levels = "▁▂▃▄▅▆▇█" if _is_output_unicode() else "_.-=*#"
    return "".join(
        " " if math.isnan(fraction) else levels[round(fraction * (len(levels) - 1))]
        for fraction in fractions
    )


def _is_output_unicode() -> bool:
    encoding = getattr(sys.stdout, "encoding", None) or ""
    return encoding.lower().startswith("utf")
