"""A sparse CSR tensor on a PyTorch device. Zeros stay implicit, and products are in float64."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np
import torch

from pcakit.backends.block import Block, CellTest, ScaledMatrix, Standardization, Sums, SumsRequest
from pcakit.backends.costs import SPARSE_COSTS, SPARSE_GPU_COSTS, Costs
from pcakit.backends.device.algebra import copy_to_host
from pcakit.backends.device.dense import DeviceBlock
from pcakit.backends.tiled_matrix import TiledMatrix, shift_scaling, split_center
from pcakit.backends.tiled_sums import sum_tiles
from pcakit.runtime.arrays import Array
from pcakit.runtime.threads import split_range

TILE_VALUES = 1 << 27
DENSE_TILE_CELLS = 1 << 25


def build_csr_tensor(starts: Any, indices: Any, data: Any, shape: tuple[int, int]) -> Any:
    with warnings.catch_warnings(action="ignore"):  # PyTorch announces that CSR is in beta
        return torch.sparse_csr_tensor(
            starts.to(indices.dtype),
            indices,
            data,
            shape,
            device=data.device,
            check_invariants=False,
        )


def convert_to_csr(tensor: Any) -> Any:
    """Any sparse layout as CSR, with duplicate entries summed."""
    if tensor.layout == torch.sparse_csr:
        return tensor
    with warnings.catch_warnings(action="ignore"):
        return tensor.to_sparse_coo().coalesce().to_sparse_csr()


class SparseDeviceBlock(DeviceBlock):
    __slots__ = ("_transposed",)
    is_sparse = True

    def __init__(self, values: Any, weights: Array | None = None) -> None:
        super().__init__(values, weights)
        self._transposed: Any = None

    @property
    def data(self) -> Any:
        return self.values.values()

    @property
    def stored_count(self) -> int:
        return len(self.data)

    @property
    def costs(self) -> Costs:
        return SPARSE_COSTS if self.values.is_cpu else SPARSE_GPU_COSTS

    def with_data(self, data: Any) -> Self:
        matrix = self.values
        changed = build_csr_tensor(matrix.crow_indices(), matrix.col_indices(), data, matrix.shape)
        return type(self)(changed, self.weights)

    def map_stored(self, function: Callable[[Any], Any]) -> Self:
        data = self.data
        return self.with_data(function(data if data.dtype == torch.float32 else data.double()))

    def scale_rows(self, factors: Any) -> Self:
        return self.map_stored(lambda data: (data * factors[self.get_row_indices()]).to(data.dtype))

    def get_row_indices(self) -> Any:
        """The row of each stored value."""
        lengths = self.values.crow_indices().diff()
        return torch.repeat_interleave(lengths, output_size=self.stored_count)

    def take_rows(self, indices: slice | Array) -> Self:
        starts, columns = self.values.crow_indices(), self.values.col_indices()
        if isinstance(indices, slice):
            first, last, _ = indices.indices(self.n_rows)
            if last - first == self.n_rows:
                return self
            positions = slice(int(starts[first]), int(starts[last]))
            new_starts = starts[first : last + 1] - positions.start
        else:
            rows = self.from_host(np.arange(self.n_rows)[indices])
            lengths = starts[rows + 1] - starts[rows]
            new_starts = torch.cat([starts[:1], lengths.cumsum(0).to(starts.dtype)])
            positions = (starts[rows] - new_starts[:-1]).repeat_interleave(lengths)
            positions += torch.arange(len(positions), device=starts.device)
        shape = (len(new_starts) - 1, self.n_columns)
        weights = None if self.weights is None else self.weights[indices]
        return type(self)(
            build_csr_tensor(new_starts, columns[positions], self.data[positions], shape), weights
        )

    def transpose(self) -> Self:
        """Stored, because a product with a CSR matrix is far faster than one with its transpose."""
        if self._transposed is None:
            columns, order = self.values.col_indices().sort(stable=True)
            bounds = torch.arange(self.n_columns + 1, dtype=columns.dtype, device=columns.device)
            starts = torch.searchsorted(columns, bounds).to(columns.dtype)
            rows, shape = self.get_row_indices()[order], (self.n_columns, self.n_rows)
            self._transposed = build_csr_tensor(starts, rows, self.data[order], shape)
        return type(self)(self._transposed)

    def take_columns(self, indices: slice | Array) -> Self:
        return self.transpose().take_rows(indices).transpose().with_weights(self.weights)

    def to_dense(self) -> Block:
        dense = self.data.new_zeros(self.values.shape)
        dense[self.get_row_indices(), self.values.col_indices()] = self.data
        return self.wrap(dense)

    def to_numpy(self) -> Array:
        return self.to_dense().to_numpy()

    def _match_cells(self, test: CellTest) -> tuple[Array, ...]:
        is_match = test(copy_to_host(self.data))
        coordinates = self.get_row_indices(), self.values.col_indices()
        return tuple(copy_to_host(indices)[is_match] for indices in coordinates)

    def replace_missing(self, replacements: Array) -> Self:
        return self.with_data(DeviceBlock(self.data).replace_missing(replacements).values)

    def count_stored(self) -> Any:
        """The number of stored values in each column."""
        return torch.bincount(self.values.col_indices(), minlength=self.n_columns)

    def choose_shift(self, center: Array, is_far: Array, dtype: type) -> Array | None:
        """Only a column with no zeros is shifted. The mean of any other is at most √n standard
        deviations from the origin, which float64 absorbs."""
        if not is_far.any():
            return None
        is_shifted = is_far & (copy_to_host(self.count_stored()) == self.n_rows)
        return np.where(is_shifted, center, 0) if is_shifted.any() else None

    def get_tile_row_count(self, cell_count: int, min_rows: int) -> int:
        return max(1, min(TILE_VALUES * self.n_rows // max(self.stored_count, 1), 1 << 22))

    def iter_tiles(self, shift: Array | None, dtype: type, n_rows: int) -> Iterator[Block]:
        for rows in split_range(self.n_rows, n_rows):
            tile = self.take_rows(rows)
            if shift is not None:
                yield tile.with_data(tile.data - self.from_host(shift)[tile.values.col_indices()])
            else:
                is_double = tile.data.dtype == torch.float64
                yield tile if is_double else tile.with_data(tile.data.double())

    def compute_sums(self, request: SumsRequest) -> Sums:
        return sum_tiles(self, replace(request, dtype=np.float64))

    def standardize(
        self, scaling: Standardization, dtype: type, is_compiled: bool = False
    ) -> ScaledMatrix:
        return TiledMatrix(self, scaling, np.float64)

    def prepare_search(self, scaling: Standardization, is_compiled: bool) -> ScaledMatrix:
        """One float64 copy, so that its transpose is computed once."""
        shift, offset = split_center(self, scaling, np.float64, 1.0)
        copy = next(self.iter_tiles(shift, np.float64, self.n_rows))
        return TiledMatrix(copy, shift_scaling(scaling, offset), np.float64)

    def multiply(self, matrix: Any, out: Any = None) -> Any:
        product = self.values @ matrix.contiguous()
        return product if out is None else out.copy_(product)

    def square(self) -> Block:
        return self.with_data(self.data.square())

    def sum_squares(self, weights: Any) -> Array:
        return copy_to_host(self.transpose().square().multiply(weights))

    def compute_cross_products(self) -> Any:
        parts = split_range(self.n_rows, max(DENSE_TILE_CELLS // self.n_columns, 1024))
        return sum(self.take_rows(rows).to_dense().compute_cross_products() for rows in parts)

    def compute_extremes(self) -> tuple[Array, Array]:
        data, columns = self.data.double(), self.values.col_indices().long()
        has_zeros = self.count_stored() < self.n_rows
        low, high = (
            torch.where(has_zeros, 0, initial).double().scatter_reduce(0, columns, data, reduction)
            for initial, reduction in ((torch.inf, "amin"), (-torch.inf, "amax"))
        )
        return copy_to_host(low), copy_to_host(high)

    def compute_minimum(self) -> float:
        return min(float(self.data.min()), 0.0) if self.stored_count else 0.0
