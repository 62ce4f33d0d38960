"""The sums of a block, a tile of rows at a time, for backends with no fused kernel."""

import numpy as np

from pcakit.backends.block import LOW_VALUE, TILE_CELLS, Block, Sums, SumsRequest
from pcakit.backends.precision import check_finite, check_magnitudes, measure_rounding
from pcakit.runtime.arrays import Array

MAX_OFFSET_IN_SINGLE = 0.7


def sum_tiles(block: Block, request: SumsRequest) -> Sums:
    p, dtype = block.n_columns, request.dtype
    min_rows = min(8 * p, 4096) if request.with_scatter else 8
    step = block.get_tile_row_count(request.tile_cells, min_rows)
    with np.errstate(over="ignore", invalid="ignore"):
        shift = estimate_shift(block, request)
        result = Sums(np.zeros(p) if shift is None else shift, np.zeros(p), np.zeros(p))
        # A tile that holds a low value has at least this sum of squares in its column.
        low_squares = 0.99 * np.maximum(result.shift - LOW_VALUE, 0) ** 2
        ones, start = None, 0
        for tile in block.iter_tiles(shift, dtype, step):
            if ones is None:
                ones = tile.from_host(np.ones(tile.n_rows, dtype))
                result.rounding = measure_rounding(tile) if dtype is np.float32 else 0.0
            weights = ones[: tile.n_rows] if tile.weights is None else tile.from_host(tile.weights)
            result.sums += tile.sum_columns(weights)
            if request.with_scatter:
                scatter = tile.to_host(tile.compute_cross_products())
                squares = scatter.diagonal()
                if result.scatter is None:
                    result.scatter = scatter.astype(np.float64, copy=False)
                else:
                    result.scatter += scatter
            else:
                squares = tile.sum_squares(weights)
            result.squares += squares
            if request.with_span:
                result.span = merge_spans(result.span, tile.compute_extremes())
            if tile.weights is not None or (squares >= low_squares).any():
                rows = block.take_rows(slice(start, start + tile.n_rows))
                result.minima = merge_minima(result.minima, find_low_minima(rows))
            start += tile.n_rows
    check_finite(result.squares, block, dtype)
    return result


def estimate_shift(block: Block, request: SumsRequest) -> Array | None:
    """The mean of a sample of rows. It is exact for a constant column, which so becomes zero."""
    count = min(
        block.n_rows, max(5, min(128, 24 + block.n_rows // 256, TILE_CELLS // block.n_columns))
    )
    sample = block.take_rows(block.select_sample_rows(count)).to_numpy()
    check_magnitudes(np.maximum.reduce(np.abs(sample)), block, request.dtype)
    first = sample[0].copy()
    deviations = np.subtract(sample, first, out=sample)
    mean_offset = np.add.reduce(deviations) / count
    center = first + mean_offset
    variance = np.vecdot(deviations.T, deviations.T) / count - mean_offset**2
    max_offset = request.max_offset if request.dtype is np.float64 else MAX_OFFSET_IN_SINGLE
    return block.choose_shift(center, center**2 > variance * max_offset**2, request.dtype)


def find_low_minima(block: Block, lower_bound: float | None = None) -> Array | None:
    """The column minima if one is a low value. They are slow to take, so a `lower_bound` of all
    the values is tested first."""
    if not (block.compute_minimum() if lower_bound is None else lower_bound) <= LOW_VALUE:
        return None
    minima = block.compute_minima().astype(np.float64)
    return minima if (minima <= LOW_VALUE).any() else None


def merge_minima(first: Array | None, second: Array | None) -> Array | None:
    if first is None or second is None:
        return second if first is None else first
    return np.minimum(first, second)


def merge_spans(
    first: tuple[Array, Array] | None, second: tuple[Array, Array]
) -> tuple[Array, Array]:
    if first is None:
        return second
    return np.minimum(first[0], second[0]), np.maximum(first[1], second[1])
