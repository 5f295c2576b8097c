"""The arguments of `Records`, indexed by field path."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from vwjson.core._core import PATH_FLAGS
from vwjson.formats.field_roles import FieldRole
from vwjson.formats.records.selection import SelectedFields

_LABEL_ARGUMENTS = ("label", "weight")
_FEATURE_ARGUMENTS = ("categorical", "namespaces")


class FieldMapping:
    """What becomes of each field of a record.

    Attributes:
        arguments_by_path: The arguments of `Records` that name each path, in their order.
        required_paths: Those that the input must have.
        path_flags: The same for the core. core/records/mapping.pyx defines the flags.
        selected_fields: What the selection of a read drops and reads, or None without one.
    """

    def __init__(
        self,
        paths_by_argument: Mapping[str, Iterable[str]],
        namespace_names: Iterable[str],
        optional_paths: Iterable[str],
        *,
        has_classes: bool,
    ) -> None:
        self.arguments_by_path: dict[str, list[str]] = {}
        for argument, paths in paths_by_argument.items():
            for path in paths:
                self.arguments_by_path.setdefault(path, []).append(argument)
        optional = set(optional_paths)
        self.required_paths = [path for path in self.arguments_by_path if path not in optional]
        self.time_path = next(iter(paths_by_argument["time"]), "Timestamp")
        self.id_path = next(iter(paths_by_argument["id"]), "EventId")
        self.selected_fields: SelectedFields | None = None
        self.path_flags = self._compute_flags(namespace_names)
        self._has_classes = has_classes

    @property
    def required_label_paths(self) -> list[str]:
        return [path for path in self.required_paths if "label" in self.arguments_by_path[path]]

    def _compute_flags(self, namespace_names: Iterable[str]) -> dict[str, int]:
        flags = defaultdict(int, dict.fromkeys(namespace_names, 0))
        for path, arguments in self.arguments_by_path.items():
            is_feature = arguments[-1] in _FEATURE_ARGUMENTS
            flag_values = {
                "feature": is_feature,
                "not_feature": not is_feature,
                "categorical": "categorical" in arguments,
                "meta": "meta" in arguments,
                "dropped": "drop" in arguments,
                "extracted": arguments[0] in (*_LABEL_ARGUMENTS, "tag"),
            }
            flags[path] |= sum(PATH_FLAGS[name] for name, is_set in flag_values.items() if is_set)
            for ancestor in _list_ancestors(path):
                flags[ancestor] |= PATH_FLAGS["contains_named"]
                if "drop" in arguments:
                    flags[ancestor] |= PATH_FLAGS["contains_dropped"]
        flags[self.time_path] |= PATH_FLAGS["time"]
        flags[self.id_path] |= PATH_FLAGS["id"]
        return dict(flags)

    @property
    def has_drops(self) -> bool:
        if self.selected_fields and self.selected_fields.has_drops:
            return True
        return any("drop" in arguments for arguments in self.arguments_by_path.values())

    def _is_deselected(self, path: str) -> bool:
        return self.selected_fields is not None and self.selected_fields.is_dropped(path)

    def reject_dropped_labels(self) -> None:
        """Raise ValueError if the selection drops a label itself, and not only its parent."""
        for path in filter(self.is_label_field, self.arguments_by_path):
            if self._is_deselected(path) and not self._is_deselected(path.rpartition(".")[0]):
                argument = self.arguments_by_path[path][0]
                raise ValueError(
                    f"{path!r} is in drop, so it cannot be in {argument} too; a bare name is "
                    'dropped wherever it occurs, and "|name" only at the top of a record'
                )

    def overlaps_dropped(self, path: str) -> bool:
        """Return whether `drop` has the field at `path` in any letter case, or a part of it."""
        arguments_by_path = {
            named.lower(): names for named, names in self.arguments_by_path.items()
        }
        path = path.lower()
        for named_path, arguments in arguments_by_path.items():
            if "drop" in arguments and named_path.startswith(f"{path}."):
                return True
        for named_path in reversed([*_list_ancestors(path), path]):
            if named_path in arguments_by_path:
                return "drop" in arguments_by_path[named_path]
        return False

    def list_omitted_paths(self, paths: frozenset[str]) -> dict[str, bool]:
        """Return a table's fields that are not read, and whether each counts as dropped."""
        if self.selected_fields is None:
            return {}
        return {
            path: self._is_deselected(path)
            and not any(map(self._is_deselected, paths.intersection(_list_ancestors(path))))
            for path in sorted(paths)
            if not self.is_column_needed(path)
        }

    def get_role(self, path: str, key: str, parent_role: FieldRole) -> FieldRole:
        """Return the role of the field at `path`, which is `key` in its parent."""
        role = self._get_mapped_role(path, key, parent_role)
        if self.selected_fields is None:
            return role
        if self._is_deselected(path) and not self.is_label_field(path):
            role = FieldRole.DROPPED
        if role is FieldRole.DROPPED and self.selected_fields.is_read_by_filter(path):
            return FieldRole.TEXT  # The core reads it, and then drops it.
        return role

    def _get_mapped_role(self, path: str, key: str, parent_role: FieldRole) -> FieldRole:
        arguments = self.arguments_by_path.get(path, ())
        if "." in key:  # A flattened column inherits from the path before its last dot.
            parent_path = path.rpartition(".")[0]
            if not self.is_extracted(parent_path):
                parent_role = self.get_role(parent_path, key.rpartition(".")[0], parent_role)
        if "drop" in arguments:
            return FieldRole.DROPPED
        if "categorical" in arguments or (self._has_classes and "label" in arguments):
            return FieldRole.CATEGORY
        if "namespaces" in arguments:
            return parent_role if parent_role is FieldRole.CATEGORY else FieldRole.NUMBER
        if arguments:
            return FieldRole.NUMBER if arguments[0] in _LABEL_ARGUMENTS else FieldRole.TEXT
        if path == self.time_path:
            return FieldRole.TEXT
        if key.startswith("_") and parent_role is not FieldRole.DROPPED:
            return FieldRole.TEXT
        return parent_role

    def get_column_role(self, column_name: str) -> FieldRole:
        return self.get_role(column_name, column_name, FieldRole.NUMBER)

    def is_column_needed(self, column_name: str) -> bool:
        is_dropped = self.get_column_role(column_name) is FieldRole.DROPPED
        return not is_dropped or self.contains_named_path(column_name)

    def is_label_field(self, path: str) -> bool:
        return any(name in _LABEL_ARGUMENTS for name in self.arguments_by_path.get(path, ()))

    def is_extracted(self, path: str) -> bool:
        """Return whether the field is a label, weight or tag, whose value is taken as a whole."""
        return bool(self.path_flags.get(path, 0) & PATH_FLAGS["extracted"])

    def contains_named_path(self, path: str) -> bool:
        if self.selected_fields and self.selected_fields.contains_read_path(path):
            return True
        return bool(self.path_flags.get(path, 0) & PATH_FLAGS["contains_named"])


def _list_ancestors(path: str) -> list[str]:
    return [path[:index] for index, character in enumerate(path) if character == "."]
