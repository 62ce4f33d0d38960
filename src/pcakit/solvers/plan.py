"""Choose a solver from the shape of the job and its backend's costs. Nothing here reads data."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from pcakit.backends.algebra import HOST, Algebra
from pcakit.backends.costs import DENSE_COSTS, Costs
from pcakit.runtime.advice import Remedy
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import format_size
from pcakit.solvers.lanczos import get_basis_size, get_block_size
from pcakit.solvers.symmetric import SPARE_COUNT, should_iterate

SMALL_WORK = 100_000  # n · p · min(n, p) under which the SVD is fastest
THOROUGH_WORK = 20_000_000  # under which a further pass is too fast to notice
NARROW_COLUMNS = 64
ONE_PASS_COLUMNS = 1024
READ_COSTS = {"memory": 0.0, "stream": 7.5, "cluster": 3.5}  # of a value, added to the backend's
LANCZOS_PENALTY = 1.15  # it is slower than planned on a flat spectrum; the others never are
MEMORY_PENALTY, LEAN_BYTES = 1.5, 1 << 30
# Stored values from which a fit takes about as long as loading the compiled kernels.
MIN_COMPILED_DENSE, MIN_COMPILED_SPARSE = 1 << 25, 1 << 21
COMPILED_WIDTH = 16
COMPILED_SHARE = 0.7  # of the time of BLAS that the dense kernel takes


@dataclass(frozen=True)
class Job:
    n_rows: int | None  # None: unknown, and taken to be many
    n_columns: int
    count: int | None  # of components; None for all
    budget: int
    costs: Costs = DENSE_COSTS
    algebra: Algebra = HOST
    location: Literal["memory", "stream", "cluster"] = "memory"
    is_sparse: bool = False
    density: float = 1.0
    itemsize: int = 8
    is_single: bool = False  # whether the values are floats of at most 32 bits
    is_repeatable: bool = True
    is_weighted: bool = False
    allows_approximation: bool = True  # whether vectors may be as rough as `tol`

    @property
    def row_count(self) -> int:
        return 100 * self.n_columns if self.n_rows is None else self.n_rows

    @property
    def stored_count(self) -> float:
        return self.row_count * self.n_columns * self.density

    @property
    def read_cost(self) -> float:
        return self.costs.read + READ_COSTS[self.location]

    @property
    def repays_compiling(self) -> bool:
        threshold = MIN_COMPILED_SPARSE if self.is_sparse else MIN_COMPILED_DENSE
        if not self.is_sparse and (self.count or np.inf) <= COMPILED_WIDTH // 2:
            threshold *= 2  # BLAS takes a block of half the kernels' width
        return self.algebra.on_host and self.stored_count >= threshold


@dataclass(frozen=True)
class SolverPlan:
    solver: str
    reason: str
    cost: float = 0.0
    n_bytes: float = 0.0  # needed beside the input
    dtype: type = np.float64  # of the products; float32 stands for the backend's reduced precision
    is_one_pass: bool = False  # keep what is needed to refine without reading again
    is_thorough: bool = False  # make every eigenvalue exact, so that the rank is known
    is_compiled: bool = False
    block_width: int = 0
    max_steps: float = np.inf  # Lanczos steps that cost as much as the best other solver
    costs: Costs = DENSE_COSTS
    algebra: Algebra = HOST


SMALL = SolverPlan("svd", "the table is small")
NARROW = SolverPlan("covariance", "the table has few columns", is_thorough=True)


def is_small(n_rows: int, n_columns: int) -> bool:
    return n_rows * n_columns * min(n_rows, n_columns) <= SMALL_WORK


def choose_obvious_plan(n: int, p: int, is_numpy: bool) -> SolverPlan | None:
    """For rows in memory that are solved in a few times the planner's own time."""
    if is_small(n, p):
        return SMALL
    is_narrow = p <= min(NARROW_COLUMNS, n) and (n + 8 * p) * p * p <= THOROUGH_WORK
    return NARROW if is_narrow and is_numpy else None


