"""Rows of column statistics (mean, deviation, minimum…), whatever they are called."""

import warnings

import numpy as np

from pcakit.readers.columns.sampling import estimate_resolution
from pcakit.runtime.arrays import Array

_MAX_STATISTIC_COUNT, _MIN_SAMPLE_COUNT = 10, 5
_PROBED_COLUMN_COUNT = 12
_MIN_EVIDENCE = 6.0  # decimal digits that agree, summed over the columns and the rows


def count_statistic_rows(values: Array, steps: Array) -> int:
    """How many of the last rows are statistics of all the others, one of them being the mean.

    `steps` is the resolution of each column.
    """
    values, steps = values[:, :_PROBED_COLUMN_COUNT], steps[:_PROBED_COLUMN_COUNT]
    max_count = min(_MAX_STATISTIC_COUNT, len(values) - _MIN_SAMPLE_COUNT)
    if max_count < 1:
        return 0
    tail = values[-max_count:]
    # A statistic may be printed with fewer decimals than the samples.
    tolerances = 0.51 * np.maximum(steps, estimate_resolution(tail.T)[:, None])
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # for empty columns
        ends = slice(-max_count - 1, -1)
        means = np.nancumsum(values, axis=0)[ends] / np.cumsum(np.isfinite(values), axis=0)[ends]
        has_mean = np.triu(_agree(tail, means[:, None], tolerances)).any(axis=1)
        for first in np.flatnonzero(has_mean).tolist():
            samples = values[: first - max_count]
            if _are_statistics(tail[first:], tolerances[first:], samples):
                return max_count - first
    return 0


def _are_statistics(rows: Array, tolerances: Array, samples: Array) -> bool:
    counts, mean = np.isfinite(samples).sum(axis=0), np.nanmean(samples, axis=0)
    low, *quartiles, high = np.nanquantile(samples, (0, 0.25, 0.5, 0.75, 1), axis=0)
    statistics = [mean, mean * counts, counts, low, *quartiles, high, high - low]
    for sd in (np.nanstd(samples, axis=0), np.nanstd(samples, axis=0, ddof=1)):
        statistics += [sd, sd**2, sd / np.sqrt(counts), sd / mean, 100 * sd / mean]
    is_match = _agree(rows, np.array(statistics)[:, None], tolerances)
    digits = np.log10(np.fmax((quartiles[2] - quartiles[0]) / (4 * tolerances), 1))
    # The centre point of a design equals the mean too, but its factors have few levels.
    level_counts = np.count_nonzero(np.diff(np.sort(samples, axis=0), axis=0) > 0, axis=0) + 1
    digits *= np.isfinite(rows) & (level_counts > min(len(samples) / 2, 10))
    return bool(is_match.any(axis=0).all() and digits.sum() >= _MIN_EVIDENCE)


def _agree(rows: Array, statistics: Array, tolerances: Array) -> Array:
    """For each statistic and row, whether all the filled cells agree, and at least half are."""
    is_blank = np.isnan(rows)
    is_equal = np.abs(rows - statistics) <= tolerances
    return (is_equal | is_blank).all(axis=-1) & (is_blank.mean(axis=-1) <= 0.5)
