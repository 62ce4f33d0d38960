"""Rows held by pandas. Columns of numbers are passed on without a copy where pandas allows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pcakit.readers.cells import Cell, to_cell
from pcakit.readers.raw_table import (
    RawTable,
    SplitCells,
    Storage,
    VectorLengthError,
    find_vector_length,
    format_row_number,
    select_sample_rows,
)
from pcakit.runtime.arrays import Array
from pcakit.schema.labels import format_column_label

_MAX_CONVERTED_CELLS = 100_000
_NUMPY_STORAGE: dict[str, Storage] = {"f": "float", "i": "integer", "u": "integer", "O": "nested"}


@dataclass(frozen=True)
class PandasBlock:
    """After the frame's columns come its index, and then each level if it has several."""

    frame: pd.DataFrame
    storage: list[Storage]
    dtypes: list[Any]  # of the frame's columns

    @property
    def height(self) -> int:
        return len(self.frame)

    def split_cells(self, columns: Sequence[int], decimal: str | None) -> SplitCells:
        flags = [self.storage[column] in ("float", "integer") for column in columns]
        if all(flags):
            return SplitCells.from_numbers(self._get_numbers(columns))
        is_numeric = np.array(flags)
        values = np.full((len(self.frame), len(columns)), np.nan, order="F")
        if is_numeric.any():
            values[:, is_numeric] = self._get_numbers(np.compress(is_numeric, columns).tolist())
        positions = np.flatnonzero(~is_numeric)
        objects = np.column_stack([self._get_objects(columns[j]) for j in positions.tolist()])
        rows, indices = np.nonzero(pd.notna(objects))
        cells = list(map(to_cell, objects[rows, indices]))
        return SplitCells(values, rows, positions[indices], cells)

    def get_labels(self, column: int) -> Any:
        width = self.frame.shape[1]
        if column == width:
            return self.frame.index.to_flat_index()
        if column > width:
            return self.frame.index.get_level_values(column - width - 1)
        series = self.frame.iloc[:, column]
        if series.dtype == np.float16:  # which an index cannot hold
            series = series.astype(np.float32)
        # An index is addressed by position, where a series would go by the frame's labels.
        return pd.Index(series, copy=False, tupleize_cols=False)

    def get_vectors(self, column: int, length: int) -> Array:
        vectors = self.frame.iloc[:, column].to_numpy(dtype=object)
        rows = [row for row, vector in enumerate(vectors) if _is_vector(vector)]
        for row in rows:
            if len(vectors[row]) != length:
                raise VectorLengthError(row, len(vectors[row]))
        present = np.array(list(vectors[rows])).reshape(len(rows), length)
        present = present.astype(np.float64) if present.dtype == object else present
        if len(rows) == len(vectors):
            return present
        values = np.full((len(vectors), length), np.nan, np.result_type(present, np.float32))
        values[rows] = present
        return values

    def describe_row(self, row: int) -> str:
        return format_row_number(row)

    def get_cells(self, column: int, rows: Array) -> list[Cell]:
        is_column = column < self.frame.shape[1]
        values = self.frame.iloc[:, column] if is_column else self.get_labels(column)
        values = values if len(rows) == len(values) else values.take(rows)
        if values.dtype == np.float64:  # the usual case, without a call for each cell
            return [cell if cell == cell else "" for cell in values.tolist()]
        if isinstance(values.dtype, pd.StringDtype):
            return [
                cell.strip() if type(cell) is str else ""
                for cell in values.to_numpy(object).tolist()
            ]
        pairs = zip(values.tolist(), values.isna().tolist(), strict=True)
        return ["" if is_missing else to_cell(value) for value, is_missing in pairs]

    def get_sample_numbers(self, column: int, rows: Array) -> Array:
        if self.frame.size > _MAX_CONVERTED_CELLS:
            return self.frame.iloc[rows, column].to_numpy(np.float64, na_value=np.nan)
        columns, values = self._numeric_matrix
        return values[rows, columns.index(column)].astype(np.float64, copy=False)

    @cached_property
    def _numeric_matrix(self) -> tuple[list[int], Array]:
        """One conversion of a small frame costs less than selecting two of its columns."""
        columns = [j for j, storage in enumerate(self.storage) if storage in ("float", "integer")]
        return columns, self._convert_columns(columns)

    def _get_objects(self, column: int) -> Array:
        return self.get_labels(column).to_numpy(dtype=object)

    def _get_numbers(self, columns: Sequence[int]) -> Array:
        if self.frame.size <= _MAX_CONVERTED_CELLS and list(columns) == self._numeric_matrix[0]:
            return self._numeric_matrix[1]
        return self._convert_columns(columns)

    def _convert_columns(self, columns: Sequence[int]) -> Array:
        frame = self.frame
        span = range(columns[0], columns[0] + len(columns))
        if list(columns) != list(span):
            frame = frame.iloc[:, list(columns)]
        elif len(span) < frame.shape[1]:
            frame = frame.iloc[:, span.start : span.stop]
        dtypes = {self.dtypes[column] for column in columns}
        if all(isinstance(dtype, np.dtype) for dtype in dtypes):
            return frame.to_numpy() if len(dtypes) == 1 else frame.to_numpy(np.float64)
        return frame.to_numpy(np.float64, na_value=np.nan)


