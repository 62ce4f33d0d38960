"""The type of one column, inferred from its heading and its sampled cells."""

import re
from collections.abc import Sequence
from enum import Enum
from functools import cached_property

import numpy as np

from pcakit.readers import headings
from pcakit.readers.cells import (
    MAGNITUDES,
    UNIT,
    Cell,
    CellKind,
    fold_text,
    format_cell,
    has_well_codes,
    parse_quantity,
)
from pcakit.readers.columns.sampling import ColumnSampler, are_integers
from pcakit.runtime.arrays import Array

_PLAIN_COLUMN = re.compile(r"(?:(?:-?+\d++(?:[.,]\d++)?+(?:[eE][-+]?+\d++)?+|NA)?+\n)*+")
_MARKED_AS_TEXT = re.compile(r"""(?:(?:="\d++"|'\d++)\n)++""")  # so that Excel keeps the zeros
# Columns that parse as numbers, but may be labels: barcodes, wells, and 1.1 to 1.10.
_NUMERIC_LABELS = re.compile(
    r"\n*+(?:(?P<long>(?:\d{16,}+\n++)++)|(?P<well>(?:\d++[eE]\d++\n++)++)"
    r"|(?:\d++\.[1-9]\d?\n++)++)"
)
_LEADING_ZERO = re.compile(r"0\d+")
_CODE = re.compile(r"[A-Z][^a-z]*\d")
# Qualtrics writes these beside the answers.
_SURVEY_RECORD = frozenset(
    {"Status", "Progress", "Duration (in seconds)", "Finished", "ExternalReference"}
    | {"LocationLatitude", "LocationLongitude", "Q_RecaptchaScore"}
)


class ColumnType(Enum):
    """Each value completes the sentence 'Set aside as metadata: x (…)'."""

    MEASUREMENT = "numbers"
    TEXT = "not numbers"
    NAME = "identifier"
    GROUP = "group code"
    DATE = "date"
    INDEX = "saved row index"
    COUNTER = "numbers the rows"
    AXIS = "evenly spaced axis"
    UNCERTAINTY = "uncertainty of another column"
    UNDETECTED = "all below the detection limit"
    RECORD = "survey record"
    STRAY = "unnamed and mostly empty"
    EMPTY = "empty"
    NESTED = "lists or records"
    DROPPED = "not read"


