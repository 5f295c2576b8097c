"""The labels of a batch, as a column for each field."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NoReturn, overload

from vwjson.batch.ragged import Ragged
from vwjson.core._core import LABEL_CELL_INDICES, LABELLED_BIT, Columns, gather_lists
from vwjson.labels.model import MAX_INTEGER, Field, Kind
from vwjson.lazy import np

if TYPE_CHECKING:
    from numpy.typing import NDArray

    _DictBase = object
else:
    # pandas treats a mapping as columns only if it is a dict. The dict itself stays empty.
    _DictBase = dict

ListName = Literal["labels", "costs", "graph", "pdf", "actions", "probabilities", "included"]

# A label is stored as a row of four-byte cells: its role, a bit mask of the fields that are
# present, and one cell for each field.
_ROLE_CELL = LABEL_CELL_INDICES["role"]
_PRESENCE_CELL = LABEL_CELL_INDICES["given"]
_FIRST_FIELD_CELL = LABEL_CELL_INDICES["first field"]
_DTYPES = {Kind.FLOAT: "float32", Kind.INTEGER: "int64", Kind.FLAG: "bool"}

COMMON_COLUMN_NAMES = ("type", "labelled")  # The columns that every label type has.


def make_read_only[S: "np.generic"](array: "NDArray[S]") -> "NDArray[S]":
    """Protect a derived column, since a write to it would not change the batch."""
    array.flags.writeable = False
    return array


def _decode_cells(cells: NDArray[np.uint32], field: Field) -> NDArray[Any]:
    """Copy the cells of `field` into an array of its dtype."""
    if field.kind is Kind.RECORD:
        rows = cells.reshape(-1, len(field.parts))
        records = np.empty(len(rows), [(part.name, _DTYPES[part.kind]) for part in field.parts])
        for part_index, part in enumerate(field.parts):
            records[part.name] = _decode_cells(rows[:, part_index], part)
        return records
    if field.kind is Kind.FLOAT:
        return cells.view(np.float32).copy()
    values: NDArray[Any] = cells.astype(_DTYPES[field.kind])
    if field.kind is Kind.INTEGER:
        values[values > MAX_INTEGER] = -1
    return values


class Labels(Mapping[str, Any], _DictBase):
    """Label columns by name, each with a row for every example.

    Every label type has `type` (a `Role`) and `labelled`. A missing number is NaN and a missing
    integer -1. A list is a `Ragged` of arrays, which are structured if its items are records.

    >>> labels = vwjson.parse('{"_label_simple": 1} {"a": 1}').labels
    >>> list(labels), labels["label"].tolist()
    (['type', 'labelled', 'label', 'weight', 'initial'], [1.0, nan])
    """

    def __init__(self, columns: Columns) -> None:
        self._columns = columns
        self._cache: dict[str, NDArray[Any] | Ragged[NDArray[Any]]] = {}
        self._fields = columns.label_type.fields if columns.label_type else ()
        self._field_names = [field.name for field in self._fields]
        self._names = [*COMMON_COLUMN_NAMES, *self._field_names]

    def _get_cells(self, cell_index: int) -> NDArray[np.uint32]:
        """Return the cell at `cell_index` of every example's label."""
        if self._columns.label_type is None:
            return np.zeros(len(self._columns.get_column("example_offsets")) - 1, np.uint32)
        cells_per_label = _FIRST_FIELD_CELL + len(self._fields)
        return self._columns.get_column("label_cells")[cell_index::cells_per_label]

    def _get_field_index(self, name: str) -> int:
        if name not in self._field_names:
            raise KeyError(f"no label column {name!r}: this batch has {', '.join(self._names)}")
        return self._field_names.index(name)

    def given(
        self, name: str, examples: "int | slice | Sequence[int] | NDArray[Any]" = slice(None)
    ) -> "NDArray[np.bool_]":
        """Return true for each example whose label sets the field `name` explicitly.

        >>> vwjson.parse('{"_label_simple": 1}').labels.given("weight").tolist()
        [False]
        """
        masks: NDArray[np.uint32] = self._get_cells(_PRESENCE_CELL)[examples]
        field_bit = 1 << self._get_field_index(name)
        return (masks & field_bit).astype(bool)

    def get_scalar_names(self) -> list[str]:
        """Return the names of the columns that are arrays rather than `Ragged` lists.

        :meta private:
        """
        return [*COMMON_COLUMN_NAMES, *(field.name for field in self._fields if not field.is_list)]

    def _build_column(self, name: str) -> NDArray[Any] | Ragged[NDArray[Any]]:
        if name == "type":
            return make_read_only(self._get_cells(_ROLE_CELL).astype(np.uint8))
        if name == "labelled":
            return make_read_only((self._get_cells(_PRESENCE_CELL) & LABELLED_BIT).astype(bool))
        field_index = self._get_field_index(name)
        field = self._fields[field_index]
        if not field.is_list:
            cells = self._get_cells(_FIRST_FIELD_CELL + field_index)
            return make_read_only(_decode_cells(cells, field))
        offsets, item_cells = gather_lists(self._columns, field_index)
        values = _decode_cells(item_cells.to_array(np.uint32), field)
        return Ragged(
            make_read_only(offsets.to_array(np.int64)), make_read_only(values), np.asarray
        )

    @overload
    def __getitem__(self, name: ListName) -> Ragged[NDArray[Any]]: ...  # type: ignore[overload-overlap]
    @overload
    def __getitem__(self, name: str) -> NDArray[Any]: ...
    def __getitem__(self, name: str) -> NDArray[Any] | Ragged[NDArray[Any]]:
        if name not in self._cache:
            self._cache[name] = self._build_column(name)
        return self._cache[name]

    def _raise_read_only(self, *_: object) -> NoReturn:
        raise TypeError("label columns are read-only; copy them with dict(batch.labels)")

    # The inherited methods of dict would operate on the empty base dict.
    __setitem__ = __delitem__ = __ior__ = _raise_read_only
    clear = copy = pop = popitem = setdefault = update = _raise_read_only

    def __or__(self, other: Mapping[str, Any]) -> dict[str, Any]:
        return {**self, **other}

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        return f"<label columns: {', '.join(self._names)}>"
