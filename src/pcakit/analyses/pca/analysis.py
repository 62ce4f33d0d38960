"""The result of an ordinary or a robust PCA: its numbers, with their text and charts."""

from functools import cached_property
from typing import Any

from pcakit.analyses.pca.charts import PcaCharts
from pcakit.analyses.pca.findings import build_findings
from pcakit.analyses.pca.methods import build_methods, build_summary
from pcakit.analyses.pca.plots import PcaPlots
from pcakit.analyses.pca.result import PcaResult
from pcakit.analyses.pca.sample_details import build_pca_sample_details
from pcakit.analyses.pca.sections import build_sections
from pcakit.reports import notebook
from pcakit.reports.content import SampleDetails, Section

MAX_DISPLAYED_COMPONENTS = 12


class Analysis(PcaResult):
    """What `analyze` returns. Each result is computed on first use; see docs/results.md.

    Attributes
    ----------
    variance, weights, loadings, correlations, scores, outliers : DataFrame
        The main tables. `tables()` and `row_tables()` give all of them.
    findings : list of str
        At most five sentences.
    notes : list of Note
        Decisions and cautions, with their remedies.
    methods : str
        A paragraph for a paper.
    model : Model
        The kept components, with the limits for new rows.
    plot : PcaPlots
        The charts.
    """

    @property
    def method_name(self) -> str:
        return "Robust PCA" if self.options.robust else "PCA"

    @property
    def summary(self) -> str:
        return build_summary(self)

    @cached_property
    def findings(self) -> list[str]:
        return build_findings(self)

    @cached_property
    def methods(self) -> str:
        return build_methods(self)

    @cached_property
    def plot(self) -> PcaPlots:
        """The figures: `plot.scree()`, `plot.scores()` and the rest."""
        return PcaPlots(PcaCharts(self))

    def _plot_scores(self, **keywords: Any) -> Any:
        return self.plot.scores(**keywords)

    def build_sections(self) -> list[Section]:
        return build_sections(self.plot.charts)

    def build_sample_details(self) -> SampleDetails | None:
        return build_pca_sample_details(self.plot.charts) if self.has_rows else None

    def __repr__(self) -> str:
        return repr(self.fitted.model).replace("pcakit.Model", "pcakit.Analysis", 1)

    def _repr_html_(self) -> str:
        variance = self.variance.head(min(self.n_components + 2, MAX_DISPLAYED_COMPONENTS))
        parts = [notebook.render_list(self.findings), notebook.render_table(variance)]
        if self.notes:
            parts += [notebook.render_element("b", "Notes"), notebook.render_list(self.notes)]
        return notebook.render_fragment(parts)
