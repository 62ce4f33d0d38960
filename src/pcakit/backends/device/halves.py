"""Cross-products of values that are shifted and scaled into float16's range.

Tensor cores truncate as they accumulate, which biases a long sum. So every product is taken in
short runs of rows, whose results are added with rounding.
"""

from typing import Any, NamedTuple

import torch

from pcakit.backends.device.products import add_lower_products, mirror_lower
from pcakit.runtime.threads import split_range

HALF_MAX_EXPONENT = 15
# A run's bias grows with its length, and each run writes a whole square matrix to memory.
SHORT_RUN_ROWS, LONG_RUN_ROWS, MAX_SHORT_RUN_COLUMNS = 256, 512, 1536
COLUMN_ALIGNMENT = 16  # tensor cores are far slower on unaligned rows


class Affine(NamedTuple):
    """z = (x − shift) · scale + bias, with a value for each column, or for each row.

    With no `bias`, `scale` holds powers of two, and `shift` is exact in the precision of x.
    """

    shift: Any
    scale: Any
    bias: Any = None
    is_per_row: bool = False

    def take_rows(self, rows: slice) -> "Affine":
        if not self.is_per_row:
            return self
        return Affine(self.shift[rows], self.scale[rows], self.bias[rows], is_per_row=True)

    def to(self, dtype: Any) -> "Affine":
        """The same map in `dtype`. What rounding takes from the shift moves to the bias."""
        shift, bias = self.shift.to(dtype), self.bias
        if bias is not None:
            bias = torch.addcmul(bias, shift - self.shift, self.scale).to(dtype)
        return Affine(shift, self.scale.to(dtype), bias, self.is_per_row)


class ColumnSums(NamedTuple):
    sums: Any
    squares: Any
    products: Any = None
    lower_bound: Any = None  # of all values as given, where the pass gives one for free


def get_work_dtype(matrix: Any) -> Any:
    """The precision in which the values are shifted: one that holds each of them exactly."""
    is_wide = matrix.itemsize > (4 if matrix.is_floating_point() else 2)
    return torch.float64 if is_wide else torch.float32


def compute_half_scale(magnitudes: Any, exponent: int = HALF_MAX_EXPONENT) -> Any:
    """The powers of two that bring `magnitudes` to just under 2 ** exponent."""
    return torch.exp2((exponent - torch.frexp(magnitudes).exponent).clamp_(-120, 120).double())


def allocate_padded(matrix: Any, row_count: int, column_count: int, dtype: Any) -> Any:
    """A buffer in the layout of `matrix`, whose columns beyond those of `matrix` are zero."""
    buffer = torch.empty(row_count, column_count, dtype=dtype, device=matrix.device)
    if matrix.stride(1) != 1 == matrix.stride(0):
        buffer = buffer.view(column_count, row_count).T
    buffer[:, matrix.shape[1] :] = 0
    return buffer


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def sum_cross_products(matrix: Any, affine: Affine, tile_row_count: int) -> ColumnSums:
    """The sums of z in its work precision, and zᵀz from float16 values."""
    (n, p), dtype = matrix.shape, get_work_dtype(matrix)
    run_rows = SHORT_RUN_ROWS if p <= MAX_SHORT_RUN_COLUMNS else LONG_RUN_ROWS
    step, padded_p = round_up(min(tile_row_count, n), run_rows), round_up(p, COLUMN_ALIGNMENT)
    scaled = allocate_padded(matrix, step, p, dtype)
    halves = allocate_padded(matrix, step, padded_p, torch.float16)
    products = affine.shift.new_zeros(padded_p, padded_p)
    rounded = affine.to(dtype)
    sums, squares, max_norms = affine.shift.new_zeros(3, p)
    for rows in split_range(n, step):
        count = rows.stop - rows.start
        _apply_affine(matrix[rows], rounded.take_rows(rows), scaled[:count])
        z, z_halves = scaled[: round_up(count, run_rows)], halves[: round_up(count, run_rows)]
        z[count:] = 0
        runs = z.unflatten(0, (-1, run_rows))
        norms = torch.linalg.vector_norm(runs, dim=1).double()
        sums += runs.sum(1).double().sum(0)
        squares += norms.square().sum(0)
        max_norms = max_norms.maximum(norms.amax(0))
        z_halves[:, :p] = z
        add_lower_products(products, z_halves.unflatten(0, (-1, run_rows)))
    # No value exceeds the norm of its run, which spares most data a pass for its minimum.
    bound = None if affine.is_per_row else (affine.shift - 1.001 * max_norms / affine.scale).min()
    return ColumnSums(sums, squares, mirror_lower(products[:p, :p]), bound)


def _apply_affine(values: Any, affine: Affine, out: Any) -> Any:
    if affine.bias is None:  # both products are exact, so one pass over memory is enough
        return torch.addcmul(-affine.shift * affine.scale, values, affine.scale, out=out)
    shift, scale, bias = (part[:, None] if affine.is_per_row else part for part in affine[:3])
    return torch.addcmul(bias, torch.sub(values, shift, out=out), scale, out=out)
