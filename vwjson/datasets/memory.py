"""`parse`: events that are already in memory, with a fast path for small inputs."""

import io
from collections.abc import Buffer, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Unpack

from vwjson.batch.batch import Batch
from vwjson.batch.namespaces import NamespaceTracker
from vwjson.core._core import LabelTable, Parser, RecordsFormat
from vwjson.datasets.api import read_single_batch
from vwjson.errors import FramingError
from vwjson.formats.records.feature_names import get_field_rules
from vwjson.formats.records.format import Records
from vwjson.labels.registry import get_registered_label_tables
from vwjson.scan.execution.framing import is_line_delimited
from vwjson.scan.execution.parsers import create_parser
from vwjson.scan.options import ReadOptions, ReadSettings, resolve_options
from vwjson.scan.plan import COLUMNS
from vwjson.scan.plan_builder import build_parser_config
from vwjson.sources.tables import Table, is_table
from vwjson.sources.types import Source, Stream, TableSource

# Up to these sizes, `parse` calls the core directly, without a plan.
_MAX_DIRECT_BYTES = 1 << 16
_MAX_DIRECT_DICTS = 100
_SOURCE_NAME = "<data>"


def parse(
    data: str
    | bytes
    | bytearray
    | memoryview
    | Mapping[str, object]
    | Sequence[Mapping[str, object]],
    **options: Unpack[ReadOptions],
) -> Batch:
    """Read events that are in memory into one batch of hashed features and labels.

    Args:
        data: The text of one event, or of several as a file would hold them; or a dict, or a
            list of dicts.
        **options: The format, VW's hashing options, and the others of `ReadOptions`.

    >>> batch = vwjson.parse('{"_label_simple": 1, "ns": {"a": 2.5}}')
    >>> batch.indices.tolist(), batch.values.tolist()
    ([180474], [2.5])
    """
    try:
        parser = _get_direct_parser(get_registered_label_tables(), **options)
    except TypeError:  # An option is unhashable, or unknown.
        parser = _DirectParser(resolve_options(**options))
    if isinstance(data, str):
        data = data.encode(errors="surrogatepass")  # So that the error has a line and a path.
    elif isinstance(data, Mapping):
        return _parse_dicts([data], parser)
    elif isinstance(data, list | tuple):
        return _parse_dicts(list(data), parser)
    elif not isinstance(data, bytes):
        data = _copy_buffer(data)
    is_small = len(data) <= _MAX_DIRECT_BYTES and (
        data.startswith(b'{"') or is_line_delimited(data)
    )
    if is_small and (batch := parser.try_parse(data)) is not None:
        return batch
    return _read_source(Stream(name=_SOURCE_NAME, file=io.BytesIO(data)), parser.settings)


def _parse_dicts(dicts: Sequence[object], parser: _DirectParser) -> Batch:
    if len(dicts) <= _MAX_DIRECT_DICTS:
        with suppress(FramingError):  # The executor will report it with its line.
            text = b"".join(parser.settings.format.encode_dicts(dicts))
            if len(text) <= _MAX_DIRECT_BYTES and (batch := parser.try_parse(text)) is not None:
                return batch
    source = TableSource(name=_SOURCE_NAME, table=Table.from_dicts(dicts))
    return _read_source(source, parser.settings)


def _read_source(source: Source, settings: ReadSettings) -> Batch:
    batch = read_single_batch([source], settings)
    batch.is_whole_input &= len(batch) > 1  # A single request may lack a field that others have.
    return batch


def _copy_buffer(data: object) -> bytes:
    """Raise TypeError if `data` does not support the buffer protocol."""
    if isinstance(data, Buffer):
        return memoryview(data).tobytes()
    message = f"a {type(data).__name__} is neither text nor a dict"
    if hasattr(data, "read") or hasattr(data, "__fspath__") or is_table(data):
        message += ": give it to vwjson.read"
    raise TypeError(message)


class _DirectParser:
    """Keeps the core's parsers between calls, since creating one costs more than parsing a line."""

    def __init__(self, settings: ReadSettings) -> None:
        format = settings.format
        self.settings = settings
        self._needs_plan = bool(settings.shard or settings.select or format.needs_prefix)
        self._config = build_parser_config(settings, COLUMNS)
        self._hashing = settings.hashing
        self._left_out = settings.left_out
        self._field_rules = get_field_rules(format)
        self._required_paths = format.mapping.required_paths if isinstance(format, Records) else []
        self._namespace_names: dict[int, str] = {}
        self._idle_parsers: list[Parser] = []

    def try_parse(self, data: bytes) -> Batch | None:
        """Return None if the text needs the executor, as it does to report or count a line."""
        if self._needs_plan:
            return None
        try:
            parser = self._idle_parsers.pop()
        except IndexError:
            parser = create_parser(self._config, self.settings.format)
        columns = parser.parse_to_columns(data)
        parser.collect_namespace_names(self._namespace_names)
        if self._required_paths:
            assert isinstance(parser.format, RecordsFormat)
            if not parser.format.pop_found_paths().issuperset(self._required_paths):
                columns = None
        self._idle_parsers.append(parser)
        if columns is None:
            return None
        namespaces = NamespaceTracker(self._namespace_names, True)
        batch = Batch(columns, self._hashing, (_SOURCE_NAME,), self._left_out, None, namespaces)
        batch.thread_count = self.settings.threads
        batch.field_rules = self._field_rules
        batch.is_whole_input = len(batch) > 1
        return batch


@lru_cache(maxsize=8, typed=True)
def _get_direct_parser(
    label_tables: tuple[LabelTable, ...], /, **options: Unpack[ReadOptions]
) -> _DirectParser:
    """`label_tables` is part of the cache key, so that registering a label type takes effect."""
    return _DirectParser(resolve_options(**options))
