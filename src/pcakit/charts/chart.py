"""A chart as plain data: axes and marks. Sizes are in points unless stated.

A mark with a `name` has a legend entry. Marks with the same `group` are hidden together.
`rows` are the indices of the samples that a mark shows. Text is never markup.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from pcakit.charts.palette import BLUE, GRAY, INK, RED, VIRIDIS, interpolate_color
from pcakit.runtime.arrays import Array

type Dash = Literal["solid", "dash", "dot", "dashdot"]
type Span = tuple[float, float]
type Dimensions = tuple[int, ...]


@dataclass(frozen=True)
class Axis:
    title: str = ""
    limits: Span | None = None
    names: Sequence[str] | None = None  # of positions 0, 1, …, from the left or from the top
    integer_ticks: bool = False
    is_time: bool = False  # coordinates are days since 1970-01-01
    ticks: Sequence[tuple[float, str]] = ()  # labelled positions, instead of automatic ticks


@dataclass(frozen=True)
class ColorBar:
    title: str
    low: float
    high: float
    colors: Sequence[str] = VIRIDIS
    ticks: Sequence[tuple[float, str]] = ()
    is_time: bool = False  # values are days since 1970-01-01

    def get_color(self, value: float) -> str:
        return interpolate_color(self.colors, (value - self.low) / (self.high - self.low))


@dataclass(frozen=True)
class Points:
    """With empty coordinates, only a legend entry."""

    x: Array
    y: Array
    z: Array | None = None
    name: str = ""
    color: str = BLUE
    values: Array | None = None  # mapped to colours by the chart's colour bar
    symbol: str = "circle"
    size: float | Array = 5.0
    opacity: float = 0.9
    hover: Sequence[str] | None = None
    rows: Array | None = None
    group: str = ""
    has_user_size: bool = False  # the caller chose `size`, so no style may scale it


@dataclass(frozen=True)
class Line:
    """A NaN coordinate breaks the line."""

    x: Array
    y: Array
    z: Array | None = None
    name: str = ""
    color: str = BLUE
    dash: Dash = "solid"
    width: float = 1.4
    has_markers: bool = False
    is_filled: bool = False  # a closed outline with a translucent interior
    on_right_axis: bool = False
    hover: Sequence[str] | None = None
    group: str = ""


@dataclass(frozen=True)
class Bars:
    positions: Array
    lengths: Array
    name: str = ""
    color: str = BLUE
    horizontal: bool = False
    interval: tuple[Array, Array] | None = None  # the lower and upper end of each whisker
    hover: Sequence[str] | None = None


@dataclass(frozen=True)
class Rule:
    """A line across the whole chart, where `axis` equals `position`."""

    axis: Literal["x", "y"]
    position: float
    name: str = ""
    color: str = GRAY
    dash: Dash = "dash"
    width: float = 1.0


@dataclass(frozen=True)
class Bands:
    """Shaded intervals of the x axis, at the full height of the chart."""

    starts: Array
    ends: Array
    name: str = ""
    color: str = RED


@dataclass(frozen=True)
class Arrows:
    """From the origin. The coordinates are `factor` times the values that tooltips show."""

    x: Array
    y: Array
    color: str = INK
    hover: Sequence[str] | None = None
    quantity: str = ""
    factor: float = 1.0


@dataclass(frozen=True)
class Labels:
    """Names of points, which the renderer positions so that none overlap."""

    x: Array
    y: Array
    texts: Sequence[str]
    z: Array | None = None
    color: str = INK
    outward: bool = False  # prefer the side away from the origin, as at an arrow's tip
    rows: Array | None = None


@dataclass(frozen=True)
class Cells:
    """A heat map on two axes of names, coloured by the chart's colour bar."""

    values: Array
    texts: Sequence[Sequence[str]] | None = None


@dataclass(frozen=True)
class Raster:
    """`values[i, j]` at `(x[j], y[i])`, coloured by the chart's colour bar. NaN is blank."""

    values: Array
    x: Array
    y: Array


@dataclass(frozen=True)
class DensityLayer:
    """One group's share of a density grid, from which a page redraws it without hidden groups."""

    group: str
    color: str
    levels: Array  # 0 in an empty cell, else 1 to 255 by the logarithm of the count


@dataclass(frozen=True)
class Density:
    """A grid over `x` and `y`, bottom row first. Code 0 is empty; code i has `palette[i - 1]`.
    With `layers`, the palette is equally many shades of each layer's colour, light to dark."""

    codes: Array
    palette: Sequence[str]
    x: Span
    y: Span
    layers: Sequence[DensityLayer] = ()


type Mark = Points | Line | Bars | Rule | Bands | Arrows | Labels | Cells | Raster | Density
type LegendMark = Points | Line | Bars | Rule | Bands


@dataclass(frozen=True)
class SamplePositions:
    """The coordinates of every sample of a chart that draws only some of them as points."""

    columns: Sequence[Array]
    group_codes: Array | None = None  # each sample's index in `groups`
    groups: Sequence[str] = ()


@dataclass(frozen=True)
class Chart:
    title: str
    x: Axis
    y: Axis
    marks: Sequence[Mark]
    caption: str = ""
    z: Axis | None = None
    right: Axis | None = None
    equal_scales: bool = False  # requires limits on every axis
    legend_title: str = ""
    color_bar: ColorBar | None = None
    size: Span = (4.6, 3.2)  # of the area inside the axes, in inches
    sample_positions: SamplePositions | None = None

    def get_marks[Kind: Mark](self, kind: type[Kind]) -> list[Kind]:
        return [mark for mark in self.marks if isinstance(mark, kind)]

    @property
    def legend_marks(self) -> list[LegendMark]:
        return [
            mark
            for mark in self.marks
            if isinstance(mark, Points | Line | Bars | Rule | Bands) and mark.name
        ]


@dataclass(frozen=True)
class Grid:
    """Rows of charts that share the first one's legend and colour bar."""

    title: str
    rows: Sequence[Sequence[Chart]]
    caption: str = ""
    shared_axes: bool = False  # only the outer panels label their axes

    @property
    def charts(self) -> list[Chart]:
        return [chart for row in self.rows for chart in row]


type Drawing = Chart | Grid


def get_coordinates(mark: Points | Line | Labels) -> tuple[Array, ...]:
    return (mark.x, mark.y) if mark.z is None else (mark.x, mark.y, mark.z)


def map_charts(drawing: Drawing, function: Callable[[Chart], Chart]) -> Drawing:
    """`drawing` with each of its charts replaced by the result of `function`."""
    if isinstance(drawing, Chart):
        return function(drawing)
    return replace(drawing, rows=[[function(chart) for chart in row] for row in drawing.rows])
