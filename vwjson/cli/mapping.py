"""The flags of `--format records`, and the lists of fields that every format takes."""

import argparse

from vwjson.cli.arguments import add_list_flag, split_list
from vwjson.cli.reporting import print_diagnostic
from vwjson.errors import escape_unprintable
from vwjson.filters.config import build_selection_config
from vwjson.filters.select import Select
from vwjson.formats.records.format import Records

_RECORDS_FLAGS = ("label", "weight", "tag", "time", "id", "namespaces", "categorical", "classes")
_NAME_FLAGS = ("drop", "meta", "optional")
MAPPING_FLAGS = (*_RECORDS_FLAGS, *_NAME_FLAGS)


def add_mapping_flags(parser: argparse.ArgumentParser) -> None:
    add_list_flag(
        parser,
        "--drop",
        "fields to remove from every output, such as 'User|email' or user.email; a bare name is "
        "removed wherever it occurs",
    )
    add_list_flag(
        parser,
        "--meta",
        "features to copy to the metadata, such as 'User|segment'; or with --format records, the "
        "paths of fields to keep only as metadata",
    )
    add_list_flag(parser, "--optional", "names that may be absent from the input")
    group = parser.add_argument_group(
        "with --format records (a field is named by its dotted path; list flags are repeatable)"
    )
    group.add_argument(
        "--label", metavar="PATH", help="the label; or its fields, as action=PATH,cost=PATH"
    )
    group.add_argument("--weight", metavar="PATH", help="the example's weight")
    group.add_argument("--tag", metavar="PATH", help="the example's tag")
    group.add_argument("--time", metavar="PATH", help="the event's time (default: Timestamp)")
    group.add_argument("--id", metavar="PATH", help="the event's id (default: EventId)")
    group.add_argument(
        "--namespaces", action="append", metavar="NAME=A,B", help="fields to group in a namespace"
    )
    add_list_flag(group, "--categorical", "numeric fields to treat as categories, such as ids")
    add_list_flag(group, "--classes", "the label's values in class order, starting at class 1")


def reject_records_flags(args: argparse.Namespace) -> None:
    """Raise `ValueError` if a flag was passed that only `--format records` accepts."""
    passed_flags = [name for name in _RECORDS_FLAGS if getattr(args, name) is not None]
    if passed_flags:
        raise ValueError(f"--{passed_flags[0]} requires --format records")


def build_records(args: argparse.Namespace) -> Records:
    """Return the format that the mapping flags describe. `--drop` belongs to the selection."""
    copied_names = get_copied_names(args)
    records = Records(
        label=None if args.label is None else _parse_label(args.label),
        weight=args.weight,
        tag=args.tag,
        time=args.time,
        id=args.id,
        meta=[name for name in args.meta or () if name not in copied_names],
        categorical=args.categorical or (),
        namespaces=_parse_namespaces(args.namespaces or []),
        classes=args.classes or (),
    )
    _report_dropped_paths(records, args.drop or [])
    return records.with_optional_paths(args.optional or ())


def get_copied_names(args: argparse.Namespace) -> list[str]:
    """Return the names in `--meta` that belong to `Select`, and not to `Records`."""
    return [name for name in args.meta or () if args.format != "records" or "|" in name]


def _report_dropped_paths(records: Records, dropped_names: list[str]) -> None:
    """Say which of the fields that other flags keep are removed by `--drop`."""
    selection = build_selection_config(Select(drop=dropped_names), records)
    mapping = records.with_selection(selection).mapping
    for path, arguments in mapping.arguments_by_path.items():
        if arguments[-1] not in ("time", "id") and not mapping.is_column_needed(path):
            print_diagnostic(
                escape_unprintable(f"--drop removes {path}, although --{arguments[-1]} names it")
            )


def _parse_label(text: str) -> str | dict[str, str]:
    if "=" not in text:
        return text
    return dict(
        _split_assignment(item, flag="--label", syntax="FIELD=PATH") for item in split_list(text)
    )


def _parse_namespaces(values: list[str]) -> dict[str, list[str]]:
    namespaces: dict[str, list[str]] = {}
    for value in values:
        name, paths = _split_assignment(value, flag="--namespaces", syntax="NAME=PATH,PATH")
        namespaces.setdefault(name, []).extend(split_list(paths))
    return namespaces


def _split_assignment(text: str, *, flag: str, syntax: str) -> tuple[str, str]:
    """Split "NAME=VALUE". `flag` and `syntax` are for the error message."""
    name, _, value = text.partition("=")
    if not (name.strip() and value.strip()):
        raise ValueError(f"{flag} must have the form {syntax}, got {text!r}")
    return name.strip(), value.strip()
