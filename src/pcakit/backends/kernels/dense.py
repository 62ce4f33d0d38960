"""Fused passes over dense values, which are row-major unless stated."""

import numpy as np

from pcakit.backends.kernels.groups import add_inner, add_outer, load_group, store_group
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

PATCH_ROWS, PATCH_COLUMNS = 256, 16
RUN_ROWS = 1536  # a short run keeps float32 sums accurate; a multiple of every group's size


@compile_kernel
def accumulate_scatter(
    values: Array,
    scores: Array,
    weights: Array,
    panel: Array,
    offset: Array,
    run: Array,
    total: Array,
) -> None:
    """With S = W(values @ panel + offset): total += [valuesᵀ S; the column sums of S].

    `scores` is a buffer for one group. `weights` is empty for unit weights. `run` is zero on entry
    and on exit.
    """
    (n, p), size = values.shape, len(scores)
    for first in range(0, n, size):
        rows, next_start = values[first : first + size], (first + size) * p
        for i in range(size):
            store_row(scores, i, load_row(offset, 0))
        group = load_group(scores)
        # The next rows are loaded from memory meanwhile, half of them during each loop.
        for j in range(p):
            prefetch(values, next_start + j * size // 2)
            group = add_outer(rows, j, load_row(panel, j), group)
        store_group(scores, group)
        for i in range(size):
            weight = 0.0 if i >= len(rows) else weights[first + i] if len(weights) else 1.0
            store_row(scores, i, multiply_add(weight, load_row(scores, i), create_zeros(panel)))
            store_row(run, p, multiply_add(1, load_row(scores, i), load_row(run, p)))
        group = load_group(scores)
        for j in range(p):
            prefetch(values, next_start + (p + j) * size // 2)
            store_row(run, j, add_inner(rows, j, load_row(run, j), group))
        if (first + size) % RUN_ROWS == 0 or first + size >= n:
            flush_run(run, total)


@compile_kernel
def accumulate_columns(
    values: Array, shift: Array, sums: Array, squares: Array, minima: Array
) -> None:
    """Add each column's sum and sum of squares about `shift`, and lower its minimum."""
    n, p = values.shape
    for first in range(0, n - 3, 4):  # four rows share each load and store of the results
        x0, x1, x2, x3 = values[first], values[first + 1], values[first + 2], values[first + 3]
        for j in range(p):
            d0, d1, d2, d3 = x0[j] - shift[j], x1[j] - shift[j], x2[j] - shift[j], x3[j] - shift[j]
            sums[j] += (d0 + d1) + (d2 + d3)
            squares[j] += (d0 * d0 + d1 * d1) + (d2 * d2 + d3 * d3)
            minima[j] = min(minima[j], min(min(x0[j], x1[j]), min(x2[j], x3[j])))
    for row in values[n - n % 4 :]:
        for j in range(p):
            sums[j] += row[j] - shift[j]
            squares[j] += (row[j] - shift[j]) ** 2
            minima[j] = min(minima[j], row[j])


@compile_kernel
def subtract_rows(values: Array, shift: Array, out: Array) -> None:
    """out = values − shift. NumPy would convert the differences through a buffer."""
    for i in range(len(values)):
        for j in range(len(shift)):
            out[i, j] = values[i, j] - shift[j]


@compile_kernel
def subtract_columns(values: Array, shift: Array, out: Array) -> None:
    """`subtract_rows` from column-major `values`, in patches of whole cache lines."""
    n, p = values.shape
    for first_row in range(0, n, PATCH_ROWS):
        for first_column in range(0, p, PATCH_COLUMNS):
            for i in range(first_row, min(first_row + PATCH_ROWS, n)):
                for j in range(first_column, min(first_column + PATCH_COLUMNS, p)):
                    out[i, j] = values[i, j] - shift[j]


@compile_kernel
def pack_vectors(
    vectors: Array, offset: Array, factor: Array, panel: Array, panel_offset: Array
) -> None:
    """panel = (vectors · factor)ᵀ and panel_offset = −offset @ panel, after its rounding."""
    scores = np.zeros(len(vectors))
    for j in range(len(panel)):
        for lane in range(len(vectors)):
            panel[j, lane] = vectors[lane, j] * factor[j]
            scores[lane] -= offset[j] * panel[j, lane]
    for lane in range(len(vectors)):
        panel_offset[0, lane] = scores[lane]


@compile_kernel
def unpack_images(total: Array, offset: Array, factor: Array, images: Array) -> None:
    """The rows of ZᵀS, from the `total` of `accumulate_scatter`."""
    p = len(factor)
    for j in range(p):
        for lane in range(len(images)):
            images[lane, j] = (total[j, lane] - offset[j] * total[p, lane]) * factor[j]
