"""Categorical tables, small frames, and the scores of one vector."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import prince
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pcakit
from benchmarks.harness import Case

QUESTION_COUNT = 30
COMPONENT_COUNT = 5
VECTOR_CALLS = 1000
PARTS = ("leaf", "stem", "root", "seed", "petal", "fruit")
SIZES = ("length", "width", "mass", "area", "density")


def simulate_answers(row_count: int) -> pd.DataFrame:
    """Text answers with 2 to 8 levels, driven by five latent traits."""
    rng = np.random.default_rng(0)
    traits = rng.standard_normal((row_count, COMPONENT_COUNT)) * np.linspace(1, 0.5, 5)
    columns = {}
    for question in range(QUESTION_COUNT):
        level_count = 2 + question % 7
        latent = 0.6 * traits @ rng.standard_normal(5) + rng.standard_normal(row_count)
        codes = pd.qcut(latent, level_count, labels=False)
        levels = pd.Index([f"answer {level}" for level in range(level_count)])
        columns[f"question {question}"] = levels.take(codes)
    return pd.DataFrame(columns)


def fit_categories(table: pd.DataFrame) -> Any:
    return pcakit.fit(table, COMPONENT_COUNT, categorical="all").eigenvalues / QUESTION_COUNT


def compute_mca_error(eigenvalues: Any, table: pd.DataFrame) -> float:
    """Against the eigenvalues of the standardised Burt matrix."""
    burt = 0
    levels = {name: pd.CategoricalDtype(table[name].unique()) for name in table}
    for start in range(0, len(table), 50_000):
        rows = table[start : start + 50_000].astype(levels)
        indicators = pd.get_dummies(rows, dtype=np.float32).to_numpy()
        burt = burt + (indicators.T @ indicators).astype(np.float64)
    roots = np.sqrt(np.diagonal(burt))
    spectrum = np.linalg.eigvalsh(burt / np.outer(roots, roots))[::-1] / QUESTION_COUNT
    return float(np.abs(eigenvalues / spectrum[1 : COMPONENT_COUNT + 1] - 1).max())


def build_categorical_case(row_count: int) -> Case:
    return Case(
        f"categories {row_count:,} × {QUESTION_COUNT}, k = {COMPONENT_COUNT}",
        5,
        partial(simulate_answers, row_count),
        fit_categories,
        {
            "prince": lambda table: (
                prince.MCA(COMPONENT_COUNT, random_state=0).fit(table).eigenvalues_
            )
        },
        compute_mca_error,
    )


def simulate_frame(names: list[str]) -> pd.DataFrame:
    values = np.random.default_rng(0).standard_normal((500, 30)) * np.geomspace(5, 1, 30) + 10
    return pd.DataFrame(values, columns=names)


def build_frame_cases(kind: str, names: list[str]) -> list[Case]:
    return [
        Case(
            f"pandas frame 500 × 30, {kind} columns, centred",
            1.3,
            partial(simulate_frame, names),
            lambda frame: pcakit.fit(frame, 5, scale="center"),
            {"scikit-learn": lambda frame: PCA(5).fit(frame)},
        ),
        Case(
            f"pandas frame 500 × 30, {kind} columns, standardised",
            1.3,
            partial(simulate_frame, names),
            lambda frame: pcakit.fit(frame, 5),
            {"scikit-learn": lambda frame: make_pipeline(StandardScaler(), PCA(5)).fit(frame)},
        ),
    ]


def fit_embedding_models() -> tuple[Any, Any, Any]:
    rows = np.random.default_rng(0).standard_normal((2000, 768), np.float32) / 28
    return rows[0], pcakit.fit(rows, 64, scale="center"), PCA(64).fit(rows)


CASES = [
    build_categorical_case(100_000),
    build_categorical_case(1_000_000),
    *build_frame_cases("numbered", [f"x{number}" for number in range(30)]),
    *build_frame_cases("named", [f"{part}_{size}" for part in PARTS for size in SIZES]),
    Case(
        f"one vector, 768 → 64, {VECTOR_CALLS:,} calls",
        2,
        fit_embedding_models,
        lambda data: [data[1].transform(data[0]) for _ in range(VECTOR_CALLS)],
        {
            "scikit-learn": lambda data: [
                data[2].transform(data[0][None]) for _ in range(VECTOR_CALLS)
            ]
        },
    ),
]
