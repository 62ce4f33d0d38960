"""Every backend's operations against the same products, written out in NumPy."""

import os

import numpy as np
import pytest
from known import compute_expected_pca, generate_signal
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from pcakit.backends.algebra import HOST
from pcakit.backends.block import SumsRequest
from pcakit.backends.dense import DenseBlock
from pcakit.backends.sparse import create_sparse_block
from pcakit.backends.tiled_matrix import Centering
from pcakit.options.scaling import ScalingMethod
from pcakit.runtime.errors import NotFiniteError
from pcakit.solvers.solution import SolverRequest
from pcakit.solvers.solve import solve
from pcakit.sources.source import MemorySource


def create_tensor(values):
    torch = pytest.importorskip("torch")
    return torch.from_numpy(values).to("cuda" if torch.cuda.is_available() else "cpu")


def create_torch_block(values):
    tensor = create_tensor(values)
    from pcakit.backends.device.dense import DeviceBlock

    return DeviceBlock(tensor)


def create_mixed_block(values):
    tensor = create_tensor(values)
    from pcakit.backends.device.mixed import MixedBlock

    return MixedBlock(tensor)


def create_single_block(values):
    tensor = create_tensor(values)
    from pcakit.backends.device.single import SingleDeviceBlock

    return SingleDeviceBlock(tensor)


def create_torch_sparse_block(values):
    tensor = create_tensor(values)
    from pcakit.backends.device import create_device_block

    return create_device_block(tensor.to_sparse())


def create_fused_block(values):
    tensor = create_tensor(values)
    if tensor.is_cpu:
        os.environ["TRITON_INTERPRET"] = "1"  # read when the kernels are imported
    pytest.importorskip("triton")
    from pcakit.backends.device.fused import FusedBlock

    return FusedBlock(tensor)


def create_long_index_block(values):
    matrix = sparse.csr_array(values)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return create_sparse_block(matrix)


BACKENDS = {
    "dense": DenseBlock,
    "dense, column-major": lambda values: DenseBlock(np.asfortranarray(values)),
    "dense, compiled": DenseBlock,
    "sparse": lambda values: create_sparse_block(sparse.csc_array(values)),
    "sparse, compiled": lambda values: create_sparse_block(sparse.csr_array(values)),
    "sparse, 64-bit indices, compiled": create_long_index_block,
    "torch": create_torch_block,
    "torch, no float64": create_single_block,
    "torch, sparse": create_torch_sparse_block,
    "mixed": create_mixed_block,
    "mixed, column-major": lambda values: create_mixed_block(np.asfortranarray(values)),
    "fused": create_fused_block,
    "fused, column-major": lambda values: create_fused_block(np.asfortranarray(values)),
}
TOLERANCES = {np.float64: 1e-11, np.float32: 5e-6}


def create_values(backend, shape):
    values = generate_signal(*shape)
    if "sparse" in backend:
        values *= np.random.default_rng(1).random(shape) < 0.08
    values[:, 1] = 1e4 + np.arange(shape[0]) % 7
    values[:, 2] = 0.1
    return values.astype(np.float32)


def assert_close(actual, expected, tolerance):
    assert_allclose(HOST.asarray(actual), expected, rtol=0, atol=tolerance * np.abs(expected).max())


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("shape", [(301, 37), (200, 140)])
@pytest.mark.parametrize("backend", BACKENDS)
class TestOperations:
    @pytest.fixture(autouse=True)
    def create_block(self, backend, shape, is_weighted):
        values = create_values(backend, shape)
        self.weights = 1.0 + np.arange(shape[0]) % 3 * is_weighted
        self.block = BACKENDS[backend](values).with_weights(self.weights if is_weighted else None)
        self.values = values.astype(np.float64)

    @pytest.mark.parametrize("with_scatter", [False, True])
    def test_sums(self, backend, dtype, with_scatter):
        request = SumsRequest(with_scatter, False, dtype, 3.0, is_compiled="compiled" in backend)
        result = self.block.compute_sums(request)
        shifted = self.values - result.shift
        scatter = shifted.T @ (shifted * self.weights[:, None])
        errors = np.abs(result.sums - self.weights @ shifted)
        assert (errors <= TOLERANCES[dtype] * np.abs(shifted).sum(axis=0)).all()
        assert_allclose(result.squares, scatter.diagonal(), rtol=TOLERANCES[dtype])
        assert result.squares[2] == 0
        assert result.minima is None
        if with_scatter:
            norms = np.sqrt(scatter.diagonal())
            errors = np.abs(HOST.asarray(result.scatter) - scatter)
            assert (errors <= np.outer(norms, norms) * max(4 * result.rounding, 1e-12)).all()
            assert result.rounding < 2e-4

    def test_products(self, backend, dtype):
        center, sd = self.values.mean(axis=0), self.values.std(axis=0)
        sd[2] = 0
        factor = np.divide(1, sd, out=np.zeros_like(sd), where=sd > 0)
        scaled, tolerance = (self.values - center) * factor, TOLERANCES[dtype]
        scaling = Centering(center, np.zeros_like(center), factor, sd, len(scaled))
        matrix = self.block.standardize(scaling, dtype, "compiled" in backend)
        vectors = np.random.default_rng(2).standard_normal((19, len(sd)))
        scores = scaled @ vectors.T
        images = (scores.T * self.weights) @ scaled
        assert_close(matrix.apply_scatter(vectors), images, tolerance)
        assert_close(matrix.project_scatter(vectors), images @ vectors.T, tolerance)
        assert_close(matrix.combine_rows(scores.T, False), scores.T @ scaled, tolerance)
        search = self.block.prepare_search(scaling, "compiled" in backend)
        assert_close(search.apply_scatter(vectors), images, TOLERANCES[np.float32])
        out = self.block.allocate(scores.shape, np.float32)
        matrix.project(vectors.T, out)
        assert_close(out, scores, TOLERANCES[np.float32])
        gram, rounding = matrix.compute_gram()
        assert_close(gram, scaled @ scaled.T, max(tolerance, 4 * rounding))


