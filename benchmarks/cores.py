"""Every core against two, on a machine that has more."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.data import Workload, generate_matrix
from benchmarks.harness import Case
from benchmarks.peers import fit_pcakit
from pcakit.runtime.threads import get_thread_count


def fit_on_two_cores(workload: Workload) -> np.ndarray:
    with threadpool_limits(2):
        return fit_pcakit(workload)


def read_on_every_core(workload: Workload) -> None:
    with ThreadPoolExecutor(get_thread_count()) as pool:
        list(pool.map(np.max, np.array_split(workload.rows, get_thread_count())))


def create_case(n: int, p: int, k: int) -> Case:
    return Case(
        f"{n:,} × {p:,}, k = {k}, on {get_thread_count()} cores",
        4,
        lambda: Workload(np.tile(generate_matrix(n // 20, p), (20, 1)), k),
        fit_pcakit,
        {"pcakit on 2 cores": fit_on_two_cores},
        floors={"one read on every core": read_on_every_core},
    )


SHAPES = [(20_000_000, 12, 3), (4_000_000, 100, 10), (500_000, 500, 10)]
CASES = [create_case(*shape) for shape in SHAPES] if get_thread_count() > 2 else []
