"""Results of an array keep its library, its device and its leading axes.

This file needs neither Polars nor Hypothesis.
"""

import tracemalloc

import numpy as np
import pytest
from known import compute_expected_pca, generate_signal
from numpy.testing import assert_allclose
from scipy import sparse

import pcakit
from pcakit import PcakitError

ROWS = generate_signal(240, 6)
ROWS[np.random.default_rng(1).random(ROWS.shape) < 0.5] = 0
ROWS = ROWS.astype(np.float32)
EIGENVALUES, _, SCORES = compute_expected_pca(ROWS, "standard")


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def convert_to_jax(rows, platform):
    jax = pytest.importorskip("jax")
    try:
        return jax.device_put(rows, jax.devices(platform)[0])
    except RuntimeError:
        pytest.skip(f"JAX has no {platform}")


def convert_to_cupy(rows):
    if not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("There is no GPU")
    return pytest.importorskip("cupy").asarray(rows)


LIBRARIES = {
    "numpy": np.asarray,
    "dask": lambda rows: pytest.importorskip("dask.array").from_array(rows, chunks=4),
    "torch": lambda rows: pytest.importorskip("torch").tensor(rows),
    "torch on cuda": lambda rows: pytest.importorskip("torch").tensor(rows, device="cuda"),
    "cupy": convert_to_cupy,
    "jax": lambda rows: convert_to_jax(rows, "cpu"),
    "jax on gpu": lambda rows: convert_to_jax(rows, "gpu"),
}


@pytest.fixture
def library(request):
    if request.param == "torch on cuda":
        request.getfixturevalue("cuda")
    return request.param


def copy_to_host(array):
    if hasattr(array, "cpu"):
        return array.cpu().numpy()
    return array.get() if hasattr(array, "get") else np.asarray(array)


def assert_same_container(result, data):
    assert type(result) is type(data)
    assert getattr(result, "device", None) == getattr(data, "device", None)


@pytest.mark.parametrize("leading_shape", [(240,), (12, 20), (1, 12, 20)])
@pytest.mark.parametrize("library", LIBRARIES, indirect=True)
def test_leading_axes_are_samples(library, leading_shape):
    data = LIBRARIES[library](ROWS.reshape(*leading_shape, 6))
    model = pcakit.fit(data)
    assert_allclose(model.eigenvalues, EIGENVALUES, rtol=1e-5)
    scores = model.transform(data)
    assert_same_container(scores, data)
    assert_allclose(copy_to_host(scores), SCORES.reshape(*leading_shape, 6), atol=1e-3)
    rebuilt = model.inverse_transform(scores)
    assert_same_container(rebuilt, data)
    assert_allclose(copy_to_host(rebuilt), ROWS.reshape(*leading_shape, 6), atol=1e-3)


@pytest.mark.parametrize("library", LIBRARIES, indirect=True)
def test_one_vector_gives_one_vector(library):
    vector = LIBRARIES[library](ROWS[3])
    scores = pcakit.fit(ROWS).transform(vector)
    assert_same_container(scores, vector)
    assert_allclose(copy_to_host(scores), SCORES[3], atol=1e-4, strict=False)
    assert scores.shape == (6,)
    with pytest.raises(PcakitError, match="rows × variables"):
        pcakit.fit(vector)


@pytest.mark.parametrize("library", [name for name in LIBRARIES if name != "dask"], indirect=True)
def test_batches_give_one_array_of_their_library(library):
    batches = [LIBRARIES[library](batch.reshape(4, 15, 6)) for batch in np.split(ROWS, 4)]
    model = pcakit.fit(iter(batches))
    assert_allclose(model.eigenvalues, EIGENVALUES, rtol=1e-5)
    scores = model.transform(iter(batches))
    assert_same_container(scores, batches[0])
    assert_allclose(copy_to_host(scores), SCORES, atol=1e-3)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_options_for_text_do_not_stop_new_numbers(convert):
    frame = pytest.importorskip("pandas").DataFrame(ROWS, columns=list("abcdef"))
    model = pcakit.fit(frame, zero="-", na=["-999", "lost"])
    assert_allclose(model.transform(convert(ROWS)), SCORES, atol=1e-3)


def test_a_mask_of_tokens_is_a_sample_weight(torch, device):
    padded = np.concatenate([ROWS.reshape(12, 20, 6), np.full((12, 5, 6), 7, np.float32)], axis=1)
    mask = (torch.arange(25, device=device) < 20).expand(12, 25).bfloat16()
    model = pcakit.fit(torch.tensor(padded, device=device), sample_weight=mask)
    assert_allclose(model.eigenvalues, EIGENVALUES, rtol=1e-5)


