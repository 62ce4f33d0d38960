"""The result of a principal component regression: its numbers, with their text and charts."""

from functools import cached_property

from pcakit.analyses.regression.findings import build_findings, build_methods, find_cautions
from pcakit.analyses.regression.plots import RegressionPlots
from pcakit.analyses.regression.result import RegressionResult
from pcakit.analyses.regression.sections import build_sample_details, build_sections
from pcakit.reports.content import SampleDetails, Section
from pcakit.runtime.notes import Note, format_count, format_names


class Regression(RegressionResult):
    """What `regress` returns; see docs/methods.md.

    Attributes
    ----------
    coefficients, standardized_coefficients, rmsecv : Series or DataFrame
        A Series for one target, and otherwise a column for each.
    performance, predictions : DataFrame
        The errors for each target, and the predictions for each sample.
    predict, screen : callable
        Those of `model`.
    plot : RegressionPlots
        The charts.
    """

    @property
    def method_name(self) -> str:
        return "Principal component regression"

    @property
    def summary(self) -> str:
        return (
            f"{format_names(self.targets)} predicted from "
            f"{format_count(len(self.model.variables), 'variable')} in "
            f"{format_count(self.row_count, 'sample')}, judged by {self.describe_folds()}."
        )

    @cached_property
    def notes(self) -> list[Note]:
        return [*self.model.notes, *find_cautions(self)]

    @cached_property
    def findings(self) -> list[str]:
        return build_findings(self)

    @property
    def methods(self) -> str:
        return build_methods(self)

    @cached_property
    def plot(self) -> RegressionPlots:
        """The figures: `plot.errors()`, `plot.predictions()` and `plot.coefficients()`."""
        return RegressionPlots(self)

    def build_sample_details(self) -> SampleDetails:
        return build_sample_details(self)

    def build_sections(self) -> list[Section]:
        return build_sections(self)
