"""Each value's deviation from what the other variables of its row predict.

The rows are taken to have the covariance of the kept components plus independent noise, with a
variance for each variable. A deviation is then the fault size that reconstruction-based
contributions (Alcala and Qin, 2009) estimate for the combined index of T² and Q.
"""

import numpy as np

from pcakit.models.pca import Model
from pcakit.preprocessing.imputer import Imputer
from pcakit.runtime.arrays import Array

MIN_NOISE_SHARE = 1e-10  # of a variable's variance
CONSTANT_TOLERANCE = 1e-6  # of its value, by which a constant may move: float32's rounding
# An autocorrelated process leaves its training range. Predictions that allow for this many times
# that range are hardly shrunk towards the mean, so such excursions stay out of the deviations.
RANGE_FACTOR = 3.0
MIN_FAULT_SIZE = 4.0  # in standard deviations of the prediction
MAX_FAULT_COUNT = 20


def build_predictor(model: Model) -> Imputer:
    """The imputer whose value for a single missing cell is that cell's prediction."""
    if model.alarm_limits:
        return model.alarm_limits.predictor
    scaling = model.scaling
    return fit_predictor(model.loadings, scaling.variances, scaling.center, scaling.scale)


def fit_predictor(loadings: Array, variances: Array, center: Array, scale: Array) -> Imputer:
    """`loadings` and `variances` are those of (x − center) / scale."""
    leverage = np.sum(np.linalg.qr(loadings)[0] ** 2, axis=1)
    # The components absorb the share `leverage` of a variable's own noise.
    noise = (variances - np.sum(loadings**2, axis=1)) / np.maximum(1 - leverage, 1e-3)
    noise_sd = np.sqrt(np.maximum(noise, MIN_NOISE_SHARE * variances))
    constant_sd = CONSTANT_TOLERANCE * np.where(center != 0, np.abs(center / scale), 1e-6)
    noise_sd = np.where(variances > 0, noise_sd, constant_sd)
    loadings = loadings * (RANGE_FACTOR * (variances > 0))[:, None]
    axes, singular_values, _ = np.linalg.svd(loadings / noise_sd[:, None], full_matrices=False)
    return Imputer(axes, 1 - 1 / (1 + singular_values**2), center, scale * noise_sd)


def compute_deviations(predictor: Imputer, values: Array) -> Array:
    """In the units of `values`. A missing value has none; it shrinks those of its row a little."""
    axes = predictor.weights * np.sqrt(predictor.shrinkage)
    # Variables × rows: NumPy is slow along the short rows of a few sensors.
    centered = np.subtract(values.T, predictor.mean[:, None], order="C")
    if np.isnan(centered).any():
        cells, imputed = predictor.predict_missing(values)
        rows, columns = np.divmod(cells, len(axes))
        centered[columns, rows] = imputed - predictor.mean[columns]
    centered -= (axes * predictor.scale[:, None]) @ (axes.T / predictor.scale @ centered)
    centered *= 1 / _compute_precisions(axes, axes)[:, None]
    return centered.T


def compute_deviation_sds(predictor: Imputer) -> Array:
    """The standard deviations of the deviations, if the model is right."""
    axes = predictor.weights * np.sqrt(predictor.shrinkage)
    return predictor.scale / np.sqrt(_compute_precisions(axes, axes))


def reconstruct_row(predictor: Imputer, row: Array, variable_indices: Array) -> tuple[Array, Array]:
    """Each column's expected value, and the standard deviation of that prediction. The levels of
    a category share their entry of `variable_indices`.

    The variable that deviates most is set aside, and then each next one while it is faulty. A
    fault therefore enters no other variable's prediction, and is not smeared over them.
    """
    is_used = ~np.isnan(row)
    expected, sd = _predict_from(predictor, row, is_used)
    for fault_count in range(min(MAX_FAULT_COUNT, int(is_used.sum()) // 2)):
        sizes = np.where(is_used, np.abs(row - expected) / sd, 0)
        if fault_count and sizes.max() < MIN_FAULT_SIZE:
            break
        is_used[variable_indices == variable_indices[sizes.argmax()]] = False
        expected, sd = _predict_from(predictor, row, is_used)
    return expected, sd


def _predict_from(predictor: Imputer, row: Array, is_used: Array) -> tuple[Array, Array]:
    """Each variable's conditional mean and standard deviation, given the other used ones."""
    axes = predictor.weights * np.sqrt(predictor.shrinkage)
    scaled = np.where(is_used, (row - predictor.mean) / predictor.scale, 0)
    unused = axes[~is_used]
    adjusted = np.linalg.solve(np.eye(predictor.rank) - unused.T @ unused, axes.T).T
    fitted = adjusted @ (scaled @ axes)
    precisions = _compute_precisions(adjusted, axes)
    expected = np.where(is_used, scaled - (scaled - fitted) / precisions, fitted)
    variances = np.where(is_used, 1 / precisions, 1 + np.vecdot(adjusted, axes))
    return expected * predictor.scale + predictor.mean, np.sqrt(variances) * predictor.scale


def _compute_precisions(left: Array, right: Array) -> Array:
    """The diagonal of I − left rightᵀ."""
    return np.maximum(1 - np.vecdot(left, right), 1e-14)
