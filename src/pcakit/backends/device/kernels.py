"""Triton kernels. Each shifts and scales the values as it loads them, so Z is never stored.

Products are taken in short runs, for the reason given in `halves`.

A matrix is given by `stride`, the distance between its rows, or between its columns if
`IS_COLUMN_MAJOR`. `ALIGN` divides that stride and the contiguous length, which lets the compiler
use vector loads.
"""

import triton
import triton.language as tl


@triton.jit
def load_tile(
    matrix: tl.tensor,
    rows: tl.tensor,
    columns: tl.tensor,
    n: tl.tensor,
    p: tl.tensor,
    stride: tl.tensor,
    IS_COLUMN_MAJOR: tl.constexpr,
    ALIGN: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor]:
    """matrix[rows, columns], and the mask of the cells that exist."""
    stride = stride // ALIGN * ALIGN
    if IS_COLUMN_MAJOR:
        n = n // ALIGN * ALIGN
        offsets = rows[:, None] + columns[None, :].to(tl.int64) * stride
    else:
        p = p // ALIGN * ALIGN
        offsets = rows[:, None].to(tl.int64) * stride + columns[None, :]
    mask = (rows[:, None] < n) & (columns[None, :] < p)
    return tl.load(matrix + offsets, mask=mask, other=0), mask


@triton.jit
def load_parameter(
    vector: tl.tensor,
    rows: tl.tensor,
    columns: tl.tensor,
    n: tl.tensor,
    p: tl.tensor,
    IS_PER_ROW: tl.constexpr,
) -> tl.tensor:
    """A value for each row or each column, shaped to broadcast over a tile."""
    if IS_PER_ROW:
        values = tl.load(vector + rows, mask=rows < n, other=0)[:, None]
    else:
        values = tl.load(vector + columns, mask=columns < p, other=0)[None, :]
    return values


