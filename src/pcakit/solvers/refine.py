"""Recover the small eigenvalues that squaring the data spoils."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pcakit.backends.algebra import get_algebra
from pcakit.runtime.arrays import Array
from pcakit.solvers.solution import estimate_noise_floor

SAFE_RANGE = 2e-7  # eigh errs by about 1e-15 of the largest; this leaves 8 digits
SAFE_SHARE_OF_SUMS = 1e-5  # the same for the rounding of the sums that formed the matrix


def compute_eigenpairs(matrix: Any) -> tuple[Array, Any]:
    """Eigenvalues, largest first, and eigenvectors as rows. Reads the lower triangle."""
    return get_algebra(matrix).decompose(matrix)


def count_safe(values: Array, largest_sum: float) -> int:
    """How many eigenvalues of a float64 cross-product matrix need no refinement."""
    threshold = max(SAFE_RANGE * values[0], SAFE_SHARE_OF_SUMS * largest_sum)
    return int(np.count_nonzero(values >= threshold))


def refine_eigenpairs(
    values: Array, vectors: Any, safe_count: int, count: int, project: Callable[[Any], Any]
) -> int:
    """Make the first `count` eigenpairs exact, in place, and return how many now are.

    The unsafe eigenvectors still span the right space. `project` gives the covariances of the
    scores on them, from the data itself: a small matrix with no large part to swamp it.
    """
    while safe_count < count:
        small_values, rotation_matrix = compute_eigenpairs(project(vectors[safe_count:]))
        values[safe_count:] = small_values
        vectors[safe_count:] = rotation_matrix @ vectors[safe_count:]
        if SAFE_RANGE * small_values[0] <= estimate_noise_floor(values[0], vectors.shape[1]):
            safe_count = len(values)
        else:
            safe_count += count_safe(small_values, 0)
        if (np.diff(values) > 0).any():  # a near tie across the boundary
            order = np.argsort(-values, kind="stable").tolist()
            values[:], vectors[:] = values[order], vectors[order]
    return safe_count
