"""The search for the bulk of the rows, by ROBPCA (Hubert, Rousseeuw and Vanden Branden, 2005).

The MCD finds the bulk where the variables are few. Otherwise the least outlying rows give a
subspace, the rows near it give a better one, and the MCD is taken within that. These cut-offs
assume normal rows, so the bulk is then extended along its own tail.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from pcakit.backends.dense import DenseBlock
from pcakit.fitting.limits.empirical import FENCE_DEVIATE, DistanceSample
from pcakit.fitting.limits.robust import (
    MIN_GROWTH_ROWS,
    ROUNDING_SHARE,
    find_antimode,
)
from pcakit.fitting.robust.subsets import (
    TAIL,
    compute_subset_size,
    compute_univariate_mcd,
    find_least_outlying,
    find_mcd_inliers,
)
from pcakit.fitting.rows import (
    get_sample_weights,
    sample_weighted_rows,
)
from pcakit.options import Options
from pcakit.options.scaling import ScalingRule
from pcakit.reductions.moments import compute_moments
from pcakit.reductions.products import compute_row_distances
from pcakit.reductions.scaling import build_scaling
from pcakit.runtime.advice import Remedy
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.memory import check_memory, get_memory_budget
from pcakit.runtime.notes import format_count
from pcakit.runtime.threads import single_blas_thread
from pcakit.solvers.solution import Solution, SolverRequest, count_for_fraction
from pcakit.solvers.solve import solve
from pcakit.sources.source import MemorySource

MIN_ROWS = 5
SEARCHED_ROWS, SEARCHED_CELLS = (500, 2000), 4_000_000  # other rows are judged by what these find
MAX_DIMENSIONS = 10  # that the MCD works in, unless more components are asked for
ROWS_PER_DIMENSION = 5
MAD_TO_SD = 1.4826
MAX_GROWTH_STEPS = 4
MAX_GROWTH_RATIO = 2.0  # of a squared distance to its fence, in one step


@dataclass(frozen=True)
class Bulk:
    kept: Array  # a mask of the rows
    cluster_rows: Array  # indices of the searched rows that form a second mode outside it
    truncated_dimensions: int  # in which its tail is cut off; 0 if it has its tail


@dataclass(frozen=True)
class _Subspace:
    """The leading components of the `kept` ones among some rows."""

    rows: MemorySource
    kept: Array
    solution: Solution
    count: int
    n_fitted: float

    @cached_property
    def distances(self) -> tuple[Array, Array, Array]:
        """Scores, T² and Q. A row that took part in the fit drew it closer, so its Q is corrected
        to that of a new row. Otherwise no excluded row of wide data could ever be included."""
        scores, t2, q = self.measure_rows(self.rows)
        leverage = np.minimum((1 + t2) / self.n_fitted, 0.75)
        return scores, t2, np.where(self.kept, q / (1 - leverage) ** 2, q)

    def measure_rows(self, rows: MemorySource) -> tuple[Array, Array, Array]:
        solution = self.solution
        scores, _, q = compute_row_distances(
            rows, solution.scaling, solution.get_weights(self.count)
        )
        return scores, scores**2 @ (1 / solution.values[: self.count]), np.maximum(q, self.min_q)

    @property
    def min_q(self) -> float:
        return ROUNDING_SHARE * float(self.solution.scaling.variances.sum())

    def find_tail(self) -> Array:
        """A mask of the other rows that continue the kept rows' distances without an antimode."""
        _, t2, q = self.distances
        weights = np.ones(len(t2))
        t2_fence, q_fence = (
            DistanceSample(values[self.kept], weights[self.kept], lambda tail: 1.0).fence
            for values in (t2, q)
        )
        ratios = np.maximum(t2 / t2_fence, q / max(q_fence, 100 * self.min_q))
        return ~self.kept & (ratios <= min(find_antimode(ratios, weights), MAX_GROWTH_RATIO))

    def find_cluster(self) -> Array:
        """A mask of the other rows that form a second mode along their common direction.

        A cluster's distances overlap the tail's when the other dimensions add noise to them. Once
        its nearest rows joined the fit, they would turn the subspace towards the rest.
        """
        is_outside = ~self.kept
        solution, (scores, _, q) = self.solution, self.distances
        scaled = solution.scaling.apply(self.rows.block.values)
        residuals = scaled - scores @ solution.get_weights(self.count).T
        residual_count = max(int(np.count_nonzero(solution.scaling.sd)) - self.count, 1)
        residual_variance = max(float(np.median(q[self.kept])), 100 * self.min_q) / residual_count
        whitened = np.hstack(
            [scores / solution.values[: self.count] ** 0.5, residuals / residual_variance**0.5]
        )
        outside = whitened[is_outside]
        projections = whitened @ outside.sum(axis=0)
        projections[is_outside] -= np.einsum("ij,ij->i", outside, outside)  # each row's own term
        fence = FENCE_DEVIATE * projections[self.kept].std()
        if not fence:
            return np.zeros_like(is_outside)
        ratios = (np.maximum(projections, 0) / fence) ** 2
        return is_outside & (ratios > find_antimode(ratios, np.ones(len(ratios))))

    def compute_q_cutoff(self, size: int) -> float:
        """The cube root of Q is close to normal (Wilson and Hilferty)."""
        roots = np.cbrt(self.distances[2])
        center, spread = compute_univariate_mcd(roots[None], size)
        cutoff = (center[0] - spread[0] * special.ndtri(TAIL)) ** 3
        return max(cutoff, np.sort(self.distances[2])[size - 1]) * (1 + 1e-9)


