"""The profile of each quantile group along PC1."""

import numpy as np
import pandas as pd

from pcakit.diagnostics.samples import Samples
from pcakit.models.pca import Model
from pcakit.reductions.column_products import compute_centered_products
from pcakit.runtime.arrays import Array
from pcakit.sources.source import RowSource

SUMMARY_ROWS = ("(samples)", "(share of weight)", "(mean PC1)")


def compute_quantile_profiles(
    source: RowSource, model: Model, samples: Samples, groups: Array
) -> pd.DataFrame:
    """Each group's size, and its weighted mean of each number and share of each level.

    `groups` count from 1. After a logarithm, the means are geometric.
    """
    assert model.quantile_cuts is not None
    group_count, codes = len(model.quantile_cuts) + 1, groups - 1
    indicators, scaling = np.eye(group_count), model.scaling.to_centered()
    _, sums = compute_centered_products(source, lambda rows: indicators[codes[rows]], scaling)
    weights = np.ones(samples.count) if samples.weights is None else samples.weights
    group_weights = np.bincount(codes, weights, group_count)
    divisors = np.where(group_weights > 0, group_weights, np.nan)
    means = model.preprocessor.invert((sums / divisors).T + scaling.mean).T
    summary = [
        np.bincount(codes, minlength=group_count),
        group_weights / group_weights.sum(),
        np.bincount(codes, weights * samples.scores[:, 0], group_count) / divisors,
    ]
    index = pd.Index([*SUMMARY_ROWS, *model.variables], name="variable")
    columns = [f"Q{number}" for number in range(1, group_count + 1)]
    return pd.DataFrame(np.vstack([summary, means]), index, columns)
