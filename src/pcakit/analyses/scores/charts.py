"""The charts that need only scores and correlations. Components count from 0 here."""

import re
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pcakit.adapters.alignment import align_rows
from pcakit.analyses.scores.findings import select_notable_associations
from pcakit.analyses.scores.result import ScoreResult
from pcakit.analyses.variables import get_variables
from pcakit.charts.axes import is_time_index
from pcakit.charts.chart import Chart, Dimensions, Grid
from pcakit.charts.coloring import Coloring, GroupColoring, build_coloring
from pcakit.charts.heat_maps import build_association_grid
from pcakit.charts.scores import MAX_OUTLINED_GROUPS, MapViews, ScoreMaps
from pcakit.charts.style import SampleStyle
from pcakit.charts.text import (
    format_axis_title,
    format_component_titles,
    format_percent,
    join_sentences,
)
from pcakit.charts.variable_maps import build_correlation_circle
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import format_names

ISO_DATE = re.compile(r"[12]\d{3}-\d\d")
MAX_DESCRIBED_COMPONENTS = 6  # the components that get a chart each by default


class ScoreCharts[ResultType: ScoreResult[Any]](ABC):
    def __init__(self, result: ResultType) -> None:
        self.result, self.kept_count = result, result.n_components
        self.shares = result.variance["proportion"].to_numpy()[: result.leading_count]
        self.titles = format_component_titles(self.shares)
        self.variables = get_variables(result.fitted.model.variables, result.labels)
        self._colorings: dict[Any, Coloring] = {}

    @abstractmethod
    def build_scree(self) -> Chart: ...

    @abstractmethod
    def build_heatmap(self) -> Chart: ...

    @cached_property
    def maps(self) -> ScoreMaps:
        samples = self.result.output_samples
        return ScoreMaps(samples.scores, samples.names, self.titles, samples.weights)

    @cached_property
    def color_columns(self) -> list[Any]:
        """The group; then columns of a few categories; then the rest, by their association."""
        result = self.result
        effects = result.associations.groupby("column")["effect"].max()
        effects = effects.drop(result.private_columns, errors="ignore")
        level_counts = result.categories.groupby("column")["category"].nunique()
        outlined = set(level_counts.index[level_counts <= MAX_OUTLINED_GROUPS])
        others = sorted(effects.index, key=lambda name: (name not in outlined, -effects[name]))
        return list(dict.fromkeys([result.group] * (result.group is not None) + others))

    @cached_property
    def default_style(self) -> SampleStyle:
        return SampleStyle(self.get_coloring())

    @cached_property
    def times(self) -> pd.Index | None:
        """The samples' dates: their names, which a file gives as text, or else a date column."""
        samples = self.result.samples
        if is_time_index(first := samples.names[:1]):
            return samples.names[:]
        if first.nlevels == 1 and ISO_DATE.match(str(first[0])):
            with suppress(ValueError):
                return pd.to_datetime(samples.names[:], format="ISO8601")
        names = (name for name in samples.columns if name not in self.result.private_columns)
        name = next((name for name in names if samples.columns[name].dtype.kind == "M"), None)
        return None if name is None else pd.DatetimeIndex(samples.get_column(name))

    def get_coloring(self, color: Any = None) -> Coloring | None:
        """`color` is a column's name, a value for each sample, False, or None: the group, else
        the clusters, else the first of `color_columns`."""
        if color is None:
            if self.result.clusters and self.result.group is None:
                return self.cluster_coloring
            color = next(iter(self.color_columns), False)
        if color is False:
            return None
        if not np.isscalar(color):
            return build_coloring(self.get_column(color, "color"))
        if color not in self._colorings:
            kinds = self.result.associations.query("column == @color")["kind"]
            as_groups = kinds.iloc[0] == "category" if len(kinds) else None
            column, unit = self.get_column(color), self.result.labels.units.get(str(color), "")
            column = column.rename(format_axis_title(color, unit)) if unit else column
            self._colorings[color] = build_coloring(column, as_groups)
        return self._colorings[color]

    def get_column(self, name: Any, keyword: str = "color") -> pd.Series:
        """The metadata column `name`; or, if that is an array, its values in row order."""
        result = self.result
        if np.isscalar(name):
            if name == "cluster" and result.clusters and name not in result.samples.columns:
                return result.clusters.labels
            return result.get_column(str(name))
        if np.ndim(name) != 1:
            raise PcakitError(f"{keyword}= takes a column's name, or one value per sample.")
        labels = result.samples.index
        if isinstance(name, pd.Series) and not labels.isin(name.index).all():
            labels = result.samples.names[:]
        return pd.Series(align_rows(name, labels, keyword), name=getattr(name, "name", None))

    @cached_property
    def cluster_coloring(self) -> Coloring:
        """Its colours follow the groups' in the palette, so that no cluster looks like a group."""
        default = self.get_coloring(next(iter(self.color_columns), False))
        used_count = len(default.groups) if isinstance(default, GroupColoring) else 0
        assert self.result.clusters is not None
        return build_coloring(self.result.clusters.labels, as_groups=True, first_style=used_count)

    def build_views(self) -> MapViews:
        """The leading components, and any later one that a metadata column is associated with."""
        is_dense = self.maps.scatter.is_dense
        notable = select_notable_associations(self.result.associations)
        associated = [int(name[2:]) - 1 for name in notable["component"][:2]]
        leading = range(min(4 if is_dense else MAX_DESCRIBED_COMPONENTS, len(self.titles)))
        colorings = [self.get_coloring(name) for name in self.color_columns[: 2 if is_dense else 6]]
        colorings += [self.cluster_coloring] if self.result.clusters else []
        distinct = dict.fromkeys([self.get_coloring(), *colorings, None])
        return MapViews(self.maps, tuple(sorted({*leading, *associated})), list(distinct))

    def build_scores(self, components: Dimensions, style: SampleStyle | None = None) -> Chart:
        """A map of two or three components, or the series of one."""
        style = style or self.default_style
        if len(components) == 1:
            return self.maps.build_series(components[0], style, times=self.times)
        build = self.maps.build_3d_map if len(components) == 3 else self.maps.build_map
        chart = build(components, style)
        if len(self.titles) == 1:
            return chart
        share = format_percent(self.shares[list(components)].sum())
        discarded = [f"PC{index + 1}" for index in components if index >= self.kept_count]
        caption = join_sentences(
            f"These axes hold {share} of the variance.",
            f"{format_names(discarded)} {'were' if discarded[1:] else 'was'} not kept."
            * bool(discarded),
            chart.caption,
        )
        return replace(chart, caption=caption)

    def build_pairs(self, components: Dimensions, style: SampleStyle | None = None) -> Grid:
        return self.maps.build_pair_grid(components, style or self.default_style)

    def build_clusters(self) -> Chart:
        return self.maps.build_map((0, 1), SampleStyle(self.cluster_coloring), "Clusters")

    def build_correlation_circle(self, pair: Dimensions) -> Chart:
        correlations = self.result.compute_correlations(pair)
        titles = [self.titles[index] for index in pair]
        return build_correlation_circle(self.variables, correlations, titles)

    def build_associations(self) -> Chart:
        if self.result.associations.empty:
            raise PcakitError(
                "No metadata column varies among the samples.",
                hint="Keep a column out of the analysis with {exclude}, or join some with "
                "{metadata}.",
            )
        return build_association_grid(self.result.associations, self.titles)
