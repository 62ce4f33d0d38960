"""A dense tensor on a device that has no float64, such as Apple's `mps`.

The float32 search runs on the device. Whatever needs float64 reads its tiles on the host, where
the solver's small matrices are kept too.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from pcakit.backends.algebra import HOST, Algebra
from pcakit.backends.block import Block, Sums, SumsRequest
from pcakit.backends.costs import SINGLE_DEVICE_COSTS, Costs
from pcakit.backends.dense import DenseBlock
from pcakit.backends.device.algebra import copy_to_host
from pcakit.backends.device.dense import DeviceBlock
from pcakit.backends.tiled_sums import sum_tiles
from pcakit.runtime.arrays import Array
from pcakit.runtime.threads import split_range

TILE_CELLS = 1 << 21


class SingleDeviceBlock(DeviceBlock):
    __slots__ = ()

    @property
    def algebra(self) -> Algebra:
        return HOST

    @property
    def costs(self) -> Costs:
        return SINGLE_DEVICE_COSTS

    def from_host(self, matrix: Array) -> Any:
        is_double = isinstance(matrix, np.ndarray) and matrix.dtype == np.float64
        return super().from_host(matrix.astype(np.float32) if is_double else matrix)

    def allocate(self, shape: tuple[int, ...], dtype: type) -> Any:
        return super().allocate(shape, np.float32 if dtype is np.float64 else dtype)

    def wrap(self, matrix: Any) -> Block:
        return SingleDeviceBlock(matrix, self.weights)

    def to_float(self) -> Any:
        return self.values.float()

    def get_tile_row_count(self, cell_count: int, min_rows: int) -> int:
        return max(min(TILE_CELLS // self.n_columns, 4096), min_rows)

    def iter_tiles(self, shift: Array | None, dtype: type, n_rows: int) -> Iterator[Block]:
        for rows in split_range(self.n_rows, n_rows):
            tile = self.take_rows(rows)
            if dtype is np.float64:
                host_tile = DenseBlock(copy_to_host(tile.values), tile.weights)
                yield from host_tile.iter_tiles(shift, dtype, n_rows)
            else:
                values = tile.values.float()
                yield tile.wrap(values if shift is None else values - self.from_host(shift))

    def compute_sums(self, request: SumsRequest) -> Sums:
        return sum_tiles(self, request)
