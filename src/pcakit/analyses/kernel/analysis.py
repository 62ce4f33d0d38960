"""The result of a kernel PCA."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pcakit.analyses.kernel.charts import KernelCharts
from pcakit.analyses.scores import sections
from pcakit.analyses.scores.batches import find_batch_cautions
from pcakit.analyses.scores.charts import MAX_DESCRIBED_COMPONENTS
from pcakit.analyses.scores.findings import describe_metadata
from pcakit.analyses.scores.plots import ScorePlots
from pcakit.analyses.scores.result import ScoreResult
from pcakit.analyses.scores.sample_details import build_sample_details
from pcakit.analyses.wording import (
    SCALING_DESCRIPTIONS,
    describe_preparation,
    format_share,
    select_form,
)
from pcakit.diagnostics.samples import Samples, build_samples
from pcakit.fitting.kernel.fit import KernelFit
from pcakit.fitting.rows import get_prepared_rows, get_sample_weights
from pcakit.models.kernel import KernelModel
from pcakit.reductions.column_products import compute_centered_products
from pcakit.reports.content import Figure, SampleDetails, Section, Table
from pcakit.runtime.arrays import Array
from pcakit.runtime.notes import Note, format_count, format_names
from pcakit.runtime.version import __version__

MIN_NOTABLE_CORRELATION = 0.4


class KernelAnalysis(ScoreResult[KernelFit]):
    """What `analyze` returns with `kernel`.

    Its components are not sums of the variables, so it has correlations but no weights.
    """

    @property
    def model(self) -> KernelModel:
        return self.fitted.model

    @cached_property
    def samples(self) -> Samples:
        assert self.fitted.scores is not None
        rows = get_prepared_rows(self.fitted.prepared)
        unknown = np.full(rows.n_rows, np.nan)
        return build_samples(rows, np.ascontiguousarray(self.fitted.scores), unknown, unknown)

    @property
    def leading_count(self) -> int:
        return self.samples.scores.shape[1]

    def compute_correlations(self, components: Sequence[int]) -> Array:
        rows, scores = get_prepared_rows(self.fitted.prepared), self.samples.scores[:, components]
        unit_scores = scores / np.sqrt(get_sample_weights(rows) @ scores**2)
        scaling, sums = compute_centered_products(rows, lambda chunk: unit_scores[chunk])
        return (sums * scaling.factor[:, None] / np.sqrt(scaling.divisor)).clip(-1, 1)

    @cached_property
    def plot(self) -> ScorePlots[KernelCharts]:
        """The figures: `plot.scree()`, `plot.scores()`, `plot.heatmap()` and the rest."""
        return ScorePlots(KernelCharts(self))

    @property
    def method_name(self) -> str:
        return "Approximate kernel PCA" if self.model.approximate else "Kernel PCA"

    @property
    def summary(self) -> str:
        model = self.model
        text = f"Analysed {format_count(self.row_count, 'sample')}"
        if model.linear:
            names = self.original_variables.names
            text += f" × {format_count(len(names), 'variable')}: {format_names(names, 6)}"
        return f"{text}, with the {model.kernel}."

    @cached_property
    def notes(self) -> list[Note]:
        notes, share = list(self.model.notes), self.model.explained.sum()
        if self.options.n_components is None and share < self.options.variance - 1e-9:
            statement = (
                f"Only the first {format_count(self.n_components, 'component')} were kept, as a "
                "kernel spreads its variance over many."
            )
            hint = "Give a count or a share with {n_components}."
            notes.append(Note(statement, "skipped", hint=hint))
        return [*notes, *find_batch_cautions(self), *(self.clusters.notes if self.clusters else [])]

    @cached_property
    def findings(self) -> list[str]:
        model, count = self.model, self.n_components
        overview = (
            f"{format_count(count, 'component')} {select_form(count, 'keeps', 'keep')} "
            f"{format_share(model.explained.sum())} of the variance that the {model.kernel} sees "
            f"in {format_count(self.row_count, 'sample')}."
        )
        described = self.correlations.columns[:2] if model.linear else []
        return [overview, *map(self._describe_component, described), *describe_metadata(self)]

    def _describe_component(self, name: str) -> str:
        strongest = self.correlations[name].sort_values(key=abs, ascending=False, kind="stable")[:3]
        notable = strongest[strongest.abs() >= MIN_NOTABLE_CORRELATION]
        if notable.empty:
            return (
                f"{name} follows no variable in a straight line "
                f"(every |r| is under {MIN_NOTABLE_CORRELATION})."
            )
        listed = format_names([f"{variable} ({r:+.2f})" for variable, r in notable.items()])
        return f"{name} correlates most with {listed}."

    @property
    def methods(self) -> str:
        model = self.model
        scaling = SCALING_DESCRIPTIONS[self.options.scale].partition(" (")[0]
        sentences = [
            f"Kernel principal component analysis of {format_count(self.row_count, 'sample')} was "
            f"done with pcakit {__version__}, using the {model.kernel}.",
            *([f"Each variable was first {scaling}."] if model.linear else []),
            *describe_preparation(model.notes),
            *(["The kernel was approximated by Nyström's method."] * model.approximate),
            "Eigenvalues are those of the centred kernel matrix, divided by n − 1.",
            f"To repeat: {self.command}",
        ]
        return " ".join(sentences)

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {"variance": self.variance}
        if self.model.linear:
            tables["correlations"] = self.correlations
        tables |= self._build_sample_tables()
        return {name: table for name, table in tables.items() if len(table)}

    def _plot_scores(self, **keywords: Any) -> Any:
        return self.plot.scores(**keywords)

    def build_sample_details(self) -> SampleDetails:
        return build_sample_details(self.plot.charts)

    def build_sections(self) -> list[Section]:
        charts = self.plot.charts
        variance = Table(
            self.variance.head(sections.MAX_LISTED_COMPONENTS),
            f"Kept {format_count(self.n_components, 'component')}.",
            sections.SHARE_FORMATS,
        )
        scree = Figure("scree", charts.build_scree, in_workbook=True, is_static=True)
        return [
            Section("How many components", [scree, variance]),
            sections.build_sample_map_section(charts),
            *([self._build_correlations_section()] if self.model.linear else []),
            *sections.build_metadata_sections(charts),
            *sections.build_imputation_sections(self),
        ]

    def _build_correlations_section(self) -> Section:
        shown = self.correlations.iloc[:, :MAX_DESCRIBED_COMPONENTS]
        if len(shown) > sections.MAX_LISTED_VARIABLES:
            order = np.argsort(-shown.abs().max(axis=1).to_numpy(), kind="stable")
            shown = shown.iloc[order[: sections.MAX_LISTED_VARIABLES]]
        caption = "Correlations of the variables with the components."
        caption += " All are in correlations.csv." * (shown.shape != self.correlations.shape)
        heatmap = Figure("correlations", self.plot.charts.build_heatmap, is_static=True)
        table = Table(shown, caption, default_format=".2f", where="terminal")
        return Section("What each component follows", [heatmap, table])