class BulkSearch:
    def __init__(self, rows: MemorySource, scale: ScalingRule, options: Options) -> None:
        self.rows, self.options, self.scale = rows, options, scale.to_centered()
        self.rng = np.random.default_rng(options.seed)
        max_count = int(np.clip(SEARCHED_CELLS // rows.n_columns, *SEARCHED_ROWS))
        self.indices = sample_weighted_rows(get_sample_weights(rows), max_count, self.rng)
        n, p = len(self.indices), rows.n_columns
        if n < MIN_ROWS:
            raise PcakitError(
                f"The data has {format_count(n, 'row')}, too few to tell a bulk from outliers. "
                f"A robust fit needs at least {MIN_ROWS}.",
                remedies=[Remedy(robust=None, coverage=None)],
            )
        job = f"A robust fit, which searches {n:,} dense rows,"
        check_memory(4 * 8 * n * p, get_memory_budget(options.memory), job, "Use fewer variables")
        block = rows.block.take_rows(self.indices).with_weights(None)
        self.spread = compute_sds(MemorySource(block), self.scale)
        values = block.to_numpy()
        if not self.spread.all():  # float64 would no longer show which columns are negligible
            values = np.where(self.spread > 0, values, values[0])
        self.sample = MemorySource(DenseBlock(values))

    def find_bulk(self) -> Bulk:
        with single_blas_thread():  # the search is many small steps, which threads only slow
            return self._search_rows()

    def _search_rows(self) -> Bulk:
        n = self.sample.n_rows
        requested = self.options.n_components
        max_count = max(min(self.sample.n_columns, (n - 1) // 3), 1)
        dimension_count = min(
            requested if isinstance(requested, int) else MAX_DIMENSIONS, max_count
        )
        scaled, has_ties = self._scale_by_medians()
        size = compute_subset_size(self.options.coverage, n, dimension_count)
        kept = find_least_outlying(scaled, size, self.rng)
        max_mcd_dimensions = min(MAX_DIMENSIONS, n // ROWS_PER_DIMENSION)
        if np.count_nonzero(self.spread) <= max_mcd_dimensions and not has_ties:
            # This drops only the directions that never vary.
            subspace = self._fit_subspace(np.ones(n, bool), max_mcd_dimensions)
            size = compute_subset_size(self.options.coverage, n, subspace.count)
            columns = scaled[:, self.spread > 0]
            coordinates = columns if subspace.count == columns.shape[1] else subspace.distances[0]
            kept = find_mcd_inliers(coordinates, size, kept, self.rng)
            subspace = self._fit_subspace(kept, max_mcd_dimensions)
        else:
            subspace = self._search_by_projection(kept, dimension_count)
        truncated_dimensions, in_cluster = subspace.count, np.zeros(n, bool)
        if subspace.n_fitted >= MIN_GROWTH_ROWS:
            if not has_ties:  # the rare values of a discrete column always form a second mode
                in_cluster = subspace.find_cluster()
            for _ in range(MAX_GROWTH_STEPS):
                if not (in_tail := subspace.find_tail() & ~in_cluster).any():
                    break
                subspace = self._fit_subspace(subspace.kept | in_tail, subspace.count)
                truncated_dimensions = 0
        kept, cluster_rows = self._classify_all_rows(subspace), self.indices[in_cluster]
        return Bulk(kept, cluster_rows[~kept[cluster_rows]], truncated_dimensions)

    def _scale_by_medians(self) -> tuple[Array, bool]:
        """The scaled rows, and whether a column has so many ties that its spread there is 0."""
        values = self.sample.block.values
        centered = values - np.median(values, axis=0)
        mad = MAD_TO_SD * np.median(np.abs(centered), axis=0)
        spread = np.where(mad > 0, mad, np.where(self.spread > 0, self.spread, 1.0))
        centered /= spread**self.scale.power
        centered /= np.max(spread ** (1 - self.scale.power))  # so that fourth powers are finite
        return centered, bool(((mad == 0) & (self.spread > 0)).any())

    def _search_by_projection(self, kept: Array, count: int) -> _Subspace:
        subspace = self._fit_subspace(kept, count)
        if not isinstance(self.options.n_components, int):
            solution, requested = subspace.solution, self.options.n_components
            share = requested if isinstance(requested, float) else self.options.variance
            sufficient_count = count_for_fraction(
                solution.values, solution.scaling.variances.sum(), share
            )
            subspace = replace(subspace, count=min(sufficient_count, subspace.count))
        count = subspace.count
        size = compute_subset_size(self.options.coverage, len(kept), count)
        subspace = self._fit_subspace(
            subspace.distances[2] <= subspace.compute_q_cutoff(size), count
        )
        central = find_mcd_inliers(subspace.distances[0], size, kept, self.rng)
        for _ in range(2):
            inliers = central & (subspace.distances[2] <= subspace.compute_q_cutoff(size))
            subspace = self._fit_subspace(
                inliers if 2 * inliers.sum() > len(inliers) else kept, count
            )
        return subspace

    def _fit_subspace(self, kept: Array, count: int) -> _Subspace:
        rows = MemorySource(self.sample.block.take_rows(np.flatnonzero(kept)))
        options = self.options
        request = SolverRequest(
            self.scale, min(count, rows.n_columns), tol=options.tol, memory=options.memory
        )
        solution = keep_bulk_constants(solve(rows, request), self.spread)
        return _Subspace(self.sample, kept, solution, min(count, len(solution.values)), rows.n_rows)

    def _classify_all_rows(self, subspace: _Subspace) -> Array:
        """A row that was not searched is in the bulk if a searched one lies as far out."""
        kept = np.zeros(self.rows.n_rows, bool)
        if len(np.unique(self.indices)) < np.count_nonzero(get_sample_weights(self.rows)):
            _, t2, q = subspace.measure_rows(self.rows)
            max_t2, max_q = (values[subspace.kept].max() for values in subspace.distances[1:])
            kept = (t2 <= max_t2) & (q <= max_q)
        kept[self.indices] = subspace.kept
        return kept & (get_sample_weights(self.rows) > 0)


def compute_sds(rows: MemorySource, scale: ScalingRule) -> Array:
    """Of each column; 0 where a classical fit takes it to be constant."""
    return build_scaling(compute_moments(rows, "columns", extremes=scale.uses_range), scale).sd


def keep_bulk_constants(solution: Solution, spread: Array) -> Solution:
    """A column that is constant in the bulk alone has no weight, but must still count in Q."""
    scaling = solution.scaling
    is_bulk_constant = (scaling.sd == 0) & (spread > 0)
    sd = np.where(is_bulk_constant, 1e-15 * spread, scaling.sd)
    scale = np.where(is_bulk_constant, spread**scaling.method.power, scaling.scale)
    return replace(solution, scaling=replace(scaling, sd=sd, scale=scale))
