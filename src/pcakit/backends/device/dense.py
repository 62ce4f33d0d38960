"""A dense tensor on any PyTorch device. Its products are taken a tile at a time."""

from collections.abc import Iterator
from types import ModuleType
from typing import Any, Self

import numpy as np
import torch

from pcakit.backends.algebra import Algebra
from pcakit.backends.block import (
    LOW_VALUE,
    TILE_CELLS,
    Block,
    ScaledMatrix,
    Standardization,
    Sums,
    SumsRequest,
)
from pcakit.backends.costs import GPU_COSTS, TORCH_CPU_COSTS, Costs
from pcakit.backends.device.algebra import (
    MAX_HOST_ORDER,
    copy_from_host,
    copy_to_host,
    get_device_algebra,
)
from pcakit.backends.device.halves import ColumnSums, allocate_padded, get_work_dtype
from pcakit.backends.device.products import add_lower_products, mirror_lower, multiply
from pcakit.backends.precision import check_finite, check_magnitudes
from pcakit.backends.tiled_matrix import TiledMatrix
from pcakit.backends.tiled_sums import find_low_minima
from pcakit.runtime.arrays import Array
from pcakit.runtime.memory import BUDGET_SHARE
from pcakit.runtime.threads import split_range

MIN_TILE_CELLS, MAX_TILE_CELLS = 1 << 24, 1 << 27  # a GPU needs large products to be busy
MAX_SAMPLE_ROWS, MAX_SAMPLE_CELLS = 256, 1 << 22
BATCHED_ROWS, MAX_BATCHED_COLUMNS = 1024, 256
MIN_STRIPPED_COLUMNS = 768


