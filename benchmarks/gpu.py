"""Data on an NVIDIA card, against the routes that PyTorch users have.

The data has the "signal" spectrum of `benchmarks.data`, generated on the card. Set PCAKIT_TRITON=0
to time the route without Triton kernels.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import sklearn
import torch
from sklearn.decomposition import PCA

import pcakit
from benchmarks.data import SIGNAL_RANK, compute_eigenvalue_error
from benchmarks.harness import Case

CHUNK_CELLS = 1 << 27
BATCH_ROWS = 8192
MAX_DECOMPOSED_ORDER = 5000


def generate_tensor(n: int, p: int, dtype: Any) -> Any:
    torch.manual_seed(0)
    order = torch.arange(1, min(SIGNAL_RANK, n, p) + 1, device="cuda")
    axes = torch.linalg.qr(torch.randn(p, len(order), device="cuda"))[0].T
    axes = axes * (100 * max(1, p / 1000) / order).sqrt()[:, None]
    means = 1 + 9 * torch.rand(p, device="cuda")
    rows = torch.empty(n, p, dtype=dtype, device="cuda")
    for chunk in rows.split(max(1, CHUNK_CELLS // p)):
        signal = torch.randn(len(chunk), len(order), device="cuda") @ axes
        chunk.copy_(signal + torch.randn_like(signal) + means)
    return rows


@dataclass
class GpuWorkload:
    rows: Any
    k: int | None

    @property
    def nbytes(self) -> int:
        return self.rows.nbytes

    @cached_property
    def truth(self) -> np.ndarray:
        """In float64: by cuSOLVER, or by subspace iteration where the matrix is too large."""
        rows = self.rows.to("cuda", torch.float64, copy=True)
        rows -= rows.mean(0)
        n, p = rows.shape
        if min(n, p) > MAX_DECOMPOSED_ORDER:
            values = torch.svd_lowrank(rows, q=SIGNAL_RANK + 56, niter=12)[1] ** 2
        else:
            values = torch.linalg.eigvalsh(rows.T @ rows if n > p else rows @ rows.T).flip(0)
        return (values[: self.k] / (n - 1)).cpu().numpy()


def fit_pcakit(work: GpuWorkload) -> np.ndarray:
    return pcakit.fit(work.rows, work.k, scale="center").eigenvalues


def get_float_rows(work: GpuWorkload) -> Any:
    return work.rows if work.rows.itemsize >= 4 else work.rows.float()


def fit_eigh(work: GpuWorkload) -> np.ndarray:
    rows = get_float_rows(work)
    centered, (n, p) = rows - rows.mean(0), rows.shape
    values, vectors = torch.linalg.eigh(centered.T @ centered if n > p else centered @ centered.T)
    if n <= p:
        vectors = vectors[:, -(work.k or n) :].T @ centered
    return (values.flip(0)[: work.k] / (n - 1)).cpu().numpy()


def fit_sklearn(solver: str, work: GpuWorkload) -> np.ndarray:
    with sklearn.config_context(array_api_dispatch=True):
        estimator = PCA(work.k, svd_solver=solver, power_iteration_normalizer="QR", random_state=0)
        return estimator.fit(get_float_rows(work)).explained_variance_.cpu().numpy()


def fit_lowrank(width: int, iteration_count: int, work: GpuWorkload) -> np.ndarray:
    singular = torch.pca_lowrank(get_float_rows(work), q=width, niter=iteration_count)[1]
    return (singular[: work.k] ** 2 / (len(work.rows) - 1)).cpu().numpy()


def measure_device_memory(function: Callable[[Any], Any], data: Any) -> int:
    baseline = torch.cuda.memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    function(data)
    return torch.cuda.max_memory_allocated() - baseline


def synchronize(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def run(data: Any) -> Any:
        result = function(data)
        torch.cuda.synchronize()
        return result

    return run


def create_fit_case(n: int, p: int, k: int | None, dtype: str, target: float) -> Case:
    peers: dict[str, Callable[[Any], Any]] = {}
    if min(n, p) <= MAX_DECOMPOSED_ORDER:
        peers["centring and torch.linalg.eigh"] = fit_eigh
    solver = "covariance_eigh" if p <= MAX_DECOMPOSED_ORDER else "randomized"
    peers[f"scikit-learn {solver}"] = partial(fit_sklearn, solver)
    if k and p > 200:
        for width, count in ((k + 10, 4), (2 * k, 4), (2 * k, 6), (3 * k, 3), (3 * k, 5)):
            peers[f"pca_lowrank, q={width}, niter={count}"] = partial(fit_lowrank, width, count)
    return Case(
        f"{n:,} × {p:,} {dtype}, k = {k or 'all'}",
        target,
        lambda: GpuWorkload(generate_tensor(n, p, getattr(torch, dtype)), k),
        fit_pcakit,
        peers,
        compute_eigenvalue_error,
        measure_memory=measure_device_memory,
    )


def create_transform_case(n: int, p: int, k: int) -> Case:
    def fit_model() -> tuple[Any, ...]:
        rows = generate_tensor(n, p, torch.float32)
        model = pcakit.fit(rows, k, scale="center")
        return rows, model, *(torch.tensor(part).to(rows) for part in (model.mean, model.weights))

    return Case(
        f"transform of {n:,} × {p:,} float32, k = {k}",
        1,
        fit_model,
        synchronize(lambda fitted: fitted[1].transform(fitted[0])),
        {"(x - mean) @ weights": synchronize(lambda fitted: (fitted[0] - fitted[2]) @ fitted[3])},
        measure_memory=measure_device_memory,
    )


def accumulate_products(rows: Any) -> None:
    total = rows.new_zeros(rows.shape[1], rows.shape[1])
    for batch in rows.split(BATCH_ROWS):
        total += batch.T @ batch


def create_batch_case(n: int, p: int) -> Case:
    return Case(
        f"{n:,} × {p:,} float32 in batches of {BATCH_ROWS:,} rows",
        0.7,
        lambda: generate_tensor(n, p, torch.float32),
        lambda rows: pcakit.fit(iter(rows.split(BATCH_ROWS)), 20, scale="center"),
        {"accumulating x.T @ x": synchronize(accumulate_products)},
        measure_memory=measure_device_memory,
    )


CASES = [
    create_fit_case(20_000_000, 100, 10, "float32", 3),
    create_fit_case(3_000_000, 1_000, 100, "float32", 3),
    create_fit_case(1_000_000, 4_000, 64, "bfloat16", 6),
    create_fit_case(60_000, 20_000, 40, "float32", 4),
    create_fit_case(2_000, 800_000, 20, "float32", 2),
    create_fit_case(100_000, 3_000, None, "float64", 1),
    create_fit_case(20_000, 50, 5, "float32", 1),
    create_transform_case(3_000_000, 1_000, 100),
    create_batch_case(2_000_000, 1_000),
    create_batch_case(8_000_000, 256),
    Case(
        "1,500,000 × 1,000 float32 (6 GB) on the host, device='cuda'",
        0.8,
        lambda: generate_tensor(1_500_000, 1_000, torch.float32).cpu().numpy(),
        lambda rows: pcakit.fit(rows, 20, scale="center", device="cuda"),
        {"a bare copy": synchronize(lambda rows: torch.from_numpy(rows).cuda())},
        measure_memory=measure_device_memory,
    ),
]
