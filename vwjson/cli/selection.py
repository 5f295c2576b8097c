"""The flags that build a `Select`."""

import argparse
from typing import Final, get_args

from vwjson.cli.mapping import get_copied_names
from vwjson.cli.value_lists import parse_value_lists
from vwjson.filters.select import RewardAggregation, Select, SelectArguments
from vwjson.formats.base import Format
from vwjson.formats.records.format import Records
from vwjson.labels.registry import label_types

SELECTION_SWITCHES = ("dedupe",)
SELECTION_FLAGS = (
    "since",
    "until",
    "rewards",
    "reward-window",
    "default-reward",
    "sample",
    "sample-key",
    "where",
    "exclude",
    "only-label-type",
)
# The argparse destinations that are passed on unchanged, as the arguments of the same name.
_PASS_THROUGH_ARGUMENTS: Final = (
    "since",
    "until",
    "dedupe",
    "rewards",
    "reward_window",
    "sample",
    "sample_key",
    "only_label_type",
)


def add_selection_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("selection (see also --drop and --meta)")
    group.add_argument(
        "--since", metavar="TIME", help="the earliest Timestamp, as 2026-05-04 or an ISO 8601 time"
    )
    group.add_argument("--until", metavar="TIME", help="the exclusive upper bound of Timestamp")
    group.add_argument(
        "--dedupe", action="store_true", default=None, help="keep the first event of each EventId"
    )
    group.add_argument(
        "--rewards",
        choices=get_args(RewardAggregation),
        help="join late rewards with this aggregation",
    )
    group.add_argument(
        "--reward-window", metavar="TIME", help="the maximum reward delay, such as 10m, 4h or 2d"
    )
    group.add_argument(
        "--default-reward",
        metavar="R",
        help="the reward of an event without a cost or a reward: a number or none (default: 0)",
    )
    group.add_argument(
        "--sample",
        type=_parse_sample_range,
        metavar="SHARE",
        help="a fraction such as 0.1, or a range such as 0.8:1",
    )
    group.add_argument(
        "--sample-key", metavar="NAME", help="sample by this key, such as 'User|id', not by EventId"
    )
    group.add_argument(
        "--where",
        action="append",
        metavar="NAME=A,B",
        help="keep the events in which this field has one of these values; NAME=@FILE reads them "
        "from a file, one on each line",
    )
    group.add_argument(
        "--exclude", action="append", metavar="NAME=A,B", help="remove such events instead"
    )
    group.add_argument(
        "--only-label-type",
        choices=list(label_types()),
        metavar="TYPE",
        help="remove the events that have a label of any other type",
    )


def build_select(args: argparse.Namespace, format: Format | str | None) -> Select | None:
    """Return the selection that the flags describe, or None if none of them was passed.

    A command may omit the selection flags. `format` has taken its share of `--meta`.
    """
    arguments: SelectArguments = {}
    if args.drop:
        arguments["drop"] = args.drop
    if copied_names := get_copied_names(args):
        arguments["meta"] = copied_names
    for flag in ("where", "exclude"):
        if assignments := getattr(args, flag, None):
            arguments[flag] = parse_value_lists(f"--{flag}", assignments)
    for name in _PASS_THROUGH_ARGUMENTS:
        if (value := getattr(args, name, None)) is not None:
            arguments[name] = value
    if (default_reward := getattr(args, "default_reward", None)) is not None:
        arguments["default_reward"] = _parse_default_reward(default_reward)
    mapped_paths = format.optional if isinstance(format, Records) else ()
    field_names = {*(args.drop or ()), *copied_names, arguments.get("sample_key")}
    field_names.update(arguments.get("where") or (), arguments.get("exclude") or ())
    optional_names = [
        name for name in args.optional or () if name in field_names or name not in mapped_paths
    ]
    if optional_names:
        arguments["optional"] = optional_names
    return Select(**arguments) if arguments else None


def _parse_sample_range(text: str) -> tuple[float, float]:
    """Parse "END", "START:END" or "START,END"."""
    start, _, end = text.replace(",", ":").rpartition(":")
    try:
        return float(start or 0), float(end)
    except ValueError:
        message = f"must be a fraction such as 0.1 or a range such as 0.8:1, got {text!r}"
        raise argparse.ArgumentTypeError(message) from None


def _parse_default_reward(text: str) -> float | None:
    if text.lower() == "none":
        return None
    try:
        return float(text)
    except ValueError:
        raise ValueError(f"--default-reward must be a number or none, got {text!r}") from None
