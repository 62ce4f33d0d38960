"""The classes of pcakit.sklearn against those of scikit-learn that they replace."""

from functools import partial
from typing import Any

import numpy as np
from scipy.sparse.linalg import svds
from sklearn import decomposition

from benchmarks.data import Workload, compute_eigenvalue_error, generate_log_counts, generate_matrix
from benchmarks.harness import Case
from benchmarks.peers import SVDS_TOL, fit_estimator, select_peers
from pcakit.sklearn import PCA, IncrementalPCA, TruncatedSVD


class SvdWorkload(Workload):
    """Its truth is the squared singular values of the uncentred rows."""

    def __init__(self, rows: Any, k: int) -> None:
        super().__init__(rows, k)
        singular_values = svds(rows.astype(np.float64), k, return_singular_vectors=False, rng=0)
        self.truth = np.sort(singular_values)[::-1] ** 2


def fit_svd(estimator_class: Any, workload: Workload, **settings: Any) -> np.ndarray:
    svd = estimator_class(workload.k, random_state=0, **settings)
    svd.fit_transform(workload.rows)
    return svd.singular_values_**2


def fit_batches(estimator_class: Any, batch_size: int | None, workload: Workload) -> np.ndarray:
    """With no `batch_size`, by `fit`."""
    pca, rows = estimator_class(workload.k), workload.rows
    if batch_size is None:
        return pca.fit(rows).explained_variance_
    for start in range(0, len(rows), batch_size):
        pca.partial_fit(rows[start : start + batch_size])
    return pca.explained_variance_


def build_pca_case(name: str, target: float, create_rows: Any, k: int | None, *names: str) -> Case:
    return Case(
        f"PCA, {name}, k = {k or 'all'}",
        target,
        lambda: Workload(create_rows(), k),
        partial(fit_estimator, PCA),
        select_peers(*names),
        compute_eigenvalue_error,
    )


def build_svd_case(name: str, create_rows: Any, k: int) -> Case:
    reference = partial(fit_svd, decomposition.TruncatedSVD)
    return Case(
        f"TruncatedSVD, {name}, k = {k}",
        3,
        lambda: SvdWorkload(create_rows(), k),
        partial(fit_svd, TruncatedSVD),
        {
            "scikit-learn randomized": reference,
            "scikit-learn arpack": partial(reference, algorithm="arpack", tol=SVDS_TOL),
        },
        compute_eigenvalue_error,
    )


def build_incremental_case(n: int, p: int, k: int, batch_size: int | None) -> Case:
    """scikit-learn's result is approximate, and counts whatever its error."""
    method = f"batches of {batch_size:,}" if batch_size else "fit"
    return Case(
        f"IncrementalPCA, {n:,} × {p:,}, k = {k}, {method}",
        3,
        lambda: Workload(generate_matrix(n, p), k),
        partial(fit_batches, IncrementalPCA, batch_size),
        {"scikit-learn": partial(fit_batches, decomposition.IncrementalPCA, batch_size)},
        compute_eigenvalue_error,
        peer_error=np.inf,
    )


DENSE_PEERS = ("auto", "full", "covariance_eigh", "intelex")
create_counts = partial(generate_log_counts, 40_000, 5_000, 8_000_000)
CASES = [
    build_pca_case("small 180 × 6", 3, partial(generate_matrix, 180, 6), 2, *DENSE_PEERS),
    build_pca_case(
        "small 2,000 × 30", 1.3, partial(generate_matrix, 2_000, 30), None, *DENSE_PEERS
    ),
    build_pca_case("small 2,000 × 30", 1.3, partial(generate_matrix, 2_000, 30), 3, *DENSE_PEERS),
    build_pca_case("sparse 40,000 × 5,000", 3, create_counts, 30, "arpack"),
    build_svd_case("sparse 40,000 × 5,000", create_counts, 30),
    build_svd_case("dense 100,000 × 200", partial(generate_matrix, 100_000, 200), 20),
    build_incremental_case(200_000, 100, 10, None),
    build_incremental_case(200_000, 100, 10, 2_000),
    build_incremental_case(12_000, 784, 50, 200),
    build_incremental_case(2_000, 6_000, 20, 400),
]
