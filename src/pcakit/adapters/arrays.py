"""What the adapters of unlabelled arrays share: leading axes are samples, and results keep them."""

import math
from abc import abstractmethod
from dataclasses import replace
from functools import reduce
from operator import ior
from typing import Any

import numpy as np

from pcakit.adapters.adapter import Adapter, RowFunction
from pcakit.adapters.columns import find_model_cells
from pcakit.adapters.registry import get_adapter
from pcakit.adapters.request import ReadRequest, ResultColumns, build_unsupported_option_error
from pcakit.backends.block import Block
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import Note
from pcakit.schema.labels import AxisLabels
from pcakit.sources.source import MemorySource, RowSource, get_default_variable_names

# The reading options that need no column names. Later stages act on the last two.
_ARRAY_OPTIONS = frozenset({"transpose", "na", "real", "matrix_sample_count"})
_UNNAMED_KIND = "sparse or device data"


class ArrayAdapter(Adapter):
    @abstractmethod
    def convert(self, data: Any) -> Any:
        """`data` as a NumPy array, a SciPy sparse array or a tensor of real numbers."""

    @abstractmethod
    def wrap(self, matrix: Any) -> Block:
        """A two-dimensional result of `convert` as a block."""

    def create_block(self, data: Any) -> Block:
        return self.wrap(_flatten(self.convert(data), 1))

    def open(self, data: Any, request: ReadRequest) -> MemorySource:
        array = self.convert(data)
        shape, grid = tuple(array.shape), request.field_labels
        if grid and (axis_count := count_grid_axes(shape, grid)):
            chunk = MemorySource(self.wrap(_flatten(array, axis_count, request.is_new)))
            cells = find_model_cells(grid, request.variables)
            block = chunk.block if cells is None else chunk.block.take_columns(cells)
            chunk = chunk.with_block(block, column_labels=grid)
        else:
            chunk = MemorySource(self.wrap(_flatten(array, 1, request.is_new)))
            if len(shape) > 2:
                note = f"Each of the leading axes holds samples, and the last the {shape[-1]:,} "
                notes = (*chunk.labels.notes, Note(note + "variables."))
                chunk = chunk.with_block(chunk.block, notes=notes)
        return _apply_options(chunk, request)

    def map_rows(
        self, data: Any, source: RowSource, function: RowFunction, columns: ResultColumns
    ) -> Any:
        values = self.concatenate_results(source, function, data)
        shape = (*get_sample_shape(_get_shape(data), source, len(values)), *columns.shape)
        return values if values.shape == shape else values.reshape(shape)

    def concatenate_results(self, source: RowSource, function: RowFunction, data: Any) -> Any:
        """`function` of each chunk, as one matrix in the library of `data`."""
        parts = [self.restore_array(function(chunk), data) for chunk in source.iter_chunks()]
        return parts[0] if len(parts) == 1 else self.concatenate(parts)

    def concatenate(self, parts: list[Any]) -> Any:
        return np.concatenate(parts)


def count_grid_axes(shape: tuple[int, ...], grid: AxisLabels) -> int:
    """How many trailing axes hold all the cells of a field; 0 if they do not."""
    if shape[-len(grid.shape) :] == grid.shape:
        return len(grid.shape)
    return int(shape[-1:] == (grid.cell_count,))


def get_sample_shape(shape: tuple[int, ...], source: RowSource, row_count: Any) -> tuple[int, ...]:
    """The axes of `shape` that were flattened into the rows of `source`."""
    grid = source.labels.column_labels
    sample_shape = shape[: -(count_grid_axes(shape, grid) if grid and grid.is_field else 1) or -1]
    return sample_shape if math.prod(sample_shape) == row_count else (row_count,)


def check_shape(shape: tuple[int, ...], variable_axis_count: int = 1, is_new: bool = False) -> None:
    """Only new rows may be a single sample, with no axis of samples."""
    if 0 in shape[1:] or shape == (0,):
        raise PcakitError("The data is empty. Give a table with a column for each variable.")
    if len(shape) < variable_axis_count + (not is_new):
        raise PcakitError(
            f"The data has shape {shape}, and a table of rows × variables is needed. Reshape it: "
            "data.reshape(1, -1) for one row, or data.reshape(-1, 1) for one variable."
        )


def build_complex_error() -> PcakitError:
    return PcakitError("Complex data not supported. Pass the real and imaginary parts separately.")


def _flatten(array: Any, variable_axis_count: int, is_new: bool = False) -> Any:
    shape = tuple(array.shape)
    check_shape(shape, variable_axis_count, is_new)
    if len(shape) == 2 and variable_axis_count == 1:
        return array
    split = len(shape) - variable_axis_count
    return array.reshape((math.prod(shape[:split]), math.prod(shape[split:])))


def _get_shape(data: Any) -> tuple[int, ...]:
    if hasattr(data, "shape"):
        return tuple(data.shape)
    if isinstance(data, list | tuple):  # of rows, or of the values of one row
        return (len(data), *np.shape(data[0]))
    return np.shape(data)


def _apply_options(chunk: MemorySource, request: ReadRequest) -> MemorySource:
    options, unsupported = request.options, request.find_unsupported_options(_ARRAY_OPTIONS)
    if options.transpose:
        chunk = chunk.with_block(chunk.block.transpose())
    if not (unsupported or request.keep_out):
        return _mask_missing_codes(chunk, options.na) if options.na else chunk
    if chunk.block.is_numpy:
        return _read_as_frame(chunk, request)
    if unsupported:
        raise build_unsupported_option_error(unsupported[0], _UNNAMED_KIND)
    raise PcakitError(
        f"There is no column {request.keep_out[0]!r} in {_UNNAMED_KIND}. Pass its values instead."
    )


def _read_as_frame(chunk: MemorySource, request: ReadRequest) -> MemorySource:
    """The options address the columns as V1, V2, …"""
    import pandas as pd

    names = get_default_variable_names(chunk.n_columns)
    frame = pd.DataFrame(chunk.block.values, columns=names, copy=False)
    options = replace(request.options, transpose=False)
    named: Any = get_adapter(frame).open(frame, replace(request, options=options))
    return named.with_block(named.block, index=None)


def _mask_missing_codes(chunk: MemorySource, texts: tuple[str, ...]) -> MemorySource:
    numbers = [number for number in map(_parse_number, texts) if number is not None]
    codes = {*numbers, *np.array(numbers, np.float32).tolist()}  # also as float32 stores them
    block = chunk.block
    if block.is_sparse and 0 in codes:
        raise build_unsupported_option_error("na", "the zeros of sparse data")

    def mask_codes(values: Any) -> Any:
        is_missing = reduce(ior, (values == code for code in codes))
        if not is_missing.any():
            return values
        is_float = block.resolution or block.is_sparse
        return block.namespace.where(is_missing, np.nan, values if is_float else block.to_float())

    return chunk.with_block(block.map_stored(mask_codes)) if codes else chunk


def _parse_number(text: str) -> float | None:
    try:
        return float(text.replace(",", "."))
    except ValueError:  # a word, which no array holds
        return None
