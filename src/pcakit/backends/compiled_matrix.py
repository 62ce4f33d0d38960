"""The products with Z through the Numba kernels, 16 vectors at a time."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from pcakit.backends.block import Block, Standardization
from pcakit.backends.kernels import dense, sparse
from pcakit.backends.kernels.groups import get_group_size
from pcakit.backends.kernels.lanes import LANE_COUNT, allocate_panels
from pcakit.backends.precision import check_finite
from pcakit.backends.tiled_matrix import MAX_OFFSET, TiledMatrix, split_center
from pcakit.runtime.arrays import Array
from pcakit.runtime.threads import split_range

CALL_VALUES = 1 << 23  # between checks for cancellation
SHIFTED_CALL_VALUES = 1 << 20  # which are copied
MAX_SCORED_ROWS = 1 << 12  # whose scores stay in cache
MIN_GROUP_ROWS = 6  # fewer leave the multipliers waiting for memory
BAND_BYTES = 1 << 18  # of a panel, which then stays in a second-level cache
BAND_ROWS = 64  # whose values stay in cache while each band is visited


def get_kernel_weights(block: Block) -> Array:
    return np.empty(0) if block.weights is None else np.ascontiguousarray(block.weights)


def get_sparse_arrays(block: Block) -> tuple[Array, Array, Array]:
    matrix = block.values
    return matrix.data, matrix.indices.view(f"u{matrix.indices.itemsize}"), matrix.indptr


class CompiledMatrix(TiledMatrix):
    def __init__(self, block: Block, scaling: Standardization, dtype: type) -> None:
        super().__init__(block, scaling, dtype)
        self.buffers: dict[str, Array] = {}

    def get_panels(self, name: str, panel_count: int, row_count: int, dtype: type) -> Array:
        """`allocate_panels`, reused between passes: with few values in a column, faulting in new
        pages takes longer than the products."""
        if len(self.buffers.get(name, ())) != panel_count:
            self.buffers[name] = allocate_panels(panel_count, row_count, dtype)
        return self.buffers[name]

    @abstractmethod
    def accumulate_scatter(self, tile: Block, *arguments: Array) -> None: ...

    def apply_scatter(self, vectors: Any) -> Any:
        shift, offset = self.summed_center
        panels, offsets = self.pack_panels(vectors, offset)
        p = self.block.n_columns
        run = self.get_panels("run", 1, p + 1, self.dtype)[0]
        totals = self.get_panels("totals", len(panels), p + 1, np.float64)
        totals.fill(0)
        for tile in self.iter_call_tiles(shift, self.block.n_rows):
            weights = get_kernel_weights(tile)
            for panel, panel_offset, total in zip(panels, offsets, totals, strict=True):
                self.accumulate_scatter(tile, weights, panel, panel_offset, run, total)
        images = np.empty((len(vectors), p))
        for rows, total in zip(split_range(len(vectors), LANE_COUNT), totals, strict=True):
            dense.unpack_images(total, offset, self.factor, images[rows])
        return images

    def pack_panels(self, vectors: Array, offset: Array) -> tuple[Array, Array]:
        """(vectors · factor)ᵀ in panels, and the scores that the `offset` of the rows adds."""
        groups = split_range(len(vectors), LANE_COUNT)
        panels = self.get_panels("panels", len(groups), self.block.n_columns, self.dtype)
        offsets = allocate_panels(len(groups), 1, self.dtype)
        for rows, panel, panel_offset in zip(groups, panels, offsets, strict=True):
            group = np.ascontiguousarray(vectors[rows])
            dense.pack_vectors(group, offset, self.factor, panel, panel_offset)
        return panels, offsets

    def iter_call_tiles(self, shift: Array | None, max_rows: int) -> Iterator[Block]:
        """Unshifted values are converted by the kernel, as it loads them."""
        block = self.block
        is_stored = shift is None and block.values.dtype.char in "fd"
        value_count = max(CALL_VALUES if is_stored else SHIFTED_CALL_VALUES, 256 * block.n_columns)
        row_count = max(value_count * block.n_rows // max(block.stored_count, 1), 1)
        dtype = block.values.dtype.type if is_stored else self.dtype
        return block.iter_tiles(shift, dtype, min(row_count, max_rows))


class CompiledDenseMatrix(CompiledMatrix):
    @staticmethod
    def beats_blas(dtype: type) -> bool:
        return get_group_size(np.dtype(dtype).itemsize) >= MIN_GROUP_ROWS

    def accumulate_scatter(self, tile: Block, *arguments: Array) -> None:
        scores = allocate_panels(1, get_group_size(np.dtype(self.dtype).itemsize), self.dtype)[0]
        dense.accumulate_scatter(tile.values, scores, *arguments)


class CompiledSparseMatrix(CompiledMatrix):
    def accumulate_scatter(self, tile: Block, *arguments: Array) -> None:
        scores = allocate_panels(1, BAND_ROWS, self.dtype)[0]
        # Bands pay only where the rows of a group share columns.
        is_banded = BAND_ROWS * tile.stored_count > tile.n_rows * tile.n_columns
        band_count = tile.n_columns * scores[0].nbytes // BAND_BYTES + 1 if is_banded else 1
        bounds = np.empty((band_count + 1, BAND_ROWS), np.int64)
        sparse.accumulate_scatter(*get_sparse_arrays(tile), scores, bounds, *arguments)

    def project(self, weights: Array, out: Any) -> None:
        shift, offset = split_center(self.block, self.scaling, self.dtype, MAX_OFFSET[self.dtype])
        panels, offsets = self.pack_panels(weights.T, offset)
        groups = split_range(weights.shape[1], LANE_COUNT)
        scores, start = allocate_panels(1, MAX_SCORED_ROWS, self.dtype)[0], 0
        bounds = np.empty((2, MAX_SCORED_ROWS), np.int64)
        for tile in self.iter_call_tiles(shift, MAX_SCORED_ROWS):
            for columns, panel, panel_offset in zip(groups, panels, offsets, strict=True):
                sparse.compute_scores(*get_sparse_arrays(tile), panel, panel_offset, scores, bounds)
                part = out[start : start + tile.n_rows, columns]
                part[...] = scores[: tile.n_rows, : part.shape[1]]
            start += tile.n_rows
        with np.errstate(over="ignore", invalid="ignore"):
            check_finite(np.abs([out.sum()]), self.block, self.dtype)
