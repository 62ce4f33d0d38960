"""The number of components above noise.

Parallel analysis takes all of a column's variance for noise, so it misses a real component behind
a much larger one. Such a component is accepted here if it passes the same test once the earlier
components are removed, and the spectrum drops clearly after it. For scaled columns, a
factor model that clearly fits takes precedence.
"""

import numpy as np

from pcakit.backends.dense import DenseBlock
from pcakit.fitting.retention.evidence import Evidence
from pcakit.fitting.retention.factors import count_common_factors
from pcakit.fitting.retention.parallel import compute_noise_edge, compute_noise_line, is_quick
from pcakit.fitting.rows import get_prepared_rows
from pcakit.options.scaling import ScalingMethod
from pcakit.runtime.arrays import Array
from pcakit.solvers.solution import SolverRequest
from pcakit.solvers.solve import solve
from pcakit.sources.source import MemorySource

MAX_CANDIDATES = 100
MAX_MODERATE_COUNT = 10  # among more, a smooth decay has a moderate drop by chance
FLOOR_LENGTH = 5  # eigenvalues that show the noise floor to be flat (Onatski, 2010)


def count_signal_components(evidence: Evidence) -> int:
    """It equals the number of computed components if they are all above noise."""
    values = evidence.solution.values
    line = compute_noise_line(evidence, is_simulated=is_quick(evidence))
    count = int(np.argmin(np.append(values > line * (1 + 1e-10), False)))
    method = evidence.solution.scaling.method
    if method.indicator_count:  # levels always predict each other
        return count
    # Imputed cells have no noise, so they would distort the estimates of its variance.
    is_noise_rescaled = count and method.power and evidence.prepared.missing_cells is None
    if is_noise_rescaled and (factor_count := count_common_factors(evidence, count)):
        return factor_count
    candidates = _find_spectral_drops(evidence)
    accepted = (m for m in candidates[::-1] if m > count and _exceeds_residual_noise(evidence, m))
    return int(next(accepted, count))


def _find_spectral_drops(evidence: Evidence) -> Array:
    """The counts after which the spectrum drops by twice the span of the next eigenvalues. For a
    component that improves the prediction of cells, that span will do if the eigenvalue is 1.5
    times the next, and so will being twice the next."""
    solution = evidence.solution
    values, variances = solution.values, solution.scaling.variances
    max_rank = min(int(np.count_nonzero(variances)), int(evidence.sample_count) - 1)
    size = min(len(values) - (not solution.complete), MAX_CANDIDATES)
    if size < 1:
        return np.empty(0, int)
    counts = np.arange(1, size + 1)
    padded = np.pad(values, (0, FLOOR_LENGTH + 1))
    leading, following = values[:size], padded[counts]
    floor_end = padded[counts + FLOOR_LENGTH]
    gaps, floor_spans = leading - following, np.where(floor_end > 0, following - floor_end, np.inf)
    # Generalised cross-validation: each cell is predicted from the other cells of its row.
    squares = solution.leading(size) ** 2
    residuals = np.maximum(
        variances - np.cumsum(squares * leading[:, None], axis=0), 1e-12 * variances
    )
    outside = np.maximum(1 - np.cumsum(squares, axis=0), 1e-6)
    shares = np.maximum(1 - counts / evidence.freedom, 1e-6)
    errors = np.append(variances.sum(), (residuals / outside**2).sum(axis=1) / shares**2)
    is_predictive = errors[1:] < np.minimum.accumulate(errors)[:-1]
    min_gaps = np.where(
        counts <= MAX_MODERATE_COUNT, floor_spans.clip(following / 2, following), following
    )
    is_clear = (gaps > 2 * floor_spans) | (is_predictive & (gaps > min_gaps))
    # With few dimensions left, a drop says only that some column is derived from others.
    has_noise_left = counts <= max_rank - max(2, max_rank // 4)
    return counts[has_noise_left & is_clear]


def _exceeds_residual_noise(evidence: Evidence, count: int) -> bool:
    """Whether component number `count` is above noise with the variances that the earlier
    components leave."""
    solution, earlier = evidence.solution, count - 1
    vectors, scaling = solution.leading(count)[:earlier], solution.scaling
    value = solution.values[earlier]
    variances = np.maximum(scaling.variances - solution.values[:earlier] @ vectors**2, 0)
    if evidence.missing_mask is not None:
        block = get_prepared_rows(evidence.prepared).block
        residuals = scaling.apply(block.to_numpy())
        residuals -= residuals @ vectors.T @ vectors
        residuals[evidence.missing_mask] = 0
        rows = MemorySource(DenseBlock(residuals, block.weights))
        measured = solve(rows, SolverRequest(ScalingMethod.CENTER, 1))
        value, variances = measured.values[0], measured.scaling.variances
    return bool(value > compute_noise_edge(variances, max(evidence.freedom - earlier, 1)))
