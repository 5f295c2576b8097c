"""`vwjson bench`."""

import argparse
import json
from typing import cast

from vwjson.bench.comparison import compare_with_vw
from vwjson.cli.arguments import create_command_parser
from vwjson.cli.charts import add_chart_flags, open_chart_output
from vwjson.cli.flags import (
    add_format_flags,
    add_hashing_flags,
    add_input_flags,
    add_report_flag,
    build_common_options,
    resolve_format_name,
)
from vwjson.cli.reporting import EXIT_SUCCESS
from vwjson.errors import check_range
from vwjson.scan.options import ReadOptions
from vwjson.sources.resolve import find_sources

_DESCRIPTION = (
    "Time vwjson against VW's parser on a prefix of your file. They alternately read the same "
    "uncompressed copy, and their event counts are compared. Requires the vowpalwabbit package."
)
_EXAMPLES = """
    vwjson bench day1.json.gz --format dsjson
    vwjson bench train.vw --format vw --vw-args="--oaa 10" --report json
    vwjson bench day1.json --chart speed.png
"""
_MAX_SIZE_MEGABYTES = 4000


def main(argv: list[str]) -> int:
    args = _build_parser().parse_intermixed_args(argv)
    check_range("--repeat", args.repeat, 1, 1000)
    if not 0 < args.size <= _MAX_SIZE_MEGABYTES:
        raise ValueError(f"--size must be in (0, {_MAX_SIZE_MEGABYTES}], got {args.size:g}")
    sources = find_sources(args.file)
    if len(sources) > 1:
        raise ValueError(f"FILE must be one file, but {args.file!r} matches {len(sources):,}")
    with open_chart_output(args, sources) as chart_output:
        options = cast(
            ReadOptions, {"format": resolve_format_name(args), **build_common_options(args)}
        )
        comparison = compare_with_vw(sources[0], options, int(args.size * 1e6), args.repeat)
        if chart_output:
            comparison.create_chart().save(chart_output.file, chart_output.format)
    if args.report == "json":
        print(json.dumps(comparison.to_dict(), indent=2))
    else:
        print(comparison)
    return EXIT_SUCCESS


def _build_parser() -> argparse.ArgumentParser:
    parser = create_command_parser("bench", _DESCRIPTION, _EXAMPLES)
    parser.add_argument("file", metavar="FILE", help="a file or URL; - is standard input")
    parser.add_argument(
        "--size", type=float, default=100, metavar="MB", help="the prefix size (default: 100)"
    )
    parser.add_argument(
        "--repeat", type=int, default=3, metavar="N", help="keep the best of N runs (default: 3)"
    )
    add_chart_flags(parser)
    add_report_flag(parser)
    group = parser.add_argument_group("reading")
    add_format_flags(group)
    add_input_flags(group, includes_on_error=False)
    add_hashing_flags(parser)
    return parser
