"""A kernel: the similarity of each row of one table to each row of another."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.threads import map_in_threads, split_range

TILE_ROWS = 384  # a square of these in float32 stays in a core's cache
GAMMA_SAMPLE_SIZE = 1000  # sample size for estimating gamma


@dataclass(frozen=True)
class Kernel:
    name: str
    gamma: float | None = None
    degree: float = 3
    coef0: float = 1.0
    function: Callable[[Array, Array], Any] | None = None  # of two tables, if named "callable"

    @property
    def is_explicit(self) -> bool:
        """Whether it is the dot product of `prepare_left` rows, so that ordinary PCA applies."""
        return self.name in ("linear", "cosine")

    def __call__(self, first: Array, second: Array) -> Array:
        return self.evaluate(self.prepare_left(first), self.prepare_right(second))

    def prepare_left(self, rows: Array) -> Array:
        """Rows in the form that `evaluate` takes first."""
        if self.name == "cosine":
            length = np.linalg.norm(rows, axis=1, keepdims=True)
            return rows / np.where(length > 0, length, 1)
        if self.name == "rbf":
            return np.column_stack([rows, np.einsum("ij,ij->i", rows, rows), np.ones(len(rows))])
        if self.name in ("polynomial", "sigmoid"):
            return np.column_stack([rows, np.ones(len(rows))])
        return rows

    def prepare_right(self, rows: Array) -> Array:
        """The constants are extra columns, so that one product gives the kernel's argument."""
        ones, gamma = np.ones(len(rows)), self.gamma or 0.0
        if self.name == "rbf":
            return gamma * np.column_stack([2 * rows, -ones, -np.einsum("ij,ij->i", rows, rows)])
        if self.name in ("polynomial", "sigmoid"):
            return np.column_stack([gamma * rows, self.coef0 * ones])
        return self.prepare_left(rows)

    def evaluate(self, left: Array, right: Array, out: Array | None = None) -> Array:
        if self.function is not None:
            return np.positive(self.function(left, right), out=out, dtype=np.float64)
        values = np.matmul(left, right.T, out=out)
        if self.name == "rbf":
            if values.dtype == np.float32:  # subnormal results would slow every later product
                np.maximum(values, -50, out=values)
            np.exp(values, out=values)
        elif self.name == "sigmoid":
            np.tanh(values, out=values)
        elif self.name == "polynomial" and self.degree == 3:
            values *= values * values  # pow() is many times slower
        elif self.name == "polynomial":
            values **= self.degree
        return values

    def multiply(self, rows: Array, basis: Array, matrix: Array) -> Array:
        """kernel(rows, basis) @ matrix, without ever holding the kernel's whole matrix."""
        right, result = self.prepare_right(basis), np.zeros((len(rows), matrix.shape[1]))

        def fill_rows(span: slice) -> None:
            left = self.prepare_left(rows[span])
            for basis_span in split_range(len(basis), TILE_ROWS**2 // len(left)):
                result[span] += self.evaluate(left, right[basis_span]) @ matrix[basis_span]

        map_in_threads(
            fill_rows, split_range(len(rows), max(TILE_ROWS, TILE_ROWS**2 // len(basis)))
        )
        return result

    def __str__(self) -> str:
        names = {
            "rbf": ("gamma",),
            "sigmoid": ("gamma", "coef0"),
            "polynomial": ("degree", "gamma", "coef0"),
        }.get(self.name, ())
        parameters = ", ".join(f"{name} {getattr(self, name):.4g}" for name in names)
        return f"{self.name} kernel" + (f" ({parameters})" if parameters else "")


def estimate_gamma(name: str, rows: Array) -> float:
    """For rbf, the mean of 1 / squared distance at its 10% and 90% quantiles: near the median's
    in many dimensions, and narrower in few, where it must resolve shapes such as rings.
    For the others, what makes the mean dot product of a row with itself 1."""
    squares = np.einsum("ij,ij->i", rows, rows)
    if name != "rbf":
        return float(1 / (squares.mean() or 1))
    squared_distances = (squares[:, None] + squares - 2 * rows @ rows.T)[
        np.triu_indices(len(rows), 1)
    ]
    squared_distances = squared_distances[
        squared_distances > 1e-12 * squares.mean()
    ]  # duplicate rows are ignored
    return (
        float(np.mean(1 / np.quantile(squared_distances, [0.1, 0.9])))
        if len(squared_distances)
        else 1.0
    )


def wrap_kernel_function(function: Callable[[Array, Array], Any], rows: Array) -> Kernel:
    """A user's function, which takes either two tables or two single rows."""
    # The sizes differ from each other and from the row length, so the shape is unambiguous.
    first_count, second_count = (2, 3) if rows.shape[1] > 3 else (4, 5)
    first, second = (rows[np.arange(count) % len(rows)] for count in (first_count, second_count))
    try:
        if np.shape(function(first, second)) == (first_count, second_count):
            return Kernel("callable", function=function)
    except (ValueError, TypeError, IndexError):
        pass
    if np.size(function(rows[0], rows[0])) != 1:
        raise PcakitError(
            "The kernel function must give one number for two rows, or for two tables a matrix "
            "with a row for each row of the first and a column for each row of the second."
        )
    return Kernel("callable", function=_PairwiseKernel(function))


@dataclass(frozen=True)
class _PairwiseKernel:
    function: Callable[[Array, Array], Any]

    def __call__(self, first: Array, second: Array) -> Array:
        values = [self.function(row, other_row) for row in first for other_row in second]
        return np.reshape(values, (len(first), len(second)))
