"""Stops at a code such as -999 that stands for a missing value and would dominate the result."""

from collections.abc import Callable, Sequence

import numpy as np

from pcakit.options.reading import ReadingOptions
from pcakit.runtime.advice import Remedy
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError

_CODES = (-999, -9999, -99999, -999999, -999.9, -999.99, -9999.9, -9999.99, -999.25)
# Each code also as float32 stores it.
_STORED_CODES = {float(dtype(code)): code for code in _CODES for dtype in (np.float32, np.float64)}
MISSING_CODES = np.array(list(_STORED_CODES))


def check_missing_codes(
    minima: Array,
    options: ReadingOptions,
    get_range: Callable[[int], tuple[float, float]],
    describe_cell: Callable[[int, float], str],
) -> None:
    """Raise if the minimum of a column is a code that lies far below its other values.

    The callbacks run only for a column whose minimum is such a code, so clean data costs one
    comparison.

    Parameters
    ----------
    minima : ndarray of shape (n_columns,)
        Of the values as they were given, ignoring NaN.
    options : ReadingOptions
        `real` lists the codes that are real values.
    get_range : callable
        Maps a column index to the lowest and highest of its other values: `compute_valid_range`
        of the column for training rows, and the training range for new rows.
    describe_cell : callable
        Maps a column index and a value to the location of the first such cell.
    """
    if not (minima <= max(_CODES)).any():
        return
    real = [float(text.replace(",", ".")) for text in options.real]
    detections: dict[float, str] = {}
    for column in np.flatnonzero(np.isin(minima, MISSING_CODES)).tolist():
        value = float(minima[column])
        code = _STORED_CODES[value]
        if code in real or code in detections:
            continue
        low, high = get_range(column)
        if low <= high and (low >= 0 or low - code > high - low):
            detections[code] = (
                f"{code:g} at {describe_cell(column, value)} lies far below the other values "
                f"({low:g} to {high:g})."
            )
    if detections:
        codes = [f"{code:g}" for code in detections]
        raise PcakitError(
            " ".join(detections.values()),
            remedies=[
                Remedy("if it marks a missing value", na=[*options.na, *codes]),
                Remedy("if it is a real value", real=[*options.real, *codes]),
            ],
        )


def compute_valid_range(values: Array | Sequence[float]) -> tuple[float, float]:
    """The extremes of the values that are neither NaN nor a code; (inf, -inf) if there are none."""
    values = np.asarray(values, np.float64)
    valid = values[~np.isin(values, MISSING_CODES) & ~np.isnan(values)]
    return float(valid.min(initial=np.inf)), float(valid.max(initial=-np.inf))