def test_bfloat16_from_jax():
    data = convert_to_jax(ROWS, "cpu").astype("bfloat16")
    expected = compute_expected_pca(np.asarray(data, np.float32), "standard")[0]
    assert_allclose(pcakit.fit(data).eigenvalues, expected, rtol=1e-5)


def test_a_dask_array_whose_column_chunks_are_unknown():
    array = LIBRARIES["dask"](np.column_stack([ROWS, np.zeros(240)]))
    selected = array[:, array.std(axis=0) > 0]
    model = pcakit.fit(selected)
    assert_allclose(model.transform(selected).compute(), SCORES, atol=1e-8)
    assert np.isnan(selected.shape[1])


def test_a_dask_array_whose_row_chunks_are_unknown():
    array = LIBRARIES["dask"](np.vstack([ROWS, np.full((8, 6), 1e9)]))
    selected = array[array[:, 0] < 1e9]
    model = pcakit.fit(selected, sample_weight=np.ones(240))
    assert_allclose(model.transform(selected).compute(), SCORES, atol=1e-8)


@pytest.mark.filterwarnings("ignore:Sparse CS. tensor support")
@pytest.mark.parametrize("layout", ["sparse_coo", "sparse_csr", "sparse_csc"])
def test_sparse_tensors(torch, device, layout):
    data = torch.tensor(ROWS, device=device).to_sparse(layout=getattr(torch, layout))
    model = pcakit.fit(data)
    assert_allclose(model.eigenvalues, EIGENVALUES, rtol=1e-5)
    scores = model.transform(data)
    assert (scores.layout, scores.device) == (torch.strided, data.device)
    assert_allclose(scores.cpu(), SCORES, atol=1e-3)


@pytest.mark.parametrize("layout", ["csr", "csc", "coo"])
def test_sparse_matrices_of_cupy(layout):
    dense = convert_to_cupy(ROWS)
    data = pytest.importorskip("cupyx.scipy.sparse").csr_matrix(dense).asformat(layout)
    scores = pcakit.fit(data).transform(data)
    assert_same_container(scores, dense)
    assert_allclose(scores.get(), SCORES, atol=1e-3)


def make_read_only(rows):
    rows = rows.copy()
    rows.flags.writeable = False
    return rows


HOST_LAYOUTS = {
    "read-only": make_read_only,
    "column-major": np.asfortranarray,
    "reversed": lambda rows: rows[::-1].copy()[::-1],
    "big-endian": lambda rows: rows.astype(">f4"),
    "sparse": sparse.csr_array,
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("layout", HOST_LAYOUTS)
def test_host_data_is_computed_on_a_device_and_returns_to_the_host(device, layout, monkeypatch):
    monkeypatch.setattr("pcakit.adapters.opening.TRANSFER_BYTES", 2000)
    data = HOST_LAYOUTS[layout](ROWS)
    model = pcakit.fit(data, device=device)
    assert_allclose(model.eigenvalues, EIGENVALUES, rtol=1e-5)
    scores = model.transform(data, device=device)
    assert isinstance(scores, np.ndarray)
    assert_allclose(scores, SCORES, atol=1e-3)


def test_a_host_tensor_returns_to_the_host(torch, device):
    scores = pcakit.fit(ROWS).transform(torch.tensor(ROWS), device=device)
    assert scores.device.type == "cpu"
    assert_allclose(scores, SCORES, atol=1e-3)


def test_host_data_is_not_copied_on_its_way_to_a_device(device):
    pcakit.fit(ROWS, device=device)  # the imports
    rows = np.tile(ROWS, (1000, 1))
    tracemalloc.start()
    pcakit.fit(rows, device=device)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < rows.nbytes / 4


def test_an_unknown_device_is_refused_with_a_remedy(torch):
    with pytest.raises(PcakitError, match="Cannot compute on device 'abacus'") as error:
        pcakit.fit(ROWS, device="abacus")
    assert error.value.remedies == ({"device": None},)


def test_batches_on_a_gpu_cause_no_synchronisation(torch, cuda):
    batch = torch.tensor(ROWS, device=cuda)

    def iter_batches():
        yield batch
        torch.cuda.set_sync_debug_mode("error")
        try:
            yield from [batch] * 99
        finally:
            torch.cuda.set_sync_debug_mode("default")

    assert_allclose(pcakit.fit(iter_batches()).eigenvalues, EIGENVALUES, rtol=1e-5)


def test_a_generator_may_refill_one_tensor(torch, device):
    buffer = torch.empty((20, 6), device=device)
    batches = (buffer.copy_(batch) for batch in torch.tensor(ROWS).split(20))
    assert_allclose(pcakit.fit(batches).eigenvalues, EIGENVALUES, rtol=1e-5)
