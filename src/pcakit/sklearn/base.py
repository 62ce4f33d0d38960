"""What the linear estimators share: validation, and scores in the library of the input."""

from functools import cache, lru_cache
from operator import attrgetter
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_array, validate_data

from pcakit.adapters.adapter import convert_to_numpy
from pcakit.adapters.registry import create_block, get_library_name, is_frame, restore_array
from pcakit.backends.dense import DenseBlock
from pcakit.fitting import estimator_attributes
from pcakit.reductions.products import compute_scores, reconstruct_rows
from pcakit.reductions.scaling import Scaling
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import NotFiniteError, PcakitError
from pcakit.solvers.solution import Solution, SolverRequest
from pcakit.solvers.solve import solve
from pcakit.sources.source import MemorySource

FLOAT_TYPES = (np.dtype(np.float64), np.dtype(np.float32))
PLAIN_TYPE_NAMES = {"float64", "float32", "int64", "int32"}
MAX_VALIDATED_SETTINGS = 1000

_validated_settings: set[tuple[Any, ...]] = set()


class LinearProjection(TransformerMixin):
    """An estimator whose scores are a linear function of the centred and scaled rows."""

    _min_features: ClassVar[int] = 1
    components_: Array

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the components of X.

        Parameters
        ----------
        X : array, frame, sparse matrix or tensor of shape (n_samples, n_features)
        y : ignored

        Returns
        -------
        self
        """
        self._fit_rows(self._read_training_rows(X), X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit, and return the scores of X: the same as `fit` and then `transform`."""
        rows = self._read_training_rows(X)
        self._fit_rows(rows, X)
        return self._compute_scores(rows, X)

    def transform(self, X: Any) -> Any:
        """Project X on the components.

        Parameters
        ----------
        X : array, frame, sparse matrix or tensor of shape (n_samples, n_features)

        Returns
        -------
        array of shape (n_samples, n_components)
            For a PyTorch, CuPy or JAX array, one of the same library on the same device.
        """
        self._check_fitted()
        return self._compute_scores(self._read_rows(X, reset=False), X)

    def inverse_transform(self, X: Any) -> Any:
        """Reconstruct rows, in original units, from scores of shape (n_samples, n_components)."""
        self._check_fitted()
        is_tensor = is_tensor_like(X)
        scores = X if is_tensor else check_array(X, dtype=FLOAT_TYPES, ensure_min_features=0)
        rows, weights = MemorySource(create_block(scores)), self.components_.T
        if rows.n_columns != weights.shape[1]:
            raise PcakitError(
                f"X has {rows.n_columns} columns, and the fit has {weights.shape[1]} components."
            )
        if getattr(self, "whiten", False):
            weights = weights * np.sqrt(self.explained_variance_)
        values = reconstruct_rows(rows, self._get_scaling(), weights, self._get_result_type(rows))
        return restore_array(values, X) if is_tensor else values

    def _fit_rows(self, rows: MemorySource, X: Any) -> None:
        """Set the fitted attributes from `rows`, which were read from X."""
        raise NotImplementedError

    def _get_scaling(self) -> Scaling:
        scaling = getattr(self, "_scaling", None)
        return estimator_attributes.get_projection_scaling(scaling, self.mean_)

    def _check_fitted(self) -> None:
        if not hasattr(self, "components_"):
            raise NotFittedError(
                f"This {type(self).__name__} instance is not fitted yet. Call fit first."
            )

    def _validate_settings(self) -> None:
        """scikit-learn's check takes longer than a small fit, so each setting is checked once."""
        estimator_class: Any = type(self)
        values = _build_settings_getter(estimator_class)(self)
        key = (values, *map(type, values))
        try:
            if key in _validated_settings:
                return
        except TypeError:  # an unhashable value, which is never valid
            pass
        self._validate_params()
        if len(_validated_settings) < MAX_VALIDATED_SETTINGS:
            _validated_settings.add(key)

    def _read_training_rows(self, X: Any) -> MemorySource:
        self._validate_settings()
        rows = self._read_rows(X, reset=True)
        if rows.n_rows < 2:
            name = type(self).__name__
            raise PcakitError(f"X has {rows.n_rows} sample(s), and {name} needs at least 2.")
        if rows.n_columns < self._min_features:
            raise PcakitError(
                f"X has {rows.n_columns} feature(s), and at least {self._min_features} are needed."
            )
        return rows

    def _read_rows(self, X: Any, reset: bool, min_rows: int = 1) -> MemorySource:
        """X without a copy or a scan: the sums of the fit reveal NaN, and convert integers."""
        attributes = self.__dict__
        is_plain = type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind in "fiu" and X.size
        if is_plain and "feature_names_in_" not in attributes:
            if reset:
                self.n_features_in_ = X.shape[1]
            if attributes.get("n_features_in_") == X.shape[1]:
                return MemorySource(DenseBlock(X))
        if is_tensor_like(X):
            block = create_block(X)
            placeholder = np.empty((0, block.n_columns))
            validate_data(self, placeholder, reset=reset, skip_check_array=True)
            return MemorySource(block)
        if is_frame(X) and (values := _extract_plain_values(X)) is not None:
            self._check_column_names(X, reset)
            return MemorySource(DenseBlock(values))
        checks = {"accept_sparse": True, "ensure_all_finite": False, "ensure_min_samples": min_rows}
        return MemorySource(create_block(validate_data(self, X, reset=reset, **checks)))

    def _check_column_names(self, frame: Any, reset: bool) -> None:
        """scikit-learn's check takes as long as a small fit, so it gets only the unusual cases."""
        names = np.array(frame.columns, object)
        listed = names.tolist()
        if set(map(type, listed)) == {str} and len(set(listed)) == len(listed):
            if reset:
                self.feature_names_in_, self.n_features_in_ = names, len(names)
            if listed == list(self.__dict__.get("feature_names_in_", ())):
                return
        validate_data(self, frame, reset=reset, skip_check_array=True)

    def _compute_scores(self, rows: MemorySource, X: Any) -> Any:
        weights = self.components_.T
        if getattr(self, "whiten", False):
            weights = weights * estimator_attributes.compute_whitening(self.explained_variance_)
        try:
            scores = compute_scores(rows, self._get_scaling(), weights, self._get_result_type(rows))
        except NotFiniteError:
            raise build_nonfinite_error(rows) from None
        return restore_array(scores, X) if is_tensor_like(X) else scores

    def _get_result_type(self, rows: MemorySource) -> type:
        """A tensor keeps its precision; NumPy promotes to that of the components."""
        is_promoted = rows.block.on_host and self.components_.dtype != np.float32
        return np.float64 if is_promoted else get_float_type(rows)


