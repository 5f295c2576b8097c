"""`vwjson migrate`."""

import argparse
import json
import sys
from typing import get_args

from vwjson.cli.arguments import create_command_parser
from vwjson.cli.flags import (
    add_input_flags,
    add_report_flag,
    add_sources_argument,
    build_common_options,
)
from vwjson.cli.reporting import EXIT_DATA_ERROR, EXIT_SUCCESS
from vwjson.errors import ParseError
from vwjson.migration.migrate import Compress, OldFormat, migrate
from vwjson.scan.options import InputOptions

_DESCRIPTION = (
    "Rewrite DSJSON, legacy JSON or VW text as ujson, with one line per event. Each output is "
    "written atomically, and compressed according to its suffix. A bad line fails its file, but "
    "the other files are still migrated."
)
_EXAMPLES = """
    vwjson migrate day1.dsjson.gz -o day1.json.zst --verify
    vwjson migrate archive/ -o migrated/ --compress zst --on-error skip --resume
    vwjson migrate s3://logs/old/ -o s3://logs/new/ --scheduler tcp://scheduler:8786
    vwjson migrate --format vw --vw-args="--cb_explore_adf" train.vw -o train.json
    vwjson migrate --json --label-type multiclass - -o - < old.json > new.json
"""


def main(argv: list[str]) -> int:
    args = _build_parser().parse_intermixed_args(argv)
    options: InputOptions = build_common_options(args)
    try:
        report = migrate(
            args.sources,
            args.output,
            args.format,
            overwrite=args.overwrite,
            resume=args.resume,
            verify=args.verify,
            compress=args.compress,
            rejects=args.rejects,
            scheduler=args.scheduler,
            **options,
        )
    except (ParseError, OSError) as error:
        if not hasattr(error, "report"):
            raise
        report = error.report
    for line in report.format_problems():
        print(line, file=sys.stderr)
    report_stream = sys.stderr if args.output in ("-", "/dev/stdout") else sys.stdout
    if args.report == "json":
        print(json.dumps(report.to_dict(), indent=2), file=report_stream)
    else:
        print(report, file=report_stream)
    return EXIT_DATA_ERROR if report.failed else EXIT_SUCCESS


def _build_parser() -> argparse.ArgumentParser:
    parser = create_command_parser("migrate", _DESCRIPTION, _EXAMPLES)
    add_sources_argument(parser)
    parser.add_argument(
        "-o", "--output", required=True, metavar="DEST", help="a file, a directory, a URL, or -"
    )
    parser.add_argument(
        "--resume", action="store_true", help="write only the outputs that are missing or stale"
    )
    parser.add_argument(
        "--overwrite",
        action="store_true",
        help="replace existing outputs; with --resume, only those whose source has changed",
    )
    parser.add_argument(
        "--verify", action="store_true", help="read each input and output again and compare them"
    )
    parser.add_argument(
        "--compress",
        choices=get_args(Compress),
        help="the compression of the files in a directory (default: that of each input)",
    )
    parser.add_argument(
        "--rejects",
        metavar="FILE",
        help="the file for the bad lines of a single input (default: DEST.rejects)",
    )
    parser.add_argument(
        "--scheduler", metavar="ADDRESS", help="run on this Dask cluster, with one task per file"
    )
    add_report_flag(parser)

    group = parser.add_argument_group("reading")
    format_group = group.add_mutually_exclusive_group()
    format_group.add_argument(
        "--format", choices=get_args(OldFormat), help="vw is VW's text format (default: dsjson)"
    )
    for name in ("dsjson", "json"):
        format_group.add_argument(
            f"--{name}",
            dest="format",
            action="store_const",
            const=name,
            help=f"the same as --format {name}",
        )
    add_input_flags(group)
    group.add_argument(
        "--vw-args", metavar="FLAGS", help="use the input options of this VW command line"
    )
    return parser
