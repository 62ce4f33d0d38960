"""Fit the steps that act along a column: centring by batch, selection and variable weights."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pcakit.adapters.alignment import align_columns
from pcakit.backends.block import TILE_CELLS, Block
from pcakit.fitting.rows import require_repeatable
from pcakit.fitting.steps.statistics import compute_column_statistics
from pcakit.options import Options
from pcakit.preprocessing.batches import BatchCentering, read_batches
from pcakit.preprocessing.levels import sort_levels
from pcakit.preprocessing.steps import ColumnSelection, densify_block
from pcakit.runtime.advice import Remedy
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import format_names
from pcakit.runtime.threads import map_in_threads, split_range
from pcakit.sources.source import RowSource

BAND_CELLS = 1 << 20
ZERO_WEIGHT_TOLERANCE = 1e-6  # of the largest weight: cos(90°) is −4e-8 in float32


def fit_batch_centering(source: RowSource, options: Options) -> BatchCentering:
    column = str(options.center_by)
    require_repeatable(source, "Centring by batch")
    sums = _sum_by_batch(source, column)
    batches = sort_levels(sums)
    if len(batches) == source.n_rows:
        raise PcakitError(
            f"Each row has its own {column}, so centring by it would leave nothing.",
            remedies=[Remedy(center_by=None)],
        )
    shifts, totals, deviations = np.stack([sums[batch] for batch in batches], axis=1)
    matrix = np.nan_to_num(shifts) + deviations / np.where(totals > 0, totals, np.inf)
    overall_mean = (totals * matrix).sum(axis=0) / np.maximum(totals.sum(axis=0), 1e-300)
    return BatchCentering(column, batches, np.where(totals > 0, matrix, overall_mean), overall_mean)


def _sum_by_batch(source: RowSource, column: str) -> dict[str, Array]:
    """Of each batch, by column: a shift, the observed weight, and the weighted deviation from it.

    The shift is one of the batch's own values, so a column that is constant within each batch
    becomes exactly 0, and no rounding error is scaled up into a variable.
    """
    sums: dict[str, Array] = {}
    initial = np.repeat([[np.nan], [0], [0]], source.n_columns, axis=1)
    for chunk in source.iter_chunks():
        codes, levels = read_batches(chunk, column)
        block = densify_block(chunk.block) if chunk.block.is_sparse else chunk.block
        state = np.reshape([sums.get(level, initial) for level in levels], (-1, *initial.shape))
        for rows in split_range(chunk.n_rows, max(BAND_CELLS // max(chunk.n_columns, 1), 64)):
            _add_band(state, block.take_rows(rows), codes[rows])
        sums |= {levels[code]: state[code] for code in np.flatnonzero(np.bincount(codes))}
    return sums


def _add_band(state: Array, band: Block, codes: Array) -> None:
    """The rows are sorted by batch a few columns at a time, so that each copy stays in cache."""
    order = np.argsort(codes, kind="stable")
    present, starts, counts = np.unique(codes[order], return_index=True, return_counts=True)
    row_weights = np.ones((1, len(order))) if band.weights is None else band.weights[None, order]
    table = band.to_numpy()

    def add_columns(columns: slice) -> None:
        values, weights = table[:, columns].T.take(order, axis=1), row_weights
        shifts = state[present, 0, columns].T
        if np.isnan(shifts).any():
            shifts = np.where(np.isnan(shifts), np.fmax.reduceat(values, starts, axis=1), shifts)
            state[present, 0, columns] = shifts.T
        values -= np.repeat(shifts, counts, axis=1)
        if not (is_observed := np.isfinite(values)).all():
            values[~is_observed], weights = 0, weights * is_observed
        if band.weights is not None:
            values *= weights
        state[present, 1, columns] += np.add.reduceat(weights, starts, axis=1).T
        state[present, 2, columns] += np.add.reduceat(values, starts, axis=1).T

    map_in_threads(add_columns, split_range(band.n_columns, TILE_CELLS // band.n_rows))


def fit_variance_selection(source: RowSource, count: int) -> ColumnSelection:
    require_repeatable(source, "Choosing the most variable columns")
    variance = compute_column_statistics(source)[1]
    # Rounded, so that equal variances tie, and go to the first column, on every route.
    ranks = np.argsort(-(variance / (variance.max() or 1)).astype(np.float32), kind="stable")
    return ColumnSelection(np.sort(ranks[:count]), "with the largest variance")


def align_variable_weights(given: Any, source: RowSource) -> Array:
    """The weight of each given numeric column, then of each categorical variable."""
    categorical = source.labels.categorical
    if isinstance(given, tuple) and all(isinstance(item, str) for item in given):
        given = dict(item.rsplit("=", 1) for item in given)
    if isinstance(given, Mapping):
        by_name = {str(name): weight for name, weight in given.items()}
        names = (*source.variables, *categorical)
        if unknown := sorted(by_name.keys() - set(names)):
            raise PcakitError(
                f"variable_weight names {format_names(unknown)}, and the variables are "
                f"{format_names(names)}."
            )
        values: Any = [by_name.get(name, 1) for name in names]
    else:
        aligned = align_columns(given, source.labels, source.n_columns, "variable_weight")
        values = np.append(aligned, np.ones(len(categorical)))
    try:
        weights = np.array(values, np.float64)
    except (TypeError, ValueError):
        raise PcakitError("variable_weight must hold numbers.") from None
    largest = weights.max()
    if not (0 < largest < np.inf and weights.min() >= -ZERO_WEIGHT_TOLERANCE * largest):
        raise PcakitError("variable_weight must be finite numbers, 0 or more, and not all 0.")
    return np.maximum(weights, 0)
