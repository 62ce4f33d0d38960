"""Excel and OpenDocument workbooks."""

import datetime
import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError
from xml.parsers.expat import ExpatError

import python_calamine as calamine

from pcakit.options.reading import ReadingOptions
from pcakit.readers.cells import Cell, quote_cell
from pcakit.readers.formats.sheet_structure import SheetStructure, open_structure_reader
from pcakit.readers.layout.rows import Row
from pcakit.readers.layout.table_layout import TableLayout
from pcakit.readers.raw_table import RawTable
from pcakit.runtime.advice import Remedy
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import Note, format_count, format_names

_DAMAGE_ERRORS = (
    *(calamine.CalamineError, zipfile.BadZipFile, zlib.error, ParseError, ExpatError),
    *(EOFError, RuntimeError, ValueError, KeyError, OSError),
)


class Workbook:
    """An open workbook. Each sheet is parsed once, however many layouts are tried on it."""

    def __init__(self, path: Path, title: str) -> None:
        self._title = title
        self._sheets: dict[str, tuple[list[Row], SheetStructure]] = {}
        data = path.read_bytes()
        with self._translate_errors():
            data, self._read_structure = open_structure_reader(data, title)
            # From bytes, the format is detected by the content, whatever the file is called.
            self._book = calamine.load_workbook(io.BytesIO(data))
        self.sheet_names = list(self._book.sheet_names)

    def open_table(self, options: ReadingOptions) -> RawTable:
        name = (
            self._find_table_sheet() if options.sheet is None else self._find_sheet(options.sheet)
        )
        rows, structure = self._load_sheet(name)
        other_names = [other for other in self.sheet_names if other != name]
        title = f"sheet {quote_cell(name)} of {self._title}" if other_names else self._title
        visible, notes = _filter_hidden_rows(rows, structure, options, title)
        layout = TableLayout(visible, None, options, title, row_noun="row")
        layout.head = _fill_merged_cells(layout.head, rows, structure, options.transpose)
        if strays := list(dict.fromkeys(cell.address for cell in structure.stray_cells)):
            text = f"Skipped {format_count(len(strays), 'stray cell')} far from the table"
            notes.append(Note(f"{text}: {format_names(strays)}."))
        if options.sheet is None and other_names:
            text = f"Read sheet {quote_cell(name)}, not {format_names(other_names)}."
            notes.insert(0, Note(text, hint="{sheet} selects another.", redacted=""))
        table = layout.build_table(has_typed_cells=True)
        table.notes[:0] = notes
        table.hidden_columns = frozenset(structure.hidden_columns) & {*range(len(table.names))}
        return table

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except PcakitError:
            raise
        except BaseException as error:
            # A panic in the Rust reader arrives as a class that cannot be imported.
            if not isinstance(error, _DAMAGE_ERRORS) and type(error).__name__ != "PanicException":
                raise
            cause = str(error).partition("\n")[0][:200]
            raise PcakitError(
                f"{self._title} is damaged, protected by a password, or not a workbook ({cause}). "
                "Save it again from the spreadsheet program; if it is a zip archive, unpack it."
            ) from None

    def _find_sheet(self, requested: str) -> str:
        names = self.sheet_names
        for name in sorted(names, key=lambda name: name != requested):
            if name.strip().casefold() == requested.strip().casefold():
                return name
        if requested.isdecimal() and 1 <= int(requested) <= len(names):
            return names[int(requested) - 1]
        raise PcakitError(
            f"{self._title} has no sheet {quote_cell(requested)}. Its sheets are "
            f"{format_names(names, 20)}.",
            hint="Give {sheet} a name, or a number counted from 1.",
        )

    def _find_table_sheet(self) -> str:
        """The first visible sheet with a table of numbers, which skips a cover sheet."""
        names = [
            sheet.name
            for sheet in self._book.sheets_metadata
            if sheet.visible == calamine.SheetVisibleEnum.Visible
            and sheet.typ == calamine.SheetTypeEnum.WorkSheet
        ]
        for name in names:
            rows = self._load_sheet(name)[0][:200]
            if sum(sum(map(_is_numeric, row.cells[:50])) >= 2 for row in rows) >= 3:
                return name
        if not names:
            raise PcakitError(f"{self._title} has no visible sheet.", hint="Name one with {sheet}.")
        return max(names, key=lambda name: len(self._load_sheet(name)[0]))

    def _load_sheet(self, name: str) -> tuple[list[Row], SheetStructure]:
        if name not in self._sheets:
            with self._translate_errors():
                structure = self._read_structure(name)
                has_merges = structure.merged_ranges is None
                book = self._book
                if structure.cleaned_workbook:
                    book = calamine.load_workbook(io.BytesIO(structure.cleaned_workbook))
                sheet = book.get_sheet_by_name(name, load_merged_cells=has_merges)
                if has_merges:
                    structure.merged_ranges = sheet.merged_cell_ranges
                values: Any = sheet.to_python(skip_empty_area=False, preserve_errors=True)
            rows = [
                Row(line, [cell if type(cell) is float else _convert_cell(cell) for cell in cells])
                for line, cells in enumerate(values, 1)
                if cells.count("") < len(cells)
            ]
            self._sheets[name] = rows, structure
        return self._sheets[name]


def _convert_cell(value: Any) -> Cell:
    """Text stays text, so that a label such as 1E1 keeps its spelling."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int):
        return float(value)
    if isinstance(value, calamine.CellError):
        return "#N/A"
    return str(value).removesuffix(" 00:00:00" if isinstance(value, datetime.datetime) else "")


def _is_numeric(cell: Cell) -> bool:
    if not isinstance(cell, str):
        return True
    return cell.strip("<-").replace(",", "", 1).replace(".", "", 1).isdecimal()


def _filter_hidden_rows(
    rows: list[Row], structure: SheetStructure, options: ReadingOptions, title: str
) -> tuple[list[Row], list[Note]]:
    """Hidden rows of data may be filtered out for good or only for the moment, so the user says."""
    hidden = [row for row in rows if row.line - 1 in structure.hidden_rows]
    if not hidden:
        return rows, []
    count = format_count(len(hidden), "hidden row")
    if options.hidden_rows == "include":
        return rows, [Note(f"Included {count}.")]
    is_data = (row.filled_count > 1 or _is_numeric(row.first_text) for row in hidden)
    if options.hidden_rows is None and any(is_data):
        raise PcakitError(
            f"There {'is' if len(hidden) == 1 else 'are'} {count} in {title}, as a filter leaves "
            f"them, starting at row {hidden[0].line:,}.",
            remedies=[
                Remedy("to read only the visible rows", hidden_rows="exclude"),
                Remedy("to read every row", hidden_rows="include"),
            ],
        )
    visible = [row for row in rows if row.line - 1 not in structure.hidden_rows]
    return visible, [Note(f"Left out {count}.")]


def _fill_merged_cells(
    data: list[Row], all_rows: list[Row], structure: SheetStructure, is_transposed: bool
) -> list[Row]:
    """Copy the value of each merged cell to every sample that it covers."""
    if not structure.merged_ranges:
        return data
    originals = {row.line - 1: row for row in all_rows}  # a hidden row may hold the value
    filled = {row.line - 1: Row(row.line, list(row.cells)) for row in data}
    for (top, left), (bottom, right) in structure.merged_ranges:
        end = right + 1 if is_transposed and left > 0 else left + 1
        for index in range(top, min(bottom + 1, data[-1].line)) if top in originals else ():
            if index in filled:
                cells = filled[index].cells
                cells[left:end] = [originals[top].get_cell(left)] * len(cells[left:end])
    return list(filled.values())
