"""An export's meta file: its columns, vocabularies and labels."""

import json
import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from vwjson.batch.batch import Batch
from vwjson.core._core import GateFormat, WordTable
from vwjson.core.config import OutputMode, ParserConfig
from vwjson.errors import ParseError, format_json_path
from vwjson.formats.base import Format
from vwjson.sources.resolve import SourceLike, find_sources
from vwjson.sources.streams import open_source
from vwjson.storage.urls import redact_url

_UNKNOWN_WORD = "<<oov>>"
_TARGET_FEATURE = "gate.LF.target"
_SHORTEN_CHOICES = ("right", "left", "both", "middle")
_MAX_LIST_LENGTH = 2**31
_JSON_TYPE_NAMES = {dict: "an object", list: "an array", str: "a string", int: "an integer"}


class Column(NamedTuple):
    """One column of an export: a position in each element's list of values.

    Attributes:
        type: "nominal", "list" (n-grams, or values split by `listsep`), "numeric" or "bool".
        vocabulary: Its key in `Meta.vocabularies`, if it holds strings.
        training_only: Whether it holds neighbours' labels, which GATE does not send when applying.
        max_length: The length to which a list is truncated when it is indexed; 0 for no limit.
        shorten: The part of a longer list that is removed: "right", "left", "both" or "middle".

    >>> vwjson.gate.Meta.load("examples/data/tagger/crvd.meta.json").columns[0].type
    'nominal'
    """

    name: str
    type: str
    vocabulary: str | None = None
    training_only: bool = False
    max_length: int = 0
    shorten: str = "right"

    @property
    def namespace(self) -> str:
        """Its name in a `Batch` and in ujson, where a leading underscore would mark a field."""
        return f"┆{self.name}" if self.name.startswith("_") else self.name


class Vocabulary(NamedTuple):
    """Words in index order, and the index of unknown words (None if they are an error).

    >>> vwjson.gate.Meta.load("examples/data/tagger/crvd.meta.json").vocabularies["token"].unknown
    1
    """

    words: tuple[str, ...]
    unknown: int | None


@dataclass(frozen=True, eq=False, repr=False)
class Meta(Format):
    """An export's meta file. Pass it as `format=` to read that export with any function.

    Attributes:
        labels: The label names in index order. A `Batch` numbers them from 1.
        has_targets: Whether a line is `[features, target]`, or the features alone.
        path: The file that it was loaded from.

    >>> meta = vwjson.gate.Meta.load("examples/data/tagger/crvd.meta.json")
    >>> len(vwjson.read("examples/data/tagger/crvd.data.json", format=meta))
    100
    """

    columns: tuple[Column, ...]
    labels: tuple[str, ...]
    is_sequence: bool
    vocabularies: Mapping[str, Vocabulary] = field(default_factory=dict)
    has_targets: bool = True
    path: str = ""

    name = "gate"
    title = "GATE's JSON"
    events_are_arrays = True

    @classmethod
    def load(cls, source: SourceLike, storage_options: Mapping[str, object] | None = None) -> Meta:
        """Read a meta file from a path, URL or binary file.

        >>> vwjson.gate.Meta.load("examples/data/tagger/crvd.meta.json")
        <Meta: sequence tagging, 3 columns, 4 labels>
        """
        sources = find_sources(source, storage_options)
        if len(sources) != 1:
            raise ValueError(f"expected one meta file, found {len(sources)}")
        source_name = sources[0].name
        with open_source(sources[0]) as opened:
            text = opened.stream.read()
        try:
            document = json.loads(text)
        except (ValueError, RecursionError) as error:
            line_number = getattr(error, "lineno", 1)
            expected = "a meta file, which is one JSON object"
            found = f"other text ({error})"
            raise ParseError(source_name, line_number, "$", expected, found) from None
        return _parse_meta(_JsonNode(source_name, (), document))

    @cached_property
    def for_requests(self) -> Meta:
        """A copy for lines that hold features and no target."""
        return replace(self, has_targets=False)

    def label_names(self, batch: Batch) -> NDArray[np.str_]:
        """Return the label of each example of a hashed export.

        >>> meta = vwjson.gate.Meta.load("examples/data/tagger/crvd.meta.json")
        >>> print(meta.label_names(vwjson.gate.read("examples/data/tagger/crvd.data.json"))[0])
        DET
        """
        class_numbers = batch.labels["label"] if batch.n_examples else np.zeros(0, int)
        names: NDArray[np.str_] = np.array(self.labels)[class_numbers - 1]
        return names

    @property
    def files(self) -> list[str]:
        return [self.path]

    def compile(self, config: ParserConfig) -> GateFormat:
        """Return the core's form, with the vocabularies if the output is their indices.

        :meta private:
        """
        writes_indices = config.output_mode is OutputMode.FORMAT_DEFINED
        return self._indexing_format if writes_indices else self._hashing_format

    @cached_property
    def _hashing_format(self) -> GateFormat:
        return GateFormat(self)

    @cached_property
    def _indexing_format(self) -> GateFormat:
        word_tables: dict[str | None, WordTable] = {
            key: WordTable(vocabulary.words, vocabulary.unknown)
            for key, vocabulary in self.vocabularies.items()
        }
        column_tables = tuple(word_tables.get(column.vocabulary) for column in self.columns)
        return GateFormat(self, column_tables)

    def __reduce__(self) -> tuple[type[Meta], tuple[object, ...]]:
        """Pickle the fields only, without the cached properties."""
        return Meta, tuple(getattr(self, meta_field.name) for meta_field in fields(self))

    def __repr__(self) -> str:
        task = "sequence tagging" if self.is_sequence else "classification"
        return f"<Meta: {task}, {len(self.columns)} columns, {len(self.labels)} labels>"


