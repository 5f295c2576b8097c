"""The values that `where` and `exclude` list for a field."""

import math
import re
from collections.abc import Iterable, Mapping
from functools import cached_property

from vwjson.core._core import WordTable
from vwjson.filters.field_names import check_field_name
from vwjson.formats.categories import format_category
from vwjson.terminal import format_plural

_BOOLEAN_SPELLINGS = (("true", "True", "TRUE", "1"), ("false", "False", "FALSE", "0"))
# A line that is a JSON number with a fraction or an exponent.
_DECIMAL_LINE = re.compile(
    r"\n(-?(?:0|[1-9][0-9]{0,15}+)(?:\.[0-9]+|(?:\.[0-9]+)?[eE][+-]?[0-9]{1,2}))(?=\n)"
)


class ValueSet(frozenset[str]):
    """The values of one field, as the text that the core compares."""

    @cached_property
    def table(self) -> WordTable:
        """The same for the core. Every pass and every read with this selection shares it."""
        return WordTable(_add_number_spellings(self))


type ListedValues = dict[str, ValueSet]


def normalize_listed_values(
    argument_name: str, values_by_field: Mapping[str, object] | None
) -> ListedValues:
    """Validate and format each field's values. One value needs no list."""
    if not isinstance(values_by_field, Mapping | None):
        raise TypeError(
            f'{argument_name} must be a dict such as {{"User|segment": ["vip", "new"]}}, '
            f"got {type(values_by_field).__name__}"
        )
    listed_values = {}
    for name, values in (values_by_field or {}).items():
        check_field_name(argument_name, name)
        listed_values[name] = ValueSet(
            value if type(value) is str else _format_value(argument_name, name, value)
            for value in _to_iterable(values)
        )
    return listed_values


def _add_number_spellings(values: frozenset[str]) -> tuple[str, ...]:
    """Return `values`, and the core's spelling of those that are numbers or booleans in another.

    Such a spelling ends in a NUL, so that "1.10" matches the number 1.1 but not the string "1.1".
    """
    # One search of all the values is several times as fast as a match for each.
    numbers = _DECIMAL_LINE.findall("\n".join(["", *values, ""]))
    spellings = [format_category(float(number)) for number in numbers if number in values]
    for equal_values in _BOOLEAN_SPELLINGS:
        if not values.isdisjoint(equal_values):
            spellings += equal_values
    return (*values, *(f"{spelling}\0" for spelling in spellings))


def describe_listed_values(listed_values: ListedValues) -> str:
    entries = [
        f"{name!r}: <{format_plural(len(values), 'value')}>"
        for name, values in listed_values.items()
    ]
    return f"{{{', '.join(entries)}}}"


def _to_iterable(values: object) -> Iterable[object]:
    if hasattr(values, "to_pylist"):  # Iterating over an Arrow array gives Arrow's scalars.
        values = values.to_pylist()
    # Iterating over a data frame or a dict would silently give its column names or keys.
    is_scalar = isinstance(values, str | bytes | Mapping) or hasattr(values, "columns")
    return values if isinstance(values, Iterable) and not is_scalar else [values]


def _format_value(argument_name: str, name: str, value: object) -> str:
    from datetime import date
    from decimal import Decimal
    from uuid import UUID

    if hasattr(value, "item") and getattr(value, "ndim", None) == 0:  # A NumPy scalar.
        # By way of its shortest text, so that the float32 0.1 is 0.1.
        value = float(str(value)) if isinstance(value.item(), float) else value.item()
    if isinstance(value, float) and not (math.isfinite(value) and abs(value) < 2**53):
        raise ValueError(
            f"{argument_name}[{name!r}] must not contain NaN, or a float of 2**53 or more, which "
            "has lost its last digits; pass integers or strings"
        )
    if not isinstance(value, str | int | float | Decimal | UUID) and type(value) is not date:
        raise TypeError(
            f"{argument_name}[{name!r}] must contain strings, numbers or booleans, "
            f"got {type(value).__name__}"
        )
    return format_category(value)
