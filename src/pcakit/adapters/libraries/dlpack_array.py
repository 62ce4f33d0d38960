"""CuPy, JAX and other arrays that export DLPack. They are shared without a copy: with NumPy if
they are on the host, and otherwise with PyTorch."""

import sys
from types import ModuleType
from typing import Any

import numpy as np

from pcakit.adapters.adapter import convert_to_numpy
from pcakit.adapters.arrays import ArrayAdapter
from pcakit.adapters.registry import create_block, get_adapter
from pcakit.backends.block import Block
from pcakit.runtime.errors import import_extra

DLPACK_CPU = 1  # the device type


class DlpackAdapter(ArrayAdapter):
    def convert(self, data: Any) -> Any:
        if _is_on_host(data):
            # NumPy cannot import bfloat16 through DLPack, but can through __array__.
            return np.asarray(data) if hasattr(data, "__array__") else np.from_dlpack(data)
        if hasattr(data, "strides") and min(data.strides, default=0) < 0:
            data = data.copy()  # PyTorch has no negative strides
        tensor = import_extra("torch", "gpu").from_dlpack(data)
        adapter: Any = get_adapter(tensor)
        return adapter.convert(tensor)

    def wrap(self, matrix: Any) -> Block:
        return create_block(matrix)

    def restore_array(self, values: Any, data: Any) -> Any:
        namespace = self.get_namespace(data)
        if isinstance(values, np.ndarray) or _is_on_host(data):
            on_device = {"device": data.device} if _is_on_host(data) else {}
            return namespace.asarray(convert_to_numpy(values), **on_device)
        return namespace.from_dlpack(values.to(self.convert(data).device).contiguous())

    def concatenate(self, parts: list[Any]) -> Any:
        namespace = self.get_namespace(parts[0])
        return (getattr(namespace, "concat", None) or namespace.concatenate)(parts)

    def get_namespace(self, data: Any) -> ModuleType:
        if hasattr(data, "__array_namespace__"):
            return data.__array_namespace__()
        return sys.modules[type(data).__module__.partition(".")[0]]


class CupySparseAdapter(DlpackAdapter):
    """The matrices of cupyx.scipy.sparse. Their results are dense CuPy arrays."""

    def convert(self, data: Any) -> Any:
        rows = data.tocsr()
        if not rows.has_canonical_format:
            rows = rows.copy()
            rows.sum_duplicates()
        starts, indices, values = map(super().convert, (rows.indptr, rows.indices, rows.data))
        from pcakit.backends.device import build_csr_tensor

        return build_csr_tensor(starts, indices, values, rows.shape)

    def restore_array(self, values: Any, data: Any) -> Any:
        return DlpackAdapter().restore_array(values, data.tocsr().indptr)


def _is_on_host(data: Any) -> bool:
    """An array that is sharded over several devices has no one buffer, and is gathered."""
    is_sharded = len(data.devices()) > 1 if hasattr(data, "devices") else False
    return is_sharded or data.__dlpack_device__()[0] == DLPACK_CPU
