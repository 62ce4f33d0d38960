"""Native Excel charts, from numbers on a sheet beside them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pcakit.charts.chart import Axis, Bars, Chart, Density, Line, Points, Span
from pcakit.charts.palette import PALE
from pcakit.runtime.arrays import Array

DATA_SHEET = "chart data"
MARKERS = {"triangle-up": "triangle", "triangle-down": "star", "cross": "plus"}
MERGED_CELLS = (
    2  # a density grid becomes one point for each occupied block of this many cells a side
)


def write_text(sheet: Any, row: int, column: int, text: object, style: Any = None) -> None:
    """As typed: never a formula, a link or a number."""
    content, styles = str(text).encode(errors="replace").decode(), [style] if style else []
    if content.startswith("<r>") and content.endswith("</r>"):  # XlsxWriter would take it for XML
        sheet.write_rich_string(row, column, content[:1], content[1:2], content[2:], *styles)
    else:
        sheet.write_string(row, column, content, style)


def add_charts(workbook: Any, charts: Sequence[Chart]) -> None:
    sheet = workbook.add_worksheet("charts")
    sheet.hide_gridlines(2)
    data = _DataSheet(workbook.add_worksheet(DATA_SHEET))
    top = 10
    for chart in charts:
        native = (
            _build_column_chart(workbook, chart, data)
            if chart.get_marks(Bars)
            else _build_scatter_chart(workbook, chart, data)
        )
        native.set_title({"name": data.add_text(chart.title), "name_font": {"size": 12}})
        native.set_legend({"none": not chart.legend_marks})
        width, height = (side * 110 for side in chart.size)
        if chart.equal_scales and chart.x.limits and chart.y.limits:
            height = (
                width
                * np.ptp(_round_limits(chart.y.limits))
                / np.ptp(_round_limits(chart.x.limits))
            )
        native.set_size({"width": width + 240, "height": height + 110})
        area = {"x": 70 / (width + 240), "y": 45 / (height + 110)}
        area |= {"width": width / (width + 240), "height": height / (height + 110)}
        if (
            chart.equal_scales
        ):  # Excel keeps the scales equal only if it is told the size of the area
            native.set_plotarea({"layout": area})
        sheet.insert_chart(0, 0, native, {"x_offset": 10, "y_offset": top})
        top += int(height) + 130


class _DataSheet:
    """Every title is a reference to a cell here, as Excel would take '=1+1' for a formula."""

    def __init__(self, sheet: Any) -> None:
        self.sheet, self.text_count, self.column_count = sheet, 0, 0
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, 0, 34)
        sheet.write_string(0, 0, "titles")

    def add_text(self, text: str) -> list[Any]:
        self.text_count += 1
        write_text(self.sheet, self.text_count, 0, text)
        return [DATA_SHEET, self.text_count, 0]

    def add_column(self, heading: str, values: Array) -> list[Any]:
        self.column_count += 1
        write_text(self.sheet, 0, self.column_count, heading)
        for row, value in enumerate(values.tolist(), 1):
            if np.isfinite(value):
                self.sheet.write_number(row, self.column_count, value)
        return [DATA_SHEET, 1, self.column_count, len(values), self.column_count]

    def add_series(self, name: str, chart: Chart, x: Array, y: Array) -> dict[str, Any]:
        return {
            "name": self.add_text(name or "Samples"),
            "categories": self.add_column(f"{chart.x.title} {name}", x),
            "values": self.add_column(f"{chart.y.title} {name}", y),
        }

    def build_axis(self, axis: Axis, has_limits: bool = True) -> dict[str, Any]:
        options: dict[str, Any] = {"name": self.add_text(axis.title), "name_font": {"bold": False}}
        options |= {"major_gridlines": {"visible": False}, "label_position": "low"}
        if axis.limits and has_limits:
            options["min"], options["max"] = _round_limits(axis.limits)
        return options


def _round_limits(limits: Span) -> Span:
    """Excel counts its ticks from the lower limit."""
    low, high = sorted(limits)
    step = 10 ** np.floor(np.log10((high - low) / 3))
    return np.floor(low / step) * step, np.ceil(high / step) * step


def _build_column_chart(workbook: Any, chart: Chart, data: _DataSheet) -> Any:
    columns, lines = workbook.add_chart({"type": "column"}), workbook.add_chart({"type": "line"})
    categories = np.unique(np.concatenate([bars.positions for bars in chart.get_marks(Bars)]))

    def add_aligned_series(name: str, positions: Array, values: Array) -> dict[str, Any]:
        aligned = np.full(len(categories), np.nan)
        aligned[np.searchsorted(categories, positions)] = values
        return data.add_series(name, chart, categories, aligned)

    for bars in chart.get_marks(Bars):
        style = {"fill": {"color": bars.color}, "gap": 30, "overlap": 100}
        columns.add_series(add_aligned_series(bars.name, bars.positions, bars.lengths) | style)
    named_lines = [line for line in chart.get_marks(Line) if line.name]
    right = [line for line in named_lines if line.on_right_axis]
    # One line chart has one axis, so lines for the left axis are drawn only when it is free.
    for line in right or named_lines:
        style = {"line": {"color": line.color, "width": 1.5}, "y2_axis": line.on_right_axis}
        lines.add_series(add_aligned_series(line.name, line.x, line.y) | style)
    if named_lines:
        columns.combine(lines)
    columns.set_x_axis(data.build_axis(chart.x, has_limits=False))
    columns.set_y_axis(data.build_axis(chart.y, has_limits=False))
    if chart.right:
        percents = {"min": 0, "max": 100, "label_position": "next_to"}
        lines.set_y2_axis(data.build_axis(chart.right, has_limits=False) | percents)
    return columns


def _build_scatter_chart(workbook: Any, chart: Chart, data: _DataSheet) -> Any:
    scatter = workbook.add_chart({"type": "scatter"})
    for mark in chart.marks:
        if isinstance(mark, Density):
            mark = _convert_density(mark)
        if isinstance(mark, Points) and len(mark.x):
            marker = {"type": MARKERS.get(mark.symbol, mark.symbol), "size": 5}
            marker |= {"fill": {"color": mark.color}, "border": {"color": mark.color}}
            if marker["type"] in ("star", "plus", "x"):  # these are strokes on a filled square
                marker["fill"] = {"none": True}
            scatter.add_series(
                data.add_series(mark.name, chart, mark.x, mark.y) | {"marker": marker}
            )
        elif isinstance(mark, Line) and not mark.is_filled:
            style = {"line": {"color": mark.color, "width": 1.5}, "marker": {"type": "none"}}
            scatter.add_series(data.add_series(mark.name, chart, mark.x, mark.y) | style)
    scatter.set_x_axis(data.build_axis(chart.x))
    scatter.set_y_axis(data.build_axis(chart.y))
    return scatter


def _convert_density(density: Density) -> Points:
    rows, columns = np.unique(np.array(np.nonzero(density.codes)) // MERGED_CELLS, axis=1)
    x, y = (
        low + (cells + 0.5) * MERGED_CELLS * (high - low) / len(density.codes)
        for cells, (low, high) in ((columns, density.x), (rows, density.y))
    )
    return Points(x, y, name="Where samples lie", color=PALE)
