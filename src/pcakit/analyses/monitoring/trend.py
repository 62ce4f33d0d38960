"""The points of a series that its chart draws, in memory that does not grow with the series."""

import numpy as np
import pandas as pd

from pcakit.charts.series import MAX_LINE_POINTS
from pcakit.runtime.arrays import Array


class Trend:
    """Every value of a short series; of a long one, the extrema of each run of rows."""

    def __init__(self) -> None:
        self.run_length = 2  # whose extrema are all of its values
        self.rows, self.values = np.empty(0, np.intp), np.empty(0)
        self.times = np.empty(0, object)

    def extend(self, first_row: int, values: Array, times: pd.Index) -> None:
        """Add the values of consecutive rows, whose times or names are `times`."""
        while len(self.values) + 2 * -(-len(values) // self.run_length) > MAX_LINE_POINTS:
            self.run_length *= 2
            kept = _select_extrema(self.values, 4)
            self.rows, self.values = self.rows[kept], self.values[kept]
            self.times = self.times[kept]
        kept = _select_extrema(values, self.run_length)
        self.rows = np.append(self.rows, first_row + kept)
        self.values = np.append(self.values, values[kept])
        self.times = np.append(self.times, times[kept].to_numpy(object))


def _select_extrema(values: Array, run_length: int) -> Array:
    """The indices of each run's minimum and maximum, in order."""
    run_length = min(run_length, len(values))
    if run_length <= 2:
        return np.arange(len(values))
    runs = np.append(values, np.full(-len(values) % run_length, values[-1])).reshape(-1, run_length)
    if np.isnan(runs.sum()):
        extrema = [np.fmin(runs, np.inf).argmin(axis=1), np.fmax(runs, -np.inf).argmax(axis=1)]
    else:
        extrema = [runs.argmin(axis=1), runs.argmax(axis=1)]
    indices = np.sort(extrema, axis=0).T + run_length * np.arange(len(runs))[:, None]
    return indices.ravel()[np.diff(indices.ravel(), prepend=-1) > 0]
