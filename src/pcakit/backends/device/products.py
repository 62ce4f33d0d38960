"""PyTorch's matrix products, made independent of the user's TF32 and autocast settings."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock
from typing import Any

import torch

from pcakit.runtime.threads import split_range

MIN_STRIP_WIDTH, STRIP_COUNT = 256, 8
# Each setting, and its values that keep every digit of a product's float32 sums.
EXACT_SETTINGS = (
    (torch.backends.cuda.matmul, "fp32_precision", ("ieee", "none")),
    (torch.backends.mkldnn.matmul, "fp32_precision", ("ieee", "none")),
    (torch.backends.cuda.matmul, "allow_fp16_accumulation", (False,)),
)
_SETTINGS_LOCK = Lock()


@contextmanager
def _use_exact_settings(device: Any) -> Iterator[None]:
    """The settings belong to the process, so they are changed only while a product is launched."""
    with _SETTINGS_LOCK, torch.autocast(device.type, enabled=False):
        changed = [
            (owner, name, value, exact_values[0])
            for owner, name, exact_values in EXACT_SETTINGS
            if (value := getattr(owner, name)) not in exact_values
        ]
        try:
            for owner, name, _, exact_value in changed:
                setattr(owner, name, exact_value)
            yield
        finally:
            for owner, name, value, _ in changed:
                _restore_setting(owner, name, value)


def _restore_setting(owner: Any, name: str, value: Any) -> None:
    """A precision that was inherited from `torch.backends.fp32_precision` must follow it again."""
    if name == "fp32_precision":
        owner.fp32_precision = "none"
    if getattr(owner, name) != value:
        setattr(owner, name, value)


def multiply(left: Any, right: Any, out: Any = None) -> Any:
    """left @ right. Batches of float16 matrices are accumulated and returned in float32."""
    if left.dtype == torch.float64:  # no setting applies to it
        return torch.matmul(left, right.double(), out=out)
    with _use_exact_settings(left.device):
        if left.dtype == torch.float16 and left.is_cuda:
            return torch.bmm(left, right, out_dtype=torch.float32)
        return torch.matmul(left.float(), right.float(), out=out)


def add_lower_products(total: Any, batches: Any) -> None:
    """total += Σ batchᵀ batch, on and below the diagonal. PyTorch has no symmetric product, so the
    triangle is taken in strips."""
    order = len(total)
    width = -(-order // (STRIP_COUNT * MIN_STRIP_WIDTH)) * MIN_STRIP_WIDTH
    for strip in split_range(order, width):
        products = multiply(batches[:, :, strip.start :].mT, batches[:, :, strip])
        total[strip.start :, strip] += products.sum(0) if len(products) > 1 else products[0]


def mirror_lower(matrix: Any) -> Any:
    """The symmetric matrix that has this lower triangle. It may overwrite `matrix`."""
    lower = matrix.contiguous().tril_()
    return lower.add_(lower.tril(-1).T)
