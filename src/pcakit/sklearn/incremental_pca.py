"""A replacement for scikit-learn's IncrementalPCA: change the import and nothing else."""

from typing import Any, Self

from scipy import sparse
from sklearn.decomposition import IncrementalPCA as ReferenceIncrementalPCA

from pcakit.fitting import estimator_attributes
from pcakit.fitting.incremental import (
    BYTES_PER_COVARIANCE,
    ExactAccumulator,
    RowAccumulator,
    TruncatedAccumulator,
)
from pcakit.options.scaling import ScalingMethod
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.memory import get_memory_budget
from pcakit.sklearn.streaming import StreamingProjection
from pcakit.solvers.solution import SolverRequest
from pcakit.sources.source import MemorySource

MAX_EXACT_FEATURES = 4096
MAX_EXACT_FEATURES_IN_FIT = 1024  # above it, the leading components cost less than the p × p matrix


class IncrementalPCA(StreamingProjection, ReferenceIncrementalPCA):
    """Principal component analysis of batches, with the parameters, attributes and methods of
    `sklearn.decomposition.IncrementalPCA`.

    `fit` is exact, whatever `batch_size`. So is `partial_fit` for up to 4,096 features, however
    the rows are split. docs/scikit-learn.md lists the differences.
    """

    def partial_fit(self, X: Any, y: Any = None, check_input: bool = True) -> Self:
        """Add a batch of rows.

        Parameters
        ----------
        X : array, frame or tensor of shape (n_samples, n_features)
            The first batch needs at least `n_components` rows.
        y, check_input : ignored

        Returns
        -------
        self
        """
        self._validate_settings()
        if sparse.issparse(X):
            raise TypeError(
                "IncrementalPCA.partial_fit does not support sparse input. Either convert data "
                "to dense or use IncrementalPCA.fit to do so in batches."
            )
        accumulator = self.__dict__.get("_accumulator")
        rows = self._read_rows(X, reset=accumulator is None)
        if accumulator is None:
            accumulator = self._create_accumulator(rows, MAX_EXACT_FEATURES)
        elif self.n_components not in (None, self._count):
            raise PcakitError(
                f"n_components changed from {self._count} to {self.n_components} between calls "
                "to partial_fit. Restore it, or start again with fit."
            )
        self._add_batch(accumulator, rows)
        self.n_components_ = self._count
        return self

    def _fit_rows(self, rows: MemorySource, X: Any) -> None:
        self._add_batch(self._create_accumulator(rows, MAX_EXACT_FEATURES_IN_FIT), rows)
        self.batch_size_ = self.batch_size or 5 * rows.n_columns
        self._decompose_accumulated()
        self._is_stale = False

    def _create_accumulator(self, rows: MemorySource, max_exact_features: int) -> RowAccumulator:
        """The errors are worded as scikit-learn's, which its users' code may match."""
        n, p = rows.n_rows, rows.n_columns
        count = int(self.n_components or min(n, p))
        if count > p:
            raise PcakitError(
                f"n_components={count} invalid for n_features={p}, need more rows than columns "
                "for IncrementalPCA processing"
            )
        if count > n:
            raise PcakitError(
                f"n_components={count} must be less or equal to the batch number of samples {n} "
                "for the first partial_fit call."
            )
        self._count = count
        if p <= max_exact_features and BYTES_PER_COVARIANCE * p**2 <= get_memory_budget(None):
            return ExactAccumulator(ScalingMethod.CENTER)
        return TruncatedAccumulator(count)

    def _decompose_accumulated(self) -> None:
        solution = self._accumulator.solve(SolverRequest(ScalingMethod.CENTER, self._count))
        self.__dict__.update(
            estimator_attributes.build_incremental_attributes(solution, self._count, self._dtype)
        )
