"""Wide data: the n × n Gram matrix ZZᵀ, whose eigenvectors Z turns into the weights."""

from functools import cache
from typing import Any

import numpy as np

from pcakit.backends.precision import SinglePrecisionError
from pcakit.reductions.moments import MAX_OFFSET_FOR_LEADING, compute_moments
from pcakit.reductions.products import compute_scores
from pcakit.reductions.scaling import build_scaling
from pcakit.runtime.arrays import EPSILON
from pcakit.solvers.plan import SolverPlan
from pcakit.solvers.refine import SAFE_RANGE
from pcakit.solvers.solution import (
    Solution,
    SolverRequest,
    compute_rank,
    copy_first_rows,
    get_max_rank,
)
from pcakit.solvers.symmetric import CrossProducts, find_exact_eigenpairs
from pcakit.sources.source import MemorySource, RowSource


def solve_gram(source: RowSource, request: SolverRequest, plan: SolverPlan) -> Solution:
    assert isinstance(source, MemorySource)
    block, algebra = source.block, source.block.algebra
    moments = compute_moments(
        source, "columns", extremes=request.scale.uses_range, max_offset=MAX_OFFSET_FOR_LEADING
    )
    scaling = build_scaling(moments, request.scale)
    if plan.dtype is np.float32 and not scaling.fits_single_precision:
        raise SinglePrecisionError
    # With these row factors, the Gram matrix has the eigenvalues of the covariance matrix.
    row_weights = np.ones(block.n_rows) if block.weights is None else block.weights
    row_factor = algebra.asarray(np.sqrt(row_weights / scaling.divisor))
    get_matrix = cache(lambda dtype: block.standardize(scaling, dtype))
    gram, rounding = get_matrix(plan.dtype).compute_gram()
    source.passes += 1
    gram *= row_factor
    gram *= row_factor[:, None]
    last_pass: list[Any] = []  # the vectors that were verified, and their images

    def combine_rows(vectors: Any, dtype: type, is_graded: bool) -> Any:
        source.passes += 1
        return get_matrix(dtype).combine_rows(vectors * row_factor, is_graded)

    def compute_images(vectors: Any, dtype: type) -> Any:
        images = combine_rows(vectors, dtype, is_graded=not rounding)
        if rounding:
            last_pass[:] = vectors, images
        return images

    def project(vectors: Any, dtype: type) -> Any:
        images = compute_images(vectors, dtype)
        return images @ images.T

    def apply(vectors: Any, dtype: type) -> Any:
        source.passes += 1
        scores = compute_scores(source, scaling, compute_images(vectors, dtype).T, dtype)
        return algebra.asarray(scores).T * row_factor

    max_rank = get_max_rank(scaling, moments.n_rows)
    products = CrossProducts(
        gram,
        max_rank,
        algebra.to_host(gram.diagonal()),
        rounding,
        moments.is_single,
        project,
        apply,
        plan.costs.checks_in_single,
    )
    values, vectors, exact_count = find_exact_eigenpairs(products, request, plan.is_thorough)
    rank = compute_rank(values[:exact_count], None, scaling, moments.resolution, moments.n_rows)

    def compute_vectors(count: int) -> Any:
        real_count = min(count, rank)
        norms = algebra.asarray(np.sqrt(values[:real_count, None]))
        left = copy_first_rows(vectors[:real_count] / norms, count)
        if last_pass:
            return left @ last_pass[0].T @ last_pass[1]
        is_graded = values[real_count - 1] < 10 * SAFE_RANGE * values[0]
        rows = combine_rows(left, np.float32 if rounding else np.float64, is_graded)
        if is_graded:  # Z magnifies the trace of a large component in a small one: remove it
            real_rows, linalg = rows[:real_count], algebra.namespace.linalg
            for _ in range(2):
                real_rows[...] = linalg.inv(linalg.cholesky(real_rows @ real_rows.T)) @ real_rows
        return rows

    is_complete = exact_count == max_rank or rank < exact_count
    error = rounding or EPSILON
    return Solution(
        scaling, values[:rank], is_complete, compute_vectors, error, minima=moments.minima
    )
