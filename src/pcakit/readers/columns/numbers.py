"""Converts the cells of numeric columns to numbers, and stops at any that is ambiguous."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from pcakit.options.reading import ReadingOptions
from pcakit.readers.cells import (
    MAGNITUDES,
    Cell,
    CellKind,
    CellParser,
    ParsedCell,
    detect_decimal_mark,
    fold_text,
    format_cell,
    format_label,
    parse_quantity,
    quote_cell,
)
from pcakit.readers.columns.cell_errors import build_cell_error
from pcakit.readers.columns.units import UnitRegistry
from pcakit.readers.columns.view import BlockView
from pcakit.readers.missing_codes import check_missing_codes, compute_valid_range
from pcakit.readers.raw_table import SplitCells, to_list
from pcakit.readers.request import extend_option
from pcakit.runtime.advice import Remedy
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import Note, format_count, format_names
from pcakit.schema.table import CellConventions

_DASHES = ("-", "--", "---")
# What was interpreted, by event. Any other event stops the run.
_REPORTS = {
    "below": "{cells} written like <0.5 became half that limit",
    "undetected": "{cells} marked as below the detection limit became half the least positive "
    "value of their column",
    "above": "{cells} written like >100 became that limit, which understates them",
    "grouped": "{cells} like 1,234 or 1.234 were read as thousands",
    "pointed": "{cells} with a decimal point among decimal commas were read as decimals",
    "scaled": "{cells} written like 1.2K, 1.2M or 1.2B were multiplied out",
    "flagged": "{cells} with a flag ({flags}) were read as the number shown",
    "coded": "{cells} marked as missing became missing values",
    "zero": "{cells} marked as zero became 0",
    "dash": "",
}


class Numbers(NamedTuple):
    values: Array
    masks: dict[str, Array]  # of the events "below", "above" and "undetected" (NaN so far)


class NumberReader:
    """Reads block after block, and counts what it had to interpret."""

    def __init__(self, options: ReadingOptions, conventions: CellConventions | None) -> None:
        self._options, self._is_training = options, conventions is None
        self._parser = CellParser(options)
        words = {"coded": options.na, "undetected": options.below_limit, "zero": options.zero}
        self._codes = {event: codes for event in words if (codes := _parse_codes(words[event]))}
        self._counts: dict[str, Counter[str]] = {}
        self._flags: set[str] = set()
        self._dashes: set[str] = set()
        self._dashes_may_be_zero: bool | None = None
        self.units = UnitRegistry(conventions)

    def read_numbers(self, view: BlockView, *, is_metadata: bool = False) -> Numbers:
        split = self._split_cells(view)
        values, masks = split.values, self._parse_cells(view, split) if len(split.cells) else {}
        for event, codes in self._codes.items():
            mask = np.isin(values, np.array(codes, np.result_type(values, np.float32)))
            if mask.any():
                values = np.where(mask, 0 if event == "zero" else np.nan, values)
                self._count_event(event, view, np.nonzero(mask)[1])
                if event == "undetected":
                    masks[event] = mask | masks.get(event, False)
        # The first pass of a fit checks stored numbers at no cost.
        if values.size and (len(split.cells) or is_metadata or not view.table.is_typed):
            self._check_extremes(view, values, is_metadata or self._is_training)
        return Numbers(values, masks)

    def build_notes(self) -> list[Note]:
        notes, flags = [], format_names(sorted(self._flags))
        for event, counts in self._counts.items():
            cells, names = format_count(counts.total(), "cell"), format_names(list(counts))
            if event != "dash":
                text = _REPORTS[event].format(cells=cells, flags=flags)
                hint = "{decimal} changes this." if event == "grouped" else ""
                notes.append(Note(f"{text}: in {names}.", hint=hint))
            elif self._dashes_may_be_zero:
                keywords = extend_option(self._options, "zero", sorted(self._dashes))
                text = f"{cells} with a dash were read as missing, but no cell beside them holds 0"
                remedies = [Remedy("if a dash means 0", **keywords)]
                notes.append(Note(f"{text}: in {names}.", "caution", remedies=remedies))
        return notes + self.units.build_notes()

    def _split_cells(self, view: BlockView) -> SplitCells:
        notations, columns, block = view.plan.notations, view.columns, view.block
        ordinal = (
            [j for j, c in enumerate(columns) if notations.get(c) == "ordinal"] if notations else []
        )
        if not ordinal:
            if not columns:
                return SplitCells.from_numbers(np.empty((block.height, 0)))
            return block.split_cells(columns, view.plan.decimal)
        values = np.empty((block.height, len(columns)), order="F")
        self._encode_levels(view, ordinal, values)
        others = np.setdiff1d(np.arange(len(columns)), ordinal)
        if not len(others):
            return SplitCells.from_numbers(values)
        split = block.split_cells([columns[position] for position in others], view.plan.decimal)
        values[:, others] = split.values
        return SplitCells(values, split.rows, others[split.columns], split.cells)

    def _encode_levels(self, view: BlockView, positions: list[int], values: Array) -> None:
        levels = {fold_text(word): i for i, word in enumerate(self._options.ordinal_levels, 1)}
        unknown: list[tuple[int, int, str]] = []
        for position in positions:
            labels = to_list(view.block.get_labels(view.columns[position]))
            codes = {}
            for label in set(labels):
                word = format_label(label)
                is_missing = self._parser.parse(word).kind is CellKind.MISSING
                codes[label] = levels.get(fold_text(word), np.nan if is_missing else 0)
            values[:, position] = [codes[label] for label in labels]
            rows = np.flatnonzero(values[:, position] == 0).tolist()
            unknown += ((row, position, format_label(labels[row])) for row in rows)
        if unknown:
            rows_, columns, cells = zip(*sorted(unknown), strict=True)
            split = SplitCells(values, np.array(rows_), np.array(columns), cells)
            raise build_cell_error(view, split, np.arange(len(cells)), "level", self._options)

    def _parse_cells(self, view: BlockView, split: SplitCells) -> dict[str, Array]:
        """Write the other cells into `split.values`. Each spelling is parsed once per notation."""
        keys: Sequence[Cell | tuple[Cell, str]] = split.cells
        if view.plan.notations:
            notations = [view.plan.notations.get(column) for column in view.columns]
            pairs = zip(split.cells, split.columns.tolist(), strict=True)
            keys = [(cell, notation) if (notation := notations[j]) else cell for cell, j in pairs]
        spellings = {key: code for code, key in enumerate(dict.fromkeys(keys))}
        codes = np.fromiter(map(spellings.__getitem__, keys), np.intp, len(keys))
        numbers, events, symbols = self._interpret_spellings(list(spellings), view.plan.decimal)
        split.values[split.rows, split.columns] = numbers[codes]

        masks = {}
        for event in dict.fromkeys(events[events != ""].tolist()):
            indices = np.flatnonzero((events == event)[codes])
            if event not in _REPORTS:
                raise build_cell_error(view, split, indices, event, self._options)
            self._count_event(event, view, split.columns[indices])
            if event == "dash":
                self._record_dashes(split, indices)
            elif event in ("below", "above", "undetected"):
                masks[event] = np.zeros(split.values.shape, bool)
                masks[event][split.rows[indices], split.columns[indices]] = True
        if mixed := self._counts.get("pointed", {}).keys() & self._counts.get("grouped", {}).keys():
            raise PcakitError(
                f"Column {quote_cell(min(mixed))} of {view.table.title} has decimal points, while "
                "others have decimal commas, so a value like 1.234 is ambiguous. Use one mark."
            )
        for symbol in dict.fromkeys(symbols[symbols != ""].tolist()):
            self.units.record_symbol(
                view, split, symbol, np.flatnonzero((symbols == symbol)[codes])
            )
        return masks

    def _interpret_spellings(
        self, keys: list[Cell | tuple[Cell, str]], decimal: str | None
    ) -> tuple[Array, Array, Array]:
        """The value, the event and the attached symbol of each."""
        numbers = np.array([_parse_plain(k[0] if type(k) is tuple else k, decimal) for k in keys])  # type: ignore[arg-type]
        unusual = {}
        for code in np.flatnonzero(~np.isfinite(numbers)).tolist():
            key = keys[code]
            cell, notation = key if isinstance(key, tuple) else (key, "")
            parsed = self._parser.parse(cell)
            if notation and parsed.kind is CellKind.TEXT:
                parsed = parse_quantity(cell) or parsed
            unusual[code] = cell, notation, parsed
        self._flags.update(parsed.flag for _, _, parsed in unusual.values() if parsed.flag)
        decimal = decimal or detect_decimal_mark(
            format_cell(cell) for cell, _, parsed in unusual.values() if parsed.is_value
        )
        events, symbols = np.full((2, len(keys)), "", object)
        for code, (cell, notation, parsed) in unusual.items():
            if parsed.kind is CellKind.TEXT and self._flags:
                parsed = self._parse_unit_as_flag(cell) or parsed
            numbers[code], events[code] = _interpret_cell(cell, parsed, decimal)
            if notation == "magnitude" and parsed.symbol in MAGNITUDES:
                numbers[code] *= MAGNITUDES[parsed.symbol]
                events[code] = "scaled" if events[code] in ("", "grouped") else events[code]
            elif notation != "magnitude" or parsed.symbol not in "$€£":
                symbols[code] = parsed.symbol
        return numbers, events, symbols

    def _parse_unit_as_flag(self, cell: Cell) -> ParsedCell | None:
        """In a table that has flags, these letters are flags too."""
        parsed = parse_quantity(cell)
        if parsed is None or format_cell(cell)[-2:] not in (" d", " m", " s"):
            return None
        self._flags.add(parsed.symbol)
        return parsed._replace(symbol="", flag=parsed.symbol)

    def _count_event(self, event: str, view: BlockView, positions: Array) -> None:
        counts = self._counts.setdefault(event, Counter())
        for position, count in zip(*np.unique(positions, return_counts=True), strict=True):
            counts[view.get_name(position)] += int(count)

    def _record_dashes(self, split: SplitCells, indices: Array) -> None:
        """A dash may mean 0 where the values come close to 0, but none is written as 0."""
        words = {format_cell(split.cells[index]) for index in indices.tolist()}
        self._dashes |= words - set(self._options.na)
        values = split.values[:, np.unique(split.columns[indices])]
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        if (low <= 0).any() or not self._dashes:
            self._dashes_may_be_zero = False
        elif self._dashes_may_be_zero is None and (low < high / 3).any():
            self._dashes_may_be_zero = True

    def _check_extremes(self, view: BlockView, values: Array, checks_codes: bool) -> None:
        minima, maxima = values.min(axis=0), values.max(axis=0)
        if np.isnan(minima).any():  # skipping NaN is several times slower
            minima, maxima = np.fmin.reduce(values), np.fmax.reduce(values)
        if np.isinf(minima).any() or np.isinf(maxima).any():
            rows, columns = np.nonzero(np.isinf(values))
            split = SplitCells(values, rows, columns, values[rows, columns].tolist())
            raise build_cell_error(view, split, np.arange(len(rows)), "infinite", self._options)
        if checks_codes:
            check_missing_codes(
                minima,
                self._options,
                lambda position: compute_valid_range(values[:, position]),
                lambda position, code: (
                    view.describe_cell(int(np.argmax(values[:, position] == code)), position)
                    + f" of {view.table.title}"
                ),
            )


def read_numbers_if_possible(view: BlockView, options: ReadingOptions) -> dict[int, Array]:
    """Of metadata columns, which may hold anything, those whose cells are all numbers."""
    if not view.columns:
        return {}
    with suppress(PcakitError):
        values, masks = NumberReader(options, None).read_numbers(view, is_metadata=True)
        if "undetected" not in masks:
            return split_columns(view.columns, values)
    half = len(view.columns) // 2 if len(view.columns) <= 64 else 0
    numbers: dict[int, Array] = {}
    for columns in (view.columns[:half], view.columns[half:]) if half else ():
        numbers |= read_numbers_if_possible(view.select(columns), options)
    return numbers


def split_columns(columns: Sequence[int], values: Array) -> dict[int, Array]:
    """Each column of `values`; as integers if it can be, so that group 2 is not shown as 2.0."""
    is_integral = ((values == np.round(values)) & (np.abs(values) < np.float64(2**53))).all(axis=0)
    return {
        column: values[:, j].astype(np.int64) if is_integral[j] else values[:, j]
        for j, column in enumerate(columns)
    }


def _parse_plain(cell: Cell, decimal: str | None) -> float:
    """The value of a cell that needs no interpreting; otherwise NaN."""
    if isinstance(cell, str):
        if "_" in cell or (decimal == "," and "." in cell):
            return np.nan
        cell = cell.replace(",", ".") if decimal == "," else cell
    try:
        return float(cell)
    except ValueError:
        return np.nan


def _interpret_cell(cell: Cell, parsed: ParsedCell, decimal: str | None) -> tuple[float, str]:
    """A cell's value, and the event to count or to stop at."""
    point, comma, text = parsed.with_point, parsed.with_comma, format_cell(cell)
    if parsed.kind is CellKind.MISSING:
        return np.nan, "dash" if fold_text(text) in _DASHES else ""
    if point is None and comma is None:
        return np.nan, parsed.kind.value
    event = "flagged" if parsed.flag else "" if any(map(str.isalnum, text)) else "zero"
    if point is not None and comma is not None and point != comma:
        if decimal is None and "," in text:
            return np.nan, "ambiguous"
        event = "grouped" if (decimal or ".") not in text else event
    elif decimal == "." and point is None:
        return np.nan, "misfit"
    elif decimal == "," and comma is None:
        event = "pointed"
    value = parsed.get_value(decimal)
    if parsed.kind is CellKind.BELOW:
        # Half of a limit that is not positive would not lie below it.
        return (value / 2, "below") if value > 0 else (np.nan, "text")
    return value, "above" if parsed.kind is CellKind.ABOVE else event


def _parse_codes(words: Sequence[str]) -> list[float]:
    codes = []
    for word in words:
        with suppress(ValueError):
            codes.append(float(word.replace(",", ".")))
    return codes
