"""Columns whose rows vary in length: lists, strings and metadata maps."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any, overload

from vwjson.errors import import_extra, public
from vwjson.lazy import np

if TYPE_CHECKING:
    import pyarrow
    from numpy.typing import NDArray


_MAPS_PER_DECODE = 128  # The overhead of `json.loads` exceeds the cost of a small map.
_MAX_REPR_ROWS = 5


@public
class Ragged[T](Sequence[T]):
    """A sequence of rows that vary in length. Row `i` is `values[offsets[i]:offsets[i + 1]]`.

    >>> rows = vwjson.parse('{"_label_multilabel": [3, 5]}').labels["labels"]
    >>> rows[0].tolist(), rows.offsets.tolist()
    ([3, 5], [0, 2])
    """

    def __init__(
        self, offsets: "NDArray[np.int64]", values: "NDArray[Any]", decode: Callable[[Any], T]
    ) -> None:
        self.offsets = offsets
        self.values = values
        self._decode = decode

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> list[T]: ...
    def __getitem__(self, index: int | slice) -> T | list[T]:
        selection = range(len(self))[index]  # Resolves negative indices and checks bounds.
        if isinstance(selection, range):
            return [self[row] for row in selection]
        return self._decode(self.values[self.offsets[selection] : self.offsets[selection + 1]])

    def __iter__(self) -> Iterator[T]:
        values = self.values
        decode = self._decode
        return (decode(values[start:stop]) for start, stop in pairwise(self.offsets.tolist()))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Sequence):
            return NotImplemented
        return len(self) == len(other) and all(
            np.array_equal(row, other_row) if isinstance(row, np.ndarray) else row == other_row
            for row, other_row in zip(self, other, strict=True)
        )

    def __arrow_array__(self, type: pyarrow.DataType | None = None) -> pyarrow.Array:
        return to_array(self) if type is None else to_array(self).cast(type)

    def __repr__(self) -> str:
        rows = [repr(row) for row in self[:_MAX_REPR_ROWS]]
        if len(self) > _MAX_REPR_ROWS:
            rows.append("...")
        return f"<{len(self)} rows: [{', '.join(rows)}]>"


@public
class Texts(Ragged[str]):
    """A sequence of strings. `values` contains their concatenated UTF-8 bytes.

    >>> list(vwjson.parse('{"_tag": "tea"} {"a": 1}').tags)
    ['tea', '']
    """

    def __init__(self, offsets: "NDArray[np.int64]", values: "NDArray[np.uint8]") -> None:
        super().__init__(offsets, values, _decode_text)

    def __reduce__(self) -> tuple[object, ...]:
        return Texts, (self.offsets, self.values)

    def __iter__(self) -> Iterator[str]:
        text = self.values.tobytes()
        return (text[start:stop].decode() for start, stop in pairwise(self.offsets.tolist()))


@public
class Maps(Ragged[dict[str, Any]]):
    """A sequence of metadata maps. `values` contains their JSON, which is decoded on each access.

    >>> list(vwjson.parse('{"_meta_id": 7} {"a": 1}').meta)
    [{'id': 7}, {}]
    """

    def __init__(self, offsets: "NDArray[np.int64]", values: "NDArray[np.uint8]") -> None:
        super().__init__(offsets, values, lambda text: _decode_json(text.tobytes() or b"{}"))

    def __reduce__(self) -> tuple[object, ...]:
        return Maps, (self.offsets, self.values)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for first_row in range(0, len(self), _MAPS_PER_DECODE):
            offsets = self.offsets[first_row : first_row + _MAPS_PER_DECODE + 1]
            text = self.values[offsets[0] : offsets[-1]].tobytes()
            spans = pairwise((offsets - offsets[0]).tolist())
            objects = b",".join(text[start:stop] or b"{}" for start, stop in spans)
            yield from _decode_json(b"[%b]" % objects)


def _decode_text(text: NDArray[np.uint8]) -> str:
    return text.tobytes().decode()


def _decode_json(text: bytes) -> Any:
    import json

    try:
        return json.loads(text.decode())
    except ValueError:  # `int` rejects a string of thousands of digits.
        from decimal import Decimal

        return json.loads(text.decode(), parse_int=lambda digits: int(Decimal(digits)))


def to_array(
    column: "NDArray[Any] | Ragged[Any]", present: "NDArray[np.bool_] | None" = None
) -> "pyarrow.Array":
    """Convert a plain, structured or ragged column to Arrow, with nulls where not `present`."""
    pa = import_extra("pyarrow", "arrow")

    def pack_bitmap(mask: "NDArray[np.bool_] | None") -> "pyarrow.Buffer | None":
        return None if mask is None else pa.py_buffer(np.packbits(mask, bitorder="little"))

    if isinstance(column, Ragged):
        buffers = [pack_bitmap(present), pa.py_buffer(column.offsets)]
        if isinstance(column, Texts):
            buffers.append(pa.py_buffer(column.values))
            return pa.Array.from_buffers(pa.large_string(), len(column), buffers)
        items = to_array(column.values)
        list_type = pa.large_list(items.type)
        return pa.Array.from_buffers(list_type, len(column), buffers, children=[items])
    if field_names := column.dtype.names:
        fields = [np.ascontiguousarray(column[name]) for name in field_names]
        children = [to_array(field, get_presence_mask(field)) for field in fields]
        return pa.StructArray.from_arrays(children, field_names)
    values = pack_bitmap(column) if column.dtype == bool else pa.py_buffer(column)
    value_type = pa.from_numpy_dtype(column.dtype)
    return pa.Array.from_buffers(value_type, len(column), [pack_bitmap(present), values])


def get_presence_mask(values: "NDArray[Any]") -> "NDArray[np.bool_]":
    """Return true where a label column is not the missing value: NaN for floats, otherwise -1."""
    return ~np.isnan(values) if values.dtype.kind == "f" else values >= 0
