"""Find the adapter for any data, without importing a library that the data does not use."""

import io
import os
from collections.abc import Iterable
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from pcakit.adapters.adapter import Adapter
from pcakit.backends.block import Block
from pcakit.runtime.errors import PcakitError

_NUMPY = "libraries.numpy_array.NumpyAdapter"
_PATH = "storage.paths.PathAdapter"
_STORED = "storage.stored_array.StoredArrayAdapter"
_BATCHES = "iterables.BatchesAdapter"
_DLPACK = "libraries.dlpack_array.DlpackAdapter"
# In order of precedence: AnnData's views extend the types of SciPy, Dask and pandas.
_BY_LIBRARY = {
    "dask": "libraries.dask_collection.DaskAdapter",
    "scipy": "libraries.scipy_matrix.ScipyAdapter",
    "pandas": "libraries.pandas_frame.PandasAdapter",
    "polars": "libraries.polars_frame.PolarsAdapter",
    "pyarrow": "libraries.polars_frame.ArrowAdapter",
    "torch": "libraries.torch_tensor.TorchAdapter",
    "cupyx": "libraries.dlpack_array.CupySparseAdapter",
    "xarray": "libraries.xarray_field.XarrayAdapter",
    "anndata": "libraries.annotated_data.AnnDataAdapter",
    "h5py": _STORED,
    "zarr": _STORED,
    "pcakit": _STORED,
}


def get_adapter(data: Any) -> Adapter:
    if isinstance(data, np.ndarray):
        has_fields = data.dtype.names is not None
        return _load_adapter("libraries.polars_frame.RecordsAdapter" if has_fields else _NUMPY)
    if is_path(data):
        return _load_adapter(_PATH)
    if isinstance(data, list | tuple):
        return _load_adapter(_BATCHES if any(map(_is_batch, data[:2])) else _NUMPY)
    kind: type = type(data)
    return _get_adapter_of_type(kind, "shape" in getattr(data, "__dict__", ()))


@cache
def _get_adapter_of_type(kind: type, has_shape: bool) -> Adapter:
    has_shape = has_shape or hasattr(kind, "shape") or hasattr(kind, "columns")
    library = _get_library_of_type(kind)
    is_arrow_column = library == "pyarrow" and hasattr(kind, "__len__")
    if library == "xarray" or is_arrow_column or (library and has_shape):
        return _load_adapter(_BY_LIBRARY[library])
    if hasattr(kind, "__dlpack__"):
        return _load_adapter(_DLPACK)
    if has_shape or hasattr(kind, "__array__"):
        return _load_adapter(_NUMPY)
    if issubclass(kind, dict | io.IOBase):
        instead = "pandas.DataFrame(data)" if issubclass(kind, dict) else "the file's path"
        raise PcakitError(f"Cannot analyse a {kind.__name__}. Pass {instead}.")
    if issubclass(kind, Iterable):
        return _load_adapter(_BATCHES)
    raise PcakitError(
        f"Cannot analyse a {kind.__name__}. Pass an array, a frame, a path, a sparse matrix or "
        "an iterable of row batches."
    )


@cache
def _load_adapter(name: str) -> Adapter:
    module, _, class_name = name.rpartition(".")
    return getattr(import_module(f"pcakit.adapters.{module}"), class_name)()


def _is_batch(item: Any) -> bool:
    """Whether an item of a list is a table, and not a row."""
    if isinstance(item, list | tuple):
        return bool(item) and all(isinstance(row, list | tuple | np.ndarray) for row in item)
    return is_frame(item) or len(getattr(item, "shape", ())) > 1


@cache
def _get_library_of_type(kind: type) -> str:
    packages = {base.__module__.partition(".")[0] for base in kind.__mro__}
    return next((library for library in _BY_LIBRARY if library in packages), "")


def get_library_name(data: Any) -> str:
    """The supported package that defines the type of `data` or a base of it, or ""."""
    kind: type = type(data)
    return _get_library_of_type(kind)


def is_path(data: Any) -> bool:
    """A path, or a list of paths."""
    if isinstance(data, list | tuple):
        return bool(data) and all(isinstance(item, str | os.PathLike) for item in data)
    return isinstance(data, str | os.PathLike)


def has_layers(data: Any) -> bool:
    """An AnnData, or the path of a store that may hold one."""
    if isinstance(data, str | os.PathLike):
        return os.fspath(data).lower().rstrip("/").endswith((".h5ad", ".zarr"))
    return hasattr(data, "layers") and get_library_name(data) == "anndata"


def is_frame(data: Any) -> bool:
    """A pandas or Polars frame, an Arrow table or a record array."""
    if isinstance(data, np.ndarray):
        return data.dtype.names is not None
    is_frame_library = get_library_name(data) in ("pandas", "polars", "pyarrow")
    return is_frame_library and hasattr(type(data), "columns")


def create_block(data: Any) -> Block:
    """An array of any library as a block. Its leading axes are flattened into the rows."""
    return get_adapter(data).create_block(data)


def restore_array(values: Any, data: Any) -> Any:
    """A native matrix with a row for each row of `create_block(data)`, in the library of `data`,
    on its device and with its leading axes."""
    shape = tuple(getattr(data, "shape", ()))
    if len(shape) > 2:
        values = values.reshape((*shape[:-1], *values.shape[1:]))
    return get_adapter(data).restore_array(values, data)
