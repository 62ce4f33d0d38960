"""Dense copies of a few rows of any source."""

import numpy as np

from pcakit.backends.dense import DenseBlock
from pcakit.fitting.rows import get_sample_weights
from pcakit.runtime.arrays import Array
from pcakit.sources.source import MemorySource, RowSource

SAMPLE_CELLS, SAMPLE_ROWS = 1 << 20, (8, 5000)


class RowCollector:
    """Copies the rows at `indices`, in that order, out of consecutive chunks."""

    def __init__(self, indices: Array, column_count: int) -> None:
        self.indices, self.values = indices, np.empty((len(indices), column_count))
        self.row_offset = 0

    def add_chunk(self, chunk: MemorySource) -> None:
        offsets = self.indices - self.row_offset
        in_chunk = np.flatnonzero((offsets >= 0) & (offsets < chunk.n_rows))
        if len(in_chunk):
            self.values[in_chunk] = chunk.block.take_rows(offsets[in_chunk]).to_numpy()
        self.row_offset += chunk.n_rows


def read_rows(source: RowSource, indices: Array) -> Array:
    """These rows as dense values, in the order of `indices`. It reads no further than the last."""
    collector = RowCollector(indices, source.n_columns)
    for chunk in source.iter_chunks():
        collector.add_chunk(chunk)
        if collector.row_offset > indices.max(initial=0):
            break
    return collector.values


def sample_rows(chunk: MemorySource, seed: int) -> tuple[MemorySource, Array]:
    """A dense copy of a bounded sample of the rows that have weight, and their indices."""
    rows = np.flatnonzero(get_sample_weights(chunk))
    max_count = int(np.clip(SAMPLE_CELLS // chunk.n_columns, *SAMPLE_ROWS))
    if len(rows) > max_count:
        rows = np.sort(np.random.default_rng(seed).choice(rows, max_count, replace=False))
    block = chunk.block.take_rows(rows)
    return MemorySource(DenseBlock(block.to_numpy(), block.weights)), rows
