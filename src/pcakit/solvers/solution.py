"""What a solver is asked and what it returns. Rank, truncation and signs are decided here."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pcakit.backends.algebra import HOST, get_algebra
from pcakit.options.scaling import ScalingRule
from pcakit.reductions.scaling import Scaling
from pcakit.runtime.arrays import EPSILON, START_SEED, Array
from pcakit.runtime.threads import map_in_threads, split_range

PROMISED_RANGE = 1e-12  # eigenvalues down to this share of the largest are promised
CACHED_CELLS = 1 << 17
MAX_TIE = 1e-4  # weights further apart than this, relatively, never count as tied
TEXT_ROUNDING = 128**2  # under the promised range, allow for numbers that were saved to 15 digits
MAX_TYPICAL_NOISE = 100  # times the median column's rounding variance


@dataclass
class SolverRequest:
    scale: ScalingRule
    count: int | None = None  # of components; None for all
    fraction: float | None = None  # or as many as hold this share of the variance
    solver: str = "auto"
    tol: float = 1e-5
    memory: int | None = None
    approach: bool = True  # whether vectors may be as rough as `tol`, rather than exact
    has_scipy: bool = False  # whether the caller loads scipy.linalg anyway, which takes 0.2 s

    def get_exact_count(self, values: Array, total: float) -> int:
        """How many of these eigenvalues must be exact."""
        if self.fraction is not None:
            return min(count_for_fraction(values, total, self.fraction), len(values))
        return min(self.count or len(values), len(values))


@dataclass(frozen=True)
class Convergence:
    """How a model was computed. `residual` is None unless the solver iterated."""

    solver: str
    reason: str
    passes: int
    residual: float | None = None


@dataclass
class Solution:
    scaling: Scaling
    values: Array  # largest first; every one meets the accuracy promise and is not noise
    complete: bool  # whether all other eigenvalues are known to be zero
    compute_vectors: Callable[[int], Any]  # that many unit rows, in any algebra, as a new array
    error: float = EPSILON  # of the matrix decomposed, relative to its largest eigenvalue
    residual: float | None = None
    convergence: Convergence | None = None
    minima: Array | None = None  # see `Sums`

    def leading(self, count: int) -> Array:
        """The first `count` unit eigenvectors as rows, with any signs."""
        return HOST.asarray(self.compute_vectors(count))

    def get_weights(self, count: int) -> Array:
        """p × count, each column's largest weight positive; among ties, the first.

        Past the rank, which only the estimator asks for, they are any that keep all orthonormal.
        """
        rows, rank = self.compute_vectors(count), len(self.values)
        algebra = get_algebra(rows)
        if np.count_nonzero(self.scaling.sd) < rows.shape[1]:
            rows *= algebra.asarray(self.scaling.factor > 0)
        if count > rank:
            generator = np.random.default_rng(START_SEED)
            spare = algebra.draw_normal(generator, count - rank, rows.shape[1])
            for _ in range(2):
                spare -= spare @ rows[:rank].T @ rows[:rank]
                spare = algebra.namespace.linalg.qr(spare.T)[0].T
            rows[rank:] = spare
        if count * rows.shape[1] <= CACHED_CELLS or not algebra.on_host:
            self._fix_signs(rows, 0)
        else:
            parts = split_range(count, CACHED_CELLS // rows.shape[1])
            map_in_threads(lambda part: self._fix_signs(rows[part], part.start), parts)
        return algebra.to_host(rows).T

    def _fix_signs(self, rows: Any, first_index: int) -> None:
        algebra, negative_indices = get_algebra(rows), []
        for index, (low, high) in enumerate(zip(*algebra.find_row_extremes(rows), strict=True)):
            sign = high + low
            if abs(sign) <= MAX_TIE * high:
                sign = self._find_first_largest(algebra.to_host(rows[index]), first_index + index)
            if sign < 0:
                negative_indices.append(index)
        algebra.negate_rows(rows, negative_indices)

    def _find_first_largest(self, vector: Array, index: int) -> float:
        values = self.values
        index = min(index, len(values) - 1)
        gap = np.abs(np.delete(values, index) - values[index]).min(initial=values[index])
        uncertainty = max(self.error * values[0], (self.residual or 0) * values[index])
        magnitudes = np.abs(vector)
        tie = min(1e-9 + 16 * uncertainty / max(gap, uncertainty), MAX_TIE)
        return float(vector[np.argmax(magnitudes >= magnitudes.max() * (1 - tie))])


def copy_first_rows(vectors: Any, count: int) -> Any:
    """A copy of the first `count` rows, padded with zeros where there are fewer."""
    algebra = get_algebra(vectors)
    if count <= len(vectors):
        return algebra.copy(vectors[:count])
    padded = algebra.allocate_zeros(count, vectors.shape[1])
    padded[: len(vectors)] = vectors
    return padded


def count_for_fraction(values: Array, total: float, fraction: float) -> int:
    """The fewest components that hold this share; one more than given, if they do not."""
    return int(np.searchsorted(np.cumsum(values), total * (fraction - 1e-12))) + 1


def get_max_rank(scaling: Scaling, n_rows: int) -> int:
    if not scaling.method.is_centered:
        return min(n_rows, len(scaling.sd))
    return min(n_rows - 1, int(np.count_nonzero(scaling.sd)))


def estimate_noise_floor(largest: float, size: int) -> float:
    """The largest eigenvalue that the solver's float64 rounding can create."""
    return largest * (16 * EPSILON) ** 2 * size


def compute_rank(
    values: Array, vectors: Any, scaling: Scaling, resolution: float, n_rows: int
) -> int:
    """How many leading eigenvalues are more than rounding noise, the solver's or the input's.

    A value stored far from the origin has coarser last digits, so the noise along a component
    depends on the size of its variables. `vectors` (rows) give that; without them it is averaged.
    """
    values = values[: get_max_rank(scaling, n_rows)]
    p, largest = len(scaling.sd), values.item(0)
    floor = estimate_noise_floor(largest, max(p, min(n_rows, 1000)))
    edge = 0.25 * (1 + (p / n_rows) ** 0.5) ** 2  # the largest of many noise eigenvalues
    level = scaling.mean * scaling.factor
    if (
        values.item(-1)
        > floor + resolution**2 * (level.dot(level) + largest) * edge * TEXT_ROUNDING
    ):
        return len(values)
    allowance = np.where(values < PROMISED_RANGE * largest, TEXT_ROUNDING, 1)
    noise = resolution**2 * (level**2 + scaling.variances)
    if values[-1] > floor + noise.max() * edge * allowance[-1]:
        return len(values)
    # A few coarse columns, such as timestamps, add noise only along themselves.
    typical = np.minimum(noise, MAX_TYPICAL_NOISE * np.median(noise[scaling.factor > 0]))
    threshold = typical.mean() * edge
    if vectors is not None:
        algebra = get_algebra(vectors)
        column_noise = algebra.asarray(typical * edge + (noise - typical) * min(edge, 0.5))
        threshold = algebra.to_host(vectors[: len(values)] ** 2 @ column_noise)
    is_real = values > floor + threshold * allowance
    return int(np.flatnonzero(is_real).max(initial=0)) + 1
