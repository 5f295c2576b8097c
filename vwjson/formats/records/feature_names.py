"""The part of a `Records` that determines the namespace and name of each field's feature."""

from functools import lru_cache

from vwjson.batch.naming.field_rules import UNMAPPED, FieldRule, FieldRules, FieldRuleSets
from vwjson.core._core import PATH_FLAGS
from vwjson.formats.records.format import Records


def get_field_rules(format: object) -> FieldRuleSets:
    """Return the rules for the batches that are read in `format`."""
    return (_build_field_rules(format),) if isinstance(format, Records) else UNMAPPED


@lru_cache(maxsize=8)
def _build_field_rules(records: Records) -> FieldRules:
    mapping = records.mapping
    namespaces = {path: name for name, paths in records.namespaces.items() for path in paths}
    rules = [
        FieldRule(
            path=path,
            argument=arguments[0],
            is_feature=bool(mapping.path_flags[path] & PATH_FLAGS["feature"]),
            is_categorical=bool(mapping.path_flags[path] & PATH_FLAGS["categorical"]),
            is_extracted=mapping.is_extracted(path),
            namespace=namespaces.get(path, ""),
        )
        for path, arguments in mapping.arguments_by_path.items()
    ]
    return FieldRules(tuple(rules))
