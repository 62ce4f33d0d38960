"""Kernel PCA, against R's kernlab, scikit-learn and ordinary PCA."""

import numpy as np
import pandas as pd
import pytest
from known import (
    CROSS,
    CROSS_EIGENVALUES,
    align_signs,
    compute_expected_pca,
    generate_signal,
    read_r_blocks,
    read_r_table,
    scale_rows,
)
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.datasets import make_circles
from sklearn.decomposition import KernelPCA
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import KernelCenterer

import pcakit
from pcakit import PcakitError

ROWS = generate_signal(60, 5)


@pytest.mark.parametrize("name", ["iris", "usarrests"])
def test_matches_r(reference, name):
    block = read_r_blocks(reference, name)["kpca"]["rbf"]
    table = read_r_table(reference, name, block)
    n = len(table)
    model = pcakit.fit_kernel(table, 4, gamma=block["sigma"])
    assert_allclose(model.eigenvalues * (n - 1) / n, block["eigenvalues"], 1e-10)
    actual = model.transform(np.vstack([table, block["new_rows"]])) * np.sqrt(n)
    expected = np.vstack([block["scores"], block["new_scores"]])
    assert_allclose(align_signs(actual, expected), expected, atol=1e-9)


@pytest.mark.parametrize("kernel", ["rbf", "poly", "sigmoid", "cosine", "linear"])
def test_each_kernel_matches_scikit_learn(kernel):
    table = scale_rows(ROWS, "standard")
    peer = KernelPCA(3, kernel=kernel, gamma=0.1, degree=2, coef0=0.5).fit(table)
    parameters = {
        "rbf": {"gamma": 0.1},
        "poly": {"gamma": 0.1, "degree": 2, "coef0": 0.5},
        "sigmoid": {"gamma": 0.1, "coef0": 0.5},
    }
    model = pcakit.fit_kernel(ROWS, 3, kernel, **parameters.get(kernel, {}))
    assert_allclose(model.eigenvalues * 59, peer.eigenvalues_, 1e-10)
    expected = peer.transform(table)
    assert_allclose(align_signs(model.transform(ROWS), expected), expected, atol=1e-10)
    assert model.explained.sum() <= 1


@pytest.mark.parametrize("kernel", ["linear", lambda x, y: x @ y, lambda x, y: x @ y.T])
def test_a_linear_kernel_is_ordinary_pca(kernel):
    values, _, scores = compute_expected_pca(ROWS, "standard")
    model = pcakit.fit_kernel(ROWS, kernel=kernel)
    assert_allclose(model.eigenvalues, values, 1e-9)
    assert_allclose(model.explained, values / 5, 1e-9)
    actual = model.transform(ROWS)
    assert_allclose(
        actual if kernel == "linear" else align_signs(actual, scores), scores, atol=1e-9
    )


@pytest.mark.parametrize("scale", ["none", "center"])
def test_a_linear_round_trip_keeps_the_mean(scale):
    model = pcakit.fit_kernel(CROSS + 100, 2, "linear", scale=scale)
    assert_allclose(model.eigenvalues, CROSS_EIGENVALUES)
    assert_allclose(model.inverse_transform(model.transform(CROSS + 100)), CROSS + 100)


def test_rbf_is_unmoved_by_a_far_origin():
    near, far = (pcakit.fit_kernel(CROSS + shift, 3, scale="none") for shift in (0, 1e9))
    assert_allclose(far.eigenvalues, near.eigenvalues, 1e-10)


def test_rings_are_separated_and_pre_images_return_to_them():
    rows, ring = make_circles(400, factor=0.3, noise=0.04, random_state=0)
    model = pcakit.fit_kernel(rows[:300] + 50, 8)
    scores = model.transform(rows[300:] + 50)
    inner, outer = (scores[ring[300:] == label, 0] for label in (1, 0))
    assert inner.min() > outer.max()
    assert np.median(np.abs(model.inverse_transform(scores) - 50 - rows[300:])) < 0.03


@pytest.fixture(scope="module")
def large():
    rows = generate_signal(1700, 6)
    matrix = rbf_kernel(scale_rows(rows, "standard"), gamma=0.2)
    centred = KernelCenterer().fit_transform(matrix)
    values, vectors = np.linalg.eigh(centred)
    return rows, matrix, values[::-1] / 1699, (vectors * np.sqrt(np.abs(values)))[:, ::-1]


@pytest.mark.parametrize("route", ["stored", "recomputed", "precomputed", "callable"])
def test_the_iterative_routes_are_exact(large, route):
    rows, matrix, values, scores = large
    data = matrix if route == "precomputed" else rows
    options = {
        "stored": {"gamma": 0.2},
        "recomputed": {"gamma": 0.2, "memory": "3MB"},
        "precomputed": {"kernel": "precomputed"},
        "callable": {"kernel": lambda x, y: rbf_kernel(x, y, gamma=0.2)},
    }[route]
    model = pcakit.fit_kernel(data, 6, **options)
    assert model.convergence.solver == "krylov" and not model.approximate
    assert_allclose(model.eigenvalues, values[:6], 1e-8)
    assert_allclose(model.explained, values[:6] / values.sum(), 1e-8)
    assert_allclose(align_signs(model.transform(data), scores[:, :6]), scores[:, :6], atol=1e-4)


