"""Small data: the singular value decomposition of Z itself, which squares nothing."""

from functools import partial

import numpy as np

from pcakit.backends.block import LOW_VALUE
from pcakit.backends.dense import DenseBlock
from pcakit.backends.precision import SAFE_MAGNITUDE
from pcakit.backends.tiled_sums import find_low_minima
from pcakit.reductions.moments import Moments, compute_block_moments
from pcakit.reductions.scaling import build_scaling
from pcakit.runtime.arrays import Array
from pcakit.solvers.plan import SolverPlan
from pcakit.solvers.solution import Solution, SolverRequest, compute_rank, copy_first_rows
from pcakit.sources.source import MemorySource, RowSource

MIN_SQUARES, MAX_SQUARES = SAFE_MAGNITUDE[np.float64] ** -2, SAFE_MAGNITUDE[np.float64] ** 2
MIN_SQUARED_RATIO = 1e-3  # of the last eigenvalue to the first, at which squaring keeps 13 digits


def solve_svd(source: RowSource, request: SolverRequest, plan: SolverPlan) -> Solution:
    assert isinstance(source, MemorySource)
    source.passes += 1
    given = source.block
    block = DenseBlock(given.values if given.is_numpy else given.to_numpy(), given.weights)
    if block.weights is not None and block.weights.any():
        block = block.take_rows(block.weights.nonzero()[0])
    (n, p), weights = block.values.shape, block.weights
    # All of Z is needed here anyway, so its moments are cheapest from centring it outright.
    shift = block.values[0].astype(np.float64) if n else np.zeros(p)
    count = float(n if weights is None else weights.sum())
    with np.errstate(all="ignore"):
        centered = block.subtract(shift)
        offset = (np.add.reduce(centered) if weights is None else weights @ centered) / count
        centered -= offset
        if weights is not None:
            centered *= np.sqrt(weights)[:, None]
        squares = np.vecdot(centered.T, centered.T)
    square_list = squares.tolist()
    if n and not (sum(square_list) < MAX_SQUARES and min(square_list) > MIN_SQUARES):
        compute_block_moments(block, "columns")  # raises for NaN, infinity and values out of range
    moments = Moments(count, n, shift, offset, squares, squares, given.resolution)
    if request.scale.uses_range and count:
        moments.span = DenseBlock(block.subtract(shift)).compute_extremes()
    scaling = build_scaling(moments, request.scale)
    if not request.scale.is_centered:
        centered = block.to_numpy() * (1 if weights is None else np.sqrt(weights)[:, None])
    centered *= scaling.factor
    squares, vectors = _decompose(centered, request.solver == "auto" and request.approach)
    values = squares / scaling.divisor
    rank = compute_rank(values, vectors, scaling, moments.resolution, n)
    compute_vectors = partial(copy_first_rows, vectors)
    # Two values of a column differ by under twice the root of its squares, which spares a scan.
    is_high = weights is None and min(shift.tolist()) - 2 * max(square_list) ** 0.5 > LOW_VALUE
    minima = None if is_high else find_low_minima(block)
    return Solution(scaling, values[:rank], True, compute_vectors, minima=minima)


def _decompose(matrix: Array, may_square: bool) -> tuple[Array, Array]:
    """The squared singular values, and the right singular vectors as rows."""
    if may_square and len(matrix) >= 8 * matrix.shape[1]:  # in half the time of the SVD
        squares, vectors = np.linalg.eigh(matrix.T.dot(matrix))
        if squares.item(0) > MIN_SQUARED_RATIO * squares.item(-1):
            return squares[::-1], vectors.T[::-1]
    _, singular_values, vectors = np.linalg.svd(matrix, full_matrices=False)
    return singular_values * singular_values, vectors
