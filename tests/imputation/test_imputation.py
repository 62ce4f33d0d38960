"""Imputation of rows in memory, against R and planted answers."""

import numpy as np
import pandas as pd
import pytest
from known import SCALES, compute_expected_pca, generate_signal, read_r_blocks, read_r_table
from numpy.testing import assert_allclose

import pcakit
from pcakit import PcakitError, PcakitWarning
from pcakit.fitting.imputation import iteration
from pcakit.fitting.imputation import rank as rank_search

pytestmark = pytest.mark.filterwarnings("ignore::pcakit.PcakitWarning")


def remove_cells(rows, share=0.1):
    return np.where(np.random.default_rng(5).random(rows.shape) < share, np.nan, rows)


def impute_plainly(rows, rank, step_count):
    """Josse and Husson's algorithm for centred data, with a full SVD in each step."""
    (n, p), is_missing = rows.shape, np.isnan(rows)
    completed = np.where(is_missing, np.nanmean(rows, axis=0), rows)
    for _ in range(step_count):
        centered = completed - completed.mean(axis=0)
        eigenvalues, axes = np.linalg.eigh(centered.T @ centered)
        noise = eigenvalues[:-rank].sum() * n * p / min(p, n - 1) / (n - 1 - rank) / (p - rank)
        shrinkage = 1 - min(noise, eigenvalues[-rank - 1]) / eigenvalues[-rank:]
        fitted = centered @ (axes[:, -rank:] * shrinkage) @ axes[:, -rank:].T
        completed = np.where(is_missing, fitted + completed.mean(axis=0), rows)
    return completed


@pytest.mark.parametrize(
    ("name", "rank", "scale"), [("metabolite_missing", 5, "center"), ("airquality", 2, "standard")]
)
def test_against_r(reference, name, rank, scale):
    block = read_r_blocks(reference, name)["missing"]["imputePCA_regularized_converged"]
    table = read_r_table(reference, name, block)
    completed = pcakit.analyze(table, rank, scale=scale).data.to_numpy()
    rows, columns = np.array(block["missing_cells"]).T
    errors = (completed[rows, columns] - block["imputed"]) / table.std().to_numpy()[columns]
    assert np.abs(errors).max() < 1e-3
    is_observed = table.notna().to_numpy()
    assert (completed[is_observed] == table.to_numpy()[is_observed]).all()


def test_the_chosen_rank_does_as_well_as_r(reference):
    expected = pd.read_csv(reference / "metabolite_complete.csv", index_col=0).iloc[:, 1:]
    completed = pcakit.analyze(reference / "metabolite_missing.csv", scale="center").data
    assert np.sqrt(((completed.to_numpy() - expected.to_numpy()) ** 2).sum() / 419) < 0.16


def test_a_planted_rank_is_chosen_and_fit_warns():
    with pytest.warns(PcakitWarning, match=r"Imputed [\d,]+ missing values.* 3 components"):
        pcakit.fit(remove_cells(generate_signal(300, 25, rank=3)), 0.9)


def test_the_rank_chosen_for_a_large_table_imputes_as_well_as_the_planted_one():
    rows = generate_signal(250, 1200, rank=3)
    incomplete = remove_cells(rows)
    chosen, planted = (pcakit.fit(incomplete, k).imputer.fill(incomplete) for k in (0.9, 3))
    assert np.linalg.norm(chosen - rows) < 1.01 * np.linalg.norm(planted - rows)


@pytest.mark.parametrize(
    ("shape", "magnitude"), [((12_000, 25), 1e-90), ((3000, 100), 1e90), ((30_000, 10), 1)]
)
def test_large_tables_are_within_a_hundredth_of_the_imputation_error(shape, magnitude, monkeypatch):
    monkeypatch.setattr(rank_search, "SAMPLE_CELLS", 20_000)  # so that a sample starts it
    rows = generate_signal(*shape)
    incomplete = remove_cells(rows, 0.05)
    expected = impute_plainly(incomplete, 3, 60)
    model = pcakit.fit(incomplete * magnitude, 3, scale="center")
    actual = model.imputer.fill(incomplete * magnitude) / magnitude
    assert np.linalg.norm(actual - expected) < 0.01 * np.linalg.norm(expected - rows)
    assert_allclose(
        model.eigenvalues / magnitude**2, compute_expected_pca(expected, "center")[0][:3], rtol=1e-3
    )