def test_a_kernel_too_flat_for_single_precision(large):
    rows = large[0]
    model = pcakit.fit_kernel(rows, 3, gamma=1e-8)
    assert_allclose(model.eigenvalues, 2e-8 * compute_expected_pca(rows, "standard")[0][:3], 1e-5)


def test_a_fraction_of_the_variance(large):
    rows, _, values, _ = large
    expected = np.searchsorted(np.cumsum(values) / values.sum(), 0.95) + 1
    assert pcakit.fit_kernel(rows, 0.95, gamma=0.2).n_components == expected


def test_landmarks_are_close_and_labelled(large):
    rows, _, values, scores = large
    model = pcakit.fit_kernel(rows, 4, gamma=0.2, landmarks=300)
    assert model.approximate and any(note.startswith("Approximate") for note in model.notes)
    assert_allclose(model.eigenvalues, values[:4], 0.01)
    assert_allclose(model.explained, values[:4] / values.sum(), 0.01)
    assert np.abs(align_signs(model.transform(rows), scores[:, :4]) - scores[:, :4]).mean() < 0.003


@pytest.mark.parametrize("kernel", ["rbf", "polynomial", "cosine"])
def test_a_weight_of_two_is_the_row_twice(kernel):
    weights = np.arange(60) % 3
    actual = pcakit.fit_kernel(ROWS, 3, kernel, sample_weight=weights)
    expected = pcakit.fit_kernel(np.repeat(ROWS, weights, axis=0), 3, kernel)
    assert_allclose(actual.explained, expected.explained)
    assert_allclose(actual.transform(ROWS), expected.transform(ROWS), atol=1e-9)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "cosine", "precomputed"])
def test_a_saved_model_scores_alike(kernel, tmp_path):
    table = pd.DataFrame(ROWS @ ROWS.T if kernel == "precomputed" else ROWS).add_prefix("x")
    model = pcakit.fit_kernel(table, 2, kernel)
    model.save(tmp_path / "model.npz")
    loaded = pcakit.load(tmp_path / "model.npz")
    assert_allclose(loaded.transform(table.iloc[:, ::-1]), model.transform(table), atol=1e-10)


def test_sparse_streamed_and_incomplete_rows():
    expected = pcakit.fit_kernel(ROWS, 2)
    for data in (sparse.csr_array(ROWS), iter(np.array_split(ROWS, 3))):
        assert_allclose(pcakit.fit_kernel(data, 2).eigenvalues, expected.eigenvalues)
    assert_allclose(expected.transform(sparse.csr_array(ROWS)), expected.transform(ROWS))
    incomplete = ROWS.copy()
    incomplete[[3, 9], [1, 4]] = np.nan
    with pytest.warns(pcakit.PcakitWarning, match="2 missing values"):
        model = pcakit.fit_kernel(incomplete, 2)
    assert np.median(np.abs(model.transform(incomplete) - expected.transform(ROWS))) < 0.02


def test_two_rows_of_one_variable():
    model = pcakit.fit_kernel([[0.0], [1.0]], 2, gamma=1, scale="center")
    assert_allclose(model.eigenvalues, [1 - np.exp(-1)])
    assert "1 component with variance" in model.notes[-1]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (ROWS, {"kernel": "gauss"}, "one of rbf"),
        (ROWS, {"gamma": -1}, "above 0"),
        (ROWS, {"n_components": "kaiser"}, "count or a fraction"),
        (ROWS, {"kernel": "precomputed"}, "is square"),
        (ROWS[:5], {"kernel": "precomputed"}, "is symmetric"),
        (ROWS, {"kernel": "polynomial", "degree": 400, "gamma": 9}, "infinite"),
        (ROWS, {"kernel": lambda x, y: x}, "one number for two rows"),
        (generate_signal(900, 2), {"memory": "2MB"}, "landmarks=1000"),
    ],
)
def test_bad_input_is_named(data, options, message):
    with pytest.raises(PcakitError, match=message):
        pcakit.fit_kernel(data, **options)


@pytest.mark.parametrize(
    "options",
    [{"gamma": 0.1}, {"kernel": "cosine", "gamma": 0.1}, {"kernel": "rbf", "degree": 2}],
)
def test_a_parameter_that_the_kernel_lacks_is_refused(options):
    with pytest.raises(PcakitError, match="has no effect") as error:
        pcakit.analyze(ROWS, 2, **options)
    assert pcakit.analyze(ROWS, 2, **options | error.value.remedies[0]).model.n_components == 2


def test_a_kernel_function_cannot_be_saved(tmp_path):
    with pytest.raises(PcakitError, match="holds no code"):
        pcakit.fit_kernel(ROWS, 2, np.dot).save(tmp_path / "model.npz")
