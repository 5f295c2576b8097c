"""The pre-scan that checks that the input has each path that a `Records` names.

A misspelled label would otherwise stay among the features, and a misspelled `drop` in the output.
The scan stops as soon as it has found them all, which is nearly always in the first lines.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, override

from vwjson.core._core import Parser, RecordsFormat
from vwjson.filters.config import build_selection_config
from vwjson.filters.select import Select
from vwjson.formats.field_roles import FieldRole
from vwjson.formats.records.format import Records
from vwjson.scan.execution.framing import PREFIX_BYTES
from vwjson.scan.options import ReadSettings
from vwjson.scan.plan import MIXED_COLUMNS, ScanPlan
from vwjson.scan.plan_builder import build_plan
from vwjson.scan.prescans.missing_fields import FieldSearch, find_nearest_name
from vwjson.scan.processor import BlockProcessor
from vwjson.sources.blocks import LoadedBlock, RowBlock, TextBlock
from vwjson.sources.tables import Table, TableKind
from vwjson.sources.types import Source, TableSource

_MAX_SUGGESTED_PATH_LENGTH = 1000


def validate_record_paths(
    sources: Sequence[Source], records: Records, settings: ReadSettings
) -> list[Source]:
    """Raise ValueError if no source has a required path. Return the sources, streams rewound."""
    search = _PathSearch(records, settings)
    for source in sources:
        if isinstance(source, TableSource):
            search.add_columns(source.table)
    rewound_sources = [
        search.scan_source(source) if search.may_find_paths(source) else source
        for source in sources
    ]
    search.raise_if_missing()
    return rewound_sources


class _BlockPaths(NamedTuple):
    block: LoadedBlock
    paths: set[str]
    event_count: int

    @property
    def size(self) -> int:
        return self.block.size


class _PathCollector(BlockProcessor[_BlockPaths]):
    @override
    def process(self, block: LoadedBlock, parser: Parser) -> _BlockPaths:
        assert isinstance(parser.format, RecordsFormat)
        paths = parser.format.pop_found_paths()
        if isinstance(block, RowBlock):
            paths |= block.field_paths
        return _BlockPaths(block, paths, len(parser))


class _PathSearch(FieldSearch[_BlockPaths]):
    def __init__(self, records: Records, settings: ReadSettings) -> None:
        super().__init__(_PathCollector())
        self._records = records
        self._mapping = records.mapping
        self._missing_paths = self._mapping.required_paths
        self._settings = replace(
            settings,
            format=records.with_optional_paths(),
            # A field that the selection drops may be one that the mapping would reject.
            select=Select(drop=settings.select.drop) if settings.select else None,
            on_error="skip",
            features=False,
            meta=False,
            progress=False,
            interleave=1,
            threads=1,
            block_size=PREFIX_BYTES,
        )
        self._known_paths: set[str] = set()  # Some of the input's, from which one is suggested.
        self._first_block: LoadedBlock | None = None

    def add_columns(self, table: Table) -> None:
        index_names = table.rows.index.names if table.kind is TableKind.PANDAS_FRAME else ()
        self._add_paths({*table.column_names, *filter(None, index_names)})
        if table.column_names:
            self._has_events = True

    def may_find_paths(self, source: Source) -> bool:
        if not (isinstance(source, TableSource) and source.table.column_names):
            return bool(self._missing_paths)
        # Its columns are known, so only a nested path is left to find.
        prefixes = tuple(f"{name}." for name in source.table.column_names)
        return any(path.startswith(prefixes) for path in self._missing_paths)

    @property
    @override
    def _is_field_missing(self) -> bool:
        return bool(self._missing_paths)

    @override
    def _plan_source(self, source: Source) -> ScanPlan:
        return build_plan([source], self._settings, MIXED_COLUMNS)

    @override
    def _add_block(self, result: _BlockPaths) -> None:
        self._add_paths(result.paths)
        if result.event_count:
            self._first_block = self._first_block or result.block

    def _add_paths(self, paths: set[str]) -> None:
        self._known_paths |= paths
        self._missing_paths = [
            path for path in self._missing_paths if not self._is_found(path, paths)
        ]

    def _is_found(self, path: str, paths: set[str]) -> bool:
        if path in paths:
            return True
        # A flattened table has an object only as the prefix of some column names.
        may_be_object = not self._mapping.is_extracted(path)
        return may_be_object and any(other.startswith(f"{path}.") for other in paths)

    @override
    def _make_error(self) -> ValueError:
        path = self._missing_paths[0]
        argument = self._mapping.arguments_by_path[path][0]
        return self._make_name_error(argument, path, self._suggest_path(path))

    def _suggest_path(self, path: str) -> str | None:
        known_paths = set(map(str, self._known_paths))
        if isinstance(self._first_block, TextBlock):
            known_paths.update(_iter_json_paths(self._first_block))
        mapping = self._mapping
        if select := self._settings.select:
            selection = build_selection_config(select, self._settings.format)
            mapping = self._records.with_selection(selection).mapping
        # The keys inside a dropped field are dropped data too.
        return find_nearest_name(
            path,
            (
                known_path
                for known_path in known_paths - mapping.arguments_by_path.keys()
                if mapping.get_column_role(known_path) is not FieldRole.DROPPED
            ),
        )


def _iter_json_paths(block: TextBlock) -> Iterator[str]:
    """Yield the field paths of the records at the start of a block."""
    text = str(block.padded_text[: min(block.size, 16 * PREFIX_BYTES)], errors="replace")
    decoder = json.JSONDecoder()
    object_start = re.compile(r"\{")
    offset = 0
    while match := object_start.search(text, offset):
        try:
            record, offset = decoder.raw_decode(text, match.start())
        except ValueError, RecursionError:
            offset = text.find("\n", match.start()) + 1 or len(text)
            continue
        queue = [("", record)]
        for prefix, value in queue:
            if isinstance(value, list):
                queue += [(prefix, item) for item in value]
            elif isinstance(value, dict) and len(prefix) < _MAX_SUGGESTED_PATH_LENGTH:
                yield from (prefix + key for key in value)
                queue += [(f"{prefix}{key}.", item) for key, item in value.items()]
