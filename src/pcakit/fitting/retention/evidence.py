"""A fit as the tests against noise see it: the measured cells and the effective sample size."""

from dataclasses import dataclass
from functools import cached_property

from pcakit.fitting.preparation import Prepared
from pcakit.fitting.retention.missing import (
    compute_overlap_inflation,
    fill_with_means,
    get_incomplete_stream,
    get_missing_mask,
)
from pcakit.fitting.rows import get_prepared_rows
from pcakit.options import Options
from pcakit.preprocessing.imputer import build_mean_imputer
from pcakit.runtime.arrays import Array
from pcakit.solvers.solution import Solution, SolverRequest
from pcakit.solvers.solve import solve
from pcakit.sources.source import RowSource


@dataclass(frozen=True)
class Evidence:
    prepared: Prepared
    solution: Solution
    options: Options

    @property
    def sample_count(self) -> float:
        """Kish's effective sample size, for survey weights."""
        size = self.prepared.sample_size
        return size.effective_count if size else self.solution.scaling.n_samples

    @cached_property
    def missing_mask(self) -> Array | None:
        return get_missing_mask(self.prepared)

    @cached_property
    def measured_source(self) -> RowSource:
        """The rows with each imputed cell reset to its column's mean."""
        if stream := get_incomplete_stream(self.prepared):
            return stream.map_chunks(build_mean_imputer(self.solution.scaling).apply)
        if self.missing_mask is None:
            return self.prepared.source
        block = get_prepared_rows(self.prepared).block
        return fill_with_means(block.to_numpy(), self.missing_mask, block.weights)

    @cached_property
    def measured_solution(self) -> Solution:
        if self.measured_source is self.prepared.source:
            return self.solution
        count = None if self.solution.complete else len(self.solution.values)
        return solve(self.measured_source, self.build_request(count))

    @cached_property
    def freedom(self) -> float:
        """The degrees of freedom of each covariance of the measured rows."""
        mask = self.missing_mask
        inflation = 1.0 if mask is None else compute_overlap_inflation(mask)
        return max((self.sample_count - 1) / inflation, 1.0)

    def build_request(self, count: int | None) -> SolverRequest:
        method, options = self.solution.scaling.method, self.options
        return SolverRequest(method, count, tol=options.tol, memory=options.memory)
