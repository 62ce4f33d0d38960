"""Measure rows against a model and its limits. A row's verdict depends on no other row."""

from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from pcakit.models.limits import Limits
from pcakit.preprocessing.imputer import build_imputer
from pcakit.reductions.products import compute_row_distances
from pcakit.reductions.scaling import Scaling
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.threads import map_in_threads, split_range
from pcakit.sources.source import MemorySource

ROUNDING = 1 + 1e-9  # in a saturated model every row lies on the limit, and none is past it
CONSTANT_RESOLUTION = float(np.finfo(np.float32).eps)
MIN_RESIDUAL_SHARE = 1e-3  # of a column's variance; a smaller residual is not magnified further
MIN_OBSERVED_SHARE = 0.25
TILE_CELLS = 1 << 20
CACHED_CELLS, MIN_TILE_ROWS = 1 << 16, 16


class LinearModel(Protocol):
    """The part of `Model` that screening reads."""

    @property
    def weights(self) -> Array: ...
    @property
    def spectrum(self) -> Array: ...
    @property
    def eigenvalues(self) -> Array: ...
    @property
    def complete(self) -> bool: ...
    @property
    def scaling(self) -> Scaling: ...
    @property
    def limits(self) -> Limits | None: ...
    @property
    def n_components(self) -> int: ...
    @property
    def rank(self) -> int: ...
    @property
    def total_variance(self) -> float: ...
    @property
    def effective_sample_count(self) -> float: ...
    def compute_distances(self, chunk: MemorySource) -> tuple[Array, Array, Array]: ...


@dataclass(frozen=True)
class Distances:
    """Each column has a value for each row."""

    values: Array  # T², Q, and Q with each residual divided by its column's residual variance
    factors: Array  # of the three limits: 1 for a complete row, NaN where there is no verdict
    constant_shifts: Array  # the largest change in a column that was constant in training

    def take_rows(self, rows: slice | Array) -> "Distances":
        return Distances(self.values[rows], self.factors[rows], self.constant_shifts[rows])


def screen_chunk(model: LinearModel, chunk: MemorySource) -> tuple[Array, dict[str, Array]]:
    """The unwhitened scores of prepared rows, and the columns of their outlier table."""
    limits = model.limits
    if limits is None:
        raise PcakitError(
            "This model has no outlier limits, as fit does not compute them. "
            "Use the model of analyze: pcakit.analyze(data).model."
        )
    scores, distances = measure_rows(model, chunk, limits.alpha, limits.adjusts_for_missing)
    return scores, judge_rows(limits, distances)


def judge_rows(limits: Limits, distances: Distances) -> dict[str, Array]:
    """The columns of the outlier table. A row without a verdict has NaN for its limits."""
    # A row for each distance: NumPy is slow along an axis of three.
    values, factors = distances.values.T, distances.factors.T
    bounds = np.multiply(
        factors[:2], np.array([[limits.t2_limit], [limits.q_limit]], float), order="C"
    )
    fences = np.multiply(factors, limits.fences[:, None] * ROUNDING, order="C")
    has_moved = (distances.constant_shifts > limits.constant_tolerance) & ~np.isnan(factors[0])
    is_extreme = np.greater(values[:2], bounds * ROUNDING, order="C").any(axis=0)
    is_outlier = is_extreme & np.greater(values, fences, order="C").any(axis=0)
    return {
        "t2": values[0],
        "t2_limit": bounds[0],
        "q": values[1],
        "q_limit": bounds[1],
        "extreme": is_extreme | has_moved,
        "outlier": is_outlier | has_moved,
    }


def to_nullable(columns: dict[str, Array]) -> dict[str, Any]:
    """For a frame or a file: each verdict is NA in the rows that have none."""
    lacks_verdict = np.isnan(columns.get("t2_limit", 0.0))
    if not lacks_verdict.any():
        return columns
    from pandas.arrays import BooleanArray

    return {
        name: BooleanArray(values, lacks_verdict) if values.dtype == bool else values
        for name, values in columns.items()
    }


