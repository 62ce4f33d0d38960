"""Summaries of rows that arrive in batches and cannot be read again."""

from abc import ABC, abstractmethod
from functools import partial

import numpy as np

from pcakit.backends.dense import DenseBlock
from pcakit.backends.precision import SAFE_MAGNITUDE
from pcakit.options.scaling import ScalingMethod
from pcakit.reductions.moments import Moments, compute_moments, merge_moments
from pcakit.reductions.scaling import build_scaling
from pcakit.runtime.arrays import Array
from pcakit.solvers.covariance import solve_moments
from pcakit.solvers.solution import Solution, SolverRequest, copy_first_rows
from pcakit.solvers.solve import solve
from pcakit.sources.source import MemorySource

BYTES_PER_COVARIANCE = 64  # of the matrices that an exact summary holds at its peak
# Merging moments costs p³ whatever the batch's size, so smaller batches are joined first.
MIN_MERGED_ROWS_PER_COLUMN, MIN_MERGED_CELLS = 4, 1 << 17
OVERSAMPLING = 10


class RowAccumulator(ABC):
    row_count: int

    @abstractmethod
    def add_rows(self, rows: MemorySource) -> None:
        """Add a batch. If it raises, the summary is unchanged."""

    @abstractmethod
    def solve(self, request: SolverRequest) -> Solution:
        """The decomposition of all the rows so far."""


class ExactAccumulator(RowAccumulator):
    """The p × p cross-products, from which every component is exact."""

    def __init__(self, scale: ScalingMethod, moments: Moments | None = None) -> None:
        self._scale, self._moments = scale, moments
        self._buffer: list[Array] = []
        self.row_count = moments.n_rows if moments else 0

    def add_rows(self, rows: MemorySource) -> None:
        p, values = rows.n_columns, rows.block.values
        min_rows = max(MIN_MERGED_ROWS_PER_COLUMN * p, MIN_MERGED_CELLS // p)
        is_small = rows.block.is_numpy and rows.n_rows < min_rows
        # NaN fails this test too, and is then reported for the batch that holds it.
        if is_small and float(np.abs(values).max()) < SAFE_MAGNITUDE[np.float64]:
            self._buffer.append(np.array(values))
        else:
            self._merge(rows)
        self.row_count += rows.n_rows
        if self.row_count - (self._moments.n_rows if self._moments else 0) >= min_rows:
            self._flush()

    def solve(self, request: SolverRequest) -> Solution:
        if self._moments is None:  # there may be far fewer rows than columns
            return solve(self._concatenate_buffer(), request)
        self._flush()
        return solve_moments(self._moments, request)

    def _flush(self) -> None:
        if self._buffer:
            self._merge(self._concatenate_buffer())
            self._buffer = []

    def _concatenate_buffer(self) -> MemorySource:
        return MemorySource(DenseBlock(np.concatenate(self._buffer)))

    def _merge(self, rows: MemorySource) -> None:
        moments = compute_moments(rows, "exact", extremes=self._scale.uses_range)
        self._moments = merge_moments(self._moments, moments) if self._moments else moments


class TruncatedAccumulator(RowAccumulator):
    """The leading components of centred rows, updated as by Ross, Lim, Lin and Yang (2008).

    The first batch is decomposed exactly. Later ones lose what the earlier rows held outside
    their leading components.
    """

    def __init__(self, component_count: int) -> None:
        self._count = component_count + OVERSAMPLING
        self._moments: Moments | None = None
        self._singular_values, self._vectors = np.empty(0), np.empty((0, 1))
        self.row_count = 0

    def add_rows(self, rows: MemorySource) -> None:
        moments, scale = compute_moments(rows, "columns"), ScalingMethod.CENTER
        if (earlier := self._moments) is not None:
            mean = moments.shift + moments.offset
            between = (moments.shift - earlier.shift) + (moments.offset - earlier.offset)
            weight = earlier.count * moments.count / (earlier.count + moments.count)
            factor = self._singular_values[:, None] * self._vectors
            stacked = np.vstack([factor, weight**0.5 * between, rows.block.to_numpy()])
            stacked[len(factor) + 1 :] -= mean
            rows, scale = MemorySource(DenseBlock(stacked)), ScalingMethod.NONE
            moments = merge_moments(earlier, moments)
        if moments.n_rows > 1 and moments.squares.any():
            solution = solve(rows, SolverRequest(scale, min(self._count, rows.n_rows)))
            values = solution.values[: self._count]
            self._singular_values = np.sqrt(values * solution.scaling.divisor)
            self._vectors = solution.leading(len(values))
        else:
            self._vectors = np.empty((0, rows.n_columns))
        self._moments, self.row_count = moments, moments.n_rows

    def solve(self, request: SolverRequest) -> Solution:
        assert self._moments is not None
        scaling = build_scaling(self._moments, request.scale)
        values = self._singular_values**2 / scaling.divisor
        return Solution(scaling, values, False, partial(copy_first_rows, self._vectors))
