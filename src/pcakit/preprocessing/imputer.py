"""Imputation of a row's missing values from its observed values."""

from dataclasses import dataclass

import numpy as np

from pcakit.reductions.scaling import Scaling
from pcakit.runtime.arrays import Array
from pcakit.runtime.threads import map_in_threads, split_range
from pcakit.sources.source import MemorySource

TILE_CELLS = 1 << 19
MIN_NOISE_SHARE = 1e-10  # of an eigenvalue; it keeps each row's system positive definite


@dataclass(frozen=True)
class Imputer:
    """A missing value takes the value that its own row, so completed, reconstructs.

    With z = (x − mean) / scale, the missing entries solve z = W diag(shrinkage) Wᵀ z. With no
    components, or in a row with no observed value, they are the means.
    """

    weights: Array  # W, p × rank; zero in the row of a constant column
    shrinkage: Array  # 1 − noise / eigenvalue
    mean: Array
    scale: Array

    @property
    def rank(self) -> int:
        return len(self.shrinkage)

    def apply(self, chunk: MemorySource) -> MemorySource:
        """`chunk` with its missing values imputed. Sparse rows stay sparse."""
        block = chunk.block
        if block.is_numpy:
            return chunk.with_values(self.fill(block.values)) if block.resolution else chunk
        rows = np.flatnonzero(block.find_nonfinite_rows())
        if not len(rows):
            return chunk
        predictions = [
            self.predict_missing(block.take_rows(rows[batch]).to_numpy())[1]
            for batch in split_range(len(rows), TILE_CELLS // block.n_columns)
        ]
        return chunk.with_block(block.replace_missing(np.concatenate(predictions)))

    def fill(self, values: Array) -> Array:
        """A copy of the floating-point rows `values` with each NaN imputed."""
        filled = np.empty(values.shape, values.dtype)

        def fill_tile(rows: slice) -> None:
            tile = filled[rows]
            tile[...] = values[rows]
            tile.put(*self.predict_missing(tile))

        map_in_threads(fill_tile, split_range(len(values), TILE_CELLS // values.shape[1]))
        return filled

    def predict_missing(self, values: Array) -> tuple[Array, Array]:
        """The flat indices of the NaN cells of `values`, in row order, and their imputed values."""
        cells = np.flatnonzero(np.isnan(values))
        rows, columns = np.divmod(cells, values.shape[1])
        if not (self.rank and len(cells)):
            return cells, self.mean[columns]
        axes = self.weights * np.sqrt(self.shrinkage)
        centered = values - self.mean
        centered.put(cells, 0)
        scores = centered @ (axes / self.scale[:, None])
        counts = np.bincount(rows)
        starts, scaled = np.cumsum(counts) - counts, np.empty(len(cells))
        # Rows with equally many missing values have systems of one size, solved as a batch.
        for count in (np.flatnonzero(np.bincount(counts)[1:]) + 1).tolist():
            group = np.flatnonzero(counts == count)
            for batch in split_range(len(group), TILE_CELLS // (count * self.rank)):
                indices = starts[group[batch], None] + np.arange(count)
                missing_axes = axes.take(columns[indices], axis=0)
                scaled[indices] = _solve_rows(missing_axes, scores[group[batch], :, None])
        return cells, scaled * self.scale[columns] + self.mean[columns]


def build_imputer(weights: Array, eigenvalues: Array, scaling: Scaling) -> Imputer:
    """The conditional mean of probabilistic PCA, for a model fitted on complete rows."""
    p, k = weights.shape
    noise = (scaling.variances.sum() - eigenvalues.sum()) / (p - k) if k < p else eigenvalues[-1]
    shrinkage = 1 - np.clip(noise / eigenvalues, MIN_NOISE_SHARE, 1)
    varying_weights = weights * (scaling.factor > 0)[:, None]
    return Imputer(varying_weights, shrinkage, scaling.center, scaling.scale)


def build_mean_imputer(scaling: Scaling) -> Imputer:
    return Imputer(np.empty((len(scaling.mean), 0)), np.empty(0), scaling.mean, scaling.scale)


def _solve_rows(axes: Array, scores: Array) -> Array:
    """For each row, the z that solves z = A (scores + Aᵀz), through the smaller system."""
    _, count, rank = axes.shape
    if count <= rank:
        return np.linalg.solve(np.eye(count) - axes @ axes.mT, axes @ scores)[:, :, 0]
    return (axes @ np.linalg.solve(np.eye(rank) - axes.mT @ axes, scores))[:, :, 0]
