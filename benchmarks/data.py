"""Matrices to time on, with their true eigenvalues worked out apart from pcakit."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, eigsh

SIGNAL_RANK = 200


def generate_matrix(
    n: int, p: int, spectrum: str = "signal", dtype: Any = np.float64
) -> np.ndarray:
    """Randomly rotated, with means that are not zero.

    "signal": rank 200, eigenvalues 100/j, over unit noise. "flat": the noise alone.
    "steep": eigenvalues that halve from 10,000, over the noise.
    """
    rng = np.random.default_rng(0)
    order = np.arange(1, min(SIGNAL_RANK, n, p) + 1)
    values = {
        "signal": 100 * max(1, p / 1000) / order,
        "flat": 0 * order,
        "steep": 2e4 / 2.0**order,
    }
    axes = np.linalg.qr(rng.standard_normal((p, len(order))))[0].T
    axes *= np.sqrt(values[spectrum])[:, None]
    means, rows = rng.uniform(1, 10, p), np.empty((n, p), dtype)
    step = max(1, 4_000_000 // p)
    for start in range(0, n, step):
        count = min(step, n - start)
        part = rng.standard_normal((count, len(order))) @ axes
        rows[start : start + count] = part + rng.standard_normal((count, p)) + means
    return rows


def generate_log_counts(n: int, p: int, stored: int, groups: int = 60) -> sparse.csr_array:
    """Like single-cell data: each group of rows favours its own twentieth of the columns."""
    rng = np.random.default_rng(0)
    common = rng.lognormal(0, 1, p)
    parts = []
    for size in rng.multinomial(n, rng.dirichlet(np.full(groups, 8.0))):
        rates = common * np.where(rng.random(p) < 0.05, rng.uniform(2, 8, p), 1)
        rates *= stored / n / rates.sum()
        for _ in range(5):
            rates *= stored / n / (1 - np.exp(-rates)).sum()
        parts.append(sparse.csr_array(np.log1p(rng.poisson(rates, (size, p)), dtype=np.float32)))
    return sparse.vstack(parts, format="csr")[rng.permutation(n)]


@dataclass
class Workload:
    rows: Any  # as each tool is given them
    k: int | None
    standardised: bool = False

    @property
    def nbytes(self) -> int:
        rows = self.rows
        if sparse.issparse(rows):
            return rows.data.nbytes + rows.indices.nbytes
        return np.asarray(rows).nbytes

    @cached_property
    def truth(self) -> np.ndarray:
        """From LAPACK on the centred float64 matrix; for sparse rows, ARPACK at full precision."""
        n, p = self.rows.shape
        if sparse.issparse(self.rows):
            centered = centered_operator(self.rows.astype(np.float64))
            return eigsh(centered.T @ centered, self.k, return_eigenvectors=False, tol=1e-10)[
                ::-1
            ] / (n - 1)
        rows = np.array(self.rows, dtype=np.float64)
        rows -= rows.mean(axis=0)
        if self.standardised:
            rows /= rows.std(axis=0, ddof=1)
        square = rows.T @ rows if n > p else rows @ rows.T
        return linalg.eigvalsh(square / (n - 1))[::-1][: self.k or min(n - 1, p)]


def centered_operator(rows: Any) -> LinearOperator:
    mean = np.asarray(rows.mean(axis=0)).ravel()
    return LinearOperator(
        rows.shape,
        matvec=lambda vector: rows @ vector.ravel() - mean @ vector.ravel(),
        rmatvec=lambda vector: rows.T @ vector.ravel() - mean * vector.sum(),
        dtype=rows.dtype,
    )


def compute_eigenvalue_error(values: Any, workload: Workload) -> float:
    """The worst relative error."""
    truth = workload.truth
    return float(np.max(np.abs(np.asarray(values, dtype=np.float64)[: len(truth)] / truth - 1)))
