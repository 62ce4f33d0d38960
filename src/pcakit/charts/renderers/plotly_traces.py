"""Each kind of mark as Plotly traces. Arrays stay NumPy arrays."""

import html
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from pcakit.charts import chart as marks
from pcakit.charts.chart import Axis, Chart, get_coordinates
from pcakit.charts.palette import INK, choose_text_color
from pcakit.charts.text import format_days, replace_unprintable

type Json = dict[str, Any]

PIXELS_PER_POINT = 1.5
SYMBOL_WIDTHS = {"circle": 1, "square": 0.9, "diamond": 0.95}  # so that all look equally heavy
ARROW_HOVER_STEPS = (0.4, 0.7, 1.0)  # fractions of its length at which an arrow has a tooltip
_TITLE_SUFFIX = re.compile(r" \(([<>]?[\d.]+%|[^()]{17,})\)$")  # a share or a phrase, not a unit


def escape_text(text: str) -> str:
    """Plotly reads tags and %{templates} in text, and in a notebook TeX between dollar signs."""
    escaped = html.escape(replace_unprintable(text), quote=False)
    return escaped.replace("$", "&#36;").replace("%{", "&#37;{").replace("\n", "<br>")


def build_colorscale(colors: Sequence[str]) -> list[list[Any]]:
    return [[index / (len(colors) - 1), color] for index, color in enumerate(colors)]


def build_line_style(mark: marks.Line | marks.Rule) -> Json:
    return {"color": mark.color, "dash": mark.dash, "width": mark.width * 1.3}


def format_translucent(color: str, opacity: float) -> str:
    return "rgba({}, {}, {}, {})".format(*bytes.fromhex(color[1:]), opacity)


def convert_coordinates(values: Any, axis: Axis) -> Any:
    """Plotly would read numbers on a date axis in the reader's time zone, so they become text."""
    return format_days(values) if axis.is_time else values


def build_traces(mark: marks.Mark, chart: Chart) -> list[Json]:
    """A trace's `meta` holds what only a page reads."""
    match mark:
        case marks.Points():
            return [_build_points(mark, chart)]
        case marks.Line():
            return [_build_line(mark, chart)]
        case marks.Bars():
            return [_build_bars(mark, chart)]
        case marks.Rule() if mark.name:  # the rule is a shape; this is its legend entry
            return [{"x": [None], "y": [None], "mode": "lines", "line": build_line_style(mark)}]
        case marks.Bands() if mark.name:
            marker = {"symbol": "square", "size": 12, "color": mark.color, "opacity": 0.25}
            return [{"x": [None], "y": [None], "mode": "markers", "marker": marker}]
        case marks.Arrows() if mark.hover:
            return [_build_arrow_tooltips(mark, chart)]
        case marks.Cells():
            return _build_cells(mark, chart)
        case marks.Raster():
            assert chart.color_bar is not None
            grid = {"type": "heatmap", "x": mark.x, "y": mark.y, "z": mark.values}
            lines = [*_describe_axes(chart), f"{escape_text(chart.color_bar.title)}: %{{z:.3g}}"]
            return [grid | {"coloraxis": "coloraxis", "hoverongaps": False} | _build_hover(lines)]
        case marks.Density():
            return [_build_density(mark)]
    return []


def _get_short_title(axis: Axis) -> str:
    return escape_text(_TITLE_SUFFIX.sub("", axis.title))


def _describe_axis(letter: str, axis: Axis) -> str:
    spec = "" if axis.is_time else ":.6~g" if axis.integer_ticks else ":.4~g"
    return f"{_get_short_title(axis)}: %{{{letter}{spec}}}"


def _describe_axes(chart: Chart) -> list[str]:
    axes = zip("xyz", (chart.x, chart.y, chart.z), strict=True)
    return [_describe_axis(letter, axis) for letter, axis in axes if axis and not axis.ticks]


def _build_hover(lines: Sequence[str], names: Sequence[str] | None = None) -> Json:
    template = "<br>".join(filter(None, lines)) + "<extra></extra>"
    if names is None:
        return {"hovertemplate": template}
    # Escaping once is far faster than escaping each of thousands of names.
    escaped = escape_text("\n".join(name.replace("\n", " ") for name in names))
    texts = escaped.split("<br>") if names else []
    return {"hovertext": texts, "hovertemplate": "<b>%{hovertext}</b><br>" + template}


def _build_coordinates(mark: marks.Points | marks.Line, chart: Chart) -> Json:
    coordinates = dict(zip("xyz", get_coordinates(mark), strict=False))
    if not len(mark.x):  # Plotly omits an empty trace from the legend
        return {letter: [None] for letter in coordinates}
    return coordinates | {"x": convert_coordinates(mark.x, chart.x)}


