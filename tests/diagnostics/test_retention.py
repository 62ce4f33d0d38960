import numpy as np
import pandas as pd
import pytest
from known import SCALES, generate_planted, generate_signal, scale_rows
from numpy.testing import assert_allclose
from scipy import sparse, stats

import pcakit
from pcakit.fitting.retention.cross_validation import FOLDS, compute_prediction_errors
from pcakit.fitting.retention.evidence import Evidence
from pcakit.fitting.retention.parallel import compute_noise_edge, simulate_noise_spectra


def draw_factor_rows(n, p, rank, seed=0):
    rng = np.random.default_rng(seed)
    loadings = np.linalg.qr(rng.standard_normal((p, rank)))[0].T * np.sqrt(p)
    return rng.standard_normal((n, rank)) @ loadings + 0.4 * rng.standard_normal((n, p))


def test_the_classic_rules_on_a_known_spectrum():
    rows = generate_planted(100, 6, [50, 26, 17, 4, 2, 1])[0]
    actual = pcakit.analyze(rows, scale="center").retention["components"]
    assert list(actual.index) == ["elbow", "kaiser", "variance", "broken_stick", "parallel", "cv"]
    # The broken stick's parts are 40.8, 24.2, 15.8 and 10.3; the average is 16.7.
    assert list(actual[:4]) == [3, 3, 3, 3]
    assert pcakit.analyze(rows, scale="center", variance=0.7).model.n_components == 2


@pytest.mark.parametrize("rule", ["parallel", "cv"])
@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize(("n", "p", "rank"), [(200, 20, 3), (40, 600, 4), (3000, 40, 6)])
def test_a_planted_rank_is_recovered(n, p, rank, scale, rule):
    assert pcakit.fit(draw_factor_rows(n, p, rank), rule, scale=scale).n_components == rank


@pytest.mark.parametrize("rule", ["parallel", "cv"])
def test_uncentred_means_are_one_more_component(rule):
    assert pcakit.fit(draw_factor_rows(200, 30, 3) + 5, rule, scale="none").n_components == 4


@pytest.mark.parametrize("scale", ["standard", "center", "pareto", "range"])
@pytest.mark.parametrize("shape", [(100, 12), (20, 400)])
def test_noise_in_unlike_units_has_no_components(shape, scale):
    actual = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        rows = rng.standard_normal(shape) * rng.uniform(1, 4, shape[1])
        actual.append(pcakit.analyze(rows, scale=scale).retention["components"][-2:])
    assert (np.count_nonzero(np.array(actual, int), axis=0) <= 2).all()


@pytest.mark.parametrize("shape", [(30, 8), (12, 25), (15, 900)])
def test_noise_spectra_match_those_of_shuffled_rows(shape):
    rng = np.random.default_rng(0)
    rows = scale_rows(rng.standard_normal(shape) * rng.lognormal(0, 0.4, shape[1]), "center")
    shuffled = [np.linalg.svdvals(rng.permuted(rows, axis=0)) ** 2 for _ in range(600)]
    actual = simulate_noise_spectra(rows.var(axis=0, ddof=1), shape[0] - 1, 600, 0)
    expected = np.quantile(shuffled, 0.95, axis=0)[: actual.shape[1]] / (shape[0] - 1)
    assert_allclose(np.quantile(actual, 0.95, axis=0), expected, rtol=0.05)


def test_cross_validation_equals_predicting_each_cell_from_the_others():
    rows = generate_signal(21, 6, 2)
    analysis = pcakit.analyze(rows)
    fitted, expected = analysis.fitted, np.zeros(4)
    folds = np.random.default_rng(0).permutation(21) % FOLDS
    for fold in range(FOLDS):
        train = rows[folds != fold]
        axes = np.linalg.svd(scale_rows(train, "standard"))[2].T
        for row in (rows[folds == fold] - train.mean(axis=0)) / train.std(axis=0, ddof=1):
            for k, cell in np.ndindex(4, 6):
                scores = np.linalg.lstsq(np.delete(axes[:, :k], cell, 0), np.delete(row, cell))[0]
                expected[k] += (row[cell] - axes[cell, :k] @ scores) ** 2
    actual = compute_prediction_errors(Evidence(fitted.prepared, fitted.solution, analysis.options))
    assert_allclose(actual.sum(axis=0)[:4], expected, rtol=1e-8)


