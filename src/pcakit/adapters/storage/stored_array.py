"""Arrays on disk that are read a range of rows at a time."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from pcakit.adapters.adapter import Adapter, RowFunction, convert_to_numpy
from pcakit.adapters.arrays import check_shape
from pcakit.adapters.fields import open_field
from pcakit.adapters.registry import get_adapter, get_library_name
from pcakit.adapters.request import LOADING_COPIES, ReadRequest, ResultColumns
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError, import_extra
from pcakit.runtime.memory import check_memory
from pcakit.runtime.threads import split_range
from pcakit.schema.labels import AxisLabels
from pcakit.sources.batches import BatchSource, coalesce_chunks
from pcakit.sources.source import UNLABELLED, MemorySource, RowSource

# The attributes of the CF conventions that change what the stored numbers mean.
ENCODING_ATTRIBUTES = ("_FillValue", "missing_value", "scale_factor", "add_offset", "_Unsigned")


@dataclass(frozen=True)
class StoredArray:
    shape: tuple[int, ...]
    read: Callable[[slice], Any]  # decoded rows: a NumPy array or a SciPy sparse matrix
    title: str
    chunk_row_count: int = 1  # the rows that are compressed together
    nonzero_count: int | None = None  # None if it is dense
    is_column_major: bool = False  # every range of rows then costs a whole read
    is_backed: bool = False  # the user opened it so that it would not be loaded

    def take_columns(self, indices: Array) -> "StoredArray":
        """The selection is made on each range of rows as it is read."""
        return replace(
            self, shape=(self.shape[0], len(indices)), read=lambda rows: self.read(rows)[:, indices]
        )


class StoredArrayAdapter(Adapter):
    def open(self, data: Any, request: ReadRequest) -> RowSource:
        array = convert_to_stored_array(data)
        check_shape(array.shape)
        if len(array.shape) == 2:
            return _open_matrix(array, request)
        request.check_options("a stored field", ("na", "real"))
        grid_shape = array.shape[1:]
        if request.field_labels and request.field_labels.shape != grid_shape:
            raise PcakitError(
                f"The new data has shape {array.shape}, and the model's grid "
                f"{request.field_labels.shape}."
            )
        dimensions = tuple(f"axis{axis}" for axis in range(1, len(array.shape)))
        grid = AxisLabels("numpy", dimensions, shape=grid_shape)
        matrix = replace(
            array,
            shape=(array.shape[0], grid.cell_count),
            read=lambda rows: array.read(rows).reshape(-1, grid.cell_count),
        )
        return open_field(matrix, UNLABELLED, grid, request)

    def map_rows(
        self, data: Any, source: RowSource, function: RowFunction, columns: ResultColumns
    ) -> Any:
        values = np.concatenate([convert_to_numpy(function(c)) for c in source.iter_chunks()])
        return values.reshape((len(values), *columns.shape))


def is_stored(data: Any) -> bool:
    """A StoredArray, an open HDF5 or Zarr array, or a backed sparse matrix of AnnData."""
    library = get_library_name(data)
    return library in ("pcakit", "h5py", "zarr") or (
        library == "anndata" and hasattr(data, "group")
    )


def convert_to_stored_array(node: Any, title: str | None = None) -> StoredArray:
    """An object that `is_stored`, which must stay open."""
    if isinstance(node, StoredArray):
        return node
    if hasattr(node, "group"):
        return StoredArray(
            node.shape,
            node.__getitem__,
            title or str(node),
            nonzero_count=node.group["data"].shape[0],
            is_column_major=node.format == "csc",
        )
    read = partial(_read_decoded, node, _read_encoding(node))
    return StoredArray(node.shape, read, title or str(node), (node.chunks or (1,))[0])


def _read_encoding(node: Any) -> dict[str, Any]:
    encoding = {name: node.attrs[name] for name in ENCODING_ATTRIBUTES if name in node.attrs}
    if get_library_name(node) != "zarr":
        # HDF5 has no scalar attributes in the files that NetCDF writes.
        return {name: np.squeeze(value)[()] for name, value in encoding.items()}
    if "_ARRAY_DIMENSIONS" in node.attrs and node.fill_value is not None:
        encoding.setdefault("_FillValue", node.fill_value)  # where xarray keeps it in format 2
    elif isinstance(encoding.get("_FillValue"), str):  # and how it writes a float in format 3
        coder = import_extra("xarray.backends.zarr", "zarr").FillValueCoder
        encoding["_FillValue"] = coder.decode(encoding["_FillValue"], node.dtype)
    return encoding


def _read_decoded(node: Any, encoding: Mapping[str, Any], rows: slice) -> Any:
    values = np.asarray(node[rows])
    if not encoding:
        return values
    xarray = import_extra("xarray", "xarray")
    dimensions = [f"axis{axis}" for axis in range(values.ndim)]
    dataset = xarray.Dataset({"values": (dimensions, values, dict(encoding))})
    return xarray.decode_cf(dataset)["values"].to_numpy()


def _open_matrix(array: StoredArray, request: ReadRequest) -> RowSource:
    row_count, column_count = array.shape
    is_sparse = array.nonzero_count is not None
    density = (array.nonzero_count or 1) / max(math.prod(array.shape), 1) if is_sparse else 1
    size = 8 * row_count * column_count * density

    def read(rows: slice) -> MemorySource:
        try:
            values = array.read(rows)
        except (OSError, RuntimeError) as error:
            raise PcakitError(f"Cannot read {array.title}: {error}. Save it again.") from error
        chunk = get_adapter(values).open(values, request)
        assert isinstance(chunk, MemorySource)
        return chunk

    load = partial(read, slice(0, row_count))
    if request.options.transpose or array.is_column_major:
        job, hint = f"Loading {array.title}", "Store it by rows, with a row for each sample"
        check_memory(LOADING_COPIES * size, request.memory_budget, job, hint)
        return load()
    is_tall_and_backed = array.is_backed and (is_sparse or row_count > column_count)
    if size <= request.batch_bytes or (
        not is_tall_and_backed and request.should_load(row_count, column_count, density)
    ):
        return load()
    step = int(request.batch_bytes / size * row_count)
    if LOADING_COPIES * 8 * array.chunk_row_count * column_count <= request.memory_budget:
        # Whole chunks, so that none is decompressed twice.
        step = max(step // array.chunk_row_count, 1) * array.chunk_row_count
    return BatchSource(
        lambda: coalesce_chunks(map(read, split_range(row_count, step))),
        estimated_rows=row_count,
        load=None if is_sparse else load,
    )
