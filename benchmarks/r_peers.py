"""Optional peers in R, used where `Rscript` has their packages. conda-forge builds them."""

import shutil
import subprocess
import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np

from benchmarks.data import Workload
from benchmarks.harness import SelfTimed

# Each is given the residual tolerance that pcakit has by default.
SOLVER_CALLS = {
    "irlba": "irlba::irlba(x, nv = k, center = colMeans(x), tol = 1e-5)$d",
    "RSpectra": "RSpectra::svds(x, k, nu = 0, opts = list(center = TRUE, tol = 1e-5))$d",
}
SCRIPT = """
arguments <- commandArgs(TRUE)
n <- as.numeric(arguments[2]); p <- as.numeric(arguments[3]); k <- as.numeric(arguments[4])
x <- readBin(arguments[1], "double", n * p); dim(x) <- c(n, p)
loadNamespace("{package}") -> unused
set.seed(0)
seconds <- system.time(singular <- {call})[["elapsed"]]
cat(sprintf("%.17g", c(seconds, singular^2 / (n - 1))))
"""


@cache
def has_r_package(name: str) -> bool:
    if not shutil.which("Rscript"):
        return False
    command = ["Rscript", "-e", f"library({name})"]
    return not subprocess.run(command, capture_output=True).returncode


def run_r_solver(package: str, workload: Workload) -> SelfTimed:
    """R times the call, so that starting R and reading the matrix do not count."""
    with tempfile.TemporaryDirectory() as directory:
        script_path, matrix_path = Path(directory, "solve.R"), Path(directory, "matrix.bin")
        script_path.write_text(SCRIPT.format(package=package, call=SOLVER_CALLS[package]))
        np.ascontiguousarray(workload.rows.T, np.float64).tofile(matrix_path)
        sizes = map(str, (*workload.rows.shape, workload.k))
        output = subprocess.check_output(["Rscript", script_path, matrix_path, *sizes], text=True)
    seconds, *eigenvalues = map(float, output.split())
    return SelfTimed(seconds, eigenvalues)


def find_r_peers() -> dict[str, Callable[[Workload], SelfTimed]]:
    return {
        f"R {name}": partial(run_r_solver, name) for name in SOLVER_CALLS if has_r_package(name)
    }
