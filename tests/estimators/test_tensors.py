"""The estimators on PyTorch tensors: on the processor and on a CUDA device."""

import numpy as np
import pytest
from known import compute_expected_pca, generate_signal
from numpy.testing import assert_allclose

from pcakit import PcakitError
from pcakit.sklearn import PCA, PCR, IncrementalPCA, KernelPCA, TruncatedSVD

torch = pytest.importorskip("torch")


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.bfloat16])
@pytest.mark.parametrize("estimator_class", [PCA, IncrementalPCA, TruncatedSVD])
def test_results_stay_on_the_device(estimator_class, dtype, device):
    tensor = torch.tensor(generate_signal(3000, 40), device=device).to(dtype).requires_grad_()
    rows = tensor.detach().double().cpu().numpy()
    _, weights, expected = compute_expected_pca(
        rows, "none" if estimator_class is TruncatedSVD else "center"
    )
    estimator = estimator_class(3)
    scores = estimator.fit_transform(tensor)
    assert (scores.device, scores.dtype) == (tensor.device, torch.promote_types(dtype, torch.float))
    assert_allclose(scores.cpu(), expected[:, :3], atol=1e-4 * expected[:, 2].std())
    assert_allclose(estimator.components_, weights[:, :3].T, atol=1e-4)
    reconstructed = estimator.inverse_transform(scores)
    assert reconstructed.device == tensor.device
    assert_allclose(estimator.transform(reconstructed).cpu(), scores.cpu(), atol=1e-3)
    assert isinstance(estimator.transform(rows), np.ndarray)


def test_batches_with_leading_axes(device):
    rows, estimator = generate_signal(120, 6), PCA(2)
    activations = torch.tensor(rows, device=device).reshape(3, 4, 10, 6)
    for batch in activations:
        estimator.partial_fit(batch)
    scores = estimator.transform(activations)
    assert_allclose(
        scores.cpu(), compute_expected_pca(rows, "center")[2][:, :2].reshape(3, 4, 10, 2), atol=1e-8
    )
    assert estimator.score(activations[0]) == pytest.approx(estimator.score(rows[:40]))


def test_errors_name_their_cause(device):
    tensor = torch.tensor(generate_signal(50, 4), device=device)
    with pytest.raises(ValueError, match="3 features"):
        PCA().fit(tensor).transform(tensor[:, :3])
    tensor[7, 2] = torch.nan
    with pytest.raises(PcakitError, match=r"NaN.*index 7.*V3"):
        PCA().fit(tensor)


@pytest.mark.parametrize("is_sparse", [False, True])
def test_estimators_that_compute_on_the_host_take_tensors(device, is_sparse):
    rows = generate_signal(60, 5)
    target = rows @ np.arange(5.0)
    tensor, target_tensor = (torch.tensor(array, device=device) for array in (rows, target))
    tensor = tensor.to_sparse() if is_sparse else tensor
    regressor = PCR(5).fit(tensor, target_tensor, torch.ones(60, device=device))
    assert_allclose(regressor.predict(tensor), target)
    assert regressor.score(tensor, target_tensor) == pytest.approx(1)
    scores = KernelPCA(2).fit(tensor).transform(tensor)
    assert_allclose(abs(scores), abs(compute_expected_pca(rows, "center")[2][:, :2]), atol=1e-8)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="There is no CUDA device")
def test_cupy_arrays():
    cupy = pytest.importorskip("cupy")
    rows = generate_signal(300, 8)
    scores = PCA(2).fit_transform(cupy.asarray(rows))
    assert_allclose(scores.get(), compute_expected_pca(rows, "center")[2][:, :2], atol=1e-6)
