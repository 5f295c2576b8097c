"""The `--chart` flag that commands share."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple

from vwjson.errors import check_choice, import_extra
from vwjson.sources.protection import InputSet
from vwjson.sources.types import SourceList
from vwjson.storage.atomic_write import open_atomic_output


class ChartOutput(NamedTuple):
    file: IO[bytes]
    format: str  # "png" or "svg"


def add_chart_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--chart", type=Path, metavar="IMAGE", help="also write a .png or .svg file"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace IMAGE if it exists")


@contextmanager
def open_chart_output(
    args: argparse.Namespace, sources: SourceList
) -> Iterator[ChartOutput | None]:
    """Open the file of `--chart`, or yield None. Enter it before reading, to fail early."""
    if args.chart is None:
        yield None
        return
    check_choice("the suffix of --chart", args.chart.suffix, (".png", ".svg"))
    import_extra("matplotlib", "chart")
    InputSet(sources).reject_outputs([str(args.chart)])
    with open_atomic_output(str(args.chart), args.overwrite) as file:
        yield ChartOutput(file, args.chart.suffix.removeprefix("."))
