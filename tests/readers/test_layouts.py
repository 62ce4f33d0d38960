"""One small table, saved in many ways, always reads the same."""

import gzip

import pytest
from numpy.testing import assert_array_equal

from pcakit.runtime.errors import PcakitError

HEAD = "name,a,b\n"
BODY = "p,1.5,20\nq,2.5,10\nr,4,35\n"
CLEAN = HEAD + BODY
VALUES = [[1.5, 20], [2.5, 10], [4, 35]]
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")

SAME = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "doubled line ends": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.strip(),
    "bom": "\ufeff" + CLEAN,
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "semicolons": SEMICOLONS,
    "sep line": "sep=;\n" + SEMICOLONS,
    "pipes": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " "),
    "aligned": "  " + CLEAN.replace(",", " \t  "),
    "spaces and decimal commas": SEMICOLONS.replace(";", " "),
    "padded": CLEAN.replace(",", " , "),
    "quoted": '"name","a","b"\n"p","1,5","20"\n"q","2,5","10"\n"r" , "4","35"\n',
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "trailing separators below the header": HEAD + BODY.replace("\n", ",\n"),
    "blank first column": ",name,a,b\n,p,1.5,20\n,q,2.5,10\n,r,4,35\n",
    "blank rows": "\n\n" + HEAD + "\np,1.5,20\n,,\nq,2.5,10\n  \nr,4,35\n\n,,\n",
    "markdown": "|name|a|b|\n|---|--:|---|\n|p|1.5|20|\n|q|2.5|10|\n|r|4|35|\n",
    "title": "Water survey, spring\n\n" + CLEAN,
    "padded title": "Survey,,\n" + CLEAN,
    "export details": "Operator,Ann\nSamples,3\nGain,1.5\n" + CLEAN,
    "details with a year": "Survey,2021,4\n\n" + CLEAN,
    "comments": '# 5" pipe\n# a, b, c\n' + HEAD + "p,1.5,20\n# lunch\nq,2.5,10\nr,4,35\n# end\n",
    "header as a comment": "# made today\n# " + CLEAN,
    "group row": ",Metals,\n" + CLEAN,
    "units": HEAD + ",mg/L,mm\n" + BODY,
    "labelled units": HEAD + "unit,[s],-\n" + BODY,
    "unknown units": HEAD + ",apples,pears\n" + BODY,
    "dashes for units": HEAD + ",-,-\n" + BODY,
    "header again": HEAD + "p,1.5,20\n" + HEAD + "q,2.5,10\nr,4,35\n",
    "about the variables": HEAD + "Method,ICP,ICP\nUnits,g,g\nLOD,0.1,0.5\n" + BODY,
    "described total": CLEAN + "All sites,8,65\n",
    "mean and error": CLEAN + "Mean ± SD,2.7 ± 1.3,22 ± 13\n",
    "total": CLEAN + "Total,8,65\n",
    "unnamed total": CLEAN + ",8,65\n",
    "statistics": CLEAN + "Mean,2.67,21.7\nSD,1.26,12.6\nn,3,3\n",
    "extremes": CLEAN + "Min,1.5,10\nMax,4,35\n",
    "source": CLEAN + "Source: Smith, 2020\n",
    "total and notes": CLEAN + "TOTAL,8,65\n\n* estimated,,\nAll values are dry weights,,\n",
    "old end of file": CLEAN + "\x1a",
}


@pytest.mark.parametrize("form", SAME)
def test_every_form_reads_the_same(read, form):
    table = read(SAME[form])
    assert_array_equal(table.values, VALUES)
    assert table.variables == ("a", "b")
    assert list(table.samples) == ["p", "q", "r"]
    assert not table.metadata


@pytest.mark.parametrize(
    ("form", "words"),
    [
        ("title", "Water survey"),
        ("statistics", "'Mean', 'SD' and 'n'"),
        ("source", "Source: Smith"),
        ("header again", "line 3"),
        ("units", "units"),
    ],
)
def test_what_is_set_aside_is_named(read, form, words):
    assert words in " ".join(read(SAME[form]).notes)


def test_units_are_kept(read):
    assert read("a,b\nmg/L,(mm)\n1,2\n3,5\n").units == {"a": "mg/L", "b": "mm"}