def test_a_noiseless_large_table_is_recovered_far_from_the_origin():
    rng = np.random.default_rng(0)
    rows = rng.standard_normal((3000, 2)) @ rng.standard_normal((2, 100)) + 1e6
    incomplete = np.asfortranarray(remove_cells(rows))
    assert_allclose(pcakit.fit(incomplete, 2).imputer.fill(incomplete), rows, rtol=0, atol=1e-4)


@pytest.mark.parametrize("scale", SCALES)
def test_new_rows_are_imputed_as_the_training_rows_were(scale):
    rows = remove_cells(generate_signal(20, 20, rank=2), 0.2)
    analysis = pcakit.analyze(rows, 2, scale=scale)
    assert len(analysis.scores) == 20
    tolerance = 1e-3 * analysis.scores.abs().max().max()
    assert_allclose(analysis.model.transform(rows), analysis.scores, atol=tolerance)


def test_training_scores_equal_new_scores_where_two_missing_cells_are_tied():
    rows = generate_signal(200, 6, rank=3)
    rows[:, 5] = rows[:, 3] - rows[:, 4]
    rows[7, 4:] = np.nan
    analysis = pcakit.analyze(rows, impute_rank=5)
    assert_allclose(analysis.model.transform(rows), analysis.scores, atol=1e-9)


@pytest.mark.parametrize("kept", [2, None])
@pytest.mark.parametrize("row_count", [400, 70_000])
def test_a_model_of_complete_rows_takes_the_conditional_mean(kept, row_count):
    rows = generate_signal(400, 30, rank=2)
    model = pcakit.fit(rows, kept)
    new_rows = remove_cells(np.resize(rows, (row_count, 30)), 0.3)
    new_rows[0] = np.nan
    with pytest.warns(PcakitWarning, match="no values"):
        scores = model.transform(new_rows)
    assert np.isnan(scores[0]).all()
    eigenvalues, axes, _ = compute_expected_pca(rows, "standard")
    if kept:
        eigenvalues[kept:] = eigenvalues[kept:].mean()
    covariance = axes * eigenvalues @ axes.T
    for index in (1, 2, -1):
        row = (new_rows[index] - rows.mean(0)) / rows.std(0, ddof=1)
        missing = np.isnan(row)
        solved = np.linalg.solve(covariance[~missing][:, ~missing], row[~missing])
        row[missing] = covariance[missing][:, ~missing] @ solved
        assert_allclose(scores[index], row @ axes[:, :kept], atol=1e-7)


def test_weights_count_as_repeated_rows():
    rows, counts = remove_cells(generate_signal(40, 6, rank=2)), np.arange(40) % 4
    expected = pcakit.fit(np.repeat(rows, counts, 0), 2).eigenvalues
    assert_allclose(pcakit.fit(rows, 2, sample_weight=counts).eigenvalues, expected, rtol=1e-4)


def test_a_constant_column_stays_constant():
    rows = remove_cells(np.column_stack([generate_signal(50, 5), np.full(50, 0.1)]))
    assert not pcakit.fit(rows, 2).weights[-1].any()


def test_mean_imputation():
    rows = remove_cells(generate_signal(60, 5))
    eigenvalues, _, scores = compute_expected_pca(
        np.where(np.isnan(rows), np.nanmean(rows, 0), rows), "standard"
    )
    model = pcakit.fit(rows, 2, missing="mean")
    assert_allclose(model.eigenvalues, eigenvalues[:2])
    assert_allclose(model.transform(rows), scores[:, :2], atol=1e-10)


@pytest.mark.parametrize("n_components", [None, 3, 6])
def test_the_default_does_not_fail_where_the_iteration_is_slow(cases, n_components):
    model = pcakit.fit(cases / "imputation_not_converged.csv", n_components)
    assert (model.n_samples, len(model.variables)) == (50, 13)


def test_only_a_rank_that_the_user_gave_may_fail(monkeypatch):
    monkeypatch.setattr(iteration, "MAX_CYCLES", 1)
    rows = remove_cells(generate_signal(40, 6))
    assert any("did not converge" in note for note in pcakit.fit(rows, 3).notes)
    with pytest.raises(PcakitError, match="did not converge") as failure:
        pcakit.fit(rows, 3, impute_rank=3)
    assert pcakit.fit(rows, 3, **failure.value.remedies[0]).n_components == 3
