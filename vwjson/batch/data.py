"""The storage of a batch. The conversions depend on this class, and `Batch` depends on them."""

from collections import Counter
from functools import cached_property
from typing import TYPE_CHECKING

from vwjson.batch.labels import Labels, make_read_only
from vwjson.batch.namespaces import NamespaceTracker
from vwjson.batch.naming.field_rules import UNMAPPED, FieldRuleSets, encode_field_rules
from vwjson.batch.ragged import Maps, Texts
from vwjson.core._core import Columns
from vwjson.counters import ReadCounters, exclude_blank_lines
from vwjson.errors import ParseError
from vwjson.lazy import np
from vwjson.vw.hashing import Hashing

if TYPE_CHECKING:
    from numpy.typing import NDArray

# The latest version of the table and file layout. Data that version 1 can represent is written as
# version 1.
TABLE_VERSION = 2


class _LazyColumn[S: "np.generic"]:
    """A descriptor that wraps the core's column of the same name in an array on first access."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, batch: BatchData, owner: type | None = None) -> NDArray[S]:
        if batch is None:
            return self
        array = batch.__dict__.get(self._name)
        if array is None:
            array = batch.core_columns.get_column(self._name)
            batch.__dict__[self._name] = array
        return array

    def __set__(self, batch: BatchData, array: NDArray[S]) -> None:
        if array is not self.__get__(batch):  # `batch.values *= 2` assigns the same array.
            raise AttributeError(f"{self._name} cannot be replaced; assign to {self._name}[:]")


class BatchData:
    """The columns of a `Batch`, which documents the public attributes.

    Attributes:
        core_columns: The core's storage, which owns the memory of the arrays.
        namespace_tracker: The namespaces of the input, shared by all batches from that input.
        thread_count: The `threads` option of the read, which also applies to matrix building.
        field_rules: Which feature each field of the input became.
        is_whole_input: Whether it has all events of its input, so that a name it lacks is unknown.
    """

    indices = _LazyColumn["np.uint32"]()
    values = _LazyColumn["np.float32"]()
    example_offsets = _LazyColumn["np.int64"]()
    event_offsets = _LazyColumn["np.int64"]()
    namespace_offsets = _LazyColumn["np.int64"]()
    namespace_hashes = _LazyColumn["np.uint32"]()
    namespace_groups = _LazyColumn["np.uint8"]()
    run_offsets = _LazyColumn["np.int64"]()
    lines = _LazyColumn["np.int64"]()
    source_ids = _LazyColumn["np.uint32"]()
    event_kinds = _LazyColumn["np.uint8"]()

    thread_count: int | None = 1  # Not pickled: an unpickled batch may be in a worker process.
    field_rules: FieldRuleSets = UNMAPPED
    is_whole_input = False

    def __init__(
        self,
        columns: Columns,
        hashing: Hashing,
        sources: tuple[str, ...],
        left_out: frozenset[str] = frozenset(),
        counters: ReadCounters | None = None,
        namespace_tracker: NamespaceTracker | None = None,
    ) -> None:
        self.core_columns = columns
        self.hashing = hashing
        self.sources = sources
        self.left_out = left_out
        self.namespace_tracker = namespace_tracker or NamespaceTracker({})
        if counters is not None:
            self.counters = counters

    def __len__(self) -> int:
        return len(self.core_columns)

    @cached_property
    def counters(self) -> ReadCounters:
        """The counters of the read. Created on first access if the constructor received none.

        :meta private:
        """
        return ReadCounters()

    @property
    def skipped(self) -> Counter[str]:
        """The number of lines without an event, by kind: skip, no_examples, checkpoint or error."""
        return exclude_blank_lines(self.counters.dropped)

    @property
    def errors(self) -> list[ParseError]:
        """The errors of the first 1,000 invalid lines that were skipped."""
        return self.counters.errors

    @property
    def blank_lines(self) -> int:
        """The number of blank lines."""
        return self.counters.dropped["blank"]

    @property
    def ignored_files(self) -> list[str]:
        """The files in directories and globs that were not read. Set on a stream's first batch."""
        return self.counters.ignored_files

    @property
    def label_type(self) -> str | None:
        """The name of the label type, or None if no label has been read yet."""
        label_type = self.core_columns.label_type
        return None if label_type is None else label_type.name

    @property
    def n_examples(self) -> int:
        """The number of examples. `len` returns the number of events."""
        return len(self.example_offsets) - 1

    @cached_property
    def labels(self) -> Labels:
        """A column for each field of the label type, with a row for each example."""
        return Labels(self.core_columns)

    @cached_property
    def feature_groups(self) -> NDArray[np.uint8]:
        """The first byte of each feature's namespace."""
        return make_read_only(np.repeat(self.namespace_groups, np.diff(self.namespace_offsets)))

    @cached_property
    def event_indices(self) -> NDArray[np.int64]:
        """The integers from 0 to `len(self) - 1`.

        :meta private:
        """
        return np.arange(len(self), dtype=np.int64)

    @cached_property
    def example_events(self) -> NDArray[np.int64]:
        """The index of each example's event."""
        return make_read_only(np.repeat(self.event_indices, np.diff(self.event_offsets)))

    @cached_property
    def tags(self) -> Texts:
        """Each example's tag, or ""."""
        return Texts(*self._get_offsets_and_text("tag"))

    @cached_property
    def meta(self) -> Maps:
        """Each event's metadata, decoded on each access."""
        return Maps(*self._get_offsets_and_text("meta"))

    @cached_property
    def example_meta(self) -> Maps:
        """Each example's metadata, decoded on each access."""
        return Maps(*self._get_offsets_and_text("example_meta"))

    def _get_offsets_and_text(self, name: str) -> tuple[NDArray[np.int64], NDArray[np.uint8]]:
        columns = self.core_columns
        return columns.get_column(f"{name}_offsets"), columns.get_column(f"{name}_text")

    def create_error(
        self, event: int, path: str, expected: str, found: str, hint: str = ""
    ) -> ParseError:
        """Return a `ParseError` at the source and line of the event with the index `event`.

        :meta private:
        """
        source = self.sources[self.source_ids[event]]
        line = int(self.lines[event])
        return ParseError(source, line if line > 0 else None, path, expected, found, hint)

    def get_storage_metadata(self, has_kinds: bool = False) -> dict[str, object]:
        """Return the options that a table or file records, so that its indices are reproducible.

        `has_kinds` is true if the table has an `event_kind` column.

        :meta private:
        """
        metadata: dict[str, object] = {"format_version": 1, **self.hashing._asdict()}
        metadata["label_type"] = self.label_type or ""
        if has_kinds or self.left_out:
            metadata["format_version"] = 2
            metadata["left_out"] = " ".join(sorted(self.left_out))
        if self.field_rules != UNMAPPED:
            metadata["field_rules"] = encode_field_rules(self.field_rules)
        return metadata

    def require_part(self, part: str) -> None:
        """Raise `ValueError` if the batch was read without `part`: "features" or "meta".

        :meta private:
        """
        if part in self.left_out:
            raise ValueError(f"this batch was read with {part}=False")
