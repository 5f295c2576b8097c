"""What all kinds of stored batch share: a description, and parts that contain whole events."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Literal, NamedTuple, NotRequired, Protocol, Self, TypedDict

from vwjson.batch.data import TABLE_VERSION
from vwjson.batch.naming.field_rules import FieldRuleSets, decode_field_rules
from vwjson.core._core import LabelTable, StoredEvents
from vwjson.errors import ParseError, describe_exception
from vwjson.labels.registry import get_label_table, label_types
from vwjson.scan.options import ReadSettings
from vwjson.sources.streams import open_source
from vwjson.sources.types import LocalFile, Source
from vwjson.vw.hashing import Hashing

_COPY_BUFFER_BYTES = 1 << 20
_MAX_CAUSE_LENGTH = 200  # How much of a library's error message a `ParseError` quotes.


class StoredMetadata(TypedDict):
    """The metadata that a `Batch` writes with its arrays. Version 1 may omit `left_out`."""

    format_version: int
    label_type: str
    left_out: NotRequired[str]
    field_rules: NotRequired[str]
    bits: int
    hash_seed: int
    hash: Literal["strings", "all"]
    chain_hash: bool


class StoredDescription(NamedTuple):
    """The settings with which a stored batch was read."""

    hashing: Hashing
    label_type: str | None
    left_out: frozenset[str]
    field_rules: FieldRuleSets

    @classmethod
    def from_metadata(cls, source: Source, metadata: StoredMetadata) -> Self:
        """Validate the metadata that a `Batch` writes with its arrays."""
        version = metadata["format_version"]
        label_type = metadata["label_type"] or None
        if version > TABLE_VERSION:
            expected = f"a stored batch of version {TABLE_VERSION} at most"
            raise make_stored_error(source, expected, f"version {version}", "upgrade vwjson")
        if label_type and label_type not in label_types():
            hint = "call register_label_type first"
            raise make_stored_error(source, "a known label type", label_type, hint)
        if version < 1:
            raise ValueError(f"format_version must be at least 1, got {version}")
        if version >= 2 and "left_out" not in metadata:
            raise KeyError("left_out")
        left_out = frozenset(metadata.get("left_out", "").split())
        if not left_out <= {"features", "meta"}:
            raise ValueError(f"left_out may name features and meta, got {metadata['left_out']!r}")
        # `ReadSettings` validates the hashing options.
        settings = ReadSettings(
            bits=metadata["bits"],
            hash_seed=metadata["hash_seed"],
            hash=metadata["hash"],
            chain_hash=metadata["chain_hash"],
        )
        field_rules = decode_field_rules(metadata.get("field_rules"))
        return cls(settings.hashing, label_type, left_out, field_rules)

    @property
    def label_table(self) -> LabelTable | None:
        return get_label_table(label_types()[self.label_type]) if self.label_type else None


class StoredPart(NamedTuple):
    """Decoded events that are ready to be copied into a batch.

    Attributes:
        source_names: The names that the events' source ids refer to.
    """

    events: StoredEvents
    source_names: tuple[str, ...]
    nbytes: int


class StoredSource(Protocol):
    """An opened stored batch. After unpickling, it reopens its file on first use.

    Attributes:
        is_mapped: Whether its parts are views of memory, and so are cheap to load and to cache.
    """

    source: Source
    description: StoredDescription
    is_mapped: bool

    @property
    def part_event_counts(self) -> list[int]: ...
    def load_part(self, part_index: int) -> StoredPart: ...
    def raise_if_changed(self) -> None:
        """Raise OSError if the parts are views of a file that has been modified."""


def make_stored_error(source: Source, expected: str, found: str, hint: str = "") -> ParseError:
    return ParseError(source.name, None, "$", expected, found, hint, code="stored")


def make_corruption_error(source: Source, cause: Exception) -> ParseError:
    message = f"it lacks {cause}" if isinstance(cause, KeyError) else describe_exception(cause)
    found = f"a damaged one ({message[:_MAX_CAUSE_LENGTH]})"
    return make_stored_error(source, "a stored batch", found)


@contextmanager
def translate_corruption_errors(source: Source) -> Iterator[None]:
    """Convert any exception but an I/O error, since each library has its own for a corrupt file."""
    try:
        yield
    except Exception as error:
        if isinstance(error, ParseError) or getattr(error, "filename", None):
            raise
        raise make_corruption_error(source, error) from None


@contextmanager
def open_seekable_file(source: Source) -> Iterator[IO[bytes]]:
    """Open a local file, or a temporary copy of a remote file or a stream."""
    if isinstance(source, LocalFile):
        source.raise_if_changed()
        with io.BufferedReader(source.open_file()) as file:
            yield file
        return
    from shutil import copyfileobj
    from tempfile import TemporaryFile

    with TemporaryFile() as file:
        with open_source(source) as opened:
            copyfileobj(opened.stream, file, _COPY_BUFFER_BYTES)
        file.seek(0)
        yield file
