"""The unit of each column, which must be the same in every cell, file and new row."""

from collections.abc import Mapping

import numpy as np

from pcakit.readers.cells import MAGNITUDES, quote_cell
from pcakit.readers.columns.view import BlockView
from pcakit.readers.raw_table import SplitCells
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import Note, format_names
from pcakit.schema.table import CellConventions

_EQUIVALENT_LETTERS = str.maketrans("µμL²³", "uul23", " ")
_SCALE_SYMBOLS = frozenset({"%", "‰", *MAGNITUDES})


class UnitRegistry:
    """Collects units from cells and from rows of units. `conventions` are those of a model."""

    def __init__(self, conventions: CellConventions | None) -> None:
        self._trained_units = None if conventions is None else conventions.units
        self._symbols: dict[str, str] = {}
        self._declared: dict[str, str] = {}

    def get_units(self) -> dict[str, str]:
        return {key: unit for key, unit in self._symbols.items() if unit != "±"} | self._declared

    def record_declared(self, units: Mapping[str, str], title: str) -> None:
        """Record the units that a table states above its cells."""
        for key, unit in units.items():
            expected = (self._trained_units or {}).get(key) or self._declared.setdefault(key, unit)
            if not _are_equivalent(unit, expected):
                raise PcakitError(
                    f"Column {quote_cell(key)} of {title} is in {unit}, but earlier rows or the "
                    f"model have it in {expected}. Convert its values to {expected}."
                )
            self._declared[key] = unit

    def record_symbol(
        self, view: BlockView, split: SplitCells, symbol: str, indices: Array
    ) -> None:
        """Record that the cells of `split` at `indices` carry `symbol`."""
        counts = np.bincount(split.columns[indices])
        for position, first in zip(
            *np.unique(split.columns[indices], return_index=True), strict=True
        ):
            key, index = view.keys[position], indices[first]
            has_bare = np.count_nonzero(np.nan_to_num(split.values[:, position])) > counts[position]
            problem = self._find_mismatch(view, position, symbol)
            # 12% beside 0.12, or $5 beside €5, are not on one scale.
            is_mixed = not _are_equivalent(symbol, self._symbols.setdefault(key, symbol))
            if not problem and (is_mixed or (has_bare and symbol in _SCALE_SYMBOLS)):
                problem = (
                    f"has a {symbol} that other cells of the column lack, so they may be on "
                    "different scales. Write the whole column one way."
                )
            if problem:
                raise view.build_error(split.rows[index], position, split.cells[index], problem)

    def build_notes(self) -> list[Note]:
        if not self._symbols:
            return []
        listed = format_names([f"{key} ({symbol})" for key, symbol in self._symbols.items()])
        return [Note(f"Read as the number shown, without what is attached to it: {listed}.")]

    def _find_mismatch(self, view: BlockView, position: int, symbol: str) -> str:
        is_metadata = view.columns[position] in view.plan.metadata
        if self._trained_units is None or symbol == "±" or is_metadata:
            return ""
        key = view.keys[position]
        if (trained := self._trained_units.get(key)) is not None:
            text = (
                f"is in {symbol}, but the model was fitted in {trained}. Convert it to {trained}."
            )
            return "" if _are_equivalent(symbol, trained) else text
        if any(mark in key for mark in (f"({symbol})", f"[{symbol}]")) or key.endswith(
            (f" {symbol}", f"_{symbol}")
        ):
            return ""
        return (
            f"is in {symbol}, but the model was fitted on numbers with no unit. Write it as a bare "
            "number on the scale of the training rows."
        )


def _are_equivalent(first: str, second: str) -> bool:
    return first.translate(_EQUIVALENT_LETTERS) == second.translate(_EQUIVALENT_LETTERS)
