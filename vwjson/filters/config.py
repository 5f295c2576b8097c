"""Translating a `Select` into the configuration of the core."""

import math
from datetime import UTC, datetime, timedelta

from vwjson.core._core import CompiledFields
from vwjson.core.config import FieldReference, FieldUse, SelectionConfig
from vwjson.filters.field_names import resolve_field_name
from vwjson.filters.listed_values import ValueSet
from vwjson.filters.select import Select
from vwjson.formats.base import Format

_MICROSECOND = timedelta(microseconds=1)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# It exceeds the difference of any two times, and adding it to one cannot overflow an int64.
_MAX_WINDOW_MICROSECONDS = 2**62


def build_selection_config(select: Select, format: Format) -> SelectionConfig:
    """Return the part of the configuration that needs no look at the input."""
    sample_range = None
    if select.sample:
        start, stop = select.sample
        sample_range = (math.ceil(start * 2**32), math.ceil(stop * 2**32))
    return SelectionConfig(
        time_range=_get_time_range(select),
        sample_range=sample_range,
        requires_sample_key=select.sample_key not in (None, *select.optional),
        field_references=_resolve_field_references(select, format),
        only_label_type=select.only_label_type,
        reward_function=select.rewards,
        default_reward=select.default_reward,
        reward_window_microseconds=get_window_microseconds(select),
        records_lines=select.dedupe,
    )


def get_window_microseconds(select: Select) -> int | None:
    if select.reward_window is None:
        return None
    return min(select.reward_window // _MICROSECOND, _MAX_WINDOW_MICROSECONDS)


def _resolve_field_references(select: Select, format: Format) -> tuple[FieldReference, ...]:
    def resolve(use: FieldUse, name: str, values: ValueSet | None = None) -> FieldReference:
        return FieldReference(
            use=use,
            name=name,
            patterns=resolve_field_name(name, use, format),
            listed_values=None if values is None else values.table,
        )

    drops = tuple(resolve(FieldUse.DROP, name) for name in select.drop)
    copies = tuple(resolve(FieldUse.META, name) for name in select.meta)
    _reject_dropped_copies(drops, copies)
    references = [*drops, *copies]
    references += [resolve(FieldUse.WHERE, *entry) for entry in select.where.items()]
    references += [resolve(FieldUse.EXCLUDE, *entry) for entry in select.exclude.items()]
    if select.sample_key is not None:
        references.append(resolve(FieldUse.SAMPLE_KEY, select.sample_key))
    return tuple(references)


def _reject_dropped_copies(
    drops: tuple[FieldReference, ...], copies: tuple[FieldReference, ...]
) -> None:
    dropped_fields = CompiledFields(drops)
    for copy in copies:
        if any(dropped_fields.drops_path(".".join(pattern.segments)) for pattern in copy.patterns):
            raise ValueError(f"meta copies {copy.name!r}, but drop removes it from every output")


def _get_time_range(select: Select) -> tuple[int, int] | None:
    if not (select.since or select.until):
        return None
    since = (select.since - _EPOCH) // _MICROSECOND if select.since else -(2**63)
    until = (select.until - _EPOCH) // _MICROSECOND if select.until else 2**63 - 1
    return since, until
