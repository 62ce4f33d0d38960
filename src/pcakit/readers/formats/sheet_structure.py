"""What the cell reader does not report: hidden rows and columns, and the extent of a sheet.

A sheet is loaded as a rectangle from A1, so its extent is checked before it is loaded.
"""

import io
import re
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from xml.etree import ElementTree
from xml.parsers import expat

from pcakit.readers.formats.stray_cells import (
    MAX_STRAY_COUNT,
    MIN_COLUMN_GAP,
    MIN_ROW_GAP,
    FilledCell,
    find_table_end,
    remove_cells,
    select_strays,
)
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import format_size

MAX_EXPANDED_BYTES = 500_000_000
MAX_CELL_COUNT = 20_000_000
# A rectangle past this size must have at least one cell in _MAX_SPARSITY filled.
_MAX_SPARSE_CELL_COUNT, _MAX_SPARSITY = 1_000_000, 50
_MAX_ROWS, _MAX_COLUMNS = 1 << 20, 1 << 14  # of a sheet in Excel and LibreOffice
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c (?:[^>]* )??r="([A-Z]{1,3})(\d{1,9})"[^>/]*>')
_HIDDEN = re.compile(rb'<(?:\w+:)?(row|col)\b[^<>]* hidden="(?:1|true)"[^<>]*>')
_ATTRIBUTE = re.compile(rb' (r|min|max)="(\d+)"')
_ODS_MEMBER = "content.xml"
_ALTERNATIVE = "Save the table as CSV or Parquet, which have no such limit."

type CellRange = tuple[tuple[int, int], tuple[int, int]]


@dataclass
class SheetStructure:
    """Indices count from 0."""

    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: set[int] = field(default_factory=set)
    merged_ranges: list[CellRange] | None = None  # None: the cell reader reports them
    filled_rows: set[int] = field(default_factory=set)
    filled_columns: set[int] = field(default_factory=set)
    filled_count: int = 0
    stray_cells: list[FilledCell] = field(default_factory=list)
    cleaned_workbook: bytes | None = None  # without them, to be loaded in place of the original

    def check_extent(
        self, title: str, list_cells: Callable[[int, int], Iterator[FilledCell]]
    ) -> None:
        """Find the stray cells, and refuse a sheet that is too large even without them.

        `list_cells` gives at least the cells outside a height and a width.
        """
        extent = max(self.filled_rows, default=-1) + 1, max(self.filled_columns, default=-1) + 1
        height = find_table_end(self.filled_rows, MIN_ROW_GAP)
        width = find_table_end(self.filled_columns, MIN_COLUMN_GAP)
        if (height, width) != extent:
            strays = select_strays(list_cells(height, width), height, width)
            self.stray_cells = strays if 2 * len(strays) < self.filled_count else []
        if not self.stray_cells:
            height, width = extent
        limit = min(MAX_CELL_COUNT, max(_MAX_SPARSE_CELL_COUNT, _MAX_SPARSITY * self.filled_count))
        if height * width > limit:
            raise PcakitError(
                f"A sheet of {title} reaches to row {height:,} and column {width:,}, "
                f"past the limit of {limit:,} cells for a sheet with {self.filled_count:,} filled. "
                f"Clear any stray cell far from the table. {_ALTERNATIVE}"
            )


def open_structure_reader(data: bytes, title: str) -> tuple[bytes, Callable[[str], SheetStructure]]:
    """The workbook to load, and a function from the name of a sheet to its structure.

    This call or that function may refuse the workbook.
    """
    if not data.startswith(b"PK"):
        return data, partial(_read_xls_structure, data, title)
    archive = zipfile.ZipFile(io.BytesIO(data))
    size = sum(member.file_size for member in archive.infolist())
    if size > MAX_EXPANDED_BYTES:
        raise PcakitError(
            f"{title} expands to {format_size(size)}, and the limit for a workbook is "
            f"{format_size(MAX_EXPANDED_BYTES)}. {_ALTERNATIVE}"
        )
    if _ODS_MEMBER in archive.namelist():
        # Every sheet of an OpenDocument file is loaded when it is opened.
        sheets = _OdsScanner(archive).sheets
        for name, sheet in sheets.items():
            sheet.check_extent(title, partial(_list_ods_cells, archive, name))
        if strays := [cell for sheet in sheets.values() for cell in sheet.stray_cells]:
            data = remove_cells(archive, _ODS_MEMBER, strays)
        return data, sheets.__getitem__
    if "xl/workbook.xml" in archive.namelist():
        return data, partial(_read_xlsx_structure, archive, title)
    return data, lambda name: SheetStructure()


def _read_xlsx_structure(archive: zipfile.ZipFile, title: str, name: str) -> SheetStructure:
    structure, member = SheetStructure(), _find_xlsx_member(archive, name)
    with archive.open(member) as stream:
        remainder = b""
        while chunk := stream.read(1 << 22):
            text, bracket, tail = (remainder + chunk).rpartition(b"<")
            remainder = (bracket + tail)[:4096]
            cells = _FILLED_CELL.findall(text)
            structure.filled_count += len(cells)
            structure.filled_rows.update(int(row) - 1 for row in {row for _, row in cells})
            structure.filled_columns.update(map(_parse_column, {letters for letters, _ in cells}))
            has_hidden = b'hidden="1"' in text or b'hidden="true"' in text
            for match in _HIDDEN.finditer(text) if has_hidden else ():
                numbers = {key: int(value) for key, value in _ATTRIBUTE.findall(match[0])}
                if match[1] == b"row":
                    structure.hidden_rows.add(numbers.get(b"r", 0) - 1)
                else:
                    end = min(numbers[b"max"], _MAX_COLUMNS)
                    structure.hidden_columns.update(range(numbers[b"min"] - 1, end))

    def list_cells(height: int, width: int) -> Iterator[FilledCell]:
        for match in _FILLED_CELL.finditer(archive.read(member)):
            yield FilledCell(int(match[2]) - 1, _parse_column(match[1]), match.start())

    structure.check_extent(title, list_cells)
    if structure.stray_cells:
        structure.cleaned_workbook = remove_cells(archive, member, structure.stray_cells)
    return structure


