"""The charts of a PCA that need its weights. Components count from 0 here."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from pcakit.analyses.pca.outlier_charts import OutlierMap, build_contribution_chart
from pcakit.analyses.pca.projection_chart import build_projection_chart
from pcakit.analyses.pca.result import PcaResult
from pcakit.analyses.pca.supplementary import parse_selector_columns
from pcakit.analyses.pca.tables.reasons import FIT, MEAN, MODE
from pcakit.analyses.pca.values import format_contributions, format_sample_names
from pcakit.analyses.scores.charts import ScoreCharts
from pcakit.analyses.variables import get_variables
from pcakit.charts.chart import Chart, ColorBar, Dimensions, Drawing, Grid
from pcakit.charts.heat_maps import MAX_COLUMNS, build_field_maps, build_heat_map
from pcakit.charts.palette import BLUES
from pcakit.charts.scatter import MAX_ALL_LABELED, Supplementary
from pcakit.charts.scores import ScoreMaps
from pcakit.charts.scree import build_scree_chart
from pcakit.charts.style import SampleStyle
from pcakit.charts.text import format_component_titles, join_sentences
from pcakit.charts.variable_maps import build_biplot, build_level_map, build_loadings_scatter
from pcakit.charts.variables import Variables, build_signed_chart
from pcakit.diagnostics.rotation import Rotation
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError

RULE_LABELS = {
    "elbow": "Elbow",
    "kaiser": "Kaiser",
    "broken_stick": "Broken stick",
    "parallel": "Parallel analysis",
    "cv": "Cross-validation",
}


class PcaCharts(ScoreCharts[PcaResult]):
    @cached_property
    def maps(self) -> ScoreMaps:
        samples, scores = self.result.output_samples, self.result.supplementary_scores
        supplementary = None
        if scores is not None:
            groups = self.get_supplementary_groups()
            supplementary = Supplementary(
                list(scores.to_numpy().T), self.result.supplementary_names, groups
            )
        return ScoreMaps(samples.scores, samples.names, self.titles, samples.weights, supplementary)

    @cached_property
    def outlier_map(self) -> OutlierMap:
        result, supplementary = self.result, self.result.supplementary_outliers
        if supplementary is not None:
            supplementary = supplementary.set_axis(result.supplementary_names)
        return OutlierMap(result.screening, supplementary, self.get_supplementary_groups())

    def get_supplementary_groups(self) -> pd.Series | None:
        """The supplementary rows' values of the group, or else of the column that selected them."""
        rows = self.result.supplementary_rows
        metadata = rows.labels.metadata if rows else {}
        names = [self.result.group, *parse_selector_columns(self.result.options.supplementary)]
        name = next((name for name in names if name in metadata), None)
        return None if name is None else pd.Series(np.asarray(metadata[name]), name=name)

    @cached_property
    def rule_labels(self) -> dict[str, str]:
        return RULE_LABELS | {"variance": f"{100 * self.result.options.variance:g}% of variance"}

    @cached_property
    def original_variables(self) -> Variables:
        return get_variables(self.result.original_variables.names, self.result.labels)

    def get_loadings(self, components: Dimensions) -> Array:
        model = self.result.leading_model
        return model.weights[:, components] * np.sqrt(model.spectrum[list(components)])

    def build_scree(self) -> Chart:
        result, model = self.result, self.result.fitted.model
        total, counts = model.total_variance, result.retention["components"].dropna()
        cuts = {self.rule_labels[rule]: int(count) for rule, count in counts.items()}
        noise = None if result.noise_line is None else result.noise_line / total
        interval = None
        if result.bootstrap:
            low, high = result.bootstrap.eigenvalues[["low", "high"]].to_numpy().T / total
            interval = low, high
        return build_scree_chart(model.spectrum / total, self.kept_count, cuts, noise, interval)

    def build_biplot(self, pair: Dimensions, style: SampleStyle | None = None) -> Chart:
        label_count = None if self.maps.scatter.sample_count <= MAX_ALL_LABELED else 0
        sample_map = self.maps.build_map(
            pair, style or self.default_style, outline_by_default=False, label_count=label_count
        )
        return build_biplot(sample_map, self.variables, self.get_loadings(pair))

    def build_loadings_scatter(self, pair: Dimensions) -> Chart:
        titles = [self.titles[index] for index in pair]
        return build_loadings_scatter(self.variables, self.get_loadings(pair), titles)

    @property
    def has_maps(self) -> bool:
        """Whether the variables are the cells of a two-dimensional field."""
        grid = self.result.fitted.model.preprocessor.schema.column_labels
        return grid is not None and len(grid.shape) == 2

    def build_patterns(self, components: Dimensions) -> Drawing:
        """Maps of a two-dimensional field's weights."""
        model = self.result.leading_model
        grid = model.preprocessor.schema.column_labels
        if grid is None or not self.has_maps:
            raise PcakitError("Only a two-dimensional field has maps. Use plot.loadings().")
        patterns = grid.unflatten(
            model.preprocessor.restore_columns(model.weights[:, components].T)
        )
        y, x = (
            pd.Index(grid.get_coordinate(name), name=name)
            if name in grid.coordinates
            else pd.RangeIndex(size, name=name)
            for name, size in zip(grid.dimensions, grid.shape, strict=True)
        )
        return build_field_maps(patterns, [self.titles[index] for index in components], x, y)

    def build_levels(self, pair: Dimensions) -> Chart:
        variables = self.result.original_variables
        if not variables.categorical:
            raise PcakitError(
                "This analysis has no categorical variables.", hint="Name some with {categorical}."
            )
        names, levels = (variables.level_index.get_level_values(level) for level in (0, 1))
        titles = [self.titles[index] for index in pair]
        return build_level_map(self.result.compute_level_scores(pair), names, levels, titles)

    def build_variable_associations(self) -> Chart:
        effects, titles = (
            self.result.variable_associations.to_numpy(),
            self.titles[: self.kept_count],
        )
        title = "The variables against the components"
        chart = build_heat_map(self.original_variables, effects, titles, title)
        caption = "The share of a component's variance that goes with each variable."
        color_bar = ColorBar("r² or η²", 0, 1, BLUES)
        return replace(chart, color_bar=color_bar, caption=join_sentences(caption, chart.caption))

    def build_loadings(self, component: int) -> Chart:
        bootstrap, interval = self.result.bootstrap, None
        if bootstrap and component < self.kept_count:
            low, high = bootstrap.loadings_low, bootstrap.loadings_high
            interval = low.iloc[:, component].to_numpy(), high.iloc[:, component].to_numpy()
        values = self.get_loadings((component,))[:, 0]
        title = f"Loadings on {self.titles[component]}"
        return build_signed_chart(self.variables, values, title, interval=interval)

    def build_loadings_grid(self, components: Dimensions) -> Grid:
        column_count = 1 if self.variables.is_curve else 2
        panels = [
            replace(self.build_loadings(index), title=self.titles[index]) for index in components
        ]
        if column_count == 2:
            widest = max((panel.x for panel in panels), key=lambda axis: np.ptp(axis.limits or 0))
            panels = [replace(panel, x=widest, size=(1.9, 0.8 * panel.size[1])) for panel in panels]
        rows = [panels[start:][:column_count] for start in range(0, len(panels), column_count)]
        return Grid("Loadings", rows, panels[0].caption)

    def build_heatmap(self) -> Chart:
        loadings = self.get_loadings(tuple(range(min(self.kept_count, MAX_COLUMNS + 1))))
        titles = self.titles[: self.kept_count]
        return build_heat_map(self.variables, loadings, titles, "Heat map of loadings")

    def build_rotated_loadings(self, rotation: Rotation) -> Chart:
        titles = format_component_titles(rotation.variance["proportion"].to_numpy(), "RC")
        title = f"Loadings after {rotation.method} rotation"
        return build_heat_map(self.variables, rotation.loadings.to_numpy(), titles, title)

    def build_rotated_scores(self, rotation: Rotation) -> Chart:
        samples = self.result.samples
        scores = samples.scores[:, : self.kept_count] @ rotation.score_weights.to_numpy()[:, :2]
        titles = format_component_titles(rotation.variance["proportion"].to_numpy()[:2], "RC")
        maps = ScoreMaps(scores, samples.names, titles, samples.weights)
        title = f"Sample map after {rotation.method} rotation"
        chart = maps.build_map((0, 1), self.default_style, title)
        return replace(chart, caption=join_sentences("Scores have unit variance.", chart.caption))

    def build_outliers(self, style: SampleStyle | None = None) -> Chart:
        title = "Outlier map" + " of the robust fit" * self.result.options.robust
        return self.outlier_map.build_chart(title, style or SampleStyle(self.outlier_map.verdicts))

    def build_contributions(self, row_index: int, statistic: str | None = None) -> Chart:
        """By default, to the statistic that exceeds its limit by the larger factor."""
        result, index = self.result, self.result.samples.names
        statistic = statistic or ("q" if result.is_q_worse(np.array([row_index]))[0] else "t2")
        table = format_contributions(result, row_index, statistic)
        (name,) = format_sample_names(index[np.array([row_index])])
        name = f"sample {name}" if name.isdecimal() else name
        center = f"{MEAN} or {MODE}" if result.original_variables.categorical else MEAN
        reference = center if statistic == "t2" else FIT
        return build_contribution_chart(name, table, statistic, reference, self.original_variables)

    def build_projection(self) -> Chart:
        if len(self.variables.names) == 1:
            return self.build_scores((0, 1))
        samples, model = self.result.samples, self.result.leading_model
        return build_projection_chart(
            model,
            samples.scores,
            samples.names,
            self.titles,
            self.result.labels.units if not model.preprocessor.steps else {},
        )
