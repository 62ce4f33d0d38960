"""Why a sample is far out, in terms of the original variables."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pcakit.analyses.scores.imputation import MISSING, REASONS
from pcakit.analyses.scores.original_variables import OriginalVariables
from pcakit.models.pca import Model
from pcakit.runtime.arrays import Array

MAX_REASONS = 3  # of one sample
MIN_SHARE = 0.05
COLUMNS = ["sample", "variable", "value", "expected", "share", "test", "expected_is"]
MEAN, FIT, CLIPPED_FIT = (
    "the mean",
    "the model's fit",
    "the model's fit (clipped to the observed range)",
)
MODE = "the commonest level"


@dataclass(frozen=True)
class Contributions:
    """Samples × original variables. A categorical variable's values are levels."""

    variables: OriginalVariables
    t2: Array
    q: Array
    values: Array  # NaN where the cell was not measured
    fits: Array
    possible_fits: Array  # clipped to the observed range: a linear fit can be a negative rate
    means: Array  # one row
    statuses: Array  # indices into REASONS

    def build_sample_table(self) -> pd.DataFrame:
        """Tabulate the first sample."""
        columns = {"t2": self.t2, "q": self.q, "value": self.values, "expected": self.fits}
        if self.statuses.any():
            columns["status"] = REASONS[self.statuses]
        index = pd.Index(self.variables.names, name="variable")
        return pd.DataFrame({name: table[0] for name, table in columns.items()}, index)

    def build_reasons(self, names: pd.Index, is_q_worse: Array) -> pd.DataFrame:
        """List each sample's few largest shares of T² or Q. An imputed cell is never a reason."""
        shares = np.where(is_q_worse[:, None], self.q, self.t2)
        shares /= np.maximum(shares, 0).sum(axis=1, keepdims=True).clip(1e-300)
        expected = np.where(is_q_worse[:, None], self.possible_fits, self.means)
        priorities = np.where(self.statuses == MISSING, -np.inf, shares)
        priorities[self.values == expected] -= 2  # an expected level explains nothing
        count = min(MAX_REASONS, shares.shape[1])
        columns = np.argpartition(-priorities, count - 1, axis=1)[:, :count].ravel()
        rows = np.repeat(np.arange(len(names)), count)
        columns = columns[np.lexsort((-priorities[rows, columns], rows))]
        is_listed = (priorities[rows, columns] >= MIN_SHARE) | (np.arange(len(rows)) % count == 0)
        rows, columns = rows[is_listed], columns[is_listed]

        is_level, by_q = columns >= self.variables.numeric_count, is_q_worse[rows]
        is_clipped = by_q & (expected[rows, columns] != self.fits[rows, columns])
        values = [
            names[rows].to_flat_index(),
            [self.variables.names[column] for column in columns],
            self.values[rows, columns],
            expected[rows, columns],
            shares[rows, columns],
            np.where(by_q, "q", "t2"),
            np.select([is_clipped, by_q, is_level], [CLIPPED_FIT, FIT, MODE], MEAN),
        ]
        table = pd.DataFrame(dict(zip(COLUMNS, values, strict=True)))
        statuses = self.statuses[rows, columns]
        return table.assign(status=REASONS[statuses]) if statuses.any() else table


def group_contributions(
    model: Model,
    variables: OriginalVariables,
    parts: Mapping[str, Array],
    statuses: Array,
    extremes: Array,
) -> Contributions:
    """Combine the `parts` of the analysed columns: "t2", "q", "value" and "expected"."""
    means = model.preprocessor.invert(model.scaling.center[None])
    possible_fits = parts["expected"].copy()
    numeric = slice(variables.numeric_count)
    possible_fits[:, numeric] = np.clip(possible_fits, *model.preprocessor.invert(extremes))[
        :, numeric
    ]
    tables = parts["value"], parts["expected"], possible_fits, means
    values, fits, possible_fits, means = map(variables.decode_levels, tables)
    t2, q = (variables.sum_levels(parts[name], axis=1) for name in ("t2", "q"))
    return Contributions(
        variables, t2, q, np.where(statuses, np.nan, values), fits, possible_fits, means, statuses
    )
