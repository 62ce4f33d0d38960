"""Principal component regression as a scikit-learn regressor."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.model_selection import check_cv
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from pcakit.adapters.alignment import align_rows
from pcakit.adapters.registry import create_block, get_library_name
from pcakit.fitting.regression.fit import fit_regression
from pcakit.options import REGRESS, Options
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.sklearn.base import move_to_host
from pcakit.sources.source import MemorySource


class PCR(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """Least squares on the leading principal components.

    Parameters
    ----------
    n_components : int, float or None, default=None
        A count, a fraction of the variance, or None for the count that cross-validates best.
    scale : {"standard", "center", "pareto", "range", "none"}, default="standard"
        How each variable is scaled first. It is learned again in each fold.
    cv : int, "loo", a splitter or a list of splits, default=10
        Used when `n_components` is None. A number of folds assigns the rows at random.
    max_components : int or None, default=None
        The largest count that is tried. By default, more are tried while they help.
    seed : int, default=0
        Of the assignment to folds.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
        In original units.
    intercept_ : float or ndarray of shape (n_targets,)
    n_components_ : int
    components_ : ndarray of shape (n_components_, n_features)
    rmsecv_ : ndarray of shape (n_tried,) or (n_tried, n_targets), or None
        The cross-validated error of 1, 2, … components, if their number was chosen.
    """

    def __init__(
        self,
        n_components: int | float | None = None,
        *,
        scale: str = "standard",
        cv: Any = 10,
        max_components: int | None = None,
        seed: int = 0,
    ) -> None:
        self.n_components = n_components
        self.scale = scale
        self.cv = cv
        self.max_components = max_components
        self.seed = seed

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """`sample_weight` gives frequencies. Rows with equal `groups` share a fold.

        Where X and another argument are both pandas objects, their rows are matched by label.
        """
        X, y, sample_weight, groups = map(move_to_host, (X, y, sample_weight, groups))
        y = _align_labelled(y, X, "y")
        sample_weight = _align_labelled(sample_weight, X, "sample_weight")
        groups = _align_labelled(groups, X, "groups")
        checks = {"accept_sparse": "csr", "multi_output": True, "y_numeric": True}
        X, y = validate_data(self, X, y, ensure_min_samples=2, **checks)
        rows = MemorySource(create_block(X))
        settings, array_names = self.get_params(deep=False), []
        if sample_weight is not None:
            settings["weight_kind"], array_names = "frequency", ["sample_weight"]
            weights = _check_sample_weight(sample_weight, X, ensure_non_negative=True)
            rows = rows.with_weights(weights.astype(np.float64))
        if not isinstance(self.cv, int | np.integer | str):
            groups, settings["cv"] = self._assign_folds(X, y, groups), "loo"
        elif groups is not None:
            groups = np.unique(groups, return_inverse=True)[1]
        targets = np.asarray(y, dtype=np.float64).reshape(rows.n_rows, -1)
        names = tuple(f"y{column + 1}" for column in range(targets.shape[1]))
        options = Options.from_keywords(REGRESS, settings, array_names)
        fitted = fit_regression(rows, targets, names, options, groups, for_analysis=False)
        model, validation = fitted.model, fitted.validation
        self._model, self._shape = model, y.shape[1:]
        self.coef_ = model.coefficients.T.reshape(*self._shape, -1)
        self.intercept_ = np.reshape(model.intercept, self._shape)[()]
        self.n_components_, self.components_ = model.n_components, model.pca.weights.T
        self.rmsecv_ = validation and validation.errors.reshape(-1, *self._shape)
        return self

    def predict(self, X: Any) -> Array:
        """Predictions, in the shape that y had."""
        check_is_fitted(self)
        X = validate_data(self, move_to_host(X), accept_sparse="csr", reset=False)
        scores = self._model.pca.compute_scores(MemorySource(create_block(X)))
        return self._model.predictions(scores).reshape(-1, *self._shape)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² of the predictions."""
        return super().score(X, move_to_host(y), move_to_host(sample_weight))

    def _assign_folds(self, X: Any, y: Any, groups: Any) -> Array:
        n = X.shape[0]
        folds, test_counts = np.zeros(n, np.intp), np.zeros(n, np.intp)
        for fold, (train, test) in enumerate(check_cv(self.cv).split(X, y, groups)):
            folds[test] = fold
            test_counts[test] += 1 if len(train) + len(test) == n else 2
        if (test_counts != 1).any():
            raise PcakitError(
                "cv must test each row once and train on all the others, as KFold and GroupKFold "
                "do. For other splits, put PCR in a GridSearchCV over n_components."
            )
        return folds

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.regressor_tags.poor_score = self.n_components is not None  # it may be too few
        return tags


def _align_labelled(values: Any, X: Any, name: str) -> Any:
    is_labelled = get_library_name(values) == get_library_name(X) == "pandas"
    return align_rows(values, X.index, name) if is_labelled else values
