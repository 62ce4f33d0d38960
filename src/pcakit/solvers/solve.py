"""Plan a route and follow it, changing route where the first cannot keep the accuracy promise."""

from dataclasses import replace
from typing import Any

import numpy as np

from pcakit.backends.precision import SinglePrecisionError
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.threads import single_blas_thread
from pcakit.solvers.covariance import solve_covariance
from pcakit.solvers.gram import solve_gram
from pcakit.solvers.krylov import solve_krylov
from pcakit.solvers.lanczos import StalledError
from pcakit.solvers.plan import Job, SolverPlan, choose_obvious_plan, choose_plan
from pcakit.solvers.solution import Convergence, Solution, SolverRequest, count_for_fraction
from pcakit.solvers.svd import solve_svd
from pcakit.sources.batches import BatchSource
from pcakit.sources.source import MemorySource, RowSource

SOLVERS = {
    "covariance": solve_covariance,
    "gram": solve_gram,
    "krylov": solve_krylov,
    "svd": solve_svd,
}
INITIAL_COUNT = 24  # components tried first for a fraction, where all would be slow


def solve(source: RowSource, request: SolverRequest) -> Solution:
    initial_passes = source.passes
    plan = None
    if isinstance(source, MemorySource) and request.solver == "auto":
        plan = choose_obvious_plan(source.n_rows, source.n_columns, source.block.is_numpy)
    if plan:
        solution = SOLVERS[plan.solver](source, request, plan)
    else:
        try:
            plan, solution = _solve_large(source, request)
        except MemoryError as error:
            raise PcakitError(
                "Memory ran out.",
                hint="Give a smaller budget with {memory}, so that a leaner solver is chosen, or "
                "ask for fewer components.",
            ) from error
    reason = plan.reason if request.solver == "auto" else "it was asked for"
    solution.convergence = Convergence(
        plan.solver, reason, source.passes - initial_passes, solution.residual
    )
    return solution


def describe_job(source: RowSource, request: SolverRequest) -> Job:
    """The job as the planner sees it."""
    fields: dict[str, Any] = {"location": "cluster"}
    block = None
    if isinstance(source, MemorySource):
        fields["location"], block = "memory", source.block
    elif isinstance(source, BatchSource):
        fields["location"], block = "stream", source.first_block
    if block is not None:
        fields.update(
            costs=block.costs,
            algebra=block.algebra,
            is_sparse=block.is_sparse,
            density=block.stored_count / max(block.n_rows * block.n_columns, 1),
            itemsize=block.itemsize,
            is_single=block.is_single,
            is_weighted=block.weights is not None,
        )
    return Job(
        source.n_rows or source.estimated_rows,
        source.n_columns,
        request.count,
        request.memory or source.first_block.memory_budget,
        is_repeatable=source.repeatable,
        allows_approximation=request.approach,
        **fields,
    )


def _solve_large(source: RowSource, request: SolverRequest) -> tuple[SolverPlan, Solution]:
    if request.solver == "auto" and not isinstance(source, MemorySource):
        source = source.load_if_wide(request.memory or source.first_block.memory_budget)
    job = describe_job(source, request)
    if request.fraction is None:
        return _solve_job(source, request, job)
    # Find more and more leading components, while that is far cheaper than finding them all.
    full_cost = estimate_full_cost(job)
    count, size = INITIAL_COUNT, min(job.n_rows or job.n_columns, job.n_columns)
    while job.is_repeatable and request.solver == "auto" and count < size:
        if 4 * choose_plan(replace(job, count=count)).cost > full_cost:
            break
        trial = replace(request, count=count, fraction=None)
        plan, solution = _solve_job(source, trial, replace(job, count=count))
        values, total = solution.values, float(solution.scaling.variances.sum())
        if solution.complete or count_for_fraction(values, total, request.fraction) <= len(values):
            return plan, solution
        # No later component is larger than the last, which bounds how few can be enough.
        missing_count = (request.fraction * total - values.sum()) / values[-1]
        count = max(2 * len(values), int(1.3 * (len(values) + missing_count)))
    return _solve_job(source, request, job)


def estimate_full_cost(job: Job) -> float:
    """The cost of every eigenvalue; infinite where that does not fit in memory."""
    try:
        return choose_plan(replace(job, count=None)).cost
    except PcakitError:
        return float("inf")


def _solve_job(source: RowSource, request: SolverRequest, job: Job) -> tuple[SolverPlan, Solution]:
    plan = choose_plan(job, request.solver)
    try:
        return plan, _run_plan(source, request, plan)
    except StalledError:
        try:
            plan = choose_plan(job, request.solver, direct_only=True)
        except PcakitError:
            raise PcakitError(
                f"The krylov solver could not reach tol={request.tol:g}, and no exact solver may "
                "take over.",
                hint="Ask for fewer components, standardise, or raise {memory}.",
            ) from None
    plan = replace(plan, reason="Lanczos converged too slowly on this spectrum")
    return plan, _run_plan(source, request, plan)


def _run_plan(source: RowSource, request: SolverRequest, plan: SolverPlan) -> Solution:
    solver = SOLVERS[plan.solver]
    if plan.solver != "krylov":
        try:
            return solver(source, request, plan)
        except SinglePrecisionError:
            return solver(source, request, replace(plan, dtype=np.float64))
    with single_blas_thread():  # idle BLAS threads spin, and would slow each next pass
        return solver(source, request, plan)
