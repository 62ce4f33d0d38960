"""The table of loadings that papers on questionnaires print, with each scale's reliability."""

import numpy as np
import pandas as pd

from pcakit.models.pca import Model
from pcakit.runtime.arrays import Array

SMALL_LOADING = 0.3
ALPHA_LABELS = ("Cronbach's α", "Standardised α")


def summarize_loadings(
    loadings: pd.DataFrame, communalities: pd.Series, threshold: float, full_model: Model | None
) -> pd.DataFrame:
    """Sort the variables by their main component, and replace small loadings by NaN.

    `loadings` are in units of each variable's standard deviation. A variable is an item of the
    component on which it loads most, if that loading reaches `threshold`; a negative loading
    reverses it. The rows of α need `full_model`, which has every component.
    """
    values = loadings.to_numpy()
    magnitudes = np.abs(values)
    peaks, component_count = magnitudes.max(axis=1), values.shape[1]
    components = np.where(peaks >= threshold, magnitudes.argmax(axis=1), component_count)
    table = loadings.where(magnitudes >= threshold).assign(communality=communalities.to_numpy())
    table = table.iloc[np.lexsort((-peaks, components))]
    if full_model is None:
        return table
    keys = np.sign(values) * (components[:, None] == np.arange(component_count))
    sd = full_model.scaling.sd[:, None]
    alphas = [
        compute_cronbach_alphas(full_model, item_weights)
        for item_weights in (keys, keys / np.where(sd > 0, sd, np.inf))
    ]
    footer = pd.DataFrame(alphas, pd.Index(ALPHA_LABELS, name="variable"), loadings.columns)
    return pd.concat([table, footer])


def compute_cronbach_alphas(full_model: Model, item_weights: Array) -> Array:
    """α of each sum of the unscaled variables. `item_weights` is variables × scales.

    A scale of fewer than two items has NaN.
    """
    scaling = full_model.scaling
    item_counts = np.count_nonzero(item_weights, axis=0)
    item_variances = scaling.sd**2 @ item_weights**2
    projections = full_model.loadings.T @ (item_weights * scaling.scale[:, None])
    sum_variances = np.sum(projections**2, axis=0)
    if not scaling.method.is_centered:
        sum_variances -= (scaling.mean @ item_weights) ** 2 * scaling.n_samples / scaling.divisor
    with np.errstate(divide="ignore", invalid="ignore"):
        alphas = item_counts / (item_counts - 1) * (1 - item_variances / sum_variances)
    return np.where(item_counts > 1, alphas, np.nan)
