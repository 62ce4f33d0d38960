"""A block of SciPy sparse rows. Zeros stay implicit."""

from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
from scipy import sparse

from pcakit.backends.block import Block, CellTest, ScaledMatrix, Standardization, Sums, SumsRequest
from pcakit.backends.costs import SPARSE_COSTS, Costs
from pcakit.backends.dense import DenseBlock
from pcakit.backends.precision import check_finite
from pcakit.backends.tiled_matrix import MAX_OFFSET, TiledMatrix, shift_scaling, split_center
from pcakit.backends.tiled_sums import estimate_shift, find_low_minima, sum_tiles
from pcakit.runtime.arrays import Array
from pcakit.runtime.threads import raise_if_cancelled

TILE_VALUES = 1 << 20
DENSE_TILE_CELLS = 1 << 22
SPARSE_PRODUCT_DENSITY = 0.04  # above this, BLAS on dense tiles beats the sparse product
COMPILED_PRODUCT_DENSITY = 0.12  # the same for the compiled product


def create_sparse_block(matrix: Any) -> "SparseBlock":
    """Any SciPy format as canonical CSR, sharing the input's arrays where they already are."""
    rows = matrix.tocsr()
    rows = _create_view(sparse.csr_array, rows.shape, rows.data, rows.indices, rows.indptr)
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    return SparseBlock(rows)


def _create_view(
    container: Any, shape: tuple[int, int], data: Array, indices: Array, starts: Array
) -> Any:
    """SciPy's constructor copies arrays that are a small part of a larger one; this does not."""
    matrix = container(shape, dtype=data.dtype)
    matrix.data, matrix.indices, matrix.indptr = data, indices, starts
    return matrix