@cache
def _parse_column(letters: bytes) -> int:
    return sum((code - 64) * 26**power for power, code in enumerate(letters[::-1])) - 1


def _find_xlsx_member(archive: zipfile.ZipFile, name: str) -> str:
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).findall(".//{*}sheet")
    attributes = {sheet.get("name"): sheet.attrib for sheet in sheets}[name]
    identifier = {key.rpartition("}")[2]: value for key, value in attributes.items()}["id"]
    relations = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = {item.get("Id"): item.get("Target", "") for item in relations}[identifier]
    path = "xl/" + target.lstrip("/").removeprefix("xl/")
    return {member.lower(): member for member in archive.namelist()}[path.lower()]


def _read_xls_structure(data: bytes, title: str, name: str) -> SheetStructure:
    import xlrd

    try:
        sheet = xlrd.open_workbook(
            file_contents=data,
            formatting_info=True,
            on_demand=True,
            ragged_rows=True,
            logfile=io.StringIO(),
            ignore_workbook_corruption=True,
        ).sheet_by_name(name)
    except (xlrd.XLRDError, xlrd.compdoc.CompDocError, AssertionError, IndexError) as error:
        raise ValueError(str(error)) from None
    return SheetStructure(
        {row for row, info in sheet.rowinfo_map.items() if info.hidden},
        {column for column, info in sheet.colinfo_map.items() if info.hidden},
    )


def _list_ods_cells(
    archive: zipfile.ZipFile, name: str, height: int, width: int
) -> Iterator[FilledCell]:
    return iter(_OdsScanner(archive, (name, height, width)).outside_cells)


class _OdsScanner:
    """Follows the rows and cells of content.xml, in which each may be repeated.

    With `bounds` (a sheet's name, a height and a width), it also lists the first cells outside.
    """

    def __init__(
        self, archive: zipfile.ZipFile, bounds: tuple[str, int, int] | None = None
    ) -> None:
        self.sheets: dict[str, SheetStructure] = {}
        self.outside_cells: list[FilledCell] = []
        self._bounds, self._sheet = bounds, SheetStructure()
        self._merged: list[CellRange] = []
        self._row = self._row_repeats = self._column = self._declared_column = 0
        self._parser = expat.ParserCreate()
        self._parser.StartElementHandler = self._start_element
        with archive.open(_ODS_MEMBER) as stream:
            self._parser.ParseFile(stream)

    def _add_cell(self, repeats: int) -> None:
        sheet, row, column = self._sheet, self._row, self._column
        rows, columns = range(row, row + self._row_repeats), range(column, column + repeats)
        sheet.filled_count += len(rows) * len(columns)
        if row not in sheet.filled_rows:
            sheet.filled_rows.update(rows[:_MAX_ROWS:MIN_ROW_GAP], rows[-1:])
        sheet.filled_columns.update(columns[:_MAX_COLUMNS:MIN_COLUMN_GAP], columns[-1:])
        if self._bounds and len(self.outside_cells) <= MAX_STRAY_COUNT:
            name, height, width = self._bounds
            if sheet is self.sheets.get(name) and (row >= height or column >= width):
                copy_count = min(len(rows) * len(columns), MAX_STRAY_COUNT + 1)
                offset = self._parser.CurrentByteIndex
                self.outside_cells += [FilledCell(row, column, offset)] * copy_count

    def _start_element(self, tag: str, attributes: dict[str, str]) -> None:
        sheet = self._sheet
        repeats = int(attributes.get("table:number-columns-repeated", 1))
        is_hidden = attributes.get("table:visibility", "visible") != "visible"
        if tag in ("table:table-cell", "table:covered-table-cell"):
            if "office:value-type" in attributes:
                self._add_cell(repeats)
            height = int(attributes.get("table:number-rows-spanned", 1))
            width = int(attributes.get("table:number-columns-spanned", 1))
            if height * width > 1:
                end = self._row + height - 1, self._column + width - 1
                self._merged.append(((self._row, self._column), end))
            self._column += repeats
        elif tag == "table:table-row":
            self._row, self._column = self._row + self._row_repeats, 0
            self._row_repeats = int(attributes.get("table:number-rows-repeated", 1))
            if is_hidden:
                end_row = min(self._row + self._row_repeats, _MAX_ROWS)
                sheet.hidden_rows.update(range(self._row, end_row))
        elif tag == "table:table-column":
            start = self._declared_column
            self._declared_column += repeats
            if is_hidden:
                sheet.hidden_columns.update(range(start, min(start + repeats, _MAX_COLUMNS)))
        elif tag == "table:table":
            self._merged = []
            self._sheet = SheetStructure(merged_ranges=self._merged)
            self.sheets[attributes.get("table:name", "")] = self._sheet
            self._row = self._row_repeats = self._declared_column = 0
