"""The header of a VW model file, which holds the flags that the model was trained with."""

import os
import stat
import struct
from typing import IO, NamedTuple

_COUNT = struct.Struct("<I")
# The marker, the minimum and maximum label, the bit count, and the topic count, which is skipped.
_FIXED_FIELDS = struct.Struct("<cffI4x")
_MODEL_MARKER = b"m"
_NGRAM_ENTRY_BYTES = 3


class ModelHeader(NamedTuple):
    """The fields that precede a model's weights.

    Attributes:
        version: The version of VW that wrote the model.
        flags: The arguments that VW appends to its command line when it loads the model.
        label_range: The range to which VW clips a prediction.
        size: The size of the header in bytes.
    """

    version: str
    flags: list[str]
    label_range: tuple[float, float]
    size: int


def read_model_header(path: str) -> ModelHeader:
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise ValueError(f"{path} must be a regular file, because the model is read more than once")
    with open(path, "rb") as file:
        try:
            return _parse_header(file)
        except struct.error:
            raise ValueError(f"{path} is not a VW model") from None


def _parse_header(file: IO[bytes]) -> ModelHeader:
    """Raise `struct.error` if the file does not start with a complete header."""
    version = _read_length_prefixed(file)
    _read_length_prefixed(file)  # The model's ID.
    marker, min_label, max_label, bits = _FIXED_FIELDS.unpack(file.read(_FIXED_FIELDS.size))
    if marker != _MODEL_MARKER:
        raise struct.error(f"expected the marker {_MODEL_MARKER!r}, got {marker!r}")
    ngram_flags = []
    for flag in ("--ngram", "--skips"):
        if _read_length_prefixed(file, item_size=_NGRAM_ENTRY_BYTES):
            ngram_flags.append(flag)
    stored_arguments = os.fsdecode(_read_length_prefixed(file)).split()
    _read_length_prefixed(file)  # The header's checksum.
    return ModelHeader(
        version=version.decode(errors="replace"),
        flags=[*stored_arguments, *ngram_flags, f"-b{bits}"],
        label_range=(min_label, max_label),
        size=file.tell(),
    )


def _read_length_prefixed(file: IO[bytes], item_size: int = 1) -> bytes:
    """Read an item count and that many items, and strip the trailing NUL bytes."""
    (item_count,) = _COUNT.unpack(file.read(_COUNT.size))
    size = item_size * item_count
    if size > os.fstat(file.fileno()).st_size:
        raise struct.error(f"a field of {size} bytes is larger than the file")
    return file.read(size).rstrip(b"\0")
