"""Distinguishes a header of wavelengths, masses, years or sample numbers from a row of data."""

import re
from collections.abc import Sequence

import numpy as np

from pcakit.readers import headings
from pcakit.readers.cells import CellKind
from pcakit.readers.layout.rows import BodyShape, Row
from pcakit.runtime.arrays import Array

_CORNER_HEADING = re.compile(
    r"(?:wave ?length|wave ?number|raman shift|ppm|m z|time|year|country|variable|feature|gene"
    r"|metabolite|compound|analyte|parameter)s?(?: [a-z]+)?(?: ?cm 1)?"
)
_COMPARED_ROW_COUNT = 30
_ADJACENT_COLUMN_COUNT = 20  # the probed columns follow one another at least this far


def is_numeric_header(rows: Sequence[Row], body: BodyShape, is_transposed: bool) -> bool:
    """`rows` starts with the row in question. In doubt it is data, so that no sample is lost."""
    parse, first, others = body.parser.parse, rows[0], rows[1:_COMPARED_ROW_COUNT]
    if not others:
        return False
    left = body.label_column
    corner = first.get_text(left)
    if parse(corner).kind is CellKind.TEXT and all(row.get_cell(left) != corner for row in others):
        words = headings.normalize_heading(corner)
        if headings.ANY_ROLE.fullmatch(words) or _CORNER_HEADING.fullmatch(words):
            return True
    has_unlike_label = body.has_unlike_label(first)
    if has_unlike_label and body.has_dated_labels():
        return True
    columns = [j for j in body.numeric_columns if parse(first.get_cell(j)).kind is CellKind.NUMBER]
    table = np.array(
        [[parse(row.get_cell(j)).get_value(None) for j in columns] for row in (first, *others)]
    )
    table = table[np.isfinite(table).any(axis=1)]
    if len(columns) < 2 or len(table) < 2:
        return False
    top, rest = table[0], table[1:]
    with np.errstate(all="ignore"):
        is_integral = bool((top % 1 == 0).all())
        has_fractions = bool((rest % 1 > 0).mean() > 0.5)
        if (
            is_transposed
            and body.text_columns
            and is_integral
            and has_fractions
            and len(set(top)) == len(top)
        ):
            return True
        if not headings.is_monotonic(top.tolist()):
            clues = has_unlike_label, _has_unlike_precision(top, rest), _is_out_of_range(top, rest)
            return len(top) >= 4 and len(rest) >= 4 and top.min() > 0 and sum(clues) >= 2
        is_year = (table >= 1800) & (table <= 2100) & (table % 1 == 0)
        if left in body.text_columns and is_year[0].all() and not is_year[1:].all(axis=0).any():
            return True
        is_only_monotonic_row = not any(headings.is_monotonic(row.tolist()) for row in rest)
        # Words over numbers, as in 'octane, 900, 902'.
        cells = (first.get_text(column) for column in body.numeric_columns)
        if any(cell[:1].isalpha() and parse(cell).kind is CellKind.TEXT for cell in cells):
            return is_only_monotonic_row or is_integral or _is_outlying_row(top, rest)
        if corner == "" and all(row.get_cell(left) != "" for row in others):
            return (
                is_integral
                or (is_only_monotonic_row and len(top) >= 5)
                or _is_outlying_row(top, rest)
            )
        if is_integral and _is_evenly_spaced(top) and not any(map(_is_evenly_spaced, rest)):
            is_labelled = left in body.text_columns and len(corner) > 2 and corner.isalpha()
            counts = bool(top[0] == 0 and top[1] == 1)
            if (is_labelled and len(rest) >= 3) or has_fractions + counts + (len(top) >= 4) >= 2:
                return True
        is_unique = (
            is_only_monotonic_row
            and len(rest) >= 3
            and len(top) >= (5 if _is_evenly_spaced(top) else 10)
        )
        return is_unique or (
            (is_integral or len(top) >= 4 or _is_evenly_spaced(top)) and _is_outlying_row(top, rest)
        )


def _is_evenly_spaced(values: Array) -> bool:
    steps = np.diff(values[:_ADJACENT_COLUMN_COUNT])
    return len(steps) >= 2 and bool(np.ptp(steps) < 0.02 * abs(steps[0]))


def _is_outlying_row(top: Array, rest: Array) -> bool:
    """Whether the row lies far outside the others, in nearly every column."""
    if _is_evenly_spaced(top) and np.abs(top).min() > 10 * np.nanmax(np.abs(rest)):
        return True
    low, high = np.fmin.reduce(rest), np.fmax.reduce(rest)
    far = np.maximum(low - top, top - high) > 3 * (high - low)
    return len(rest) >= 3 and bool(far.mean() >= 0.8)


def _has_unlike_precision(top: Array, rest: Array) -> bool:
    """Whether the row has another number of decimals than each of the others, as masses do."""

    def count_decimals(row: Array) -> int:
        counts = sorted(len(f"{value:.10g}".partition(".")[2]) for value in row[row != 0][:20])
        return counts[len(counts) * 3 // 4] if counts else 0

    counts = [count_decimals(row) for row in rest]
    return not min(counts) <= count_decimals(top) <= max(counts)


def _is_out_of_range(top: Array, rest: Array) -> bool:
    """Whether most of the row lies outside the nonzero values of its columns, by a factor of 2."""
    magnitudes = np.where(rest == 0, np.nan, np.abs(rest))
    low, high = np.fmin.reduce(magnitudes), np.fmax.reduce(magnitudes)
    return bool(np.mean((top < low / 2) | (top > 2 * high)) >= 0.6)
