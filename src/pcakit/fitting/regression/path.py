"""The regressions on 1, 2, … components, all from one decomposition.

Scores are uncorrelated, so a further component leaves the slopes of the earlier ones as they were.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pcakit.backends.dense import DenseBlock
from pcakit.fitting.rows import get_sample_weights
from pcakit.reductions.moments import Moments, compute_block_moments
from pcakit.reductions.products import compute_scores
from pcakit.runtime.arrays import Array
from pcakit.solvers.covariance import THOROUGH_COLUMNS, solve_moments
from pcakit.solvers.solution import Convergence, Solution, SolverRequest
from pcakit.solvers.solve import solve
from pcakit.sources.source import ChunkMapper, MemorySource, RowSource


@dataclass(frozen=True)
class RegressionPath:
    solution: Solution
    weights: Array  # p × k
    slopes: Array  # k × t
    level: Array  # the targets' means; 0 for uncentred data, as R's pls has it


def fit_path(rows: MemorySource, targets: Array, request: SolverRequest) -> RegressionPath:
    """Fit by the solver that the planner chooses."""
    solution = solve(rows, request)
    weights = solution.get_weights(min(request.count or rows.n_columns, len(solution.values)))
    sample_weights = get_sample_weights(rows)
    level = sample_weights @ targets / sample_weights.sum() * (request.scale.is_centered)
    scores = compute_scores(rows, solution.scaling, weights, np.float64)
    products = scores.T @ ((targets - level) * sample_weights[:, None])
    return _build_path(solution, weights, products, level)


def compute_joint_moments(
    rows: MemorySource, targets: Array, indices: Array, request: SolverRequest
) -> Moments:
    """The moments of the variables and the targets together, for the rows at `indices`."""
    block = rows.block.take_rows(indices)
    joint = DenseBlock(np.hstack([block.to_numpy(), targets[indices]]), block.weights)
    return compute_block_moments(joint, "cross", request.scale.uses_range)


def fit_path_from_moments(
    joint: Moments, request: SolverRequest, rows: MemorySource, left_out: Array
) -> RegressionPath:
    """The rows are read again only for eigenvalues that squaring spoils."""
    assert joint.scatter is not None
    p = rows.n_columns
    moments = Moments(
        joint.count,
        joint.n_rows,
        joint.shift[:p],
        joint.offset[:p],
        joint.squares[:p],
        joint.raw_squares[:p],
        rows.block.resolution,
        joint.scatter[:p, :p],
        span=joint.span and (joint.span[0][:p], joint.span[1][:p]),
    )
    is_thorough = not len(left_out) and p <= THOROUGH_COLUMNS  # so that the notes know the rank
    solution = solve_moments(moments, request, _RemainingRows(rows, left_out), is_thorough)
    solution.convergence = Convergence("covariance", "the folds' moments were merged", 1)
    scaling = solution.scaling
    weights = solution.get_weights(min(request.count or p, len(solution.values)))
    level, cross_products = (joint.shift + joint.offset)[p:], joint.scatter[:p, p:]
    if not request.scale.is_centered:
        level, cross_products = (
            0 * level,
            cross_products + joint.count * np.outer(scaling.mean, level),
        )
    return _build_path(
        solution, weights, weights.T @ (cross_products * scaling.factor[:, None]), level
    )


def _build_path(
    solution: Solution, weights: Array, products: Array, level: Array
) -> RegressionPath:
    squares = solution.values[: weights.shape[1], None] * solution.scaling.divisor
    return RegressionPath(solution, weights, products / squares, level)


class _RemainingRows(RowSource):
    """A table without some rows, copied only if it is read."""

    def __init__(self, rows: MemorySource, left_out: Array) -> None:
        self.rows, self.left_out = rows, left_out
        self.labels, self.n_columns = rows.labels, rows.n_columns
        self.n_rows = rows.n_rows - len(left_out)

    def iter_chunks(self) -> Iterator[MemorySource]:
        yield MemorySource(
            self.rows.block.take_rows(get_other_rows(self.rows.n_rows, self.left_out))
        )

    def map_chunks(self, mapper: ChunkMapper) -> MemorySource:
        return mapper(next(self.iter_chunks()))


def get_other_rows(n_rows: int, left_out: Array) -> Array:
    return np.delete(np.arange(n_rows), left_out)
