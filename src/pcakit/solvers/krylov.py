"""Data that is large both ways: block Lanczos on ZᵀZ, one pass over the rows for each step."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pcakit.backends.algebra import Algebra
from pcakit.reductions.moments import MAX_OFFSET_FOR_LEADING, compute_moments
from pcakit.reductions.products import apply_covariance, create_search_operator, project_covariance
from pcakit.reductions.scaling import build_scaling
from pcakit.runtime.arrays import EPSILON, START_SEED
from pcakit.runtime.progress import track_progress
from pcakit.solvers.lanczos import Eigenpairs, StalledError, Stopping, find_leading_eigenpairs
from pcakit.solvers.plan import SolverPlan
from pcakit.solvers.refine import count_safe, refine_eigenpairs
from pcakit.solvers.solution import (
    Solution,
    SolverRequest,
    compute_rank,
    copy_first_rows,
    get_max_rank,
)
from pcakit.solvers.symmetric import MIN_SINGLE_RATIO, choose_check_dtype
from pcakit.sources.source import MemorySource, RowSource

SINGLE_NOISE = 2e-9  # of a float32 pass, relative to the largest eigenvalue
MIXTURE_COUNT = 16
MAX_MIXED_RATIO = 100  # of the first eigenvalue to the last; past it the bound exceeds `tol`
ROUNDING_MARGIN = 1.5  # for the sampling error of the mixtures


def solve_krylov(source: RowSource, request: SolverRequest, plan: SolverPlan) -> Solution:
    moments = compute_moments(
        source,
        "columns",
        extremes=request.scale.uses_range,
        max_offset=MAX_OFFSET_FOR_LEADING,
        is_compiled=plan.is_compiled,
    )
    scaling = build_scaling(moments, request.scale)
    max_rank = get_max_rank(scaling, moments.n_rows)
    count, tol = min(request.count or max_rank, max_rank), request.tol
    stopping = Stopping(
        tol,
        max_steps=plan.max_steps,
        check_interval=1 if plan.algebra.on_host else 4,
        resolves_clusters=not moments.is_single,
    )
    with track_progress("Finding components") as advance:

        def search(
            apply: Callable[[Any], Any], stopping: Stopping, start: Eigenpairs | None = None
        ) -> Eigenpairs:
            def apply_and_advance(vectors: Any) -> Any:
                advance(1)
                return apply(vectors)

            return find_leading_eigenpairs(
                *(apply_and_advance, source.n_columns, count, stopping),
                start=start,
                algebra=plan.algebra,
                width=plan.block_width,
            )

        start: Eigenpairs | None = None
        dtype: type = np.float64
        if plan.dtype is np.float32 and scaling.fits_single_precision:
            assert isinstance(source, MemorySource)
            start = search(
                create_search_operator(source, scaling, plan.is_compiled),
                replace(stopping, tol=0.8 * tol, noise=SINGLE_NOISE),
            )
            values = start.values[:count]
            dtype = choose_check_dtype(plan.costs.checks_in_single, moments.is_single, values)
            if values[-1] < MIN_SINGLE_RATIO * values[0]:
                start = None
        # The search only ever provides a start: the residual is measured in a separate pass.
        apply = partial(apply_covariance, source, scaling, is_compiled=plan.is_compiled)
        if dtype is np.float32:
            start = search(
                partial(apply, dtype=dtype), replace(stopping, noise=SINGLE_NOISE), start
            )
        apply = partial(apply, dtype=np.float64)
        is_measured = dtype is np.float32
        if start and not is_measured and moments.is_single and _is_worth_mixing(start):
            start, is_measured = _add_measured_rounding(start, apply, plan.algebra), True
        if start and is_measured and (start.residuals <= tol * start.values[:count]).all():
            result = start
        else:
            result = search(apply, stopping, start)
    values, vectors = result.values[:count].copy(), result.vectors
    residuals = result.residuals + EPSILON * values[0]
    project = partial(project_covariance, source, scaling)
    refine_eigenpairs(values, vectors, count_safe(values, 0), count, project)
    rank = compute_rank(values, vectors, scaling, moments.resolution, moments.n_rows)
    residual = float(np.max(residuals[:rank] / values[:rank]))
    if residual > tol:
        raise StalledError
    return Solution(
        scaling,
        values[:rank],
        rank < count or count == max_rank,
        partial(copy_first_rows, vectors),
        residual=residual,
        minima=moments.minima,
    )


def _is_worth_mixing(pairs: Eigenpairs) -> bool:
    count = len(pairs.residuals)
    return count > MIXTURE_COUNT and pairs.values[0] < MAX_MIXED_RATIO * pairs.values[count - 1]


def _add_measured_rounding(
    pairs: Eigenpairs, apply: Callable[[Any], Any], algebra: Algebra
) -> Eigenpairs:
    """Residuals that allow for the rounding of a float32 search, from a few exact products.

    Each true residual differs from the recurrence's by a rounding error. A Gaussian mixture of the
    vectors has the sum of all those errors' squares as its expected square, which bounds each one.
    """
    values = pairs.values[: len(pairs.residuals)]
    mixing = algebra.draw_normal(np.random.default_rng(START_SEED), MIXTURE_COUNT, len(values))
    relative = mixing / algebra.asarray(values)
    errors = apply(relative @ pairs.vectors) - mixing @ pairs.vectors
    errors -= relative @ pairs.residual_vectors
    rounding = ROUNDING_MARGIN * (float((errors * errors).sum()) / MIXTURE_COUNT) ** 0.5
    return replace(pairs, residuals=pairs.residuals + rounding * values)
