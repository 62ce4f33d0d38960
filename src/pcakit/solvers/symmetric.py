"""The eigenpairs of a cross-product matrix in memory: covariance, Gram or kernel."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from pcakit.backends.algebra import get_algebra
from pcakit.backends.costs import DENSE_COSTS, GPU_COSTS, Costs
from pcakit.backends.precision import SinglePrecisionError
from pcakit.backends.tall_products import multiply_rows
from pcakit.runtime.arrays import EPSILON, Array
from pcakit.runtime.threads import (
    get_thread_count,
    limit_blas_threads_for,
    map_in_threads,
    single_blas_thread,
    split_evenly,
)
from pcakit.solvers import lanczos
from pcakit.solvers.refine import compute_eigenpairs, count_safe, refine_eigenpairs
from pcakit.solvers.solution import SolverRequest

SPARE_COUNT = 6  # eigenvectors carried beyond those requested, to widen the gap to the rest
MAX_OVERESTIMATE = 2000  # the factor by which a predicted squared residual may be too large
MAX_MEASUREMENTS = 3
MIN_SINGLE_RATIO = 1e-4  # of an eigenvalue to the largest, for float32 products to resolve it
MAX_CACHED_ORDER = 2000
MIN_SUBSET_ORDER, SUBSET_RATIO = 128, 12  # of the order to the count, for a subset to be faster
LANCZOS_TOL = 1e-10  # so that the answer is as good as a direct one


def should_iterate(size: int, count: int | None, costs: Costs = DENSE_COSTS) -> bool:
    return count is not None and size >= costs.min_iterated_order + 8 * count


def decompose_leading(
    matrix: Any, count: int, tol: float = LANCZOS_TOL, has_scipy: bool = False
) -> tuple[Array, Any]:
    """At least `count` eigenvalues, and their eigenvectors as rows, by the faster method."""
    size, algebra = len(matrix), get_algebra(matrix)
    costs = DENSE_COSTS if algebra.on_host or matrix.is_cpu else GPU_COSTS
    if should_iterate(size, count, costs):
        width = lanczos.get_block_size(count, costs.min_block_width)
        if algebra.on_host and size <= MAX_CACHED_ORDER:  # there a wide block saves no reading
            width = lanczos.get_block_size(count // 8)
        stopping = lanczos.Stopping(
            tol,
            noise=float(np.finfo(matrix.dtype).eps) if algebra.on_host else EPSILON,
            max_steps=size / width,
            check_interval=min(max(5000 // size, 1), 8) if algebra.on_host else 4,
            resolves_clusters=tol <= LANCZOS_TOL,
        )
        apply = _create_host_operator(matrix) if algebra.on_host else matrix.__rmatmul__
        with suppress(lanczos.StalledError), single_blas_thread():
            result = lanczos.find_leading_eigenpairs(
                apply, size, count, stopping, algebra=algebra, width=width
            )
            return result.values[:count], result.vectors
    if has_scipy and algebra.on_host and size > max(MIN_SUBSET_ORDER, SUBSET_RATIO * count):
        return _decompose_subset(algebra.asarray(matrix), count)
    return compute_eigenpairs(algebra.asarray(matrix))


def _decompose_subset(matrix: Array, count: int) -> tuple[Array, Array]:
    """By bisection and inverse iteration, which NumPy lacks: a third of the time of them all."""
    from scipy.linalg.lapack import dsyevr

    size = len(matrix)
    with limit_blas_threads_for(size):
        values, vectors, found_count, _, status = dsyevr(
            matrix, range="I", lower=True, il=size - count + 1, iu=size, lwork=64 * size
        )
    if status or found_count != count:  # in a tight cluster
        return compute_eigenpairs(matrix)
    return values[count - 1 :: -1].copy(), vectors.T[::-1].copy()


def _create_host_operator(matrix: Array) -> Callable[[Array], Array]:
    size = len(matrix)
    slabs = split_evenly(size, get_thread_count() if size > 1000 else 1)

    def apply(vectors: Array) -> Array:
        columns = vectors.T.astype(matrix.dtype, order="C")
        images = np.empty_like(columns)
        map_in_threads(lambda slab: multiply_rows(matrix[slab], columns, images[slab]), slabs)
        return images.T

    return apply


@dataclass(frozen=True)
class CrossProducts:
    """A covariance or Gram matrix, with the means to judge and to refine its eigenvalues.

    `project` and `apply` take row vectors, and the precision of their products with the data.
    """

    matrix: Any
    max_rank: int
    sums: Array  # its diagonal before centring
    rounding: float  # the relative error of those sums if taken in reduced precision, else 0
    is_single: bool  # whether the input has at most 32-bit floats, which get a lower promise
    project: Callable[[Any, type], Any]  # as in `refine_eigenpairs`
    apply: Callable[[Any, type], Any] | None = None  # vectors @ the exact matrix
    checks_in_single: bool = False  # see `Costs`


def choose_check_dtype(checks_in_single: bool, is_single: bool, values: Array) -> type:
    """The precision in which these eigenvalues are verified against the data."""
    is_resolved = is_single and values[-1] > MIN_SINGLE_RATIO * values[0]
    return np.float32 if checks_in_single and is_resolved else np.float64


def find_exact_eigenpairs(
    products: CrossProducts, request: SolverRequest, is_thorough: bool
) -> tuple[Array, Any, int]:
    """Eigenvalues, eigenvectors as rows, and how many of them keep the accuracy promise.

    With `is_thorough`, every eigenvalue is made exact, requested or not.
    """
    matrix, max_rank = products.matrix, products.max_rank
    count = len(matrix) if is_thorough or request.count is None else request.count
    if products.rounding:
        values, vectors = decompose_leading(
            matrix, count + SPARE_COUNT, min(products.rounding, 1e-6), request.has_scipy
        )
    else:
        values, vectors = decompose_leading(matrix, count, has_scipy=request.has_scipy)
    trace = float(matrix.trace())
    count = max_rank if is_thorough else request.get_exact_count(values[:max_rank], trace)
    if products.rounding:
        return _verify_reduced_precision(products, values, vectors, count, request.tol)
    safe_count = count_safe(values, products.sums.max())
    if safe_count < count and len(values) < len(matrix):
        values, vectors = compute_eigenpairs(matrix)
    exact_count = refine_eigenpairs(
        values, vectors, safe_count, count, lambda rows: products.project(rows, np.float64)
    )
    return values, vectors, min(exact_count, max_rank)


def _verify_reduced_precision(
    products: CrossProducts, values: Array, vectors: Any, count: int, tol: float
) -> tuple[Array, Any, int]:
    """Rounded sums move an eigenvalue in proportion to their error, which may do for float32
    data. Taken again from the data along the same vectors, it is off only by the error squared."""
    # An uncentred matrix can hold a mean so large that even float64 blurs the rest.
    resolved_count = count_safe(values, 0)
    if resolved_count < count:
        raise SinglePrecisionError
    algebra, is_single = get_algebra(vectors), products.is_single
    vector_sums = algebra.to_host(vectors**2 @ algebra.asarray(products.sums))
    is_safe = values * 1e-5 > 2 * products.rounding * np.maximum(vector_sums, values)
    safe_count = int(np.append(is_safe, False).argmin())
    if is_single and safe_count >= count:
        return values, vectors, min(safe_count, resolved_count, products.max_rank)
    span, size = count + SPARE_COUNT, len(products.matrix)
    if 4 * span > size:
        raise SinglePrecisionError
    # The squared residual ‖Cv − λv‖² that errors of that size would leave.
    predicted = products.rounding**2 * vector_sums[:count] * products.sums.sum()
    leading, rows = np.abs(values[:count]), vectors[:span]
    dtype = choose_check_dtype(products.checks_in_single, is_single, leading)
    gap = leading - values[span - 1] - np.sqrt(predicted / MAX_OVERESTIMATE)
    allowed = np.minimum((1e-6 if is_single else 2e-9) * gap, tol**2 * leading) * leading
    if (predicted < allowed).all() and (predicted < gap**2 / 4).all():
        exact_values, rotation_matrix = compute_eigenpairs(products.project(rows, dtype))
        return exact_values, rotation_matrix @ rows, count
    # A step of subspace iteration shrinks a residual by about the ratio of the eigenvalues.
    typical_value = (float(products.matrix.trace()) - values[:span].sum()) / (size - span)
    contraction = np.minimum((2 * typical_value / leading) ** 2, 1)
    # Where columns are barely correlated the true residual is far smaller, so it is measured.
    squares = predicted / MAX_OVERESTIMATE
    for remaining_steps in reversed(range(MAX_MEASUREMENTS)):
        if not (products.apply and (squares * contraction**remaining_steps < allowed).all()):
            break
        images = products.apply(rows, dtype)
        exact_values, rotation_matrix = compute_eigenpairs(images @ rows.T)
        rows, images = rotation_matrix @ rows, rotation_matrix @ images
        divisors = algebra.asarray(exact_values[:, None])
        squares = algebra.to_host(((images - divisors * rows)[:count] ** 2).sum(1))
        if (squares < allowed).all():
            return exact_values, rows, count
        if exact_values[-1] <= 0:
            break
        rows, squares = (
            algebra.namespace.linalg.qr((images / divisors).T)[0].T,
            squares * contraction,
        )
    raise SinglePrecisionError
