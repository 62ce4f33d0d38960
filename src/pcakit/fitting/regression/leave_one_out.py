"""Leave-one-out predictions by downdating one decomposition, with no refit.

Leaving out a scaled row z lowers the cross-products C by c·zzᵀ and changes each column's scale, so
the fold's components solve (C − c·zzᵀ) u = θ (I − E) u for a small diagonal E. In the eigenvectors
of C, a few leading solutions are reached in a few steps, and many take one small decomposition.
"""

from collections.abc import Callable

import numpy as np

from pcakit.fitting.rows import get_sample_weights
from pcakit.reductions.scaling import Scaling
from pcakit.runtime.arrays import Array
from pcakit.runtime.threads import map_in_threads, split_range
from pcakit.sources.source import MemorySource

MAX_RANK = 2000
MAX_ROW_SHARE = 0.5  # of a column's sum of squares; subtracting more would cancel digits
MIN_EIGENVALUE_RATIO = 1e-6  # of the last component used to the first
MIN_SINGULAR_RATIO = 1e-10  # below it a direction is rounding
EXTRA_COMPONENTS, POLE_COUNT = 10, 8
MIN_RANK_PER_VECTOR = 5  # with a lower rank, a full decomposition is quicker than iteration
MIN_RELATIVE_GAP = 0.02
RESIDUAL_TOLERANCE = 1e-8  # relative to the eigenvalue
MAX_ITERATIONS = 20
BATCH_CELLS = 1 << 17
MAX_STORED_PREDICTIONS = 1 << 24


def can_downdate(rows: MemorySource, scaling: Scaling) -> bool:
    """The rows must be dense, and the scale a power of the standard deviation."""
    has_simple_scale = not (scaling.method.uses_range or scaling.method.indicator_count)
    is_small = min(rows.n_rows, rows.n_columns) <= MAX_RANK
    return has_simple_scale and is_small and (rows.n_columns <= MAX_RANK or not rows.is_sparse)


