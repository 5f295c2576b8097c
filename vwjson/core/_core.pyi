from collections.abc import Buffer, Iterable, Sequence
from typing import Any, final

import numpy as np
from numpy.typing import DTypeLike, NDArray
from typing_extensions import disjoint_base

from ..gate import Meta
from ..labels.model import LabelType
from ..reading.options import Options
from ..reading.pipeline import Product
from ..reading.selection.select import Select
from ..vw.hashing import Hashing

# base/

PADDING: int

@disjoint_base
class Memory:
    def array(self, dtype: DTypeLike) -> NDArray[Any]: ...
    def __buffer__(self, flags: int, /) -> memoryview: ...

@final
class WordTable:
    def __new__(cls, words: tuple[str, ...], unknown: int | None = None) -> WordTable: ...

# json/

MAX_DEPTH: int
SIMDJSON_OVERRIDES: dict[str, int]

def blank_block(size: int) -> bytearray: ...
def path_at(event: bytes, offset: int) -> tuple[list[bytes | int], bool]: ...

@disjoint_base
class Scanner:
    def __init__(self, in_array: bool) -> None: ...
    @property
    def used(self) -> int: ...
    @property
    def lines(self) -> int: ...
    @property
    def closed(self) -> bool: ...
    @property
    def stuck(self) -> bool: ...
    @property
    def expected(self) -> str: ...
    def scan(self, block: Buffer, most: int = 0) -> Memory: ...

# columns/

LABEL_CELL_OF: dict[str, int]
LABELLED_BIT: int
LINE_KINDS: tuple[str, ...]
MAX_LABEL_FIELDS: int

@disjoint_base
class LabelTable:
    def __init__(self, label_type: LabelType, is_builtin: bool) -> None: ...
    @property
    def label_type(self) -> LabelType: ...

@final
class ColumnView:
    def __buffer__(self, flags: int, /) -> memoryview: ...

@final
class Columns:
    def __new__(
        cls, names: bool = False, table: LabelTable | None = None, recycles: bool = False
    ) -> Columns: ...
    def __len__(self) -> int: ...
    @property
    def table(self) -> LabelTable | None: ...
    @property
    def label_type(self) -> LabelType | None: ...
    @property
    def names(self) -> bool: ...
    def column(self, name: str) -> NDArray[Any]: ...
    def namespaces(self) -> set[tuple[int, int]]: ...
    def column_names(self) -> list[str]: ...
    def expect(self, growth: float) -> None: ...
    def trimmed(self) -> Columns: ...
    def extend(
        self, other: Columns, start: int, stop: int, source_ids: NDArray[np.uint32] | None = None
    ) -> None: ...
    def gather(self, other: Columns, events: NDArray[np.int64]) -> None: ...
    def restore(self, columns: dict[str, NDArray[Any]]) -> None: ...

def labels_by_type(columns: Columns) -> list[Columns]: ...
def gather_lists(columns: Columns, number: int) -> tuple[Memory, Memory]: ...
def first_difference(
    a: Columns, b: Columns, in_a: int = 0, in_b: int = 0
) -> tuple[int, str] | None: ...

@final
class MetaItems:
    def __new__(
        cls,
        columns: Columns,
        events: NDArray[np.int64],
        path: tuple[bytes | int, ...],
        splits: bool,
        spells: bool,
    ) -> MetaItems: ...
    @property
    def shapes(self) -> Memory: ...
    @property
    def offsets(self) -> Memory: ...
    @property
    def kinds(self) -> Memory: ...
    @property
    def numbers(self) -> Memory: ...
    @property
    def text_offsets(self) -> Memory: ...
    @property
    def text(self) -> Memory: ...

# walk/ and formats/

COMPILED_FORMATS: dict[str, CompiledFormat]
FAULTS: tuple[str, ...]
HASH_LANES: int
NAME_KIND_OF: dict[str, int]
WARNING_KINDS: tuple[str, ...]

@disjoint_base
class CompiledFormat: ...

def hash_text(name: bytes, seed: int, strings: bool) -> int: ...
def is_checkpoint(line: bytes) -> bool: ...

