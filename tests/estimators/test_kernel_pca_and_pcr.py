"""KernelPCA and PCR as scikit-learn estimators."""

import numpy as np
import pandas as pd
import pytest
from known import CROSS, generate_signal
from numpy.testing import assert_allclose
from sklearn import decomposition
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pcakit import PcakitError
from pcakit.sklearn.kernel_pca import KernelPCA
from pcakit.sklearn.pcr import PCR

ROWS = generate_signal(70, 6) / 20


def compute_laplacian_kernel(x, y, width=1.0):
    return np.exp(-np.abs(x - y).sum() / width)


@pytest.mark.parametrize(
    "options",
    [
        {"kernel": "rbf", "fit_inverse_transform": True, "alpha": 0.1},
        {"kernel": "poly", "degree": 2, "fit_inverse_transform": True},
        {"kernel": "cosine"},
        {"kernel": "sigmoid", "gamma": 0.01},
        {"kernel": "linear"},
        {"kernel": "precomputed"},
        {"kernel": compute_laplacian_kernel, "kernel_params": {"width": 3}},
    ],
)
def test_kernel_pca_is_a_drop_in(options):
    train, new = ROWS[:50], ROWS[50:]
    if options["kernel"] == "precomputed":
        train, new = train @ train.T, new @ train.T
    actual, expected = KernelPCA(3, **options), decomposition.KernelPCA(3, **options)
    assert actual.get_params() == expected.get_params()
    assert_allclose(actual.fit_transform(train), expected.fit_transform(train), atol=1e-9)
    assert_allclose(actual.transform(new), expected.transform(new), atol=1e-9)
    assert_allclose(actual.X_fit_, train)  # scikit-learn's is overwritten if precomputed
    for name in (name for name in vars(expected) if name.endswith("_") and name != "X_fit_"):
        assert_allclose(getattr(actual, name), getattr(expected, name), atol=1e-8)
    if actual.fit_inverse_transform:
        scores = expected.transform(new)
        assert_allclose(
            actual.inverse_transform(scores), expected.inverse_transform(scores), atol=1e-8
        )


def test_components_past_the_rank_are_zero_and_the_mean_comes_back():
    model = KernelPCA(4, fit_inverse_transform=True, alpha=1e-8)
    scores = model.fit_transform(CROSS + 100)
    assert_allclose(model.eigenvalues_, [200, 50, 0, 0])
    assert_allclose(model.eigenvectors_.T @ model.eigenvectors_, np.eye(4), atol=1e-12)
    assert_allclose(model.inverse_transform(scores), CROSS + 100, 1e-6)
    assert KernelPCA(4, remove_zero_eig=True).fit_transform(CROSS).shape == (100, 2)


def test_pcr_chooses_as_a_grid_search_does():
    rng = np.random.default_rng(1)
    target, groups = ROWS[:, 0] + 0.3 * rng.standard_normal(70), np.arange(70) // 7
    steps = make_pipeline(StandardScaler(), decomposition.PCA(), LinearRegression())
    grid = {"pca__n_components": range(1, 7)}
    search = GridSearchCV(steps, grid, cv=GroupKFold(5), scoring="neg_mean_squared_error")
    search.fit(ROWS, target, groups=groups)
    model = PCR(cv=GroupKFold(5)).fit(ROWS, target, groups=groups)
    assert_allclose(model.rmsecv_**2, -search.cv_results_["mean_test_score"])
    assert_allclose(model.predict(ROWS), search.predict(ROWS))
    assert_allclose(ROWS @ model.coef_ + model.intercept_, search.predict(ROWS))
    with pytest.raises(PcakitError, match="each row once"):
        PCR(cv=TimeSeriesSplit()).fit(ROWS, target)


def test_pcr_matches_series_by_label():
    table = pd.DataFrame(ROWS, [f"r{index}" for index in range(70)])
    target, weights = table[0] + table[3], pd.Series(np.arange(70) % 3, table.index)
    expected = PCR(3).fit(ROWS, target.to_numpy(), weights.to_numpy()).coef_
    assert_allclose(PCR(3).fit(table, target[::-1], weights[::-1]).coef_, expected)
    with pytest.raises(PcakitError, match="label"):
        PCR(3).fit(table, target.add_prefix("other "))
