"""The matrices that rotate loadings to simple structure: `loadings @ matrix` is the pattern.

Both criteria are quartic and have local optima, so each is minimised from several starts at once.
"""

from collections.abc import Callable

import numpy as np

from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.progress import track_progress

MIN_STARTS, MAX_STARTS = 4, 50
START_BUDGET = 5e6  # multiplications in one gradient step of all starts
SEARCH_TOLERANCE, SEARCH_ITERATIONS = 1e-4, 300  # enough to rank the starts
GRADIENT_TOLERANCE, MAX_ITERATIONS = 1e-11, 20_000
MAX_FINAL_GRADIENT = 1e-6
ANGLE_TOLERANCE = 1e-9  # radians
PROMAX_POWER = 4
MAX_CONDITION = 1e10

# Each maps a stack of matrices: to their criteria and tangent gradients; onto the constraint.
type Objective = Callable[[Array], tuple[Array, Array]]
type Retraction = Callable[[Array], Array]


class _QuarticMoments:
    """The sums over variables that the criteria's gradients consist of.

    With many variables they come from the loadings' fourth moments, at a cost that does not
    depend on the number of variables.
    """

    def __init__(self, loadings: Array, normalize: bool) -> None:
        lengths = np.linalg.norm(loadings, axis=1)
        is_nonzero = lengths > 1e-12 * lengths.max()
        divisors = lengths[is_nonzero, None] if normalize else lengths.max()
        self.rows = rows = loadings[is_nonzero] / divisors
        row_count, k = rows.shape
        self.second = rows.T @ rows / row_count
        self.fourth, self.step_cost = None, 2 * row_count * k**2
        if k**3 < 2 * row_count:
            first, second = np.triu_indices(k)
            products = rows[:, first] * rows[:, second]
            pair_index = np.empty((k, k), np.intp)
            pair_index[first, second] = pair_index[second, first] = range(len(first))
            packed = products.T @ products / row_count
            self.fourth = packed[np.ix_(pair_index.ravel(), pair_index.ravel())]
            self.step_cost = k**5

    def compute_cubic_terms(self, matrices: Array, row_weight: float) -> Array:
        """The mean of aᵀ(l³ − row_weight · |l|² l) over the rows a, where l = a @ matrix."""
        if self.fourth is None:
            rotated = self.rows @ matrices
            factors = rotated * rotated
            if row_weight:
                factors -= row_weight * factors.sum(axis=2, keepdims=True)
            factors *= rotated
            return self.rows.T @ factors / len(self.rows)
        count, k, _ = matrices.shape
        columns = matrices.mT
        outer = (columns[..., None] * columns[:, :, None]).reshape(count * k, -1)
        weighted = (outer @ self.fourth).reshape(count, k, k, k)
        weighted -= row_weight * weighted.sum(axis=1, keepdims=True)
        return np.matvec(weighted, columns).mT


def find_varimax_matrix(loadings: Array, normalize: bool, seed: int) -> Array:
    """Maximise the variance of the squared loadings over orthogonal matrices (Kaiser, 1958)."""
    moments = _QuarticMoments(loadings, normalize)

    def evaluate(matrices: Array) -> tuple[Array, Array]:
        covariances = moments.second @ matrices
        mean_squares = np.sum(matrices * covariances, axis=1, keepdims=True)
        gradients = covariances * mean_squares - moments.compute_cubic_terms(matrices, 0)
        products = matrices.mT @ gradients
        return np.linalg.trace(products) / 4, matrices @ (products - products.mT) / 2

    matrix, _ = _search(evaluate, _orthonormalize, moments, seed, SEARCH_ITERATIONS)
    # Gradient steps stall where the loadings differ by orders of magnitude; exact angles do not.
    axes, matrix = matrix.T @ moments.rows.T, matrix.T.copy()
    for _ in range(MAX_ITERATIONS):
        if _rotate_pairs(axes, matrix) < ANGLE_TOLERANCE:
            return matrix.T
    raise _build_failure("The varimax rotation did not converge.")


def find_oblimin_matrix(loadings: Array, normalize: bool, seed: int) -> Array:
    """Minimise the cross-products of the squared loadings over oblique axes (direct quartimin)."""
    moments = _QuarticMoments(loadings, normalize)

    def evaluate(axes: Array) -> tuple[Array, Array]:
        matrices = np.linalg.inv(axes).mT
        products = -matrices.mT @ moments.compute_cubic_terms(matrices, 1)
        gradients = -matrices @ products.mT
        tangents = gradients - axes * np.sum(axes * gradients, axis=1, keepdims=True)
        return np.linalg.trace(products) / 4, tangents

    axes, gradient_norm = _search(evaluate, _normalize_columns, moments, seed, MAX_ITERATIONS)
    if gradient_norm > MAX_FINAL_GRADIENT or np.linalg.cond(axes) > MAX_CONDITION:
        raise _build_failure("The oblimin rotation did not converge.")
    return np.linalg.inv(axes).T


