"""Count tables: the preset, its parts, and the choice of the most variable columns."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from known import compute_expected_pca
from numpy.testing import assert_allclose
from scipy import sparse

import pcakit
from pcakit import PcakitError
from pcakit.preprocessing.steps import Logarithm


def simulate_counts(row_count, column_count, overdispersion, mean=200):
    rng = np.random.default_rng(0)
    means = rng.uniform(0.5, 2, (row_count, 1)) * rng.exponential(mean, column_count)
    return rng.poisson(rng.gamma(1 / overdispersion, means * overdispersion))


def test_the_treatment_of_airway_is_pc1(real):
    counts = pd.read_csv(real / "airway.csv", index_col=0).T
    sheet = pd.read_csv(real / "airway_samples.csv", index_col=0)
    for options in ({}, {"max_variables": 500}):
        pc1 = pcakit.fit(counts, 2, counts=True, **options).transform(counts)["PC1"]
        assert pc1.groupby(sheet["dex"]).transform("mean").var() / pc1.var() >= 0.85


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_hellinger_against_r(real, convert):
    expected = json.loads((real / "answers.json").read_text())["mite"]["eigenvalues"]
    counts = pd.read_csv(real / "mite.csv", index_col=0).select_dtypes("number").to_numpy()
    model = pcakit.fit(convert(counts), scale="center", normalize="hellinger")
    assert_allclose(model.eigenvalues[: len(expected)], expected, rtol=1e-8)


@pytest.mark.parametrize(("overdispersion", "expected"), [(0.025, 10), (0.1, 2.5), (2, 1)])
def test_the_offset_is_a_quarter_of_the_inverse_overdispersion(overdispersion, expected):
    model = pcakit.fit(simulate_counts(60, 400, overdispersion), 2, counts=True)
    assert model.preprocessor.find(Logarithm).offset == pytest.approx(expected, rel=0.15)


@pytest.mark.parametrize("kind", ["dense", "sparse", "batches"])
def test_the_preset_is_its_parts(kind):
    counts = simulate_counts(40, 90, 0.3, mean=2)
    rows = sparse.csr_array(counts)
    data = {"dense": counts, "sparse": rows, "batches": [rows[:15], rows[15:]]}[kind]
    model = pcakit.fit(data, 3, counts=True, log_offset=4, max_variables=30)
    totals = counts.sum(axis=1, keepdims=True)
    logged = np.log2(counts / totals * np.median(totals) + 4)
    columns = np.sort(np.argsort(-logged.var(axis=0))[:30])
    values, _, scores = compute_expected_pca(logged[:, columns], "center")
    assert model.variables == [f"V{column + 1}" for column in columns]
    assert_allclose(model.eigenvalues, values[:3])
    assert_allclose(model.transform(rows[:2]), scores[:2, :3], atol=1e-9)
    assert np.isnan(model.patterns).sum(axis=1).tolist() == [60] * 3


def test_each_part_of_the_preset_can_be_overridden():
    counts = simulate_counts(20, 12, 0.1)
    model = pcakit.fit(counts, counts=True, scale="standard", normalize="none", log=False)
    assert_allclose(model.eigenvalues, compute_expected_pca(counts, "standard")[0])


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_the_preset_takes_any_normalization(convert):
    counts = simulate_counts(30, 50, 0.1, mean=20)
    shares = counts / counts.sum(axis=1, keepdims=True)

    def fit_counts(method):
        return pcakit.fit(convert(counts), 3, counts=True, normalize=method)

    def assert_analysed(model, values):
        assert_allclose(model.eigenvalues, compute_expected_pca(values, "center")[0][:3])

    assert_analysed(fit_counts("hellinger"), np.sqrt(shares))
    model = fit_counts("clr")
    logged = np.log(counts + model.preprocessor.find(Logarithm).offset)
    assert_analysed(model, logged - logged.mean(axis=1, keepdims=True))
    assert_allclose(fit_counts("sum").eigenvalues, fit_counts("total").eigenvalues, 0.03)


@pytest.mark.parametrize(
    "options",
    [{}, {"log": 2}, {"log_columns": ["V0", "V5"]}, {"log_columns": "V0"}, {"center_by": "batch"}],
)
def test_new_rows_need_only_the_most_variable_columns(options, tmp_path):
    rows = np.random.default_rng(0).lognormal(0, [0.1, 0.2, 0.1, 1, 0.1, 2, 1.5], (40, 7))
    table = pd.DataFrame(rows).add_prefix("V").assign(batch=["a", "b"] * 20)
    analysis = pcakit.analyze(table, 2, max_variables=3, **options)
    analysis.model.save(tmp_path / "model.npz")
    model = pcakit.load(tmp_path / "model.npz")
    for new in (table, table[["batch", *model.variables[::-1]]]):
        assert_allclose(model.transform(new), analysis.scores, atol=1e-12)
    if "center_by" not in options:
        assert_allclose(model.to_sklearn().transform(table.drop(columns="batch")), analysis.scores)
    assert list(model.inverse_transform(analysis.scores).dropna(axis=1)) == model.variables


def test_sparse_counts_stay_sparse():
    rng = np.random.default_rng(0)
    counts = sparse.random_array((3000, 20_000), density=0.002, rng=rng, format="csr")
    counts.data = np.ceil(10 * counts.data)
    tracemalloc.start()
    pcakit.fit(counts, 2, counts=True, max_variables=100).transform(counts)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 8 * 3000 * 20_000 / 4


def test_the_most_variable_columns_are_chosen_despite_missing_values():
    rows = np.random.default_rng(0).normal(1e6, [1, 9, 2, 7], (50, 4))
    rows[0, 1] = rows[1, 0] = np.nan
    with pytest.warns(pcakit.PcakitWarning):
        assert pcakit.fit(rows, max_variables=2).variables == ["V2", "V4"]


def test_negative_values_are_not_counts():
    with pytest.raises(PcakitError, match="column V2 is negative"):
        pcakit.fit([[1, -1, 5], [2, 3, 4], [1, 1, 1]], counts=True)
