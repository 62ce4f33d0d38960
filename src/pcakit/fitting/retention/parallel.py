"""Parallel analysis (Horn, 1965): the eigenvalues that unrelated columns would give.

The noise tables have normal, independent columns, each with exactly the variance that the real
column has after scaling. Their rows are never drawn: Bartlett's triangular factor has the same
cross-products as any number of normal rows, so the cost depends only on the table's shorter side.
"""

from functools import lru_cache

import numpy as np

from pcakit.fitting.retention.evidence import Evidence
from pcakit.reductions.scaling import Scaling
from pcakit.runtime.arrays import Array
from pcakit.runtime.memory import check_memory, get_memory_budget
from pcakit.runtime.progress import track_progress
from pcakit.runtime.threads import map_in_threads, split_range

PERCENTILE = 0.95
TRACY_WIDOM_PERCENTILE = 0.9793
MAX_QUICK_ORDER = 200  # of the matrices that are simulated without being asked for
BATCH_CELLS = 1 << 17


def get_independent_variances(scaling: Scaling) -> Array:
    """Of the columns that vary. A category's L indicators count as L − 1 columns of variance 1."""
    numeric_count = len(scaling.sd) - scaling.method.indicator_count
    numeric, indicators = np.split(scaling.variances, [numeric_count])
    count = max(round(indicators.sum()), 1) if indicators.any() else 0
    return np.append(numeric[numeric > 0], np.full(count, indicators.sum() / max(count, 1)))


def get_matrix_order(evidence: Evidence) -> int:
    """The side of the matrices that are decomposed."""
    return min(round(evidence.freedom), int(np.count_nonzero(evidence.solution.scaling.sd)))


def is_quick(evidence: Evidence) -> bool:
    order = get_matrix_order(evidence)
    return order <= MAX_QUICK_ORDER and 64 * order**2 <= get_memory_budget(evidence.options.memory)


def get_draw_count(order: int) -> int:
    """The eigenvalues of larger matrices vary less."""
    return 200 if order <= 100 else 100 if order <= 1000 else 20


def compute_noise_line(evidence: Evidence, is_simulated: bool = True) -> Array:
    """For each computed component, the eigenvalue that noise exceeds one time in twenty.

    Without simulation, every component gets the threshold of the first.
    """
    values, measured = evidence.solution.values, evidence.measured_solution
    scaling, options = measured.scaling, evidence.options
    variances, line = get_independent_variances(scaling.to_centered()), np.zeros(1)
    if len(variances) and is_simulated:
        required_bytes, hint = 64 * get_matrix_order(evidence) ** 2, "Use {n_components:auto}"
        check_memory(required_bytes, get_memory_budget(options.memory), "Parallel analysis", hint)
        line = _simulate_line(variances.tobytes(), round(evidence.freedom), options.seed)
    elif len(variances):
        line[0] = compute_noise_edge(variances, evidence.freedom)
    if scaling.variances.sum() - variances.sum() > line[0]:
        line = np.append(line[0], line)  # uncentred: the mean is a component, and noise comes next
    line, measured_values = (
        np.pad(array, (0, len(values)), "edge")[: len(values)] for array in (line, measured.values)
    )
    return line * (values / measured_values)  # imputation raises the line with the eigenvalues


def compute_noise_edge(variances: Array, freedom: float) -> float:
    """The 95th percentile of the largest eigenvalue of independent normal columns with these
    variances, by the Tracy–Widom law (El Karoui, 2007)."""
    largest = variances.max()
    shares, low, high = variances / largest, 0.0, 1.0
    for _ in range(30):
        root = (low + high) / 2
        terms = shares * root / (1 - shares * root)
        low, high = (root, high) if terms @ terms < freedom else (low, root)
    deviation = ((1 + np.sum(terms**3) / freedom) / freedom**2) ** (1 / 3)
    return float(largest / root * (1 + terms.sum() / freedom + TRACY_WIDOM_PERCENTILE * deviation))


@lru_cache(maxsize=1)  # a report draws the line that its fit has just used
def _simulate_line(variance_bytes: bytes, freedom: int, seed: int) -> Array:
    variances = np.frombuffer(variance_bytes)
    draw_count = get_draw_count(min(freedom, len(variances)))
    return np.quantile(
        simulate_noise_spectra(variances, freedom, draw_count, seed), PERCENTILE, axis=0
    )


def simulate_noise_spectra(variances: Array, freedom: int, draw_count: int, seed: int) -> Array:
    """A row of eigenvalues, largest first, for each noise table of `freedom` + 1 centred rows."""
    order = min(freedom, len(variances))
    simulate = _draw_covariances if len(variances) <= freedom else _draw_gram_matrices
    batches = split_range(draw_count, BATCH_CELLS // order**2)

    with track_progress("Parallel analysis", draw_count) as advance:

        def simulate_batch(batch: slice) -> Array:
            rng, count = np.random.default_rng([seed, batch.start]), batch.stop - batch.start
            values = np.linalg.eigvalsh(simulate(variances, freedom, count, rng))
            advance(count)
            return values

        return np.maximum(np.vstack(map_in_threads(simulate_batch, batches))[:, ::-1], 0)


def _draw_bartlett_factors(
    order: int, freedom: float, count: int, rng: np.random.Generator
) -> Array:
    """Triangles L for which LLᵀ is distributed as the cross-products of `freedom` normal rows."""
    factors = np.zeros((count, order, order))
    below = np.tri(order, k=-1, dtype=bool)
    for factor, cells in zip(factors, rng.standard_normal((count, below.sum())), strict=True):
        factor[below] = cells
    diagonal = np.arange(order)
    factors[:, diagonal, diagonal] = np.sqrt(rng.chisquare(freedom - diagonal, (count, order)))
    return factors


def _rescale_columns(columns: Array, variances: Array) -> Array:
    """Tables stored a column to a row, with each column brought to its sum of squares."""
    columns *= np.sqrt(variances / np.einsum("bij,bij->bi", columns, columns))[:, :, None]
    return columns


def _draw_covariances(
    variances: Array, freedom: int, count: int, rng: np.random.Generator
) -> Array:
    factors = _rescale_columns(
        _draw_bartlett_factors(len(variances), freedom, count, rng), variances
    )
    return factors @ factors.mT


def _draw_gram_matrices(
    variances: Array, freedom: int, count: int, rng: np.random.Generator
) -> Array:
    """For wide tables. Many columns of similar variance add up to one Wishart matrix."""
    grams, diagonal = np.zeros((count, freedom, freedom)), np.arange(freedom)
    octaves = np.rint(np.log2(variances / variances.max()))
    _, band, sizes = np.unique(octaves, return_inverse=True, return_counts=True)
    is_pooled = sizes >= max(3 * freedom, 100)
    unpooled = variances[~is_pooled[band]]
    for span in split_range(len(unpooled), max(freedom, 8 * BATCH_CELLS // (count * freedom))):
        shape = (count, span.stop - span.start, freedom)
        columns = _rescale_columns(rng.standard_normal(shape), unpooled[span])
        grams += columns.mT @ columns
    shrinkage = (freedom / (freedom + 2)) ** 0.5  # columns of fixed length vary this much less
    for number in np.flatnonzero(is_pooled):
        members = variances[band == number]
        factors = _draw_bartlett_factors(
            freedom, members.sum() ** 2 / (members @ members), count, rng
        )
        size = shrinkage * members.sum() / np.einsum("bij,bij->b", factors, factors)
        grams += factors @ factors.mT * size[:, None, None]
        grams[:, diagonal, diagonal] += (1 - shrinkage) * members.sum() / freedom
    return grams