class TypeInference:
    """Infers the type of each column of one table, apart from the other columns.

    `notations` receives the columns whose text stands for numbers: "ordinal" for the answers in
    `ordinal_levels`, "magnitude" for 1.2M, and "quantity" for 5.2 kg.
    """

    def __init__(self, sampler: ColumnSampler, ordinal_levels: Sequence[str]) -> None:
        self._sampler, self._table, self._parser = sampler, sampler.table, sampler.parser
        self._levels = set(map(fold_text, ordinal_levels))
        self.notations: dict[int, str] = {}

    def infer_type(self, column: int) -> ColumnType:
        table = self._table
        storage = table.storage[column]
        if storage == "nested":
            return ColumnType.NESTED
        if column in table.index_columns:
            return ColumnType.INDEX
        if self._levels and storage in ("cells", "labels") and self._is_ordinal(column):
            self.notations[column] = "ordinal"
            return ColumnType.MEASUREMENT
        if storage == "labels":
            return ColumnType.TEXT
        by_cells = self._infer_from_cells(column) if storage == "cells" else ColumnType.MEASUREMENT
        if by_cells is ColumnType.EMPTY or not table.has_header:
            return by_cells
        return self._infer_from_heading(column, by_cells) or by_cells

    def _is_ordinal(self, column: int) -> bool:
        """A few other answers, such as "Don't know", do not hide the item: they stop the run."""
        cells = [format_cell(cell) for cell in self._sampler.get_cells(column)]
        is_level = {cell: fold_text(cell) in self._levels for cell in set(cells)}
        kinds = {cell: self._parser.parse(cell).kind for cell in is_level}
        flags = [is_level[c] for c in cells if is_level[c] or kinds[c] is not CellKind.MISSING]
        has_words = any(is_level[cell] and kinds[cell] is not CellKind.NUMBER for cell in kinds)
        return has_words and sum(flags) >= 0.6 * len(flags)

    def _infer_from_cells(self, column: int) -> ColumnType:
        cells = self._sampler.get_cells(column)
        try:
            joined = "\n".join(cells) + "\n"  # type: ignore[arg-type]
        except TypeError:
            joined = "stored numbers"
        if _PLAIN_COLUMN.fullmatch(joined):
            return self._infer_from_digits(joined)
        if _MARKED_AS_TEXT.fullmatch(joined) and _is_padded_code(re.sub("['=\"]", "", joined)):
            return ColumnType.NAME
        parsed = {cell: self._parser.parse(cell) for cell in set(cells)}
        values = [cell for cell in cells if parsed[cell].is_value]
        texts = [cell for cell in cells if parsed[cell].kind is CellKind.TEXT]
        kinds = {parsed[cell].kind for cell in values}
        if values and all(parsed[cell].flag for cell in values):
            has_fractions = any(parsed[cell].get_value() % 1 for cell in values)
            if not has_fractions and (column == 0 or len({parsed[c].flag for c in values}) > 1):
                return ColumnType.TEXT  # 1 b, 1 c, 2 b
        if not texts:
            if kinds == {CellKind.UNDETECTED} and self._table.is_fully_sampled:
                return ColumnType.UNDETECTED
            return ColumnType.MEASUREMENT if values else ColumnType.EMPTY
        numbers = [cell for cell in values if parsed[cell].kind is CellKind.NUMBER]
        if _are_magnitudes(texts, [parsed[cell].get_value() for cell in numbers]):
            self.notations[column] = "magnitude"
            return ColumnType.MEASUREMENT
        if _are_quantities(texts) and (column or _are_unordered_decimals(texts)):
            if not numbers:  # otherwise only some cells have a unit, which stops the run
                self.notations[column] = "quantity"
            return ColumnType.MEASUREMENT
        if not numbers:
            # <5, 5-10, >10 are classes, where <5, <5, 7x is a typing error.
            are_limits = len(values) > len(texts) and CellKind.ABOVE not in kinds
            return ColumnType.MEASUREMENT if are_limits else ColumnType.TEXT
        spellings = set(map(format_cell, numbers))
        is_integral = all(spelling.isdecimal() for spelling in spellings)
        if column == 0 and is_integral and len(texts) > 1 and len(parsed) == len(cells):
            return ColumnType.TEXT  # 101, 102, QC1, QC2
        codes = {cell for cell in texts if _CODE.fullmatch(format_cell(cell))}
        if (is_integral and len(codes) >= max(3, len(cells) / 8)) or has_well_codes(texts):
            return ColumnType.TEXT  # 17599, PC 17601, A/5 21171
        # Many numbers beside one or two words, such as 'trace', are measurements with an error.
        has_few_words = len(set(texts)) <= 2 and len(spellings) >= (5 if is_integral else 2)
        is_measurement = len(values) >= len(texts) or has_few_words
        return ColumnType.MEASUREMENT if is_measurement else ColumnType.TEXT

    def _infer_from_digits(self, joined: str) -> ColumnType:
        """`joined` has a plain number, NA or nothing on each line."""
        if not joined.strip("\nNA"):
            return ColumnType.EMPTY
        if _is_padded_code(joined):
            return ColumnType.NAME
        if not (match := _NUMERIC_LABELS.fullmatch(joined)):
            return ColumnType.MEASUREMENT
        cells = joined.split()
        distinct = set(cells)
        if match["long"]:
            return ColumnType.NAME
        if match["well"]:
            are_wells = len(distinct) == len(cells) > 3 and len({c[:-2] for c in cells}) <= 4
            is_text = self._table.is_typed or self._table.has_typed_cells
            return ColumnType.TEXT if are_wells or is_text else ColumnType.MEASUREMENT
        parts = {int(cell.partition(".")[2]) for cell in distinct}
        is_numbering = max(parts) == len(parts) or len(distinct) <= len(cells) / 2
        has_collision = any(f"{cell}0" in distinct for cell in distinct)
        return ColumnType.TEXT if is_numbering and has_collision else ColumnType.MEASUREMENT

    def _infer_from_heading(self, column: int, by_cells: ColumnType) -> ColumnType | None:
        """A heading alone never decides: NO is also a gas, and ID an inner diameter."""
        names, sampler = self._table.names, self._sampler
        heading = names[column]
        if headings.UNNAMED.fullmatch(heading):
            return self._infer_unnamed(column)
        if heading == "X" and column <= 1 and "Y" not in names and counts_rows(sampler, column):
            return ColumnType.INDEX  # an index that R has read and saved again
        if heading in _SURVEY_RECORD and "ResponseId" in names:
            return ColumnType.RECORD
        is_form_status = heading.endswith("_complete") and names[0].endswith("_id")
        if is_form_status and {2} <= set(sampler.get_finite_numbers(column)) <= {0, 1, 2}:
            return ColumnType.RECORD  # REDCap marks a complete form with 2
        if not headings.may_indicate_role(heading):
            return None
        words = headings.normalize_heading(heading)
        is_sample_name = headings.SAMPLE_NAME.fullmatch(words) and (column == 0 or words[-1] != "s")
        if not is_sample_name and by_cells is not ColumnType.MEASUREMENT:
            return None
        numbers = None if sampler.has_text(column) else sampler.get_finite_numbers(column)
        if not is_sample_name:
            return _confirm_heading(words, heading, numbers, column)
        # 1.1, 1.2, 2.1 are names; beside 'Blank', 'Sample' heads a reading.
        if numbers is None or are_integers(numbers):
            return ColumnType.NAME
        return ColumnType.NAME if column == 0 and (np.diff(numbers) >= 0).all() else None

    def _infer_unnamed(self, column: int) -> ColumnType | None:
        names, cells = self._table.names, self._sampler.get_cells(column)
        if cells.count("") > len(cells) / 2:
            return ColumnType.STRAY
        is_leading = column < self._first_named_column < len(names)
        return ColumnType.INDEX if is_leading or names[column].startswith("__index") else None

    @cached_property
    def _first_named_column(self) -> int:
        names = self._table.names
        named = (j for j, name in enumerate(names) if not headings.UNNAMED.fullmatch(name))
        return next(named, len(names))


