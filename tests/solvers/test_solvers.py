"""The accuracy promise, on every solver."""

import itertools
from unittest.mock import Mock

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from known import (
    CROSS,
    CROSS_EIGENVALUES,
    SCALES,
    compute_expected_pca,
    generate_planted,
    generate_signal,
)
from numpy.testing import assert_allclose, assert_array_equal

import pcakit
from pcakit.reductions import moments

SOLVERS = ["covariance", "gram", "krylov", "svd"]
LAYOUTS = {
    "C": np.ascontiguousarray,
    "F": np.asfortranarray,
    "strided": lambda rows: np.repeat(np.repeat(rows, 2, axis=0), 2, axis=1)[::2, ::2],
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("dtype", ["float64", "float32", "int16"])
@pytest.mark.parametrize("shape", [(300, 12), (15, 200), (120, 110)])
@pytest.mark.parametrize("solver", SOLVERS)
def test_grid_against_svd(solver, shape, dtype, scale, layout):
    rows = LAYOUTS[layout]((10 * generate_signal(*shape)).astype(dtype))
    rows.flags.writeable = False
    values, weights, scores = compute_expected_pca(rows, scale)
    model = pcakit.fit(rows, 5, scale=scale, solver=solver)
    promise = 1e-5 if dtype == "float32" else 1e-7 if solver == "krylov" else 1e-8
    rough = solver == "krylov" or dtype == "float32"
    assert model.convergence.solver == solver
    assert_allclose(model.eigenvalues, values[:5], rtol=promise)
    assert_allclose(model.explained, values[:5] / values.sum(), rtol=promise)
    assert_allclose(model.weights, weights[:, :5], atol=1e-4 if rough else 1e-9)
    size = np.abs(scores).max()
    assert_allclose(model.transform(rows), scores[:, :5], atol=size * (1e-4 if rough else 1e-9))


@pytest.mark.parametrize("offset", [0, 1000.0])
@pytest.mark.parametrize("shape", [(4000, 30), (40, 3000)])
@pytest.mark.parametrize("solver", ["auto", "svd"])
def test_twelve_orders_of_magnitude(solver, shape, offset):
    rows = generate_planted(*shape, np.logspace(0, -11.9, 30))[0] + offset
    model = pcakit.fit(rows, scale="center", solver=solver)
    assert_allclose(model.eigenvalues, compute_expected_pca(rows, "center")[0][:30], rtol=1e-8)
    assert_allclose(model.weights.T @ model.weights, np.eye(30), atol=1e-9)
    assert_allclose(model.transform(rows).var(axis=0, ddof=1), model.eigenvalues, rtol=1e-6)


@pytest.mark.parametrize("solver", ["covariance", "gram", "svd"])
def test_graded_columns_against_mpmath(solver):
    rows = generate_planted(40, 5, [1, 1e-3, 1e-6, 1e-9, 2e-12])[0] + 1e6
    with mpmath.workdps(60):
        exact = mpmath.matrix(rows.tolist())
        exact -= mpmath.ones(40, 40) * exact / 40
        values = sorted(map(float, mpmath.eigsy(exact.T * exact / 39)[0]), reverse=True)
    assert_allclose(pcakit.fit(rows, scale="center", solver=solver).eigenvalues, values, rtol=1e-8)


@pytest.mark.parametrize("shape", [(30000, 100), (100, 30000)])
@pytest.mark.parametrize("smallest", [0.3, 1e-7])
def test_large_float32_keeps_its_promise(shape, smallest):
    rows = (generate_planted(*shape, np.geomspace(1, smallest, 99))[0] + 0.01).astype(np.float32)
    model = pcakit.fit(rows, 99, scale="center")
    assert_allclose(model.eigenvalues, compute_expected_pca(rows, "center")[0][:99], rtol=1e-5)


@pytest.mark.parametrize(
    "spectrum",
    [
        [5.0] * 40 + list(np.linspace(2, 0.1, 200)),
        list(5 - 1e-6 * np.arange(60)) + list(np.linspace(2, 0.1, 200)),
        list(np.linspace(2, 1.9, 300)),
        list(np.logspace(0, -8, 30)),
    ],
    ids=["repeated", "crowded", "flat", "steep"],
)
def test_lanczos_on_hard_spectra(spectrum):
    rows = generate_planted(700, 400, spectrum)[0] + 3
    model = pcakit.fit(rows, 30, scale="center", solver="krylov")
    assert_allclose(model.eigenvalues, spectrum[:30], rtol=1e-7)
    residual_vectors = np.cov(rows.T) @ model.weights - model.weights * model.eigenvalues
    assert (np.linalg.norm(residual_vectors, axis=0) <= 1e-5 * model.eigenvalues).all()
    assert model.convergence.residual <= 1e-5


@pytest.mark.parametrize("solver", SOLVERS)
def test_components_past_the_rank_are_not_returned(solver):
    model = pcakit.fit(
        generate_planted(300, 200, [3, 2, 1])[0] + 50, 10, scale="center", solver=solver
    )
    assert_allclose(model.eigenvalues, [3, 2, 1], rtol=1e-8)
    assert model.rank == 3
    assert any("rank 3" in note for note in model.notes)


def test_lanczos_that_cannot_converge_raises():
    rows = generate_planted(300, 200, np.logspace(0, -13, 10))[0]
    with pytest.raises(pcakit.PcakitError, match="could not reach tol"):
        pcakit.fit(rows, 10, scale="center", solver="krylov")


@pytest.mark.parametrize("scale", ["standard", "none"])
@pytest.mark.parametrize("smallest", [0.5, 1e-4, 1e-11])
@pytest.mark.parametrize(("shape", "solver"), [((2500, 640), "covariance"), ((300, 4000), "gram")])
def test_float32_products_do_not_touch_float64_eigenvalues(shape, solver, smallest, scale):
    spectrum = np.r_[np.geomspace(1, smallest, 8), np.full(200, smallest / 3)]
    rows = generate_planted(*shape, spectrum)[0] * 1e3 + 200
    values, weights, _ = compute_expected_pca(rows, scale)
    model = pcakit.fit(rows, 8, scale=scale, solver=solver)
    promised = values[:8] > 1e-12 * values[0]
    assert_allclose(model.eigenvalues[promised], values[:8][promised], rtol=1e-8)
    assert_allclose(model.explained[0], values[0] / values.sum(), rtol=1e-10)
    assert_allclose(model.weights[:, promised], weights[:, :8][:, promised], atol=1e-6)


@pytest.mark.parametrize("scale", ["standard", "center", "none"])
@pytest.mark.parametrize(("shape", "solver"), [((2500, 640), "covariance"), ((400, 4000), "gram")])
def test_float32_products_of_noise_with_few_levels(shape, solver, scale):
    """Repeated values round alike, and the eigenvalues are crowded: the residual is measured."""
    rows = np.random.default_rng(0).integers(-1, 2, shape) * 0.1
    values, weights, _ = compute_expected_pca(rows, scale)
    model = pcakit.fit(rows, 8, scale=scale, solver=solver)
    assert_allclose(model.eigenvalues, values[:8], rtol=1e-8)
    assert_allclose(model.weights, weights[:, :8], atol=1e-4)


def test_uncentred_float32_whose_mean_dwarfs_the_rest():
    rng = np.random.default_rng(0)
    rows = (rng.integers(0, 2, (2500, 640)) / 3 + 1.4e4 * rng.random(640)).astype(np.float32)
    exact = np.linalg.svd(rows.astype(float), compute_uv=False)[:5] ** 2 / 2499
    assert_allclose(pcakit.fit(rows, 5, scale="none").eigenvalues, exact, rtol=1e-6)


def test_leading_part_of_a_large_matrix():
    spectrum = [4.0] * 20 + list(np.linspace(3, 0.1, 580))
    model = pcakit.fit(
        generate_planted(900, 600, spectrum)[0], 25, scale="center", solver="covariance"
    )
    assert_allclose(model.eigenvalues, spectrum[:25], rtol=1e-10)


@pytest.mark.parametrize("solver", SOLVERS)
class TestPitfalls:
    @pytest.mark.parametrize(
        ("rows", "times"),
        [
            (CROSS + 1e9, 1),
            (CROSS + 1e15, 1),
            ((CROSS + 1000).astype(np.float32), 1),
            ((50 * CROSS + 128).astype(np.uint8), 2500),
            (CROSS.astype(np.int64) + 2**62, 1),
        ],
    )
    def test_far_from_the_origin(self, solver, rows, times):
        model = pcakit.fit(rows, scale="center", solver=solver)
        assert_allclose(model.eigenvalues, times * CROSS_EIGENVALUES, rtol=1e-9)

    def test_planted_vectors_of_a_slow_spectrum(self, solver):
        rows, axes = generate_planted(600, 100, np.linspace(2, 1, 100) ** 2)
        first, second = (pcakit.fit(rows, 2, scale="center", solver=solver) for _ in range(2))
        assert_allclose(np.abs(first.weights.T @ axes[:, :2]), np.eye(2), atol=1e-5)
        assert_array_equal(first.weights, second.weights)

    def test_one_sign_in_every_row_order(self, solver):
        rows = np.array([[1, 5], [2, 3], [3, 4], [4, 1], [5, 2]])
        expected = np.array([[1, 1], [-1, 1]]) / np.sqrt(2)
        for order in itertools.permutations(range(5)):
            assert_allclose(pcakit.fit(rows[list(order)], solver=solver).weights, expected)

    def test_dependent_columns_are_named(self, solver):
        rows = np.random.default_rng(0).standard_normal((50, 4))
        rows[:, 2] = rows[:, 0] + rows[:, 1]
        model = pcakit.fit(rows + 100, solver=solver)
        assert model.rank == 3
        assert any("V1, V2 and V3 are" in note for note in model.notes)

    def test_constant_column(self, solver):
        model = pcakit.fit(np.column_stack([CROSS, np.full(100, 0.1)]), solver=solver)
        assert_allclose(model.explained, [0.5, 0.5])
        assert_array_equal(model.weights[2], 0)
        assert any("V3" in note and "Constant" in note for note in model.notes)

    def test_weights_are_frequencies(self, solver):
        rows, counts = generate_signal(40, 9), np.arange(40) % 4
        for scale in SCALES:
            model = pcakit.fit(rows, 4, scale=scale, sample_weight=counts, solver=solver)
            values, weights, _ = compute_expected_pca(np.repeat(rows, counts, axis=0), scale)
            assert_allclose(model.eigenvalues, values[:4], rtol=1e-8)
            assert_allclose(model.weights, weights[:, :4], atol=1e-5)
            assert model.n_samples == counts.sum()


@pytest.mark.parametrize("solver", ["covariance", "gram", "svd"])
def test_a_tiny_real_component_is_kept(solver):
    u, v = np.tile([1.0, 1, -1, -1], 25), np.tile([1.0, -1, 1, -1], 25)
    rows = np.column_stack([u + 2.0**-30 * v, u - 2.0**-30 * v])
    model = pcakit.fit(rows, scale="center", solver=solver)
    whitened = model.transform(rows) / np.sqrt(model.eigenvalues)
    assert_allclose(whitened.var(axis=0, ddof=1), 1, rtol=1e-5)


def test_a_float32_column_that_seldom_varies_is_not_constant():
    rows = generate_signal(5000, 3).astype(np.float32)
    rows[:, 1] = 1000
    rows[7, 1] = 1000.002
    assert_allclose(
        pcakit.fit(rows, 1).eigenvalues, compute_expected_pca(rows, "standard")[0][:1], rtol=1e-5
    )


def test_float32_means_of_many_rows():
    model = pcakit.fit((np.tile(CROSS, (4000, 1)) + 201).astype(np.float32), scale="center")
    assert_allclose(model.mean, 201, rtol=1e-12)


@pytest.mark.parametrize(
    ("shape", "solver"), [((10, 300_000), "gram"), ((3_000_000, 3), "covariance")]
)
def test_the_larger_square_is_never_formed(shape, solver):
    model = pcakit.fit(np.random.default_rng(0).random(shape))
    assert model.convergence.solver == solver
    assert_allclose(model.eigenvalues.sum(), shape[1])


@given(
    st.integers(0, 1000),
    st.integers(6, 300),
    st.integers(4, 60),
    st.sampled_from(["auto", *SOLVERS]),
)
def test_shift_order_and_units_change_nothing(seed, n, p, solver):
    rng = np.random.default_rng(seed)
    rows, columns = generate_signal(n, p, seed=seed), rng.permutation(p)
    changed = (rows + rng.uniform(-1e4, 1e4, p)) * 10.0 ** rng.integers(-8, 8, p)
    first = pcakit.fit(rows, 3, solver=solver)
    second = pcakit.fit(changed[rng.permutation(n)][:, columns], 3, solver=solver)
    assert_allclose(second.eigenvalues, first.eigenvalues, rtol=1e-7)
    assert_allclose(second.weights, first.weights[columns], atol=1e-4)


@pytest.mark.parametrize("library", ["numpy", "torch"])
@pytest.mark.parametrize(("ratio", "needs_root"), [(0.9, False), (0.1, True)])
def test_one_pass_keeps_a_root_only_for_small_requested_eigenvalues(
    ratio, needs_root, library, monkeypatch
):
    expected = ratio ** np.arange(40.0)
    rows = generate_planted(4000, 420, expected)[0] + 3
    compute_root = Mock(wraps=moments._compute_exact_root)
    monkeypatch.setattr(moments, "_compute_exact_root", compute_root)
    monkeypatch.setattr("pcakit.adapters.iterables.MAX_RETAINED_BYTES", 0)
    batches = map(pytest.importorskip(library).asarray, np.split(rows, 2))
    model = pcakit.fit(batches, 12, scale="center")
    assert_allclose(model.eigenvalues, expected[:12], rtol=1e-8)
    assert (model.convergence.passes, compute_root.called) == (1, needs_root)