LINE_HAS_EVENT_ID: int
LINE_IS_CHECKPOINT: int

def hash_lines(text: bytes | bytearray | memoryview) -> tuple[Memory, Memory]: ...

# text/

@final
class TextFormat(CompiledFormat):
    def __new__(cls, table: LabelTable | None, spans_lines: bool) -> TextFormat: ...

def text_labels(text: bytes) -> list[str | None]: ...

# records/

PATH_FLAGS: dict[str, int]

@final
class RecordsFormat(CompiledFormat):
    def __new__(
        cls,
        flags: dict[str, int],
        namespaces: dict[str, tuple[str, ...]],
        tag: str | None,
        table: LabelTable | None,
        label: dict[str, str],
        classes: tuple[str, ...],
    ) -> RecordsFormat: ...
    def take_found(self) -> set[str]: ...

@final
class Rows:
    def __new__(cls, batch: Any) -> Rows: ...

# gate/

@final
class GateFormat(CompiledFormat):
    def __new__(
        cls, meta: Meta, tables: tuple[WordTable | None, ...] | None = None
    ) -> GateFormat: ...

@final
class GateArrays:
    def __new__(cls, meta: Meta) -> GateArrays: ...
    def extend(self, stream: Buffer) -> None: ...
    def take(self) -> tuple[Memory, list[tuple[Memory, Memory]]]: ...

# select/

CLUE_KINDS: dict[str, int]
COMBININGS: tuple[str | None, ...]
UNKNOWN_TIME: int

def read_times(offsets: NDArray[np.int64], text: NDArray[np.uint8]) -> NDArray[np.int64]: ...

@final
class SeenIds:
    @property
    def nbytes(self) -> int: ...
    def mark_repeats(self, notes: Memory) -> None: ...

@final
class Selector:
    def __new__(cls, select: Select, takes_notes: bool, translates: bool) -> Selector: ...
    def found(self) -> set[str]: ...

# blocks/

@final
class Parser:
    def __new__(
        cls, options: Options, tables: tuple[LabelTable, ...], product: Product = "columns"
    ) -> Parser: ...
    def __len__(self) -> int: ...
    @property
    def format(self) -> CompiledFormat: ...
    @property
    def lines(self) -> int: ...
    @property
    def bad_line_count(self) -> int: ...
    @property
    def kept(self) -> dict[str, int]: ...
    @property
    def table(self) -> LabelTable | None: ...
    @property
    def typed_line(self) -> int: ...
    @property
    def label_types(self) -> list[str]: ...
    @property
    def changed_tags(self) -> int: ...
    def list_namespaces(self, names: dict[int, str]) -> None: ...
    def parse(self, padded: Buffer, spans: Buffer | None, known: LabelTable | None) -> None: ...
    def parse_rows(self, rows: Rows, known: LabelTable | None) -> None: ...
    def forget_text(self) -> bool: ...
    def parse_whole(self, data: bytes) -> Columns | None: ...
    def move(self, columns: Columns, count: int, first_line: int, source_id: int) -> None: ...
    def pass_drops(self, all: bool) -> tuple[dict[str, int], range]: ...
    def problem(self, number: int) -> tuple[int, int, bytes, str, int, str, int] | None: ...
    def warnings(self) -> list[tuple[int, bytes, int, str, float, int]]: ...
    def bad_lines(self, terminate: bool) -> Memory: ...
    @property
    def selector(self) -> Selector | None: ...
    def take_notes(self) -> Memory: ...
    def remove_repeats(self, seen: SeenIds) -> None: ...
    def take_output(self) -> Memory: ...

# stored/

def compute_page_checksums(data: Buffer, page_size: int) -> NDArray[np.uint32]: ...

@final
class PageVerifier:
    def __new__(
        cls, data: Buffer, checksums: Buffer, page_size: int, file_offset: int
    ) -> PageVerifier: ...
    def verify(self, start: int, stop: int) -> None: ...

@final
class RowVerifier:
    def __new__(cls, pages: PageVerifier, layouts: NDArray[np.int64]) -> RowVerifier: ...

