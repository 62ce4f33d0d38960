"""Refit a PCA on rows drawn with replacement, redoing the centring and the scaling each time.

There are three routes. Tall data is reduced once to the cross-products of bundles of rows, which
each draw adds up. Other dense data is multiplied by the vectors of many draws at once, in a
subspace iteration from the fit's components. Whatever remains is refitted draw by draw.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np

from pcakit.fitting.pca import PcaFit
from pcakit.options import Options
from pcakit.reductions.scaling import ConstantDataError
from pcakit.runtime.arrays import Array
from pcakit.runtime.memory import get_memory_budget
from pcakit.runtime.progress import track_progress
from pcakit.runtime.threads import map_in_threads, split_range
from pcakit.solvers.orthonormal import orthonormalize_columns
from pcakit.solvers.solution import SolverRequest
from pcakit.solvers.solve import describe_job, estimate_full_cost, solve
from pcakit.sources.source import MemorySource

# Takes a draw's index, its eigenvalues, and its eigenvectors as rows.
type DrawCallback = Callable[[int, Array, Array], None]

EXTRA_COMPONENTS = 2  # discarded components that a kept one may have swapped with
RESIDUAL_TOLERANCE = 1e-4  # relative to the eigenvalue
MAX_ITERATIONS = 16
MIN_ITERATION_GAP = 1.8  # last kept eigenvalue over the first outside the iterated subspace
MIN_FLOAT32_RATIO = 1e-2  # last kept eigenvalue over the first, for float32 products
MIN_ROWS_PER_VECTOR = 20  # with fewer, a draw's Gram matrix is quicker than iteration
MIN_BUNDLES, MAX_BUNDLES = 200, 1000
MAX_BUNDLE_BYTES = 200 << 20
CHUNK_CELLS = 1 << 23
BATCH_CELLS = 1 << 16
MAX_PARALLEL_FIT_COST = 3e8  # fits up to this, in the planner's units, run one to a thread


def run_bootstrap(
    fitted: PcaFit, options: Options, draw_count: int, seed: int, callback: DrawCallback
) -> None:
    """Pass each draw's kept components, and the next few, to `callback`, from any thread."""
    with track_progress("Bootstrap", draw_count) as advance:

        def record_draw(draw: int, values: Array, vectors: Array) -> None:
            callback(draw, np.maximum(values, 0), vectors)
            advance(1)

        _Bootstrap(fitted, options, seed, record_draw).run(draw_count)


