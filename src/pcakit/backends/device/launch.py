"""Launch the Triton kernels on a tensor: grids, padding and the sums of partial results."""

import math
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
from triton import cdiv, next_power_of_2

from pcakit.backends.device import kernels
from pcakit.backends.device.halves import (
    Affine,
    ColumnSums,
    allocate_padded,
    compute_half_scale,
    get_work_dtype,
)
from pcakit.backends.device.products import mirror_lower
from pcakit.runtime.threads import split_range

TILE = 128  # the side of a tile of a square product
MIN_HALVES_BYTES, MAX_HALVES_BYTES = 1 << 26, 1 << 30
HOPPER_SHARED_BYTES = 200_000

WARP_COUNT, STAGE_COUNT = 8, 3
SUM_TILE_CELLS, SUM_PROGRAM_ROWS = 2048, 1024
# The length of one tensor-core product along its sum; halved where shared memory is small.
PRODUCT_DEPTH, SMALL_PRODUCT_DEPTH = 64, 32
RUN_PRODUCT_COUNT = 2  # accumulated by the tensor cores before a rounded addition
NARROW_WAVE_COUNT = 8


@dataclass(frozen=True)
class Hardware:
    processor_count: int
    has_large_shared_memory: bool


@cache
def get_hardware(device: Any) -> Hardware:
    if device.type != "cuda":  # Triton's interpreter
        return Hardware(1, True)
    properties = torch.cuda.get_device_properties(device)
    is_large = properties.shared_memory_per_block_optin > HOPPER_SHARED_BYTES
    return Hardware(properties.multi_processor_count, is_large)


def _select_device(matrix: Any) -> AbstractContextManager[Any]:
    return torch.cuda.device(matrix.device) if matrix.is_cuda else nullcontext()


def _describe_layout(matrix: Any) -> tuple[int, dict[str, Any]]:
    axis = int(matrix.stride(1) != 1)
    stride = matrix.stride(axis)
    alignment = math.gcd(stride, matrix.shape[1 - axis], 8)
    return stride, {"IS_COLUMN_MAJOR": bool(axis), "ALIGN": alignment}


def _reduce_partials(partials: Any, products: Any = None) -> ColumnSums:
    sums, squares = partials[:, :2].sum(0)
    return ColumnSums(sums, squares, products, partials[:, 2].min())


def _run_sum_columns(matrix: Any, affine: Affine, halves: Any = None) -> Any:
    (n, p), (stride, layout) = matrix.shape, _describe_layout(matrix)
    columns = 16 if layout["IS_COLUMN_MAJOR"] else min(TILE, next_power_of_2(p))
    rows = SUM_TILE_CELLS // columns
    rows_per_program = max(SUM_PROGRAM_ROWS, 8 * rows) if halves is None else SUM_PROGRAM_ROWS
    partials = torch.empty(
        cdiv(n, rows_per_program), 3, p, dtype=torch.float64, device=matrix.device
    )
    kernels.sum_columns[(len(partials) * cdiv(p, columns),)](
        *(matrix, *affine[:3], halves, partials, n, p, stride),
        *(0 if halves is None else max(halves.stride()), rows_per_program),
        **layout,
        IS_PER_ROW=affine.is_per_row,
        STORES_HALVES=halves is not None,
        ROWS=rows,
        COLUMNS=columns,
        num_warps=WARP_COUNT,
    )
    return partials


def sum_columns(matrix: Any, shift: Any) -> ColumnSums:
    """About a float64 `shift`, exactly."""
    with _select_device(matrix):
        return _reduce_partials(_run_sum_columns(matrix, Affine(shift, None)))


def sum_cross_products(matrix: Any, affine: Affine) -> ColumnSums:
    """The exact sums of z, for a float64 `affine`, and zᵀz from float16 values."""
    with _select_device(matrix):
        if matrix.shape[1] <= TILE and matrix.stride(1) == 1 and not affine.is_per_row:
            return _sum_narrow_cross_products(matrix, affine)
        return _sum_wide_cross_products(matrix, affine)


