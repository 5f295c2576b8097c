"""`Records`: the format for data that was not written for VW, with its field mapping."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import IO, NotRequired, Self, TypedDict, cast, final, override

from vwjson.core._core import CompiledFormat, RecordsFormat
from vwjson.core.config import FieldUse, ParserConfig, SelectionConfig
from vwjson.errors import public
from vwjson.formats.base import Format
from vwjson.formats.categories import format_category
from vwjson.formats.field_roles import FieldRole
from vwjson.formats.records.labels import resolve_label_fields, resolve_label_type
from vwjson.formats.records.mapping import FieldMapping
from vwjson.formats.records.selection import SelectedFields
from vwjson.labels.registry import BUILTIN_LABEL_TYPES, get_label_table, label_types
from vwjson.sources.blocks import LoadedBlock, ParquetBlocks
from vwjson.sources.tables import Table, TableKind

Paths = str | Iterable[str]

_PICKLE_VERSION = 2


@final
class _RecordsArguments(TypedDict):
    """The keyword arguments of `Records`."""

    label: str | Mapping[str, str] | None
    weight: str | None
    tag: str | None
    time: NotRequired[str | None]
    id: NotRequired[str | None]
    meta: Paths
    drop: Paths
    categorical: Paths
    namespaces: Mapping[str, Paths] | None
    classes: Iterable[str | int]
    optional: Paths


@final
class _PickledRecords(TypedDict):
    version: int
    arguments: _RecordsArguments
    selection: NotRequired[SelectionConfig]  # Only inside a plan.


@public
class Records(Format):
    """The mapping from plain records (JSON objects, dicts or table rows) to events.

    Pass it as `format=`. A field is identified by its dotted path, such as "user.id". A field that
    no argument names is a feature, or is metadata if its name starts with `_`. The role of an
    object applies to all its nested fields, unless a longer path overrides it. A path that never
    occurs in the input is an error.

    Args:
        label: The path of the label, or a dict from the fields of a label type to paths.
        weight: The path of the example's weight.
        tag: The path of the example's tag.
        time: The path of the event's time, which `Select` and `stats` use. It is no feature, and
            becomes the metadata entry `Timestamp`. The default is a field called `Timestamp`.
        id: The same for the event's id, and `EventId`.
        meta: Fields to keep as metadata.
        drop: Fields to exclude from every output.
        categorical: Fields whose numbers are categories, such as ids, and not magnitudes.
        namespaces: A dict from the name of a namespace to the fields to group in it.
        classes: The allowed values of the label, in order. The first is class 1.
        optional: The paths in the other arguments that may be absent from the input.

    >>> clicks = vwjson.Records(label="clicked", categorical=["user.id"], drop=["email"])
    >>> record = {"clicked": True, "user": {"id": 17, "age": 30}, "email": "x@example.org"}
    >>> features = vwjson.explain(record, format=clicks)
    >>> [(feature.namespace, feature.name, feature.value) for feature in features]
    [('user', 'id=17', 1.0), ('user', 'age', 30.0)]
    """

    name = "records"
    title = "plain records"
    left_to_learner = tuple(label_type.name for label_type in BUILTIN_LABEL_TYPES)
    reads_tables = True

    def __init__(
        self,
        *,
        label: str | Mapping[str, str] | None = None,
        weight: str | None = None,
        tag: str | None = None,
        time: str | None = None,
        id: str | None = None,
        meta: Paths = (),
        drop: Paths = (),
        categorical: Paths = (),
        namespaces: Mapping[str, Paths] | None = None,
        classes: Iterable[str | int] = (),
        optional: Paths = (),
    ) -> None:
        self.label = dict(label) if isinstance(label, Mapping) else label
        self.weight = weight
        self.tag = tag
        self.time = time
        self.id = id
        self.meta = _normalize_paths("meta", meta)
        self.drop = _normalize_paths("drop", drop)
        self.categorical = _normalize_paths("categorical", categorical)
        if not isinstance(namespaces, Mapping | None):
            raise TypeError(
                'namespaces must be a dict such as {"location": ["city", "country"]}, '
                f"got {type(namespaces).__name__}"
            )
        self.namespaces = {
            name: _normalize_paths("namespaces", paths)
            for name, paths in (namespaces or {}).items()
        }
        self.classes = _normalize_classes(classes)
        self.optional = _normalize_paths("optional", optional)
        self._selection: SelectionConfig | None = None
        self._validate()

    def __repr__(self) -> str:
        arguments = [f"{name}={value!r}" for name, value in self._get_arguments().items() if value]
        return f"Records({', '.join(arguments)})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Records) and self._comparison_key == other._comparison_key

    def __hash__(self) -> int:
        return hash(self._comparison_key)

    @cached_property
    def _comparison_key(self) -> str:
        return repr(self)

    def _get_arguments(self) -> _RecordsArguments:
        return {
            "label": self.label,
            "weight": self.weight,
            "tag": self.tag,
            "time": self.time,
            "id": self.id,
            "meta": self.meta,
            "drop": self.drop,
            "categorical": self.categorical,
            "namespaces": self.namespaces,
            "classes": self.classes,
            "optional": self.optional,
        }

    def __getstate__(self) -> _PickledRecords:
        state: _PickledRecords = {"version": _PICKLE_VERSION, "arguments": self._get_arguments()}
        if self._selection:
            state["selection"] = self._selection
        return state

    def __setstate__(self, state: _PickledRecords | _RecordsArguments) -> None:
        if "version" in state:
            Records.__init__(self, **state["arguments"])
            if "selection" in state:
                self._set_selection(state["selection"])
            return
        # Version 1 is the instance's `__dict__`, which has private attributes too.
        known_names = _RecordsArguments.__annotations__
        arguments = {name: value for name, value in state.items() if name in known_names}
        Records.__init__(self, **cast(_RecordsArguments, arguments))

    @cached_property
    def mapping(self) -> FieldMapping:
        """The arguments, indexed by path.

        :meta private:
        """
        label_paths = self.label.values() if isinstance(self.label, dict) else [self.label]
        paths_by_argument: dict[str, Iterable[str | None]] = {
            "label": label_paths,
            "weight": [self.weight],
            "tag": [self.tag],
            "time": [self.time],
            "id": [self.id],
            "meta": self.meta,
            "drop": self.drop,
            "categorical": self.categorical,
            "namespaces": [path for paths in self.namespaces.values() for path in paths],
        }
        checked_paths = {
            argument: _normalize_paths(argument, [path for path in paths if path is not None])
            for argument, paths in paths_by_argument.items()
        }
        return FieldMapping(
            checked_paths, self.namespaces, self.optional, has_classes=bool(self.classes)
        )

    def _set_selection(self, selection: SelectionConfig) -> None:
        self._selection = selection
        mapping = self.mapping
        mapping.selected_fields = SelectedFields(selection, mapping.time_path, mapping.id_path)

    def _validate(self) -> None:
        self._validate_namespaces()
        arguments_by_path = self.mapping.arguments_by_path
        for path, arguments in arguments_by_path.items():
            kept_arguments = [name for name in arguments if name not in ("drop", "time", "id")]
            if "drop" in arguments and kept_arguments:
                raise ValueError(f"{path!r} is in drop, so it cannot be in {kept_arguments[0]} too")
            if "label" in arguments and arguments[-1] in ("categorical", "namespaces"):
                raise ValueError(
                    f"{path!r} is the label, and in {arguments[-1]} it would be a feature too"
                )
        if unknown_paths := set(self.optional) - arguments_by_path.keys():
            raise ValueError(
                f"optional contains {min(unknown_paths)!r}, which no other argument names"
            )
        for argument, value, key in ("time", self.time, "Timestamp"), ("id", self.id, "EventId"):
            if value not in (None, key) and key in self.meta:
                raise ValueError(
                    f"{argument}={value!r} is stored as the metadata entry {key!r}, so meta cannot "
                    f"contain {key!r} too"
                )
        if self.classes and not self.label:
            raise ValueError("classes requires label= (--label), the path of the label")

    def _validate_namespaces(self) -> None:
        namespace_by_path: dict[str, str] = {}
        for name, paths in self.namespaces.items():
            if not (isinstance(name, str) and name):
                raise TypeError(f"the keys of namespaces must be non-empty strings, got {name!r}")
            for path in paths:
                first_name = namespace_by_path.setdefault(path, name)
                if first_name != name:
                    raise ValueError(f"{path!r} is in both the namespaces {first_name} and {name}")

    def with_optional_paths(self, names: Container[str] | None = None) -> Self:
        """Return a copy for which the paths among `names`, or by default all, may be absent.

        :meta private:
        """
        arguments = self._get_arguments()
        arguments["optional"] = [
            path for path in self.mapping.arguments_by_path if names is None or path in names
        ]
        return type(self)(**arguments)

    def with_categorical_columns(self, names: Iterable[str]) -> Self:
        """Return a copy in which the numeric features among `names` are categorical.

        :meta private:
        """
        mapping = self.mapping
        numeric_names = [
            name
            for name in names
            if mapping.get_column_role(name) is FieldRole.NUMBER and not mapping.is_extracted(name)
        ]
        arguments = self._get_arguments()
        arguments["categorical"] = (*self.categorical, *numeric_names)
        return type(self)(**arguments)

    @override
    def find_mapped_paths(self, namespace: str, key: str) -> list[str]:
        renamed_paths = {"_tag": self.tag, "timestamp": self.time, "eventid": self.id}
        renamed_path = None if namespace else renamed_paths.get(key.lower())
        paths = [renamed_path] if renamed_path else []
        for name, namespace_paths in self.namespaces.items():
            if not namespace and name.lower() == key.lower():
                paths += namespace_paths
            elif not namespace and key.lower().startswith(f"{name.lower()}."):
                paths += [_find_member_path(path, key[len(name) + 1 :]) for path in namespace_paths]
            elif name.lower() == namespace.lower():
                paths += [_find_member_path(path, key) for path in namespace_paths]
        return paths

    @override
    def with_selection(self, selection: SelectionConfig) -> Self:
        records = type(self)(**self._get_arguments())
        records._set_selection(selection)
        records.mapping.reject_dropped_labels()
        for reference in selection.field_references:
            paths = (".".join(pattern.segments) for pattern in reference.patterns)
            if reference.use is FieldUse.META and any(map(self.mapping.overlaps_dropped, paths)):
                raise ValueError(
                    f"meta copies {reference.name!r}, but the mapping's drop removes all or part "
                    "of it from every output"
                )
        return records

    @property
    @override
    def dropped_paths(self) -> Sequence[str]:
        return self.drop

    @override
    def get_label_type_names(self) -> list[str]:
        return list(label_types())

    @override
    def compile(self, config: ParserConfig) -> CompiledFormat:
        classes = self.classes or config.named_labels
        if config.named_labels and classes != config.named_labels:
            raise ValueError(
                f"classes {list(classes)} and VW's --named_labels {list(config.named_labels)} "
                "differ: pass only one of them, or the same list"
            )
        table = None
        fields = {}
        if self.label or self.weight:
            has_classes = bool(classes)
            label_type = resolve_label_type(self.label, config.label_type, has_classes=has_classes)
            table = get_label_table(label_type)
            fields = resolve_label_fields(
                label_type, self.label, self.weight, has_classes=has_classes
            )
        return RecordsFormat(
            self.mapping.path_flags, self.namespaces, self.tag, table, fields, classes
        )

    @override
    def encode_dicts(self, dicts: Sequence[object]) -> Iterator[bytes]:
        from vwjson.formats.dicts import encode_json_lines

        return encode_json_lines(dicts, self.mapping.get_role)

    @override
    def split_table(self, table: Table, block_size: int) -> Iterator[LoadedBlock]:
        if table.kind is TableKind.DICTS:
            return super().split_table(table, block_size)
        from vwjson.formats.records.splitting import split_table

        return split_table(table, self.mapping, block_size)

    @override
    def split_parquet(self, file: IO[bytes], span: range | None, block_size: int) -> ParquetBlocks:
        from vwjson.formats.records.splitting import split_parquet

        return split_parquet(file, span, self.mapping, block_size)


def _find_member_path(mapped_path: str, key: str) -> str:
    """Return the path of the feature `key` of a namespace, supposing that it is from `mapped_path`.

    A feature is named by its full path, unless it is a member of an object in a list.
    """
    is_full_path = f"{key}.".lower().startswith(f"{mapped_path}.".lower())
    return key if is_full_path else f"{mapped_path}.{key}"


def _normalize_paths(argument_name: str, value: object) -> tuple[str, ...]:
    """Return one path or an iterable of paths as a tuple without duplicates."""
    paths = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    for path in paths:
        if not isinstance(path, str):
            raise TypeError(f"{argument_name} must contain field paths as strings, got {path!r}")
    return tuple(dict.fromkeys(map(str, paths)))


def _normalize_classes(classes: Iterable[object]) -> tuple[str, ...]:
    """Return the name of each class. `classes` may be the result of `frame[label].unique()`."""
    if isinstance(classes, str | set | frozenset):
        raise TypeError(f"classes must be a list in a fixed order, got a {type(classes).__name__}")
    names = tuple(format_category(value) for value in classes)
    duplicates = [name for name, count in Counter(names).items() if count > 1]
    if duplicates:
        raise ValueError(f"classes must be unique, but {duplicates[0]!r} occurs twice")
    return names
