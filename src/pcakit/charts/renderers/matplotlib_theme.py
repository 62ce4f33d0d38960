"""The charts' Matplotlib style. Each setting gives way to an rcParam that the user has changed."""

from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

import matplotlib
from matplotlib.colors import to_hex
from matplotlib.font_manager import FontProperties

from pcakit.charts.chart import Chart, Density, Drawing, Line, Mark, Points, map_charts
from pcakit.charts.palette import GROUP_COLORS, INK, UserColor, build_shades
from pcakit.charts.renderers.fonts import find_fallback_families
from pcakit.charts.renderers.layout import DEFAULT_FONT_SIZES, FontSizes

DEFAULT_SETTINGS = {
    "axes.formatter.limits": (-4, 5),
    "axes.linewidth": 0.7,
    "axes.edgecolor": INK,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "legend.frameon": False,
    "legend.edgecolor": "none",
}
# Users' names are text, never TeX.
LITERAL_TEXT = {
    "text.parse_math": False,
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
}
FONT_SIZE_PARAMS = {
    "title": "axes.titlesize",
    "panel_title": "axes.labelsize",
    "axis_title": "axes.labelsize",
    "x_tick": "xtick.labelsize",
    "y_tick": "ytick.labelsize",
    "legend": "legend.fontsize",
    "legend_title": "legend.title_fontsize",
}


def get_param(name: str) -> Any:
    return matplotlib.rcParams[name]  # type: ignore[index]


def is_customized(name: str) -> bool:
    return get_param(name) != matplotlib.rcParamsDefault[name]  # type: ignore[index]


def get_font_sizes() -> FontSizes:
    """A changed font.size applies to all text, as it does in Matplotlib's own charts."""
    is_scaled = is_customized("font.size")
    sizes = {
        name: FontProperties(size=get_param(param) or "medium").get_size_in_points()
        for name, param in FONT_SIZE_PARAMS.items()
        if is_scaled or is_customized(param)
    }
    if is_scaled:
        sizes |= {"label": 0.833 * get_param("font.size"), "caption": 0.78 * get_param("font.size")}
    elif "legend" in sizes:
        sizes.setdefault("legend_title", sizes["legend"])
    return replace(DEFAULT_FONT_SIZES, **sizes)


def use_theme(drawing: Drawing) -> AbstractContextManager[None]:
    """A context with the settings for `drawing`. Create no pyplot figure in it: leaving it would
    revert the settings of a backend that was loaded meanwhile, as a notebook's is."""
    settings: dict[Any, Any] = {k: v for k, v in DEFAULT_SETTINGS.items() if not is_customized(k)}
    families = get_param("font.family")
    settings["font.family"] = [*families, *find_fallback_families(drawing, families)]
    settings.update(LITERAL_TEXT)
    return matplotlib.rc_context(settings)


def restyle_marks[Kind: Drawing](drawing: Kind) -> Kind:
    """`drawing` with the user's colour cycle, text colour, marker size and line width."""
    colors = {INK: to_hex(get_param("text.color"))} if is_customized("text.color") else {}
    cycle = get_param("axes.prop_cycle").by_key().get("color")
    if cycle and is_customized("axes.prop_cycle"):
        colors |= {color: to_hex(cycle[i % len(cycle)]) for i, color in enumerate(GROUP_COLORS)}
    marker_scale, line_scale = (
        get_param(name) / matplotlib.rcParamsDefault[name]
        for name in ("lines.markersize", "lines.linewidth")
    )

    def map_color(color: str) -> str:
        return color if isinstance(color, UserColor) else colors.get(color, color)

    def restyle_mark(mark: Any) -> Mark:
        if isinstance(mark, Density) and mark.layers:
            layer_colors = [map_color(layer.color) for layer in mark.layers]
            shades = build_shades(layer_colors, len(mark.palette) // len(mark.layers))
            return replace(mark, palette=shades)
        if isinstance(mark, Points) and not mark.has_user_size:
            mark = replace(mark, size=mark.size * marker_scale)
        if isinstance(mark, Line):
            mark = replace(mark, width=mark.width * line_scale)
        return replace(mark, color=map_color(mark.color)) if hasattr(mark, "color") else mark

    def restyle_chart(chart: Chart) -> Chart:
        return replace(chart, marks=[restyle_mark(mark) for mark in chart.marks])

    if not colors and marker_scale == line_scale == 1:
        return drawing
    return map_charts(drawing, restyle_chart)  # type: ignore[return-value]
