"""Group tests, batch centring, aligned rolling fits and rotation."""

from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist, squareform
from sklearn.decomposition import PCA
from sklearn.decomposition._factor_analysis import _ortho_rotation
from statsmodels.multivariate.factor_rotation import rotate_factors

import pcakit
from benchmarks.harness import Case

GROUP_COUNT, BATCH_COUNT, COMPONENT_COUNT = 4, 20, 5
PERMUTATION_COUNT = 999
WINDOW_LENGTH, WINDOW_COUNT = 60, 939


def simulate_groups(row_count: int, column_count: int) -> tuple[Any, Any]:
    rng = np.random.default_rng(0)
    labels = rng.integers(GROUP_COUNT, size=row_count)
    means = 0.2 * rng.standard_normal((GROUP_COUNT, column_count))
    return rng.standard_normal((row_count, column_count)) + means[labels], labels


def run_group_tests(data: tuple[Any, Any]) -> float:
    """The fit, the overall test and all six pairs."""
    rows, labels = data
    return pcakit.analyze(rows, 2, scale="center", group=labels).group_tests.loc["overall", "r2"]


def run_distance_tests(data: tuple[Any, Any]) -> float:
    """The same tests on the distance matrix, as vegan computes them, but by matrix products."""
    rows, labels = data
    squares = squareform(pdist(rows, "sqeuclidean"))
    for pair in combinations(range(GROUP_COUNT), 2):
        mask = np.isin(labels, pair)
        permute_distances(squares[np.ix_(mask, mask)], labels[mask])
    return permute_distances(squares, labels)


def permute_distances(squares: Any, labels: Any) -> float:
    rng, groups = np.random.default_rng(0), np.unique(labels)[:, None]
    orders = np.vstack([labels, rng.permuted(np.tile(labels, (PERMUTATION_COUNT, 1)), axis=1)])
    members = (orders[:, None] == groups).reshape(-1, len(labels)).astype(float)
    within = (np.vecdot(members @ squares, members) / members.sum(axis=1)).reshape(len(orders), -1)
    return 1 - within[0].sum() / (squares.sum() / len(labels))


def compute_r2_error(r2: float, data: tuple[Any, Any]) -> float:
    rows, labels = data
    within = sum(np.var(rows[labels == g], axis=0).sum() * np.sum(labels == g) for g in set(labels))
    return abs(r2 / (1 - within / (np.var(rows, axis=0).sum() * len(rows))) - 1)


def build_group_case(row_count: int, column_count: int) -> Case:
    fits_in_memory = row_count <= 10_000
    return Case(
        f"group tests {row_count:,} × {column_count:,}",
        2,
        partial(simulate_groups, row_count, column_count),
        run_group_tests,
        {"NumPy on distances": run_distance_tests} if fits_in_memory else {},
        compute_r2_error,
        floors={"the fit alone": lambda data: pcakit.fit(data[0], 2, scale="center")},
    )


def simulate_batches() -> pd.DataFrame:
    rng = np.random.default_rng(0)
    batches = rng.integers(BATCH_COUNT, size=200_000)
    rows = rng.standard_normal((200_000, 100)) * np.geomspace(5, 1, 100)
    rows += 3 * rng.standard_normal((BATCH_COUNT, 100))[batches]
    return pd.DataFrame(rows).add_prefix("v").assign(batch=batches)


def center_with_pandas(table: pd.DataFrame) -> Any:
    centered = table.drop(columns="batch") - table.groupby("batch").transform("mean")
    return PCA(COMPONENT_COUNT).fit(centered).explained_variance_


def simulate_yields() -> Any:
    rng, position = np.random.default_rng(0), np.linspace(-1, 1, 10)
    factors = rng.standard_normal((WINDOW_LENGTH + WINDOW_COUNT, 3)) * [5, 2, 1]
    return factors @ position ** np.arange(3)[:, None] + rng.normal(0, 0.1, (len(factors), 10))


def align_windows(rows: Any) -> Any:
    model = None
    for start in range(WINDOW_COUNT):
        model = pcakit.fit(rows[start : start + WINDOW_LENGTH], 3, scale="center", align_to=model)
    return model


def align_windows_with_sklearn(rows: Any) -> Any:
    previous = np.eye(3, rows.shape[1])
    for start in range(WINDOW_COUNT):
        axes = PCA(3).fit(rows[start : start + WINDOW_LENGTH]).components_
        previous = axes * np.sign(np.vecdot(axes, previous))[:, None]
    return previous


def fit_simple_structure(variable_count: int, component_count: int) -> Any:
    rng = np.random.default_rng(0)
    pattern = 0.25 * rng.standard_normal((variable_count, component_count))
    pattern[np.arange(variable_count), np.arange(variable_count) % component_count] += 0.7
    factors = rng.standard_normal((10 * component_count, component_count))
    return pcakit.fit(factors @ pattern.T, component_count)


def compute_stationarity(method: str, loadings: Any, model: Any) -> float:
    """The asymmetry (varimax) or off-diagonal size (oblimin) that is zero at an optimum."""
    loadings = np.asarray(loadings)
    squares = loadings**2
    if method == "varimax":
        products = loadings.T @ (loadings * (squares - squares.mean(axis=0)))
        return float(np.abs(products - products.T).max() / np.abs(products).max())
    inverse = np.linalg.inv(np.linalg.lstsq(model.loadings, loadings)[0])
    gradient = loadings * (squares.sum(axis=1, keepdims=True) - squares)
    products = loadings.T @ gradient @ np.linalg.inv(inverse @ inverse.T)
    return float(np.abs(products - np.diag(np.diag(products))).max() / np.abs(products).max())


def build_rotation_case(method: str, variable_count: int, component_count: int) -> Case:
    """The peers make one start, and neither offers Kaiser's normalisation."""
    name = {"varimax": "varimax", "oblimin": "quartimin"}[method]
    peers = {}
    if method == "oblimin" or variable_count <= 2000:  # its varimax forms a p × p matrix
        peers["statsmodels"] = lambda model: rotate_factors(model.loadings, name)[0]
    if method == "varimax":
        peers["scikit-learn"] = lambda model: _ortho_rotation(model.loadings, tol=1e-10).T
    return Case(
        f"{method} {variable_count:,} × {component_count}",
        2,
        partial(fit_simple_structure, variable_count, component_count),
        lambda model: pcakit.rotate(model, method, normalize=False).loadings,
        peers,
        partial(compute_stationarity, method),
    )


CASES = [
    build_group_case(200, 100),
    build_group_case(3000, 50),
    build_group_case(1_000_000, 50),
    Case(
        f"center_by 200,000 × 100, {BATCH_COUNT} batches",
        2,
        simulate_batches,
        lambda table: pcakit.fit(table, COMPONENT_COUNT, scale="center", center_by="batch"),
        {"pandas and scikit-learn": center_with_pandas},
    ),
    Case(
        f"align_to, {WINDOW_COUNT} windows of {WINDOW_LENGTH} × 10",
        2,
        simulate_yields,
        align_windows,
        {"scikit-learn": align_windows_with_sklearn},
    ),
    *(
        build_rotation_case(method, *shape)
        for method in ("varimax", "oblimin")
        for shape in ((50, 5), (2000, 10), (10_000, 20))
    ),
]
