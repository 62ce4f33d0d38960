"""Categorical and mixed data in the original variables' terms, and quantile groups."""

import json

import numpy as np
import pandas as pd
import pytest
from known import align_signs
from numpy.testing import assert_allclose
from scipy.stats import chi2_contingency

import pcakit


def read_answers(real, name):
    return json.loads((real / "answers.json").read_text())[name]


@pytest.fixture(scope="module")
def tea(real):
    return pd.read_csv(real / "tea.csv", index_col=0)


@pytest.fixture(scope="module")
def tea_analysis(tea):
    return pcakit.analyze(tea, 4, categorical="all")


@pytest.mark.parametrize("name", ["loire_wines", "tea", "bank"])
def test_variable_associations_match_factominer(real, name):
    expected = read_answers(real, name)
    analysis = pcakit.analyze(real / f"{name}.csv", 4, categorical="all")
    effects = analysis.variable_associations.loc[expected["variables"]]
    assert_allclose(effects, expected["r2_or_eta2"], atol=1e-8)
    assert analysis.associations.empty


def test_level_scores_match_factominer(real):
    expected = read_answers(real, "loire_wines")
    scores = pcakit.analyze(real / "loire_wines.csv", 4, categorical="all").level_scores
    scores = scores.droplevel("variable").loc[expected["categories"]] * np.sqrt(21 / 20)
    assert_allclose(align_signs(scores, expected["category_scores"]), expected["category_scores"])


def test_weighted_level_scores_are_weighted_means(tea):
    weights = pd.Series(np.arange(len(tea)) % 7 + 0.5, tea.index)
    analysis = pcakit.analyze(tea, 2, categorical="all", sample_weight=weights, whiten=True)
    sums = analysis.scores.mul(weights, axis=0).groupby(tea["where"]).sum()
    expected = sums.div(weights.groupby(tea["where"]).sum(), axis=0)
    assert_allclose(analysis.level_scores.loc["where"].loc[expected.index], expected)


def test_corrected_inertia_follows_its_definitions(tea, tea_analysis):
    count, variance = tea.shape[1], tea_analysis.variance
    eigenvalues = variance["eigenvalue"] / count
    adjusted = (count / (count - 1) * (eigenvalues - 1 / count).clip(0)) ** 2
    assert_allclose(variance["corrected_benzecri"], adjusted / adjusted.sum(), atol=1e-12)
    inertias = [
        chi2_contingency(pd.crosstab(tea[first], tea[second]), correction=False)[0] / len(tea)
        for index, first in enumerate(tea)
        for second in tea.columns[:index]
    ]
    assert_allclose(variance["corrected_greenacre"], adjusted / np.mean(inertias), atol=1e-12)
    assert "Benzécri" in tea_analysis.findings[0]


def test_findings_and_the_map_name_levels(tea_analysis):
    assert "18 variables" in tea_analysis.findings[0]
    assert "separates" in tea_analysis.findings[2] and "tea shop" in tea_analysis.findings[2]
    traces = tea_analysis.plot.levels(plotly=True).data
    points = np.hstack([[trace.x, trace.y] for trace in traces if trace.mode == "markers"])
    assert_allclose(np.sort(points), np.sort(tea_analysis.level_scores.to_numpy().T[:2]), atol=1e-3)
    with pytest.raises(pcakit.PcakitError, match="no categorical"):
        pcakit.analyze(np.eye(4)).plot.levels()


def test_an_outlier_reason_names_the_unusual_answer(tea):
    answers = tea.copy()
    answers.loc["s7", ["sugar", "Tea"]] = "honey", "rooibos"
    analysis = pcakit.analyze(answers, 2, categorical="all")
    reasons = analysis.outlier_reasons.set_index("sample").loc["s7"]
    assert dict(zip(reasons["variable"], reasons["value"], strict=True)) == {
        "sugar": "honey",
        "Tea": "rooibos",
    }
    contributions = analysis.contributions("s7")
    assert list(contributions.index) == list(tea.columns)
    assert_allclose(
        contributions[["t2", "q"]].sum(), analysis.outliers.loc["s7", ["t2", "q"]].astype(float)
    )