@triton.jit
def sum_columns(
    matrix: tl.tensor,
    shift: tl.tensor,
    scale: tl.tensor,
    bias: tl.tensor,
    halves: tl.tensor,
    partials: tl.tensor,
    n: tl.tensor,
    p: tl.tensor,
    stride: tl.tensor,
    halves_stride: tl.tensor,
    rows_per_program: tl.tensor,
    IS_COLUMN_MAJOR: tl.constexpr,
    ALIGN: tl.constexpr,
    IS_PER_ROW: tl.constexpr,
    STORES_HALVES: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """With z = (x − shift) · scale + bias in float64: partials[program] = Σz, Σz² and min x of
    each column. `halves` receives z in float16, padded with zeros, in the layout of `matrix`."""
    column_count = tl.cdiv(p, COLUMNS)
    program = tl.program_id(0) // column_count
    columns = tl.program_id(0) % column_count * COLUMNS + tl.arange(0, COLUMNS)
    sums = tl.zeros((ROWS, COLUMNS), tl.float64)
    squares = tl.zeros((ROWS, COLUMNS), tl.float64)
    minima = tl.zeros((ROWS, COLUMNS), tl.float32)
    if not IS_PER_ROW:
        column_shift = load_parameter(shift, columns, columns, n, p, False)
        if STORES_HALVES:
            column_scale = load_parameter(scale, columns, columns, n, p, False)
    for start in tl.range(0, rows_per_program, ROWS, num_stages=3):
        rows = program * rows_per_program + start + tl.arange(0, ROWS)
        x, mask = load_tile(matrix, rows, columns, n, p, stride, IS_COLUMN_MAJOR, ALIGN)
        if IS_PER_ROW:
            z = x.to(tl.float64) - load_parameter(shift, rows, columns, n, p, True)
            z *= load_parameter(scale, rows, columns, n, p, True)
            z += load_parameter(bias, rows, columns, n, p, True)
        else:
            z = x.to(tl.float64) - column_shift
            if STORES_HALVES:
                z *= column_scale
        z = tl.where(mask, z, 0)
        sums += z
        squares += z * z
        minima = tl.minimum(minima, x.to(tl.float32))
        if STORES_HALVES:
            if IS_COLUMN_MAJOR:
                offsets = rows[:, None] + columns[None, :].to(tl.int64) * halves_stride
            else:
                offsets = rows[:, None].to(tl.int64) * halves_stride + columns[None, :]
            tl.store(halves + offsets, z.to(tl.float32).to(tl.float16))
    targets = partials + program.to(tl.int64) * 3 * p + columns
    tl.store(targets, tl.sum(sums, 0), mask=columns < p)
    tl.store(targets + p, tl.sum(squares, 0), mask=columns < p)
    tl.store(targets + 2 * p, tl.min(minima, 0), mask=columns < p)


@triton.jit
def add_cross_products(
    halves: tl.tensor,
    partials: tl.tensor,
    n: tl.tensor,
    p: tl.tensor,
    stride: tl.tensor,
    IS_COLUMN_MAJOR: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    RUN: tl.constexpr,
) -> None:
    """partials[split] += the lower tiles of halvesᵀ halves. `n` is a multiple of RUN · ROWS, and
    `p` of COLUMNS. Programs that run together read the same rows, which so stay in cache."""
    tile = tl.program_id(0)
    i = ((tl.sqrt(8.0 * tile + 2) - 1) / 2).to(tl.int32)
    left = i * COLUMNS + tl.arange(0, COLUMNS)
    right = (tile - i * (i + 1) // 2) * COLUMNS + tl.arange(0, COLUMNS)
    run_count = n // (RUN * ROWS)
    first = run_count * tl.program_id(1) // tl.num_programs(1) * RUN
    last = run_count * (tl.program_id(1) + 1) // tl.num_programs(1) * RUN
    rows = first * ROWS + tl.arange(0, ROWS)
    if IS_COLUMN_MAJOR:
        step = ROWS
        a = halves + left[:, None].to(tl.int64) * stride + rows[None, :]
        b = halves + right[None, :].to(tl.int64) * stride + rows[:, None]
    else:
        step = ROWS * stride
        a = halves + left[:, None] + rows[None, :].to(tl.int64) * stride
        b = halves + right[None, :] + rows[:, None].to(tl.int64) * stride
    total = tl.zeros((COLUMNS, COLUMNS), tl.float32)
    for _ in range(first, last, RUN):
        run = tl.zeros((COLUMNS, COLUMNS), tl.float32)
        for _ in tl.static_range(RUN):
            run = tl.dot(tl.load(a), tl.load(b), run)
            a += step
            b += step
        total += run
    offsets = (tl.program_id(1) * p + left[:, None]).to(tl.int64) * p + right[None, :]
    tl.store(partials + offsets, tl.load(partials + offsets) + total)


@triton.jit
def sum_narrow_cross_products(
    matrix: tl.tensor,
    shift: tl.tensor,
    scale: tl.tensor,
    partials: tl.tensor,
    products: tl.tensor,
    n: tl.tensor,
    p: tl.tensor,
    stride: tl.tensor,
    rows_per_program: tl.tensor,
    ALIGN: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    GROUP: tl.constexpr,
) -> None:
    """`sum_columns` and `add_cross_products` in one pass, for row-major p ≤ COLUMNS.

    A thread holds every GROUP-th row of a tile, so those are added without communication.
    """
    program, columns = tl.program_id(0), tl.arange(0, COLUMNS)
    column_shift = load_parameter(shift, columns, columns, n, p, False)
    column_scale = load_parameter(scale, columns, columns, n, p, False)
    sums = tl.zeros((GROUP, COLUMNS), tl.float64)
    squares = tl.zeros((GROUP, COLUMNS), tl.float64)
    minima = tl.zeros((GROUP, COLUMNS), tl.float32)
    total = tl.zeros((COLUMNS, COLUMNS), tl.float32)
    for start in tl.range(0, rows_per_program, ROWS, num_stages=3):
        rows = program * rows_per_program + start + tl.arange(0, ROWS)
        x, mask = load_tile(matrix, rows, columns, n, p, stride, False, ALIGN)
        z = tl.where(mask, (x.to(column_shift.dtype) - column_shift) * column_scale, 0)
        grouped = tl.reshape(z, (ROWS // GROUP, GROUP, COLUMNS))
        sums += tl.sum(grouped, 0)
        squares += tl.sum(grouped * grouped, 0)
        minima = tl.minimum(minima, tl.min(tl.reshape(x.to(tl.float32), grouped.shape), 0))
        high = z.to(tl.float32).to(tl.float16)
        # Subtracted, because the compiler folds an addition into the product's accumulator.
        total -= tl.dot(tl.trans(high), high)
    targets = partials + program * 3 * p + columns
    tl.store(targets, tl.sum(sums, 0), mask=columns < p)
    tl.store(targets + p, tl.sum(squares, 0), mask=columns < p)
    tl.store(targets + 2 * p, tl.min(minima, 0), mask=columns < p)
    offsets = (program * COLUMNS + columns[:, None]) * COLUMNS + columns[None, :]
    tl.store(products + offsets, -total)


@triton.jit
def multiply(
    matrix: tl.tensor,
    shift: tl.tensor,
    scale: tl.tensor,
    bias: tl.tensor,
    factors: tl.tensor,
    output_scale: tl.tensor,
    out: tl.tensor,
    n: tl.tensor,
    p: tl.tensor,
    stride: tl.tensor,
    width: tl.tensor,
    padded_length: tl.tensor,
    padded_width: tl.tensor,
    columns_per_split: tl.tensor,
    IS_COLUMN_MAJOR: tl.constexpr,
    ALIGN: tl.constexpr,
    IS_PER_ROW: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    WIDTH: tl.constexpr,
) -> None:
    """out[split] = z @ factor · output_scale, as accurate as in float32.

    Both operands are sums of two float16 parts. `factors` holds the high and the low part of
    factorᵀ, padded with zeros to (2, padded_width, padded_length).
    """
    panel_count = padded_width // WIDTH
    rows = tl.program_id(0) // panel_count * ROWS + tl.arange(0, ROWS)
    lanes = tl.program_id(0) % panel_count * WIDTH + tl.arange(0, WIDTH)
    first = tl.program_id(1) * columns_per_split
    total = tl.zeros((ROWS, WIDTH), tl.float32)
    for start in range(first, tl.minimum(first + columns_per_split, padded_length), COLUMNS):
        columns = tl.multiple_of(start, COLUMNS) + tl.arange(0, COLUMNS)
        x, mask = load_tile(matrix, rows, columns, n, p, stride, IS_COLUMN_MAJOR, ALIGN)
        tile_shift = load_parameter(shift, rows, columns, n, p, IS_PER_ROW)
        z = (x.to(tile_shift.dtype) - tile_shift) * load_parameter(
            scale, rows, columns, n, p, IS_PER_ROW
        )
        z += load_parameter(bias, rows, columns, n, p, IS_PER_ROW)
        z = tl.where(mask, z, 0).to(tl.float32)
        high = z.to(tl.float16)
        low = (z - high.to(tl.float32)).to(tl.float16)
        sources = factors + lanes[None, :].to(tl.int64) * padded_length + columns[:, None]
        factor_high = tl.load(sources)
        factor_low = tl.load(sources + tl.cast(padded_width, tl.int64) * padded_length)
        run = tl.dot(high, factor_low, tl.dot(low, factor_high))
        total += tl.dot(high, factor_high, run)
    total *= tl.load(output_scale + lanes, mask=lanes < width, other=0)[None, :]
    offsets = (tl.program_id(1).to(tl.int64) * n + rows[:, None]) * width + lanes[None, :]
    tl.store(out + offsets, total, mask=(rows[:, None] < n) & (lanes[None, :] < width))
