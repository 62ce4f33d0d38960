"""Samples as marks: a point for each, or a density grid where they are too many."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np
import pandas as pd

from pcakit.charts.chart import Chart, Dimensions, Labels, Mark, Points, SamplePositions, Span
from pcakit.charts.coloring import (
    MISSING_NAME,
    Coloring,
    GroupColoring,
    NumericColoring,
    build_group_coloring,
)
from pcakit.charts.density import Histogram
from pcakit.charts.palette import GRAY, INK, SLATE, SYMBOLS, get_group_style
from pcakit.charts.style import SampleStyle
from pcakit.charts.text import join_sentences, truncate_names
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError

MAX_POINTS = 5000
MAX_SUPPLEMENTARY_POINTS = 2000
MAX_ALL_LABELED = 30  # up to this many samples, all are labelled by default
LABELED_EXTREME_COUNT = 10
DRAWN_EXTREME_COUNT = 100  # points over a density grid
NO_ROWS = np.empty(0, np.intp)


class SampleNames(Protocol):
    """A pandas index, or names in a file that are read on demand."""

    def __getitem__(self, rows: slice | Array, /) -> pd.Index: ...


@dataclass(frozen=True)
class Supplementary:
    """Samples that had no part in the fit. Their row indices follow those of the fitted samples."""

    columns: Sequence[Array]
    index: pd.Index
    groups: pd.Series | None = None  # each one's own group, for the legend
    ranked_rows: Array | None = None  # drawn and labelled first; by default, table order


class Scatter:
    """`columns` hold the samples' coordinates; a chart shows two or three of them."""

    def __init__(
        self,
        columns: Sequence[Array],
        names: SampleNames,
        supplementary: Supplementary | None = None,
    ) -> None:
        self.columns, self.names, self.supplementary = columns, names, supplementary
        self.sample_count = len(columns[0])
        self.is_dense = self.sample_count > MAX_POINTS
        self._histogram = Histogram(columns)
        self._extremes: dict[Dimensions, Array] = {}

    def get_span(self, dimension: int) -> Span:
        """The least and the greatest coordinate, of supplementary samples too."""
        values = np.array(self._histogram.get_span(dimension))
        if self.supplementary and dimension < len(self.supplementary.columns):
            values = np.append(values, self.supplementary.columns[dimension])
        return float(np.nanmin(values)), float(np.nanmax(values))

    def get_coordinates(self, dimensions: Dimensions, rows: Array) -> list[Array]:
        return [self.columns[dimension][rows] for dimension in dimensions]

    def add_samples(
        self,
        chart: Chart,
        dimensions: Dimensions,
        style: SampleStyle,
        ranked_rows: Array | None = None,
        label_count: int | None = None,
    ) -> Chart:
        """`chart` with the samples, their labels, and their legend and caption.

        `ranked_rows` are the most notable samples, by default those furthest from the centre.
        They are points over a density grid. The first `label_count` are labelled, unless `style`
        says otherwise; by default that is all of a small table.
        """
        if label_count is None:
            is_small = self.sample_count <= MAX_ALL_LABELED
            label_count = self.sample_count if is_small else LABELED_EXTREME_COUNT
        if ranked_rows is None:
            ranked_rows = self._find_extremes(dimensions)
        labeled_rows, label_caption = self._select_labeled(style, ranked_rows, label_count)
        coloring = style.coloring
        color_bar = coloring.color_bar if isinstance(coloring, NumericColoring) else None
        rows, marks = np.arange(min(self.sample_count, MAX_POINTS)), list[Mark]()
        size: float | Array = float(
            np.interp(np.log10(len(rows)), [1.3, 2.3, 3.7], [6.5, 5.2, 2.4])
        )
        if self.is_dense:
            rows, size = np.union1d(ranked_rows[:DRAWN_EXTREME_COUNT], labeled_rows), 3.5
            if len(dimensions) == 3:
                rows, size = self._add_representatives(dimensions, rows)
            else:
                density, count_bar = self._histogram.build_density(dimensions, coloring)
                marks, color_bar = [density], color_bar or count_bar
        if isinstance(style.marker_size, np.ndarray):
            size = style.marker_size[rows]
        elif style.marker_size:
            size = style.marker_size
        marks += self._build_points(dimensions, style, rows, size)
        coordinates = self.get_coordinates(dimensions, labeled_rows)
        marks += _build_labels(coordinates, self.names[labeled_rows], labeled_rows)
        extra_marks, extra_caption = self._build_supplementary(dimensions, style, label_count > 0)
        density_caption = self._describe_density(coloring, is_3d=len(dimensions) == 3)
        return replace(
            chart,
            marks=[*chart.marks, *marks, *extra_marks],
            caption=join_sentences(
                chart.caption, density_caption, style.caption, label_caption, extra_caption
            ),
            legend_title=coloring.title if isinstance(coloring, GroupColoring) else "",
            color_bar=color_bar,
            sample_positions=self._get_positions(dimensions, coloring),
        )

    def _find_extremes(self, dimensions: Dimensions) -> Array:
        """Rows by decreasing distance from the centre: all of them, unless the chart is dense."""
        if dimensions not in self._extremes:
            if self.is_dense:
                rows = self._histogram.find_outer_rows(dimensions, 20 * DRAWN_EXTREME_COUNT)
            else:
                rows = np.arange(self.sample_count)
            coordinates = self.get_coordinates(dimensions, rows)
            distances = self._histogram.compute_distances(dimensions, coordinates)
            self._extremes[dimensions] = rows[np.argsort(-distances, kind="stable")]
        return self._extremes[dimensions]

    def _select_labeled(
        self, style: SampleStyle, ranked_rows: Array, default_count: int
    ) -> tuple[Array, str]:
        """The rows to label, and the caption's sentence about them."""
        if isinstance(style.labels, tuple):
            indexes = [self.names[:], *([self.supplementary.index] if self.supplementary else [])]
            for name in style.labels:
                if not any(len(_match_names(index, [name])) for index in indexes):
                    raise PcakitError(f"labels= has {name!r}, which is not the name of a sample.")
            return _match_names(indexes[0], style.labels), ""
        count = default_count if style.labels is None else style.labels
        if count >= self.sample_count and not self.is_dense:
            return pd.unique(np.append(ranked_rows, np.arange(self.sample_count))), ""
        rows = ranked_rows[:count]
        return rows, f"The {len(rows)} most extreme samples are named." if len(rows) > 1 else ""

    def _add_representatives(self, dimensions: Dimensions, rows: Array) -> tuple[Array, Array]:
        """`rows` and one sample of each occupied cube, with sizes that show the cubes' counts."""
        representatives, counts = self._histogram.select_representatives(dimensions)
        is_new = ~np.isin(representatives, rows)
        fractions = np.append(counts[is_new], np.ones(len(rows))) / counts.max()
        return np.append(representatives[is_new], rows), 1.6 + 4.5 * np.cbrt(fractions)

    @cached_property
    def _hover_names(self) -> Array:
        return _format_hover_names(self.names[:])

    def _build_points(
        self, dimensions: Dimensions, style: SampleStyle, rows: Array, size: float | Array
    ) -> Iterator[Points]:
        x, y, *z = self.get_coordinates(dimensions, rows)
        names = _format_hover_names(self.names[rows]) if self.is_dense else self._hover_names
        coloring, symbols = style.coloring, style.symbols
        values = coloring.values[rows] if isinstance(coloring, NumericColoring) else None
        empty = Points(np.empty(0), np.empty(0), np.empty(0) if z else None)

        def fill_points(template: Points, mask: Array) -> Points:
            return replace(
                template,
                x=x[mask],
                y=y[mask],
                z=z[0][mask] if z else None,
                values=None if values is None or template.group else values[mask],
                size=size if isinstance(size, float) else size[mask],
                opacity=0.9 if len(rows) < 1000 else 0.65,
                hover=names[mask].tolist(),
                rows=rows[mask],
                has_user_size=style.marker_size is not None,
            )

        for template, mask in _split_by_color(empty, coloring, rows):
            if symbols is None:
                yield fill_points(template, mask)
                continue
            if template.name:
                yield replace(template, symbol="circle")
            for code in np.unique(symbols.codes[rows[mask]]):
                unnamed = replace(template, name="", symbol=SYMBOLS[code])
                yield fill_points(unnamed, mask & (symbols.codes[rows] == code))
        if symbols:
            for group, symbol in zip(symbols.groups, SYMBOLS, strict=False):
                yield replace(
                    empty, name=f"{symbols.title}: {group.name}", color=SLATE, symbol=symbol
                )

    def _build_supplementary(
        self, dimensions: Dimensions, style: SampleStyle, is_labeled: bool
    ) -> tuple[list[Mark], str]:
        samples = self.supplementary
        if samples is None or max(dimensions) >= len(samples.columns):
            return [], ""
        coordinates = np.array([samples.columns[dimension] for dimension in dimensions])
        ranked = NO_ROWS if samples.ranked_rows is None else samples.ranked_rows
        rows = pd.unique(np.append(ranked, np.arange(len(samples.index))))
        rows = rows[np.isfinite(coordinates[:, rows]).all(axis=0)]
        if not len(rows):
            return [], ""
        caption = "Crosses are supplementary rows, which had no part in the fit."
        if len(rows) > MAX_SUPPLEMENTARY_POINTS:
            caption += f" {MAX_SUPPLEMENTARY_POINTS:,} of {len(rows):,} are drawn."
            rows = rows[:MAX_SUPPLEMENTARY_POINTS]
        size = style.marker_size if isinstance(style.marker_size, float) else 5.5
        marks: list[Mark] = []
        for name, color, members in _split_supplementary(samples, style, rows):
            x, y, *z = coordinates[:, members]
            points = Points(x, y, z[0] if z else None, name, color, symbol="cross", size=size)
            hover = _format_hover_names(samples.index[members]).tolist()
            marks.append(replace(points, hover=hover, rows=members + self.sample_count, group=name))
        if isinstance(style.labels, tuple):
            rows = np.intersect1d(rows, _match_names(samples.index, style.labels))
        elif not (is_labeled if style.labels is None else style.labels):
            rows = NO_ROWS
        elif len(rows) > LABELED_EXTREME_COUNT and (style.labels or 0) < self.sample_count:
            rows = rows[np.isin(rows, ranked[:LABELED_EXTREME_COUNT])]
        labels = _build_labels(coordinates[:, rows], samples.index[rows], rows + self.sample_count)
        return marks + labels, caption

    def _describe_density(self, coloring: Coloring | None, is_3d: bool) -> str:
        if not self.is_dense:
            return ""
        if is_3d:
            return "Each point stands for the samples in a small cube, and grows with their number."
        shading = "stronger colour means more"
        if isinstance(coloring, GroupColoring):
            shading = f"each has the colour of its commonest group, and {shading}"
        elif coloring:
            shading = f"each has the colour of its mean {coloring.title}"
        counted = f"All {self.sample_count:,} samples are counted in cells"
        return f"{counted}: {shading}. Extremes are points."

    def _get_positions(
        self, dimensions: Dimensions, coloring: Coloring | None
    ) -> SamplePositions | None:
        if not self.is_dense:
            return None
        columns = [self.columns[dimension] for dimension in dimensions]
        if isinstance(coloring, GroupColoring):
            return SamplePositions(columns, coloring.codes, coloring.keys)
        return SamplePositions(columns)


