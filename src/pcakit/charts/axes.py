"""Axis limits, and the axes of maps and of series."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from pcakit.charts.chart import Axis, Chart, Line, Mark, Points, Rule, Span, get_coordinates
from pcakit.charts.palette import PALE
from pcakit.runtime.arrays import Array

ORIGIN = (Rule("x", 0, "", PALE, "solid", 0.6), Rule("y", 0, "", PALE, "solid", 0.6))


def pad_spans(spans: Sequence[Span], min_ratio: float = 0) -> list[Span]:
    """`spans` with a margin, each at least `min_ratio` times as wide as the widest."""
    widest = max(high - low for low, high in spans) or 1.0
    radii = [max(high - low, min_ratio * widest) / 2 + 0.06 * widest for low, high in spans]
    centers = [(low + high) / 2 for low, high in spans]
    return [(mid - radius, mid + radius) for mid, radius in zip(centers, radii, strict=True)]


def extend_spans(spans: Sequence[Span], marks: Sequence[Mark]) -> list[Span]:
    """`spans`, extended to contain the points and lines among `marks`."""
    coordinates = [get_coordinates(mark) for mark in marks if isinstance(mark, Points | Line)]
    values = [np.hstack([span, *(xyz[i] for xyz in coordinates)]) for i, span in enumerate(spans)]
    return [(float(np.nanmin(column)), float(np.nanmax(column))) for column in values]


def build_map_chart(
    title: str,
    axis_titles: Sequence[str],
    spans: Sequence[Span],
    marks: Sequence[Mark],
    caption: str = "",
) -> Chart:
    """A 2-D chart with equal scales, sized to suit `spans`."""
    x, y = pad_spans(spans, 0.95)[0], pad_spans(spans, 0.55)[1]  # labels need horizontal space
    scale = min(5.0 / (x[1] - x[0]), 4.5 / (y[1] - y[0]))
    size = (scale * (x[1] - x[0]), scale * (y[1] - y[0]))
    axes = Axis(axis_titles[0], x), Axis(axis_titles[1], y)
    return Chart(title, *axes, marks, caption, equal_scales=True, size=size)


def is_time_index(values: Any) -> bool:
    return isinstance(values, pd.DatetimeIndex | pd.PeriodIndex)


def convert_to_days(times: Any) -> Array:
    """Days since 1970-01-01, in the times' own time zone. NaT becomes NaN."""
    index = pd.Index(times)
    index = index.to_timestamp() if isinstance(index, pd.PeriodIndex) else pd.DatetimeIndex(index)
    return (index.tz_localize(None).to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "D")
