"""`convert`: write any input as one file of another format."""

import errno
import os
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple, Unpack

from vwjson.datasets.resolve import read_stored_hashing
from vwjson.errors import check_choice
from vwjson.scan.options import ConvertOptions, resolve_options
from vwjson.sources.protection import InputSet, get_output_permissions
from vwjson.sources.resolve import SourceLike, find_sources
from vwjson.storage.atomic_write import open_atomic_output
from vwjson.storage.compression import detect_compression, strip_compression_suffix
from vwjson.storage.operations import is_directory_path
from vwjson.storage.urls import redact_url, to_path_or_url
from vwjson.vw.command_line import CommandLine
from vwjson.vw.hashing import format_hashing_flags
from vwjson.vw.learner import append_model_flags, get_label_type
from vwjson.writers.conversion import Conversion, Converted, OutputFormatName

if TYPE_CHECKING:
    from vwjson.batch.metadata import MetaKeys


class _OutputFormat(NamedTuple):
    writer_module: str  # A module of this package that defines `write_file(conversion, file)`.
    suffixes: tuple[str, ...]
    is_compressible: bool = True


OUTPUT_FORMATS: dict[OutputFormatName, _OutputFormat] = {
    "ujson": _OutputFormat("json_lines", (".ujson", ".json", ".jsonl")),
    "dsjson": _OutputFormat("json_lines", (".dsjson",)),
    "arrow": _OutputFormat("arrow", (".arrow",), is_compressible=False),
    "parquet": _OutputFormat("parquet", (".parquet",), is_compressible=False),
    "npz": _OutputFormat("npz", (".npz",), is_compressible=False),
    "cache": _OutputFormat("vw", (".cache",), is_compressible=False),
    "vw": _OutputFormat("vw", (".vw",)),
}


def convert(
    source: SourceLike,
    dest: str | os.PathLike[str],
    to: OutputFormatName | None = None,
    *,
    overwrite: bool = False,
    vw_version: str | None = None,
    meta: "bool | MetaKeys" = True,
    **options: Unpack[ConvertOptions],
) -> Converted:
    """Write a source as one file of another format. The file is written atomically.

    Args:
        source: Any source that `read` accepts.
        dest: A path or URL, or "-" for standard output. Its suffix selects the compression of
            text formats.
        to: "ujson", "dsjson", "arrow", "parquet", "npz", or VW's "cache" or "vw" text. By
            default, it is inferred from the suffix of `dest`.
        overwrite: Whether to replace an existing `dest`. An input is never overwritten.
        vw_version: The version of the VW that will read a cache, such as "9.10.0"; by default,
            that of the installed VW.
        meta: False drops the metadata from a stored batch. For Arrow and Parquet it may also be
            the metadata keys to add as columns, or a dict of keys and types.
        **options: The input's format, VW's hashing options, and the other `ReadOptions`.

    >>> vwjson.convert("examples/data/decisions.json", "decisions.parquet", meta=["EventId"])
    <Converted: 200 events>
    """
    output_path = to_path_or_url(dest)
    storage_options = options.get("storage_options")
    if is_directory_path(output_path, storage_options):
        message = "dest must be a file path, but it is a directory"
        raise IsADirectoryError(errno.EISDIR, message, redact_url(output_path))
    compression = detect_compression(output_path)
    output_format = to or _infer_output_format(output_path)
    meta_keys = () if isinstance(meta, bool) else meta
    _check_output_options(output_format, compression, meta_keys)
    writer = import_module(f"vwjson.writers.{OUTPUT_FORMATS[output_format].writer_module}")

    flags = append_model_flags(options.get("vw_args") or ())
    settings = resolve_options(**options, meta=meta is not False)
    is_vw_format = output_format in ("cache", "vw")
    if is_vw_format and settings.label_type is None:
        # VW misreads a cache whose label type is not its learner's.
        settings = settings.replace(label_type=get_label_type(flags))

    sources = find_sources(source, storage_options)
    other_inputs = [*flags.get_values("initial_regressor"), *settings.format.files]
    InputSet([*sources, *other_inputs], storage_options).reject_outputs([output_path])
    conversion = Conversion(
        sources=sources,
        settings=settings,
        output_format=output_format,
        compression=compression,
        vw_version=vw_version,
        meta_keys=meta_keys,
    )
    format_files = [path for path in settings.format.files if os.path.isfile(path)]
    permissions = get_output_permissions(sources + find_sources(format_files), [output_path])
    with open_atomic_output(output_path, overwrite, storage_options, permissions) as file:
        writer.write_file(conversion, file)

    counters = conversion.counters
    counters.ignored_files = sources.ignored_files
    if is_vw_format:
        counters.vw_flags = _get_required_vw_flags(conversion, output_path, flags)
    return counters


def _infer_output_format(output_path: str) -> OutputFormatName:
    for name, output_format in OUTPUT_FORMATS.items():
        if strip_compression_suffix(output_path).endswith(output_format.suffixes):
            return name
    raise ValueError(
        f"cannot infer the output format from the name {redact_url(output_path)!r}: "
        f"pass --to (to=), one of {', '.join(OUTPUT_FORMATS)}"
    )


def _check_output_options(
    output_format: OutputFormatName, compression: str | None, meta_keys: MetaKeys
) -> None:
    check_choice("to", output_format, list(OUTPUT_FORMATS))
    if compression and not OUTPUT_FORMATS[output_format].is_compressible:
        raise ValueError(f"{output_format} files cannot be compressed as .{compression}")
    if meta_keys and output_format not in ("arrow", "parquet"):
        raise ValueError(
            "meta lists keys, but only Arrow and Parquet have metadata columns; "
            f"got to={output_format!r}"
        )


def _get_required_vw_flags(
    conversion: Conversion, output_path: str, flags: CommandLine
) -> list[str]:
    """Return the flags for reading the output.

    The file does not record them, and with other values VW silently computes wrong scores.
    """
    if conversion.output_format == "cache":
        # Without --passes, `python -m vowpalwabbit` reads nothing from a cache.
        arguments = ["--cache_file", redact_url(output_path), "--passes", "1"]
    else:
        arguments = ["-d", redact_url(output_path)]
    if model_paths := flags.get_values("initial_regressor"):
        return [*arguments, "-i", model_paths[0]]
    settings = conversion.settings
    field_names = ["hash", "hash_seed", "chain_hash"]
    stored_hashing = read_stored_hashing(conversion.sources, settings.format)
    if stored_hashing:
        field_names.append("bits")  # Stored indices have already been masked to this many bits.
    return arguments + format_hashing_flags(stored_hashing or settings.hashing, field_names)