class Downdate:
    """The predictions of each row from the others, kept for a later call with more components."""

    def __init__(self, rows: MemorySource, scaling: Scaling, targets: Array) -> None:
        method, weights = scaling.method, get_sample_weights(rows)
        table = scaling.apply(rows.block.to_numpy())[:, scaling.factor > 0]
        table /= np.sqrt(scaling.variances.sum())
        (n, p), total = table.shape, weights.sum()
        # A row is this much further from the mean of the others than from the mean of all.
        self._stretches = total / (total - weights) if method.is_centered else np.ones(n)
        self._coefficients = weights * self._stretches
        mean = weights @ targets / total * method.is_centered
        self._targets = targets - mean
        self._intercepts = mean - self._targets * (self._stretches - 1)[:, None]
        # Iteration needs the null space too, into which a change of scale moves the solutions.
        is_square = n < p <= min(2 * n, MAX_RANK)
        _, singular, self._basis = np.linalg.svd(table * np.sqrt(weights)[:, None], is_square)
        self._rank = int(np.count_nonzero(singular > MIN_SINGULAR_RATIO * singular[0]))
        self._values = np.pad(singular**2, (0, len(self._basis) - len(singular)))
        self._basis32 = self._basis.astype(np.float32)
        self._scores = table @ self._basis.T
        self._products = self._scores.T @ (self._targets * weights[:, None])
        shares = self._coefficients[:, None] * table**2 / (weights @ table**2)
        self._is_stable = shares.max(axis=1) < MAX_ROW_SHARE
        self._shrinkages = None
        if method.power:
            self._shrinkages = 1 - (1 - shares.clip(0, MAX_ROW_SHARE)) ** method.power
        self._predictions = np.empty((n, 0, targets.shape[1]))
        self._accurate_counts = np.zeros(n, int)  # of each row's leading predictions

    def predict(self, predictions: Array, advance: Callable[[float], None]) -> Array:
        """Fill `predictions` (rows × components × targets). Return the rows that need a refit."""
        count, values = predictions.shape[1], self._values
        if count > self._rank or values[count - 1] <= MIN_EIGENVALUE_RATIO * values[0]:
            return np.arange(len(predictions))
        if count > self._predictions.shape[1]:
            self._compute_predictions(count, advance)
        predictions[...] = self._predictions[:, :count]
        return np.flatnonzero(self._accurate_counts < count)

    def _compute_predictions(self, count: int, advance: Callable[[float], None]) -> None:
        (n, target_count), (axis_count, p) = self._targets.shape, self._basis.shape
        solve, width = self._solve_iteratively, count + EXTRA_COMPONENTS + POLE_COUNT
        if axis_count < p or self._rank < MIN_RANK_PER_VECTOR * width:
            solve, width = self._solve_directly, self._rank
            if n * width * target_count <= MAX_STORED_PREDICTIONS and count > EXTRA_COMPONENTS:
                count = width  # the rest come nearly free, and the search may ask for them
        self._predictions = np.empty((n, count, target_count))

        def predict_batch(span: slice) -> None:
            rows = span.start + np.flatnonzero(self._is_stable[span])
            if len(rows):
                removed = self._scores[rows] * np.sqrt(self._coefficients[rows, None])
                self._store_predictions(rows, *solve(rows, removed, count))
            advance(len(rows))

        map_in_threads(predict_batch, split_range(n, min(BATCH_CELLS // (p * width), 256)))

    def _store_predictions(self, rows: Array, values: Array, vectors: Array) -> None:
        is_accurate = values > MIN_EIGENVALUE_RATIO / 2 * self._values[0]
        self._accurate_counts[rows] = is_accurate.sum(axis=1)
        axis_count = vectors.shape[2]
        scores = vectors @ self._scores[rows, :axis_count, None]
        removed_targets = self._coefficients[rows, None] * self._targets[rows]
        products = vectors @ self._products[:axis_count] - scores * removed_targets[:, None]
        steps = scores * self._stretches[rows, None, None] * products
        steps /= np.where(is_accurate, values, np.inf)[:, :, None]
        self._predictions[rows] = self._intercepts[rows, None] + np.cumsum(steps, axis=1)

    def _solve_directly(self, rows: Array, removed: Array, count: int) -> tuple[Array, Array]:
        """Each fold's `count` leading eigenvalues, and its eigenvectors as rows in the basis.

        With Λ − vvᵀ = TᵀT, the fold has the spectrum of the rank × rank matrix T (I − E)⁻¹ Tᵀ.
        """
        singular = np.sqrt(self._values[: self._rank])
        removed = removed[:, None, : self._rank]
        direction = (removed / singular).mT
        shortening = 1 / (1 + np.sqrt(np.maximum(1 - direction.mT @ direction, 0)))
        roots = images = np.diag(singular) - shortening * direction * removed
        if self._shrinkages is not None:
            axes = self._basis[: self._rank] / np.sqrt(1 - self._shrinkages[rows, None])
            images = roots @ (axes @ axes.mT)
        values, vectors = np.linalg.eigh(images @ roots.mT)
        values, vectors = values[:, ::-1][:, :count], vectors.mT[:, ::-1][:, :count].copy()
        return values, vectors @ images / np.sqrt(np.maximum(values, 1e-100))[:, :, None]

    def _solve_iteratively(self, rows: Array, removed: Array, count: int) -> tuple[Array, Array]:
        """Rayleigh–Ritz steps, each followed by a Newton correction outside the leading axes.

        A fold that does not converge gets eigenvalues of 0.
        """
        width, diagonal = count + EXTRA_COMPONENTS, self._values
        outer, outer_diagonal = removed[:, None, width:], diagonal[width:]
        # By the secular equation, an eigenvector's outer part is near (θ − Λ)⁻¹v, which a few
        # poles θ span for all of them.
        gap = max(diagonal[count] - diagonal[width], MIN_RELATIVE_GAP * diagonal[count - 1])
        poles = diagonal[width] + np.geomspace(gap, diagonal[0], POLE_COUNT)[:, None]
        vectors = np.zeros((len(rows), width + POLE_COUNT, len(diagonal)))
        vectors[:, :width, :width] = np.eye(width)
        vectors[:, width:, width:] = np.linalg.qr((outer / (poles - outer_diagonal)).mT)[0].mT
        metric_images = vectors - self._apply_shrinkage(rows, vectors, 0)
        for _ in range(MAX_ITERATIONS):
            overlaps = vectors @ removed[:, :, None]
            projected = (vectors * diagonal) @ vectors.mT - overlaps * overlaps.mT
            whitening = np.linalg.inv(np.linalg.cholesky(metric_images @ vectors.mT))
            values, rotation = np.linalg.eigh(whitening @ projected @ whitening.mT)
            values, rotation = values[:, ::-1], rotation.mT[:, ::-1].copy() @ whitening
            vectors, metric_images = rotation @ vectors, rotation @ metric_images
            leading = values[:, :count, None]
            residuals = vectors[:, :count, width:] * outer_diagonal
            residuals -= leading * metric_images[:, :count, width:]
            residuals -= (rotation[:, :count] @ overlaps) * outer
            norms = np.sqrt(np.vecdot(residuals, residuals))
            converged = (norms <= RESIDUAL_TOLERANCE * leading[:, :, 0]).all(axis=1)
            if converged.all():
                break
            min_gaps = MIN_RELATIVE_GAP * np.abs(leading) + 1e-300
            residuals /= np.maximum(leading - outer_diagonal, min_gaps)
            vectors[:, :count, width:] += residuals
            metric_images[:, :count, width:] += residuals
            metric_images[:, :count] -= self._apply_shrinkage(rows, residuals, width)
        return leading[:, :, 0] * converged[:, None], vectors[:, :count]

    def _apply_shrinkage(self, rows: Array, vectors: Array, first_axis: int) -> Array | float:
        """E times vectors that start at `first_axis`. E is small, so float32 serves."""
        if self._shrinkages is None:
            return 0.0
        flat, p = vectors.astype(np.float32).reshape(-1, vectors.shape[2]), len(self._values)
        columns = (flat @ self._basis32[first_axis:]).reshape(len(rows), -1, p)
        columns *= self._shrinkages[rows, None].astype(np.float32)
        return (columns.reshape(-1, p) @ self._basis32.T).reshape(columns.shape)