class SparseBlock(Block):
    __slots__ = ()
    is_sparse = True

    @property
    def stored_count(self) -> int:
        return int(self.values.indptr[-1])

    @property
    def costs(self) -> Costs:
        return SPARSE_COSTS

    def compute_sums(self, request: SumsRequest) -> Sums:
        is_dense = self.stored_count > COMPILED_PRODUCT_DENSITY * self.n_rows * self.n_columns
        if not request.is_compiled or request.with_span or (request.with_scatter and is_dense):
            return sum_tiles(self, request)
        from pcakit.backends.compiled_matrix import get_kernel_weights, get_sparse_arrays
        from pcakit.backends.kernels import sparse as kernels

        shift, p = estimate_shift(self, request), self.n_columns
        result = Sums(np.zeros(p) if shift is None else shift, np.zeros(p), np.zeros(p))
        upper = np.zeros((p, p) if request.with_scatter else (0, 0))
        dtype = np.float32 if shift is None and self.values.dtype == np.float32 else np.float64
        for tile in self.iter_tiles(shift, dtype, self.get_tile_row_count(0, 0)):
            arrays = *get_sparse_arrays(tile), get_kernel_weights(tile)
            kernels.accumulate_columns(*arrays, result.sums, result.squares)
            if request.with_scatter:
                kernels.accumulate_cross_products(*arrays, upper)
        check_finite(result.squares, self, np.float64)
        if request.with_scatter:
            result.scatter = upper + upper.T
            np.fill_diagonal(result.scatter, result.squares)
        result.minima = find_low_minima(self)
        return result

    def standardize(
        self, scaling: Standardization, dtype: type, is_compiled: bool = False
    ) -> ScaledMatrix:
        if not is_compiled:
            return TiledMatrix(self, scaling, dtype)
        from pcakit.backends.compiled_matrix import CompiledSparseMatrix

        return CompiledSparseMatrix(self, scaling, dtype)

    def prepare_search(self, scaling: Standardization, is_compiled: bool) -> ScaledMatrix:
        shift, offset = split_center(self, scaling, np.float64, MAX_OFFSET[np.float32])
        compact = next(self.iter_tiles(shift, np.float32, self.n_rows))
        return compact.standardize(shift_scaling(scaling, offset), np.float32, is_compiled)

    def replace_missing(self, replacements: Array) -> Self:
        data = self.values.data.copy()
        data[np.isnan(data)] = replacements
        return self.with_data(data)

    def map_stored(self, function: Callable[[Any], Any]) -> Self:
        data = self.values.data
        dtype = np.float32 if data.dtype == np.float32 else np.float64
        return self.with_data(function(data.astype(dtype, copy=False)).astype(dtype, copy=False))

    def scale_rows(self, factors: Any) -> Self:
        return self.map_stored(lambda data: data * factors.repeat(np.diff(self.values.indptr)))

    def compute_minimum(self) -> float:
        return float(self.values.data.min(initial=0))

    def with_data(self, data: Array) -> Self:
        matrix = self.values
        changed = _create_view(type(matrix), matrix.shape, data, matrix.indices, matrix.indptr)
        return type(self)(changed, self.weights)

    def take_rows(self, rows: slice | Array) -> Self:
        if not isinstance(rows, slice):
            return super().take_rows(rows)
        first, last, _ = rows.indices(self.n_rows)
        starts = self.values.indptr[first : last + 1]
        span = slice(starts[0], starts[-1])
        data, indices = self.values.data[span], self.values.indices[span]
        shape = (last - first, self.n_columns)
        weights = None if self.weights is None else self.weights[rows]
        return type(self)(
            _create_view(sparse.csr_array, shape, data, indices, starts - starts[0]), weights
        )

    def to_column_major(self) -> "SparseBlock":
        return SparseBlock(self.values.tocsc(), self.weights)

    def wrap(self, matrix: Any) -> Block:
        return DenseBlock(matrix, self.weights)

    def transpose(self) -> Self:
        return type(self)(self.values.T.tocsr())

    def to_dense(self) -> Block:
        return self.wrap(self.values.toarray())

    def _match_cells(self, test: CellTest) -> tuple[Array, ...]:
        cells = self.values.tocoo()
        return tuple(indices[test(cells.data)] for indices in cells.coords)

    def to_numpy(self) -> Array:
        return self.values.toarray().astype(np.float64, copy=False)

    def choose_shift(self, center: Array, is_far: Array, dtype: type) -> Array | None:
        """A column far from the origin is mostly filled already, so only those are shifted."""
        return super().choose_shift(np.where(is_far, center, 0), is_far, dtype)

    def get_tile_row_count(self, cell_count: int, min_rows: int) -> int:
        # Each tile gives results as long as a row, so it must hold many more values than that.
        values = max(TILE_VALUES, 64 * self.n_columns)
        return max(1, min(values * self.n_rows // max(self.stored_count, 1), TILE_VALUES // 4))

    def iter_tiles(self, shift: Array | None, dtype: type, n_rows: int) -> Iterator["SparseBlock"]:
        for start in range(0, self.n_rows, n_rows):
            raise_if_cancelled()
            tile = self.take_rows(slice(start, start + n_rows))
            if shift is not None:
                ones = sparse.csr_array(np.ones((tile.n_rows, 1)))
                tile.values = tile.values - ones @ sparse.csr_array(shift[None])
            yield tile.with_data(tile.values.data.astype(dtype, copy=False))

    def multiply_transposed(self, matrix: Any) -> Any:
        rows = self.values
        return (
            _create_view(sparse.csc_array, rows.shape[::-1], rows.data, rows.indices, rows.indptr)
            @ matrix
        )

    def square(self) -> "SparseBlock":
        return self.with_data(np.square(self.values.data))

    def sum_squares(self, weights: Any) -> Array:
        return self.square().multiply_transposed(weights)

    def compute_cross_products(self) -> Any:
        if self.stored_count < SPARSE_PRODUCT_DENSITY * self.n_rows * self.n_columns:
            values = self.values
            weighted = values if self.weights is None else sparse.diags_array(self.weights) @ values
            return (values.T.tocsr() @ weighted).toarray()
        step = max(DENSE_TILE_CELLS // self.n_columns, 1024)
        total = np.zeros((self.n_columns, self.n_columns))
        for start in range(0, self.n_rows, step):
            part = self.take_rows(slice(start, start + step))
            total += DenseBlock(part.values.toarray(), part.weights).compute_cross_products()
        return total

    def compute_extremes(self) -> tuple[Array, Array]:
        low, high = self.values.min(axis=0), self.values.max(axis=0)
        return low.toarray().ravel(), high.toarray().ravel()