def test_keeping_noise_gets_a_caution_with_the_remedy():
    rows = draw_factor_rows(200, 20, 2) + np.random.default_rng(1).normal(0, 1.5, (200, 20))
    analysis = pcakit.analyze(rows, "variance")
    (note,) = [note for note in analysis.notes if "no better than noise" in note]
    assert note.kind == "caution"
    assert pcakit.analyze(rows, **note.remedies[0]).model.n_components == 2
    assert list(analysis.variance["eigenvalue"][:3] > analysis.noise_line[:3]) == [
        True,
        True,
        False,
    ]


def test_slow_rules_run_only_when_asked():
    rows = draw_factor_rows(400, 300, 3)
    default = pcakit.analyze(rows)
    assert default.retention["components"][-2:].isna().all()
    assert default.noise_line is None
    assert any(note.remedies == ({"rules": ["parallel", "cv"]},) for note in default.notes)
    assert list(pcakit.analyze(rows, rules="parallel,cv").retention["components"][-2:]) == [3, 3]


def test_a_partial_spectrum_says_what_is_undecided():
    analysis = pcakit.analyze(sparse.random(1500, 1200, 0.01, rng=0), 0.8, memory="20MB")
    assert analysis.retention["components"][["elbow", "kaiser", "variance"]].isna().all()
    assert any("Kaiser's rule" in note and "undecided" in note for note in analysis.notes)
    assert any(note.kind == "caution" and "short of the 80%" in note for note in analysis.notes)
    assert f"{analysis.model.explained.sum():.1%}" in analysis.findings[0]


def test_a_rule_that_cannot_run_says_why():
    with pytest.raises(pcakit.PcakitError, match="only one"):
        pcakit.fit(generate_signal(20, 1), "cv")
    with pytest.raises(pcakit.PcakitError, match="robust"):
        pcakit.analyze(generate_signal(60, 5), 2, robust=True, rules="cv").tables()


@pytest.mark.parametrize("scale", ["standard", "center"])
@pytest.mark.parametrize(("n", "p"), [(60, 15), (500, 12), (60, 500), (1500, 300)])
def test_the_default_finds_six_components_of_unequal_size(n, p, scale):
    rows = generate_planted(n, p, np.geomspace(30, 1, 6) * 3 * p**0.5, 1)[0]
    rows += np.random.default_rng(0).standard_normal((n, p))
    assert pcakit.analyze(rows, scale=scale).model.n_components == 6


@pytest.mark.parametrize("ratio", [30, 30**2])  # in variance, and in standard deviation
@pytest.mark.parametrize(("n", "p"), [(200, 20), (2000, 30), (60, 500), (500, 100)])
def test_standardizing_neither_hides_a_weak_component_nor_adds_one(n, p, ratio):
    noise_edge = (1 + (p / n) ** 0.5) ** 2
    for seed in range(3):
        rng = np.random.default_rng(seed + 50)
        rows = generate_planted(n, p, np.geomspace(ratio, 1, 6) * 3 * noise_edge, seed)[0]
        rows = (rows + rng.standard_normal((n, p))) * rng.lognormal(0, 2, p)
        assert pcakit.fit(rows, "auto").n_components == 6