class _Bootstrap:
    def __init__(self, fitted: PcaFit, options: Options, seed: int, callback: DrawCallback) -> None:
        model = fitted.model
        self.source, self.scaling = fitted.prepared.source, model.scaling
        self.seed, self.callback = seed, callback
        self.kept_count = model.n_components
        self.count = min(model.n_components + EXTRA_COMPONENTS, model.rank)
        self.request = SolverRequest(
            self.scaling.method, self.count, tol=options.tol, memory=options.memory
        )
        self.has_frequencies = options.weight_kind == "frequency"
        last_kept, width = model.eigenvalues[-1], 2 * self.count + 2
        is_gapped = model.rank > width and last_kept > MIN_ITERATION_GAP * model.spectrum[width]
        is_iterated = is_gapped and self.source.n_columns >= 3 * width
        self.start = fitted.solution.leading(width).T if is_iterated else None
        is_well_scaled = last_kept > MIN_FLOAT32_RATIO * model.spectrum[0]
        self.dtype = np.float32 if is_iterated and is_well_scaled else np.float64
        self.unit = float(np.sqrt(model.spectrum[0]))  # Z is divided by it, for float32's range

    def run(self, draw_count: int) -> None:
        source, p = self.source, self.source.n_columns
        row_count = source.n_rows or round(self.scaling.n_samples)
        budget = get_memory_budget(self.request.memory) // 2 // np.dtype(self.dtype).itemsize
        capacity = min(MAX_BUNDLE_BYTES // np.dtype(self.dtype).itemsize, budget) // (p + 1) ** 2
        bundle_count = min(row_count, MAX_BUNDLES, capacity)
        block = source.block if isinstance(source, MemorySource) else None
        has_moment_scaling = not self.scaling.method.uses_range
        is_tall = p <= 2 * row_count and bundle_count >= min(row_count, MIN_BUNDLES)
        if has_moment_scaling and is_tall and not self.has_frequencies:
            sums = self._sum_bundles(bundle_count, bundle_count == row_count)
            batches = split_range(draw_count, np.clip(64 * BATCH_CELLS // p**2, 1, 50))
            map_in_threads(partial(self._draw_bundles, sums), batches)
        elif (
            has_moment_scaling
            and self.start is not None
            and row_count >= MIN_ROWS_PER_VECTOR * self.start.shape[1]
            and block is not None
            and block.is_numpy
            and 2 * block.stored_count <= budget
        ):
            table = np.empty((row_count, p), self.dtype)
            for rows in split_range(row_count, CHUNK_CELLS // p):
                table[rows] = self.scaling.apply(block.take_rows(rows).to_numpy()) / self.unit
            size = np.clip(CHUNK_CELLS // 4 // (max(row_count, p) * self.start.shape[1]), 1, 25)
            draw_rows = partial(self._draw_rows, block.weights, table, table * table)
            map_in_threads(draw_rows, split_range(draw_count, size))
        elif (
            block is not None
            and block.on_host
            and estimate_full_cost(describe_job(source, self.request)) <= MAX_PARALLEL_FIT_COST
        ):
            map_in_threads(self._refit, range(draw_count))
        else:
            for draw in range(draw_count):
                self._refit(draw)

    def _sum_bundles(self, bundle_count: int, is_one_per_row: bool) -> Array:
        """The weighted cross-products of [Z, 1] for each random bundle of rows, in one pass.

        Bundles are as independent as rows are, so drawing them measures the same variation.
        """
        p, row_offset, rng = self.source.n_columns, 0, np.random.default_rng(self.seed)
        sums = np.zeros((bundle_count, p + 1, p + 1), self.dtype)
        for chunk in self.source.iter_chunks():
            for rows in split_range(chunk.n_rows, CHUNK_CELLS // p):
                size = rows.stop - rows.start
                bundles = np.arange(row_offset, row_offset + size)
                if not is_one_per_row:
                    bundles = rng.integers(bundle_count, size=size)
                order = np.argsort(bundles.astype(np.int16), kind="stable")
                block = chunk.block.take_rows(rows.start + order)
                table = np.ones((size, p + 1), self.dtype)
                np.divide(self.scaling.apply(block.to_numpy()), self.unit, out=table[:, :p])
                if block.weights is not None:
                    table *= np.sqrt(block.weights)[:, None]
                for index, part in enumerate(np.split(table, np.bincount(bundles).cumsum()[:-1])):
                    sums[index] += part.T @ part
                row_offset += size
        return sums

    def _draw_bundles(self, sums: Array, batch: slice) -> None:
        size, rng = len(sums), np.random.default_rng([self.seed, 1, batch.start])
        counts = rng.multinomial(size, np.full(size, 1 / size), batch.stop - batch.start)
        totals = (counts.astype(self.dtype) @ sums.reshape(size, -1)).reshape(-1, *sums.shape[1:])
        for span in split_range(len(totals), BATCH_CELLS // sums[0].size):  # each stays in cache
            matrices, last_rows = totals[span, :-1, :-1], totals[span, -1]
            weight_sums, squares = last_rows[:, -1:], np.einsum("bii->bi", matrices)
            means, factors = self._rescale(weight_sums, last_rows[:, :-1], squares)
            matrices = matrices - (weight_sums * means)[:, :, None] * means[:, None]
            matrices *= factors[:, :, None]
            matrices *= factors[:, None]
            values, vectors, converged = self._iterate(matrices.__matmul__, len(matrices))
            if not converged.all():
                values, vectors = np.linalg.eigh(matrices.astype(np.float64, copy=False))
                values, vectors = values[:, ::-1], vectors[:, :, ::-1]
            for index in range(len(matrices)):
                self._report(batch.start + span.start + index, values[index], vectors[index])

    def _draw_rows(self, weights: Array | None, table: Array, squares: Array, batch: slice) -> None:
        draws, (row_count, p) = range(batch.start, batch.stop), table.shape
        drawn = np.array([self._draw_weights(d, weights, row_count) for d in draws], self.dtype)
        means, factors = self._rescale(drawn.sum(axis=1)[:, None], drawn @ table, drawn @ squares)

        def apply_covariances(vectors: Array) -> Array:
            scaled = vectors.mT * factors[:, None]
            scores = (scaled.reshape(-1, p) @ table.T).reshape(len(draws), -1, row_count)
            scores -= scaled @ means[:, :, None]
            scores *= drawn[:, None]
            images = (scores.reshape(-1, row_count) @ table).reshape(len(draws), -1, p)
            return (images * factors[:, None]).mT

        values, vectors, converged = self._iterate(apply_covariances, len(draws))
        for index, draw in enumerate(draws):
            if converged[index]:
                self._report(draw, values[index], vectors[index])
            else:
                self._refit(draw)

    def _rescale(self, weight_sums: Array, sums: Array, squares: Array) -> tuple[Array, Array]:
        """Each draw's centre in Z, and the factors that give Z the draw's scale and divisor."""
        scaling, method = self.scaling, self.scaling.method
        divisors = weight_sums * (1 - 1 / scaling.n_samples)
        means = sums / weight_sums * method.is_centered
        variances = (squares - sums * means) / divisors
        varies = variances * divisors > 1000 * np.finfo(self.dtype).eps * squares
        units = scaling.scale * self.unit
        sds = np.sqrt(np.where(varies, variances, 1)) * units
        scales = [
            method.compute_scale(scaling.center + mean * units, sd, None, scaling.n_samples)
            for mean, sd in zip(means, sds, strict=True)
        ]
        return means, (varies * scaling.scale / scales / np.sqrt(divisors)).astype(self.dtype)

    def _iterate(
        self, apply_matrices: Callable[[Array], Array], size: int
    ) -> tuple[Array, Array, Array]:
        """Subspace iteration on `size` matrices: eigenvalues, eigenvectors as columns, and
        whether each matrix's kept components converged."""
        converged = np.zeros(size, bool)
        if self.start is None:
            return converged, converged, converged
        images = apply_matrices(np.repeat(self.start[None].astype(self.dtype), size, axis=0))
        for _ in range(MAX_ITERATIONS):
            basis = orthonormalize_columns(images)
            images = apply_matrices(basis)
            values, rotation = np.linalg.eigh(basis.mT @ images)
            values, rotation = values[:, ::-1], rotation[:, :, ::-1].copy()
            vectors, images = basis @ rotation, images @ rotation
            residuals = images - vectors * values[:, None]
            norms = np.sqrt(np.einsum("bij,bij->bj", residuals, residuals))
            converged = (norms <= RESIDUAL_TOLERANCE * values)[:, : self.kept_count].all(axis=1)
            if converged.all():
                break
        return values, vectors, converged

    def _report(self, draw: int, values: Array, vectors: Array) -> None:
        values = values[: self.count].astype(np.float64) * self.unit**2
        self.callback(draw, values, vectors[:, : self.count].T)

    def _refit(self, draw: int) -> None:
        """Any kind of data: the drawn weights go into an ordinary fit."""
        with suppress(ConstantDataError):  # a draw of one repeated row has no components
            solution = solve(self.source.map_chunks(partial(self._resample, draw)), self.request)
            count = min(self.count, len(solution.values))
            self.callback(draw, solution.values[:count], solution.leading(count))

    def _resample(self, draw: int, chunk: MemorySource) -> MemorySource:
        weights = self._draw_weights(draw, chunk.block.weights, chunk.n_rows, chunk.first_row)
        drawn = np.flatnonzero(weights)
        block = chunk.block.take_rows(drawn).with_weights(weights[drawn])
        return MemorySource(block, first_row=chunk.first_row)

    def _draw_weights(
        self, draw: int, weights: Array | None, row_count: int, first_row: int = 0
    ) -> Array:
        """A frequency is that many rows to draw from; a survey weight stays with its row."""
        rng = np.random.default_rng([self.seed, 2, draw, first_row])
        weights = np.ones(row_count) if weights is None else weights
        frequencies = weights if self.has_frequencies else 1.0 * (weights > 0)
        if isinstance(self.source, MemorySource):
            counts = rng.multinomial(round(frequencies.sum()), frequencies / frequencies.sum())
        else:  # a chunk cannot know how many draws the others take
            counts = rng.poisson(frequencies)
        return counts * (1.0 if self.has_frequencies else weights)
