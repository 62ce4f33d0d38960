"""Choose the block for a tensor, and copy host rows to a device."""

import os
from functools import cache
from importlib.util import find_spec
from typing import Any

import torch

from pcakit.backends.block import Block
from pcakit.backends.device.dense import DeviceBlock
from pcakit.backends.device.mixed import MixedBlock
from pcakit.backends.device.single import SingleDeviceBlock
from pcakit.backends.device.sparse import SparseDeviceBlock, convert_to_csr
from pcakit.runtime.arrays import Array
from pcakit.runtime.threads import split_range

SINGLE_PRECISION_DEVICES = ("mps",)
MIXED_PRECISION_DEVICES = ("cuda",)
MIN_MIXED_CELLS = 1 << 23  # below this, launching a few more kernels costs as much as reading
STAGING_BYTES = 1 << 26
KERNELS_VARIABLE = "PCAKIT_TRITON"  # 1 or 0 overrides the default
TESTED_GENERATION = 9  # Hopper: the kernels have run on no other, so only there are they default


def create_device_block(tensor: Any, weights: Array | None = None) -> Block:
    """A block that shares the memory of a two-dimensional tensor, dense or sparse."""
    if tensor.layout != torch.strided:
        return SparseDeviceBlock(convert_to_csr(tensor), weights)
    if tensor.dtype == torch.bool:
        tensor = tensor.view(torch.uint8)
    elif tensor.dtype in (torch.uint16, torch.uint32, torch.uint64):  # few operations take these
        tensor = tensor.to(torch.int32 if tensor.itemsize == 2 else torch.float64)
    if not supports_float64(tensor.device):
        return SingleDeviceBlock(tensor, weights)
    if tensor.device.type not in MIXED_PRECISION_DEVICES or tensor.numel() < MIN_MIXED_CELLS:
        return DeviceBlock(tensor, weights)
    if should_use_kernels(tensor.device):
        from pcakit.backends.device.fused import FusedBlock

        return FusedBlock(tensor, weights)
    return MixedBlock(tensor, weights)


def supports_float64(device: Any) -> bool:
    return device.type not in SINGLE_PRECISION_DEVICES


def should_use_kernels(device: Any) -> bool:
    if setting := os.environ.get(KERNELS_VARIABLE):
        return setting == "1" and can_run_kernels(device)
    is_tested = device.type == "cuda" and (
        torch.cuda.get_device_capability(device)[0] == TESTED_GENERATION
    )
    return is_tested and can_run_kernels(device)


@cache
def can_run_kernels(device: Any) -> bool:
    """Triton needs an NVIDIA card of the Ampere generation or later, and a C compiler."""
    if device.type != "cuda" or torch.version.hip or not find_spec("triton"):
        return False
    from triton.runtime import driver

    try:
        driver.active.get_current_device()  # builds Triton's launcher
    except Exception:
        return False
    return torch.cuda.get_device_capability(device) >= (8, 0)


def copy_to_device(tensor: Any, device: Any) -> Any:
    is_large = tensor.layout == torch.strided and tensor.nbytes > STAGING_BYTES // 4
    if not (is_large and tensor.is_cpu and device.type == "cuda") or tensor.is_pinned():
        return tensor.to(device)
    target = torch.empty(tensor.shape, dtype=tensor.dtype, device=device)
    _copy_through_pinned_memory(tensor, target)
    return target


def _copy_through_pinned_memory(source: Any, target: Any) -> None:
    """Every core fills one pinned buffer while the card reads the other."""
    step = max(1, STAGING_BYTES // (source.shape[1] * source.itemsize))
    shape = (2, min(step, len(source)), source.shape[1])
    buffers = torch.empty(shape, dtype=source.dtype, device="cpu", pin_memory=True)
    events = [torch.cuda.Event(), torch.cuda.Event()]
    for number, rows in enumerate(split_range(len(source), step)):
        events[number % 2].synchronize()
        staged = buffers[number % 2, : rows.stop - rows.start].copy_(source[rows])
        target[rows].copy_(staged, non_blocking=True)
        events[number % 2].record(torch.cuda.current_stream(target.device))
