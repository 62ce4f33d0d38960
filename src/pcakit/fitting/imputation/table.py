"""The working copy of an incomplete table, and the products that an iteration takes with it."""

from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from pcakit.backends.block import Block
from pcakit.backends.dense import DenseBlock
from pcakit.options.scaling import ScalingRule
from pcakit.reductions.moments import Moments, compute_moments
from pcakit.reductions.scaling import Scaling, build_scaling
from pcakit.runtime.arrays import Array
from pcakit.runtime.threads import map_in_threads, split_evenly, split_range
from pcakit.sources.source import MemorySource

TILE_CELLS = 1 << 17  # both products of a tile are taken while it is in the cache
MIN_TILE_ROWS = 96  # each tile adds a p × width product to a sum, which fewer rows do not repay
LEADING_ROW_COUNT = 16
MIN_TALL_RATIO, MAX_COLUMNS_PER_AXIS = 8, 8


class Scores(NamedTuple):
    """The product (values − offset) · factor, which is never formed."""

    values: Array
    factor: Array
    offset: Array


class IncompleteTable:
    """Rows with missing cells, whose imputed values are a flat vector in row order.

    That vector is in standard units: (x − observed mean) / unit, where a column's unit is its
    standard deviation with the means imputed. So no step depends on the data's origin or size.
    """

    def __init__(self, block: Block, scale: ScalingRule) -> None:
        self.scale, self.weights = scale.to_centered(), block.weights
        self.n_rows, self.n_columns = block.n_rows, block.n_columns
        self.values = np.empty(block.values.shape, np.result_type(block.values, np.float32))
        source = MemorySource(DenseBlock(self.values, self.weights))
        self._slabs = source.split_for_threads()
        self.cells = np.concatenate(map_in_threads(partial(self._copy_rows, block), self._slabs))
        self.rows = self.cells // self.n_columns  # several times faster than divmod
        self.columns = self.cells - self.rows * self.n_columns
        self._cell_weights = None if self.weights is None else self.weights[self.rows]
        self.observed = self._compute_observed_moments(source)
        self.mean = self.observed.shift
        self.unit = np.sqrt(self.observed.squares / self.observed.count)
        self._inverse_unit = 1 / np.where(self.unit > 0, self.unit, np.inf)
        self._standardized: Array = np.empty((0, 0))

    def standardize(self, dtype: type) -> None:
        """Build the copy that products are taken with, in this precision."""
        standardized = self._standardized = np.empty(self.values.shape, dtype)

        def convert(slab: slice) -> None:
            for rows in self._split_tiles(slab, 1):
                np.multiply(self.values[rows] - self.mean, self._inverse_unit, standardized[rows])

        map_in_threads(convert, self._slabs)

    @property
    def dtype(self) -> type:
        return self._standardized.dtype.type

    def to_standard_units(self, values: Array, columns: Array | slice = slice(None)) -> Array:
        return (values - self.mean[columns]) * self._inverse_unit[columns]

    def complete(self, imputed: Array) -> Array:
        """The table in original units, with `imputed` in its missing cells."""
        columns = self.columns
        self._put_cells(self.values, imputed * self.unit.take(columns) + self.mean.take(columns))
        return self.values

    def compute_scaling(self, imputed: Array) -> Scaling:
        """The scaling of the completed table. Only the missing cells are summed again."""
        observed, p = self.observed, self.n_columns
        weighted = imputed if self._cell_weights is None else imputed * self._cell_weights
        offset = np.bincount(self.columns, weighted, p) / observed.count
        added = np.bincount(self.columns, weighted * imputed, p) - observed.count * offset**2
        squares = np.maximum(observed.squares + added * self.unit**2, 0)
        moments = replace(observed, offset=offset * self.unit, squares=squares)
        if observed.span is not None:
            moments.span = low, high = observed.span[0].copy(), observed.span[1].copy()
            deviations = imputed * self.unit[self.columns]
            deviations *= True if self._cell_weights is None else self._cell_weights > 0
            np.minimum.at(low, self.columns, deviations)
            np.maximum.at(high, self.columns, deviations)
        return build_scaling(moments, self.scale)

    def suits_covariance(self, width: int) -> bool:
        """Whether to decompose the whole covariance matrix rather than iterate on `width` axes.

        Exact axes save most of the steps where eigenvalues lie close together.
        """
        is_tall = self.n_rows >= MIN_TALL_RATIO * self.n_columns
        return self.n_columns <= width * (MAX_COLUMNS_PER_AXIS if is_tall else 1)

    def compute_covariance(self, imputed: Array, scaling: Scaling) -> tuple[Scores, Array]:
        """Z and ZᵀZ / divisor, for the completed table Z under `scaling`."""
        self._put_cells(self._standardized, imputed)
        factor, offset = self.unit * scaling.factor, self._get_offset(scaling)
        scatter = sum(map_in_threads(self._compute_scatter, self._slabs))
        scatter -= np.outer(offset * scaling.n_samples, offset)
        covariance = scatter / scaling.divisor * factor * factor[:, None]
        return Scores(self._standardized, factor, offset), covariance

    def apply_covariance(
        self, imputed: Array, scaling: Scaling, axes: Array
    ) -> tuple[Scores, Array]:
        """Z @ axes and ZᵀZ @ axes / divisor."""
        self._put_cells(self._standardized, imputed)
        factor, offset = self.unit * scaling.factor, self._get_offset(scaling)
        # Under scale="center", factor has the data's magnitude, which float32 may not hold.
        magnitude = factor.max()
        matrix = axes * (factor / magnitude)[:, None]
        values = np.empty((self.n_rows, axes.shape[1]), self.dtype)
        multiply = partial(self._multiply_twice, matrix.astype(self.dtype), values)
        product = sum(map_in_threads(multiply, self._slabs))
        product -= np.outer(offset * scaling.n_samples, offset @ matrix)
        product *= factor[:, None] * (magnitude / scaling.divisor)
        return Scores(values, np.full(axes.shape[1], magnitude), offset @ matrix), product

    def reconstruct_cells(
        self, scores: Scores, rotation: Array, loadings: Array, scaling: Scaling
    ) -> Array:
        """The missing cells of Z ≈ scores @ rotation @ loadingsᵀ, in standard units."""
        magnitude = scores.factor.max()
        left = rotation * (scores.factor / magnitude)[:, None]
        right = loadings.T * (scaling.scale * self._inverse_unit * magnitude)
        intercepts = self._get_offset(scaling) - scores.offset @ left @ right
        imputed, p = intercepts.take(self.columns), self.n_columns
        is_low_rank = 2 * len(right) < len(left)
        factors = [left, right] if is_low_rank else [left @ right]
        factors = [factor.astype(self.dtype) for factor in factors]

        def reconstruct(slab: slice) -> None:
            for rows in self._split_tiles(slab, MIN_TILE_ROWS // 2):
                cells = slice(*self.rows.searchsorted((rows.start, rows.stop)))
                tile = reduce(np.matmul, factors, scores.values[rows])
                imputed[cells] += tile.take(self.cells[cells] - rows.start * p)

        map_in_threads(reconstruct, self._slabs)
        return imputed

    def _put_cells(self, table: Array, values: Array) -> None:
        def put(part: slice) -> None:
            table.reshape(-1)[self.cells[part]] = values[part].astype(table.dtype, copy=False)

        map_in_threads(put, split_evenly(len(values), len(self._slabs)))

    def _compute_scatter(self, slab: slice) -> Array:
        block = DenseBlock(self._standardized, self.weights)
        total = np.zeros((self.n_columns, self.n_columns))
        for rows in self._split_tiles(slab, 4 * self.n_columns):
            total += block.take_rows(rows).compute_cross_products()
        return total

    def _multiply_twice(self, matrix: Array, scores: Array, slab: slice) -> Array:
        """Write the slab's rows times `matrix` to `scores`, and return their weighted product."""
        table, total = self._standardized, np.zeros(matrix.shape[::-1])
        for rows in self._split_tiles(slab, MIN_TILE_ROWS):
            weighted = np.matmul(table[rows], matrix, scores[rows])
            if self.weights is not None:
                weighted = weighted * self.weights[rows, None].astype(table.dtype)
            total += weighted.T @ table[rows]
        return total.T

    def _get_offset(self, scaling: Scaling) -> Array:
        return (scaling.mean - self.mean + scaling.remainder) * self._inverse_unit

    def _split_tiles(self, slab: slice, min_rows: int) -> list[slice]:
        tiles = split_range(slab.stop - slab.start, max(TILE_CELLS // self.n_columns, min_rows))
        return [slice(slab.start + tile.start, slab.start + tile.stop) for tile in tiles]

    def _copy_rows(self, block: Block, slab: slice) -> Array:
        cells = []
        for rows in self._split_tiles(slab, 1 if block.values.flags.c_contiguous else 64):
            self.values[rows] = block.values[rows]
            cells.append(np.flatnonzero(np.isnan(self.values[rows])) + rows.start * self.n_columns)
        return np.concatenate(cells)

    def _compute_observed_moments(self, source: MemorySource) -> Moments:
        """The moments with the means imputed."""
        # An observed value stands in for the mean: it keeps a constant column exactly constant,
        # and its share of the squares is small enough to subtract again.
        placeholder = self._find_observed_values()
        self._put_cells(self.values, placeholder.take(self.columns))
        moments = compute_moments(source, "columns", extremes=self.scale.uses_range)
        missing_weight = np.bincount(self.columns, self._cell_weights, self.n_columns)
        observed_share = np.maximum(1 - missing_weight / moments.count, 1e-12)
        offset = (moments.shift - placeholder + moments.offset) / observed_share
        mean = placeholder + offset
        squares = np.maximum(moments.squares - missing_weight * observed_share * offset**2, 0)
        span = moments.span and tuple(end + (moments.shift - mean) for end in moments.span)
        return replace(moments, shift=mean, offset=np.zeros_like(mean), squares=squares, span=span)

    def _find_observed_values(self) -> Array:
        """One observed value of each column, from rows with a weight; 0 if it has none."""
        rows = np.arange(self.n_rows) if self.weights is None else np.flatnonzero(self.weights)
        observed = np.fmax.reduce(self.values[rows[:LEADING_ROW_COUNT]]).astype(np.float64)
        if len(columns := np.flatnonzero(np.isnan(observed))):
            observed[columns] = np.fmax.reduce(self.values[np.ix_(rows, columns)])
        return np.nan_to_num(observed)
