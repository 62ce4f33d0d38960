"""A replacement for scikit-learn's KernelPCA: change the import and nothing else."""

from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.decomposition import KernelPCA as ReferenceKernelPCA
from sklearn.exceptions import NotFittedError
from sklearn.metrics import pairwise_kernels
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from pcakit.adapters.registry import create_block
from pcakit.fitting.kernel.estimator_attributes import compute_unit_eigenpairs
from pcakit.fitting.kernel.fit import fit_kernel_source
from pcakit.models.kernel_preimage import PreImage
from pcakit.options import Options
from pcakit.options.scaling import ScalingMethod
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.sklearn.base import FLOAT_TYPES, move_to_host
from pcakit.sklearn.request import MIN_TOL
from pcakit.sources.source import MemorySource


class KernelPCA(ReferenceKernelPCA):
    """Kernel PCA, with the parameters, defaults, attributes and methods of
    `sklearn.decomposition.KernelPCA`.

    The solver is chosen for you and is always accurate, so `eigen_solver`, `max_iter`,
    `iterated_power`, `random_state` and `n_jobs` have no effect. With a linear or cosine kernel,
    `inverse_transform` puts the mean back.
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the components of X, of shape (n_samples, n_features)."""
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        """Fit, and return the scores of X: the same as `fit` and then `transform`."""
        self._validate_params()
        if self.fit_inverse_transform and self.kernel == "precomputed":
            raise PcakitError("Cannot fit_inverse_transform with a precomputed kernel.")
        checks = {"accept_sparse": "csr", "dtype": FLOAT_TYPES, "ensure_min_samples": 2}
        X = validate_data(self, move_to_host(X), copy=self.copy_X, **checks)
        self.gamma_ = 1 / X.shape[1] if self.gamma is None else self.gamma
        rows = MemorySource(create_block(X))
        count = self.n_components and min(int(self.n_components), rows.n_rows)
        fitted = fit_kernel_source(rows, self._build_options(count, rows.n_columns))
        model = self._model = fitted.model
        scores = model.compute_scores(rows) if fitted.scores is None else fitted.scores
        if self.remove_zero_eig or count is None:
            count = model.n_components
        values, vectors, self._projection = compute_unit_eigenpairs(
            model.eigenvalues, scores, count
        )
        self.eigenvalues_, self.eigenvectors_ = values.astype(X.dtype), vectors.astype(X.dtype)
        self.X_fit_, scores = X, scores @ self._projection
        if self.fit_inverse_transform:
            self._pre_image = PreImage.fit_with_ridge(
                model.kernel, scores, rows.block.to_numpy(), self.alpha
            )
            self.dual_coef_, self.X_transformed_fit_ = self._pre_image.dual, scores
        return scores.astype(X.dtype)

    def transform(self, X: Any) -> Array:
        """The scores of X, of shape (n_samples, n_components)."""
        check_is_fitted(self)
        X = validate_data(
            self, move_to_host(X), accept_sparse="csr", dtype=FLOAT_TYPES, reset=False
        )
        return (
            self._model.compute_scores(MemorySource(create_block(X))) @ self._projection
        ).astype(X.dtype)

    def inverse_transform(self, X: Any) -> Array:
        """Approximate pre-images of scores, by kernel ridge regression."""
        if not (self.fit_inverse_transform and hasattr(self, "dual_coef_")):
            raise NotFittedError(
                "The fit_inverse_transform parameter was not set to True when fitting, "
                "so the inverse transform is not available."
            )
        scores = check_array(move_to_host(X), dtype=FLOAT_TYPES)
        return self._pre_image.predict_rows(scores.astype(np.float64)).astype(scores.dtype)

    def _build_options(self, count: int | None, n_columns: int) -> Options:
        kernel = "polynomial" if self.kernel == "poly" else self.kernel
        if callable(kernel):
            kernel = partial(pairwise_kernels, metric=kernel, **(self.kernel_params or {}))
        return Options(
            n_components=min(count, n_columns) if count and kernel == "linear" else count,
            scale=ScalingMethod.NONE,
            kernel=kernel,
            gamma=float(self.gamma_),
            degree=self.degree,
            coef0=float(self.coef0),
            tol=max(min(self.tol or Options.tol, Options.tol), MIN_TOL),
        )
