"""Dense float64 linear algebra on the small matrices of a solver, wherever they are stored."""

from typing import Any

import numpy as np

from pcakit.runtime.arrays import Array
from pcakit.runtime.threads import (
    limit_blas_threads_for,
    map_in_threads,
    split_among_threads,
    split_range,
)

STRIP_CELLS = 1 << 16
MULTIPLY_ADDS_PER_THREAD = 1 << 22  # fewer do not repay waking it


class Algebra:
    """The operations that NumPy and PyTorch spell differently. This class is NumPy's.

    Solvers use operators and `namespace` for the rest, so each is written once.
    """

    namespace: Any = np
    on_host = True

    def asarray(self, array: Any, dtype: type = np.float64) -> Any:
        """`array`, from any algebra, in this one. It is copied only if it must be."""
        if not isinstance(array, np.ndarray):
            array = array.cpu().numpy()
        return array.astype(dtype, copy=False)

    def to_host(self, array: Any) -> Array:
        return array

    def allocate_zeros(self, *shape: int) -> Any:
        return np.zeros(shape)

    def copy(self, array: Any) -> Any:
        return array.copy()

    def to_row_major(self, array: Any, dtype: type = np.float64) -> Any:
        return np.ascontiguousarray(array, dtype)

    def draw_normal(self, generator: np.random.Generator, row_count: int, size: int) -> Any:
        return generator.standard_normal((row_count, size))

    def decompose(self, matrix: Any) -> tuple[Array, Any]:
        """The eigenvalues, largest first and on the host, and the eigenvectors as rows, in the
        algebra of `matrix`. Only the lower triangle is read."""
        with limit_blas_threads_for(len(matrix)):
            values, vectors = np.linalg.eigh(matrix)
        return values[::-1].copy(), vectors.T[::-1].copy()

    def is_positive_definite(self, matrix: Any, diagonal_change: Array) -> bool:
        """Whether `matrix` is, after `diagonal_change` is added to its diagonal."""
        try:
            np.linalg.cholesky(matrix + np.diag(diagonal_change))
        except np.linalg.LinAlgError:
            return False
        return True

    def add_outer(self, matrix: Any, left: Array, right: Array) -> None:
        """matrix += left ⊗ right, in strips, so that no second matrix is allocated."""
        for rows in split_range(len(left), STRIP_CELLS // len(right)):
            matrix[rows] += left[rows, None] * right

    def compute_inner_products(self, rows: Any, basis: Any) -> Any:
        """rows @ basisᵀ, for long rows."""
        slabs = self._split_columns(len(rows), basis)
        if len(slabs) == 1:
            return rows @ basis.T
        return sum(map_in_threads(lambda slab: rows[:, slab] @ basis[:, slab].T, slabs))

    def combine_rows(self, coefficients: Any, basis: Any) -> Any:
        """coefficients @ basis, for long rows."""
        slabs = self._split_columns(len(coefficients), basis)
        if len(slabs) == 1:
            return coefficients @ basis
        out = np.empty((len(coefficients), basis.shape[1]))
        map_in_threads(lambda slab: np.matmul(coefficients, basis[:, slab], out[:, slab]), slabs)
        return out

    def _split_columns(self, row_count: int, basis: Any) -> list[slice]:
        """For pcakit's own threads, as those of BLAS would spin through the next pass."""
        length, size = basis.shape
        max_count = row_count * length * size // MULTIPLY_ADDS_PER_THREAD if self.on_host else 1
        return split_among_threads(size, max_count)

    def find_row_extremes(self, matrix: Any) -> tuple[list[float], list[float]]:
        return np.minimum.reduce(matrix, 1).tolist(), np.maximum.reduce(matrix, 1).tolist()

    def negate_rows(self, matrix: Any, indices: list[int]) -> None:
        for index in indices:
            np.negative(row := matrix[index], row)


HOST = Algebra()


def get_algebra(array: Any) -> Algebra:
    """The algebra that holds `array`."""
    if isinstance(array, np.ndarray):
        return HOST
    return _DEVICE_ALGEBRAS[array.device]


def register_algebra(device: Any, algebra: Algebra) -> None:
    _DEVICE_ALGEBRAS[device] = algebra


_DEVICE_ALGEBRAS: dict[Any, Algebra] = {}
