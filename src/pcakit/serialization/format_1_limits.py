"""The outlier limits of format 1, which stored the distribution of each statistic."""

from typing import Any

import numpy as np

ALPHA = 0.05
DEVIATES = np.linspace(-6, 8, 281)  # the normal deviates at which a "table" has its quantiles


def convert_limits(record: dict[str, Any], sample_count: float) -> dict[str, Any]:
    """The same limits as thresholds. Format 1 corrected `outlier` for the number of rows that
    were screened together; that number is fixed here at the number of training samples."""
    t2, q = record["t2"], record["q"]
    tail = record["outlier_tail"] or ALPHA / (sample_count * (2 if q else 1))
    return {
        "alpha": ALPHA,
        "t2_limit": _compute_quantile(t2, ALPHA),
        "q_limit": q and _compute_quantile(q, ALPHA),
        "t2_fence": _compute_quantile(t2, tail),
        "q_fence": q and _compute_quantile(q, tail),
        "constant_tolerance": 0.0,
        "adjusts_for_missing": False,
    }


def _compute_quantile(distribution: dict[str, Any], tail: float) -> float:
    from scipy import special

    a, b = distribution["a"], distribution["b"]
    match distribution["family"]:
        case "chi2":
            quantile = special.chdtri(a, tail)
        case "f":
            quantile = special.fdtri(a, b, 1 - tail)
        case "cube":
            quantile = (a - b * special.ndtri(tail)) ** 3
        case "table":
            quantile = np.interp(-special.ndtri(tail), DEVIATES, distribution["quantiles"])
        case family:
            raise ValueError(f"{family!r} is not a distribution of outlier limits")
    return float(distribution["scale"] * quantile)
