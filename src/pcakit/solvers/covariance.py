"""Tall data: the p × p covariance matrix from one pass, and its eigenvectors."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pcakit.backends.algebra import get_algebra
from pcakit.options.scaling import ScalingMethod
from pcakit.reductions.moments import MAX_OFFSET, MAX_OFFSET_FOR_LEADING, Moments, compute_moments
from pcakit.reductions.products import apply_covariance, project_covariance
from pcakit.reductions.scaling import Scaling, build_scaling
from pcakit.runtime.arrays import EPSILON, Array
from pcakit.solvers.plan import SolverPlan
from pcakit.solvers.solution import (
    Solution,
    SolverRequest,
    compute_rank,
    copy_first_rows,
    get_max_rank,
)
from pcakit.solvers.symmetric import CrossProducts, find_exact_eigenpairs
from pcakit.sources.source import RowSource

THOROUGH_COLUMNS = 400


def solve_covariance(source: RowSource, request: SolverRequest, plan: SolverPlan) -> Solution:
    # Leading eigenvalues have digits to spare, so their data need not be shifted so near zero.
    is_few = 4 * (request.count or source.n_columns) <= source.n_columns
    is_leading = is_few and not plan.is_one_pass
    # Weights of variables could make any eigenvalue a leading one.
    is_partial = source.n_columns > THOROUGH_COLUMNS and isinstance(request.scale, ScalingMethod)
    compute = partial(
        compute_moments,
        source,
        extremes=request.scale.uses_range,
        max_offset=MAX_OFFSET_FOR_LEADING if is_leading else MAX_OFFSET,
        is_compiled=plan.is_compiled,
        stays_on_device=not plan.algebra.on_host,
        leading_count=request.count if is_few and is_partial else None,
    )
    moments = compute("exact" if plan.is_one_pass else "cross", dtype=plan.dtype)
    if moments.rounding and not moments.is_single:  # the columns' sums must be in float64
        moments = replace(
            compute("columns"),
            scatter=moments.scatter,
            rounding=moments.rounding,
            raw_squares=moments.raw_squares,
        )
    return solve_moments(moments, request, source, plan.is_thorough, plan.costs.checks_in_single)


def solve_moments(
    moments: Moments,
    request: SolverRequest,
    source: RowSource | None = None,
    is_thorough: bool = False,
    checks_in_single: bool = False,
) -> Solution:
    """From merged moments. Those that are not "exact" need their `source` for a second pass,
    should a requested eigenvalue be too small for the first."""
    scaling = build_scaling(moments, request.scale)
    project: Callable[[Any, type], Any]
    apply = None
    if moments.root is None:
        assert source is not None
        project = partial(project_covariance, source, scaling)
        apply = partial(apply_covariance, source, scaling)
    else:
        project = partial(_project_root, moments, scaling)
        is_thorough = len(scaling.sd) <= THOROUGH_COLUMNS
    max_rank = get_max_rank(scaling, moments.n_rows)
    sums = moments.raw_squares * scaling.factor**2 / scaling.divisor
    products = CrossProducts(
        build_covariance_matrix(moments, scaling),
        max_rank,
        sums,
        moments.rounding,
        moments.is_single,
        project,
        apply,
        checks_in_single,
    )
    values, vectors, exact_count = find_exact_eigenpairs(products, request, is_thorough)
    rank = compute_rank(values[:exact_count], vectors, scaling, moments.resolution, moments.n_rows)
    return Solution(
        scaling,
        values[:rank],
        exact_count == max_rank or rank < exact_count,
        partial(copy_first_rows, vectors),
        moments.rounding or EPSILON,
        minima=moments.minima,
    )


def build_covariance_matrix(moments: Moments, scaling: Scaling) -> Any:
    """ZᵀZ / divisor, in the algebra of the moments."""
    algebra = get_algebra(moments.scatter)
    factor = algebra.asarray(scaling.factor / np.sqrt(scaling.divisor))
    matrix = moments.scatter * factor
    matrix *= factor[:, None]
    if len(root := _get_unsquared_rows(moments, scaling)):
        root = algebra.asarray(root) * factor
        matrix += root.T @ root
    return matrix


def _get_unsquared_rows(moments: Moments, scaling: Scaling) -> Array:
    root = np.empty((0, len(scaling.sd))) if moments.root is None else moments.root
    if scaling.method.is_centered:
        return root
    return np.vstack([root, np.sqrt(moments.count) * scaling.mean])


def _project_root(moments: Moments, scaling: Scaling, vectors: Any, dtype: type) -> Any:
    algebra = get_algebra(vectors)
    vectors = vectors * algebra.asarray(scaling.factor)
    scores = algebra.asarray(_get_unsquared_rows(moments, scaling)) @ vectors.T
    return (vectors @ moments.scatter @ vectors.T + scores.T @ scores) / scaling.divisor
