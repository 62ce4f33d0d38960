"""Columns that are the rounded sum or mean of others. The fit itself reports exact ones."""

import numpy as np

from pcakit.options.reading import ReadingOptions
from pcakit.readers.columns.sampling import estimate_resolution
from pcakit.readers.request import extend_option
from pcakit.runtime.advice import Remedy
from pcakit.runtime.arrays import Array
from pcakit.runtime.notes import Note, format_names

_MAX_COLUMN_COUNT, _MIN_ROW_COUNT, _PROBED_ROW_COUNT = 200, 8, 200
_MAX_DISTANCE = 3  # from the columns that it summarizes, as in 'Jan … Dec, Min, Max, Mean'


def describe_derived_columns(
    values: Array, names: tuple[str, ...], options: ReadingOptions
) -> list[Note]:
    """A caution for each column that summarizes a run of adjacent columns."""
    if not 3 <= len(names) <= _MAX_COLUMN_COUNT:
        return []
    values = values[:_PROBED_ROW_COUNT].astype(np.float64)
    values = values[np.isfinite(values).all(axis=1)]
    if len(values) < _MIN_ROW_COUNT:
        return []
    notes = []
    for column, (start, end, kind) in _find_summaries(values).items():
        listed = format_names([names[column], *names[start:end]], 12)
        remedy = Remedy("to leave it out", **extend_option(options, "exclude", [names[column]]))
        text = (
            f"The columns {listed} are linearly dependent: apart from rounding, {names[column]} is "
            f"an exact combination of the others, their {kind}. That information counts twice."
        )
        notes.append(Note(text, "caution", remedies=[remedy]))
    return notes


def _find_summaries(values: Array) -> dict[int, tuple[int, int, str]]:
    width, steps, spreads = values.shape[1], estimate_resolution(values), values.std(axis=0)
    sums = np.cumsum(np.pad(values, ((0, 0), (1, 0))), axis=1)
    errors = np.cumsum(np.pad(steps, (1, 0))) / 2
    starts, ends = np.triu_indices(width + 1, 2)
    offsets = np.arange(_MAX_DISTANCE + 1)[:, None]
    targets = np.concatenate([ends + offsets, starts - 1 - offsets])
    is_inside = (targets >= 0) & (targets < width)
    runs, targets = np.nonzero(is_inside)[1], targets[is_inside]
    summaries: dict[int, tuple[int, int, str]] = {}
    for kind in ("sum", "mean"):
        start, end, target = starts[runs], ends[runs], targets
        divisor = end - start if kind == "mean" else np.ones_like(end)
        tolerance = 1.001 * (steps[target] / 2 + (errors[end] - errors[start]) / divisor)
        # A column that hardly varies at its resolution would match anything.
        matches = np.flatnonzero(spreads[target] > 2 * tolerance)
        max_error = np.zeros(len(start))
        for row_sums, row in zip(sums, values, strict=True):
            totals = row_sums[end[matches]] - row_sums[start[matches]]
            error = np.abs(totals / divisor[matches] - row[target[matches]])
            max_error[matches] = np.maximum(max_error[matches], error)
            if not len(matches := matches[error <= tolerance[matches]]):
                break
        for index in matches.tolist():
            column, members = int(target[index]), values[:, start[index] : end[index]]
            distances = np.abs(members - values[:, [column]]).max(axis=0)
            is_rounded = max_error[index] > 1e-9 * np.abs(values[:, column]).max()
            # Neighbours in a smooth spectrum are nearly equal, and so equal to their mean.
            if is_rounded and distances.min() > 3 * tolerance[index]:
                summaries.setdefault(column, (int(start[index]), int(end[index]), kind))
    return summaries
