"""results.xlsx, read back by another library."""

import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from pcakit.reports.workbook import write_workbook


@pytest.mark.parametrize("name", ["variance", "weights", "loadings", "scores", "outliers"])
def test_each_table_is_a_sheet_of_numbers(wine, wine_directory, name):
    sheet = pd.read_excel(wine_directory / "results.xlsx", name, index_col=0, engine="openpyxl")
    pd.testing.assert_frame_equal(sheet, getattr(wine, name), check_names=False, rtol=1e-14)


def test_headers_are_frozen_loadings_shaded_and_charts_native(wine, wine_directory):
    workbook = openpyxl.load_workbook(wine_directory / "results.xlsx")
    assert workbook["scores"].freeze_panes == "B2"
    (shading,) = workbook["loadings"].conditional_formatting
    assert (str(shading.sqref), shading.rules[0].type) == ("B2:D14", "colorScale")
    assert {row[1] for row in workbook["notes"].values} >= {
        *(note.render("flags") for note in wine.notes),
        *wine.findings,
        wine.command,
    }
    with zipfile.ZipFile(wine_directory / "results.xlsx") as parts:
        assert b"<c:barChart>" in parts.read("xl/charts/chart1.xml")
        assert parts.read("xl/charts/chart2.xml").count(b"<c:xVal>") == 3
    data = pd.read_excel(wine_directory / "results.xlsx", "chart data", engine="openpyxl")
    first = data.filter(like="PC1").melt()["value"].dropna()
    assert np.array(first) == pytest.approx(wine.scores["PC1"].to_numpy())


def test_names_are_text_as_typed(markup_directory, markup_names):
    workbook = openpyxl.load_workbook(markup_directory / "results.xlsx")
    for sheet in ("loadings", "scores"):
        assert [cell.value for cell in workbook[sheet]["A"][1:8]] == markup_names
    assert all(cell.data_type != "f" for sheet in workbook for row in sheet.rows for cell in row)


def test_a_long_table_is_left_to_its_csv(dense, tmp_path):
    write_workbook(dense, dense.build_report(), tmp_path / "results.xlsx")
    workbook = openpyxl.load_workbook(tmp_path / "results.xlsx")
    message = workbook["scores"]["A1"].value
    assert "12,000" in message and "scores.csv" in message
    assert message in {row[1] for row in workbook["notes"].values}
    assert workbook["loadings"].max_row == 5
