"""Rows held in memory, for the methods that go back to them many times."""

from typing import Any

import numpy as np

from pcakit.options import Options
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.memory import check_memory, get_memory_budget
from pcakit.sources.batches import concatenate_chunks, copy_chunk
from pcakit.sources.source import MemorySource, RowSource

WORKING_COPIES = 3


def gather_rows(
    source: RowSource, options: Options, job: str, *, sparse: bool = False
) -> MemorySource:
    """Any source as one dense table in memory. With `sparse`, a sparse matrix stays as it is."""
    if isinstance(source, MemorySource) and (
        source.block.is_numpy or (sparse and source.block.on_host)
    ):
        return source
    chunks, required_bytes, budget = [], 0, get_memory_budget(options.memory)
    for chunk in source.iter_chunks():
        required_bytes += WORKING_COPIES * 8 * chunk.n_rows * chunk.n_columns
        check_memory(
            required_bytes, budget, f"{job}, which holds every row,", "Use a sample of the rows"
        )
        is_dense = chunk.block.is_numpy
        chunks.append(copy_chunk(chunk) if is_dense else chunk.with_values(chunk.block.to_numpy()))
    return concatenate_chunks(chunks)


def require_repeatable(source: RowSource, job: str) -> None:
    if not source.repeatable:
        raise PcakitError(
            f"{job} takes another pass over the rows, and this iterable can be read only once. "
            "Pass a list, a file, or an object whose __iter__ starts again."
        )


def get_prepared_rows(prepared: Any) -> MemorySource:
    """The rows of a `Prepared` whose source was in memory."""
    assert isinstance(prepared.source, MemorySource)
    return prepared.source


def get_sample_weights(source: MemorySource) -> Array:
    weights = source.block.weights
    return np.ones(source.n_rows) if weights is None else weights


def sample_weighted_rows(weights: Array, max_count: int, rng: np.random.Generator) -> Array:
    """Indices that stand for the weighted rows without weights: one from each equal stratum.

    Where `max_count` allows, a row with a whole-number weight appears exactly that many times.
    """
    cumulative = np.cumsum(weights)
    count = min(max_count, max(round(cumulative[-1]), np.count_nonzero(weights)))
    points = (np.arange(count) + rng.uniform(0.001, 0.999, count)) * (cumulative[-1] / count)
    return np.searchsorted(cumulative, points)
