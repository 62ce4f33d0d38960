"""The products with Z, a tile at a time, for backends with no fused kernel."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pcakit.backends.block import TILE_CELLS, Block, ScaledMatrix, Standardization
from pcakit.backends.precision import check_finite, measure_rounding
from pcakit.runtime.arrays import Array
from pcakit.runtime.threads import (
    VALUES_PER_THREAD,
    get_thread_count,
    map_in_threads,
    split_among_threads,
    split_range,
)

# In standard deviations, for `split_center`. The errors of a sum over all rows average out, and
# scores that are squared need every digit.
MAX_OFFSET: dict[type, float] = {np.float64: 100.0, np.float32: 2.0}
MAX_SUMMED_OFFSET, MAX_SQUARED_OFFSET = 32.0, 3.0
RUN_TILE_COUNT = 32  # a short run keeps float32 sums accurate


@dataclass(frozen=True)
class Centering:
    """A `Standardization` of rows that have been shifted."""

    center: Array
    center_remainder: Array
    factor: Array
    spread: Array
    n_samples: float


def split_center(
    block: Block, scaling: Standardization, dtype: type, max_offset: float
) -> tuple[Array | None, Array]:
    """The centre as a shift to subtract from the values, and an offset to subtract from results.

    The offset is free but costs a factor of mean / sd in accuracy, so columns whose mean is more
    than `max_offset` standard deviations from the origin are shifted.
    """
    center, spread = scaling.center, scaling.spread
    shift = block.choose_shift(center, (np.abs(center) > max_offset * spread) & (spread > 0), dtype)
    return shift, (center if shift is None else center - shift) + scaling.center_remainder


def shift_scaling(scaling: Standardization, offset: Array) -> Centering:
    """The scaling of a copy in which only `offset` is left of the centre."""
    zeros = np.zeros_like(offset)
    return Centering(offset, zeros, scaling.factor, scaling.spread, scaling.n_samples)


def should_use_threads(order: int, length: int) -> bool:
    """Each thread fills a square matrix. Where those would outweigh the data, the product is left
    to the threads of BLAS."""
    return order <= 512 or 2 * order * get_thread_count() <= length


class TiledMatrix(ScaledMatrix):
    def __init__(self, block: Block, scaling: Standardization, dtype: type) -> None:
        self.block, self.scaling, self.dtype = block, scaling, dtype
        self.algebra = block.algebra

    @cached_property
    def factor(self) -> Any:
        return self.algebra.asarray(self.scaling.factor)

    @cached_property
    def summed_center(self) -> tuple[Array | None, Array]:
        max_offset = max(MAX_OFFSET[self.dtype], MAX_SUMMED_OFFSET)
        return split_center(self.block, self.scaling, self.dtype, max_offset)

    def project(self, weights: Array, out: Any) -> None:
        center = split_center(self.block, self.scaling, self.dtype, MAX_OFFSET[self.dtype])
        with np.errstate(over="ignore", invalid="ignore"):
            tiles = self.iter_scores(weights.T, center, out)
            total = sum(scores.sum() for _, scores in tiles)
        check_finite(np.abs([float(total)]), self.block, self.dtype)

    def apply_scatter(self, vectors: Any) -> Any:
        algebra, center = self.algebra, self.summed_center
        total = algebra.allocate_zeros(self.block.n_columns, len(vectors))
        score_sums, run = algebra.allocate_zeros(len(vectors)), None
        # Each tile adds a whole p × b product to the sum, which only many rows repay.
        min_rows = min(256, 64 * TILE_CELLS // self.block.n_columns)
        for number, (tile, scores) in enumerate(self.iter_scores(vectors, center, None, min_rows)):
            if tile.weights is not None:
                scores *= tile.from_host(tile.weights[:, None])
            score_sums += algebra.asarray(scores.sum(0))
            if run is None:
                run = tile.multiply_transposed(scores)
            else:
                run += tile.multiply_transposed(scores)
            if (number + 1) % RUN_TILE_COUNT == 0:
                total, run = total + algebra.asarray(run), None
        if run is not None:
            total += algebra.asarray(run)
        total -= algebra.asarray(center[1])[:, None] * score_sums
        return total.T * self.factor

    def project_scatter(self, vectors: Any) -> Any:
        total = self.algebra.allocate_zeros(len(vectors), len(vectors))
        center = split_center(self.block, self.scaling, self.dtype, MAX_SQUARED_OFFSET)
        for tile, scores in self.iter_scores(vectors, center):
            total += self.algebra.asarray(tile.wrap(scores).compute_cross_products())
        return total

    def iter_scores(
        self, vectors: Any, center: tuple[Array | None, Array], out: Any = None, min_rows: int = 0
    ) -> Iterator[tuple[Block, Any]]:
        """Each shifted tile, and its rows of Z @ vectorsᵀ."""
        block, algebra, (shift, offset) = self.block, self.algebra, center
        matrix = algebra.to_row_major((algebra.asarray(vectors) * self.factor).T, self.dtype)
        mean = algebra.asarray(algebra.asarray(offset) @ matrix, self.dtype)
        min_rows = max(48, min_rows, min(2 * len(vectors), 1024))
        start = 0
        for tile in block.iter_tiles(
            shift, self.dtype, block.get_tile_row_count(2 * TILE_CELLS, min_rows)
        ):
            if not start:
                matrix, mean = tile.from_host(matrix), tile.from_host(mean)
            rows = slice(start, start + tile.n_rows)
            is_in_place = out is not None and (block.on_host or out.dtype is tile.values.dtype)
            scores = tile.multiply(matrix, out[rows] if is_in_place else None)
            scores -= mean
            if out is not None and not is_in_place:
                out[rows] = block.from_host(scores)
            start = rows.stop
            yield tile, scores

    def compute_gram(self) -> tuple[Any, float]:
        n, dtype, scaling = self.block.n_rows, self.dtype, self.scaling

        def sum_slab(slab: slice) -> tuple[Any, float]:
            total, rounding = self.algebra.allocate_zeros(n, n), 0.0
            width = max(min(4 * n, 4096), TILE_CELLS // n)
            for columns, tile, offset in self._iter_column_tiles(slab, width, is_shifted=True):
                if (np.abs(offset) > 64 * np.finfo(dtype).eps * scaling.spread[columns]).any():
                    tile.values -= tile.from_host(offset.astype(dtype))
                if (scaling.factor[columns] != 1).any():
                    tile.values *= tile.from_host(scaling.factor[columns].astype(dtype))
                transposed = tile.transpose()
                total += self.algebra.asarray(transposed.compute_cross_products(), dtype)
                if dtype is np.float32 and not rounding:
                    rounding = measure_rounding(transposed)
            return total, rounding

        parts = self._map_slabs(sum_slab, should_use_threads(n, self.block.n_columns))
        gram = parts[0][0]
        for part, _ in parts[1:]:
            gram += part
        return gram, max(rounding for _, rounding in parts)

    def combine_rows(self, coefficients: Any, is_graded: bool) -> Any:
        algebra, scaling, dtype = self.algebra, self.scaling, self.dtype
        result = algebra.allocate_zeros(len(coefficients), self.block.n_columns)
        left = algebra.asarray(coefficients, dtype)
        sums = algebra.to_host(algebra.asarray(left).sum(1))
        negligible = 0.0 if is_graded else 1e-12 * float(abs(left).max())
        is_far = np.abs(scaling.center) > MAX_OFFSET[dtype] * scaling.spread
        is_shifted = is_graded or bool(is_far.any())
        width = max(min(4 * len(left), 1024), 2 * TILE_CELLS // self.block.n_rows, 128)

        def fill_slab(slab: slice) -> None:
            for columns, tile, offset in self._iter_column_tiles(slab, width, is_shifted):
                part = result[:, columns]
                if tile.on_host and dtype is np.float64:
                    np.matmul(left, tile.values, out=part)
                else:
                    product = tile.multiply_transposed(tile.from_host(left.T))
                    part[...] = algebra.asarray(product, dtype).T
                # The vectors of a centred matrix sum to nearly zero, so this is seldom needed.
                spread = np.where(scaling.spread[columns] > 0, scaling.spread[columns], np.inf)
                if np.abs(sums).max() * np.abs(offset / spread).max() > negligible:
                    algebra.add_outer(part, -sums, offset)
                if (scaling.factor[columns] != 1).any():
                    part *= factor[columns]

        factor = self.factor
        self._map_slabs(fill_slab, is_threaded=True)
        return result

    @cached_property
    def column_major(self) -> Block:
        return self.block.to_column_major()

    def _map_slabs[Result](
        self, function: Callable[[slice], Result], is_threaded: bool
    ) -> list[Result]:
        block = self.column_major
        is_threaded = is_threaded and block.on_host
        max_count = block.n_rows * block.n_columns // VALUES_PER_THREAD if is_threaded else 1
        return map_in_threads(function, split_among_threads(block.n_columns, max_count))

    def _iter_column_tiles(
        self, slab: slice, width: int, is_shifted: bool
    ) -> Iterator[tuple[slice, Block, Array]]:
        """The columns' indices, their values, and the part of the centre that is still in them.
        Shifted tiles are copies, which may be written to."""
        block, center = self.column_major, self.scaling.center
        if not block.on_host:
            width = max(
                width, block.get_tile_row_count(TILE_CELLS, 1) * len(center) // block.n_rows
            )
        for local in split_range(slab.stop - slab.start, width):
            columns = slice(slab.start + local.start, slab.start + local.stop)
            part = block.take_columns(columns).to_dense()
            shift = part.choose_shift(center[columns], np.array([is_shifted]), self.dtype)
            offset = center[columns] - (0 if shift is None else shift)
            tile = next(part.iter_tiles(shift, self.dtype, part.n_rows))
            yield columns, tile, offset + self.scaling.center_remainder[columns]
