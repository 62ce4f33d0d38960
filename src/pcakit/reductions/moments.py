"""Means, sums of squares and cross-products in one pass, mergeable across blocks.

Each block is moved near the origin by a rough `shift` before anything is squared, and its mean
is kept as shift + offset. So no digit is lost, however far the data lies from the origin.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np

from pcakit.backends.algebra import HOST, get_algebra
from pcakit.backends.block import TILE_CELLS, Block, SumsRequest, is_single_precision
from pcakit.backends.tiled_matrix import should_use_threads
from pcakit.backends.tiled_sums import merge_minima, merge_spans
from pcakit.runtime.arrays import Array
from pcakit.runtime.threads import get_thread_count, limit_blas_threads_for
from pcakit.sources.source import RowSource

Detail = Literal["columns", "cross", "exact"]

# Squaring about the origin costs a factor of 1 + (mean / sd)² in accuracy, so a block is shifted
# if a mean is more than this many standard deviations from it.
MAX_OFFSET, MAX_OFFSET_FOR_LEADING = 3.0, 16.0
# The least eigenvalue of a correlation matrix that squaring leaves as exact as is promised.
MIN_SAFE_EIGENVALUE, MIN_SAFE_IN_SINGLE = 1e-5, 1e-8
MIN_TILE_GROWTH, MAX_TILE_GROWTH = 4, 16


@dataclass(slots=True)
class Moments:
    """The centred cross-products are `scatter` + `root`ᵀ`root`.

    With detail "exact", whatever squaring would spoil is kept unsquared in `root`, so that
    eigenvalues of any size can be computed without another pass.
    """

    count: float  # the sum of the weights
    n_rows: int  # with a weight above zero
    shift: Array
    offset: Array
    squares: Array  # of each column about its mean
    raw_squares: Array  # about the shift: the size of the sums that were rounded
    resolution: float  # of the values as given
    scatter: Any = None  # on the host, unless it was asked to stay on the device
    root: Array | None = None
    span: tuple[Array, Array] | None = None  # minima and maxima, about the shift
    rounding: float = 0.0  # the measured relative error of reduced-precision products
    minima: Array | None = None  # see `Sums`

    @property
    def is_single(self) -> bool:
        return is_single_precision(self.resolution)


def compute_moments(
    source: RowSource,
    detail: Detail,
    *,
    extremes: bool = False,
    dtype: type = np.float64,
    max_offset: float = MAX_OFFSET,
    is_compiled: bool = False,
    stays_on_device: bool = False,
    leading_count: int | None = None,
) -> Moments:
    """With `leading_count`, detail "exact" holds for only that many of the eigenvalues."""
    is_threaded = detail == "columns" or should_use_threads(source.n_columns, source.n_rows or 0)
    # Threads contend for the GIL between tiles, so many threads need long ones.
    tile_cells = MIN_TILE_GROWTH * TILE_CELLS
    if (source.n_rows or tile_cells) * source.n_columns > tile_cells:
        tile_cells = TILE_CELLS * min(max(get_thread_count(), MIN_TILE_GROWTH), MAX_TILE_GROWTH)
    request = SumsRequest(detail != "columns", extremes, dtype, max_offset, tile_cells, is_compiled)
    function = partial(_compute_moments, request, detail == "exact", leading_count, stays_on_device)
    return source.fold(function, merge_moments, is_threaded)


def compute_block_moments(block: Block, detail: Detail, extremes: bool = False) -> Moments:
    request = SumsRequest(detail != "columns", extremes, np.float64, MAX_OFFSET)
    return _compute_moments(request, detail == "exact", None, False, block)


def _compute_moments(
    request: SumsRequest,
    is_exact: bool,
    leading_count: int | None,
    stays_on_device: bool,
    block: Block,
) -> Moments:
    p, weights = block.n_columns, block.weights
    if weights is not None and not weights.all():
        if not weights.any():
            return Moments(0.0, 0, np.zeros(p), np.zeros(p), np.zeros(p), np.zeros(p), 0.0)
        block = block.take_rows(np.flatnonzero(weights))
    count = float(block.n_rows if weights is None else weights.sum())
    sums = block.compute_sums(request)
    offset = sums.sums / count
    squares = np.maximum(sums.squares - sums.sums * offset, 0)
    moments = Moments(
        *(count, block.n_rows, sums.shift, offset, squares, sums.squares, block.resolution),
        span=sums.span,
        rounding=sums.rounding,
        minima=sums.minima,
    )
    if (scatter := sums.scatter) is None:
        return moments
    algebra = get_algebra(scatter)
    algebra.add_outer(scatter, -count * offset, offset)
    if is_exact:
        moments.root = np.empty((0, p))
        if not _survives_squaring(moments, scatter, leading_count):
            moments.root = _compute_exact_root(block, moments, scatter)
            scatter[...] = 0
    moments.scatter = scatter if stays_on_device else HOST.asarray(scatter)
    return moments


def merge_moments(first: Moments, second: Moments) -> Moments:
    """The moments of both sets of rows (Chan, Golub and LeVeque). Neither is changed."""
    if not (first.count and second.count):
        return first if first.count else second
    count = first.count + second.count
    shift_change = second.shift - first.shift
    between = shift_change + (second.offset - first.offset)
    weight = first.count * second.count / count
    between_squares = weight * between**2
    merged = Moments(
        count,
        first.n_rows + second.n_rows,
        first.shift,
        first.offset + between * (second.count / count),
        first.squares + second.squares + between_squares,
        first.raw_squares + second.raw_squares + between_squares,
        max(first.resolution, second.resolution),
        rounding=max(first.rounding, second.rounding),
        minima=merge_minima(first.minima, second.minima),
    )
    if second.span is not None:
        low, high = second.span
        merged.span = merge_spans(first.span, (low + shift_change, high + shift_change))
    if first.scatter is not None and second.scatter is not None:
        algebra = get_algebra(first.scatter)
        merged.scatter = first.scatter + algebra.asarray(second.scatter)
        if first.root is None or second.root is None:
            algebra.add_outer(merged.scatter, weight * between, between)
        else:
            merged.root = np.vstack([first.root, second.root, np.sqrt(weight) * between])
            if len(merged.root) > 3 * len(between):
                with limit_blas_threads_for(len(between)):
                    merged.root = np.asarray(np.linalg.qr(merged.root, mode="r"))
    return merged


def _survives_squaring(moments: Moments, scatter: Any, leading_count: int | None) -> bool:
    """Whether the eigenvalues that matter lie far above the rounding of `scatter`."""
    algebra, squares = get_algebra(scatter), moments.raw_squares
    if leading_count:
        # By interlacing, that many eigenvalues exceed the least one of a submatrix of that order.
        columns = np.argsort(-moments.squares)[:leading_count]
        submatrix = algebra.to_host(scatter[columns][:, columns])
        floor = MIN_SAFE_EIGENVALUE * max(squares.max(), squares.sum() / 10)
        if HOST.is_positive_definite(submatrix, np.full(leading_count, -floor)):
            return True
    share = MIN_SAFE_IN_SINGLE if moments.is_single else MIN_SAFE_EIGENVALUE
    return algebra.is_positive_definite(scatter, np.where(squares > 0, -share * squares, 1.0))


def _compute_exact_root(block: Block, moments: Moments, scatter: Any) -> Array:
    """Rows with the block's centred cross-products, as exact as a QR factor and far cheaper.

    Rotated onto its rough principal axes the block has nearly orthogonal columns, whose
    cross-products lose nothing to rounding (the idea of Cholesky QR, done twice).
    """
    step = block.get_tile_row_count(TILE_CELLS, min(8 * block.n_columns, 4096))
    tiles = block.iter_tiles(moments.shift if moments.shift.any() else None, np.float64, step)
    if block.n_rows <= block.n_columns:
        rows = np.vstack([tile.to_numpy() - moments.offset for tile in tiles])
        return rows if block.weights is None else rows * np.sqrt(block.weights)[:, None]
    algebra = block.algebra
    norms, _, axes = _decompose_balanced(scatter)
    rotation_matrix = algebra.asarray(axes.T / np.where(norms > 0, norms, np.inf)[:, None])
    mean = algebra.asarray(moments.offset) @ rotation_matrix
    rotated = algebra.allocate_zeros(*scatter.shape)
    for tile in tiles:
        rotated += tile.wrap(tile.multiply(rotation_matrix) - mean).compute_cross_products()
    rotated_norms, values, vectors = _decompose_balanced(rotated)
    return (np.sqrt(np.maximum(values, 0))[:, None] * vectors * rotated_norms) @ axes * norms


def _decompose_balanced(matrix: Any) -> tuple[Array, Array, Array]:
    """The diagonal's roots, and the eigenpairs of the matrix scaled to a unit diagonal."""
    algebra = get_algebra(matrix)
    norms = np.sqrt(np.maximum(algebra.to_host(matrix.diagonal()), 0))
    divisor = algebra.asarray(np.where(norms > 0, norms, np.inf))
    values, vectors = algebra.decompose(matrix / divisor / divisor[:, None])
    return norms, values, algebra.to_host(vectors)
