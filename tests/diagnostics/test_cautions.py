"""Each caution appears where it should, and its first remedy runs and removes it."""

import numpy as np
import pandas as pd
import pytest
from known import CROSS, generate_planted, generate_signal

import pcakit

pytestmark = pytest.mark.filterwarnings("ignore::pcakit.PcakitWarning")


def get_cautions(data, **options):
    return [note for note in pcakit.analyze(data, **options).notes if note.kind == "caution"]


def check_remedy(phrase, data, **options):
    """Return the one caution with this phrase."""
    (note,) = [note for note in get_cautions(data, **options) if phrase in note]
    assert not any(phrase in other for other in get_cautions(data, **options | note.remedies[0]))
    return note


def draw_clean_rows(n, p, seed=0):
    """Two factors. Every column has the same variance, so scaling leaves them well apart."""
    rng = np.random.default_rng(seed)
    angles = np.resize([0.6, -0.6, np.pi + 0.6, np.pi - 0.6], p)
    scores = generate_planted(n, 2, [1, 1], seed)[0]
    return scores @ np.array([np.cos(angles), np.sin(angles)]) + rng.normal(50, 0.15, (n, p))


@pytest.mark.parametrize("scale", ["standard", "center"])
@pytest.mark.parametrize(("n", "p"), [(12, 6), (40, 8), (300, 30), (25, 200), (5000, 20)])
def test_clean_data_gets_no_caution(n, p, scale):
    for seed in range(5):
        assert get_cautions(draw_clean_rows(n, p, seed), scale=scale) == []


def test_the_median_real_table_gets_at_most_one_and_remedies_work(real):
    names = ["biopsy", "bus", "cereal", "cpus", "gilgais", "judges", "liver", "mite", "nations"]
    counts = []
    for name in [*names, "nox", "olitos", "penguins", "quakes", "savings", "soil_chemistry"]:
        cautions = get_cautions(real / f"{name}.csv")
        counts.append(len(cautions))
        for note in filter(lambda note: note.remedies, cautions):
            remaining = get_cautions(real / f"{name}.csv", **note.remedies[0])
            assert not any(other[:15] == note[:15] for other in remaining), note
    assert np.median(counts) <= 1


def test_near_ties():
    assert "PC1 and PC2" in check_remedy("Nearly tied", CROSS, n_components=1)
    rows = generate_planted(200, 9, [9, 3, 2.95, 2.9, 1])[0]
    for count in (2, 3, 4):
        assert "PC2 to PC4" in check_remedy("Nearly tied", rows, n_components=count, scale="center")


def test_skew_beside_negative_columns_takes_logarithms_of_some(reference):
    note = check_remedy("Strongly skewed", reference / "worldbank_2009.csv")
    check_remedy("China and India give 89% of PC3", reference / "worldbank_2009.csv")
    assert "population" in note.remedies[0]["log_columns"]
    assert "population_growth" not in note.remedies[0]["log_columns"]


@pytest.mark.parametrize("scale", ["standard", "center"])
@pytest.mark.parametrize("p", [8, 60])
def test_skew_is_removed_by_its_logarithm(p, scale):
    note = check_remedy("Strongly skewed", np.exp(draw_clean_rows(300, p) - 50), scale=scale)
    assert note.remedies[0].keys() & {"log", "log_columns"}


def test_a_component_of_one_sample():
    rows = draw_clean_rows(40, 8) - 50
    rows[7] += 30
    assert check_remedy("7 gives", rows).remedies[0] == {"robust": True}


def test_a_dominant_variable(reference):
    check_remedy("Assault alone", reference / "usarrests.csv", scale="center")


def test_duplicates_in_wide_data():
    rows = generate_signal(15, 300)
    rows[:, 200], rows[:, 250] = 3 - 2 * rows[:, 4], rows[:, 4]
    assert "V5 = V201 and V5 = V251" in check_remedy("duplicate another", rows)


@pytest.mark.parametrize("decimals", [1, 15])
def test_a_mean_of_other_columns(decimals):
    table = pd.DataFrame(np.random.default_rng(0).normal(0, 4, (30, 5)).round(1)).add_prefix("x")
    assert not any("dependent" in note for note in get_cautions(table))
    check_remedy("linearly dependent", table.assign(x5=table.mean(axis=1).round(decimals)))


@pytest.mark.parametrize(("offset", "method"), [(100, "pqn"), (0, "snv")])
def test_the_row_mean_is_removed_in_a_way_that_suits_the_signs(offset, method):
    rng = np.random.default_rng(0)
    rows = offset + rng.normal(0, 3, (50, 1)) + rng.standard_normal((50, 40))
    assert check_remedy("each row's mean", rows).remedies[0] == {"normalize": method}


def test_row_order_matters_only_without_an_evident_cause(reference):
    rows = draw_clean_rows(60, 10) + np.outer(np.linspace(0, 20, 60), np.resize([1, -1], 10))
    dated = pd.DataFrame(rows, pd.date_range("2020-01-01", periods=60)).add_prefix("rate")
    has_caution = [
        any("order of the rows" in note for note in get_cautions(data))
        for data in (rows, dated, reference / "iris.csv")
    ]
    assert has_caution == [True, False, False]


def test_a_symmetric_table():
    assert any(
        "from_matrix" in note for note in get_cautions(np.corrcoef(generate_signal(50, 8).T))
    )
    assert not any("from_matrix" in note for note in get_cautions(draw_clean_rows(24, 24)))


@pytest.mark.parametrize("code", [-99, 99, 999, 9999])
def test_a_code_among_ratings(code):
    ratings = pd.DataFrame(np.random.default_rng(0).integers(1, 6, (40, 3)), columns=list("abc"))
    ratings.loc[[4, 9], "b"] = code
    assert "other values of b." in check_remedy(f"{code} lies far", ratings)
    ratings["b"] = np.arange(code - 39, code + 1)
    assert not any("lies far" in note for note in get_cautions(ratings, numeric="b"))
