"""HDF5, NetCDF and Zarr stores: find the array to analyse, and let its own library decode it."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from pcakit.adapters.registry import get_adapter
from pcakit.adapters.request import ReadRequest
from pcakit.adapters.storage.stored_array import StoredArray, convert_to_stored_array
from pcakit.runtime.errors import PcakitError, import_extra
from pcakit.runtime.notes import format_names
from pcakit.sources.source import RowSource

SPARSE_ENCODINGS = ("csr_matrix", "csc_matrix")


def open_store(path: Path, name: str, request: ReadRequest) -> RowSource:
    """The array `name` in an HDF5 or Zarr store; if that is empty, the only candidate."""
    with _open_root(path) as root:
        if not name and _is_anndata(root):
            return _open_anndata(path, root, request)
        name = (
            name if name and _is_array(_get_node(root, name)) else _choose_array(path, root, name)
        )
        if name and _has_dimension_names(_get_node(root, name)):
            return open_netcdf(path, name, request)
        array = _describe_array(path, root, name)
    return get_adapter(array).open(array, request)


def open_netcdf(path: Path, name: str, request: ReadRequest) -> RowSource:
    """A variable with named dimensions, in a NetCDF file or in a Zarr store."""
    xarray = import_extra("xarray", "xarray")
    from pcakit.adapters.libraries.xarray_field import list_fields

    group, _, variable = name.rpartition("/")
    engine = {"engine": "zarr", "consolidated": False} if _is_zarr(path) else {}
    if not engine:
        import_extra("netCDF4", "xarray")
    # A closed dataset opens its file again for each read.
    with xarray.open_dataset(path, group=group or None, cache=False, **engine) as dataset:
        names = list_fields(dataset)
        if variable not in names and (variable or len(names) != 1):
            raise _build_choice_error(path, names)
        field = dataset[variable or names[0]]
        return get_adapter(field).open(field, request)


def _is_zarr(path: Path) -> bool:
    return path.suffix.lower() == ".zarr"


def _open_root(path: Path) -> AbstractContextManager[Any]:
    if _is_zarr(path):
        return nullcontext(import_extra("zarr", "zarr").open(path, mode="r"))
    return import_extra("h5py", "hdf5").File(path, "r")


def _get_node(root: Any, name: str) -> Any:
    """None if there is no such member, or if it is a link whose target is gone."""
    if not name or hasattr(root, "shape"):
        return None if name else root
    try:
        return root[name]
    except (KeyError, OSError, RuntimeError):
        return None


def _is_sparse_group(node: Any) -> bool:
    return node.attrs.get("encoding-type") in SPARSE_ENCODINGS


def _is_array(node: Any) -> bool:
    return node is not None and (hasattr(node, "shape") or _is_sparse_group(node))


def _is_anndata(root: Any) -> bool:
    has_axes = all(_get_node(root, name) is not None for name in ("obs", "var"))
    return root.attrs.get("encoding-type") == "anndata" or has_axes


def _has_dimension_names(node: Any) -> bool:
    """Whether xarray wrote this Zarr array."""
    names = getattr(getattr(node, "metadata", None), "dimension_names", None)
    return "_ARRAY_DIMENSIONS" in node.attrs or bool(names and all(names))


def _iter_arrays(node: Any, name: str, visited: set[Any]) -> Iterator[tuple[str, int]]:
    """The name and the number of dimensions of each numeric array."""
    if _is_array(node):
        if _is_sparse_group(node) or node.dtype.kind in "fiub":
            yield name, 2 if _is_sparse_group(node) else len(node.shape or ())
    elif node is not None and (identity := getattr(node, "id", name)) not in visited:
        visited.add(identity)  # HDF5 links can form a cycle
        for key in sorted(node.keys()):
            yield from _iter_arrays(_get_node(node, key), f"{name}/{key}".lstrip("/"), visited)


def _choose_array(path: Path, root: Any, requested_name: str) -> str:
    ranks = dict(_iter_arrays(root, "", set()))
    # The 2-D coordinates and the bounds beside a field are not candidates.
    auxiliary = {
        f"{name.rpartition('/')[0]}/{item}".lstrip("/")
        for name in ranks
        for key in ("coordinates", "bounds")
        for item in _read_text(_get_node(root, name).attrs.get(key, "")).split()
    }
    names = [name for name, rank in ranks.items() if rank > 1 and name not in auxiliary]
    if requested_name or len(names) != 1:
        raise _build_choice_error(path, names)
    return names[0]


def _read_text(attribute: Any) -> str:
    return attribute.decode() if isinstance(attribute, bytes) else str(attribute)


def _build_choice_error(path: Path, names: list[str]) -> PcakitError:
    if not names:
        return PcakitError(f"{path} holds no array of numbers with two or more dimensions.")
    return PcakitError(
        f"{path} holds these arrays: {format_names(names)}. Name one as {path}:NAME."
    )


def _open_node(root: Any, name: str) -> Any:
    node = _get_node(root, name)
    if _is_sparse_group(node):
        return import_extra("anndata", "anndata").io.sparse_dataset(node)
    return node


def _describe_array(path: Path, root: Any, name: str) -> StoredArray:
    array = convert_to_stored_array(_open_node(root, name), f"{path}:{name}".rstrip(":"))
    return replace(array, read=partial(_read_rows, path.resolve(), name))


def _read_rows(path: Path, name: str, rows: slice) -> Any:
    """An open HDF5 file stays locked against writing, so each read opens it again. `name` is the
    path from the root, because a dataset behind an external link has another name of its own."""
    with _open_root(path) as root:
        return convert_to_stored_array(_open_node(root, name)).read(rows)


def _open_anndata(path: Path, root: Any, request: ReadRequest) -> RowSource:
    read_element = import_extra("anndata", "anndata").io.read_elem
    from pcakit.adapters.libraries.annotated_data import (
        Annotations,
        build_layer_error,
        open_annotated_matrix,
    )

    layer = request.options.layer
    name = f"layers/{layer}" if layer else "X"
    if not _is_array(_get_node(root, name)):
        layers = _get_node(root, "layers")
        raise build_layer_error(layer, [] if layers is None else sorted(layers.keys()))
    annotations = Annotations(read_element(root["obs"]), read_element(root["var"]).index)
    return open_annotated_matrix(_describe_array(path, root, name), annotations, request)
