"""The flags that the commands share, and their conversion to the library's options."""

import argparse
import shlex
from typing import Final, cast

from vwjson.cli.arguments import ArgumentContainer
from vwjson.cli.mapping import (
    add_mapping_flags,
    build_records,
    reject_records_flags,
)
from vwjson.cli.reporting import print_diagnostic
from vwjson.cli.selection import build_select
from vwjson.formats.base import Format
from vwjson.formats.registry import FORMATS
from vwjson.labels.registry import label_types
from vwjson.scan.options import FeatureOptions, ReadOptions

# The argparse destinations that are passed on unchanged, as the options of the same name.
_PASS_THROUGH_OPTIONS: Final = (
    "bits",
    "hash",
    "hash_seed",
    "chain_hash",
    "label_type",
    "on_error",
    "include_skipped",
    "threads",
    "max_event_bytes",
)


def add_sources_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sources",
        nargs="+",
        metavar="SRC",
        help="a file, directory, glob or URL; - is standard input",
    )


def add_report_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--report", choices=["text", "json"], default="text", help="the format of the report"
    )


def add_format_flags(group: ArgumentContainer) -> None:
    group.add_argument(
        "--format",
        choices=list(FORMATS),
        help="json is legacy JSON, vw is text, records are plain JSON or Parquet (default: ujson)",
    )
    group.add_argument("--json", action="store_true", help="legacy JSON (deprecated)")
    group.add_argument("--ujson", action="store_true", help="with --json: ujson, the default")
    group.add_argument("--dsjson", action="store_true", help="DSJSON (deprecated)")


def add_input_flags(group: ArgumentContainer, *, includes_on_error: bool = True) -> None:
    """Add the flags that apply to every format, whether or not the command hashes features."""
    group.add_argument(
        "--label-type",
        choices=list(label_types()),
        metavar="TYPE",
        help="the label type, if it cannot be inferred: " + ", ".join(label_types()),
    )
    if includes_on_error:
        group.add_argument(
            "--on-error",
            choices=["raise", "skip"],
            help="how to handle a bad line (default: raise)",
        )
    group.add_argument(
        "--threads", type=int, metavar="N", help="the thread count (default: the available CPUs)"
    )
    group.add_argument(
        "--max-event-bytes", type=int, metavar="N", help="the maximum event size (default: 64 MiB)"
    )


def add_read_flags(parser: argparse.ArgumentParser, *, includes_on_error: bool = True) -> None:
    """Add the sources, and the flags for the format, the input, the mapping and hashing."""
    add_sources_argument(parser)
    group = parser.add_argument_group("reading")
    add_format_flags(group)
    group.add_argument("--gate", metavar="META", help="read a GATE export with this meta file")
    add_input_flags(group, includes_on_error=includes_on_error)
    group.add_argument(
        "--include-skipped",
        action="store_true",
        help="include _skip events and lines without examples",
    )
    add_mapping_flags(parser)
    add_hashing_flags(parser)


def add_hashing_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("hashing")
    group.add_argument(
        "-b", "--bit_precision", dest="bits", type=int, help="bits in an index (default: 18)"
    )
    group.add_argument("--hash", choices=["strings", "all"], help="as in VW (default: strings)")
    group.add_argument("--hash_seed", type=int, metavar="SEED", help="as in VW (default: 0)")
    group.add_argument(
        "--chain_hash", action="store_true", help="seed a string value's hash with its key's hash"
    )
    group.add_argument(
        "-i",
        "--initial_regressor",
        dest="model",
        metavar="MODEL",
        help="use the hashing options of this VW model",
    )
    group.add_argument(
        "--vw-args",
        metavar="FLAGS",
        help="use the hashing and input options of this VW command line",
    )


def resolve_format_name(args: argparse.Namespace) -> str | None:
    """Return the format that `--format` or VW's format flags select, or None for the default.

    Prints a deprecation warning if VW's flags select a legacy format.
    """
    format_name: str | None = args.format
    if not _has_vw_format_flag(args):
        return format_name
    if format_name:
        raise ValueError(f"--format {format_name} cannot be used with --json, --ujson or --dsjson")
    if args.dsjson and args.ujson:
        raise ValueError("--dsjson cannot be used with --ujson")
    if args.ujson and not args.json:
        raise ValueError("--ujson requires --json; pass both flags or neither")
    if args.ujson:
        return "ujson"
    flag = "--dsjson" if args.dsjson else "--json without --ujson"
    print_diagnostic(f"{flag} is deprecated; `vwjson migrate` rewrites such files as ujson")
    return "dsjson" if args.dsjson else "json"


def build_common_options(args: argparse.Namespace) -> FeatureOptions:
    """Return the options for the flags that were passed, except `format` and `select`.

    The keys depend on the flags that the command defines.
    """
    options: FeatureOptions = {}
    for name in _PASS_THROUGH_OPTIONS:
        value = getattr(args, name, None)
        if value is not None and value is not False:
            options[name] = value
    options["vw_args"] = _build_vw_args(args)
    options["progress"] = True
    return options


def build_read_options(args: argparse.Namespace) -> ReadOptions:
    """Return the options for the flags of `add_read_flags` and `add_selection_flags`."""
    input_format = _resolve_format(args)
    options = {
        "format": input_format,
        "select": build_select(args, input_format),
        **build_common_options(args),
    }
    return cast(ReadOptions, options)


def _has_vw_format_flag(args: argparse.Namespace) -> bool:
    return bool(args.json or args.ujson or args.dsjson)


def _resolve_format(args: argparse.Namespace) -> Format | str | None:
    input_format: Format | str | None
    if getattr(args, "gate", None) is None:
        input_format = resolve_format_name(args)
    else:
        from vwjson.gate import Meta

        if args.format or _has_vw_format_flag(args):
            raise ValueError("--gate cannot be used with --format, --json, --ujson or --dsjson")
        input_format = Meta.load(args.gate)
    if input_format == "records":
        return build_records(args)
    reject_records_flags(args)
    return input_format


def _build_vw_args(args: argparse.Namespace) -> list[str] | None:
    command_line = getattr(args, "vw_args", None)
    model_path = getattr(args, "model", None)
    # An empty --vw-args differs from an absent one: it selects VW's default learner.
    if command_line is None and not model_path:
        return None
    vw_args = shlex.split(command_line or "")
    if model_path:
        vw_args.append(f"--initial_regressor={model_path}")
    return vw_args
