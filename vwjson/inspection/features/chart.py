"""The chart of `vwjson stats --per-feature --chart`: a panel for each of the largest changes."""

import math
import warnings
from typing import IO, TYPE_CHECKING

import numpy as np

from vwjson.errors import escape_unprintable, import_extra
from vwjson.inspection.features.changes import Change, find_changes
from vwjson.inspection.features.table import FeatureTable
from vwjson.inspection.features.text import describe_change
from vwjson.inspection.groups import GroupBy

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_PANELS = 8
_MAX_TICKS = 4
_MAX_MARKED_POINTS = 60
_MAX_NAME_LENGTH = 40
_MAX_TICK_LENGTH = 18
_LINE_COLOR = "#08519c"
_CHANGE_COLOR = "#d94801"


def save_change_chart(table: FeatureTable, by: GroupBy, file: IO[bytes], format: str) -> None:
    """Draw the largest changes in `table`, and write the image to `file` as "png" or "svg"."""
    figure_module = import_extra("matplotlib.figure", "chart")
    all_changes = find_changes(table)
    changes = all_changes[:_MAX_PANELS]
    column_count = 2 if len(changes) > 1 else 1
    row_count = math.ceil(len(changes) / column_count)
    figure = figure_module.Figure(
        figsize=(11, 0.6 + 2.3 * row_count), dpi=140, layout="constrained"
    )
    if not changes:
        title = f"No feature has a large change between {by}s"
    elif len(changes) < len(all_changes):
        title = f"The {len(changes)} largest of {len(all_changes):,} feature changes, by {by}"
    else:
        title = f"Feature changes by {by}, largest first"
    figure.suptitle(title, x=0.01, horizontalalignment="left", fontweight="bold", fontsize=13)
    for number, change in enumerate(changes, start=1):
        axes = figure.add_subplot(row_count, column_count, number)
        _draw_change(axes, change, table.compared_group_names)
    with warnings.catch_warnings():
        # A character that the font lacks is drawn as a box.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(file, format=format)


def _draw_change(axes: Axes, change: Change, group_names: list[str]) -> None:
    series = 100 * change.series if change.statistic.is_fraction else change.series
    marker_size = 4 if len(series) <= _MAX_MARKED_POINTS else 1.5
    axes.plot(series, color=_LINE_COLOR, marker="o", markersize=marker_size, clip_on=False)
    axes.plot(
        change.group_index,
        series[change.group_index],
        color=_CHANGE_COLOR,
        marker="o",
        markersize=8,
        clip_on=False,
    )
    name = _format_label(change.name, _MAX_NAME_LENGTH)
    group_name = _format_label(group_names[change.group_index], _MAX_TICK_LENGTH)
    title = f"{name}\n{group_name}: {describe_change(change).replace('->', '→')}"
    axes.set_title(title, loc="left", fontsize=10, parse_math=False)
    label = change.statistic.value
    axes.set_ylabel(f"{label}, %" if change.statistic.is_fraction else label, fontsize=9)
    axes.update_datalim([(0, 0)])
    axes.set_xlim(-0.5, len(series) - 0.5)
    ticks = np.arange(0, len(series), math.ceil(len(series) / _MAX_TICKS)).tolist()
    tick_labels = [_format_label(group_names[index], _MAX_TICK_LENGTH) for index in ticks]
    axes.set_xticks(ticks, tick_labels, parse_math=False)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.tick_params(labelsize=8)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="y", color="#e6e6e6")


def _format_label(text: str, max_length: int) -> str:
    """Escape `text`, and keep only its end if it is longer than `max_length`."""
    text = escape_unprintable(text)
    return text if len(text) <= max_length else f"…{text[1 - max_length :]}"
