"""A block of dense NumPy rows."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from pcakit.backends import tall_products
from pcakit.backends.block import LOW_VALUE, Block, ScaledMatrix, Standardization, Sums, SumsRequest
from pcakit.backends.costs import DENSE_COSTS, Costs
from pcakit.backends.precision import check_finite
from pcakit.backends.tiled_matrix import MAX_OFFSET, TiledMatrix, shift_scaling, split_center
from pcakit.backends.tiled_sums import estimate_shift, sum_tiles
from pcakit.runtime.arrays import Array
from pcakit.runtime.threads import raise_if_cancelled

MIN_BROADCAST_LENGTH = 1024  # NumPy broadcasts slowly over much shorter rows


class DenseBlock(Block):
    __slots__ = ()

    @property
    def costs(self) -> Costs:
        return DENSE_COSTS

    def compute_sums(self, request: SumsRequest) -> Sums:
        values = self.values
        is_plain = not (request.with_scatter or request.with_span) and self.weights is None
        if not (request.is_compiled and is_plain and self._suits_kernels()):
            return sum_tiles(self, request)
        from pcakit.backends.kernels.dense import accumulate_columns

        shift, p = estimate_shift(self, request), self.n_columns
        result = Sums(np.zeros(p) if shift is None else shift, np.zeros(p), np.zeros(p))
        minima = np.full(p, np.inf)
        accumulate_columns(values, result.shift, result.sums, result.squares, minima)
        check_finite(result.squares, self, np.float64)
        result.minima = minima if minima.min() <= LOW_VALUE else None
        return result

    def standardize(
        self, scaling: Standardization, dtype: type, is_compiled: bool = False
    ) -> ScaledMatrix:
        if is_compiled and self.values.flags.c_contiguous:
            from pcakit.backends.compiled_matrix import CompiledDenseMatrix

            if CompiledDenseMatrix.beats_blas(dtype):
                return CompiledDenseMatrix(self, scaling, dtype)
        return TiledMatrix(self, scaling, dtype)

    def prepare_search(self, scaling: Standardization, is_compiled: bool) -> ScaledMatrix:
        """Values of eight bytes are copied at half their size. Smaller ones are converted a tile
        at a time, because a copy would be as large as the input."""
        if self.itemsize < 8:
            return super().prepare_search(scaling, is_compiled)
        shift, offset = split_center(self, scaling, np.float64, MAX_OFFSET[np.float32])
        is_compiled_copy = is_compiled and self.values.dtype == np.float64
        order: Any = "F" if self._is_column_major() and not is_compiled_copy else "C"
        copy = np.empty(self.values.shape, np.float32, order)
        if is_compiled_copy:
            from pcakit.backends.kernels import dense as kernels

            copy_rows = (
                kernels.subtract_columns if self._is_column_major() else kernels.subtract_rows
            )
            copy_rows(self.values, np.zeros_like(offset) if shift is None else shift, copy)
        else:
            self.subtract_into(shift, copy)
        return self.wrap(copy).standardize(shift_scaling(scaling, offset), np.float32, is_compiled)

    def _suits_kernels(self) -> bool:
        return self.values.flags.c_contiguous and self.values.dtype in (np.float32, np.float64)

    def _is_column_major(self) -> bool:
        return abs(self.values.strides[0]) < abs(self.values.strides[1])

    def replace_missing(self, replacements: Array) -> Self:
        values = np.array(self.values)
        values[np.isnan(values)] = replacements
        return type(self)(values, self.weights)

    def wrap(self, matrix: Any) -> "DenseBlock":
        return DenseBlock(matrix, self.weights)

    def to_numpy(self) -> Array:
        return np.asarray(self.values, dtype=np.float64)

    def get_tile_row_count(self, cell_count: int, min_rows: int) -> int:
        if self.values.strides[0] < self.values.strides[1]:
            min_rows = max(min_rows, min(2048, 8 * cell_count // max(self.n_columns, 1)), 256)
        row_count = max(cell_count // max(self.n_columns, 1), min_rows)
        # A multiple of a large power of two splits evenly in `tall_products`.
        return row_count + -row_count % (1 << max(row_count.bit_length() - 3, 0))

    def iter_tiles(self, shift: Array | None, dtype: type, n_rows: int) -> Iterator["DenseBlock"]:
        values = self.values
        in_place = shift is None and values.dtype == dtype and _is_blas_compatible(values)
        if not in_place:
            shape = (min(n_rows, self.n_rows), self.n_columns)
            buffer: Array = np.empty(shape, dtype, order="F" if self._is_column_major() else "C")
            subtract = _Subtraction(shift, values.dtype, buffer.dtype, shape[0])
        for start in range(0, self.n_rows, n_rows):
            raise_if_cancelled()
            tile = self.take_rows(slice(start, start + n_rows))
            if not in_place:
                tile.values = subtract(tile.values, buffer[: tile.n_rows])
            yield tile

    def subtract_into(self, shift: Array | None, out: Array) -> Array:
        """The rows minus `shift`, written to `out`."""
        return _Subtraction(shift, self.values.dtype, out.dtype, self.n_rows)(self.values, out)

    def subtract(self, shift: Array) -> Array:
        """A small block minus `shift`, as a new float64 array."""
        if self.values.dtype == np.float64:
            return np.subtract(self.values, shift, order="F")  # columns are the long axis
        return self.subtract_into(shift, np.empty(self.values.shape))

    def multiply(self, matrix: Any, out: Any = None) -> Any:
        return tall_products.multiply_rows(self.values, matrix, out)

    def multiply_transposed(self, matrix: Any) -> Any:
        return tall_products.multiply_transposed(self.values, matrix)

    def compute_cross_products(self) -> Any:
        values = self.values
        if self.weights is not None:
            values = values * np.sqrt(self.weights)[:, None]
        return tall_products.compute_cross_products(values)

    def sum_columns(self, weights: Any) -> Array:
        if self.weights is None:
            return tall_products.sum_columns(self.values, weights)
        return np.einsum("i,ij->j", weights, self.values)

    def sum_squares(self, weights: Any) -> Array:
        if self.weights is None:
            return np.einsum("ij,ij->j", self.values, self.values)
        return np.einsum("i,ij,ij->j", weights, self.values, self.values)

    def compute_extremes(self) -> tuple[Array, Array]:
        return self.compute_minima(), tall_products.reduce_columns(np.maximum, self.values)

    def compute_minima(self) -> Array:
        return tall_products.reduce_columns(np.minimum, self.values)


def _is_blas_compatible(values: Array) -> bool:
    low, high = sorted(values.strides)
    return low == values.itemsize and high >= low and values.flags.aligned


class _Subtraction:
    """values − shift into an array of floats, set up once for many tiles."""

    def __init__(
        self, shift: Array | None, input_dtype: Any, output_dtype: Any, n_rows: int
    ) -> None:
        self.shift, self.repeat_count, self.converts_first = shift, 1, False
        if shift is None:
            return
        is_int64 = input_dtype.kind in "iu" and input_dtype.itemsize == 8
        self.exceeds_mantissa = is_int64 and np.abs(shift).max() > 2.0**52
        if np.can_cast(input_dtype, output_dtype):
            self.converts_first = input_dtype != output_dtype and not self.exceeds_mantissa
            shift = self.shift = shift.astype(output_dtype, copy=False)
        self.repeat_count = max(min(MIN_BROADCAST_LENGTH // len(shift), n_rows // 8), 1)
        self.repeated = np.tile(shift, self.repeat_count) if self.repeat_count > 1 else shift

    def __call__(self, values: Array, out: Array) -> Array:
        if self.shift is None:
            out[...] = values
            return out
        if self.exceeds_mantissa:  # the high and the low bits are converted separately
            low = values.dtype.type(2047)
            return np.add(np.subtract(values & ~low, self.shift, out=out), values & low, out=out)
        if self.converts_first:  # NumPy would convert through a buffer, which is slower
            out[...] = values
            values = out
        is_flat = self.repeat_count > 1 and values.flags.c_contiguous and out.flags.c_contiguous
        split = len(out) // self.repeat_count * self.repeat_count if is_flat else 0
        if split:
            shape = (-1, len(self.repeated))
            np.subtract(values[:split].reshape(shape), self.repeated, out[:split].reshape(shape))
        if split < len(out):
            np.subtract(values[split:], self.shift, out[split:])
        return out
