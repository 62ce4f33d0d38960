"""Alarm limits from the training series, whose autocorrelation they allow for."""

import numpy as np

from pcakit.diagnostics.monitoring.deviations import (
    build_predictor,
    compute_deviation_sds,
    compute_deviations,
    fit_predictor,
)
from pcakit.diagnostics.monitoring.ewma import (
    DECAY,
    INDEPENDENT_VARIANCE,
    compute_critical_values,
    compute_ewma,
)
from pcakit.fitting.preparation import Prepared
from pcakit.models.limits import AlarmLimits
from pcakit.models.pca import Model
from pcakit.preprocessing.imputer import Imputer
from pcakit.runtime.arrays import Array
from pcakit.runtime.threads import split_evenly
from pcakit.sources.source import MemorySource, RowSource

FOLD_COUNT = 5
SEGMENT_COUNT = 20
MIN_ROWS, MIN_ROWS_PER_COMPONENT = 20, 20
MAX_WIDTH_RATIO = 0.85  # of the limits with extra components to those without
SAMPLE_CELLS, MIN_SAMPLE_ROWS = 1 << 17, 400
MAX_VARIABLES = 5000  # with more, calibrating would take as long as the analysis
WINSOR_SDS = 4.0
MAX_POOLING_FACTOR, MIN_POOLED_DEGREES = 4.0, 15.0
SPAN_BIAS = 6.0
MIN_SD_SHARE = 0.3  # of the standard deviation under the model
INDEPENDENT_SPAN = (1 + DECAY**2) / (1 - DECAY**2)  # Σ ρ² of the EWMA of independent rows


