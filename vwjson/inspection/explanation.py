"""`explain`: the features of one event, or the feature names that map to an index."""

from collections.abc import Iterable, Mapping
from contextlib import closing
from typing import NamedTuple, Protocol, Unpack, overload

import numpy as np
from numpy.typing import NDArray

from vwjson.batch.batch import Batch
from vwjson.batch.labels import Labels
from vwjson.core._core import DistinctSample, compute_name_fingerprints, split_labels_by_type
from vwjson.counters import ReadCounters
from vwjson.datasets.memory import parse
from vwjson.datasets.parsed import read_mixed_batches
from vwjson.errors import ParseError, check_range, public
from vwjson.inspection.feature_names import find_segments, format_name, get_feature_names
from vwjson.labels.model import Role
from vwjson.scan.executor import parse_blocks
from vwjson.scan.options import ReadOptions, ReadSettings, resolve_options
from vwjson.scan.plan import MIXED_COLUMNS
from vwjson.scan.planner import plan_scan
from vwjson.sources.resolve import SourceLike, find_sources
from vwjson.terminal import format_namespace_name, format_table

MAX_NAMES = 1_000_000
MAX_FEATURES = 500_000  # Per event. Each feature becomes a row of Python objects.
_PREFILTER_SIZE = 1 << 18


@public
class Feature(NamedTuple):
    """A feature of an event, as listed by `explain`. `example` is a 0-based index in the event.

    >>> vwjson.explain({"ns": {"a": 2.5}})[0]
    Feature(example=0, role='', namespace='ns', name='a', index=180474, value=2.5)
    """

    example: int
    role: str
    namespace: str
    name: str
    index: int  # type: ignore[assignment]
    value: float

    def to_table_row(self) -> dict[str, object]:
        """Return the cells to print, by column title.

        :meta private:
        """
        return self._asdict() | {"namespace": format_namespace_name(self.namespace)}


@public
class Name(NamedTuple):
    """A feature name that maps to an index, with its count and its first occurrence.

    >>> vwjson.explain("examples/data/decisions.json", index=7561)[0][:4]
    (7561, 'Drink', 'served=hot', 400)
    """

    index: int  # type: ignore[assignment]
    namespace: str
    name: str
    count: int  # type: ignore[assignment]
    source: str
    line: int

    def to_table_row(self) -> dict[str, object]:
        """Return the cells to print, by column title.

        :meta private:
        """
        return self._asdict() | {"namespace": format_namespace_name(self.namespace)}


class _TableRow(Protocol):
    def to_table_row(self) -> dict[str, object]: ...


@public
class Explanation[Row: _TableRow](list[Row]):
    """The result of `explain`: a list of named tuples that prints as a table.

    >>> [feature.name for feature in vwjson.explain({"weather": "snow", "visits": 2})]
    ['weather=snow', 'visits']
    """

    def __repr__(self) -> str:
        if not self:
            return "nothing to list"
        rows = [row.to_table_row() for row in self]
        header = list(rows[0])
        return "\n".join(format_table(header, (list(row.values()) for row in rows)))


@overload
def explain(
    source: SourceLike, *, index: int | Iterable[int], **options: Unpack[ReadOptions]
) -> Explanation[Name]: ...
@overload
def explain(
    source: SourceLike | Mapping[str, object],
    *,
    line: int | None = None,
    event: int | None = None,
    **options: Unpack[ReadOptions],
) -> Explanation[Feature]: ...
def explain(
    source: SourceLike | Mapping[str, object],
    *,
    line: int | None = None,
    event: int | None = None,
    index: int | Iterable[int] | None = None,
    **options: Unpack[ReadOptions],
) -> Explanation[Feature] | Explanation[Name]:
    """List the features of one event, or the feature names that map to the specified indices.

    Args:
        source: A path, glob, directory, URL or binary file object; or one event, as a dict.
        line: Selects the event that starts on this line (1-based).
        event: Selects the event at this 0-based index, as in `read(source)[event]`. Default: 0.
        index: One or more feature indices to look up in the whole source.
        **options: See `ReadOptions`. The hashing options must match the model's.

    >>> vwjson.explain({"Guest": {"weather": "snow"}})
    example  role  namespace  name           index  value
          0        Guest      weather=snow  123313    1.0
    """
    options.update({"names": True, "features": True, "meta": False})
    if index is None:
        return _list_features(read_single_event(source, options, line=line, event=event))
    _check_event_selectors(source, line=line, event=event, index=index)
    assert not isinstance(source, Mapping)
    return find_names(source, index, resolve_options(**options), ReadCounters())


def _check_event_selectors(source: object, **selectors: object) -> None:
    """Raise `ValueError` if several selectors are set, or if any is set and `source` is a dict."""
    names = [name for name, value in selectors.items() if value is not None]
    if len(names) > 1:
        raise ValueError(f"pass only one of line, event and index, got {' and '.join(names)}")
    if names and isinstance(source, Mapping):
        raise ValueError(f"{names[0]} must be None if source is a dict, which is a single event")


def read_single_event(
    source: SourceLike | Mapping[str, object],
    options: ReadOptions,
    *,
    line: int | None,
    event: int | None,
) -> Batch:
    """Return a batch of the one event that `line` or `event` selects, as in `explain`."""
    _check_event_selectors(source, line=line, event=event)
    if isinstance(source, Mapping):
        return parse(source, **options | {"include_skipped": True})[:1]
    settings = resolve_options(**options)
    if line is not None:
        return _read_event_by_line(source, line, settings)
    return _read_event_by_index(source, event or 0, settings)


