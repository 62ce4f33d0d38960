"""Regularised iterative PCA imputation (Josse and Husson, 2012).

Each step centres and scales the completed table, reconstructs it from a few components, each
shrunk by its share of noise, and puts that reconstruction into the missing cells.
"""

from collections.abc import Callable

import numpy as np

from pcakit.fitting.imputation.table import IncompleteTable, Scores
from pcakit.preprocessing.imputer import MIN_NOISE_SHARE, Imputer, build_mean_imputer
from pcakit.reductions.scaling import Scaling
from pcakit.runtime.arrays import Array
from pcakit.solvers.orthonormal import orthonormalize_columns
from pcakit.solvers.refine import compute_eigenpairs

TOLERANCE = 1e-5  # of each imputed value, in standard deviations
# An iteration that is slow may stop at this share of the error that imputation has anyway.
RELATIVE_TOLERANCE = 0.01
CYCLE_BUDGET_CELLS = 3_000_000  # cycles × cells after which it is slow
MIN_SLOW_CYCLES, MAX_SLOW_CYCLES, MAX_CYCLES = 2, 300, 1000
OVERSAMPLING = 6
LARGE_TABLE_CELLS = 1 << 18  # from which products are taken in float32
MIN_FLOAT32_NOISE_SHARE = 1e-4  # a smaller residual variance cancels in float32
MIN_GRAM_EIGENVALUE = 1e-3  # rotated products are nearly orthogonal, so they seldom fall below it


class ImputationIteration:
    """The state of the iteration. It carries over when the rank is raised."""

    def __init__(
        self, table: IncompleteTable, rng: np.random.Generator, axes: Array | None = None
    ) -> None:
        """`axes` are approximate leading eigenvectors, as columns, to start from."""
        self.table, self._rng = table, rng
        self.imputed = np.zeros(len(table.cells))
        self.axes = np.empty((table.n_columns, 0)) if axes is None else axes
        self.is_large = table.values.size >= LARGE_TABLE_CELLS
        self._eigenvalues, self._scaling = np.empty(0), table.compute_scaling(self.imputed)
        self.imputer = build_mean_imputer(self._scaling)
        self._is_standardized = False

    def converge(self, rank: int, advance: Callable[[float], None]) -> bool:
        """Iterate to the tolerance, and return whether it was reached."""
        slow_count = CYCLE_BUDGET_CELLS // self.table.values.size
        slow_count = min(max(slow_count, MIN_SLOW_CYCLES), MAX_SLOW_CYCLES)
        return self.run_cycles(rank, MAX_CYCLES, TOLERANCE, slow_count, advance)

    def run_cycles(
        self,
        rank: int,
        cycle_count: int,
        tolerance: float,
        slow_count: int = MAX_CYCLES,
        advance: Callable[[float], None] = lambda amount: None,
    ) -> bool:
        """A cycle is two steps, an extrapolation along their trend (SQUAREM), and a third step."""
        if not rank:
            return True
        max_stride = 4.0
        for cycle in range(1, cycle_count + 1):
            start = self.imputed
            first = self.take_step(rank, start)
            second = self.imputed = self.take_step(rank, first)
            change = first - start
            curvature = second - first - change
            size = change @ change
            # The stride also estimates how many such steps remain to be taken.
            stride = max(float(np.sqrt(size / max(curvature @ curvature, 1e-300))), 1.0)
            remaining = min(stride, 1e3)
            if np.abs(change).max(initial=0) * remaining <= tolerance:
                return True
            if cycle >= slow_count:
                # The last step is already taken, so one fewer remains, but never less than one.
                error = np.sqrt(np.mean((second - first) ** 2)) * max(remaining - 1, 1)
                if error <= compute_loose_tolerance(self.imputer, self._eigenvalues, self._scaling):
                    return True
            stride = min(stride, max_stride)
            extrapolated = start + 2 * stride * change + stride**2 * curvature
            imputer = self.imputer
            third = self.take_step(rank, extrapolated)
            correction = third - extrapolated
            if correction @ correction > 4 * size:  # the extrapolation overshot
                self.imputer, max_stride = imputer, max(max_stride / 4, 1.0)
            else:
                self.imputed, max_stride = third, max_stride * (4 if stride == max_stride else 1)
            advance(1)
        return False

    def take_step(self, rank: int, imputed: Array, oversampling: int = OVERSAMPLING) -> Array:
        """The values that the table, completed with `imputed`, reconstructs."""
        table = self.table
        if not self._is_standardized:
            table.standardize(np.float32 if self.is_large else np.float64)
            self._is_standardized = True
        scaling = table.compute_scaling(imputed)
        if table.suits_covariance(rank + OVERSAMPLING):
            scores, covariance = table.compute_covariance(imputed, scaling)
            eigenvalues, rotation = compute_eigenpairs(covariance)
            self.axes = rotation[: rank + OVERSAMPLING].T
            weights = rotation[:rank].T
        else:
            width = rank + max(OVERSAMPLING, oversampling)
            scores, basis, eigenvalues, rotation = self._iterate_subspace(width, imputed, scaling)
            weights = basis @ rotation[:rank].T
        noise_share = 1 - eigenvalues[:rank].sum() / scaling.variances.sum()
        if table.dtype is np.float32 and noise_share < MIN_FLOAT32_NOISE_SHARE:
            table.standardize(np.float64)
            return self.take_step(rank, imputed, oversampling)
        self.imputer = build_regularized_imputer(weights, eigenvalues, scaling)
        self._eigenvalues, self._scaling = eigenvalues, scaling
        loadings = self.imputer.weights * self.imputer.shrinkage
        return table.reconstruct_cells(scores, rotation[:rank].T, loadings, scaling)

    def _iterate_subspace(
        self, width: int, imputed: Array, scaling: Scaling
    ) -> tuple[Scores, Array, Array, Array]:
        """Advance `axes`, and return the scores on a basis, that basis and its Ritz pairs.

        The table changes little between steps, so one step of subspace iteration from the last
        axes keeps up with it, and converges along with the imputed values.
        """
        p, basis_count = self.axes.shape
        new_count = min(width, p) - basis_count
        if new_count > 0:
            self.axes = np.hstack([self.axes, self._rng.standard_normal((p, new_count))])
        is_cold = new_count > (2 * OVERSAMPLING if self.is_large and basis_count else 0)
        for _ in range(3 if is_cold else 1):
            basis = orthonormalize_columns(self.axes, MIN_GRAM_EIGENVALUE)
            scores, product = self.table.apply_covariance(imputed, scaling, basis)
            eigenvalues, rotation = compute_eigenpairs(basis.T @ product)
            self.axes = product @ (rotation.T / eigenvalues[0])
        return scores, basis, eigenvalues, rotation


