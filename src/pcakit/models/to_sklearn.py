"""A model as a fitted pipeline of scikit-learn's classes, which runs without pcakit."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import savgol_filter
from sklearn import preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer, OneHotEncoder, StandardScaler
from sklearn.utils import check_array

from pcakit.preprocessing.categories import CategoryEncoding
from pcakit.preprocessing.normalization import RowNormalization
from pcakit.preprocessing.preprocessor import Preprocessor
from pcakit.preprocessing.steps import LOG_OF_BASE, ColumnSelection, Logarithm, Smoothing, Step
from pcakit.runtime.errors import PcakitError

# scikit-learn's PCA subtracts the mean from the scores, which keeps sparse rows sparse but loses
# digits. A mean further from 0 than this many standard deviations is subtracted from the rows.
MAX_DEFERRED_MEAN = 100
NON_NEGATIVE = {"accept_sparse": "csr", "ensure_non_negative": True}


def convert_to_sklearn(model: Any) -> Pipeline:
    """The pipeline of `Model.to_sklearn`."""
    scaling, p = model.scaling, len(model.weights)
    steps = _convert_preprocessor(model.preprocessor)
    if model.imputer is not None and not model.imputer.rank:
        steps.append(SimpleImputer().fit(model.imputer.mean[None]))
    is_far = (np.abs(scaling.center) > MAX_DEFERRED_MEAN * scaling.sd) & (scaling.sd > 0)
    shift = scaling.center if is_far.any() else np.zeros(p)
    if shift.any() or (scaling.scale != 1).any():
        steps.append(_build_scaler(p, shift, scaling.scale))
    pca = PCA(model.n_components, whiten=model.whiten)
    omitted_count = max(min(model.n_samples, p) - model.n_components, 1)
    vars(pca).update(
        components_=model.weights.T * (scaling.factor > 0),
        mean_=(scaling.center - shift) / scaling.scale,
        explained_variance_=model.eigenvalues.copy(),
        explained_variance_ratio_=model.explained,
        singular_values_=np.sqrt(model.eigenvalues * scaling.divisor),
        noise_variance_=max(model.total_variance - model.eigenvalues.sum(), 0) / omitted_count,
        n_components_=model.n_components,
        n_samples_=model.n_samples,
        n_features_in_=p,
    )
    return make_pipeline(*steps, pca)


def _convert_preprocessor(preprocessor: Preprocessor) -> list[Any]:
    schema, steps = preprocessor.schema, []
    names, column_count = schema.names, schema.required_count
    required = list(range(schema.n_columns)) if schema.kept is None else schema.kept.tolist()
    if required and (names or schema.kept is not None):
        steps.append(_build_selector(required, schema.n_columns, names))
    for step in preprocessor.steps:
        if isinstance(step, CategoryEncoding):
            steps = [_build_encoder(step, names or (), required, steps[1:])]
        else:
            steps += _convert_step(step, column_count)
        column_count = len(step.trace_columns(column_count))
    return steps


def _convert_step(step: Step, p: int) -> list[Any]:
    """The equivalent of `step` for `p` columns."""
    match step:
        case ColumnSelection():
            return [_build_selector(step.indices.tolist(), p)]
        case Logarithm(columns=None):
            return _convert_logarithm(step, p)
        case Logarithm(columns=np.ndarray(size=0)):  # none of its columns was selected
            return []
        case Logarithm():
            logged = np.asarray(step.columns).tolist()
            logarithm = FrozenEstimator(make_pipeline(*_convert_logarithm(step, len(logged))))
            mixed = ColumnTransformer([("logarithm", logarithm, logged)], remainder="passthrough")
            order = np.argsort([*logged, *np.delete(np.arange(p), logged)])
            return [mixed.fit(np.ones((1, p))), _build_selector(order.tolist(), p)]
        case Smoothing():
            keywords = {"window_length": step.window_length, "polyorder": step.degree}
            return [
                FunctionTransformer(savgol_filter, kw_args=keywords | {"deriv": step.derivative})
            ]
        case RowNormalization(method="snv" | "clr"):
            is_scaled = step.method == "snv"
            centering = FunctionTransformer(
                preprocessing.scale, kw_args={"axis": 1, "with_std": is_scaled}
            )
            return [centering, _build_scaler(p, 0, (p / (p - 1)) ** 0.5 if is_scaled else 1)]
        case RowNormalization(method="hellinger"):
            return [FunctionTransformer(np.sqrt), Normalizer()]
        case RowNormalization(method="sum" | "total"):
            # Normalizer sums absolute values, so a negative one is refused before it.
            guard = FunctionTransformer(check_array, kw_args=NON_NEGATIVE)
            return [guard, Normalizer("l1"), _build_scaler(p, 0, 1 / step.total)]
    raise PcakitError(
        f"scikit-learn has no equivalent of this step of the model: {step.describe()}",
        hint="Apply that step before the fit, or ship the model with save.",
    )


def _convert_logarithm(step: Logarithm, p: int) -> list[Any]:
    if step.keeps_zero or step.offset == 1:
        steps = [_build_scaler(p, 0, step.offset), FunctionTransformer(np.log1p, np.expm1)]
    else:
        steps = [_build_scaler(p, -step.offset, 1), FunctionTransformer(np.log, np.exp)]
    return [*steps, _build_scaler(p, 0, LOG_OF_BASE[step.base])]


def _build_scaler(p: int, mean: Any, scale: Any) -> StandardScaler:
    """(x − mean) / scale. With a mean of 0 it takes sparse rows."""
    scaler = StandardScaler(with_mean=bool(np.any(mean)))
    mean, scale = np.zeros(p) + mean, np.zeros(p) + scale
    vars(scaler).update(mean_=mean, scale_=scale, var_=scale**2, n_features_in_=p)
    return scaler


def _build_selector(
    indices: list[int], column_count: int, names: Sequence[str] | None = None
) -> ColumnTransformer:
    """Fitted with names, it matches a frame's columns by name and an array's by position."""
    example = np.ones((1, column_count))
    selector = ColumnTransformer(
        [("columns", "passthrough", indices)], sparse_threshold=1, verbose_feature_names_out=False
    )
    return selector.fit(example if names is None else pd.DataFrame(example, columns=list(names)))


def _build_encoder(
    encoding: CategoryEncoding, names: Sequence[str], required: list[int], numeric_steps: list[Any]
) -> ColumnTransformer:
    """The numeric columns through their steps, and then the indicators."""
    to_text = FunctionTransformer(np.asarray, kw_args={"dtype": str})
    to_objects = FunctionTransformer(np.asarray, kw_args={"dtype": object})
    levels = [list(levels) for levels in encoding.levels]
    indicators = make_pipeline(to_text, to_objects, OneHotEncoder(categories=levels))
    numbers = FrozenEstimator(make_pipeline(FunctionTransformer(np.asarray), *numeric_steps))
    parts = [("numbers", numbers, required), ("categories", indicators, list(encoding.variables))]
    first_levels = {
        name: levels[:1] for name, levels in zip(encoding.variables, levels, strict=True)
    }
    example = pd.DataFrame({name: [1.0 + index] for index, name in enumerate(names)} | first_levels)
    return ColumnTransformer(parts).fit(example)
