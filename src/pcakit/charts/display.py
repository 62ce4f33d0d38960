"""A chart as a Matplotlib or Plotly object, for a Python user."""

from typing import Any, TypedDict

from pcakit.charts.chart import Chart, Drawing
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import format_names


class DisplayKeywords(TypedDict, total=False):
    """The keywords of every chart.

    Attributes
    ----------
    ax : matplotlib.axes.Axes
        The axes to draw on. By default, a new figure.
    plotly : bool
        Return a Plotly figure.
    caption : bool
        False omits the note below the chart.
    """

    ax: Any
    plotly: bool
    caption: bool


def display_drawing(
    drawing: Drawing, ax: Any = None, *, plotly: bool = False, caption: bool = True, **unknown: Any
) -> Any:
    """The Matplotlib axes of a chart or the figure of a grid; or with `plotly`, a Plotly figure."""
    if unknown:
        raise PcakitError(
            f"This chart does not take {format_names([f'{name}=' for name in unknown])}. Every "
            "chart takes ax=, plotly= and caption=. Charts of samples also take palette=, labels=, "
            "ellipses=, marker_by= and marker_size=."
        )
    if plotly:
        if ax is not None:
            raise PcakitError("ax= is for Matplotlib. Remove it, or remove plotly=True.")
        from pcakit.charts.renderers.plotly_object import create_plotly_figure

        return create_plotly_figure(drawing, caption)
    from pcakit.charts.renderers.matplotlib_figure import draw_on_axes, draw_pyplot_figure

    if ax is None:
        figure = draw_pyplot_figure(drawing, caption)
        return figure.axes[0] if isinstance(drawing, Chart) else figure
    if not isinstance(drawing, Chart):
        raise PcakitError("This is a grid of charts. Remove ax=, or ask for one component.")
    draw_on_axes(drawing, ax, caption)
    return ax
