"""The number of components by Minka's (2000) Laplace approximation for probabilistic PCA."""

import numpy as np
from scipy.special import gammaln

from pcakit.runtime.arrays import Array


def count_by_likelihood(values: Array, n_variables: int, n_samples: float) -> int:
    """`values` are all the eigenvalues that are not zero, largest first."""
    p, n, rank = n_variables, n_samples, len(values)
    if rank < p or p == 1:  # with no noise left, the likelihood is unbounded at the rank
        return rank if p > 1 else 0
    values = values / values[0]
    log_values, evidence = np.log(values), np.empty(p - 1)
    shared_terms = 0.0  # the terms that a component keeps once it is in
    with np.errstate(divide="ignore"):
        for k in range(1, p):
            last_value, discarded, half = values[k - 1], values[k:], (p - k + 1) / 2
            shared_terms += (
                gammaln(half) - half * np.log(np.pi) - np.log(2) - n / 2 * log_values[k - 1]
            )
            shared_terms -= (
                np.log(last_value - discarded).sum()
                + np.log(1 / last_value - 1 / values[: k - 1]).sum()
            ) / 2
            noise, angle_count = discarded.mean(), p * k - k * (k + 1) / 2
            noise_terms = (p - k) * (n * np.log(noise) + np.log(1 / noise - 1 / values[:k]).sum())
            evidence[k - 1] = (
                shared_terms + ((angle_count + k) * np.log(2 * np.pi / n) - noise_terms) / 2
            )
    return int(np.nanargmax(evidence)) + 1
