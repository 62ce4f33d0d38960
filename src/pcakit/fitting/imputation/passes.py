"""Imputation of rows that are not one dense array in memory: files, batches, sparse, devices.

The imputer is first fitted to a sample of the rows. Each pass then completes every row with it
and refits it to the completed rows, which has the same fixed point as the iteration in memory.
"""

from dataclasses import dataclass, replace

import numpy as np

from pcakit.backends.block import Block
from pcakit.backends.dense import DenseBlock
from pcakit.fitting.imputation.iteration import (
    build_regularized_imputer,
    compute_loose_tolerance,
)
from pcakit.fitting.imputation.missing import MissingCells
from pcakit.options import Options
from pcakit.options.scaling import ScalingRule
from pcakit.preprocessing.imputer import Imputer
from pcakit.preprocessing.input_schema import check_no_infinities
from pcakit.reductions.moments import compute_moments
from pcakit.runtime.arrays import Array
from pcakit.runtime.threads import split_range
from pcakit.solvers.solution import SolverRequest
from pcakit.solvers.solve import solve
from pcakit.sources.source import MemorySource, RowSource

SAMPLE_CELLS, MIN_SAMPLE_ROWS = 1 << 21, 200
SCAN_CELLS = 1 << 20
MAX_PASSES = 30


@dataclass(frozen=True)
class SourceSample:
    """What one pass over a source gathers."""

    block: Block  # a uniform sample of the rows
    incomplete_rows: Array  # a uniform sample of those with a missing value
    cells: MissingCells
    source_row_count: int
    missing_shares: Array  # of each column, by weight


class _Reservoir:
    """A uniform sample of a stream's rows: those with the smallest random keys."""

    def __init__(self, size: int, n_columns: int, rng: np.random.Generator) -> None:
        self._rng, self._keys = rng, np.full(size, np.inf)
        self._values, self._weights = np.empty((size, n_columns)), np.ones(size)

    def add_rows(self, block: Block, rows: Array) -> None:
        keys, size = self._rng.random(len(rows)), len(self._keys)
        is_candidate = keys < self._keys.max()
        keys, rows = keys[is_candidate], rows[is_candidate]
        order = np.argsort(np.concatenate([self._keys, keys]))
        accepted, evicted = order[:size], order[size:]
        accepted, evicted = np.sort(accepted[accepted >= size] - size), evicted[evicted < size]
        if len(accepted):
            new = block.take_rows(rows[accepted])
            self._keys[evicted], self._values[evicted] = keys[accepted], new.to_numpy()
            self._weights[evicted] = 1 if new.weights is None else new.weights

    def to_block(self) -> Block:
        return DenseBlock(self._values, self._weights).take_rows(np.isfinite(self._keys))


def sample_source(source: RowSource, max_cells: int, rng: np.random.Generator) -> SourceSample:
    """Sample the rows, in about `max_cells` cells or fewer, and count the missing values."""
    p, row_count = source.n_columns, 0
    size = max(min(SAMPLE_CELLS, max_cells // 2) // p, MIN_SAMPLE_ROWS)
    sample, incomplete = _Reservoir(size, p, rng), _Reservoir(size // 8, p, rng)
    column_counts, coordinates = np.zeros(p, np.int64), [np.empty((2, 0), np.intp)]
    missing_weights, total_weight = np.zeros(p), 0.0
    for chunk in source.iter_chunks():
        block, row_count = chunk.block, row_count + chunk.n_rows
        weights = np.ones(chunk.n_rows) if block.weights is None else block.weights
        total_weight += weights.sum()
        incomplete_rows = np.flatnonzero(block.find_nonfinite_rows())
        for batch in split_range(len(incomplete_rows), SCAN_CELLS // p):
            values = block.take_rows(incomplete_rows[batch]).to_numpy()
            if np.isinf(values).any():
                check_no_infinities(chunk)
            rows, columns = np.divmod(np.flatnonzero(np.isnan(values)), p)
            column_counts += np.bincount(columns, minlength=p)
            missing_weights += np.bincount(columns, weights[incomplete_rows[batch][rows]], p)
            if isinstance(source, MemorySource):
                coordinates.append(np.array([incomplete_rows[batch][rows], columns]))
        sample.add_rows(block, np.flatnonzero(weights))
        incomplete.add_rows(block, incomplete_rows)
    cells = MissingCells(None, None, column_counts, source)
    if isinstance(source, MemorySource):
        rows, columns = np.hstack(coordinates)
        cells = replace(cells, rows=rows, columns=columns)
    shares = missing_weights / total_weight
    return SourceSample(sample.to_block(), incomplete.to_block().values, cells, row_count, shares)


def refine_by_passes(
    source: RowSource,
    sample: SourceSample,
    imputer: Imputer,
    options: Options,
    scale: ScalingRule,
) -> Imputer:
    """Refit `imputer` to all the rows, until the values that it imputes stop changing."""
    scale, rank = scale.to_centered(), imputer.rank
    if not rank:  # one pass gives the observed means exactly
        moments = compute_moments(source.map_chunks(imputer.apply), "columns")
        offset = moments.shift - imputer.mean + moments.offset
        observed_shares = np.maximum(1 - sample.missing_shares, 1e-12)
        return replace(imputer, mean=imputer.mean + offset / observed_shares)
    request = SolverRequest(scale, rank + 1, memory=options.memory)
    cells, previous = imputer.predict_missing(sample.incomplete_rows)
    # A refit repeats part of the imputer's error: at least the share of the cells that it imputed.
    contraction, previous_change = min(4 * sample.missing_shares.max(), 0.9), np.inf
    for _ in range(MAX_PASSES):
        solution = solve(source.map_chunks(imputer.apply), request)
        scaling, eigenvalues = solution.scaling, np.pad(solution.values, (0, rank + 1))
        imputer = build_regularized_imputer(solution.get_weights(rank), eigenvalues, scaling)
        imputed = imputer.predict_missing(sample.incomplete_rows)[1]
        sd = np.where(scaling.sd > 0, scaling.sd, np.inf)[cells % source.n_columns]
        change = np.linalg.norm((imputed - previous) / sd) / max(len(cells), 1) ** 0.5
        contraction = min(max(contraction, change / previous_change), 0.9)
        tolerance = compute_loose_tolerance(imputer, eigenvalues, scaling)
        if change * contraction / (1 - contraction) <= tolerance:
            break
        previous, previous_change = imputed, change
    return imputer
