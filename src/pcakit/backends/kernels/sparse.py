"""Fused passes over CSR rows. Indices are unsigned, which spares Numba's test for negatives."""

import numpy as np
from numba import uint64

from pcakit.backends.kernels.lanes import (
    compile_kernel,
    create_zeros,
    flush_run,
    load_row,
    multiply_add,
    prefetch,
    store_row,
)
from pcakit.runtime.arrays import Array

RUN_VALUES_PER_COLUMN = 256  # a short run keeps float32 sums accurate
LINE_VALUES = 16  # in a cache line, at four bytes each
BAND_CELLS = 1 << 15  # of the cross-products, which then stay in a second-level cache


@compile_kernel
def compute_scores(
    data: Array,
    indices: Array,
    starts: Array,
    panel: Array,
    offset: Array,
    scores: Array,
    bounds: Array,
) -> None:
    """scores = rows @ panel + offset, a band of columns at a time, so that its part of the panel
    stays in cache. bounds[band, row] receives the position at which that row enters the band."""
    n, band_count = len(starts) - 1, len(bounds) - 1
    one, two, three, four = uint64(1), uint64(2), uint64(3), uint64(4)
    for row in range(n):
        bounds[0, row] = starts[row]
        store_row(scores, row, load_row(offset, 0))
    for band in range(band_count):
        limit = uint64(len(panel) * (band + 1) // band_count)
        for row in range(n):
            i, stop = uint64(bounds[band, row]), uint64(starts[row + 1])
            # Four accumulators hide the latency of the multiply-add.
            s0 = load_row(scores, row)
            s1 = s2 = s3 = create_zeros(panel)
            while i + three < stop and indices[i + three] < limit:
                s0 = multiply_add(data[i], load_row(panel, indices[i]), s0)
                s1 = multiply_add(data[i + one], load_row(panel, indices[i + one]), s1)
                s2 = multiply_add(data[i + two], load_row(panel, indices[i + two]), s2)
                s3 = multiply_add(data[i + three], load_row(panel, indices[i + three]), s3)
                i += four
            while band == band_count - 1 and i < stop:
                s0 = multiply_add(data[i], load_row(panel, indices[i]), s0)
                i += one
            bounds[band + 1, row] = i
            store_row(
                scores, row, multiply_add(1, multiply_add(1, s0, s1), multiply_add(1, s2, s3))
            )


@compile_kernel
def accumulate_scatter(
    data: Array,
    indices: Array,
    starts: Array,
    scores: Array,
    bounds: Array,
    weights: Array,
    panel: Array,
    offset: Array,
    run: Array,
    total: Array,
) -> None:
    """As `dense.accumulate_scatter`. `scores` and `bounds` are buffers for `compute_scores`."""
    n, p, run_start = len(starts) - 1, len(panel), starts[0]
    for first in range(0, n, len(scores)):
        last = min(first + len(scores), n)
        compute_scores(data, indices, starts[first : last + 1], panel, offset, scores, bounds)
        for row in range(last - first):
            weight = weights[first + row] if len(weights) else 1.0
            store_row(scores, row, multiply_add(weight, load_row(scores, row), create_zeros(panel)))
            store_row(run, p, multiply_add(1, load_row(scores, row), load_row(run, p)))
        next_position = np.int64(starts[last])  # the next rows are loaded while these are in use
        for band in range(len(bounds) - 1):
            for row in range(last - first):
                for _ in range((bounds[band + 1, row] - bounds[band, row]) // LINE_VALUES + 1):
                    prefetch(data, next_position)
                    prefetch(indices, next_position)
                    next_position += LINE_VALUES
                row_scores = load_row(scores, row)
                for i in range(uint64(bounds[band, row]), uint64(bounds[band + 1, row])):
                    column = indices[i]
                    store_row(run, column, multiply_add(data[i], row_scores, load_row(run, column)))
        if starts[last] - run_start > RUN_VALUES_PER_COLUMN * p or last == n:
            flush_run(run, total)
            run_start = starts[last]


@compile_kernel
def accumulate_columns(
    data: Array, indices: Array, starts: Array, weights: Array, sums: Array, squares: Array
) -> None:
    """Add each column's weighted sum and sum of squares."""
    for row in range(len(starts) - 1):
        weight = weights[row] if len(weights) else 1.0
        for i in range(uint64(starts[row]), uint64(starts[row + 1])):
            weighted = weight * data[i]
            sums[indices[i]] += weighted
            squares[indices[i]] += weighted * data[i]


@compile_kernel
def accumulate_cross_products(
    data: Array, indices: Array, starts: Array, weights: Array, total: Array
) -> None:
    """Add the upper triangle of Σ weight · row rowᵀ, for sorted indices, a band at a time."""
    n, p = len(starts) - 1, len(total)
    # Each band visits every row, which only pays if it then finds a value in most of them.
    band_width = max(BAND_CELLS // p, n * p // max(starts[n] - starts[0], 1), 1)
    cursors = starts[:-1].astype(np.uint64)
    for band_start in range(0, p, band_width):
        limit = uint64(band_start + band_width)
        for row in range(n):
            weight = weights[row] if len(weights) else 1.0
            i, stop = cursors[row], uint64(starts[row + 1])
            while i < stop and indices[i] < limit:
                weighted, target = weight * data[i], total[indices[i]]
                for j in range(i, stop):
                    target[indices[j]] += weighted * data[j]
                i += uint64(1)
            cursors[row] = i
