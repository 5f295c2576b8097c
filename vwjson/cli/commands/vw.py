"""`vwjson vw`."""

import argparse
import os
import sys
from functools import partial

from vwjson.bridge.run import run_vw
from vwjson.cli.arguments import create_command_parser
from vwjson.cli.flags import add_format_flags, add_input_flags, build_read_options
from vwjson.cli.mapping import MAPPING_FLAGS, add_mapping_flags
from vwjson.cli.reporting import (
    EXIT_SUCCESS,
    describe_changed_tags,
    print_diagnostic,
    report_bad_lines,
    report_unjoined_rewards,
)
from vwjson.cli.selection import SELECTION_FLAGS, SELECTION_SWITCHES, add_selection_flags
from vwjson.counters import describe_dropped_fields
from vwjson.vw.command_line import OUTPUT_FLAGS, CommandLine
from vwjson.vw.program import Program, find_vw
from vwjson.writers.conversion import Converted

_DESCRIPTION = (
    "Run Vowpal Wabbit on ujson or any other input. This command accepts VW's command line: every "
    "flag that is not listed here is passed to VW. --passes does not require -c."
)
_EXAMPLES = """
    vwjson vw --json --ujson -d day1.json.gz --cb_explore_adf -q :: -f day1.model
    vwjson vw -d day2.json -t -i day1.model -p day2.predictions
    vwjson vw -d logs/ --format records --label clicked --categorical user.id -f clicks.model
    cat clicks.json | vwjson vw --passes 5 -f clicks.model
"""

# The flags that vwjson parses itself. A switch takes no value, and each of the others takes one.
_VWJSON_SWITCHES = ("json", "ujson", "dsjson", "help", *SELECTION_SWITCHES)
_VWJSON_VALUE_FLAGS = (
    "vw",
    "format",
    "label-type",
    "on-error",
    "threads",
    "max-event-bytes",
    *MAPPING_FLAGS,
    *SELECTION_FLAGS,
)
# These are not passed on either, because vwjson reads the input and always creates a cache.
_VW_INPUT_SWITCHES = ("no_stdin", "cache", "kill_cache", "compressed")
_CONSUMED_SWITCHES = (*_VWJSON_SWITCHES, *_VW_INPUT_SWITCHES)
_IGNORE_FEATURES_FLAG = "ignore_features_dsjson_experimental"
_PATH_FLAGS = ("data", "initial_regressor", "vw", *OUTPUT_FLAGS)
_VALUE_COUNTS = {
    "": 0,  # The arguments before the first flag.
    **dict.fromkeys(_CONSUMED_SWITCHES, 0),
    **dict.fromkeys(_VWJSON_VALUE_FLAGS, 1),
}


def main(argv: list[str]) -> int:
    flags, positional_paths = CommandLine.parse(argv).split_positional(_VALUE_COUNTS)
    # VW has an --id too, for the model, which it keeps unless the input is records.
    is_records = "records" in flags.get_values("format")
    value_flags = [name for name in _VWJSON_VALUE_FLAGS if name != "id" or is_records]
    args = _build_parser().parse_args(
        flags.select_flags(*_VWJSON_SWITCHES, *value_flags).to_arguments()
    )
    # As in VW, an ignored feature may be absent, and a bare name is in the default namespace.
    ignored_features = [
        name if "|" in name else f"|{name}" for name in flags.get_values(_IGNORE_FEATURES_FLAG)
    ]
    args.drop = [*(args.drop or ()), *ignored_features]
    args.optional = [*(args.optional or ()), *ignored_features]
    program = find_vw(path=args.vw)
    if "version" in flags:
        print(program.get_output("--version"), end="")
        return EXIT_SUCCESS

    flags, input_paths = _extract_input_paths(flags, positional_paths, program)
    if "cache_file" in flags:
        print_diagnostic(
            "--cache_file is neither read nor written; `vwjson convert` writes a persistent cache"
        )
    if "strict_parse" in flags and args.on_error == "skip":
        raise ValueError("--strict_parse cannot be used with --on-error skip")

    vw_flags = flags.exclude_flags(
        "data", "cache_file", _IGNORE_FEATURES_FLAG, *_CONSUMED_SWITCHES, *value_flags
    )
    options = build_read_options(args)
    on_written = partial(_report_conversion, is_quiet="quiet" in flags)
    run_vw(program, vw_flags, input_paths, options, on_written, print_diagnostic)
    return EXIT_SUCCESS


def _extract_input_paths(
    flags: CommandLine, positional_paths: list[str], program: Program
) -> tuple[CommandLine, list[str]]:
    """Return `flags` without positional arguments, and all input paths; "-" is standard input."""
    if "data" in flags and not flags.get_values("data"):
        raise ValueError("-d requires a file, directory or URL, got no value")
    input_paths = [*positional_paths, *flags.get_values("data")]
    # Only VW's help distinguishes a flag's value from a path that follows a switch. Running VW is
    # slow, so its help is read only if such a path is plausible.
    if not input_paths or any(map(os.path.exists, flags.exclude_flags(*_PATH_FLAGS).get_values())):
        flags, remaining_paths = flags.split_positional(program.get_value_counts())
        input_paths += remaining_paths
    if input_paths:
        return flags, input_paths
    if "cache_file" in flags or "no_stdin" in flags or sys.stdin.isatty():
        raise ValueError(
            "there is no input: pass -d SRC or pipe data to standard input; "
            "to read a cache, run VW directly"
        )
    return flags, ["-"]


def _report_conversion(result: Converted, *, is_quiet: bool) -> None:
    """Report the lines that were skipped or changed when the cache was written."""
    report_bad_lines(result)
    report_unjoined_rewards(result)
    skipped_counts = [
        f"{line_count:,} ({reason})"
        for reason, line_count in result.skipped.items()
        if reason != "error"
    ]
    details = []
    if skipped_counts:
        details.append(f"lines left out: {', '.join(skipped_counts)}")
    if result.changed_tags:
        details.append(describe_changed_tags(result.changed_tags))
    if result.dropped_fields:
        details.append(describe_dropped_fields(result.dropped_fields))
    if details and not is_quiet:
        print_diagnostic("; ".join([f"{result.events:,} events for VW", *details]))


def _build_parser() -> argparse.ArgumentParser:
    parser = create_command_parser("vw", _DESCRIPTION, _EXAMPLES)
    parser.usage = "vwjson vw [-d SRC...] [FLAGS OF VW...]"
    parser.add_argument(
        "-d", "--data", nargs="+", metavar="SRC", help="files, directories or URLs (default: stdin)"
    )
    parser.add_argument(
        "--vw", metavar="PROGRAM", help="default: the vowpalwabbit package, or else vw on PATH"
    )
    group = parser.add_argument_group("reading")
    add_format_flags(group)
    add_input_flags(group)
    add_mapping_flags(parser)
    add_selection_flags(parser)
    return parser
