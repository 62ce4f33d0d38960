"""Data whose answer is known, and answers that do not come from pcakit."""

import json

import numpy as np
import pandas as pd

FIVE_POINTS = np.array([[1, 3], [2, 5], [3, 3], [4, 5], [6, 4]], dtype=float)
CROSS = np.tile([[2.0, 0], [-2, 0], [0, 1], [0, -1]], (25, 1))
CROSS_EIGENVALUES = np.array([200, 50]) / 99
SCALES = ["standard", "center", "none", "pareto", "range"]


def generate_planted(n, p, eigenvalues, seed=0):
    """Centred rows whose covariance has exactly these eigenvalues; and its eigenvectors."""
    rng = np.random.default_rng(seed)
    left = rng.standard_normal((n, len(eigenvalues)))
    left = np.linalg.qr(left - left.mean(axis=0))[0]
    right = np.linalg.qr(rng.standard_normal((p, len(eigenvalues))))[0]
    return left * np.sqrt(np.asarray(eigenvalues) * (n - 1)) @ right.T, right


def generate_signal(n, p, rank=8, seed=0):
    """Well-separated components over noise, in columns of unlike means and sizes."""
    rng = np.random.default_rng(seed)
    strengths = 6 * 0.7 ** np.arange(rank)
    rows = rng.standard_normal((n, rank)) * strengths @ rng.standard_normal((rank, p))
    rows += 0.3 * rng.standard_normal((n, p))
    return rows * rng.uniform(0.5, 2, p) + rng.uniform(-30, 30, p)


def scale_rows(rows, scale):
    rows = np.asarray(rows, dtype=np.longdouble)
    if scale == "none":
        return rows.astype(float)
    rows = rows - rows[0]
    sd = rows.std(axis=0, ddof=1)
    divisor = {"standard": sd, "center": 1, "pareto": np.sqrt(sd), "range": np.ptp(rows, axis=0)}
    return ((rows - rows.mean(axis=0)) / divisor[scale]).astype(float)


def compute_expected_pca(rows, scale):
    """Eigenvalues, weights and scores from LAPACK's SVD of the scaled table."""
    table = scale_rows(rows, scale)
    _, singular, axes = np.linalg.svd(table, full_matrices=False)
    axes *= np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)])[:, None]
    return singular**2 / (len(table) - 1), axes.T, table @ axes.T


def align_signs(actual, expected):
    """`actual` with each column's sign turned to agree with `expected`."""
    actual = np.asarray(actual)
    return actual * np.sign(np.sum(actual * np.asarray(expected), axis=0))


def read_r_blocks(reference, name):
    return json.loads((reference / f"{name}.json").read_text())


def read_r_table(reference, name, block):
    """The rows and columns that R's block used."""
    table = pd.read_csv(reference / f"{name}.csv", index_col=0)
    table.index = table.index.astype(str)
    return table.loc[[str(sample) for sample in block["samples"]], block["variables"]]
