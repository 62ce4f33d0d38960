"""`analysis.plot`: the charts that every analysis of scores offers in Python."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Unpack

from pcakit.analyses.scores.charts import ScoreCharts
from pcakit.charts.chart import Dimensions, Drawing
from pcakit.charts.display import DisplayKeywords, display_drawing
from pcakit.charts.style import SampleKeywords, SampleStyle, parse_style
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import format_count

type Component = int | str  # 2 or "PC2"


class ScorePlots[Charts: ScoreCharts[Any]]:
    """Each method returns the Matplotlib axes that it drew on, or the figure for a grid.

    `color` is a metadata column's name, a value for each sample, or False for one colour; by
    default it is the group, the clusters, or the most associated column. The other keywords are
    described by `DisplayKeywords` and, for charts of samples, `SampleKeywords`.
    """

    def __init__(self, charts: Charts) -> None:
        self.charts = charts

    def scree(self, **keywords: Unpack[DisplayKeywords]) -> Any:
        """Draw each component's share of the variance."""
        return display_drawing(self.charts.build_scree(), **keywords)

    def scores(
        self,
        x: Component = 1,
        y: Component | None = 2,
        *,
        color: Any = None,
        **keywords: Unpack[SampleKeywords],
    ) -> Any:
        """Draw the samples on two components.

        With "time" for `x` or `y`, or None for `y`, draw the other component against the samples'
        dates, or against the row order if their index has none.
        """
        is_single = len(self.charts.titles) == 1 and (x, y) == (1, 2)
        axes = [x] if is_single else [axis for axis in (x, y) if axis not in (None, "time")]
        components = self._parse_components(*(axes or [1]))
        return self._display_samples(partial(self.charts.build_scores, components), color, keywords)

    def scores_3d(
        self,
        x: Component = 1,
        y: Component = 2,
        z: Component = 3,
        *,
        color: Any = None,
        **keywords: Unpack[SampleKeywords],
    ) -> Any:
        """Draw the samples on three components."""
        build = partial(self.charts.build_scores, self._parse_components(x, y, z))
        return self._display_samples(build, color, keywords)

    def pairs(
        self,
        components: Sequence[Component] | int | None = None,
        *,
        color: Any = None,
        **keywords: Unpack[SampleKeywords],
    ) -> Any:
        """Draw the samples on each pair of these components; by default, of the first four."""
        indices = self._parse_selection(components, max(min(4, len(self.charts.titles)), 2))
        if len(indices) < 2:
            raise PcakitError("A grid of pairs needs two components or more, such as [1, 2, 3].")
        return self._display_samples(partial(self.charts.build_pairs, indices), color, keywords)

    def correlation_circle(
        self, x: Component = 1, y: Component = 2, **keywords: Unpack[DisplayKeywords]
    ) -> Any:
        """Draw each variable's correlations with two components."""
        chart = self.charts.build_correlation_circle(self._parse_components(x, y))
        return display_drawing(chart, **keywords)

    def heatmap(self, **keywords: Unpack[DisplayKeywords]) -> Any:
        """Draw the variables against the kept components."""
        return display_drawing(self.charts.build_heatmap(), **keywords)

    def associations(self, **keywords: Unpack[DisplayKeywords]) -> Any:
        """Draw each metadata column against each leading component."""
        return display_drawing(self.charts.build_associations(), **keywords)

    def _display_samples(
        self, build: Callable[[SampleStyle], Drawing], color: Any, keywords: SampleKeywords
    ) -> Any:
        coloring = self.charts.get_coloring(color)
        style, remaining = parse_style(keywords, coloring, self.charts.get_column)
        return display_drawing(build(style), **remaining)

    def _parse_selection(self, components: Any, default_count: int) -> Dimensions:
        """A count stands for that many leading components."""
        if not hasattr(components, "__iter__") or not len(components):
            components = range(1, (components or default_count) + 1)
        return self._parse_components(*components)

    def _parse_components(self, *components: Any) -> Dimensions:
        """Convert component numbers or names into distinct indices from 0."""
        count = len(self.charts.titles)
        indices: list[int] = []
        for component in components:
            number = str(component).upper().removeprefix("PC")
            if not number.isdecimal() or not 1 <= int(number) <= count:
                has_more = count < len(self.charts.result.variance)
                raise PcakitError(
                    f"Cannot draw component {component!r}: this analysis has "
                    f"{format_count(count, 'component')} to draw, numbered from 1.",
                    hint="Keep more with {n_components}." * has_more,
                )
            if int(number) - 1 in indices:
                raise PcakitError(f"PC{number} is given twice. Choose different components.")
            indices.append(int(number) - 1)
        return tuple(indices)
