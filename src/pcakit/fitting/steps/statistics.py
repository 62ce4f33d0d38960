"""The statistics that steps are fitted from. They skip missing values."""

from functools import partial
from operator import add

import numpy as np

from pcakit.backends.block import Block
from pcakit.reductions.moments import compute_moments
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import NotFiniteError
from pcakit.runtime.threads import split_range
from pcakit.sources.source import RowSource

TILE_CELLS = 1 << 20


def compute_column_statistics(source: RowSource) -> tuple[Array, Array]:
    """Each column's weighted mean and variance, the latter divided by the sum of the weights."""
    try:
        moments = compute_moments(source, "columns")
        return moments.shift + moments.offset, moments.squares / moments.count
    except NotFiniteError:
        pass
    mean = np.zeros(source.n_columns)
    for _ in range(2):  # the second pass takes squares about the mean of the first
        totals, sums, squares = source.fold(partial(_sum_observed, mean), add)
        totals = np.where(totals > 0, totals, np.inf)
        mean = mean + sums / totals
    return mean, squares / totals


def _sum_observed(shift: Array, block: Block) -> Array:
    sums = np.zeros((3, block.n_columns))
    for rows in split_range(block.n_rows, TILE_CELLS // block.n_columns):
        tile = block.take_rows(rows)
        weights = np.ones(tile.n_rows) if tile.weights is None else tile.weights
        values = tile.to_numpy() - shift
        is_observed = np.isfinite(values)
        values[~is_observed] = 0
        sums += [weights @ is_observed, weights @ values, weights @ values**2]
    return sums


def compute_weighted_median(values: Array, weights: Array) -> float:
    """With whole weights, the median of the repeated values; 0 if there are none."""
    is_counted = (weights > 0) & ~np.isnan(values)
    values, weights = values[is_counted], weights[is_counted]
    if not len(values):
        return 0.0
    order = np.argsort(values)
    cumulative = np.cumsum(weights[order])
    middle = np.searchsorted(cumulative, cumulative[-1] * np.array([0.5 - 1e-12, 0.5 + 1e-12]))
    return float(values[order[middle]].mean())
