"""A drawing as Plotly's JSON. The Plotly package, which is slow to import, is not needed."""

from typing import Any

import numpy as np

from pcakit.charts import chart as marks
from pcakit.charts.chart import Axis, ColorBar, Drawing, Grid
from pcakit.charts.palette import INK, PALE, SLATE, WHITE
from pcakit.charts.renderers.layout import DEFAULT_FONT_SIZES, Panel, arrange_panels
from pcakit.charts.renderers.plotly_traces import (
    PIXELS_PER_POINT,
    Json,
    build_colorscale,
    build_line_style,
    build_traces,
    convert_coordinates,
    escape_text,
    format_translucent,
)
from pcakit.charts.text import MILLISECONDS_PER_DAY, format_days

FONT_FAMILY = "system-ui, -apple-system, 'Segoe UI', Roboto, 'DejaVu Sans', sans-serif"
RIGHT_AXIS = "99"  # a suffix that no panel of a grid has
LABEL_STYLE = {
    "font": {"size": DEFAULT_FONT_SIZES.label * PIXELS_PER_POINT},
    "bgcolor": format_translucent(WHITE, 0.6),
    "borderpad": 0,
    "arrowcolor": SLATE,
    "arrowwidth": 0.7,
    "arrowhead": 0,
    "standoff": 3,
}


def build_figure(drawing: Drawing) -> Json:
    """Plotly's `data` and `layout`, with `size`, the plot area in pixels, and `labels`, which the
    caller positions and adds as annotations."""
    panels = arrange_panels(drawing)
    first = panels[0]
    width = max(panel.left + panel.width for panel in panels) - first.left
    height = max(panel.top + panel.height for panel in panels) - first.top
    legend_marks = first.chart.legend_marks
    layout: Json = {
        "font": {"family": FONT_FAMILY, "size": 12, "color": INK},
        "paper_bgcolor": WHITE,
        "plot_bgcolor": PALE if first.chart.get_marks(marks.Raster) else WHITE,
        "hovermode": "closest",
        "barmode": "overlay",
        "showlegend": bool(legend_marks),
        "legend": {"title": {"text": escape_text(first.chart.legend_title)}, "tracegroupgap": 0},
        "annotations": [],
        "shapes": [],
    }
    if not any(isinstance(mark, marks.Line | marks.Rule) for mark in legend_marks):
        layout["legend"]["itemsizing"] = "constant"
    if first.chart.color_bar:
        layout["coloraxis"] = _build_color_axis(first.chart.color_bar)
    size = {"width": width * PIXELS_PER_POINT, "height": height * PIXELS_PER_POINT}
    figure: Json = {"data": [], "layout": layout, "labels": [], "size": size}
    for index, panel in enumerate(panels):
        left, top = (panel.left - first.left) / width, 1 - (panel.top - first.top) / height
        domains = [[left, left + panel.width / width], [top - panel.height / height, top]]
        builder = _PanelBuilder(figure, panel, str(index + 1) if index else "")
        builder.add_axes(*np.clip(domains, 0, 1).tolist())
        for mark in panel.chart.marks:
            builder.add_mark(mark)
        if index and not panel.chart.equal_scales and not first.has_x_labels:
            layout[f"xaxis{index + 1}"]["matches"] = "x"  # stacked series zoom together
        if isinstance(drawing, Grid) and panel.chart.title:
            anchor = {"x": left, "y": top, "xanchor": "left", "yanchor": "bottom"}
            title = {"text": f"<b>{escape_text(panel.chart.title)}</b>", "showarrow": False}
            layout["annotations"].append({"xref": "paper", "yref": "paper", **anchor, **title})
    return figure


def _build_ticks(ticks: Any) -> Json:
    return {"tickvals": [at for at, _ in ticks], "ticktext": [escape_text(t) for _, t in ticks]}


def _build_color_axis(color_bar: ColorBar) -> Json:
    key: Json = {"title": {"text": escape_text(color_bar.title), "side": "right"}}
    key |= {"thickness": 12, "outlinewidth": 0, "y": 1, "yanchor": "top", "ypad": 0}
    key |= _build_ticks(color_bar.ticks) if color_bar.ticks else {}
    scale = build_colorscale(color_bar.colors)
    return {"cmin": color_bar.low, "cmax": color_bar.high, "colorscale": scale, "colorbar": key}


def _build_axis(axis: Axis, is_vertical: bool = False, has_labels: bool = True) -> Json:
    spec: Json = {"title": {"text": escape_text(axis.title) if has_labels else ""}}
    spec |= {"showticklabels": has_labels, "zeroline": False, "exponentformat": "e"}
    spec["type"] = "date" if axis.is_time else "linear"
    if axis.names is not None:
        limits = [-0.5, len(axis.names) - 0.5]
        spec |= {"range": limits[::-1] if is_vertical else limits, "ticklabelstandoff": 4}
        return spec | _build_ticks(list(enumerate(axis.names))) | {"fixedrange": True, "ticks": ""}
    if axis.limits:
        spec["range"] = convert_coordinates([float(limit) for limit in axis.limits], axis)
    if axis.ticks:
        spec |= _build_ticks(axis.ticks)
    elif axis.integer_ticks and axis.limits and np.ptp(axis.limits) < 15:
        spec["dtick"] = 1
    return spec | {"ticks": "outside", "ticklen": 4, "showline": True, "linecolor": INK}


