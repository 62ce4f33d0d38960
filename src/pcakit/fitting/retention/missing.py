"""Imputed cells carry the structure that imputed them, so no test may take them for evidence."""

import numpy as np

from pcakit.backends.dense import DenseBlock
from pcakit.fitting.preparation import Prepared
from pcakit.runtime.arrays import Array
from pcakit.sources.source import MemorySource, RowSource


def get_missing_mask(prepared: Prepared) -> Array | None:
    """Of the prepared rows, if they are dense, in memory, and had missing values."""
    source, cells = prepared.source, prepared.missing_cells
    if cells is None or cells.rows is None or not isinstance(source, MemorySource):
        return None
    return None if source.block.is_sparse else cells.to_mask((source.n_rows, source.n_columns))


def get_incomplete_stream(prepared: Prepared) -> RowSource | None:
    """The rows before imputation, where no mask of their missing cells is kept."""
    return prepared.missing_cells.incomplete_source if prepared.missing_cells else None


def restore_missing(chunk: MemorySource, mask: Array) -> MemorySource:
    """The rows with NaN in their imputed cells."""
    return chunk.with_values(np.where(mask, np.nan, chunk.block.to_numpy()))


def fill_with_means(values: Array, mask: Array, weights: Array | None) -> MemorySource:
    """Unrelated columns stay unrelated when each missing cell takes its column's mean."""
    counts = np.ones(len(values)) if weights is None else weights
    origin = values[np.argmin(mask, axis=0), np.arange(mask.shape[1])]  # keeps constants exact
    sums = counts @ np.where(mask, 0, values - origin)
    means = origin + sums / np.maximum(counts @ ~mask, 1e-300)
    return MemorySource(DenseBlock(np.where(mask, means, values), weights))


def compute_overlap_inflation(mask: Array) -> float:
    """How much more the correlations of mean-filled noise vary because cells are missing together.

    A correlation has variance n_jk / (n_j n_k), which is 1 / n if cells are missing independently.
    """
    n, p = mask.shape
    shares = 1 / np.maximum(n - mask.sum(axis=0), 1)
    row_sums = ~mask @ shares
    return max(float(n * (row_sums @ row_sums - shares.sum()) / max(p * (p - 1), 1)), 1.0)