def _split_by_color(
    empty: Points, coloring: Coloring | None, rows: Array
) -> Iterator[tuple[Points, Array]]:
    """For each legend entry, styled empty points and the mask of its members among `rows`."""
    if coloring is None:
        yield empty, np.ones(len(rows), bool)
    elif isinstance(coloring, GroupColoring):
        codes = coloring.codes[rows]
        for code, (group, key) in enumerate(zip(coloring.groups, coloring.keys, strict=True)):
            style = {"name": group.name, "color": group.color, "symbol": group.symbol}
            yield replace(empty, group=key, **style), codes == code  # type: ignore[arg-type]
    else:
        is_missing = np.isnan(coloring.values[rows])
        if is_missing.any():
            key = f"{coloring.title}: {MISSING_NAME}"
            yield replace(empty, name=MISSING_NAME, color=GRAY, symbol="x", group=key), is_missing
        yield empty, ~is_missing


def _split_supplementary(
    samples: Supplementary, style: SampleStyle, rows: Array
) -> Iterator[tuple[str, str, Array]]:
    """The legend name, colour and rows of each group of supplementary samples. A group that also
    has fitted samples keeps its colour; the first other one is black."""
    if samples.groups is None:
        yield "supplementary", INK, rows
        return
    grouping = build_group_coloring(samples.groups.iloc[rows])
    fitted = style.coloring.groups if isinstance(style.coloring, GroupColoring) else []
    colors = {group.level: group.color for group in fitted if group.level} | {**style.level_colors}
    new_count = 0
    for code, group in enumerate(grouping.groups):
        color = colors.get(group.level or "")
        if color is None:
            color = get_group_style(len(fitted) + new_count - 1)[0] if new_count else INK
            new_count += 1
        name = "supplementary" if group.name == MISSING_NAME else f"{group.name} (supplementary)"
        yield name, color, rows[grouping.codes == code]


def _build_labels(coordinates: Sequence[Array] | Array, names: pd.Index, rows: Array) -> list[Mark]:
    if not len(rows):
        return []
    x, y, *z = coordinates
    texts = truncate_names(names, 24 if len(rows) <= LABELED_EXTREME_COUNT else 18)
    return [Labels(x, y, texts, z[0] if z else None, rows=rows)]


def _format_hover_names(index: pd.Index) -> Array:
    max_length = min(max(200_000 // max(len(index), 1), 24), 300)  # bounds the page's size
    return np.array(truncate_names(index.tolist(), max_length), dtype=object)


def _match_names(index: pd.Index, names: Sequence[object]) -> Array:
    """The rows of `index` whose label is one of `names`, or its text."""
    rows = index.get_indexer_for([*names]) if names else NO_ROWS
    if (rows < 0).any():
        return np.flatnonzero(index.map(str).isin([str(name) for name in names]))
    return np.unique(rows)