class _PanelBuilder:
    """Adds one panel to `figure`, on the axes whose names end in `suffix`."""

    def __init__(self, figure: Json, panel: Panel, suffix: str) -> None:
        self.figure, self.layout, self.suffix = figure, figure["layout"], suffix
        self.panel, self.chart = panel, panel.chart
        self.x, self.y = f"x{suffix}", f"y{suffix}"

    def add_axes(self, x_domain: list[float], y_domain: list[float]) -> None:
        chart = self.chart
        if chart.z:
            axes = {"xaxis": chart.x, "yaxis": chart.y, "zaxis": chart.z}
            lengths = np.array([np.ptp(axis.limits or (0, 1)) for axis in axes.values()])
            ratios = dict(zip("xyz", (1.3 * lengths / lengths.max()).tolist(), strict=True))
            scene = {name: _build_axis(axis) for name, axis in axes.items()}
            self.layout["scene"] = scene | {"aspectratio": ratios}
            return
        common: Json = {"showgrid": False, "automargin": True, "mirror": chart.equal_scales}
        x = _build_axis(chart.x, False, self.panel.has_x_labels) | common
        y = _build_axis(chart.y, True, self.panel.has_y_labels) | common
        x["title"]["standoff"] = y["title"]["standoff"] = 8
        x |= {"anchor": self.y, "domain": x_domain}
        y |= {"anchor": self.x, "domain": y_domain}
        if chart.equal_scales:
            x["constrain"] = y["constrain"] = "domain"
            y["scaleanchor"] = self.x
        self.layout |= {f"xaxis{self.suffix}": x, f"yaxis{self.suffix}": y}
        if chart.right:
            side = {"overlaying": self.y, "side": "right", "tickmode": "auto"}
            self.layout[f"yaxis{RIGHT_AXIS}"] = _build_axis(chart.right) | common | side

    def add_mark(self, mark: marks.Mark) -> None:
        name = escape_text(getattr(mark, "name", ""))
        group = escape_text(getattr(mark, "group", "")) or name
        common: Json = {"type": "scatter", "name": name, "legendgroup": group}
        common["showlegend"] = bool(name) and not self.suffix
        common |= {"type": "scatter3d"} if self.chart.z else {"xaxis": self.x, "yaxis": self.y}
        if isinstance(mark, marks.Line) and mark.on_right_axis:
            common["yaxis"] = f"y{RIGHT_AXIS}"
        traces = [common | trace for trace in build_traces(mark, self.chart)]
        self.figure["data"] += traces
        match mark:
            case marks.Rule():
                style: Json = {"type": "line", "line": build_line_style(mark), "legendgroup": group}
                style["layer"] = "above" if name else "below"
                self._add_span(mark.axis, mark.position, mark.position, style)
            case marks.Bands():
                style = {"type": "rect", "fillcolor": format_translucent(mark.color, 0.16)}
                style |= {"line": {"width": 0}, "layer": "below", "legendgroup": group}
                for start, end in zip(mark.starts.tolist(), mark.ends.tolist(), strict=True):
                    self._add_span("x", start, end, style)
            case marks.Arrows():
                style = {"xref": self.x, "yref": self.y, "axref": self.x, "ayref": self.y}
                style |= {"ax": 0, "ay": 0, "text": ""}
                style |= {"arrowhead": 2, "arrowwidth": 1.3, "arrowcolor": mark.color}
                tips = zip(mark.x.tolist(), mark.y.tolist(), strict=True)
                self.layout["annotations"] += [style | {"x": x, "y": y} for x, y in tips]
            case marks.Labels():
                self._add_labels(mark)
            case marks.Density() if self.chart.x.is_time:
                (trace,) = traces
                trace |= {
                    "x0": format_days([trace["x0"]])[0],
                    "dx": trace["dx"] * MILLISECONDS_PER_DAY,
                }

    def _add_span(self, letter: str, start: float, end: float, style: Json) -> None:
        """A shape from `start` to `end` on one axis, across the whole of the other."""
        other = "y" if letter == "x" else "x"
        start, end = convert_coordinates([start, end], getattr(self.chart, letter))
        shape = {f"{letter}ref": letter + self.suffix, f"{letter}0": start, f"{letter}1": end}
        shape |= {f"{other}ref": f"{other}{self.suffix} domain", f"{other}0": 0, f"{other}1": 1}
        self.layout["shapes"].append(shape | style)

    def _add_labels(self, mark: marks.Labels) -> None:
        x, *others = (values.tolist() for values in marks.get_coordinates(mark))
        columns = [convert_coordinates(x, self.chart.x), *others]
        for index, text in enumerate(mark.texts):
            label = {letter: column[index] for letter, column in zip("xyz", columns, strict=False)}
            label |= {"text": escape_text(text), "color": mark.color, "outward": mark.outward}
            label |= {} if mark.rows is None else {"row": int(mark.rows[index])}
            self.figure["labels"].append(label | {"panel": self.suffix})
