"""VW's feature hashing as a scikit-learn transformer."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, Self, override

from vwjson.batch.matrices.interactions import Interactions
from vwjson.batch.namespaces import NamespaceTracker
from vwjson.core._core import PATH_FLAGS, RecordsFormat
from vwjson.core.config import ParserConfig
from vwjson.datasets.api import read_single_batch
from vwjson.datasets.resolve import open_dataset
from vwjson.errors import import_extra
from vwjson.formats.records.format import Paths, Records
from vwjson.scan.options import ReadSettings, resolve_options
from vwjson.sources.resolve import find_sources
from vwjson.sources.tables import Table, is_table
from vwjson.sources.types import Source, TableSource

if TYPE_CHECKING:
    from sklearn import base
else:
    base = import_extra("sklearn.base", "sklearn")

__all__ = ["Hasher"]

_RECORDS_PARAMETERS = (
    "label",
    "weight",
    "tag",
    "meta",
    "drop",
    "categorical",
    "namespaces",
    "optional",
)
_READ_PARAMETERS = ("bits", "hash_seed", "hash", "chain_hash", "threads")


class _UnlabelledRecords(Records):
    """Excludes the label, weight and tag without parsing them, so that any value is accepted."""

    @override
    def compile(self, config: ParserConfig) -> RecordsFormat:
        path_flags = {
            path: flags & ~PATH_FLAGS["extracted"]
            for path, flags in self.mapping.path_flags.items()
        }
        return RecordsFormat(path_flags, self.namespaces, None, None, {}, ())


class Hasher(base.TransformerMixin, base.BaseEstimator):  # type: ignore[misc]
    """Hash a data frame or dicts into a sparse matrix with VW's indices. It has no weights.

    `fit` only checks that the data has the fields that the parameters name. After `fit`,
    `transform` accepts data that lacks some of them, as a single request may.

    Args:
        bits: VW's `-b`. The matrix has `2 ** bits` columns.
        hash_seed: VW's `--hash_seed`.
        hash: VW's `--hash`.
        chain_hash: VW's `--chain_hash`.
        label: As in `Records`, if the data still contains the label. It is only excluded from the
            matrix, as are `weight`, `tag`, `meta` and `drop`.
        categorical: As in `Records`.
        namespaces: As in `Records`.
        optional: As in `Records`.
        interactions: As in `Batch.to_scipy`.
        constant: As in `Batch.to_scipy`.
        threads: The number of threads. The default is the number of available CPUs.

    >>> hasher = vwjson.sklearn.Hasher(bits=10, categorical=["id"])
    >>> hasher.fit_transform([{"id": 7, "price": 2.5}, {"id": 8}]).sum(axis=1).tolist()
    [3.5, 1.0]
    """

    def __init__(
        self,
        bits: int = 18,
        *,
        hash_seed: int = 0,
        hash: Literal["strings", "all"] = "strings",
        chain_hash: bool = False,
        label: str | Mapping[str, str] | None = None,
        weight: str | None = None,
        tag: str | None = None,
        meta: Paths = (),
        drop: Paths = (),
        categorical: Paths = (),
        namespaces: Mapping[str, Paths] | None = None,
        optional: Paths = (),
        interactions: Interactions = (),
        constant: bool = False,
        threads: int | None = None,
    ) -> None:
        self.bits = bits
        self.hash_seed = hash_seed
        self.hash = hash
        self.chain_hash = chain_hash
        self.label = label
        self.weight = weight
        self.tag = tag
        self.meta = meta
        self.drop = drop
        self.categorical = categorical
        self.namespaces = namespaces
        self.optional = optional
        self.interactions = interactions
        self.constant = constant
        self.threads = threads

    def fit(self, X: Any, y: Any = None) -> Self:
        """Check the parameters, and that `X` has the fields that they name.

        >>> vwjson.sklearn.Hasher(drop=["id"]).fit([{"id": 7}])
        Hasher(drop=['id'])
        """
        # Planning a read validates the paths.
        open_dataset(_resolve_sources(X), self._create_settings(is_strict=True))
        self.categories_ = _get_categorical_columns(X)
        return self

    def transform(self, X: Any) -> Any:
        """Return a `scipy.sparse.csr_array` of float32, with a row for each row or dict of `X`.

        >>> vwjson.sklearn.Hasher().transform([{"city": "Oslo"}]).shape
        (1, 262144)
        """
        is_fitted = hasattr(self, "categories_")
        return self._hash_to_matrix(X, is_strict=not is_fitted)

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit and transform in one pass over `X`.

        >>> vwjson.sklearn.Hasher().fit_transform([{"city": "Oslo"}]).nnz
        1
        """
        matrix = self._hash_to_matrix(X, is_strict=True)
        self.categories_ = _get_categorical_columns(X)
        return matrix

    def _hash_to_matrix(self, X: Any, *, is_strict: bool) -> Any:
        """With `is_strict`, a field or namespace that a parameter names must occur in `X`."""
        batch = read_single_batch(_resolve_sources(X), self._create_settings(is_strict=is_strict))
        if not is_strict:
            batch.namespace_tracker = NamespaceTracker.create_unchecked()
        return batch.to_scipy(interactions=self.interactions, constant=self.constant)

    def _create_settings(self, *, is_strict: bool) -> ReadSettings:
        records_arguments = {name: getattr(self, name) for name in _RECORDS_PARAMETERS}
        records = _UnlabelledRecords(**records_arguments)
        if not is_strict:
            records = records.with_categorical_columns(self.categories_).with_optional_paths()
        read_options = {name: getattr(self, name) for name in _READ_PARAMETERS}
        return resolve_options(format=records, meta=False, **read_options)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.two_d_array = False
        tags.input_tags.dict = True
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = []
        return tags


def _get_categorical_columns(X: object) -> list[str]:
    """Return the names of a pandas frame's categorical columns.

    `fit` records them, since a dict that is transformed later has no dtype to mark its numbers as
    categories.
    """
    dtypes = getattr(X, "dtypes", None)
    if dtypes is None or not hasattr(dtypes, "items"):
        return []
    return [str(name) for name, dtype in dtypes.items() if str(dtype) == "category"]


def _resolve_sources(X: Any) -> list[Source]:
    if is_table(X):
        return find_sources(X)
    if not isinstance(X, str | Mapping):
        rows = list(X)
        if not rows or isinstance(rows[0], Mapping):
            return [TableSource(name="<dicts>", table=Table.from_dicts(rows))]
    raise TypeError(
        f"X must be a data frame or a list of dicts, got {type(X).__name__}: Hasher needs the "
        'names of fields. If another step precedes it, call its set_output(transform="pandas")'
    )
