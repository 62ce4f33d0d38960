"""Maps of the samples on any scores: in 2-D, in 3-D, as a grid of pairs, and as a series."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd

from pcakit.charts.axes import (
    ORIGIN,
    build_map_chart,
    convert_to_days,
    extend_spans,
    is_time_index,
    pad_spans,
)
from pcakit.charts.chart import Axis, Chart, Dimensions, Grid, Line, Mark, Points
from pcakit.charts.coloring import Coloring, Group, GroupColoring
from pcakit.charts.outlines import (
    MIN_ELLIPSE_ROWS,
    GroupMoments,
    compute_ellipse,
    compute_group_moments,
    compute_hull,
)
from pcakit.charts.palette import BLUE, GRAY, PALE
from pcakit.charts.scatter import (
    DRAWN_EXTREME_COUNT,
    MAX_ALL_LABELED,
    SampleNames,
    Scatter,
    Supplementary,
)
from pcakit.charts.series import MAX_MARKED_POINTS
from pcakit.charts.style import SampleStyle
from pcakit.charts.text import join_sentences, truncate_text
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError

MAX_OUTLINED_GROUPS = 12
ELLIPSE_CAPTION = (
    "Each ellipse would hold 95% of its group if the group were normally distributed; it is not a "
    "confidence region for the mean."
)
HULL_CAPTION = f"Groups of under {MIN_ELLIPSE_ROWS} are outlined by their convex hull."


class ScoreMaps:
    """`scores` has a column for each of `titles`. Components are indexed from 0."""

    def __init__(
        self,
        scores: Array,
        names: SampleNames,
        titles: Sequence[str],
        weights: Array | None = None,
        supplementary: Supplementary | None = None,
    ) -> None:
        self.scores, self.titles, self.weights = scores, titles, weights
        self.scatter = Scatter(list(scores.T), names, supplementary)
        self._moments: dict[tuple[GroupColoring, int], list[GroupMoments]] = {}

    def build_map(
        self,
        pair: Dimensions,
        style: SampleStyle,
        title: str = "Sample map",
        *,
        outline_by_default: bool = True,
        label_count: int | None = None,
    ) -> Chart:
        """The samples on two components; or, if there is only one, its series."""
        if len(self.titles) == 1:
            return self.build_series(0, style, title)
        is_outlined = outline_by_default if style.ellipses is None else style.ellipses
        outlines, caption = self._build_outlines(pair, style) if is_outlined else ([], "")
        spans = extend_spans([self.scatter.get_span(component) for component in pair], outlines)
        titles = [self.titles[component] for component in pair]
        chart = build_map_chart(title, titles, spans, [*ORIGIN, *outlines], caption)
        return self.scatter.add_samples(chart, pair, style, label_count=label_count)

    def build_3d_map(self, triple: Dimensions, style: SampleStyle) -> Chart:
        require_no_ellipses(style)
        spans = pad_spans([self.scatter.get_span(component) for component in triple], 0.5)
        x, y, z = (Axis(self.titles[c], span) for c, span in zip(triple, spans, strict=True))
        stems: list[Mark] = []
        if self.scatter.sample_count <= MAX_ALL_LABELED:  # a stem to the floor shows the depth
            coloring = style.coloring if isinstance(style.coloring, GroupColoring) else None
            for code, key in enumerate(coloring.keys if coloring else [""]):
                scores = self.scores[coloring.codes == code] if coloring else self.scores
                ends = np.repeat(scores[:, triple].T, 3, axis=1)
                ends[2, 1::3], ends[:, 2::3] = spans[2][0], np.nan
                stems.append(Line(ends[0], ends[1], ends[2], color=PALE, width=0.6, group=key))
        title = "Sample map in three dimensions"
        chart = Chart(title, x, y, stems, z=z, equal_scales=True, size=(4.7, 4.4))
        return self.scatter.add_samples(chart, triple, style)

    def build_pair_grid(self, components: Dimensions, style: SampleStyle) -> Grid:
        """Each component against each earlier one, all on one scale."""
        charts = {
            pair: self.build_map(pair, style, "", outline_by_default=False, label_count=0)
            for pair in combinations(components, 2)
        }
        extents = {component: self.scatter.get_span(component) for component in components}
        for pair, chart in charts.items():
            extended = extend_spans([extents[c] for c in pair], chart.get_marks(Line))
            extents.update(zip(pair, extended, strict=True))
        spans = dict(zip(components, pad_spans(list(extents.values()), 0.6), strict=True))
        lengths = {component: high - low for component, (low, high) in spans.items()}
        scale = 5.2 / max(sum(lengths[c] for c in s) for s in (components[:-1], components[1:]))
        first = charts[components[0], components[1]]
        shrink = 0.8 if style.marker_size is None else 1

        def build_panel(x: int, y: int) -> Chart:
            marks = [
                replace(mark, size=mark.size * shrink) if isinstance(mark, Points) else mark
                for mark in charts[x, y].marks
            ]
            return replace(
                charts[x, y],
                x=Axis(self.titles[x], spans[x]),
                y=Axis(self.titles[y], spans[y]),
                marks=marks,
                size=(scale * lengths[x], scale * lengths[y]),
                color_bar=first.color_bar if style.coloring else None,
            )

        rows = [[build_panel(x, y) for x in components[:i]] for i, y in enumerate(components)]
        caption = join_sentences("All panels share one scale.", first.caption)
        return Grid("Sample maps for each pair of components", rows[1:], caption, shared_axes=True)

    def build_series(
        self, component: int, style: SampleStyle, title: str = "", times: pd.Index | None = None
    ) -> Chart:
        """One component against `times`, which default to the samples' names. Unless those are
        all dates, against the row order."""
        require_no_ellipses(style)
        names, scores = self.scatter.names, self.scores[:, component]
        if times is None:
            times = names[:] if is_time_index(names[:1]) else pd.Index([])
        is_time = is_time_index(times) and not times.hasnans
        x = convert_to_days(times) if is_time else np.arange(1.0, len(scores) + 1)
        scatter = Scatter([x, scores], names)
        x_span, y_span = (pad_spans([scatter.get_span(dimension)])[0] for dimension in (0, 1))
        marks: list[Mark] = [ORIGIN[1]]
        if is_time and not scatter.is_dense and len(np.unique(x)) == len(x):
            order = np.argsort(x)
            marks.append(Line(x[order], scores[order], color=GRAY, width=0.7))
            if style.marker_size is None and len(x) > MAX_MARKED_POINTS:  # so that the line shows
                style = replace(style, marker_size=3.0)
        x_title = truncate_text(times.name or "Time", 40) if is_time else "Row"
        chart = Chart(
            title or f"{self.titles[component]} {'over time' if is_time else 'by row'}",
            Axis(x_title, x_span, integer_ticks=not is_time, is_time=is_time),
            Axis(self.titles[component], y_span),
            marks,
            size=(5.4, 2.6),
        )
        ranked_rows = np.argsort(-np.abs(scores - scores.mean()), kind="stable")
        if scatter.is_dense:
            ranked_rows = ranked_rows[:DRAWN_EXTREME_COUNT]
        return scatter.add_samples(chart, (0, 1), style, ranked_rows, 3 if is_time else None)

    def _build_outlines(self, pair: Dimensions, style: SampleStyle) -> tuple[list[Mark], str]:
        coloring = style.coloring
        if not isinstance(coloring, GroupColoring):
            if not style.ellipses:
                return [], ""
            codes = np.zeros(self.scatter.sample_count, np.uint8)
            coloring = GroupColoring("", codes, [Group("all", BLUE, level="all")])
        groups = [group for group in coloring.groups if group.level is not None]
        if len(groups) > MAX_OUTLINED_GROUPS and not style.ellipses:
            return [], f"With more than {MAX_OUTLINED_GROUPS} groups, none is outlined."
        width = max(*pair, 3) + 1  # one pass serves every pair of the first four components
        if (coloring, width) not in self._moments:
            self._moments[coloring, width] = compute_group_moments(
                self.scores[:, :width], coloring.codes, len(groups), self.weights
            )
        lines: list[Mark] = []
        captions = set()
        for code, moments in enumerate(self._moments[coloring, width]):
            if moments.row_count >= MIN_ELLIPSE_ROWS:
                covariance = moments.covariance[np.ix_(pair, pair)]
                x, y = compute_ellipse(moments.mean[list(pair)], covariance)
                captions.add(ELLIPSE_CAPTION)
            elif moments.row_count > 1:
                rows = np.flatnonzero(coloring.codes == code)
                x, y = compute_hull(*self.scatter.get_coordinates(pair, rows))
                captions.add(HULL_CAPTION)
            else:
                continue
            line = Line(x, y, color=groups[code].color, is_filled=True, group=coloring.keys[code])
            lines.append(replace(line, width=1.3 if self.scatter.is_dense else 0.8))
        return lines, join_sentences(*sorted(captions))


@dataclass(frozen=True)
class MapViews:
    """The axes and colourings that a page offers. It shows the first colouring first."""

    maps: ScoreMaps
    components: Dimensions
    colorings: Sequence[Coloring | None]


def require_no_ellipses(style: SampleStyle) -> None:
    if style.ellipses:
        raise PcakitError("ellipses=True has no effect: only a map of two components has outlines.")
