"""Hidden, merged, stray and typed cells of workbooks."""

import io
import re
import zipfile

import numpy as np
import openpyxl
import pytest
import xlwt
from numpy.testing import assert_array_equal

from pcakit.runtime.errors import PcakitError

ROWS = [
    ["site", "a", "cost", "b"],
    ["n", 1, 90, 2],
    ["", 5, 70, 3],
    ["s", 2, 80, 8],
    ["", 4, 60, 4],
]
VALUES = np.array([row[1:] for row in ROWS[1:]])
MERGED_ROWS = [(1, 2), (3, 4)]


def write_xlsx(rows, hidden_row=None, hidden_column=None, merged=(), far_row=None):
    book = openpyxl.Workbook()
    sheet = book.active
    for row in rows:
        sheet.append([None if cell == "" else cell for cell in row])
    if hidden_row is not None:
        sheet.row_dimensions[hidden_row + 1].hidden = True
    if hidden_column is not None:
        sheet.column_dimensions["ABCD"[hidden_column]].hidden = True
    for top, bottom in merged:
        sheet.merge_cells(f"A{top + 1}:A{bottom + 1}")
    if far_row:
        sheet.cell(far_row, 4, "x")
    for cell in (cell for row in sheet.iter_rows(max_row=len(rows)) for cell in row):
        if str(cell.value).endswith("!"):
            cell.data_type = "e"
    book.save(stream := io.BytesIO())
    return stream.getvalue()


def write_xls(rows, hidden_row=None, hidden_column=None, merged=()):
    book = xlwt.Workbook()
    sheet = book.add_sheet("data", cell_overwrite_ok=True)
    for i, row in enumerate(rows):
        sheet.row(i).hidden = i == hidden_row
        for j, cell in enumerate(row):
            sheet.write(i, j, cell)
            sheet.col(j).hidden = j == hidden_column
    for top, bottom in merged:
        sheet.merge(top, bottom, 0, 0)
    book.save(stream := io.BytesIO())
    return stream.getvalue()


def write_ods(rows, hidden_row=None, hidden_column=None, merged=(), far_row=None):
    def format_cell(cell, span=1):
        if cell == "":
            return "<table:covered-table-cell/>"
        kind = "string" if isinstance(cell, str) else f'float" office:value="{cell}'
        attributes = f'office:value-type="{kind}" table:number-rows-spanned="{span}"'
        return f"<table:table-cell {attributes}><text:p>{cell}</text:p></table:table-cell>"

    def format_visibility(is_hidden):
        return 'table:visibility="collapse"' * is_hidden

    spans = {(top, 0): bottom - top + 1 for top, bottom in merged}
    body = [f"<table:table-column {format_visibility(j == hidden_column)}/>" for j in range(4)]
    for i, row in enumerate(rows):
        cells = "".join(format_cell(cell, spans.get((i, j), 1)) for j, cell in enumerate(row))
        body.append(
            f"<table:table-row {format_visibility(i == hidden_row)}>{cells}</table:table-row>"
        )
    if far_row:
        body.append(
            f'<table:table-row table:number-rows-repeated="{far_row - len(rows) - 1}">'
            f"<table:table-cell/></table:table-row><table:table-row>{format_cell('x')}</table:table-row>"
        )
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        table = f'<table:table table:name="data">{"".join(body)}</table:table>'
        archive.writestr(
            "content.xml", f"<office:document-content>{table}</office:document-content>"
        )
    return stream.getvalue()


each_format = pytest.mark.parametrize("write", [write_xlsx, write_xls, write_ods])


@each_format
def test_a_hidden_column_is_read_only_if_named(read_file, write):
    table = read_file(write(ROWS, hidden_column=2))
    assert (table.variables, list(table.metadata)) == (("a", "b"), ["site"])
    assert "1 hidden column" in " ".join(table.notes)
    assert_array_equal(read_file(None, numeric="cost").values, VALUES)
    assert list(read_file(None, keep_out=["cost"]).metadata["cost"]) == [90, 70, 80, 60]


@each_format
def test_hidden_rows_stop_with_a_remedy_for_each_reading(read_file, write):
    with pytest.raises(PcakitError, match=r"1 hidden row.*row 3") as raised:
        read_file(write(ROWS, hidden_row=2))
    visible, every = (read_file(None, **remedy).values for remedy in raised.value.remedies)
    assert_array_equal(visible, VALUES[[0, 2, 3]])
    assert_array_equal(every, VALUES)


@each_format
def test_a_merged_cell_fills_its_rows(read_file, write):
    assert list(read_file(write(ROWS, merged=MERGED_ROWS)).metadata["site"]) == list("nnss")
    table = read_file(write(ROWS, 1, merged=MERGED_ROWS), hidden_rows="exclude", keep_out=["site"])
    assert list(table.metadata["site"]) == list("nss")


@each_format
@pytest.mark.parametrize(
    "labels", [["1E1", "1E2", "1E2", "2E1"], [f"1234567890123456789{i}" for i in range(4)]]
)
def test_text_cells_stay_text(read_file, write, labels):
    rows = [[*row[1:], label] for row, label in zip(ROWS, ["tag", *labels], strict=True)]
    assert_array_equal(read_file(write(rows)).values, VALUES)
    assert list(read_file(None, keep_out=["tag"]).metadata["tag"]) == labels


@pytest.mark.parametrize("write", [write_xlsx, write_ods])
@pytest.mark.parametrize("far_row", [5000, 999_999])
def test_a_far_stray_cell_is_skipped(read_file, write, far_row):
    table = read_file(write(ROWS, far_row=far_row))
    assert_array_equal(table.values, VALUES)
    assert re.search(rf"1 stray cell far from the table: [AD]{far_row}\.", " ".join(table.notes))


def test_stray_cells_are_skipped_in_both_directions_but_a_far_block_is_not(read_file):
    book = openpyxl.load_workbook(io.BytesIO(write_xlsx(ROWS)))
    book.active["XFD2"], book.active["B1048576"] = 7, 3
    book.save(stream := io.BytesIO())
    assert_array_equal(read_file(stream.getvalue()).values, VALUES)
    for row in range(900_000, 900_020):
        book.active.cell(row, 2, 1)
    book.save(stream := io.BytesIO())
    with pytest.raises(PcakitError, match="row 1,048,576"):
        read_file(stream.getvalue())


@pytest.mark.parametrize("error", ["#SPILL!", "#CALC!"])
def test_an_error_cell_is_missing(read_file, error):
    table = read_file(write_xlsx([*ROWS, ["w", error, 50, 1]]))
    assert_array_equal(table.values, [*VALUES, [np.nan, 50, 1]])


def test_a_workbook_option_is_refused_for_text(read_file):
    with pytest.raises(PcakitError, match="no effect") as raised:
        read_file("a,b\n1,2\n3,5\n", hidden_rows="include")
    assert raised.value.remedies == ({"hidden_rows": None},)
