"""Rows held by Polars: a frame, part of a Parquet or Feather file, or a chunk of text."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from pcakit.readers.cells import Cell, to_cell
from pcakit.readers.raw_table import (
    RawBlock,
    RawTable,
    SplitCells,
    Storage,
    VectorLengthError,
    find_vector_length,
    format_row_number,
    select_sample_rows,
)
from pcakit.runtime.arrays import Array

_COMMON_MISSING_WORDS = ["", "NA", "N/A", "n/a", "#N/A"]


@dataclass(frozen=True)
class PolarsBlock:
    frame: pl.DataFrame
    describe_row: Callable[[int], str]
    is_text: bool = False

    @property
    def height(self) -> int:
        return self.frame.height

    def split_cells(self, columns: Sequence[int], decimal: str | None) -> SplitCells:
        series = self.frame.get_columns()
        chosen = [series[column] for column in columns]
        frame = self.frame if list(columns) == list(range(len(series))) else pl.DataFrame(chosen)
        dtypes = frame.dtypes
        distinct_dtypes = set(dtypes)
        if distinct_dtypes in ({pl.Float64()}, {pl.Float32()}):
            return SplitCells.from_numbers(frame.to_numpy())
        if all(dtype.is_numeric() for dtype in distinct_dtypes):
            return SplitCells.from_numbers(frame.cast(pl.Float64).to_numpy())
        values = np.empty((self.height, len(columns)), order="F")
        is_numeric = np.array([dtype.is_numeric() for dtype in dtypes])
        if is_numeric.any():
            numbers = pl.DataFrame([chosen[position] for position in np.flatnonzero(is_numeric)])
            values[:, is_numeric] = numbers.cast(pl.Float64).to_numpy()
        # All the text as one series, so that a wide table takes no more calls than a narrow one.
        positions = np.flatnonzero(~is_numeric)
        text = pl.concat([_to_text(chosen[position]) for position in positions], rechunk=False)
        parsed, unparsed = _parse_plain_numbers(text, decimal)
        values[:, positions] = parsed.to_numpy().reshape(len(positions), self.height).T
        indices, rows = np.divmod(unparsed.to_numpy().astype(np.intp), max(self.height, 1))
        order = np.argsort(rows, kind="stable")
        cells = text.gather(unparsed.gather(order)).str.strip_chars().to_list()
        return SplitCells(values, rows[order], positions[indices[order]], cells)

    def get_labels(self, column: int) -> Any:
        series = self.frame.to_series(column)
        return series.str.strip_chars() if self.is_text and series.dtype == pl.String else series

    def get_vectors(self, column: int, length: int) -> Array:
        series = self.frame.to_series(column)
        if isinstance(series.dtype, pl.List):
            lengths = series.list.len()
            if len(rows := (lengths != length).arg_true()):
                raise VectorLengthError(rows[0], lengths[rows[0]])
        if not series.null_count():
            return series.explode().to_numpy().reshape(len(series), length)
        present = series.drop_nulls().explode().to_numpy().reshape(-1, length)
        values = np.full((len(series), length), np.nan, np.result_type(present, np.float32))
        values[series.is_not_null().to_numpy()] = present
        return values


def _to_text(series: pl.Series) -> pl.Series:
    if series.dtype == pl.String:
        return series
    return pl.Series([None if value is None else str(value) for value in series], dtype=pl.String)


def _parse_plain_numbers(text: pl.Series, decimal: str | None) -> tuple[pl.Series, pl.Series]:
    """The cells that are plain numbers (others null), and the indices of those to parse."""
    cell = pl.first().str.strip_chars()
    plain = cell
    if decimal == ",":
        plain = pl.when(~cell.str.contains(".", literal=True)).then(
            cell.str.replace(",", ".", literal=True)
        )
    query = text.to_frame().lazy().select(plain.cast(pl.Float64, strict=False))
    parsed = query.collect().to_series()
    unparsed = (parsed.is_null() & text.is_not_null()).arg_true()
    return parsed, unparsed.filter(~text.gather(unparsed).is_in(_COMMON_MISSING_WORDS))


def build_polars_table(
    title: str,
    sample: pl.DataFrame,
    row_count: int,
    iter_blocks: Callable[[Sequence[int], str | None, int | None], Iterator[RawBlock]],
    **fields: Any,
) -> RawTable:
    """`sample` holds the rows that roles are inferred from."""
    storage = [_get_storage(dtype) for dtype in sample.dtypes]

    def get_sample(column: int) -> list[Cell]:
        if storage[column] == "nested":
            return []
        return [to_cell(value) for value in sample.to_series(column).to_list()]

    nested = (column for column, kind in enumerate(storage) if kind == "nested")
    lengths = {column: _find_length(sample.to_series(column)) for column in nested}
    return RawTable(
        title=title,
        names=sample.columns,
        storage=storage,
        row_count=row_count,
        get_sample=get_sample,
        get_numbers=lambda column: sample.to_series(column).cast(pl.Float64).to_numpy(),
        iter_blocks=iter_blocks,
        is_fully_sampled=sample.height == row_count,
        is_typed=True,
        vector_lengths={column: length for column, length in lengths.items() if length},
        **fields,
    )


def open_polars_frame(frame: pl.DataFrame | pl.LazyFrame, title: str) -> RawTable:
    frame = frame.collect() if isinstance(frame, pl.LazyFrame) else frame
    block = PolarsBlock(frame, format_row_number)
    rows = select_sample_rows(frame.height)
    sample = frame if len(rows) == frame.height else frame[rows]
    return build_polars_table(title, sample, frame.height, lambda *_: iter([block]), is_frame=True)


def _find_length(series: pl.Series) -> int:
    """The length of the vectors in a nested column, or 0 if it holds anything else."""
    dtype = series.dtype
    if not isinstance(dtype, pl.List | pl.Array) or not dtype.inner.is_numeric():
        return 0
    if isinstance(dtype, pl.Array):
        return dtype.size
    return find_vector_length(series.list.len().drop_nulls().to_list())


def _get_storage(dtype: pl.DataType) -> Storage:
    if dtype.is_numeric():
        return "integer" if dtype.is_integer() else "float"
    if dtype.is_nested() or dtype == pl.Binary:
        return "nested"
    return "cells" if dtype in (pl.String, pl.Null, pl.Object) else "labels"
