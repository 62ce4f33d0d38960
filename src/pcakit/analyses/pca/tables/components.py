"""The tables of a PCA that follow from the model and the scores alone."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from pcakit.adapters.opening import load_rows
from pcakit.analyses.pca.tables import categories
from pcakit.analyses.pca.tables.quantiles import compute_quantile_profiles
from pcakit.analyses.scores.result import ALL_ROWS, ScoreResult
from pcakit.diagnostics.samples import Samples, measure_samples
from pcakit.diagnostics.stream_record import StreamRecord
from pcakit.fitting.pca import PcaFit
from pcakit.models.notebook import build_variance_table
from pcakit.models.pca import Model
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.sources.source import MemorySource

MIN_LEADING_COUNT = 10  # components that have scores, kept or not


def compute_shares(parts: Array, totals: Array) -> Array:
    """Divide each row by its total. A constant variable, or a sample at the centre, gets 0."""
    return np.divide(parts, totals[:, None], out=np.zeros_like(parts), where=totals[:, None] > 0)


class PcaTables(ScoreResult[PcaFit]):
    @property
    def leading_count(self) -> int:
        return min(max(self.n_components, MIN_LEADING_COUNT), self.fitted.model.rank)

    @cached_property
    def leading_model(self) -> Model:
        """The model of the kept components and the next few."""
        return self.fitted.with_components(self.leading_count)

    def _require_rows(self) -> None:
        if self.options.matrix_sample_count:
            raise PcakitError("A matrix has no samples. Give rows to analysis.model.transform.")
        if not self.has_rows:
            raise PcakitError(
                "Scores take another pass over the rows, and this iterable could be read only "
                "once and was too large to keep. Pass a list, a file, or an object whose __iter__ "
                "starts again; or give the rows to analysis.model.transform or .screen."
            )

    @cached_property
    def _scan(self) -> tuple[Samples, StreamRecord | None]:
        self._require_rows()
        source, model = self.fitted.prepared.source, self.leading_model
        record = observe = None
        if not isinstance(source, MemorySource):
            record = StreamRecord(self.fitted.model, source, self.options)
            observe = record.add_chunk
        samples = measure_samples(
            source, model.scaling, model.weights, self.n_components, self.options.memory, observe
        )
        return samples, record

    @property
    def samples(self) -> Samples:
        return self._scan[0]

    @property
    def stream_record(self) -> StreamRecord | None:
        """None unless the rows are a stream that can be read again."""
        is_stream = self.has_rows and not isinstance(self.fitted.prepared.source, MemorySource)
        return self._scan[1] if is_stream else None

    @cached_property
    def output_samples(self) -> Samples:
        if not self.fitted.model.whiten:
            return self.samples
        return replace(self.samples, scores=self.samples.scores * self.leading_model.score_factors)

    @property
    def sample_count(self) -> float:
        """The number of samples in sentences: rows, unless weights are frequencies."""
        model = self.fitted.model
        return model.n_samples if self.options.weight_kind == "frequency" else model.row_count

    @cached_property
    def variance(self) -> pd.DataFrame:
        """Each computed component's eigenvalue and share; for categories, corrected shares too."""
        model = self.fitted.model
        table = build_variance_table(model.spectrum, model.total_variance)
        return table.assign(**categories.compute_corrected_inertia(model, self.original_variables))

    @cached_property
    def variable_associations(self) -> pd.DataFrame:
        """Original variables × kept components: r² for a number, η² for a category."""
        variables = self.original_variables
        effects = categories.compute_variable_associations(
            self.fitted.model, variables, self.correlations.to_numpy()
        )
        index = pd.Index(variables.names, name="variable")
        return pd.DataFrame(effects, index, self.correlations.columns)

    @cached_property
    def level_scores(self) -> pd.DataFrame | None:
        """The mean score of each level of each categorical variable."""
        if not self.original_variables.categorical:
            return None
        scores = self.compute_level_scores(range(self.n_components))
        return pd.DataFrame(scores, self.original_variables.level_index, self.correlations.columns)

    def compute_level_scores(self, components: Sequence[int]) -> Array:
        model = self.leading_model
        variances = (model.eigenvalues * model.score_factors**2)[list(components)]
        correlations = self.compute_correlations(components)
        return categories.compute_level_scores(
            model, self.original_variables, correlations, variances
        )

    @cached_property
    def quantiles(self) -> pd.Series | None:
        """Each sample's group along PC1, from 1 to `n_quantiles`."""
        return self._get_quantiles(ALL_ROWS) if self.options.n_quantiles else None

    @cached_property
    def quantile_profiles(self) -> pd.DataFrame | None:
        """Each quantile group's size, mean of each number, and share of each level."""
        if not self.options.n_quantiles:
            return None
        model, source = self.fitted.model, self.fitted.prepared.source
        groups = model.classify_scores(self.samples.scores[:, 0])
        return compute_quantile_profiles(source, model, self.output_samples, groups)

    def _get_quantiles(self, rows: slice) -> pd.Series:
        groups = self.fitted.model.classify_scores(self.samples.scores[rows, 0])
        return pd.Series(groups, self.samples.get_index(rows), name="quantile")

    def _get_kept_scores(self, rows: slice) -> Array:
        """Unwhitened."""
        return self.samples.scores[rows, : self.n_components]

    def compute_correlations(self, components: Sequence[int]) -> Array:
        return self.leading_model.truncated(max(components) + 1).correlations[:, components]

    @cached_property
    def data(self) -> pd.DataFrame:
        """The numbers analysed: preprocessed and imputed, but not centred or scaled."""
        self._require_rows()
        source = self.fitted.prepared.source
        rows = load_rows(source, self.options, "analysis.data", "Use the input")
        return pd.DataFrame(rows.block.values, rows.build_index(), self.fitted.model.variables)

    @cached_property
    def weights(self) -> pd.DataFrame:
        """The unit eigenvectors: variables × kept components."""
        return self._label_variables(self.fitted.model.weights)

    @cached_property
    def loadings(self) -> pd.DataFrame:
        """Weights × √eigenvalue."""
        return self._label_variables(self.fitted.model.loadings)

    @cached_property
    def variable_cos2(self) -> pd.DataFrame:
        """The share of each variable's variance that each component holds."""
        model = self.fitted.model
        return self._label_variables(compute_shares(model.loadings**2, model.scaling.variances))

    @cached_property
    def variable_contributions(self) -> pd.DataFrame:
        """Each variable's part in each component, in percent."""
        return self._label_variables(100 * self.fitted.model.weights**2)

    @cached_property
    def communalities(self) -> pd.Series:
        """The share of each variable's variance that the kept components hold together."""
        return self.variable_cos2.sum(axis=1).rename("communality")

    @cached_property
    def sample_cos2(self) -> pd.DataFrame:
        """The share of each sample's squared distance from the centre along each component."""
        return self._compute_sample_cos2(ALL_ROWS)

    @cached_property
    def sample_contributions(self) -> pd.DataFrame:
        """Each sample's part in each component's variance, in percent."""
        return self._compute_sample_contributions(ALL_ROWS)

    def _compute_sample_cos2(self, rows: slice) -> pd.DataFrame:
        shares = compute_shares(self._get_kept_scores(rows) ** 2, self.samples.distance[rows])
        return self._label_samples(shares, rows)

    def _compute_sample_contributions(self, rows: slice) -> pd.DataFrame:
        percentages = self._get_kept_scores(rows) ** 2 * (100 / self._score_square_sums)
        if self.samples.weights is not None:
            percentages *= self.samples.weights[rows, None]
        return self._label_samples(percentages, rows)

    @cached_property
    def _score_square_sums(self) -> Array:
        """Summed, not taken from the eigenvalues, which in a robust fit exclude the outliers."""
        scores, weights = self._get_kept_scores(ALL_ROWS), self.samples.weights
        if weights is None:
            return np.einsum("ij,ij->j", scores, scores)
        return np.einsum("i,ij,ij->j", weights, scores, scores)
