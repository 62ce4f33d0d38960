"""The statistics of categorical variables, from those of their indicator columns."""

import numpy as np

from pcakit.analyses.scores.original_variables import OriginalVariables
from pcakit.models.pca import Model
from pcakit.runtime.arrays import Array


def compute_variable_associations(
    model: Model, variables: OriginalVariables, correlations: Array
) -> Array:
    """r² of each number and η² of each category, from the analysed columns' correlations."""
    shares, variances = _get_level_moments(model, variables)
    effects = correlations**2
    effects[variables.numeric_count :] *= variances / shares
    return variables.sum_levels(effects).clip(0, 1)


def compute_level_scores(
    model: Model, variables: OriginalVariables, correlations: Array, score_variances: Array
) -> Array:
    """The mean score of the samples that have each level."""
    shares, variances = _get_level_moments(model, variables)
    score_variances = score_variances * model.scaling.divisor / model.scaling.n_samples
    return correlations[variables.numeric_count :] * np.sqrt(variances * score_variances) / shares


def _get_level_moments(model: Model, variables: OriginalVariables) -> tuple[Array, Array]:
    """Each indicator's mean and its variance with the divisor n, as columns."""
    scaling, levels = model.scaling, slice(variables.numeric_count, None)
    variances = scaling.sd[levels, None] ** 2 * scaling.divisor / scaling.n_samples
    return np.maximum(scaling.mean[levels, None], np.finfo(float).tiny), variances


def compute_corrected_inertia(model: Model, variables: OriginalVariables) -> dict[str, Array]:
    """Each component's share of the inertia between variables, for purely categorical data.

    The indicators of one variable add inertia that no association explains, so that raw shares
    understate the fit. Benzécri (1979) counts only eigenvalues above 1; Greenacre (1993) divides
    the same terms by the mean inertia of the two-way tables.
    """
    count = len(variables.categorical)
    is_weighted = model.scaling.method.variable_weights is not None
    if variables.numeric_count or count < 2 or is_weighted or model.spectrum[0] < 1 + 1e-10:
        return {}
    terms, shares = np.maximum(model.spectrum - 1, 0) ** 2, {}
    if model.complete or terms[-1] == 0:
        shares["corrected_benzecri"] = terms / terms.sum()
    if model.complete:
        zero_count = max(len(model.weights) - count - model.rank, 0)  # of the eigenvalues
        total = np.sum((model.spectrum - 1) ** 2) + zero_count
        shares["corrected_greenacre"] = terms / total * count / (count - 1)
    return shares
