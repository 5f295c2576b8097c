"""Views of one event or example of a batch, for interactive inspection."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from vwjson.batch.data import BatchData
from vwjson.batch.labels import COMMON_COLUMN_NAMES
from vwjson.errors import escape_unprintable, public
from vwjson.labels.model import Role

_MAX_FEATURES_PER_RUN = 6
_MAX_LINES = 60
_MAX_META_CHARACTERS = 200


def _to_python(value: np.generic | NDArray[Any]) -> object:
    """Convert a label value to built-in types. A float32 keeps its shortest decimal form."""
    if isinstance(value, np.ndarray):
        return [_to_python(item) for item in value]
    if isinstance(value, np.void):
        return {name: _to_python(value[name]) for name in value.dtype.names or ()}
    return float(str(value)) if isinstance(value, np.float32) else value.item()


def _format_meta(meta: dict[str, object]) -> str:
    text = repr(meta)
    return text if len(text) <= _MAX_META_CHARACTERS else text[:_MAX_META_CHARACTERS] + "..."


def _format_run(batch: BatchData, run_index: int) -> str:
    start, stop = batch.namespace_offsets[run_index : run_index + 2]
    displayed = range(start, min(stop, start + _MAX_FEATURES_PER_RUN))
    features = [f"{batch.indices[offset]}:{batch.values[offset]:g}" for offset in displayed]
    if stop > displayed.stop:
        features.append(f"... {stop - start} in all")
    group = bytes([batch.namespace_groups[run_index]]).decode(errors="backslashreplace")
    return f"|{escape_unprintable(group)} {' '.join(features)}"


@public
class Example:
    """One example of a batch: its `indices`, `values`, `role`, `label`, `tag` and `meta`.

    >>> vwjson.parse('{"_label_simple": 1, "_tag": "t"}')[0].examples[0].label
    {'label': 1.0}
    """

    def __init__(self, batch: BatchData, position: int) -> None:
        self._batch = batch
        self.position = position
        self._features = slice(*batch.example_offsets[position : position + 2])

    @property
    def indices(self) -> NDArray[np.uint32]:
        return self._batch.indices[self._features]

    @property
    def values(self) -> NDArray[np.float32]:
        return self._batch.values[self._features]

    @property
    def role(self) -> Role:
        return Role(self._batch.labels["type"][self.position])

    @property
    def label(self) -> dict[str, Any]:
        """The fields that the label sets explicitly, by column name."""
        labels = self._batch.labels
        return {
            name: _to_python(labels[name][self.position])
            for name in labels
            if name not in COMMON_COLUMN_NAMES and labels.given(name, self.position)
        }

    @property
    def tag(self) -> str:
        return self._batch.tags[self.position]

    @property
    def meta(self) -> dict[str, Any]:
        return self._batch.example_meta[self.position]

    def format_lines(self) -> list[str]:
        """Return the lines of the `repr`.

        :meta private:
        """
        header = [self.role.name.lower() if self.role else "example"]
        header += [f"{name}={value}" for name, value in self.label.items()]
        if self.tag:
            header.append(f"tag={self.tag!r}")
        lines = [" ".join(header)]
        if self.meta:
            lines.append(f"  meta {_format_meta(self.meta)}")
        first_run, end_run = self._batch.run_offsets[self.position : self.position + 2]
        for run_index in range(first_run, min(end_run, first_run + _MAX_LINES)):
            lines.append(f"  {_format_run(self._batch, run_index)}")
        return lines

    def __repr__(self) -> str:
        return "\n".join(self.format_lines())


@public
class Event:
    """One event of a batch: its `source`, `line`, `meta` and `examples`.

    >>> vwjson.parse('{"_label_simple": 1, "ns": {"a": 2.5}}')[0]
    simple event at <data>:1
      example label=1.0
        |n 180474:2.5
    """

    def __init__(self, batch: BatchData, position: int) -> None:
        self._batch = batch
        self.position = position

    @property
    def source(self) -> str:
        return self._batch.sources[int(self._batch.source_ids[self.position])]

    @property
    def line(self) -> int:
        return int(self._batch.lines[self.position])

    @property
    def meta(self) -> dict[str, Any]:
        return self._batch.meta[self.position]

    @property
    def examples(self) -> list[Example]:
        start, stop = self._batch.event_offsets[self.position : self.position + 2]
        return [Example(self._batch, position) for position in range(start, stop)]

    def __repr__(self) -> str:
        label_type = self._batch.label_type or "unlabelled"
        location = escape_unprintable(self.source)
        if self.line > 0:
            location += f":{self.line}"
        lines = [f"{label_type} event at {location}"]
        if self.meta:
            lines.append(f"  meta {_format_meta(self.meta)}")
        examples = self.examples
        for index, example in enumerate(examples):
            if len(lines) >= _MAX_LINES:
                lines.append(f"  ... and {len(examples) - index} more examples")
                break
            lines += [f"  {line}" for line in example.format_lines()]
        return "\n".join(lines)