@pytest.mark.parametrize("name", ["Müller", "Ærø µg", "José’s"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encodings_that_excel_writes(read, name, encoding):
    assert next(iter(read(CLEAN.replace("p", name).encode(encoding)).samples)) == name


def test_another_encoding_can_be_named(read):
    table = read(CLEAN.replace("p", "Проба").encode("cp1251"), encoding="cp1251")
    assert next(iter(table.samples)) == "Проба"


@pytest.mark.parametrize("last", ["SD", "Max", "Notes Creek", "#7"])
def test_a_last_sample_with_an_unlucky_name_stays(read, last):
    assert len(read(CLEAN + f"{last},3,7\n").values) == 4


def test_a_rating_is_not_a_summary(read):
    assert len(read("rating,a,b\nAverage,1,2\nGood,5,3\nAverage,2,9\n").values) == 3


def test_a_summary_among_the_data_is_a_caution(read):
    table = read(HEAD + "p,1,2\nq,2,5\nSubtotal,3,7\nr,4,1\n")
    assert [note.kind for note in table.notes if "Subtotal" in note] == ["caution"]


def test_layout_overrides(read):
    assert len(read(SAME["total"], footer=0).values) == 4
    assert len(read(CLEAN, footer=1).values) == 2
    assert_array_equal(read(CLEAN, first_line=3).values, VALUES[1:])
    assert read("5,3\n1,2\n4,7\n", header=1).variables == ("5", "3")
    assert len(read("0,1,2\n.5,.1,.7\n.3,.9,.2\n", header=False).values) == 3
    assert_array_equal(read(CLEAN.replace(",", "~"), separator="~").values, VALUES)


@pytest.mark.parametrize(
    "text",
    [
        "1,2,3\n4,5,6\n7,8,10\n",
        "5.1,3.5,1.4\n4.9,3.0,1.4\n4.7,3.2,1.3\n",
        "a,1,2,3\nb,4,6,5\nc,9,1,1\n",
        "1,,\n4,5,6\n7,8,10\n",
        "# typed in by Ann\n1 2 3\n4 5 6\n7 8 10\n",
        "5.1,3.5,1.4,0.2,setosa\n4.9,3,1.4,0.2,setosa\n7,3.2,4.7,1.4,versicolor\n",
    ],
)
def test_without_a_header_no_row_is_lost(read, text):
    table = read(text)
    assert (len(table.values), table.variables) == (3, None)


@pytest.mark.parametrize(
    ("header", "start", "positions", "unit"),
    [
        ("900,902,904", "", [900, 902, 904], ""),
        ("4000.5,3998.5,3996.5", "", [4000.5, 3998.5, 3996.5], ""),
        (",900,902,904", "s{},", [900, 902, 904], ""),
        ("wine,900 nm,902 nm,904 nm", "s{},", [900, 902, 904], "nm"),
        ("Sample,12,15,40", "{},", [12, 15, 40], ""),
        ("firm,2000,2005,2012", "s{},", [2000, 2005, 2012], ""),
        ("0,1,2", "", None, ""),
        (",0,1,2", "{},", None, ""),
    ],
)
def test_a_header_of_numbers(read, header, start, positions, unit):
    rows = ["0.5,0.1,0.7", "0.3,0.9,0.2", "0.4,0.2,0.8"]
    table = read("\n".join([header, *(start.format(i) + row for i, row in enumerate(rows))]))
    assert table.values.shape == (3, 3)
    assert (None if table.positions is None else table.positions.tolist()) == positions
    assert table.position_unit == unit


def test_two_header_rows_are_joined(read):
    names = ("left len", "left wid", "right len", "right wid")
    assert read("leaf,left,,right,\n,len,wid,len,wid\np,1,2,3,4\nq,5,3,1,7\n").variables == names
    table = read(",left,left,right,right\n,len,wid,len,wid\nleaf,,,,\np,1,2,3,4\nq,5,3,1,7\n")
    assert (table.variables, list(table.samples)) == (names, ["p", "q"])


@pytest.mark.parametrize(
    "text", ["a b\np 1.5 20\nq 2.5 10\nr 4 35\n", '"a" "b"\n"1" 1.5 20\n"2" 2.5 10\n"3" 4 35\n']
)
def test_r_row_names(read, text):
    table = read(text)
    assert_array_equal(table.values, VALUES)
    assert table.variables == ("a", "b")


def test_a_short_header_over_numbers_stops(read):
    text = "a,b\n7,1.5,20\n8,2.5,10\n9,4,35\n"
    with pytest.raises(PcakitError, match=r"row_names='yes'.*row_names='no'"):
        read(text)
    assert_array_equal(read(text, row_names=True).values, VALUES)
    assert read(text, row_names="no").variables == ("a", "b", "column 3")


def test_a_remark_column_may_be_left_off(read):
    table = read("name,a,b,remark\np,1.5,20\nq,2.5,10,leaked\nr,4,35\n")
    assert_array_equal(table.values, VALUES)
    assert list(table.metadata["remark"]) == [None, "leaked", None]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        (HEAD, "no rows"),
        (CLEAN + "s,1", r"line 5.*2 fields.*short_rows=True"),
        (CLEAN + "s,1,2,3\nt,1,2\n", r"line 5.*4 fields"),
        (HEAD + '"p,1,2\nq,3,4\n"r,5,6\n', r"line 2.*quotation"),
        ("x,y\nup,down\nleft,right\n", "no column of measurements"),
        ('{"a": [1, 2]}', "not a table"),
        (bytes(range(256)) * 4, "encoding="),
        (gzip.compress(CLEAN.encode())[:-9], "damaged gzip"),
    ],
)
def test_refusals_name_the_cause(read, text, message):
    with pytest.raises(PcakitError, match=message):
        read(text)
