"""The argparse configuration that the commands share."""

import argparse
import textwrap
from typing import Any, Protocol, override


class ArgumentContainer(Protocol):
    """An argument parser or an argument group. argparse has no public type for both."""

    def add_argument(self, *names: str, **options: Any) -> argparse.Action: ...


class _CommandParser(argparse.ArgumentParser):
    @override
    def parse_known_intermixed_args(self, args: Any = None, namespace: Any = None) -> Any:
        # argparse would parse a value such as --cb_adf as a flag, unless "=" joins it to --vw-args.
        remaining = iter(args)
        joined = [
            f"{argument}={next(remaining, '')}" if argument == "--vw-args" else argument
            for argument in remaining
        ]
        return super().parse_known_intermixed_args(joined, namespace)


def create_command_parser(name: str, description: str, examples: str) -> argparse.ArgumentParser:
    """Return an empty parser for `vwjson NAME`, whose help ends with `examples`."""
    return _CommandParser(
        prog=f"vwjson {name}",
        description=textwrap.fill(description, 79),
        epilog="examples:\n" + textwrap.indent(textwrap.dedent(examples).strip(), "  "),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )


def add_list_flag(container: ArgumentContainer, flag: str, help_text: str) -> None:
    """Add a repeatable flag whose value is a comma-separated list."""
    container.add_argument(flag, action="extend", type=split_list, metavar="A,B", help=help_text)


def split_list(text: str) -> list[str]:
    """Return the nonempty items of a comma-separated list."""
    return [item.strip() for item in text.split(",") if item.strip()]
