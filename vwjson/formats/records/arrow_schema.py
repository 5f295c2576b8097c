"""Mapping Arrow's types to the few that the core reads, according to each field's role.

Every `Any` in this module is a pyarrow object.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from vwjson.core._core import MAX_DEPTH
from vwjson.errors import FramingError, import_extra
from vwjson.formats.field_roles import FieldRole, make_field_type_error
from vwjson.formats.records.mapping import FieldMapping

_MAX_FIELD_DEPTH = MAX_DEPTH // 2
_MAX_EXACT_FLOAT32_INTEGER = 2**24


def apply_pandas_metadata(record_batch: Any, mapping: FieldMapping) -> Any:
    """If pandas wrote the table, restore its categories and drop its unmapped index columns."""
    index_names, categorical_names = _parse_pandas_metadata(record_batch.schema)
    unmapped_index_names = [
        name
        for name in index_names
        if name in record_batch.schema.names and name not in mapping.arguments_by_path
    ]
    record_batch = record_batch.drop_columns(unmapped_index_names)
    for name in categorical_names:
        column_index = record_batch.schema.get_field_index(name)
        if column_index >= 0:
            column = record_batch[column_index].dictionary_encode()
            record_batch = record_batch.set_column(column_index, name, column)
    return record_batch


def _parse_pandas_metadata(schema: Any) -> tuple[list[str], list[str]]:
    """Return the names of the index columns and of the categorical columns."""
    try:
        metadata = schema.pandas_metadata or {}
        index_names = [name for name in metadata.get("index_columns", ()) if isinstance(name, str)]
        categorical_names = [
            str(column["field_name"])
            for column in metadata.get("columns", ())
            if column["pandas_type"] == "categorical"
        ]
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        found = f"a damaged value ({type(error).__name__}: {error})"
        raise FramingError('valid schema metadata for "pandas"', found, code="archive") from None
    return index_names, categorical_names


def check_float32_ids(record_batch: Any, mapping: FieldMapping) -> None:
    """Reject a categorical float32 column whose values are too large to be exact integers.

    The core makes the same check for float64, whose limit is higher.
    """
    for name, column in zip(record_batch.schema.names, record_batch.columns, strict=True):
        is_float32 = str(column.type) == "float"
        if is_float32 and mapping.get_column_role(name) is FieldRole.CATEGORY:
            compute = import_extra("pyarrow.compute", "arrow")
            max_magnitude = compute.max(compute.abs(column)).as_py() or 0
            if max_magnitude > _MAX_EXACT_FLOAT32_INTEGER:
                found = f'"{name}", of type float32, which has lost the last digits of large ones'
                raise FramingError("ids as integers or text", found, code="column")


def iter_field_paths(fields: Iterable[Any], prefix: str = "") -> Iterator[str]:
    """Yield the dotted paths in a schema or a struct. A map's keys are data, not paths."""
    for field in fields:
        path = prefix + field.name
        yield path
        element_type = field.type
        while hasattr(element_type, "value_type"):
            element_type = element_type.value_type
        is_map = hasattr(element_type, "item_type")
        if element_type.num_fields and not is_map:
            yield from iter_field_paths(element_type, f"{path}.")


def normalize_fields(
    fields: Iterable[Any],
    mapping: FieldMapping,
    prefix: str = "",
    parent_role: FieldRole = FieldRole.NUMBER,
) -> list[Any]:
    """Return the fields that are read, each with the type that it must be cast to."""
    normalized_fields = []
    for field in fields:
        path = prefix + field.name
        role = mapping.get_role(path, field.name, parent_role)
        if role is not FieldRole.DROPPED or mapping.contains_named_path(path):
            normalized_type = _normalize_type(field.type, mapping, path, role)
            normalized_fields.append(field.with_type(normalized_type))
    return normalized_fields


def _normalize_type(data_type: Any, mapping: FieldMapping, path: str, role: FieldRole) -> Any:
    if path.count(".") >= _MAX_FIELD_DEPTH:
        raise FramingError(f"at most {_MAX_FIELD_DEPTH} levels of fields", "more", code="depth")
    pa = import_extra("pyarrow", "arrow")
    if pa.types.is_dictionary(data_type):
        if _is_string_type(pa, data_type.value_type):
            return data_type
        if role is not FieldRole.NUMBER or mapping.is_label_field(path):
            return _normalize_type(data_type.value_type, mapping, path, role)
        # A dictionary's values are categories, even if they are numbers. This call only raises for
        # a type that cannot be a category.
        _normalize_type(data_type.value_type, mapping, path, FieldRole.CATEGORY)
        return pa.large_string()
    if pa.types.is_struct(data_type):
        return pa.struct(normalize_fields(data_type, mapping, f"{path}.", role))
    if pa.types.is_map(data_type):
        has_string_keys = _is_string_type(pa, data_type.key_type)
        key_type = data_type.key_type if has_string_keys else pa.large_string()
        return pa.map_(key_type, _normalize_type(data_type.item_type, mapping, path, role))
    if hasattr(data_type, "value_field"):  # Any kind of list.
        item_type = _normalize_type(data_type.value_type, mapping, path, role)
        item_field = data_type.value_field.with_type(item_type)
        return pa.list_(item_field) if pa.types.is_list(data_type) else pa.large_list(item_field)
    return _normalize_scalar_type(pa, data_type, path, role)


def _normalize_scalar_type(pa: Any, data_type: Any, path: str, role: FieldRole) -> Any:
    if (
        _is_string_type(pa, data_type)
        or pa.types.is_integer(data_type)
        or pa.types.is_boolean(data_type)
        or pa.types.is_null(data_type)
    ):
        return data_type
    if pa.types.is_floating(data_type):
        return pa.float32() if pa.types.is_float16(data_type) else data_type
    if pa.types.is_decimal(data_type):
        is_integer_category = role is FieldRole.CATEGORY and data_type.scale == 0
        return pa.large_string() if role is FieldRole.TEXT or is_integer_category else pa.float64()
    is_temporal = pa.types.is_temporal(data_type)
    if is_temporal and not pa.types.is_interval(data_type):
        # Libraries format a time of day in different ways, so only a date can be a category.
        is_date_category = role is FieldRole.CATEGORY and pa.types.is_date(data_type)
        if role in (FieldRole.TEXT, FieldRole.DROPPED) or is_date_category:
            return pa.large_string()
    raise make_field_type_error(path, str(data_type), is_time=is_temporal)


def _is_string_type(pa: Any, data_type: Any) -> bool:
    return bool(
        pa.types.is_string(data_type)
        or pa.types.is_large_string(data_type)
        or pa.types.is_string_view(data_type)
    )
