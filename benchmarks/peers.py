"""The other tools. Each takes a workload and gives its eigenvalues."""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import svds
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

import pcakit
from benchmarks.data import Workload, centered_operator

TOL = 1e-5  # ours, on the residual of the covariance matrix
SVDS_TOL = TOL**0.5  # SciPy squares it before it gives it to ARPACK


def fit_pcakit(workload: Workload, **options: Any) -> np.ndarray:
    scale = "standard" if workload.standardised else "center"
    return pcakit.fit(workload.rows, workload.k, scale=scale, **options).eigenvalues


def fit_estimator(estimator_class: Any, workload: Workload, **settings: Any) -> np.ndarray:
    rows, n = workload.rows, workload.rows.shape[0]
    if workload.standardised:
        rows = StandardScaler().fit_transform(rows)
    values = estimator_class(workload.k, random_state=0, **settings).fit(rows).explained_variance_
    return values * (n - 1) / n if workload.standardised else values  # the scaler divides by n


def fit_propack(workload: Workload) -> np.ndarray:
    rows = workload.rows
    centered = centered_operator(rows) if sparse.issparse(rows) else rows - rows.mean(axis=0)
    max_iterations = 10 * (workload.k or 0) + 100
    singular = svds(
        centered, workload.k, tol=SVDS_TOL, solver="propack", maxiter=max_iterations, rng=0
    )[1]
    return np.sort(singular)[::-1] ** 2 / (rows.shape[0] - 1)


def fit_onedal(workload: Workload) -> np.ndarray:
    """The library beneath scikit-learn-intelex, which does not import under scikit-learn 1.10."""
    from onedal.decomposition import PCA as OneDalPCA

    def create_estimator(count: int | None, random_state: int) -> Any:
        return OneDalPCA(count or min(workload.rows.shape), method="cov")

    return fit_estimator(create_estimator, workload)


def select_peers(*names: str) -> dict[str, Callable[[Workload], np.ndarray]]:
    """By scikit-learn's solver names, "propack" and "intelex" (where it is installed)."""
    solvers: dict[str, Callable[[Workload], np.ndarray]] = {}
    for name in names:
        if name == "propack":
            solvers["SciPy PROPACK"] = fit_propack
        elif name != "intelex":
            tol = SVDS_TOL if name == "arpack" else 0.0
            solvers[f"scikit-learn {name}"] = partial(fit_estimator, PCA, svd_solver=name, tol=tol)
        elif find_spec("onedal"):
            solvers["oneDAL"] = fit_onedal
    return solvers
