"""The leading eigenpairs of a centred kernel matrix, which need not fit in memory."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from pcakit.models.kernel_function import TILE_ROWS, Kernel
from pcakit.runtime.arrays import EPSILON, Array
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.memory import check_memory
from pcakit.runtime.progress import track_progress
from pcakit.runtime.threads import (
    get_thread_count,
    map_in_threads,
    raise_if_cancelled,
    single_blas_thread,
    split_range,
)
from pcakit.solvers import lanczos
from pcakit.solvers.solution import Convergence
from pcakit.solvers.symmetric import LANCZOS_TOL, decompose_leading, should_iterate

MAX_DIRECT_ROWS = 1500  # up to here, the whole matrix is held in float64
MIN_ITERATED_ROWS = 150
MAX_RECOMPUTED_COLUMNS = 300
DIRECT_COPIES = 4  # the matrix, its eigenvectors and LAPACK's workspace
ROUNDING = 4 * EPSILON  # of an eigenvalue, for each unit of the uncentred matrix's size


@dataclass(frozen=True)
class KernelSpectrum:
    values: Array  # of the centred, weighted matrix; positive, largest first
    vectors: Array  # as rows
    images: Array  # the matrix times each: scores that agree with `transform` to rounding
    means: Array  # of each row of the kernel matrix
    total: float  # the sum of all the positive eigenvalues, where known, and else the trace
    complete: bool
    indefinite: bool
    convergence: Convergence


class KernelMatrix:
    """P D K D P, where D holds the roots of the weights and P removes the weighted mean."""

    def __init__(self, kernel: Kernel, rows: Array, weights: Array, budget: int) -> None:
        self.kernel, self.rows, self.weights, self.budget = kernel, rows, weights, budget
        self.size, self.roots = len(rows), np.sqrt(weights)
        self.unit = self.roots / np.linalg.norm(self.roots)

    def compute_spectrum(self, count: int | None, tol: float) -> KernelSpectrum:
        size = self.size
        fits_in_memory = DIRECT_COPIES * 8 * size**2 <= self.budget
        if count and should_iterate(size, count) and (size > MAX_DIRECT_ROWS or not fits_in_memory):
            max_iterations = (
                size / lanczos.get_block_size(count) if fits_in_memory else lanczos.MAX_ITERATIONS
            )
            with suppress(lanczos.StalledError), single_blas_thread():
                return self._solve_iteratively(count, tol, max_iterations)
        job = f"Decomposing the whole kernel matrix of {size:,} rows"
        hint = "Lower {n_components}, or approximate the kernel with {landmarks:1000}"
        check_memory(DIRECT_COPIES * 8 * size**2, self.budget, job, hint)
        return self._solve_directly(count or size)

    def _solve_directly(self, count: int) -> KernelSpectrum:
        is_precomputed = self.kernel.name == "precomputed"
        with np.errstate(over="ignore", invalid="ignore"):
            matrix = np.array(self.rows) if is_precomputed else self.kernel(self.rows, self.rows)
            means = _require_finite(matrix @ self.unit**2)
        diagonal = matrix.diagonal().copy()
        matrix -= means
        matrix -= (means - means @ self.unit**2)[:, None]
        matrix *= self.roots
        matrix *= self.roots[:, None]
        values, vectors = _decompose(matrix, count)
        is_complete = len(values) == self.size
        convergence = Convergence(
            "gram", "the kernel matrix is held whole", 1, None if is_complete else LANCZOS_TOL
        )
        images = vectors[:count] * values[:count, None]
        return self._build_spectrum(values, vectors, images, means, diagonal, convergence)

    def _solve_iteratively(self, count: int, tol: float, max_iterations: float) -> KernelSpectrum:
        """Search in float32, at half the memory and time; then confirm or improve in float64."""
        start, passes = None, 0
        with track_progress("Kernel PCA") as advance:
            # With many variables the kernel costs more than the search, so it is made only once.
            is_computed_once = (
                self.rows.shape[1] > MAX_RECOMPUTED_COLUMNS and 8 * self.size**2 <= self.budget
            )
            if self.kernel.name in ("rbf", "polynomial", "sigmoid") and not is_computed_once:
                float32_tiles = _KernelTiles(self, np.float32, advance)
                with suppress(PcakitError, lanczos.StalledError):  # float32 may overflow
                    start = lanczos.find_leading_eigenpairs(
                        float32_tiles.apply,
                        self.size,
                        count,
                        lanczos.Stopping(tol / 2, noise=2e-8, max_steps=max_iterations),
                    )
                    start = replace(start, values=np.maximum(start.values, 0))
                passes = float32_tiles.passes
                del float32_tiles
            float64_tiles = _KernelTiles(
                self, np.float64, advance, keep_from=0 if start is None else 1
            )
            eigenpairs = lanczos.find_leading_eigenpairs(
                float64_tiles.apply,
                self.size,
                count,
                lanczos.Stopping(tol, max_steps=max_iterations),
                start=start,
            )
        reason = "a few components of a large kernel matrix"
        values = eigenpairs.values[:count]
        is_nonzero = values > self._estimate_noise_floor(float64_tiles.diagonal, values[0])
        residual = float(np.max(eigenpairs.residuals[is_nonzero] / values[is_nonzero], initial=0))
        convergence = Convergence("krylov", reason, passes + float64_tiles.passes, residual)
        images = float64_tiles.compute_images(eigenpairs.vectors)
        return self._build_spectrum(
            values,
            eigenpairs.vectors,
            images,
            float64_tiles.means,
            float64_tiles.diagonal,
            convergence,
        )

    def _estimate_noise_floor(self, diagonal: Array, largest: float) -> float:
        return ROUNDING * max(float(self.weights @ np.abs(diagonal)), largest * self.size**0.5)

    def _build_spectrum(
        self,
        values: Array,
        vectors: Array,
        images: Array,
        means: Array,
        diagonal: Array,
        convergence: Convergence,
    ) -> KernelSpectrum:
        noise = self._estimate_noise_floor(diagonal, values[0])
        if values[-1] < 0 and -values[-1] < 1e-5 * values[0]:  # as from a matrix saved rounded
            noise = max(noise, -2 * values[-1])
        rank = int(np.count_nonzero(values > noise))
        if not rank:
            raise PcakitError(
                f"The {self.kernel} finds every row alike, so there is no variation to analyse.",
                hint="Standardise the data, or choose another {gamma} or {kernel}.",
            )
        trace, positive = float(self.weights @ (diagonal - means)), float(values[:rank].sum())
        complete = rank < len(values)
        total = positive if complete else max(trace, positive)
        indefinite = total - trace > 1e-4 * total or self.kernel.name == "sigmoid"
        return KernelSpectrum(
            values[:rank],
            vectors[:rank],
            images[:rank],
            means,
            total,
            complete,
            indefinite,
            convergence,
        )


class _KernelTiles:
    """The upper triangle in square tiles. Those that the budget has no room for are computed
    again on each pass, as are all of them before pass number `keep_from`."""

    def __init__(
        self,
        matrix: KernelMatrix,
        dtype: type,
        advance: Callable[[float], None],
        keep_from: int = 0,
    ) -> None:
        self.matrix, self.dtype, self.advance, self.keep_from = matrix, dtype, advance, keep_from
        self.is_precomputed = matrix.kernel.name == "precomputed"
        with np.errstate(over="ignore"):
            self.left: Array = matrix.kernel.prepare_left(matrix.rows).astype(dtype, copy=False)
            self.right: Array = matrix.kernel.prepare_right(matrix.rows).astype(dtype, copy=False)
        spans = split_range(matrix.size, TILE_ROWS)
        self.span_pairs = [
            (row_span, column_span)
            for index, row_span in enumerate(spans)
            for column_span in spans[index:]
        ]
        capacity = (
            0 if self.is_precomputed else matrix.budget // 2 // (TILE_ROWS**2 * self.left.itemsize)
        )
        self.stored_count = min(capacity, len(self.span_pairs))
        self.store: Array = np.empty((0, TILE_ROWS**2), dtype)
        self.passes = 0
        self.means, self.diagonal = np.empty(matrix.size), np.empty(matrix.size)

    def apply(self, vectors: Array) -> Array:
        unit, roots = self.matrix.unit, self.matrix.roots
        columns = ((vectors - np.outer(vectors @ unit, unit)) * roots).T
        needs_means = self.passes == 0 and self.dtype is np.float64
        if needs_means:
            columns = np.column_stack([columns, unit**2])
        columns = columns.astype(self.dtype, order="C")
        if self.passes == self.keep_from:  # one large array, which gets large pages
            self.store = np.empty((self.stored_count, TILE_ROWS**2), self.dtype)
        workers = get_thread_count()
        parts = map_in_threads(
            lambda first: self._multiply_tiles(columns, first, workers), range(workers)
        )
        product = _require_finite(np.array(parts, np.float64).sum(axis=0)).T
        if needs_means:
            product, self.means = product[:-1], product[-1].copy()
        self.passes += 1
        self.advance(1)
        product = product * roots
        product -= np.outer(product @ unit, unit)
        if self.passes == 1:
            self.first_pass = (vectors.copy(), product.copy())
        return product

    def compute_images(self, vectors: Array) -> Array:
        """Vectors that converged in one pass are a rotation of its input, so need no new pass."""
        inputs, images = self.first_pass
        return vectors @ inputs.T @ images if self.passes == 1 else self.apply(vectors)

    def _multiply_tiles(self, columns: Array, first: int, step: int) -> Array:
        """Each tile is applied with its transpose too, while it is in cache."""
        total: Array = np.zeros(columns.shape, self.dtype)
        buffer: Array = np.empty(TILE_ROWS**2, self.dtype)
        with np.errstate(over="ignore", invalid="ignore"):
            for index in range(first, len(self.span_pairs), step):
                raise_if_cancelled()
                row_span, column_span = self.span_pairs[index]
                tile = self._get_tile(index, buffer)
                total[row_span] += tile @ columns[column_span]
                if row_span != column_span:
                    total[column_span] += tile.T @ columns[row_span]
                else:
                    self.diagonal[row_span] = tile.diagonal()
        return total

    def _get_tile(self, index: int, buffer: Array) -> Array:
        row_span, column_span = self.span_pairs[index]
        if self.is_precomputed:
            return self.matrix.rows[row_span, column_span]
        left, right = self.left[row_span], self.right[column_span]
        is_stored = index < len(self.store)
        storage = self.store[index] if is_stored else buffer
        tile = storage[: len(left) * len(right)].reshape(len(left), len(right))
        if not is_stored or self.passes == self.keep_from:
            self.matrix.kernel.evaluate(left, right, tile)
        return tile


def _decompose(matrix: Array, count: int) -> tuple[Array, Array]:
    """A kernel's spectrum falls steeply, so Lanczos is faster from a smaller size."""
    size = len(matrix)
    if size >= MIN_ITERATED_ROWS + 16 * count and not should_iterate(size, count):
        steps = size / 2 / lanczos.get_block_size(count)
        stopping = lanczos.Stopping(
            LANCZOS_TOL, EPSILON, steps, check_interval=4, resolves_clusters=True
        )
        with suppress(lanczos.StalledError), single_blas_thread():
            eigenpairs = lanczos.find_leading_eigenpairs(matrix.__rmatmul__, size, count, stopping)
            return eigenpairs.values[:count], eigenpairs.vectors
    return decompose_leading(matrix, count)


def _require_finite(values: Array) -> Array:
    if not np.isfinite(values).all():
        raise PcakitError(
            "The kernel gave values that are infinite or NaN.",
            hint="Standardise the data, or use a smaller {gamma} or {degree}.",
        )
    return values
