"""The limits of a robust fit, which serve training rows and new rows alike.

All the rows may hold many outliers, so the fences come from the bulk. The bulk lacks the tails of
the good rows, so other rows join it: a tail thins out steadily, whereas contamination forms a
second mode in the distances.
"""

from dataclasses import replace

import numpy as np

from pcakit.fitting.limits.calibration import (
    Calibration,
    build_limits,
    build_samples,
    estimate_constant_tolerance,
    has_residual,
    measure_training_rows,
)
from pcakit.fitting.limits.empirical import GROSS_FACTOR, DistanceSample
from pcakit.fitting.limits.held_out import is_overfit_negligible
from pcakit.fitting.limits.theory import build_new_row_quantiles
from pcakit.fitting.rows import get_sample_weights
from pcakit.models.limits import Limits
from pcakit.models.pca import Model
from pcakit.options import Options
from pcakit.runtime.arrays import Array
from pcakit.sources.source import MemorySource

MAX_MEASURED_ROWS = 5000
MIN_GROWTH_ROWS = 50  # in a smaller bulk, a few outliers would become the hinge of the fence
# Overlapping bins of the squared distance over its fence, each spanning a factor of 2.
BIN_STARTS = 2 ** np.arange(-2, 6, 0.25)
MIN_MODE_DEVIATE = 1.5  # Poisson standard errors by which a mode exceeds the antimode before it
MAX_ANTIMODE_DENSITY = 0.5  # as a share of that mode's
ROUNDING_SHARE = 1e-14  # a Q under this share of the total variance is rounding
BULK_CONSTANT_SHARE = 1e-24  # of the total variance; the fit gives such a column about 1e-30


def calibrate_robust_limits(
    model: Model,
    rows: MemorySource,
    in_bulk: Array,
    missing_mask: Array | None,
    options: Options,
    divisors: Array,
) -> Limits:
    """`model` is the classical fit to the bulk. Each of the three distances is divided by its
    entry of `divisors`, which converts it to the final model's."""
    weights, n = get_sample_weights(rows), model.effective_sample_count
    weights = weights * (n / weights[in_bulk].sum())

    def take_rows(indices: Array) -> tuple[MemorySource, Array | None]:
        mask = None if missing_mask is None else missing_mask[indices]
        return MemorySource(rows.block.take_rows(indices)), mask

    def measure_sample(indices: Array) -> tuple[Array, Array]:
        sample = indices
        if len(indices) > MAX_MEASURED_ROWS:
            sample = np.random.default_rng(options.seed).choice(indices, MAX_MEASURED_ROWS, False)
        distances = measure_training_rows(model, *take_rows(sample), options.alpha)
        return distances.values / distances.factors, weights[sample] * len(indices) / len(sample)

    bulk, others = np.flatnonzero(in_bulk), np.flatnonzero(~in_bulk & (weights > 0))
    if is_overfit_negligible(model, n):
        parts, tolerance = [measure_sample(bulk)], 0.0
    else:
        source, mask = take_rows(bulk)
        sample = Calibration(model, source, options, mask).new_row_sample
        parts = [(sample.values, sample.weights * (n / sample.weights.sum()))]
        tolerance = estimate_constant_tolerance(sample)
    parts += [measure_sample(others)] if len(others) else []
    values, sample_weights = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    values = values / divisors
    is_bulk = np.arange(len(values)) < len(parts[0][0])
    limits = _build_tail_limits(model, values, sample_weights, is_bulk, options.alpha)
    if limits.q_limit is None and model.rank < np.count_nonzero(model.scaling.sd) < n - 1:
        rounding = ROUNDING_SHARE * model.total_variance  # the bulk lies exactly in a subspace
        limits = replace(limits, q_limit=rounding, q_fence=rounding)
    return replace(limits, constant_tolerance=tolerance)


def _build_tail_limits(
    model: Model, values: Array, weights: Array, is_bulk: Array, alpha: float
) -> Limits:
    """Limits from the rows of the bulk and of its tail."""
    n, tested_count = model.effective_sample_count, _count_tested_distances(model)
    theory = build_new_row_quantiles(model, n)

    def select_samples(mask: Array) -> list[DistanceSample]:
        return build_samples(values[mask], weights[mask], theory)

    def compute_fence_ratios(samples: list[DistanceSample]) -> Array:
        with np.errstate(divide="ignore", invalid="ignore"):
            return (values / [sample.fence for sample in samples])[:, :tested_count].max(axis=1)

    bulk_samples = select_samples(is_bulk)
    ratios = compute_fence_ratios(bulk_samples)
    is_good = is_bulk | (ratios <= min(find_antimode(ratios, weights), 1))
    ratios = compute_fence_ratios(select_samples(is_good))
    antimode = find_antimode(ratios, weights)
    samples = select_samples(is_good | (ratios <= min(antimode, GROSS_FACTOR)))
    if n < MIN_GROWTH_ROWS:
        fences = [sample.fence for sample in bulk_samples]
    elif np.isfinite(antimode):
        fences = [sample.fence for sample in samples]
    else:
        fences = [sample.compute_new_row_fence() for sample in samples]
    limits = build_limits(model, samples, alpha, fences)
    # An outlier must also be extreme, so the tail cannot raise a limit above its fence.
    t2_ceiling, q_ceiling = (
        max(fence, sample.compute_limit(alpha))
        for fence, sample in zip(fences[:2], bulk_samples[:2], strict=True)
    )
    return replace(
        limits,
        t2_limit=min(limits.t2_limit, t2_ceiling),
        q_limit=limits.q_limit and min(limits.q_limit, q_ceiling),
        standardized_q_fence=fences[2] if tested_count == 3 else None,
    )


def _count_tested_distances(model: Model) -> int:
    """Of T², Q and the standardised Q. The last is unbounded for a column that is constant in the
    bulk alone, such as a rare answer, so Q judges that column by its variance in all rows."""
    if not has_residual(model):
        return 1
    variances = model.scaling.variances[model.scaling.sd > 0]
    return 2 if variances.min() < BULK_CONSTANT_SHARE * model.total_variance else 3


def find_antimode(ratios: Array, weights: Array) -> float:
    """The ratio at which the density lies furthest below that of a later mode; inf if none does."""
    starts = BIN_STARTS[:, None]
    counts = ((ratios > starts) & (ratios <= 2 * starts)) @ weights
    peaks = np.maximum.accumulate(counts[::-1])[::-1]
    deviates = (peaks - counts) / np.sqrt(np.maximum(peaks + counts, 1))
    deviates[counts > MAX_ANTIMODE_DENSITY * peaks] = 0
    return float(BIN_STARTS[deviates.argmax()]) if deviates.max() > MIN_MODE_DEVIATE else np.inf
