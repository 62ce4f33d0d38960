"""Bootstrap intervals for the kept eigenvalues and loadings."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pcakit.fitting.bootstrap import run_bootstrap
from pcakit.fitting.pca import PcaFit
from pcakit.models.pca import get_component_names
from pcakit.options import Options
from pcakit.options.field import Declaration, require_integer, require_range, validate_option
from pcakit.runtime.advice import Remedy
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.memory import check_memory, get_memory_budget
from pcakit.runtime.threads import map_in_threads, split_range

MIN_SAMPLES = 4


@dataclass(frozen=True, eq=False)
class Stability:
    eigenvalues: pd.DataFrame  # estimate, low, high
    loadings: pd.DataFrame
    loadings_low: pd.DataFrame
    loadings_high: pd.DataFrame
    similarity: pd.Series  # median cosine between a component and its match in a draw
    swapped: pd.Series  # share of the draws in which that match had another rank
    draws: int
    level: float

    def tables(self) -> dict[str, pd.DataFrame]:
        return {
            "bootstrap_eigenvalues": self.eigenvalues.join([self.similarity, self.swapped]),
            "bootstrap_loadings_low": self.loadings_low,
            "bootstrap_loadings_high": self.loadings_high,
        }


def compute_stability(
    fitted: PcaFit, options: Options, draws: int, level: float, seed: int | None
) -> Stability:
    """Each draw's components are matched to the fit's one to one, and given the same sign."""
    from scipy.optimize import linear_sum_assignment

    draws = validate_option("draws", Declaration("", require_integer(20), int, None), draws)
    level = validate_option("level", Declaration("", require_range(0, 0.9999), float, None), level)
    seed = validate_option(
        "seed",
        Declaration("", require_integer(0), int, None),
        options.seed if seed is None else seed,
    )
    model = fitted.model
    p, k = model.weights.shape
    _check_feasible(fitted, options, 4 * draws * p * k)
    values, cosines, swapped = np.zeros((draws, k)), np.zeros((draws, k)), np.ones((draws, k))
    loadings = np.zeros((k, p, draws), np.float32)
    unit = np.sqrt(model.eigenvalues)

    def record_draw(draw: int, draw_values: Array, vectors: Array) -> None:
        similarities = (vectors @ model.weights).T
        components, match = linear_sum_assignment(np.abs(similarities), maximize=True)
        values[draw, components], cosines[draw, components] = (
            draw_values[match],
            np.abs(similarities[components, match]),
        )
        swapped[draw, components] = components != match
        size = np.copysign(
            np.sqrt(draw_values[match]) / unit[components], similarities[components, match]
        )
        loadings[components, :, draw] = vectors[match] * size[:, None]

    run_bootstrap(fitted, options, draws, seed, record_draw)
    tails = np.array([1 - level, 1 + level]) / 2
    # Repeated rows bias the drawn eigenvalues upwards; only their spread is used.
    spread = np.quantile(values, tails, axis=0, method="weibull")
    spread /= np.maximum(np.median(values, axis=0), 1e-300)
    low, high = model.eigenvalues * spread
    below, above = _compute_quantiles(loadings.reshape(-1, draws), tails).reshape(2, k, p).mT * unit
    names = pd.Index(get_component_names(k), name="component")

    def build_frame(table: Array) -> pd.DataFrame:
        return pd.DataFrame(table, pd.Index(model.variables, name="variable"), list(names))

    return Stability(
        pd.DataFrame({"estimate": model.eigenvalues, "low": low, "high": high}, names),
        build_frame(model.loadings),
        build_frame(np.minimum(below, model.loadings)),
        build_frame(np.maximum(above, model.loadings)),
        pd.Series(np.median(cosines, axis=0), names, name="similarity"),
        pd.Series(swapped.mean(axis=0), names, name="swapped"),
        draws,
        level,
    )


def _compute_quantiles(rows: Array, tails: Array) -> Array:
    """Sorting each row in place is many times quicker than NumPy's quantile."""
    map_in_threads(lambda span: rows[span].sort(axis=1), split_range(len(rows), 4096))
    positions = (tails * (rows.shape[1] + 1) - 1).clip(0, rows.shape[1] - 1)
    lower, upper = rows[:, np.floor(positions).astype(int)], rows[:, np.ceil(positions).astype(int)]
    return (lower + (upper - lower) * (positions % 1)).T


def _check_feasible(fitted: PcaFit, options: Options, n_bytes: int) -> None:
    if options.robust:
        raise PcakitError(
            "The bootstrap refits a classical PCA, so it cannot judge a robust one.",
            remedies=[Remedy(robust=None, coverage=None)],
            hint="Outliers can be set aside with {supplementary}.",
        )
    if fitted.model.n_samples < MIN_SAMPLES:
        raise PcakitError(f"The bootstrap needs at least {MIN_SAMPLES} samples. Add more rows.")
    check_memory(
        n_bytes, get_memory_budget(options.memory), "The bootstrap", "Lower {n_components}"
    )
