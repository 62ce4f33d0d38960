"""The distributions of T² and Q for normal rows.

They serve where rows are too few to show their own distribution, and for extrapolating its tail.
"""

from collections.abc import Callable

import numpy as np

from pcakit.models.pca import Model
from pcakit.models.screening import compute_residual_moments, estimate_q_freedom

# The value that a given share of rows exceeds.
type UpperQuantile = Callable[[float], float]


def build_training_quantiles(model: Model, n: float) -> tuple[UpperQuantile, UpperQuantile]:
    """For T² and Q of `n` training rows.

    A normal row's direction among the components is uniform on a sphere, whatever the eigenvalues
    are. So T² has a beta distribution; for Q, one is matched to its mean and variance.
    """
    k, freedom = model.n_components, _count_freedom(model, n)
    max_t2 = (n - 1) * freedom / n
    total, dispersion = compute_residual_moments(model)
    largest = max(model.spectrum[min(k, model.rank - 1)], total * dispersion)
    mean = min(total / largest / freedom, 1.0)
    variance = mean**2 * 2 * (freedom * dispersion - 1) / (freedom + 2)
    size = mean * (1 - mean) / max(variance, 1e-12 * mean**2) - 1 if total else 0.0
    return (
        _build_beta(max_t2, k / 2, (freedom - k) / 2),
        _build_beta(max_t2 * largest, mean * size, (1 - mean) * size),
    )


def build_new_row_quantiles(model: Model, n: float) -> tuple[UpperQuantile, UpperQuantile]:
    """For T² and Q of rows that are new to a fit to `n` rows."""
    k, freedom = model.n_components, _count_freedom(model, n)
    size, remaining = (n - 1) * (2 - freedom / n), max(freedom - k, 1)
    q_freedom = estimate_q_freedom(model)
    q_scale = (
        size
        * (compute_residual_moments(model)[0] or 1.0)
        / remaining
        * (freedom + 1)
        / (remaining + 1)
    )
    return (
        _build_f(size * k / (freedom - k + 1), k, freedom - k + 1),
        _build_f(q_scale, q_freedom, remaining * max(q_freedom / 2, 1)),
    )


def compute_estimation_inflation(model: Model, n: float) -> float:
    """The factor by which estimating the model from `n` rows raises a new row's distances."""
    of_scale = ((n - 1) / max(n - 3, 1)) ** model.scaling.method.power
    k, rank = model.n_components, min(model.effective_sample_count - 1, len(model.weights))
    # A component that is no larger than the discarded ones has no direction to get wrong.
    noise = compute_residual_moments(model)[0] / max(rank - k, 1)
    real_count = float(np.sum((1 - noise / model.eigenvalues).clip(0) ** 2))
    return (1 + 1 / n) * of_scale * (n - 1) / max(n - real_count - 1, 1)


def _count_freedom(model: Model, n: float) -> float:
    return max(n - model.scaling.method.is_centered, model.n_components)


def _build_beta(scale: float, a: float, b: float) -> UpperQuantile:
    from scipy.special import betainccinv

    return lambda tail: float(scale * (betainccinv(a, b, tail) if b > 0 else 1.0))


def _build_f(scale: float, a: float, b: float) -> UpperQuantile:
    from scipy.special import fdtri

    return lambda tail: float(scale / np.maximum(fdtri(b, a, tail), 1e-300))
