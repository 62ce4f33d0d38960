"""Searches for the h rows that lie closest together.

The minimum covariance determinant (MCD) is found as in Rousseeuw and Van Driessen (1999).
"""

import numpy as np
from scipy import special

from pcakit.runtime.arrays import Array
from pcakit.runtime.threads import split_range

TAIL = 0.025
DIRECTION_COUNT = 500
MAX_STARTS = 500
MISS_PROBABILITY = 1e-3
FINALIST_COUNT = 10
START_CELLS = 1 << 21  # rows × dimensions × starts at a time
SEARCH_COST = 2e8  # rows × dimensions² × starts; in many dimensions, random starts rarely help
MAX_REWEIGHTING_STEPS = 20
MAX_STRETCH = 3.0  # times the cut-off of the squared distance
RIDGE = 1e-12  # keeps rows that lie exactly in a plane comparable


def compute_subset_size(coverage: float, n_rows: int, dimensions: int) -> int:
    """From the size with the highest breakdown point, at coverage 0.5, up to every row."""
    min_size = (n_rows + dimensions + 1) // 2
    return min(int(min_size + (n_rows - min_size) * max(2 * coverage - 1, 0) + 1e-9), n_rows)


def compute_consistency_factor(share: float, dimensions: int) -> float:
    """The covariance of a normal distribution, over that of its central `share`."""
    if share >= 1:
        return 1.0
    return float(share / special.chdtr(dimensions + 2, special.chdtri(dimensions, 1 - share)))


