"""xarray fields. The first dimension holds the samples, unless `id` names others."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pcakit.adapters.adapter import Adapter, RowFunction, convert_to_numpy
from pcakit.adapters.arrays import check_shape
from pcakit.adapters.columns import SELECTION_OPTIONS
from pcakit.adapters.fields import open_field
from pcakit.adapters.grids import COMPONENT_DIMENSION, align_to_grid, build_field, extract_grid
from pcakit.adapters.labelled_matrix import MATRIX_OPTIONS
from pcakit.adapters.registry import create_block, get_library_name
from pcakit.adapters.request import ReadRequest, ResultColumns
from pcakit.adapters.storage.stored_array import StoredArray
from pcakit.backends.block import Block
from pcakit.runtime.advice import Remedy
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import Note, format_names
from pcakit.schema.table import Table
from pcakit.sources.source import UNLABELLED, RowSource

_OPTIONS = ("id", *SELECTION_OPTIONS, *MATRIX_OPTIONS)


class XarrayAdapter(Adapter):
    def open(self, data: Any, request: ReadRequest) -> RowSource:
        field = _get_data_array(data)
        if request.options.transpose and field.ndim == 2:
            field, options = field.transpose(), replace(request.options, transpose=False)
            request = replace(request, options=options)
        request.check_options("an xarray field", _OPTIONS)
        check_shape(field.shape, is_new=request.is_new)
        sample_dimensions = _choose_sample_dimensions(field, request)
        if grid := request.field_labels:
            if grid.library == "xarray":
                field = align_to_grid(field, grid, "The new data")
                field = field.transpose(*sample_dimensions, *grid.dimensions)
            if field.shape[len(sample_dimensions) :] != grid.shape:
                raise PcakitError(
                    f"The new data has shape {field.shape}, and the model's grid {grid.shape}."
                )
        field = field.transpose(*sample_dimensions, ...)
        labels = _build_row_labels(field, sample_dimensions, request)
        matrix = _flatten(field, len(sample_dimensions))
        return open_field(matrix, labels, extract_grid(field, sample_dimensions), request)

    def create_block(self, data: Any) -> Block:
        return create_block(data.to_numpy())

    def map_rows(
        self, data: Any, source: RowSource, function: RowFunction, columns: ResultColumns
    ) -> Any:
        field, grid = _get_data_array(data), source.labels.column_labels
        assert grid is not None
        dimensions = grid.sample_dimensions
        if source.labels.batch_template is not None:  # only an index has every batch's labels
            return super().map_rows(data, source, function, columns)
        if field.chunks:
            from pcakit.adapters.libraries.dask_collection import map_array_rows

            lazy_source: Any = source
            matrix = map_array_rows(lazy_source, function, math.prod(columns.shape))
        else:
            matrix = np.concatenate([convert_to_numpy(function(c)) for c in source.iter_chunks()])
        values = matrix.reshape((*(field.sizes[name] for name in dimensions), *columns.shape))
        # A scalar coordinate, such as the time of a single sample, stays too.
        stale = [key for key, item in field.coords.items() if not set(item.dims) <= set(dimensions)]
        coordinates = field.drop_vars(stale).coords
        if columns.labels and columns.labels.is_field:
            return build_field(values, dimensions, coordinates, columns.labels)
        if not columns.shape:
            return xr.DataArray(values, coordinates, dimensions, columns.names[0])
        name = "variable" if COMPONENT_DIMENSION in field.dims else COMPONENT_DIMENSION
        result = xr.DataArray(values, coordinates, (*dimensions, name))
        return result.assign_coords({name: list(columns.names)})


def list_fields(dataset: Any) -> list[str]:
    """The variables of a dataset that could be analysed."""
    bounds = {item.attrs.get("bounds") for item in dataset.variables.values()}
    return [
        name
        for name, item in dataset.data_vars.items()
        if item.ndim > 1 and item.dtype.kind in "fiub" and name not in bounds
    ]


def _get_data_array(data: Any) -> Any:
    if isinstance(data, xr.DataArray | xr.Variable):
        return data if isinstance(data, xr.DataArray) else xr.DataArray(data)
    names = list_fields(data) if isinstance(data, xr.Dataset) else []
    if len(names) != 1:
        listed = f", which holds {format_names(names)}" if names else ""
        raise PcakitError(f"Pass one DataArray, not a {type(data).__name__}{listed}.")
    return data[names[0]]


def _choose_sample_dimensions(field: Any, request: ReadRequest) -> tuple[str, ...]:
    grid, names = request.field_labels, request.id_names
    if request.is_scores:
        last = COMPONENT_DIMENSION if COMPONENT_DIMENSION in field.dims else field.dims[-1]
        return tuple(name for name in field.dims if name != last)
    if grid and grid.library == "xarray":
        if absent := [name for name in grid.dimensions if name not in field.dims]:
            raise PcakitError(
                f"The new data has no dimension {format_names(absent)}; it has "
                f"{format_names(field.dims)}."
            )
        return tuple(name for name in field.dims if name not in grid.dimensions)
    if absent := [name for name in names if name not in field.dims]:
        raise PcakitError(
            f"The field has no dimension {format_names(absent)}.",
            remedies=[Remedy(f"if the samples lie along {name}", id=name) for name in field.dims],
        )
    if len(set(names)) == field.ndim:
        raise PcakitError("Every dimension holds samples, so none is left for the variables.")
    return tuple(dict.fromkeys(names)) or field.dims[: field.ndim > 1]


def _build_row_labels(field: Any, dimensions: tuple[str, ...], request: ReadRequest) -> Table:
    if not dimensions:
        return UNLABELLED
    sizes = {name: field.sizes[name] for name in dimensions}
    index = None
    if len(dimensions) > 1:
        axes = [field.get_index(name).to_flat_index() for name in dimensions]
        index = pd.MultiIndex.from_product(axes, names=dimensions)
    elif dimensions[0] in field.indexes:
        index = field.get_index(dimensions[0])
    metadata = {
        str(name): item.variable.set_dims(sizes).to_numpy().ravel()
        for name, item in field.coords.items()
        if item.dims
        and set(item.dims) <= set(dimensions)
        and (name,) != dimensions
        # A lazy transform must not compute a coordinate that nothing reads.
        and (not item.chunks or not request.is_new or name in request.keep_out)
    }
    others = [name for name in field.dims if name not in dimensions]
    note = Note(
        f"The samples lie along {format_names(dimensions)}, and the variables along "
        f"{format_names(others)}.",
        hint="{id} names another dimension of samples.",
    )
    return Table(
        UNLABELLED.values,
        samples=None if index is None else index.to_flat_index(),
        sample_heading=None if index is None else index.name,
        metadata=metadata,
        notes=(note,),
        index=index,
    )


def _flatten(field: Any, sample_axis_count: int) -> Any:
    """A matrix with a row for each sample, which is as lazy as the field."""
    variable = field.variable
    shape = math.prod(field.shape[:sample_axis_count]), math.prod(field.shape[sample_axis_count:])
    if variable.chunks and get_library_name(variable.data) == "dask":
        from pcakit.adapters.libraries.dask_collection import flatten_array

        return flatten_array(variable.data, field.ndim - sample_axis_count)
    # xarray has no public test for a variable that is still in its file.
    if getattr(variable, "_in_memory", True) or sample_axis_count != 1:
        return variable.data.reshape(shape)
    chunk_row_count = variable.encoding.get("preferred_chunks", {}).get(field.dims[0], 1)
    read = partial(_read_rows, variable, shape[1])
    return StoredArray(shape, read, f"the variable {field.name}", chunk_row_count)


def _read_rows(variable: Any, column_count: int, rows: slice) -> Array:
    return variable[rows].to_numpy().reshape(-1, column_count)