def solve_rows(rows: MemorySource, request: SolverRequest) -> Solution:
    request.has_scipy = True
    try:
        return solve(rows, request)
    except NotFiniteError:
        raise build_nonfinite_error(rows) from None


def is_tensor_like(X: Any) -> bool:
    """Whether X is an array of PyTorch, CuPy, JAX or another library with its own devices."""
    if isinstance(X, np.ndarray):
        return False
    library = get_library_name(X)
    return library in ("torch", "cupyx") or (not library and hasattr(X, "__dlpack__"))


def move_to_host(X: Any) -> Any:
    """A tensor as a dense NumPy array, for the estimators that compute only on the host."""
    if not is_tensor_like(X):
        return X
    if X.ndim == 2 and (block := create_block(X)).is_sparse:
        return block.to_numpy()
    return convert_to_numpy(X)


def get_float_type(rows: MemorySource) -> type:
    """As in scikit-learn, NumPy's float16 gives float64. A half-precision tensor gives float32."""
    block = rows.block
    is_single = block.values.dtype == np.float32 if block.on_host else block.is_single
    return np.float32 if is_single else np.float64


def build_nonfinite_error(rows: MemorySource) -> PcakitError:
    cell = rows.describe_cell(*next(rows.block.find_cells(lambda values: ~np.isfinite(values))))
    return PcakitError(
        f"Input X contains NaN or infinity, at {cell}.",
        hint="Put an imputer before this step, or use pcakit.fit, which imputes missing values.",
    )


@cache
def _build_settings_getter(estimator_class: Any) -> Any:
    names = set(estimator_class._parameter_constraints) & set(estimator_class._get_param_names())
    # The fixed names keep the result a tuple, however few parameters a subclass has.
    return attrgetter("__class__", "_min_features", *sorted(names))


def _extract_plain_values(frame: Any) -> Array | None:
    """A frame's values, if every column is of a plain number type."""
    dtypes = getattr(frame, "dtypes", [object])
    dtypes = set(dtypes if isinstance(dtypes, list) else dtypes.to_numpy())
    values = frame.to_numpy() if all(map(_is_plain_type, dtypes)) else None
    return values if values is not None and values.dtype.kind in "fi" and values.size else None


@lru_cache(maxsize=16)  # NumPy is slow to name a type
def _is_plain_type(dtype: Any) -> bool:
    return str(dtype).lower() in PLAIN_TYPE_NAMES