def _read_event_by_index(source: SourceLike, event_index: int, settings: ReadSettings) -> Batch:
    check_range("event", event_index, 0, 2**63)
    sources = find_sources(source, settings.storage_options)
    plan = plan_scan(sources, settings, MIXED_COLUMNS)
    preceding_count = 0
    # Without counters, a bad line after the requested event does not raise an error.
    with closing(parse_blocks(plan, counters=None)) as blocks:
        for block in blocks:
            index_in_block = event_index - preceding_count
            if index_in_block < block.remaining_event_count:
                batch = Batch(block.take_columns(), settings.hashing, ())
                return batch[index_in_block : index_in_block + 1]
            block.count_lines(ReadCounters())
            preceding_count += block.remaining_event_count
    raise ValueError(
        f"there is no event {event_index}: the input has {preceding_count:,}, and event is 0-based"
    )


def _read_event_by_line(source: SourceLike, line: int, settings: ReadSettings) -> Batch:
    def raise_if_requested_line(error: ParseError) -> None:
        if error.line == line:
            raise error

    check_range("line", line, 1, 2**63 - 1)
    settings = settings.replace(on_error=raise_if_requested_line, include_skipped=True)
    sources = find_sources(source, settings.storage_options)
    if len(sources) != 1:
        raise ValueError(f"line requires a source of one file, got {len(sources):,} files")
    with closing(read_mixed_batches(sources, settings, ReadCounters())) as batches:
        for batch in batches:
            matches = np.flatnonzero(batch.lines == line)
            if len(matches):
                return batch[matches[:1]]
            if batch.lines[-1] > line:
                break
    raise ValueError(f"no event starts on line {line} of {sources[0].name}")


def _list_features(batch: Batch) -> Explanation[Feature]:
    """List the features of a batch of one event."""
    feature_count = len(batch.indices)
    if feature_count > MAX_FEATURES:
        raise ValueError(
            f"the event has {feature_count:,} features, but explain lists at most {MAX_FEATURES:,}"
        )
    (label_columns,) = split_labels_by_type(batch.core_columns)
    roles = [Role(role).name.lower() if role else "" for role in Labels(label_columns)["type"]]
    feature_positions = np.arange(feature_count)
    examples = find_segments(batch.example_offsets, feature_positions).tolist()
    names = get_feature_names(batch.core_columns, feature_positions)
    return Explanation(
        Feature(
            example=example,
            role=roles[example],
            namespace=name.namespace,
            name=format_name(name),
            index=int(index),
            value=float(str(value)),  # The shortest decimal that round-trips as a float32.
        )
        for example, name, index, value in zip(
            examples, names, batch.indices, batch.values, strict=True
        )
    )


class _IndexSet:
    """A set of feature indices, with a vectorized membership test."""

    def __init__(self, indices: list[int]) -> None:
        self._sorted_indices = np.unique(np.array(indices, np.uint32))
        # Rejects most features without a binary search.
        self._prefilter = np.zeros(_PREFILTER_SIZE, bool)
        self._prefilter[self._sorted_indices % _PREFILTER_SIZE] = True

    def find_matches(self, indices: NDArray[np.uint32]) -> NDArray[np.intp]:
        """Return the positions in `indices` whose values are in the set."""
        positions = np.flatnonzero(self._prefilter[indices % _PREFILTER_SIZE])
        candidates = indices[positions]
        insertion_points = self._sorted_indices.searchsorted(candidates)
        is_match: NDArray[np.bool_] = (
            self._sorted_indices.take(insertion_points, mode="clip") == candidates
        )
        return positions[is_match]


def find_names(
    source: SourceLike, index: int | Iterable[int], settings: ReadSettings, counters: ReadCounters
) -> Explanation[Name]:
    """Return the feature names that map to `index`, sorted by index and then first occurrence."""
    indices = list(index) if isinstance(index, Iterable) else [index]
    for feature_index in indices:
        check_range(f"index (with bits={settings.bits})", feature_index, 0, 2**settings.bits - 1)
    index_set = _IndexSet(indices)
    settings = settings.replace(names=True, features=True, meta=False)
    sample = DistinctSample(MAX_NAMES)
    names_by_fingerprint: dict[int, Name] = {}
    sources = find_sources(source, settings.storage_options)
    with closing(read_mixed_batches(sources, settings, counters)) as batches:
        for batch in batches:
            feature_positions = index_set.find_matches(batch.indices)
            if not len(feature_positions):
                continue
            fingerprints = compute_name_fingerprints(batch.core_columns)[feature_positions]
            is_new = sample.add_fingerprints(fingerprints) == 1
            if sample.sampling_rate < 1:
                raise ValueError(
                    f"over {MAX_NAMES:,} names map to the requested indices; pass fewer indices"
                )
            new_names = _describe_occurrences(batch, feature_positions[is_new])
            names_by_fingerprint.update(zip(fingerprints[is_new].tolist(), new_names, strict=True))
    counts = dict(sample.get_entries()[["fingerprint", "count"]].tolist())
    names = [
        name._replace(count=counts[fingerprint])
        for fingerprint, name in names_by_fingerprint.items()
    ]
    return Explanation(sorted(names, key=lambda name: name.index))


def _describe_occurrences(batch: Batch, feature_positions: NDArray[np.intp]) -> list[Name]:
    """Return a `Name` with a count of 0 for each feature. The batch must be from one source."""
    source_name = batch.sources[batch.source_ids[0]]
    examples = find_segments(batch.example_offsets, feature_positions)
    lines = batch.lines[find_segments(batch.event_offsets, examples)].tolist()
    indices = batch.indices[feature_positions].tolist()
    names = get_feature_names(batch.core_columns, feature_positions)
    return [
        Name(
            index=index,
            namespace=name.namespace,
            name=format_name(name),
            count=0,
            source=source_name,
            line=line,
        )
        for index, name, line in zip(indices, names, lines, strict=True)
    ]
