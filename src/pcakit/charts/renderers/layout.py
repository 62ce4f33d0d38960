"""The positions of a drawing's panels, estimated from its text so that no trial draw is needed."""

from dataclasses import dataclass

from pcakit.charts.chart import Chart, Drawing, Grid
from pcakit.charts.text import estimate_text_width

POINTS_PER_INCH = 72


@dataclass(frozen=True)
class FontSizes:
    title: float = 10.0
    panel_title: float = 9.0
    axis_title: float = 9.0
    x_tick: float = 8.0
    y_tick: float = 8.0
    legend: float = 8.0
    legend_title: float = 8.0
    label: float = 7.5
    caption: float = 7.0


DEFAULT_FONT_SIZES = FontSizes()


@dataclass(frozen=True)
class Panel:
    """In points, from the top left of the drawing."""

    chart: Chart
    left: float
    top: float
    width: float
    height: float
    has_x_labels: bool = True
    has_y_labels: bool = True


def has_slanted_names(chart: Chart, width: float, sizes: FontSizes) -> bool:
    """Whether the names on the x axis are too long to stand side by side in `width`."""
    names = chart.x.names or [""]
    return max(estimate_text_width(name, sizes.x_tick) for name in names) + 2 > width / len(names)


def get_left_margin(chart: Chart, sizes: FontSizes) -> float:
    if chart.z:
        return 2.7 * sizes.axis_title
    names = chart.y.names or [name for _, name in chart.y.ticks]
    widths = (estimate_text_width(name, sizes.y_tick) for name in names)
    return (
        max(widths, default=4.25 * sizes.y_tick) + 12 + 1.6 * sizes.axis_title * bool(chart.y.title)
    )


def get_bottom_margin(chart: Chart, width: float, sizes: FontSizes) -> float:
    names = chart.x.names or [""]
    if has_slanted_names(chart, width, sizes):
        ticks = 0.72 * max(estimate_text_width(name, sizes.x_tick) for name in names) + 14
    else:
        ticks = 8 + 1.25 * sizes.x_tick * max(name.count("\n") + 1 for name in names)
    return ticks + 1.8 * sizes.axis_title * bool(chart.x.title)


def arrange_panels(drawing: Drawing, sizes: FontSizes = DEFAULT_FONT_SIZES) -> list[Panel]:
    """Panels grow with the tick labels, so that rows of names do not overlap."""
    grid = drawing if isinstance(drawing, Grid) else Grid("", [[drawing]])
    scale = POINTS_PER_INCH * max(sizes.y_tick / DEFAULT_FONT_SIZES.y_tick, 1)
    lefts, right = [], 0.0
    for column in range(max(map(len, grid.rows))):
        charts = [row[column] for row in grid.rows if column < len(row)]
        has_margin = not (grid.shared_axes and column)
        margin = max(get_left_margin(chart, sizes) for chart in charts) * has_margin
        lefts.append(right + margin + 8 * bool(column))
        right = lefts[-1] + max(chart.size[0] for chart in charts) * scale
    panels, top = [], 16 + sizes.title
    for row_index, row in enumerate(grid.rows):
        top += 2 * sizes.panel_title * (grid is drawing and bool(row[0].title))
        has_x_labels = not grid.shared_axes or row_index == len(grid.rows) - 1
        for column, chart in enumerate(row):
            width, height = (side * scale for side in chart.size)
            has_y_labels = not grid.shared_axes or column == 0
            panels.append(
                Panel(chart, lefts[column], top, width, height, has_x_labels, has_y_labels)
            )
        margin = max(get_bottom_margin(chart, chart.size[0] * scale, sizes) for chart in row)
        top += max(chart.size[1] for chart in row) * scale + (8 if grid.shared_axes else margin + 4)
    return panels
