"""Inputs unlike the headline ones, through the estimator, against scikit-learn's default.

Where the default is less accurate than 1e-4, the peer is its fastest solver that is not.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from benchmarks.data import Workload, compute_eigenvalue_error, generate_matrix
from benchmarks.harness import Case
from benchmarks.peers import fit_estimator, fit_pcakit, select_peers
from pcakit.sklearn import PCA

FORMS: dict[str, Callable[[np.ndarray], Any]] = {
    "": lambda rows: rows,
    "Fortran": np.asfortranarray,
    "strided": lambda rows: np.repeat(rows, 2, axis=1)[:, ::2],
    "int32": lambda rows: (rows * 100).astype(np.int32),
    "uint8": lambda rows: np.clip(rows * 8 + 80, 0, 255).astype(np.uint8),
    "float32": lambda rows: rows.astype(np.float32),
    "pandas": lambda rows: pd.DataFrame(rows).add_prefix("x"),
    "Polars": pl.from_numpy,
}


def create_case(
    n: int,
    p: int,
    k: int | None,
    spectrum: str = "signal",
    form: str = "",
    front: str = "estimator",
) -> Case:
    default_is_exact = k is None or (p <= 1000 and n >= 10 * p) or max(n, p) <= 500
    others = ["arpack", "covariance_eigh" if n >= p else "full"] if not default_is_exact else []
    return Case(
        f"{n:,} × {p:,}, k = {k or 'all'}, {spectrum}, {form or 'float64'}, {front}",
        1.3,
        lambda: Workload(FORMS[form](generate_matrix(n, p, spectrum)), k),
        partial(fit_estimator, PCA) if front == "estimator" else fit_pcakit,
        select_peers("auto", *others, *(["full"] if form == "float32" and k is None else [])),
        compute_eigenvalue_error,
    )


CASES = [
    create_case(30, 8, None),
    create_case(30, 8, None, front="function"),
    create_case(400, 25, 2, form="pandas"),
    create_case(400, 25, 2, form="pandas", front="function"),
    create_case(2_000, 30, None, "steep"),
    create_case(300, 300, None),
    create_case(450, 400, 5, "flat"),
    create_case(60, 3_000, 1),
    create_case(1_800, 64, 10, form="int32"),
    create_case(20_000, 12, 1, form="Polars"),
    create_case(3_000_000, 6, None),
    create_case(300_000, 60, 5, form="Fortran"),
    create_case(300_000, 60, None, "steep", "strided"),
    create_case(300_000, 60, 1, "flat", "int32"),
    create_case(300_000, 60, None, form="float32"),
    create_case(300_000, 60, 5, form="pandas"),
    create_case(300_000, 60, 5, form="Polars", front="function"),
    create_case(60_000, 784, 30, form="uint8"),
    create_case(40_000, 400, None),
    create_case(40_000, 900, 1, "steep"),
    create_case(9_000, 700, 5, "flat"),
    create_case(3_000, 1_500, None),
    create_case(6_000, 3_000, 1, "steep", "Fortran"),
    create_case(6_000, 3_000, 100),
    create_case(6_000, 3_000, 10, "flat", "float32"),
    create_case(1_500, 20_000, 15, "steep", "float32"),
    create_case(120, 60_000, None, "flat", "Fortran"),
    create_case(200, 20_000, 3, form="pandas", front="function"),
]
