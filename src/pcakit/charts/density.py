"""Samples counted in the cells of a grid, where they are too many to draw as points.

A random subsample would hide small clusters, so every row is counted. The columns may be
memory-mapped, and are read in chunks.
"""

from collections.abc import Sequence

import numpy as np

from pcakit.charts.chart import ColorBar, Density, DensityLayer, Dimensions, Span
from pcakit.charts.coloring import Coloring, GroupColoring
from pcakit.charts.palette import DENSITY, GRAY, build_shades, interpolate_color
from pcakit.runtime.arrays import Array
from pcakit.runtime.threads import split_range

BINS_3D = 24  # along each axis
SHADE_COUNT = 24
CHUNK_ROWS = 1 << 16
MAX_LAYER_CELLS = 90_000  # of all groups together; above it the layers are coarser than the grid


class Histogram:
    def __init__(self, columns: Sequence[Array]) -> None:
        self.columns, self.row_count = columns, len(columns[0])
        # A multiple of 12, so that layers can merge 2, 3 or 4 bins.
        self.bin_count = 12 * int(np.clip(np.sqrt(self.row_count) / 24, 4, 10))
        self._chunks = split_range(self.row_count, CHUNK_ROWS)
        self._bins: dict[int, tuple[Span, Array]] = {}

    def get_span(self, dimension: int) -> Span:
        return self._get_bins(dimension)[0]

    def compute_distances(self, dimensions: Dimensions, coordinates: Sequence[Array]) -> Array:
        """Squared distances from the centre, in standard deviations."""
        step = self.row_count // 20_000 + 1
        subsamples = [self.columns[dimension][::step] for dimension in dimensions]
        return np.sum(
            [
                ((values - subsample.mean()) / (subsample.std() or 1)) ** 2
                for values, subsample in zip(coordinates, subsamples, strict=True)
            ],
            axis=0,
        )

    def find_outer_rows(self, dimensions: Dimensions, min_count: int) -> Array:
        """At least `min_count` rows: those of the cells furthest from the centre."""
        side, counts = self._get_side(dimensions), self._count_rows(dimensions)
        midpoints = [np.linspace(*self.get_span(d), 2 * side + 1)[1::2] for d in dimensions]
        centers = [grid.ravel(order="F") for grid in np.meshgrid(*midpoints, indexing="ij")]
        order = np.argsort(-self.compute_distances(dimensions, centers))
        is_outer = np.zeros(len(counts), bool)
        is_outer[order[: np.searchsorted(np.cumsum(counts[order]), min_count) + 1]] = True
        return np.concatenate(
            [
                np.flatnonzero(is_outer[self._get_cells(dimensions, rows)]) + rows.start
                for rows in self._chunks
            ]
        )

    def select_representatives(self, dimensions: Dimensions) -> tuple[Array, Array]:
        """One row of each occupied cell, and that cell's row count."""
        counts = self._count_rows(dimensions)
        representatives = np.zeros(len(counts), np.intp)
        for rows in self._chunks:
            representatives[self._get_cells(dimensions, rows)] = np.arange(rows.start, rows.stop)
        return representatives[counts > 0], counts[counts > 0]

    def build_density(
        self, dimensions: Dimensions, coloring: Coloring | None
    ) -> tuple[Density, ColorBar | None]:
        """The colour bar is that of the counts, if nothing else colours the cells."""
        counts, color_bar, layers = self._count_rows(dimensions), None, []
        max_power = np.log10(max(counts.max(), 10))
        intensities = np.log10(np.maximum(counts, 1)) / max_power
        fractions = np.linspace(0, 1, SHADE_COUNT)
        if isinstance(coloring, GroupColoring):
            by_group = self._count_groups(dimensions, coloring)
            shade_count = min(255 // len(coloring.groups), 8)
            codes = by_group.argmax(axis=1) * shade_count + np.round(
                intensities * (shade_count - 1)
            )
            palette = build_shades([group.color for group in coloring.groups], shade_count)
            layers = self._build_layers(by_group, coloring)
        elif coloring:
            scale = coloring.color_bar
            means = self._compute_means(dimensions, coloring.values)
            codes = np.round((means - scale.low) / (scale.high - scale.low) * (SHADE_COUNT - 1))
            codes = np.nan_to_num(codes, nan=SHADE_COUNT)
            palette = [*(interpolate_color(scale.colors, value) for value in fractions), GRAY]
        else:
            codes = np.round(intensities * (SHADE_COUNT - 1))
            palette = [interpolate_color(DENSITY, value) for value in fractions]
            ticks = [(float(power), f"{10**power:,}") for power in range(int(max_power) + 1)]
            color_bar = ColorBar("Samples in a cell", 0, float(max_power), DENSITY, ticks)
        grid = np.where(counts > 0, codes + 1, 0).astype(np.uint8).reshape(self.bin_count, -1)
        x, y = map(self.get_span, dimensions)
        return Density(grid, palette, x, y, layers), color_bar

    def _build_layers(self, by_group: Array, coloring: GroupColoring) -> list[DensityLayer]:
        factor = min(int(np.ceil(np.sqrt(by_group.size / MAX_LAYER_CELLS))), 4)
        side = self.bin_count // factor
        counts = by_group.T.reshape(-1, side, factor, side, factor).sum(axis=(2, 4))
        intensities = np.log(np.maximum(counts, 1)) / np.log(max(counts.max(), 10))
        levels = np.where(counts > 0, 1 + np.round(254 * intensities), 0).astype(np.uint8)
        return [
            DensityLayer(key, group.color, grid)
            for key, group, grid in zip(coloring.keys, coloring.groups, levels, strict=True)
        ]

    def _get_bins(self, dimension: int) -> tuple[Span, Array]:
        """A column's span and each row's bin, computed once."""
        if dimension not in self._bins:
            column = self.columns[dimension]
            chunks = (np.ascontiguousarray(column[rows]) for rows in self._chunks)
            extrema = np.array([(chunk.min(), chunk.max()) for chunk in chunks])
            low, high = float(extrema.min()), float(extrema.max())
            if low == high:
                low, high = low - (abs(low) or 1), high + (abs(high) or 1)
            bins = np.empty(self.row_count, np.uint8)
            for rows in self._chunks:
                bins[rows] = (column[rows] - low) * (self.bin_count * (1 - 1e-9) / (high - low))
            self._bins[dimension] = (low, high), bins
        return self._bins[dimension]

    def _get_side(self, dimensions: Dimensions) -> int:
        return self.bin_count if len(dimensions) == 2 else BINS_3D

    def _get_cells(self, dimensions: Dimensions, rows: slice) -> Array:
        """Each row's flat cell index, in which the first dimension varies fastest."""
        side, cells = self._get_side(dimensions), np.zeros(rows.stop - rows.start, np.uint16)
        for dimension in reversed(dimensions):
            bins = self._get_bins(dimension)[1][rows]
            if side != self.bin_count:
                bins = bins.astype(np.uint16) * side // self.bin_count
            cells *= side
            cells += bins
        return cells.astype(np.intp)

    def _count_rows(self, dimensions: Dimensions) -> Array:
        counts = np.zeros(self._get_side(dimensions) ** len(dimensions), np.intp)
        for rows in self._chunks:
            counts += np.bincount(self._get_cells(dimensions, rows), minlength=len(counts))
        return counts

    def _count_groups(self, dimensions: Dimensions, coloring: GroupColoring) -> Array:
        """Row counts, cells × groups."""
        group_count = len(coloring.groups)
        counts = np.zeros(self.bin_count**2 * group_count, np.intp)
        for rows in self._chunks:
            indices = self._get_cells(dimensions, rows) * group_count + coloring.codes[rows]
            counts += np.bincount(indices, minlength=len(counts))
        return counts.reshape(-1, group_count)

    def _compute_means(self, dimensions: Dimensions, values: Array) -> Array:
        sums, counts = np.zeros((2, self.bin_count**2))
        for rows in self._chunks:
            is_known = ~np.isnan(values[rows])
            cells = self._get_cells(dimensions, rows)[is_known]
            sums += np.bincount(cells, values[rows][is_known], len(sums))
            counts += np.bincount(cells, minlength=len(sums))
        return np.divide(sums, counts, out=np.full(len(sums), np.nan), where=counts > 0)
