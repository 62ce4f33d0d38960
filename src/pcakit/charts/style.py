"""The styling keywords of charts of samples, validated."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from pcakit.charts.coloring import (
    Coloring,
    GroupColoring,
    NumericColoring,
    build_group_coloring,
    format_level,
)
from pcakit.charts.display import DisplayKeywords
from pcakit.charts.palette import SYMBOLS, UserColor
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import format_names

STYLE_KEYWORDS = ("palette", "labels", "ellipses", "marker_by", "marker_size")
MIN_MARKER_SIZE, MAX_MARKER_SIZE = 3.0, 14.0  # where a column sets the size
MAX_QUALITATIVE_COLORS = 20  # a colormap with more is continuous


class SampleKeywords(DisplayKeywords, total=False):
    """The keywords of a chart of samples.

    Attributes
    ----------
    palette : dict, list or str
        A colour for each group, by name or in legend order; or a Matplotlib colormap's name.
    labels : bool, "all", "none", int or list
        The samples to name: all, none, this many of the most extreme, or those listed.
    ellipses : bool
        Whether groups are outlined.
    marker_by : str or array-like
        A second grouping, shown by the symbol: a column's name or a value for each sample.
    marker_size : float, str or array-like
        The diameter in points; or a column's name or a number for each sample, shown by the area.
    """

    palette: Any
    labels: Any
    ellipses: bool
    marker_by: Any
    marker_size: Any


@dataclass(frozen=True)
class SampleStyle:
    """A field that is None leaves the choice to the chart."""

    coloring: Coloring | None = None
    labels: int | tuple[Any, ...] | None = None  # a count, or sample names
    ellipses: bool | None = None
    symbols: GroupColoring | None = None
    marker_size: float | Array | None = None
    level_colors: Mapping[str, str] = field(default_factory=dict)  # also for supplementary groups
    caption: str = ""


def parse_style(
    keywords: Mapping[str, Any],
    coloring: Coloring | None,
    get_column: Callable[[Any, str], pd.Series],
) -> tuple[SampleStyle, dict[str, Any]]:
    """The style that `keywords` ask for, and the keywords that remain.

    `get_column(value, keyword)` resolves a column's name or an array to one value per sample.
    """
    palette, labels, ellipses, marker_by, marker_size = map(keywords.get, STYLE_KEYWORDS)
    if ellipses is not None and not isinstance(ellipses, bool):
        raise PcakitError(f"ellipses={ellipses!r} is not valid: use True or False.")
    style = SampleStyle(coloring, _parse_labels(labels), ellipses)
    if palette is not None:
        style = _apply_palette(style, palette)
    if marker_by is not None:
        style = replace(style, symbols=_parse_symbols(get_column(marker_by, "marker_by")))
    if isinstance(marker_size, Real):
        if not 0 < float(marker_size) < np.inf:
            raise PcakitError(f"marker_size={marker_size!r} is not valid: it must be positive.")
        style = replace(style, marker_size=float(marker_size))
    elif marker_size is not None:
        style = _apply_sizes(style, get_column(marker_size, "marker_size"))
    return style, {name: value for name, value in keywords.items() if name not in STYLE_KEYWORDS}


def _parse_labels(labels: Any) -> int | tuple[Any, ...] | None:
    if labels is None:
        return None
    if isinstance(labels, str) and labels not in ("all", "none"):
        return (labels,)
    if isinstance(labels, str | bool | np.bool_):
        return int(np.iinfo(np.intp).max) if labels in ("all", True) else 0
    if isinstance(labels, Integral) and int(labels) >= 0:
        return int(labels)
    if isinstance(labels, Iterable):
        return tuple(labels)
    raise PcakitError(
        f"labels={labels!r} is not valid: use True, False, a count, or a list of sample names."
    )


def _parse_symbols(column: pd.Series) -> GroupColoring:
    symbols = build_group_coloring(column)
    if len(symbols.groups) > len(SYMBOLS):
        raise PcakitError(
            f"marker_by has {column.nunique(dropna=False):,} levels, and there are only "
            f"{len(SYMBOLS)} symbols. Pass that column as color=, or merge some levels."
        )
    return symbols


def _apply_sizes(style: SampleStyle, column: pd.Series) -> SampleStyle:
    if column.dtype.kind not in "iuf" or not np.isfinite(column.astype(float)).all():
        raise PcakitError("marker_size= needs a finite number for every sample.")
    values = column.to_numpy(float)
    fractions = (values - values.min()) / (np.ptp(values) or 1)
    areas = MIN_MARKER_SIZE**2 + fractions * (MAX_MARKER_SIZE**2 - MIN_MARKER_SIZE**2)
    name = "marker_size" if column.name is None else column.name
    caption = f"Marker area grows with {name}, from {values.min():.3g} to {values.max():.3g}."
    return replace(style, marker_size=np.sqrt(areas), caption=caption)


def _apply_palette(style: SampleStyle, palette: Any) -> SampleStyle:
    coloring = style.coloring
    if coloring is None:
        raise PcakitError("palette= has no effect, as nothing colours the samples. Add color=.")
    if isinstance(coloring, NumericColoring):
        colors = [] if isinstance(palette, Mapping) else _parse_colors(palette, 32)
        if len(colors) < 2:
            raise PcakitError(
                f"{coloring.title} is numeric, so palette= must be a colormap's name or a list of "
                "two or more colours."
            )
        color_bar = replace(coloring.color_bar, colors=colors)
        return replace(style, coloring=replace(coloring, color_bar=color_bar))
    levels = [group.level for group in coloring.groups if group.level is not None]
    if isinstance(palette, Mapping | pd.Series):
        by_level = {format_level(level): _parse_color(color) for level, color in palette.items()}
        if by_level.keys().isdisjoint(levels):
            raise PcakitError(
                f"palette= names no group of {coloring.title}. Use {format_names(levels)}."
            )
    else:
        colors = _parse_colors(palette, len(levels))
        if len(colors) < len(levels):
            raise PcakitError(
                f"palette= needs a colour for each of the {len(levels)} groups of "
                f"{coloring.title}, and has {len(colors)}."
            )
        by_level = dict(zip(levels, colors, strict=False))
    groups = [
        replace(group, color=by_level.get(group.level or "", group.color))
        for group in coloring.groups
    ]
    return replace(style, coloring=replace(coloring, groups=groups), level_colors=by_level)


def _parse_colors(palette: Any, count: int) -> list[str]:
    """The colours of a list or a qualitative colormap, or `count` from a continuous one."""
    import matplotlib
    from matplotlib.colors import Colormap

    if isinstance(palette, str) and palette in matplotlib.colormaps:
        palette = matplotlib.colormaps[palette]
    if isinstance(palette, Colormap):
        is_qualitative = palette.N <= MAX_QUALITATIVE_COLORS
        palette = palette(np.arange(palette.N) if is_qualitative else np.linspace(0, 1, count))
    if isinstance(palette, str) or not isinstance(palette, Iterable):
        raise PcakitError(
            f"palette={palette!r} is not valid: use a dictionary of group to colour, a list of "
            "colours, or the name of a Matplotlib colormap."
        )
    return [_parse_color(color) for color in palette]


def _parse_color(color: Any) -> str:
    from matplotlib.colors import is_color_like, to_hex

    if not is_color_like(color):
        raise PcakitError(f'palette= has {color!r}, which is not a colour such as "#0072b2".')
    return UserColor(to_hex(color))
