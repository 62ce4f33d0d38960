"""The number of common factors, where the noise variance differs between columns.

Scaling the columns makes equal noise unequal. That can mask a weak component, or make a few noisy
columns look like one. Dividing each column by its residual standard deviation, as
maximum-likelihood factor analysis does, makes the noise equal again.
"""

import numpy as np

from pcakit.fitting.retention.evidence import Evidence
from pcakit.fitting.retention.parallel import compute_noise_edge
from pcakit.runtime.arrays import Array

MAX_FACTOR_COUNT = 10
MIN_NOISE_DIMENSIONS = 6  # with fewer, the noise variances can absorb a factor
BASIS_SIZE = 50  # leading components that represent the matrix, so that no row is read again
RESCALING_STEPS = 4
MIN_NOISE_SHARE = 1e-6  # of a column's variance
# Eigenvalues, as multiples of the noise edge. One between the two leaves the count undecided.
MAX_NOISE_RATIO, MIN_FACTOR_RATIO = 1.05, 1.5


def count_common_factors(evidence: Evidence, min_count: int) -> int | None:
    """The fewest factors, from `min_count`, that leave only noise. None if there is no such count,
    or if its last factor is marginal, as in a spectrum that decays smoothly."""
    solution, freedom = evidence.solution, evidence.freedom
    is_varying = solution.scaling.variances > 0
    variances, values = solution.scaling.variances[is_varying], solution.values[:BASIS_SIZE]
    p = len(variances)
    max_count = min(MAX_FACTOR_COUNT, min(len(values), int(freedom)) - MIN_NOISE_DIMENSIONS)
    if min_count > max_count:
        return None
    loadings = solution.leading(len(values))[:, is_varying] * np.sqrt(values[:, None])
    noise_variances, previous_ratio = variances, np.inf
    for count in range(min_count, max_count + 1):
        for _ in range(RESCALING_STEPS):
            noise_variances = _update_noise_variances(loadings, variances, noise_variances, count)
        rescaled = loadings / np.sqrt(noise_variances)
        spectrum = np.linalg.eigvalsh(rescaled @ rescaled.T)[::-1]
        noise_level = (np.sum(variances / noise_variances) - spectrum[:count].sum()) / (p - count)
        edge = noise_level * compute_noise_edge(np.ones(p - count), freedom - count)
        if spectrum[count] <= MAX_NOISE_RATIO * edge:
            return count if previous_ratio >= MIN_FACTOR_RATIO else None
        previous_ratio = spectrum[count] / edge if edge > 0 else np.inf
    return None


def _update_noise_variances(
    loadings: Array, variances: Array, noise_variances: Array, count: int
) -> Array:
    """Each column's residual variance after `count` components of the rescaled columns, corrected
    for the column's leverage on them."""
    rescaled = loadings / np.sqrt(noise_variances)
    values, vectors = np.linalg.eigh(rescaled @ rescaled.T)
    squares = (vectors[:, -count:].T @ rescaled) ** 2
    residuals = variances - noise_variances * squares.sum(axis=0)
    leverages = (1 / values[-count:]) @ squares
    estimates = residuals / np.maximum(1 - leverages, MIN_NOISE_SHARE)
    return estimates.clip(MIN_NOISE_SHARE * variances, variances)
