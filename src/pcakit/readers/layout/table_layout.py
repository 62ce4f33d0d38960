"""Where the table lies among the rows of a text file or a sheet, and which rows belong to it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from pcakit.options.reading import ReadingOptions
from pcakit.readers.cells import CellParser, format_cell
from pcakit.readers.headings import SAMPLE_NAME, normalize_heading
from pcakit.readers.layout.footer import count_footer_rows
from pcakit.readers.layout.header import MAX_PREAMBLE_LINES, build_preamble_error, find_header
from pcakit.readers.layout.rows import BodyShape, Row
from pcakit.readers.layout.sections import select_section
from pcakit.readers.raw_table import CellGrid, RawTable, build_grid_table
from pcakit.runtime.advice import Remedy
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import Note, format_count, format_names


class TableLayout:
    """Inferred from the rows in `head`, and from those in `tail` if the table goes on past it."""

    def __init__(
        self,
        head: Sequence[Row],
        tail: Sequence[Row] | None,
        options: ReadingOptions,
        title: str,
        *,
        row_noun: str = "line",
        has_quoted_names: bool = False,
    ) -> None:
        self.title, self._options, self._row_noun = title, options, row_noun
        self._parser = parser = CellParser(options)
        head = [row for row in head if not row.is_blank]
        if not head:
            raise PcakitError(f"There is nothing in {title}: it is empty.")
        head, notes = select_section(head, parser, options, title)
        self._top_rows = head[:1000]
        tail = None if tail is None else [row for row in tail if not row.is_blank]
        preamble_count = self._count_preamble(head, tail)
        self._body = BodyShape(head[preamble_count:], parser)
        self._header = find_header(head, self._body, options, title, preamble_count)
        self.notes = notes + self._header.notes
        self.head = head[self._header.start :]
        self.tail = tail or []
        self.footer_rows = self._remove_footer(self.head if tail is None else self.tail)
        if not self.head:
            raise PcakitError(f"There is a header in {title}, but no rows of data below it.")
        self._has_row_names = False
        self._skipped_lines: set[int] = set()
        self._first_skipped: tuple[Row, int] | None = None  # with the index of its note
        data = [row for row in self.head + self.tail if not self._is_interruption(row)] or self.head
        self.field_count = Counter(len(row.cells) for row in data).most_common(1)[0][0]
        self.names = self._fit_names(data, has_quoted_names)
        self._min_width = self._compute_min_width(data)

    @property
    def header_start(self) -> list[str]:
        """The cells that a repeat of the header would start with."""
        return [format_cell(cell) for row in self._header.rows[:1] for cell in row.cells[:4]]

    def build_table(self, **fields: Any) -> RawTable:
        """The table, where `head` holds all of it."""
        grid = self.build_grid(self.head)
        return build_grid_table(grid, self.title, self.names, **self.get_table_fields(), **fields)

    def build_grid(self, rows: Iterable[Row]) -> CellGrid:
        """The rows that are data, each checked to have a cell for every column."""
        width = len(self.names)
        kept, lines = [], []
        for row in rows:
            if row.is_blank:
                continue
            if self._is_interruption(row):
                self._record_skipped(row)
                continue
            cells = row.cells
            if len(cells) != width:
                if len(cells) < self._min_width or row.extent > width:
                    raise self._build_ragged_error(row)
                cells = cells[:width] + [""] * (width - len(cells))
            kept.append(cells)
            lines.append(row.line)
        array = np.array(kept, object).reshape(len(kept), width)
        return CellGrid(array, lambda row: f"{self._row_noun} {lines[row]:,}")

    def build_tail_grid(self) -> CellGrid:
        """The last rows that are complete. Any other is reported once its line number is known."""
        return self.build_grid(
            row
            for row in self.tail
            if self._min_width <= len(row.cells)
            and row.extent <= len(self.names)
            and not self._is_interruption(row)
        )

    def check_single_table(self, rows: Sequence[Row]) -> None:
        """Stop if another table starts among `rows`, from the middle of a large file."""
        last_line = self._top_rows[-1].line
        later = [row for row in rows if row.line > last_line and not row.is_blank]
        select_section(self._top_rows + later, self._parser, self._options, self.title)

    def get_table_fields(self) -> dict[str, Any]:
        """The fields of a `RawTable` that come from its layout."""
        header, width = self._header, len(self.names)
        shift = int(self._has_row_names and width > len(header.rows[-1].cells))
        return {
            "has_header": bool(header.rows),
            "index_columns": (0,) if self._has_row_names else (),
            "units": {j + shift: unit for j, unit in header.units.items() if j + shift < width},
            "notes": self.notes,
        }

    def _count_preamble(self, head: Sequence[Row], tail: Sequence[Row] | None) -> int:
        """How many of the first rows are surely above the table, and so do not show its shape."""
        line = self._options.header
        if isinstance(line, int):
            return min(sum(row.line < line for row in head), len(head) - 1)
        widths = sorted(row.filled_count for row in (tail or head)[-20:])
        min_width = min(3, widths[len(widths) // 2])
        is_tabular = (row.filled_count >= min_width and not row.starts_as_comment for row in head)
        count = next((index for index, flag in enumerate(is_tabular) if flag), None)
        if count is None and tail and not all(row.starts_as_comment for row in tail):
            raise build_preamble_error(self.title, None)
        if count and count > MAX_PREAMBLE_LINES and self._options.first_line is None:
            raise build_preamble_error(self.title, head[count].line)
        return count if count and count > min(len(head) / 4, 30) else 0

    def _remove_footer(self, rows: list[Row]) -> list[Row]:
        count = self._options.footer
        if count is None:
            count = count_footer_rows(rows, self._body)
        if count > len(rows):
            raise PcakitError(
                f"The end of {self.title} has fewer than {count} rows.", hint="Check {footer}."
            )
        footer = rows[len(rows) - count :]
        del rows[len(rows) - count :]
        if footer:
            text = f"Set aside {format_count(count, 'row')} below the data"
            labels = format_names([row.quote() for row in footer], 5)
            hint = "{footer:0} keeps every row."
            self.notes.append(Note(f"{text}: {labels}.", hint=hint, redacted=f"{text}."))
        return footer

    def _is_interruption(self, row: Row) -> bool:
        if row.starts_as_comment and self._body.is_comment(row):
            return True
        return any(
            row.cells[:2] == other.cells[:2]
            and row.cells[: row.extent] == other.cells[: other.extent]
            for other in self._header.rows
        )

    def _record_skipped(self, row: Row) -> None:
        """Count a row once, however many passes read it."""
        self._skipped_lines.add(row.line)
        first, index = self._first_skipped = self._first_skipped or (row, len(self.notes))
        lines = format_count(len(self._skipped_lines), "comment or repeated header line")
        text = f"Skipped {lines} among the data, starting at {self._row_noun} {first.line:,}"
        self.notes[index : index + 1] = [Note(f"{text}: {first.quote()}.", redacted=f"{text}.")]

    def _fit_names(self, data: Sequence[Row], has_quoted_names: bool) -> list[str]:
        extents = sorted(row.extent for row in data)
        if not self._header.rows:
            return [""] * min(self.field_count, extents[-1])
        names = list(self._header.names)
        are_longer = sum(len(row.cells) > len(names) for row in data) > len(data) / 2
        if are_longer and extents[-1] == len(names) + 1 and extents[len(data) // 2] > len(names):
            self._has_row_names = self._starts_with_names(data, names, has_quoted_names)
            return ["", *names] if self._has_row_names else [*names, ""]
        while len(names) > extents[-1] and not names[-1]:
            names.pop()
        return names

    def _starts_with_names(self, data: Sequence[Row], names: list[str], are_quoted: bool) -> bool:
        """For a header that is one name short, as R writes it."""
        if self._options.row_names is not None:
            return self._options.row_names == "yes"
        labels = [row.get_text(0) for row in data]
        # A header that starts with 'sample' over numbers is short at the other end.
        is_named = (
            SAMPLE_NAME.fullmatch(normalize_heading(names[0])) and 1 in self._body.numeric_columns
        )
        are_names = are_quoted or (all(map(self._parser.is_text, labels[:200])) and not is_named)
        if are_names and len(set(labels)) == len(labels):
            return True
        raise PcakitError(
            f"The header of {self.title} has {format_count(len(names), 'name')}, but its rows have "
            f"{len(names) + 1} fields.",
            remedies=[
                Remedy("if each row starts with its name", row_names="yes"),
                Remedy("if the last column has no name", row_names="no"),
            ],
            hint="If commas are decimal marks here, see {separator}.",
        )

    def _compute_min_width(self, data: Sequence[Row]) -> int:
        """A row may end before a last column of occasional remarks, but before no other."""
        if self._options.short_rows or self._options.matrix_sample_count:
            return 0
        width = len(self.names)
        while width:
            filled = [cell for row in data if (cell := row.get_cell(width - 1)) != ""]
            if len(filled) > len(data) / 2:
                break
            if any(self._parser.parse(cell).is_value for cell in filled[:50]):
                break
            if self.names[width - 1] and all(len(row.cells) < width for row in data):
                break
            width -= 1
        return width

    def _build_ragged_error(self, row: Row) -> PcakitError:
        cause = (
            f"In {self.title}, {self._row_noun} {row.line:,} ({row.quote()}) has "
            f"{format_count(len(row.cells), 'field')}, but the table has {len(self.names):,}."
        )
        if len(row.cells) > len(self.names):
            hint = "Put quotes around a cell that contains the separator, or see {separator}."
            return PcakitError(cause, hint=hint)
        return PcakitError(
            f"{cause} The file may have been cut short.",
            remedies=[Remedy("if its last cells are empty", short_rows=True)],
        )