class DeviceBlock(Block):
    __slots__ = ()
    on_host = False

    @property
    def namespace(self) -> ModuleType:
        return torch

    @property
    def algebra(self) -> Algebra:
        return get_device_algebra(self.values.device)

    @property
    def costs(self) -> Costs:
        return TORCH_CPU_COSTS if self.values.is_cpu else GPU_COSTS

    @property
    def resolution(self) -> float:
        return torch.finfo(self.values.dtype).eps if self.values.is_floating_point() else 0.0

    @property
    def memory_budget(self) -> int:
        if not self.values.is_cuda:
            return super().memory_budget
        capacity = torch.cuda.get_device_properties(self.values.device).total_memory
        return int(BUDGET_SHARE * max(capacity - self.stored_count * self.itemsize, capacity / 8))

    def from_host(self, matrix: Array) -> Any:
        return copy_from_host(matrix, self.values.device)

    def to_host(self, matrix: Any) -> Array:
        return copy_to_host(matrix)

    def allocate(self, shape: tuple[int, ...], dtype: type) -> Any:
        return torch.empty(shape, dtype=_get_torch_dtype(dtype), device=self.values.device)

    def wrap(self, matrix: Any) -> Block:
        return DeviceBlock(matrix, self.weights)

    def take_rows(self, indices: slice | Array) -> Self:
        weights = None if self.weights is None else self.weights[indices]
        return type(self)(self.values[self._to_index(indices)], weights)

    def take_columns(self, indices: slice | Array) -> Self:
        return type(self)(self.values[:, self._to_index(indices)], self.weights)

    def _to_index(self, indices: slice | Array) -> Any:
        return indices if isinstance(indices, slice) else self.from_host(np.asarray(indices))

    def replace_missing(self, replacements: Array) -> Self:
        source = self.from_host(replacements).to(self.values.dtype)
        return type(self)(self.values.masked_scatter(self.values.isnan(), source), self.weights)

    def to_numpy(self) -> Array:
        return copy_to_host(self.values).astype(np.float64)

    def to_float(self) -> Any:
        return self.values.double()

    def get_tile_row_count(self, cell_count: int, min_rows: int) -> int:
        if self.values.is_cpu:
            return max(8 * cell_count // self.n_columns, min_rows)
        # A float64 tile then takes an eighth of the input's memory.
        cell_count = self.stored_count * self.itemsize // 64
        cell_count = min(max(cell_count, MIN_TILE_CELLS), MAX_TILE_CELLS)
        return max(cell_count // self.n_columns, min_rows)

    def iter_tiles(self, shift: Array | None, dtype: type, n_rows: int) -> Iterator[Block]:
        tile_dtype, native_shift = _get_torch_dtype(dtype), None
        if shift is not None:
            work_dtype = torch.promote_types(get_work_dtype(self.values), tile_dtype)
            native_shift = self.from_host(shift).to(work_dtype)
        is_copied = shift is not None or self.values.dtype != tile_dtype
        row_count = min(n_rows, self.n_rows) if is_copied else 0
        buffer = allocate_padded(self.values, row_count, self.n_columns, tile_dtype)
        for rows in split_range(self.n_rows, n_rows):
            tile = self.take_rows(rows)
            values, out = tile.values, buffer[: tile.n_rows]
            if native_shift is not None:
                values = torch.sub(values, native_shift, out=out)
            elif is_copied:
                values = out.copy_(values)
            yield DeviceBlock(values, tile.weights)

    def standardize(
        self, scaling: Standardization, dtype: type, is_compiled: bool = False
    ) -> ScaledMatrix:
        return TiledMatrix(self, scaling, dtype)

    def compute_sums(self, request: SumsRequest) -> Sums:
        """Always shifted, which spares the host a decision and so a synchronisation."""
        shift = self.sample_rows()[0]
        sums = squares = scatter = None
        step = self.get_tile_row_count(TILE_CELLS, 256 if request.with_scatter else 8)
        for tile in self.iter_tiles(shift, np.float64, step):
            weights = None if tile.weights is None else tile.from_host(tile.weights)
            sums = _add(sums, tile.values.sum(0) if weights is None else weights @ tile.values)
            if request.with_scatter:
                scatter = _add(scatter, tile.compute_cross_products())
            else:
                squares = _add(squares, _sum_squares(tile.values, weights))
        squares = squares if scatter is None else scatter.diagonal()
        return self.add_span(self.collect_sums(shift, ColumnSums(sums, squares, scatter)), request)

    def add_span(self, sums: Sums, request: SumsRequest) -> Sums:
        if request.with_span:
            low, high = self.compute_extremes()
            sums.span = low - sums.shift, high - sums.shift
        return sums

    def sample_rows(self) -> tuple[Any, Any]:
        """The mean of a sample of rows, and the sample. The mean is rounded as the values are, so
        that their differences from it are nearly exact, and zero in a constant column."""
        count = min(self.n_rows, max(5, min(MAX_SAMPLE_ROWS, MAX_SAMPLE_CELLS // self.n_columns)))
        step = self.n_rows // count
        rows = (
            slice(step // 2, None, step) if self.weights is None else self.select_sample_rows(count)
        )
        sample = self.take_rows(rows).values.double()
        mean = (sample - sample[0]).mean(0).add_(sample[0])
        is_float = self.values.is_floating_point()
        return mean.to(self.values.dtype).double() if is_float else mean.round_(), sample

    def collect_sums(self, shift: Any, sums: ColumnSums, rounding: Any = None) -> Sums:
        """Bring native results to the host in one transfer, and check them."""
        p, scatter = self.n_columns, sums.products
        is_small = scatter is not None and p <= MAX_HOST_ORDER
        parts = [shift, sums.sums, sums.squares, *([scatter.ravel()] if is_small else [])]
        parts += [scalar[None] for scalar in (sums.lower_bound, rounding) if scalar is not None]
        packed = copy_to_host(torch.cat(parts))
        result = Sums(*packed[: 3 * p].reshape(3, p))
        result.scatter = packed[3 * p : (3 + p) * p].reshape(p, p) if is_small else scatter
        result.rounding = 0.0 if rounding is None else float(packed[-1])
        check_finite(result.squares, self, np.float64 if rounding is None else np.float32)
        norms = np.sqrt(result.squares)
        if self.values.dtype == torch.float64:
            check_magnitudes(np.abs(result.shift) + norms / self.n_rows**0.5, self, np.float64)
        if sums.lower_bound is not None:
            result.minima = find_low_minima(self, packed[-1 if rounding is None else -2])
        # No value is further from the shift than its column's norm.
        elif self.weights is not None or (result.shift - norms).min() <= LOW_VALUE + 1:
            result.minima = find_low_minima(self)
        return result

    def multiply(self, matrix: Any, out: Any = None) -> Any:
        return multiply(self.values, matrix, out)

    def multiply_transposed(self, matrix: Any) -> Any:
        return self.transpose().multiply(matrix)

    def compute_cross_products(self) -> Any:
        values, (n, p) = self.values, self.values.shape
        if self.weights is not None:
            values = values * self.from_host(np.sqrt(self.weights)[:, None]).to(values.dtype)
        if p <= MAX_BATCHED_COLUMNS and n >= 64 * BATCHED_ROWS and not values.is_cpu:
            # One small result would leave most of a GPU idle.
            split = n - n % BATCHED_ROWS
            batches, rest = values[:split].unflatten(0, (-1, BATCHED_ROWS)), values[split:]
            return multiply(batches.mT, batches).sum(0).add_(multiply(rest.T, rest))
        if p < MIN_STRIPPED_COLUMNS or n < p:
            return multiply(values.T, values)
        total = values.new_zeros(p, p)
        add_lower_products(total, values[None])
        return mirror_lower(total)

    def compute_extremes(self) -> tuple[Array, Array]:
        low, high = copy_to_host(torch.stack(self.values.aminmax(dim=0)))
        return low, high


def _get_torch_dtype(dtype: type) -> Any:
    return getattr(torch, np.dtype(dtype).name)


def _add(total: Any, term: Any) -> Any:
    return term if total is None else total.add_(term)


def _sum_squares(values: Any, weights: Any) -> Any:
    if weights is None:
        return torch.linalg.vector_norm(values, dim=0).square_()
    return weights @ values.square()
