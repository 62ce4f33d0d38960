"""A replacement for scikit-learn's PCA: change the import and nothing else."""

from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.decomposition import PCA as ReferencePCA
from sklearn.utils._param_validation import StrOptions

from pcakit.adapters.registry import create_block, restore_array
from pcakit.fitting import estimator_attributes
from pcakit.fitting.incremental import BYTES_PER_COVARIANCE, ExactAccumulator
from pcakit.fitting.retention.likelihood import count_by_likelihood
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.memory import check_memory, get_memory_budget
from pcakit.sklearn.base import get_float_type, is_tensor_like, solve_rows
from pcakit.sklearn.request import SCALING_METHODS, build_request
from pcakit.sklearn.streaming import DEFERRED_ATTRIBUTES, StreamingProjection
from pcakit.solvers.solution import Solution, SolverRequest
from pcakit.sources.source import MemorySource

MAX_RESUMABLE_FEATURES = 128  # up to here, fit keeps what partial_fit needs to continue from it


class PCA(StreamingProjection, ReferencePCA):
    """Principal component analysis, with the parameters, attributes and methods of
    `sklearn.decomposition.PCA`. docs/scikit-learn.md lists the differences.

    Parameters
    ----------
    scale : {"center", "standard", "pareto", "range", "none"}, default="center"
        How each variable is scaled first. "standard" does the work of a StandardScaler.

    Attributes
    ----------
    scale_ : ndarray of shape (n_features,)
        What each centred variable is divided by.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **ReferencePCA._parameter_constraints,
        "scale": [StrOptions(set(SCALING_METHODS))],
    }

    def __init__(
        self,
        n_components: int | float | str | None = None,
        *,
        copy: bool = True,
        whiten: bool = False,
        svd_solver: str = "auto",
        tol: float = 0.0,
        iterated_power: int | str = "auto",
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        random_state: Any = None,
        scale: str = "center",
    ) -> None:
        self.n_components = n_components
        self.copy = copy
        self.whiten = whiten
        self.svd_solver = svd_solver
        self.tol = tol
        self.iterated_power = iterated_power
        self.n_oversamples = n_oversamples
        self.power_iteration_normalizer = power_iteration_normalizer
        self.random_state = random_state
        self.scale = scale

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Add a batch of rows. The result is exactly that of `fit` on all the rows so far.

        Parameters
        ----------
        X : array, frame, sparse matrix or tensor of shape (n_samples, n_features)
            A batch of any size.
        y : ignored

        Returns
        -------
        self
        """
        self._validate_settings()
        rows = self._read_rows(X, reset="n_features_in_" not in self.__dict__, min_rows=0)
        if rows.n_rows:
            self._add_batch(self.__dict__.get("_accumulator") or self._create_accumulator(), rows)
        return self

    def get_covariance(self) -> Array:
        """The covariance of the data under the probabilistic model, in original units."""
        return self._build_unscaled().get_covariance() * np.outer(self.scale_, self.scale_)

    def get_precision(self) -> Array:
        """The inverse of `get_covariance`."""
        return self._build_unscaled().get_precision() / np.outer(self.scale_, self.scale_)

    def score_samples(self, X: Any) -> Any:
        """The log-likelihood of each row of X under the probabilistic model."""
        if not is_tensor_like(X):
            return super().score_samples(X)
        return restore_array(super().score_samples(create_block(X).to_numpy()), X)

    def score(self, X: Any, y: Any = None) -> float:
        """The mean of `score_samples`."""
        return float(self.score_samples(X).mean())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.array_api_support, tags.input_tags.sparse = False, True
        return tags

    def _build_unscaled(self) -> Any:
        """scikit-learn's estimator with the same fit, which works in scaled units."""
        self._check_fitted()
        reference = ReferencePCA(whiten=self.whiten)
        vars(reference).update({name: getattr(self, name, None) for name in DEFERRED_ATTRIBUTES})
        return reference

    def _fit_rows(self, rows: MemorySource, X: Any) -> None:
        is_sparse = rows.block.is_sparse and sparse.issparse(X)
        request = build_request(self, rows.n_rows, rows.n_columns, is_sparse)
        solution = solve_rows(rows, request)
        if "_accumulator" in self.__dict__:
            del self._accumulator, self._is_stale, self.n_samples_seen_
        self._set_attributes(solution, request, get_float_type(rows))
        self._eigenpairs = None
        if solution.complete and rows.n_columns <= MAX_RESUMABLE_FEATURES:
            self._eigenpairs = solution.values, solution.leading(len(solution.values))

    def _decompose_accumulated(self) -> None:
        n, p = self._accumulator.row_count, self.n_features_in_
        request = build_request(self, p if isinstance(self.n_components, Integral) else n, p, False)
        self._set_attributes(self._accumulator.solve(request), request, self._dtype)

    def _set_attributes(self, solution: Solution, request: SolverRequest, dtype: type) -> None:
        scaling, count = solution.scaling, request.count
        if request.fraction:
            count = request.get_exact_count(solution.values, float(scaling.variances.sum()))
        elif count is None:
            count = count_by_likelihood(solution.values, len(scaling.mean), scaling.n_samples)
        self.__dict__.update(estimator_attributes.build_pca_attributes(solution, count, dtype))

    def _create_accumulator(self) -> ExactAccumulator:
        """An empty summary, or that of the rows of an earlier `fit`."""
        scale, p = SCALING_METHODS[self.scale], self.n_features_in_
        hint = "Use IncrementalPCA or pcakit.fit on a list of the batches"
        check_memory(BYTES_PER_COVARIANCE * p**2, get_memory_budget(None), "partial_fit", hint)
        if "components_" not in self.__dict__:
            return ExactAccumulator(scale)
        eigenpairs = self.__dict__.get("_eigenpairs")
        if self.n_components_ >= min(self.n_samples_ - 1, p):
            eigenpairs = eigenpairs or (self.explained_variance_, self.components_)
        if eigenpairs is None or scale.uses_range or not scale.is_centered:
            raise PcakitError(
                "partial_fit cannot continue from this fit, which kept too little of the data.",
                hint="Give the first batch to partial_fit too.",
            )
        moments = estimator_attributes.recover_moments(self._scaling, *eigenpairs)
        return ExactAccumulator(scale, moments)
