"""`vwjson validate`."""

import argparse
import json
import sys
from contextlib import closing

from vwjson.cli.arguments import create_command_parser
from vwjson.cli.flags import add_read_flags, add_report_flag, build_read_options
from vwjson.cli.reporting import EXIT_DATA_ERROR, EXIT_SUCCESS
from vwjson.cli.selection import add_selection_flags
from vwjson.inspection.validation import DEFAULT_MAX_FINDINGS_PER_KIND, Validator
from vwjson.scan.options import resolve_options
from vwjson.sources.progress import suspend_progress_bars
from vwjson.sources.resolve import find_sources

_DESCRIPTION = (
    "Find every bad line, and every value that is valid but suspicious. The first findings of "
    "each kind are listed as `file:line: path: message`, and then all are counted by kind. The "
    "exit status is 1 if any line is bad."
)
_EXAMPLES = """
    vwjson validate day1.json.gz
    vwjson validate --dsjson --strict logs/
    vwjson validate --dsjson logs/ --since 2026-05-04 --dedupe --rewards sum
    vwjson validate day1.json.gz --report json | jq -r .path | sort | uniq -c
"""


def main(argv: list[str]) -> int:
    args = _build_parser().parse_intermixed_args(argv)
    settings = resolve_options(**build_read_options(args))
    is_json = args.report == "json"
    limit = None if args.all or is_json else DEFAULT_MAX_FINDINGS_PER_KIND
    validator = Validator(find_sources(args.sources), settings, max_findings_per_kind=limit)
    with closing(validator.iter_findings()) as blocks:
        for findings in blocks:
            if is_json:
                lines = [json.dumps(finding._asdict()) for finding in findings]
            else:
                lines = [str(finding) for finding in findings]
            with suspend_progress_bars():
                print("\n".join(lines), flush=True)
    print(validator.format_summary(), file=sys.stderr if is_json else sys.stdout)
    if validator.error_count or (args.strict and validator.warning_count):
        return EXIT_DATA_ERROR
    return EXIT_SUCCESS


def _build_parser() -> argparse.ArgumentParser:
    parser = create_command_parser("validate", _DESCRIPTION, _EXAMPLES)
    parser.add_argument("--strict", action="store_true", help="also exit with 1 on a warning")
    parser.add_argument(
        "--all", action="store_true", help="list every finding, as --report json does"
    )
    add_report_flag(parser)
    add_read_flags(parser, includes_on_error=False)
    add_selection_flags(parser)
    return parser
