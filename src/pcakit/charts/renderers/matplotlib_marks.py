"""Each kind of mark, drawn on Matplotlib axes."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.colors import LinearSegmentedColormap, ListedColormap, Normalize, to_rgba
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.transforms import Affine2D

from pcakit.charts import chart as marks
from pcakit.charts.chart import Chart, ColorBar, get_coordinates
from pcakit.charts.palette import INK, PALE, SLATE, choose_text_color
from pcakit.charts.renderers.label_placement import place_labels
from pcakit.charts.renderers.layout import POINTS_PER_INCH, FontSizes
from pcakit.charts.text import replace_unprintable
from pcakit.runtime.arrays import Array

DASHES: dict[str, Any] = {"solid": "-", "dash": "--", "dot": ":", "dashdot": "-."}
# Each symbol's marker, and the factor on its width that makes all look equally heavy.
MARKERS = {
    "circle": ("o", 1.0),
    "triangle-up": ("^", 1.15),
    "square": ("s", 0.88),
    "diamond": ("D", 0.82),
    "triangle-down": ("v", 1.15),
    "cross": ("P", 1.15),
    "x": ("X", 1.15),
}
BAND_OPACITY = 0.16
POINTS_PER_DEPTH_LAYER, MAX_DEPTH_LAYERS = 100, 12


def get_color_mapping(color_bar: ColorBar | None) -> dict[str, Any]:
    assert color_bar is not None
    colormap = LinearSegmentedColormap.from_list("pcakit", list(color_bar.colors))
    return {"cmap": colormap, "norm": Normalize(color_bar.low, color_bar.high)}


def draw_mark(ax: Any, mark: marks.Mark, chart: Chart, sizes: FontSizes) -> None:
    match mark:
        case marks.Points():
            _draw_points(ax, mark, chart)
        case marks.Line(is_filled=True):
            face = to_rgba(mark.color, 0.09)
            ax.fill(mark.x, mark.y, facecolor=face, edgecolor=mark.color, linewidth=mark.width)
        case marks.Line():
            ax.plot(*get_coordinates(mark), **_get_line_style(mark))
        case marks.Bars():
            _draw_bars(ax, mark)
        case marks.Rule():
            draw_rule = ax.axvline if mark.axis == "x" else ax.axhline
            draw_rule(mark.position, zorder=2 if mark.name else 0.5, **_get_line_style(mark))
        case marks.Bands():
            ranges = list(zip(mark.starts, mark.ends - mark.starts, strict=True))
            style = {"facecolor": mark.color, "alpha": BAND_OPACITY, "linewidth": 0, "zorder": 0.4}
            ax.broken_barh(ranges, (0, 1), transform=ax.get_xaxis_transform(), **style)
        case marks.Arrows():
            origins = np.zeros((2, len(mark.x)))
            scale = {"angles": "xy", "scale_units": "xy", "scale": 1, "units": "inches"}
            head = {"width": 0.012, "headwidth": 5, "headlength": 7, "headaxislength": 6}
            ax.quiver(*origins, mark.x, mark.y, color=mark.color, zorder=4, **scale, **head)
        case marks.Cells():
            _draw_cells(ax, mark, chart, sizes)
        case marks.Raster():
            ax.set_facecolor(PALE)
            mapping = get_color_mapping(chart.color_bar)
            ax.pcolormesh(
                mark.x, mark.y, mark.values, shading="nearest", rasterized=True, **mapping
            )
        case marks.Density():
            pixels = ListedColormap(["#ffffff00", *mark.palette])(mark.codes, bytes=True)
            placement = {"extent": (*mark.x, *mark.y), "origin": "lower", "aspect": "auto"}
            ax.imshow(pixels, interpolation="none", zorder=0.8, **placement)


def create_legend_handle(mark: marks.LegendMark) -> Any:
    if isinstance(mark, marks.Bars | marks.Bands):
        opacity = BAND_OPACITY if isinstance(mark, marks.Bands) else 1
        return Patch(facecolor=mark.color, alpha=opacity)
    if isinstance(mark, marks.Points):
        marker, factor = MARKERS[mark.symbol]
        style: dict[str, Any] = {"marker": marker, "markersize": 6 * factor, "markeredgewidth": 0}
        return Line2D([], [], linestyle="", color=mark.color, **style)
    return Line2D([], [], **_get_line_style(mark))


def _get_line_style(mark: marks.Line | marks.Rule) -> dict[str, Any]:
    has_markers = isinstance(mark, marks.Line) and mark.has_markers
    style = {"color": mark.color, "linestyle": DASHES[mark.dash], "linewidth": mark.width}
    return style | {"marker": "o" if has_markers else "", "markersize": 3.5}


def _draw_points(ax: Any, mark: marks.Points, chart: Chart) -> None:
    if not len(mark.x):
        return
    marker, factor = MARKERS[mark.symbol]
    style: dict[str, Any] = {"marker": marker, "alpha": mark.opacity, "zorder": 3}
    style |= {"edgecolors": ax.get_facecolor(), "linewidths": 0.3 * (np.min(mark.size) > 3.5)}
    style |= {"depthshade": False} if chart.z else {}
    areas = np.square(mark.size * factor)
    for subset in _split_by_depth(ax, mark, chart):
        if mark.values is None:
            style["color"] = mark.color
        else:
            style |= {"c": mark.values[subset], **get_color_mapping(chart.color_bar)}
        coordinates = (values[subset] for values in get_coordinates(mark))
        ax.scatter(*coordinates, s=areas[subset] if areas.ndim else areas, **style)


def _split_by_depth(ax: Any, mark: marks.Points, chart: Chart) -> list[Array | slice]:
    """Matplotlib sorts whole collections by depth, so in 3-D one group would hide another."""
    layer_count = min(len(mark.x) // POINTS_PER_DEPTH_LAYER, MAX_DEPTH_LAYERS)
    if not chart.z or layer_count < 2 or len(chart.get_marks(marks.Points)) == 1:
        return [slice(None)]
    azimuth, elevation = np.radians([ax.azim, ax.elev])
    direction = np.cos(azimuth), np.sin(azimuth), np.tan(elevation)
    depths = np.dot(direction, get_coordinates(mark))
    return [*np.array_split(np.argsort(depths), layer_count)]


def _draw_bars(ax: Any, mark: marks.Bars) -> None:
    """One artist for all the bars, which is many times faster than `Axes.bar`."""
    sides = np.add.outer(mark.positions, [-0.38, -0.38, 0.38, 0.38])
    corners = np.stack([sides, np.outer(mark.lengths, [0, 1, 1, 0])], axis=2)
    bars = PolyCollection(list(corners[..., ::-1] if mark.horizontal else corners))
    bars.set(facecolor=mark.color, linewidth=0)
    (bars.sticky_edges.x if mark.horizontal else bars.sticky_edges.y).append(0)
    ax.add_collection(bars)
    ax.autoscale_view()
    if mark.interval:
        draw_whiskers = ax.hlines if mark.horizontal else ax.vlines
        draw_whiskers(mark.positions, *mark.interval, color=INK, linewidth=0.9)


def _draw_cells(ax: Any, mark: marks.Cells, chart: Chart, sizes: FontSizes) -> None:
    assert chart.color_bar is not None
    edges = [np.arange(count + 1) - 0.5 for count in mark.values.shape[::-1]]
    ax.pcolormesh(*edges, mark.values, ec="white", lw=0.5, **get_color_mapping(chart.color_bar))
    for row, texts in enumerate(mark.texts or ()):
        for column, text in enumerate(texts):
            if text:
                color = choose_text_color(chart.color_bar.get_color(mark.values[row, column]))
                ax.text(column, row, text, ha="center", va="center", size=sizes.label, color=color)


def draw_labels(ax: Any, chart: Chart, sizes: FontSizes) -> None:
    """Call this last: the positions depend on the axes' final size and limits."""
    if not chart.get_marks(marks.Labels):
        return
    from mpl_toolkits.mplot3d.proj3d import proj_transform

    ax.apply_aspect()
    scale = POINTS_PER_INCH / ax.figure.dpi

    def project_to_pixels(*coordinates: Any) -> Array:
        xy = proj_transform(*coordinates, ax.get_proj())[:2] if chart.z else coordinates
        return ax.transData.transform(np.column_stack(xy))

    def project_to_points(*coordinates: Array) -> Array:
        return (project_to_pixels(*coordinates) - ax.bbox.p0) * scale

    def get_anchor_transform(anchor: Any, _renderer: Any) -> Affine2D:
        """Evaluated at each draw, so that a label follows its point as a 3-D view rotates."""
        return Affine2D().translate(*project_to_pixels(*([value] for value in anchor))[0])

    background = {"facecolor": ax.get_facecolor(), "alpha": 0.6, "linewidth": 0, "pad": 0.3}
    leader = {"arrowstyle": "-", "color": SLATE, "linewidth": 0.5, "shrinkA": 0, "shrinkB": 2}
    for label in place_labels(chart, project_to_points, ax.bbox.size * scale, sizes.label):
        anchor: dict[str, Any] = {"xy": label.anchor, "textcoords": "offset points"}
        if chart.z:
            anchor |= {"xy": (0, 0), "xycoords": partial(get_anchor_transform, label.anchor)}
        if any(label.leader):
            ax.annotate("", xytext=label.leader, arrowprops=leader | {"patchA": None}, **anchor)
        ax.annotate(
            replace_unprintable(label.text),
            xytext=label.offset,
            ha="center",
            va="center",
            size=sizes.label,
            color=label.color,
            zorder=100,
            bbox=background,
            **anchor,
        )