def build_regularized_imputer(weights: Array, eigenvalues: Array, scaling: Scaling) -> Imputer:
    """`eigenvalues` holds at least one more than `weights` has columns."""
    (p, rank), n = weights.shape, scaling.n_samples
    residual = max(scaling.variances.sum() - eigenvalues[:rank].sum(), 0)
    noise = n * p / min(p, n - 1) * (residual / max((n - 1 - rank) * (p - rank), 1e-9))
    noise = max(min(noise, eigenvalues[rank]), MIN_NOISE_SHARE * eigenvalues[0])
    shrinkage = 1 - noise / np.maximum(eigenvalues[:rank], noise)
    return Imputer(weights * (scaling.sd > 0)[:, None], shrinkage, scaling.mean, scaling.scale)


def compute_loose_tolerance(imputer: Imputer, eigenvalues: Array, scaling: Scaling) -> float:
    """A small share of the error that imputed values have anyway, in standard deviations.

    That error is a cell's residual over 1 − leverage, as in leave-one-out regression.
    """
    variances, is_varying, squares = scaling.variances, scaling.sd > 0, imputer.weights**2
    explained = squares @ (eigenvalues[: imputer.rank] * (1 - (1 - imputer.shrinkage) ** 2))
    residual_shares = np.maximum(1 - explained[is_varying] / variances[is_varying], 0)
    leverages = (squares @ imputer.shrinkage)[is_varying]
    error_shares = np.minimum(residual_shares / np.maximum(1 - leverages, MIN_NOISE_SHARE) ** 2, 1)
    return max(RELATIVE_TOLERANCE * float(error_shares.mean()) ** 0.5, TOLERANCE)