@final
class StoredEvents:
    def __new__(
        cls,
        arrays: dict[str, NDArray[Any]],
        first: int,
        count: int,
        by_row: bool,
        bits: int,
        table: LabelTable | None,
        verifier: RowVerifier | None = None,
    ) -> StoredEvents: ...
    def copy(
        self,
        columns: Columns,
        start: int,
        stop: int,
        source_ids: NDArray[np.uint32],
        features: bool,
        meta: bool,
    ) -> None: ...

# matrix/

MAX_DEGREE: int
MAX_GROUPS: int
RUN_FLAGS: dict[str, int]
SORT_BYTES_PER_ENTRY: int
SPARE_ENTRIES: int

@final
class KeyTable:
    def __new__(cls, keys: Sequence[int]) -> KeyTable: ...
    @property
    def count(self) -> int: ...

@final
class Weights:
    def __new__(
        cls,
        indices: NDArray[np.uint32],
        values: NDArray[np.float32],
        bits: int,
        width: int,
        count: int,
    ) -> Weights: ...
    @property
    def count(self) -> int: ...

@final
class Tracer:
    def __new__(cls, wanted: KeyTable | None, mask: int, most: int) -> Tracer: ...
    @property
    def sample(self) -> Sample: ...
    @property
    def unlisted(self) -> NDArray[np.int64]: ...
    def take(self) -> tuple[Memory, Memory]: ...

def action_members(columns: Columns) -> NDArray[np.int64]: ...
def bags_by_namespace(
    columns: Columns, members: NDArray[np.int64], namespaces: KeyTable, most: int
) -> tuple[NDArray[np.int64], NDArray[np.uint32], NDArray[np.float32]] | None: ...
def fill_dense(
    columns: Columns,
    members: NDArray[np.int64],
    namespaces: KeyTable,
    wanted: KeyTable,
    out: NDArray[np.float32],
) -> None: ...

@final
class MatrixBuilder:
    def __new__(
        cls,
        columns: Columns,
        members: NDArray[np.int64],
        kept: NDArray[np.uint8] | None,
        terms: Iterable[Sequence[int]],
        named: KeyTable,
        constant: bool,
        bits: int,
    ) -> MatrixBuilder: ...
    def measure(self, enough: float) -> tuple[float, float]: ...
    def score(self, weights: Weights, scores: NDArray[np.float32]) -> None: ...
    def trace(self, tracer: Tracer) -> None: ...
    def build(
        self,
        ends: NDArray[np.int64],
        indices: NDArray[np.uint32],
        values: NDArray[np.float32],
        sums: bool,
    ) -> int: ...

def move_entries(
    indices: NDArray[np.uint32], values: NDArray[np.float32], start: int, count: int, to: int
) -> None: ...

# stats/

@final
class Sample:
    def __new__(cls, capacity: int, key_bits: int = 32) -> Sample: ...
    @property
    def share(self) -> float: ...
    def add(self, fingerprints: NDArray[np.uint64]) -> NDArray[np.uint32]: ...
    def sightings(self) -> NDArray[np.void]: ...

@final
class NameCounter:
    def __new__(cls, sample: Sample) -> NameCounter: ...
    @property
    def sample(self) -> Sample: ...
    def meet(self, parser: Parser) -> None: ...
    def add(self, parser: Parser, leader: NameCounter) -> bool: ...
    def take_over(self, other: NameCounter) -> None: ...
    def namespaces(self) -> list[tuple[str | None, int, bytes]]: ...

def name_fingerprints(columns: Columns) -> NDArray[np.uint64]: ...
def text_fingerprints(
    offsets: NDArray[np.int64], padded: NDArray[np.uint8]
) -> NDArray[np.uint64]: ...

# vw/

def export_for_vw(
    columns: Columns,
    table: LabelTable,
    hashing: Hashing,
    *,
    text: bool,
    multiline: bool,
    for_run: bool,
    safe_groups: int,
    class_names: WordTable | None,
) -> tuple[Memory, list[tuple[int, int, str, str, bool]], int]: ...