def counts_rows(sampler: ColumnSampler, column: int) -> bool:
    """Whether a column goes 1, 2, 3, … (or from 0) for long enough to be no accident."""
    first = sampler.get_numbers(column)[:20]
    return len(first) == 20 and first[0] in (0, 1) and bool((np.diff(first) == 1).all())


def has_significant_spelling(cells: Sequence[Cell]) -> bool:
    """Whether labels would change or merge as numbers: 007, 1E1, 1.10 beside 1.2, a barcode."""
    texts = {cell for cell in cells if isinstance(cell, str) and cell[:1].isdigit()}
    if any(re.fullmatch(r"0\d+|\d+[eE]\d+|\d{16,}", text) for text in texts):
        return True
    fractions = {text.partition(".")[2] for text in texts if re.fullmatch(r"\d+\.\d+", text)}
    return len(set(map(len, fractions))) > 1 and any(
        len(fraction) > 1 and fraction.endswith("0") for fraction in fractions
    )


def _confirm_heading(
    words: str, heading: str, numbers: Array | None, column: int
) -> ColumnType | None:
    """The type that a heading suggests, if the numbers (None: mixed with text) agree."""
    if headings.DATE.fullmatch(words):
        is_date = numbers is None or (len(numbers) and numbers.min() >= 10_000)
        return ColumnType.DATE if is_date else None
    if numbers is not None and not are_integers(numbers):
        return None
    if headings.IDENTIFIER.fullmatch(words):
        return ColumnType.NAME
    is_group = headings.GROUP.fullmatch(words)
    if headings.CERTAIN_GROUP.fullmatch(words) or (is_group and numbers is None):
        return ColumnType.GROUP
    if numbers is None or len(numbers) < 2:
        return None
    is_rising = bool((np.diff(numbers) > 0).all())
    steps_by_one = is_rising and numbers[1] - numbers[0] == 1
    if is_group:
        level_count = len(set(numbers.tolist()))
        if level_count <= len(numbers) / 2 and not words.endswith("s"):
            # It may be a count of species or a dose, so only small codes pass.
            are_codes = numbers.min() >= -1 and numbers.max() <= level_count + 1
            return ColumnType.GROUP if are_codes else None
        return ColumnType.NAME if steps_by_one and column == 0 else None
    # One letter is a symbol (n, S), and so is NO.
    is_symbol = len(heading) == 1 and heading != "#"
    is_counter = steps_by_one or (is_rising and column == 0 and heading != "NO")
    is_name = headings.COUNTER.fullmatch(words) and is_counter and not is_symbol
    return ColumnType.NAME if is_name else None


def _are_magnitudes(texts: Sequence[Cell], bare_numbers: Sequence[float]) -> bool:
    """593.6M beside 1.12B, or 950 beside 1.2K. A column of 0.5M or 298K alone has a unit."""
    scaled, symbols, has_digits = [], set(), False
    for text in texts:
        parsed = parse_quantity(text)
        if parsed is None or parsed.symbol not in MAGNITUDES:
            return False
        value = abs(parsed.get_value())
        symbols.add(parsed.symbol)
        scaled.append(value * MAGNITUDES[parsed.symbol])
        has_digits |= value >= 100 or not value.is_integer()  # unlike the labels 1B, 2M
    if len(symbols) > 1 or not UNIT.fullmatch(min(symbols)):
        return has_digits
    return has_digits and max(map(abs, bare_numbers), default=0) > min(scaled) / 100


def _are_quantities(texts: Sequence[Cell]) -> bool:
    """5.2 kg, 6.1 kg, …; but not the labels 0h, 1h, … nor a few repeated doses."""
    if parse_quantity(texts[0]) is None:
        return False
    units = {parsed.symbol if (parsed := parse_quantity(cell)) else "" for cell in texts}
    has_marks = any(mark in format_cell(cell) for cell in texts for mark in " .,")
    return len(units) == 1 and "" not in units and has_marks and len(set(texts)) > 0.6 * len(texts)


def _are_unordered_decimals(quantities: Sequence[Cell]) -> bool:
    """Unlike the sample names 0.5 h, 1 h, 2 h, or 50 ml, 10 ml."""
    values = [parsed.get_value() for cell in quantities if (parsed := parse_quantity(cell))]
    fraction_count = sum(value % 1 > 0 for value in values)
    return fraction_count > len(values) / 2 and not headings.is_monotonic(values)


def _is_padded_code(joined: str) -> bool:
    """001, 002, …, 120: integers of one width, some with a leading zero."""
    if "." in joined or "," in joined:
        return False
    cells = joined.split()
    has_one_width = len({len(cell) for cell in cells}) == 1 and len(cells[0]) >= 3
    return has_one_width and any(map(_LEADING_ZERO.fullmatch, cells))
