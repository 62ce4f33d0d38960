"""The one rule for values that are given beside the data: weights, groups, targets, colours.

If both sides have labels, the values are matched by label or refused. If either has none, they
are matched by position, and their number must be right.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from pcakit.adapters.adapter import convert_to_numpy
from pcakit.adapters.registry import get_library_name, is_frame
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import format_count, format_names
from pcakit.schema.labels import AxisLabels, format_column_label
from pcakit.schema.table import Table
from pcakit.sources.source import MemorySource, RowSource, take_by_position

_POSITION_HINT = "Give both the same labels, or pass an array to match by position."


def align_rows(values: Any, rows: Any, name: str) -> Any:
    """`values` in the order of the rows.

    Parameters
    ----------
    values : array-like, series or frame
        One item for each row.
    rows : MemorySource or pandas.Index
        The rows, or only their names. Against names alone, a default index means positions.
    name : str
        The keyword that gave the values, for messages.

    Returns
    -------
    ndarray, pandas.Series or pandas.DataFrame
        Series and frames come back as pandas objects with a default index.
    """
    values, index = _strip_index(values, name)
    if isinstance(rows, MemorySource):
        row_count = rows.n_rows
        rows = MemorySource(rows.block, rows.labels)  # whatever its offset in a stream
        positions = None if _is_positional(index, rows.labels) else _match_chunk(index, name, rows)
    else:
        row_count = len(rows)
        positions = None if index is None else _find_labels(index, rows)
        is_unmatched = index is not None and positions is None
        if is_unmatched and not (is_default_index(index) or is_default_index(rows)):
            raise _build_label_error(name, index, rows)
    if positions is None:
        _check_row_count(name, len(values), row_count)
        return values
    return _reset_index(take_by_position(values, positions))


def attach_weights(source: RowSource, weights: Any) -> RowSource:
    """The rows with `weights` as their sample weights."""
    values, index = _strip_index(weights, "sample_weight")
    values = validate_weights(values)
    return _attach_values(source, values, index, "sample_weight", MemorySource.with_weights)


def attach_metadata(source: RowSource, values: Any, name: str, column: str) -> RowSource:
    """The rows with `values`, which the keyword `name` gave, as the metadata `column`."""
    values, index = _strip_index(values, name)
    if values.ndim != 1:
        raise PcakitError(f"{name} must be a column's name, or a flat list with a value per row.")
    return _attach_values(source, values, index, name, partial(_set_metadata, column))


def align_columns(values: Any, labels: Table, column_count: int, name: str) -> Array:
    """A number for each column of a source with these `labels`, from the keyword `name`."""
    grid = labels.column_labels
    if grid and grid.is_field and not (_is_flat(values) and len(values) == column_count):
        cells = _broadcast_to_grid(values, grid, name)
        values = cells if grid.cell_indices is None else cells[grid.cell_indices]
    elif labels.variables and (by_name := _get_values_by_name(values, grid, name)) is not None:
        if absent := [variable for variable in labels.variables if variable not in by_name]:
            raise PcakitError(
                f"{name} has no value for {format_names(absent)}.", hint=_POSITION_HINT
            )
        values = [by_name[variable] for variable in labels.variables]
    numbers = _convert_to_numbers(values, name)
    if numbers.shape != (column_count,):
        raise PcakitError(
            f"{name} has shape {numbers.shape} and the data has "
            f"{format_count(column_count, 'variable')}. Give one value for each."
        )
    return numbers


def validate_weights(values: Any) -> Array:
    """Sample weights as float64."""
    weights = _convert_to_numbers(values, "sample_weight")
    if weights.ndim != 1:
        raise PcakitError(
            f"sample_weight has shape {weights.shape}. Give one value for each row, flat."
        )
    invalid = np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))
    if len(invalid):
        raise PcakitError(
            f"sample_weight is {weights[invalid[0]]:g} in row {invalid[0] + 1}. Each weight must "
            "be a number, zero or more."
        )
    return weights


def is_default_index(index: Any) -> bool:
    """Whether a pandas index is the unnamed 0, 1, 2, …"""
    import pandas as pd

    is_unnamed_integers = index.name is None and index.dtype.kind in "iu"
    return is_unnamed_integers and index.equals(pd.RangeIndex(len(index)))


def _strip_index(values: Any, name: str) -> tuple[Any, Any]:
    """The values, addressed by position, and their pandas index if they have one."""
    library = get_library_name(values)
    if library == "dask":
        return _strip_index(values.compute(), name)
    if library == "xarray":
        is_labelled = values.ndim in (1, 2) and values.dims[0] in values.indexes
        if is_labelled:
            labelled = values.to_series() if values.ndim == 1 else values.to_pandas()
            return _strip_index(labelled, name)
    if library == "pandas" and hasattr(values, "iloc"):
        return _reset_index(values), values.index
    if library == "pandas":  # an index or a categorical, whose order of levels must stay
        import pandas as pd

        return pd.Series(values), None
    if is_frame(values) and not isinstance(values, np.ndarray):
        import pandas as pd

        names = getattr(values, "column_names", values.columns)
        return pd.DataFrame({column: np.asarray(values[column]) for column in names}), None
    try:
        array = convert_to_numpy(values)
    except ValueError as error:
        raise PcakitError(f"The items of {name} differ in length.") from error
    if not array.ndim:
        raise PcakitError(f"{name} must be a column's name, or have a value for each row.")
    return array, None


def _reset_index(values: Any) -> Any:
    return values if isinstance(values, np.ndarray) else values.reset_index(drop=True)


def _attach_values(
    source: RowSource,
    values: Any,
    index: Any,
    name: str,
    attach: Callable[[MemorySource, Any], MemorySource],
) -> RowSource:
    is_positional = _is_positional(index, source.labels)
    is_whole = isinstance(source, MemorySource)

    def attach_to_chunk(chunk: MemorySource) -> MemorySource:
        if is_positional:
            selected = take_by_position(values, chunk.row_span)
            if len(selected) != chunk.n_rows:
                raise _build_count_error(name, len(values), "more rows")
        else:
            selected = take_by_position(values, _match_chunk(index, name, chunk, is_whole))
        return attach(chunk, _reset_index(selected))

    check_row_count = partial(_check_row_count, name, len(values)) if is_positional else None
    return source.map_numbered_chunks(attach_to_chunk, check_row_count)


def _set_metadata(column: str, chunk: MemorySource, values: Any) -> MemorySource:
    return chunk.with_block(chunk.block, metadata={**chunk.labels.metadata, column: values})


def _is_positional(index: Any, labels: Table) -> bool:
    if index is None or labels.index is not None:
        return index is None
    if labels.samples is None:  # unless they are the numbered rows of a result for a file
        return index.name is None or index.name != labels.sample_heading
    return is_default_index(index)  # a file has no index that this one could contradict


def _match_chunk(index: Any, name: str, chunk: MemorySource, is_whole: bool = True) -> Any:
    """The position in `index` of each row: by the frame's index, or else by the sample names."""
    frame_index, candidates = chunk.labels.index, []
    if frame_index is not None:
        if index[chunk.row_span].equals(frame_index) and index.name == frame_index.name:
            return chunk.row_span
        # Each batch or partition of a stream may number its rows from 0.
        candidates.append(frame_index + chunk.first_row if _restarts(chunk) else frame_index)
    if frame_index is None or (chunk.labels.samples is not None and not is_default_index(index)):
        names = chunk.build_id_index() if index.nlevels > 1 else chunk.build_name_index()
        is_preferred = index.name is not None and index.name == names.name
        candidates.insert(0 if is_preferred else len(candidates), names)
    for labels in candidates:
        if index[chunk.row_span].equals(labels):
            return chunk.row_span
        # Row numbers cannot identify rows whose own numbers repeat, here or in another chunk.
        if is_default_index(index) and not (is_whole and labels.is_unique):
            continue
        if (positions := _find_labels(index, labels)) is not None:
            return positions
    raise _build_label_error(name, index, candidates[0])


