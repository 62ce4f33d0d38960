"""pcakit.sklearn.PCA against scikit-learn's PCA."""

import pickle

import numpy as np
import pandas as pd
import pytest
from known import (
    CROSS,
    CROSS_EIGENVALUES,
    SCALES,
    compute_expected_pca,
    generate_planted,
    generate_signal,
)
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import decomposition

from pcakit import PcakitError
from pcakit.sklearn import PCA

ATTRIBUTES = ["components_", "explained_variance_", "explained_variance_ratio_"]
ATTRIBUTES += ["singular_values_", "mean_", "noise_variance_", "n_components_", "n_samples_"]


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize("n_components", [None, 3, 0.9, "mle"])
@pytest.mark.parametrize("shape", [(60, 12), (3000, 40)])
def test_same_results_as_scikit_learn(shape, n_components, whiten):
    rows, new = generate_signal(*shape), generate_signal(20, shape[1], seed=1)
    actual = PCA(n_components, whiten=whiten).fit(rows)
    expected = decomposition.PCA(n_components, whiten=whiten, svd_solver="full").fit(rows)
    for name in ATTRIBUTES:
        assert_allclose(getattr(actual, name), getattr(expected, name), rtol=1e-7, atol=1e-8)
    scores = expected.transform(new)
    assert_allclose(actual.transform(new), scores, atol=1e-6)
    assert_allclose(actual.inverse_transform(scores), expected.inverse_transform(scores), atol=1e-6)
    assert_allclose(actual.get_covariance(), expected.get_covariance(), rtol=1e-6)
    assert_allclose(actual.score_samples(new), expected.score_samples(new), rtol=1e-6)


@pytest.mark.parametrize("seed", range(8))
def test_mle_agrees_where_the_rank_is_unclear(seed):
    rows = np.random.default_rng(seed).standard_normal((40, 12)) * np.geomspace(3, 0.7, 12)
    assert PCA("mle").fit(rows).n_components_ == decomposition.PCA("mle").fit(rows).n_components_


def test_components_past_the_rank_are_kept_and_whiten_to_zero():
    rows = np.random.default_rng(0).standard_normal((50, 2))
    rows = np.column_stack([rows, rows.sum(axis=1), np.full(50, 0.1)]) + 100
    pca = PCA(whiten=True)
    assert_allclose(pca.fit_transform(rows).var(axis=0, ddof=1), [1, 1, 0, 0])
    assert_allclose(pca.components_ @ pca.components_.T, np.eye(4), atol=1e-12)
    plain, new = PCA().fit(rows), generate_signal(5, 4)
    assert_allclose(plain.inverse_transform(plain.transform(new)), new)


def test_wide_data_has_as_many_components_as_rows():
    pca = PCA().fit(generate_signal(30, 5000))
    assert_allclose(pca.components_ @ pca.components_.T, np.eye(30), atol=1e-9)
    assert pca.explained_variance_[-1] == 0


def test_far_data_in_float32():
    rows = (CROSS + 1000).astype(np.float32)
    pca = PCA()
    assert_allclose(pca.fit_transform(rows), CROSS, atol=1e-6)
    assert_allclose(pca.explained_variance_, CROSS_EIGENVALUES, rtol=1e-6)


def test_fit_then_transform_equals_fit_transform():
    rows = generate_planted(600, 100, np.linspace(2, 1, 100) ** 2)[0]
    assert_array_equal(PCA(2).fit(rows).transform(rows), PCA(2).fit_transform(rows))


@pytest.mark.parametrize("scale", SCALES)
def test_partial_fit_is_exact(scale):
    rows = generate_signal(500, 6) + 1e3
    pca = PCA(3, scale=scale).partial_fit(rows[:2])
    assert pca.transform(rows).shape == (500, 3)
    for batch in (rows[2:2], rows[2:3], sparse.csr_array(rows[3:200]), rows[200:]):
        pca.partial_fit(batch)
    values, _, scores = compute_expected_pca(rows, scale)
    copy = pickle.loads(pickle.dumps(pca))
    assert_allclose(copy.explained_variance_, values[:3], rtol=1e-8)
    assert_allclose(copy.transform(rows), scores[:, :3], atol=1e-7)


def test_partial_fit_continues_from_fit():
    rows = generate_signal(300, 6)
    pca = PCA(2, scale="standard").fit(rows[:100]).partial_fit(rows[100:])
    assert_allclose(pca.explained_variance_, compute_expected_pca(rows, "standard")[0][:2])


def test_scaled_covariance_is_in_original_units():
    rows = generate_signal(200, 5)
    pca = PCA(scale="standard").fit(rows)
    assert_allclose(pca.get_covariance(), np.cov(rows.T))
    assert_allclose(pca.get_precision(), np.linalg.inv(np.cov(rows.T)))


def test_attributes_that_a_program_sets_are_used():
    rows = generate_signal(50, 4)
    pca = PCA(2).fit(rows)
    pca.components_ *= -1
    pca.mean_ = np.zeros(4)
    assert_allclose(pca.transform(rows), rows @ pca.components_.T)


def test_a_missing_cell_is_named():
    table = pd.DataFrame(generate_signal(50, 4))
    table.iloc[7, 2] = np.nan
    with pytest.raises(PcakitError, match=r"NaN.*index 7.*V3"):
        PCA().fit(table)


@pytest.mark.parametrize("shape", [(900, 200), (200, 900)])
@pytest.mark.parametrize(
    "leading", [[9, 7, 5, 3, 2], [4] * 5, [1] * 5, [1e12, 1e9, 1e6, 1e3, 10]], ids=str
)
def test_a_few_components_of_a_few_hundred(shape, leading):
    values = np.array([*leading, *[1.0] * 150])
    rows, _ = generate_planted(*shape, values)
    pca = PCA(5).fit(rows)
    assert_allclose(pca.explained_variance_, leading, rtol=1e-8)
    assert_allclose(np.cov(pca.transform(rows).T / np.sqrt(values[:5, None])), np.eye(5), atol=1e-7)
