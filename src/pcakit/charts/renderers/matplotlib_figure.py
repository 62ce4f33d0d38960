"""A drawing on a Matplotlib figure. The user's rcParams apply, and are left unchanged."""

import textwrap
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.transforms import ScaledTranslation

from pcakit.charts.chart import Chart, Drawing, Grid
from pcakit.charts.renderers.layout import (
    POINTS_PER_INCH,
    FontSizes,
    Panel,
    arrange_panels,
    get_bottom_margin,
)
from pcakit.charts.renderers.matplotlib_axes import (
    MAX_LEGEND_ROWS,
    count_legend_columns,
    draw_color_bar,
    draw_legend,
    draw_panel,
)
from pcakit.charts.renderers.matplotlib_marks import draw_labels
from pcakit.charts.renderers.matplotlib_theme import (
    get_font_sizes,
    get_param,
    is_customized,
    restyle_marks,
    use_theme,
)
from pcakit.charts.text import estimate_text_width, replace_unprintable
from pcakit.runtime.errors import PcakitError

MAX_INSET_LEGEND_ENTRIES = 8
INLINE_FIGURE_SIZE = [6.0, 4.0]  # some notebooks set this themselves


class GridFigure(Figure):
    """A notebook shows a cell's value and then each open figure; this figure appears once."""

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        if "inline" in matplotlib.get_backend():
            from matplotlib import pyplot

            pyplot.close(self)
        return {}  # IPython goes on to its formatters for figures


def draw_pyplot_figure(drawing: Drawing, caption: bool = True) -> Figure:
    """Draw on a new figure of pyplot, which a notebook and `pyplot.show()` display."""
    from matplotlib import pyplot

    if isinstance(drawing, Grid):
        return draw_figure(drawing, pyplot.figure(FigureClass=GridFigure), caption)
    if is_customized("figure.figsize") and get_param("figure.figsize") != INLINE_FIGURE_SIZE:
        figure = pyplot.figure(layout="constrained")
        draw_on_axes(drawing, figure.add_subplot(projection="3d" if drawing.z else None), caption)
        return figure
    return draw_figure(drawing, pyplot.figure(), caption)


def draw_figure(drawing: Drawing, figure: Figure, caption: bool = True) -> Figure:
    """Draw on an empty `figure`, resized to fit the drawing, its legend and its caption."""
    drawing, sizes = restyle_marks(drawing), get_font_sizes()
    panels = arrange_panels(drawing, sizes)
    first, top = panels[0].chart, panels[0].top
    right = max(panel.left + panel.width for panel in panels)
    right += sizes.axis_title * (4.7 if first.right else 3.8 if first.z else 0)
    color_bar_width = _get_color_bar_width(first, sizes)
    title_right = panels[0].left + 1.15 * estimate_text_width(drawing.title, sizes.title) + 8
    width = max(right + color_bar_width + _get_legend_width(first, sizes) + 14, title_right, 280)
    bottom = max(p.top + p.height + get_bottom_margin(p.chart, p.width, sizes) for p in panels)
    bottom = max(bottom, top + _get_legend_height(first, sizes))
    lines = _wrap_caption(drawing.caption, width - 16, sizes) if caption else []
    height = bottom + 8 + 1.3 * sizes.caption * len(lines) + 4 * bool(lines)

    def to_fractions(x: float, y: float, w: float = 0, h: float = 0) -> Any:
        return x / width, 1 - (y + h) / height, w / width, h / height

    figure.set_layout_engine("none")
    figure.set_size_inches(width / POINTS_PER_INCH, height / POINTS_PER_INCH)
    with use_theme(drawing):
        for panel in panels:
            box = to_fractions(panel.left, panel.top, panel.width, panel.height)
            ax = figure.add_axes(box, projection="3d" if panel.chart.z else None)
            draw_panel(ax, panel, sizes, is_in_grid=isinstance(drawing, Grid))
            draw_labels(ax, panel.chart, sizes)
        if isinstance(drawing, Grid):
            x, y = to_fractions(min(panels[0].left, 48), 7 + sizes.title)[:2]
            title = replace_unprintable(drawing.title)
            figure.text(x, y, title, size=sizes.title, weight=get_param("axes.titleweight"))
        if first.color_bar:
            box = to_fractions(right + 12, top, 9, min(max(bottom - 60, 50), 170))
            draw_color_bar(first, sizes, cax=figure.add_axes(box))
        corner = to_fractions(right + color_bar_width + 8, top)[:2]
        anchor = {"bbox_to_anchor": corner, "bbox_transform": figure.transFigure}
        draw_legend(figure.axes[0], first, sizes, **anchor)
        if lines:
            x, y = to_fractions(8, bottom + 5)[:2]
            figure.text(x, y, "\n".join(lines), size=sizes.caption, va="top", alpha=0.75)
    return figure


