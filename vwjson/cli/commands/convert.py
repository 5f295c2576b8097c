"""`vwjson convert`."""

import argparse
import shlex
from typing import TYPE_CHECKING

from vwjson.cli.arguments import add_list_flag, create_command_parser
from vwjson.cli.flags import add_read_flags, build_read_options
from vwjson.cli.reporting import (
    EXIT_SUCCESS,
    describe_changed_tags,
    print_diagnostic,
    report_bad_lines,
    report_unjoined_rewards,
)
from vwjson.cli.selection import add_selection_flags
from vwjson.counters import describe_dropped_fields
from vwjson.errors import escape_unprintable
from vwjson.scan.options import ConvertOptions
from vwjson.storage.urls import redact_url
from vwjson.terminal import format_plural
from vwjson.writers.conversion import Converted
from vwjson.writers.convert import OUTPUT_FORMATS, convert

if TYPE_CHECKING:
    from vwjson.batch.metadata import MetaKey, RequestedType

_DESCRIPTION = "Write a log as one file of another format. The file is written atomically."
_EXAMPLES = """
    vwjson convert day1.json -o day1.dsjson
    vwjson convert logs/ --format dsjson --dedupe --rewards sum --sample 0.8 -o train.json.zst
    vwjson convert logs/ --format dsjson --drop 'User|email' --dedupe -o clean.dsjson
    vwjson convert logs/ -b 24 -o train.arrow --meta-columns EventId,Timestamp
    vwjson convert rows.parquet --format records --label clicked --drop email -o train.json.zst
    vwjson convert logs/ -o all.cache --vw-version 9.10.0
    vwjson convert day2.json -i day1.model -o day2.cache
"""


def main(argv: list[str]) -> int:
    args = _build_parser().parse_intermixed_args(argv)
    meta_columns = _take_meta_columns(args)
    # `convert` accepts a subset of `ReadOptions`, which includes every option that has a flag.
    options: ConvertOptions = build_read_options(args)
    result = convert(
        args.sources,
        args.output,
        args.to,
        overwrite=args.overwrite,
        vw_version=args.vw_version,
        meta=meta_columns or True,
        **options,
    )
    is_stdout = args.output == "-"
    report_bad_lines(result)
    details = _describe_line_counts(result)
    if details or not is_stdout:
        summary = (
            f"{result.events:,} events written to {escape_unprintable(redact_url(args.output))}"
        )
        print_diagnostic("; ".join([summary, *details]))
    report_unjoined_rewards(result)
    if result.vw_flags and not is_stdout:
        vw_flags = escape_unprintable(shlex.join(result.vw_flags))
        print_diagnostic(f"pass these flags to VW, with the learner's flags: {vw_flags}")
        if args.model is None and args.vw_args is None:
            print_diagnostic(
                "for an existing model, convert with -i MODEL, or its hashing may differ"
            )
    return EXIT_SUCCESS


def _take_meta_columns(args: argparse.Namespace) -> dict[MetaKey, RequestedType]:
    """Return the metadata columns, and remove from `args.optional` the names that only they use."""
    if not args.meta_columns:
        return {}
    from vwjson.batch.metadata import OptionalColumn

    optional_names = args.optional or []
    args.optional = [
        name
        for name in optional_names
        if name not in args.meta_columns or name in (args.meta or ())
    ]
    return {name: OptionalColumn if name in optional_names else None for name in args.meta_columns}


def _describe_line_counts(result: Converted) -> list[str]:
    """Describe the non-event lines that were written, the skipped lines and the changed tags."""
    details = []
    for kind, line_count in result.other_lines.items():
        details.append(f"{format_plural(line_count, 'other line')} written ({kind})")
    for reason, line_count in result.skipped.items():
        details.append(f"{line_count:,} left out ({reason})")
    if result.changed_tags:
        details.append(describe_changed_tags(result.changed_tags))
    if result.dropped_fields:
        details.append(describe_dropped_fields(result.dropped_fields))
    return details


def _build_parser() -> argparse.ArgumentParser:
    parser = create_command_parser("convert", _DESCRIPTION, _EXAMPLES)
    parser.add_argument("-o", "--output", required=True, metavar="DEST", help="a file, a URL, or -")
    parser.add_argument(
        "--to",
        choices=list(OUTPUT_FORMATS),
        help="the output format (default: from the suffix of DEST)",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace DEST if it exists")
    add_list_flag(parser, "--meta-columns", "metadata keys to add as columns, in Arrow and Parquet")
    parser.add_argument(
        "--vw-version",
        metavar="X.Y.Z",
        help="the VW version that will read the cache (default: the installed version)",
    )
    add_read_flags(parser)
    add_selection_flags(parser)
    return parser
