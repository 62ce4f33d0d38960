"""The planner against each of our solvers, on shapes between the tall and the wide.

The target of 0.77 is the planner taking at most 1.3 times as long as the best.
"""

from functools import partial

from benchmarks.data import Workload, generate_matrix
from benchmarks.harness import Case
from benchmarks.peers import fit_pcakit

SHAPES = [(50_000, 300), (30_000, 700), (20_000, 1_200), (8_000, 2_000), (1_000, 1_000)]
SHAPES += [(3_000, 3_000), (2_000, 8_000), (1_000, 20_000), (400, 30_000)]

CASES = [
    Case(
        f"{n:,} × {p:,}, k = {k}",
        0.77,
        lambda n=n, p=p, k=k: Workload(generate_matrix(n, p), k),
        fit_pcakit,
        {
            name: partial(fit_pcakit, solver=name)
            for name in ("covariance" if n >= p else "gram", "krylov")
        },
        traced=False,
    )
    for n, p in SHAPES
    for k in (2, 15, 80)
]
