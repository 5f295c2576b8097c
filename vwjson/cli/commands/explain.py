"""`vwjson explain`."""

import argparse
import json
from collections import defaultdict
from collections.abc import Sequence

from vwjson.cli.arguments import create_command_parser
from vwjson.cli.flags import add_read_flags, add_report_flag, build_read_options
from vwjson.cli.reporting import EXIT_SUCCESS, print_diagnostic, report_bad_lines
from vwjson.cli.selection import add_selection_flags
from vwjson.counters import ReadCounters
from vwjson.errors import escape_unprintable
from vwjson.inspection.explanation import Feature, Name, explain, find_names
from vwjson.model.model import Model
from vwjson.model.naming import Contribution, Weight
from vwjson.scan.options import ReadOptions, resolve_options
from vwjson.terminal import FormattedNumber, format_table

_DESCRIPTION = (
    "List each feature of one event with its namespace, name, index and value. With --index, "
    "list every name in the data that maps to an index; pass the model's hashing flags. With -i "
    "MODEL, list each feature's contribution to the event's scores, or with --top, the largest "
    "weights and their names."
)
_EXAMPLES = """
    vwjson explain day1.json.gz --line 1200
    echo '{"User": {"device": "phone"}}' | vwjson explain - --chain_hash
    vwjson explain logs/ -i day1.model --top 20
    vwjson explain logs/ -b 22 --index 175438,92594 --report json
"""


def main(argv: list[str]) -> int:
    args = _build_parser().parse_intermixed_args(argv)
    options = build_read_options(args)
    if args.index is not None:
        _explain_indices(args, options)
    elif args.top is not None:
        _explain_top_weights(args, options)
    else:
        _explain_event(args, options)
    return EXIT_SUCCESS


def _explain_indices(args: argparse.Namespace, options: ReadOptions) -> None:
    counters = ReadCounters()
    names = find_names(args.sources, args.index, resolve_options(**options), counters)
    if names:
        _print_rows(names, args.report)
    unmatched_indices = sorted(set(args.index) - {name.index for name in names})
    if unmatched_indices:
        print_diagnostic(f"no name in the data maps to {', '.join(map(str, unmatched_indices))}")
    report_bad_lines(counters)


def _explain_top_weights(args: argparse.Namespace, options: ReadOptions) -> None:
    if not args.model:
        raise ValueError("--top requires a model; pass -i MODEL")
    counters = ReadCounters()
    weights = Model(args.model).find_top_weights(args.sources, args.top, options, counters)
    _print_rows(weights, args.report)
    report_bad_lines(counters)


def _explain_event(args: argparse.Namespace, options: ReadOptions) -> None:
    model = _load_model_if_supported(args.model) if args.model else None
    if model is None:
        features = explain(args.sources, line=args.line, event=args.event, **options)
        _print_rows(features, args.report)
        return
    contributions = model.explain(args.sources, line=args.line, event=args.event, **options)
    _print_rows(contributions, args.report)
    if contributions and args.report == "text":
        print()
        print("\n".join(_format_score_table(contributions)))


def _load_model_if_supported(path: str) -> Model | None:
    """Return the model, or print the reason and return None if its weights cannot be used."""
    try:
        return Model(path)
    except ValueError as error:
        print_diagnostic(f"{escape_unprintable(str(error))}; only its hashing is used")
        return None


def _print_rows(rows: Sequence[Feature | Name | Weight | Contribution], report_format: str) -> None:
    """Print an `Explanation` as a table, or as one JSON object per line."""
    if report_format == "json":
        for row in rows:
            print(json.dumps(row._asdict()))
    else:
        print(rows)


def _format_score_table(contributions: list[Contribution]) -> list[str]:
    """Return the lines of a table of the total score for each row and class."""
    scores: defaultdict[tuple[int, str], float] = defaultdict(float)
    for contribution in contributions:
        label = "" if contribution.label is None else str(contribution.label)
        scores[contribution.row, label] += contribution.adds
    class_title = "" if contributions[0].label is None else "class"
    cells = [
        (row, label, FormattedNumber(f"{score:.6g}")) for (row, label), score in scores.items()
    ]
    return format_table(("row", class_title, "score"), cells)


def _parse_indices(text: str) -> list[int]:
    try:
        return [int(item) for item in text.replace(",", " ").split()]
    except ValueError:
        message = f"must be a comma-separated list of integers, got {text!r}"
        raise argparse.ArgumentTypeError(message) from None


def _build_parser() -> argparse.ArgumentParser:
    parser = create_command_parser("explain", _DESCRIPTION, _EXAMPLES)
    group = parser.add_mutually_exclusive_group()
    group.add_argument("--line", type=int, metavar="N", help="the event that starts on this line")
    group.add_argument(
        "--event", type=int, metavar="N", help="the event at this 0-based index (default: 0)"
    )
    group.add_argument(
        "--index",
        type=_parse_indices,
        action="extend",
        metavar="I,J",
        help="the indices to look up",
    )
    group.add_argument(
        "--top", type=int, metavar="N", help="with -i: the N largest weights, with their names"
    )
    add_report_flag(parser)
    add_read_flags(parser)
    add_selection_flags(parser)
    return parser
