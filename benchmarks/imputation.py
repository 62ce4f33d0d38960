"""Fits and scores of tables with missing values, against mean imputation and scikit-learn.

The error shown is the root mean square error of the imputed cells; the noise alone gives 1.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

import pcakit
from benchmarks.data import generate_matrix
from benchmarks.harness import Case

CHECKED_ROWS = 2000

type Completion = Callable[[np.ndarray], np.ndarray]


@dataclass
class Workload:
    complete: np.ndarray
    k: int | float
    missing_share: float = 0.05

    def __post_init__(self) -> None:
        is_missing = np.random.default_rng(1).random(self.complete.shape) < self.missing_share
        self.rows = np.where(is_missing, np.nan, self.complete)
        self.nbytes = self.rows.nbytes

    @cached_property
    def model(self) -> pcakit.Model:
        return fit_pcakit(self)

    @cached_property
    def pipeline(self) -> Any:
        return fit_means(self)


def fit_pcakit(workload: Workload) -> pcakit.Model:
    with warnings.catch_warnings(action="ignore", category=pcakit.PcakitWarning):
        return pcakit.fit(workload.rows, workload.k, scale="center")


def fit_means(workload: Workload) -> Any:
    return make_pipeline(SimpleImputer(), PCA(workload.k, random_state=0)).fit(workload.rows)


def fit_statsmodels(workload: Workload) -> Completion:
    from statsmodels.multivariate.pca import PCA as StatsmodelsPCA

    completed = StatsmodelsPCA(workload.rows, ncomp=workload.k, missing="fill-em").project()
    return lambda rows: completed[: len(rows)]


def measure_error(complete_rows: Completion, workload: Workload) -> float:
    rows = workload.rows[:CHECKED_ROWS]
    errors = complete_rows(rows) - workload.complete[:CHECKED_ROWS]
    return float(np.sqrt(np.mean(errors[np.isnan(rows)] ** 2)))


def build_fit_case(n: int, p: int, k: int | float) -> Case:
    rank = f"k = {k}" if isinstance(k, int) else f"{k:.0%} of the variance, rank searched"
    return Case(
        f"fit, 5% missing, {n:,} × {p:,}, {rank}",
        0.33,
        lambda: Workload(generate_matrix(n, p), k),
        lambda workload: fit_pcakit(workload).imputer.fill,
        {"SimpleImputer + PCA": lambda workload: fit_means(workload)[0].transform},
        measure_error,
        peer_error=np.inf,
    )


def build_transform_case(n: int, p: int, k: int) -> Case:
    return Case(
        f"transform, 5% missing, {n:,} × {p:,}, k = {k}",
        0.33,
        lambda: Workload(generate_matrix(n, p), k),
        lambda workload: workload.model.transform(workload.rows),
        {"SimpleImputer + PCA": lambda workload: workload.pipeline.transform(workload.rows)},
    )


def create_low_rank_workload() -> Workload:
    rng = np.random.default_rng(0)
    rows = rng.standard_normal((2000, 10)) @ rng.standard_normal((10, 200))
    return Workload(rows + rng.standard_normal(rows.shape) + rng.uniform(1, 10, 200), 10, 0.1)


SHAPES = [(200_000, 60), (1_000_000, 12), (300, 20_000), (2_500, 2_000)]
OTHER_SHAPES = [(100_000, 100), (500_000, 30), (20_000, 300), (500, 10_000), (3_000, 1_500)]
CASES = [
    *(build_fit_case(n, p, min(10, p // 3)) for n, p in SHAPES),
    *(build_fit_case(n, p, 0.5) for n, p in SHAPES + OTHER_SHAPES),
    *(build_transform_case(n, p, min(10, p // 3)) for n, p in SHAPES),
    Case(
        "fit, 10% missing, 2,000 × 200, k = 10, against an equal error",
        2,
        create_low_rank_workload,
        lambda workload: fit_pcakit(workload).imputer.fill,
        {"statsmodels fill-em": fit_statsmodels},
        measure_error,
        peer_error=np.inf,
    ),
]