def find_promax_matrix(loadings: Array, normalize: bool, seed: int) -> Array:
    """Fit the fourth powers of the varimax loadings (Hendrickson and White, 1964)."""
    varimax_matrix = find_varimax_matrix(loadings, normalize, seed)
    rotated = loadings @ varimax_matrix
    relative = rotated / np.abs(rotated).max(axis=0)
    matrix = np.linalg.lstsq(rotated, relative * np.abs(relative) ** (PROMAX_POWER - 1))[0]
    matrix = _normalize_columns(matrix)
    if np.linalg.cond(matrix) > MAX_CONDITION:
        raise _build_failure("The promax rotation merged two components.")
    return varimax_matrix @ matrix * np.linalg.norm(np.linalg.inv(matrix), axis=1)


def _build_failure(cause: str) -> PcakitError:
    return PcakitError(cause, hint="Keep fewer components with {n_components}.")


def _orthonormalize(matrices: Array) -> Array:
    orthogonal, triangular = np.linalg.qr(matrices)
    return orthogonal * np.sign(np.linalg.diagonal(triangular))[:, None]


def _normalize_columns(matrices: Array) -> Array:
    return matrices / np.linalg.norm(matrices, axis=-2, keepdims=True)


def _search(
    evaluate: Objective,
    retract: Retraction,
    moments: _QuarticMoments,
    seed: int,
    max_iterations: int,
) -> tuple[Array, float]:
    """Return the best optimum from the unrotated and the random starts, and its gradient norm."""
    k = len(moments.second)
    start_count = int(np.clip(START_BUDGET // moments.step_cost, MIN_STARTS, MAX_STARTS))
    starts = np.random.default_rng(seed).standard_normal((start_count, k, k))
    starts[0] = np.eye(k)
    candidates, values, _ = _minimize(
        evaluate, retract, _orthonormalize(starts), SEARCH_TOLERANCE, SEARCH_ITERATIONS
    )
    best = candidates[[values.argmin()]]
    best, _, gradient_norms = _minimize(evaluate, retract, best, GRADIENT_TOLERANCE, max_iterations)
    return best[0], float(gradient_norms[0])


def _minimize(
    evaluate: Objective, retract: Retraction, starts: Array, tolerance: float, max_iterations: int
) -> tuple[Array, Array, Array]:
    """Take projected gradient steps of Barzilai–Borwein length from each start.

    A step must improve on a running average of the criterion (Zhang and Hager, 2004). Returns the
    matrices, their criteria, and their gradient norms relative to the first criterion.
    """
    points = starts.copy()
    values, gradients = evaluate(points)
    scale = np.abs(values).max() + 1e-3
    references, step_sizes = values.copy(), np.full(len(points), 0.5 / scale)
    with track_progress("Rotating") as advance:
        for _ in range(max_iterations):
            norms = np.linalg.norm(gradients, axis=(1, 2))
            active = np.flatnonzero(norms > tolerance * scale)
            if not len(active):
                break
            step_sizes[active] = np.minimum(step_sizes[active], 0.5 / norms[active])
            trials = retract(points[active] - step_sizes[active, None, None] * gradients[active])
            trial_values, trial_gradients = evaluate(trials)
            is_accepted = trial_values <= references[active] + 1e-14 * scale
            step_sizes[active[~is_accepted]] /= 4
            moved = active[is_accepted]
            steps = trials[is_accepted] - points[moved]
            changes = trial_gradients[is_accepted] - gradients[moved]
            curvatures = np.abs(np.sum(steps * changes, axis=(1, 2))) + 1e-300
            step_sizes[moved] = np.sum(steps * steps, axis=(1, 2)) / curvatures
            points[moved], gradients[moved] = trials[is_accepted], trial_gradients[is_accepted]
            values[moved] = trial_values[is_accepted]
            references[moved] = 0.85 * references[moved] + 0.15 * values[moved]
            advance(1)
    return points, values, np.linalg.norm(gradients, axis=(1, 2)) / scale


def _rotate_pairs(axes: Array, matrix: Array) -> float:
    """Rotate each pair of rows by Kaiser's optimal angle, in place; return the largest angle."""
    k, variable_count = axes.shape
    schedule, half, max_angle = np.arange(k + k % 2), (k + 1) // 2, 0.0
    for _ in range(len(schedule) - 1):  # round-robin: disjoint pairs are rotated together
        pairs = np.array([schedule[:half], schedule[: half - 1 : -1]])
        first, second = pairs[:, pairs.max(axis=0) < k]
        squares = (axes[first] + 1j * axes[second]) ** 2
        moment = np.einsum("ij,ij->i", squares, squares) - squares.sum(axis=1) ** 2 / variable_count
        improves = np.abs(moment) - moment.real + np.abs(moment.imag) > 1e-14 * variable_count
        angles = improves * np.angle(moment) / 4
        cos, sin = np.cos(angles)[:, None], np.sin(angles)[:, None]
        for table in (axes, matrix):
            x, y = table[first], table[second]
            table[first], table[second] = cos * x + sin * y, cos * y - sin * x
        max_angle = max(max_angle, np.abs(angles).max(initial=0))
        schedule[1:] = np.roll(schedule[1:], 1)
    return max_angle
