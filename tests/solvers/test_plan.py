"""The planner's choices, asked for without solving anything."""

import pytest

from pcakit.backends.costs import SPARSE_COSTS
from pcakit.solvers.plan import Job, choose_plan

GB = 10**9


@pytest.mark.parametrize(
    ("job", "solver"),
    [
        (Job(150, 4, None, 8 * GB), "svd"),
        (Job(1_000_000, 100, 10, 8 * GB), "covariance"),
        (Job(200_000, 768, 50, 8 * GB, itemsize=4, is_single=True), "covariance"),
        (Job(500, 100_000, 10, 8 * GB), "gram"),
        (Job(20_000, 5_000, 20, 8 * GB), "krylov"),
        (Job(20_000, 5_000, None, 8 * GB), "covariance"),
        (
            Job(50_000, 20_000, 50, 8 * GB, costs=SPARSE_COSTS, is_sparse=True, density=0.035),
            "krylov",
        ),
        (Job(None, 100, 10, GB, location="stream"), "covariance"),
        (Job(None, 50_000, 10, GB, location="stream"), "krylov"),
    ],
)
def test_choice(job, solver):
    plan = choose_plan(job)
    assert plan.solver == solver
    assert plan.reason
    assert plan.n_bytes <= job.budget


def test_a_tight_budget_forgoes_the_float32_copy():
    large, small = (choose_plan(Job(20_000, 5_000, 20, budget)) for budget in (8 * GB, GB // 10))
    assert (large.dtype.__name__, small.dtype.__name__) == ("float32", "float64")