def choose_plan(job: Job, solver: str = "auto", direct_only: bool = False) -> SolverPlan:
    """The cheapest solver that fits the budget, or the one asked for."""
    is_in_memory = job.location == "memory"
    if solver == "auto" and is_in_memory and is_small(job.row_count, job.n_columns):
        return SMALL
    plans = [_plan_covariance(job)]
    if is_in_memory and (solver == "gram" or job.row_count < 2 * job.n_columns):
        plans.append(_plan_gram(job))
    is_few = job.count or (not is_in_memory and job.row_count < job.n_columns)
    can_iterate = job.is_repeatable and job.allows_approximation and not direct_only
    if can_iterate and (is_few or solver == "krylov"):
        costs = [
            plan.cost + _estimate_flat_cost(job) for plan in plans if plan.n_bytes <= job.budget
        ]
        plans.append(_plan_krylov(job, min(costs, default=np.inf) if solver == "auto" else np.inf))
    if solver != "auto":
        plans = [plan for plan in (*plans, _plan_svd(job)) if plan.solver == solver]
        if not plans or (solver == "svd" and not is_in_memory):
            requirement = "several passes" if solver == "krylov" else "all the rows in memory"
            raise PcakitError(
                f"The {solver} solver needs {requirement}.", remedies=[Remedy(solver=None)]
            )
    possible = [plan for plan in plans if plan.n_bytes <= job.budget]
    if not possible:
        raise _create_memory_error(job, min(plan.n_bytes for plan in plans))
    best = min(possible, key=lambda plan: plan.cost * _get_penalty(job, plan))
    is_default = job.costs is DENSE_COSTS and job.algebra is HOST
    return best if is_default else replace(best, costs=job.costs, algebra=job.algebra)


def _get_penalty(job: Job, plan: SolverPlan) -> float:
    """A card has little memory, so there a lean plan is worth some time."""
    is_lean = plan.n_bytes <= max(job.stored_count * job.itemsize / 4, LEAN_BYTES)
    penalty = 1 if is_lean or job.algebra.on_host else MEMORY_PENALTY
    return penalty * (LANCZOS_PENALTY if plan.solver == "krylov" else 1)


def _create_memory_error(job: Job, needed_bytes: float) -> PcakitError:
    if job.is_repeatable:
        hint = "Ask for fewer components with {n_components}"
    else:
        hint = (
            "A few components need far less, but take another pass, and this iterable can be "
            "read only once. Pass a list, a file, or an object whose __iter__ starts again"
        )
    return PcakitError(
        f"Finding {job.count or 'all'} components of {job.n_columns:,} variables needs about "
        f"{format_size(needed_bytes)} of memory, and the budget is {format_size(job.budget)}.",
        hint=hint + ", or raise the budget with {memory}.",
    )


def _choose_product_dtype(job: Job, order: int) -> tuple[type, float]:
    """The precision in which to form a square matrix, and its cost for each value of the data.

    For data wider than float32, the requested eigenvalues are taken again in float64, so reduced
    precision pays only where they are few and the product is most of the work.
    """
    costs = job.costs
    double = order * costs.multiply_add / 2
    is_large = job.row_count * job.n_columns * order > 10 * THOROUGH_WORK
    is_plain = job.location == "memory" and not job.is_weighted
    if not (is_large and is_plain and order >= costs.min_reduced_order):
        return np.float64, double
    if job.is_single:
        return np.float32, double * costs.square_share
    if job.count is None or not job.allows_approximation or 4 * (job.count + SPARE_COUNT) > order:
        return np.float64, double
    check = 3 * costs.read + (job.count + SPARE_COUNT) * costs.multiply_add
    # The Gram solver makes those passes anyway.
    mixed = double * costs.square_share + (check if order == job.n_columns else costs.read * 2 / 3)
    return (np.float32, mixed) if mixed < 0.8 * double else (np.float64, double)


def _estimate_decomposition(job: Job, order: int) -> tuple[float, float]:
    """The cost and the bytes of decomposing a symmetric matrix."""
    costs, count = job.costs, job.count
    if count and should_iterate(order, count, costs):
        products = order**2 * (735 + 35 * count) * costs.multiply_add
        step_count = count / costs.min_block_width * order**0.5 * 8 / 33
        return products + costs.step_overhead * step_count, 4 * 8 * order**2
    return costs.estimate_eigh(order), 7 * 8 * order**2


