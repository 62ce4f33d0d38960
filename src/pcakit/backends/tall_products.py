"""Products of a tall NumPy tile, arranged for BLAS and for the GIL.

`np.matmul` holds the GIL unless its result has over 500 cells, however large its operands are. So
the plain forms of sums over rows, whose results are small, would run on one thread at a time.
"""

import numpy as np

from pcakit.runtime.arrays import Array
from pcakit.runtime.threads import has_unpacked_products

MIN_RELEASING_CELLS = 512  # of a result, for `np.matmul` to release the GIL
MIN_STACKED_CELLS = 1 << 14  # a smaller tile does not repay the extra calls
# OpenBLAS multiplies up to this size without packing, which for thin products is 3 times as fast.
UNPACKED_MULTIPLY_ADDS = 10**6
MAX_STRIPPED_COLUMNS = {"C": 256, "F": 64}  # by layout; wider tiles repay their packing
SUMMED_ROWS = 256  # a short run keeps float32 sums accurate
MIN_STACKED_ROWS, MAX_STACKED_ROWS = 8, 512  # of each small product


def multiply_rows(values: Array, matrix: Array, out: Array | None = None) -> Array:
    """values @ matrix."""
    n, row_count = len(values), _choose_stacked_rows(values, matrix)
    if not row_count:
        return np.matmul(values, matrix, out=out)
    if out is None:
        out = np.empty((n, matrix.shape[1]), np.result_type(values, matrix))
    split, shape = n - n % row_count, (n // row_count, row_count, -1)
    np.matmul(values[:split].reshape(shape), matrix, out=out[:split].reshape(shape))
    if split < n:
        np.matmul(values[split:], matrix, out=out[split:])
    return out


def multiply_transposed(values: Array, matrix: Array) -> Array:
    """valuesᵀ @ matrix."""
    if _choose_stacked_rows(values.T, matrix):
        return multiply_rows(values.T, matrix)
    return (matrix.T @ values).T  # BLAS packs the rows faster in this order


def _choose_stacked_rows(values: Array, matrix: Array) -> int:
    """The rows of `values` in each unpacked product; 0 where one product is as fast."""
    if matrix.ndim < 2 or values.size < MIN_STACKED_CELLS:
        return 0
    max_rows = min(MAX_STACKED_ROWS, UNPACKED_MULTIPLY_ADDS // (matrix.size or 1))
    is_stacked = MIN_STACKED_ROWS <= max_rows < len(values) and has_unpacked_products()
    return 1 << (max_rows.bit_length() - 1) if is_stacked else 0


def sum_columns(values: Array, ones: Array) -> Array:
    """`ones` @ `values`."""
    p = values.shape[1]
    if p >= MIN_RELEASING_CELLS or values.size < MIN_STACKED_CELLS:
        return ones @ values
    if values.flags.c_contiguous:
        folded, rest = _fold_rows(values)  # BLAS is also slow on short rows
        parts = (ones[: len(folded)] @ folded).reshape(-1, p)
    else:
        row_count = min(len(values), SUMMED_ROWS)
        split = len(values) - len(values) % row_count
        parts, rest = ones[:row_count] @ values[:split].reshape(-1, row_count, p), values[split:]
    sums = ones[: len(parts)] @ parts
    return sums + ones[: len(rest)] @ rest if len(rest) else sums


def reduce_columns(function: np.ufunc, values: Array) -> Array:
    """`function.reduce` over the rows, which NumPy runs slowly where they are short."""
    p = values.shape[1]
    if p >= MIN_RELEASING_CELLS or values.size < MIN_STACKED_CELLS or not values.flags.c_contiguous:
        return function.reduce(values)
    folded, rest = _fold_rows(values)
    return function.reduce(np.concatenate([function.reduce(folded).reshape(-1, p), rest]))


def _fold_rows(values: Array) -> tuple[Array, Array]:
    """Several contiguous rows as one long row, and the rows that are left over."""
    n, p = values.shape
    fold_count = 1 << (MIN_RELEASING_CELLS // p).bit_length()
    split = n - n % fold_count
    return values[:split].reshape(-1, fold_count * p), values[split:]


def compute_cross_products(values: Array) -> Array:
    """valuesᵀ @ values."""
    n, p = values.shape
    max_columns = MAX_STRIPPED_COLUMNS["C" if values.strides[1] == values.itemsize else "F"]
    if p > max_columns or values.size < MIN_STACKED_CELLS:
        return values.T @ values
    is_stripped = p > 1 and has_unpacked_products()
    if not is_stripped and p * p >= MIN_RELEASING_CELLS:
        return values.T @ values
    width = min(-(-p // 2), 16 if p <= 64 else 24) if is_stripped else p
    max_rows = min(MAX_STACKED_ROWS, UNPACKED_MULTIPLY_ADDS // (width * p))
    part_count = 1 << ((n - 1) // max_rows).bit_length()
    split = n - n % part_count
    parts = values[:split].reshape(part_count, -1, p)
    total = _multiply_strips(parts, width) if is_stripped else np.add.reduce(parts.mT @ parts)
    if split < n:
        total += values[split:].T @ values[split:]
    return total


def _multiply_strips(parts: Array, width: int) -> Array:
    """Σ partᵀ @ part, from strips of its lower triangle so small that they need no packing."""
    p = parts.shape[2]
    total, transposed = np.empty((p, p), parts.dtype), parts.mT
    for start in range(0, p, width):
        rows = slice(start, start + width)
        # NumPy would send a square first strip to the symmetric routine, which always packs.
        columns = slice(max(rows.stop, width + 1))
        np.add.reduce(transposed[:, rows] @ parts[..., columns], out=total[rows, columns])
        total[:start, rows] = total[rows, :start].T
    return total
