"""Parallel analysis and the bootstrap, against plain loops over scikit-learn fits.

Both sides start from the rows, standardise, and make the same number of draws.
"""

import numpy as np
from sklearn.decomposition import PCA

import pcakit
from benchmarks.harness import Case
from pcakit.fitting.retention import parallel

SHAPES = [(200, 100), (100, 20_000), (100_000, 50)]
SHAPES += [(1000, 500)]
RANK = 5
DRAWS = 200


def draw_table(n, p):
    rng = np.random.default_rng(0)
    factors = rng.standard_normal((n, RANK)) * np.linspace(2, 1, RANK)
    return factors @ rng.standard_normal((RANK, p)) + 2 * rng.standard_normal((n, p)) + 10


def standardize(rows):
    return (rows - rows.mean(axis=0)) / rows.std(axis=0, ddof=1)


def run_parallel_analysis(rows):
    parallel._simulate_line.cache_clear()  # or every run after the first would be free
    return pcakit.fit(rows, "parallel").n_components


def loop_parallel_analysis(rows):
    rng, (n, p) = np.random.default_rng(0), rows.shape
    rows = standardize(rows)
    noise = [
        PCA().fit(rng.permuted(rows, axis=0)).explained_variance_
        for _ in range(parallel.get_draw_count(min(n - 1, p)))
    ]
    return int(np.argmin(PCA().fit(rows).explained_variance_ > np.quantile(noise, 0.95, axis=0)))


def run_bootstrap(rows):
    return pcakit.analyze(rows, RANK).stability(DRAWS).loadings_low


def loop_bootstrap(rows):
    rng, loadings = np.random.default_rng(0), []
    axes = PCA(RANK, random_state=0).fit(standardize(rows)).components_
    for _ in range(DRAWS):
        drawn = standardize(rows[rng.integers(len(rows), size=len(rows))])
        pca = PCA(RANK, random_state=0).fit(drawn)
        signs = np.sign(np.sum(pca.components_ * axes, axis=1))
        loadings.append(pca.components_.T * signs * np.sqrt(pca.explained_variance_))
    return np.quantile(loadings, [0.025, 0.975], axis=0)[0]


def compute_count_error(count, _):
    return abs(count - RANK)


CASES = [
    Case(
        f"{name}, {n:,} × {p:,}",
        5,
        lambda n=n, p=p: draw_table(n, p),
        ours,
        {"a loop over scikit-learn": peer},
        error,
    )
    for name, ours, peer, error in [
        ("parallel analysis", run_parallel_analysis, loop_parallel_analysis, compute_count_error),
        ("bootstrap", run_bootstrap, loop_bootstrap, None),
    ]
    for n, p in SHAPES
]
