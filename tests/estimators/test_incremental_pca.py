"""pcakit.sklearn.IncrementalPCA against an SVD of all the rows."""

import pickle

import numpy as np
import pytest
from known import CROSS, CROSS_EIGENVALUES, compute_expected_pca, generate_signal
from numpy.testing import assert_allclose
from sklearn import decomposition

from pcakit import PcakitError
from pcakit.sklearn import IncrementalPCA, incremental_pca


def fit_batches(estimator, rows, batch_size):
    for start in range(0, len(rows), batch_size):
        estimator.partial_fit(rows[start : start + batch_size].copy())
    return estimator


@pytest.mark.parametrize("batch_size", [7, 450, 5000])
def test_any_batch_size_gives_the_exact_result(batch_size):
    rows = generate_signal(9000, 40)
    eigenvalues, _, scores = compute_expected_pca(rows, "center")
    estimator = pickle.loads(pickle.dumps(fit_batches(IncrementalPCA(5), rows, batch_size)))
    assert_allclose(estimator.explained_variance_, eigenvalues[:5], rtol=1e-9)
    assert_allclose(estimator.transform(rows), scores[:, :5], atol=1e-7)
    assert_allclose(estimator.var_, rows.var(axis=0))
    assert_allclose(estimator.noise_variance_, eigenvalues[5:].mean())
    assert estimator.n_samples_seen_ == 9000


def test_partial_fit_continues_from_fit():
    rows = generate_signal(6000, 30)
    estimator = IncrementalPCA(2).fit(rows[:5000]).partial_fit(rows[5000:])
    assert_allclose(estimator.explained_variance_, compute_expected_pca(rows, "center")[0][:2])


def test_rows_far_from_the_origin():
    estimator = fit_batches(IncrementalPCA(2), CROSS + 1e9, 3)
    assert_allclose(estimator.explained_variance_, CROSS_EIGENVALUES)


def test_a_reused_buffer_is_not_aliased():
    rows, buffer, estimator = generate_signal(40, 5), np.empty((10, 5)), IncrementalPCA(2)
    for batch in np.split(rows, 4):
        buffer[:] = batch
        estimator.partial_fit(buffer)
    assert_allclose(estimator.explained_variance_, compute_expected_pca(rows, "center")[0][:2])


@pytest.mark.parametrize("max_exact_features", [0, 4096])
def test_a_refused_batch_changes_nothing(monkeypatch, max_exact_features):
    monkeypatch.setattr(incremental_pca, "MAX_EXACT_FEATURES", max_exact_features)
    rows = generate_signal(60, 5)
    estimator = IncrementalPCA(2).partial_fit(rows[:30])
    with pytest.raises(PcakitError, match="NaN"):
        estimator.partial_fit(np.full((2, 5), np.nan))
    estimator.partial_fit(rows[30:])
    assert_allclose(estimator.explained_variance_, compute_expected_pca(rows, "center")[0][:2])


def test_the_truncated_update_is_closer_than_scikit_learns(monkeypatch):
    monkeypatch.setattr(incremental_pca, "MAX_EXACT_FEATURES", 0)
    rows = generate_signal(400, 300) + 1e6
    expected = compute_expected_pca(rows, "center")[0][:4]
    actual, reference = (
        fit_batches(estimator, rows, 40)
        for estimator in (IncrementalPCA(4), decomposition.IncrementalPCA(4))
    )
    errors = [np.abs(fit.explained_variance_ / expected - 1).max() for fit in (actual, reference)]
    assert errors[0] < min(errors[1], 1e-6)
    assert_allclose(actual.mean_, rows.mean(axis=0))
    assert_allclose(actual.explained_variance_ratio_, reference.explained_variance_ratio_, 0.02)


def test_fit_of_wide_rows_is_exact():
    rows = generate_signal(60, 1500)
    actual = IncrementalPCA(3, batch_size=10).fit(rows).explained_variance_
    assert_allclose(actual, compute_expected_pca(rows, "center")[0][:3])