def _estimate_flat_cost(job: Job) -> float:
    """A spectrum that stalls Lanczos on the data also slows it on the square matrix."""
    order = min(job.row_count, job.n_columns)
    is_iterated = should_iterate(order, job.count, job.costs)
    return _estimate_decomposition(job, order)[0] if is_iterated else 0.0


def _plan_covariance(job: Job) -> SolverPlan:
    n, p = job.row_count, job.n_columns
    dtype, product = _choose_product_dtype(job, p)
    is_compiled = job.is_sparse and job.repays_compiling
    if job.is_sparse and job.algebra.on_host:
        product = min(product + 1, (0.7 if is_compiled else 4.0) * p * job.density**2)
    cost, n_bytes = _estimate_decomposition(job, p)
    is_one_pass = job.location == "stream" and (p <= ONE_PASS_COLUMNS or not job.is_repeatable)
    return SolverPlan(
        "covariance",
        f"one pass gives the {p:,} × {p:,} covariance matrix",
        cost + n * p * product + job.stored_count * job.read_cost,
        n_bytes * (2 if is_one_pass else 1),
        dtype,
        is_one_pass,
        job.location == "memory" and (n + 8 * p) * p * p <= THOROUGH_WORK,
        is_compiled,
    )


def _plan_gram(job: Job) -> SolverPlan:
    n, p = job.row_count, job.n_columns
    count = min(job.count or n, n)
    dtype, product = _choose_product_dtype(job, n)
    cost, n_bytes = _estimate_decomposition(job, n)
    return SolverPlan(
        "gram",
        f"the {n:,} × {n:,} Gram matrix is smaller than the covariance matrix",
        cost + n * p * (product + count * job.costs.multiply_add + 3 * job.costs.read),
        n_bytes + 8 * p * count,
        dtype,
        is_thorough=(p + 8 * n) * n * n <= THOROUGH_WORK,
    )


def _plan_krylov(job: Job, alternative_cost: float) -> SolverPlan:
    p, costs, stored_count = job.n_columns, job.costs, job.stored_count
    count = min(job.count or p, p, job.row_count)
    is_compiled = job.repays_compiling and (job.is_sparse or job.location == "memory")
    width = get_block_size(count, COMPILED_WIDTH if is_compiled else costs.min_block_width)
    basis_size = min(get_basis_size(count, width), p)
    n_bytes = 8 * p * (basis_size + 2 * count + 8 * width)
    copy_bytes = 4 * stored_count * (costs.copies_for_search and job.itemsize == 8)
    is_reduced = job.location == "memory" and n_bytes + copy_bytes <= job.budget

    def estimate_pass(vector_count: int) -> float:
        return stored_count * (job.read_cost + 2 * vector_count * costs.thin_multiply_add)

    overhead = p * width * (2.2 * basis_size + 735) * costs.multiply_add + costs.step_overhead
    overhead += costs.estimate_eigh(basis_size) / 8
    share = costs.thin_share if is_reduced else 1
    if is_compiled and is_reduced and not job.is_sparse:
        share *= COMPILED_SHARE
    step = estimate_pass(width) * share + overhead
    cost = (8 + 2.8 * count / width) * step + 2 * job.read_cost * stored_count
    if is_reduced:
        cost += estimate_pass(count) + copy_bytes / 4
    return SolverPlan(
        "krylov",
        f"a few passes for {count:,} components cost less than a "
        f"{min(job.row_count, p):,}-square matrix",
        cost,
        n_bytes + (copy_bytes if is_reduced else 0),
        np.float32 if is_reduced else np.float64,
        is_compiled=is_compiled,
        block_width=width,
        max_steps=alternative_cost / step,
    )


def _plan_svd(job: Job) -> SolverPlan:
    n, p = job.row_count, job.n_columns
    return SolverPlan("svd", "it was asked for", n_bytes=8 * (4 * n * p + 5 * min(n, p) ** 2))