def get_sibling_path(source: object, *, source_kind: str, sibling_kind: str) -> str:
    """Return the path of the "meta" file beside a "data" file, or the reverse.

    A meta file also records its data file's path, but that is stale once the directory is moved.
    """
    path = os.fspath(source) if isinstance(source, (str, os.PathLike)) else ""
    stem, separator, compression_suffix = path.rpartition(f".{source_kind}.json")
    if not separator or "/" in compression_suffix:
        display_name = redact_url(str(path or source))
        raise ValueError(
            f"cannot find the {sibling_kind} file: {display_name} is not NAME.{source_kind}.json"
        )
    return f"{stem}.{sibling_kind}.json"


class _JsonNode(NamedTuple):
    """A value in the meta file, with its path for error messages. None means absent or null."""

    source_name: str
    path: tuple[str | int, ...]
    value: object

    def create_error(self, expected: str, hint: str = "") -> ParseError:
        found = "nothing" if self.value is None else json.dumps(self.value)[:40]
        return ParseError(self.source_name, 1, format_json_path(self.path), expected, found, hint)

    def get_value[T](self, expected_type: type[T], default: T | None = None) -> T:
        """Return the value, or `default` if it is absent. Raise ParseError for another type."""
        value = default if self.value is None else self.value
        if type(value) is not expected_type:
            raise self.create_error(_JSON_TYPE_NAMES[expected_type])
        return value

    def get_member(self, key: str) -> _JsonNode:
        return _JsonNode(self.source_name, (*self.path, key), self.get_value(dict).get(key))

    def get_items(self) -> list[_JsonNode]:
        return [
            _JsonNode(self.source_name, (*self.path, index), item)
            for index, item in enumerate(self.get_value(list))
        ]


