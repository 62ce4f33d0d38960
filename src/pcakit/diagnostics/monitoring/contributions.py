"""The table that says which variables of a new row are at fault."""

import numpy as np
import pandas as pd

from pcakit.diagnostics.monitoring.deviations import build_predictor, reconstruct_row
from pcakit.models.pca import Model
from pcakit.preprocessing.categories import CategoryEncoding
from pcakit.runtime.arrays import Array


def build_contribution_table(model: Model, row: Array) -> pd.DataFrame:
    """The reconstruction-based contributions of one prepared row, largest first."""
    encoding = model.preprocessor.find(CategoryEncoding)
    level_counts = list(encoding.level_counts) if encoding else []
    widths = [1] * (len(row) - sum(level_counts)) + level_counts
    variable_indices = np.repeat(np.arange(len(widths)), widths)
    expected, sd = reconstruct_row(build_predictor(model), row, variable_indices)
    value, expected_value = model.preprocessor.invert(np.array([row, expected]))
    columns = {
        "contribution": ((row - expected) / sd) ** 2,
        "deviation": value - expected_value,
        "value": value,
        "expected": expected_value,
    }
    table = pd.DataFrame(columns, pd.Index(model.variables, name="variable"))
    return table.sort_values("contribution", ascending=False, kind="stable")
