"""`Batch`, the public class for events as arrays.

Its methods import the conversions on first use, because those modules import numpy.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from types import UnionType
from typing import TYPE_CHECKING, Any, Literal, NotRequired, TypedDict, overload

from vwjson.batch.data import BatchData
from vwjson.batch.namespaces import NamespaceTracker, TrackerState
from vwjson.batch.naming.field_rules import (
    decode_field_rules,
    encode_field_rules,
    merge_field_rules,
)
from vwjson.batch.ragged import Ragged, Texts
from vwjson.core._core import Columns, find_first_difference
from vwjson.counters import ReadCounters
from vwjson.errors import ParseError, public
from vwjson.labels.model import LabelType
from vwjson.labels.registry import get_label_table
from vwjson.lazy import np
from vwjson.vw.hashing import Hashing

if TYPE_CHECKING:
    import builtins

    import pyarrow
    import scipy.sparse
    from numpy.typing import NDArray

    from vwjson.batch.matrices.fields import DenseColumns
    from vwjson.batch.matrices.interactions import Interactions
    from vwjson.batch.matrices.rows import Rows
    from vwjson.batch.matrices.sparse import NamespaceNames
    from vwjson.batch.matrices.tensors import Bags
    from vwjson.batch.metadata import MetaKey, MetaKeys
    from vwjson.batch.views import Event

_PICKLE_VERSION = 1


class _PickledCounters(TypedDict):
    skipped: Counter[str]
    blank_lines: int
    errors: list[ParseError]
    ignored_files: NotRequired[list[str]]


class _PickledBatch(TypedDict):
    """The state in a pickle. Earlier versions did not write the optional keys."""

    version: int
    columns: dict[str, NDArray[Any]]
    label_type: LabelType | None
    hashing: tuple[int, int, Literal["strings", "all"], bool]
    sources: tuple[str, ...]
    left_out: frozenset[str]
    tally: _PickledCounters
    namespaces: NotRequired[TrackerState]
    field_rules: NotRequired[str]
    is_whole_input: NotRequired[bool]


@public
class Batch(BatchData):
    """Events, their examples and their hashed features, as numpy arrays.

    Event `i` has the examples `event_offsets[i]:event_offsets[i + 1]`, and example `j` has the
    features `example_offsets[j]:example_offsets[j + 1]`. Consecutive features of one namespace in
    an example are a run. An array of offsets has one more entry than there are items: the last
    entry is the end of the last item.

    Attributes:
        indices: Each feature's hashed index.
        values: Each feature's value.
        event_offsets: The index of each event's first example.
        example_offsets: The offset of each example in `indices` and `values`.
        run_offsets: The index of each example's first run.
        namespace_offsets: The offset of each run in `indices` and `values`.
        namespace_hashes: The full 32-bit hash of each run's namespace.
        namespace_groups: The first byte of each run's namespace, which VW's interactions use.
        lines: Each event's 1-based line number, or -1 in a shard that starts in mid-file.
        source_ids: The index in `sources` of each event's source.
        event_kinds: 0; or with `include_skipped`, 1 (skip), 2 (no examples) or 3 (checkpoint).
        sources: The names of the inputs.
        hashing: The hashing options that produced the indices.
        left_out: Contains "features" or "meta" if the batch was read without them.

    >>> batch = vwjson.parse('{"a": 1, "b": 2} {"c": 3}')
    >>> len(batch), batch.example_offsets.tolist(), batch[1:].values.tolist()
    (2, [0, 2, 3], [3.0])
    """

    @overload
    def meta_column(self, key: MetaKey, type: builtins.type[str]) -> Texts: ...
    @overload
    def meta_column(self, key: MetaKey, type: builtins.type[float]) -> NDArray[Any]: ...
    @overload
    def meta_column(self, key: MetaKey, type: builtins.type[list[Any]]) -> Ragged[Any]: ...
    @overload
    def meta_column(
        self, key: MetaKey, type: UnionType | None = None
    ) -> NDArray[Any] | Ragged[Any]: ...
    def meta_column(
        self, key: "MetaKey", type: "builtins.type | UnionType | None" = None
    ) -> "NDArray[Any] | Ragged[Any]":
        """Return one key of each event's metadata as a column, without per-event Python objects.

        Numbers and booleans produce an array, and strings and lists a `Ragged`. If the key is
        absent or null, the value is NaN, "" or an empty list; -1 for `int`, and False for `bool`.

        Args:
            key: A key, or a path such as `("o", 0, "v")`.
            type: `str`, `int`, `float`, `bool`, or a list of one, such as `list[int]`. By default,
                the narrowest type that represents this batch's values exactly, including missing
                values. `str` accepts any value, and returns a non-string as JSON. A type
                such as `float | None` also accepts a key that no event has.

        Raises:
            ValueError: If the batch is a whole input, and none of its events has the key.
            ParseError: If a value has another type.

        >>> vwjson.parse('{"_meta_reward": -1} {}').meta_column("reward").tolist()
        [-1.0, nan]
        """
        from vwjson.batch.metadata import check_meta_keys, extract_meta_column

        column = extract_meta_column(self, key, type, self.event_indices)
        if not column.present.any():
            check_meta_keys(self, {key: type})
        return column.values

    @overload
    def decisions(self) -> dict[str, NDArray[Any]]: ...
    @overload
    def decisions(self, meta: MetaKeys) -> dict[str, NDArray[Any] | Ragged[Any]]: ...
    def decisions(self, meta: "MetaKeys" = ()) -> dict[str, Any]:
        """Return the logged decisions: a row for each cb or continuous event, or for each slot.

        The columns are `event`, `slot`, `action` (a 0-based index), `n_actions`, `cost`,
        `probability`, `weight` and `example`. A value that was not logged is NaN or -1.

        Args:
            meta: Keys of the events' metadata to add as columns, or a dict of keys and types.

        >>> logged = vwjson.read("examples/data/decisions.json").decisions(meta=["EventId"])
        >>> print(logged["EventId"][0], logged["action"][0], logged["cost"][0])
        order-000 0 -1.0
        """
        from vwjson.batch.decisions import EventLayout, extract_decisions
        from vwjson.batch.metadata import check_meta_keys, extract_meta_columns, normalize_meta_keys

        meta = normalize_meta_keys(meta)
        decisions = extract_decisions(self, EventLayout(self))
        meta_columns = extract_meta_columns(
            self, meta, decisions["event"], reserved_names=decisions
        )
        check_meta_keys(self, meta)
        return decisions | {name: column.values for name, column in meta_columns.items()}

    def to_scipy(
        self,
        rows: "Rows" = "examples",
        interactions: "Interactions" = (),
        constant: bool = False,
        *,
        keep: "NamespaceNames | None" = None,
        ignore: "NamespaceNames" = (),
        max_bytes: int | None = None,
    ) -> "scipy.sparse.csr_array":
        """Return a sparse matrix of `2**bits` columns, with sorted indices and duplicates summed.

        Args:
            rows: "examples"; "actions", each with its event's shared features; or "decisions",
                the logged action of each row of `decisions()`, with its shared and slot features.
            interactions: Terms in the syntax of `-q` and `--cubic`: "ab", "abc", "a:", "::"; or
                tuples of full names, such as `[("User", "Movie")]`.
            constant: Whether to add VW's constant feature.
            keep: The only namespaces to use. One character is a first letter, and anything longer
                a full name; "|a" is the full name "a".
            ignore: Namespaces to exclude, in the same syntax as `keep`.
            max_bytes: The memory limit; by default, half of the machine's memory.

        Raises:
            MemoryError: If the matrix would exceed `max_bytes`. Raised before it is allocated.
            ValueError: If a name or a term matches no namespace of a completely read input.

        >>> batch = vwjson.read("examples/data/decisions.json")
        >>> batch.to_scipy("actions", interactions=["GD"]).shape
        (800, 262144)
        """
        from vwjson.batch.matrices.sparse import MatrixOptions, to_scipy

        options = MatrixOptions(
            rows=rows,
            interactions=interactions,
            constant=constant,
            keep=keep,
            ignore=ignore,
            max_bytes=max_bytes,
        )
        return to_scipy(self, options)

    def to_torch(
        self,
        rows: "Rows" = "examples",
        interactions: "Interactions" = (),
        constant: bool = False,
        *,
        keep: "NamespaceNames | None" = None,
        ignore: "NamespaceNames" = (),
        max_bytes: int | None = None,
        namespaces: "NamespaceNames | None" = None,
    ) -> "Bags":
        """Return the `(input, offsets, per_sample_weights)` that `torch.nn.EmbeddingBag` takes.

        The arguments are those of `to_scipy`, and a bag is a row of that matrix, unsorted and with
        its duplicates. By default, the tensors share the memory of `indices` and `values`.

        With `namespaces`, which are full names, there is a bag for each of them and each row: all
        rows of the first namespace, then all of the second, as in TorchRec.

        >>> vwjson.parse('{"a": 1, "b": 2} {"c": 3}').to_torch().offsets.tolist()
        [0, 2]
        """
        from vwjson.batch.matrices.sparse import MatrixOptions
        from vwjson.batch.matrices.tensors import to_torch

        options = MatrixOptions(
            rows=rows,
            interactions=interactions,
            constant=constant,
            keep=keep,
            ignore=ignore,
            max_bytes=max_bytes,
            namespaces=namespaces,
        )
        return to_torch(self, options)

    def to_dense(
        self, columns: "DenseColumns", rows: "Rows" = "examples", *, max_bytes: int | None = None
    ) -> "NDArray[np.float32]":
        """Return selected numeric features as a dense matrix, in which an absent value is 0.

        Args:
            columns: A name or a list of names, each as the input spells it ("User|age",
                "user.geo.lat", "price") or as `explain` prints it ("User|segment=vip"). Or a dict
                from the full name of a namespace to the names of its features, or to the length
                of its vector; there the default namespace is " ".
            rows: As in `to_scipy`.
            max_bytes: The memory limit; by default, half of the machine's memory.

        Raises:
            ValueError: If a name is ambiguous, is not a feature, or is unknown to a whole input.

        >>> batch = vwjson.parse('{"User": {"age": 31, "segment": "vip"}, "v": [0.5, 2]}')
        >>> batch.to_dense(["User|age", "User|segment=vip"])
        array([[31.,  1.]], dtype=float32)
        >>> batch.to_dense({"User": ["age"], "v": 3})
        array([[31. ,  0.5,  2. ,  0. ]], dtype=float32)
        """
        from vwjson.batch.matrices.fields import build_dense_matrix

        return build_dense_matrix(self, columns, rows, max_bytes)

    def targets(self, rows: "Rows" = "examples") -> dict[str, Any]:
        """Return the labels for the rows of `to_scipy`, `to_torch` and `to_dense`.

        These are the label columns, `weight`, and `event`, which is a ranker's query group. For
        "decisions", they are the columns of `decisions()`.

        >>> vwjson.read("examples/data/decisions.json").targets("actions")["event"][:6].tolist()
        [0, 0, 0, 0, 1, 1]
        """
        from vwjson.batch.matrices.rows import get_targets

        return get_targets(self, rows)

    def to_arrow(self, meta: "MetaKeys" = ()) -> "pyarrow.Table":
        """Return a `pyarrow.Table` with a row for each example. It shares the features' memory.

        Args:
            meta: Keys of the events' metadata to add as columns, or a dict of keys and types.

        >>> vwjson.parse('{"_label_simple": 1, "_meta_id": 7}').to_arrow(["id"])["id"].to_pylist()
        [7]
        """
        from vwjson.batch.arrow import append_meta_columns, to_table
        from vwjson.batch.metadata import check_meta_keys, normalize_meta_keys

        meta = normalize_meta_keys(meta)
        table = to_table(self, has_kinds=bool(self.event_kinds.any()))
        table = append_meta_columns(table, self, meta)
        check_meta_keys(self, meta)
        return table

    @property
    def nbytes(self) -> int:
        """The size in bytes of the arrays, labels, tags and metadata."""
        return sum(array.nbytes for array in self._get_core_arrays().values())

    def _get_core_arrays(self) -> dict[str, NDArray[Any]]:
        columns = self.core_columns
        return {name: columns.get_column(name) for name in columns.get_column_names()}

    @overload
    def __getitem__(self, index: int) -> Event: ...
    @overload
    def __getitem__(self, index: slice | Sequence[int] | NDArray[Any]) -> Batch: ...
    def __getitem__(self, index: int | slice | Sequence[int] | NDArray[Any]) -> Event | Batch:
        """Return a view of one event, or a new batch for a slice, an index array or a mask."""
        if isinstance(index, (int, np.integer)):
            from vwjson.batch.views import Event

            if not -len(self) <= index < len(self):
                raise IndexError(f"event index {index} is out of range for {len(self)} events")
            return Event(self, int(index) % len(self))
        columns = Columns(self.core_columns.has_names, self.core_columns.table)
        if isinstance(index, slice) and index.step in (None, 1):
            start, stop, _ = index.indices(len(self))
            columns.extend(self.core_columns, start, max(start, stop))
        else:
            columns.gather(self.core_columns, np.ascontiguousarray(self.event_indices[index]))
        tracker = self.namespace_tracker
        if tracker.is_complete:
            tracker.record_namespaces(self.core_columns)
        batch = Batch(columns, self.hashing, self.sources, self.left_out, namespace_tracker=tracker)
        batch.thread_count = self.thread_count
        batch.field_rules = self.field_rules
        return batch

    def __iter__(self) -> Iterator[Event]:
        return (self[index] for index in range(len(self)))

    @classmethod
    def concat(cls, batches: Iterable[Batch]) -> Batch:
        """Concatenate batches that have the same hashing options and label type.

        >>> len(vwjson.Batch.concat(vwjson.iter_batches("examples/data/clicks.json", 64)))
        500
        """
        result = None
        sources: list[str] = []
        source_indices: dict[str, int] = {}
        for batch in batches:
            if result is None:
                result = cls(Columns(batch.core_columns.has_names), batch.hashing, batch.sources)
                result.namespace_tracker = batch.namespace_tracker
                result.thread_count = batch.thread_count
                result.field_rules = batch.field_rules
                result.is_whole_input = True
                sources += batch.sources
                source_indices = {name: index for index, name in enumerate(sources)}
            if batch.hashing != result.hashing:
                raise ValueError(f"cannot join batches with {result.hashing} and {batch.hashing}")
            result.left_out |= batch.left_out
            result.field_rules = merge_field_rules(result.field_rules, batch.field_rules)
            result.is_whole_input &= batch.is_whole_input
            result.namespace_tracker = result.namespace_tracker.merge(batch.namespace_tracker)
            source_ids = None
            if batch.sources != result.sources:
                for name in batch.sources:
                    if name not in source_indices:
                        source_indices[name] = len(sources)
                        sources.append(name)
                source_ids = np.array([source_indices[name] for name in batch.sources], np.uint32)
            result.core_columns.extend(batch.core_columns, 0, len(batch), source_ids)
            result.counters.merge(batch.counters)
        if result is None:
            raise ValueError("batches must contain at least one batch")
        result.sources = tuple(sources)
        return result

    def __eq__(self, other: object) -> bool:
        """Compare features, labels, tags and metadata, but not sources or line numbers."""
        if not isinstance(other, Batch):
            return NotImplemented
        return (
            len(self) == len(other)
            and self.hashing == other.hashing
            and self.label_type == other.label_type
            and find_first_difference(self.core_columns, other.core_columns) is None
        )

    def __getstate__(self) -> _PickledBatch:
        hashing = self.hashing
        return {
            "version": _PICKLE_VERSION,
            "columns": self._get_core_arrays(),
            "label_type": self.core_columns.label_type,
            "hashing": (hashing.bits, hashing.hash_seed, hashing.hash, hashing.chain_hash),
            "sources": self.sources,
            "left_out": self.left_out,
            "tally": {
                "skipped": self.skipped,
                "blank_lines": self.blank_lines,
                "errors": self.errors,
                "ignored_files": self.ignored_files,
            },
            "namespaces": self.namespace_tracker.get_state(),
            "field_rules": encode_field_rules(self.field_rules),
            "is_whole_input": self.is_whole_input,
        }

    def __setstate__(self, state: _PickledBatch) -> None:
        if state["version"] != _PICKLE_VERSION:
            raise ValueError(
                f"this batch was pickled by a newer vwjson: its version is {state['version']}, "
                f"and the supported version is {_PICKLE_VERSION}"
            )
        label_type = state["label_type"]
        label_table = None if label_type is None else get_label_table(label_type)
        has_names = "name_text" in state["columns"]
        self.core_columns = Columns(has_names, label_table)
        self.core_columns.restore(state["columns"])
        self.hashing = Hashing(*state["hashing"])
        self.sources = state["sources"]
        self.left_out = state["left_out"]
        self.field_rules = decode_field_rules(state.get("field_rules"))
        self.is_whole_input = state.get("is_whole_input", False)
        counts = state["tally"]
        self.counters = ReadCounters(
            dropped=counts["skipped"] + Counter(blank=counts["blank_lines"]),
            errors=counts["errors"],
            ignored_files=counts.get("ignored_files", []),
        )
        if "namespaces" in state:
            self.namespace_tracker = NamespaceTracker(*state["namespaces"])
        else:
            self.namespace_tracker = NamespaceTracker({})

    def __repr__(self) -> str:
        labels = f"{self.label_type} labels" if self.label_type else "no labels"
        skipped = "".join(f", {count:,} skipped ({kind})" for kind, count in self.skipped.items())
        return (
            f"<Batch: {len(self):,} events, {self.n_examples:,} examples, "
            f"{len(self.indices):,} features at {self.hashing.bits} bits, {labels}{skipped}>"
        )
