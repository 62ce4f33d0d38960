"""Matrices that are large both ways, where the compiled kernels run."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks.data import Workload, compute_eigenvalue_error, generate_log_counts, generate_matrix
from benchmarks.harness import Case
from benchmarks.peers import fit_estimator, fit_pcakit, select_peers
from benchmarks.r_peers import find_r_peers
from pcakit.sklearn import PCA


def convert_to_long_indices(rows: Any) -> Any:
    rows.indices, rows.indptr = rows.indices.astype(np.int64), rows.indptr.astype(np.int64)
    return rows


SPARSE_FORMS: dict[str, Callable[[Any], Any]] = {
    "CSR": lambda rows: rows,
    "CSC": lambda rows: rows.tocsc(),
    "CSR float64, 64-bit indices": lambda rows: convert_to_long_indices(rows.astype(np.float64)),
}


def create_sparse_case(n: int, p: int, stored_count: int, form: str, front: str = "fit") -> Case:
    return Case(
        f"Sparse {n:,} × {p:,}, {stored_count / 1e6:g}M values, k = 50, {form}, {front}",
        7,
        lambda: Workload(SPARSE_FORMS[form](generate_log_counts(n, p, stored_count)), 50),
        fit_pcakit if front == "fit" else partial(fit_estimator, PCA),
        select_peers("arpack"),
        compute_eigenvalue_error,
    )


CASES = [
    create_sparse_case(100_000, 2_000, 20_000_000, "CSR"),
    create_sparse_case(50_000, 20_000, 35_000_000, "CSR"),
    create_sparse_case(80_000, 3_000, 10_000_000, "CSC", "estimator"),
    create_sparse_case(80_000, 3_000, 10_000_000, "CSR float64, 64-bit indices"),
    Case(
        "Dense 15,000 × 5,000, k = 20",
        5,
        lambda: Workload(generate_matrix(15_000, 5_000), 20),
        fit_pcakit,
        select_peers("arpack", "propack") | find_r_peers(),
        compute_eigenvalue_error,
    ),
]
