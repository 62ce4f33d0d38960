"""`analysis.plot`: the charts of a PCA in Python."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Unpack

import numpy as np

from pcakit.analyses.pca.charts import PcaCharts
from pcakit.analyses.scores.charts import MAX_DESCRIBED_COMPONENTS
from pcakit.analyses.scores.plots import Component, ScorePlots
from pcakit.charts.display import DisplayKeywords, display_drawing
from pcakit.charts.style import SampleKeywords, parse_style
from pcakit.diagnostics.rotation import Rotation
from pcakit.runtime.errors import PcakitError


class PcaPlots(ScorePlots[PcaCharts]):
    """The charts of `ScorePlots`, and those that need weights or outlier limits."""

    def biplot(
        self,
        x: Component = 1,
        y: Component = 2,
        *,
        color: Any = None,
        **keywords: Unpack[SampleKeywords],
    ) -> Any:
        """Draw the samples, with an arrow for each of the strongest variables."""
        build = partial(self.charts.build_biplot, self._parse_components(x, y))
        return self._display_samples(build, color, keywords)

    def loadings(
        self,
        component: Component | Sequence[Component] | None = None,
        y: Component | None = None,
        **keywords: Unpack[DisplayKeywords],
    ) -> Any:
        """Draw one component's loadings, or a grid for a list of components, or with `y` a
        point for each variable at its loadings on two components.

        By default the grid has the first six kept components, and `ax` gets PC1. A
        two-dimensional field is drawn by `patterns`.
        """
        if y is not None:
            pair = self._parse_components(1 if component is None else component, y)
            return display_drawing(self.charts.build_loadings_scatter(pair), **keywords)
        if self.charts.has_maps:
            return self.patterns(component, **keywords)
        is_default_grid = component is None and keywords.get("ax") is None
        if is_default_grid or isinstance(component, list | tuple | range):
            default_count = min(self.charts.kept_count, MAX_DESCRIBED_COMPONENTS)
            grid = self.charts.build_loadings_grid(self._parse_selection(component, default_count))
            return display_drawing(grid, **keywords)
        (index,) = self._parse_components(1 if component is None else component)
        return display_drawing(self.charts.build_loadings(index), **keywords)

    def patterns(
        self,
        component: Component | Sequence[Component] | None = None,
        **keywords: Unpack[DisplayKeywords],
    ) -> Any:
        """Draw the weights of a two-dimensional field as maps, selected as for `loadings`."""
        is_single = isinstance(component, int | str) or keywords.get("ax") is not None
        default_count = 1 if is_single else min(self.charts.kept_count, MAX_DESCRIBED_COMPONENTS)
        selection = [component] if isinstance(component, int | str) else component
        drawing = self.charts.build_patterns(self._parse_selection(selection, default_count))
        return display_drawing(drawing, **keywords)

    def levels(
        self, x: Component = 1, y: Component = 2, **keywords: Unpack[DisplayKeywords]
    ) -> Any:
        """Draw each level of the categorical variables at the mean scores of its samples."""
        return display_drawing(self.charts.build_levels(self._parse_components(x, y)), **keywords)

    def variable_associations(self, **keywords: Unpack[DisplayKeywords]) -> Any:
        """Draw each original variable's r² or η² with each kept component."""
        return display_drawing(self.charts.build_variable_associations(), **keywords)

    def heatmap(self, rotation: Rotation | None = None, **keywords: Unpack[DisplayKeywords]) -> Any:
        """Draw the loadings of the kept components, or those of a result of `analysis.rotate`."""
        charts = self.charts
        chart = charts.build_rotated_loadings(rotation) if rotation else charts.build_heatmap()
        return display_drawing(chart, **keywords)

    def outliers(self, **keywords: Unpack[SampleKeywords]) -> Any:
        """Draw each sample's T² and Q, with their limits."""
        charts = self.charts
        style, remaining = parse_style(keywords, charts.outlier_map.verdicts, charts.get_column)
        return display_drawing(charts.build_outliers(style), **remaining)

    def contributions(
        self, sample: Any = None, statistic: str | None = None, **keywords: Unpack[DisplayKeywords]
    ) -> Any:
        """Draw the variables behind a sample's "t2" or "q".

        By default the sample is the most extreme one, and the statistic is the one that exceeds
        its limit by the larger factor.
        """
        if statistic not in (None, "t2", "q"):
            raise PcakitError(f'statistic={statistic!r} is not valid: use "t2" or "q".')
        result = self.charts.result
        if sample is not None:
            row_index = result.find_sample(sample)
        elif len(worst := result.screening.flagged.worst):
            row_index = int(worst[0])
        else:
            row_index = int(np.nanargmax(result.outliers["t2"]))
        return display_drawing(self.charts.build_contributions(row_index, statistic), **keywords)

    def projection(self, **keywords: Unpack[DisplayKeywords]) -> Any:
        """Draw the points, their ellipse, the rotated axes and the projections on PC1."""
        return display_drawing(self.charts.build_projection(), **keywords)
