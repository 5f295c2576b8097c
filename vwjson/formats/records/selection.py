"""The fields of a record that a selection drops or reads, for converting only what is needed."""

from vwjson.core._core import CompiledFields
from vwjson.core.config import FieldUse, SelectionConfig


class SelectedFields:
    def __init__(self, selection: SelectionConfig, time_path: str, id_path: str) -> None:
        references = selection.field_references
        drops = tuple(reference for reference in references if reference.use is FieldUse.DROP)
        self.has_drops = bool(drops)
        self._drops = CompiledFields(drops)
        read_paths = [
            ".".join(pattern.segments)
            for reference in references
            if reference.use is not FieldUse.DROP
            for pattern in reference.patterns
        ]
        if selection.time_range:
            read_paths.append(time_path)
        if selection.sample_range or selection.records_lines:
            read_paths.append(id_path)
        self._read_prefixes = [_to_lowercase_prefix(path) for path in read_paths]

    def is_dropped(self, path: str) -> bool:
        return self.has_drops and self._drops.drops_path(path)

    def is_read_by_filter(self, path: str) -> bool:
        """Return whether the selection reads the value of this field, or of one that has it."""
        return _to_lowercase_prefix(path).startswith(tuple(self._read_prefixes))

    def contains_read_path(self, path: str) -> bool:
        prefix = _to_lowercase_prefix(path)
        return any(read_prefix.startswith(prefix) for read_prefix in self._read_prefixes)


def _to_lowercase_prefix(path: str) -> str:
    return f"{path.partition('=')[0].replace('|', '.').lower()}."
