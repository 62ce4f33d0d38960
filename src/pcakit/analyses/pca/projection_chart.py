"""The picture of what a PCA does: rotate the axes to fit the points, and project on the first."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from pcakit.charts.axes import build_map_chart, extend_spans
from pcakit.charts.chart import Chart, Line, Mark, Points
from pcakit.charts.outlines import ELLIPSE_RADIUS, compute_ellipse
from pcakit.charts.palette import GRAY, GREEN, RED, SKY
from pcakit.charts.scatter import MAX_ALL_LABELED, Scatter
from pcakit.charts.style import SampleStyle
from pcakit.charts.text import format_axis_title, format_number, join_sentences, truncate_text
from pcakit.models.pca import Model
from pcakit.runtime.arrays import Array

MAX_PROJECTED_ROWS = 200
SCALING_ADJECTIVES = {
    "standard": "standardised",
    "pareto": "Pareto-scaled",
    "range": "range-scaled",
}


def build_projection_chart(
    model: Model, scores: Array, index: pd.Index, titles: Sequence[str], units: Mapping[str, str]
) -> Chart:
    """In the plane of the two variables that weigh most on PC1. Scaled data stays scaled, as the
    components are at right angles only in those units."""
    plane = np.sort(np.argsort(-np.abs(model.weights[:, 0]), kind="stable")[:2])
    axes, scaled = model.weights[plane], SCALING_ADJECTIVES.get(str(model.scaling.method))
    center = np.zeros(2) if scaled else model.scaling.center[plane]
    points = (scores @ axes.T + center).T
    scatter = Scatter(list(points), index)
    x, y = compute_ellipse(center, (axes * model.eigenvalues) @ axes.T)
    marks: list[Mark] = [Line(x, y, None, "95% ellipse", SKY, width=1.0, is_filled=True)]
    for number, color in list(enumerate((RED, GREEN)))[: len(titles)]:
        half_length = max(
            1.12 * ELLIPSE_RADIUS * np.sqrt(model.eigenvalues[number]),
            np.abs(scores[:, number]).max(),
        )
        x, y = center[:, None] + np.outer(axes[:, number], [-half_length, half_length])
        marks.append(Line(x, y, None, titles[number], color, "dash" if number else "solid"))
    if len(scores) <= MAX_PROJECTED_ROWS:
        projections = center[:, None] + np.outer(axes[:, 0], scores[:, 0])
        segments = np.stack([points, projections, np.full_like(projections, np.nan)], axis=2)
        x, y = segments.reshape(2, -1)
        marks.append(Line(x, y, None, "What PC1 loses", GRAY, "dot", 1.0))
        marks.append(
            Points(
                projections[0],
                projections[1],
                name="Projection on PC1",
                color=RED,
                symbol="diamond",
                size=6.0,
            )
        )

    if len(model.weights) == 2:
        angle = np.degrees(np.arctan2(axes[1, 0], axes[0, 0]))
        origin = ", ".join(map(format_number, center))
        description = f"The axes are turned by {(angle + 90) % 180 - 90:z.2f}° about ({origin})."
    else:
        description = (
            f"Of {len(model.weights):,} variables, these two weigh most on PC1. The components "
            "are seen from the side, so right angles do not look square."
        )
    if model.rank > model.n_components:
        description += f" The points are rebuilt from {model.n_components} components."
    caption = join_sentences(
        description, "The ellipse would hold 95% of normally distributed data."
    )
    names = [
        f"{truncate_text(name, 40)}, {scaled}"
        if scaled
        else format_axis_title(name, units.get(name, ""))
        for name in np.array(model.variables, object)[plane]
    ]
    spans = extend_spans([scatter.get_span(0), scatter.get_span(1)], marks)
    chart = build_map_chart("The turned axes", names, spans, marks, caption)
    label_count = None if len(scores) <= MAX_ALL_LABELED else 0
    return scatter.add_samples(chart, (0, 1), SampleStyle(), label_count=label_count)
