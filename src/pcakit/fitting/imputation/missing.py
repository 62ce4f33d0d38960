"""Where the missing values of a table are."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pcakit.backends.block import TILE_CELLS, Block
from pcakit.backends.dense import DenseBlock
from pcakit.runtime.arrays import Array
from pcakit.runtime.threads import map_in_threads, split_range
from pcakit.sources.source import MemorySource, RowSource

SCAN_CELLS = 1 << 20


class MissingCounts(NamedTuple):
    by_row: Array
    by_column: Array
    has_infinity: bool


@dataclass(frozen=True)
class MissingCells:
    """The missing cells in row order. Of rows that are not in memory, only counts are kept."""

    rows: Array | None
    columns: Array | None
    column_counts: Array
    incomplete_source: RowSource | None = None  # locates the cells, where only counts are kept

    def to_mask(self, shape: tuple[int, int]) -> Array:
        """A Boolean table that is True in the missing cells."""
        assert self.rows is not None
        mask = np.zeros(shape, bool)
        mask[self.rows, self.columns] = True
        return mask


def count_missing(source: RowSource) -> tuple[Array, int]:
    """Each column's missing values in the rows that have any value, and the count of those rows."""
    return source.fold(count_block_missing, lambda a, b: (a[0] + b[0], a[1] + b[1]))


def count_block_missing(block: Block) -> tuple[Array, int]:
    """`count_missing` of one block."""
    column_counts, empty_count = np.zeros(block.n_columns, np.int64), 0
    rows = np.flatnonzero(block.find_nonfinite_rows())
    for batch in split_range(len(rows), SCAN_CELLS // block.n_columns):
        counts = count_missing_cells(block.take_rows(rows[batch]).to_numpy())
        column_counts += counts.by_column
        empty_count += int(np.count_nonzero(counts.by_row == block.n_columns))
    return column_counts - empty_count, block.n_rows - empty_count


def count_missing_cells(values: Array) -> MissingCounts:
    """The NaN cells of a dense table, counted in one pass."""
    n, p = values.shape
    by_row = np.zeros(n, np.int64)

    def count_slab(slab: slice) -> tuple[Array, bool]:
        by_column, has_infinity = np.zeros(p, np.int64), False
        for rows in split_range(slab.stop - slab.start, max(TILE_CELLS // max(p, 1), 16)):
            if np.isfinite(tile := values[slab][rows]).all():
                continue
            has_infinity |= bool(np.isinf(tile).any())
            # Products sum a mask several times faster than reductions along its short axis.
            mask = np.isnan(tile).astype(np.float32 if p < 1 << 24 else np.float64)
            by_row[slab][rows] = mask @ np.ones(p, mask.dtype)
            by_column += (np.ones(len(mask), mask.dtype) @ mask).astype(np.int64)
        return by_column, has_infinity

    slabs = MemorySource(DenseBlock(values)).split_for_threads() if values.dtype.kind == "f" else []
    results = [(np.zeros(p, np.int64), False), *map_in_threads(count_slab, slabs)]
    by_columns, infinities = zip(*results, strict=True)
    return MissingCounts(by_row, np.sum(by_columns, axis=0), any(infinities))