def _build_points(mark: marks.Points, chart: Chart) -> Json:
    marker: Json = {
        "size": mark.size * PIXELS_PER_POINT * SYMBOL_WIDTHS.get(mark.symbol, 1.25),
        "symbol": mark.symbol,
        "color": mark.color,
        "opacity": mark.opacity,
        "line": {"color": "#ffffff", "width": 0.5 * bool(np.min(mark.size, initial=9) > 3.5)},
    }
    trace: Json = {"mode": "markers", "marker": marker, **_build_coordinates(mark, chart)}
    lines = [*_describe_axes(chart), escape_text(mark.group or mark.name)]
    if mark.values is not None and chart.color_bar:
        marker |= {"color": mark.values, "coloraxis": "coloraxis"}
        value = "%{text}" if chart.color_bar.is_time else "%{marker.color:.6~g}"
        lines.append(f"{escape_text(chart.color_bar.title)}: {value}")
        trace |= {"text": format_days(mark.values)} if chart.color_bar.is_time else {}
    if mark.rows is not None:
        trace["meta"] = {"rows": mark.rows}
    return trace | _build_hover(lines, mark.hover)


def _build_line(mark: marks.Line, chart: Chart) -> Json:
    trace = _build_coordinates(mark, chart) | {"line": build_line_style(mark), "hoverinfo": "skip"}
    trace["mode"] = "lines+markers" if mark.has_markers else "lines"
    if mark.is_filled:
        return trace | {"fill": "toself", "fillcolor": format_translucent(mark.color, 0.09)}
    if not (mark.name or mark.has_markers or mark.width > 1):  # a thin line is only a guide
        return trace
    del trace["hoverinfo"]
    lines = _describe_axes(chart)
    if mark.on_right_axis and chart.right:
        lines[-1] = _describe_axis("y", chart.right)
    return trace | _build_hover([escape_text(mark.name), *lines], mark.hover)


def _build_bars(mark: marks.Bars, chart: Chart) -> Json:
    position, length = ("y", "x") if mark.horizontal else ("x", "y")
    trace: Json = {"type": "bar", "orientation": "h" if mark.horizontal else "v", "width": 0.76}
    trace |= {position: mark.positions, length: mark.lengths, "marker": {"color": mark.color}}
    if mark.interval:
        low, high = mark.interval
        whiskers = {"array": high - mark.lengths, "arrayminus": mark.lengths - low}
        trace[f"error_{length}"] = {"color": INK, "thickness": 1.2, "width": 0, **whiskers}
    lines = [_describe_axis("x", chart.x)] if mark.horizontal else _describe_axes(chart)
    return trace | _build_hover(lines, mark.hover)


def _build_arrow_tooltips(mark: marks.Arrows, chart: Chart) -> Json:
    """Arrows are annotations, which have no tooltips; invisible markers along them do."""
    x_title, y_title = map(_get_short_title, (chart.x, chart.y))
    values = [
        f"{mark.quantity} on {x_title}: {x:.3g}<br>{mark.quantity} on {y_title}: {y:.3g}"
        for x, y in zip(mark.x / mark.factor, mark.y / mark.factor, strict=True)
    ]
    x, y = (np.outer(ARROW_HOVER_STEPS, tips).ravel() for tips in (mark.x, mark.y))
    trace = {"x": x, "y": y, "text": values * len(ARROW_HOVER_STEPS), "mode": "markers"}
    trace["marker"] = {"opacity": 0, "size": 10, "color": mark.color}
    return trace | _build_hover(["%{text}"], [*(mark.hover or ())] * len(ARROW_HOVER_STEPS))


def _build_cells(mark: marks.Cells, chart: Chart) -> list[Json]:
    assert chart.color_bar is not None
    columns = [name.replace("\n", " ") for name in chart.x.names or ()]
    names = [[escape_text(f"{row}, {column}") for column in columns] for row in chart.y.names or ()]
    cells = {"type": "heatmap", "z": mark.values, "coloraxis": "coloraxis", "xgap": 1, "ygap": 1}
    cells["hovertext"] = names
    cells |= _build_hover(
        ["<b>%{hovertext}</b>", f"{escape_text(chart.color_bar.title)}: %{{z:.3g}}"]
    )
    if mark.texts is None:
        return [cells]
    y, x = np.indices(mark.values.shape).reshape(2, -1)
    backgrounds = map(chart.color_bar.get_color, np.nan_to_num(mark.values).flat)
    texts = [escape_text(text) for row in mark.texts for text in row]
    font = {"color": [choose_text_color(color) for color in backgrounds], "size": 11}
    return [
        cells,
        {"x": x, "y": y, "mode": "text", "text": texts, "textfont": font, "hoverinfo": "skip"},
    ]


def _build_density(mark: marks.Density) -> Json:
    trace: Json = {"type": "heatmap", "z": mark.codes, "zmin": 0, "zmax": len(mark.palette)}
    for letter, (low, high), count in zip("xy", (mark.x, mark.y), mark.codes.T.shape, strict=True):
        step = (high - low) / count
        trace |= {f"{letter}0": low + step / 2, f"d{letter}": step}
    layers = [{"group": escape_text(layer.group), "levels": layer.levels} for layer in mark.layers]
    colorscale = build_colorscale(["rgba(255,255,255,0)", *mark.palette])
    return trace | {
        "colorscale": colorscale,
        "showscale": False,
        "hoverinfo": "skip",
        "meta": {"layers": layers},
    }
