"""The entry point of the `vwjson` command, which dispatches to a module in `commands/`."""

import argparse
import errno
import io
import logging
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import NoReturn

from vwjson import __version__
from vwjson.cli.reporting import (
    EXIT_BROKEN_PIPE,
    EXIT_DATA_ERROR,
    EXIT_INTERRUPTED,
    EXIT_SIGNAL_BASE,
    EXIT_USAGE_ERROR,
)
from vwjson.concurrency.signals import handle_termination_signals
from vwjson.errors import ParseError, describe_exception

COMMANDS = {
    "stats": "compute the statistics of a log",
    "validate": "list every bad line and suspicious label",
    "explain": "list an event's features, or a model's largest weights",
    "schema": "print the JSON Schema of ujson",
    "migrate": "rewrite DSJSON or legacy JSON as ujson",
    "convert": "write a log in another format",
    "vw": "run Vowpal Wabbit on ujson",
    "bench": "time vwjson against VW's parser on your file",
    "gate": "run as a backend of GATE's Learning Framework",
}

_USAGE_ERRORS = (
    ValueError,
    ModuleNotFoundError,
    FileNotFoundError,
    FileExistsError,
    IsADirectoryError,
    NotADirectoryError,
)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command with `argv` (default: `sys.argv[1:]`), and return its exit status."""
    _replace_closed_streams()
    arguments = list(sys.argv[1:] if argv is None else argv)
    command = _build_parser().parse_args(arguments[:1]).command
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with handle_termination_signals(_exit_on_signal), _log_to_stderr():
            exit_status: int = import_module(f"vwjson.cli.commands.{command}").main(arguments[1:])
        sys.stdout.flush()
    except BrokenPipeError:
        _discard_stdout()
        return EXIT_BROKEN_PIPE
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    except (*_USAGE_ERRORS, OSError, MemoryError) as error:
        print(f"vwjson {command}: {describe_exception(error)}", file=sys.stderr)
        if getattr(error, "errno", None) in (errno.EBADF, errno.ENOSPC):
            _discard_stdout()
        is_usage_error = isinstance(error, _USAGE_ERRORS) and not isinstance(error, ParseError)
        return EXIT_USAGE_ERROR if is_usage_error else EXIT_DATA_ERROR
    return exit_status


def _exit_on_signal(signal_number: int) -> NoReturn:
    """Raise `SystemExit`, so that temporary files are removed and a VW subprocess is terminated."""
    sys.exit(EXIT_SIGNAL_BASE + signal_number)


@contextmanager
def _log_to_stderr() -> Iterator[None]:
    """Print the library's log messages of level INFO and above while the context is active."""
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("vwjson: %(message)s"))
    logger = logging.getLogger("vwjson")
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


def _replace_closed_streams() -> None:
    """Replace each closed standard stream, which Python sets to None, with the null device.

    stdin and stdout are opened for the opposite access, so that reading or writing data fails
    with `EBADF`. Messages to stderr are discarded.
    """
    for name, access, mode in (
        ("stdin", os.O_WRONLY, "r"),
        ("stdout", os.O_RDONLY, "w"),
        ("stderr", os.O_WRONLY, "w"),
    ):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, access), mode))


def _discard_stdout() -> None:
    """Redirect stdout to the null device, so that Python's flush at exit does not fail again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _build_parser() -> argparse.ArgumentParser:
    command_list = "\n".join(f"  {name:<10}{summary}" for name, summary in COMMANDS.items())
    parser = argparse.ArgumentParser(
        prog="vwjson",
        description=f"Read, check and migrate Vowpal Wabbit data.\n\ncommands:\n{command_list}",
        epilog=(
            "Each command has --help, with examples.\n"
            "Exit status: 0 success, 1 data error, 2 usage error."
        ),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND", help="one of the above")
    parser.add_argument("--version", action="version", version=f"vwjson {__version__}")
    return parser
