"""Polars frames, and the containers that Polars converts: Arrow tables and record arrays."""

from typing import Any

import numpy as np
import polars as pl

from pcakit.adapters.adapter import Adapter, RowFunction, convert_to_numpy
from pcakit.adapters.frames import read_frame_chunk
from pcakit.adapters.registry import create_block, get_adapter, is_frame
from pcakit.adapters.request import ReadRequest, ResultColumns
from pcakit.backends.block import Block
from pcakit.schema.labels import AxisLabels
from pcakit.sources.source import MemorySource, RowSource

_LABELS = AxisLabels("polars")


class PolarsAdapter(Adapter):
    def open(self, data: Any, request: ReadRequest) -> RowSource:
        if isinstance(data, pl.Series) and not data.dtype.is_nested():
            vector = data.to_numpy()
            return get_adapter(vector).open(vector, request)
        frame = data.collect() if isinstance(data, pl.LazyFrame) else pl.DataFrame(data)
        return read_frame_chunk(frame, request, column_labels=_LABELS)

    def create_block(self, data: Any) -> Block:
        return create_block(data.to_numpy())

    def map_rows(
        self, data: Any, source: RowSource, function: RowFunction, columns: ResultColumns
    ) -> Any:
        parts = [convert_to_numpy(function(chunk)) for chunk in source.iter_chunks()]
        values = parts[0] if len(parts) == 1 else np.concatenate(parts)
        if isinstance(data, pl.Series) and not data.dtype.is_nested():
            return pl.Series(data.name, values[0]) if columns.shape else values.item()
        frame = pl.DataFrame(values, list(columns.names), orient="row")
        return frame if columns.shape else frame.to_series()

    def restore_table(self, frame: Any, data: Any) -> Any:
        # Column by column, because pl.from_pandas needs PyArrow.
        return pl.DataFrame([_convert_column(name, column) for name, column in frame.items()])


class ArrowAdapter(PolarsAdapter):
    def open(self, data: Any, request: ReadRequest) -> RowSource:
        if is_frame(data):
            frame = data.to_pandas() if _has_pandas_labels(data) else pl.DataFrame(data)
            return read_frame_chunk(frame, request)
        return super().open(pl.Series(data), request)

    def map_rows(
        self, data: Any, source: RowSource, function: RowFunction, columns: ResultColumns
    ) -> Any:
        converted = data if is_frame(data) else pl.Series(data)
        result = super().map_rows(converted, source, function, columns)
        return result.to_arrow() if isinstance(result, pl.DataFrame | pl.Series) else result

    def restore_table(self, frame: Any, data: Any) -> Any:
        return super().restore_table(frame, data).to_arrow()


class RecordsAdapter(Adapter):
    def open(self, data: Any, request: ReadRequest) -> MemorySource:
        return read_frame_chunk(pl.DataFrame(data), request)


def _has_pandas_labels(table: Any) -> bool:
    """Whether pandas stored index or categorical columns, which Polars would read as numbers."""
    metadata = table.schema.pandas_metadata or {}
    return any(isinstance(level, str) for level in metadata.get("index_columns", ())) or any(
        column["pandas_type"] == "categorical" for column in metadata.get("columns", ())
    )


def _convert_column(name: str, column: Any) -> pl.Series:
    if isinstance(column.dtype, np.dtype) and not column.dtype.hasobject:
        return pl.Series(name, column.to_numpy())
    return pl.Series(name, column.to_numpy(object, na_value=None).tolist())
