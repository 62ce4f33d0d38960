"""Cells in a column of numbers: each has one right value, or stops the run."""

import pytest
from numpy import nan
from numpy.testing import assert_array_equal

from pcakit.runtime.errors import PcakitError


def build_column(*cells):
    return "name\tx\ty\n" + "".join(f"s{i}\t{cell}\t{i * i}\n" for i, cell in enumerate(cells))


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (("1,5", "2", "-,5"), [1.5, 2, -0.5]),
        (("1,234.5", "2,000", "3"), [1234.5, 2000, 3]),
        (("1.234,5", "2.000", "3"), [1234.5, 2000, 3]),
        (("1,234,567", "2,000", "12,34,567"), [1234567, 2000, 1234567]),
        (("1\u00a0234,5", "2 000", "1’000"), [1234.5, 2000, 1000]),
        (("1.234", "2.345", "3.456"), [1.234, 2.345, 3.456]),
        (("−1.5", "+2", "１２"), [-1.5, 2, 12]),
        (("1E-3", "1.5D+02", "'7"), [0.001, 150, 7]),
        (("12.5%", "3 %", "0"), [12.5, 3, 0]),
        (("$1,200.50", "-$3", "($4.00)"), [1200.5, -3, -4]),
        (("<0.5", "2", "≤ 1"), [0.25, 2, 0.5]),
        (("< 0,5", "2", "3"), [0.25, 2, 3]),
        (("<LOD", "BDL", "4", "0", "6"), [2, 2, 4, 0, 6]),
        (("5.2 kg", "6 kg", "NA"), [5.2, 6, nan]),
        (("5,2 ± 0,1", "6 ± 1", "7±2"), [5.2, 6, 7]),
        ((">100", "2", "3"), [100, 2, 3]),
        (("", "NA", "n/a", "NaN", "..", "#N/A", "#DIV/0!", "1"), [nan] * 7 + [1]),
    ],
)
def test_spellings(read, cells, values):
    assert_array_equal(read(build_column(*cells)).values[:, 0], values)


def test_interpreted_cells_are_counted(read):
    assert "2 cells written like <0.5" in " ".join(read(build_column("<0.5", "2", "<1")).notes)
    assert read(build_column("5%", "2%", "1%")).units == {"x": "%"}


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("12.3x", r"line 4 \('s2'\), column 'x': '12.3x' is not a number"),
        ("inf", r"line 4.*'x'.*not a finite"),
        ("1e999", r"line 4.*not a finite"),
        ("1_000", "not a number"),
        ("10²", "not a number"),
        ("(3)", "not a number"),
        ("5 kg", "not a number"),
        ("TRUE", "not a number"),
        ("2020-03-01", "not a number"),
        ("n.d.", r"below_limit=\['n.d.'\].*na=\['n.d.'\]"),
        ("1,234", r"decimal='point'.*decimal='comma'"),
        ("12%", "different scales"),
        ("-999", r"line 4.*na=\['-999'\].*real=\['-999'\]"),
        ("-9999.0", r"na=\['-9999'\]"),
    ],
)
def test_an_ambiguous_cell_stops_the_run(read, cell, message):
    with pytest.raises(PcakitError, match=message):
        read(build_column("4", "7", cell, "5"))


@pytest.mark.parametrize(
    ("cell", "options", "value"),
    [
        ("n.d.", {"na": "n.d."}, nan),
        ("n.d.", {"below_limit": "N.D."}, 2),
        ("0", {"below_limit": 0}, 2),
        ("1,234", {"decimal": "point"}, 1234),
        ("1,234", {"decimal": ","}, 1.234),
        ("-999.0", {"na": -999}, nan),
        ("-999", {"real": -999}, -999),
    ],
)
def test_the_named_option_settles_it(read, cell, options, value):
    assert_array_equal(
        read(build_column("4", "7", cell, "5"), **options).values[:, 0], [4, 7, value, 5]
    )


def test_minus_999_among_its_like_is_real(read):
    assert read(build_column("-800", "400", "-999", "950")).values[2, 0] == -999


def test_a_column_with_many_faults_is_not_dropped_as_text(read):
    with pytest.raises(PcakitError, match="'trace'"):
        read(build_column("trace", "1.5", "trace", "2.5", "trace"))


def test_points_that_may_be_thousands_stop(read):
    with pytest.raises(PcakitError, match="decimal='comma'"):
        read("a;b\n950;3\n1.234;5\n")
    with pytest.raises(PcakitError, match="Use one mark"):
        read("a;b\n1,5;52.52\n2,5;52.525\n")


@pytest.mark.parametrize(
    ("cells", "values", "phrase"),
    [
        (("14.5 e", "3", ": c", "2.5 bp", "7 d"), [14.5, 3, nan, 2.5, 7], "flag (bp, d and e)"),
        (("14,5*", "3,0 (p)", "2"), [14.5, 3, 2], "flag"),
        (("0.5 U", "3 J", "2"), [0.25, 3, 2], "half that limit"),
        (("950", "1.2K", "3.5M"), [950, 1200, 3.5e6], "multiplied out"),
        (("1,5 Mio.", "2,25 Mrd.", "750 Tsd."), [1.5e6, 2.25e9, 7.5e5], "multiplied out"),
        (("$1.5B", "$750.2M", "-$2.5M"), [1.5e9, 7.502e8, -2.5e6], "multiplied out"),
        (("298.15K", "310.5K", "273.1K"), [298.15, 310.5, 273.1], "x (K)"),
    ],
)
def test_flags_and_magnitudes(read, cells, values, phrase):
    table = read(build_column(*cells))
    assert_array_equal(table.values[:, 0], values)
    assert phrase in " ".join(table.notes)


def test_dashes_where_no_cell_is_zero_get_a_caution(read):
    (caution,) = [
        note for note in read(build_column("–", "1", "7")).notes if note.kind == "caution"
    ]
    assert_array_equal(read(None, **caution.remedies[0]).values[:, 0], [0, 1, 7])
    for cells in (("-", "0", "7"), ("-", "170", "185")):
        assert "caution" not in [note.kind for note in read(build_column(*cells)).notes]


def test_ordered_answers(read):
    levels = ["None", "Some", "A lot"]
    content = build_column("some", "None", "", "A lot", "Some")
    assert_array_equal(read(content, ordinal_levels=levels).values[:, 0], [2, 1, nan, 3, 2])
    with pytest.raises(PcakitError, match="'Unsure' is not one of") as raised:
        read(content + "s5\tUnsure\t3\n", ordinal_levels=levels)
    assert raised.value.remedies[0] == {"na": ["Unsure"]}
    with pytest.raises(PcakitError, match="No column"):
        read(content, ordinal_levels="low,high")


def test_censored_cells_are_marked(read):
    table = read(build_column("<0.5", "2", "BDL", ">9"))
    assert_array_equal(table.below_limit_masks["x"], [True, False, True, False])
    assert_array_equal(table.above_limit_masks["x"], [False, False, False, True])


def test_real_takes_only_numbers(read_file):
    with pytest.raises(PcakitError, match="expected a number"):
        read_file(build_column("-", "1", "7"), real="-")