def draw_on_axes(chart: Chart, ax: Any, caption: bool = True) -> None:
    """Draw on the user's axes, at their size and position."""
    if not hasattr(ax, "transData") or (ax.name == "3d") != bool(chart.z):
        call = 'figure.add_subplot(projection="3d")' if chart.z else "figure.add_subplot()"
        raise PcakitError(f"This chart cannot be drawn on ax={ax!r}. Pass the axes of {call}.")
    chart, sizes = restyle_marks(chart), get_font_sizes()
    width, height = ax.bbox.size * POINTS_PER_INCH / ax.figure.dpi
    with use_theme(chart):
        draw_panel(ax, Panel(chart, 0, 0, width, height), sizes)
        if chart.color_bar:
            draw_color_bar(chart, sizes, ax=ax, shrink=0.8)
        if len(chart.legend_marks) > MAX_INSET_LEGEND_ENTRIES:
            beside = ax.transAxes + ScaledTranslation(0.1, 0, ax.figure.dpi_scale_trans)
            draw_legend(ax, chart, sizes, bbox_to_anchor=(1, 1), bbox_transform=beside)
        else:
            draw_legend(
                ax, chart, sizes, loc="center right" if chart.right else "best", frameon=True
            )
        draw_labels(ax, chart, sizes)
        if caption and chart.caption:
            ax.annotate(
                "\n".join(_wrap_caption(chart.caption, width, sizes)),
                (0, 0),
                (0, -get_bottom_margin(chart, width, sizes) - 4),
                xycoords="axes fraction",
                textcoords="offset points",
                va="top",
                size=sizes.caption,
            )


def _wrap_caption(caption: str, width: float, sizes: FontSizes) -> list[str]:
    if not (text := replace_unprintable(caption)):
        return []
    character_width = estimate_text_width(text, sizes.caption) / len(text)
    return textwrap.wrap(text, max(int(width / character_width) - 2, 20))


def _get_color_bar_width(chart: Chart, sizes: FontSizes) -> float:
    if chart.color_bar is None:
        return 0
    widths = [estimate_text_width(label, sizes.y_tick) for _, label in chart.color_bar.ticks]
    return 28 + max([4 * sizes.y_tick, *widths]) + 1.75 * sizes.legend_title


def _get_legend_width(chart: Chart, sizes: FontSizes) -> float:
    if not chart.legend_marks:
        return 0
    text_width = max(estimate_text_width(mark.name, sizes.legend) for mark in chart.legend_marks)
    title_width = estimate_text_width(chart.legend_title, sizes.legend_title) + 8
    return max((text_width + 3.5 * sizes.legend) * count_legend_columns(chart), title_width)


def _get_legend_height(chart: Chart, sizes: FontSizes) -> float:
    line_count = sum(mark.name.count("\n") + 1 for mark in chart.legend_marks)
    return 1.54 * sizes.legend * (min(line_count, MAX_LEGEND_ROWS) + 1)
