"""Writing VW's binary cache and VW's text format."""

import re
import struct
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from itertools import chain
from typing import IO, NamedTuple

from vwjson.batch.batch import Batch
from vwjson.concurrency.scheduler import map_ordered
from vwjson.core._core import Memory, WordTable, export_for_vw
from vwjson.errors import ParseError, format_json_path
from vwjson.labels.model import Role
from vwjson.labels.registry import BUILTIN_LABEL_TYPES, get_label_table
from vwjson.scan.execution.parsed_block import apply_error_policy
from vwjson.storage.compression import compress_member, write_members
from vwjson.writers.conversion import Conversion

UNREACHABLE_GROUP_COUNT = 256  # More namespace groups than any example has.
_MIN_VW_VERSION = (9, 9)  # The first version with this cache format.
_INDEX_BITS = 32
_VW_LABEL_TYPES = {label_type.name: label_type for label_type in BUILTIN_LABEL_TYPES}
_MAX_UNLABELLED_BYTES = 64 << 20  # The limit on batches buffered while the label type is unknown.


class ExportTarget(NamedTuple):
    """The properties of the VW learner that will read the output.

    Attributes:
        is_multiline: Whether the learner reads an event as several examples.
        is_direct_run: Whether VW reads the output immediately, with flags that were validated.
        min_safe_group_count: VW does not execute a `save` tag on an example with at least this
            many namespace groups.
        bits: The width of an index. VW masks indices as it reads them, so 32 suits any `-b`.
        class_names: The values of `--named_labels`.
        keeps_unmasked_array_indices: Whether the indices of an array's numbers keep their bits
            above `bits`, as they do in VW's JSON parser.
        text_error_hint: The hint of an error for an event that only a cache can represent.
    """

    label_type: str
    is_multiline: bool
    is_direct_run: bool = False
    min_safe_group_count: int = UNREACHABLE_GROUP_COUNT
    bits: int = _INDEX_BITS
    class_names: tuple[str, ...] = ()
    keeps_unmasked_array_indices: bool = False
    text_error_hint: str = "a cache can hold it: write a .cache file"


class EncodedBatch(NamedTuple):
    """A batch in one of VW's formats. `errors` has an entry for each event that was omitted."""

    data: Memory | memoryview
    errors: list[ParseError]
    changed_tag_count: int


def write_file(conversion: Conversion, file: IO[bytes]) -> None:
    header = b""
    if conversion.output_format == "cache":
        from vwjson.vw.program import find_vw

        hint = "pass --vw-version (vw_version=) or install VW"
        header = create_cache_header(conversion.vw_version or find_vw(hint).version)
    batches = read_export_batches(conversion)
    leading_batches = _read_until_first_label(batches)
    target = infer_target(leading_batches)._replace(class_names=conversion.settings.named_labels)
    chunks = encode_batches(conversion, chain(leading_batches, batches), target)
    with closing(chunks):
        write_members(file, chain([header], chunks), conversion.compression)


def create_cache_header(version: str) -> bytes:
    """Return a header that declares 32 bits, since VW empties a cache with fewer than its `-b`."""
    if not re.fullmatch(r"[0-9]{1,4}\.[0-9]{1,4}\.[0-9]{1,4}", version):
        raise ValueError(f"vw_version must be three numbers, such as 9.10.0, got {version!r}")
    if tuple(map(int, version.split("."))) < _MIN_VW_VERSION:
        min_version = ".".join(map(str, _MIN_VW_VERSION))
        raise ValueError(f"VW {version} is too old: {min_version} or later is required")
    version_size = len(version) + 1  # Including the terminating NUL.
    return struct.pack(f"<Q{version_size}scI", version_size, version.encode(), b"c", _INDEX_BITS)


def read_export_batches(
    conversion: Conversion, target: ExportTarget | None = None
) -> Generator[Batch]:
    """Read the input with the settings that `encode_batch` requires."""
    needs_names = conversion.output_format == "vw" or (
        target is not None and target.keeps_unmasked_array_indices
    )
    bits = _INDEX_BITS if target is None or needs_names else target.bits
    settings = conversion.settings
    return conversion.read_batches(
        settings.replace(bits=bits, features=True, meta=False, names=needs_names)
    )


