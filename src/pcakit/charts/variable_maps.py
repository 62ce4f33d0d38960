"""Variables and category levels in the plane of two components."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from pcakit.charts.axes import ORIGIN, build_map_chart, extend_spans
from pcakit.charts.chart import Arrows, Chart, Labels, Line, Mark, Points
from pcakit.charts.coloring import build_group_coloring
from pcakit.charts.palette import BLUE, GRAY, INK, PALE, SLATE
from pcakit.charts.renderers.layout import DEFAULT_FONT_SIZES
from pcakit.charts.text import estimate_text_width, join_sentences, truncate_names
from pcakit.charts.variables import Variables
from pcakit.runtime.arrays import Array

MAX_ARROWS = 10
MAX_ALL_ARROWS = 15  # up to this many variables, the correlation circle has an arrow for each
MAX_LABELS = 30
MAX_NAME_LENGTH = 30
MAX_DOTS = 2000
MAX_LEGEND_VARIABLES = 20
CHART_WIDTH = 330  # approximate, in points


def build_biplot(sample_map: Chart, variables: Variables, loadings: Array) -> Chart:
    """Arrows for two columns of `loadings`, over a map of the samples on the same components."""
    assert sample_map.x.limits and sample_map.y.limits
    spans = [sample_map.x.limits, sample_map.y.limits]
    widest = np.ptp(spans, axis=1).max()
    factor = float(f"{0.36 * widest / np.hypot(*loadings.T).max():.2g}")
    arrows, labels, shown = _build_arrows(variables, loadings, MAX_ARROWS, INK, "Loading", factor)
    widths = np.array([estimate_text_width(t, DEFAULT_FONT_SIZES.label) for t in labels.texts])
    label_ends = Points(labels.x + np.sign(labels.x) * widths * widest / CHART_WIDTH, labels.y)
    unpadded = [(low + 0.05 * widest, high - 0.05 * widest) for low, high in spans]
    caption = join_sentences(
        f"Points are scores. Arrows are loadings (weights × √eigenvalue) multiplied by {factor:g}.",
        variables.describe_selection(len(shown), "with the longest arrows"),
        sample_map.caption,
    )
    chart = build_map_chart(
        "Biplot",
        (sample_map.x.title, sample_map.y.title),
        extend_spans(unpadded, [label_ends]),
        [*map(_fade_mark, sample_map.marks), arrows, labels],
        caption,
    )
    return replace(
        chart,
        legend_title=sample_map.legend_title,
        color_bar=sample_map.color_bar,
        sample_positions=sample_map.sample_positions,
    )


def build_correlation_circle(
    variables: Variables, correlations: Array, titles: Sequence[str]
) -> Chart:
    has_dots = len(correlations) > MAX_ALL_ARROWS
    count = MAX_ARROWS if has_dots else MAX_ALL_ARROWS
    arrows, labels, shown = _build_arrows(variables, correlations, count, BLUE, "Correlation")
    angles = np.linspace(0, 2 * np.pi, 121)
    marks: list[Mark] = [*ORIGIN, Line(np.cos(angles), np.sin(angles), color=GRAY, width=0.8)]
    if has_dots:
        marks.append(_build_dots(variables, correlations, shown))
    caption = join_sentences(
        "Each arrow ends at a variable's correlations with the two components; the nearer the "
        "circle, the more of that variable this plane shows.",
        variables.describe_selection(len(shown), "with the longest arrows"),
        "Dots mark where the others lie." if has_dots else "",
    )
    spans = [(-1.42, 1.42), (-1.0, 1.0)]  # with space for labels at the sides
    return build_map_chart("Correlation circle", titles, spans, [*marks, arrows, labels], caption)


def build_loadings_scatter(variables: Variables, loadings: Array, titles: Sequence[str]) -> Chart:
    """A point for each variable at its two `loadings`. Ordered variables are joined in order."""
    count = MAX_LABELS if len(loadings) <= MAX_LABELS else MAX_ALL_ARROWS
    shown = variables.select_largest(np.hypot(*loadings.T), count)
    x, y = loadings[shown].T
    marks: list[Mark] = [*ORIGIN]
    is_joined = variables.is_curve and len(loadings) <= MAX_DOTS
    if is_joined:
        path = loadings if variables.positions is None else loadings[~np.isnan(variables.positions)]
        marks.append(Line(path[:, 0], path[:, 1], color=PALE, width=0.8))
    if len(shown) < len(loadings):
        marks.append(replace(_build_dots(variables, loadings, shown), color=GRAY))
    marks.append(Points(x, y, hover=variables.get_names(shown, 300)))
    marks.append(Labels(x, y, variables.get_names(shown, MAX_NAME_LENGTH), outward=True))
    caption = join_sentences(
        "Each point is a variable, at its loadings (weights × √eigenvalue).",
        "The line joins the variables in order." if is_joined else "",
        f"The {len(shown)} furthest from the origin are named." * (len(shown) < len(loadings)),
    )
    return build_map_chart("Loadings", titles, _get_label_spans(loadings), marks, caption)


def build_level_map(
    coordinates: Array,
    variable_names: Sequence[str],
    level_names: Sequence[str],
    titles: Sequence[str],
) -> Chart:
    """A point for each level of each categorical variable, at the mean scores of its samples."""
    variables, levels = (
        pd.Series(variable_names, name="variable"),
        pd.Series(level_names, dtype=str),
    )
    full_names = (variables.astype(str) + ": " + levels).to_numpy(object)
    hover = np.array(truncate_names(full_names, 120), object)
    x, y = coordinates.T
    marks: list[Mark] = [*ORIGIN]
    coloring = build_group_coloring(variables)
    has_legend = len(coloring.groups) <= MAX_LEGEND_VARIABLES
    if has_legend:
        for code, (group, key) in enumerate(zip(coloring.groups, coloring.keys, strict=True)):
            mask = coloring.codes == code
            points = Points(x[mask], y[mask], None, group.name, group.color, symbol=group.symbol)
            marks.append(replace(points, hover=hover[mask].tolist(), group=key))
    else:
        marks.append(Points(x, y, hover=hover.tolist()))
    shown = np.argsort(-np.hypot(x, y), kind="stable")[:MAX_LABELS]
    # A level such as "yes" or "2" identifies nothing without its variable.
    is_ambiguous = (
        levels.duplicated(keep=False) | ~levels.str.contains(r"[^\W\d]") | (not has_legend)
    )
    texts = truncate_names(np.where(is_ambiguous, full_names, levels)[shown], 26)
    marks.append(Labels(x[shown], y[shown], texts))
    caption = join_sentences(
        "Each level lies at the mean scores of the samples that have it.",
        f"The {len(shown)} of {len(x):,} furthest from the origin are named."
        * (len(shown) < len(x)),
    )
    chart = build_map_chart(
        "Category levels", titles, _get_label_spans(coordinates), marks, caption
    )
    return replace(chart, legend_title=coloring.title if has_legend else "")


def _build_arrows(
    variables: Variables, values: Array, count: int, color: str, quantity: str, factor: float = 1.0
) -> tuple[Arrows, Labels, Array]:
    """The `count` longest arrows, their labels, and their variables' indices."""
    lengths = np.hypot(*values.T)
    shown = variables.select_largest(lengths, count)
    shown = shown[lengths[shown] > 0.02 * lengths.max()]  # a shorter arrow would be only a head
    x, y = factor * values[shown].T
    arrows = Arrows(x, y, color, variables.get_names(shown, 300), quantity, factor)
    return arrows, Labels(x, y, variables.get_names(shown, MAX_NAME_LENGTH), outward=True), shown


def _build_dots(variables: Variables, values: Array, excluded: Array) -> Points:
    indices = np.setdiff1d(np.arange(len(values)), excluded)
    if len(indices) > MAX_DOTS:  # one in each small square keeps the shape of the whole
        squares = np.round(values[indices] / np.abs(values).max() * 25) @ [1, 100]
        indices = indices[np.unique(squares, return_index=True)[1]]
    x, y = values[indices].T
    return Points(x, y, color=PALE, size=3.2, hover=variables.get_names(indices, 60))


def _get_label_spans(coordinates: Array) -> list[tuple[float, float]]:
    """Spans that contain the origin and the points, with space for labels at the sides."""
    low, high = coordinates.min(axis=0, initial=0), coordinates.max(axis=0, initial=0)
    margin = 0.15 * (high - low).max()
    return [(low[0] - margin, high[0] + margin), (low[1], high[1])]


def _fade_mark(mark: Mark) -> Mark:
    if isinstance(mark, Labels):
        return replace(mark, color=SLATE)
    return replace(mark, opacity=0.65) if isinstance(mark, Points) else mark
