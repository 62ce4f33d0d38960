"""Dense matrices in memory, against every peer that can take them."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.decomposition import PCA

import pcakit
from benchmarks.data import Workload, compute_eigenvalue_error, generate_matrix
from benchmarks.harness import Case
from benchmarks.peers import TOL, fit_estimator, fit_pcakit, select_peers

ITERATIVE = ("randomized", "arpack", "propack")

EVERY = select_peers("covariance_eigh", "intelex", *ITERATIVE)
BARE = {"bare X.T @ X": lambda work: work.rows.T @ work.rows}
STRICT_ARPACK = {"arpack, tol=1e-5": partial(fit_estimator, PCA, svd_solver="arpack", tol=TOL)}


def create_case(
    n: int, p: int, k: int | None, target: float, rivals: Any, label: str = "", **more: Any
) -> Case:
    spectrum = "flat" if label == "flat" else "signal"
    dtype = np.float32 if label == "float32" else np.float64
    return Case(
        f"{n:,} × {p:,}, k = {k or 'all'} {label}".strip(),
        target,
        lambda: Workload(generate_matrix(n, p, spectrum, dtype), k, label == "standardised"),
        fit_pcakit,
        rivals,
        compute_eigenvalue_error,
        **more,
    )


def fit_models() -> tuple[Any, ...]:
    rows = generate_matrix(1_000_000, 100)
    return rows, pcakit.fit(rows, 10, scale="center"), PCA(10).fit(rows)


CASES = [
    Case(
        "150 × 4, the estimator's fit_transform",
        3,
        lambda: generate_matrix(150, 4),
        lambda rows: pcakit.sklearn.PCA().fit_transform(rows),
        {
            f"scikit-learn {name}": lambda rows, name=name: PCA(svd_solver=name).fit_transform(rows)
            for name in ("covariance_eigh", "full")
        },
    ),
    create_case(1_000_000, 100, 10, 2, EVERY, floors=BARE),
    create_case(1_000_000, 100, 10, 5, select_peers("covariance_eigh", "intelex"), "standardised"),
    create_case(
        200_000,
        768,
        50,
        1,
        select_peers("covariance_eigh", "intelex", "randomized"),
        "float32",
        floors=BARE,
    ),
    create_case(500, 100_000, 10, 3, select_peers("intelex", *ITERATIVE)),
    create_case(500, 100_000, None, 10, select_peers("full", "intelex")),
    create_case(20_000, 5_000, 20, 3.5, EVERY, floors=STRICT_ARPACK),
    create_case(20_000, 2_000, 50, 2, EVERY),
    create_case(20_000, 2_000, 50, 1, select_peers("covariance_eigh", "intelex"), "flat"),
    create_case(20_000, 5_000, 20, 1, select_peers("covariance_eigh", "arpack"), "flat"),
    Case(
        "transform of 1,000,000 × 100, k = 10",
        1.5,
        fit_models,
        lambda made: made[1].transform(made[0]),
        {"scikit-learn": lambda made: made[2].transform(made[0])},
    ),
]