def _parse_meta(root: _JsonNode) -> Meta:
    is_sequence = root.get_member("isSequence")
    if not isinstance(is_sequence.value, bool):
        raise is_sequence.create_error("true or false", "did GATE finish the export?")
    target_stats = root.get_member("targetStats")
    labels = _sort_by_frequency(_parse_string_counts(target_stats))
    if not labels:
        hint = "regression and empty exports are not supported"
        raise target_stats.create_error("counts of labels", hint)

    attributes = root.get_member("featureInfo").get_member("attributes").get_items()
    columns = []
    # Columns may share a vocabulary. Their counts are summed, and the first sets its options.
    vocabulary_attributes: dict[str, _JsonNode] = {}
    word_counts: dict[str, Counter[str]] = {}
    for feature in root.get_member("features").get_items():
        attribute = _get_attribute(feature, attributes)
        column = _parse_column(feature, attribute)
        columns.append(column)
        if column.vocabulary is not None:
            vocabulary_attributes.setdefault(column.vocabulary, attribute)
            counts = word_counts.setdefault(column.vocabulary, Counter())
            feature_stats = root.get_member("featureStats").get_member(column.name)
            if feature_stats.value is not None:
                counts.update(_parse_string_counts(feature_stats))
    return Meta(
        columns=tuple(columns),
        labels=tuple(labels),
        is_sequence=is_sequence.value,
        vocabularies={
            key: _build_vocabulary(attribute, word_counts[key])
            for key, attribute in vocabulary_attributes.items()
        },
        path=root.source_name,
    )


def _get_attribute(feature: _JsonNode, attributes: list[_JsonNode]) -> _JsonNode:
    index_node = feature.get_member("attrid")
    index = index_node.get_value(int)
    if not 0 <= index < len(attributes):
        raise index_node.create_error("the number of an attribute")
    return attributes[index]


def _parse_string_counts(stats: _JsonNode) -> dict[str, int]:
    node = stats.get_member("stringCounts")
    counts = node.get_value(dict, {})
    if not set(map(type, counts.values())) <= {int}:
        raise node.create_error("a count for each string")
    return cast(dict[str, int], counts)


def _parse_column(feature: _JsonNode, attribute: _JsonNode) -> Column:
    name = feature.get_member("name").get_value(str)
    datatype = feature.get_member("datatype")
    is_training_only = (
        _TARGET_FEATURE in name or attribute.get_member("feature").value == _TARGET_FEATURE
    )
    if datatype.value == "numeric":
        return Column(name, "numeric", training_only=is_training_only)
    if datatype.value in ("bool", "boolean"):
        return Column(name, "bool", training_only=is_training_only)
    if datatype.value != "nominal":
        raise datatype.create_error("nominal, numeric or bool")
    is_list = feature.get_member("kind").value == "N" or bool(attribute.get_member("listsep").value)
    shorten_node = attribute.get_member("shorten")
    shorten = shorten_node.get_value(str, "") or "right"
    if shorten not in _SHORTEN_CHOICES:
        raise shorten_node.create_error(f"one of {', '.join(_SHORTEN_CHOICES)}")
    vocabulary_key = attribute.get_member("emb_id").get_value(str, "")
    max_length = attribute.get_member("maxlen").get_value(int, 0)
    return Column(
        name=name,
        type="list" if is_list else "nominal",
        vocabulary=vocabulary_key,
        training_only=is_training_only,
        max_length=min(max(max_length, 0), _MAX_LIST_LENGTH),
        shorten=shorten,
    )


def _build_vocabulary(attribute: _JsonNode, counts: Counter[str]) -> Vocabulary:
    del counts[""]  # The empty string always has index 0.
    words = _sort_by_frequency(counts, attribute.get_member("emb_minfreq").get_value(int, 0))
    if attribute.get_member("emb_train").value == "onehot":
        return Vocabulary(("", *words), unknown=None)
    return Vocabulary(("", _UNKNOWN_WORD, *words), unknown=1)


def _sort_by_frequency(counts: Mapping[str, int], min_count: int = 0) -> list[str]:
    """Return the words by descending count. The sort is stable, so ties are by code point."""
    words = sorted(word for word, count in counts.items() if count >= min_count)
    return sorted(words, key=counts.__getitem__, reverse=True)
