"""A suite's results, and their Markdown format."""

import platform
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib import metadata
from typing import NamedTuple

import vwjson
from benchmarks.settings import Settings
from vwjson.bench.chart import Chart
from vwjson.concurrency.resources import describe_machine

PACKAGES = (
    *"vowpalwabbit numpy pysimdjson orjson scikit-learn scipy torch".split(),
    *"isal pyarrow polars duckdb".split(),
)
DECIMALS_BY_UNIT = {"x": 2, " ms": 1}


def format_value(value: float, unit: str = "x") -> str:
    return f"{value:,.{DECIMALS_BY_UNIT.get(unit, 0)}f}{unit}"


def format_thread_count(thread_count: int) -> str:
    return "1 thread" if thread_count == 1 else f"{thread_count} threads"


class Metric(NamedTuple):
    """One row of a summary table."""

    name: str
    value: float
    unit: str = "x"

    def __str__(self) -> str:
        return format_value(self.value, self.unit)


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    note: str = ""


@dataclass(frozen=True)
class Result:
    tables: Sequence[Table]
    chart: Chart | None = None


def make_summary_table(metrics: Iterable[Metric], note: str = "") -> Table:
    return Table("Summary", ["", "Measured"], [(metric.name, metric) for metric in metrics], note)


def format_report(suite_name: str, result: Result, settings: Settings) -> str:
    parts = [f"# Benchmark: {suite_name}"]
    for table in result.tables:
        parts += [f"## {table.title}", _format_table(table), table.note]
    parts.append(
        f"Times are the best of {settings.repeat_count}. "
        f"{describe_machine()}.\n{_format_versions()}."
    )
    return "\n\n".join(filter(None, parts)) + "\n"


def _format_table(table: Table) -> str:
    """Return a Markdown table whose cells are padded to align in a terminal."""
    rows = [[str(cell) for cell in row] for row in (table.header, *table.rows)]
    name_width, *value_widths = (max(3, *map(len, column)) for column in zip(*rows, strict=True))
    rows.insert(1, ["-" * name_width, *("-" * (width - 1) + ":" for width in value_widths)])
    padded_rows = (
        [name.ljust(name_width), *map(str.rjust, cells, value_widths, strict=True)]
        for name, *cells in rows
    )
    return "\n".join(f"| {' | '.join(cells)} |" for cells in padded_rows)


def _format_versions() -> str:
    versions = [f"Python {platform.python_version()}", f"vwjson {vwjson.__version__}"]
    for package in PACKAGES:
        try:
            versions.append(f"{package} {metadata.version(package)}")
        except metadata.PackageNotFoundError:
            versions.append(f"{package} not installed")
    return ", ".join(versions)
