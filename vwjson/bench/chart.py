"""A bar chart of speed-ups."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, NamedTuple

from vwjson.errors import import_extra

GREY = "#7f7f7f"
LIGHT_BLUE = "#6baed6"
DARK_BLUE = "#08519c"


class Series(NamedTuple):
    name: str
    color: str
    values: Sequence[float]  # One value per group.


@dataclass(frozen=True)
class Chart:
    title: str
    axis_label: str
    groups: Sequence[str]
    series: Sequence[Series]

    def save(self, file: Path | IO[bytes], format: str = "png") -> None:
        figure_module = import_extra("matplotlib.figure", "chart")
        figure = figure_module.Figure(figsize=(10, 4.2), dpi=160, layout="constrained")
        axes = figure.subplots()
        bar_width = 0.84 / len(self.series)
        for series_index, series in enumerate(self.series):
            offset = (series_index - (len(self.series) - 1) / 2) * bar_width
            positions = [group_index + offset for group_index in range(len(self.groups))]
            bars = axes.bar(positions, series.values, bar_width * 0.92, color=series.color)
            bars.set_label(series.name)
            axes.bar_label(bars, fmt="%.1f", fontsize=8, padding=2, color="#333333")
        axes.set_xticks(range(len(self.groups)), self.groups, parse_math=False)
        axes.set_ylabel(self.axis_label)
        axes.set_title(self.title, loc="left", fontweight="bold", pad=12)
        axes.spines[["top", "right", "left"]].set_visible(False)
        axes.tick_params(length=0)
        axes.grid(axis="y", color="#e6e6e6")
        axes.set_axisbelow(True)
        axes.margins(x=0.02, y=0.08)
        figure.legend(loc="outside lower center", ncols=len(self.series), frameon=False)
        figure.savefig(file, format=format)
