"""Rows of cells as they stand in a text file or a sheet, before the table is located."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from pcakit.readers.cells import (
    Cell,
    CellKind,
    CellParser,
    format_cell,
    get_text_pattern,
    has_well_codes,
    is_date,
    quote_cell,
)

_RULED_LINE = re.compile(r"[-=_+:|]{3,}|```\w*|\x1a")
_GEO_LINE = re.compile(r"![Ss](?:eries|ample)_")  # around the table of a GEO series matrix
COMMENT_START = re.compile(rf"#|//|%(?: |%)|{_GEO_LINE.pattern}")
_YEAR = re.compile(r"(?:1[89]|20)\d\d")
_PROBED_COLUMN_COUNT = 40
_PROBED_ROW_COUNT = 60


class Row(NamedTuple):
    line: int  # counted from 1; negative if counted from the end of a large file
    cells: list[Cell]

    def get_cell(self, column: int) -> Cell:
        return self.cells[column] if column < len(self.cells) else ""

    def get_text(self, column: int) -> str:
        return format_cell(self.get_cell(column))

    @property
    def filled_count(self) -> int:
        return len(self.cells) - self.cells.count("")

    @property
    def extent(self) -> int:
        """The number of cells up to the last filled one."""
        extent = len(self.cells)
        while extent and self.cells[extent - 1] == "":
            extent -= 1
        return extent

    @property
    def first_text(self) -> str:
        return next((format_cell(cell) for cell in self.cells if cell != ""), "")

    @property
    def is_blank(self) -> bool:
        """Empty, or only a ruled line."""
        return all(cell == "" or _RULED_LINE.fullmatch(format_cell(cell)) for cell in self.cells)

    @property
    def starts_as_comment(self) -> bool:
        return bool(COMMENT_START.match(self.get_text(0)))

    def is_separated_from(self, previous: "Row") -> bool:
        """Whether a blank line lies between `previous` and this row."""
        return previous.line < self.line - 1

    def quote(self) -> str:
        """The first cell alone, since the others may belong to a dropped column."""
        return quote_cell(self.first_text, 50)


class CellCounts(NamedTuple):
    """What a row holds in the columns that are numeric in the table's body."""

    values: int
    texts: int
    filled: int


class BodyShape:
    """What the rows of data have in common, from a few columns so that width costs nothing."""

    def __init__(self, rows: Sequence[Row], parser: CellParser) -> None:
        self.parser = parser
        rows = [row for row in rows if not _GEO_LINE.match(row.get_text(0))] or rows
        all_rows = rows
        if len(rows) > _PROBED_ROW_COUNT:
            rows = rows[len(rows) // 2 :][:_PROBED_ROW_COUNT]
        width = sorted(row.extent for row in rows)[len(rows) * 3 // 4]
        self.width = max((row.extent for row in rows if not row.starts_as_comment), default=0)
        step = width // _PROBED_COLUMN_COUNT + 1
        probed = sorted({*range(min(width, _PROBED_COLUMN_COUNT)), *range(0, width, step)})
        parsed_rows = [[parser.parse(row.get_cell(column)) for column in probed] for row in rows]
        value_counts = [sum(cell.is_value for cell in row) for row in parsed_rows]
        data = [i for i, count in enumerate(value_counts) if count > max(value_counts) // 4]
        self.numeric_columns: list[int] = []
        self.text_columns: list[int] = []
        for position, column in enumerate(probed):
            value_count = sum(parsed_rows[i][position].is_value for i in data)
            text_count = sum(parsed_rows[i][position].kind is CellKind.TEXT for i in data)
            if value_count or text_count:
                is_numeric = value_count >= text_count and not (
                    "e" in rows[data[-1]].get_text(column).lower()
                    and has_well_codes(row.get_cell(column) for row in all_rows[:1000])
                )
                (self.numeric_columns if is_numeric else self.text_columns).append(column)
        self.label_column = min(self.numeric_columns + self.text_columns, default=0)
        # The first rows may be the ones in question, so they do not set the norm.
        self._typical_rows = [rows[i] for i in data[len(data) // 3 :]]

    def count_cells(self, row: Row) -> CellCounts:
        cells = [cell for column in self.numeric_columns if (cell := row.get_cell(column)) != ""]
        parsed = [self.parser.parse(cell) for cell in cells]
        text_count = sum(cell.kind is CellKind.TEXT for cell in parsed)
        return CellCounts(sum(cell.is_value for cell in parsed), text_count, len(cells))

    def get_numeric_cells(self, row: Row) -> list[Cell]:
        return [row.get_cell(column) for column in self.numeric_columns]

    def is_comment(self, row: Row) -> bool:
        """'# calibrated' is a comment, but '#12' can name a sample and '#N/A' is missing."""
        if not row.starts_as_comment or self.parser.parse(row.cells[0]).kind is CellKind.MISSING:
            return False
        if _GEO_LINE.match(row.first_text) or self.numeric_columns[:1] == [0]:
            return True
        return self.count_cells(row).values <= (len(self.numeric_columns) - 1) // 2

    def has_unlike_label(self, row: Row) -> bool:
        """Whether a row is labelled by a word where the others follow one numbered pattern."""
        label = row.get_text(self.label_column)
        if any(map(str.isdigit, label)) or not self.parser.is_text(label):
            return False
        patterns = Counter(map(get_text_pattern, self._get_typical_labels()))
        return any(
            "0" in key and count >= 0.75 * patterns.total() for key, count in patterns.items()
        )

    def has_dated_labels(self) -> bool:
        labels = self._get_typical_labels()
        date_count = sum(bool(is_date(label) or _YEAR.fullmatch(label)) for label in labels)
        return date_count >= max(3, 0.75 * len(labels))

    def is_annotation(self, row: Row) -> bool:
        """Whether a row describes the variables: its numbers, a word among dates, or codes."""
        if row.get_text(self.label_column).endswith(":"):
            return not any(label.endswith(":") for label in self._get_typical_labels()[-3:])
        if self._numbers_columns(row):
            return True
        if not self.has_unlike_label(row):
            return False
        if self.has_dated_labels():
            return True
        codes = self._get_numbers([row])
        others = self._get_numbers(self._typical_rows[:10])
        return (
            len(codes) >= 4
            and all(code.is_integer() and 0 < code < 10 for code in codes)
            and sum(not number.is_integer() for number in others) > 0.75 * len(others)
        )

    def _numbers_columns(self, row: Row) -> bool:
        """Official tables number their columns, where the samples have longer names."""
        label = row.get_text(self.label_column)
        if len(label) > 1 or self.label_column not in self.text_columns:
            return False
        numbers, first = self._get_numbers([row])[:10], 2 if label == "1" else 1
        is_run = len(numbers) >= 3 and numbers == list(range(first, first + len(numbers)))
        return is_run and all(len(other) > 2 for other in self._get_typical_labels())

    def _get_typical_labels(self) -> list[str]:
        return [row.get_text(self.label_column) for row in self._typical_rows]

    def _get_numbers(self, rows: Sequence[Row]) -> list[float]:
        columns = [column for column in self.numeric_columns if column != self.label_column]
        cells = (self.parser.parse(row.get_cell(column)) for row in rows for column in columns)
        return [cell.get_value() for cell in cells if cell.kind is CellKind.NUMBER]