def test_a_missing_answer_is_listed_and_is_no_reason(tea):
    answers = tea.copy()
    answers.loc[["s3", "s9"], "where"] = None
    analysis = pcakit.analyze(answers, 2, categorical="all", supplementary="s20")
    cells = analysis.imputed_cells[["sample", "variable", "reason"]]
    assert cells.to_numpy().tolist() == [["s3", "where", "missing"], ["s9", "where", "missing"]]
    assert pd.isna(analysis.contributions("s3").loc["where", "value"])
    assert all(figure.build().title for figure in analysis.build_report().figures)


def test_quantile_groups_have_equal_weight_and_their_profiles(real):
    schools = pd.read_csv(real / "schools.csv", index_col=0)
    numbers = ["full", "meals", "ell"]
    kinds = np.where(schools["meals"] > 50, "poor", "other")
    table = schools[[*numbers, "pw"]].assign(kind=kinds)
    analysis = pcakit.analyze(
        table, 2, categorical="kind", sample_weight="pw", orient_by="full", n_quantiles=4
    )
    groups, profiles = analysis.quantiles, analysis.quantile_profiles
    assert groups.equals(analysis.model.assign_quantiles(table))
    totals = table["pw"].groupby(groups).sum()
    assert_allclose(totals / totals.sum(), 0.25, atol=0.01)
    columns = table[numbers].assign(**{"kind=poor": kinds == "poor"})
    expected = columns.mul(table["pw"], axis=0).groupby(groups).sum().div(totals, axis=0)
    assert_allclose(profiles.loc[expected.columns].T, expected, atol=1e-10)
    assert profiles.loc["full"].is_monotonic_increasing
    assert "Quantile groups along PC1" in [section.title for section in analysis.build_sections()]


def test_retention_rules_count_a_category_as_its_free_levels(tea):
    rng = np.random.default_rng(0)
    unrelated = tea.apply(lambda column: rng.permutation(column.to_numpy()))
    analysis = pcakit.analyze(unrelated, categorical="all")
    assert analysis.n_components == 2
    above_one = np.count_nonzero(analysis.variance["eigenvalue"] > 1)
    assert analysis.retention.loc["kaiser", "components"] == above_one
    assert 2 <= pcakit.analyze(tea, categorical="all").n_components <= 5


def test_a_supplementary_rows_unseen_level_is_named(tea):
    answers = tea.copy()
    answers.loc["s7", "Tea"] = "rooibos"
    analysis = pcakit.analyze(answers, 2, categorical="all", supplementary="s7")
    with pytest.warns(pcakit.PcakitWarning, match="rooibos"):
        assert sum("rooibos" in note for note in analysis.notes) == 1
    assert analysis.supplementary_scores.notna().all(axis=None)


@pytest.mark.filterwarnings("ignore::pcakit.PcakitWarning")
def test_contributions_of_new_rows_name_the_unusual_answer():
    rng = np.random.default_rng(0)
    wealth = rng.standard_normal(200)
    answers = np.where(wealth[:, None] + rng.normal(0, 0.2, (200, 4)) > 0, "yes", "no")
    table = pd.DataFrame(answers, columns=["car", "fridge", "radio", "phone"])
    table["income"] = wealth + rng.normal(0, 0.5, 200)
    table.loc[0] = ["yes", "no", "yes", None, 1.0]
    analysis = pcakit.analyze(table, 1, categorical="all", supplementary="0")
    for actual in (analysis.contributions(0), pcakit.monitor(analysis, table).contributions(0)):
        assert sorted(actual.index) == sorted(table.columns) and actual.index[0] == "fridge"
        assert actual.loc["fridge", ["value", "expected"]].tolist() == ["no", "yes"]
        assert actual.loc["phone", ["value", "contribution"]].isna().all()
    expected = analysis.supplementary_outliers.iloc[0][["t2", "q"]].astype(float)
    assert_allclose(analysis.contributions(0)[["t2", "q"]].sum(), expected)
