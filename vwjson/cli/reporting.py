"""The exit statuses and diagnostic messages that the commands share."""

import sys

from vwjson.counters import ReadCounters, describe_unjoined_rewards
from vwjson.terminal import format_plural

EXIT_SUCCESS = 0
EXIT_DATA_ERROR = 1
EXIT_USAGE_ERROR = 2
# A shell reports termination by a signal as this value plus the signal number.
EXIT_SIGNAL_BASE = 128
EXIT_INTERRUPTED = 130  # SIGINT
EXIT_BROKEN_PIPE = 141  # SIGPIPE

_MAX_PRINTED_ERRORS = 10


def print_diagnostic(message: str) -> None:
    print(f"vwjson: {message}", file=sys.stderr)


def report_bad_lines(counters: ReadCounters) -> None:
    """Print the first errors and the number of skipped bad lines to stderr."""
    for error in counters.errors[:_MAX_PRINTED_ERRORS]:
        print(error, file=sys.stderr)
    if bad_line_count := counters.dropped["error"]:
        print_diagnostic(f"{format_plural(bad_line_count, 'bad line')} skipped")


def report_unjoined_rewards(counters: ReadCounters) -> None:
    if counters.unjoined_rewards:
        print_diagnostic(describe_unjoined_rewards(counters.unjoined_rewards))


def describe_changed_tags(tag_count: int) -> str:
    return f"{format_plural(tag_count, 'tag')} changed for VW"