def compute_univariate_mcd(values: Array, size: int) -> tuple[Array, Array]:
    """The centre and standard deviation of each row's bulk, from its tightest `size` values."""
    n = values.shape[1]
    ordered = np.sort(values, axis=1)
    middle = ordered[:, n // 2, None]
    deviations = ordered - middle

    def sum_windows(terms: Array) -> Array:
        # Summed outwards from the middle, which every window holds, so no outlier enters a sum.
        below = np.cumsum(terms[:, : n // 2][:, ::-1], axis=1)[:, ::-1]
        below = np.column_stack([below, np.zeros(len(terms))])[:, : n - size + 1]
        return below + np.cumsum(terms[:, n // 2 :], axis=1)[:, size - 1 - n // 2 :]

    means = sum_windows(deviations) / size
    variances = np.maximum(sum_windows(deviations**2) / size - means**2, 0)
    best = np.argmin(variances, axis=1)[:, None]
    raw = np.take_along_axis(variances, best, 1) * compute_consistency_factor(size / n, 1)
    squares = (deviations - np.take_along_axis(means, best, 1)) ** 2
    is_inlier = squares <= np.maximum(
        raw * special.chdtri(1, TAIL), np.sort(squares)[:, size - 1, None]
    )
    center = np.mean(deviations, axis=1, where=is_inlier)
    spread = (
        np.std(deviations, axis=1, where=is_inlier, ddof=1)
        * compute_consistency_factor(1 - TAIL, 1) ** 0.5
    )
    return middle[:, 0] + center, spread


def find_least_outlying(rows: Array, size: int, rng: np.random.Generator) -> Array:
    """A mask of the rows that stand out least along any line through two rows (Stahel–Donoho)."""
    n = len(rows)
    if n * (n - 1) // 2 <= DIRECTION_COUNT:
        first, second = np.triu_indices(n, 1)
    else:
        first, second = rng.integers(n, size=(2, DIRECTION_COUNT))
    used, ends = np.unique([first, second], return_inverse=True)
    products = rows[used] @ rows.T
    projections = products[ends[0]] - products[ends[1]]
    center, spread = compute_univariate_mcd(projections, size)
    deviations = np.abs(projections - center[:, None])
    spread = np.where(spread > 0, spread, np.maximum(deviations.mean(axis=1), 1e-300))
    return _select_nearest((deviations / spread[:, None]).max(axis=0), size)


def find_mcd_inliers(rows: Array, size: int, start: Array, rng: np.random.Generator) -> Array:
    """A mask of the rows that agree with the MCD estimate. `start` is a promising subset."""
    n, k = rows.shape
    rows = rows - np.median(rows, axis=0)
    rows = rows / np.maximum(np.sqrt(np.mean(rows[start] ** 2, axis=0)), 1e-9 * np.abs(rows).max(0))
    # Enough random starts that one has no outlier, within the cost that many dimensions allow.
    required_count = np.log(MISS_PROBABILITY) / np.log1p(-min((size / n) ** (k + 1), 0.1) - 1e-300)
    affordable_count = SEARCH_COST / (n * k * k + 40 * n * k)
    count = int(np.clip(min(required_count, affordable_count), FINALIST_COUNT, MAX_STARTS))
    subsets = np.vstack([start, _select_nearest(rng.random((count, n)), k + 1)])
    log_determinants = np.empty(len(subsets))
    for span in split_range(len(subsets), START_CELLS // (n * k)):
        for _ in range(3):
            distances, log_determinants[span] = _compute_distances(rows, subsets[span])
            subsets[span] = _select_nearest(distances, size)
    subsets = subsets[[0, *np.argsort(log_determinants, kind="stable")[:FINALIST_COUNT]]]
    for _ in range(100):  # each step shrinks the determinant, so it soon stops
        distances, log_determinants = _compute_distances(rows, subsets)
        subsets, previous = _select_nearest(distances, size), subsets
        if np.array_equal(subsets, previous):
            break
    best = int(np.argmin(log_determinants))
    # The MCD's known weakness: it stretches far to include a tight cluster, whose volume is tiny.
    # Such a subset has rows far outside the one grown from `start`, more so than the other way.
    stretch, reverse_stretch = np.quantile(
        [distances[0, subsets[best]], distances[best, subsets[0]]], 0.9, 1
    )
    if stretch > max(reverse_stretch, MAX_STRETCH * special.chdtri(k, TAIL)):
        best = 0
    cutoff = compute_consistency_factor(size / n, k) * special.chdtri(k, TAIL)
    return _grow_inliers(rows, subsets[best] | (distances[best] <= cutoff))


def _grow_inliers(rows: Array, inliers: Array) -> Array:
    """Add the rows within the inliers' prediction ellipsoid, until there are none.

    Chosen for being tight, a small subset understates the spread by more than truncation does,
    so one step would leave out too many.
    """
    k = rows.shape[1]
    for _ in range(MAX_REWEIGHTING_STEPS):
        n = np.count_nonzero(inliers)
        if n <= k:
            break
        cutoff = k * (n**2 - 1) / (n * (n - k)) * special.fdtri(k, n - k, 1 - TAIL)
        is_added = ~inliers & (
            _compute_distances(rows, inliers[None])[0][0]
            <= cutoff * compute_consistency_factor(1 - TAIL, k)
        )
        if not is_added.any():
            break
        inliers = inliers | is_added
    return inliers


def _compute_distances(rows: Array, subsets: Array) -> tuple[Array, Array]:
    """For each subset, every row's squared Mahalanobis distance, and the log determinant."""
    counts = subsets.sum(axis=1)
    deviations = rows - (subsets @ rows / counts[:, None])[:, None]
    inside = deviations * subsets[:, :, None]
    values, vectors = np.linalg.eigh(inside.mT @ inside / (counts - 1)[:, None, None])
    values = np.maximum(values, RIDGE * np.maximum(values[:, -1:], 1))
    whitened = deviations @ (vectors / np.sqrt(values)[:, None])
    return np.einsum("sij,sij->si", whitened, whitened), np.log(values).sum(axis=1)


def _select_nearest(distances: Array, size: int) -> Array:
    mask = np.zeros(distances.shape, bool)
    np.put_along_axis(mask, np.argpartition(distances, size - 1)[..., :size], True, -1)
    return mask
