"""A decomposition in scikit-learn's terms, which keep components past the rank."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from pcakit.options.scaling import ScalingMethod
from pcakit.reductions.moments import Moments
from pcakit.reductions.products import compute_scores
from pcakit.reductions.scaling import Scaling
from pcakit.runtime.arrays import Array
from pcakit.solvers.solution import Solution
from pcakit.sources.source import MemorySource

MIN_VARIANCE_SHARE = 0.1  # of a score's mean square; a smaller variance is measured, not derived


def build_pca_attributes(solution: Solution, count: int, dtype: type) -> dict[str, Any]:
    """The fitted attributes of a PCA with `count` components."""
    scaling, values = solution.scaling, solution.values
    n, p = int(scaling.n_samples), len(scaling.mean)
    kept = values[:count] if count <= len(values) else np.pad(values, (0, count - len(values)))
    if solution.complete:
        listed = values.tolist()
        total, residual = math.fsum(listed), math.fsum(listed[count:])
    else:
        total = scaling.variances.sum()
        residual = max(total - kept.sum(), 0)
    omitted_count = min(n, p) - count
    components = solution.get_weights(count).T if count else np.empty((0, p))
    return {
        "components_": components.astype(dtype, copy=False),
        "explained_variance_": kept.astype(dtype),
        "explained_variance_ratio_": (kept / total).astype(dtype, copy=False),
        "singular_values_": np.sqrt(kept * scaling.divisor).astype(dtype, copy=False),
        "noise_variance_": dtype(residual / omitted_count if omitted_count > 0 else 0),
        "mean_": scaling.center.astype(dtype),
        "scale_": scaling.scale.astype(dtype),
        "n_components_": count,
        "n_samples_": n,
        "_scaling": scaling,
    }


def build_incremental_attributes(solution: Solution, count: int, dtype: type) -> dict[str, Any]:
    """The fitted attributes of an IncrementalPCA, whose moments are always float64."""
    attributes, scaling = build_pca_attributes(solution, count, dtype), solution.scaling
    del attributes["scale_"], attributes["n_samples_"]
    variances = scaling.sd**2 * (scaling.divisor / scaling.n_samples)
    return {**attributes, "mean_": scaling.mean.copy(), "var_": variances}


def build_svd_attributes(
    solution: Solution, count: int, dtype: type, rows: MemorySource
) -> dict[str, Any]:
    """The fitted attributes of a TruncatedSVD of `rows`, whose variances divide by n."""
    scaling, weights = solution.scaling, solution.get_weights(count)
    n = scaling.n_samples
    squares = np.pad(solution.values, (0, count))[:count] * scaling.divisor
    variances = np.maximum(squares / n - (scaling.mean @ weights) ** 2, 0)
    if len(cancelled := np.flatnonzero(variances < MIN_VARIANCE_SHARE * squares / n)):
        scores = compute_scores(rows, scaling.to_centered(), weights[:, cancelled], dtype)
        variances[cancelled] = rows.block.to_host(scores).var(axis=0, dtype=np.float64)
    total = scaling.sd @ scaling.sd * (scaling.divisor / n)
    return {
        "components_": weights.T.astype(dtype, copy=False),
        "singular_values_": np.sqrt(squares).astype(dtype, copy=False),
        "explained_variance_": variances.astype(dtype),
        "explained_variance_ratio_": (variances / (total or np.inf)).astype(dtype),
    }


def build_identity_scaling(n_columns: int) -> Scaling:
    zeros, ones = np.zeros(n_columns), np.ones(n_columns)
    return Scaling(ScalingMethod.NONE, 2, zeros, zeros, ones, ones)


def get_projection_scaling(scaling: Scaling | None, mean: Array) -> Scaling:
    """The scaling for new rows. Components past the rank have weights on constant columns, so
    those columns count; and a program may have set `mean_` itself, which then holds."""
    if scaling is None or scaling.center.astype(mean.dtype, copy=False).tobytes() != mean.tobytes():
        zeros = np.zeros(len(mean))
        scale = zeros + 1 if scaling is None else scaling.scale
        scaling = Scaling(
            ScalingMethod.CENTER, 2, np.asarray(mean, np.float64), zeros, zeros, scale
        )
    if np.count_nonzero(scaling.sd) < len(mean):
        return replace(scaling, sd=np.maximum(scaling.sd, np.finfo(np.float64).tiny))
    return scaling


def compute_whitening(variances: Array) -> Array:
    """What gives each component unit variance; 0 for those past the rank, which are noise."""
    return 1 / np.sqrt(np.where(variances > 0, variances, np.inf))


def recover_moments(scaling: Scaling, values: Array, components: Array) -> Moments:
    """The moments that a complete decomposition stands for, to be merged with others."""
    squares = scaling.sd**2 * scaling.divisor
    root = np.sqrt(values[:, None] * scaling.divisor) * components * scaling.scale
    n, p = scaling.n_samples, len(squares)
    return Moments(
        n, int(n), scaling.mean, scaling.remainder, squares, squares, 0.0, np.zeros((p, p)), root
    )