def choose_segment_rows(source: RowSource) -> Array:
    """Every row of a short series; of a long one, evenly spaced runs of consecutive rows."""
    n, p = source.n_rows or 0, source.n_columns
    row_count = min(n, max(SAMPLE_CELLS // p, MIN_SAMPLE_ROWS)) if p <= MAX_VARIABLES else 0
    rows = np.arange(row_count)
    if 0 < row_count < n:
        segment_count = int(np.clip(row_count // 100, 1, SEGMENT_COUNT))
        length = row_count // segment_count
        starts = np.linspace(0, n - length, segment_count).astype(np.intp)
        rows = (starts[:, None] + np.arange(length)).ravel()
    if isinstance(source, MemorySource) and source.block.weights is not None:
        rows = rows[source.block.weights[rows] > 0]
    return rows


def calibrate_alarms(model: Model, prepared: Prepared, values: Array) -> AlarmLimits | None:
    """`values` are the rows of `choose_segment_rows`. None if they are too few."""
    if len(values) < max(MIN_ROWS, 2 * model.n_components):
        return None
    observed_shares = np.ones(len(model.weights))
    if (cells := prepared.missing_cells) is not None:
        observed_shares -= cells.column_counts / (prepared.source.n_rows or np.inf)
    return _calibrate_series(model, values, observed_shares)


def _calibrate_series(model: Model, values: Array, observed_shares: Array) -> AlarmLimits:
    """`values` are complete prepared rows in order, measured in these shares of each column.

    Structure that the kept components leave out would widen every limit. So a predictor with
    more components is tried too, and is taken if it detects clearly smaller faults.
    """
    (n, p), k = values.shape, model.n_components
    scaled = model.scaling.apply(values)
    extra_count = max(min(k + 2, p - k, n // MIN_ROWS_PER_COMPONENT - k), 0)
    if model.scaling.method.indicator_count:  # a level would be predicted from its own variable
        extra_count = 0
    basis = _extend_basis(model.weights, scaled, extra_count)
    ranks = sorted({k, k + extra_count})
    signals = np.empty((len(ranks), n, p + k))
    # Neighbouring rows are not independent, so each fold is a run of consecutive rows.
    for fold in split_evenly(n, FOLD_COUNT):
        others = np.delete(scaled, fold, axis=0)
        offset, predictors = _refit_predictors(model, others, basis, ranks)
        signals[:, fold, :p] = [compute_deviations(item, values[fold]) for item in predictors]
        signals[:, fold, p:] = (scaled[fold] - offset) @ model.weights
    predictors = [build_predictor(model), *_refit_predictors(model, scaled, basis, ranks[1:])[1]]
    candidates = [_measure_limits(model, *pair) for pair in zip(predictors, signals, strict=True)]
    widths = [np.mean(np.log(item.sd * item.limit)[:p]) for item in candidates]
    limits = candidates[-1 if widths[-1] < widths[0] + np.log(MAX_WIDTH_RATIO) else 0]
    limits.sd[:p] /= np.maximum(observed_shares, 0.1)  # an imputed value hardly deviates
    return limits


def assume_independent_rows(model: Model) -> AlarmLimits:
    """The limits of a model that has none: for normal rows without autocorrelation."""
    n, predictor = model.effective_sample_count, build_predictor(model)
    sd, degrees = _compute_model_sds(model, predictor), max(n - model.n_components - 1, 1)
    sd[: len(model.weights)] *= n / degrees  # the fit absorbed that much of its own residuals
    limit = compute_critical_values(np.full(len(sd), degrees), len(sd)) * _get_independent_sd(n)
    mean = model.scaling.mean[None]
    scores = model.scaling.apply(mean) @ model.weights
    return AlarmLimits(predictor, np.append(compute_deviations(predictor, mean), scores), sd, limit)


def _measure_limits(model: Model, predictor: Imputer, signals: Array) -> AlarmLimits:
    n, p = len(signals), len(model.weights)
    for _ in range(2):  # a few gross outliers must not inflate the limits
        center, sd = signals.mean(axis=0), signals.std(axis=0)
        np.clip(signals, center - WINSOR_SDS * sd, center + WINSOR_SDS * sd, out=signals)
    center = signals.mean(axis=0)
    sd = np.maximum(signals.std(axis=0), MIN_SD_SHARE * _compute_model_sds(model, predictor))
    ewma = compute_ewma(((signals - center) / sd).T, np.zeros(len(sd))).T
    variances = np.vecdot(ewma.T, ewma.T) / (n - INDEPENDENT_SPAN / 2)
    spans = _estimate_correlation_spans(ewma)
    # The components mix the same process variables, so each may be as slow as the slowest.
    typical_spans = np.repeat([np.median(spans), spans[p:].max()], [p, model.n_components])
    degrees = n / _pool_estimates(spans, typical_spans, INDEPENDENT_SPAN)
    pooled = _pool_estimates(variances, np.median(variances), INDEPENDENT_VARIANCE)
    variances = np.sqrt(variances * pooled)
    # Pooling makes a low variance rarer, once the series is long enough for the median to hold.
    degrees[:p] += np.maximum(degrees[:p] - MIN_POOLED_DEGREES, 0)
    # As for Hotelling's T², each earlier component has used a degree of freedom of a score.
    degrees[p:] -= np.arange(model.n_components)
    critical_values = compute_critical_values(np.append(np.maximum(degrees, 1), n), len(sd))
    limit = np.maximum(
        critical_values[:-1] * np.sqrt(variances), critical_values[-1] * _get_independent_sd(n)
    )
    return AlarmLimits(predictor, center, sd, limit)


def _pool_estimates(estimates: Array, target: Array | float, independent_value: float) -> Array:
    """Low estimates raised towards `target`, except in signals that show no autocorrelation.

    Of many slow signals, one has a low variance and autocorrelation by chance.
    """
    excess = np.maximum(estimates - independent_value, 0)
    ceiling = estimates + (MAX_POOLING_FACTOR - 1) * excess
    return np.clip(target, estimates, ceiling)


def _get_independent_sd(row_count: float) -> float:
    """Of the EWMA of independent rows about the mean of `row_count` others."""
    return (INDEPENDENT_VARIANCE + 1 / row_count) ** 0.5


def _compute_model_sds(model: Model, predictor: Imputer) -> Array:
    return np.append(compute_deviation_sds(predictor), np.sqrt(model.eigenvalues))


def _extend_basis(weights: Array, scaled: Array, count: int) -> Array:
    """`weights`, then `count` directions in which the rows' residuals vary much."""
    residuals = scaled - scaled @ weights @ weights.T
    residuals /= np.abs(residuals).max() or 1  # three factors of 1e130 would overflow
    directions = residuals[np.linspace(0, len(scaled) - 1, count).astype(int)].T
    for _ in range(3 if count else 0):
        directions = np.linalg.qr(residuals.T @ (residuals @ directions))[0]
    return np.hstack([weights, directions])


def _refit_predictors(
    model: Model, scaled: Array, basis: Array, ranks: list[int]
) -> tuple[Array, list[Imputer]]:
    """The mean of the scaled rows, and a predictor of each rank that is fitted to them alone."""
    scaling, n = model.scaling, len(scaled)
    offset = scaled.mean(axis=0) * scaling.method.is_centered
    centered = scaled - offset
    variances = np.vecdot(centered.T, centered.T) / n
    # A variable may be constant outside one fold, such as the indicator of a rare category.
    variances = np.where(variances > 1e-12 * scaling.variances, variances, scaling.variances)
    # The covariances with orthonormal scores are the loadings (Nyström's approximation).
    loadings = centered.T @ np.linalg.qr(centered @ basis)[0] / np.sqrt(n)
    center = scaling.center + offset * scaling.scale
    return offset, [fit_predictor(loadings[:, :r], variances, center, scaling.scale) for r in ranks]


def _estimate_correlation_spans(ewma: Array) -> Array:
    """Σ ρ² over all lags: the rows of each column that give one degree of freedom."""
    lags = np.unique(np.geomspace(1, len(ewma) // 3, 10).astype(int))
    squares = np.vecdot(ewma.T, ewma.T) + 1e-300
    correlations = [np.einsum("ij,ij->j", ewma[lag:], ewma[:-lag]) / squares for lag in lags]
    decreasing = np.minimum.accumulate(np.maximum(correlations, 0))
    spans = 1 + decreasing[0] ** 2 + 2 * np.trapezoid(decreasing**2, lags, axis=0)
    excess = np.maximum(spans - INDEPENDENT_SPAN, 0)
    # Sample autocorrelations fall short by a multiple of span / n, as the mean is estimated.
    return INDEPENDENT_SPAN + excess * (1 + SPAN_BIAS * spans / len(ewma))
