"""Tables and 2-D fields, shown by colour."""

from collections.abc import Sequence
from itertools import batched

import numpy as np
import pandas as pd

from pcakit.charts.chart import Axis, Cells, Chart, ColorBar, Drawing, Grid, Raster
from pcakit.charts.palette import BLUES, DIVERGING
from pcakit.charts.text import join_sentences, truncate_names, truncate_text
from pcakit.charts.variables import Variables, get_rows_height
from pcakit.runtime.arrays import Array

MAX_ROWS, MAX_COLUMNS = 30, 10
MAX_PRINTED_CELLS = 200  # a larger heat map has no numbers
MAX_FIELD_SIDE = 180  # cells; a larger field is subsampled


def build_heat_map(
    variables: Variables, loadings: Array, column_titles: Sequence[str], title: str
) -> Chart:
    """Unordered variables are sorted by the component on which they load most."""
    values = loadings[:, :MAX_COLUMNS]
    magnitudes = np.abs(values)
    shown = variables.select_largest((magnitudes / magnitudes.max(axis=0)).max(axis=1), MAX_ROWS)
    if variables.is_curve:
        shown = np.sort(shown)
    else:
        main_columns = magnitudes[shown].argmax(axis=1)
        shown = shown[np.lexsort((-values[shown, main_columns], main_columns))]
    limit = float(magnitudes.max())
    spec = f"z.{max(1 - int(np.log10(limit / 3) // 1), 0)}f" if 1e-3 < limit < 1e5 else "z.1e"
    texts = [[format(value, spec).replace("-", "−") for value in row] for row in values[shown]]
    max_length = max(len(text) for row in texts for text in row)
    columns = [_wrap_title(text) for text in column_titles[:MAX_COLUMNS]]
    caption = join_sentences(
        variables.describe_selection(len(shown), "that load most strongly"),
        f"The first {MAX_COLUMNS} components are shown." * (loadings.shape[1] > MAX_COLUMNS),
    )
    return Chart(
        title,
        Axis(names=columns),
        Axis(names=variables.get_names(shown)),
        [Cells(values[shown], texts if values[shown].size <= MAX_PRINTED_CELLS else None)],
        caption,
        color_bar=ColorBar("Loading", -limit, limit, DIVERGING),
        size=(max(0.6, 0.08 * max_length) * len(columns), get_rows_height(len(shown)) * 1.1),
    )


def build_association_grid(associations: pd.DataFrame, titles: Sequence[str]) -> Chart:
    """`associations` has the columns column, component, effect and p_adjusted. Each of `titles`
    starts with a component's name."""
    max_effects = associations.groupby("column", sort=False)["effect"].max()
    rows = max_effects.sort_values(ascending=False, kind="stable").index[:MAX_ROWS]
    tested = set(associations["component"])
    columns = {title.split()[0]: _wrap_title(title) for title in titles}
    components = [name for name in columns if name in tested][:MAX_COLUMNS]
    effects, p_values = (
        associations.pivot(index="column", columns="component", values=name)
        .loc[rows, components]
        .to_numpy(dtype=float)
        for name in ("effect", "p_adjusted")
    )
    texts = [
        ["" if np.isnan(effect) else f"{effect:.2f}{'*' * int(p < 0.05)}" for effect, p in pairs]
        for pairs in np.stack([effects, p_values], axis=2)
    ]
    is_truncated = len(rows) < len(max_effects)
    caption = join_sentences(
        "The share of a component's variance that goes with each column: r² for a number, η² for "
        "a category. * marks p < 0.05 after correction for the number of tests.",
        f"Shown: the strongest {len(rows)} of {len(max_effects):,}." * is_truncated,
    )
    return Chart(
        "Metadata against the components",
        Axis(names=[columns[name] for name in components]),
        Axis(names=truncate_names(rows)),
        [Cells(effects, texts)],
        caption,
        color_bar=ColorBar("r² or η²", 0, 1, BLUES),
        size=(0.58 * len(components), max(0.27 * len(rows), 0.5)),
    )


def build_field_maps(
    patterns: Array, titles: Sequence[str], x: pd.Index, y: pd.Index, quantity: str = "Weight"
) -> Drawing:
    """A map of each of `patterns`, shaped (components, len(y), len(x)), on one colour scale.
    The names of `x` and `y` are the axis titles. NaN cells are blank."""
    limit = float(np.nanmax(np.abs(patterns))) or 1.0
    color_bar = ColorBar(quantity, -limit, limit, DIVERGING)
    (x_axis, x_positions, columns), (y_axis, y_positions, rows) = map(_build_field_axis, (x, y))
    if isinstance(y, pd.RangeIndex) and y_axis.limits:  # an image's first row is at the top
        y_axis = Axis(y_axis.title, y_axis.limits[::-1], integer_ticks=True)
    aspect = float(np.clip(np.ptp(y_axis.limits or 0) / np.ptp(x_axis.limits or 1), 0.35, 1.4))
    column_count = 2 if len(titles) > 1 and aspect > 0.6 else 1
    width = min(5.0, 4.0 / aspect) if column_count == 1 else 2.6
    is_subsampled = len(columns) < len(x) or len(rows) < len(y)
    caption = join_sentences(
        "Grey cells were left out of the analysis." * bool(np.isnan(patterns).any()),
        f"Shown: {len(rows)} × {len(columns)} of {len(y):,} × {len(x):,} cells." * is_subsampled,
    )
    charts = [
        Chart(
            title,
            x_axis,
            y_axis,
            [Raster(pattern[np.ix_(rows, columns)], x_positions, y_positions)],
            caption,
            color_bar=color_bar,
            size=(width, width * aspect),
        )
        for title, pattern in zip(titles, patterns, strict=True)
    ]
    if len(charts) == 1:
        return charts[0]
    return Grid("Patterns", list(batched(charts, column_count)), caption)


def _build_field_axis(index: pd.Index) -> tuple[Axis, Array, Array]:
    """The axis, the increasing positions of the cells drawn, and their indices in `index`."""
    is_numeric = index.dtype.kind in "iuf"
    positions = index.to_numpy(float) if is_numeric else np.arange(float(len(index)))
    drawn = np.argsort(positions, kind="stable")[:: -(-len(index) // MAX_FIELD_SIDE)]
    positions = positions[drawn]
    steps = np.diff(positions) if len(positions) > 1 else np.ones(1)
    limits = float(positions[0] - steps[0] / 2), float(positions[-1] + steps[-1] / 2)
    labeled = drawn[:0] if is_numeric else drawn[:: -(-len(drawn) // 5)]
    ticks = [(float(position), truncate_text(index[position], 12)) for position in labeled]
    return Axis(truncate_text(index.name or "", 40), limits, ticks=ticks), positions, drawn


def _wrap_title(title: str) -> str:
    return title.replace(" (", "\n(")
