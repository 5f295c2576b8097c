"""`vwjson stats`."""

import argparse
import json
from collections.abc import Iterable
from itertools import batched
from typing import get_args

from vwjson.cli.arguments import create_command_parser
from vwjson.cli.charts import add_chart_flags, open_chart_output
from vwjson.cli.flags import add_read_flags, add_report_flag, build_read_options
from vwjson.cli.reporting import EXIT_SUCCESS, report_bad_lines
from vwjson.cli.selection import add_selection_flags
from vwjson.inspection.features.chart import save_change_chart
from vwjson.inspection.features.collector import ReadSummary, collect_feature_table, summarize_read
from vwjson.inspection.features.table import FeatureRow
from vwjson.inspection.features.text import format_feature_report
from vwjson.inspection.groups import GroupBy
from vwjson.inspection.statistics import collect_stats
from vwjson.inspection.stats_text import format_stats
from vwjson.scan.options import ReadSettings, resolve_options
from vwjson.sources.resolve import find_sources
from vwjson.sources.types import SourceList

_DESCRIPTION = (
    "Compute the statistics of a log: lines by kind, labels, actions, features by namespace, the "
    "time range, duplicate EventIds, and hash collisions. Memory use is bounded; an estimated "
    'count is marked "about".'
)
_EXAMPLES = """
    vwjson stats day1.json.gz -b 22
    vwjson stats --format dsjson --on-error skip --by day logs/
    vwjson stats --per-feature --by day --chart changes.png logs/
    vwjson stats day1.json.gz --report json | jq .collisions
"""
_JSON_ROWS_PER_WRITE = 1000


def main(argv: list[str]) -> int:
    args = _build_parser().parse_intermixed_args(argv)
    if args.chart and not (args.per_feature and args.by):
        raise ValueError("--chart draws the changes of features: pass --per-feature and --by")
    settings = resolve_options(**build_read_options(args))
    sources = find_sources(args.sources)
    if args.per_feature:
        _print_feature_stats(args, sources, settings)
    else:
        _print_stats(args, sources, settings)
    return EXIT_SUCCESS


def _print_stats(args: argparse.Namespace, sources: SourceList, settings: ReadSettings) -> None:
    collector = collect_stats(sources, settings, args.by)
    if args.report == "json":
        report = dict(collector.to_dict())
        if args.by:
            report["rows"] = [row._asdict() for row in collector.to_rows()]
        print(json.dumps(report, indent=2))
    else:
        print(format_stats(collector))
    report_bad_lines(collector.counters)


def _print_feature_stats(
    args: argparse.Namespace, sources: SourceList, settings: ReadSettings
) -> None:
    with open_chart_output(args, sources) as chart_output:
        table, counters = collect_feature_table(sources, settings, args.by)
        if chart_output:
            save_change_chart(table, args.by, chart_output.file, chart_output.format)
    if args.report == "json":
        _print_feature_json(summarize_read(table, counters), table.iter_rows())
    else:
        print(format_feature_report(table, args.by))
    report_bad_lines(counters)


def _print_feature_json(summary: ReadSummary, rows: Iterable[FeatureRow]) -> None:
    """Print one JSON object with a line for each row, without holding all rows in memory."""
    print(json.dumps(summary, indent=2).removesuffix("\n}") + ',\n  "features": [', end="")
    separator = ""
    for chunk in batched(rows, _JSON_ROWS_PER_WRITE, strict=False):
        print(separator + ",".join(f"\n    {json.dumps(row._asdict())}" for row in chunk), end="")
        separator = ","
    print("\n  ]\n}")


def _build_parser() -> argparse.ArgumentParser:
    parser = create_command_parser("stats", _DESCRIPTION, _EXAMPLES)
    parser.add_argument("--by", choices=get_args(GroupBy), help="print one row per day or per file")
    parser.add_argument(
        "--per-feature",
        action="store_true",
        help="list each feature key instead; with --by, the largest changes first",
    )
    add_chart_flags(parser)
    add_report_flag(parser)
    add_read_flags(parser)
    add_selection_flags(parser)
    return parser
