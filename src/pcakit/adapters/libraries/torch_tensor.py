"""PyTorch tensors, dense or sparse. Every array on a device is computed on as one."""

import warnings
from typing import Any

import numpy as np
import torch

from pcakit.adapters.arrays import ArrayAdapter, build_complex_error
from pcakit.backends.block import Block
from pcakit.backends.device import (
    build_csr_tensor,
    copy_to_device,
    create_device_block,
    supports_float64,
)
from pcakit.runtime.advice import Remedy
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError


class TorchAdapter(ArrayAdapter):
    def convert(self, data: Any) -> Any:
        if data.is_complex():
            raise build_complex_error()
        tensor = data.detach() if data.requires_grad else data
        if tensor.layout == torch.strided:
            return tensor
        if tensor.ndim != 2 or tensor.dense_dim():
            raise PcakitError(
                f"A sparse tensor must have two sparse dimensions, and this one has shape "
                f"{tuple(tensor.shape)}. Reshape it to rows × variables."
            )
        return tensor

    def wrap(self, matrix: Any) -> Block:
        return create_device_block(matrix)

    def restore_array(self, values: Any, data: Any) -> Any:
        return torch.as_tensor(values, device=getattr(data, "device", None))

    def concatenate(self, parts: list[Any]) -> Any:
        return torch.cat(parts)


def view_as_tensor(values: Array) -> Any:
    """A CPU tensor that shares the memory of `values` wherever PyTorch can address it."""
    if values.dtype == np.longdouble:
        values = values.astype(np.float64)
    if not values.dtype.isnative or any(s < 0 or s % values.itemsize for s in values.strides):
        values = values.astype(values.dtype.newbyteorder("="), order="C")
    with warnings.catch_warnings(action="ignore"):  # about a read-only array, which is only read
        return torch.from_numpy(values)


def parse_device(name: str) -> Any:
    """The PyTorch device of this name, once it is known to work."""
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:  # a build without CUDA asserts
        raise PcakitError(
            f"Cannot compute on device {name!r}: {str(error).splitlines()[0].rstrip('.')}.",
            remedies=[Remedy("to use the processor", device=None)],
        ) from error


def move_block(block: Block, device: Any) -> Block:
    """The block on `device`, copied straight from the memory that it is in. Rows that need
    float64 stay where they are if the device has none, because rounding them would lose digits."""
    values = block.values
    needs_float64 = block.is_sparse or (block.resolution and not block.is_single)
    if needs_float64 and not supports_float64(device):
        return block
    if not block.on_host:
        if values.device == device:
            return block
        tensor = values
    elif block.is_sparse:
        starts, indices, data = map(view_as_tensor, (values.indptr, values.indices, values.data))
        tensor = build_csr_tensor(starts, indices, data, values.shape)
    else:
        tensor = view_as_tensor(values)
    return create_device_block(copy_to_device(tensor, device)).with_weights(block.weights)
