"""Blocks of PyTorch tensors, worked on where they are. Importing this package imports PyTorch."""

from pcakit.backends.device.factory import copy_to_device, create_device_block, supports_float64
from pcakit.backends.device.sparse import build_csr_tensor

__all__ = ["build_csr_tensor", "copy_to_device", "create_device_block", "supports_float64"]
