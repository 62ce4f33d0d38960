"""Whole fits through the Numba kernels, which only large jobs load by default."""

import multiprocessing
import subprocess
import sys

import numpy as np
import pytest
from known import compute_expected_pca, generate_signal
from numpy.testing import assert_allclose
from scipy import sparse

import pcakit
from pcakit.reductions import products
from pcakit.solvers import plan

CONTAINERS = {
    "dense": np.asarray,
    "fortran": np.asfortranarray,
    "csr": sparse.csr_array,
    "csc": sparse.csc_matrix,
}


@pytest.fixture(autouse=True)
def compile_every_job(monkeypatch):
    monkeypatch.setattr(plan, "MIN_COMPILED_DENSE", 0)
    monkeypatch.setattr(plan, "MIN_COMPILED_SPARSE", 0)
    monkeypatch.setattr(products, "MIN_COMPILED_SCORE_WORK", 0)


def generate_counts():
    rows = np.rint(generate_signal(1003, 300))
    rows[np.abs(rows - rows.mean(axis=0)) < 1.7 * rows.std(axis=0)] = 0
    rows[:, 0] = 1e6 + np.arange(len(rows)) % 5
    return rows


@pytest.mark.parametrize("dtype", ["float64", "float32", "int64"])
@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("solver", ["covariance", "krylov"])
def test_against_svd(solver, container, dtype):
    rows = generate_counts().astype(dtype)
    values, _, _ = compute_expected_pca(rows, "standard")
    model = pcakit.fit(CONTAINERS[container](rows), 20, solver=solver)
    assert_allclose(model.eigenvalues, values[:20], rtol=1e-5 if dtype == "float32" else 1e-7)
    expected = (rows - rows.mean(0, np.float64)) / rows.std(0, np.float64, ddof=1) @ model.weights
    assert_allclose(model.transform(CONTAINERS[container](rows)), expected, atol=1e-4)


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("solver", ["covariance", "krylov"])
def test_weights(solver, container):
    rows, counts = generate_counts(), np.arange(1003) % 3
    model = pcakit.fit(CONTAINERS[container](rows), 5, solver=solver, sample_weight=counts)
    expected = compute_expected_pca(np.repeat(rows, counts, axis=0), "standard")[0][:5]
    assert_allclose(model.eigenvalues, expected, rtol=1e-7)


@pytest.mark.parametrize("container", ["dense", "csr"])
def test_the_residual_of_float32_data_bounds_the_true_one(container):
    rows = generate_counts().astype(np.float32)
    model = pcakit.fit(CONTAINERS[container](rows), 40, solver="krylov")
    correlations = np.corrcoef(rows.astype(np.float64).T)
    errors = correlations @ model.weights / model.eigenvalues - model.weights
    assert 1e-8 < np.linalg.norm(errors, axis=0).max() < model.convergence.residual <= 1e-5


def test_bands_of_columns(monkeypatch):
    monkeypatch.setattr("pcakit.backends.compiled_matrix.BAND_BYTES", 4096)
    rows = generate_counts()
    model = pcakit.fit(sparse.csr_array(rows), 5, solver="krylov")
    assert_allclose(model.eigenvalues, compute_expected_pca(rows, "standard")[0][:5], rtol=1e-7)


def fit_counts():
    rows = sparse.csr_array(np.tile(generate_counts(), (12, 1)))  # enough for several threads
    return pcakit.fit(rows, 3, solver="krylov").eigenvalues


@pytest.mark.filterwarnings("ignore:.*fork.*")
@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot fork")
def test_forked_child_fits_after_its_parent():
    expected = fit_counts()
    context = multiprocessing.get_context("fork")
    queue = context.Queue()
    child = context.Process(target=lambda: queue.put(fit_counts()), daemon=True)
    child.start()
    assert_allclose(queue.get(timeout=60), expected, rtol=0)


def test_small_fit_does_not_load_numba():
    script = (
        "import sys, numpy, pcakit, scipy.sparse;"
        "pcakit.fit(numpy.random.default_rng(0).random((2000, 500)), 3, solver='krylov');"
        "pcakit.fit(scipy.sparse.random_array((2000, 500), rng=0), 3);"
        "sys.exit('numba' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