def _restarts(chunk: MemorySource) -> bool:
    return chunk.first_row > 0 and is_default_index(chunk.labels.index)


def _find_labels(index: Any, labels: Any) -> Array | None:
    """The position in `index` of each of `labels`, or None if one is absent or ambiguous."""
    if index.equals(labels):
        return np.arange(len(labels))
    if not index.is_unique:
        return None
    index, labels = index.to_flat_index(), labels.to_flat_index()
    positions = index.get_indexer(labels)
    if (positions < 0).any() and (index.dtype.kind == "O") != (labels.dtype.kind == "O"):
        # A file's names are text, where pandas reads the same column as numbers or dates.
        texts = index.astype(str)
        positions = texts.get_indexer(labels.astype(str)) if texts.is_unique else positions
    return positions if (positions >= 0).all() else None


def _check_row_count(name: str, value_count: int, row_count: int) -> None:
    if value_count != row_count:
        raise _build_count_error(name, value_count, format_count(row_count, "row"))


def _build_count_error(name: str, value_count: int, rows: str) -> PcakitError:
    return PcakitError(
        f"{name} has {format_count(value_count, 'value')} and the data has {rows}. "
        "Give one value for each row."
    )


def _build_label_error(name: str, index: Any, labels: Any) -> PcakitError:
    absent = labels[~labels.to_flat_index().isin(index.to_flat_index())]
    if len(absent):
        detail = f"it has no value for {format_names(absent[:3].tolist(), 3, len(absent))}"
    else:
        detail = "their labels repeat or restart, in another order"
    return PcakitError(
        f"{name} and the data label their rows differently: {detail}.", hint=_POSITION_HINT
    )


