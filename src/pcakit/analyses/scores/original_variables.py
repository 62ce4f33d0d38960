"""From the analysed columns back to the variables as they were given."""

from functools import cached_property

import numpy as np
import pandas as pd

from pcakit.preprocessing.categories import CategoryEncoding
from pcakit.preprocessing.preprocessor import Preprocessor
from pcakit.preprocessing.steps import ColumnSelection, Logarithm
from pcakit.runtime.arrays import Array


class OriginalVariables:
    """A number has one analysed column. The categories follow, with one column for each level."""

    def __init__(self, preprocessor: Preprocessor) -> None:
        self.preprocessor, encoding = preprocessor, preprocessor.find(CategoryEncoding)
        self.categorical: tuple[str, ...] = encoding.variables if encoding else ()
        self.levels: tuple[tuple[str, ...], ...] = encoding.levels if encoding else ()
        level_counts = [len(levels) for levels in self.levels]
        self.numeric_count = len(preprocessor.source_columns) - sum(level_counts)
        widths = np.append(np.ones(self.numeric_count, np.intp), level_counts).astype(np.intp)
        self.starts = np.cumsum(widths) - widths  # each variable's first analysed column

    def __len__(self) -> int:
        return len(self.starts)

    @cached_property
    def names(self) -> list[str]:
        return [*self.preprocessor.variables[: self.numeric_count], *self.categorical]

    @property
    def are_restored(self) -> bool:
        """Whether inverting the preprocessing gives back the values as they were read."""
        lossless = Logarithm | ColumnSelection | CategoryEncoding
        return all(isinstance(step, lossless) for step in self.preprocessor.steps)

    @cached_property
    def level_index(self) -> pd.MultiIndex:
        pairs = zip(self.categorical, self.levels, strict=True)
        tuples = [(name, level) for name, levels in pairs for level in levels]
        return pd.MultiIndex.from_tuples(tuples, names=["variable", "level"])

    def get_levels(self, variable: int) -> tuple[tuple[str, ...], slice]:
        """Return a categorical variable's levels, and their analysed columns."""
        levels, start = self.levels[variable - self.numeric_count], self.starts[variable]
        return levels, slice(start, start + len(levels))

    def sum_levels(self, values: Array, axis: int = 0) -> Array:
        """Sum the analysed columns of each variable along `axis`."""
        return np.add.reduceat(values, self.starts, axis) if self.categorical else values

    def collapse_contributions(self, table: pd.DataFrame) -> pd.DataFrame:
        """Replace each variable's levels by the row of the level that the sample has.

        `table` is one sample's contributions by analysed column. Parts of T² and Q are summed.
        """
        if not self.categorical:
            return table
        table = table.loc[list(self.preprocessor.variables)]
        values, expected = self.decode_levels(table[["value", "expected"]].to_numpy().T)
        is_given = table["value"].to_numpy() == 1
        is_given[: self.numeric_count] = True
        is_known = self.sum_levels(is_given.astype(int)) > 0
        parts = table[["contribution", "deviation"]].mul(is_given, axis=0)
        columns = {
            name: self.sum_levels(table[name].to_numpy()) for name in ("t2", "q") if name in table
        }
        columns |= {
            name: np.where(is_known, self.sum_levels(parts[name].to_numpy()), np.nan)
            for name in parts
        }
        columns |= {"value": np.where(is_known, values, np.nan), "expected": expected}
        collapsed = pd.DataFrame(columns, pd.Index(self.names, name="variable"))
        return collapsed.sort_values("contribution", ascending=False, kind="stable")

    def decode_levels(self, rows: Array) -> Array:
        """Replace each variable's indicators by the level whose indicator is largest."""
        if not self.categorical:
            return rows
        decoded = rows[:, self.starts].astype(object)
        for index in range(self.numeric_count, len(self)):
            levels, columns = self.get_levels(index)
            decoded[:, index] = np.array(levels, object)[rows[:, columns].argmax(axis=1)]
        return decoded
