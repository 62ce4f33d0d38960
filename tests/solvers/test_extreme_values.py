"""The promise at the edges of float64's range, and columns that float32 barely resolves."""

import numpy as np
import pytest
from known import compute_expected_pca, generate_planted, generate_signal
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import pcakit

SOLVERS = ["covariance", "gram", "krylov", "svd"]


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("unit", [1e-138, 1e-90, 1e-20, 1e20, 1e90, 1e138])
@pytest.mark.parametrize("solver", SOLVERS)
def test_any_unit_gives_the_same_eigenvalues(solver, unit, container):
    spectrum = 50 / np.arange(1, 101)
    rows = (
        generate_planted(430, 420, spectrum)[0] * unit
    )  # large enough to iterate on the square matrix
    model = pcakit.fit(container(rows), 3, scale="center", solver=solver)
    assert_allclose(model.eigenvalues, spectrum[:3] * unit**2, rtol=1e-8)


@pytest.mark.parametrize("scale", ["standard", "pareto", "range"])
@pytest.mark.parametrize("solver", SOLVERS)
def test_dead_float32_dimension_gets_no_weight(solver, scale):
    rows = generate_signal(300, 20).astype(np.float32)
    rows[:, 4] *= 1e-31
    model = pcakit.fit(rows, 3, scale=scale, solver=solver)
    assert_allclose(
        model.eigenvalues, compute_expected_pca(np.delete(rows, 4, 1), scale)[0][:3], rtol=1e-5
    )
    changed = rows.copy()
    changed[:, 4] += 1e-12
    assert_array_equal(model.transform(changed), model.transform(rows))


@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_float32_columns_in_other_units_are_kept(unit):
    rows = generate_signal(300, 5).astype(np.float32)
    rows[:, 4] *= unit
    assert_allclose(
        pcakit.fit(rows).eigenvalues, compute_expected_pca(rows, "standard")[0], rtol=1e-5
    )


@pytest.mark.parametrize("scale", ["standard", "center"])
@pytest.mark.parametrize("seconds_apart", [10, 86_400])
@pytest.mark.parametrize("solver", ["auto", "gram", "svd"])
def test_timestamps_do_not_cut_the_rank(solver, seconds_apart, scale):
    rows = np.random.default_rng(0).standard_normal((40, 1500))
    rows[:, 0] = 1.6e9 + seconds_apart * np.arange(40)
    rows = rows.astype(np.float32)
    model = pcakit.fit(rows, 20, scale=scale, solver=solver)
    assert_allclose(model.eigenvalues, compute_expected_pca(rows, scale)[0][:20], rtol=1e-5)


@pytest.mark.parametrize("shape", [(40, 1500), (1500, 40)])
def test_float32_rounding_is_not_a_component(shape):
    rows = (generate_planted(*shape, [300, 200, 100])[0] + 50).astype(np.float32)
    assert pcakit.fit(rows, scale="center").rank == 3
