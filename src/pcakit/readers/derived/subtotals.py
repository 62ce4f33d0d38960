"""Rows that are the sum or the mean of the rows beside them, whatever they are called."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pcakit.runtime.arrays import Array

_MAX_GROUP_SIZE = 400
_PROBED_COLUMN_COUNT = 12
# Evidence counts the decimal digits that agree, which chance alone rarely makes many.
_MIN_GROUP_EVIDENCE, _MIN_EVIDENCE, _MIN_LABELLED_EVIDENCE = 2.2, 6.0, 1.5


class _Precision(NamedTuple):
    """For each column."""

    steps: Array  # the unit of its last decimal
    spreads: Array  # its interquartile range, which the zeros of sparse counts do not inflate


class _Members(NamedTuple):
    """Statistics of the first 1, 2, … rows."""

    totals: Array
    counts: Array
    low: Array
    high: Array

    @classmethod
    def accumulate(cls, values: Array) -> "_Members":
        totals, counts = np.nancumsum(values, axis=0), np.cumsum(np.isfinite(values), axis=0)
        return cls(totals, counts, np.fmin.accumulate(values), np.fmax.accumulate(values))


def find_summary_rows(values: Array, steps: Array, is_labelled: Callable[[int], bool]) -> list[int]:
    """The indices of subtotals, which follow or precede their groups, and of grand totals.

    `steps` is the resolution of each column. `is_labelled` tells whether the label of a row is
    blank or mentions a total or a mean, in which case less evidence is enough.
    """
    ordered = np.sort(np.nan_to_num(values[:_MAX_GROUP_SIZE]), axis=0)
    spreads = ordered[len(ordered) * 3 // 4] - ordered[len(ordered) // 4]
    columns = np.argsort(-spreads / steps)[:_PROBED_COLUMN_COUNT]
    values, precision = values[:, columns], _Precision(steps[columns], spreads[columns])
    last = len(values) - 1
    rows = _find_subtotals(values, precision)
    rows = rows or [last - row for row in _find_subtotals(values[::-1], precision)]
    for row in (last, 0):
        others = np.delete(values, [*rows, row], axis=0)
        if row in rows or len(others) < 3:
            continue
        totals, counts = np.nansum(others, axis=0), np.isfinite(others).sum(axis=0)
        members = _Members(totals, counts, np.fmin.reduce(others), np.fmax.reduce(others))
        as_sum, as_mean = _measure_evidence(values[row], members, precision)
        # The centre point of a design equals the mean, and 6 = 1 + 2 + 3 in a typed example.
        is_certain = as_sum >= _MIN_EVIDENCE and len(others) >= 5
        if is_certain or (max(as_sum, as_mean) >= _MIN_LABELLED_EVIDENCE and is_labelled(row)):
            rows.append(row)
    return sorted(rows)


def _find_subtotals(values: Array, precision: _Precision) -> list[int]:
    """Subtotals below their groups, if two or more groups cover most of the table."""
    rows: list[int] = []
    group_starts: list[int] = []
    start, covered_count, evidences = 0, 0, list[float]()
    while start < len(values) - 1 and (len(evidences) < 4 or sum(evidences) > 0):
        # A total at the top, or a group of one, may have no subtotal.
        matches = (
            (s, _match_group(values[s:], precision)) for s in range(start, start + 2 + bool(rows))
        )
        first, match = next(((s, match) for s, match in matches if match), (start, None))
        if match is None:
            break
        group_starts.append(first)
        rows.append(first + match[0])
        evidences.append(match[1])
        covered_count += match[0] + 1
        start = rows[-1] + 1
        while start < len(values) and _sums_groups(values, precision, start, group_starts, rows):
            rows.append(start)
            start += 1
    is_tiled = np.count_nonzero(evidences) >= 2 and covered_count >= 0.6 * len(values)
    return rows if is_tiled and sum(evidences) >= _MIN_EVIDENCE else []


def _match_group(values: Array, precision: _Precision) -> tuple[int, float] | None:
    """The index and the evidence of the first row that summarizes all the rows above it."""
    window = values[: _MAX_GROUP_SIZE + 1]
    if len(window) < 2:
        return None
    if np.array_equal(window[0], window[1], equal_nan=True):
        return 1, 0.0
    members = _Members.accumulate(window[:-1])
    evidence = np.maximum(*_measure_evidence(window[1:], members, precision))
    # A later row has had more chances to match.
    matches = np.flatnonzero(evidence >= _MIN_GROUP_EVIDENCE + np.log10(np.arange(1, len(window))))
    return (int(matches[0]) + 1, float(evidence[matches[0]])) if len(matches) else None


def _sums_groups(
    values: Array, precision: _Precision, row: int, group_starts: list[int], subtotals: list[int]
) -> bool:
    """Whether `row` is a higher total, of the last few groups."""
    starts = np.array(group_starts[-50:])
    above = values[starts[0] : row].copy()
    above[[index - starts[0] for index in subtotals[-200:] if index >= starts[0]]] = np.nan
    members = _Members(*(array[row - 1 - starts] for array in _Members.accumulate(above[::-1])))
    return bool(
        np.max(_measure_evidence(values[row], members, precision)) > _MIN_GROUP_EVIDENCE + 1
    )


def _measure_evidence(row: Array, members: _Members, precision: _Precision) -> tuple[Array, Array]:
    """The digits in which `row` agrees with the sum of its members, and with their mean.

    Beside sums, a column of shares may hold any value within the range of the members.
    """
    (totals, counts, low, high), (steps, spreads) = members, precision
    with np.errstate(all="ignore"):
        # A summary may be printed with one decimal fewer than its members.
        tens = np.nan_to_num(row) / (10 * steps)
        is_coarse = (np.abs(tens - np.rint(tens)) < 1e-4).all(axis=-1, keepdims=True)
        rounding = np.where(is_coarse & (steps < 1), 5 * steps, steps / 2)
        tolerance = rounding + steps * (0.01 + 0.5 * np.sqrt(counts)) + 1e-9 * np.abs(totals)
        is_blank = np.isnan(row) | (counts == 0)
        is_within = (row >= low - 2 * rounding) & (row <= high + 2 * rounding)
        # A member that dwarfs the others nearly equals their sum, which proves nothing.
        margin = np.fmin(np.abs(row), np.fmin(np.abs(totals - high), np.abs(totals - low)))
        is_sum = (np.abs(row - totals) <= tolerance) & (counts > 1)
        is_plausible = (is_sum | is_within | is_blank).mean(axis=-1) >= 0.8
        digits = np.where(is_sum, np.log10(np.fmax(margin / tolerance, 1)), 0)
        as_sum = digits.sum(axis=-1) * is_plausible
        is_mean = (np.abs(row - totals / counts) <= rounding + 0.51 * steps) | is_blank
        digits = np.log10(np.fmax(np.fmin(high - low, spreads) / (4 * rounding), 1))
        return as_sum, np.where(is_blank, 0, digits).sum(axis=-1) * is_mean.all(axis=-1)