def _sum_narrow_cross_products(matrix: Any, affine: Affine) -> ColumnSums:
    (n, p), (stride, layout) = matrix.shape, _describe_layout(matrix)
    rows, columns = PRODUCT_DEPTH, max(32, next_power_of_2(p))
    warp_count = WARP_COUNT if columns == TILE else WARP_COUNT // 2
    program_count = NARROW_WAVE_COUNT * get_hardware(matrix.device).processor_count
    rows_per_program = cdiv(cdiv(n, program_count), rows) * rows
    program_count = cdiv(n, rows_per_program)
    partials = torch.empty(program_count, 3, p, dtype=torch.float64, device=matrix.device)
    products = torch.empty(
        program_count, columns, columns, dtype=torch.float32, device=matrix.device
    )
    dtype = get_work_dtype(matrix)
    kernels.sum_narrow_cross_products[(program_count,)](
        *(matrix, affine.shift.to(dtype), affine.scale.to(dtype), partials, products),
        *(n, p, stride, rows_per_program),
        ALIGN=layout["ALIGN"],
        ROWS=rows,
        COLUMNS=columns,
        GROUP=min(rows, warp_count * 32 * 4 // columns),
        num_warps=warp_count,
    )
    total = products.sum(0, dtype=torch.float64)[:p, :p]
    return _reduce_partials(partials, (total + total.T) / 2)


def _sum_wide_cross_products(matrix: Any, affine: Affine) -> ColumnSums:
    """A chunk of rows at a time is converted to float16, in a buffer of an eighth of the input."""
    (n, p), hardware = matrix.shape, get_hardware(matrix.device)
    padded_p, unit = cdiv(p, TILE) * TILE, SUM_PROGRAM_ROWS
    buffer_bytes = min(max(n * p * matrix.itemsize // 8, MIN_HALVES_BYTES), MAX_HALVES_BYTES)
    chunk_count = cdiv(2 * padded_p * n, buffer_bytes)
    chunk_rows = cdiv(cdiv(n, chunk_count), unit) * unit
    is_column_major = matrix.stride(1) != 1
    halves = allocate_padded(matrix, chunk_rows, padded_p, torch.float16)
    tile_count = padded_p // TILE * (padded_p // TILE + 1) // 2
    split_count = _count_splits(tile_count, chunk_rows // unit, hardware)
    products = torch.zeros(
        split_count, padded_p, padded_p, dtype=torch.float64, device=matrix.device
    )
    partials = []
    for rows in split_range(n, chunk_rows):
        partials.append(_run_sum_columns(matrix[rows], affine.take_rows(rows), halves))
        kernels.add_cross_products[(tile_count, split_count)](
            *(halves, products, len(partials[-1]) * unit, padded_p, max(halves.stride())),
            IS_COLUMN_MAJOR=is_column_major,
            ROWS=PRODUCT_DEPTH if hardware.has_large_shared_memory else SMALL_PRODUCT_DEPTH,
            COLUMNS=TILE,
            RUN=RUN_PRODUCT_COUNT,
            num_warps=WARP_COUNT,
            num_stages=STAGE_COUNT,
        )
    del halves
    return _reduce_partials(torch.cat(partials), mirror_lower(products.sum(0)[:p, :p]))


def _count_splits(program_count: int, max_count: int, hardware: Hardware) -> int:
    """The fewest splits of a sum whose last wave of programs leaves few processors idle."""
    for count in range(1, max_count):
        waves = program_count * count / hardware.processor_count
        if waves > 0.92 * math.ceil(waves):
            return count
    return max(max_count, 1)


def multiply(matrix: Any, affine: Affine, vectors: Any, out: Any = None) -> Any:
    """z @ vectorsᵀ in float32, for an `affine` in the work precision."""
    (n, p), (stride, layout), width = matrix.shape, _describe_layout(matrix), len(vectors)
    hardware = get_hardware(matrix.device)
    has_room = hardware.has_large_shared_memory and matrix.itemsize < 8
    rows, columns = TILE, PRODUCT_DEPTH if has_room else SMALL_PRODUCT_DEPTH
    panel_width = min(max(16, next_power_of_2(width)), TILE if has_room else 64)
    padded_length, padded_width = cdiv(p, columns) * columns, cdiv(width, panel_width) * panel_width
    scale = compute_half_scale(torch.linalg.vector_norm(vectors, torch.inf, dim=1))
    scaled = vectors * scale[:, None].to(vectors.dtype)
    factors = torch.zeros(2, padded_width, padded_length, dtype=torch.float16, device=matrix.device)
    high, low = factors[:, :width, :p]
    torch.sub(scaled, high.copy_(scaled), out=low)
    program_count = cdiv(n, rows) * padded_width // panel_width
    split_count = _count_splits(program_count, p // 1024, hardware) if out is None else 1
    if out is None:
        out = torch.empty(split_count, n, width, dtype=torch.float32, device=matrix.device)
    with _select_device(matrix):
        kernels.multiply[(program_count, split_count)](
            *(matrix, *affine[:3], factors, scale.reciprocal().float(), out, n, p, stride, width),
            *(padded_length, padded_width, cdiv(padded_length // columns, split_count) * columns),
            **layout,
            IS_PER_ROW=affine.is_per_row,
            ROWS=rows,
            COLUMNS=columns,
            WIDTH=panel_width,
            num_warps=WARP_COUNT,
            num_stages=STAGE_COUNT,
        )
    return out.sum(0) if split_count > 1 else out.view(n, width)
