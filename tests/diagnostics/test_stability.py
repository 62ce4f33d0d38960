"""Bootstrap intervals, against a plain bootstrap and known eigenvalues."""

import numpy as np
import pandas as pd
import pytest
from known import align_signs, compute_expected_pca, generate_planted
from numpy.testing import assert_allclose
from scipy import sparse

import pcakit


def draw_clean_rows(n, p, eigenvalues, seed=0):
    rows = generate_planted(n, p, np.array(eigenvalues) * p, seed)[0]
    return rows + np.random.default_rng(seed + 1000).normal(50, 0.3, (n, p))


@pytest.mark.parametrize("scale", ["standard", "center", "pareto", "range", "none"])
@pytest.mark.parametrize(("n", "p"), [(150, 6), (2500, 5), (120, 40), (30, 90)])
def test_intervals_match_a_plain_bootstrap(n, p, scale):
    rows, rng = draw_clean_rows(n, p, [4, 1]) - 49.7, np.random.default_rng(1)
    actual = pcakit.analyze(rows, 1, scale=scale).stability(400)
    values, loadings = [], []
    for _ in range(400):
        draw_values, axes, _ = compute_expected_pca(rows[rng.integers(n, size=n)], scale)
        values.append(draw_values[0])
        loadings.append(align_signs(axes[:, :1], actual.loadings)[:, 0] * np.sqrt(draw_values[0]))
    estimate, low, high = actual.eigenvalues.iloc[0]
    spread = np.ptp(np.quantile(values, [0.025, 0.975])) / np.median(values)
    assert low < estimate < high
    assert (high - low) / estimate == pytest.approx(spread, rel=0.25)
    widths = np.ptp(np.quantile(loadings, [0.025, 0.975], axis=0), axis=0)
    assert np.mean(actual.loadings_high - actual.loadings_low) == pytest.approx(
        widths.mean(), rel=0.2
    )


def test_intervals_cover_the_truth():
    truth, covered = np.array([9, 3, 1, 0.3]), []
    for seed in range(60):
        rows = np.random.default_rng(seed).standard_normal((200, 4)) * np.sqrt(truth)
        actual = pcakit.analyze(rows, 4, scale="center").stability().eigenvalues
        covered.append((actual["low"] < truth) & (truth < actual["high"]))
    assert 0.9 <= np.mean(covered) <= 0.99


def test_flips_and_swaps_are_undone():
    # Two pairs of variables: opposed ones, whose largest weight flips, and nearly tied in variance.
    first, second, *noise = generate_planted(300, 6, [1] * 6)[0].T
    rows = np.column_stack([first, -first, 0.97 * second, 0.97 * second]) + 0.2 * np.array(noise).T
    actual = pcakit.analyze(rows, 2, scale="center").stability()
    main = actual.loadings.abs().to_numpy() > 0.6
    assert main.sum() == 4
    assert ((actual.loadings_low * actual.loadings_high).to_numpy()[main] > 0).all()
    assert actual.swapped.min() > 0.1
    assert actual.similarity.min() > 0.7


def test_the_bootstrap_is_seeded_and_counts_weights():
    rows = draw_clean_rows(80, 6, [4, 1])
    analysis = pcakit.analyze(rows, 2, stability=True)
    pd.testing.assert_frame_equal(
        analysis.bootstrap.loadings_low, analysis.stability().loadings_low
    )
    assert not analysis.stability(seed=1).loadings_low.equals(analysis.bootstrap.loadings_low)
    heavy = pcakit.analyze(rows, 2, sample_weight=np.full(80, 16), weight_kind="frequency")
    heavy = heavy.stability().eigenvalues
    light = analysis.bootstrap.eigenvalues
    assert_allclose((heavy["high"] - heavy["low"]) / (light["high"] - light["low"]), 0.25, rtol=0.3)
    survey = pcakit.analyze(rows, 2, sample_weight=np.full(80, 16)).stability().eigenvalues
    assert_allclose(survey, light, rtol=1e-6)


@pytest.mark.parametrize("has_gap", [False, True])
def test_sparse_rows_give_the_intervals_of_dense_ones(has_gap):
    """With a gap in the spectrum, dense rows are iterated on, while sparse rows are refitted."""
    rows = (
        sparse.csr_array(draw_clean_rows(200, 410, [4, 1]))
        if has_gap
        else sparse.random(40, 200, 0.3, rng=0)
    )
    actual, expected = (pcakit.analyze(data, 2).stability(30) for data in (rows, rows.toarray()))
    assert_allclose(actual.eigenvalues, expected.eigenvalues, rtol=1e-5)