@pytest.mark.parametrize("with_scatter", [False, True])
@pytest.mark.parametrize("backend", BACKENDS)
def test_sums_report_low_values_spans_and_missing_values(backend, with_scatter):
    values = create_values(backend, (700, 20))
    values[333, 5] = -9999
    request = SumsRequest(with_scatter, False, np.float64, 3.0, is_compiled="compiled" in backend)
    minima = BACKENDS[backend](values).compute_sums(request).minima
    assert_array_equal(np.flatnonzero(minima <= -999), [5])
    assert minima[5] == -9999
    result = BACKENDS[backend](values).compute_sums(SumsRequest(False, True, np.float64, 3.0))
    assert_allclose(result.span + result.shift, [values.min(0), values.max(0)], atol=1e-9)
    values[334, 6] = np.nan
    with pytest.raises(NotFiniteError):
        BACKENDS[backend](values).compute_sums(request)


@pytest.mark.parametrize("backend", BACKENDS)
def test_selection_and_replacement(backend):
    values = create_values(backend, (30, 8))
    block, rows, columns = BACKENDS[backend](values), np.array([7, 2, 2]), np.array([5, 1])
    assert_array_equal(block.take_rows(rows).to_numpy(), values[rows])
    assert_array_equal(block.take_rows(slice(3, 9)).to_numpy(), values[3:9])
    assert_array_equal(block.take_columns(columns).to_numpy(), values[:, columns])
    scaled = block.scale_rows(block.from_host(np.full(30, 2.0))).map_stored(lambda data: -data)
    assert_array_equal(scaled.to_numpy(), -2 * values)
    values[[4, 9], [3, 0]] = np.nan
    block = BACKENDS[backend](values)
    assert list(block.find_cells(np.isnan)) == [(4, 3), (9, 0)]
    assert_array_equal(np.flatnonzero(block.find_nonfinite_rows()), [4, 9])
    assert_array_equal(block.replace_missing(np.array([1.0, 2])).to_numpy()[[4, 9], [3, 0]], [1, 2])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # the interpreter reports float16 overflow
@pytest.mark.parametrize("has_outlier", [False, True])
@pytest.mark.parametrize(
    ("shape", "solver"),
    [
        ((1500, 64), "covariance"),
        ((900, 140), "covariance"),
        ((70, 900), "gram"),
        ((150, 130), "krylov"),
    ],
)
def test_fit_through_the_fused_kernels(shape, solver, has_outlier, monkeypatch):
    monkeypatch.setattr("pcakit.solvers.plan.THOROUGH_WORK", 0)  # so that float16 is planned
    values = (generate_signal(*shape) * 1e6 + 1e9).astype(np.float32)
    if has_outlier:
        values[3, 0] = 3e11
    request = SolverRequest(ScalingMethod.STANDARD, 3, solver=solver)
    solution = solve(MemorySource(create_fused_block(values)), request)
    expected_values, expected_weights, _ = compute_expected_pca(values, "standard")
    assert_allclose(solution.values[:3], expected_values[:3], rtol=1e-5)
    assert_allclose(solution.get_weights(3), expected_weights[:, :3], atol=1e-4)
