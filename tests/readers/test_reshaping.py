"""Samples in columns, long form, and a separate table of metadata."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from pcakit.runtime.errors import PcakitError

BY_COLUMN = "Sample,s1,s2,s3\nLabel,ctl,ctl,case\nala,1,2,4\ngly,<1,6,5\nser,9,7,8\n"
LONG = (
    "site,analyte,value,unit,river\np,Fe,1.5,mg,Dee\np,Cu,<2,ug,Dee\n"
    "q,Cu,7,ug,Don\nq,Fe,3,mg,Don\nr,Fe,4,mg,Don\n"
)
DATA = "name,a,b\np,1,2\nq,5,3\nr,2,8\n"


def test_a_label_row_becomes_metadata(read):
    table = read(BY_COLUMN, transpose=True, keep_out=["Label"])
    assert_array_equal(table.values, [[1, 0.5, 9], [2, 6, 7], [4, 5, 8]])
    assert (table.variables, list(table.samples)) == (("ala", "gly", "ser"), ["s1", "s2", "s3"])
    assert list(table.metadata["Label"]) == ["ctl", "ctl", "case"]


@pytest.mark.parametrize(
    "row", ["Label,ctl,ctl,case", "Class,0,0,1", "Diet,oat,rye,oat", "Label,M,F,M"]
)
def test_without_transpose_such_a_row_stops(read, row):
    text = BY_COLUMN.replace("Label,ctl,ctl,case", row)
    with pytest.raises(PcakitError, match="transpose=True"):
        read(text)
    assert read(text, transpose=True).variables == ("ala", "gly", "ser")


def test_shape_alone_never_transposes(read):
    assert read(
        "gene,s1,s2\n" + "".join(f"g{i},{i},{i % 7}\n" for i in range(90))
    ).values.shape == (90, 2)


def test_columns_and_rows_can_be_left_out_around_transposing(read):
    text = "feature,m/z,score,s1,s2,QC1\nf1,101.1,9,1,2,3\nf2,202.2,8,4,6,5\nf3,303.3,7,9,7,8\n"
    table = read(text, transpose=True, exclude="score,QC*,f3")
    assert_array_equal(table.values, [[1, 4], [2, 6]])
    assert "m/z, score and QC1" in " ".join(table.notes)


def test_spectra_in_columns(read):
    table = read("Wavelength (nm);p;q\n400;0,1;0,2\n402;0,3;0,5\n404;0,2;0,9\n", transpose=True)
    assert_array_equal(table.values, [[0.1, 0.3, 0.2], [0.2, 0.5, 0.9]])
    assert (table.positions.tolist(), table.position_unit) == ([400, 402, 404], "nm")


def test_a_bad_cell_is_named_after_transposing(read):
    with pytest.raises(PcakitError, match=r"sample 's2', column 'ser': '7x'"):
        read(BY_COLUMN.replace(",7,", ",7x,"), transpose=True)


@pytest.mark.parametrize(
    "options", [{"long": True, "id": "site"}, {"long_columns": "site,analyte,value"}]
)
def test_long_form(read, options):
    table = read(LONG, **options)
    assert_array_equal(table.values, [[1.5, 1], [3, 7], [4, np.nan]])
    assert (table.variables, table.units) == (("Fe", "Cu"), {"Fe": "mg", "Cu": "ug"})
    assert list(table.metadata["river"]) == ["Dee", "Don", "Don"]


def test_three_columns_need_no_naming(read):
    table = read("who,what,much\n1,a,5\n1,b,6\n2,a,7\n2,b,9\n", long=True)
    assert_array_equal(table.values, [[5, 6], [7, 9]])


def test_repeated_keys_stop_a_pivot(read):
    with pytest.raises(PcakitError, match=r"'r' has more than one value of 'Fe'"):
        read(LONG + "r,Fe,5,mg,Don\n", long_columns="site,analyte,value")


def test_metadata_is_joined_by_name(read, tmp_path):
    (tmp_path / "m.csv").write_text("diet;who;mass\noat;r;1,5\nrye;p;2,5\nrye;z;3\n")
    table = read(DATA, metadata=tmp_path / "m.csv", keep_out=["diet"])
    assert list(table.metadata["diet"]) == ["rye", None, "oat"]
    assert_array_equal(table.metadata["mass"], [2.5, np.nan, 1.5])
    notes = " ".join(table.notes)
    assert "1 sample, such as q" in notes
    assert "m.csv: z" in notes


def test_metadata_of_text_alone_or_from_a_frame(read, tmp_path):
    (tmp_path / "m.tsv").write_text("name\tdiet\nr\toat\nq\trye\np\trye\n")
    frame = pd.DataFrame({"diet": ["oat", "rye", "rye"]}, index=["r", "q", "p"])
    for metadata in (tmp_path / "m.tsv", frame):
        assert list(read(DATA, metadata=metadata).metadata["diet"]) == ["rye", "rye", "oat"]


@pytest.mark.parametrize(
    ("names", "message"), [("xyz", "No column"), ("ppq", "more than one row for p")]
)
def test_metadata_that_cannot_be_joined(read, names, message):
    with pytest.raises(PcakitError, match=message):
        read(DATA, metadata=pd.DataFrame({"name": list(names), "diet": [1, 2, 3]}))


def test_spaces_in_a_sample_sheet_do_not_separate_its_fields(read, tmp_path):
    (tmp_path / "m.csv").write_text("name,kind\np,kind 1\nq,kind 1\nr,kind 2\n")
    table = read(DATA, metadata=tmp_path / "m.csv")
    assert list(table.metadata["kind"]) == ["kind 1", "kind 1", "kind 2"]