@pytest.mark.parametrize("scale", ["standard", "center"])
def test_the_default_finds_level_slope_and_curvature(scale):
    tenors, rng = np.array([0.25, 0.5, 1, 2, 3, 5, 7, 10, 20, 30]) / 2, np.random.default_rng(0)
    slope = -np.expm1(-tenors) / tenors
    shapes = np.array([np.ones(10), slope, slope - np.exp(-tenors)])
    yields = rng.normal(0, [1, 0.7, 0.8], (1000, 3)) @ shapes + rng.normal(0, 0.03, (1000, 10))
    analysis = pcakit.analyze(yields, scale=scale)
    assert analysis.model.n_components == 3
    assert analysis.retention.loc["parallel", "components"] == 1


@pytest.mark.parametrize("scale", ["standard", "center"])
def test_the_default_keeps_two_components_of_noise_with_a_caution(scale):
    rows = np.random.default_rng(0).standard_normal((300, 12)) * np.geomspace(1, 1000, 12)
    analysis = pcakit.analyze(rows, scale=scale)
    assert analysis.model.n_components == 2
    assert any("No component stands above noise" in note for note in analysis.notes)


def test_the_noise_edge_matches_simulation():
    variances = np.random.default_rng(0).uniform(1, 3, 80)
    largest = simulate_noise_spectra(variances, 150, 200, 0)[:, 0]
    assert compute_noise_edge(variances, 150) == pytest.approx(np.quantile(largest, 0.95), rel=0.03)


def count_false_alarms(analyses):
    """By Bartlett's test and by parallel analysis."""
    return np.sum(
        [
            [a.adequacy.bartlett_p < 0.05, a.retention.loc["parallel", "components"] > 0]
            for a in analyses
        ],
        axis=0,
    )


@pytest.mark.filterwarnings("ignore::pcakit.PcakitWarning")
@pytest.mark.parametrize("is_block", [False, True])
def test_imputed_noise_stays_noise(is_block):
    rng, analyses = np.random.default_rng(0), []
    for _ in range(20):
        rows = rng.standard_normal((150, 12))
        rows[np.s_[:60, :6] if is_block else rng.random(rows.shape) < 0.2] = np.nan
        analyses.append(pcakit.analyze(rows, 3))
    assert (count_false_alarms(analyses) <= stats.binom.ppf(0.995, 20, 0.05)).all()


def test_survey_weights_are_not_evidence_and_frequencies_are():
    rng = np.random.default_rng(0)
    tables = [(rng.standard_normal((100, 8)), rng.integers(500, 1500, 100)) for _ in range(20)]
    survey = [pcakit.analyze(rows, 2, sample_weight=weights) for rows, weights in tables]
    assert (count_false_alarms(survey) <= stats.binom.ppf(0.995, 20, 0.05)).all()
    rows, weights = tables[0][0], np.arange(100) % 4
    weighted = pcakit.analyze(rows, 2, sample_weight=weights, weight_kind="frequency")
    repeated = pcakit.analyze(np.repeat(rows, weights, axis=0), 2)
    assert weighted.adequacy.bartlett_p == pytest.approx(repeated.adequacy.bartlett_p)
    assert_allclose(weighted.noise_line, repeated.noise_line)


def test_unrelated_categories_are_noise():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({f"q{n}": rng.choice(list("abcd")[: 2 + n % 3], 300) for n in range(9)})
    analysis = pcakit.analyze(table, categorical="all")
    assert analysis.model.n_components == 2
    assert analysis.retention.loc["parallel", "components"] == 0


@pytest.mark.filterwarnings("ignore::pcakit.PcakitWarning")
def test_a_stream_is_tested_on_its_measured_cells():
    rng = np.random.default_rng(0)
    rows = np.where(rng.random((6000, 10)) < 0.2, np.nan, rng.standard_normal((6000, 10)))
    streamed = pcakit.analyze(np.array_split(rows, 6), 3, memory="1MB").adequacy
    expected = pcakit.analyze(rows, 3).adequacy
    assert streamed.bartlett_statistic == pytest.approx(expected.bartlett_statistic, rel=0.01)
