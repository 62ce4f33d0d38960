"""A number for each variable, as bars or as a curve."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from pcakit.charts.axes import ORIGIN
from pcakit.charts.chart import Axis, Bars, Chart, Line, Mark, Rule
from pcakit.charts.palette import BLUE, INK, RED, SKY
from pcakit.charts.series import MAX_MARKED_POINTS, select_extrema
from pcakit.charts.text import estimate_text_width, join_sentences, truncate_names
from pcakit.runtime.arrays import Array
from pcakit.runtime.notes import format_names

MAX_BARS_PER_SIGN = 10
MAX_COMPARED_NAMES = 2000  # up to this many, a truncated name differs from all, shown or not
ROW_HEIGHT = 0.19  # inches
POSITION_TITLES = {"nm": "Wavelength (nm)", "cm-1": "Wavenumber (cm⁻¹)", "ppm": "Shift (ppm)"}
ZERO_RULE = Rule("x", 0, "", INK, "solid", 0.6)


@dataclass(frozen=True)
class Variables:
    names: Sequence[str]
    positions: Array | None = None  # along a spectrum; NaN for a variable outside it
    unit: str = ""  # of the positions
    is_ordered: bool = False  # the column order has a meaning, although there are no positions
    _truncated: dict[int, list[str]] = field(default_factory=dict, init=False, compare=False)

    @property
    def is_curve(self) -> bool:
        return self.is_ordered or self.positions is not None

    def get_names(self, indices: Array, max_length: int = 34) -> list[str]:
        if len(self.names) > MAX_COMPARED_NAMES:
            return truncate_names((self.names[index] for index in indices), max_length)
        if max_length not in self._truncated:
            self._truncated[max_length] = truncate_names(self.names, max_length)
        return [self._truncated[max_length][index] for index in indices]

    def select_largest(self, magnitudes: Array, count: int) -> Array:
        """Indices by decreasing magnitude. In a spectrum, a peak stands for its neighbours."""
        if self.positions is None or len(magnitudes) <= 3 * count:
            return np.argsort(-magnitudes, kind="stable")[:count]
        remaining, radius, peaks = magnitudes.copy(), len(magnitudes) // (3 * count), []
        for _ in range(count):
            peaks.append(peak := int(remaining.argmax()))
            remaining[max(peak - radius, 0) : peak + radius + 1] = -np.inf
        return np.array(peaks)

    def describe_selection(self, count: int, criterion: str) -> str:
        """The caption's sentence where only `count` variables are shown."""
        if count == len(self.names):
            return ""
        skipping = "" if self.positions is None else ", skipping close neighbours"
        return f"Shown: the {count} of {len(self.names):,} variables {criterion}{skipping}."


def get_rows_height(row_count: int) -> float:
    return max(ROW_HEIGHT * row_count, 0.6)


def build_signed_chart(
    variables: Variables,
    values: Array,
    title: str,
    quantity: str = "Loading",
    interval: tuple[Array, Array] | None = None,
) -> Chart:
    """A curve along a spectrum or ordered variables, and otherwise sorted bars."""
    if variables.is_curve:
        return _build_curve(variables, values, title, quantity, interval)
    order = np.argsort(-values, kind="stable")
    caption = ""
    if len(order) > 2 * MAX_BARS_PER_SIGN + 5:
        high, low = order[:MAX_BARS_PER_SIGN], order[-MAX_BARS_PER_SIGN:]
        order = np.concatenate([high[values[high] >= 0], low[values[low] < 0]])
        caption = (
            f"Shown: up to {MAX_BARS_PER_SIGN} of each sign, the largest of {len(values):,} "
            "variables."
        )
    marks: list[Mark] = []
    for mask, color in ((values[order] >= 0, BLUE), (values[order] < 0, RED)):
        if len(indices := order[mask]):
            whiskers = interval and (interval[0][indices], interval[1][indices])
            hover = variables.get_names(indices, 300)
            marks.append(
                Bars(np.flatnonzero(mask), values[indices], "", color, True, whiskers, hover)
            )
    limit = 1.06 * max(np.abs(array[order]).max() for array in (values, *(interval or ()))) or 1.0
    return Chart(
        title,
        Axis(quantity, (-limit, limit)),
        Axis(names=variables.get_names(order)),
        [*marks, ZERO_RULE],
        join_sentences(caption, "Whiskers are 95% bootstrap intervals." if interval else ""),
        size=(3.6, get_rows_height(len(order))),
    )


def _build_curve(
    variables: Variables,
    values: Array,
    title: str,
    quantity: str,
    interval: tuple[Array, Array] | None,
) -> Chart:
    if variables.positions is None:
        positions, axis = np.arange(float(len(values))), _build_ordered_axis(variables)
    else:
        positions, unit = variables.positions, variables.unit
        first, last = positions[np.isfinite(positions)][[0, -1]].tolist()
        default_title = f"Position ({unit})" if unit else "Position in the spectrum"
        axis = Axis(POSITION_TITLES.get(unit, default_title), (first, last))
    drawn = np.flatnonzero(np.isfinite(positions))
    drawn = drawn[select_extrema(values[drawn])]
    x, is_short = positions[drawn], len(drawn) <= MAX_MARKED_POINTS
    hover = variables.get_names(drawn, 60) if variables.positions is None else None
    marks: list[Mark] = [ORIGIN[1]]
    if interval:
        band = np.concatenate([interval[0][drawn], interval[1][drawn][::-1]])
        marks.append(Line(np.concatenate([x, x[::-1]]), band, color=SKY, width=0.4, is_filled=True))
    marks.append(Line(x, values[drawn], width=1.1, has_markers=is_short, hover=hover))
    omitted = variables.get_names(np.flatnonzero(np.isnan(positions)))
    caption = join_sentences(
        "The band is the 95% bootstrap interval." if interval else "",
        f"Not drawn, as not part of the spectrum: {format_names(omitted, 3)}." if omitted else "",
    )
    return Chart(title, axis, Axis(quantity), marks, caption, size=(5.2, 1.9))


def _build_ordered_axis(variables: Variables) -> Axis:
    """With as many evenly spaced names as fit side by side."""
    count = len(variables.names)
    names = variables.get_names(np.arange(count), 16)
    max_ticks = max(340 // (max(estimate_text_width(name, 8) for name in names) + 8), 2)
    ticks = [(float(i), names[i]) for i in range(0, count, int(np.ceil(count / max_ticks)))]
    return Axis("Variable", (-0.5, count - 0.5), ticks=ticks)