def measure_rows(
    model: LinearModel, chunk: MemorySource, alpha: float, adjusts_for_missing: bool = True
) -> tuple[Array, Distances]:
    """The scores and distances of prepared rows, which may have missing values."""
    if chunk.block.is_numpy and (measured := _measure_dense_rows(model, chunk)):
        return measured
    scores, t2, q = model.compute_distances(chunk)
    incomplete = np.flatnonzero(chunk.block.find_nonfinite_rows())
    if not len(incomplete):
        return scores, measure_complete_rows(model, chunk, scores, q)
    values, factors = np.column_stack([t2, q, np.zeros(len(q))]), np.ones((len(q), 3))
    complete = np.delete(np.arange(len(q)), incomplete)
    rows = MemorySource(chunk.block.take_rows(complete))
    if len(complete):
        values[complete, 2] = compute_standardized_q(model, rows, scores[complete])
    varies = model.scaling.factor > 0
    for span in split_range(len(incomplete), TILE_CELLS // chunk.n_columns):
        indices = incomplete[span]
        table = chunk.block.take_rows(indices).to_numpy()
        observed = varies & ~np.isnan(table)
        if adjusts_for_missing:
            values[indices, 1:] = measure_incomplete_rows(model, table)
            factors[indices] = compute_limit_factors(model, observed, alpha)
        is_blank = ~observed.any(axis=1)
        values[indices[is_blank]] = factors[indices[is_blank]] = np.nan
    return scores, Distances(values, factors, compute_constant_shifts(model.scaling, chunk))


def _measure_dense_rows(model: LinearModel, chunk: MemorySource) -> tuple[Array, Distances] | None:
    """All three distances from one set of residuals. None if a value is not finite."""
    rows, weights, scaling = chunk.block.values, model.weights, model.scaling
    scores, values = np.empty((len(rows), model.n_components)), np.empty((3, len(rows))).T
    has_residual = model.n_components < np.count_nonzero(scaling.factor)
    metrics = np.array([np.ones(len(weights)), 1 / get_residual_variances(model)]) * has_residual

    def measure_tile(span: slice) -> None:
        with np.errstate(over="ignore", invalid="ignore"):
            residuals = scaling.apply(np.ascontiguousarray(rows[span]))
            np.matmul(residuals, weights, out=scores[span])
            residuals -= scores[span] @ weights.T
            residuals *= residuals
            values[span, 0] = scores[span] ** 2 @ (1 / model.eigenvalues)
            values[span, 1:] = residuals @ metrics.T

    tile_rows = max(CACHED_CELLS // len(weights), MIN_TILE_ROWS)
    map_in_threads(measure_tile, split_range(len(rows), tile_rows))
    if not np.isfinite(values).all():
        return None
    factors = np.broadcast_to(1.0, values.shape)
    return scores, Distances(values, factors, compute_constant_shifts(scaling, chunk))


def measure_complete_rows(
    model: LinearModel, chunk: MemorySource, scores: Array, q: Array
) -> Distances:
    """The distances of rows without missing values, whose scores and Q are known."""
    t2 = scores**2 @ (1 / model.eigenvalues)
    values = np.column_stack([t2, q, compute_standardized_q(model, chunk, scores)])
    factors = np.broadcast_to(1.0, values.shape)
    return Distances(values, factors, compute_constant_shifts(model.scaling, chunk))


def complete_rows(model: LinearModel, values: Array) -> Array:
    """Rows completed from the kept components, which leaves only the observed cells a residual."""
    return build_imputer(model.weights, model.eigenvalues, model.scaling).fill(values)


def measure_incomplete_rows(model: LinearModel, values: Array) -> Array:
    """Q and the standardised Q of the observed cells."""
    scaled = model.scaling.apply(complete_rows(model, values))
    squares = (scaled - scaled @ model.weights @ model.weights.T) ** 2
    return np.column_stack([squares.sum(axis=1), squares @ (1 / get_residual_variances(model))])


def get_residual_variances(model: LinearModel) -> Array:
    """Of each column of Z, after the kept components; never zero."""
    variances = model.scaling.variances
    floor = np.maximum(MIN_RESIDUAL_SHARE * variances, 1e-20 * model.total_variance)
    return np.maximum(variances - model.weights**2 @ model.eigenvalues, floor)


def compute_standardized_q(model: LinearModel, chunk: MemorySource, scores: Array) -> Array:
    """Σ residual² / residual variance for complete rows, without forming the residuals.

    In the rescaled columns, it is the squared distance from the components' span plus that from
    the row's reconstruction within the span.
    """
    deviations = np.sqrt(get_residual_variances(model))
    basis, triangle = np.linalg.qr(model.weights / deviations[:, None])
    scaling = replace(model.scaling, scale=model.scaling.scale * deviations)
    within, _, outside = compute_row_distances(chunk, scaling, basis)
    within -= scores @ triangle.T
    return outside + np.einsum("ij,ij->i", within, within)


def compute_limit_factors(model: LinearModel, observed: Array, alpha: float) -> Array:
    """What the limits are multiplied by, for rows with these masks of observed, varying cells.

    Under probabilistic PCA, an imputed score keeps a known share of its variance, and Q has one
    degree of freedom for each observed cell, less those shares.
    """
    from scipy.special import chdtri

    varies, k = model.scaling.factor > 0, model.n_components
    p, counts, mask = np.count_nonzero(varies), observed.sum(axis=1), observed.astype(float)
    squares, variances = model.weights**2, get_residual_variances(model) * varies
    shrinkage = build_imputer(model.weights, model.eigenvalues, model.scaling).shrinkage
    coverage = mask @ squares
    retained = coverage / (1 - shrinkage * (1 - coverage))
    factors = np.ones((len(mask), 3))
    factors[:, 0] = retained.mean(axis=1)
    if k < p:
        freedom = np.maximum(counts - retained.sum(axis=1), 0.5)
        outside = np.maximum(1 - squares.sum(axis=1), 1e-12)
        level = (mask @ variances) / np.maximum(mask @ outside, 1e-12) / variances.sum()
        # Fewer cells also widen the distribution relative to its mean.
        shape = estimate_q_freedom(model)
        shapes = 1 / (1 / shape + 1 / freedom - 1 / (p - k))
        widening = chdtri(shapes, alpha) / shapes / (chdtri(shape, alpha) / shape)
        factors[:, 1], factors[:, 2] = freedom * widening * level, freedom * widening / (p - k)
    factors[counts == p] = 1
    factors[(counts <= min(k, p / 2)) | (counts < MIN_OBSERVED_SHARE * p)] = np.nan
    return factors


def compute_residual_moments(model: LinearModel) -> tuple[float, float]:
    """The sum of the discarded eigenvalues, and the sum of their squares over that sum squared.
    Those that were not computed are taken to be equal."""
    discarded = model.spectrum[model.n_components :]
    unknown = 0.0 if model.complete else max(model.total_variance - model.spectrum.sum(), 0.0)
    total = float(discarded.sum() + unknown)
    if total <= 1e-24 * model.total_variance:
        return 0.0, 1.0
    rank = min(model.effective_sample_count - 1, int(np.count_nonzero(model.scaling.factor)))
    unknown_part = (unknown / total) ** 2 / max(rank - model.rank, 1)
    return total, float(np.sum((discarded / total) ** 2) + unknown_part)


def estimate_q_freedom(model: LinearModel) -> float:
    """The degrees of freedom of the χ² distribution that fits the Q of new normal rows (Box)."""
    k = model.n_components
    dimension_count = max(int(np.count_nonzero(model.scaling.factor)) - k, 1)
    # Sampling alone spreads the eigenvalues by the term that is subtracted.
    dispersion = compute_residual_moments(model)[1] - 1 / max(
        model.effective_sample_count - 1 - k, 1
    )
    return float(1 / max(dispersion, 1 / dimension_count))


def compute_constant_shifts(scaling: Scaling, chunk: MemorySource) -> Array:
    """Each row's largest change in a constant column; 0 if float32's rounding explains it."""
    columns, shifts = np.flatnonzero(scaling.sd == 0), np.zeros(chunk.n_rows)
    if len(columns):
        block = chunk.block.take_columns(columns)
        for rows in split_range(chunk.n_rows, TILE_CELLS // len(columns)):
            shifts[rows] = measure_shifts(scaling, block.take_rows(rows).to_numpy()).max(axis=1)
    return shifts


def measure_shifts(scaling: Scaling, values: Array) -> Array:
    """The change in each cell of `values`, which has only the constant columns."""
    varies = scaling.sd > 0
    constants = scaling.mean[~varies]
    typical_sd = np.median(scaling.sd[varies]) if varies.any() else 0.0
    changes = np.abs(values - constants)
    is_real = changes > CONSTANT_RESOLUTION * np.maximum(np.abs(constants), typical_sd)
    return np.where(is_real, changes, 0)
