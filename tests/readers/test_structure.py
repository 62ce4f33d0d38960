"""Rows and columns that are not samples and measurements are recognized in any language."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pcakit.options import Options
from pcakit.readers.formats import text
from pcakit.readers.frames import read_frame
from pcakit.runtime.errors import PcakitError

ROW_COUNT = 24
VALUES = np.random.default_rng(5).lognormal(3, 0.5, (ROW_COUNT, 4)).round(2)
NAMES = ("Eisen", "Kupfer", "Zink", "Blei")
FRAME = pd.DataFrame(VALUES, columns=NAMES)
LABELS = [f"P{row:02}" for row in range(ROW_COUNT)]
DATES = pd.date_range("2020-01-01", periods=ROW_COUNT, freq="MS")


def build_csv(rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def label_rows(labels, values=VALUES):
    return [[label, *row] for label, row in zip(labels, values, strict=True)]


def get_cautions(table):
    return [note for note in table.notes if note.kind == "caution"]


@pytest.mark.parametrize(
    "columns",
    [
        {"Reihenfolge": np.random.default_rng(1).permutation(ROW_COUNT) + 1},
        {"Messung": np.delete(np.arange(700, 728), [3, 9, 10, 20])},
        {"Tiefe": np.arange(ROW_COUNT) * 2.5},
        {"Dauer": np.arange(ROW_COUNT) + np.random.default_rng(1).uniform(0, 0.3, ROW_COUNT)},
        {"Zeitpunkt": 45_100.25 + np.arange(ROW_COUNT) ** 2 / 7},
        {"año": np.repeat([2019, 2020, 2021], [7, 12, 5])},
        {"Jahr": np.arange(1990, 1990 + ROW_COUNT)},
        {"Tag": 45_000 + 7 * np.arange(ROW_COUNT)},
        {"mes": DATES.strftime("%Y%m").astype(int)},
        {"Zeit": 1_700_000_000 + np.arange(ROW_COUNT) ** 2},
        {"bloque": np.repeat([1, 2, 3, 4], 6), "dosis": np.tile([1, 2, 3], 8)},
        {"Prüfer": np.repeat([1, 2, 3], 8)},
    ],
    ids=lambda columns: next(iter(columns)),
)
def test_a_column_that_is_not_a_measurement_is_set_aside(read, columns):
    frame = pd.concat([pd.DataFrame(columns), FRAME], axis=1)
    for table in (read(frame.to_csv(index=False)), read_frame(frame, Options())):
        assert table.variables == NAMES
        assert all(name in " ".join(table.notes) for name in columns)
    assert read(None, numeric=list(columns)).variables == (*columns, *NAMES)


def test_ranks_and_ratings_stay_variables(read_file):
    rng = np.random.default_rng(2)
    ranks = np.column_stack([rng.permutation(12) + 1 for _ in NAMES])
    presences = np.column_stack([[0, 1] * 6, [0, 0, 1, 1] * 3, *rng.integers(0, 2, (2, 12))])
    for values in (ranks, presences):
        assert_array_equal(read_file(build_csv([NAMES, *values])).values, values)


def test_crossed_codes_after_the_measurements_get_a_caution(read_file):
    frame = FRAME.assign(Ofen=np.repeat([1, 2], 12), Lage=np.tile([1, 2, 3], 8))
    (caution,) = get_cautions(read_file(frame.to_csv(index=False)))
    assert read_file(None, **caution.remedies[0]).variables == NAMES


def test_the_remedy_for_shared_answers_removes_their_caution(read_file):
    sides = ["left", "right", "neither"]
    frame = FRAME.assign(clap=np.repeat(sides, 8), fold=np.tile(sides, 8))
    (caution,) = get_cautions(read_file(frame.to_csv(index=False)))
    table = read_file(None, **caution.remedies[0])
    assert table.categorical == ("clap", "fold") and not get_cautions(table)


def test_class_codes_beside_a_spectrum_are_metadata(read_file):
    frame = pd.DataFrame(np.tile(VALUES, 3), columns=[f"{400 + 2 * j} nm" for j in range(12)])
    frame["Sorte"] = [2, 1, 1, 3, 1, 2] * 4
    assert list(read_file(frame.to_csv(index=False)).metadata) == ["Sorte"]


@pytest.mark.parametrize(
    "heading", ["{} Fehler", "incertitude {}", "{}_sd", "{} ±2σ", "±", "", "Погрешность", "{} RSD%"]
)
def test_uncertainties_are_set_aside(read, heading):
    header = [cell for name in NAMES for cell in (name, heading.format(name))]
    errors = (VALUES * 0.04 + VALUES[::-1] * 0.01).round(3)
    rows = np.dstack([VALUES, errors]).reshape(ROW_COUNT, -1)
    assert_array_equal(
        read(build_csv([["Probe", *header], *label_rows(LABELS, rows)])).values, VALUES
    )


def test_uncertainties_in_a_block_are_set_aside():
    frame = pd.concat([FRAME, (FRAME * 0.05).add_suffix(" error")], axis=1)
    assert read_frame(frame, Options()).variables == NAMES


@pytest.mark.parametrize(
    "names",
    [
        ("people male", "deaths male", "people female", "deaths female"),
        ("As", "Se", "Th", "U"),
        ("mean radius", "texture error", "worst radius", "radius error"),
    ],
)
def test_small_measurements_are_not_uncertainties(read_file, names):
    assert read_file(build_csv([names, *(VALUES * [100, 1, 100, 1]).round(2)])).variables == names


@pytest.mark.parametrize(("kind", "position"), [("sum", 0), ("mean", 4)])
def test_a_rounded_summary_column_gets_a_caution(read_file, kind, position):
    frame = FRAME.copy()
    frame.insert(position, "Ergebnis", getattr(FRAME, kind)(axis=1).round(1))
    (caution,) = get_cautions(read_file(frame.to_csv(index=False)))
    assert f"their {kind}" in caution
    assert caution.remedies == ({"exclude": ["Ergebnis"]},)


@pytest.mark.parametrize("is_above", [False, True])
@pytest.mark.parametrize("summarize", [np.sum, np.mean])
def test_subtotals_are_set_aside(read, summarize, is_above):
    rows = []
    for group in np.split(np.arange(ROW_COUNT), [5, 7, 16]):
        members = label_rows(np.take(LABELS, group), VALUES[group])
        subtotal = [[f"Razem {group[0]}", *summarize(VALUES[group], axis=0).round(1)]]
        rows += subtotal + members if is_above else members + subtotal
    total = [["Ogółem", *VALUES.sum(axis=0).round(1)]]
    table = read(build_csv([["gmina", *NAMES], *(total + rows if is_above else rows + total)]))
    assert_array_equal(table.values, VALUES)
    assert "Ogółem" in table.notes[-1]
    assert "Ogółem" not in table.notes[-1].redacted
    assert len(read(None, footer=0).values) == ROW_COUNT + 5


@pytest.mark.parametrize("decimals", [1, 4])
@pytest.mark.parametrize("names", [["mean"], ["min", "median", "mean", "std", "max", "count"]])
def test_statistics_below_the_table_are_set_aside_under_any_label(read, names, decimals):
    rows = [[f"rivi {name[::-1]}", *FRAME.agg(name).round(decimals)] for name in names]
    table = read(build_csv([["näyte", *NAMES], *label_rows(LABELS), *rows]))
    assert_array_equal(table.values, VALUES)


def test_the_centre_point_of_a_design_is_a_sample(read_file):
    corners = np.array(list(product([10.25, 80.75], [1.125, 9.375], [200.5, 900.5])))
    points = np.vstack([corners, corners.mean(axis=0)])
    table = read_file(build_csv([["run", *NAMES[:3]], *label_rows(LABELS[:9], points)]))
    assert_array_equal(table.values, points)


def test_coded_factors_are_set_aside_and_crossed_doses_get_a_caution(read_file):
    design = list(product([-1, 1], [0, 50, 100], [-1, 1], [0, 1]))
    rows = [[*factors[:3], *row] for factors, row in zip(design, VALUES, strict=True)]
    table = read_file(build_csv([["Druck", "Dosis", "Zeit", *NAMES], *rows]))
    assert table.variables == ("Dosis", *NAMES)
    assert [note.remedies for note in get_cautions(table)] == [({"exclude": ["Dosis"]},)]


@pytest.mark.parametrize(("is_sorted", "column_count"), [(False, 4), (True, 3)])
def test_a_first_column_with_units_names_the_samples_only_in_order(read, is_sorted, column_count):
    first = np.sort(VALUES[:, 0]) if is_sorted else VALUES[:, 0]
    table = read(build_csv([NAMES, *label_rows([f"{x} g" for x in first], VALUES[:, 1:])]))
    assert_array_equal(table.values, VALUES[:, -column_count:])


@pytest.mark.parametrize("mark", ["¹", "²⁾", " [12]"])
def test_a_numbered_footnote_is_a_flag(read, mark):
    rows = label_rows(LABELS)
    rows[3][2] = f"{rows[3][2]}{mark}"
    assert_array_equal(read(build_csv([["Land", *NAMES], *rows])).values, VALUES)


def test_a_covariance_matrix_without_row_labels_stops(read_file):
    with pytest.raises(PcakitError, match="covariance matrix"):
        read_file(FRAME.cov().round(3).to_csv(index=False))


def test_long_form_may_have_codes_for_its_variables(read_with_remedy):
    values = VALUES[:12] * [1, 100, 10_000, 1_000_000]
    keys = product(["Chile", "Peru", "Cuba", "Fiji"], [2019, 2020, 2021], range(101, 105))
    rows = [[*key, value] for key, value in zip(keys, values.ravel(), strict=True)]
    _, table = read_with_remedy(build_csv([["Land", "Jahr", "Code", "Wert"], *rows]))
    assert_allclose(table.values, values)


@pytest.mark.parametrize(
    "row", [["Keskiarvo", *FRAME.mean().round(2)], [1, 2, 3, 4, 5], ["A", 1, 2, 3, 4]]
)
def test_a_mean_or_column_numbers_under_the_header_are_set_aside(read, row):
    assert_array_equal(
        read(build_csv([["Регион", *NAMES], row, *label_rows(LABELS)])).values, VALUES
    )


@pytest.mark.parametrize(("share", "column_count"), [([0.05] * 4, 4), ([0.01, 0.4, 0.05, 0.1], 8)])
@pytest.mark.parametrize("is_block", [False, True])
def test_a_recurring_word_marks_uncertainties_if_their_shares_are_alike(
    read_file, is_block, share, column_count
):
    values = FRAME if is_block else FRAME.add_suffix(" Wert")
    frame = pd.concat([values, (FRAME * share).round(3).add_suffix(" Stabw")], axis=1)
    frame = frame if is_block else frame.iloc[:, [0, 4, 1, 5, 2, 6, 3, 7]]
    for table in (read_file(frame.to_csv(index=False)), read_frame(frame, Options())):
        assert len(table.variables) == column_count


def test_a_first_column_of_sorted_measurements_is_a_variable(read_file):
    assert read_file(FRAME.sort_values("Eisen").to_csv(index=False)).variables == NAMES


def test_a_stacked_table_may_have_other_columns_and_sodium(read_with_remedy):
    first = [["Tabelle A"], ["Probe", *NAMES], *label_rows(LABELS)]
    second = [["Tabelle B"], ["Probe", "Na", "K"], *label_rows(LABELS, VALUES[:, :2])]
    remedy, table = read_with_remedy(build_csv([*first, [], *second]))
    assert (remedy, table.variables) == ({"table": 1}, NAMES)


def test_long_form_may_have_codes_and_uncertainties(read_with_remedy):
    values = VALUES[:6] * [1, 100, 10_000, 1_000_000]
    keys = product(enumerate(LABELS[:6]), NAMES)
    rows = [
        [7 * number + 3, site, name, value, value / 20]
        for ((number, site), name), value in zip(keys, values.ravel(), strict=True)
    ]
    _, table = read_with_remedy(
        build_csv([["Kode sted", "Sted", "Stoff", "Verdi", "Usikk"], *rows])
    )
    assert_allclose(table.values, values)


def test_a_long_yearly_series_is_not_a_spectrum(read_file):
    years = np.arange(1750, 2020)
    curves = np.outer(np.exp(years / 100 - 17), [1.5, 2.5, 3.5, 4.5]).round(3)
    assert read_file(build_csv([["year", *NAMES], *label_rows(years, curves)])).variables == NAMES


def test_a_frame_keeps_its_subtotals_with_a_caution():
    parts = [FRAME[:12], FRAME[:12].sum().to_frame().T, FRAME[12:], FRAME[12:].sum().to_frame().T]
    frame = pd.concat(parts, ignore_index=True).assign(name=[*LABELS[:12], "Σ", *LABELS[12:], "Σ"])
    table = read_frame(frame, Options())
    assert len(table.values) == ROW_COUNT + 2
    assert "2 rows with the sum" in get_cautions(table)[0]


@pytest.mark.parametrize("mean", [0.3, 3, 300])
def test_counts_are_not_taken_for_subtotals(read_file, mean):
    rng = np.random.default_rng(3)
    for row_count in (6, 12, 50) * 5:
        counts = rng.negative_binomial(1, 1 / (1 + mean), (row_count, 8))
        content = build_csv([[f"v{j}" for j in range(8)], *counts])
        assert_array_equal(read_file(content).values, counts)


@pytest.mark.parametrize("date_format", ["%d.%m.%Y", "%Y-%m", "%Y%m", "%b %Y"])
@pytest.mark.parametrize("position", [0, ROW_COUNT])
def test_a_word_among_dates_is_not_a_sample(read, date_format, position):
    rows = label_rows(DATES.strftime(date_format))
    rows.insert(position, ["Gewicht", 5, 2, 1.5, 4])
    assert_array_equal(read(build_csv([["Monat", *NAMES], *rows])).values, VALUES)


def test_a_block_of_descriptors_ends_with_the_header(read):
    block = [
        ["Titre", *(f"Série {name}" for name in NAMES)],
        ["Unité", *["mg/L"] * 4],
        ["Puissance", *[0] * 4],
        ["Période", *NAMES],
    ]
    table = read(build_csv(block + label_rows(DATES.strftime("%Y-%m"))))
    assert_array_equal(table.values, VALUES)
    assert (table.variables, table.units["Zink"]) == (NAMES, "mg/L")


def test_a_header_of_unordered_masses_is_not_a_sample(read):
    header = ["muestra", 512.3071, 188.0706, 733.5622, 301.1412]
    assert_array_equal(read(build_csv([header, *label_rows(LABELS)])).values, VALUES)


@pytest.mark.parametrize(
    ("header", "divider"),
    [(NAMES, "\nTableau B\n"), (NAMES, "\n"), ((2001, 2002, 2003, 2004), "\nTableau B,,,,\n")],
)
def test_stacked_tables_stop(read, header, divider):
    tables = [build_csv([["pays", *header], *label_rows(LABELS, VALUES * k)]) for k in (1, 2)]
    with pytest.raises(PcakitError, match="several tables") as raised:
        read(divider.join(tables))
    assert raised.value.remedies == ({"table": 1}, {"table": 2})
    assert_array_equal(read(None, table=1).values, VALUES)
    assert_array_equal(read(None, table=2).values, VALUES * 2)
    with pytest.raises(PcakitError, match="no table 3"):
        read(None, table=3)


def test_a_table_in_the_middle_of_a_large_file_stops(read_with_remedy, monkeypatch):
    monkeypatch.setattr(text, "MAX_SMALL_FILE_BYTES", 0)
    monkeypatch.setattr(text, "_END_BYTES", 300)
    table = build_csv([["pays", *NAMES], *label_rows(LABELS)])
    assert_array_equal(read_with_remedy(f"{table}\nTableau B\n{table}")[1].values, VALUES)


def test_more_samples_under_a_repeated_header_are_one_table(read):
    parts = [build_csv([["pays", *NAMES], *label_rows(LABELS)[i : i + 12]]) for i in (0, 12)]
    assert_array_equal(read("\n".join(parts)).values, VALUES)


@pytest.mark.parametrize("line", ["# setting {}", "setting {},3.5"])
def test_the_limit_on_a_preamble_is_named(read_with_remedy, read_file, line):
    table = build_csv([["name", *NAMES], *label_rows(LABELS)])
    preamble = [line.format(number) + "\n" for number in range(600)]
    assert_array_equal(read_file("".join(preamble[:450]) + table).values, VALUES)
    with pytest.raises(PcakitError, match="500 lines"):
        read_file("".join(preamble) + table)
    assert_allclose(read_with_remedy(None)[1].values, VALUES)
