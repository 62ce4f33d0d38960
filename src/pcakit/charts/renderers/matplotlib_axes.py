"""One chart on Matplotlib axes: its marks, ticks, titles, legend and colour bar."""

from typing import Any

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import MaxNLocator

from pcakit.charts.chart import Axis, Cells, Chart, Line, Raster
from pcakit.charts.renderers.layout import FontSizes, Panel, has_slanted_names
from pcakit.charts.renderers.matplotlib_marks import (
    create_legend_handle,
    draw_mark,
    get_color_mapping,
)
from pcakit.charts.renderers.matplotlib_theme import get_param
from pcakit.charts.text import replace_unprintable

MAX_LEGEND_ROWS = 21
TICK_STEPS = [1, 2, 5, 10]


def draw_panel(ax: Any, panel: Panel, sizes: FontSizes, is_in_grid: bool = False) -> None:
    """Everything but the labels of points, the legend and the colour bar."""
    chart = panel.chart
    twin = ax.twinx() if chart.right else None
    if chart.z:
        ax.view_init(elev=22, azim=-55)
    for mark in chart.marks:
        draw_mark(twin if isinstance(mark, Line) and mark.on_right_axis else ax, mark, chart, sizes)
    _configure_axis(ax, "x", chart.x, panel.width / (6.9 * sizes.x_tick), sizes, panel.has_x_labels)
    _configure_axis(
        ax, "y", chart.y, panel.height / (4.75 * sizes.y_tick), sizes, panel.has_y_labels
    )
    if has_slanted_names(chart, panel.width, sizes):
        for label in ax.get_xticklabels():
            label.set(rotation=45, ha="right", rotation_mode="anchor")
    if chart.right:
        _configure_axis(twin, "y", chart.right, 5, sizes)
    if chart.z:
        _configure_3d(ax, chart, chart.z, sizes)
    elif chart.equal_scales:
        ax.set_aspect("equal")
    elif chart.get_marks(Cells):
        ax.spines[:].set_visible(False)
        ax.tick_params(length=0)
        ax.grid(False)
    elif not chart.get_marks(Raster):
        for axes in (ax, twin or ax):
            axes.spines[["top"] if twin else ["top", "right"]].set_visible(False)
    if chart.title:  # a fixed y spares Matplotlib a measurement of every tick
        size, pad = (sizes.panel_title, 5) if is_in_grid else (sizes.title, 11)
        ax.set_title(replace_unprintable(chart.title), y=1, pad=pad, size=size, **_get_text_style())


def _get_text_style() -> dict[str, Any]:
    """For texts that the axes already had, which the theme's settings do not reach."""
    return {"parse_math": False, "usetex": False, "family": get_param("font.family")}


def _configure_axis(
    ax: Any, letter: str, axis: Axis, max_ticks: float, sizes: FontSizes, has_labels: bool = True
) -> None:
    target, set_limits = getattr(ax, f"{letter}axis"), getattr(ax, f"set_{letter}lim")
    tick_size = sizes.x_tick if letter == "x" else sizes.y_tick
    target.set_tick_params(labelsize=tick_size, **({} if has_labels else {"label1On": False}))
    target.get_offset_text().set(size=tick_size, visible=has_labels)
    limits, tick_count = axis.limits, int(np.clip(max_ticks + 2, 4, 9))
    if ticks := axis.ticks or list(enumerate(axis.names or ())):
        labels = [replace_unprintable(label) for _, label in ticks]
        target.set_ticks([position for position, _ in ticks], labels, **_get_text_style())
    elif axis.is_time:
        locator = AutoDateLocator(minticks=3, maxticks=max(tick_count, 7))
        target.set_major_locator(locator)
        target.set_major_formatter(ConciseDateFormatter(locator))
    elif axis.integer_ticks:
        tick_count = 15 if limits and np.ptp(limits) < 22 else tick_count
        target.set_major_locator(
            MaxNLocator(tick_count, steps=TICK_STEPS, integer=True, min_n_ticks=1)
        )
    else:
        target.set_major_locator(MaxNLocator(tick_count, steps=TICK_STEPS, min_n_ticks=3))
    if axis.names is not None:
        first, last = -0.5, len(axis.names) - 0.5
        limits = (first, last) if letter == "x" else (last, first)
        target.set_tick_params(length=0)
    if limits:
        set_limits(limits)
    if has_labels:
        title = replace_unprintable(axis.title)
        target.set_label_text(title, size=sizes.axis_title, **_get_text_style())


def _configure_3d(ax: Any, chart: Chart, z: Axis, sizes: FontSizes) -> None:
    _configure_axis(ax, "z", z, 3, sizes)
    ax.locator_params(nbins=5, min_n_ticks=2)
    ax.set_box_aspect([np.ptp(axis.limits or (0, 1)) for axis in (chart.x, chart.y, z)])
    ax.tick_params(pad=0)
    for axis in (ax.xaxis, ax.yaxis, ax.zaxis):
        axis.set_pane_color((0.5, 0.5, 0.6, 0.05))
        axis.labelpad = 0
        axis._axinfo["grid"].update(color="#80889038", linewidth=0.5)  # it has no public setter


def draw_color_bar(chart: Chart, sizes: FontSizes, **placement: Any) -> None:
    assert chart.color_bar is not None
    figure = (placement.get("ax") or placement["cax"]).figure
    color_bar = figure.colorbar(ScalarMappable(**get_color_mapping(chart.color_bar)), **placement)
    color_bar.set_label(replace_unprintable(chart.color_bar.title), size=sizes.legend_title)
    color_bar.outline.set_linewidth(0.4)
    color_bar.ax.tick_params(labelsize=sizes.y_tick)
    color_bar.ax.yaxis.get_offset_text().set_size(sizes.y_tick)
    if chart.color_bar.ticks:
        positions, labels = zip(*chart.color_bar.ticks, strict=True)
        color_bar.set_ticks(positions, labels=labels)
    else:
        color_bar.set_ticks(MaxNLocator(4, steps=TICK_STEPS))


def count_legend_columns(chart: Chart) -> int:
    return -(-len(chart.legend_marks) // MAX_LEGEND_ROWS)


def draw_legend(ax: Any, chart: Chart, sizes: FontSizes, **placement: Any) -> None:
    if not (marks := chart.legend_marks):
        return
    legend = ax.legend(
        [create_legend_handle(mark) for mark in marks],
        ["placeholder"] * len(marks),
        title=replace_unprintable(chart.legend_title) or None,
        fontsize=sizes.legend,
        title_fontsize=sizes.legend_title,
        ncols=count_legend_columns(chart),
        alignment="left",
        handlelength=1.7,
        handletextpad=0.5,
        columnspacing=0.8,
        **{"loc": "upper left", "borderaxespad": 0.2, "borderpad": 0.2} | placement,
    )
    # Set afterwards, because Matplotlib omits names that start with an underscore.
    for text, mark in zip(legend.get_texts(), marks, strict=True):
        text.set_text(replace_unprintable(mark.name))
