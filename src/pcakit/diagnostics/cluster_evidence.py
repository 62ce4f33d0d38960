"""Whether clusters are real. Any distribution can be partitioned, a long one with a high
silhouette."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans

from pcakit.runtime.arrays import Array
from pcakit.runtime.threads import split_range

NULL_SAMPLE_COUNT = 16
NULL_ROWS = 1000
NULL_MARGIN = 3.5  # standard deviations above the null mean, as the best of many is judged
DIP_MARGIN = 1.5  # standard errors by which the count between two clusters must dip


def compute_silhouettes(points: Array, partitions: Sequence[Array]) -> list[float]:
    """The mean silhouette (Rousseeuw, 1987) of each partition, from one set of distances."""
    memberships = [np.eye(labels.max() + 1)[labels] for labels in partitions]
    stacked = np.hstack(memberships)
    parts = split_range(len(points), 500)
    sums = np.vstack([cdist(points[span], points) @ stacked for span in parts])
    ends = np.cumsum([matrix.shape[1] for matrix in memberships])
    widths = []
    for indicators, total in zip(memberships, np.hsplit(sums, ends[:-1]), strict=True):
        sizes, inside = indicators.sum(axis=0), indicators > 0
        neighbor_counts = indicators @ sizes - 1
        within = total[inside] / np.maximum(neighbor_counts, 1)
        between = np.where(inside, np.inf, total / sizes).min(axis=1)
        widths.append(
            float(np.mean((neighbor_counts > 0) * (between - within) / np.maximum(between, within)))
        )
    return widths


def has_structure(points: Array, labels: Array, rng: np.random.Generator) -> bool:
    return _has_density_dip(points, labels) and _exceeds_null_silhouette(points, labels, rng)


def _exceeds_null_silhouette(points: Array, labels: Array, rng: np.random.Generator) -> bool:
    """The null is uniform with the same variances, which has higher silhouettes than a normal."""
    count = int(labels.max()) + 1
    shape = (min(len(points), max(NULL_ROWS, 10 * count)), points.shape[1])
    widths = []
    for seed in rng.integers(2**32, size=NULL_SAMPLE_COUNT):
        null_points = rng.random(shape)
        null_points = np.linalg.qr(null_points - null_points.mean(axis=0))[0] * points.std(axis=0)
        widths += compute_silhouettes(
            null_points, [KMeans(count, n_init=3, random_state=seed).fit_predict(null_points)]
        )
    threshold = np.mean(widths) + NULL_MARGIN * np.std(widths, ddof=1)
    return bool(compute_silhouettes(points, [labels])[0] > threshold)


def _has_density_dip(points: Array, labels: Array) -> bool:
    """Whether the density dips between some cluster and its neighbours. A skewed distribution
    has a high silhouette too, but no such dip."""
    centers = np.array([points[labels == label].mean(axis=0) for label in range(labels.max() + 1)])
    links = np.argwhere(minimum_spanning_tree(cdist(centers, centers)).toarray())
    for first, second in links:
        direction = centers[second] - centers[first]
        positions = (
            (points[np.isin(labels, (first, second))] - centers[first])
            @ direction
            / (direction @ direction)
        )
        start, middle, end = (
            np.sum(np.abs(positions - position) < 0.25) for position in (0, 0.5, 1)
        )
        peak = min(start, end)
        # A large sample shows up dips too shallow to matter, so the dip must also be deep.
        if peak - middle > max(DIP_MARGIN * np.sqrt(peak + middle), 0.25 * peak):
            return True
    return False