def _convert_to_numbers(values: Any, name: str) -> Array:
    try:
        return convert_to_numpy(values).astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise PcakitError(f"{name} must be numbers.") from error


def _is_flat(values: Any) -> bool:
    return get_library_name(values) not in ("pandas", "xarray") and np.ndim(values) == 1


def _get_values_by_name(
    values: Any, column_labels: AxisLabels | None, name: str
) -> dict[str, Any] | None:
    """None if the values have no labels."""
    if isinstance(values, Mapping):
        return {format_column_label(label): value for label, value in values.items()}
    values, index = _strip_index(values, name)
    has_own_labels = column_labels is not None and bool(column_labels.labels)
    if index is None or (is_default_index(index) and not has_own_labels):
        return None
    if not index.is_unique:
        raise PcakitError(f"The labels of {name} repeat.", hint=_POSITION_HINT)
    return dict(zip(map(format_column_label, index), np.asarray(values), strict=True))


def _broadcast_to_grid(values: Any, grid: AxisLabels, name: str) -> Array:
    """A value for each cell of a field, flat."""
    if get_library_name(values) == "pandas" or isinstance(values, Mapping):
        import pandas as pd

        series = pd.Series(values)
        if series.index.name is None and len(grid.dimensions) == 1:
            series = series.rename_axis(grid.dimensions[0])
        values = series.to_xarray()
    if get_library_name(values) == "xarray":
        from pcakit.adapters.grids import align_to_grid

        if extra := [dimension for dimension in values.dims if dimension not in grid.dimensions]:
            raise PcakitError(
                f"{name} varies along {format_names(extra)}, and the variables lie along "
                f"{format_names(grid.dimensions)}."
            )
        aligned = align_to_grid(values, grid, name)
        absent = [dimension for dimension in grid.dimensions if dimension not in aligned.dims]
        values = aligned.variable.set_dims([*absent, *aligned.dims]).transpose(*grid.dimensions)
    array = _convert_to_numbers(values, name)
    if array.shape == (grid.cell_count,):
        return array
    if array.ndim == 1 and grid.shape.count(len(array)) == 1:  # along the one axis that fits
        array = array.reshape([size if size == len(array) else 1 for size in grid.shape])
    if array.ndim != len(grid.shape) or any(
        size not in (1, expected) for size, expected in zip(array.shape, grid.shape, strict=True)
    ):
        raise PcakitError(
            f"{name} has shape {array.shape} and the field has shape {grid.shape}. Pass a "
            "DataArray, whose dimensions have names."
        )
    return np.broadcast_to(array, grid.shape).ravel()
