"""A series against time or row order, with limits and shaded episodes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import cycle, pairwise
from typing import Any

import numpy as np
import pandas as pd

from pcakit.charts.axes import convert_to_days, is_time_index, pad_spans
from pcakit.charts.chart import Axis, Bands, Chart, Dash, Grid, Line, Mark, Points, Rule
from pcakit.charts.palette import GRAY, RED
from pcakit.charts.text import join_sentences, truncate_names
from pcakit.runtime.arrays import Array

MAX_LINE_POINTS = 4000
MAX_MARKED_POINTS = 60  # a shorter series has a marker on every value
MAX_EPISODES = 500  # above it, the closest are merged
LIMIT_STYLES: list[tuple[str, Dash]] = [(GRAY, "dash"), (RED, "dashdot"), (GRAY, "dot")]


def select_extrema(values: Array) -> Array:
    """The indices to draw: all, or the minimum and maximum of equal runs, so that peaks stay."""
    if len(values) <= MAX_LINE_POINTS:
        return np.arange(len(values))
    edges = np.linspace(0, len(values), MAX_LINE_POINTS // 2 + 1).astype(int).tolist()
    indices = []
    for start, stop in pairwise(edges):
        run = values[start:stop]
        is_missing = np.isnan(run)
        indices.append(start + np.where(is_missing, np.inf, run).argmin())
        indices.append(start + np.where(is_missing, -np.inf, run).argmax())
    return np.unique(indices)


def build_series_chart(
    x: Any,
    values: Array,
    *,
    title: str,
    y_title: str,
    x_title: str = "",
    limits: Mapping[str, float] | None = None,
    episodes: Sequence[tuple[Any, Any]] = (),
    episode_name: str = "Alarm",
    names: Any = None,
    caption: str = "",
) -> Chart:
    """`x` holds datetimes or numbers, and each of `episodes` is a first and a last `x`.
    `limits` maps legend names to upper limits; values above the lowest have markers. `names`
    appear in tooltips."""
    x, values = pd.Index(x), np.asarray(values, float)
    is_time = is_time_index(x)

    def convert(positions: Any) -> Array:
        return convert_to_days(positions) if is_time else np.asarray(positions, float)

    drawn = select_extrema(values)
    if len(drawn) < len(values):
        caption = join_sentences(
            caption, f"The line joins the local minima and maxima of {len(values):,} values."
        )
    drawn = drawn[np.argsort(convert(x[drawn]), kind="stable")]
    positions, y = convert(x[drawn]), np.where(np.isfinite(values[drawn]), values[drawn], np.nan)
    hover = None if names is None else np.array(truncate_names(pd.Index(names)[drawn], 40), object)
    is_short = len(y) <= MAX_MARKED_POINTS
    line = Line(positions, y, width=1.05, has_markers=is_short)
    marks: list[Mark] = [line if hover is None else replace(line, hover=hover.tolist())]
    limits = {name: limit for name, limit in (limits or {}).items() if np.isfinite(limit)}
    for (name, limit), (color, dash) in zip(limits.items(), cycle(LIMIT_STYLES)):
        marks.append(Rule("y", limit, name, color, dash))
    if (is_above := y > min(limits.values(), default=np.inf)).any():
        above_names = None if hover is None else hover[is_above].tolist()
        size = 5.0 if is_short else 3.0
        marks.append(
            Points(positions[is_above], y[is_above], color=RED, size=size, hover=above_names)
        )
    x_span = pad_spans([(np.nanmin(positions), np.nanmax(positions))])[0]
    if len(episodes):
        starts, ends = (convert(list(bounds)) for bounds in zip(*episodes, strict=True))
        marks.insert(0, _build_bands(starts, ends, x_span[1] - x_span[0], episode_name))
    extent = np.hstack([0.0, y, *limits.values()])
    return Chart(
        title,
        Axis(x_title or ("Time" if is_time else "Row"), x_span, None, not is_time, is_time),
        Axis(y_title, pad_spans([(np.nanmin(extent), np.nanmax(extent))])[0]),
        marks,
        caption,
        size=(5.4, 1.9),
    )


def _build_bands(starts: Array, ends: Array, axis_length: float, name: str) -> Bands:
    """Widened, so that an episode of one row is visible, and merged where they then overlap."""
    margin = axis_length / (2 * MAX_EPISODES)
    order = np.argsort(starts)
    starts, ends = starts[order] - margin, np.maximum.accumulate(ends[order]) + margin
    is_separate = starts[1:] > ends[:-1]
    return Bands(starts[np.append(True, is_separate)], ends[np.append(is_separate, True)], name)


def stack_charts(title: str, charts: Sequence[Chart], caption: str = "") -> Grid:
    """Charts of one x axis, one above the other."""
    rows = [[replace(chart, title="")] for chart in charts]
    return Grid(title, rows, caption or charts[0].caption, shared_axes=True)
