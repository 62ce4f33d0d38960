"""The ellipse or convex hull around a group of points."""

from typing import NamedTuple

import numpy as np

from pcakit.runtime.arrays import Array
from pcakit.runtime.threads import split_range

ELLIPSE_RADIUS = np.sqrt(-2 * np.log(0.05))  # in standard deviations: 95% of a normal population
MIN_ELLIPSE_ROWS = 5
CHUNK_ROWS = 1 << 15


class GroupMoments(NamedTuple):
    row_count: int
    mean: Array
    covariance: Array


def compute_group_moments(
    scores: Array, codes: Array, group_count: int, weights: Array | None
) -> list[GroupMoments]:
    """The moments of each group, in one pass. Sums are taken about the first row."""
    width = scores.shape[1]
    products = np.zeros((group_count, width + 1, width + 1))
    row_counts = np.zeros(group_count, int)
    for rows in split_range(len(scores), CHUNK_ROWS):
        chunk = np.ones((rows.stop - rows.start, width + 1))
        np.subtract(scores[rows], scores[0], out=chunk[:, 1:])
        if weights is not None:
            chunk *= np.sqrt(weights[rows])[:, None]
        for code in range(group_count):
            members = chunk.compress(codes[rows] == code, axis=0)
            products[code] += members.T @ members
            row_counts[code] += np.count_nonzero(members[:, 0])
    moments = []
    for row_count, product in zip(row_counts.tolist(), products, strict=True):
        total = product[0, 0] or 1
        mean = product[0, 1:] / total
        scatter = product[1:, 1:] - total * np.outer(mean, mean)
        divisor = total - 1 if total > 2 else total  # small weights are not frequencies
        moments.append(GroupMoments(row_count, mean + scores[0], scatter / divisor))
    return moments


def compute_ellipse(mean: Array, covariance: Array) -> Array:
    """The x and y of the 95% ellipse, as two rows."""
    variances, axes = np.linalg.eigh(covariance)
    angles = np.linspace(0, 2 * np.pi, 73)
    circle = np.array([np.cos(angles), np.sin(angles)])
    return mean[:, None] + ELLIPSE_RADIUS * (axes * np.sqrt(np.maximum(variances, 0))) @ circle


def compute_hull(x: Array, y: Array) -> Array:
    """The x and y of the closed convex hull, as two rows."""
    points = np.column_stack([x, y])
    vertices = np.arange(len(points))
    if len(points) > 3:  # fewer are their own hull, which avoids a slow import
        from scipy.spatial import ConvexHull

        normalized = (points - points.mean(axis=0)) / (np.ptp(points) or 1)
        vertices = ConvexHull(normalized, qhull_options="QJ").vertices  # QJ admits collinear points
    return points[np.append(vertices, vertices[0])].T