def _read_until_first_label(batches: Iterator[Batch]) -> list[Batch]:
    """Consume batches up to the first with a label, or until `_MAX_UNLABELLED_BYTES`."""
    leading_batches = []
    total_bytes = 0
    for batch in batches:
        leading_batches.append(batch)
        total_bytes += batch.nbytes
        if batch.label_type or total_bytes > _MAX_UNLABELLED_BYTES:
            break
    return leading_batches


def infer_target(batches: list[Batch]) -> ExportTarget:
    """Infer the target from the first batches.

    If they have no label, the label type is simple, or cb if an event has several examples.
    """
    batch = batches[-1]
    is_multiline = any(other.n_examples > len(other) for other in batches)
    if batch.label_type is None:
        return ExportTarget("cb" if is_multiline else "simple", is_multiline=is_multiline)
    if batch.label_type not in _VW_LABEL_TYPES:
        raise ValueError(f"VW has no label type called {batch.label_type}")
    is_multiline = is_multiline or bool((batch.labels["type"] != Role.NONE).any())
    return ExportTarget(batch.label_type, is_multiline=is_multiline)


def encode_batch(
    batch: Batch, output_format: str, target: ExportTarget, input_format: str = "ujson"
) -> EncodedBatch:
    """Encode a batch as "cache" or as "vw" text.

    Text requires a batch that was read with `names=True` and `bits=32`. `input_format` determines
    the JSON paths in the errors.
    """
    if batch.label_type not in (None, target.label_type):
        raise _create_label_type_error(batch, target)
    data, export_errors, changed_tag_count = export_for_vw(
        batch.core_columns,
        get_label_table(_VW_LABEL_TYPES[target.label_type]),
        batch.hashing._replace(bits=target.bits),
        is_text=output_format == "vw",
        is_multiline=target.is_multiline,
        is_for_run=target.is_direct_run,
        safe_group_count=target.min_safe_group_count,
        class_names=WordTable(target.class_names) if target.class_names else None,
    )
    errors = []
    for event_index, example_index, expected, found, is_text_limitation in export_errors:
        example_count = batch.event_offsets[event_index + 1] - batch.event_offsets[event_index]
        has_examples_array = example_count > 1 and input_format == "ujson"
        path = format_json_path(["_examples", example_index] if has_examples_array else [])
        hint = target.text_error_hint if is_text_limitation else ""
        errors.append(batch.create_error(event_index, path, expected, found, hint))
    return EncodedBatch(data, errors, changed_tag_count)


def encode_batches(
    conversion: Conversion, batches: Iterable[Batch], target: ExportTarget
) -> Generator[memoryview]:
    """Encode and compress batches in parallel.

    An event that cannot be encoded is handled by `on_error`, like any other bad line.
    """
    settings = conversion.settings
    counters = conversion.counters

    def encode_and_compress(batch: Batch) -> EncodedBatch:
        encoded = encode_batch(batch, conversion.output_format, target, settings.format.name)
        return encoded._replace(data=compress_member(encoded.data, conversion.compression))

    with closing(map_ordered(encode_and_compress, batches, settings.thread_count)) as results:
        for data, errors, changed_tag_count in results:
            counters.changed_tags += changed_tag_count
            for error in errors:
                apply_error_policy(error, settings.on_error, counters)
            counters.drop_events("error", len(errors))
            yield memoryview(data)


def _create_label_type_error(batch: Batch, target: ExportTarget) -> ValueError:
    if not target.is_direct_run:
        return ValueError(
            f"cannot infer label_type: no label in the first {_MAX_UNLABELLED_BYTES >> 20} MiB "
            f'of batches; pass label_type="{batch.label_type}" (--label-type {batch.label_type})'
        )
    return ValueError(
        f"the data has {batch.label_type} labels, but this learner takes {target.label_type} "
        f"labels (`vwjson migrate --label-type {target.label_type}` reads a legacy log as it does)"
    )
