"""Workbooks, binary files, frames and several files at once."""

import datetime
import io
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
import xlwt
from numpy.testing import assert_array_equal

from pcakit.options import Options
from pcakit.readers.files import open_files
from pcakit.readers.formats import sheet_structure, text_bytes
from pcakit.readers.frames import read_frame
from pcakit.runtime.errors import PcakitError

COLUMNS = {"name": ["p", "q", "r"], "a": [1.23456789012345e-12, 2.5, 4], "b": [20, 10, 35]}
VALUES = np.column_stack([COLUMNS["a"], COLUMNS["b"]])


def write_xls(path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("data")
    for column, (name, cells) in enumerate(COLUMNS.items()):
        for row, cell in enumerate([name, *cells]):
            sheet.write(row, column, cell)
    book.save(path)


WRITERS = {
    "t.xlsx": lambda path: pd.DataFrame(COLUMNS).to_excel(
        path, index=False, startrow=3, startcol=2
    ),
    "t.ods": lambda path: pd.DataFrame(COLUMNS).to_excel(path, index=False),
    "t.xls": write_xls,
    "t.parquet": pl.DataFrame(COLUMNS).write_parquet,
    "t.feather": pl.DataFrame(COLUMNS).write_ipc,
}


@pytest.mark.parametrize("name", WRITERS)
def test_formats(read_file, tmp_path, name):
    WRITERS[name](tmp_path / name)
    table = read_file((tmp_path / name).read_bytes(), "wrongly named.csv")
    assert_array_equal(table.values, VALUES)
    assert (table.variables, list(table.samples)) == (("a", "b"), ["p", "q", "r"])


@pytest.mark.parametrize("name", WRITERS)
def test_a_truncated_file_is_named(read_file, tmp_path, name):
    WRITERS[name](tmp_path / name)
    whole = (tmp_path / name).read_bytes()
    with pytest.raises(PcakitError, match=f"{name} is .*damaged"):
        read_file(whole[: len(whole) // 3], name)


def save_table(sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(stream := io.BytesIO())
    return stream.getvalue()


def test_sheets(read_file):
    table = [["a", "b"], [1, 2], [5, 3], [2, 8]]
    book = save_table(
        {"Cover": [["Survey", 2021]], "Data": table, "More": [["c", "d"], *table[1:]]}
    )
    assert "Read sheet 'Data'" in read_file(book).notes[0]
    assert (
        read_file(book, sheet="more").variables == read_file(book, sheet=3).variables == ("c", "d")
    )
    with pytest.raises(PcakitError, match="Cover, Data and More"):
        read_file(book, sheet="Results")


def test_workbook_cells_keep_their_kind(read_file):
    day = datetime.datetime(2024, 1, 31)
    rows = [["code", "day", "ok", "a", "b"], ["007", day, True, 1.234, "1.234"]]
    rows += [["010", day, False, "#DIV/0!", "2,5"], ["123", day, True, "<0,5", 7]]
    table = read_file(save_table({"s": rows}))
    assert_array_equal(table.values, [[1.234, 1234], [np.nan, 2.5], [0.25, 7]])
    assert (table.samples[0], table.metadata["day"][0]) == ("007", "2024-01-31")


def test_a_bad_workbook_cell_is_located(read_file):
    with pytest.raises(PcakitError, match=r"row 5, column 'b': '3x'"):
        read_file(save_table({"s": [[], [], ["a", "b"], [1, 2], [5, "3x"], [2, 8]]}))


def test_size_limits(read_file, monkeypatch):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1000000"] = 1
    book.save(stream := io.BytesIO())
    with pytest.raises(PcakitError, match="stray cell"):
        read_file(stream.getvalue())
    monkeypatch.setattr(sheet_structure, "MAX_EXPANDED_BYTES", 1000)
    with pytest.raises(PcakitError, match="limit for a workbook"):
        read_file(save_table({"s": [["a"], [1]]}))
    monkeypatch.setattr(text_bytes, "_ALLOWED_EXPANDED_BYTES", 1000)
    with pytest.raises(PcakitError, match="limit for a gzip"):
        read_file(text_bytes.gzip.compress(b"1,2\n" * 100_000))


def test_a_zip_archive_is_not_a_workbook(read_file):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr("t.csv", "a,b\n1,2\n")
    with pytest.raises(PcakitError, match="unpack"):
        read_file(stream.getvalue())


def test_array_files_are_mapped(read_file, tmp_path):
    np.save(tmp_path / "t.npy", VALUES.astype(np.float32))
    table = read_file(None, "t.npy")
    assert isinstance(table.values, np.memmap)
    assert (table.values.dtype, table.variables) == (np.float32, None)
    for array in (np.array([[None]]), np.ones(3), np.ones((2, 2), complex)):
        np.save(tmp_path / "bad.npy", array)
        with pytest.raises(PcakitError, match=r"bad\.npy"):
            read_file(None, "bad.npy")


def test_an_index_saved_by_pandas_is_not_a_variable(read_file, tmp_path):
    for name in ("depth", None):
        frame = pd.DataFrame(VALUES, pd.Index([3, 1, 9], name=name), ["a", "b"])
        frame.to_parquet(tmp_path / "t.parquet")
        table = read_file(None, "t.parquet")
        assert (table.variables, list(table.samples)) == (("a", "b"), [3, 1, 9])


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"a,b\n1,2\n5,3\n")))
    files = open_files("-", Options())
    assert_array_equal(files.read().values, next(files.batches(1000)).values)


def test_files_are_matched_by_name(tmp_path):
    (tmp_path / "1.csv").write_text("name,a,b\np,1,BDL\nq,5,8\n")
    (tmp_path / "2.csv").write_text("B;name;a\n3;r;2,5\n")
    (tmp_path / "readme.txt").write_text("Two files.")
    for path in (tmp_path, tmp_path / "*.csv", [tmp_path / "1.csv", tmp_path / "2.csv"]):
        table = open_files(path, Options()).read()
        assert_array_equal(table.values, [[1, 1.5], [5, 8], [2.5, 3]])
        assert list(table.samples) == ["p", "q", "r"]
    for text in ("name,a\ns,1\n", "name,a,b,c\ns,1,2,3\n", "name,a,b\ns,1,2x\n"):
        (tmp_path / "3.csv").write_text(text)
        with pytest.raises(PcakitError, match=r"3\.csv"):
            open_files(tmp_path, Options()).read()


@pytest.mark.parametrize(
    ("name", "message"), [("no.csv", "not exist"), ("*.csv", "no file"), ("", "no table")]
)
def test_paths_that_lead_nowhere(tmp_path, name, message):
    with pytest.raises(PcakitError, match=message):
        open_files(tmp_path / name, Options())


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pl.LazyFrame])
def test_frames_get_the_same_roles(make):
    columns = COLUMNS | {"batch": [1, 1, 2], "c": ["1,5", None, "<1"], "ok": [True, False, True]}
    table = read_frame(make(columns | {"day": [datetime.date(2024, 1, 1)] * 3}), Options())
    assert_array_equal(table.values, np.column_stack([VALUES, [1.5, np.nan, 0.5]]))
    assert (list(table.samples), list(table.metadata)) == (["p", "q", "r"], ["batch", "ok", "day"])
    assert list(table.metadata["batch"][np.array([2, 0])]) == [2, 1]
    assert_array_equal(read_frame(make(COLUMNS), Options(transpose=True)).values, VALUES.T)
    with pytest.raises(PcakitError, match=r"row 2.*'2x'"):
        read_frame(make({"a": ["1", "2x", "3"]}), Options())
    with pytest.raises(PcakitError, match="no columns"):
        read_frame(make({}), Options())
    with pytest.raises(PcakitError, match="no rows"):
        read_frame(make(COLUMNS).head(0), Options())


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.int8])
def test_a_pandas_frame_of_numbers_is_not_copied(dtype):
    values = np.arange(12, dtype=dtype).reshape(3, 4)
    table = read_frame(pd.DataFrame(values, copy=False), Options())
    assert np.shares_memory(table.values, values)
    assert (table.variables, table.samples, table.positions) == (("0", "1", "2", "3"), None, None)


def test_pandas_index_and_nullable_columns():
    frame = pd.DataFrame({"a": pd.array([1, None], "Int64"), "b": [2.5, 3]}, index=[7, 3])
    table = read_frame(frame, Options())
    assert_array_equal(table.values, [[1, 2.5], [np.nan, 3]])
    assert list(table.samples) == [7, 3]


@pytest.mark.parametrize(
    ("name", "unexpected_modules"),
    [("t.csv", "polars pandas"), ("t.xlsx", "pandas pyarrow"), ("t.parquet", "pandas pyarrow")],
)
def test_reading_loads_only_what_it_needs(tmp_path, name, unexpected_modules):
    WRITERS.get(name, pl.DataFrame(COLUMNS).write_csv)(tmp_path / name)
    code = (
        "import sys, pcakit.options as options, pcakit.readers.files as files;"
        "files.open_files(sys.argv[1], options.Options()).read();"
        "assert not set(sys.argv[2:]) & set(sys.modules)"
    )
    subprocess.run(
        [sys.executable, "-c", code, tmp_path / name, *unexpected_modules.split()], check=True
    )
