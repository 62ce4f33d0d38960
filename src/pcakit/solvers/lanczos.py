"""Block Lanczos with thick restarts: the leading eigenpairs of a symmetric operator.

Vectors are rows throughout, and stay in their algebra; only matrices of the block's width reach the
host. The operator is only ever applied to a block of vectors.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pcakit.backends.algebra import HOST, Algebra
from pcakit.runtime.arrays import EPSILON, START_SEED, Array

MAX_ITERATIONS = 2000
MAX_ORTHOGONALIZATIONS = 8


@dataclass(frozen=True)
class Eigenpairs:
    values: Array  # the requested ones, then rough lower bounds of those that follow
    vectors: Any  # the requested ones
    residuals: Array  # ‖Av − λv‖ of each
    residual_vectors: Any  # Av − λv, by the recurrence


@dataclass(frozen=True)
class Stopping:
    """Stop when ‖Av − λv‖ ≤ tol·λ, or at the relative `noise` of the operator if that is larger."""

    tol: float
    noise: float = EPSILON
    max_steps: float = np.inf  # further steps that cost as much as another method
    check_interval: int = 1  # in steps, where a check costs more than a step
    resolves_clusters: bool = True  # whether the eigenvalues must be far more exact than `tol`


class StalledError(ArithmeticError):
    """Lanczos would cost more than it was allowed."""


def get_block_size(count: int, min_width: int = 8) -> int:
    return max(min_width, 8 if count <= 8 else 16 if count <= 80 else 32)


def get_basis_size(count: int, width: int) -> int:
    return 2 * count + (12 if width <= 32 else 10 if width <= 64 else 5) * width


def find_leading_eigenpairs(
    apply: Callable[[Any], Any],
    size: int,
    count: int,
    stopping: Stopping,
    *,
    start: Eigenpairs | None = None,
    algebra: Algebra = HOST,
    width: int | None = None,
) -> Eigenpairs:
    """`start` is an earlier answer to confirm or improve. Raises StalledError past `max_steps`."""
    width = min(width or get_block_size(count), size)
    max_steps = stopping.max_steps
    while True:
        search = _Search(apply, algebra, size, count, width, start)
        result = search.run(stopping, width, max_steps)
        # A block finds at most its own width of copies of one eigenvalue.
        values = result.values[:count]
        later = values[width - 1 : -1]
        is_repeated = later > values[: len(later)] * (1 - 10 * stopping.tol)
        if (
            start is not None
            or not (is_repeated & (later > 1e3 * stopping.noise * values[0])).any()
        ):
            return result
        width, max_steps = count, max_steps * width / count


class _Search:
    def __init__(
        self,
        apply: Callable[[Any], Any],
        algebra: Algebra,
        size: int,
        count: int,
        width: int,
        start: Eigenpairs | None,
    ) -> None:
        self.apply, self.algebra, self.size, self.count = apply, algebra, size, count
        self.generator = np.random.default_rng(START_SEED)
        self.start_values = np.empty(0) if start is None else start.values
        self.width = width if start is None else max(count, width)
        capacity = min(size, get_basis_size(count, self.width))
        self.basis, self.length = algebra.allocate_zeros(capacity, size), 0
        self.projected = np.zeros((capacity, capacity))
        self.coupled_start = 0  # the next image is orthogonal to the basis vectors before this
        self.unit = 0.0  # divides the operator, so that the squares of its images stay in range
        first = algebra.draw_normal(self.generator, width, size) if start is None else start.vectors
        self.block = self._orthonormalize(algebra.copy(first), 0.0)

    def run(self, stopping: Stopping, reach: int, max_steps: float) -> Eigenpairs:
        algebra, count, next_check = self.algebra, self.count, float(stopping.check_interval)
        capacity = len(self.basis)
        for step in range(1, MAX_ITERATIONS + 1):
            residual_vectors, gram, norm = self._extend()
            length, width = self.length, len(gram)
            is_full = length == self.size or (capacity < self.size and length + width > capacity)
            is_confirming = step == 1 and len(self.start_values) > 0
            if length >= count and (is_full or is_confirming or step >= next_check):
                values, ritz_vectors = algebra.decompose(self.projected[:length, :length])
                # Through the vectors: their Gram matrix would lose the small residuals.
                errors = algebra.combine_rows(
                    ritz_vectors[:count, length - width :], residual_vectors
                )
                residuals = np.sqrt(
                    algebra.to_host(algebra.namespace.linalg.vecdot(errors, errors))
                )
                bounds = self._bound_values(values, count + reach)
                goals = np.maximum(
                    _get_goals(bounds, count, stopping), 8 * stopping.noise * values[0]
                )
                if length == self.size or (residuals <= goals).all():
                    vectors = algebra.combine_rows(ritz_vectors[:count], self.basis[:length])
                    errors *= self.unit
                    return Eigenpairs(bounds * self.unit, vectors, residuals * self.unit, errors)
                remaining = _estimate_steps(values, count, width, float(np.max(residuals / goals)))
                # The estimate errs lowest before the first restart, while it is still rising.
                is_early = length == step * width
                if algebra.on_host:
                    wait = min(remaining // 2, 2 if is_early else MAX_ITERATIONS)
                    next_check = step + max(stopping.check_interval, wait)
                else:  # there a check costs more than a step
                    next_check = step + math.ceil(remaining)
                remaining = min(2.4 * remaining, remaining + 20) if is_early else 1.5 * remaining
                if length >= count + 2 * width and max(remaining, step / 2) > max_steps:
                    break
            next_width = min(width, self.size - length)
            self.block = self._orthonormalize(
                residual_vectors[:next_width], 64 * EPSILON * norm, gram[:next_width, :next_width]
            )
            self.coupled_start = 0 if is_full else length - width
            if is_full:
                kept = min(count + max(count // 2, 3 * self.width), capacity - 2 * self.width)
                self.basis[:kept] = algebra.combine_rows(ritz_vectors[:kept], self.basis[:length])
                self.projected[:kept, :kept] = np.diag(values[:kept])
                self.length = kept
        raise StalledError

    def _extend(self) -> tuple[Any, Array, float]:
        """Add the block to the basis. Return the part of its image that lies outside the basis,
        the Gram matrix of that part, and the size of the part inside."""
        algebra, first = self.algebra, self.length
        self.length += len(self.block)
        self.basis[first : self.length] = self.block
        image = algebra.to_row_major(self.apply(self.block))
        if not self.unit:
            self.unit = math.ldexp(1, math.frexp(float(abs(image).max()))[1])
        image /= self.unit
        coupled = slice(self.coupled_start, self.length)
        inside = algebra.compute_inner_products(image, self.basis[coupled])
        image -= algebra.combine_rows(inside, self.basis[coupled])
        self.projected[first : self.length] = 0
        inside = self.projected[first : self.length, coupled] = algebra.to_host(inside)
        return image, algebra.to_host(image @ image.T), float(np.abs(inside).max())

    def _orthonormalize(self, rows: Any, min_norm: float, gram: Array | None = None) -> Any:
        """Against the basis and each other. Exhausted directions are replaced by random ones."""
        algebra, basis = self.algebra, self.basis[: self.length]
        for attempt in range(MAX_ORTHOGONALIZATIONS):
            if attempt:
                rows -= algebra.combine_rows(algebra.compute_inner_products(rows, basis), basis)
            if attempt or gram is None:
                gram = algebra.to_host(rows @ rows.T)
            deviation = gram - np.eye(len(gram))
            if attempt and np.abs(deviation).max() < 1e-9:  # gram ** -0.5, to first order
                return algebra.asarray(np.eye(len(gram)) - deviation / 2) @ rows
            squares, axes = HOST.decompose(gram)
            norms = np.sqrt(np.maximum(squares, EPSILON * squares[0]))
            if attempt and norms[-1] > 0.5:
                return algebra.asarray((axes.T / norms) @ axes) @ rows
            is_exhausted = norms <= (1e-10 if attempt else min_norm)
            rows = algebra.asarray(axes / np.where(is_exhausted, 1, norms)[:, None]) @ rows
            if exhausted_count := int(is_exhausted.sum()):
                random_rows = algebra.draw_normal(self.generator, exhausted_count, self.size)
                rows[-exhausted_count:] = random_rows / self.size**0.5
        raise StalledError

    def _bound_values(self, values: Array, length: int) -> Array:
        bounds = np.zeros(length)
        bounds[: min(length, len(self.start_values))] = self.start_values[:length] / self.unit
        shared = min(length, len(values))
        bounds[:shared] = np.maximum(bounds[:shared], values[:shared])
        bounds[: self.count] = values[: self.count]
        return bounds


def _get_goals(values: Array, count: int, stopping: Stopping) -> Array:
    """An eigenvalue errs by residual² / gap, so clustered ones need a smaller residual."""
    leading, tol = np.maximum(values[:count], np.finfo(float).tiny), stopping.tol
    if not stopping.resolves_clusters:
        return tol * leading
    gap = np.maximum(leading - values[len(values) - count - 1 : -1], 0) / leading
    return tol * leading * np.clip(np.sqrt(200 * gap), min(max(200 * tol, 1e-3), 1), 1)


def _estimate_steps(values: Array, count: int, width: int, excess: float) -> float:
    """By the Chebyshev bound. Early Ritz values overstate the gap, so this errs low."""
    beyond = values[min(count + width, len(values)) - 1]
    if beyond <= values[-1]:
        return 0.0
    gap = (values[count - 1] - beyond) / (beyond - values[-1])
    return float(np.log(excess) / max(np.arccosh(1 + 2 * gap), 1e-3))
