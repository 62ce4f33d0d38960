"""Results with a row for each sample, returned in the container that the samples came in."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pcakit.adapters.adapter import (
    RowFunction,
    build_column_index,
    build_pandas_frame,
    concatenate_frames,
    convert_to_numpy,
)
from pcakit.adapters.columns import find_model_cells
from pcakit.adapters.grids import COMPONENT_DIMENSION, build_field
from pcakit.adapters.registry import get_adapter, get_library_name, is_frame
from pcakit.adapters.request import ReadRequest, ResultColumns
from pcakit.options import Options
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import format_count
from pcakit.schema.labels import AxisLabels
from pcakit.sources.source import MemorySource, RowSource

_SCORES_REQUEST = ReadRequest(Options(), is_new=True, is_scores=True)


def map_rows(
    data: Any,
    source: RowSource,
    function: RowFunction,
    columns: Sequence[str],
    *,
    squeeze: bool = False,
    polars_as_pandas: bool = False,
) -> Any:
    """`function` of each chunk of `source`, in the container of `data`, which it was opened from.

    Parameters
    ----------
    function : callable
        Maps a chunk to a native matrix with the same rows and with `columns`.
    squeeze : bool
        Drop the axis of columns if there is only one.
    polars_as_pandas : bool
        Give a pandas frame for a Polars or Arrow frame.
    """
    shape = () if squeeze and len(columns) == 1 else (len(columns),)
    result_columns = ResultColumns(columns, shape)
    if polars_as_pandas and is_frame(_get_template(data, source)):
        return build_pandas_frame(source, function, result_columns)
    return get_adapter(data).map_rows(data, source, function, result_columns)


def map_table(
    data: Any, source: RowSource, function: Callable[[MemorySource], Mapping[str, Any]]
) -> Any:
    """The host columns that `function` gives for each chunk, as one frame: of the library of
    `data` if that is Polars or Arrow, and otherwise of pandas."""
    import pandas as pd

    frames = [pd.DataFrame(function(chunk), chunk.build_index()) for chunk in source.iter_chunks()]
    return restore_table(concatenate_frames(frames), data, source)


def restore_table(frame: Any, data: Any, source: RowSource) -> Any:
    """A pandas frame with the rows of `source`, in the frame library of `data`."""
    template = _get_template(data, source)
    return get_adapter(template).restore_table(frame, template)


def map_scores(
    scores: Any,
    component_names: Sequence[str],
    function: Callable[[MemorySource, Array], Any],
    variables: Sequence[str],
    column_labels: AxisLabels | None = None,
) -> Any:
    """Rows rebuilt from `scores`, in their container and with the model's column labels.

    `function` maps a chunk of scores and the index of each one's component to a native matrix of
    `variables`. Columns named after components may be any of them; others are the first.
    """
    grid = column_labels if column_labels and column_labels.is_field else None
    if grid and grid.library == "xarray" and get_library_name(scores) == "pandas":
        scores = _convert_to_field(scores, grid)
    adapter = get_adapter(scores)
    source = adapter.open(scores, _SCORES_REQUEST)
    if source.n_columns > len(component_names):
        raise PcakitError(
            f"The scores have {source.n_columns:,} columns and the model has "
            f"{format_count(len(component_names), 'component')}. Pass the result of transform."
        )
    names = source.labels.variables
    is_named = names and set(names) <= set(component_names)
    indices = np.array(
        [component_names.index(name) for name in names]
        if names and is_named
        else range(source.n_columns)
    )
    rebuild = partial(_rebuild_rows, function, indices)
    if grid is None or is_frame(scores):
        columns = ResultColumns(variables, (len(variables),), column_labels)
        return adapter.map_rows(scores, source, rebuild, columns)
    grid = replace(grid, cell_indices=find_model_cells(grid, variables))
    rebuild_field = partial(_expand_cells, rebuild, grid)
    return adapter.map_rows(scores, source, rebuild_field, ResultColumns((), grid.shape, grid))


def restore_patterns(
    matrix: Array,
    component_names: Sequence[str],
    variables: Sequence[str] | None,
    column_labels: AxisLabels | None,
) -> Any:
    """Components × given columns, in the shape and with the labels of the training data."""
    if column_labels and column_labels.is_field:
        if matrix.shape[1] != column_labels.cell_count:
            cells = find_model_cells(column_labels, variables)
            column_labels = replace(column_labels, cell_indices=cells)
        values = column_labels.unflatten(matrix)
        if column_labels.library != "xarray":
            return values
        coordinates = {COMPONENT_DIMENSION: list(component_names)}
        return build_field(values, [COMPONENT_DIMENSION], coordinates, column_labels)
    if variables is None:
        return matrix
    if column_labels and column_labels.library == "polars":
        import polars as pl

        return pl.DataFrame(matrix, list(variables), orient="row")
    import pandas as pd

    header = build_column_index(ResultColumns(variables, (len(variables),), column_labels))
    return pd.DataFrame(matrix, pd.Index(component_names, name=COMPONENT_DIMENSION), header)


def _get_template(data: Any, source: RowSource) -> Any:
    first_batch = source.labels.batch_template
    return data if first_batch is None else first_batch


def _rebuild_rows(
    function: Callable[[MemorySource, Array], Any], indices: Array, chunk: MemorySource
) -> Any:
    return function(chunk, indices)


def _expand_cells(function: RowFunction, grid: AxisLabels, chunk: MemorySource) -> Any:
    values = function(chunk)
    if grid.cell_indices is None:
        return values
    return grid.unflatten(convert_to_numpy(values)).reshape(chunk.n_rows, grid.cell_count)


def _convert_to_field(scores: Any, grid: AxisLabels) -> Any:
    """The scores of an analysis are a frame, though its data was a field."""
    import xarray as xr

    names = [scores.index.name or grid.sample_dimensions[0]] if scores.ndim == 2 else []
    axes = [axis.to_flat_index().rename(None) for axis in scores.axes]
    return xr.DataArray(scores.to_numpy(), axes, [*names, COMPONENT_DIMENSION])
