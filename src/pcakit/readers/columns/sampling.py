"""Cells from the first and last rows of each column, from which its role is inferred."""

from collections.abc import Sequence

import numpy as np

from pcakit.readers.cells import Cell, CellKind, CellParser, detect_decimal_mark
from pcakit.readers.raw_table import SCAN_BYTES, RawTable, SplitCells
from pcakit.runtime.arrays import Array

_DECIMAL_SAMPLE_SIZE = 20_000
_MAX_SEARCHED_CELLS = 200


class ColumnSampler:
    """Fetches and caches the sampled cells of one table."""

    def __init__(self, table: RawTable, parser: CellParser) -> None:
        self.table, self.parser = table, parser
        self._cells: dict[int, Sequence[Cell]] = {}
        self._numbers: dict[int, Array] = {}

    def get_cells(self, column: int) -> Sequence[Cell]:
        if column not in self._cells:
            self._cells[column] = self.table.get_sample(column)
        return self._cells[column]

    def get_numbers(self, column: int) -> Array:
        """A number for each sampled cell: NaN where it is missing, a limit or text."""
        if column not in self._numbers:
            self._numbers[column] = self._parse_numbers(column)
        return self._numbers[column]

    def get_finite_numbers(self, column: int) -> Array:
        numbers = self.get_numbers(column)
        return numbers[np.isfinite(numbers)]

    def has_text(self, column: int) -> bool:
        if self.table.storage[column] in ("float", "integer"):
            return False
        return any(map(self.parser.is_text, dict.fromkeys(self.get_cells(column))))

    def compute_distinct_share(self, column: int) -> float:
        cells = self.get_cells(column)
        return len(set(cells) - {""}) / max(len(cells), 1)

    def detect_decimal_mark(self, columns: Sequence[int]) -> str | None:
        spellings: list[str] = []
        for column in columns:
            if self.table.storage[column] == "cells":
                spellings += (cell for cell in self.get_cells(column) if isinstance(cell, str))
                if len(spellings) > _DECIMAL_SAMPLE_SIZE:
                    if mark := detect_decimal_mark(spellings):
                        return mark
                    spellings = []
        return detect_decimal_mark(spellings) if spellings else None

    def search_values(self, columns: list[int], numeric: Sequence[int]) -> list[int]:
        """Search columns that are blank at both ends for a value; return those that have one."""
        filled: list[int] = []
        for block in self.table.iter_blocks(numeric, None, SCAN_BYTES):
            for position, cells in _get_first_cells(block.split_cells(columns, None)).items():
                if any(self.parser.parse(cell).kind is not CellKind.MISSING for cell in cells):
                    self._cells[columns[position]] = cells
                    filled.append(columns[position])
            columns = [column for column in columns if column not in filled]
            if not columns:
                break
        return filled

    def _parse_numbers(self, column: int) -> Array:
        table = self.table
        if table.get_numbers is not None and table.storage[column] in ("float", "integer"):
            return table.get_numbers(column)
        cells = self.get_cells(column)
        try:
            return np.array(cells, np.float64)
        except ValueError:
            parsed = {cell: self.parser.parse(cell) for cell in set(cells)}
        values = {key: c.get_value() for key, c in parsed.items() if c.kind is CellKind.NUMBER}
        return np.array([values.get(cell, np.nan) for cell in cells])


def _get_first_cells(split: SplitCells) -> dict[int, list[Cell]]:
    """Some filled cells of each column that has any, by its position in `split`."""
    cells: dict[int, list[Cell]] = {}
    is_filled = ~np.isnan(split.values)
    for position in np.flatnonzero(is_filled.any(axis=0)).tolist():
        values = split.values[is_filled[:, position], position]
        cells[position] = values[:_MAX_SEARCHED_CELLS].astype(float).tolist()
    for position, cell in zip(split.columns.tolist(), split.cells, strict=True):
        if cell not in ("", "NA") and len(cells.setdefault(position, [])) < 2 * _MAX_SEARCHED_CELLS:
            cells[position].append(cell)
    return cells


def are_integers(numbers: Array) -> bool:
    return bool((np.floor(numbers) == numbers).all())


def is_evenly_spaced(numbers: Array, min_count: int, tolerance: float = 0.05) -> bool:
    """Whether the first numbers step evenly, to within `tolerance` of a step."""
    steps = np.diff(numbers[:50])
    return len(steps) >= min_count - 1 and bool(np.ptp(steps) < tolerance * abs(steps[0]))


def estimate_resolution(values: Array) -> Array:
    """For each column, the unit of its last decimal: 1, 0.1, … or 1e-9 of its magnitude."""
    values = np.nan_to_num(values[:50].astype(np.float64))
    steps = 10.0 ** -np.arange(7)[:, None, None]
    scaled = values / steps
    fits = (np.abs(scaled - np.rint(scaled)) < 1e-4).all(axis=1) & (np.abs(scaled) < 1e11).all(
        axis=1
    )
    fine = 1e-9 * np.abs(values).max(axis=0) + 1e-300
    return np.where(fits.any(axis=0), steps[fits.argmax(axis=0), 0, 0], fine)
