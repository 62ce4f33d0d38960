"""Which columns are analysed, and the options that choose them."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from pcakit.options import Options
from pcakit.readers.files import open_files
from pcakit.runtime.errors import PcakitError

TABLE = 'id,kind,a,b1,b2,"c, total"\n11,x,1,2,3,4\n12,y,5,7,6,9\n13,x,2,1,8,3\n'


def build_text(name, cells):
    return f"{name},u,v\n" + "".join(f"{cell},{i * i}.5,{7 - i}\n" for i, cell in enumerate(cells))


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        *[(name, (1, 2, 3, 4)) for name in ("", "id", "Sample No", "No.", "#", "Unnamed: 0")],
        *[(name, (907, 15, 33, 8)) for name in ("patient_id", "SampleID", "Probe", "Échantillon")],
        *[(name, (0, 1, 1, 0)) for name in ("label", "Class", "batch", "sex", "target")],
        ("lot", ("001", "014", "120", "007")),
        ("date", (20240101, 20240102, 20240105, 20240107)),
        ("when", ("01.02.2024", "02.02.2024", "03.02.2024", "04.02.2024")),
        ("alive", ("TRUE", "FALSE", "TRUE", "TRUE")),
        ("vial", (101, 102, "QC1", "QC2")),
        ("state", ("ND", "NY", "NA", "SD")),
    ],
)
def test_identifiers_are_set_aside_with_a_note(read, name, cells):
    table = read(build_text(name, cells))
    assert table.variables == ("u", "v")
    assert name in " ".join(table.notes)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        *[(name, (1, 2, 3, 4)) for name in ("x", "X", "age", "n", "time", "dose", "acid")],
        ("Year", (1947, 1948, 1949, 1950)),
        ("NO", (12, 30, 41, 77)),
        ("ID", (2.5, 3.1, 2.7, 4)),
        ("Na", (140, 135, 142, 139)),
        ("atomic number", (1, 2, 3, 4)),
        ("refractive index", (1, 2, 1, 2)),
        ("species", (14, 31, 14, 31)),
    ],
)
def test_measurements_stay(read, name, cells):
    assert read(build_text(name, cells)).variables == (name, "u", "v")


def test_a_long_count_under_a_symbol_is_a_caution(read):
    table = read(build_text("t", range(1, 31)))
    assert [note.kind for note in table.notes if note.remedies == ({"id": ["t"]},)] == ["caution"]


def test_a_name_is_preferred_to_a_saved_index(read):
    table = read(",town,a,b\n0,Ayr,1,2\n1,Ely,5,3\n")
    assert (table.sample_heading, list(table.samples)) == ("town", ["Ayr", "Ely"])


def test_repeats_are_numbered(read):
    table = read("name,a,b,a\np,1,2,3\nq,4,6,5\np,9,7,8\n")
    assert table.variables == ("a", "b", "a (2)")
    assert list(table.samples) == ["p", "q", "p (2)"]
    assert sum("Repeated" in note for note in table.notes) == 2


@pytest.mark.parametrize(
    ("options", "variables"),
    [
        ({"columns": "a,b2"}, ("a", "b2")),
        ({"columns": "id:b1"}, ("a", "b1")),
        ({"columns": ["B1:"]}, ("b1", "b2", "c, total")),
        ({"columns": ["id", "a"]}, ("id", "a")),
        ({"exclude": "b*"}, ("a", "c, total")),
        ({"exclude": "c, total"}, ("a", "b1", "b2")),
        ({"numeric": "id", "exclude": "b1:b2"}, ("id", "a", "c, total")),
        ({"id": "a"}, ("b1", "b2", "c, total")),
    ],
)
def test_choosing_columns(read, options, variables):
    assert read(TABLE, **options).variables == variables


def test_excluded_columns_are_metadata_whatever_they_hold(read):
    table = read("a,b,c,d\n1,2,3,4\n5,7,6.1x,9\n2,1,8,3\n", exclude="c:d")
    assert list(table.metadata["c"]) == ["3", "6.1x", "8"]
    assert_array_equal(table.metadata["d"], [4, 9, 3])


def test_truth_values_can_be_analysed(read):
    table = read(build_text("alive", ("TRUE", "false", "")), numeric="alive")
    assert_array_equal(table.values[:, 0], [1, 0, np.nan])


def test_labels_with_units_are_analysed_only_on_request(read):
    text = "a,b,time\n1,2,0h\n5,3,4h\n2,8,4h\n"
    assert read(text).variables == ("a", "b")
    assert_array_equal(read(text, numeric="time").values[:, 2], [0, 4, 4])
    with pytest.raises(PcakitError, match="different scales"):
        read(text + "1,1,2d\n", numeric="time")


def test_an_unknown_column_is_named_with_a_guess(read):
    with pytest.raises(PcakitError, match=r"'knd'.*Did you mean 'kind'.*exclude="):
        read(TABLE, exclude="knd")
    with pytest.raises(PcakitError, match="'yield'"):
        read(TABLE, keep_out=["yield"])


def test_kept_out_columns(read):
    table = read(
        "y;g;a;b\n1,5;0;1;2\n<1;10;5;3\nNA;none;2;8\n3;0;1;1\n2;10;4;4\n", keep_out=["y", "g"]
    )
    assert table.variables == ("a", "b")
    assert_array_equal(table.metadata["y"], [1.5, 0.5, np.nan, 3, 2])
    assert list(table.metadata["g"]) == ["0", "10", "none", "0", "10"]
    with pytest.raises(PcakitError, match=r"2\.x"):
        read("y,a,b\n1.5,1,2\n2.x,5,3\n3.5,2,8\n", keep_out=["y"])


def test_new_rows_are_matched_by_name(read):
    table = read("b,extra,id,A\n2,0,7,1\n", variables=["a", "b", "id"], exclude="gone")
    assert_array_equal(table.values, [[1, 2, 7]])
    assert (table.variables, list(table.metadata)) == (("a", "b", "id"), ["extra"])
    assert_array_equal(read("a,b\n,2\n", variables=["a", "b"]).values, [[np.nan, 2]])
    assert_array_equal(read("3,4\n", variables=["a", "b"]).values, [[3, 4]])
    assert_array_equal(read("902,900\n.5,.2\n", variables=["900", "902"]).values, [[0.2, 0.5]])
    with pytest.raises(PcakitError, match="no column 'b'"):
        read("a,c\n1,2\n", variables=["a", "b"])
    with pytest.raises(PcakitError, match="3 columns"):
        read("1,5,2\n", variables=["a", "b"])


@pytest.mark.parametrize(
    ("name", "others"),
    [
        ("usarrests", ()),
        ("iris", ()),
        ("longley", ("Employed",)),
        ("airquality", ()),
        ("decathlon", ("Rank", "Points")),
        ("gasoline", ("octane",)),
        ("sacurine", ("age", "bmi")),
        ("metabolite_complete", ()),
        ("amino_acids", ("pKx",)),
        ("worldbank_2009", ()),
    ],
)
def test_reference_tables_have_the_variables_that_r_used(reference, name, others):
    used = json.loads((reference / f"{name}.json").read_text("utf-8"))["prcomp"]["standard"]
    table = open_files(reference / f"{name}.csv", Options(exclude=others)).read()
    assert list(table.variables) == used["variables"]
    assert set(map(str, used["samples"])) <= set(table.samples)


def test_a_stray_variable_beside_a_spectrum(reference):
    table = open_files(reference / "gasoline.csv", Options()).read()
    assert_array_equal(table.positions[:3], [np.nan, 900, 902])
    assert any(
        "octane" in note and note.remedies == ({"exclude": ["octane"]},) for note in table.notes
    )


@pytest.mark.parametrize("keep_out", [(), ["g"]])
def test_groups_keep_their_spelling(read, keep_out):
    groups = ["1.1", "1.10", "1.2", "1.1", "1.10", "1.2"]
    assert list(read(build_text("g", groups), keep_out=keep_out).metadata["g"]) == groups


def test_several_columns_name_a_sample_together(read):
    sheet = pd.DataFrame({"year": [2021, 2020], "country": ["NO", "NO"], "rule": ["b", "a"]})
    content = "country,year,a,b\nNO,2020,1,2\nNO,2021,5,3\nSE,2020,2,8\n"
    table = read(content, id="country,year", metadata=sheet)
    assert (table.variables, table.id_columns) == (("a", "b"), ("country", "year"))
    assert list(table.samples) == ["NO 2020", "NO 2021", "SE 2020"]
    assert list(table.metadata["rule"]) == ["a", "b", None]


def test_wells_join_as_text(read, tmp_path):
    wells = [f"1{row}{number}" for row in "DE" for number in range(1, 13)]
    sheet = "".join(f"{well},group {well}\n" for well in wells)
    (tmp_path / "m.csv").write_text(f"well,kind\n{sheet}")
    table = read(build_text("well", wells), metadata=tmp_path / "m.csv")
    assert list(table.metadata["kind"]) == [f"group {well}" for well in wells]


def test_categories_are_handed_over_as_written(read):
    content = (
        "name,tea,code,day,a\np,black,01,2024-01-01,1\nq,NA,1,2024-01-01,5\nr,None,2,2024-01-02,2\n"
    )
    table = read(content, categorical="all")
    assert (table.categorical, list(table.metadata["tea"])) == (("tea",), ["black", None, "None"])
    table = read(content, categorical="code", exclude="a")
    assert (table.values.shape, list(table.metadata["code"])) == ((3, 0), ["01", "1", "2"])