def open_pandas_frame(frame: pd.DataFrame, title: str) -> RawTable:
    names = list(map(format_column_label, frame.columns.tolist()))
    dtypes, rows = frame.dtypes.tolist(), select_sample_rows(len(frame))
    storage = list(map(_get_storage, dtypes))
    vector_lengths = {}
    for column in [j for j, kind in enumerate(storage) if kind == "nested"]:
        values = frame.iloc[rows, column].dropna().tolist()
        if not values or not isinstance(values[0], list | np.ndarray | dict | set):
            storage[column] = "cells"
        elif _is_vector(values[0]) and np.asarray(values[0], object).ndim == 1:
            is_numeric = all(isinstance(to_cell(item), float) for item in list(values[0])[:3])
            lengths = [len(value) for value in values if _is_vector(value)]
            vector_lengths[column] = find_vector_length(lengths) if is_numeric else 0
    index_columns: tuple[int, ...] = ()
    if not _is_default_index(frame.index):
        index_columns, levels = (len(names),), frame.index.names
        names.append(format_column_label(tuple(name for name in levels if name is not None)))
        if len(levels) > 1 and None not in levels:
            names += map(format_column_label, levels)
        storage += ["labels"] * (len(names) - len(storage))
    block = PandasBlock(frame, storage, dtypes)
    return RawTable(
        title=title,
        names=names,
        storage=storage,
        row_count=len(frame),
        get_sample=lambda j: [] if storage[j] == "nested" else block.get_cells(j, rows),
        get_numbers=lambda column: block.get_sample_numbers(column, rows),
        iter_blocks=lambda *_: iter([block]),
        is_fully_sampled=len(rows) == len(frame),
        is_typed=True,
        is_frame=True,
        index_columns=index_columns,
        index_has_priority=True,
        vector_lengths={column: length for column, length in vector_lengths.items() if length},
    )


def _is_vector(value: object) -> bool:
    return isinstance(value, list | np.ndarray)


def _is_default_index(index: pd.Index) -> bool:
    return (
        index.name is None and index.dtype.kind == "i" and index.equals(pd.RangeIndex(len(index)))
    )


def _get_storage(dtype: Any) -> Storage:
    """A column of objects counts as nested until its values are inspected."""
    if isinstance(dtype, np.dtype):
        return _NUMPY_STORAGE.get(dtype.kind, "labels")
    if pd.api.types.is_any_real_numeric_dtype(dtype):
        return "float" if dtype.kind == "f" else "integer"
    if dtype.type in (list, dict):
        return "nested"
    return "cells" if pd.api.types.is_string_dtype(dtype) else "labels"
