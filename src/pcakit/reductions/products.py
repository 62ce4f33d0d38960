"""Products of a source with its analysed matrix Z, which is never formed."""

import math
from collections.abc import Callable
from functools import partial, reduce
from operator import add, iadd
from typing import Any

import numpy as np

from pcakit.backends.algebra import get_algebra
from pcakit.backends.block import TILE_CELLS, Block
from pcakit.backends.precision import SinglePrecisionError, check_finite
from pcakit.backends.tiled_matrix import MAX_SQUARED_OFFSET, TiledMatrix, split_center
from pcakit.reductions.scaling import Scaling
from pcakit.runtime.arrays import Array
from pcakit.runtime.threads import get_thread_count, map_in_threads, split_evenly, split_range
from pcakit.sources.source import MemorySource, RowSource

MAX_DIRECT_CELLS = 1 << 14  # so few that forming Z costs less than avoiding it
MIN_COMPILED_SCORE_WORK = 1 << 27  # sparse multiply-adds that repay loading the kernels


def apply_covariance(
    source: RowSource, scaling: Scaling, vectors: Any, dtype: type, is_compiled: bool = False
) -> Any:
    """vectors @ ZᵀZ / divisor, in the algebra of `vectors`."""
    function = partial(_apply_scatter, scaling, dtype, is_compiled, vectors)
    return source.fold(function, add) / scaling.divisor


def project_covariance(
    source: RowSource, scaling: Scaling, vectors: Any, dtype: type = np.float64
) -> Any:
    """The covariances of the scores on `vectors`, which are exact even where they are tiny."""
    return source.fold(partial(_project_scatter, scaling, dtype, vectors), add) / scaling.divisor


def _apply_scatter(
    scaling: Scaling, dtype: type, is_compiled: bool, vectors: Any, block: Block
) -> Any:
    images = block.standardize(scaling, dtype, is_compiled).apply_scatter(vectors)
    return get_algebra(vectors).asarray(images)


def _project_scatter(scaling: Scaling, dtype: type, vectors: Any, block: Block) -> Any:
    return get_algebra(vectors).asarray(block.standardize(scaling, dtype).project_scatter(vectors))


def create_search_operator(
    source: MemorySource, scaling: Scaling, is_compiled: bool
) -> Callable[[Any], Any]:
    """`apply_covariance` in reduced precision, prepared for many calls."""
    slabs = [source.block.take_rows(rows) for rows in source.split_for_threads()]
    matrices = map_in_threads(lambda slab: slab.prepare_search(scaling, is_compiled), slabs)
    algebra = source.block.algebra

    def apply(vectors: Any) -> Any:
        source.passes += 1
        images = reduce(iadd, map_in_threads(lambda part: part.apply_scatter(vectors), matrices))
        images /= scaling.divisor
        return algebra.asarray(images)

    return apply


def compute_scores(source: MemorySource, scaling: Scaling, weights: Array, dtype: type) -> Any:
    """Z @ weights, as a native array of the block."""
    block = source.block
    if block.is_numpy and block.values.size <= MAX_DIRECT_CELLS and block.resolution:
        with np.errstate(over="ignore", invalid="ignore"):
            direct = scaling.apply(np.asfortranarray(block.values)).dot(weights)
            if math.isfinite(np.add.reduce(direct, None)):
                return direct.astype(dtype, copy=False)
    scores = block.allocate((source.n_rows, weights.shape[1]), dtype)
    is_compiled = (
        block.is_sparse and block.stored_count * weights.shape[1] > MIN_COMPILED_SCORE_WORK
    )

    def fill_slab(rows: slice) -> None:
        matrix = block.take_rows(rows).standardize(scaling, dtype, is_compiled)
        matrix.project(weights, scores[rows])

    try:
        map_in_threads(fill_slab, source.split_for_threads())
    except SinglePrecisionError:
        return compute_scores(source, scaling, weights, np.float64)
    return scores


def reconstruct_rows(scores: MemorySource, scaling: Scaling, weights: Array, dtype: type) -> Any:
    """The rows that these scores stand for, in original units."""
    block, p = scores.block, len(weights)
    dtype = dtype if block.on_host else np.float64
    result = block.allocate((scores.n_rows, p), dtype)
    axes: Array = (weights.T * scaling.scale).astype(dtype)
    center: Array = scaling.center.astype(dtype)
    step = max(2 * TILE_CELLS // p, min(2 * weights.shape[1], 1024), 1)

    def fill_slab(rows: slice) -> None:
        start = rows.start
        for tile in block.take_rows(rows).iter_tiles(
            None, dtype, step * (1 if block.on_host else 256)
        ):
            out = result[start : start + tile.n_rows]
            part = tile.multiply(tile.from_host(axes), out if block.on_host else None)
            part += tile.from_host(center)
            if not block.on_host:
                out[...] = block.from_host(part)
            start += tile.n_rows

    is_threaded = block.on_host and scores.n_rows * p > 8 * TILE_CELLS
    map_in_threads(fill_slab, split_evenly(scores.n_rows, get_thread_count() if is_threaded else 1))
    return result


def compute_row_distances(
    source: MemorySource, scaling: Scaling, weights: Array
) -> tuple[Array, Array, Array]:
    """Each row's scores, its squared distance from the centre, and from the components (Q)."""
    n, k, factor = source.n_rows, weights.shape[1], scaling.factor
    scores, distance, residual = np.empty((n, k)), np.empty(n), np.empty(n)

    def fill_slab(rows: slice) -> None:
        start, block = rows.start, source.block.take_rows(rows)
        center = _, offset = split_center(block, scaling, np.float64, MAX_SQUARED_OFFSET)
        tiles = TiledMatrix(block, scaling, np.float64).iter_scores(weights.T, center)
        with np.errstate(over="ignore", invalid="ignore"):
            for tile, tile_scores in tiles:
                tile_rows = slice(start, start + tile.n_rows)
                scores[tile_rows] = tile.to_host(tile_scores)
                squares = tile.square().multiply(tile.from_host(factor**2))
                squares -= tile.multiply(tile.from_host(2 * factor**2 * offset))
                distance[tile_rows] = tile.to_host(squares) + np.sum((factor * offset) ** 2)
                start = tile_rows.stop
        check_finite(distance[rows], block, np.float64)

    map_in_threads(fill_slab, source.split_for_threads())
    explained = np.einsum("ij,ij->i", scores, scores)
    if k >= np.count_nonzero(factor):
        return scores, explained, np.zeros(n)
    np.subtract(distance, explained, out=residual)
    cancelled = np.flatnonzero(residual < 1e-6 * distance)
    for part in split_range(len(cancelled), TILE_CELLS // source.n_columns):
        rows = cancelled[part]
        errors = scaling.apply(source.block.take_rows(rows).to_numpy()) - scores[rows] @ weights.T
        residual[rows] = np.einsum("ij,ij->i", errors, errors)
    return scores, explained + residual, residual
