"""A drawing as a `plotly.graph_objects.Figure`, with its title and caption."""

import textwrap
from typing import Any

import numpy as np
from plotly.graph_objects import Figure

from pcakit.charts.chart import Drawing
from pcakit.charts.renderers.label_placement import place_labels
from pcakit.charts.renderers.layout import DEFAULT_FONT_SIZES, Panel, arrange_panels
from pcakit.charts.renderers.plotly_figure import LABEL_STYLE, RIGHT_AXIS, build_figure
from pcakit.charts.renderers.plotly_traces import PIXELS_PER_POINT, Json, escape_text
from pcakit.runtime.arrays import Array

SYMBOLS_3D = {"triangle-up": "diamond-open", "triangle-down": "square-open"}  # 3-D lacks triangles
CAMERA = {"eye": {"x": 1.3, "y": -1.85, "z": 0.9}}


def create_plotly_figure(drawing: Drawing, caption: bool = True) -> Any:
    figure = build_figure(drawing)
    layout, size = figure["layout"], figure["size"]
    for trace in figure["data"]:
        trace.pop("meta", None)
        if trace["type"] == "scatter3d" and (marker := trace.get("marker")):
            marker["symbol"] = SYMBOLS_3D.get(marker["symbol"], marker["symbol"])
            marker["size"] = marker["size"] * 0.5
    offsets = [offset for panel in arrange_panels(drawing) for offset in _place_labels(panel)]
    if "scene" in layout:
        layout["scene"] |= {"camera": CAMERA, "annotations": []}
    for index, label in enumerate(figure["labels"]):
        annotation = _build_annotation(label, offsets[index] if offsets else (0, 10))
        layout.get("scene", layout)["annotations"].append(annotation)
    width = size["width"] + 320
    lines = textwrap.wrap(drawing.caption if caption else "", int(width / 6.5))
    title: Json = {"text": escape_text(drawing.title), "x": 0.02, "y": 1, "yanchor": "top"}
    title["pad"] = {"t": 24}
    title["subtitle"] = {"text": escape_text("\n".join(lines)), "font": {"size": 11}}
    top = 70 + 15 * len(lines)
    layout |= {"title": title, "template": "none", "margin": {"t": top, "b": 60}}
    layout |= {"width": width, "height": size["height"] + top + 60}
    if "coloraxis" in layout or f"yaxis{RIGHT_AXIS}" in layout:
        layout["legend"]["x"] = 1.2
    return Figure(figure["data"], layout)


def _place_labels(panel: Panel) -> list[tuple[float, float]]:
    """Each label's offset in points; none in 3-D, where the projection is the browser's."""
    chart = panel.chart
    if chart.z or not (chart.x.limits and chart.y.limits):
        return []
    low, high = np.transpose([chart.x.limits, chart.y.limits])
    area = np.array([panel.width, panel.height])

    def project(x: Array, y: Array) -> Array:
        return (np.column_stack([x, y]) - low) / (high - low) * area

    return [label.offset for label in place_labels(chart, project, area, DEFAULT_FONT_SIZES.label)]


def _build_annotation(label: Json, offset: tuple[float, float]) -> Json:
    annotation: Json = LABEL_STYLE | {key: label[key] for key in label.keys() & {*"xyz", "text"}}
    annotation["font"] = annotation["font"] | {"color": label["color"]}
    if "z" not in label:
        annotation |= {"xref": f"x{label['panel']}", "yref": f"y{label['panel']}"}
    return annotation | {"ax": offset[0] * PIXELS_PER_POINT, "ay": -offset[1] * PIXELS_PER_POINT}
