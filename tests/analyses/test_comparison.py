"""Two fits against each other, and variables and samples that have an order."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pcakit
from pcakit.analyses.ordering import are_ordered

TENORS = ["1M", "3M", "6M", "1Y", "2Y", "5Y", "10Y", "30Y"]


def make_yields(row_count=400):
    rng, position = np.random.default_rng(0), np.linspace(-1, 1, len(TENORS))
    factors = rng.standard_normal((row_count, 3)) * [5, 2, 1]
    rows = factors @ position ** np.arange(3)[:, None] + rng.normal(0, 0.05, (row_count, 8))
    return pd.DataFrame(rows, pd.date_range("2020-01-01", periods=row_count, name="date"), TENORS)


def test_components_are_matched_by_name_whatever_their_order_and_sign(tmp_path):
    axes = np.linalg.qr(np.random.default_rng(0).standard_normal((5, 5)))[0]

    def fit_spectrum(eigenvalues, names):
        matrix = pd.DataFrame((axes * eigenvalues) @ axes.T, list("abcde"), list("abcde"))
        return pcakit.from_matrix(matrix.loc[names, names], 3, n_samples=50)

    first = fit_spectrum([8, 5, 4, 2, 1], list("abcde"))
    fit_spectrum([10, 3, 4, 2, 1], list("edcba")).save(tmp_path / "second.npz")
    table = pcakit.compare_models(first, tmp_path / "second.npz")
    assert table["match"].to_dict() == {"PC1": "PC1", "PC2": "PC3", "PC3": "PC2"}
    assert_allclose(table.iloc[:, 1:], [[1, 0.4, 0.5], [1, 0.25, 0.15], [1, 0.2, 0.2]])


def test_congruence_is_tuckers_coefficient(reference):
    a, b = (pcakit.analyze(reference / f"worldbank_{year}.csv", 3) for year in (2009, 2022))
    shared = a.loadings.index.intersection(b.loadings.index)
    for component, row in pcakit.compare_models(a, b).iterrows():
        x, y = a.loadings.loc[shared, component], b.loadings.loc[shared, row["match"]]
        assert row["congruence"] == pytest.approx(abs(x @ y) / np.sqrt((x @ x) * (y @ y)))


def test_models_without_shared_weights_are_refused():
    yields = make_yields(30)
    with pytest.raises(pcakit.PcakitError, match="no variable in common"):
        pcakit.compare_models(pcakit.fit(yields), pcakit.fit(yields.add_prefix("x")))
    with pytest.raises(pcakit.PcakitError, match="no weights"):
        pcakit.compare_models(pcakit.fit(yields), pcakit.fit_kernel(yields, 2))


def test_every_table_of_an_aligned_analysis_has_the_aligned_signs():
    yields = make_yields()
    plain = pcakit.analyze(yields, 2, scale="center")
    target = pcakit.fit(yields, 2, scale="center", orient_by="1M")
    flipped = target.with_weights(-plain.model.weights)
    analysis = pcakit.analyze(yields, 2, scale="center", align_to=flipped, stability=True)
    for name in ("scores", "loadings", "correlations"):
        assert_allclose(getattr(analysis, name), -getattr(plain, name), atol=1e-10)
    assert_allclose(analysis.bootstrap.loadings_low, analysis.loadings, atol=1)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (" ".join(TENORS), True),
        ("DGS1MO DGS6MO DGS1 DGS2 DGS10", True),
        ("m3 m6 y1 y2 y10", True),
        ("0-10cm 10-20cm 20-40cm 40-80cm", True),
        ("depth_1 depth_2 depth_3 depth_4", True),
        ("gdp1990 gdp1991 gdp1992 gdp1993", True),
        ("Oct Nov Dec Jan Feb", True),
        ("q1 q2 q3 q4 q5", False),
        ("A1 A2 C1 C2 E1", False),
        ("V1 V2 V4 V5 V6", False),
        ("1Y 1M 5Y 3M", False),
        ("NO2 PM10 SO20 CO30", False),
    ],
)
def test_ordered_names_are_recognised(names, expected):
    assert are_ordered(names.split()) == expected


def test_tenors_are_a_curve_and_dates_from_a_file_are_an_axis(tmp_path):
    make_yields().to_csv(tmp_path / "yields.csv")
    analysis = pcakit.analyze(tmp_path / "yields.csv", 3, scale="center")
    curve = next(t for t in analysis.plot.loadings(2, plotly=True).data if len(t.y) == 8)
    assert_allclose(curve.y, analysis.loadings["PC2"], rtol=1e-3)
    assert analysis.findings[1].endswith("rises with 1M to 30Y.")
    assert analysis.plot.charts.times.equals(make_yields().index)
    assert "scores_1_over_time" in [figure.name for figure in analysis.build_report().figures]
