"""A solver's float64 matrices on a PyTorch device. TF32 and autocast never apply to them."""

from functools import cache
from typing import Any

import numpy as np
import torch

from pcakit.backends.algebra import HOST, Algebra, register_algebra
from pcakit.runtime.arrays import Array

MAX_HOST_ORDER = 128  # LAPACK decomposes a matrix of up to this order before a GPU has started
PINNED_BYTES = range(1 << 20, 1 << 28)  # smaller copies gain nothing; larger ones would stay cached


def copy_from_host(array: Any, device: Any) -> Any:
    if isinstance(array, torch.Tensor):
        return array.to(device)
    return torch.tensor(array.copy() if min(array.strides, default=0) < 0 else array, device=device)


def copy_to_host(tensor: Any) -> Array:
    if isinstance(tensor, np.ndarray):
        return tensor
    if tensor.dtype == torch.bfloat16:
        tensor = tensor.float()
    if tensor.is_cuda and tensor.nbytes in PINNED_BYTES:
        return torch.empty_like(tensor, device="cpu", pin_memory=True).copy_(tensor).numpy()
    return tensor.cpu().numpy()


class DeviceAlgebra(Algebra):
    namespace = torch
    on_host = False

    def __init__(self, device: Any) -> None:
        self.device = device

    def asarray(self, array: Any, dtype: type = np.float64) -> Any:
        return copy_from_host(array, self.device).double()

    def to_host(self, array: Any) -> Array:
        return copy_to_host(array)

    def allocate_zeros(self, *shape: int) -> Any:
        return torch.zeros(shape, dtype=torch.float64, device=self.device)

    def copy(self, array: Any) -> Any:
        return array.clone()

    def to_row_major(self, array: Any, dtype: type = np.float64) -> Any:
        return self.asarray(array).contiguous()

    def draw_normal(self, generator: np.random.Generator, row_count: int, size: int) -> Any:
        state = torch.Generator(self.device).manual_seed(int(generator.integers(1 << 62)))
        return self.allocate_zeros(row_count, size).normal_(generator=state)

    def decompose(self, matrix: Any) -> tuple[Array, Any]:
        if len(matrix) <= MAX_HOST_ORDER:
            values, vectors = HOST.decompose(copy_to_host(matrix))
            return values, self.asarray(vectors)
        values, vectors = torch.linalg.eigh(self.asarray(matrix))
        return copy_to_host(values)[::-1].copy(), vectors.T.flip(0)

    def is_positive_definite(self, matrix: Any, diagonal_change: Array) -> bool:
        return not torch.linalg.cholesky_ex(matrix + self.asarray(diagonal_change).diag()).info

    def add_outer(self, matrix: Any, left: Array, right: Array) -> None:
        matrix.addr_(self.asarray(left), self.asarray(right))

    def find_row_extremes(self, matrix: Any) -> tuple[list[float], list[float]]:
        low, high = torch.stack(matrix.aminmax(dim=1)).tolist()
        return low, high

    def negate_rows(self, matrix: Any, indices: list[int]) -> None:
        signs = np.ones((len(matrix), 1))
        signs[indices] = -1
        matrix *= self.asarray(signs)


@cache
def get_device_algebra(device: Any) -> Algebra:
    algebra = DeviceAlgebra(device)
    register_algebra(device, algebra)
    return algebra
