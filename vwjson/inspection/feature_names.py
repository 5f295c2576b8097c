"""Decoding and formatting of the feature names that a read with `names=True` stores."""

import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vwjson.core._core import NAME_KIND_IDS, Columns

_KINDS_BY_CODE = {code: kind for kind, code in NAME_KIND_IDS.items()}
_SEPARATORS_BY_KIND = {"pair": "=", "chained": ":"}


class FeatureName(NamedTuple):
    """The components of a feature's name.

    Attributes:
        kind: "pair", "chained" or "position"; or "" if there is only a key or only a value.
        value: The string value, or "".
    """

    namespace: str
    kind: str
    key: str
    value: str


def find_segments(offsets: NDArray[np.int64], positions: NDArray[np.integer]) -> NDArray[np.intp]:
    """Return, for each position, the `i` for which `offsets[i] <= position < offsets[i + 1]`."""
    return np.searchsorted(offsets, positions, side="right") - 1


def get_feature_names(
    columns: Columns, feature_positions: NDArray[np.integer]
) -> list[FeatureName]:
    """Return the names of the features at `feature_positions` in `columns`."""
    feature_runs = find_segments(columns.get_column("namespace_offsets"), feature_positions)
    distinct_runs, run_indices = np.unique(feature_runs, return_inverse=True)
    namespaces = [text.decode() for text in _get_strings(columns, "namespace_name", distinct_runs)]
    texts = _get_strings(columns, "name", feature_positions)
    kind_codes = columns.get_column("name_kinds")[feature_positions].tolist()
    splits = columns.get_column("name_splits")[feature_positions].tolist()
    return [
        _decode_name(namespaces[run_index], text, kind_code, split)
        for run_index, text, kind_code, split in zip(
            run_indices, texts, kind_codes, splits, strict=True
        )
    ]


def _get_strings(columns: Columns, column_name: str, rows: NDArray[np.integer]) -> list[bytes]:
    offsets = columns.get_column(f"{column_name}_offsets")
    text = columns.get_column(f"{column_name}_text").data
    return [
        bytes(text[start:end]) for start, end in zip(offsets[rows], offsets[rows + 1], strict=True)
    ]


def _decode_name(namespace: str, text: bytes, kind_code: int, split: int) -> FeatureName:
    """Decode one name. `split` is the length of the key in `text`, or a position in an array."""
    kind = _KINDS_BY_CODE.get(kind_code, "")
    if kind == "position":
        return FeatureName(namespace, kind, key=f"[{split}]", value="")
    return FeatureName(namespace, kind, key=text[:split].decode(), value=text[split:].decode())


def format_name(name: FeatureName) -> str:
    """Format a name for display, without its namespace: for example, "weather=snow"."""
    return name.key + _SEPARATORS_BY_KIND.get(name.kind, "") + name.value


def format_vw_name(name: FeatureName, *, chain_hash: bool) -> str:
    """Format a name as VW's `--invert_hash` does: for example, "Guest^weathersnow"."""
    is_chained = name.kind == "chained" or (name.kind == "pair" and chain_hash)
    value = name.value if name.kind == "chained" else re.sub("[ \t:|]", "_", name.value)
    prefix = "" if name.namespace in ("", " ") else f"{name.namespace}^"
    separator = "^" if is_chained and value else ""
    return prefix + name.key + separator + value
